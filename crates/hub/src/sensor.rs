//! A sensor, as the API reads and controls it.
//!
//! It has two locks. `pipeline` orders everything that produces a sample or changes a setting, and is held while a
//! frame is binned and encoded. `state` is taken second, and only briefly. Methods that start with `get_` take only
//! `state`, so I/O threads may call them; the others may block for the duration of one frame.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use lidarscope_core::description::SensorDescription;
use lidarscope_core::gap_detector::GapDetector;
use lidarscope_core::header::{Header, Status};
use lidarscope_core::info::SensorInfo;
use lidarscope_core::lidar::ScanPipeline;
use lidarscope_core::motion::{MotionEstimator, Thresholds};
use lidarscope_core::sample::{Reading, Sample};
use lidarscope_core::scan::{LayoutError, ScanLayout, ScanSettings};
use lidarscope_core::timeline::Event;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use crate::config::SensorConfig;
use crate::dispatcher::Dispatcher;
use crate::published::PublishedSample;
use crate::sensor_state::{SensorNames, SensorRegistration, SensorState};
use crate::source_state::{SourceState, log_new_warnings};

pub struct Sensor {
    /// The samples that WebSocket clients have missed, summed over all past and present clients.
    pub missed_count: AtomicU64,
    pub(crate) names: SensorNames,
    pub(crate) source: Arc<SourceState>,
    pub(crate) dispatcher: Arc<Dispatcher>,
    /// True while the sensor has a publisher.
    pub(crate) is_listed: AtomicBool,
    pub(crate) pipeline: Mutex<Pipeline>,
    pub(crate) state: Mutex<SensorState>,
    sample_waker: Notify,
}

pub(crate) struct Pipeline {
    pub gap_detector: GapDetector,
    pub scan: ScanPipeline,
    pub motion_estimator: MotionEstimator,
    pub sequence_epoch: u32,
    /// The epoch that the last forwarded sample had at its origin.
    pub forwarded_epoch: Option<u32>,
}

impl Sensor {
    pub(crate) fn new(
        names: SensorNames,
        registration: SensorRegistration,
        config: SensorConfig,
        source: &Arc<SourceState>,
        dispatcher: &Arc<Dispatcher>,
    ) -> Self {
        log_new_warnings(&names.id, &[], &registration.warnings);
        let mut state = SensorState::new(&names, registration, config);
        state.update_description(&names, &source.options);
        state.activated_unix_ms = dispatcher.clock.get_unix_ms();
        let pipeline = Pipeline {
            gap_detector: GapDetector::new(
                state.registration.period_model,
                state.registration.get_configured_period_nanos(),
            ),
            scan: ScanPipeline::new(state.description.geometry, state.description.scan),
            motion_estimator: MotionEstimator::new(state.thresholds),
            sequence_epoch: 0,
            forwarded_epoch: None,
        };
        Self {
            missed_count: AtomicU64::new(0),
            names,
            source: Arc::clone(source),
            dispatcher: Arc::clone(dispatcher),
            is_listed: AtomicBool::new(true),
            pipeline: Mutex::new(pipeline),
            state: Mutex::new(state),
            sample_waker: Notify::new(),
        }
    }

    pub fn id(&self) -> &str {
        &self.names.id
    }

    pub fn is_auxiliary(&self) -> bool {
        self.source.options.is_auxiliary
    }

    pub(crate) fn is_listed(&self) -> bool {
        self.is_listed.load(Ordering::Relaxed)
    }

    pub fn get_info(&self) -> SensorInfo {
        self.state.lock().to_info(&self.names, &self.source, self.dispatcher.clock.get_unix_ms())
    }

    pub fn get_description(&self) -> Arc<SensorDescription> {
        Arc::clone(&self.state.lock().description)
    }

    pub fn get_registration(&self) -> SensorRegistration {
        self.state.lock().registration.clone()
    }

    pub fn get_latest(&self) -> Option<Arc<PublishedSample>> {
        self.state.lock().recent_samples.last().cloned()
    }

    /// Returns the header of the latest sample, with the current frame id, and that sample.
    pub fn get_header_and_latest(&self) -> (Header, Option<Arc<PublishedSample>>) {
        let state = self.state.lock();
        (state.header.clone(), state.recent_samples.last().cloned())
    }

