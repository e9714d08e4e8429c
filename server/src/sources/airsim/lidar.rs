//! Polls one lidar, and converts its replies to measurements.

use std::io::{Read, Write};
use std::sync::Arc;

use glam::{DQuat, DVec3};
use lidarscope_airsim::axes::Pose;
use lidarscope_airsim::rpc::{Client, LidarData, RpcError, ignore_remote_error};
use lidarscope_airsim::settings::{FiringMode, LidarSettings, Settings, Vehicle};
use lidarscope_core::cloud::Cloud;
use lidarscope_core::frames::{Sensor, Transform, World};
use lidarscope_core::gap_detector::{AIRSIM_PERIOD_NANOS, NewStamp, PeriodModel};
use lidarscope_core::info::SensorKind;
use lidarscope_core::timeline::Event;
use lidarscope_core::{NANOS_PER_SECOND, seconds_from_nanos};
use lidarscope_hub::{Measurement, Payload, SensorPublisher, SensorRegistration, SourceContext};

use super::poll_scheduler::PollScheduler;
use super::pose_buffer::PoseBuffer;
use super::worker::Poller;

/// The interval at which a stopped sensor checks whether it has been started.
const IDLE_INTERVAL_S: f64 = 0.02;

/// During a pause `simIsPaused` is called often, and the cloud rarely, in case a step fell between two calls.
const PAUSE_CHECK_INTERVAL_S: f64 = 0.01;
const PAUSED_FETCH_INTERVAL_S: f64 = 0.25;

/// Bounds the interval between calls if the stamps of a faulty clock suggest a long period.
const MAX_POLL_INTERVAL_S: f64 = 1.0;

/// On a wall clock, the head turns for at least this fraction of an update. The rest is spent casting rays.
const MIN_TURNING_FRACTION: f64 = 0.7;

/// After this many slices with points, an empty one is not part of the lidar's pattern.
const MIN_NON_EMPTY_SLICES: u32 = 20;

/// Adjusts the period model of a Cosys lidar whose sweeps are lengthened by the casting time.
fn choose_period_model(settings: &Settings, lidar: &LidarSettings) -> PeriodModel {
    let FiringMode::Cosys { columns, update_hz, .. } = lidar.firing else { return lidar.period_model() };
    let fewest_columns = MIN_TURNING_FRACTION * lidar.rotations_per_second / update_hz * f64::from(columns);
    let is_capped = lidar.column_cap().is_some_and(|cap| f64::from(cap.min(columns)) <= fewest_columns);
    if settings.clock_is_stepped || lidar.is_gpu || is_capped || fewest_columns <= 0.0 {
        return lidar.period_model();
    }
    // Frames lengthen each update, so the limit lies just below one further update.
    let max_updates = (f64::from(columns) / fewest_columns).ceil() + 0.8;
    PeriodModel::Stretched { max_gap_nanos: (max_updates / update_hz * NANOS_PER_SECOND) as u64 }
}

pub fn describe_lidar(settings: &Settings, vehicle: &Vehicle, lidar: &LidarSettings) -> SensorRegistration {
    let is_external = matches!(lidar.firing, FiringMode::Cosys { external: true, .. });
    SensorRegistration {
        vehicle: Some(vehicle.name.clone()),
        period_model: choose_period_model(settings, lidar),
        configured_rate_hz: Some(lidar.rate_hz()).filter(|&rate_hz| rate_hz > 0.0),
        geometry: lidar.geometry(),
        body_from_sensor: (!is_external).then(|| lidar.mount.to_pose().to_mount()),
        warnings: lidar.warnings.clone(),
        is_polled: true,
        has_wall_clock: !settings.clock_is_stepped,
        ..SensorRegistration::new(&format!("{}.{}", vehicle.name, lidar.name), SensorKind::Lidar)
    }
}

