//! The kinematic state that all vehicle models share.

use glam::{DQuat, DVec3, EulerRot};

use crate::world::{Pose, Twist};

/// The height of a landed vehicle's origin above the ground. It keeps the ground out of the horizontal scan of
/// a lidar mounted at the origin.
pub const CLEARANCE_M: f64 = 0.3;

/// A vehicle's pose, velocity and acceleration, in world axes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Motion {
    pub world_from_body: Pose,
    pub velocity: Twist,
    pub acceleration_mps2: DVec3,
    pub angular_acceleration_radps2: DVec3,
    /// Whether a multirotor has flown since its pose was set. Until then, it keeps the given roll and pitch.
    pub is_attitude_controlled: bool,
}

/// Returns the constant angular velocity, in world axes, that turns `start` into `end` within `step_s`.
pub fn compute_angular_velocity_radps(start: DQuat, end: DQuat, step_s: f64) -> DVec3 {
    let delta = end * start.inverse();
    // Of the two quaternions of a rotation, the one with a positive w has the smaller angle.
    (delta * delta.w.signum()).to_scaled_axis() / step_s
}

pub fn yaw_rad(rotation: DQuat) -> f64 {
    rotation.to_euler(EulerRot::ZYX).0
}
