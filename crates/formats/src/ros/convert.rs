//! Converts scans and poses to and from ROS messages.

use glam::{DQuat, DVec3};
use lidarscope_core::frames;
use lidarscope_core::scan::Scan;

use super::msg::{Header, LaserScan, Quaternion, Transform, Vector3};

impl LaserScan {
    pub fn new(header: Header, scan: &Scan) -> Self {
        Self {
            header,
            angle_min: scan.angle_min as f32,
            angle_max: scan.angle_max as f32,
            angle_increment: scan.angle_increment as f32,
            time_increment: scan.time_increment as f32,
            scan_time: scan.scan_time as f32,
            range_min: scan.range_min,
            range_max: scan.range_max,
            ranges: scan.ranges.clone(),
            intensities: scan.intensities.clone(),
        }
    }

    /// Some drivers leave `range_max` at 0, which is taken as no limit.
    pub fn into_scan(self) -> Scan {
        Scan {
            angle_min: self.angle_min.into(),
            angle_max: self.angle_max.into(),
            angle_increment: self.angle_increment.into(),
            time_increment: self.time_increment.into(),
            scan_time: self.scan_time.into(),
            range_min: self.range_min,
            range_max: if self.range_max > 0.0 { self.range_max } else { f32::INFINITY },
            ranges: self.ranges,
            intensities: self.intensities,
            coverage: 1.0,
            ..Scan::default()
        }
    }
}

impl From<DVec3> for Vector3 {
    fn from(DVec3 { x, y, z }: DVec3) -> Self {
        Self { x, y, z }
    }
}

impl From<DQuat> for Quaternion {
    fn from(DQuat { x, y, z, w }: DQuat) -> Self {
        Self { x, y, z, w }
    }
}

impl<To, Origin> From<frames::Transform<To, Origin>> for Transform {
    fn from(transform: frames::Transform<To, Origin>) -> Self {
        Self { translation: transform.translation_m.into(), rotation: transform.rotation.into() }
    }
}