pub struct LidarPoller {
    context: SourceContext,
    publisher: Arc<SensorPublisher>,
    lidar: LidarSettings,
    pose_buffer: Arc<PoseBuffer>,
    /// The stamp and the pose of the last slice.
    last_slice: Option<(u64, Transform<World, Sensor>)>,
    /// Whether the last slice's displacement exceeded the teleport thresholds.
    was_displaced: bool,
    /// The number of consecutive slices with points, and the point count of the last slice.
    non_empty_count: u32,
    last_point_count: usize,
    /// The stamp of the last slice, if it was empty and a reset may have produced it.
    suspected_reset_nanos: Option<u64>,
    clock_is_stepped: bool,
    scheduler: PollScheduler,
    /// The time of the last fetch during the current pause.
    paused_fetch_s: Option<f64>,
}

impl LidarPoller {
    pub fn new(
        context: &SourceContext,
        publisher: Arc<SensorPublisher>,
        settings: &Settings,
        pose_buffer: &Arc<PoseBuffer>,
        lidar: &LidarSettings,
    ) -> Self {
        Self {
            context: context.clone(),
            publisher,
            lidar: lidar.clone(),
            pose_buffer: Arc::clone(pose_buffer),
            last_slice: None,
            was_displaced: false,
            non_empty_count: 0,
            last_point_count: 0,
            suspected_reset_nanos: None,
            clock_is_stepped: settings.clock_is_stepped,
            scheduler: PollScheduler::new(settings.clock_speed),
            paused_fetch_s: None,
        }
    }

    /// Fetches one reply and publishes it. Returns its timing if its stamp is new.
    fn fetch_slice<S: Read + Write>(&mut self, client: &mut Client<S>) -> Result<Option<NewStamp>, RpcError> {
        let data = client.get_lidar_data(&self.lidar, &self.pose_buffer.vehicle)?;
        let stamp_nanos = data.stamp_nanos;
        if !self.publisher.is_new_stamp(stamp_nanos) {
            return Ok(self.publisher.publish(Measurement { stamp_nanos, payload: Payload::Repeat }));
        }
        let world_from_sensor = self.resolve_pose(client, &data)?;
        let payload = match data.into_cloud(&self.lidar) {
            Ok(cloud) => {
                self.detect_discontinuity(stamp_nanos, world_from_sensor, &cloud);
                self.publisher.check_data(|| self.check_field_of_view(&cloud));
                Payload::Cloud { world_from_sensor, cloud: Arc::new(cloud) }
            }
            Err(malformed) => Payload::Malformed(malformed.to_string()),
        };
        Ok(self.publisher.publish(Measurement { stamp_nanos, payload }))
    }

    fn resolve_pose<S: Read + Write>(
        &self,
        client: &mut Client<S>,
        data: &LidarData,
    ) -> Result<Transform<World, Sensor>, RpcError> {
        Ok(match self.lidar.firing {
            FiringMode::Cosys { external: true, external_local: false, .. } => {
                data.pose.to_world(DVec3::ZERO)
            }
            // This pose lacks the roll of the mount.
            FiringMode::Cosys { external: true, .. } if !self.lidar.is_gpu => {
                let roll = DQuat::from_rotation_x(self.lidar.mount.roll_pitch_yaw_deg.x.to_radians());
                data.pose.to_world::<Sensor>(self.pose_buffer.spawn_ned_m) * Transform::new(DVec3::ZERO, roll)
            }
            // Cosys reports the mount, so the vehicle's pose takes another call.
            FiringMode::Cosys { external: false, .. } => {
                self.update_mount(data.pose);
                self.pose_buffer.fetch_pose_at(client, data.stamp_nanos)? * data.pose.to_mount()
            }
            _ => data.pose.to_world(self.pose_buffer.spawn_ned_m),
        })
    }

