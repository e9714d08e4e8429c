//! Replays a native recording from its log topic, which reproduces the recorded headers, counts and events.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lidarscope_core::cloud::Cloud;
use lidarscope_core::description::SensorDescription;
use lidarscope_core::report::SampleSummary;
use lidarscope_core::revolution::{Revolution, Slice};
use lidarscope_core::timeline::{Event, LoggedEvent};
use serde::de::DeserializeOwned;

use super::cloud_lookup::{MAX_COPY_JITTER_NANOS, find_cloud_message, is_empty_cloud, read_recorded_scan};
use super::item::{ReplayItem, UnbinnedFrame, emit_error_sample};
use super::reader::{GapScanProgress, HISTORY_NANOS, ReplayReader, ScannedItem};
use super::sensor_ids::SensorIds;
use crate::error::{Result, invalid};
use crate::recording::schema_v1::{self, LogEntry};
use crate::recording::{Recording, TopicContent};
use crate::ros::{SampleType, msg};

/// Limits the time that a seek spends on restoring history. Log entries are interleaved with the clouds, so
/// reading them is slow on a slow disk.
const HISTORY_TIMEOUT: Duration = Duration::from_millis(250);
/// A seek restores this many entries regardless of the timeout.
const MIN_HISTORY_ENTRIES: usize = 500;

/// The maximum duration of a revolution. An older sample with a higher sequence number is from another
/// recording that was opened with this one.
const MAX_REVOLUTION_MS: f64 = 7_000.0;

pub(super) struct NativeReader {
    recording: Recording,
    log_topic_index: usize,
    next_entry_index: usize,
    /// The number of log entries that the gap scan has reported.
    scanned_count: usize,
    /// Each description with its log time, in log order.
    descriptions: Vec<(u64, SensorDescription)>,
    next_description_index: usize,
    /// The clouds of each lidar's latest revolution, by log time. The next revolution reuses most of them.
    cloud_cache: HashMap<String, HashMap<u64, Arc<Cloud>>>,
    /// The current log time minus the one that the log entries state, wrapping. It is not zero in a copy that was
    /// made by playing and recording the file.
    log_shift_nanos: u64,
}

fn parse_json<T: DeserializeOwned>(message: msg::String) -> Result<T> {
    serde_json::from_str(&message.data).map_err(|cause| invalid!("a log entry cannot be parsed: {cause}"))
}

impl NativeReader {
    pub fn new(mut recording: Recording, log_topic_index: usize, ids: &mut SensorIds) -> Self {
        let mut descriptions: Vec<(u64, SensorDescription)> = Vec::new();
        for topic in recording.find_topics(TopicContent::Sensors).collect::<Vec<_>>() {
            let times: Vec<u64> = recording.topics[topic].log_times_nanos().collect();
            for (index, log_nanos) in times.into_iter().enumerate() {
                // A corrupt description is skipped. The samples in the same chunk report the error.
                let description = recording
                    .read_message_prefix(topic, index, u64::MAX)
                    .and_then(parse_json::<schema_v1::Description>);
                descriptions.extend(description.ok().map(|description| (log_nanos, description.into())));
            }
        }
        // In a copy, a sensor's first description may have been logged just after its first sample.
        let mut described_ids = HashSet::new();
        for (log_nanos, description) in &mut descriptions {
            if described_ids.insert(description.id.clone()) {
                *log_nanos = log_nanos.saturating_sub(MAX_COPY_JITTER_NANOS);
            }
        }
        descriptions.sort_by_key(|(log_nanos, _)| *log_nanos);
        descriptions.iter().for_each(|(_, description)| ids.reserve(&description.id));
        Self {
            recording,
            log_topic_index,
            next_entry_index: 0,
            scanned_count: 0,
            descriptions,
            next_description_index: 0,
            cloud_cache: HashMap::new(),
            log_shift_nanos: 0,
        }
    }

    fn emit_sample(&mut self, stored: &schema_v1::Sample, items: &mut Vec<ReplayItem>) {
        let id = &stored.header.sensor_id;
        match stored.revolution().map(|revolution| self.load_frame(id, revolution)).transpose() {
            Ok(frame) => items.push(ReplayItem::Sample(Box::new(stored.to_sample(frame)))),
            Err(cause) => emit_error_sample(Box::new(stored.to_sample(None)), cause.to_string(), items),
        }
    }

