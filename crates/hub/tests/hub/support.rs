use std::sync::{Arc, mpsc};

use glam::Vec3;
use lidarscope_core::cloud::Cloud;
use lidarscope_core::frames::Transform;
use lidarscope_core::info::{SensorKind, SourceKind};
use lidarscope_hub::{
    Config, Hub, Item, ManualClock, Measurement, Output, OutputHandle, OutputOptions, Payload, QueuePolicy,
    SensorPublisher, SensorRegistration, SourceContext, SourceOptions,
};

pub const UNBOUNDED: QueuePolicy = QueuePolicy::Lossless { max_bytes: 1 << 30 };

pub fn create_hub() -> (Arc<Hub>, Arc<ManualClock>) {
    let clock = Arc::new(ManualClock::default());
    (Hub::new(Config::default(), clock.clone()), clock)
}

pub fn make_source_options(id: &str) -> SourceOptions {
    SourceOptions::new(id, SourceKind::Live, id)
}

pub fn register_lidar(source: &SourceContext, name: &str) -> SensorPublisher {
    source.register_sensor(SensorRegistration::new(name, SensorKind::Lidar))
}

/// Publishes the slice of period number `index`, and returns its cloud of 120,000 bytes.
pub fn publish_slice(publisher: &SensorPublisher, index: u64) -> Arc<Cloud> {
    let cloud = Arc::new(Cloud::from_points(vec![Vec3::X; 10_000]));
    let payload = Payload::Cloud { world_from_sensor: Transform::IDENTITY, cloud: Arc::clone(&cloud) };
    publisher.publish(Measurement { stamp_nanos: index * 100_000_000, payload });
    cloud
}

pub fn format_items(items: &[Item]) -> Vec<String> {
    let format_item = |item: &Item| match item {
        Item::Sample(published) => format!("{} {}", published.sensor.id, published.sample.header.sequence),
        Item::Event(event) => format!("{:?}", event.event),
        Item::SensorRemoved(id) => format!("removed {id}"),
        Item::Overflow(count) => format!("overflow {count}"),
    };
    items.iter().map(format_item).collect()
}

/// An output that takes nothing from its queue before [`Self::collect_items`].
pub struct StalledOutput {
    /// Declared first, so that a failing test resumes the output before it joins the thread.
    resume_sender: mpsc::Sender<()>,
    handle: OutputHandle,
    item_receiver: mpsc::Receiver<Item>,
}

struct Collector {
    queue_policy: QueuePolicy,
    /// Reports the first flush, which then blocks on the receiver.
    stall: Option<(mpsc::Sender<()>, mpsc::Receiver<()>)>,
    item_sender: mpsc::Sender<Item>,
}

impl StalledOutput {
    pub fn start(hub: &Hub, queue_policy: QueuePolicy) -> Self {
        let ((stall_sender, stall_receiver), (resume_sender, resume_receiver)) =
            (mpsc::channel(), mpsc::channel());
        let (item_sender, item_receiver) = mpsc::channel();
        let collector = Collector { queue_policy, stall: Some((stall_sender, resume_receiver)), item_sender };
        let handle = hub.start_output(collector).unwrap();
        stall_receiver.recv().unwrap();
        Self { resume_sender, handle, item_receiver }
    }

    /// Resumes and stops the output, and returns what it has written.
    pub fn collect_items(self) -> Vec<Item> {
        drop(self.resume_sender);
        self.handle.stop().unwrap();
        self.item_receiver.iter().collect()
    }
}

impl Output for Collector {
    fn get_options(&self) -> OutputOptions {
        OutputOptions::new("test", self.queue_policy)
    }

    fn write(&mut self, item: Item) -> anyhow::Result<()> {
        self.item_sender.send(item).ok();
        Ok(())
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        if let Some((stall_sender, resume_receiver)) = self.stall.take() {
            stall_sender.send(())?;
            resume_receiver.recv().ok();
        }
        Ok(())
    }
}
