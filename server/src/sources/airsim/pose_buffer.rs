//! A vehicle's recent poses, shared by its pose poller and its lidar pollers.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::time::Instant;

use glam::DVec3;
use lidarscope_airsim::rpc::{Client, RpcError, ignore_remote_error};
use lidarscope_airsim::settings::{Settings, Vehicle};
use lidarscope_core::frames::{Body, Transform, World};
use lidarscope_core::motion::{StampedPose, Thresholds};
use lidarscope_core::{NANOS_PER_SECOND, seconds_from_nanos};
use parking_lot::Mutex;

use super::casting_time::CastingTimeEstimator;
use super::motion_reader::{MotionReader, MotionReading};

/// Covers more than a second at the highest IMU rate, which exceeds the latency of any sweep.
const MAX_POSES: usize = 256;

pub struct PoseBuffer {
    pub vehicle: String,
    pub spawn_ned_m: DVec3,
    /// The thresholds of the vehicle's odometry sensor.
    pub thresholds: Mutex<Thresholds>,
    pub(super) reader: MotionReader,
    /// The speed of a clock that follows wall time. `None` for a stepped clock, which stops while rays are cast.
    wall_clock_speed: Option<f64>,
    created_at: Instant,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    /// The casting poses, oldest first.
    poses: VecDeque<StampedPose>,
    casting_time: CastingTimeEstimator,
}

impl PoseBuffer {
    pub fn new(settings: &Settings, vehicle: &Vehicle) -> Self {
        Self {
            vehicle: vehicle.name.clone(),
            spawn_ned_m: vehicle.spawn.xyz_m,
            thresholds: Mutex::default(),
            reader: MotionReader::new(settings, vehicle),
            wall_clock_speed: (!settings.clock_is_stepped).then_some(settings.clock_speed),
            created_at: Instant::now(),
            history: Mutex::default(),
        }
    }

    /// Fetches the current motion, and adds its pose to the buffer.
    pub(super) fn fetch_motion<S: Read + Write>(
        &self,
        client: &mut Client<S>,
    ) -> Result<MotionReading, RpcError> {
        let get_clock_s =
            || self.wall_clock_speed.map(|speed| self.created_at.elapsed().as_secs_f64() * speed);
        let request_s = get_clock_s();
        let reading = self.reader.read_motion(client)?;
        let pose = StampedPose { world_from_body: reading.casting_pose, ..reading.ground_truth };
        let History { poses, casting_time } = &mut *self.history.lock();
        if let Some((request_s, reply_s)) = request_s.zip(get_clock_s()) {
            casting_time.observe_pose(request_s, reply_s, seconds_from_nanos(pose.stamp_nanos));
        }
        poses.truncate(poses.partition_point(|buffered| buffered.stamp_nanos < pose.stamp_nanos));
        if poses.len() == MAX_POSES {
            poses.pop_front();
        }
        poses.push_back(pose);
        Ok(reading)
    }

    /// Returns the pose from which the sweep with `stamp_nanos` was cast. The vehicle has moved on since.
    pub fn fetch_pose_at<S: Read + Write>(
        &self,
        client: &mut Client<S>,
        stamp_nanos: u64,
    ) -> Result<Transform<World, Body>, RpcError> {
        if ignore_remote_error(self.fetch_motion(client))?.is_none() {
            return self.reader.read_unstamped_pose(client);
        }
        let History { poses, casting_time } = &mut *self.history.lock();
        if let Some(last) = poses.iter().rfind(|pose| pose.stamp_nanos <= stamp_nanos) {
            casting_time.observe_sweep(seconds_from_nanos(stamp_nanos - last.stamp_nanos));
        }
        let casting_start_nanos =
            stamp_nanos.saturating_sub((casting_time.estimate_casting_s() * NANOS_PER_SECOND) as u64);
        let index = poses.partition_point(|pose| pose.stamp_nanos < casting_start_nanos).min(poses.len() - 1);
        Ok(poses[index.saturating_sub(1)].interpolate_to(
            &poses[index],
            casting_start_nanos,
            &self.thresholds.lock(),
        ))
    }

    /// Whether the vehicle's velocity fails to explain a sensor's move from `before` to `after`.
    pub fn is_teleport<F>(
        &self,
        before: &Transform<World, F>,
        after: &Transform<World, F>,
        duration_s: f64,
    ) -> bool {
        let measured = self.history.lock().poses.back().map_or_default(|pose| pose.measured);
        self.thresholds.lock().is_teleport(before, after, &measured, duration_s)
    }
}
