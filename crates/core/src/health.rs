//! A sensor's health. The page, the API, the metrics, ROS diagnostics and `watch` all show this one result.

use serde::{Deserialize, Serialize};

use crate::header::Status;
use crate::info::ConnectionState;
use crate::sample::Sample;

/// A sensor is `dropping` for this long after its last drop.
const DROPPING_MS: f64 = 10_000.0;

/// A sensor is `silent` after this long without a sample, or after `SILENCE_INTERVALS` of its own if that is longer.
const MIN_SILENCE_MS: f64 = 2000.0;
const SILENCE_INTERVALS: f64 = 5.0;
/// Replaces `MIN_SILENCE_MS` until the interval is known, because the simulator may be slow.
const UNKNOWN_INTERVAL_SILENCE_MS: f64 = 5000.0;

/// A lidar has a `low_rate` below this fraction of its configured rate.
const LOW_RATE_FRACTION: f64 = 0.8;

/// The point count has fallen below this fraction of its running mean, to which each sample contributes
/// `MEAN_WEIGHT`. A gradual change, as in a climb, is therefore not reported.
const FALLEN_FRACTION: f64 = 0.2;
const MEAN_WEIGHT: f64 = 0.01;

/// A reset gives one empty revolution, so a condition of the points must hold for this many samples.
const MIN_CONSECUTIVE_SAMPLES: u32 = 3;
/// A lidar that never completes a rotation is empty after this many samples without points.
const MIN_PARTIAL_EMPTY_SAMPLES: u32 = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum HealthLevel {
    #[default]
    Ok,
    Warning,
    Error,
}

impl HealthLevel {
    pub fn name(self) -> &'static str {
        ["ok", "warning", "error"][self as usize]
    }
}

/// In order of severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum HealthReason {
    Disconnected,
    Silent,
    ErrorSample,
    EmptyCloud,
    Dropping,
    LowRate,
    PointCountFell,
    NoTransform,
    ClockOffset,
}

impl HealthReason {
    pub const ALL: [Self; 9] = [
        Self::Disconnected,
        Self::Silent,
        Self::ErrorSample,
        Self::EmptyCloud,
        Self::Dropping,
        Self::LowRate,
        Self::PointCountFell,
        Self::NoTransform,
        Self::ClockOffset,
    ];

    pub fn name(self) -> &'static str {
        self.get_texts().0
    }

    /// A phrase that follows the sensor's id.
    pub fn describe(self) -> &'static str {
        self.get_texts().1
    }

    fn get_texts(self) -> (&'static str, &'static str) {
        match self {
            Self::Disconnected => ("disconnected", "is disconnected"),
            Self::Silent => ("silent", "is silent"),
            Self::ErrorSample => ("error_sample", "gives errors"),
            Self::EmptyCloud => ("empty_cloud", "has no points"),
            Self::Dropping => ("dropping", "is dropping samples"),
            Self::LowRate => ("low_rate", "is below its configured rate"),
            Self::PointCountFell => ("point_count_fell", "has far fewer points than before"),
            Self::NoTransform => ("no_transform", "has no transform to the world"),
            Self::ClockOffset => ("clock_offset", "is stamped by another clock"),
        }
    }

    fn get_level(self) -> HealthLevel {
        if self <= Self::EmptyCloud { HealthLevel::Error } else { HealthLevel::Warning }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Health {
    pub level: HealthLevel,
    /// The most severe first. Empty if the level is `ok`.
    pub reasons: Vec<HealthReason>,
}

impl Health {
    pub fn from_reasons(reasons: impl IntoIterator<Item = HealthReason>) -> Self {
        let mut reasons = Vec::from_iter(reasons);
        reasons.sort();
        Self { level: reasons.first().map_or_default(|reason| reason.get_level()), reasons }
    }

    pub fn is_ok(&self) -> bool {
        self.level == HealthLevel::Ok
    }

    /// Joins the names of the reasons with commas.
    pub fn format_reasons(&self) -> String {
        Vec::from_iter(self.reasons.iter().map(|reason| reason.name())).join(", ")
    }
}

/// The facts about a sensor that its samples do not give.
#[derive(Clone, Copy, Debug)]
pub struct HealthContext<'a> {
    pub now_unix_ms: f64,
    /// Whether the user has left the sensor running and enabled.
    pub is_active: bool,
    pub link: ConnectionState,
    /// Since when a sample is expected. `None` for a file, in which a sensor may have a single sample.
    pub expected_since_unix_ms: Option<f64>,
    /// The last known wall time between samples.
    pub interval_ms: Option<f64>,
    /// The median recent rate of a lidar, as a fraction of its configured rate.
    pub rate_fraction: Option<f64>,
    /// Problems that the source has declared.
    pub declared_reasons: &'a [HealthReason],
}

