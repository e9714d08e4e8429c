//! The JSON schema of recording format 1, and the optional keys that format 2 adds to it.
//!
//! The names and the order of the fields and variants are the stored format, and must not change. No type
//! here contains an in-memory type, so changing one of those affects only `schema_v1_convert`.

use serde::{Deserialize, Serialize};

/// A message of `/lidarscope/log`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogEntry {
    Sample(Box<Sample>),
    Event(Event),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub header: Header,
    pub cause: Option<String>,
    pub dropped: u64,
    /// The parts of `dropped` that were lost at the source and in transport. The cause of the rest is unknown.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub dropped_at_source: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub dropped_in_transport: u64,
    pub repeats: u64,
    /// The sequence epoch.
    pub run: u32,
    /// Whether the sample duplicates the data of an earlier one.
    pub unchanged: bool,
    pub arrived_unix_ms: f64,
    pub reading: Reading,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub sensor_id: String,
    pub frame_id: String,
    pub sequence: u64,
    pub timestamp_seconds: f64,
    #[serde(with = "decimal_string")]
    pub timestamp_nanos: u64,
    pub valid: bool,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Valid,
    WarmingUp,
    InvalidDeltaTime,
    TeleportDetected,
    Disabled,
    Error,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reading {
    None,
    Lidar(Revolution),
    Odometry(Odometry),
    Imu(Imu),
}

/// Every lidar sample lists all slices of its revolution, so that replay can start at any sample.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revolution {
    /// Oldest first.
    pub slices: Vec<Slice>,
    pub coverage: f64,
    pub period_s: f64,
    /// The map generation.
    pub map: u32,
    /// If absent, the rays covered the whole field of view when `coverage` is 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub azimuths: Option<SweptAzimuths>,
    /// Whether the points were projected from the LaserScan on the scan topic, and not binned into it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_recorded_scan: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SweptAzimuths {
    PointExtent,
    Sectors(Vec<Sector>),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Slice {
    pub sequence: u64,
    pub stamp_nanos: u64,
    pub span_nanos: u64,
    /// The sensor's pose in the world frame.
    pub pose: Pose,
    pub misses: u64,
    /// The log time of the PointCloud2 that holds the points. `None` on a live stream.
    pub log_nanos: Option<u64>,
    /// If absent, the source measured every field of the PointCloud2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub derived_fields: Option<DerivedFields>,
}

/// States that a PointCloud2's `ring` and `time` were derived, with these `channels`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DerivedFields {
    pub channels: Channels,
    /// If false, `intensity` is a placeholder.
    pub has_intensity: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pose {
    pub position: [f64; 3],
    /// A quaternion, as x, y, z, w.
    pub orientation: [f64; 4],
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Odometry {
    pub pose: Pose,
    pub linear_velocity: Option<[f64; 3]>,
    pub angular_velocity: Option<[f64; 3]>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Imu {
    /// All zeros if the orientation is unknown.
    pub orientation: [f64; 4],
    pub angular_velocity: Option<[f64; 3]>,
    pub linear_acceleration: Option<[f64; 3]>,
    /// Of the angular velocity and of the linear acceleration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variances: Option<[f64; 2]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub sensor_id: Option<String>,
    pub event: EventKind,
    pub cause: String,
    pub unix_ms: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Connected,
    Disconnected,
    Paused,
    Resumed,
    Reset,
    Stopped,
    Started,
    Disabled,
    Enabled,
    Fault,
}

/// A message of `/lidarscope/sensors`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub id: String,
    pub kind: SensorKind,
    pub vehicle: Option<String>,
    pub rate_hz: Option<f64>,
    pub optics: Geometry,
    pub scan: ScanSettings,
    /// The sensor's pose in the body frame.
    pub mount: Option<Pose>,
    /// This and `auto_angle_step` are outside `scan`, where released readers reject unknown keys.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scan_frame: ScanFrame,
    #[serde(default, skip_serializing_if = "is_default")]
    pub auto_angle_step: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScanFrame {
    #[default]
    Sensor,
    Level,
    BaseLink,
    /// The setting was omitted, so the frame follows from the lidar's geometry.
    Auto,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SensorKind {
    Lidar,
    Odometry,
    Imu,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Geometry {
    pub field_of_view: Sector,
    pub range_m: Option<f64>,
    pub channels: Option<Channels>,
    pub sweep: Sweep,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sector {
    pub start_deg: f64,
    pub span_deg: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Channels {
    pub count: u32,
    pub upper_deg: f64,
    pub lower_deg: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sweep {
    Unknown,
    Whole { columns: u32, column_step_deg: f64 },
    Sliced { rotations_per_second: f64, points_per_second: u64, ray_cap: u64 },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScanSettings {
    pub angle_min: Option<f64>,
    pub angle_max: Option<f64>,
    pub angle_step: Option<f64>,
    pub range_min: Option<f64>,
    pub range_max: Option<f64>,
    pub height_min: Option<f64>,
    pub height_max: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slice_bottom: Option<f64>,
    pub reduce: Option<Reduce>,
    pub distance: Option<Distance>,
    pub align: Option<Align>,
    pub empty: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reduce {
    Min,
    Mean,
    Max,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distance {
    Planar,
    #[serde(rename = "3d")]
    Spatial,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Align {
    Center,
    Start,
}

/// Stores a `u64` as a string, because JavaScript rounds numbers above 2^53.
mod decimal_string {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(value: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(value)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
