//! The hub's interface to the application and to the API.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use anyhow::Result;
use lidarscope_core::info::{SensorInfo, SourceInfo};
use lidarscope_core::report::Report;
use lidarscope_core::sample::Sample;
use lidarscope_core::timeline::Timeline;
use lidarscope_core::wire::FieldRequest;
use parking_lot::{Mutex, MutexGuard};

use crate::clock::Clock;
use crate::config::Config;
use crate::dispatcher::{Dispatcher, Sink};
use crate::history::History;
use crate::output::{Output, OutputHandle};
use crate::published::PublishedSample;
use crate::registry::Registry;
use crate::sensor::Sensor;
use crate::source::SourceContext;
use crate::source_state::SourceOptions;
use crate::subscription::{Delivery, Subscription};

pub struct Hub {
    /// Distinguishes a restarted server from the previous one.
    pub started_unix_ms: f64,
    registry: Arc<Registry>,
    history: Mutex<Weak<History>>,
}

impl Hub {
    pub fn new(config: Config, clock: Arc<dyn Clock>) -> Arc<Self> {
        let started_unix_ms = clock.get_unix_ms();
        let registry = Arc::new(Registry::new(Arc::new(Dispatcher::new(clock)), config));
        Arc::new(Self { started_unix_ms, registry, history: Mutex::default() })
    }

    pub fn get_unix_ms(&self) -> f64 {
        self.registry.dispatcher.clock.get_unix_ms()
    }

    /// Lists a source, in place of a stopped one with the same id. Pass the result to [`crate::Source::start`].
    pub fn add_source(&self, options: SourceOptions) -> SourceContext {
        SourceContext { source: self.registry.add_source(options), registry: Arc::clone(&self.registry) }
    }

    /// Returns the context of a listed source, with which a sensor derived from that source's data is registered.
    pub fn find_source_context(&self, source_id: &str) -> Option<SourceContext> {
        let source =
            self.registry.list_sources().into_iter().find(|source| source.options.id == source_id)?;
        Some(SourceContext { source, registry: Arc::clone(&self.registry) })
    }

    /// Unlists a stopped source, and releases the ids of its sensors.
    pub fn remove_source(&self, source_id: &str) {
        self.registry.remove_source(source_id);
    }

    pub fn list_sources(&self) -> Vec<SourceInfo> {
        self.registry.list_sources().iter().map(|source| source.info.lock().clone()).collect()
    }

    /// Ordered by kind (lidars first), source and name.
    pub fn list_sensors(&self) -> Vec<Arc<Sensor>> {
        self.registry.list_sensors()
    }

    pub fn list_sensor_infos(&self) -> Vec<SensorInfo> {
        self.list_sensors().iter().map(|sensor| sensor.get_info()).collect()
    }

    pub fn find_sensor(&self, id: &str) -> Option<Arc<Sensor>> {
        self.registry.find_sensor(id)
    }

    pub fn start_output(&self, output: impl Output) -> Result<OutputHandle> {
        let initial_samples = if output.get_options().starts_with_latest { 1 } else { 0 };
        let handle = OutputHandle::spawn(&self.registry.dispatcher, output)?;
        self.add_sink(&handle.sink, initial_samples);
        Ok(handle)
    }

    /// Subscribes to one sensor or, without `sensor_id`, to all.
    pub fn subscribe(&self, sensor_id: Option<String>, delivery: Delivery) -> Arc<Subscription> {
        let subscription = Arc::new(Subscription::new(&self.registry.dispatcher, sensor_id, delivery));
        self.add_sink(&subscription, if delivery == Delivery::Revolutions { usize::MAX } else { 1 });
        subscription
    }

    /// Sets the further field of a viewer's `subscription`. If there is one, the current revolutions are queued again,
    /// because a file or a stopped lidar has no next sample. Returns whether they were.
    pub fn select_field(&self, subscription: &Subscription, field: Option<FieldRequest>) -> bool {
        let previous = std::mem::replace(&mut *subscription.field.lock(), field.clone());
        let is_new = field.is_some() && field != previous;
        if is_new {
            for sensor in self.list_sensors() {
                let recent_samples = &sensor.state.lock().recent_samples;
                if recent_samples.iter().any(|published| published.sample.lidar().is_some()) {
                    recent_samples.iter().for_each(|published| subscription.accept_revision(published));
                }
            }
        }
        is_new
    }

    /// Frames are kept only while a caller holds the result, because only an open page looks back.
    pub fn retain_history(&self) -> Arc<History> {
        let mut shared = self.history.lock();
        shared.upgrade().unwrap_or_else(|| {
            let history = Arc::new(History::default());
            self.add_sink(&history, 1);
            *shared = Arc::downgrade(&history);
            history
        })
    }

    /// Returns the sample of `sensor` with `sequence`, if the sensor or an open page's history still holds it. Without
    /// `sequence_epoch`, the most recent such sample is returned.
    pub fn find_sample(
        &self,
        sensor: &Sensor,
        sequence: u64,
        sequence_epoch: Option<u32>,
    ) -> Option<Arc<PublishedSample>> {
        let is_match = |sample: &Sample| {
            sample.header.sequence == sequence
                && sequence_epoch.is_none_or(|epoch| epoch == sample.sequence_epoch)
                && *sample.header.sensor_id == *sensor.id()
        };
        let recent =
            sensor.state.lock().recent_samples.iter().rfind(|recent| is_match(&recent.sample)).cloned();
        recent.or_else(|| {
            let history = self.history.lock().upgrade()?;
            Some(Arc::new(sensor.describe_sample(history.find_sample(is_match)?)))
        })
    }

    /// The report on all live sources since the start. It takes time in proportion to their incidents.
    pub fn build_report(&self) -> Report {
        let builder = self.registry.dispatcher.report.lock().clone();
        builder.build()
    }

    /// The sink first gets up to `initial_samples` of each sensor's current revolution.
    fn add_sink(&self, sink: &Arc<impl Sink + 'static>, initial_samples: usize) {
        self.registry.dispatcher.add_sink(sink);
        for sensor in self.list_sensors() {
            let recent_samples = &sensor.state.lock().recent_samples;
            let first_index = recent_samples.len().saturating_sub(initial_samples);
            recent_samples[first_index..].iter().for_each(|published| sink.accept_sample(published));
        }
    }

    /// The counter for [`crate::Queue::new`] that all queues of `output_name` share.
    pub fn get_loss_counter(&self, output_name: &'static str) -> Arc<AtomicU64> {
        self.registry.dispatcher.get_loss_counter(output_name)
    }

    /// Returns the number of items that each output's queues have discarded.
    pub fn list_lost_counts(&self) -> Vec<(&'static str, u64)> {
        let counters = self.registry.dispatcher.lost_counts.lock();
        counters.iter().map(|(name, count)| (*name, count.load(Ordering::Relaxed))).collect()
    }

    /// Do not call a sensor while holding the guard: publishers take the two locks in the opposite order.
    pub fn lock_timeline(&self) -> MutexGuard<'_, Timeline> {
        self.registry.dispatcher.timeline.lock()
    }
}
