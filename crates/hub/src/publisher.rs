//! A source's handle to one sensor. It converts measurements to numbered samples.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use lidarscope_core::cloud::Cloud;
use lidarscope_core::description::SensorDescription;
use lidarscope_core::dropped::{DropCause, DroppedByCause};
use lidarscope_core::frames::{self, Transform, World};
use lidarscope_core::gap_detector::{ClockEvent, NewStamp, SampleTimes, StampStatus};
use lidarscope_core::header::{Header, Status};
use lidarscope_core::info::SensorKind;
use lidarscope_core::lidar::LidarFrame;
use lidarscope_core::motion::{MeasuredMotion, StampedPose, Thresholds};
use lidarscope_core::revolution::Slice;
use lidarscope_core::sample::{Reading, Sample};
use lidarscope_core::scan::LayoutError;
use lidarscope_core::timeline::Event;

use crate::sensor::{Pipeline, Sensor};
use crate::sensor_state::SensorRegistration;
use crate::source_state::log_new_warnings;

pub struct Measurement {
    /// 0 means that the sensor has not fired yet.
    pub stamp_nanos: u64,
    pub payload: Payload,
}

pub enum Payload {
    /// One slice of a lidar.
    Cloud { world_from_sensor: Transform<World, frames::Sensor>, cloud: Arc<Cloud> },
    /// A vehicle's pose and rates, for an odometry or IMU sensor.
    Pose(Transform<World, frames::Body>, MeasuredMotion),
    /// Data that could not be decoded, with the cause. It becomes an `error` sample.
    Malformed(String),
    /// Data that was not decoded because [`SensorPublisher::is_new_stamp`] returned false.
    Repeat,
}

/// Dropping it unlists this sensor and no other. If the source registers the sensor again, its sequence, counts
/// and settings continue.
pub struct SensorPublisher(Arc<Sensor>);

impl SensorPublisher {
    pub(crate) fn new(sensor: Arc<Sensor>, registration: SensorRegistration) -> Self {
        let publisher = Self(sensor);
        publisher.update_registration(registration);
        publisher
    }

    pub fn id(&self) -> &str {
        self.0.id()
    }

    pub fn get_registration(&self) -> SensorRegistration {
        self.0.get_registration()
    }

    /// Applies new settings from the source. The sensor keeps its id.
    pub fn update_registration(&self, registration: SensorRegistration) {
        let (mut pipeline, mut state) = (self.0.pipeline.lock(), self.0.state.lock());
        let previous = std::mem::replace(&mut state.registration, registration.clone());
        log_new_warnings(self.id(), &previous.warnings, &registration.warnings);
        if registration.geometry != previous.geometry {
            pipeline.scan.clear();
            state.data_warning = None;
        }
        if (registration.period_model, registration.configured_rate_hz)
            != (previous.period_model, previous.configured_rate_hz)
        {
            pipeline
                .gap_detector
                .reconfigure(registration.period_model, registration.get_configured_period_nanos());
        }
        if registration.geometry != previous.geometry {
            state.health_tracker.clear_point_counts();
        }
        state.update_description(&self.0.names, &self.0.source.options);
        (pipeline.scan.geometry, pipeline.scan.settings) = (registration.geometry, state.description.scan);
        pipeline.scan.has_wall_clock = registration.has_wall_clock;
        pipeline.scan.body_from_sensor = registration.body_from_sensor;
        state.period_nanos = pipeline.gap_detector.period_nanos().unwrap_or(0);
    }

    /// Declares that the source has changed its settings. That may discard the sample in progress and reset the
    /// stamp to 0, neither of which is a loss. A longer gap around the change is still counted.
    pub fn mark_settings_change(&self) {
        let (mut pipeline, registration) = (self.0.pipeline.lock(), self.get_registration());
        pipeline
            .gap_detector
            .reconfigure(registration.period_model, registration.get_configured_period_nanos());
    }

    /// Whether the source should read the sensor: it is running and enabled, or has a manual request.
    pub fn needs_sample(&self) -> bool {
        let state = self.0.state.lock();
        state.is_active() || !state.manual_requests.is_empty()
    }

    pub fn has_manual_request(&self) -> bool {
        !self.0.state.lock().manual_requests.is_empty()
    }

    pub fn is_new_stamp(&self, stamp_nanos: u64) -> bool {
        stamp_nanos != 0 && !self.0.pipeline.lock().gap_detector.has_seen(stamp_nanos)
    }

    /// Returns 0 if the period is unknown.
    pub fn get_period_nanos(&self) -> u64 {
        self.0.state.lock().period_nanos
    }

    pub fn get_sequence(&self) -> u64 {
        self.0.state.lock().header.sequence
    }

    pub fn get_thresholds(&self) -> Thresholds {
        self.0.state.lock().thresholds
    }

