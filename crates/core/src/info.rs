//! The state of the server's sources and sensors, as reported to both the API and the page.

use serde::{Deserialize, Serialize};

use crate::dropped::DroppedByCause;
use crate::header::Header;
use crate::health::Health;
use crate::lidar_geometry::LidarGeometry;
use crate::motion::Thresholds;
use crate::scan::ScanSettings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum SensorKind {
    Lidar,
    Odometry,
    Imu,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct SensorInfo {
    pub id: String,
    /// The id of the sensor's source.
    pub source: String,
    pub kind: SensorKind,
    pub vehicle: Option<String>,
    /// The sensor's name at its source. An override of `id` does not change it.
    pub name: String,
    pub running: bool,
    pub enabled: bool,
    /// The header of the latest sample.
    pub header: Header,
    /// The cause, if the latest sample's status is `error`.
    pub cause: Option<String>,
    pub health: Health,
    /// When the latest sample arrived. Null before the first.
    pub arrived_unix_ms: Option<f64>,
    pub dropped: u64,
    pub dropped_by_cause: DroppedByCause,
    pub repeats: u64,
    /// Samples per simulated second, over a recent window.
    pub rate_hz: f64,
    pub configured_rate_hz: Option<f64>,
    /// Simulated seconds per wall-clock second, over a recent window.
    pub speed: Option<f64>,
    /// The number of points in the current revolution.
    pub points: u64,
    pub warnings: Vec<String>,
    pub lidar: Option<LidarInfo>,
    pub thresholds: Option<Thresholds>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct LidarInfo {
    #[serde(rename = "optics")]
    pub geometry: LidarGeometry,
    pub scan: ScanSettings,
    pub coverage: f64,
    /// The number of points in the latest sample.
    pub points_received: u64,
    /// The number of points in one sample if every ray hits.
    pub rays_expected: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum SourceKind {
    /// The built-in simulator.
    Simulated,
    /// AirSim or one of its forks.
    Live,
    /// A recording or cloud files.
    Files,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "utoipa", schema(as = Link))]
pub enum ConnectionState {
    /// The source has not responded yet.
    Waiting,
    Connected,
    Paused,
    /// The source responded earlier, and the connection has been lost.
    Reconnecting,
}

impl ConnectionState {
    pub fn is_connected(self) -> bool {
        matches!(self, Self::Connected | Self::Paused)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct SourceInfo {
    /// Unique among the sources.
    pub id: String,
    pub kind: SourceKind,
    /// An address, a world or a file name.
    pub name: String,
    pub link: ConnectionState,
    /// The current connection error.
    pub problem: Option<String>,
    /// Warnings about the source as a whole, such as its settings.
    pub warnings: Vec<String>,
}