    /// A script can move a Cosys lidar at run time, and its static transform must follow.
    fn update_mount(&self, reported: Pose) {
        const TOLERANCE: f64 = 1e-4;
        let (registration, mount) = (self.publisher.get_registration(), reported.to_mount());
        let has_moved = registration.body_from_sensor.is_some_and(|registered| {
            registered.translation_m.distance(mount.translation_m) > TOLERANCE
                || 1.0 - registered.rotation.dot(mount.rotation).abs() > TOLERANCE.powi(2)
        });
        if has_moved && reported.is_valid() {
            self.publisher
                .update_registration(SensorRegistration { body_from_sensor: Some(mount), ..registration });
        }
    }

    /// Discards the slices that precede a reset or a teleport.
    fn detect_discontinuity(
        &mut self,
        stamp_nanos: u64,
        world_from_sensor: Transform<World, Sensor>,
        cloud: &Cloud,
    ) {
        let reset_nanos = self.detect_reset(stamp_nanos, world_from_sensor, cloud);
        if let Some(reset_nanos) = reset_nanos {
            self.publisher.record_event(Event::Reset, "");
            self.publisher.clear_map_before(reset_nanos);
        }
        let Some((last_stamp_nanos, last_pose)) = self.last_slice.replace((stamp_nanos, world_from_sensor))
        else {
            return;
        };
        let Some(gap_nanos) = stamp_nanos.checked_sub(last_stamp_nanos) else { return };
        // The vehicle's poller detects teleports too, but this slice may have arrived first.
        let is_displaced = gap_nanos < self.get_period_nanos() / 2 * 3
            && self.pose_buffer.is_teleport(&last_pose, &world_from_sensor, seconds_from_nanos(gap_nanos));
        // Consecutive displacements above the thresholds indicate high speed, so the revolution is kept.
        let is_teleport = !std::mem::replace(&mut self.was_displaced, is_displaced) && is_displaced;
        if is_teleport && reset_nanos.is_none() {
            self.publisher.clear_revolution();
        }
    }

    /// A reset makes AirSim's lidar publish one empty slice at the spawn point. Returns that slice's stamp: at once
    /// if it is early, which no other slice is, and otherwise when the next slice has points again.
    fn detect_reset(
        &mut self,
        stamp_nanos: u64,
        world_from_sensor: Transform<World, Sensor>,
        cloud: &Cloud,
    ) -> Option<u64> {
        let FiringMode::Sliced { points_per_second, ray_cap } = self.lidar.firing else { return None };
        let last_point_count = std::mem::replace(&mut self.last_point_count, cloud.len());
        let suspected_nanos = self.suspected_reset_nanos.take();
        if !cloud.is_empty() {
            self.non_empty_count = self.non_empty_count.saturating_add(1);
            return suspected_nanos;
        }
        let non_empty_count = std::mem::take(&mut self.non_empty_count);
        if stamp_nanos.checked_sub(self.last_slice?.0)? < AIRSIM_PERIOD_NANOS / 10 * 9 {
            return Some(stamp_nanos);
        }
        // A slice is also empty when it misses the field of view or the few objects in range. That cannot happen
        // if each slice is a rotation in which a third of the rays hit.
        let is_dense = self.lidar.rotations_per_second >= 10.0
            && 3 * last_point_count as u64 > ray_cap.min(points_per_second / 10);
        let spawn_m = Pose::default().to_world::<Sensor>(self.pose_buffer.spawn_ned_m).translation_m;
        let is_at_spawn =
            world_from_sensor.translation_m.distance(spawn_m) < self.lidar.mount.xyz_m.length() + 1.0;
        self.suspected_reset_nanos =
            (is_at_spawn && (is_dense || non_empty_count >= MIN_NON_EMPTY_SLICES)).then_some(stamp_nanos);
        None
    }

