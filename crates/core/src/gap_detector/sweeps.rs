//! Recognises the long gaps that a Cosys lidar has without losing a sweep.

use super::period::PeriodModel;

/// Casting time cannot stretch this many sweeps in succession while other sweeps are shorter.
const MAX_STRETCHED_SWEEPS: u64 = 4;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SweepPattern {
    samples_since_long_gap: u32,
    /// The number of consecutive stretched sweeps, and the losses that have not been counted for them.
    stretched_count: u64,
    deferred_count: u64,
}

impl SweepPattern {
    /// Returns the count that replaces `dropped`, if `model` predicts a gap of this length.
    pub fn explain_gap(&mut self, model: PeriodModel, gap_nanos: f64, dropped: u64) -> Option<u64> {
        match model {
            PeriodModel::Nominal { .. } | PeriodModel::Measured => None,
            // After more than `every` samples without a long gap, the sensor is more regular than its settings
            // imply, so long gaps count as drops from then on.
            PeriodModel::Uneven { long_gap_nanos, every } => {
                let is_long = (0.85..1.4).contains(&(gap_nanos / long_gap_nanos as f64));
                let is_expected = is_long && self.samples_since_long_gap <= every;
                self.samples_since_long_gap =
                    if is_expected { 0 } else { self.samples_since_long_gap.saturating_add(1) };
                is_expected.then_some(0)
            }
            PeriodModel::Stretched { max_gap_nanos } => {
                if gap_nanos > max_gap_nanos as f64 {
                    return None;
                }
                self.stretched_count = if dropped == 0 { 0 } else { self.stretched_count + 1 };
                self.deferred_count = if dropped == 0 { 0 } else { self.deferred_count + dropped };
                let is_persistent = self.stretched_count >= MAX_STRETCHED_SWEEPS;
                Some(if is_persistent { std::mem::take(&mut self.deferred_count) } else { 0 })
            }
        }
    }
}
