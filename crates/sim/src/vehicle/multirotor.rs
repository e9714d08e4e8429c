//! A multirotor as a point mass with a limited acceleration. Its attitude follows its motion.

use std::f64::consts::{PI, TAU};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use glam::{DVec3, Vec3Swizzles};

use super::attitude::{compute_thrust_axis, step_attitude};
use super::motion::{Motion, yaw_rad};
use crate::world::Tour;

const ACCELERATION_MPS2: f64 = 8.0;
/// Lower than `ACCELERATION_MPS2`, which leaves some acceleration for steering.
const BRAKING_MPS2: f64 = 5.0;
const MAX_SPEED_MPS: f64 = 100.0;
const MAX_CLIMB_MPS: f64 = 2.0;
const YAW_RATE_RADPS: f64 = PI / 2.0;
const ARRIVAL_TOLERANCE_M: f64 = 0.01;
/// SimpleFlight's rate of descent.
const LANDING_SPEED_MPS: f64 = 0.2;
/// A path fails after this long without progress. AirSim would wait indefinitely for a vehicle blocked by a wall.
const STALL_TIMEOUT_S: f64 = 3.0;

#[derive(Default)]
pub enum Task {
    #[default]
    Hover,
    /// Disarmed.
    Fall,
    Land,
    Velocity(DVec3),
    /// Holds the horizontal part of `velocity_mps` while moving to `height_m`.
    VelocityAtHeight {
        velocity_mps: DVec3,
        height_m: f64,
    },
    Path(Path),
    /// Ends when the heading has reached its target.
    Rotate,
    Tour(Tour),
}

/// Angles are counter-clockwise from east.
#[derive(Clone, Copy)]
pub enum Heading {
    Rate { radps: f64 },
    Fixed { yaw_rad: f64 },
    Forward { offset_rad: f64 },
}

pub struct Path {
    /// The waypoints and their pass-through speeds, in reverse order.
    points: Vec<(DVec3, f64)>,
    speed_mps: f64,
    nearest_m: f64,
    stalled_s: f64,
}

pub struct Multirotor {
    task: Task,
    heading: Heading,
    timeout_s: f64,
    elapsed_s: f64,
    has_touched_down: bool,
    /// Notified if the task completes. Dropping it signals that the task did not.
    completion: Option<SyncSender<()>>,
}

enum Progress {
    TargetVelocity(DVec3),
    Done,
    Failed,
}

impl Default for Multirotor {
    fn default() -> Self {
        Self {
            task: Task::Hover,
            heading: Heading::Rate { radps: 0.0 },
            timeout_s: f64::INFINITY,
            elapsed_s: 0.0,
            has_touched_down: false,
            completion: None,
        }
    }
}

impl Task {
    pub fn from_waypoints(start_m: DVec3, points_m: &[DVec3], speed_mps: f64) -> Self {
        let speed_mps = speed_mps.clamp(0.0, MAX_SPEED_MPS);
        let mut points: Vec<(DVec3, f64)> = Vec::new();
        // A backward pass limits each speed by the corner's angle and by the braking distance to the next waypoint.
        for (index, &point_m) in points_m.iter().enumerate().rev() {
            let previous_m = index.checked_sub(1).map_or(start_m, |previous| points_m[previous]);
            let pass_mps = points.last().map_or(0.0, |&(next_m, next_mps)| {
                let straightness =
                    (point_m - previous_m).normalize_or_zero().dot((next_m - point_m).normalize_or_zero());
                (speed_mps * straightness.max(0.0).powi(4))
                    .min(max_approach_speed_mps(next_mps, next_m.distance(point_m)))
            });
            points.push((point_m, pass_mps));
        }
        Self::Path(Path { points, speed_mps, nearest_m: f64::INFINITY, stalled_s: 0.0 })
    }
}

/// The highest speed from which `end_mps` can be reached within a distance.
fn max_approach_speed_mps(end_mps: f64, distance_m: f64) -> f64 {
    (end_mps * end_mps + 2.0 * BRAKING_MPS2 * distance_m).sqrt()
}

impl Path {
    fn follow(&mut self, position_m: DVec3, step_s: f64) -> Progress {
        while let Some(&(point_m, pass_mps)) = self.points.last() {
            let distance_m = point_m.distance(position_m);
            if distance_m > ARRIVAL_TOLERANCE_M + pass_mps * 0.1 {
                self.stalled_s =
                    if distance_m < self.nearest_m - 1e-7 { 0.0 } else { self.stalled_s + step_s };
                self.nearest_m = self.nearest_m.min(distance_m);
                // The second term allows for reversing direction at full speed.
                if self.stalled_s > STALL_TIMEOUT_S + 2.0 * self.speed_mps / ACCELERATION_MPS2 {
                    return Progress::Failed;
                }
                let speed_mps = self
                    .speed_mps
                    .min(max_approach_speed_mps(pass_mps, distance_m - ARRIVAL_TOLERANCE_M * 0.99));
                return Progress::TargetVelocity((point_m - position_m) / distance_m * speed_mps);
            }
            self.points.pop();
            self.nearest_m = f64::INFINITY;
        }
        Progress::Done
    }
}

impl Multirotor {
    /// Starts `task`, cancelling the current one. The receiver is notified if it completes, and disconnected
    /// otherwise.
    pub fn start(&mut self, task: Task, heading: Heading, timeout_s: f64) -> Receiver<()> {
        let (completion, receiver) = sync_channel(1);
        *self = Self {
            task,
            heading,
            timeout_s,
            elapsed_s: 0.0,
            has_touched_down: false,
            completion: Some(completion),
        };
        receiver
    }

