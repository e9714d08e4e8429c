//! Measures a sensor's sample rate, and the simulation's speed from its stamps.

use std::collections::VecDeque;

use lidarscope_core::timeline::SamplePosition;

const WINDOW_LENGTH: usize = 21;

/// The rate is unknown once the newest sample is older than this and than three mean intervals.
const MAX_AGE_MS: f64 = 3000.0;

#[derive(Debug, Default)]
pub struct RateMeter {
    /// Newest first.
    positions: VecDeque<SamplePosition>,
    interval_ms: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Rate {
    /// Samples per simulated second.
    pub hz: f64,
    /// Simulated seconds per second.
    pub speed: f64,
}

impl RateMeter {
    /// Samples per simulated second, unaffected by a single gap. `None` until half of the window is filled.
    pub fn get_median_hz(&self) -> Option<f64> {
        let pairs = self.positions.iter().zip(self.positions.iter().skip(1));
        let mut intervals_s = Vec::from_iter(pairs.map(|(later, earlier)| later.stamp_s - earlier.stamp_s));
        intervals_s.sort_by(f64::total_cmp);
        (intervals_s.len() >= WINDOW_LENGTH / 2).then(|| intervals_s[intervals_s.len() / 2].recip())
    }

    /// The mean wall time between samples. It outlasts [`Self::clear`].
    pub fn get_interval_ms(&self) -> Option<f64> {
        self.interval_ms
    }

    pub fn observe(&mut self, position: SamplePosition) {
        if self.positions.front().is_some_and(|last| last.stamp_s > position.stamp_s) {
            self.clear();
        }
        self.positions.truncate(WINDOW_LENGTH - 1);
        self.positions.push_front(position);
        if let interval_count @ 1.. = self.positions.len() - 1 {
            self.interval_ms =
                Some((position.unix_ms - self.positions[interval_count].unix_ms) / interval_count as f64);
        }
    }

    pub fn clear(&mut self) {
        self.positions.clear();
    }

    pub fn get_rate(&self, now_unix_ms: f64) -> Option<Rate> {
        let (newest, oldest) = (self.positions.front()?, self.positions.back()?);
        let interval_count = (self.positions.len() - 1) as f64;
        let (simulated_s, wall_ms) = (newest.stamp_s - oldest.stamp_s, newest.unix_ms - oldest.unix_ms);
        let is_current = now_unix_ms - newest.unix_ms < MAX_AGE_MS.max(3.0 * wall_ms / interval_count);
        (is_current && simulated_s > 0.0 && wall_ms > 0.0)
            .then(|| Rate { hz: interval_count / simulated_s, speed: simulated_s * 1e3 / wall_ms })
    }
}
