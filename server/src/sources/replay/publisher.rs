//! Passes replayed items to the hub: it registers sensors, forwards samples and restores the timeline.

use std::collections::BTreeMap;

use lidarscope_core::description::SensorDescription;
use lidarscope_core::info::{ConnectionState, SensorKind};
use lidarscope_core::lidar::LidarFrame;
use lidarscope_core::sample::Sample;
use lidarscope_core::timeline::LoggedEvent;
use lidarscope_formats::replay::{ReplayItem, UnbinnedFrame};
use lidarscope_hub::{SensorPublisher, SensorRegistration, SourceContext};

/// A badly damaged file has a warning for every frame. The timeline lists them all.
const MAX_WARNINGS: usize = 12;

pub struct ReplayPublisher {
    pub context: SourceContext,
    pub warnings: Vec<String>,
    /// Keyed by the id in the file.
    sensors: BTreeMap<String, ReplaySensor>,
}

struct ReplaySensor {
    publisher: SensorPublisher,
    registration: SensorRegistration,
    /// The map generation of the last frame in the file. `None` after a seek.
    recorded_map_generation: Option<u32>,
    /// Increases when the recorded generation changes, and after a seek.
    map_generation: u32,
}

impl ReplayPublisher {
    pub fn new(context: SourceContext, warnings: Vec<String>) -> Self {
        context.set_connection_state(ConnectionState::Connected, None);
        let mut publisher = Self { context, warnings: Vec::new(), sensors: BTreeMap::new() };
        warnings.into_iter().for_each(|warning| publisher.add_warning(warning));
        publisher
    }

    /// Returns the hub's id of each lidar, by its id in the file.
    pub fn list_lidar_ids(&self) -> BTreeMap<String, String> {
        let lidars = self.sensors.iter().filter(|(_, sensor)| sensor.registration.kind == SensorKind::Lidar);
        lidars.map(|(recorded_id, sensor)| (recorded_id.clone(), sensor.publisher.id().to_owned())).collect()
    }

    pub fn publish_items(&mut self, items: Vec<ReplayItem>) {
        items.into_iter().for_each(|item| self.publish_item(item, None));
    }

    /// Restarts the timeline with the history in `items`, shifted so that it ends at the current time.
    pub fn publish_seek_result(&mut self, items: Vec<ReplayItem>) {
        for sensor in self.sensors.values_mut() {
            sensor.publisher.start_sequence_epoch();
            sensor.recorded_map_generation = None;
        }
        self.context.clear_timeline();
        let end_ms = items.iter().filter_map(ReplayItem::unix_ms).reduce(f64::max).unwrap_or_default();
        let shift_ms = self.context.get_unix_ms() - end_ms;
        for item in items {
            let shifted_ms = item.unix_ms().map(|recorded_ms| recorded_ms + shift_ms);
            self.publish_item(item, shifted_ms);
        }
        self.sensors.values().for_each(|sensor| sensor.publisher.discard_earlier_epoch());
    }

    /// Without `past_unix_ms`, the item is due now.
    fn publish_item(&mut self, item: ReplayItem, past_unix_ms: Option<f64>) {
        let arrived_unix_ms = past_unix_ms.unwrap_or_else(|| self.context.get_unix_ms());
        match item {
            ReplayItem::Sensor(description) => self.register_sensor(*description),
            ReplayItem::Warning(warning) => self.add_warning(warning),
            ReplayItem::Health { sensor_id, reason } => {
                if let Some(sensor) = self.sensors.get_mut(&sensor_id) {
                    sensor.registration.health_reasons = Vec::from_iter(reason);
                    sensor.publisher.update_registration(sensor.registration.clone());
                }
            }
            ReplayItem::Sample(sample) => {
                if let Some(sensor) = self.sensors.get_mut(&*sample.header.sensor_id) {
                    sensor.forward(Sample { arrived_unix_ms, ..*sample });
                }
            }
            ReplayItem::HistorySample(sample) => {
                if let Some(sensor) = self.sensors.get(&*sample.header.sensor_id) {
                    sensor.publisher.record_skipped(Sample { arrived_unix_ms, ..*sample });
                }
            }
            ReplayItem::Event(LoggedEvent { sensor_id, event, cause, .. }) => {
                let id = sensor_id
                    .as_deref()
                    .map(|id| self.sensors.get(id).map_or(id, |sensor| sensor.publisher.id()));
                match past_unix_ms {
                    Some(unix_ms) => self.context.record_skipped_event(id, event, &cause, unix_ms),
                    None => self.context.record_event(id, event, &cause),
                }
            }
        }
    }

    fn register_sensor(&mut self, recorded: SensorDescription) {
        let registration = SensorRegistration {
            vehicle: recorded.vehicle,
            geometry: recorded.geometry,
            scan: recorded.scan,
            configured_rate_hz: recorded.rate_hz,
            body_from_sensor: recorded.body_from_sensor,
            ..SensorRegistration::new(&recorded.id, recorded.kind)
        };
        if let Some(sensor) = self.sensors.get_mut(&recorded.id) {
            sensor.registration = registration.clone();
            return sensor.publisher.update_registration(registration);
        }
        let publisher = self.context.register_sensor(registration.clone());
        let sensor =
            ReplaySensor { publisher, registration, recorded_map_generation: None, map_generation: 0 };
        self.sensors.insert(recorded.id, sensor);
    }

    pub fn add_warning(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
            self.context.set_warnings(self.warnings.clone());
        }
    }
}

impl ReplaySensor {
    fn forward(&mut self, sample: Sample<UnbinnedFrame>) {
        if let Some(frame) = sample.lidar()
            && self.recorded_map_generation.replace(frame.map_generation) != Some(frame.map_generation)
        {
            self.map_generation = self.map_generation.wrapping_add(1);
        }
        self.publisher.forward(sample, |frame, sensor| {
            Ok(LidarFrame { map_generation: self.map_generation, ..frame.bin(sensor.scan, sensor.geometry)? })
        });
    }
}
