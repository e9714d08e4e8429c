//! The RPC methods common to all modes, and those of the car and ComputerVision modes.

use glam::{DQuat, DVec3};
use lidarscope_airsim::Dialect;
use lidarscope_airsim::axes;
use lidarscope_airsim::settings::SimMode;
use regex_lite::RegexBuilder;

use super::request::{CallError, Request};
use super::response::CallOutput;
use super::structs::{CarState, CollisionInfo, ImuData, KinematicsState};
use super::support::make_missing_sensor_error;
use crate::axes::{to_airsim_pose, to_world_pose};
use crate::simulation::Simulation;
use crate::vehicle::{CarControls, CollisionQuery, Kind, Multirotor};
use crate::world::Pose;

const MAX_REGEX_BYTES: usize = 1 << 20;

impl Simulation {
    pub(super) fn dispatch(&mut self, request: &Request) -> Result<CallOutput, CallError> {
        let (dialect, mode) = (self.published.settings.dialect, self.published.settings.mode);
        let has_cars = matches!(mode, SimMode::Car | SimMode::SkidVehicle);
        let expect_no_arguments = || request.expect_count(0);
        match request.method.as_str() {
            "ping" => expect_no_arguments().and(self.encode_result(true)),
            "getServerVersion" | "getMinRequiredClientVersion" => {
                expect_no_arguments().and(self.encode_result(if dialect == Dialect::Cosys { 4 } else { 1 }))
            }
            "getSettingsString" => expect_no_arguments().and(self.encode_result(&self.published.text)),
            "listVehicles" => expect_no_arguments()
                .and(self.encode_result(Vec::from_iter(self.vehicles.iter().map(|v| &v.name)))),
            "simIsPaused" => expect_no_arguments().and(self.encode_result(self.is_paused())),
            "reset" => {
                expect_no_arguments()?;
                self.reset();
                self.encode_result(())
            }
            "simPause" => {
                let (is_paused,) = request.parse_arguments(1)?;
                self.set_paused(is_paused);
                self.encode_result(())
            }
            "simContinueForTime" => {
                let (seconds,) = request.parse_arguments(1)?;
                let paused = self.continue_for(seconds);
                if mode == SimMode::Multirotor {
                    Ok(CallOutput::Wait(paused))
                } else {
                    self.encode_result(())
                }
            }
            "getCarState" if has_cars => {
                let vehicle = &self.vehicles[self.require_vehicle_api(&request.parse_name()?)?];
                self.encode_result(CarState::new(vehicle, self.get_vehicle_state(vehicle)))
            }
            "getComputerVisionState" if mode == SimMode::ComputerVision && dialect == Dialect::Cosys => {
                let vehicle = &self.vehicles[self.require_vehicle_api(&request.parse_name()?)?];
                self.encode_result(self.get_vehicle_state(vehicle))
            }
            "setCarControls" if has_cars => {
                let (controls, name): (CarControls, String) = request.parse_arguments(2)?;
                if let Some(Kind::Car(car)) =
                    self.find_controlled_vehicle(&name, request)?.map(|index| &mut self.vehicles[index].kind)
                {
                    car.set_controls(controls);
                }
                self.encode_result(())
            }
            _ => self.dispatch_vehicle_call(request),
        }
    }

    fn dispatch_vehicle_call(&mut self, request: &Request) -> Result<CallOutput, CallError> {
        match request.method.as_str() {
            "enableApiControl" => {
                let (is_enabled, name): (bool, String) = request.parse_arguments(2)?;
                let index = self.require_vehicle_api(&name)?;
                if std::mem::replace(&mut self.vehicles[index].has_api_control, is_enabled) && !is_enabled {
                    self.cancel_task(index);
                }
                self.encode_result(())
            }
            "isApiControlEnabled" => self.encode_result(
                self.vehicles[self.require_vehicle_api(&request.parse_name()?)?].has_api_control,
            ),
            "armDisarm" => {
                let (is_armed, name): (bool, String) = request.parse_arguments(2)?;
                let index = self.require_vehicle_api(&name)?;
                if let Kind::Multirotor(multirotor) = &mut self.vehicles[index].kind {
                    multirotor.set_armed(is_armed);
                }
                self.encode_result(true)
            }
            "cancelLastTask" => {
                let index = self.require_vehicle_api(&request.parse_name()?)?;
                if let Kind::Multirotor(_) = self.vehicles[index].kind {
                    self.cancel_task(index);
                }
                self.encode_result(())
            }
            "getLidarData" => Ok(CallOutput::Slice(self.require_lidar(request)?.latest.clone())),
            "getGPULidarData" if self.published.settings.dialect == Dialect::Cosys => {
                let (name, vehicle): (String, String) = request.parse_arguments(2)?;
                self.require_vehicle_api(&vehicle).and(Err(make_missing_sensor_error("GPU lidar", &name)))
            }
            "getImuData" => {
                let (name, vehicle): (String, String) = request.parse_arguments(2)?;
                let vehicle = &self.vehicles[self.require_vehicle_api(&vehicle)?];
                vehicle
                    .imu_names
                    .iter()
                    .find(|imu| name.is_empty() || **imu == name)
                    .ok_or_else(|| make_missing_sensor_error("IMU", &name))?;
                self.encode_result(ImuData::new(vehicle, self.physics.world().gravity_mps2))
            }
            _ => self.dispatch_scene_call(request),
        }
    }

