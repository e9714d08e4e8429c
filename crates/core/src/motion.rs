//! Odometry and IMU samples. Rates are the source's own, and are differenced from poses only if it has none.

use glam::{DQuat, DVec3};
use serde::{Deserialize, Serialize};

use crate::frames::{Body, Transform, World};
use crate::header::Status;
use crate::seconds_from_nanos;

/// The reading of an accelerometer at rest, in the world frame (REP 145).
pub const REST_ACCELERATION_M_S2: DVec3 = DVec3::new(0.0, 0.0, 9.80665);

/// The limits beyond which two poses are not differenced.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Odometry and IMU", about = None, long_about = None))]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    /// The shortest valid time between poses for odometry. An IMU accepts any time above zero
    #[cfg_attr(feature = "clap", arg(long, value_name = "SECONDS", default_value_t = Self::default().min_delta))]
    pub min_delta: f64,
    /// The longest valid time between poses
    #[cfg_attr(feature = "clap", arg(long, value_name = "SECONDS", default_value_t = Self::default().max_delta))]
    pub max_delta: f64,
    /// A larger displacement between poses is a teleport, unless the velocity explains it
    #[cfg_attr(feature = "clap", arg(long, value_name = "METRES", default_value_t = Self::default().teleport_distance))]
    pub teleport_distance: f64,
    /// A larger rotation between poses is a teleport, unless the angular velocity explains it
    #[cfg_attr(feature = "clap", arg(long, value_name = "DEG", default_value_t = Self::default().teleport_angle))]
    pub teleport_angle: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { min_delta: 0.0001, max_delta: 0.5, teleport_distance: 5.0, teleport_angle: 120.0 }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("thresholds require 0 <= min-delta < max-delta, and a teleport distance and angle above 0")]
pub struct ThresholdsError;

impl Thresholds {
    pub fn validate(self) -> Result<Self, ThresholdsError> {
        let is_valid = (0.0..self.max_delta).contains(&self.min_delta)
            && self.teleport_distance > 0.0
            && self.teleport_angle > 0.0;
        is_valid.then_some(self).ok_or(ThresholdsError)
    }

    /// Whether the move from `before` to `after` exceeds the thresholds, and also differs by that much from the move
    /// that the velocities of `motion` give in `duration_s`. Take `motion` from before the move: a simulator that
    /// differences its poses reports a teleport as a velocity too.
    pub fn is_teleport<F>(
        &self,
        before: &Transform<World, F>,
        after: &Transform<World, F>,
        motion: &MeasuredMotion,
        duration_s: f64,
    ) -> bool {
        let predicted_m = before.translation_m + motion.world_velocity_m_s.unwrap_or_default() * duration_s;
        let predicted_rotation = before.rotation
            * DQuat::from_scaled_axis(motion.body_rate_rad_s.unwrap_or_default() * duration_s);
        let is_far = |from_m: DVec3| from_m.distance(after.translation_m) > self.teleport_distance;
        let is_rotated = |from| {
            compute_rotation_vector_rad(from, after.rotation).length().to_degrees() > self.teleport_angle
        };
        is_far(before.translation_m) && is_far(predicted_m)
            || is_rotated(before.rotation) && is_rotated(predicted_rotation)
    }
}

/// What a source reports beside a pose.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MeasuredMotion {
    pub world_velocity_m_s: Option<DVec3>,
    pub body_rate_rad_s: Option<DVec3>,
    /// The IMU's readings, in the body frame. They may be noisy, and the acceleration includes gravity.
    pub gyroscope_rad_s: Option<DVec3>,
    pub accelerometer_m_s2: Option<DVec3>,
    pub imu_variances: Option<ImuVariances>,
}

/// The variances of an IMU's white noise, which are the same on each axis.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImuVariances {
    #[serde(rename = "angular_velocity")]
    pub angular_velocity_rad2_s2: f64,
    #[serde(rename = "linear_acceleration")]
    pub linear_acceleration_m2_s4: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StampedPose {
    pub stamp_nanos: u64,
    pub world_from_body: Transform<World, Body>,
    pub measured: MeasuredMotion,
}

impl StampedPose {
    /// The pose at `stamp_nanos`, between this pose and `later`. Across a teleport it is whichever is nearer
    /// in time.
    pub fn interpolate_to(
        &self,
        later: &Self,
        stamp_nanos: u64,
        thresholds: &Thresholds,
    ) -> Transform<World, Body> {
        let (from, to) = (self.world_from_body, later.world_from_body);
        let span_nanos = later.stamp_nanos.saturating_sub(self.stamp_nanos).max(1);
        let fraction = (stamp_nanos.saturating_sub(self.stamp_nanos) as f64 / span_nanos as f64).min(1.0);
        let is_teleport = thresholds.is_teleport(&from, &to, &self.measured, seconds_from_nanos(span_nanos));
        let fraction = if is_teleport { fraction.round() } else { fraction };
        Transform::new(
            from.translation_m.lerp(to.translation_m, fraction),
            from.rotation.slerp(to.rotation, fraction),
        )
    }
}

/// Velocities are in the body frame, as in ROS, and have values only in valid samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Odometry {
    #[serde(rename = "pose")]
    pub world_from_body: Transform<World, Body>,
    #[serde(rename = "linear_velocity")]
    pub linear_velocity_m_s: Option<DVec3>,
    #[serde(rename = "angular_velocity")]
    pub angular_velocity_rad_s: Option<DVec3>,
}

