//! Decodes a `getLidarData` reply and converts its points to the sensor's FLU frame.

use std::io::BufRead;

use glam::{DMat3, DQuat, DVec3, Mat3, Vec3};
use lidarscope_core::cloud::{Cloud, MAX_POINTS};
use multiversion::multiversion;

use super::arrays;
use super::error::RpcError;
use super::reader::{Reader, StructEncoding};
use crate::axes::Pose;
use crate::dialect::Dialect;
use crate::settings::{DataFrame, LidarSettings};

/// A GPU lidar's point is x, y, z, colour and intensity.
const GPU_FLOATS_PER_POINT: usize = 5;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum MalformedCloud {
    #[error("malformed cloud: point_cloud is missing, or is not an array of numbers")]
    NotNumbers,
    #[error(
        "malformed cloud: point_cloud has {float_count} numbers, which is not a multiple of {floats_per_point}"
    )]
    IncompletePoint { float_count: usize, floats_per_point: usize },
    #[error("malformed cloud: it has {0} points; the limit is {MAX_POINTS}")]
    TooManyPoints(usize),
    #[error("malformed cloud: the sensor's pose is not finite")]
    Pose,
}

/// A decoded reply, still in AirSim's axes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LidarData {
    pub stamp_nanos: u64,
    /// The sensor's pose relative to the vehicle's spawn point or, in Cosys, to its body.
    pub pose: Pose,
    /// The dialect inferred from the reply's format.
    pub dialect: Dialect,
    floats: Option<Vec<f32>>,
    segmentation: Vec<i32>,
    /// Only the built-in simulator sends this.
    intensity: Vec<f32>,
}

impl LidarData {
    pub fn read<R: BufRead>(reader: &mut Reader<R>) -> Result<Self, RpcError> {
        let mut data = Self::default();
        let names = ["time_stamp", "point_cloud", "pose", "segmentation", "intensity"];
        let encoding = reader.read_fields(&names, |field, reader| {
            match field {
                "time_stamp" => data.stamp_nanos = reader.read_value()?,
                "point_cloud" => data.floats = arrays::read_floats(reader)?,
                "pose" => data.pose = reader.read_pose()?,
                "segmentation" => data.segmentation = arrays::read_ids(reader)?.unwrap_or_default(),
                "intensity" => data.intensity = arrays::read_floats(reader)?.unwrap_or_default(),
                "groundtruth" => {
                    data.dialect = Dialect::Cosys;
                    data.segmentation = arrays::read_label_ids(reader)?.unwrap_or_default();
                }
                _ => reader.skip_value()?,
            }
            Ok(())
        })?;
        if encoding == StructEncoding::Array {
            data.dialect = Dialect::Colosseum;
        }
        Ok(data)
    }

    /// Returns the hits in the sensor's frame, with x forward, y left and z up.
    pub fn into_cloud(self, lidar: &LidarSettings) -> Result<Cloud, MalformedCloud> {
        let floats = self.floats.ok_or(MalformedCloud::NotNumbers)?;
        let floats_per_point = if lidar.is_gpu { GPU_FLOATS_PER_POINT } else { 3 };
        let count = floats.len() / floats_per_point;
        if floats.len() % floats_per_point != 0 {
            return Err(MalformedCloud::IncompletePoint { float_count: floats.len(), floats_per_point });
        } else if count > MAX_POINTS {
            return Err(MalformedCloud::TooManyPoints(count));
        } else if !self.pose.is_valid() {
            return Err(MalformedCloud::Pose);
        }

        let mut cloud = if lidar.is_gpu {
            let points = floats.as_chunks::<GPU_FLOATS_PER_POINT>().0.iter();
            Cloud {
                points_m: points.clone().map(|&[x, y, z, ..]| Vec3::new(x, y, z)).collect(),
                segmentation: points.clone().map(|&[.., colour, _]| colour as i32).collect(),
                intensity: points.map(|&[.., intensity]| intensity).collect(),
                ..Cloud::default()
            }
        } else {
            let points_m = bytemuck::try_cast_vec(floats)
                .unwrap_or_else(|(_, floats)| bytemuck::pod_collect_to_vec(&floats));
            Cloud {
                points_m,
                intensity: keep_if_per_point(self.intensity, count),
                segmentation: keep_if_per_point(self.segmentation, count),
                ..Cloud::default()
            }
        };
        match lidar.data_frame {
            DataFrame::SensorLocal => flip_to_flu(&mut cloud.points_m),
            DataFrame::VehicleInertial => {
                let frd_from_spawn =
                    DMat3::from_quat(DQuat::from(self.pose.orientation).conjugate()).as_mat3();
                let flu_from_spawn = Mat3::from_diagonal(Vec3::new(1.0, -1.0, -1.0)) * frd_from_spawn;
                transform_to_sensor(
                    &mut cloud.points_m,
                    DVec3::from(self.pose.position).as_vec3(),
                    flu_from_spawn,
                );
            }
        }
        Ok(Cloud { channels: Some(lidar.channels), ..cloud }.without_misses())
    }
}

/// Returns `values` only if there is one per point. Colosseum omits the ids of unlabelled points, so the
/// remaining ids cannot be matched to points.
fn keep_if_per_point<T>(values: Vec<T>, count: usize) -> Vec<T> {
    if values.len() == count { values } else { Vec::new() }
}

#[multiversion(targets = "simd")]
fn flip_to_flu(points_m: &mut [Vec3]) {
    // Multiplying a flat float slice vectorises without deinterleaving the axes.
    const SIGNS: [Vec3; 16] = [Vec3::new(1.0, -1.0, -1.0); 16];
    let (blocks, rest) = points_m.as_chunks_mut::<{ SIGNS.len() }>();
    for block in blocks {
        let floats: &mut [f32] = bytemuck::cast_slice_mut(block);
        floats
            .iter_mut()
            .zip(bytemuck::cast_slice::<_, f32>(&SIGNS))
            .for_each(|(float, sign)| *float *= sign);
    }
    rest.iter_mut().for_each(|point_m| *point_m *= SIGNS[0]);
}

/// Translates before rotating, which preserves f32 precision kilometres from the spawn point.
#[multiversion(targets = "simd")]
fn transform_to_sensor(points_m: &mut [Vec3], sensor_m: Vec3, flu_from_spawn: Mat3) {
    for point_m in points_m {
        *point_m = flu_from_spawn * (*point_m - sensor_m);
    }
}
