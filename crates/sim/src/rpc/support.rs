//! The lookups and the result encoding that the RPC methods share.

use serde::Serialize;

use super::request::{CallError, Request};
use super::response::CallOutput;
use super::structs::{KinematicsState, VehicleState};
use crate::lidar::Lidar;
use crate::msgpack::encode;
use crate::simulation::Simulation;
use crate::vehicle::Vehicle;

pub fn make_missing_sensor_error(kind: &str, name: &str) -> CallError {
    CallError::Exception(format!("No {kind} with name {name} exist on vehicle"))
}

impl Simulation {
    pub(super) fn encode_result(&self, value: impl Serialize) -> Result<CallOutput, CallError> {
        Ok(CallOutput::Value(encode(&value, self.published.settings.dialect)))
    }

    /// The state is exact unless the `vehicle_timing` fault is on.
    pub(super) fn get_vehicle_state(&self, vehicle: &Vehicle) -> VehicleState {
        let (motion, timestamp) = if self.faults().vehicle_timing {
            vehicle.telemetry.get_airsim_state(self.now_nanos)
        } else {
            (Some(&vehicle.motion), self.now_nanos)
        };
        let kinematics_estimated =
            motion.map_or_default(|motion| KinematicsState::new(motion, vehicle.origin_ned_m));
        VehicleState { kinematics_estimated, timestamp }
    }

    /// Returns the lidar that the arguments of `getLidarData` select.
    pub(super) fn require_lidar(&self, request: &Request) -> Result<&Lidar, CallError> {
        let (name, vehicle): (String, String) = request.parse_arguments(2)?;
        let mut lidars = self.vehicles[self.require_vehicle_api(&vehicle)?].lidars.iter();
        let lidar = lidars.find(|lidar| name.is_empty() || lidar.config.settings.name == name);
        lidar.ok_or_else(|| make_missing_sensor_error("lidar", &name))
    }

    /// Returns the vehicle's index if API control is enabled. Otherwise the command is ignored, as in AirSim.
    pub(super) fn find_controlled_vehicle(
        &self,
        name: &str,
        request: &Request,
    ) -> Result<Option<usize>, CallError> {
        let index = self.require_vehicle_api(name)?;
        let vehicle = &self.vehicles[index];
        if !vehicle.has_api_control {
            tracing::warn!(
                "{} ignores {}: call enableApiControl(True) first, and again after reset",
                vehicle.name,
                request.method
            );
        }
        Ok(vehicle.has_api_control.then_some(index))
    }

    pub(super) fn require_vehicle_api(&self, name: &str) -> Result<usize, CallError> {
        self.find_vehicle(name).ok_or_else(|| {
            CallError::Exception(format!(
                "Vehicle API for '{name}' is not available. This could either because this is simulation-only API \
                 or this vehicle does not exist"
            ))
        })
    }

    pub(super) fn require_sim_api(&self, name: &str) -> Result<usize, CallError> {
        self.find_vehicle(name).ok_or_else(|| {
            CallError::Exception(format!(
                "Vehicle Sim-API for '{name}' is not available. This could either because this is not a simulation \
                 or this vehicle does not exist"
            ))
        })
    }
}
