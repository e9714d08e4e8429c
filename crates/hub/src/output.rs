//! A consumer of samples and events that runs on its own thread, behind its own queue.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use lidarscope_core::timeline::{Event, LoggedEvent};

use crate::dispatcher::{Dispatcher, Sink};
use crate::published::PublishedSample;
use crate::queue::{Dequeued, Queue, QueueItem, QueuePolicy};
use crate::service::{ServiceHandle, catch_panic};
use crate::subscription::is_superseded;

/// An error or a panic in [`Self::write`] or [`Self::flush`] is logged and recorded as a `fault` event, and the
/// output continues with the next item.
pub trait Output: Send + 'static {
    fn get_options(&self) -> OutputOptions;

    fn write(&mut self, item: Item) -> Result<()>;

    /// Runs at the start, and then every [`OutputOptions::flush_interval`].
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Runs after the last item. Its result is that of [`OutputHandle::stop`].
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OutputOptions {
    /// Names the thread and the loss counter.
    pub name: &'static str,
    pub queue_policy: QueuePolicy,
    pub flush_interval: Duration,
    /// Whether the output first gets the latest sample of each sensor.
    pub starts_with_latest: bool,
    /// See [`crate::SourceOptions::is_auxiliary`].
    pub includes_auxiliary: bool,
}

impl OutputOptions {
    pub fn new(name: &'static str, queue_policy: QueuePolicy) -> Self {
        let flush_interval = Duration::from_secs(1);
        Self { name, queue_policy, flush_interval, starts_with_latest: true, includes_auxiliary: false }
    }
}

#[derive(Debug)]
pub enum Item {
    Sample(Arc<PublishedSample>),
    Event(LoggedEvent),
    /// The sensor with this id has been unlisted.
    SensorRemoved(String),
    /// A lossless queue was full, and rejected this many items at this position.
    Overflow(u64),
}

enum QueuedItem {
    Sample(Arc<PublishedSample>),
    Event(LoggedEvent),
    SensorRemoved(String),
    /// The consumer drops the sender, which tells the producer that all earlier items have been written.
    Barrier(#[expect(dead_code, reason = "it is only dropped")] mpsc::Sender<()>),
}

impl QueueItem for QueuedItem {
    /// The sensor id of a sample. All other items share the key `None`.
    type Key = Option<Arc<str>>;

    fn get_key(&self) -> Self::Key {
        if let Self::Sample(published) = self {
            Some(Arc::clone(&published.sample.header.sensor_id))
        } else {
            None
        }
    }

    fn get_size_bytes(&self) -> usize {
        match self {
            Self::Sample(published) => published.sample.size_bytes(),
            Self::Event(event) => event.cause.len(),
            Self::SensorRemoved(_) | Self::Barrier(_) => 0,
        }
    }

    fn get_unix_ms(&self) -> f64 {
        match self {
            Self::Sample(published) => published.sample.arrived_unix_ms,
            Self::Event(event) => event.unix_ms,
            // These neither expire nor make other items expire.
            Self::SensorRemoved(_) | Self::Barrier(_) => f64::NAN,
        }
    }

    fn supersedes(&self, older: &Self) -> bool {
        matches!((older, self), (Self::Sample(older), Self::Sample(newer)) if is_superseded(&older.sample, &newer.sample))
    }

    fn has_priority(&self) -> bool {
        !matches!(self, Self::Sample(_))
    }
}

pub(crate) struct OutputQueue {
    options: OutputOptions,
    queue: Queue<QueuedItem>,
}

impl Sink for OutputQueue {
    fn accept_sample(&self, published: &Arc<PublishedSample>) {
        if self.options.includes_auxiliary || !published.source.options.is_auxiliary {
            self.queue.push(QueuedItem::Sample(Arc::clone(published)));
        }
    }

    fn accept_event(&self, event: &LoggedEvent) {
        self.queue.push(QueuedItem::Event(event.clone()));
    }

    fn remove_sensor(&self, sensor_id: &str) {
        self.queue.push(QueuedItem::SensorRemoved(sensor_id.to_owned()));
    }
}

/// Dropping the handle stops the output too, but discards the result.
pub struct OutputHandle {
    pub(crate) sink: Arc<OutputQueue>,
    service: ServiceHandle,
}

impl OutputHandle {
    pub(crate) fn spawn(dispatcher: &Arc<Dispatcher>, output: impl Output) -> Result<Self> {
        let options = output.get_options();
        let queue = Queue::new(options.queue_policy, dispatcher.get_loss_counter(options.name));
        let sink = Arc::new(OutputQueue { options, queue });
        let (consumed, closed, dispatcher) = (Arc::clone(&sink), Arc::clone(&sink), Arc::clone(dispatcher));
        let work = move || run_output(output, &consumed, &dispatcher);
        Ok(Self { sink, service: ServiceHandle::spawn(options.name, work, move || closed.queue.close())? })
    }

    /// Returns a function that gives the number of items that the output's queue has discarded.
    pub fn watch_lost_count(&self) -> impl Fn() -> u64 + Send + Sync + use<> {
        let sink = Arc::clone(&self.sink);
        move || sink.queue.get_lost_count()
    }

    /// Blocks until the output has written all items that were queued before the call.
    pub fn wait_until_written(&self) {
        let (sender, receiver) = mpsc::channel();
        self.sink.queue.push(QueuedItem::Barrier(sender));
        receiver.recv().ok();
    }

    /// Writes the queued items, and closes the output.
    pub fn stop(self) -> Result<()> {
        self.service.stop()
    }
}

fn run_output(mut output: impl Output, sink: &OutputQueue, dispatcher: &Dispatcher) -> Result<()> {
    let OutputQueue { options, queue } = sink;
    let mut last_error = String::new();
    // An error is reported once, because writing its `fault` event may fail in the same way.
    let mut report_error = |result: Result<Result<()>>| {
        let Err(error) = result.flatten() else { return };
        let message = format!("{}: {error:#}", options.name);
        if message != last_error {
            tracing::error!("{message}");
            dispatcher.record_event(None, Event::Fault, &message);
            last_error = message;
        }
    };
    let mut flush_deadline = Instant::now();
    while !queue.is_closed_and_empty() {
        if let Some(entry) = queue.pop_until(flush_deadline) {
            let item = match entry {
                Dequeued::Item(QueuedItem::Sample(published)) => Item::Sample(published),
                Dequeued::Item(QueuedItem::Event(event)) => Item::Event(event),
                Dequeued::Item(QueuedItem::SensorRemoved(sensor_id)) => Item::SensorRemoved(sensor_id),
                Dequeued::Item(QueuedItem::Barrier(_)) => continue,
                Dequeued::Overflow(count) => Item::Overflow(count),
            };
            report_error(catch_panic(|| output.write(item)));
        }
        if Instant::now() >= flush_deadline {
            flush_deadline = Instant::now() + options.flush_interval;
            report_error(catch_panic(|| output.flush()));
        }
    }
    output.close()
}
