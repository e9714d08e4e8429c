//! The result of binning, and its projection back into points.

use glam::Vec3;
use serde::{Deserialize, Serialize};

use super::settings::ScanFrame;
use crate::cloud::Cloud;
use crate::frames::{Sensor, Transform};

/// The fields of ROS's LaserScan, with its names and units (radians, metres, seconds), plus `coverage`,
/// `rejected` and the scan's frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Scan {
    pub angle_min: f64,
    /// The last beam's angle.
    pub angle_max: f64,
    pub angle_increment: f64,
    pub time_increment: f64,
    pub scan_time: f64,
    pub range_min: f32,
    pub range_max: f32,
    /// +inf where nothing is in range, and NaN where nothing was measured. JSON has `null` for both.
    pub ranges: Vec<f32>,
    pub intensities: Vec<f32>,
    /// The fraction of a rotation that the scan was binned from.
    pub coverage: f64,
    pub rejected: Rejected,
    /// The frame of the beams.
    #[serde(rename = "scan_frame")]
    pub frame: ScanFrame,
    /// The pose of that frame in the sensor's frame.
    #[serde(rename = "scan_pose")]
    #[cfg_attr(feature = "utoipa", schema(value_type = Object))]
    pub sensor_from_scan: Transform<Sensor, Sensor>,
}

/// The numbers of rejected points. Each point is counted under the first reason that applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Rejected {
    pub invalid: u64,
    pub height: u64,
    pub range: u64,
    pub angle: u64,
}

impl Rejected {
    pub fn total(&self) -> u64 {
        self.invalid + self.height + self.range + self.angle
    }
}

impl Scan {
    pub fn beam_angle_rad(&self, beam: usize) -> f64 {
        self.angle_min + beam as f64 * self.angle_increment
    }

    /// The end point of `beam` in the scan's frame, as computed by laser_geometry's projectLaser.
    ///
    /// `None` for NaN, the infinities, and a range equal to `range_max`.
    pub fn beam_point_m(&self, beam: usize) -> Option<Vec3> {
        let range_m = *self.ranges.get(beam)?;
        (self.range_min..self.range_max).contains(&range_m).then(|| {
            let (sin, cos) = self.beam_angle_rad(beam).sin_cos();
            Vec3::new((f64::from(range_m) * cos) as f32, (f64::from(range_m) * sin) as f32, 0.0)
        })
    }

    /// The scan as points in its own frame, with the intensities of their beams.
    pub fn project(&self) -> Cloud {
        let mut cloud = Cloud::default();
        let has_intensity = self.intensities.len() == self.ranges.len();
        for beam in 0..self.ranges.len() {
            if let Some(point_m) = self.beam_point_m(beam) {
                cloud.points_m.push(point_m);
                cloud.intensity.extend(has_intensity.then(|| self.intensities[beam]));
            }
        }
        cloud
    }
}
