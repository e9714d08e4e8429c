//! Follows a dashboard's state messages, and derives what has failed since the first one.

use std::collections::{BTreeMap, BTreeSet};

use lidarscope_core::header::Status;
use lidarscope_core::health::HealthReason;
use lidarscope_core::info::{ConnectionState, SensorInfo, SensorKind, SourceInfo};
use lidarscope_core::timeline::{Entry, Event, Kind};
use lidarscope_core::wire::State;

use super::limits::{Condition, Limits};

/// A lidar's rate and points are compared with their limits after this many samples, or at the end.
const MIN_SAMPLE_COUNT: u64 = 10;

pub struct Monitor {
    pub sources: Vec<SourceInfo>,
    /// The watched sensors, including those that are no longer listed.
    pub sensors: BTreeMap<String, WatchedSensor>,
    /// Empty to watch all sensors.
    requested_ids: Vec<String>,
    limits: Limits,
    listed_sensors: Vec<SensorInfo>,
    /// By the server's clock. `None` before the first state.
    started_unix_ms: Option<f64>,
    /// Outages, and the statuses and health reasons that fail.
    incidents: BTreeSet<String>,
}

pub struct WatchedSensor {
    pub info: SensorInfo,
    initial_sequence: u64,
    initial_dropped: u64,
    has_valid_sample: bool,
}

impl WatchedSensor {
    pub fn count_samples(&self) -> u64 {
        self.info.header.sequence.saturating_sub(self.initial_sequence)
    }

    pub fn count_dropped(&self) -> u64 {
        self.info.dropped.saturating_sub(self.initial_dropped)
    }

    fn is_running_lidar(&self) -> bool {
        self.info.kind == SensorKind::Lidar && self.info.running && self.info.enabled
    }
}

impl Monitor {
    pub fn new(requested_ids: &[String], limits: Limits) -> Self {
        let (sources, sensors, listed_sensors, incidents) = Default::default();
        Self {
            sources,
            sensors,
            requested_ids: requested_ids.to_vec(),
            limits,
            listed_sensors,
            started_unix_ms: None,
            incidents,
        }
    }

    /// Counts start at the first state. A sensor that appears later is counted from its first sample.
    pub fn update(&mut self, state: State) {
        let is_first = self.started_unix_ms.is_none();
        let started_unix_ms = *self.started_unix_ms.get_or_insert(state.now_unix_ms);
        state.sensor_changes.apply(&mut self.listed_sensors);
        self.sources = state.sources;
        for info in self.listed_sensors.clone() {
            if self.requested_ids.is_empty() || self.requested_ids.contains(&info.id) {
                self.update_sensor(info, is_first);
            }
        }
        for entry in state.entries.iter().filter(|entry| entry.last.unix_ms > started_unix_ms) {
            self.incidents.extend(self.describe_incident(entry));
        }
    }

    fn update_sensor(&mut self, info: SensorInfo, is_first: bool) {
        let sensor = self.sensors.entry(info.id.clone()).or_insert_with(|| WatchedSensor {
            initial_sequence: if is_first { info.header.sequence } else { 0 },
            initial_dropped: if is_first { info.dropped } else { 0 },
            info: info.clone(),
            has_valid_sample: false,
        });
        sensor.info = info;
        sensor.has_valid_sample |= sensor.info.header.valid && sensor.count_samples() > 0;
        for &reason in &sensor.info.health.reasons {
            let is_fatal = self.limits.fail_on.contains(&Condition::Reason(reason))
                || reason == HealthReason::Silent && sensor.is_running_lidar();
            // A sensor is `dropping` for some seconds after a drop, which may have preceded the first state.
            if is_fatal && (reason != HealthReason::Dropping || sensor.count_dropped() > 0) {
                self.incidents.insert(format!(
                    "{} {} ({})",
                    sensor.info.id,
                    reason.describe(),
                    reason.name()
                ));
            }
        }
    }

    fn describe_incident(&self, entry: &Entry) -> Option<String> {
        let subject = match &entry.sensor_id {
            Some(id) => self.sensors.get_key_value(id)?.0,
            None => &self.sources.first()?.name,
        };
        match entry.kind {
            Kind::Event(Event::Disconnected) => Some(format!("{subject} had an outage: {}", entry.cause)),
            Kind::Samples(Status::Error) => Some(format!("{subject} gave an error sample: {}", entry.cause)),
            Kind::Samples(status) if self.limits.fail_on.contains(&Condition::Status(status)) => {
                Some(format!("{subject} gave a sample with the status {}", status.name()))
            }
            _ => None,
        }
    }

    /// `is_over` adds the failures that can be established only at the end.
    pub fn list_failures(&self, is_over: bool) -> Vec<String> {
        let mut failures = Vec::from_iter(self.incidents.iter().cloned());
        for (id, sensor) in &self.sensors {
            if let Some(limit) = self.limits.max_dropped.filter(|&limit| sensor.count_dropped() > limit) {
                failures
                    .push(format!("{id} dropped {} samples; the limit is {limit}", sensor.count_dropped()));
            }
            if sensor.is_running_lidar() && (is_over || sensor.count_samples() >= MIN_SAMPLE_COUNT) {
                let SensorInfo { rate_hz, speed, points, header, .. } = &sensor.info;
                // The rate is unknown just after a pause, and while a lidar is silent.
                if let Some(limit) = self.limits.min_rate.filter(|limit| rate_hz < limit && speed.is_some()) {
                    failures.push(format!("{id} runs at {rate_hz:.2} Hz; the minimum is {limit}"));
                }
                if let Some(limit) = self.limits.min_points.filter(|limit| points < limit && header.valid) {
                    failures.push(format!("{id} has {points} points; the minimum is {limit}"));
                }
            }
            if is_over && sensor.is_running_lidar() && !sensor.has_valid_sample {
                failures.push(format!("{id} gave no valid sample"));
            }
        }
        if is_over {
            let unknown_ids = self.requested_ids.iter().filter(|id| !self.sensors.contains_key(*id));
            failures.extend(unknown_ids.map(|id| format!("there is no sensor {id}")));
            failures.extend(self.sensors.is_empty().then(|| "the dashboard has no sensors".to_owned()));
            // Such a source has no sensors that could fail.
            let waiting = self.sources.iter().filter(|source| source.link == ConnectionState::Waiting);
            failures.extend(
                waiting
                    .filter(|_| self.requested_ids.is_empty())
                    .map(|source| format!("{} never answered", source.name)),
            );
        }
        failures
    }
}
