//! The sample queue of one WebSocket client. A client that lags gets the newest samples and a sequence gap.

use std::sync::Arc;
use std::time::Duration;

use lidarscope_core::sample::{Reading, Sample};
use lidarscope_core::wire::FieldRequest;
use parking_lot::Mutex;

use crate::dispatcher::{Dispatcher, Sink};
use crate::published::{Encoding, PublishedSample};
use crate::queue::{Queue, QueueItem, QueuePolicy};
use crate::sensor::Sensor;

/// A short delay loses nothing. Delivering a larger backlog would only show stale data.
pub const LIVE_QUEUE_POLICY: QueuePolicy =
    QueuePolicy::Latest { max_age: Duration::from_secs(1), max_bytes: 1_500_000 };

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    /// Each sample once, starting with the latest.
    Samples,
    /// For a viewer, which assembles a revolution from slices: every slice of the current revolution, and the
    /// latest sample again whenever it is binned with new settings.
    Revolutions,
}

struct QueuedSample(Arc<PublishedSample>, Delivery);

/// Whether a consumer that has `newer` has no use for `older`, as after a seek or a change of scan settings.
pub(crate) fn is_superseded(older: &Sample, newer: &Sample) -> bool {
    older.sequence_epoch != newer.sequence_epoch || older.header.sequence >= newer.header.sequence
}

impl QueueItem for QueuedSample {
    type Key = Arc<str>;

    fn get_key(&self) -> Arc<str> {
        Arc::clone(&self.0.sample.header.sensor_id)
    }

    fn get_size_bytes(&self) -> usize {
        self.0.sample.size_bytes()
    }

    fn get_unix_ms(&self) -> f64 {
        self.0.sample.arrived_unix_ms
    }

    fn supersedes(&self, older: &Self) -> bool {
        is_superseded(&older.0.sample, &self.0.sample)
    }

    fn depends_on(&self, older: &Self) -> bool {
        let frame = self.0.sample.lidar().filter(|_| self.1 == Delivery::Revolutions);
        frame.is_some_and(|frame| older.0.sample.header.sequence >= frame.revolution.first_sequence())
    }
}

pub struct Subscription {
    /// `None` subscribes to all sensors.
    sensor_id: Option<String>,
    delivery: Delivery,
    queue: Queue<QueuedSample>,
    /// The further field that the viewer has selected.
    pub(crate) field: Mutex<Option<FieldRequest>>,
}

impl Subscription {
    pub(crate) fn new(dispatcher: &Dispatcher, sensor_id: Option<String>, delivery: Delivery) -> Self {
        let queue = Queue::new(LIVE_QUEUE_POLICY, dispatcher.get_loss_counter("ws"));
        Self { sensor_id, delivery, queue, field: Mutex::default() }
    }

    pub fn get_field(&self) -> Option<FieldRequest> {
        self.field.lock().clone()
    }

    /// Returns when [`Self::take_backlog`] may have a result.
    pub async fn wait_for_samples(&self) {
        self.queue.wait_for_push().await;
    }

    /// Removes up to `max_count` samples of the sensor that has waited longest among those whose id `is_ready` accepts.
    pub fn take_backlog(
        &self,
        is_ready: impl Fn(&str) -> bool,
        max_count: usize,
    ) -> Option<Vec<Arc<PublishedSample>>> {
        Some(self.queue.pop_lane(|id| is_ready(id), max_count)?.into_iter().map(|queued| queued.0).collect())
    }

    /// Queues the latest sample of `sensor` again, as for a viewer that needs it in another encoding.
    pub fn repeat_latest(&self, sensor: &Sensor) {
        // Under this lock, no newer sample can be queued first.
        let state = sensor.state.lock();
        state.recent_samples.last().into_iter().for_each(|latest| self.accept_sample(latest));
    }

    fn includes(&self, sample: &Sample) -> bool {
        self.sensor_id.as_deref().is_none_or(|id| *id == *sample.header.sensor_id)
    }
}

impl Sink for Subscription {
    /// Encodes while the points are still in the CPU cache. All viewers of one field share the result.
    fn prepare_sample(&self, published: &PublishedSample) {
        let sample = &published.sample;
        if self.delivery == Delivery::Revolutions && sample.lidar().is_some() && self.includes(sample) {
            published.encode_with_field(Encoding::Binary, self.get_field().as_ref());
        }
    }

    fn accept_sample(&self, published: &Arc<PublishedSample>) {
        if !self.includes(&published.sample) {
            return;
        }
        // A viewer of all sensors gets poses with its next cloud or state message, which saves most wake-ups.
        let is_deferred = self.delivery == Delivery::Revolutions
            && self.sensor_id.is_none()
            && matches!(published.sample.reading, Reading::Odometry(_) | Reading::Imu(_));
        let queued = QueuedSample(Arc::clone(published), self.delivery);
        if is_deferred { self.queue.push_without_waking(queued) } else { self.queue.push(queued) }
    }

    fn accept_revision(&self, published: &Arc<PublishedSample>) {
        if self.delivery == Delivery::Revolutions {
            self.accept_sample(published);
        }
    }
}
