//! Accumulates the faults of one incident, and derives its likely cause.

use super::IncidentKind;
use crate::dropped::DroppedByCause;

/// With fewer gaps, or with most of the drops in one gap, the loss is an interruption and not a rate.
const MIN_RECURRING_GAPS: u64 = 3;

/// One fault, or several that are close in time. Times are arrival times.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Faults {
    pub start_ms: f64,
    pub end_ms: f64,
    pub dropped: DroppedByCause,
    /// The number of gaps with drops, and the most drops in one.
    pub gap_count: u64,
    pub max_gap_dropped: u64,
    pub invalid_count: u64,
    pub empty_count: u64,
    pub has_outage: bool,
    /// The sensor's sample counts at the start and at the end.
    pub sample_counts: [u64; 2],
}

impl Faults {
    pub fn extend(&mut self, later: &Self) {
        (self.end_ms, self.sample_counts[1]) = (self.end_ms.max(later.end_ms), later.sample_counts[1]);
        self.dropped += later.dropped;
        self.gap_count += later.gap_count;
        self.max_gap_dropped = self.max_gap_dropped.max(later.max_gap_dropped);
        self.invalid_count += later.invalid_count;
        self.empty_count += later.empty_count;
        self.has_outage |= later.has_outage;
    }

    pub fn classify(&self) -> (IncidentKind, String) {
        let (DroppedByCause { source, transport, unknown }, dropped) =
            (self.dropped, self.dropped.get_total());
        let is_recurring = self.gap_count >= MIN_RECURRING_GAPS && self.max_gap_dropped <= dropped / 2;
        let received = (self.sample_counts[1] - self.sample_counts[0]) as f64;
        let percent = (100.0 * received / (received + dropped as f64)).round();
        let (kind, cause) = if self.has_outage {
            (IncidentKind::Outage, "An outage: the connection to the source was lost")
        } else if dropped == 0 || dropped < self.invalid_count.max(self.empty_count) / 2 {
            match (self.invalid_count, self.empty_count) {
                (0, 0) => (IncidentKind::Silence, "Silence: the sensor gave no further sample"),
                (invalid, empty) if invalid >= empty => {
                    (IncidentKind::InvalidSamples, "Invalid samples: the timeline has their status and cause")
                }
                _ => (
                    IncidentKind::EmptyClouds,
                    "Empty clouds: nothing was in range, or the lidar was blocked",
                ),
            }
        } else if unknown > source.max(transport) {
            (IncidentKind::Dropout, "A dropout: samples were never produced, or were lost in transport")
        } else if transport >= source {
            (IncidentKind::SlowLink, "A slow link: samples were produced, but did not arrive in time")
        } else if is_recurring {
            (IncidentKind::LowFrameRate, "A low frame rate: the source kept skipping samples")
        } else {
            (IncidentKind::Stall, "A stall: the source produced nothing while its clock ran")
        };
        let share = is_recurring.then(|| format!(" ({percent}% of the expected samples arrived)"));
        (kind, format!("{cause}{}.", share.unwrap_or_default()))
    }
}

/// Describes what the `other_count` sensors that were running show, of which `affected_count` had an incident too.
pub(super) fn describe_evidence(affected_count: usize, other_count: usize) -> String {
    match (affected_count + 1, other_count + 1) {
        (_, 1) => String::new(),
        (1, _) => " No other sensor was affected, which points to this one.".to_owned(),
        (affected, total) if affected == total => {
            format!(" All {total} sensors were affected at once, which points to the link or the host.")
        }
        (affected, total) => format!(" {affected} of {total} sensors were affected."),
    }
}