    /// Returns the latest sample as soon as its sequence exceeds `sequence`, or a seek during the wait replaces it.
    pub async fn wait_for_sample_after(&self, sequence: u64) -> Arc<PublishedSample> {
        let initial = self.get_latest().map(|latest| latest.sample.sequence_epoch);
        loop {
            let published = self.sample_waker.notified();
            let is_later = |latest: &Arc<PublishedSample>| {
                latest.sample.header.sequence > sequence
                    || initial.is_some_and(|epoch| epoch != latest.sample.sequence_epoch)
            };
            match self.get_latest().filter(is_later) {
                Some(latest) => return latest,
                None => published.await,
            }
        }
    }

    pub fn set_running(&self, is_running: bool) {
        let pipeline = &mut *self.pipeline.lock();
        if self.switch(|state| &mut state.is_running, is_running) {
            self.record_switch(pipeline, if is_running { Event::Started } else { Event::Stopped });
        }
    }

    pub fn set_enabled(&self, is_enabled: bool) {
        let pipeline = &mut *self.pipeline.lock();
        if self.switch(|state| &mut state.is_enabled, is_enabled) {
            self.record_switch(pipeline, if is_enabled { Event::Enabled } else { Event::Disabled });
        }
    }

    /// Returns whether the flag has changed.
    fn switch(&self, get_flag: fn(&mut SensorState) -> &mut bool, is_on: bool) -> bool {
        let mut state = self.state.lock();
        let has_changed = std::mem::replace(get_flag(&mut state), is_on) != is_on;
        if has_changed {
            state.activated_unix_ms = self.dispatcher.clock.get_unix_ms();
        }
        has_changed
    }

    /// An empty `frame_id` stands for the sensor id.
    pub fn set_frame_id(&self, frame_id: &str) {
        let (_pipeline, mut state) = (self.pipeline.lock(), self.state.lock());
        state.header.frame_id = Header::unsampled(self.id(), Some(frame_id)).frame_id;
        state.frame_id_override = Some(Arc::clone(&state.header.frame_id));
    }

    pub fn set_thresholds(&self, thresholds: Thresholds) {
        let mut pipeline = self.pipeline.lock();
        (pipeline.motion_estimator.thresholds, self.state.lock().thresholds) = (thresholds, thresholds);
    }

    /// Also bins the latest frame again, because a paused or static source sends no other.
    pub fn set_scan_settings(&self, settings: ScanSettings) -> Result<(), LayoutError> {
        let mut pipeline = self.pipeline.lock();
        ScanLayout::new(&settings, &pipeline.scan.geometry)?;
        pipeline.scan.settings = settings;
        let mut state = self.state.lock();
        state.scan_override = Some(settings);
        state.update_description(&self.names, &self.source.options);
        drop(state);

        let Some(latest) = self.get_latest() else { return Ok(()) };
        let Some(frame) = latest.sample.lidar() else { return Ok(()) };
        let revised = frame.with_settings(settings)?;
        let revision = self.prepare_sample(latest.sample.map_lidar(|_| revised));
        let mut state = self.state.lock();
        state.recent_samples.pop();
        state.recent_samples.push(Arc::clone(&revision));
        self.dispatcher.visit_sinks(|sink| sink.accept_revision(&revision));
        Ok(())
    }

    /// Requests one sample, whether or not the sensor is running.
    pub fn request_sample(&self) -> oneshot::Receiver<Header> {
        let (sender, receiver) = oneshot::channel();
        let (pipeline, mut state) = (self.pipeline.lock(), self.state.lock());
        state.manual_requests.retain(|request| !request.is_closed());
        state.manual_requests.push_back(sender);
        let (is_enabled, is_polled) = (state.is_enabled, state.registration.is_polled);
        drop(state);
        if !is_enabled {
            self.emit_next(&pipeline, None, Status::Disabled, None, Reading::None);
        } else if !is_polled {
            self.emit_duplicate(&pipeline);
        }
        receiver
    }

    /// Declares that the interval until the next sample is not a loss.
    pub(crate) fn mark_discontinuity(&self, pipeline: &mut Pipeline) {
        pipeline.gap_detector.mark_discontinuity();
        pipeline.motion_estimator.clear();
        self.state.lock().rate_meter.clear();
    }

