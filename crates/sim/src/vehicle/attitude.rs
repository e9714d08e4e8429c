//! A multirotor's roll and pitch, which point its thrust along the force that its motion requires.

use std::f64::consts::{FRAC_PI_6, PI};

use glam::{DQuat, DVec3, EulerRot};

/// Independent of the world's gravity, so that a hovering drone is level in every world.
const GRAVITY_MPS2: f64 = 9.8;
/// Linear drag, which gives a tilt of 4° at 5 m/s and 17° at 20 m/s.
const DRAG_PER_S: f64 = 0.15;
const MAX_TILT_RAD: f64 = FRAC_PI_6;
/// The time constant of the attitude's first-order response.
const TIME_CONSTANT_S: f64 = 0.15;
/// Makes the response reach its target in finite time.
const MIN_RATE_RADPS: f64 = 0.05;
const MAX_RATE_RADPS: f64 = PI;

/// Returns the unit vector of the thrust that balances gravity and drag and provides `acceleration_mps2`.
pub fn compute_thrust_axis(velocity_mps: DVec3, acceleration_mps2: DVec3) -> DVec3 {
    let thrust_mps2 = acceleration_mps2 + DRAG_PER_S * velocity_mps + GRAVITY_MPS2 * DVec3::Z;
    // Rotors cannot push downwards.
    let slope = thrust_mps2.with_z(0.0) / thrust_mps2.z.max(1.0);
    slope.clamp_length_max(MAX_TILT_RAD.tan()).with_z(1.0).normalize()
}

/// Returns `rotation` with the heading `yaw_rad`, after its z axis has turned towards `thrust_axis` for `step_s`.
pub fn step_attitude(rotation: DQuat, yaw_rad: f64, thrust_axis: DVec3, step_s: f64) -> DQuat {
    let (current_axis, world_from_level) = (rotation * DVec3::Z, DQuat::from_rotation_z(yaw_rad));
    // The chord approximates the angle.
    let error_rad = current_axis.distance(thrust_axis);
    let step_rad = (error_rad / TIME_CONSTANT_S).clamp(MIN_RATE_RADPS, MAX_RATE_RADPS) * step_s;
    let axis =
        if error_rad <= step_rad { thrust_axis } else { current_axis.rotate_towards(thrust_axis, step_rad) };
    if axis == DVec3::Z {
        return world_from_level;
    }
    // The pitch stays within 90°, so that an inverted drone keeps its heading.
    let DVec3 { x, y, z } = world_from_level.inverse() * axis;
    let (pitch_rad, roll_rad) = ((x * z.signum()).atan2(z.abs()), (-y).atan2(x.hypot(z).copysign(z)));
    DQuat::from_euler(EulerRot::ZYX, yaw_rad, pitch_rad, roll_rad)
}
