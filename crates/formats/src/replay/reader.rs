//! The interface that each kind of input implements for replay.

use lidarscope_core::report::SampleSummary;
use lidarscope_core::timeline::LoggedEvent;

use super::item::ReplayItem;

/// How far back a seek restores the timeline.
pub(super) const HISTORY_NANOS: u64 = 300_000_000_000;

/// A reader of one recording or one sequence of clouds. All times are its own log times.
pub(super) trait ReplayReader: Send {
    /// The log time of each lidar frame.
    fn frame_times_nanos(&self) -> Vec<u64>;

    /// The first and the last log time of any item.
    fn span_nanos(&self) -> [u64; 2];

    fn next_time_nanos(&self) -> Option<u64>;

    /// Appends the items at [`Self::next_time_nanos`] to `items`.
    fn read_next(&mut self, items: &mut Vec<ReplayItem>);

    /// Moves to just after `log_nanos`, and appends the recent history and each sensor's latest sample to
    /// `items`.
    fn seek(&mut self, log_nanos: u64, items: &mut Vec<ReplayItem>);

    /// Performs one step of the gap scan, which passes each sample and event of the file to `report` once, in order.
    /// It also provides exact dropped counts after a seek.
    fn advance_gap_scan(&mut self, _report: &mut dyn FnMut(ScannedItem)) -> GapScanProgress {
        GapScanProgress::Done
    }
}

#[expect(clippy::large_enum_variant, reason = "items are passed one at a time, and nearly all are samples")]
pub(super) enum ScannedItem {
    Sample(SampleSummary),
    Event(LoggedEvent),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GapScanProgress {
    /// The scan is running, with this fraction completed.
    Running(f64),
    /// The scan has reached the position of the latest seek, so repeating that seek gives exact counts.
    CaughtUp,
    Done,
}
