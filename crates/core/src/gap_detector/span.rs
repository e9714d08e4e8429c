//! Assesses one gap by the samples around it: whether later ones compensate for it, and whether arrival times show it.

use std::collections::VecDeque;

use super::sustained::find_lower_median;

/// The number of samples on each side of a gap that can explain it.
const HORIZON: usize = 10;

/// The furthest, in periods, that a sample is taken to be out of order and not an outlier stamp.
const MAX_REORDER_PERIODS: f64 = 8.0;

const MAX_INTERVALS: usize = 32;

/// More short gaps than one or two bursts leave within [`MAX_INTERVALS`] on both sides.
const MIN_BURSTY_GAP_COUNT: usize = 9;

/// A sample's stamp, and the time at which it arrived, on another clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampleTimes {
    pub stamp_nanos: u64,
    pub arrival_nanos: u64,
}

/// The time from one sample to another, on both clocks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interval {
    pub stamp_nanos: f64,
    pub arrival_nanos: f64,
}

impl Interval {
    pub fn between(earlier: SampleTimes, later: SampleTimes) -> Self {
        let subtract = |a: u64, b: u64| (i128::from(a) - i128::from(b)) as f64;
        Self {
            stamp_nanos: subtract(later.stamp_nanos, earlier.stamp_nanos),
            arrival_nanos: subtract(later.arrival_nanos, earlier.arrival_nanos),
        }
    }
}

/// The recent intervals without a clock event, oldest first, each with the number of instants that it spans.
#[derive(Clone, Debug, Default)]
pub(super) struct IntervalHistory(VecDeque<(Interval, f64)>);

impl IntervalHistory {
    pub fn record(&mut self, interval: Interval, instant_count: f64) {
        if self.0.len() == MAX_INTERVALS {
            self.0.pop_front();
        }
        self.0.push_back((interval, instant_count));
    }

    /// Stamp time per arrival time, from the history and from `upcoming`. `None` if there are too few samples.
    pub fn estimate_speed(&self, upcoming: &[SampleTimes]) -> Option<f64> {
        let intervals: Vec<Interval> = self.list_intervals(upcoming).collect();
        let speeds = intervals.windows((intervals.len() / 4).clamp(1, 4)).map(|span| {
            span.iter().map(|interval| interval.stamp_nanos).sum::<f64>()
                / span.iter().map(|interval| interval.arrival_nanos).sum::<f64>()
        });
        find_lower_median(speeds).filter(|speed| intervals.len() >= 3 && speed.is_finite() && *speed > 0.0)
    }

    /// Counts the instants between `last` and `upcoming[0]` that the following samples do not compensate for.
    ///
    /// A sample's phase offset is its stamp, in periods, minus its index. A loss raises the lowest offset permanently,
    /// whereas jitter, a burst, or the phase of a second sensor does not.
    pub fn count_uncompensated(
        &self,
        last: SampleTimes,
        upcoming: &[SampleTimes],
        period_nanos: f64,
        sensor_count: usize,
    ) -> u64 {
        let horizon = match sensor_count == 1 && self.is_bursty(upcoming, period_nanos) {
            true => MAX_INTERVALS,
            false => HORIZON.max(2 * sensor_count),
        };
        let mut offsets: Vec<f64> = list_continuing(last.stamp_nanos, upcoming, horizon)
            .map(|times| Interval::between(last, *times).stamp_nanos / period_nanos)
            .collect();
        offsets.sort_by(f64::total_cmp);
        let lowest_ahead = offsets
            .iter()
            .zip(1..)
            .map(|(offset, index)| offset - f64::from(index))
            .fold(f64::INFINITY, f64::min);
        let (mut phase_offset, mut lowest_before, mut highest_before) = (0.0, 0.0_f64, 0.0_f64);
        for (interval, instant_count) in self.0.iter().rev().take(horizon) {
            phase_offset -= interval.stamp_nanos / period_nanos - instant_count;
            (lowest_before, highest_before) =
                (lowest_before.min(phase_offset), highest_before.max(phase_offset));
        }
        // The series may begin or end within a cycle of its sensors.
        let rise = if self.0.len() + 1 < sensor_count {
            lowest_ahead.min(0.0)
        } else if offsets.len() < sensor_count {
            lowest_ahead - highest_before
        } else {
            lowest_ahead - lowest_before
        };
        if sensor_count > 1 {
            // A loss can show partly in one gap and partly in the next, and must not be rounded up in both.
            return (rise + 0.35) as u64;
        }
        // Without a short gap, a small fall in the offset is more likely the drift of a free-running sensor.
        let has_short_gap = offsets.windows(2).any(|pair| pair[1] - pair[0] < 0.5);
        (rise + if has_short_gap { 0.5 } else { 0.7 }) as u64
    }

