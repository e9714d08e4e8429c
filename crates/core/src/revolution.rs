//! Merges time slices into a revolution. One AirSim reply covers 0.1 s, which need not be a full rotation.

use std::sync::Arc;

use glam::DVec3;

use crate::cloud::Cloud;
use crate::frames::{Body, Sensor, Transform, World};
use crate::lidar_geometry::{LidarGeometry, Sweep};
use crate::scan::swept_azimuths::{compute_covered_fraction, measure_swept_sectors};
use crate::scan::{
    LayoutError, RayCoverage, Scan, ScanFrame, ScanLayout, ScanSettings, SensorMotion, SweptAzimuths,
};
use crate::{NANOS_PER_SECOND, seconds_from_nanos};

/// One rotation per second needs ten slices. Only a source with a faulty clock exceeds this limit.
const MAX_SLICES: usize = 64;

/// A larger rotation of the sensor between slices can leave azimuths unswept, although the head made a full turn.
const MAX_STEADY_ROTATION_DEG: f64 = 0.25;

/// The points of one sample, with the sensor's pose.
#[derive(Clone, Debug)]
pub struct Slice {
    pub sequence: u64,
    pub stamp_nanos: u64,
    pub span_nanos: u64,
    pub world_from_sensor: Transform<World, Sensor>,
    pub cloud: Arc<Cloud>,
}

/// The slices of the latest rotation. Cloning shares their points.
#[derive(Clone, Debug)]
pub struct Revolution {
    pub newest: Slice,
    /// Oldest first.
    pub older: Vec<Slice>,
    /// The fraction of a rotation that the slices cover, from 0 to 1.
    pub coverage: f64,
    pub azimuths: SweptAzimuths,
    /// `None` for a sensor that is not attached to a vehicle.
    pub body_from_sensor: Option<Transform<Body, Sensor>>,
    /// The LaserScan that a recording holds. The points of `newest` are its projection.
    pub recorded_scan: Option<Arc<Scan>>,
    /// The offset that was subtracted from a file's large coordinates, so that the points fit in `f32`.
    pub origin_m: DVec3,
}

impl Revolution {
    /// The revolution of an unattached sensor whose slices cover the fraction `coverage` of a rotation.
    pub fn new(newest: Slice, older: Vec<Slice>, coverage: f64) -> Self {
        Self {
            newest,
            older,
            coverage,
            azimuths: SweptAzimuths::FieldOfView,
            body_from_sensor: None,
            recorded_scan: None,
            origin_m: DVec3::ZERO,
        }
    }

    /// The revolution that ends with `newest` and keeps the slices of `previous` that are less than one
    /// rotation old.
    pub fn from_newest_slice(newest: Slice, previous: Option<&Revolution>, sweep: Sweep) -> Self {
        let Sweep::Sliced { rotations_per_second, .. } = sweep else {
            let azimuths =
                if sweep == Sweep::Unknown { SweptAzimuths::PointExtent } else { SweptAzimuths::FieldOfView };
            return Self { azimuths, ..Self::new(newest, Vec::new(), 1.0) };
        };
        let rotations_per_second = rotations_per_second.abs();
        if rotations_per_second == 0.0 {
            return Self::new(newest, Vec::new(), 0.0);
        }
        let rotation_nanos = (NANOS_PER_SECOND / rotations_per_second).round() as u64;
        let is_current = |slice: &&Slice| {
            newest.stamp_nanos.checked_sub(slice.stamp_nanos).is_some_and(|age| age < rotation_nanos)
        };
        let mut older: Vec<Slice> =
            previous.into_iter().flat_map(Revolution::slices).filter(is_current).cloned().collect();
        older.drain(..older.len().saturating_sub(MAX_SLICES - 1));
        let total_span_nanos =
            older.iter().fold(newest.span_nanos, |sum, slice| sum.saturating_add(slice.span_nanos));
        let coverage = if total_span_nanos >= rotation_nanos {
            1.0
        } else {
            seconds_from_nanos(total_span_nanos) * rotations_per_second
        };
        Self::new(newest, older, coverage)
    }

