//! The loss report: each sensor's rate, intervals and incidents. A live run and its recording give the same one.

mod builder;
mod incident;
mod intervals;
mod markdown;

use serde::{Deserialize, Serialize};

pub use builder::{ReportBuilder, SampleSummary};
pub use intervals::IntervalSeries;

use crate::dropped::DroppedByCause;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Report {
    /// From the first to the last sample of any sensor.
    pub duration_seconds: f64,
    /// False while a file is still being read.
    pub complete: bool,
    /// In order of id.
    pub sensors: Vec<SensorReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct SensorReport {
    pub id: String,
    pub samples: u64,
    pub dropped: u64,
    pub dropped_by_cause: DroppedByCause,
    /// The mean rate by the stamps, without pauses and outages. Null below two samples.
    pub rate_hz: Option<f64>,
    pub interval_ms: Option<IntervalPercentiles>,
    pub incidents: Vec<Incident>,
    /// The number of incidents past the limit for one sensor. Their drops are in `dropped`.
    pub omitted_incidents: u64,
}

/// The times between consecutive stamps, to four significant digits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct IntervalPercentiles {
    pub p50: f64,
    pub p99: f64,
    pub max: f64,
}

/// Drops, outages, invalid samples and empty clouds that are less than 2 s apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Incident {
    /// Arrival time, from the first sample of the report.
    pub start_seconds: f64,
    pub duration_seconds: f64,
    pub dropped: u64,
    /// The number of invalid samples.
    pub invalid: u64,
    /// The number of samples whose revolution had no points.
    pub empty: u64,
    pub kind: IncidentKind,
    /// The likely cause, with the evidence of the other sensors.
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum IncidentKind {
    Outage,
    Stall,
    LowFrameRate,
    SlowLink,
    /// Drops that the data does not attribute to the source or to the link.
    Dropout,
    InvalidSamples,
    EmptyClouds,
    /// The sensor's samples end before those of the others.
    Silence,
}

/// Formats `seconds` as minutes, seconds and tenths, such as `1:05.3`.
pub fn format_minutes(seconds: f64) -> String {
    let tenths = (seconds * 10.0).round() as u64;
    format!("{}:{:02}.{}", tenths / 600, tenths / 10 % 60, tenths % 10)
}
