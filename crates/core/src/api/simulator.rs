//! Bodies of `/api/sim`.

use glam::{DQuat, DVec3};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::MergePatch;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SimulatorStatus {
    /// The address of the RPC server.
    pub rpc: String,
    pub dialect: String,
    /// The `name` of the current entry of `worlds`.
    pub world: String,
    pub worlds: Vec<WorldEntry>,
    /// Changes whenever the static outline changes.
    #[serde(rename = "layout")]
    pub layout_revision: u64,
    pub paused: bool,
    /// Simulated time since the last reset.
    pub seconds: f64,
    pub faults: Faults,
    pub lidars: Vec<LidarEntry>,
    pub bodies: Vec<BodyEntry>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorldEntry {
    pub name: String,
    pub title: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LidarEntry {
    pub vehicle: String,
    pub name: String,
    /// Whether it is the copy for side-by-side comparison, which the downloaded settings.json omits.
    pub is_copy: bool,
    /// The lidar's object in settings.json.
    pub keys: Value,
}

/// A dynamic model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BodyEntry {
    /// The index of the model's first collision.
    pub collision: usize,
    pub name: String,
}

/// Injected faults, which stay in effect until they are changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Faults {
    /// Lidars fire only on a rendered frame, so a rate below 10 Hz drops samples.
    pub frame_rate_hz: Option<f64>,
    /// The delay added to every RPC reply.
    pub link_delay_ms: u32,
    /// The interval between one-second stalls, in simulated seconds.
    pub stall_every_s: Option<f64>,
    /// The interval between teleports, in simulated seconds.
    pub teleport_every_s: Option<f64>,
    /// The wall time between a lidar's firing and its stamp.
    pub cast_time_ms: u32,
    /// Whether each vehicle's state reply is as old, or as empty, as that of its VehicleType in AirSim.
    pub vehicle_timing: bool,
    /// Limits the frame rate, the link delay, stalls and the casting time to one lidar, given as `VEHICLE.LIDAR`.
    pub lidar: Option<String>,
}

/// A missing key keeps its value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct SimulatorChange {
    pub paused: Option<bool>,
    /// One of the names under `worlds`.
    pub world: Option<String>,
    /// `frame_rate_hz`, `link_delay_ms`, `stall_every_s`, `teleport_every_s`, `cast_time_ms`, `vehicle_timing`, and
    /// `lidar`, which limits the lidar faults to one `VEHICLE.LIDAR`. `null` removes a fault.
    #[cfg_attr(feature = "utoipa", schema(value_type = Option<Object>))]
    pub faults: Option<MergePatch>,
}

/// Manual control of a vehicle. Each axis ranges from -1 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ControlInput {
    pub forward: f64,
    pub left: f64,
    pub up: f64,
    pub turn_left: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct PickRay {
    pub origin: [f64; 3],
    pub direction: [f64; 3],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CollisionInfo {
    /// The collision's index.
    pub collision: usize,
    pub name: String,
    #[serde(rename = "free")]
    pub is_dynamic: bool,
    pub mass_kg: f64,
    pub state: ModelState,
    /// The surface parameters, under SDF's names.
    pub surface: Value,
}

/// The pose and velocity of a model's frame, in the world frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelState {
    pub position: DVec3,
    pub orientation: DQuat,
    pub linear_velocity: DVec3,
    pub angular_velocity: DVec3,
}
