//! Replays cloud files as the samples of one lidar.

use std::path::PathBuf;
use std::sync::Arc;

use glam::{DMat3, DQuat, DVec3, Vec3};
use lidarscope_core::cloud::{Cloud, rotate_normals};
use lidarscope_core::description::SensorDescription;
use lidarscope_core::frames::{Sensor, Transform, World};
use lidarscope_core::revolution::Slice;
use lidarscope_core::sample::Reading;
use lidarscope_core::seconds_from_nanos;

use super::item::{ReplayItem, UnbinnedFrame, create_sample, emit_error_sample};
use super::open::ReadOptions;
use super::reader::{HISTORY_NANOS, ReplayReader};
use crate::cloud::{self, CloudFile};
use crate::error::FileError;

/// Cloud files have no time stamps, so a sequence plays at 10 Hz, the rate of most lidars.
const PERIOD_NANOS: u64 = 100_000_000;

/// The directions of a file's y and z axes. x is forward in both conventions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Axes {
    /// Left and up, as in ROS.
    #[default]
    Flu,
    /// Right and down, as in AirSim.
    Frd,
}

impl Axes {
    /// Converts `cloud` and `pose` to forward-left-up axes.
    pub(super) fn to_flu(
        self,
        mut cloud: Cloud,
        pose: Transform<World, Sensor>,
    ) -> (Arc<Cloud>, Transform<World, Sensor>) {
        if self == Self::Flu {
            return (Arc::new(cloud), pose);
        }
        cloud.points_m.iter_mut().for_each(|point| *point *= Vec3::new(1.0, -1.0, -1.0));
        rotate_normals(&mut cloud.fields, DMat3::from_diagonal(DVec3::new(1.0, -1.0, -1.0)));
        let DQuat { x, y, z, w } = pose.rotation;
        let translation_m = pose.translation_m * DVec3::new(1.0, -1.0, -1.0);
        (Arc::new(cloud), Transform::new(translation_m, DQuat::from_xyzw(x, -y, -z, w)))
    }
}

pub(super) struct CloudReader {
    id: String,
    paths: Vec<PathBuf>,
    options: ReadOptions,
    next_index: usize,
    /// The most recently read file, cached so that a single cloud is read only once.
    loaded: LoadedCloud,
}

struct LoadedCloud {
    index: usize,
    cloud: Arc<Cloud>,
    world_from_sensor: Transform<World, Sensor>,
    warnings: Vec<String>,
}

impl LoadedCloud {
    fn new(index: usize, path: &std::path::Path, file: CloudFile, axes: Axes) -> Self {
        let (cloud, world_from_sensor) =
            axes.to_flu(file.cloud, Transform::new(file.origin_m, DQuat::IDENTITY));
        let warnings = file.warnings.iter().map(|warning| format!("{}: {warning}", path.display())).collect();
        Self { index, cloud, world_from_sensor, warnings }
    }
}

impl CloudReader {
    /// `first` is the parsed first file of `paths`.
    pub fn new(id: String, paths: Vec<PathBuf>, first: CloudFile, options: &ReadOptions) -> Self {
        Self {
            loaded: LoadedCloud::new(0, &paths[0], first, options.axes),
            id,
            paths,
            options: options.clone(),
            next_index: 0,
        }
    }

    fn load(&mut self, index: usize) -> Result<&LoadedCloud, FileError> {
        if self.loaded.index != index {
            let (path, ReadOptions { axes, layout }) = (&self.paths[index], &self.options);
            self.loaded = LoadedCloud::new(index, path, cloud::read(path, layout)?, *axes);
        }
        Ok(&self.loaded)
    }
}

/// Starts at one period, because stamp 0 means that there is no sample.
fn compute_stamp_nanos(index: usize) -> u64 {
    (index as u64 + 1) * PERIOD_NANOS
}

impl ReplayReader for CloudReader {
    fn frame_times_nanos(&self) -> Vec<u64> {
        Vec::from_fn(self.paths.len(), compute_stamp_nanos)
    }

    fn span_nanos(&self) -> [u64; 2] {
        [0, self.paths.len() - 1].map(compute_stamp_nanos)
    }

    fn next_time_nanos(&self) -> Option<u64> {
        (self.next_index < self.paths.len()).then(|| compute_stamp_nanos(self.next_index))
    }

    fn read_next(&mut self, items: &mut Vec<ReplayItem>) {
        let (index, stamp_nanos) = (self.next_index, compute_stamp_nanos(self.next_index));
        self.next_index += 1;
        if index == 0 {
            items.push(ReplayItem::Sensor(SensorDescription::new_lidar(self.id.clone()).into()));
        }
        let mut sample = create_sample(&self.id, None, index, stamp_nanos, stamp_nanos);
        match self.load(index) {
            Ok(loaded) => {
                let slice = Slice {
                    sequence: sample.header.sequence,
                    stamp_nanos,
                    span_nanos: PERIOD_NANOS,
                    world_from_sensor: loaded.world_from_sensor,
                    cloud: Arc::clone(&loaded.cloud),
                };
                let mut frame = UnbinnedFrame::from_slice(slice, seconds_from_nanos(PERIOD_NANOS));
                frame.revolution.origin_m = loaded.world_from_sensor.translation_m;
                sample.reading = Reading::Lidar(frame);
                items.extend(loaded.warnings.iter().cloned().map(ReplayItem::Warning));
                items.push(ReplayItem::Sample(sample));
            }
            Err(cause) => emit_error_sample(sample, cause.to_string(), items),
        }
    }

    fn seek(&mut self, log_nanos: u64, items: &mut Vec<ReplayItem>) {
        let index_at = |nanos: u64| ((nanos / PERIOD_NANOS) as usize).clamp(1, self.paths.len()) - 1;
        self.next_index = index_at(log_nanos);
        items.push(ReplayItem::Sensor(SensorDescription::new_lidar(self.id.clone()).into()));
        for index in index_at(log_nanos.saturating_sub(HISTORY_NANOS))..self.next_index {
            items.push(ReplayItem::HistorySample(create_sample(
                &self.id,
                None,
                index,
                compute_stamp_nanos(index),
                compute_stamp_nanos(index),
            )));
        }
        self.read_next(items);
    }
}
