//! Selects whole revolutions that share no slice. A lidar slower than its sample rate has a revolution in every
//! sample, which overlaps the previous one.

use lidarscope_core::NANOS_PER_SECOND;
use lidarscope_core::lidar_geometry::Sweep;
use lidarscope_core::revolution::Revolution;
use lidarscope_core::sample::Sample;

use crate::replay::UnbinnedFrame;

#[derive(Default)]
pub(super) struct RevolutionFilter {
    /// The sequence epoch and the sequence of the previous sample.
    previous_sample: Option<(u32, u64)>,
    /// The slices before this sequence are already in a revolution, or precede the export.
    first_unused_sequence: u64,
    sample_count: u64,
    used_count: u64,
}

impl RevolutionFilter {
    /// Returns whether the revolution of `sample` is exported. Pass every sample of the lidar, in order.
    pub fn accept_sample(&mut self, sample: &Sample<UnbinnedFrame>, sweep: Sweep) -> bool {
        let Some(UnbinnedFrame { revolution, .. }) = sample.lidar() else { return false };
        let (epoch, sequence) = (sample.sequence_epoch, revolution.newest.sequence);
        let previous = self.previous_sample.replace((epoch, sequence));
        if previous.is_none_or(|(previous_epoch, previous)| previous_epoch != epoch || previous >= sequence) {
            self.first_unused_sequence = sequence;
        }
        self.sample_count += 1;
        // SLAM systems fail on an empty cloud, which AirSim publishes after a reset.
        let is_accepted = revolution.first_sequence() >= self.first_unused_sequence
            && is_whole(revolution, sweep)
            && revolution.point_count() > 0;
        if is_accepted {
            self.first_unused_sequence = sequence.saturating_add(1);
            self.used_count += revolution.slices().count() as u64;
        }
        is_accepted
    }

    /// The number of samples that are in no accepted revolution.
    pub fn get_omitted_count(&self) -> u64 {
        self.sample_count.saturating_sub(self.used_count)
    }
}

/// Uses the slices' spans and not `coverage`, which on a wall clock is measured from the points and never reaches 1.
fn is_whole(revolution: &Revolution, sweep: Sweep) -> bool {
    match sweep {
        Sweep::Sliced { rotations_per_second, .. } if rotations_per_second != 0.0 => {
            let span_nanos: f64 = revolution.slices().map(|slice| slice.span_nanos as f64).sum();
            span_nanos >= (NANOS_PER_SECOND / rotations_per_second.abs()).round()
        }
        _ => true,
    }
}