#[derive(Clone, Debug, Default)]
pub struct HealthTracker {
    /// The sequence epoch, the dropped count and the arrival time of the latest sample.
    latest: Option<(u32, u64, f64)>,
    dropped_unix_ms: Option<f64>,
    is_error: bool,
    points: PointCounts,
}

#[derive(Clone, Copy, Debug, Default)]
struct PointCounts {
    mean: Option<f64>,
    is_full_rotation: bool,
    /// The numbers of consecutive samples without points, and with far fewer than `mean`.
    empty_count: u32,
    fallen_count: u32,
}

impl HealthTracker {
    pub fn observe(&mut self, sample: &Sample) {
        let current = (sample.sequence_epoch, sample.dropped, sample.arrived_unix_ms);
        match self.latest.replace(current) {
            Some((epoch, ..)) if epoch != sample.sequence_epoch => {
                *self = Self { latest: self.latest, ..Self::default() }
            }
            Some((_, dropped, _)) if sample.dropped > dropped => self.dropped_unix_ms = Some(current.2),
            _ => {}
        }
        self.is_error = sample.header.status == Status::Error;
        if let Some(frame) = sample.lidar().filter(|_| !sample.is_duplicate) {
            self.points.observe(frame.revolution.point_count() as f64, frame.revolution.coverage >= 1.0);
        }
    }

    /// Forgets the usual point count, as after a change of the lidar's settings.
    pub fn clear_point_counts(&mut self) {
        self.points = PointCounts::default();
    }

    /// A sensor that the user has stopped or paused is healthy.
    pub fn assess(&self, context: &HealthContext) -> Health {
        if !context.is_active || context.link == ConnectionState::Paused {
            return Health::default();
        } else if !context.link.is_connected() {
            return Health::from_reasons([HealthReason::Disconnected]);
        }
        let timeout_ms = context.interval_ms.map_or(UNKNOWN_INTERVAL_SILENCE_MS, |interval_ms| {
            MIN_SILENCE_MS.max(SILENCE_INTERVALS * interval_ms)
        });
        let arrived_unix_ms = self.latest.map_or(f64::MIN, |(.., unix_ms)| unix_ms);
        let is_silent = context
            .expected_since_unix_ms
            .is_some_and(|since_ms| context.now_unix_ms - since_ms.max(arrived_unix_ms) > timeout_ms);
        let is_dropping =
            self.dropped_unix_ms.is_some_and(|unix_ms| context.now_unix_ms - unix_ms < DROPPING_MS);
        let is_slow = context.rate_fraction.is_some_and(|fraction| fraction < LOW_RATE_FRACTION);
        let conditions = [
            (is_silent, HealthReason::Silent),
            (self.is_error, HealthReason::ErrorSample),
            (is_dropping, HealthReason::Dropping),
            (is_slow, HealthReason::LowRate),
        ];
        let reasons = conditions.into_iter().filter_map(|(holds, reason)| holds.then_some(reason));
        Health::from_reasons(
            reasons.chain(self.points.find_reason()).chain(context.declared_reasons.iter().copied()),
        )
    }
}

impl PointCounts {
    fn observe(&mut self, count: f64, is_full_rotation: bool) {
        let extend_run = |length: u32, holds: bool| if holds { length.saturating_add(1) } else { 0 };
        let mean = self.mean.unwrap_or(count);
        self.empty_count = extend_run(self.empty_count, count == 0.0);
        self.fallen_count = extend_run(self.fallen_count, is_full_rotation && count < FALLEN_FRACTION * mean);
        self.mean = Some(mean + MEAN_WEIGHT * (count - mean));
        self.is_full_rotation = is_full_rotation;
    }

    fn find_reason(&self) -> Option<HealthReason> {
        let min_empty_count =
            if self.is_full_rotation { MIN_CONSECUTIVE_SAMPLES } else { MIN_PARTIAL_EMPTY_SAMPLES };
        if self.empty_count >= min_empty_count {
            Some(HealthReason::EmptyCloud)
        } else {
            (self.fallen_count >= MIN_CONSECUTIVE_SAMPLES).then_some(HealthReason::PointCountFell)
        }
    }
}
