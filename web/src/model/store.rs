//! The data that the page has received: clouds, per-sensor statistics and timeline entries.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use glam::DVec3;
use lidarscope_core::api::files::PlaybackStatus;
use lidarscope_core::header::{Header, SequenceTracker, Status};
use lidarscope_core::info::SensorInfo;
use lidarscope_core::motion::REST_ACCELERATION_M_S2;
use lidarscope_core::sample::{Reading, Sample};
use lidarscope_core::timeline::{Entry, MAX_ENTRIES, SamplePosition};
use lidarscope_core::wire::{WireError, WireFrame};

use crate::model::lidar_view::LidarView;
use crate::model::view::View;

/// The upper limit of the point budget, which also applies to values from the URL.
pub const MAX_BUDGET_MILLION_POINTS: f64 = 20.0;

const MAX_TRAIL_POINTS: usize = 4000;
const TRAIL_STEP_M: f64 = 0.1;
pub const MOTION_HISTORY_MS: f64 = 30_000.0;

/// This page's statistics for one sensor.
#[derive(Clone)]
pub struct SensorStats {
    pub header: Header,
    pub cause: Option<String>,
    pub dropped: u64,
    pub sequence_tracker: SequenceTracker,
    pub gap_count: u64,
    pub position: SamplePosition,
    /// When the page decoded the latest sample, on the server's clock.
    pub received_unix_ms: f64,
    /// Speed for odometry, and acceleration without gravity for an IMU. An invalid sample has no value.
    pub motion: VecDeque<(f64, Option<f64>)>,
    /// The vehicle's positions, with their arrival times.
    pub trail: VecDeque<(f64, DVec3)>,
}

/// The displayed state of all sensors. A pause displays a copy while the live snapshot keeps updating.
#[derive(Clone, Default)]
pub struct SceneSnapshot {
    pub lidars: BTreeMap<String, LidarView>,
    pub sensor_stats: BTreeMap<String, SensorStats>,
}

#[derive(Default)]
pub struct Store {
    pub live: SceneSnapshot,
    /// The snapshot at the start of the pause, and the displayed one with the recalled samples applied.
    pub paused: Option<(SceneSnapshot, SceneSnapshot)>,
    /// The server's timeline entries, by id.
    pub entries: BTreeMap<u64, Entry>,
    pub missed: VecDeque<Entry>,
    /// The server's time when this page first connected. Earlier samples were never due to it.
    pub joined_unix_ms: f64,
}

impl Store {
    pub fn displayed(&self) -> &SceneSnapshot {
        self.paused.as_ref().map_or(&self.live, |(_, displayed)| displayed)
    }

    /// Adds `sample` to the live snapshot. Returns the sequence gap that precedes it, if any.
    pub fn add_sample(
        &mut self,
        sample: &Sample<WireFrame>,
        now_unix_ms: f64,
    ) -> Result<Option<Entry>, WireError> {
        let id = &sample.header.sensor_id.to_string();
        if let Some(lidar) = LidarView::with_sample(self.live.lidars.remove(id), sample)? {
            self.live.lidars.insert(id.clone(), lidar);
        }
        let stats = self.live.sensor_stats.entry(id.clone()).or_insert_with(|| SensorStats::new(sample));
        // Selecting a field repeats earlier samples, which have already been counted.
        if sample.header.sequence < stats.header.sequence && sample.arrived_unix_ms < stats.position.unix_ms {
            return Ok(None);
        }
        if sample.arrived_unix_ms <= self.joined_unix_ms {
            stats.sequence_tracker.restart();
        }
        let gap = stats.add_sample(sample, now_unix_ms);
        let gap = gap.map(|gap| Entry { id: self.missed.back().map_or(0, |last| last.id + 1), ..gap });
        self.missed.extend(gap.clone());
        self.missed.drain(..self.missed.len().saturating_sub(MAX_ENTRIES));
        Ok(gap)
    }

    /// Freezes the displayed snapshot, unless it is already paused.
    pub fn pause(&mut self) {
        self.paused.get_or_insert_with(|| (self.live.clone(), self.live.clone()));
    }

    /// Displays the moment `unix_ms`, with `samples` from the server's history. A lidar is hidden if neither that
    /// history nor this page has its frame of that moment. Does nothing unless the store is paused.
    pub fn apply_recalled(&mut self, samples: &[Sample<WireFrame>], unix_ms: f64) -> Result<(), WireError> {
        let Some((at_pause, displayed)) = &mut self.paused else { return Ok(()) };
        displayed.clone_from(at_pause);
        for (id, _) in displayed.lidars.extract_if(.., |_, lidar| lidar.sample.arrived_unix_ms > unix_ms) {
            displayed.sensor_stats.remove(&id);
        }
        for sample in samples {
            let id = &sample.header.sensor_id.to_string();
            let lidar = LidarView::with_sample(at_pause.lidars.get(id).cloned(), sample)?;
            displayed.lidars.extend(lidar.map(|lidar| (id.clone(), lidar)));
            if let Some(stats) = at_pause.sensor_stats.get(id) {
                let (header, position) = (sample.header.clone(), SamplePosition::of(sample));
                let stats =
                    SensorStats { header, position, cause: None, dropped: sample.dropped, ..stats.clone() };
                displayed.sensor_stats.insert(id.clone(), stats);
            }
        }
        for SensorStats { trail, .. } in displayed.sensor_stats.values_mut() {
            trail.truncate(trail.partition_point(|(trail_ms, _)| *trail_ms <= unix_ms));
        }
        Ok(())
    }

