//! One lidar's displayed slices: its current revolution, and the earlier ones that have not decayed.

use std::collections::VecDeque;
use std::sync::Arc;

use lidarscope_core::NANOS_PER_SECOND;
use lidarscope_core::lidar::LidarFrame;
use lidarscope_core::revolution::{Revolution, Slice};
use lidarscope_core::sample::Sample;
use lidarscope_core::wire::{AvailableFields, WireError, WireFrame};

/// Each slice costs a draw call, so it counts as at least this many points against the budget.
const MIN_SLICE_COST_POINTS: usize = 1000;

/// How far a paused page can look back.
const HISTORY_S: f64 = 30.0;

#[derive(Clone)]
pub struct LidarView {
    /// The latest sample that had a lidar frame.
    pub sample: Arc<Sample>,
    /// Whether the points of its revolution are exact.
    pub is_exact: bool,
    /// The further fields that the server has for the newest slice.
    pub available_fields: AvailableFields,
    /// The slices before the current revolution that have not decayed, oldest first.
    pub earlier_slices: VecDeque<Slice>,
    /// The slices before those, which are displayed again when the page looks back.
    expired_slices: VecDeque<Slice>,
    /// The stamp of the newest slice that has been discarded from `expired_slices`.
    discarded_nanos: Option<u64>,
}

impl LidarView {
    pub fn frame(&self) -> &LidarFrame {
        self.sample.lidar().expect("a LidarView holds only samples with a lidar frame")
    }

    /// Oldest first.
    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.earlier_slices.iter().chain(self.frame().revolution.slices())
    }

    /// Points of different generations are unrelated, as after a seek or a teleport.
    pub fn get_generation(&self) -> [u32; 2] {
        [self.sample.sequence_epoch, self.frame().map_generation]
    }

    /// Appends the slices of `sample` to `previous`. An older sample replaces the later slices.
    pub fn with_sample(
        previous: Option<Self>,
        sample: &Sample<WireFrame>,
    ) -> Result<Option<Self>, WireError> {
        let Some(wire) = sample.lidar() else { return Ok(previous) };
        let (mut earlier_slices, mut expired_slices, mut discarded_nanos) =
            (VecDeque::new(), VecDeque::new(), None);
        if let Some(mut previous) = previous {
            let is_older = sample.arrived_unix_ms < previous.sample.arrived_unix_ms;
            if previous.get_generation() == [sample.sequence_epoch, wire.map_generation] {
                earlier_slices = std::mem::take(&mut previous.earlier_slices);
                earlier_slices.extend(previous.frame().revolution.slices().cloned());
                (expired_slices, discarded_nanos) = (previous.expired_slices, previous.discarded_nanos);
                if is_older {
                    earlier_slices = expired_slices.drain(..).chain(earlier_slices).collect();
                }
            } else if is_older {
                discarded_nanos = Some(sample.header.timestamp_nanos);
            }
        }
        let first_sequence = wire.older.first().unwrap_or(&wire.newest).sequence;
        earlier_slices.truncate(earlier_slices.partition_point(|slice| slice.sequence < first_sequence));
        for slice in &wire.older {
            earlier_slices.push_back(slice.unpack()?);
        }
        let older = earlier_slices
            .split_off(earlier_slices.partition_point(|slice| slice.sequence < wire.first_in_revolution));
        let frame = LidarFrame {
            revolution: Revolution {
                azimuths: wire.azimuths.clone(),
                body_from_sensor: wire.body_from_sensor,
                recorded_scan: wire.recorded_scan.clone(),
                ..Revolution::new(wire.newest.unpack()?, older.into(), wire.scan.coverage)
            },
            scan: wire.scan.clone(),
            settings: wire.settings,
            geometry: wire.geometry,
            map_generation: wire.map_generation,
        };
        let sample = Arc::new(sample.map_lidar(|_| frame));
        Ok(Some(Self {
            sample,
            is_exact: wire.is_exact,
            available_fields: wire.newest.cloud.available_fields.clone(),
            earlier_slices,
            expired_slices,
            discarded_nanos,
        }))
    }

    /// Hides the earlier slices that are older than `decay_s` or exceed `budget_points`. As many points again are kept
    /// for looking back.
    pub fn evict_slices(&mut self, decay_s: f64, budget_points: usize) {
        let cost = |slice: &Slice| slice.cloud.len().max(MIN_SLICE_COST_POINTS);
        let evict = |slices: &mut VecDeque<Slice>, mut points: usize, oldest_nanos: u64| {
            let is_evicted = |oldest: &&Slice| {
                points -= cost(oldest);
                decay_s <= 0.0 || oldest.stamp_nanos < oldest_nanos || points + cost(oldest) > budget_points
            };
            let count = slices.iter().take_while(is_evicted).count();
            Vec::from_iter(slices.drain(..count))
        };
        let (points, oldest_nanos) = (self.slices().map(cost).sum(), self.subtract_from_stamp(decay_s));
        self.expired_slices.extend(evict(&mut self.earlier_slices, points, oldest_nanos));
        let (points, oldest_nanos) =
            (self.expired_slices.iter().map(cost).sum(), self.subtract_from_stamp(decay_s + HISTORY_S));
        let discarded = evict(&mut self.expired_slices, points, oldest_nanos);
        self.discarded_nanos = discarded
            .last()
            .map(|slice| slice.stamp_nanos)
            .or(self.discarded_nanos)
            .filter(|_| decay_s > 0.0);
    }

    /// Whether slices of the last `decay_s` seconds would be displayed, but have been discarded.
    pub fn lacks_slices(&self, decay_s: f64) -> bool {
        self.expired_slices.is_empty()
            && self.discarded_nanos.is_some_and(|nanos| nanos >= self.subtract_from_stamp(decay_s))
    }

    fn subtract_from_stamp(&self, duration_s: f64) -> u64 {
        self.frame().revolution.newest.stamp_nanos.saturating_sub((duration_s * NANOS_PER_SECOND) as u64)
    }
}
