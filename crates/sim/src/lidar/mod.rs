//! Each lidar's firing schedule and head angle. Rays are cast only when a client requests the slice.

mod config;
mod encode;
mod scene;
mod slice;

use std::sync::Arc;

use lidarscope_airsim::axes;
use lidarscope_airsim::settings::FiringMode;
use lidarscope_core::seconds_from_nanos;

use crate::rays::MAX_RAYS;
use crate::world::Pose;
use config::AIRSIM_PERIOD_NANOS;
pub use config::LidarConfig;
pub use scene::Scene;
pub use slice::Slice;
use slice::{AzimuthPattern, RayBatch};

const COSYS_START_DELAY_NANOS: u64 = 1_000_000_000;

pub struct Lidar {
    pub config: Arc<LidarConfig>,
    /// Only the newest slice is kept, and reading does not consume it.
    pub latest: Arc<Slice>,
    /// The stamp of every slice, if stamps are being recorded.
    pub stamps_nanos: Option<Vec<u64>>,
    /// The time from which the head rotates: the end of the previous casting.
    rotation_start_nanos: u64,
    due_nanos: u64,
    is_casting: bool,
    /// The pose and the rays of the slice that is published when the casting ends.
    unpublished: Option<(axes::Pose, Vec<RayBatch>)>,
    head_deg: f64,
    /// The ray batches of the incomplete Cosys sweep, which continues at `next_column`.
    batches: Vec<RayBatch>,
    next_column: u32,
}

impl Lidar {
    pub fn new(config: LidarConfig, now_nanos: u64, is_recorded: bool) -> Self {
        let config = Arc::new(config);
        let is_cosys = matches!(config.settings.firing, FiringMode::Cosys { .. });
        let rotation_start_nanos = now_nanos + if is_cosys { COSYS_START_DELAY_NANOS } else { 0 };
        Self {
            latest: Arc::new(Slice::new(config.clone(), 0, axes::Pose::default(), Vec::new())),
            stamps_nanos: is_recorded.then(Vec::new),
            rotation_start_nanos,
            due_nanos: rotation_start_nanos + config.period_nanos(),
            is_casting: false,
            unpublished: None,
            head_deg: 0.0,
            batches: Vec::new(),
            next_column: 0,
            config,
        }
    }

    /// Inherits the firing schedule of `previous`, the lidar with the same name that this one replaces.
    pub fn inherit_schedule(&mut self, previous: Self) {
        if previous.config.settings == self.config.settings {
            (self.latest, self.head_deg) = (previous.latest, previous.head_deg);
            self.unpublished = previous.unpublished;
        }
        self.is_casting = previous.is_casting;
        self.stamps_nanos = previous.stamps_nanos;
        self.rotation_start_nanos = previous.rotation_start_nanos;
        self.due_nanos = previous.due_nanos.min(self.due_nanos);
    }

    /// Resets the head and publishes an empty slice with a new stamp, as AirSim's lidar does after `reset`.
    pub fn restart(&mut self, now_nanos: u64, world_from_body: &Pose, scene: &Scene) {
        (self.is_casting, self.unpublished) = (false, None);
        if let FiringMode::Sliced { .. } = self.config.settings.firing {
            self.complete_slice(&self.config.world_from_sensor(world_from_body, scene));
            self.publish(now_nanos.max(self.latest.stamp_nanos + 1));
            (self.head_deg, self.rotation_start_nanos, self.due_nanos) =
                (0.0, now_nanos, now_nanos + AIRSIM_PERIOD_NANOS);
        }
    }

    /// Delays the schedule by `nanos` without rotating the head, for a clock that keeps running during a pause.
    pub fn delay(&mut self, nanos: u64) {
        self.rotation_start_nanos += nanos;
        self.due_nanos += nanos;
    }

    pub fn due_nanos(&self) -> u64 {
        self.due_nanos
    }

    pub fn is_due(&self, now_nanos: u64) -> bool {
        now_nanos >= self.due_nanos && !self.is_casting
    }

    /// Rotates the head and captures the pose and the scene. `finish_casting` publishes the result.
    pub fn fire(&mut self, now_nanos: u64, world_from_body: &Pose, scene: &Scene) {
        let config = self.config.clone();
        let (settings, period_nanos) = (&config.settings, config.period_nanos());
        let elapsed_s = seconds_from_nanos(now_nanos.saturating_sub(self.rotation_start_nanos));
        let revolutions = settings.rotations_per_second * elapsed_s;
        let world_from_sensor = config.world_from_sensor(world_from_body, scene);
        let make_batch = |azimuths| RayBatch { scene: scene.clone(), world_from_sensor, azimuths };
        let mut due_nanos = now_nanos + period_nanos;
        match settings.firing {
            FiringMode::Sliced { points_per_second, ray_cap } => {
                let rays =
                    (points_per_second as f64 * elapsed_s).round().min(ray_cap.min(MAX_RAYS as u64) as f64);
                let columns = (rays / f64::from(settings.channels.count)).round() as u32;
                // The head does not rotate if the slice has no rays.
                if columns > 0 {
                    self.batches.push(make_batch(AzimuthPattern::Arc {
                        start_deg: self.head_deg,
                        sweep_deg: 360.0 * revolutions,
                        columns,
                    }));
                    self.head_deg = (self.head_deg + 360.0 * revolutions) % 360.0;
                }
                self.complete_slice(&world_from_sensor);
            }
            FiringMode::Cosys { columns, .. } => {
                let requested = (revolutions * f64::from(columns)).round() as u32;
                let mut remaining_columns =
                    requested.min(settings.column_cap().unwrap_or(u32::MAX)).min(columns);
                while remaining_columns > 0 {
                    let batch_columns = self.next_column..columns.min(self.next_column + remaining_columns);
                    remaining_columns -= batch_columns.len() as u32;
                    self.next_column = batch_columns.end % columns;
                    self.batches.push(make_batch(AzimuthPattern::Columns(
                        config.get_sweep_azimuths(columns),
                        batch_columns,
                    )));
                    if self.next_column == 0 {
                        self.complete_slice(&world_from_sensor);
                    }
                }
            }
            FiringMode::Gazebo { columns, .. } => {
                self.batches.push(make_batch(AzimuthPattern::Columns(
                    config.get_sweep_azimuths(columns),
                    0..columns,
                )));
                self.complete_slice(&world_from_sensor);
                // Gazebo maintains its average rate, whereas AirSim rounds each period up to a whole number of
                // frames.
                due_nanos -= (now_nanos - self.due_nanos) % period_nanos;
            }
        }
        (self.is_casting, self.due_nanos) = (true, due_nanos);
    }

    /// Stamps and publishes any slice that the last firing completed. As in AirSim, the head does not rotate
    /// between the firing and `now_nanos`.
    pub fn finish_casting(&mut self, now_nanos: u64) {
        if std::mem::take(&mut self.is_casting) {
            self.rotation_start_nanos = now_nanos;
            self.publish(now_nanos);
        }
    }

    fn complete_slice(&mut self, world_from_sensor: &Pose) {
        self.unpublished =
            Some((self.config.reported_pose(world_from_sensor), std::mem::take(&mut self.batches)));
    }

    fn publish(&mut self, stamp_nanos: u64) {
        let Some((pose, batches)) = self.unpublished.take() else { return };
        self.latest = Arc::new(Slice::new(self.config.clone(), stamp_nanos, pose, batches));
        if let Some(stamps_nanos) = &mut self.stamps_nanos {
            stamps_nanos.push(stamp_nanos);
        }
    }
}
