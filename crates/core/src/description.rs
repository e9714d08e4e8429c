//! The configuration of a sensor, as outputs and recordings see it.

use crate::frames::{Body, Sensor, Transform};
use crate::info::SensorKind;
use crate::lidar_geometry::LidarGeometry;
use crate::names::to_ros_namespace;
use crate::scan::ScanSettings;

#[derive(Clone, Debug, PartialEq)]
pub struct SensorDescription {
    pub id: String,
    /// The prefix of the sensor's ROS topics. It is unique among the sensors of one kind.
    pub topic_namespace: String,
    pub kind: SensorKind,
    pub vehicle: Option<String>,
    /// The configured sample rate.
    pub rate_hz: Option<f64>,
    pub geometry: LidarGeometry,
    pub scan: ScanSettings,
    pub body_from_sensor: Option<Transform<Body, Sensor>>,
}

impl SensorDescription {
    /// Describes a lidar with unknown geometry and default scan settings.
    pub fn new_lidar(id: String) -> Self {
        Self {
            topic_namespace: to_ros_namespace(&id),
            id,
            kind: SensorKind::Lidar,
            vehicle: None,
            rate_hz: None,
            geometry: LidarGeometry::default(),
            scan: ScanSettings::default(),
            body_from_sensor: None,
        }
    }
}