    /// Counts the instants dropped before the measurement, and publishes it unless its stamp is a repeat or the
    /// sensor needs no sample. Returns the stamp's timing if it was new.
    pub fn publish(&self, Measurement { stamp_nanos, payload }: Measurement) -> Option<NewStamp> {
        let (sensor, pipeline) = (&*self.0, &mut *self.0.pipeline.lock());
        let is_active = sensor.state.lock().is_active();
        let is_manual = self.has_manual_request();
        if is_manual && (stamp_nanos == 0 || pipeline.gap_detector.has_seen(stamp_nanos)) {
            match payload {
                Payload::Pose(world_from_body, measured) => {
                    self.emit_pose(pipeline, StampedPose { stamp_nanos, world_from_body, measured })
                }
                _ => sensor.emit_duplicate(pipeline),
            }
            return None;
        } else if !is_active && !is_manual {
            return None;
        } else if !is_active {
            // A stopped sensor drops nothing between its manual samples.
            pipeline.gap_detector.mark_discontinuity();
        }

        if stamp_nanos == 0 && pipeline.gap_detector.is_running() {
            sensor.record_event(Event::Reset, "the sensor's stamp returned to 0");
        }
        let arrival_nanos = (sensor.dispatcher.clock.get_unix_ms() * 1e6) as u64;
        let stamp_status = pipeline.gap_detector.observe_reply(SampleTimes { stamp_nanos, arrival_nanos });
        let mut state = sensor.state.lock();
        state.repeats = pipeline.gap_detector.repeats;
        state.period_nanos = pipeline.gap_detector.period_nanos().unwrap_or(0);
        let (sequence, period_nanos) = (state.header.sequence + 1, state.period_nanos);
        drop(state);
        let StampStatus::New(new_stamp) = stamp_status else { return None };
        if let Some(clock_event) = new_stamp.clock_event {
            let (event, cause) = clock_event.to_event();
            sensor.record_event(event, cause);
            sensor.state.lock().rate_meter.clear();
        }
        match payload {
            Payload::Cloud { world_from_sensor, cloud } => {
                if new_stamp.clock_event == Some(ClockEvent::Backward) {
                    pipeline.scan.clear();
                }
                let slice = Slice {
                    sequence,
                    stamp_nanos,
                    span_nanos: new_stamp.span_nanos,
                    world_from_sensor,
                    cloud,
                };
                match pipeline.scan.accept(slice, period_nanos) {
                    Ok(frame) => sensor.emit_next(
                        pipeline,
                        Some(stamp_nanos),
                        Status::Valid,
                        None,
                        Reading::Lidar(frame),
                    ),
                    Err(error) => sensor.emit_error(pipeline, Some(stamp_nanos), error.to_string()),
                }
            }
            Payload::Pose(world_from_body, measured) => {
                self.emit_pose(pipeline, StampedPose { stamp_nanos, world_from_body, measured })
            }
            Payload::Malformed(cause) => sensor.emit_error(pipeline, Some(stamp_nanos), cause),
            Payload::Repeat => {}
        }
        Some(new_stamp)
    }

    fn emit_pose(&self, pipeline: &mut Pipeline, pose: StampedPose) {
        let (status, reading) = if self.0.state.lock().registration.kind == SensorKind::Imu {
            let (status, imu) = pipeline.motion_estimator.estimate_imu(pose);
            (status, Reading::Imu(imu))
        } else {
            let (status, odometry) = pipeline.motion_estimator.estimate_odometry(pose);
            (status, Reading::Odometry(odometry))
        };
        self.0.emit_next(pipeline, Some(pose.stamp_nanos), status, None, reading);
    }

    /// Publishes an `error` sample, which accounts for the time until the next measurement. Has no effect if the
    /// sensor needs no sample.
    pub fn publish_error(&self, cause: &str) {
        let pipeline = &mut *self.0.pipeline.lock();
        if self.needs_sample() {
            self.0.mark_discontinuity(pipeline);
            self.0.emit_error(pipeline, None, cause.to_owned());
        }
    }

    /// Like [`Self::publish_error`], for a connection that hangs. The source may run on meanwhile, so the instants
    /// until the next measurement count as dropped.
    pub fn publish_timeout(&self, cause: &str) {
        let pipeline = &mut *self.0.pipeline.lock();
        if self.needs_sample() {
            self.0.emit_error(pipeline, None, cause.to_owned());
        }
    }

