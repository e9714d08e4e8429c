//! The RPC methods of Multirotor mode.

use std::f64::consts::FRAC_PI_2;

use glam::{DQuat, DVec3};
use lidarscope_airsim::axes::{Vector3r, enu_from_ned};
use serde::Deserialize;

use super::request::{CallError, Request};
use super::response::CallOutput;
use super::structs::MultirotorState;
use crate::simulation::Simulation;
use crate::vehicle::{CLEARANCE_M, CollisionQuery, Heading, Kind, Task, Vehicle, yaw_rad};

/// SimpleFlight's values.
const TAKEOFF_HEIGHT_M: f64 = 2.0;
const TAKEOFF_SPEED_MPS: f64 = 0.5;
const AT_REST_MPS: f64 = 0.05;

const FORWARD_ONLY: u8 = 1;
const HOLD_HEADING: Heading = Heading::Rate { radps: 0.0 };

#[derive(Clone, Copy, Deserialize)]
#[serde(default)]
struct YawMode {
    is_rate: bool,
    yaw_or_rate: f64,
}

impl Default for YawMode {
    fn default() -> Self {
        Self { is_rate: true, yaw_or_rate: 0.0 }
    }
}

impl YawMode {
    /// AirSim's yaw is clockwise from north, in degrees.
    fn to_heading(self, drivetrain: u8) -> Result<Heading, CallError> {
        let counter_clockwise_rad = -require_finite(DVec3::splat(self.yaw_or_rate))?.x.to_radians();
        Ok(match (self.is_rate, drivetrain) {
            (true, _) => Heading::Rate { radps: counter_clockwise_rad },
            (false, FORWARD_ONLY) => Heading::Forward { offset_rad: counter_clockwise_rad },
            (false, _) => Heading::Fixed { yaw_rad: FRAC_PI_2 + counter_clockwise_rad },
        })
    }

    fn to_path_heading(self, drivetrain: u8) -> Result<Heading, CallError> {
        if self.is_rate && drivetrain == FORWARD_ONLY {
            return Err(CallError::Exception(
                "Yaw cannot be specified as rate if drivetrain is ForwardOnly".into(),
            ));
        }
        self.to_heading(drivetrain)
    }
}

fn require_finite(vector: DVec3) -> Result<DVec3, CallError> {
    let is_finite = vector.as_vec3().is_finite();
    is_finite
        .then_some(vector)
        .ok_or_else(|| CallError::Exception("a position, a speed or an angle is not a finite number".into()))
}

fn plan_path(
    vehicle: &Vehicle,
    points_ned_m: impl IntoIterator<Item = DVec3>,
    speed_mps: f64,
) -> Result<Task, CallError> {
    let to_world = |point_m| require_finite(enu_from_ned(vehicle.origin_ned_m + point_m));
    let points_m = points_ned_m.into_iter().map(to_world).collect::<Result<Vec<_>, _>>()?;
    Ok(Task::from_waypoints(
        vehicle.motion.world_from_body.translation,
        &points_m,
        require_finite(DVec3::splat(speed_mps))?.x,
    ))
}

fn position_ned_m(vehicle: &Vehicle) -> DVec3 {
    enu_from_ned(vehicle.motion.world_from_body.translation) - vehicle.origin_ned_m
}

