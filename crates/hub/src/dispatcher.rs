//! Passes each sample and event to the timeline and to every sink.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use lidarscope_core::report::ReportBuilder;
use lidarscope_core::timeline::{Event, LoggedEvent, Timeline};
use parking_lot::Mutex;

use crate::clock::Clock;
use crate::published::PublishedSample;

/// A consumer's entry point. It runs on the source's thread, so it must not block or call the hub.
pub(crate) trait Sink: Send + Sync {
    /// Runs before [`Self::accept_sample`] and outside the locks that I/O threads take, so it may encode.
    fn prepare_sample(&self, _published: &PublishedSample) {}

    fn accept_sample(&self, published: &Arc<PublishedSample>);

    /// `published` is the latest sample, binned again with new settings.
    fn accept_revision(&self, _published: &Arc<PublishedSample>) {}

    fn accept_event(&self, _event: &LoggedEvent) {}

    fn remove_sensor(&self, _sensor_id: &str) {}
}

pub(crate) struct Dispatcher {
    pub clock: Arc<dyn Clock>,
    pub timeline: Mutex<Timeline>,
    pub report: Mutex<ReportBuilder>,
    /// The items that queues have discarded, by output name.
    pub lost_counts: Mutex<BTreeMap<&'static str, Arc<AtomicU64>>>,
    sinks: Mutex<Arc<[Weak<dyn Sink>]>>,
    last_sequence_epoch: AtomicU32,
}

impl Dispatcher {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        let (timeline, report, lost_counts, sinks, last_sequence_epoch) = Default::default();
        Self { clock, timeline, report, lost_counts, sinks, last_sequence_epoch }
    }

    /// The sink stays registered until it is dropped.
    pub fn add_sink(&self, sink: &Arc<impl Sink + 'static>) {
        let mut sinks = self.sinks.lock();
        let live_sinks = sinks.iter().filter(|sink| sink.strong_count() > 0);
        *sinks = live_sinks.cloned().chain([Arc::downgrade(sink) as _]).collect();
    }

    /// Releases the list before calling `visit`, so that one sensor's encoding does not delay another sensor.
    pub fn visit_sinks(&self, visit: impl Fn(&dyn Sink)) {
        let sinks = Arc::clone(&self.sinks.lock());
        sinks.iter().filter_map(Weak::upgrade).for_each(|sink| visit(&*sink));
    }

    /// An event without a `sensor_id` applies to all sensors.
    pub fn record_event(&self, sensor_id: Option<&str>, event: Event, cause: &str) {
        let unix_ms = self.clock.get_unix_ms();
        self.timeline.lock().record_event(sensor_id, event, cause, unix_ms);
        self.report.lock().add_event(sensor_id, event);
        let event =
            LoggedEvent { sensor_id: sensor_id.map(str::to_owned), event, cause: cause.to_owned(), unix_ms };
        self.visit_sinks(|sink| sink.accept_event(&event));
    }

    pub fn get_loss_counter(&self, output_name: &'static str) -> Arc<AtomicU64> {
        Arc::clone(self.lost_counts.lock().entry(output_name).or_default())
    }

    /// Epochs are unique in the hub, so a client does not confuse a sensor with an earlier one of the same id.
    pub fn allocate_sequence_epoch(&self) -> u32 {
        self.last_sequence_epoch.fetch_add(1, Ordering::Relaxed).wrapping_add(1)
    }
}