    /// Publishes a sample that already has its sequence, counts and arrival time, such as a recorded one.
    /// `bin_frame` converts its lidar data with the sensor's current settings.
    pub fn forward<L>(
        &self,
        mut sample: Sample<L>,
        bin_frame: impl FnOnce(&L, &SensorDescription) -> Result<LidarFrame, LayoutError>,
    ) {
        let pipeline = &mut *self.0.pipeline.lock();
        if !self.0.state.lock().is_active() {
            pipeline.forwarded_epoch = None;
            return;
        }
        self.adopt_sample(pipeline, &mut sample);
        let description = self.0.get_description();
        let frame =
            sample.lidar().map(|data| bin_frame(data, &description)).transpose().unwrap_or_else(|error| {
                sample.header = Header { valid: false, status: Status::Error, ..sample.header.clone() };
                (sample.cause, sample.reading) = (Some(error.to_string()), Reading::None);
                None
            });
        self.0.emit(sample.map_lidar(|_| frame.expect("a lidar reading without a frame was replaced")));
    }

    /// Adds a sample that a seek has skipped to the timeline, without publishing it.
    pub fn record_skipped<L>(&self, mut sample: Sample<L>) {
        if !self.0.is_auxiliary() {
            self.adopt_sample(&mut self.0.pipeline.lock(), &mut sample);
            self.0.dispatcher.timeline.lock().record_sample(&sample);
        }
    }

    /// Declares that the next forwarded sample does not follow the last one, as after a seek.
    pub fn start_sequence_epoch(&self) {
        self.0.pipeline.lock().forwarded_epoch = None;
    }

    /// Discards the sensor's samples unless one has been forwarded since [`Self::start_sequence_epoch`], so that a
    /// sensor without a sample at the target of a seek does not keep one from elsewhere in the file.
    pub fn discard_earlier_epoch(&self) {
        let (pipeline, mut state) = (self.0.pipeline.lock(), self.0.state.lock());
        let has_current_sample = pipeline.forwarded_epoch.is_some()
            && state
                .recent_samples
                .last()
                .is_some_and(|latest| latest.sample.sequence_epoch == pipeline.sequence_epoch);
        if !has_current_sample && state.header.sequence > 0 {
            state.clear_samples();
            self.0.dispatcher.visit_sinks(|sink| sink.remove_sensor(self.id()));
        }
    }

    /// Gives a forwarded sample this sensor's ids and sequence epoch.
    fn adopt_sample<L>(&self, pipeline: &mut Pipeline, sample: &mut Sample<L>) {
        // A manual sample during a replay has used the sequence that the recording has next.
        let is_sequence_used = self.get_sequence() >= sample.header.sequence;
        if pipeline.forwarded_epoch.replace(sample.sequence_epoch) != Some(sample.sequence_epoch)
            || is_sequence_used
        {
            pipeline.sequence_epoch = self.0.dispatcher.allocate_sequence_epoch();
            self.0.mark_discontinuity(pipeline);
        }
        // A recording without causes has only the total.
        let unattributed_count = sample.dropped.saturating_sub(sample.dropped_by_cause.get_total());
        sample.dropped_by_cause += DroppedByCause::from_cause(DropCause::Unknown, unattributed_count);
        pipeline.gap_detector.repeats = sample.repeats;
        pipeline.gap_detector.dropped_by_cause = sample.dropped_by_cause;
        let mut state = self.0.state.lock();
        sample.sequence_epoch = pipeline.sequence_epoch;
        sample.header.sensor_id = Arc::clone(&self.0.names.id);
        if let Some(frame_id) = &state.frame_id_override {
            sample.header.frame_id = Arc::clone(frame_id);
        }
        state.header = sample.header.clone();
    }

    /// Declares that the interval until the next sample is not a loss, as after a pause or an outage.
    pub fn mark_discontinuity(&self) {
        self.0.mark_discontinuity(&mut self.0.pipeline.lock());
    }

    pub fn record_event(&self, event: Event, cause: &str) {
        self.0.record_event(event, cause);
    }

    /// Discards the slices of the current revolution.
    pub fn clear_revolution(&self) {
        self.0.pipeline.lock().scan.clear_revolution();
    }

    /// Discards the slices before `stamp_nanos`, and tells consumers to discard their accumulated clouds.
    pub fn clear_map_before(&self, stamp_nanos: u64) {
        self.0.pipeline.lock().scan.clear_before(stamp_nanos);
    }

    /// Runs `check` until it returns a warning, which then stays until the sensor's geometry changes.
    pub fn check_data(&self, check: impl FnOnce() -> Option<String>) {
        let has_warning = self.0.state.lock().data_warning.is_some();
        if !has_warning && let Some(warning) = check() {
            tracing::warn!("{}: {warning}", self.id());
            self.0.state.lock().data_warning = Some(warning);
        }
    }
}

impl Drop for SensorPublisher {
    fn drop(&mut self) {
        let pipeline = &mut *self.0.pipeline.lock();
        pipeline.scan.clear();
        self.0.mark_discontinuity(pipeline);
        self.0.state.lock().recent_samples.clear();
        self.0.dispatcher.visit_sinks(|sink| sink.remove_sensor(self.id()));
        self.0.is_listed.store(false, Ordering::Relaxed);
    }
}
