//! Decodes the ROS messages that are a sensor's samples, whether they come from a file or from the network.

use glam::{DQuat, DVec3};
use lidarscope_core::cloud::Cloud;
use lidarscope_core::frames::Transform;
use lidarscope_core::info::SensorKind;
use lidarscope_core::motion::{Imu, ImuVariances, Odometry};
use lidarscope_core::scan::Scan;

use super::encoding::Encoding;
use super::wire::{Covariance, Message};
use super::{livox, msg};
use crate::error::{Result, invalid};

/// The message types that are shown as sensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SampleType {
    PointCloud2,
    PointCloud,
    LaserScan,
    LivoxCustomMsg,
    Odometry,
    Imu,
}

pub struct SampleMessage {
    pub header: msg::Header,
    /// In the frame of `header`.
    pub data: SampleData,
}

pub enum SampleData {
    Cloud(CloudData),
    Scan(Scan),
    Odometry(Odometry),
    Imu(Imu),
}

pub struct CloudData {
    /// Without its misses.
    pub cloud: Cloud,
    /// The origin of the points, which is zero except for a cloud in map coordinates.
    pub origin_m: DVec3,
    /// The width and the height of an organised cloud.
    pub grid_size: Option<[u32; 2]>,
}

impl SampleType {
    /// `type_name` is in the ROS 1 or the ROS 2 form.
    pub fn from_type_name(type_name: &str) -> Option<Self> {
        let standard_types = [
            (Self::PointCloud2, msg::PointCloud2::SPEC),
            (Self::PointCloud, msg::PointCloud::SPEC),
            (Self::LaserScan, msg::LaserScan::SPEC),
            (Self::Odometry, msg::Odometry::SPEC),
            (Self::Imu, msg::Imu::SPEC),
        ];
        match standard_types.into_iter().find(|(_, spec)| spec.is_named(type_name)) {
            Some((sample_type, _)) => Some(sample_type),
            None => livox::is_custom_message(type_name).then_some(Self::LivoxCustomMsg),
        }
    }

    pub fn sensor_kind(self) -> SensorKind {
        match self {
            Self::PointCloud2 | Self::PointCloud | Self::LaserScan | Self::LivoxCustomMsg => {
                SensorKind::Lidar
            }
            Self::Odometry => SensorKind::Odometry,
            Self::Imu => SensorKind::Imu,
        }
    }

    pub fn decode(self, bytes: &[u8], encoding: Encoding) -> Result<SampleMessage> {
        let wrap_cloud =
            |cloud| SampleData::Cloud(CloudData { cloud, origin_m: DVec3::ZERO, grid_size: None });
        let data = match self {
            Self::PointCloud2 => {
                let message = msg::PointCloud2::decode(bytes, encoding)?;
                let (cloud, origin_m) = message.to_cloud()?;
                let grid_size =
                    (message.width.min(message.height) > 1).then_some([message.width, message.height]);
                SampleData::Cloud(CloudData { cloud, origin_m, grid_size })
            }
            Self::PointCloud => wrap_cloud(msg::PointCloud::decode(bytes, encoding)?.to_cloud()?),
            Self::LivoxCustomMsg => wrap_cloud(livox::CustomMsg::decode(bytes, encoding)?.to_cloud()?),
            Self::LaserScan => SampleData::Scan(msg::LaserScan::decode(bytes, encoding)?.into_scan()),
            Self::Odometry => {
                SampleData::Odometry(convert_odometry(&msg::Odometry::decode(bytes, encoding)?)?)
            }
            Self::Imu => SampleData::Imu(convert_imu(&msg::Imu::decode(bytes, encoding)?)),
        };
        Ok(SampleMessage { header: msg::Header::decode(bytes, encoding)?, data })
    }
}

fn convert_vector(&msg::Vector3 { x, y, z }: &msg::Vector3) -> Option<DVec3> {
    Some(DVec3::new(x, y, z)).filter(|vector| vector.is_finite())
}

/// Returns `None` for a quaternion that is not finite or is all zeros, which is ROS 1's default.
fn convert_quaternion(&msg::Quaternion { x, y, z, w }: &msg::Quaternion) -> Option<DQuat> {
    Some(DQuat::from_xyzw(x, y, z, w).normalize()).filter(|rotation| rotation.is_finite())
}

/// An unset orientation is the identity, as in RViz. Odometry from satellite navigation has only a position.
fn convert_odometry(message: &msg::Odometry) -> Result<Odometry> {
    let msg::Pose { position: msg::Point { x, y, z }, orientation } = &message.pose.pose;
    let position_m = DVec3::new(*x, *y, *z);
    if !position_m.is_finite() {
        return Err(invalid!("its position {position_m} is not finite"));
    }
    Ok(Odometry {
        world_from_body: Transform::new(
            position_m,
            convert_quaternion(orientation).unwrap_or(DQuat::IDENTITY),
        ),
        linear_velocity_m_s: convert_vector(&message.twist.twist.linear),
        angular_velocity_rad_s: convert_vector(&message.twist.twist.angular),
    })
}

fn convert_imu(message: &msg::Imu) -> Imu {
    let is_measured = |covariance: &Covariance<9>| covariance.0[0] != Covariance::UNMEASURED.0[0];
    let get_variance = |covariance: &Covariance<9>| {
        Some(covariance.0[0]).filter(|&variance| {
            variance > 0.0 && variance.is_finite() && *covariance == Covariance::from_variance(variance)
        })
    };
    let variances = get_variance(&message.angular_velocity_covariance)
        .zip(get_variance(&message.linear_acceleration_covariance));
    Imu {
        orientation: convert_quaternion(&message.orientation)
            .filter(|_| is_measured(&message.orientation_covariance)),
        angular_velocity_rad_s: convert_vector(&message.angular_velocity)
            .filter(|_| is_measured(&message.angular_velocity_covariance)),
        linear_acceleration_m_s2: convert_vector(&message.linear_acceleration)
            .filter(|_| is_measured(&message.linear_acceleration_covariance)),
        variances: variances.map(|(angular_velocity_rad2_s2, linear_acceleration_m2_s4)| ImuVariances {
            angular_velocity_rad2_s2,
            linear_acceleration_m2_s4,
        }),
    }
}
