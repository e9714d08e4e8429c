//! What the times of a poller's replies show about a gap in the stamps.

use super::span::Interval;
use crate::dropped::DroppedByCause;

/// A simulator may suddenly run faster, so its stamps may gain this factor and this time on the arrival times
/// before that is a clock step.
const MAX_SPEEDUP: f64 = 2.0;
const MAX_GAIN_NANOS: f64 = 1e9;

/// The highest clock speed that is assumed until one has been measured.
const MAX_UNKNOWN_SPEED: f64 = 100.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PollHistory {
    last_reply_nanos: Option<u64>,
    /// The two latest times between replies, newest first. A reply can be delayed before or after the
    /// simulator has written it, so either can have hidden a sample.
    reply_gaps_nanos: [u64; 2],
    /// The time from the preceding reply to the latest sample, during which that sample was read.
    sample_delay_nanos: u64,
    /// Whether a reply since the latest sample has shown that there was no newer one.
    pub has_seen_repeat: bool,
}

impl PollHistory {
    pub fn record_reply(&mut self, arrival_nanos: u64) {
        let last_nanos = self.last_reply_nanos.replace(arrival_nanos).unwrap_or(arrival_nanos);
        self.reply_gaps_nanos = [arrival_nanos.saturating_sub(last_nanos), self.reply_gaps_nanos[0]];
    }

    /// Declares that the latest reply was a new sample.
    pub fn finish_gap(&mut self) {
        (self.sample_delay_nanos, self.has_seen_repeat) = (self.reply_gaps_nanos[0], false);
    }

    pub fn is_clock_step(&self, gap: Interval, speed: Option<f64>) -> bool {
        let elapsed_nanos = gap.arrival_nanos.max(0.0) + self.sample_delay_nanos as f64;
        let speed = speed.map_or(MAX_UNKNOWN_SPEED, |speed| speed.max(1.0));
        gap.stamp_nanos > MAX_SPEEDUP * speed * elapsed_nanos + MAX_GAIN_NANOS
    }

    /// Attributes to the source the instants for which we polled in time, and the others to the transport.
    pub fn split_by_cause(
        &self,
        count: u64,
        gap: Interval,
        period_nanos: f64,
        speed: Option<f64>,
    ) -> DroppedByCause {
        let longest_nanos = self.reply_gaps_nanos[0].max(self.reply_gaps_nanos[1]) as f64;
        let speed = speed.unwrap_or_else(|| gap.stamp_nanos / gap.arrival_nanos.max(longest_nanos).max(1.0));
        let unpolled_nanos = speed * longest_nanos;
        // Without a repeat, only a gap that is much longer than the time between the calls was polled in time. Losses
        // lower the measured speed, so it is taken to be at least 1 here.
        let was_polled_in_time = unpolled_nanos <= 1.5 * period_nanos
            && (self.has_seen_repeat || speed.max(1.0) * longest_nanos < 0.55 * gap.stamp_nanos);
        let source = if was_polled_in_time {
            count
        } else {
            count.min(((speed * gap.arrival_nanos - unpolled_nanos) / period_nanos - 0.5) as u64)
        };
        DroppedByCause { source, transport: count - source, unknown: 0 }
    }
}
