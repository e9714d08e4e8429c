//! The standard ROS messages that lidarscope reads or writes. Field names and order must match ROS's, because
//! both are part of the checksum.

use super::definition::{Spec, Type};
pub use super::wire::{Byte, Covariance, Seq, Time};
use super::wire::{Field, Message, Reader, Writer, messages};
use crate::error::Result;

/// Rust's string, since `String` here is ROS's message.
type Text = std::string::String;

messages! {
    "std_msgs" / Header { seq: Seq, stamp: Time, frame_id: Text }
    "std_msgs" / String { data: Text }
    "rosgraph_msgs" / Clock { clock: Time }

    "geometry_msgs" / Vector3 { x: f64, y: f64, z: f64 }
    "geometry_msgs" / Point { x: f64, y: f64, z: f64 }
    "geometry_msgs" / Point32 { x: f32, y: f32, z: f32 }
    "geometry_msgs" / Quaternion { x: f64, y: f64, z: f64, w: f64 }
    "geometry_msgs" / Pose { position: Point, orientation: Quaternion }
    "geometry_msgs" / PoseWithCovariance { pose: Pose, covariance: Covariance<36> }
    "geometry_msgs" / Twist { linear: Vector3, angular: Vector3 }
    "geometry_msgs" / TwistWithCovariance { twist: Twist, covariance: Covariance<36> }
    "geometry_msgs" / Transform { translation: Vector3, rotation: Quaternion }
    "geometry_msgs" / TransformStamped { header: Header, child_frame_id: Text, transform: Transform }
    "tf2_msgs" / TFMessage { transforms: Vec<TransformStamped> }

    "nav_msgs" / Odometry {
        header: Header,
        child_frame_id: Text,
        pose: PoseWithCovariance,
        twist: TwistWithCovariance,
    }
    "sensor_msgs" / PointCloud2Size { header: Header, height: u32, width: u32 }
    "sensor_msgs" / Imu {
        header: Header,
        orientation: Quaternion,
        orientation_covariance: Covariance<9>,
        angular_velocity: Vector3,
        angular_velocity_covariance: Covariance<9>,
        linear_acceleration: Vector3,
        linear_acceleration_covariance: Covariance<9>,
    }
    "sensor_msgs" / LaserScan {
        header: Header,
        angle_min: f32,
        angle_max: f32,
        angle_increment: f32,
        time_increment: f32,
        scan_time: f32,
        range_min: f32,
        range_max: f32,
        ranges: Vec<f32>,
        intensities: Vec<f32>,
    }
    "sensor_msgs" / ChannelFloat32 { name: Text, values: Vec<f32> }
    "sensor_msgs" / PointCloud { header: Header, points: Vec<Point32>, channels: Vec<ChannelFloat32> }
    "sensor_msgs" / PointField [
        "uint8 INT8=1", "uint8 UINT8=2", "uint8 INT16=3", "uint8 UINT16=4",
        "uint8 INT32=5", "uint8 UINT32=6", "uint8 FLOAT32=7", "uint8 FLOAT64=8"
    ] { name: Text, offset: u32, datatype: u8, count: u32 }
    "sensor_msgs" / PointCloud2 {
        header: Header,
        height: u32,
        width: u32,
        fields: Vec<PointField>,
        is_bigendian: bool,
        point_step: u32,
        row_step: u32,
        data: Vec<u8>,
        is_dense: bool,
    }

    "diagnostic_msgs" / KeyValue { key: Text, value: Text }
    "diagnostic_msgs" / DiagnosticStatus ["byte OK=0", "byte WARN=1", "byte ERROR=2", "byte STALE=3"] {
        level: Byte,
        name: Text,
        message: Text,
        hardware_id: Text,
        values: Vec<KeyValue>,
    }
    "diagnostic_msgs" / DiagnosticArray { header: Header, status: Vec<DiagnosticStatus> }
}
