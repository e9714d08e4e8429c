//! A car as a bicycle model whose two axles follow the ground.

use glam::{DQuat, DVec3, EulerRot};
use serde::Deserialize;

use super::collision_query::CollisionQuery;
use super::motion::{CLEARANCE_M, Motion, yaw_rad};

pub const HULL_HALF_M: DVec3 = DVec3::new(2.0, 0.9, 0.6);
const WHEELBASE_M: f64 = 2.6;
const MAX_STEERING_RAD: f64 = 0.6;
const ENGINE_MPS2: f64 = 5.0;
const BRAKES_MPS2: f64 = 9.0;
const ROLLING_MPS2: f64 = 0.2;
/// With `ENGINE_MPS2`, this gives a top speed of 32 m/s.
const DRAG_PER_S: f64 = 0.15;
const MPS_PER_GEAR: f64 = 7.0;
const TOP_GEAR: i32 = 5;

/// Fields are in the order of Colosseum's arrays.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct CarControls {
    pub throttle: f64,
    /// Positive to the right.
    pub steering: f64,
    pub brake: f64,
    pub handbrake: bool,
    pub is_manual_gear: bool,
    pub manual_gear: i32,
    #[serde(rename = "gear_immediate")]
    _gear_immediate: bool,
}

#[derive(Default)]
pub struct Car {
    /// Negative in reverse.
    pub speed_mps: f64,
    controls: CarControls,
    /// The time until manual control expires, after which the car brakes.
    control_timeout_s: Option<f64>,
    fall_mps: f64,
}

impl Car {
    pub const MAX_RPM: f64 = 7500.0;

    pub fn set_controls(&mut self, controls: CarControls) {
        (self.controls, self.control_timeout_s) = (controls, None);
    }

    pub fn set_manual_control(&mut self, forward: f64, left: f64, seconds: f64) {
        let brake = f64::from(forward == 0.0 || forward * self.speed_mps < 0.0);
        self.controls =
            CarControls { throttle: forward * 0.6, steering: -left, brake, ..CarControls::default() };
        self.control_timeout_s = Some(seconds);
    }

    pub fn handbrake(&self) -> bool {
        self.controls.handbrake
    }

    pub fn gear(&self) -> i32 {
        match self.controls {
            CarControls { is_manual_gear: true, manual_gear, .. } => manual_gear.clamp(-1, TOP_GEAR),
            _ if self.speed_mps < 0.0 => -1,
            _ => ((self.speed_mps / MPS_PER_GEAR).ceil() as i32).min(TOP_GEAR),
        }
    }

    pub fn rpm(&self) -> f64 {
        Self::MAX_RPM * (self.speed_mps.abs() / (MPS_PER_GEAR * f64::from(self.gear().max(1)))).min(1.0)
    }

    /// Updates the velocity and the attitude, and returns the displacement before collision handling.
    pub fn drive(&mut self, motion: &mut Motion, step_s: f64, query: &CollisionQuery) -> DVec3 {
        self.control_timeout_s = self.control_timeout_s.map(|remaining_s| remaining_s - step_s);
        if self.control_timeout_s.is_some_and(|remaining_s| remaining_s <= 0.0) {
            self.set_controls(CarControls { brake: 1.0, ..CarControls::default() });
        }
        let clamp_control = |value: f64, low: f64| if value.is_nan() { 0.0 } else { value.clamp(low, 1.0) };
        let controls = self.controls;
        // Scripts reverse with gear -1 and a throttle of either sign.
        let throttle = match clamp_control(controls.throttle, -1.0) {
            throttle if controls.is_manual_gear => throttle.abs() * f64::from(controls.manual_gear.signum()),
            throttle => throttle,
        };
        let brake = clamp_control(controls.brake, 0.0).max(controls.handbrake.into());
        let driven_mps = self.speed_mps + (throttle * ENGINE_MPS2 - self.speed_mps * DRAG_PER_S) * step_s;
        let resistance_mps = (brake * BRAKES_MPS2 + ROLLING_MPS2) * step_s;
        self.speed_mps = driven_mps - driven_mps.clamp(-resistance_mps, resistance_mps);

        let yaw_rate_radps =
            -self.speed_mps * (clamp_control(controls.steering, -1.0) * MAX_STEERING_RAD).tan() / WHEELBASE_M;
        let pose = &mut motion.world_from_body;
        let yaw_rad = yaw_rad(pose.rotation) + yaw_rate_radps * step_s;
        let forward = DQuat::from_rotation_z(yaw_rad) * DVec3::X;
        let (pitch_rad, rise_m) = self.follow_ground(pose.translation, forward, step_s, query);
        pose.rotation = DQuat::from_euler(EulerRot::ZYX, yaw_rad, pitch_rad, 0.0);
        let travel_m = forward * (self.speed_mps * pitch_rad.cos() * step_s) + DVec3::Z * rise_m;
        motion.velocity.linear_mps = pose.rotation * DVec3::X * self.speed_mps - DVec3::Z * self.fall_mps;
        travel_m
    }

    /// Returns the pitch and the change in height. Without ground below both axles, the height does not change.
    fn follow_ground(
        &mut self,
        position_m: DVec3,
        forward: DVec3,
        step_s: f64,
        query: &CollisionQuery,
    ) -> (f64, f64) {
        let ground_at_axle = |side: f64| {
            query.find_ground_below(
                position_m + forward * (side * WHEELBASE_M / 2.0) + DVec3::Z * HULL_HALF_M.z,
            )
        };
        let (Some(front_m), Some(rear_m)) = (ground_at_axle(1.0), ground_at_axle(-1.0)) else {
            self.fall_mps = 0.0;
            return (0.0, 0.0);
        };
        // The slope is clamped, so that at a ledge the higher axle supports the car.
        let slope_m = (rear_m - front_m).clamp(-WHEELBASE_M / 2.0, WHEELBASE_M / 2.0);
        let rise_m = front_m.max(rear_m) - slope_m.abs() / 2.0 + CLEARANCE_M - position_m.z;
        let fall_mps = self.fall_mps - query.gravity_mps2().z.min(0.0) * step_s;
        let reach_m = (fall_mps + self.speed_mps.abs() / 2.0) * step_s;
        let is_airborne = rise_m < -reach_m;
        self.fall_mps = if is_airborne { fall_mps } else { 0.0 };
        ((slope_m / WHEELBASE_M).atan(), if is_airborne { -fall_mps * step_s } else { rise_m })
    }
}