impl Simulation {
    pub(super) fn dispatch_flight_call(&mut self, request: &Request) -> Result<CallOutput, CallError> {
        // The two numbers before the vehicle name in path calls set AirSim's look-ahead, which this model does
        // not use.
        match request.method.as_str() {
            "getMultirotorState" => {
                let vehicle = &self.vehicles[self.require_vehicle_api(&request.parse_name()?)?];
                let position_m = vehicle.motion.world_from_body.translation;
                let ground_m = CollisionQuery { physics: &self.physics, hulls: &[], stamp_nanos: 0 }
                    .find_ground_below(position_m);
                let is_landed = ground_m.is_some_and(|ground_m| position_m.z - ground_m < CLEARANCE_M + 0.06);
                self.encode_result(MultirotorState::new(
                    vehicle,
                    is_landed,
                    &self.published.settings,
                    self.get_vehicle_state(vehicle),
                ))
            }
            "takeoff" => {
                let (timeout_s, name): (f64, String) = request.parse_arguments(2)?;
                self.start_flight_task(request, &name, HOLD_HEADING, timeout_s, |vehicle| match vehicle.motion.velocity.linear_mps.length() {
                    speed_mps if speed_mps > AT_REST_MPS => Err(CallError::Exception(format!(
                        "Cannot perform takeoff because vehicle is already moving with velocity {speed_mps:.6} m/s"
                    ))),
                    _ => plan_path(vehicle, [position_ned_m(vehicle) - DVec3::Z * TAKEOFF_HEIGHT_M], TAKEOFF_SPEED_MPS),
                })
            }
            "land" => {
                let (timeout_s, name): (f64, String) = request.parse_arguments(2)?;
                self.start_flight_task(request, &name, HOLD_HEADING, timeout_s, |_| Ok(Task::Land))
            }
            "hover" => {
                self.start_flight_task(request, &request.parse_name()?, HOLD_HEADING, f64::INFINITY, |_| {
                    Ok(Task::Hover)
                })
            }
            "moveToPosition" => {
                let (x, y, z, speed_mps, timeout_s, drivetrain, yaw, _, _, name): (
                    _,
                    _,
                    _,
                    _,
                    _,
                    _,
                    YawMode,
                    f64,
                    f64,
                    String,
                ) = request.parse_arguments(10)?;
                let heading = yaw.to_path_heading(drivetrain)?;
                self.start_flight_task(request, &name, heading, timeout_s, |vehicle| {
                    plan_path(vehicle, [DVec3::new(x, y, z)], speed_mps)
                })
            }
            "moveOnPath" => {
                let (points, speed_mps, timeout_s, drivetrain, yaw, _, _, name): (
                    Vec<Vector3r>,
                    _,
                    _,
                    _,
                    YawMode,
                    f64,
                    f64,
                    String,
                ) = request.parse_arguments(8)?;
                let heading = yaw.to_path_heading(drivetrain)?;
                self.start_flight_task(request, &name, heading, timeout_s, |vehicle| {
                    plan_path(vehicle, points.into_iter().map(DVec3::from), speed_mps)
                })
            }
            "moveToZ" => {
                let (z, speed_mps, timeout_s, yaw, _, _, name): (_, _, _, YawMode, f64, f64, String) =
                    request.parse_arguments(7)?;
                self.start_flight_task(request, &name, yaw.to_heading(0)?, timeout_s, |vehicle| {
                    plan_path(vehicle, [position_ned_m(vehicle).with_z(z)], speed_mps)
                })
            }
            method @ ("moveByVelocity" | "moveByVelocityBodyFrame" | "moveByVelocityZ") => {
                let (x, y, z, seconds, drivetrain, yaw, name): (_, _, _, f64, _, YawMode, String) =
                    request.parse_arguments(7)?;
                let velocity = require_finite(DVec3::new(x, y, z))?;
                self.start_flight_task(
                    request,
                    &name,
                    yaw.to_heading(drivetrain)?,
                    seconds.max(0.0),
                    |vehicle| {
                        let from_north = DQuat::from_rotation_z(
                            yaw_rad(vehicle.motion.world_from_body.rotation) - FRAC_PI_2,
                        );
                        Ok(match method {
                            "moveByVelocity" => Task::Velocity(enu_from_ned(velocity)),
                            "moveByVelocityBodyFrame" => Task::Velocity(from_north * enu_from_ned(velocity)),
                            _ => Task::VelocityAtHeight {
                                velocity_mps: enu_from_ned(velocity),
                                height_m: -(vehicle.origin_ned_m.z + z),
                            },
                        })
                    },
                )
            }
            "rotateToYaw" => {
                // The rotation ends exactly at the target, so the margin argument is unused.
                let (yaw_deg, timeout_s, _, name): (_, _, f64, String) = request.parse_arguments(4)?;
                let heading = YawMode { is_rate: false, yaw_or_rate: yaw_deg }.to_heading(0)?;
                self.start_flight_task(request, &name, heading, timeout_s, |_| Ok(Task::Rotate))
            }
            "rotateByYawRate" => {
                let (rate_degps, seconds, name): (_, f64, String) = request.parse_arguments(3)?;
                let heading = YawMode { is_rate: true, yaw_or_rate: rate_degps }.to_heading(0)?;
                self.start_flight_task(request, &name, heading, seconds.max(0.0), |_| {
                    Ok(Task::Velocity(DVec3::ZERO))
                })
            }
            _ => Err(CallError::UnknownMethod),
        }
    }

    fn start_flight_task(
        &mut self,
        request: &Request,
        name: &str,
        heading: Heading,
        timeout_s: f64,
        plan: impl FnOnce(&Vehicle) -> Result<Task, CallError>,
    ) -> Result<CallOutput, CallError> {
        let Some(index) = self.find_controlled_vehicle(name, request)? else {
            return self.encode_result(false);
        };
        let task = plan(&self.vehicles[index])?;
        match &mut self.vehicles[index].kind {
            Kind::Multirotor(multirotor) => Ok(CallOutput::Move(multirotor.start(task, heading, timeout_s))),
            _ => self.encode_result(false),
        }
    }
}
