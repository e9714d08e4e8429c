//! Polls one vehicle's pose, publishes its odometry and IMU samples, and detects teleports.

use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use lidarscope_airsim::rpc::{Client, RpcError, ignore_remote_error};
use lidarscope_airsim::settings::{Settings, Vehicle};
use lidarscope_core::gap_detector::PeriodModel;
use lidarscope_core::header::Status;
use lidarscope_core::info::SensorKind;
use lidarscope_core::motion::{MotionEstimator, StampedPose};
use lidarscope_core::seconds_from_nanos;
use lidarscope_hub::{Measurement, Payload, SensorPublisher, SensorRegistration};

use super::motion_reader::MotionReading;
use super::poll_scheduler::SpeedEstimator;
use super::pose_buffer::PoseBuffer;
use super::worker::Poller;

/// Poses have no period of their own. They are requested at this rate in simulated time, and one is expected for each
/// period of a lidar, so a late call or two drops nothing.
const ODOMETRY_RATE_HZ: u16 = 25;
const MAX_IMU_RATE_HZ: u16 = 200;
const MIN_POLL_INTERVAL_S: f64 = 0.002;
const UNKNOWN_SPEED_POLL_INTERVAL_S: f64 = 0.01;
const REMOTE_ERROR_RETRY_INTERVAL_S: f64 = 0.5;

/// The IMU's stamp may be a physics step behind the state's, so a smaller step back is not a reset of the clock.
const MAX_STAMP_LAG_NANOS: u64 = 20_000_000;

/// The delay before a frame that was read while it was incomplete is read again.
const FRAME_RETRY_INTERVAL_S: f64 = 0.004;
/// The retries end before the pose would count as dropped.
const MAX_FRAME_RETRIES: u32 = 12;

#[derive(clap::Args, Clone, Copy, Debug)]
#[command(next_help_heading = "Odometry and IMU", about = None, long_about = None)]
pub struct MotionOptions {
    /// How often each vehicle's IMU is read, per simulated second, from 25 to 200
    #[arg(long = "imu-rate", value_name = "HZ", default_value_t = ODOMETRY_RATE_HZ,
        value_parser = clap::value_parser!(u16).range(i64::from(ODOMETRY_RATE_HZ)..=i64::from(MAX_IMU_RATE_HZ)))]
    pub imu_rate_hz: u16,
}

/// Returns the vehicle's odometry and IMU, in that order.
pub fn describe_motion_sensors(vehicle: &Vehicle, options: MotionOptions) -> [SensorRegistration; 2] {
    let sensors =
        [("Odometry", SensorKind::Odometry, ODOMETRY_RATE_HZ), ("Imu", SensorKind::Imu, options.imu_rate_hz)];
    sensors.map(|(name, kind, rate_hz)| {
        let suffix = if vehicle.lidars.iter().any(|lidar| lidar.name == name) { "_derived" } else { "" };
        SensorRegistration {
            vehicle: Some(vehicle.name.clone()),
            period_model: PeriodModel::AIRSIM,
            configured_rate_hz: Some(rate_hz.into()),
            is_polled: true,
            ..SensorRegistration::new(&format!("{}.{name}{suffix}", vehicle.name), kind)
        }
    })
}

pub struct VehiclePoller {
    /// In the order of [`describe_motion_sensors`].
    publishers: [Arc<SensorPublisher>; 2],
    lidar_publishers: Vec<Arc<SensorPublisher>>,
    pose_buffer: Arc<PoseBuffer>,
    clock_is_stepped: bool,
    speed_estimator: SpeedEstimator,
    /// Runs even while the odometry sensor is stopped.
    teleport_detector: MotionEstimator,
    last_stamp_nanos: u64,
    imu_rate_hz: u16,
    /// Grows by the odometry's rate with each reading. Odometry is due whenever it reaches the IMU's rate.
    odometry_credit_hz: u16,
    /// 0 unless the state reply has lately been a frame behind the ground truth.
    remaining_frame_retries: u32,
}

impl VehiclePoller {
    pub fn new(
        publishers: [Arc<SensorPublisher>; 2],
        settings: &Settings,
        options: MotionOptions,
        pose_buffer: Arc<PoseBuffer>,
        lidar_publishers: Vec<Arc<SensorPublisher>>,
    ) -> Self {
        Self {
            publishers,
            lidar_publishers,
            pose_buffer,
            clock_is_stepped: settings.clock_is_stepped,
            speed_estimator: SpeedEstimator::new(settings.clock_speed),
            teleport_detector: MotionEstimator::default(),
            last_stamp_nanos: 0,
            imu_rate_hz: options.imu_rate_hz,
            odometry_credit_hz: 0,
            remaining_frame_retries: 0,
        }
    }

