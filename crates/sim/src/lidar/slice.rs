//! One lidar reply. Its rays are cast and encoded lazily, at most once.

use std::f32::consts::TAU;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use glam::{Affine3A, DQuat, DVec3, Vec3};
use lidarscope_airsim::axes;
use lidarscope_airsim::settings::{DataFrame, FiringMode};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::config::LidarConfig;
use super::encode::Encoder;
use super::scene::Scene;
use crate::rays::{Grid, RangeImage};
use crate::world::{AngleRange, Pose};

pub struct Slice {
    pub stamp_nanos: u64,
    config: Arc<LidarConfig>,
    pose: axes::Pose,
    batches: Vec<RayBatch>,
    encoded: OnceLock<Vec<Vec<u8>>>,
}

/// Rays that are cast from one pose.
pub struct RayBatch {
    pub scene: Scene,
    pub world_from_sensor: Pose,
    pub azimuths: AzimuthPattern,
}

pub enum AzimuthPattern {
    /// AirSim's head rotates clockwise through the full circle, regardless of the field of view.
    Arc {
        start_deg: f64,
        sweep_deg: f64,
        columns: u32,
    },
    Columns(AngleRange, Range<u32>),
}

impl AzimuthPattern {
    /// Returns counter-clockwise azimuths in firing order.
    fn azimuths_rad(&self, field_of_view_deg: [f64; 2]) -> Vec<f64> {
        match self {
            Self::Columns(angles, columns) => {
                columns.clone().map(|column| angles.angle_rad(column)).collect()
            }
            &Self::Arc { start_deg, sweep_deg, columns } => {
                let [first, last] = field_of_view_deg.map(|limit| (360.0 + limit) % 360.0);
                let is_in_view = |deg: &f64| {
                    if first < last { first <= *deg && *deg <= last } else { first <= *deg || *deg <= last }
                };
                let azimuth_deg =
                    |column| (start_deg + f64::from(column) * sweep_deg / f64::from(columns)) % 360.0;
                (0..columns).map(azimuth_deg).filter(is_in_view).map(|deg| -deg.to_radians()).collect()
            }
        }
    }
}

impl Slice {
    pub(super) fn new(
        config: Arc<LidarConfig>,
        stamp_nanos: u64,
        pose: axes::Pose,
        batches: Vec<RayBatch>,
    ) -> Self {
        Self { stamp_nanos, config, pose, batches, encoded: OnceLock::new() }
    }

    /// Returns the LidarData struct in MessagePack, as consecutive chunks.
    pub fn encoded(&self) -> &[Vec<u8>] {
        self.encoded.get_or_init(|| {
            let mut encoder = Encoder::new(self.config.dialect, self.config.sensor.is_some());
            let mut rng = SmallRng::seed_from_u64(self.config.derive_slice_seed(self.stamp_nanos));
            self.batches.iter().for_each(|batch| self.cast(batch, &mut rng, &mut encoder));
            encoder.finish(self.stamp_nanos, &self.pose)
        })
    }

    fn cast(&self, batch: &RayBatch, rng: &mut SmallRng, encoder: &mut Encoder) {
        let (settings, sensor) = (&self.config.settings, self.config.sensor.as_ref());
        let grid = Grid::new(
            &self.config.elevations_rad(),
            &batch.azimuths.azimuths_rad(settings.horizontal_fov_deg),
        );
        let mut image = RangeImage::new(grid, settings.range_m.min(f32::MAX.into()) as f32);
        let mut labels = batch.scene.cast_on_world(&mut image, &batch.world_from_sensor, sensor);
        batch.scene.cast_on_vehicles(&mut image, &batch.world_from_sensor, &self.config.vehicle, &mut labels);

        let reply_from_sensor = self.reply_from_sensor();
        let (min_range_m, bias_m) =
            sensor.map_or((0.0, 0.0), |sensor| (sensor.range_min_m as f32, sensor.noise_mean_m as f32));
        let noise_m = settings.noise_m as f32;
        let noise_per_m =
            (settings.noise_m * (settings.noise_distance_scale - 1.0) / settings.range_m) as f32;
        let mut point = |row, column| {
            // A hit below the minimum range blocks the ray but produces no point.
            let hit = image.get_hit(row, column).filter(|hit| hit.range_m >= min_range_m)?;
            let error_m = if noise_m > 0.0 {
                sample_gaussian(rng) * (noise_m + noise_per_m * hit.range_m)
            } else {
                0.0
            };
            let point_m = hit.direction * (hit.range_m + bias_m + error_m).max(0.0);
            Some((reply_from_sensor.transform_point3(point_m), &labels[hit.id as usize]))
        };
        encoder.reserve(image.rows() * image.columns());
        if let FiringMode::Cosys { .. } = settings.firing {
            for column in 0..image.columns() {
                (0..image.rows()).for_each(|row| encoder.push_or_miss(point(row, column)));
            }
        } else {
            for row in 0..image.rows() {
                (0..image.columns())
                    .filter_map(|column| point(row, column))
                    .for_each(|(point_m, label)| encoder.push(point_m, label));
            }
        }
    }

    /// Uses the f32 pose that the client receives, so that the client's inverse transform adds no error.
    fn reply_from_sensor(&self) -> Affine3A {
        let frd_from_flu = Affine3A::from_scale(Vec3::new(1.0, -1.0, -1.0));
        match self.config.settings.data_frame {
            DataFrame::SensorLocal => frd_from_flu,
            DataFrame::VehicleInertial => {
                let (rotation, position_m) =
                    (DQuat::from(self.pose.orientation), DVec3::from(self.pose.position));
                Affine3A::from_rotation_translation(rotation.as_quat(), position_m.as_vec3()) * frd_from_flu
            }
        }
    }
}

/// Samples the standard normal distribution by the Box-Muller transform.
fn sample_gaussian(rng: &mut SmallRng) -> f32 {
    (-2.0 * (1.0 - rng.random::<f32>()).ln()).sqrt() * (TAU * rng.random::<f32>()).cos()
}
