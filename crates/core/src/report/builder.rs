//! Builds a report from samples and events, in the order of their arrival.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::incident::{Faults, describe_evidence};
use super::intervals::{IntervalHistogram, IntervalSeries};
use super::{Incident, Report, SensorReport};
use crate::dropped::DroppedByCause;
use crate::header::Status;
use crate::sample::Sample;
use crate::timeline::Event;

/// Faults that are closer together form one incident.
const INCIDENT_GAP_MS: f64 = 2000.0;

/// For each sensor. Later incidents are only counted.
const MAX_INCIDENTS: usize = 1000;

/// A sensor has fallen silent if the report continues for this many of its intervals, and for `INCIDENT_GAP_MS`.
const SILENCE_INTERVALS: f64 = 5.0;

/// The part of a sample that a report needs.
#[derive(Clone, Debug)]
pub struct SampleSummary {
    /// Its reading is not used.
    pub sample: Sample<()>,
    /// Whether it is a full revolution without points.
    pub is_empty: bool,
}

impl From<&Sample> for SampleSummary {
    fn from(sample: &Sample) -> Self {
        let revolution = sample.lidar().map(|frame| &frame.revolution);
        let is_empty =
            revolution.is_some_and(|revolution| revolution.coverage >= 1.0 && revolution.point_count() == 0);
        Self { sample: sample.map_lidar(|_| ()), is_empty }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ReportBuilder {
    /// The arrival times of the first and the last sample.
    span_ms: Option<[f64; 2]>,
    sensors: BTreeMap<Arc<str>, SensorLog>,
}

#[derive(Clone, Debug)]
struct SensorLog {
    first_ms: f64,
    last: Sample<()>,
    /// The stamp from which the next interval is measured. `None` after an event.
    interval_start_nanos: Option<u64>,
    /// The last event since the last sample that interrupts the samples.
    interruption: Option<Event>,
    sample_count: u64,
    dropped: DroppedByCause,
    histogram: IntervalHistogram,
    series: IntervalSeries,
    /// At most `MAX_INCIDENTS` and the latest.
    incidents: Vec<Faults>,
    omitted_count: u64,
}

impl ReportBuilder {
    pub fn add_sample(&mut self, SampleSummary { sample, is_empty }: SampleSummary) {
        let arrived_ms = sample.arrived_unix_ms;
        let [start_ms, end_ms] = self.span_ms.get_or_insert([arrived_ms; 2]);
        *end_ms = end_ms.max(arrived_ms);
        let log = self
            .sensors
            .entry(Arc::clone(&sample.header.sensor_id))
            .or_insert_with(|| SensorLog::new(&sample));
        log.add_sample(sample, is_empty, (arrived_ms - *start_ms) / 1e3);
    }

    /// An event without a `sensor_id` applies to all sensors.
    pub fn add_event(&mut self, sensor_id: Option<&str>, event: Event) {
        match sensor_id {
            Some(id) => self.sensors.get_mut(id).into_iter().for_each(|log| log.add_event(event)),
            None => self.sensors.values_mut().for_each(|log| log.add_event(event)),
        }
    }

    /// The arrival time from which incidents and interval series are measured.
    pub fn get_start_ms(&self) -> Option<f64> {
        self.span_ms.map(|[start_ms, _]| start_ms)
    }

    pub fn get_interval_series(&self, sensor_id: &str) -> Option<&IntervalSeries> {
        self.sensors.get(sensor_id).map(|log| &log.series)
    }

    pub fn build(&self) -> Report {
        let [start_ms, end_ms] = self.span_ms.unwrap_or_default();
        let logs = Vec::from_iter(self.sensors.iter().map(|(id, log)| (id, log, log.list_incidents(end_ms))));
        let build_incident = |id: &Arc<str>, faults: &Faults| {
            let others = logs.iter().filter(|(other_id, log, incidents)| {
                let last_ms = incidents.last().map_or(0.0, |last| last.end_ms).max(log.last.arrived_unix_ms);
                *other_id != id && log.first_ms <= faults.end_ms && last_ms >= faults.start_ms
            });
            let affected = others.clone().filter(|(.., incidents)| {
                let index = incidents.partition_point(|other| other.end_ms < faults.start_ms);
                incidents.get(index).is_some_and(|other| other.start_ms <= faults.end_ms)
            });
            let (kind, cause) = faults.classify();
            Incident {
                start_seconds: to_seconds(faults.start_ms - start_ms),
                duration_seconds: to_seconds(faults.end_ms - faults.start_ms),
                dropped: faults.dropped.get_total(),
                invalid: faults.invalid_count,
                empty: faults.empty_count,
                kind,
                cause: cause + &describe_evidence(affected.count(), others.count()),
            }
        };
        let sensors = logs.iter().map(|(id, log, incidents)| SensorReport {
            id: id.to_string(),
            samples: log.sample_count,
            dropped: log.dropped.get_total(),
            dropped_by_cause: log.dropped,
            rate_hz: log.histogram.get_rate_hz(),
            interval_ms: log.histogram.compute_percentiles(),
            incidents: incidents.iter().map(|faults| build_incident(id, faults)).collect(),
            omitted_incidents: log.omitted_count,
        });
        Report { duration_seconds: to_seconds(end_ms - start_ms), complete: true, sensors: sensors.collect() }
    }
}

fn to_seconds(duration_ms: f64) -> f64 {
    duration_ms.max(0.0).round() / 1e3
}

impl SensorLog {
    fn new(first: &Sample<()>) -> Self {
        Self {
            first_ms: first.arrived_unix_ms,
            last: first.clone(),
            interval_start_nanos: None,
            interruption: None,
            sample_count: 0,
            dropped: DroppedByCause::default(),
            histogram: IntervalHistogram::default(),
            series: IntervalSeries::default(),
            incidents: Vec::new(),
            omitted_count: 0,
        }
    }

    fn add_event(&mut self, event: Event) {
        self.interval_start_nanos = None;
        self.interruption = match (self.interruption, event) {
            // The user's own stop explains the time without samples, whatever happens to the connection meanwhile.
            (Some(Event::Stopped | Event::Disabled), Event::Started | Event::Enabled) => None,
            (stop @ Some(Event::Stopped | Event::Disabled), _) => stop,
            (outage @ Some(Event::Disconnected), _) => outage,
            (_, Event::Disconnected | Event::Paused | Event::Stopped | Event::Disabled) => Some(event),
            (_, Event::Resumed) => None,
            (interruption, _) => interruption,
        };
    }

    fn add_sample(&mut self, sample: Sample<()>, is_empty: bool, time_s: f64) {
        let (last, header) = (&self.last, &sample.header);
        // The counts of another run, or of the other side of a seek, are unrelated.
        let is_continuation =
            sample.sequence_epoch == last.sequence_epoch && header.sequence > last.header.sequence;
        let count = if is_continuation { sample.dropped.saturating_sub(last.dropped) } else { 0 };
        let dropped = sample.dropped_by_cause.split_since(last.dropped_by_cause, count);
        self.dropped += dropped;
        if !sample.is_duplicate {
            let start_nanos =
                self.interval_start_nanos.replace(header.timestamp_nanos).filter(|_| is_continuation);
            if let Some(interval_nanos) =
                start_nanos.and_then(|nanos| header.timestamp_nanos.checked_sub(nanos))
            {
                self.histogram.record(interval_nanos);
                self.series.record(time_s, interval_nanos);
            }
        }

        let has_outage = self.interruption.take_if(|event| *event == Event::Disconnected).is_some();
        // A manual sample does not end a stop.
        self.interruption.take_if(|event| *event == Event::Paused && !sample.is_duplicate);
        let is_invalid =
            matches!(header.status, Status::Error | Status::InvalidDeltaTime | Status::TeleportDetected);
        let follows_gap = count > 0 || has_outage;
        let faults = Faults {
            start_ms: if follows_gap { last.arrived_unix_ms } else { sample.arrived_unix_ms },
            end_ms: sample.arrived_unix_ms,
            dropped,
            gap_count: u64::from(count > 0),
            max_gap_dropped: count,
            invalid_count: u64::from(is_invalid),
            empty_count: u64::from(is_empty),
            has_outage,
            sample_counts: [self.sample_count, self.sample_count + 1],
        };
        if follows_gap || is_invalid || is_empty {
            append_faults(&mut self.incidents, faults);
            if self.incidents.len() > MAX_INCIDENTS + 1 {
                self.incidents.remove(MAX_INCIDENTS);
                self.omitted_count += 1;
            }
        }
        (self.sample_count, self.last) = (self.sample_count + 1, sample);
    }

    /// Includes an outage or a silence that lasts until `end_ms`.
    fn list_incidents(&self, end_ms: f64) -> Vec<Faults> {
        let (mut incidents, start_ms) = (self.incidents.clone(), self.last.arrived_unix_ms);
        let mean_interval_ms = (start_ms - self.first_ms) / (self.sample_count - 1) as f64;
        let has_outage = self.interruption == Some(Event::Disconnected);
        let is_silent = self.interruption.is_none()
            && self.sample_count > 1
            && end_ms - start_ms > INCIDENT_GAP_MS.max(SILENCE_INTERVALS * mean_interval_ms);
        if has_outage || is_silent {
            let sample_counts = [self.sample_count; 2];
            append_faults(
                &mut incidents,
                Faults { start_ms, end_ms, has_outage, sample_counts, ..Faults::default() },
            );
        }
        incidents
    }
}

fn append_faults(incidents: &mut Vec<Faults>, faults: Faults) {
    match incidents.last_mut().filter(|last| faults.start_ms - last.end_ms < INCIDENT_GAP_MS) {
        Some(last) => last.extend(&faults),
        None => incidents.push(faults),
    }
}