    fn dispatch_scene_call(&mut self, request: &Request) -> Result<CallOutput, CallError> {
        match request.method.as_str() {
            "simGetVehiclePose" => {
                let vehicle = &self.vehicles[self.require_sim_api(&request.parse_name()?)?];
                self.encode_result(to_airsim_pose(
                    &vehicle.telemetry.get_ground_truth().motion.world_from_body,
                    vehicle.origin_ned_m,
                ))
            }
            "simSetVehiclePose" => {
                let (pose, ignores_collision, name): (axes::Pose, bool, String) =
                    request.parse_arguments(3)?;
                let index = self.require_sim_api(&name)?;
                self.set_vehicle_pose(index, &pose, self.vehicles[index].origin_ned_m, ignores_collision);
                self.encode_result(())
            }
            "simGetGroundTruthKinematics" => {
                let vehicle = &self.vehicles[self.require_sim_api(&request.parse_name()?)?];
                self.encode_result(KinematicsState::new(
                    &vehicle.telemetry.get_ground_truth().motion,
                    vehicle.origin_ned_m,
                ))
            }
            "simGetCollisionInfo" => {
                let index = self.require_sim_api(&request.parse_name()?)?;
                let collision = self.vehicles[index].last_collision.take();
                self.encode_result(
                    collision
                        .map_or_default(|collision| CollisionInfo::new(collision, &self.vehicles[index])),
                )
            }
            "simListSceneObjects" => {
                let pattern = RegexBuilder::new(&format!("^(?:{})$", request.parse_name()?))
                    .size_limit(MAX_REGEX_BYTES)
                    .build();
                let pattern =
                    pattern.map_err(|error| CallError::Exception(format!("regex_error: {error}")))?;
                let models = self
                    .physics
                    .world()
                    .models
                    .iter()
                    .enumerate()
                    .filter(|(index, model)| model.top_level == *index);
                let vehicles = self.settings().vehicles.iter().map(|vehicle| &vehicle.name);
                self.encode_result(Vec::from_iter(
                    models
                        .map(|(_, model)| &model.name)
                        .chain(vehicles)
                        .filter(|name| pattern.is_match(name)),
                ))
            }
            "simGetObjectPose" => {
                let name = match self.published.settings.dialect {
                    Dialect::Cosys => request.parse_arguments::<(String, bool)>(2)?.0,
                    _ => request.parse_name()?,
                };
                let vehicle = self.vehicles.iter().find(|vehicle| vehicle.name == name);
                let model = || {
                    self.physics.world().find_model(&name).map(|model| self.physics.world_from_model(model))
                };
                let pose = vehicle
                    .map(|vehicle| vehicle.telemetry.get_ground_truth().motion.world_from_body)
                    .or_else(model);
                let unknown = axes::Pose { position: DVec3::NAN.into(), orientation: DQuat::NAN.into() };
                self.encode_result(pose.map_or(unknown, |pose| to_airsim_pose(&pose, DVec3::ZERO)))
            }
            "simSetObjectPose" => {
                let (name, pose, teleports): (String, axes::Pose, bool) = request.parse_arguments(3)?;
                let world = self.physics.world();
                if let Some(index) = self.vehicles.iter().position(|vehicle| vehicle.name == name) {
                    self.set_vehicle_pose(index, &pose, DVec3::ZERO, teleports);
                } else if let Some(model) =
                    world.find_model(&name).filter(|&model| world.models[model].top_level == model)
                {
                    self.physics.set_model_pose(
                        model,
                        to_world_pose(&pose, DVec3::ZERO, &self.physics.world_from_model(model)),
                    );
                } else {
                    return self.encode_result(false);
                }
                self.encode_result(true)
            }
            _ if self.published.settings.mode == SimMode::Multirotor => self.dispatch_flight_call(request),
            _ => Err(CallError::UnknownMethod),
        }
    }

    fn set_vehicle_pose(
        &mut self,
        index: usize,
        pose: &axes::Pose,
        origin_ned_m: DVec3,
        ignores_collisions: bool,
    ) {
        let hulls = self.collect_hulls();
        let pose = to_world_pose(pose, origin_ned_m, &self.vehicles[index].motion.world_from_body);
        if let Kind::Model(model) = self.vehicles[index].kind {
            self.set_model_pose(model, pose);
        }
        self.vehicles[index].set_pose(
            pose,
            ignores_collisions,
            &CollisionQuery { physics: &self.physics, hulls: &hulls, stamp_nanos: self.now_nanos },
        );
    }

    fn set_model_pose(&mut self, model: usize, world_from_model: Pose) {
        self.physics.set_model_pose(model, world_from_model);
        self.layout_revision += 1;
    }

    fn cancel_task(&mut self, index: usize) {
        match &mut self.vehicles[index].kind {
            Kind::Multirotor(multirotor) if !multirotor.is_disarmed() => *multirotor = Multirotor::default(),
            Kind::Car(car) => car.set_controls(CarControls::default()),
            _ => {}
        }
    }
}
