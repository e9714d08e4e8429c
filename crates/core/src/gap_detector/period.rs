//! Determines a sensor's sample period from its settings and from the gaps between its stamps.

use std::collections::VecDeque;

use super::sustained::{Cadence, find_lower_median, find_sustained_cadence};

/// AirSim's lidars sample every 0.1 simulated seconds, regardless of their settings.
pub const AIRSIM_PERIOD_NANOS: u64 = 100_000_000;

const NOMINAL_WINDOW_LENGTH: usize = 31;
const MEASURED_WINDOW_LENGTH: usize = 192;

/// A median of fewer gaps is too unreliable for counting.
const MIN_GAP_COUNT: usize = 3;

/// Once a period has been sustained, it is estimated again after this many gaps.
const ESTIMATE_INTERVAL: usize = 16;

/// How far a measured period may drift above the shortest one that was sustained.
const MAX_DRIFT_FACTOR: f64 = 1.2;

/// How a sensor's expected sample period is determined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeriodModel {
    /// A known period. The median gap replaces it when within 20%, because simulator ticks lengthen it
    /// slightly.
    Nominal { period_nanos: u64 },
    /// The shortest period that was sustained, for sensors whose rate depends on load, and for recordings.
    Measured,
    /// Measured, for a Cosys sweep whose duration is not a whole number of updates. About one sweep in `every`
    /// then takes an extra update and lasts `long_gap_nanos`, which does not count as a drop.
    Uneven { long_gap_nanos: u64, every: u32 },
    /// Measured, for a Cosys sweep on a wall clock. The head does not turn while rays are cast, so any sweep
    /// can last up to `max_gap_nanos`, which counts as a drop only if it persists.
    Stretched { max_gap_nanos: u64 },
}

impl PeriodModel {
    pub const AIRSIM: Self = Self::Nominal { period_nanos: AIRSIM_PERIOD_NANOS };
}

#[derive(Clone, Debug)]
pub(super) struct PeriodEstimator {
    pub model: PeriodModel,
    /// Stands in for a measured period until there is a gap to measure.
    pub configured_nanos: Option<u64>,
    /// Oldest first.
    gaps_nanos: VecDeque<u64>,
    estimate: Option<Cadence>,
    is_reliable: bool,
    shortest_sustained_nanos: Option<f64>,
    gaps_since_estimate: usize,
}

impl PeriodEstimator {
    pub fn new(model: PeriodModel, configured_nanos: Option<u64>) -> Self {
        Self {
            model,
            configured_nanos,
            gaps_nanos: VecDeque::new(),
            estimate: None,
            is_reliable: false,
            shortest_sustained_nanos: None,
            gaps_since_estimate: 0,
        }
    }

    pub fn get_period_nanos(&self) -> Option<f64> {
        let fallback_nanos = match self.model {
            PeriodModel::Nominal { period_nanos } => Some(period_nanos),
            _ => self.configured_nanos,
        };
        let period_nanos = self.estimate.map(|cadence| cadence.period_nanos);
        period_nanos.or(fallback_nanos.map(|nanos| nanos as f64)).filter(|&nanos| nanos > 0.0)
    }

    /// The period, once it is nominal or has been measured from enough gaps.
    pub fn get_reliable_period_nanos(&self) -> Option<f64> {
        self.get_period_nanos().filter(|_| self.is_reliable || self.is_nominal())
    }

    pub fn is_nominal(&self) -> bool {
        matches!(self.model, PeriodModel::Nominal { .. })
    }

    pub fn get_sensor_count(&self) -> usize {
        self.estimate.map_or(1, |cadence| cadence.sensor_count)
    }

    pub fn record_gap(&mut self, gap_nanos: u64) {
        let window_length = match self.model {
            PeriodModel::Nominal { period_nanos } if gap_nanos > period_nanos + period_nanos / 5 => return,
            PeriodModel::Nominal { .. } => NOMINAL_WINDOW_LENGTH,
            _ => MEASURED_WINDOW_LENGTH,
        };
        if self.gaps_nanos.len() == window_length {
            self.gaps_nanos.pop_front();
        }
        self.gaps_nanos.push_back(gap_nanos);
        self.gaps_since_estimate += 1;
    }

    /// Estimates the period from the recorded gaps and the later ones in `ahead_gaps_nanos`.
    pub fn update_estimate(&mut self, ahead_gaps_nanos: impl Iterator<Item = u64>) {
        let is_settled =
            self.shortest_sustained_nanos.is_some() || self.gaps_nanos.len() > 4 * ESTIMATE_INTERVAL;
        if is_settled && self.gaps_since_estimate < ESTIMATE_INTERVAL {
            return;
        }
        self.gaps_since_estimate = 0;
        let gaps_nanos: Vec<f64> =
            self.gaps_nanos.iter().copied().chain(ahead_gaps_nanos).map(|nanos| nanos as f64).collect();
        let median = find_lower_median(gaps_nanos.iter().copied().filter(|&nanos| nanos > 0.0))
            .map(|period_nanos| Cadence { period_nanos, sensor_count: 1 });
        if let PeriodModel::Nominal { period_nanos } = self.model {
            self.estimate = median.filter(|median| median.period_nanos >= 0.8 * period_nanos as f64);
            return;
        }
        self.is_reliable |= gaps_nanos.len() >= MIN_GAP_COUNT;
        match (find_sustained_cadence(&gaps_nanos), self.shortest_sustained_nanos) {
            (None, None) => self.estimate = median,
            (None, Some(_)) => {}
            // A lasting loss never becomes the period.
            (Some(cadence), Some(nanos)) if cadence.period_nanos > MAX_DRIFT_FACTOR * nanos => {}
            (Some(cadence), shortest_nanos) => {
                self.estimate = Some(cadence);
                self.shortest_sustained_nanos =
                    Some(cadence.period_nanos.min(shortest_nanos.unwrap_or(f64::INFINITY)));
            }
        }
    }
}