    fn load_frame(&mut self, id: &str, stored: &schema_v1::Revolution) -> Result<UnbinnedFrame> {
        let (newest, older) =
            stored.slices.split_last().ok_or_else(|| invalid!("a revolution of {id} has no slice"))?;
        let cached_clouds = self.cloud_cache.remove(id).unwrap_or_default();
        let older: Vec<Slice> =
            older.iter().filter_map(|slice| self.load_slice(id, slice, &cached_clouds).ok()).collect();
        // Reduce the coverage for each corrupt slice, so that its directions are not reported as free.
        let coverage = stored.coverage * ((older.len() + 1) as f64 / stored.slices.len() as f64);
        let is_complete = older.len() + 1 == stored.slices.len();
        let azimuths = stored.azimuths.clone().filter(|_| is_complete).map_or_default(Into::into);
        let mut descriptions =
            self.descriptions[..self.next_description_index].iter().map(|(_, description)| description);
        let body_from_sensor =
            descriptions.rfind(|sensor| sensor.id == id).and_then(|sensor| sensor.body_from_sensor);
        let recorded_scan = stored.has_recorded_scan.then(|| {
            let (topic, index) = find_cloud_message(&mut self.recording, id, newest, self.log_shift_nanos)?;
            Some(Arc::new(
                read_recorded_scan(&mut self.recording, topic, index, newest.stamp_nanos)?.into_scan(),
            ))
        });
        let newest = self.load_slice(id, newest, &cached_clouds)?;
        let revolution = Revolution {
            azimuths,
            body_from_sensor,
            recorded_scan: recorded_scan.flatten(),
            ..Revolution::new(newest, older, coverage)
        };
        Ok(UnbinnedFrame { revolution, period_s: stored.period_s, map_generation: stored.map })
    }

    fn load_slice(
        &mut self,
        id: &str,
        stored: &schema_v1::Slice,
        cached_clouds: &HashMap<u64, Arc<Cloud>>,
    ) -> Result<Slice> {
        let schema_v1::Slice { sequence, log_nanos, .. } = *stored;
        let log_nanos = log_nanos.unwrap_or_default();
        let cloud = match cached_clouds.get(&log_nanos) {
            Some(cloud) => Arc::clone(cloud),
            None => {
                let (topic, index) =
                    find_cloud_message(&mut self.recording, id, stored, self.log_shift_nanos).ok_or_else(
                        || invalid!("no PointCloud2 topic has the points of sample {sequence} of {id}"),
                    )?;
                let (cloud, _) = self.recording.read_message::<msg::PointCloud2>(topic, index)?.to_cloud()?;
                Arc::new(stored.restore_cloud(cloud))
            }
        };
        self.cloud_cache.entry(id.to_owned()).or_default().insert(log_nanos, Arc::clone(&cloud));
        Ok(stored.to_slice(cloud))
    }

    /// `log_nanos` is the log time of the entry, which replaces the stated arrival time in a copy.
    fn summarise_sample(&mut self, stored: &schema_v1::Sample, log_nanos: u64) -> SampleSummary {
        let log_shift_nanos = log_nanos.wrapping_sub((stored.arrived_unix_ms * 1e6) as u64);
        let is_empty_slice = |slice: &schema_v1::Slice| {
            find_cloud_message(&mut self.recording, &stored.header.sensor_id, slice, log_shift_nanos)
                .is_some_and(|(topic, index)| is_empty_cloud(&mut self.recording, topic, index))
        };
        let is_empty = stored.revolution().is_some_and(|revolution| {
            revolution.coverage >= 1.0 && revolution.slices.iter().rev().all(is_empty_slice)
        });
        let mut sample = stored.to_sample::<()>(None);
        if log_shift_nanos.cast_signed().unsigned_abs() > MAX_COPY_JITTER_NANOS {
            sample.arrived_unix_ms = log_nanos as f64 / 1e6;
        }
        SampleSummary { sample, is_empty }
    }

    /// Measures the shift of the log times from `entry`, which precedes `next_entry_index`.
    fn update_log_shift(&mut self, entry: &LogEntry) {
        let log_nanos =
            self.recording.topics[self.log_topic_index].log_nanos(self.next_entry_index.saturating_sub(1));
        if let (LogEntry::Sample(sample), Some(log_nanos)) = (entry, log_nanos) {
            self.log_shift_nanos = log_nanos.wrapping_sub((sample.arrived_unix_ms * 1e6) as u64);
        }
    }

    /// Appends the latest description of each sensor that has an unread one at or before `log_nanos`.
    fn emit_descriptions_until(&mut self, log_nanos: u64, items: &mut Vec<ReplayItem>) {
        let due = self.descriptions[self.next_description_index..]
            .iter()
            .take_while(|(nanos, _)| *nanos <= log_nanos);
        let mut latest: Vec<&SensorDescription> = Vec::new();
        for (_, description) in due {
            self.next_description_index += 1;
            match latest.iter_mut().find(|existing| existing.id == description.id) {
                Some(existing) => *existing = description,
                None => latest.push(description),
            }
        }
        items.extend(latest.into_iter().cloned().map(Box::new).map(ReplayItem::Sensor));
    }
}