    /// Returns whether the simulator is paused.
    fn check_pause<S: Read + Write>(&self, client: &mut Client<S>) -> Result<bool, RpcError> {
        let is_paused = ignore_remote_error(client.is_paused())? == Some(true);
        self.pose_buffer.reader.is_paused.store(is_paused, Ordering::Relaxed);
        Ok(is_paused)
    }

    /// Returns the interval until the next poll. With `is_sync`, the simulator is known to be paused, and both sensors
    /// publish.
    fn fetch_motion<S: Read + Write>(
        &mut self,
        client: &mut Client<S>,
        now_s: f64,
        is_sync: bool,
    ) -> Result<f64, RpcError> {
        if !is_sync && self.pose_buffer.reader.is_paused.load(Ordering::Relaxed) {
            self.check_pause(client)?;
        }
        let reading = self.pose_buffer.fetch_motion(client)?;
        let pose = reading.ground_truth;
        let is_out_of_order =
            (1..MAX_STAMP_LAG_NANOS).contains(&self.last_stamp_nanos.saturating_sub(pose.stamp_nanos));
        if (self.is_frame_incomplete(&reading) && !is_sync) || is_out_of_order {
            return Ok(FRAME_RETRY_INTERVAL_S);
        }
        if pose.stamp_nanos != self.last_stamp_nanos {
            let gap_s = pose.stamp_nanos.checked_sub(self.last_stamp_nanos).map(seconds_from_nanos);
            self.speed_estimator.observe(now_s, gap_s);
            self.last_stamp_nanos = pose.stamp_nanos;
            self.detect_teleport(pose);
        } else if self.check_pause(client)? {
            self.speed_estimator.skip_interval();
            if !self.clock_is_stepped {
                self.publishers.iter().for_each(|publisher| publisher.mark_discontinuity());
            }
        }
        self.odometry_credit_hz += ODOMETRY_RATE_HZ;
        let is_odometry_due = self.odometry_credit_hz >= self.imu_rate_hz;
        self.odometry_credit_hz %= self.imu_rate_hz;
        for (publisher, is_due) in self.publishers.iter().zip([is_odometry_due, true]) {
            if is_due || is_sync || publisher.has_manual_request() {
                let payload = Payload::Pose(pose.world_from_body, pose.measured);
                publisher.publish(Measurement { stamp_nanos: pose.stamp_nanos, payload });
            }
        }
        let simulated_interval_s = f64::from(self.imu_rate_hz).recip();
        let speed = self.speed_estimator.estimate_speed();
        let interval_s = speed.map_or(UNKNOWN_SPEED_POLL_INTERVAL_S, |speed| simulated_interval_s / speed);
        Ok(interval_s.clamp(MIN_POLL_INTERVAL_S, simulated_interval_s))
    }

    /// A car's frame stamps its state, casts rays and only then moves the car. A reading from within that time has the
    /// new stamp and the old ground truth, which shows in that the state is not behind the ground truth as usual.
    fn is_frame_incomplete(&mut self, reading: &MotionReading) -> bool {
        let is_incomplete = reading.is_estimate_behind == Some(false) && self.remaining_frame_retries > 0;
        self.remaining_frame_retries = match reading.is_estimate_behind {
            Some(true) => MAX_FRAME_RETRIES,
            _ => self.remaining_frame_retries.saturating_sub(1),
        };
        is_incomplete
    }

    /// Publishes a remote error in `result` as a sample, and returns the interval until the next poll.
    fn handle_remote_error(&self, result: Result<f64, RpcError>) -> Result<f64, RpcError> {
        let Err(error @ RpcError::Remote(_)) = result else { return result };
        self.publishers.iter().for_each(|publisher| publisher.publish_error(&error.to_string()));
        Ok(REMOTE_ERROR_RETRY_INTERVAL_S)
    }

    fn detect_teleport(&mut self, pose: StampedPose) {
        self.teleport_detector.thresholds = self.publishers[0].get_thresholds();
        *self.pose_buffer.thresholds.lock() = self.teleport_detector.thresholds;
        if self.teleport_detector.estimate_odometry(pose).0 == Status::TeleportDetected {
            self.lidar_publishers.iter().for_each(|lidar| lidar.clear_map_before(pose.stamp_nanos));
        }
    }
}

impl<S: Read + Write> Poller<S> for VehiclePoller {
    fn list_publishers(&self) -> Vec<Arc<SensorPublisher>> {
        self.publishers.to_vec()
    }

    fn poll(&mut self, client: &mut Client<S>, now_s: f64) -> Result<f64, RpcError> {
        let result = self.fetch_motion(client, now_s, false);
        Ok(now_s + self.handle_remote_error(result)?)
    }

    fn sync(&mut self, client: &mut Client<S>, now_s: f64) -> Result<bool, RpcError> {
        let is_paused = self.check_pause(client)?;
        if is_paused {
            self.speed_estimator.skip_interval();
            let result = self.fetch_motion(client, now_s, true);
            self.handle_remote_error(result)?;
        }
        Ok(is_paused)
    }
}
