//! The structs that only the server encodes. Fields are in the order of Colosseum's arrays.

use glam::DVec3;
use lidarscope_airsim::Dialect;
use lidarscope_airsim::axes::{Quaternionr, Vector3r, enu_from_ned, flu_from_frd};
use lidarscope_airsim::settings::Settings;
use serde::Serialize;

use crate::axes::to_airsim_pose;
use crate::vehicle::{Car, Kind, Motion, Vehicle, VehicleCollision};
use crate::world::segmentation_id;

const EARTH_RADIUS_M: f64 = 6_378_137.0;

#[derive(Default, Serialize)]
pub struct KinematicsState {
    position: Vector3r,
    orientation: Quaternionr,
    linear_velocity: Vector3r,
    angular_velocity: Vector3r,
    linear_acceleration: Vector3r,
    angular_acceleration: Vector3r,
}

#[derive(Serialize)]
pub struct ImuData {
    time_stamp: u64,
    orientation: Quaternionr,
    angular_velocity: Vector3r,
    linear_acceleration: Vector3r,
}

#[derive(Serialize)]
pub struct CollisionInfo {
    has_collided: bool,
    penetration_depth: f32,
    time_stamp: u64,
    normal: Vector3r,
    impact_point: Vector3r,
    position: Vector3r,
    object_name: String,
    object_id: i32,
}

#[derive(Serialize)]
pub struct MultirotorState {
    /// Always the default value, as in AirSim.
    collision: CollisionInfo,
    kinematics_estimated: KinematicsState,
    gps_location: GeoPoint,
    timestamp: u64,
    landed_state: u8,
    rc_data: RcData,
    /// Only Colosseum has the last three fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    ready: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ready_message: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    can_arm: Option<bool>,
}

#[derive(Serialize)]
pub struct CarState {
    speed: f32,
    gear: i32,
    rpm: f32,
    maxrpm: f32,
    handbrake: bool,
    kinematics_estimated: KinematicsState,
    timestamp: u64,
}

/// The fields that all state replies have, and the whole of Cosys's ComputerVisionState.
#[derive(Serialize)]
pub struct VehicleState {
    pub kinematics_estimated: KinematicsState,
    pub timestamp: u64,
}

#[derive(Serialize)]
struct GeoPoint {
    latitude: f64,
    longitude: f64,
    altitude: f32,
}

/// No remote control is ever connected.
#[derive(Default, Serialize)]
struct RcData {
    timestamp: u64,
    pitch: f32,
    roll: f32,
    throttle: f32,
    yaw: f32,
    left_z: f32,
    right_z: f32,
    switches: u16,
    vendor_id: String,
    is_initialized: bool,
    is_valid: bool,
}

fn to_ned(world: DVec3) -> Vector3r {
    enu_from_ned(world).into()
}

fn to_body_axes(motion: &Motion, world: DVec3) -> Vector3r {
    flu_from_frd(motion.world_from_body.rotation.inverse() * world).into()
}

impl KinematicsState {
    pub fn new(motion: &Motion, origin_ned_m: DVec3) -> Self {
        let pose = to_airsim_pose(&motion.world_from_body, origin_ned_m);
        Self {
            position: pose.position,
            orientation: pose.orientation,
            linear_velocity: to_ned(motion.velocity.linear_mps),
            angular_velocity: to_body_axes(motion, motion.velocity.angular_radps),
            linear_acceleration: to_ned(motion.acceleration_mps2),
            angular_acceleration: to_body_axes(motion, motion.angular_acceleration_radps2),
        }
    }
}

impl ImuData {
    pub fn new(vehicle: &Vehicle, gravity_mps2: DVec3) -> Self {
        let truth = vehicle.telemetry.get_ground_truth();
        let KinematicsState { orientation, angular_velocity, .. } =
            KinematicsState::new(&truth.motion, DVec3::ZERO);
        let linear_acceleration = to_body_axes(&truth.motion, truth.motion.acceleration_mps2 - gravity_mps2);
        Self { time_stamp: truth.stamp_nanos, orientation, angular_velocity, linear_acceleration }
    }
}

impl Default for CollisionInfo {
    fn default() -> Self {
        let zero = Vector3r::default();
        Self {
            has_collided: false,
            penetration_depth: 0.0,
            time_stamp: 0,
            normal: zero,
            impact_point: zero,
            position: zero,
            object_name: String::new(),
            object_id: -1,
        }
    }
}

impl CollisionInfo {
    pub fn new(collision: VehicleCollision, vehicle: &Vehicle) -> Self {
        Self {
            has_collided: true,
            penetration_depth: collision.depth_m as f32,
            time_stamp: collision.stamp_nanos,
            normal: to_ned(collision.normal),
            impact_point: (enu_from_ned(collision.point_m) - vehicle.origin_ned_m).into(),
            position: to_airsim_pose(&vehicle.motion.world_from_body, vehicle.origin_ned_m).position,
            object_id: segmentation_id(&collision.object),
            object_name: collision.object,
        }
    }
}

impl MultirotorState {
    pub fn new(vehicle: &Vehicle, is_landed: bool, settings: &Settings, state: VehicleState) -> Self {
        let is_colosseum = settings.dialect == Dialect::Colosseum;
        Self {
            collision: CollisionInfo::default(),
            kinematics_estimated: state.kinematics_estimated,
            gps_location: GeoPoint::new(vehicle.motion.world_from_body.translation, settings),
            timestamp: state.timestamp,
            landed_state: (!is_landed).into(),
            rc_data: RcData::default(),
            ready: is_colosseum.then_some(true),
            ready_message: is_colosseum.then_some(""),
            can_arm: is_colosseum.then_some(true),
        }
    }
}

impl GeoPoint {
    fn new(position_m: DVec3, settings: &Settings) -> Self {
        let origin = |key: &str, airsim_default| {
            settings.document["OriginGeopoint"][key].as_f64().unwrap_or(airsim_default)
        };
        let latitude_deg = origin("Latitude", 47.641468);
        let parallel_radius_m = EARTH_RADIUS_M * latitude_deg.to_radians().cos();
        Self {
            latitude: latitude_deg + (position_m.y / EARTH_RADIUS_M).to_degrees(),
            longitude: origin("Longitude", -122.140165) + (position_m.x / parallel_radius_m).to_degrees(),
            altitude: (origin("Altitude", 122.0) + position_m.z) as f32,
        }
    }
}

impl CarState {
    pub fn new(vehicle: &Vehicle, state: VehicleState) -> Self {
        let default_car = Car::default();
        let car = if let Kind::Car(car) = &vehicle.kind { car } else { &default_car };
        Self {
            speed: car.speed_mps as f32,
            gear: car.gear(),
            rpm: car.rpm() as f32,
            maxrpm: Car::MAX_RPM as f32,
            handbrake: car.handbrake(),
            kinematics_estimated: state.kinematics_estimated,
            timestamp: state.timestamp,
        }
    }
}