    fn check_field_of_view(&self, cloud: &Cloud) -> Option<String> {
        let bearing_deg = self.lidar.geometry().field_of_view.find_outside_bearing_deg(&cloud.points_m)?;
        let [start_deg, end_deg] = self.lidar.horizontal_fov_deg;
        Some(format!(
            "points arrive from azimuth {:.0}, outside the configured field of view ({start_deg} to {end_deg}): \
             the simulator ignores that setting, or runs with other settings",
            (-bearing_deg).rem_euclid(360.0)
        ))
    }

    /// Returns whether the simulator is paused, which would explain a late sample.
    fn check_pause<S: Read + Write>(&mut self, client: &mut Client<S>, now_s: f64) -> Result<bool, RpcError> {
        let is_paused = ignore_remote_error(client.is_paused())?.unwrap_or(false);
        if is_paused || self.paused_fetch_s.is_some() {
            self.context.set_paused(is_paused);
            self.scheduler.reset_phase();
            // A stepped clock stops during a pause, so a gap in its stamps is a real loss, as in lockstep runs.
            if !self.clock_is_stepped {
                self.publisher.mark_discontinuity();
            }
        }
        self.paused_fetch_s = is_paused.then(|| self.paused_fetch_s.unwrap_or(now_s));
        Ok(is_paused)
    }

    fn get_period_nanos(&self) -> u64 {
        Some(self.publisher.get_period_nanos()).filter(|&nanos| nanos > 0).unwrap_or(AIRSIM_PERIOD_NANOS)
    }

    fn get_period_s(&self) -> f64 {
        seconds_from_nanos(self.get_period_nanos())
    }

    fn poll_once<S: Read + Write>(&mut self, client: &mut Client<S>, now_s: f64) -> Result<f64, RpcError> {
        let next_pause_check_s =
            now_s + PAUSE_CHECK_INTERVAL_S.min(self.scheduler.to_wall_period_s(self.get_period_s()) / 4.0);
        if let Some(fetched_s) = self.paused_fetch_s
            && self.check_pause(client, now_s)?
        {
            if self.publisher.has_manual_request() || now_s - fetched_s >= PAUSED_FETCH_INTERVAL_S {
                self.paused_fetch_s = Some(now_s);
                self.fetch_slice(client)?;
            }
            return Ok(next_pause_check_s);
        }
        if let Some(new_stamp) = self.fetch_slice(client)? {
            let gap_s = new_stamp.gap_nanos.map(seconds_from_nanos);
            return Ok(self.scheduler.schedule_after_sample(now_s, gap_s, self.get_period_s()));
        }
        Ok(if self.check_pause(client, now_s)? {
            next_pause_check_s
        } else {
            self.scheduler.schedule_after_repeat(now_s, self.get_period_s())
        })
    }
}

impl<S: Read + Write> Poller<S> for LidarPoller {
    fn list_publishers(&self) -> Vec<Arc<SensorPublisher>> {
        vec![Arc::clone(&self.publisher)]
    }

    fn poll(&mut self, client: &mut Client<S>, now_s: f64) -> Result<f64, RpcError> {
        if !self.publisher.needs_sample() {
            self.scheduler.reset_phase();
            return Ok(now_s + IDLE_INTERVAL_S);
        }
        match self.poll_once(client, now_s) {
            Err(error @ RpcError::Remote(_)) => {
                self.publisher.publish_error(&error.to_string());
                self.scheduler.reset_phase();
                Ok(now_s + seconds_from_nanos(AIRSIM_PERIOD_NANOS))
            }
            due_s => Ok(due_s?.min(now_s + MAX_POLL_INTERVAL_S)),
        }
    }

    fn sync(&mut self, client: &mut Client<S>, now_s: f64) -> Result<bool, RpcError> {
        if !self.check_pause(client, now_s)? {
            return Ok(false);
        }
        self.paused_fetch_s = Some(now_s);
        match self.fetch_slice(client) {
            Err(error @ RpcError::Remote(_)) => self.publisher.publish_error(&error.to_string()),
            result => drop(result?),
        }
        Ok(true)
    }
}