    /// Whether so many gaps are short that a backlog may take longer than [`HORIZON`] to drain.
    fn is_bursty(&self, upcoming: &[SampleTimes], period_nanos: f64) -> bool {
        let short_count = self
            .list_intervals(upcoming)
            .filter(|interval| interval.stamp_nanos < period_nanos / 2.0)
            .count();
        short_count >= MIN_BURSTY_GAP_COUNT
    }

    /// The history, and as many intervals of `upcoming`.
    fn list_intervals(&self, upcoming: &[SampleTimes]) -> impl Iterator<Item = Interval> {
        let ahead = upcoming.windows(2).take(MAX_INTERVALS).map(|pair| Interval::between(pair[0], pair[1]));
        self.0.iter().map(|(interval, _)| *interval).chain(ahead)
    }

    /// Whether the stamps from `upcoming[0]` on have gained over half of `excess_nanos` on their arrival times.
    /// The lowest latency on each side is compared too, because a backlog delays some samples.
    pub fn is_clock_step(&self, last: SampleTimes, upcoming: &[SampleTimes], excess_nanos: f64) -> bool {
        let Some(speed) = self.estimate_speed(upcoming) else { return false };
        let get_gain = |interval: Interval| interval.stamp_nanos - speed * interval.arrival_nanos;
        let (mut gain, mut highest_before) = (0.0, 0.0_f64);
        for (interval, _) in self.0.iter().rev().take(HORIZON) {
            gain -= get_gain(*interval);
            highest_before = highest_before.max(gain);
        }
        let highest_ahead = list_continuing(last.stamp_nanos, upcoming, HORIZON)
            .map(|times| get_gain(Interval::between(last, *times)))
            .fold(f64::NEG_INFINITY, f64::max);
        get_gain(Interval::between(last, upcoming[0])).min(highest_ahead - highest_before)
            > excess_nanos / 2.0
    }
}

/// The first `count` of `samples`, up to one that precedes `last_stamp_nanos`.
fn list_continuing(
    last_stamp_nanos: u64,
    samples: &[SampleTimes],
    count: usize,
) -> impl Iterator<Item = &SampleTimes> {
    samples.iter().take(count).take_while(move |times| times.stamp_nanos >= last_stamp_nanos)
}

/// Moves the lowest of the next stamps to `upcoming[0]`, if they arrived out of order. Returns false if
/// `upcoming[0]` is instead an outlier stamp, far ahead of the samples that follow it.
pub(super) fn restore_order(last_stamp_nanos: u64, upcoming: &mut [SampleTimes], period_nanos: f64) -> bool {
    let first_nanos = upcoming[0].stamp_nanos;
    let stamps = list_continuing(last_stamp_nanos, upcoming, HORIZON).map(|times| times.stamp_nanos);
    let Some((lowest_nanos, index)) = stamps.zip(0..).min().filter(|&(_, index)| index > 0) else {
        return true;
    };
    let is_near = (first_nanos - lowest_nanos) as f64 <= MAX_REORDER_PERIODS * period_nanos;
    if is_near || upcoming[index..].iter().take(2).any(|times| times.stamp_nanos >= first_nanos) {
        (upcoming[0].stamp_nanos, upcoming[index].stamp_nanos) = (lowest_nanos, first_nanos);
        return true;
    }
    index > 1
}