    /// Measures the swept azimuths from the points if the stamps do not determine them: on a wall clock, where the
    /// head stands still while rays are cast, and when the sensor rotates between slices.
    pub(crate) fn measure_azimuths(&mut self, geometry: &LidarGeometry, has_wall_clock: bool) {
        let newest_pose = self.newest.world_from_sensor;
        let is_rotated = |slice: &Slice| {
            let rotation = newest_pose.rotation.conjugate() * slice.world_from_sensor.rotation;
            2.0 * rotation.xyz().length() > MAX_STEADY_ROTATION_DEG.to_radians()
        };
        let is_spinning = matches!(geometry.sweep, Sweep::Sliced { .. }) && self.coverage > 0.0;
        if !is_spinning || !(has_wall_clock || self.older.iter().any(is_rotated)) {
            return;
        }
        let sectors = Vec::from_iter(self.slices().flat_map(|slice| {
            let newest_from_slice = newest_pose.rotation.conjugate() * slice.world_from_sensor.rotation;
            measure_swept_sectors(&slice.cloud.points_m, geometry.channels, newest_from_slice)
        }));
        if !sectors.is_empty() {
            self.coverage = self.coverage.min(compute_covered_fraction(&sectors, geometry.field_of_view));
        }
        self.azimuths = SweptAzimuths::Sectors(sectors);
    }

    /// Oldest first.
    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.older.iter().chain([&self.newest])
    }

    pub fn first_sequence(&self) -> u64 {
        self.older.first().unwrap_or(&self.newest).sequence
    }

    pub fn point_count(&self) -> usize {
        self.slices().map(|slice| slice.cloud.len()).sum()
    }

    /// Returns the recorded scan, unless `settings` ask for another.
    pub fn get_recorded_scan(&self, settings: &ScanSettings) -> Option<&Scan> {
        let scan_frame = settings.scan_frame.filter(|&frame| frame != ScanFrame::Sensor);
        self.recorded_scan
            .as_deref()
            .filter(|_| ScanSettings { scan_frame, ..*settings } == ScanSettings::default())
    }

    /// Bins the merged slices into a scan, unless the recorded one applies. `period_s` is the sensor's sample period.
    pub fn bin(
        &self,
        settings: &ScanSettings,
        geometry: &LidarGeometry,
        period_s: f64,
    ) -> Result<Scan, LayoutError> {
        if let Some(scan) = self.get_recorded_scan(settings) {
            return Ok(scan.clone());
        }
        let layout = self.orient_layout(ScanLayout::new(settings, geometry)?);
        Ok(layout.bin_with_coverage(&self.merge_measured(), self.get_ray_coverage(period_s)))
    }

    /// Moves `layout` into its scan frame at the time of the newest slice.
    pub fn orient_layout(&self, layout: ScanLayout) -> ScanLayout {
        layout.orient(self.newest.world_from_sensor.rotation, self.body_from_sensor)
    }

    pub fn get_ray_coverage(&self, period_s: f64) -> RayCoverage<'_> {
        let (newest_from_world, mut motion) =
            (self.newest.world_from_sensor.inverse(), SensorMotion::default());
        for slice in &self.older {
            let newest_from_slice = newest_from_world * slice.world_from_sensor;
            let tilt_change_deg =
                (newest_from_slice.rotation * DVec3::Z).angle_between(DVec3::Z).to_degrees();
            motion.displacement_m = motion.displacement_m.max(newest_from_slice.translation_m.length());
            motion.tilt_change_deg = motion.tilt_change_deg.max(tilt_change_deg);
        }
        RayCoverage { fraction: self.coverage, azimuths: &self.azimuths, period_s, motion }
    }

    /// All points, transformed into the sensor frame of the newest slice. A single slice is shared without a
    /// copy.
    pub fn merge_slices(&self) -> Arc<Cloud> {
        self.merge_with(Cloud::append)
    }

    /// Like [`Self::merge_slices`], but computes no derived field.
    pub(crate) fn merge_measured(&self) -> Arc<Cloud> {
        self.merge_with(Cloud::append_measured)
    }

    fn merge_with(&self, append: fn(&mut Cloud, &Cloud, &Transform<Sensor, Sensor>)) -> Arc<Cloud> {
        if self.older.is_empty() {
            return Arc::clone(&self.newest.cloud);
        }
        let newest_from_world = self.newest.world_from_sensor.inverse();
        let mut merged = Cloud::from_points(Vec::with_capacity(self.point_count()));
        for slice in self.slices() {
            // The exact identity avoids rounding the points of a stationary sensor.
            let is_stationary = slice.world_from_sensor == self.newest.world_from_sensor;
            let newest_from_slice =
                if is_stationary { Transform::IDENTITY } else { newest_from_world * slice.world_from_sensor };
            append(&mut merged, &slice.cloud, &newest_from_slice);
        }
        Arc::new(merged)
    }
}
