//! Livox's `CustomMsg`, which has the same layout in all of its ROS 1 and ROS 2 drivers.

use glam::Vec3;
use lidarscope_core::cloud::{Cloud, Field as CloudField};

use super::definition::{Spec, Type};
use super::msg::Header;
use super::wire::{Field, Message, Reader, Writer, messages};
use crate::columns::check_point_count;
use crate::error::Result;

// The three `rsvd` fields stand for `uint8[3] rsvd`. These messages are never written, so no definition shows that.
messages! {
    "livox_ros_driver2" / CustomPoint { offset_time: u32, x: f32, y: f32, z: f32, reflectivity: u8, tag: u8, line: u8 }
    "livox_ros_driver2" / CustomMsg {
        header: Header,
        timebase: u64,
        point_num: u32,
        lidar_id: u8,
        rsvd_0: u8,
        rsvd_1: u8,
        rsvd_2: u8,
        points: Vec<CustomPoint>,
    }
}

/// The package is `livox_ros_driver`, `livox_ros_driver2` or `livox_interfaces`, or a fork of one.
pub(super) fn is_custom_message(type_name: &str) -> bool {
    type_name.starts_with("livox") && type_name.ends_with("/CustomMsg")
}

/// Whether `cloud` has the fields that the drivers write, in `CustomMsg` and in PointCloud2 alike.
pub(super) fn is_livox_cloud(cloud: &Cloud) -> bool {
    ["tag", "line"].iter().all(|name| cloud.find_field(name).is_some())
}

impl CustomMsg {
    /// `intensity` repeats `reflectivity`, as in the drivers' own PointCloud2.
    pub fn to_cloud(&self) -> Result<Cloud> {
        check_point_count(self.points.len() as u64)?;
        let points = || self.points.iter();
        let fields = vec![
            CloudField::from_values("intensity", points().map(|point| f32::from(point.reflectivity))),
            CloudField::from_values("offset_time", points().map(|point| point.offset_time)),
            CloudField::from_values("reflectivity", points().map(|point| point.reflectivity)),
            CloudField::from_values("tag", points().map(|point| point.tag)),
            CloudField::from_values("line", points().map(|point| point.line)),
        ];
        let points_m = points().map(|point| Vec3::new(point.x, point.y, point.z)).collect();
        Ok(Cloud::from_fields(points_m, fields).without_misses())
    }
}