    /// Applies the decay time and the point budget, which is divided equally among the lidars. With `lidar_id`, only
    /// that lidar's live slices are checked.
    pub fn evict_slices(&mut self, view: &View, lidar_id: Option<&str>) {
        let budget_points = view.budget_million_points.min(MAX_BUDGET_MILLION_POINTS) * 1e6;
        let points_per_lidar = budget_points as usize / self.live.lidars.len().max(1);
        let evict = |lidar: &mut LidarView| lidar.evict_slices(view.decay_s, points_per_lidar);
        match lidar_id {
            Some(id) => self.live.lidars.get_mut(id).into_iter().for_each(evict),
            None => {
                let displayed =
                    self.paused.iter_mut().flat_map(|(_, displayed)| displayed.lidars.values_mut());
                self.live.lidars.values_mut().chain(displayed).for_each(evict);
            }
        }
    }

    /// Discards the live samples that the server no longer has: those of an unlisted sensor, of one that a seek has left
    /// without a sample, and of a file before `playback`. Returns whether there were any.
    pub fn discard_outdated(&mut self, sensors: &[SensorInfo], playback: Option<&PlaybackStatus>) -> bool {
        let sampled_ids = BTreeSet::from_iter(
            sensors.iter().filter(|sensor| sensor.header.sequence > 0).map(|sensor| &sensor.id),
        );
        let SceneSnapshot { lidars, sensor_stats } = &mut self.live;
        let is_outdated = |id: &String, _: &mut SensorStats| {
            !sampled_ids.contains(id)
                || playback.zip(lidars.get(id)).is_some_and(|(playback, lidar)| {
                    lidar.sample.sequence_epoch < playback.opened_epoch && playback.lidars.contains(id)
                })
        };
        let outdated_count = sensor_stats.extract_if(.., is_outdated).count();
        lidars.retain(|id, _| sensor_stats.contains_key(id));
        outdated_count > 0
    }

    pub fn merge_entries(&mut self, entries: Vec<Entry>, first_id: u64) {
        self.entries.extend(entries.into_iter().map(|entry| (entry.id, entry)));
        self.entries = self.entries.split_off(&first_id);
    }

    pub fn timeline(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().chain(&self.missed)
    }
}

impl SensorStats {
    fn new(sample: &Sample<WireFrame>) -> Self {
        Self {
            header: sample.header.clone(),
            cause: None,
            dropped: 0,
            sequence_tracker: SequenceTracker::default(),
            gap_count: 0,
            position: SamplePosition::of(sample),
            received_unix_ms: 0.0,
            motion: VecDeque::new(),
            trail: VecDeque::new(),
        }
    }

    fn add_sample(&mut self, sample: &Sample<WireFrame>, now_unix_ms: f64) -> Option<Entry> {
        let (header, position) = (&sample.header, SamplePosition::of(sample));
        let gap = self.sequence_tracker.observe(sample.sequence_epoch, header.sequence);
        let gap = gap.map(|sequences| Entry::missed(&header.sensor_id, sequences, self.position, position));
        self.gap_count += u64::from(gap.is_some());
        if header.status == Status::TeleportDetected || position.stamp_s < self.position.stamp_s {
            self.trail.clear();
        }
        (self.header, self.cause, self.dropped) = (header.clone(), sample.cause.clone(), sample.dropped);
        (self.position, self.received_unix_ms) = (position, now_unix_ms);

        let value = match &sample.reading {
            Reading::Lidar(_) => return gap,
            Reading::None => None,
            Reading::Odometry(odometry) => {
                self.extend_trail(odometry.world_from_body.translation_m);
                odometry.linear_velocity_m_s.map(DVec3::length)
            }
            Reading::Imu(imu) => imu.linear_acceleration_m_s2.map(|measured| match imu.orientation {
                Some(orientation) => (orientation * measured - REST_ACCELERATION_M_S2).length(),
                // Without the direction of gravity, this is the least acceleration that explains the reading.
                None => (measured.length() - REST_ACCELERATION_M_S2.z).abs(),
            }),
        };
        self.motion.push_back((position.unix_ms, value));
        while self
            .motion
            .pop_front_if(|(unix_ms, _)| *unix_ms < position.unix_ms - MOTION_HISTORY_MS)
            .is_some()
        {}
        gap
    }

    fn extend_trail(&mut self, position_m: DVec3) {
        if self.trail.back().is_none_or(|(_, last_m)| last_m.distance(position_m) > TRAIL_STEP_M) {
            self.trail.push_back((self.position.unix_ms, position_m));
            self.trail.drain(..self.trail.len().saturating_sub(MAX_TRAIL_POINTS));
        }
    }
}

#[cfg(test)]
mod tests;
