//! Publishes samples through the shared ROS mapping, and adds the clock, aliases, remappings and diagnostics.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use lidarscope_core::health::HealthLevel;
use lidarscope_core::info::{SensorInfo, SensorKind, SourceKind};
use lidarscope_formats::ros::mapping::{CloudTopics, Mapping, TopicMessage};
use lidarscope_formats::ros::msg::{self, Time};
use lidarscope_hub::{Hub, Item, LIVE_QUEUE_POLICY, Output, OutputOptions, PublishedSample};

use super::node::Node;
use super::options::Ros1Options;
use super::wall_time::WallTimeConverter;
use crate::outputs::simulation_clock::SimulationClock;

pub const OUTPUT_NAME: &str = "ros1";

/// The first lidar's topics with these suffixes are also published at the root.
const ALIASED_SUFFIXES: [&str; 2] = ["/scan", "/pointcloud"];

/// A source whose speed differs from 1 by more than this causes a warning, unless ROS uses simulation time.
const MAX_SPEED_DEVIATION: f64 = 0.05;

// The levels of DiagnosticStatus.
const OK: u8 = 0;
const WARN: u8 = 1;
const ERROR: u8 = 2;

pub struct Ros1Output {
    hub: Arc<Hub>,
    node: Arc<Node>,
    mapping: Mapping,
    topic_remappings: HashMap<String, String>,
    clock: SimulationClock,
    /// By source index.
    wall_time_converters: HashMap<usize, WallTimeConverter>,
    has_warned_of_speed: bool,
    /// A file may have one frame, or be paused, so a late subscriber gets its latest message.
    latches_all: bool,
    diagnostics_sequence: u32,
}

impl Ros1Output {
    pub fn new(hub: &Arc<Hub>, node: &Arc<Node>, options: &Ros1Options) -> Self {
        let (topic_remappings, frame_remappings) =
            options.remappings.iter().cloned().partition(|(from, _)| from.starts_with('/'));
        Self {
            hub: Arc::clone(hub),
            node: Arc::clone(node),
            mapping: Mapping::new(CloudTopics::All, options.tf_root.into(), frame_remappings),
            topic_remappings,
            clock: SimulationClock::default(),
            wall_time_converters: HashMap::new(),
            has_warned_of_speed: false,
            latches_all: false,
            diagnostics_sequence: 0,
        }
    }

    fn uses_sim_time(&self) -> bool {
        self.node.uses_sim_time.load(Ordering::Relaxed)
    }

    fn publish(&self, mut message: TopicMessage, sample_bytes: usize) {
        if let Some(name) = self.topic_remappings.get(&message.topic) {
            message.topic.clone_from(name);
        }
        message.latched |= self.latches_all;
        self.node.bus.publish(message, sample_bytes);
    }

    fn publish_clock(&self) {
        let clock = self.clock.now;
        if self.uses_sim_time() && clock.nanos > 0 {
            self.publish(TopicMessage::new("/clock", move || msg::Clock { clock }), 0);
        }
    }

    fn publish_sample(&mut self, published: &PublishedSample) {
        let PublishedSample { sample, sensor, source, .. } = published;
        self.latches_all = source.options.kind == SourceKind::Files;
        let previous_time = self.clock.now;
        let Some(simulation_stamp) = self.clock.observe(published) else { return };
        if self.clock.now != previous_time {
            self.publish_clock();
        }
        let stamp =
            if self.uses_sim_time() { simulation_stamp } else { self.convert_to_wall_time(published) };
        let is_first_lidar = sample.lidar().is_some()
            && self.hub.list_sensors().first().is_some_and(|first| first.id() == sensor.id);
        for message in self.mapping.map_sample(sensor, sample, stamp) {
            // An alias is omitted if the user has remapped another topic to it.
            let alias = message.topic.strip_prefix(&sensor.topic_namespace).filter(|suffix| {
                is_first_lidar
                    && ALIASED_SUFFIXES.contains(suffix)
                    && !self.topic_remappings.values().any(|to| to == suffix)
            });
            if let Some(alias) = alias {
                let mut aliased = message.clone();
                aliased.topic = alias.to_owned();
                self.publish(aliased, sample.size_bytes());
            }
            self.publish(message, sample.size_bytes());
        }
    }

    fn convert_to_wall_time(&mut self, published: &PublishedSample) -> Time {
        let converter = self.wall_time_converters.entry(published.source.index).or_default();
        let nanos = converter.convert_stamp(&published.sample);
        if let Some(speed) = converter.get_speed().filter(|speed| (speed - 1.0).abs() > MAX_SPEED_DEVIATION)
            && !std::mem::replace(&mut self.has_warned_of_speed, true)
        {
            tracing::warn!(
                "{} runs at {speed:.2} times real time, so velocities disagree with the wall-time stamps of ROS \
                 messages; run `rosparam set /use_sim_time true` before the other nodes start",
                published.source.options.name
            );
        }
        Time { nanos }
    }

    fn diagnose_sensor(sensor: SensorInfo) -> msg::DiagnosticStatus {
        let status = sensor.header.status;
        let (level, message) = match sensor.health.level {
            HealthLevel::Ok if !sensor.enabled || !sensor.running => (OK, "switched off".to_owned()),
            HealthLevel::Ok => (OK, "ok".to_owned()),
            HealthLevel::Warning => (WARN, sensor.health.format_reasons()),
            HealthLevel::Error => (ERROR, sensor.health.format_reasons()),
        };
        let mut values = vec![
            ("status", status.name().to_owned()),
            ("rate_hz", format!("{:.2}", sensor.rate_hz)),
            ("dropped", sensor.dropped.to_string()),
            ("repeats", sensor.repeats.to_string()),
            ("sequence", sensor.header.sequence.to_string()),
        ];
        values.extend((sensor.kind == SensorKind::Lidar).then(|| ("points", sensor.points.to_string())));
        values.extend(sensor.cause.map(|cause| ("cause", cause)));
        msg::DiagnosticStatus {
            level: msg::Byte(level),
            name: format!("lidarscope: {}", sensor.id),
            message,
            hardware_id: sensor.id,
            values: values
                .into_iter()
                .map(|(key, value)| msg::KeyValue { key: key.to_owned(), value })
                .collect(),
        }
    }
}

fn to_wall_time(unix_ms: f64) -> Time {
    Time { nanos: (unix_ms * 1e6) as u64 }
}

impl Output for Ros1Output {
    fn get_options(&self) -> OutputOptions {
        OutputOptions::new(OUTPUT_NAME, LIVE_QUEUE_POLICY)
    }

    fn write(&mut self, item: Item) -> anyhow::Result<()> {
        if let Item::Sample(published) = item {
            self.publish_sample(&published);
        }
        Ok(())
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        // A node that starts while the simulator is paused would otherwise wait at time zero.
        self.publish_clock();
        self.diagnostics_sequence = self.diagnostics_sequence.wrapping_add(1);
        let stamp = if self.uses_sim_time() { self.clock.now } else { to_wall_time(self.hub.get_unix_ms()) };
        let header =
            msg::Header { seq: msg::Seq(Some(self.diagnostics_sequence)), stamp, frame_id: String::new() };
        let status = self.hub.list_sensor_infos().into_iter().map(Self::diagnose_sensor).collect();
        let diagnostics = msg::DiagnosticArray { header, status };
        self.publish(TopicMessage::new("/diagnostics", move || diagnostics.clone()), 0);
        Ok(())
    }
}
