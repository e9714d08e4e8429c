//! Publishes the topics of a recording on a bus, for the Foxglove clients that `http::foxglove` serves.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use lidarscope_formats::recording::log;
use lidarscope_formats::ros::Encoding;
use lidarscope_formats::ros::mapping::{CloudTopics, Mapping, TfRoot};
use lidarscope_hub::{Hub, Item, LIVE_QUEUE_POLICY, Output, OutputHandle, OutputOptions};

use super::simulation_clock::SimulationClock;
use super::topic_bus::TopicBus;

const OUTPUT_NAME: &str = "foxglove";

/// Holds a second of small messages, and no backlog of large clouds.
const MAX_BACKLOG_BYTES: usize = 512 << 10;

/// Dropping it stops the output.
pub struct FoxgloveBridge {
    pub bus: Arc<TopicBus>,
    clock_nanos: Arc<AtomicU64>,
    _output: OutputHandle,
}

impl FoxgloveBridge {
    pub fn start(hub: &Arc<Hub>) -> anyhow::Result<Self> {
        let bus =
            Arc::new(TopicBus::new(Encoding::Cdr, MAX_BACKLOG_BYTES, hub.get_loss_counter(OUTPUT_NAME)));
        let clock_nanos = Arc::default();
        let output = hub.start_output(FoxgloveOutput {
            hub: Arc::clone(hub),
            bus: Arc::clone(&bus),
            mapping: Mapping::new(CloudTopics::Revolution, TfRoot::Map, HashMap::new()),
            clock: SimulationClock::default(),
            clock_nanos: Arc::clone(&clock_nanos),
        })?;
        Ok(Self { bus, clock_nanos, _output: output })
    }

    pub fn get_clock_nanos(&self) -> u64 {
        self.clock_nanos.load(Ordering::Relaxed)
    }
}

struct FoxgloveOutput {
    hub: Arc<Hub>,
    bus: Arc<TopicBus>,
    mapping: Mapping,
    clock: SimulationClock,
    clock_nanos: Arc<AtomicU64>,
}

impl Output for FoxgloveOutput {
    fn get_options(&self) -> OutputOptions {
        OutputOptions::new(OUTPUT_NAME, LIVE_QUEUE_POLICY)
    }

    fn write(&mut self, item: Item) -> anyhow::Result<()> {
        match item {
            Item::Sample(published) => {
                if let Some(stamp) = self.clock.observe(&published) {
                    self.clock_nanos.store(self.clock.now.nanos, Ordering::Relaxed);
                    for mut message in self.mapping.map_sample(&published.sensor, &published.sample, stamp) {
                        // A panel that is opened on a paused source must not stay empty.
                        message.latched = true;
                        self.bus.publish(message, published.sample.size_bytes());
                    }
                }
                self.bus.publish(log::build_sample_message(&published.sample, |_| None), 0);
            }
            Item::Event(event) => self.bus.publish(log::build_event_message(event), 0),
            Item::Overflow(_) | Item::SensorRemoved(_) => {}
        }
        Ok(())
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        for sensor in self.hub.list_sensors().iter().filter(|sensor| !sensor.is_auxiliary()) {
            self.bus.publish(log::build_description_message(&sensor.get_description()), 0);
        }
        Ok(())
    }
}
