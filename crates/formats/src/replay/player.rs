//! Merges the items of several readers in order of time.

use lidarscope_core::report::ReportBuilder;

use super::item::ReplayItem;
use super::reader::{GapScanProgress, ReplayReader, ScannedItem};

/// Replays all inputs that were opened together, on one clock that starts at zero.
pub struct Player {
    /// Each reader with its first log time.
    readers: Vec<(Box<dyn ReplayReader>, u64)>,
    frame_times_nanos: Vec<u64>,
    duration_nanos: u64,
    pub warnings: Vec<String>,
}

impl Player {
    pub(super) fn new(readers: Vec<Box<dyn ReplayReader>>, warnings: Vec<String>) -> Self {
        let mut player =
            Self { readers: Vec::new(), frame_times_nanos: Vec::new(), duration_nanos: 0, warnings };
        for reader in readers {
            let [start, end] = reader.span_nanos();
            player
                .frame_times_nanos
                .extend(reader.frame_times_nanos().iter().map(|nanos| nanos.saturating_sub(start)));
            player.duration_nanos = player.duration_nanos.max(end - start);
            player.readers.push((reader, start));
        }
        player.frame_times_nanos.sort_unstable();
        player.frame_times_nanos.dedup();
        player
    }

    /// The time of each lidar frame, in ascending order.
    pub fn frame_times_nanos(&self) -> &[u64] {
        &self.frame_times_nanos
    }

    pub fn duration_nanos(&self) -> u64 {
        self.duration_nanos
    }

    /// The time of the next item, or `None` at the end.
    pub fn next_time_nanos(&self) -> Option<u64> {
        self.find_next_reader().map(|(nanos, _)| nanos)
    }

    fn find_next_reader(&self) -> Option<(u64, usize)> {
        let readers = self.readers.iter().enumerate();
        readers
            .filter_map(|(index, (reader, start))| {
                Some((reader.next_time_nanos()?.saturating_sub(*start), index))
            })
            .min()
    }

    /// Returns the items at [`Self::next_time_nanos`].
    pub fn read_next(&mut self) -> Vec<ReplayItem> {
        let mut items = Vec::new();
        if let Some((_, index)) = self.find_next_reader() {
            self.readers[index].0.read_next(&mut items);
        }
        items
    }

    /// Moves to just after `nanos`, and returns the recent history and each sensor's latest sample.
    pub fn seek(&mut self, nanos: u64) -> Vec<ReplayItem> {
        let mut items = Vec::new();
        for (reader, start) in &mut self.readers {
            reader.seek(start.saturating_add(nanos), &mut items);
        }
        items
    }

    /// Performs one step of the scan that finds the gaps of recordings, and adds what it reads to `report`, with
    /// arrival times on this player's clock. Call it until it returns [`GapScanProgress::Done`].
    pub fn advance_gap_scan(&mut self, report: &mut ReportBuilder) -> GapScanProgress {
        let mut results = self.readers.iter_mut().map(|(reader, start)| {
            reader.advance_gap_scan(&mut |item| match item {
                ScannedItem::Sample(mut summary) => {
                    summary.sample.arrived_unix_ms -= *start as f64 / 1e6;
                    report.add_sample(summary);
                }
                ScannedItem::Event(event) => report.add_event(event.sensor_id.as_deref(), event.event),
            })
        });
        results.find(|progress| *progress != GapScanProgress::Done).unwrap_or(GapScanProgress::Done)
    }
}