/// Rates are in the body frame, and have values only in valid samples. Acceleration includes gravity.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Imu {
    /// `None` if the sensor does not estimate it.
    pub orientation: Option<DQuat>,
    #[serde(rename = "angular_velocity")]
    pub angular_velocity_rad_s: Option<DVec3>,
    #[serde(rename = "linear_acceleration")]
    pub linear_acceleration_m_s2: Option<DVec3>,
    /// `None` if the noise is unknown.
    pub variances: Option<ImuVariances>,
}

/// The motion between two poses.
#[derive(Clone, Copy, Debug)]
struct Step {
    duration_s: f64,
    world_velocity_m_s: DVec3,
    body_rate_rad_s: DVec3,
}

/// Estimates one sensor's velocities and accelerations from consecutive poses.
#[derive(Clone, Debug, Default)]
pub struct MotionEstimator {
    pub thresholds: Thresholds,
    last_pose: Option<StampedPose>,
    last_step: Option<Step>,
    /// The last differenced velocities. They outlast a teleport: a second, equal jump indicates high speed.
    differenced: MeasuredMotion,
}

impl MotionEstimator {
    pub fn new(thresholds: Thresholds) -> Self {
        Self { thresholds, ..Self::default() }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.thresholds);
    }

    /// Valid from the second pose on.
    pub fn estimate_odometry(&mut self, pose: StampedPose) -> (Status, Odometry) {
        let step = self.advance_to(pose, self.thresholds.min_delta);
        let body_from_world = pose.world_from_body.rotation.conjugate();
        let odometry = Odometry {
            world_from_body: pose.world_from_body,
            linear_velocity_m_s: step.ok().map(|step| {
                body_from_world * pose.measured.world_velocity_m_s.unwrap_or(step.world_velocity_m_s)
            }),
            angular_velocity_rad_s: step
                .ok()
                .map(|step| pose.measured.body_rate_rad_s.unwrap_or(step.body_rate_rad_s)),
        };
        (step.err().unwrap_or(Status::Valid), odometry)
    }

    /// Valid from the third pose on, because a differenced acceleration needs three.
    pub fn estimate_imu(&mut self, pose: StampedPose) -> (Status, Imu) {
        let earlier = self.last_step;
        let steps =
            self.advance_to(pose, 0.0).and_then(|later| Ok((earlier.ok_or(Status::WarmingUp)?, later)));
        let orientation = pose.world_from_body.rotation;
        let linear_acceleration_m_s2 = steps.ok().map(|(earlier, later)| {
            // Each velocity applies at the midpoint of its interval.
            let interval_s = (earlier.duration_s + later.duration_s) / 2.0;
            let world_m_s2 = (later.world_velocity_m_s - earlier.world_velocity_m_s) / interval_s;
            pose.measured
                .accelerometer_m_s2
                .unwrap_or(orientation.conjugate() * (world_m_s2 + REST_ACCELERATION_M_S2))
        });
        let angular_velocity_rad_s =
            steps.ok().map(|(_, later)| pose.measured.gyroscope_rad_s.unwrap_or(later.body_rate_rad_s));
        (
            steps.err().unwrap_or(Status::Valid),
            Imu {
                orientation: Some(orientation),
                angular_velocity_rad_s,
                linear_acceleration_m_s2,
                variances: pose.measured.imu_variances,
            },
        )
    }

    fn advance_to(&mut self, pose: StampedPose, min_delta_s: f64) -> Result<Step, Status> {
        let last = self.last_pose.replace(pose).ok_or(Status::WarmingUp)?;
        let duration_s = seconds_from_nanos(pose.stamp_nanos.saturating_sub(last.stamp_nanos));
        // Check the interval first: over a long interval, normal motion would exceed the teleport thresholds.
        if duration_s == 0.0 || !(min_delta_s..=self.thresholds.max_delta).contains(&duration_s) {
            self.clear();
            return Err(Status::InvalidDeltaTime);
        }
        let (before, after) = (last.world_from_body, pose.world_from_body);
        let step = Step {
            duration_s,
            world_velocity_m_s: (after.translation_m - before.translation_m) / duration_s,
            body_rate_rad_s: compute_rotation_vector_rad(before.rotation, after.rotation) / duration_s,
        };
        let differenced = MeasuredMotion {
            world_velocity_m_s: Some(step.world_velocity_m_s),
            body_rate_rad_s: Some(step.body_rate_rad_s),
            ..MeasuredMotion::default()
        };
        let previous = std::mem::replace(&mut self.differenced, differenced);
        let motion = if last.measured.world_velocity_m_s.is_some() { last.measured } else { previous };
        if self.thresholds.is_teleport(&before, &after, &motion, duration_s) {
            (self.last_pose, self.last_step) = (None, None);
            return Err(Status::TeleportDetected);
        }
        Ok(*self.last_step.insert(step))
    }
}

/// The shortest rotation from `before` to `after`, as axis times angle in the body frame.
fn compute_rotation_vector_rad(before: DQuat, after: DQuat) -> DVec3 {
    let delta = before.conjugate() * after;
    (if delta.w < 0.0 { -delta } else { delta }).to_scaled_axis()
}
