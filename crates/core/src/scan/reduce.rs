//! Reducers that combine the points of a beam into one range and intensity.

#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub range_m: f32,
    pub intensity: f32,
}

pub(super) trait Reducer: Copy {
    const EMPTY: Self;
    fn from_hit(hit: Hit) -> Self;
    fn merge(self, other: Self) -> Self;
    fn finish(self) -> Option<Hit>;
}

/// Keeps the nearest hit or, with every bit of `FLIP` set, the farthest.
///
/// Positive floats have the same order as their bit patterns, so one integer minimum selects both the range
/// (high bits) and its intensity (low bits).
#[derive(Clone, Copy)]
pub(super) struct Extreme<const FLIP: u32>(u64);

impl<const FLIP: u32> Reducer for Extreme<FLIP> {
    const EMPTY: Self = Self(u64::MAX);

    fn from_hit(hit: Hit) -> Self {
        Self(u64::from(hit.range_m.to_bits() ^ FLIP) << 32 | u64::from(hit.intensity.to_bits()))
    }

    fn merge(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    fn finish(self) -> Option<Hit> {
        let (range_bits, intensity_bits) = ((self.0 >> 32) as u32 ^ FLIP, self.0 as u32);
        (self.0 != u64::MAX)
            .then(|| Hit { range_m: f32::from_bits(range_bits), intensity: f32::from_bits(intensity_bits) })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Mean {
    range_sum_m: f64,
    intensity_sum: f64,
    count: u32,
}

impl Reducer for Mean {
    const EMPTY: Self = Self { range_sum_m: 0.0, intensity_sum: 0.0, count: 0 };

    fn from_hit(hit: Hit) -> Self {
        Self { range_sum_m: hit.range_m.into(), intensity_sum: hit.intensity.into(), count: 1 }
    }

    fn merge(self, other: Self) -> Self {
        Self {
            range_sum_m: self.range_sum_m + other.range_sum_m,
            intensity_sum: self.intensity_sum + other.intensity_sum,
            count: self.count + other.count,
        }
    }

    fn finish(self) -> Option<Hit> {
        let mean = |sum: f64| (sum / f64::from(self.count)) as f32;
        (self.count > 0).then(|| Hit { range_m: mean(self.range_sum_m), intensity: mean(self.intensity_sum) })
    }
}