    fn record_switch(&self, pipeline: &mut Pipeline, event: Event) {
        self.mark_discontinuity(pipeline);
        self.record_event(event, "");
    }

    pub(crate) fn record_event(&self, event: Event, cause: &str) {
        if self.is_auxiliary() {
            let unix_ms = self.dispatcher.clock.get_unix_ms();
            self.dispatcher.timeline.lock().record_event(Some(self.id()), event, cause, unix_ms);
        } else {
            self.dispatcher.record_event(Some(self.id()), event, cause);
        }
    }

    pub(crate) fn emit_error(&self, pipeline: &Pipeline, stamp_nanos: Option<u64>, cause: String) {
        if self.get_latest().is_none_or(|latest| latest.sample.cause.as_ref() != Some(&cause)) {
            tracing::warn!("{}: {cause}", self.id());
        }
        self.emit_next(pipeline, stamp_nanos, Status::Error, Some(cause), Reading::None);
    }

    /// Answers a manual request for which the source has no new data.
    pub(crate) fn emit_duplicate(&self, pipeline: &Pipeline) {
        let is_reading = |recent: &&Arc<PublishedSample>| recent.sample.header.status != Status::Disabled;
        let last = self.state.lock().recent_samples.iter().rfind(is_reading).cloned();
        match last.as_ref().map(|last| &*last.sample) {
            Some(Sample { header, cause, reading, .. }) => {
                self.emit_next(
                    pipeline,
                    Some(header.timestamp_nanos),
                    header.status,
                    cause.clone(),
                    reading.clone(),
                );
            }
            None => self.emit_error(pipeline, None, "the source has given no data yet".to_owned()),
        }
    }

    /// Emits the next sample of the sequence. Without `stamp_nanos` it has the stamp of the previous one.
    pub(crate) fn emit_next(
        &self,
        pipeline: &Pipeline,
        stamp_nanos: Option<u64>,
        status: Status,
        cause: Option<String>,
        reading: Reading,
    ) {
        let state = self.state.lock();
        let previous = &state.header;
        let header = previous.next(stamp_nanos.unwrap_or(previous.timestamp_nanos), status);
        let is_duplicate = match &reading {
            Reading::Lidar(frame) => frame.revolution.newest.sequence != header.sequence,
            _ => previous.sequence > 0 && header.timestamp_nanos == previous.timestamp_nanos,
        };
        drop(state);
        self.emit(Sample {
            header,
            cause,
            dropped: pipeline.gap_detector.dropped_by_cause.get_total(),
            dropped_by_cause: pipeline.gap_detector.dropped_by_cause,
            repeats: pipeline.gap_detector.repeats,
            sequence_epoch: pipeline.sequence_epoch,
            is_duplicate,
            arrived_unix_ms: self.dispatcher.clock.get_unix_ms(),
            reading,
        });
    }

    /// The caller holds the `pipeline` lock.
    pub(crate) fn emit(&self, sample: Sample) {
        let published = self.prepare_sample(sample);
        // A new consumer copies `recent_samples` under this lock, so it gets each sample at least once.
        let mut state = self.state.lock();
        state.store_sample(&published);
        self.dispatcher.timeline.lock().record_sample(&published.sample);
        if self.source.options.is_reported() {
            self.dispatcher.report.lock().add_sample((&*published.sample).into());
        }
        self.dispatcher.visit_sinks(|sink| sink.accept_sample(&published));
        self.sample_waker.notify_waiters();
        // Each request gets a sample of its own. Its receiver may have timed out.
        if let Some(request) = state.manual_requests.pop_front() {
            request.send(state.header.clone()).ok();
        }
    }

    pub(crate) fn describe_sample(&self, sample: Arc<Sample>) -> PublishedSample {
        PublishedSample::new(sample, self.get_description(), Arc::clone(&self.source.description.lock()))
    }

    fn prepare_sample(&self, sample: Sample) -> Arc<PublishedSample> {
        let published = self.describe_sample(Arc::new(sample));
        self.dispatcher.visit_sinks(|sink| sink.prepare_sample(&published));
        Arc::new(published)
    }
}
