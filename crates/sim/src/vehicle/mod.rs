//! Vehicles. They follow kinematic models and are blocked by the world, but exert no force on it.

mod attitude;
mod car;
mod collision_query;
mod motion;
mod multirotor;
mod telemetry;

use glam::{DQuat, DVec3};
use lidarscope_airsim::settings::{self, SimMode};
use lidarscope_core::api::simulator::ControlInput;

use crate::axes::to_parry_pose;
use crate::hull::Hull;
use crate::lidar::Lidar;
use crate::physics::Physics;
use crate::world::{Pose, Shape, Tour, Twist};
pub use car::{Car, CarControls};
pub use collision_query::{CollisionQuery, VehicleCollision};
use motion::compute_angular_velocity_radps;
pub use motion::{CLEARANCE_M, Motion, yaw_rad};
pub use multirotor::{Heading, Multirotor, Task};
pub use telemetry::{StateSource, Telemetry};

/// Manual control expires after this time, in case the controlling page has disconnected.
const CONTROL_TIMEOUT_S: f64 = 0.6;

const TELEPORT_M: f64 = 6.0;

pub struct Vehicle {
    pub name: String,
    pub origin_ned_m: DVec3,
    pub imu_names: Vec<String>,
    pub lidars: Vec<Lidar>,
    pub kind: Kind,
    pub motion: Motion,
    pub telemetry: Telemetry,
    pub has_api_control: bool,
    pub last_collision: Option<VehicleCollision>,
}

pub enum Kind {
    Multirotor(Multirotor),
    Car(Car),
    /// An SDF model, listed as a vehicle so that RPC calls can address its lidars.
    Model(usize),
}

impl Vehicle {
    /// Creates a vehicle at its spawn point, or at the nearest collision-free position above it.
    pub fn spawn(settings: &settings::Vehicle, mode: SimMode, query: &CollisionQuery) -> Self {
        let kind = match mode {
            SimMode::Car | SimMode::SkidVehicle => Kind::Car(Car::default()),
            _ => Kind::Multirotor(Multirotor::default()),
        };
        let mut vehicle =
            Self::new(settings, kind, to_parry_pose(settings.spawn.to_pose().to_world::<()>(DVec3::ZERO)));
        vehicle.lift_above_obstacles(query);
        vehicle
    }

    pub fn for_model(settings: &settings::Vehicle, model: usize, physics: &Physics) -> Self {
        Self::new(settings, Kind::Model(model), physics.world_from_model(model))
    }

    fn new(settings: &settings::Vehicle, kind: Kind, world_from_body: Pose) -> Self {
        let motion = Motion { world_from_body, ..Motion::default() };
        let state_source = match kind {
            Kind::Model(_) => StateSource::GroundTruth,
            _ => StateSource::for_vehicle_type(&settings.vehicle_type),
        };
        Self {
            name: settings.name.clone(),
            origin_ned_m: settings.spawn.xyz_m,
            imu_names: settings.imu_name.iter().chain(&settings.other_imu_names).cloned().collect(),
            lidars: Vec::new(),
            kind,
            motion,
            telemetry: Telemetry::new(state_source, motion, 0),
            has_api_control: false,
            last_collision: None,
        }
    }

    pub fn hull(&self) -> Option<Hull> {
        let (height_m, shape) = match self.kind {
            Kind::Multirotor(_) => (0.0, Shape::Ellipsoid { radii_m: DVec3::splat(CLEARANCE_M) }),
            Kind::Car(_) => (car::HULL_HALF_M.z, Shape::Box { half_m: car::HULL_HALF_M }),
            Kind::Model(_) => return None,
        };
        Some(Hull::new(
            &self.name,
            shape,
            self.motion.world_from_body * Pose::from_translation(DVec3::Z * height_m),
        ))
    }

    fn lift_above_obstacles(&mut self, query: &CollisionQuery) {
        let pose = &mut self.motion.world_from_body;
        if let Some(ground_m) = query.find_ground_below(pose.translation + DVec3::Z * CLEARANCE_M) {
            pose.translation.z = pose.translation.z.max(ground_m + CLEARANCE_M);
        }
        // Searches up to a kilometre, which is above any building.
        for _ in 0..20_000 {
            if self.hull().is_none_or(|hull| query.find_deepest_overlap(&hull).is_none()) {
                break;
            }
            self.motion.world_from_body.translation.z += 0.05;
        }
    }