    pub fn is_touring(&self) -> bool {
        matches!(self.task, Task::Tour(_))
    }

    pub fn is_disarmed(&self) -> bool {
        matches!(self.task, Task::Fall)
    }

    pub fn set_armed(&mut self, is_armed: bool) {
        if is_armed == self.is_disarmed() {
            *self = Self { task: if is_armed { Task::Hover } else { Task::Fall }, ..Self::default() };
        }
    }

    pub fn touch_down(&mut self) {
        self.has_touched_down = true;
    }

    /// Resets stall detection, because a teleport can increase the distance to the waypoint.
    pub fn reset_stall_detection(&mut self) {
        if let Task::Path(path) = &mut self.task {
            path.nearest_m = f64::INFINITY;
        }
    }

    /// Updates the velocity and the attitude, and returns the displacement before collision handling.
    pub fn fly(&mut self, motion: &mut Motion, step_s: f64, gravity_mps2: DVec3) -> DVec3 {
        let velocity_mps = motion.velocity.linear_mps;
        let target_mps = match self.update_task(motion, step_s) {
            Progress::TargetVelocity(target_mps) => target_mps.clamp_length_max(MAX_SPEED_MPS),
            result => {
                if let (Progress::Done, Some(completion)) = (result, self.completion.take()) {
                    // The receiver may have been dropped.
                    let _ = completion.send(());
                }
                *self = Self::default();
                DVec3::ZERO
            }
        };
        motion.velocity.linear_mps = match self.task {
            Task::Fall => {
                (velocity_mps + gravity_mps2 * step_s).clamp_length_max(MAX_SPEED_MPS)
                    * DVec3::new(0.99, 0.99, 1.0)
            }
            _ => velocity_mps.move_towards(target_mps, ACCELERATION_MPS2 * step_s),
        };
        let yaw_step_rad = match self.heading {
            Heading::Rate { radps } => radps * step_s,
            _ => self.yaw_error_rad(motion).clamp(-YAW_RATE_RADPS * step_s, YAW_RATE_RADPS * step_s),
        };
        motion.is_attitude_controlled |= !matches!(self.task, Task::Hover | Task::Fall);
        if motion.is_attitude_controlled {
            let acceleration_mps2 = (motion.velocity.linear_mps - velocity_mps) / step_s;
            let thrust_axis = match self.task {
                Task::Fall => DVec3::Z,
                _ => compute_thrust_axis(velocity_mps, acceleration_mps2),
            };
            let rotation = &mut motion.world_from_body.rotation;
            *rotation = step_attitude(*rotation, yaw_rad(*rotation) + yaw_step_rad, thrust_axis, step_s);
        }
        motion.velocity.linear_mps * step_s
    }

    fn update_task(&mut self, motion: &Motion, step_s: f64) -> Progress {
        let (position_m, velocity_mps) = (motion.world_from_body.translation, motion.velocity.linear_mps);
        let is_timed_out = self.elapsed_s >= self.timeout_s;
        let yaw_error_rad = self.yaw_error_rad(motion);
        self.elapsed_s += step_s;
        match &mut self.task {
            Task::Velocity(_) | Task::VelocityAtHeight { .. } if is_timed_out => Progress::Done,
            _ if is_timed_out => Progress::Failed,
            Task::Velocity(velocity_mps) => Progress::TargetVelocity(*velocity_mps),
            Task::VelocityAtHeight { velocity_mps, height_m } => {
                let climb_m = *height_m - position_m.z;
                Progress::TargetVelocity(
                    velocity_mps.with_z((4.0 * climb_m).clamp(-MAX_CLIMB_MPS, MAX_CLIMB_MPS)),
                )
            }
            Task::Path(path) => match path.follow(position_m, step_s) {
                // Completes only at rest, because a script may call `takeoff` next, which AirSim rejects
                // during motion.
                Progress::Done if velocity_mps != DVec3::ZERO => Progress::TargetVelocity(DVec3::ZERO),
                progress => progress,
            },
            Task::Land if self.has_touched_down => Progress::Done,
            Task::Land => Progress::TargetVelocity(DVec3::NEG_Z * LANDING_SPEED_MPS),
            Task::Rotate if yaw_error_rad.abs() < 1e-6 => Progress::Done,
            Task::Hover if self.completion.is_some() && velocity_mps == DVec3::ZERO => Progress::Done,
            Task::Hover | Task::Fall | Task::Rotate => Progress::TargetVelocity(DVec3::ZERO),
            Task::Tour(tour) => {
                let outwards = position_m.with_z(0.0).normalize_or(DVec3::X);
                let position_error_m = outwards * tour.radius_m + DVec3::Z * tour.height_m - position_m;
                Progress::TargetVelocity(DVec3::Z.cross(outwards) * tour.speed_mps + position_error_m)
            }
        }
    }

    fn yaw_error_rad(&self, motion: &Motion) -> f64 {
        let course = motion.velocity.linear_mps.xy();
        let target_rad = match self.heading {
            Heading::Fixed { yaw_rad } => yaw_rad,
            Heading::Forward { offset_rad } if course.length() > 0.1 => course.to_angle() + offset_rad,
            _ => return 0.0,
        };
        (target_rad - yaw_rad(motion.world_from_body.rotation) + PI).rem_euclid(TAU) - PI
    }
}
