//! Remembers the gaps that were counted, so that they can be counted again once the period is known.

use std::collections::VecDeque;

use crate::dropped::{DropCause, DroppedByCause};

const MAX_GAPS: usize = 4096;

/// A period below this fraction of the one that was used shows that earlier gaps held losses.
const RECOUNT_FACTOR: f64 = 0.8;

#[derive(Clone, Copy, Debug)]
struct CountedGap {
    gap_nanos: f64,
    dropped: f64,
    cause: DropCause,
}

#[derive(Clone, Debug, Default)]
pub(super) struct CountedGaps {
    gaps: VecDeque<CountedGap>,
    /// The longest period since the last recount.
    period_nanos: Option<f64>,
}

impl CountedGaps {
    /// `cause` applies to the losses that a recount finds in this gap.
    pub fn record(&mut self, gap_nanos: f64, dropped: u64, cause: DropCause) {
        if self.gaps.len() == MAX_GAPS {
            self.gaps.pop_front();
        }
        self.gaps.push_back(CountedGap { gap_nanos, dropped: dropped as f64, cause });
    }

    /// Returns the losses that `period_nanos` reveals in the recorded gaps, if it is the first or a shorter one.
    pub fn recount(&mut self, period_nanos: f64) -> DroppedByCause {
        if let Some(used_nanos) = self.period_nanos.filter(|&nanos| period_nanos >= RECOUNT_FACTOR * nanos) {
            self.period_nanos = Some(used_nanos.max(period_nanos));
            return DroppedByCause::default();
        }
        self.period_nanos = Some(period_nanos);
        let mut found = DroppedByCause::default();
        for cause in DropCause::ALL {
            let count_dropped = |gap: &CountedGap| (gap.gap_nanos / period_nanos).round() - 1.0;
            // Short gaps are negative terms, which compensate for long ones.
            let gaps = self.gaps.iter().filter(|gap| gap.cause == cause);
            let count = gaps.map(|gap| count_dropped(gap) - gap.dropped).sum::<f64>() as u64;
            for gap in self.gaps.iter_mut().filter(|gap| gap.cause == cause && count > 0) {
                gap.dropped = count_dropped(gap);
            }
            found += DroppedByCause::from_cause(cause, count);
        }
        found
    }
}
