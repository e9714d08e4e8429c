//! A lidar's configuration, and the ray directions and poses derived from it.

use std::hash::{DefaultHasher, Hash, Hasher};

use glam::DVec3;
use lidarscope_airsim::axes::Placement;
use lidarscope_airsim::settings::{FiringMode, LidarSettings};
use lidarscope_airsim::{Dialect, axes};
use lidarscope_core::NANOS_PER_SECOND;

use super::scene::Scene;
use crate::axes::{to_airsim_pose, to_parry_pose};
use crate::world::{AngleRange, Pose, RaySensor};

/// AirSim's lidar fires on the first frame at least this long after its previous slice. It is not configurable.
pub const AIRSIM_PERIOD_NANOS: u64 = 100_000_000;

/// A lidar's immutable configuration. Slices share it, so an edit does not affect an existing slice.
#[derive(Debug)]
pub struct LidarConfig {
    pub settings: LidarSettings,
    /// The SDF sensor, for a lidar that the world file defines.
    pub sensor: Option<RaySensor>,
    pub vehicle: String,
    pub origin_ned_m: DVec3,
    pub dialect: Dialect,
    /// A slice's noise depends on this seed, the lidar's id, and the time from `noise_start_nanos` to its stamp.
    pub noise_seed: u64,
    pub noise_start_nanos: u64,
}

impl LidarConfig {
    pub fn format_id(&self) -> String {
        format!("{}.{}", self.vehicle, self.settings.name)
    }

    /// The seed derives from the stamp, so the noise is reproducible regardless of which slices are read.
    pub(super) fn derive_slice_seed(&self, stamp_nanos: u64) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.noise_seed, self.format_id(), stamp_nanos.wrapping_sub(self.noise_start_nanos))
            .hash(&mut hasher);
        hasher.finish()
    }

    pub(super) fn period_nanos(&self) -> u64 {
        match self.settings.firing {
            FiringMode::Sliced { .. } => AIRSIM_PERIOD_NANOS,
            FiringMode::Cosys { update_hz, .. } | FiringMode::Gazebo { update_hz, .. } => {
                (NANOS_PER_SECOND / update_hz) as u64
            }
        }
    }

    /// Returns the azimuths of a full sweep, counter-clockwise.
    pub(super) fn get_sweep_azimuths(&self, count: u32) -> AngleRange {
        let [start_rad, end_rad] = self.settings.horizontal_fov_deg.map(f64::to_radians);
        self.sensor
            .as_ref()
            .map_or(AngleRange { rays: count, min_rad: -start_rad, max_rad: -end_rad }, |sensor| {
                sensor.horizontal
            })
    }

    pub(super) fn elevations_rad(&self) -> Vec<f64> {
        let channels = self.settings.channels;
        let from_top = AngleRange {
            rays: channels.count,
            min_rad: channels.upper_deg.to_radians(),
            max_rad: channels.lower_deg.to_radians(),
        };
        self.sensor.as_ref().map_or(from_top, |sensor| sensor.vertical).angles_rad()
    }

    pub(super) fn world_from_sensor(&self, world_from_body: &Pose, scene: &Scene) -> Pose {
        let mount = self.settings.mount.to_pose();
        match (&self.sensor, self.settings.firing) {
            (Some(sensor), _) => scene.world_from_link[sensor.link] * sensor.link_from_sensor,
            (_, FiringMode::Cosys { external: true, .. }) => to_parry_pose(mount.to_world::<()>(DVec3::ZERO)),
            _ => *world_from_body * to_parry_pose(mount.to_mount()),
        }
    }

    /// Returns the `pose` field of a reply.
    pub(super) fn reported_pose(&self, world_from_sensor: &Pose) -> axes::Pose {
        match self.settings.firing {
            FiringMode::Cosys { external: true, external_local: true, .. } => {
                // Cosys rebuilds the orientation from the forward axis, which loses the roll.
                let Placement { xyz_m, roll_pitch_yaw_deg } = self.settings.mount;
                Placement {
                    xyz_m: xyz_m - self.origin_ned_m,
                    roll_pitch_yaw_deg: roll_pitch_yaw_deg.with_x(0.0),
                }
                .to_pose()
            }
            FiringMode::Cosys { .. } => self.settings.mount.to_pose(),
            _ => to_airsim_pose(world_from_sensor, self.origin_ned_m),
        }
    }
}