impl ReplayReader for NativeReader {
    fn frame_times_nanos(&self) -> Vec<u64> {
        let scans = self.recording.find_topics(TopicContent::Samples(SampleType::LaserScan));
        scans.flat_map(|topic| self.recording.topics[topic].log_times_nanos()).collect()
    }

    fn span_nanos(&self) -> [u64; 2] {
        let log = &self.recording.topics[self.log_topic_index];
        [0, log.message_count as usize - 1].map(|index| log.log_nanos(index).unwrap_or_default())
    }

    fn next_time_nanos(&self) -> Option<u64> {
        self.recording.topics[self.log_topic_index].log_nanos(self.next_entry_index)
    }

    fn read_next(&mut self, items: &mut Vec<ReplayItem>) {
        self.emit_descriptions_until(self.next_time_nanos().unwrap_or_default(), items);
        self.next_entry_index += 1;
        let entry =
            self.recording.read_message(self.log_topic_index, self.next_entry_index - 1).and_then(parse_json);
        match entry.inspect(|entry| self.update_log_shift(entry)) {
            Ok(LogEntry::Sample(sample)) => self.emit_sample(&sample, items),
            Ok(LogEntry::Event(event)) => items.push(ReplayItem::Event(event.into())),
            Err(cause) => items.push(ReplayItem::Warning(cause.to_string())),
        }
    }

    fn advance_gap_scan(&mut self, report: &mut dyn FnMut(ScannedItem)) -> GapScanProgress {
        let (log, index) = (&self.recording.topics[self.log_topic_index], self.scanned_count);
        let Some(log_nanos) = log.log_nanos(index) else { return GapScanProgress::Done };
        self.scanned_count += 1;
        let fraction = self.scanned_count as f64 / log.message_count as f64;
        match self.recording.read_message_prefix(self.log_topic_index, index, u64::MAX).and_then(parse_json) {
            Ok(LogEntry::Sample(sample)) => {
                report(ScannedItem::Sample(self.summarise_sample(&sample, log_nanos)))
            }
            Ok(LogEntry::Event(event)) => report(ScannedItem::Event(event.into())),
            Err(cause) => report(ScannedItem::Event(LoggedEvent {
                sensor_id: None,
                event: Event::Fault,
                cause: cause.to_string(),
                unix_ms: log_nanos as f64 / 1e6,
            })),
        }
        GapScanProgress::Running(fraction)
    }

    fn seek(&mut self, log_nanos: u64, items: &mut Vec<ReplayItem>) {
        self.next_description_index = 0;
        self.emit_descriptions_until(log_nanos, items);
        let log = &self.recording.topics[self.log_topic_index];
        self.next_entry_index = log.count_until(log_nanos);
        let first = log.count_until(log_nanos.saturating_sub(HISTORY_NANOS));
        let started = Instant::now();
        let is_within_timeout = |index: &usize| {
            self.next_entry_index - index <= MIN_HISTORY_ENTRIES || started.elapsed() < HISTORY_TIMEOUT
        };
        let entry = |index| {
            self.recording
                .read_message_prefix(self.log_topic_index, index, u64::MAX)
                .and_then(parse_json)
                .ok()
        };
        let mut entries: Vec<LogEntry> =
            (first..self.next_entry_index).rev().take_while(is_within_timeout).filter_map(entry).collect();
        entries.reverse();
        entries.last().inspect(|entry| self.update_log_shift(entry));
        // A viewer assembles a revolution from its samples, so every sample of the latest revolution is
        // emitted with its data.
        let mut revolution_starts = BTreeMap::new();
        for entry in &entries {
            if let LogEntry::Sample(sample) = entry {
                let oldest = sample
                    .revolution()
                    .and_then(|revolution| revolution.slices.first())
                    .map(|slice| slice.sequence);
                revolution_starts.insert(
                    &sample.header.sensor_id,
                    (sample.run, oldest.unwrap_or(sample.header.sequence), sample.arrived_unix_ms),
                );
            }
        }
        let is_current = |sample: &schema_v1::Sample| {
            let (epoch, sequence, unix_ms) = revolution_starts[&sample.header.sensor_id];
            sample.run == epoch
                && sample.header.sequence >= sequence
                && unix_ms - sample.arrived_unix_ms < MAX_REVOLUTION_MS
        };
        for entry in &entries {
            match entry {
                LogEntry::Event(event) => items.push(ReplayItem::Event(event.clone().into())),
                LogEntry::Sample(sample) if is_current(sample) => self.emit_sample(sample, items),
                LogEntry::Sample(sample) => {
                    items.push(ReplayItem::HistorySample(Box::new(sample.to_sample(None))))
                }
            }
        }
    }
}
