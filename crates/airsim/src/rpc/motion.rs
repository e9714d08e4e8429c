//! The replies that describe a vehicle's motion, in AirSim's axes.

use std::io::BufRead;

use super::error::RpcError;
use super::reader::Reader;
use crate::axes::{Pose, Quaternionr, Vector3r};
use crate::settings::SimMode;

/// The RPC method that returns a vehicle's state, which depends on the simulator's mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateCall {
    Multirotor,
    Car,
    /// Only Cosys implements it.
    ComputerVision,
}

impl From<SimMode> for StateCall {
    fn from(mode: SimMode) -> Self {
        match mode {
            SimMode::Multirotor => Self::Multirotor,
            SimMode::ComputerVision => Self::ComputerVision,
            SimMode::Car | SimMode::SkidVehicle | SimMode::Other => Self::Car,
        }
    }
}

const ESTIMATE_FIELD: &str = "kinematics_estimated";

impl StateCall {
    pub(super) fn get_method(self) -> &'static str {
        match self {
            Self::Multirotor => "getMultirotorState",
            Self::Car => "getCarState",
            Self::ComputerVision => "getComputerVisionState",
        }
    }

    /// The fields of the reply up to the stamp, in the order of Colosseum's arrays.
    fn list_fields(self) -> &'static [&'static str] {
        match self {
            Self::Multirotor => &["collision", ESTIMATE_FIELD, "gps_location", "timestamp"],
            Self::Car => &["speed", "gear", "rpm", "maxrpm", "handbrake", ESTIMATE_FIELD, "timestamp"],
            Self::ComputerVision => &[ESTIMATE_FIELD, "timestamp"],
        }
    }
}

/// The simulator's clock, and the vehicle's own estimate of its motion.
///
/// The estimate may be older than the stamp: by a step for all but the first SimpleFlight drone, by a frame for a car,
/// and by a MAVLink interval for PX4. For ArduCopter it is always the identity.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct VehicleState {
    pub stamp_nanos: u64,
    pub estimate: Kinematics,
}

impl VehicleState {
    pub(super) fn read<R: BufRead>(call: StateCall, reader: &mut Reader<R>) -> Result<Self, RpcError> {
        let mut state = Self::default();
        reader.read_fields(call.list_fields(), |field, reader| match field {
            ESTIMATE_FIELD => Kinematics::read(reader).map(|estimate| state.estimate = estimate),
            "timestamp" => reader.read_value().map(|stamp_nanos| state.stamp_nanos = stamp_nanos),
            _ => reader.skip_value(),
        })?;
        Ok(state)
    }
}

/// A pose and its rates. The angular velocity is in the body frame, and the rest in the spawn point's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Kinematics {
    pub pose: Pose,
    pub linear_velocity: Option<Vector3r>,
    pub angular_velocity: Option<Vector3r>,
    pub linear_acceleration: Option<Vector3r>,
}

impl Kinematics {
    pub(super) fn read<R: BufRead>(reader: &mut Reader<R>) -> Result<Self, RpcError> {
        let mut kinematics = Self::default();
        let fields =
            ["position", "orientation", "linear_velocity", "angular_velocity", "linear_acceleration"];
        reader.read_fields(&fields, |field, reader| match field {
            "position" => reader.read_value().map(|value| kinematics.pose.position = value),
            "orientation" => reader.read_value().map(|value| kinematics.pose.orientation = value),
            "linear_velocity" => reader.read_value().map(|value| kinematics.linear_velocity = value),
            "angular_velocity" => reader.read_value().map(|value| kinematics.angular_velocity = value),
            "linear_acceleration" => reader.read_value().map(|value| kinematics.linear_acceleration = value),
            _ => reader.skip_value(),
        })?;
        Ok(kinematics)
    }
}

/// A noisy IMU reading in the body frame. Its stamp is that of the last physics step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ImuData {
    pub stamp_nanos: u64,
    /// The ground truth at that step, without noise.
    pub orientation: Option<Quaternionr>,
    pub angular_velocity: Option<Vector3r>,
    /// Includes gravity: at rest, z is about -9.8.
    pub linear_acceleration: Option<Vector3r>,
}

impl ImuData {
    pub(super) fn read<R: BufRead>(reader: &mut Reader<R>) -> Result<Self, RpcError> {
        let mut imu = Self::default();
        let fields = ["time_stamp", "orientation", "angular_velocity", "linear_acceleration"];
        reader.read_fields(&fields, |field, reader| match field {
            "time_stamp" => reader.read_value().map(|value| imu.stamp_nanos = value),
            "orientation" => reader.read_value().map(|value| imu.orientation = value),
            "angular_velocity" => reader.read_value().map(|value| imu.angular_velocity = value),
            "linear_acceleration" => reader.read_value().map(|value| imu.linear_acceleration = value),
            _ => reader.skip_value(),
        })?;
        Ok(imu)
    }
}