    pub fn step(&mut self, step_s: f64, query: &CollisionQuery) {
        let previous = self.motion;
        let travel_m = match &mut self.kind {
            Kind::Multirotor(multirotor) => multirotor.fly(&mut self.motion, step_s, query.gravity_mps2()),
            Kind::Car(car) => car.drive(&mut self.motion, step_s, query),
            Kind::Model(model) => {
                let state = query.physics.get_model_state(*model);
                self.motion.world_from_body = Pose::from_parts(state.position, state.orientation);
                self.motion.velocity =
                    Twist { linear_mps: state.linear_velocity, angular_radps: state.angular_velocity };
                DVec3::ZERO
            }
        };
        if travel_m != DVec3::ZERO
            && let Some(hull) = self.hull()
        {
            let (displacement_m, collision) = query.slide(hull, travel_m);
            self.motion.world_from_body.translation += displacement_m;
            if let Some(collision) = collision {
                let velocity = &mut self.motion.velocity.linear_mps;
                *velocity -= collision.normal * velocity.dot(collision.normal).min(0.0);
                match &mut self.kind {
                    Kind::Car(car) => {
                        car.speed_mps = velocity.dot(self.motion.world_from_body.rotation * DVec3::X)
                    }
                    Kind::Multirotor(multirotor) if collision.normal.z > 0.5 => multirotor.touch_down(),
                    _ => {}
                }
                self.last_collision = Some(collision);
            }
        }
        if !matches!(self.kind, Kind::Model(_)) {
            let (start, end) = (previous.world_from_body.rotation, self.motion.world_from_body.rotation);
            self.motion.velocity.angular_radps = compute_angular_velocity_radps(start, end, step_s);
        }
        let Motion { velocity, .. } = self.motion;
        self.motion.acceleration_mps2 = (velocity.linear_mps - previous.velocity.linear_mps) / step_s;
        self.motion.angular_acceleration_radps2 =
            (velocity.angular_radps - previous.velocity.angular_radps) / step_s;
    }

    /// Sets the pose and zeroes the velocity. Unless `ignores_collisions` is set, the vehicle stops at the
    /// first obstacle on the way.
    pub fn set_pose(&mut self, mut world_from_body: Pose, ignores_collisions: bool, query: &CollisionQuery) {
        let start_m = self.motion.world_from_body.translation;
        if !ignores_collisions && let Some(hull) = self.hull() {
            let (displacement_m, collision) = query.sweep(hull, world_from_body.translation - start_m);
            world_from_body.translation = start_m + displacement_m;
            self.last_collision = collision.or(self.last_collision.take());
        }
        self.motion = Motion { world_from_body, ..Motion::default() };
        self.telemetry.restart(self.motion, query.stamp_nanos);
        match &mut self.kind {
            Kind::Car(car) => car.speed_mps = 0.0,
            Kind::Multirotor(multirotor) => multirotor.reset_stall_detection(),
            Kind::Model(_) => {}
        }
    }

    /// Displaces the vehicle and rotates it by 180°, which is detected as a teleport even in a room too small
    /// for a large displacement.
    pub fn teleport(&mut self, query: &CollisionQuery) {
        let yaw_180 = Pose::from_rotation(DQuat::from_rotation_z(std::f64::consts::PI));
        let mut pose = self.motion.world_from_body;
        // The teleport stops the vehicle, which removes the cause of its tilt.
        if self.motion.is_attitude_controlled {
            pose.rotation = DQuat::from_rotation_z(yaw_rad(pose.rotation));
        }
        match &self.kind {
            Kind::Multirotor(multirotor) if multirotor.is_touring() => {
                self.set_pose(yaw_180 * pose, true, query)
            }
            Kind::Model(_) => {}
            _ => self.set_pose(pose * yaw_180 * Pose::from_translation(DVec3::X * TELEPORT_M), false, query),
        }
    }

    pub fn start_tour(&mut self, tour: Tour) {
        if let Kind::Multirotor(multirotor) = &mut self.kind {
            let north = DQuat::from_rotation_z(std::f64::consts::FRAC_PI_2);
            self.motion.world_from_body =
                Pose::from_parts(DVec3::new(tour.radius_m, 0.0, tour.height_m), north);
            self.motion.velocity.linear_mps = DVec3::Y * tour.speed_mps;
            multirotor.start(Task::Tour(tour), Heading::Forward { offset_rad: 0.0 }, f64::INFINITY);
        }
    }

    pub fn steer(&mut self, input: ControlInput) {
        let [forward, left, up, turn_left] =
            [input.forward, input.left, input.up, input.turn_left].map(|axis| axis.clamp(-1.0, 1.0));
        match &mut self.kind {
            Kind::Multirotor(multirotor) => {
                let level = DQuat::from_rotation_z(yaw_rad(self.motion.world_from_body.rotation));
                let velocity_mps = level * DVec3::new(forward * 5.0, left * 5.0, up * 2.5);
                multirotor.start(
                    Task::Velocity(velocity_mps),
                    Heading::Rate { radps: turn_left * 1.2 },
                    CONTROL_TIMEOUT_S,
                );
            }
            Kind::Car(car) => {
                car.set_manual_control(forward, (left + turn_left).clamp(-1.0, 1.0), CONTROL_TIMEOUT_S)
            }
            Kind::Model(_) => {}
        }
    }
}
