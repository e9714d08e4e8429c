//! Statistics of the intervals between a sensor's stamps, in bounded memory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::IntervalPercentiles;
use crate::seconds_from_nanos;

/// The histogram's keys have four significant digits.
const MAX_MANTISSA: u64 = 10_000;

const MAX_COLUMNS: usize = 512;
const INITIAL_COLUMN_S: f64 = 0.1;

#[derive(Clone, Debug, Default)]
pub(super) struct IntervalHistogram {
    counts: BTreeMap<u64, u64>,
    count: u64,
    total_nanos: u64,
}

impl IntervalHistogram {
    pub fn record(&mut self, interval_nanos: u64) {
        let unit_nanos =
            10_u64.pow((interval_nanos / MAX_MANTISSA).checked_ilog10().map_or(0, |log| log + 1));
        let rounded_nanos = interval_nanos.saturating_add(unit_nanos / 2) / unit_nanos * unit_nanos;
        *self.counts.entry(rounded_nanos).or_default() += 1;
        self.count += 1;
        self.total_nanos = self.total_nanos.saturating_add(interval_nanos);
    }

    pub fn get_rate_hz(&self) -> Option<f64> {
        let rate_hz = self.count as f64 / seconds_from_nanos(self.total_nanos);
        (self.total_nanos > 0).then(|| (rate_hz * 1e3).round() / 1e3)
    }

    pub fn compute_percentiles(&self) -> Option<IntervalPercentiles> {
        let find_ms = |percent: u64| {
            let (rank, mut count_so_far) = ((self.count * percent).div_ceil(100), 0);
            let found = self.counts.iter().find(|(_, count)| {
                count_so_far += *count;
                count_so_far >= rank
            });
            found.map(|(nanos, _)| *nanos as f64 / 1e6)
        };
        Some(IntervalPercentiles { p50: find_ms(50)?, p99: find_ms(99)?, max: find_ms(100)? })
    }
}

/// The intervals over time, for a plot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct IntervalSeries {
    /// The duration of each column. It doubles whenever the columns would exceed their limit.
    pub column_seconds: f64,
    /// The shortest and the longest interval that ended in each column.
    pub columns_ms: Vec<Option<[f64; 2]>>,
}

impl Default for IntervalSeries {
    fn default() -> Self {
        Self { column_seconds: INITIAL_COLUMN_S, columns_ms: Vec::new() }
    }
}

impl IntervalSeries {
    pub(super) fn record(&mut self, time_s: f64, interval_nanos: u64) {
        let merge = |a: [f64; 2], b: [f64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
        while time_s.min(f64::MAX) >= self.column_seconds * MAX_COLUMNS as f64 {
            let pairs = self.columns_ms.chunks(2);
            self.columns_ms = pairs.map(|pair| pair.iter().flatten().copied().reduce(merge)).collect();
            self.column_seconds *= 2.0;
        }
        let (index, extent_ms) = ((time_s / self.column_seconds) as usize, [interval_nanos as f64 / 1e6; 2]);
        self.columns_ms.resize(self.columns_ms.len().max(index + 1), None);
        self.columns_ms[index] =
            Some(self.columns_ms[index].map_or(extent_ms, |column| merge(column, extent_ms)));
    }
}
