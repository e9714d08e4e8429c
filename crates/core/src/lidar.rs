//! The per-lidar pipeline that converts each slice into a frame: a revolution and its scan.

use crate::cloud::{Cloud, is_miss};
use crate::frames::{Body, Sensor, Transform};
use crate::lidar_geometry::LidarGeometry;
use crate::revolution::{Revolution, Slice};
use crate::scan::{LayoutError, PointClass, Scan, ScanLayout, ScanSettings};
use crate::seconds_from_nanos;

/// A frame has everything that its scan depends on, so no later state of the sensor affects it.
#[derive(Clone, Debug)]
pub struct LidarFrame {
    pub revolution: Revolution,
    pub scan: Scan,
    pub settings: ScanSettings,
    pub geometry: LidarGeometry,
    /// Changes when previously accumulated clouds must be discarded, as after a teleport.
    pub map_generation: u32,
}

impl LidarFrame {
    /// Bins `revolution`. `period_s` is the sensor's sample period.
    pub fn new(
        revolution: Revolution,
        settings: ScanSettings,
        geometry: LidarGeometry,
        period_s: f64,
        map_generation: u32,
    ) -> Result<Self, LayoutError> {
        let scan = revolution.bin(&settings, &geometry, period_s)?;
        Ok(Self { revolution, scan, settings, geometry, map_generation })
    }

    /// Bins the same revolution with other `settings`.
    pub fn with_settings(&self, settings: ScanSettings) -> Result<Self, LayoutError> {
        Self::new(self.revolution.clone(), settings, self.geometry, self.scan.scan_time, self.map_generation)
    }

    pub fn build_layout(&self) -> Option<ScanLayout> {
        Some(self.revolution.orient_layout(ScanLayout::new(&self.settings, &self.geometry).ok()?))
    }

    /// Calls `visit` with the index, the beam and the range of each point that is in the scan. `cloud` is the merged
    /// slices, and the result matches the scan only if their points are exact.
    pub fn visit_beam_points(&self, cloud: &Cloud, mut visit: impl FnMut(usize, usize, f32)) {
        if let Some(scan) = self.revolution.get_recorded_scan(&self.settings) {
            let has_point = |beam: &usize| {
                scan.beam_point_m(*beam).is_some_and(|point| !is_miss(point.x, point.y, point.z))
            };
            let beams = (0..scan.ranges.len()).filter(has_point);
            (0..cloud.len()).zip(beams).for_each(|(index, beam)| visit(index, beam, scan.ranges[beam]));
        } else if let Some(layout) = self.build_layout() {
            layout.classify_points(&cloud.points_m, |index, class| {
                if let PointClass::Beam { beam, range_m } = class {
                    visit(index, beam, range_m);
                }
            });
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ScanPipeline {
    pub geometry: LidarGeometry,
    pub settings: ScanSettings,
    /// `None` for a sensor that is not attached to a vehicle.
    pub body_from_sensor: Option<Transform<Body, Sensor>>,
    /// Whether the stamps include casting time, so that they overstate the head's rotation.
    pub has_wall_clock: bool,
    revolution: Option<Revolution>,
    map_generation: u32,
}

impl ScanPipeline {
    pub fn new(geometry: LidarGeometry, settings: ScanSettings) -> Self {
        Self { geometry, settings, ..Self::default() }
    }

    /// Adds `slice` to the current revolution and bins the result.
    pub fn accept(&mut self, slice: Slice, period_nanos: u64) -> Result<LidarFrame, LayoutError> {
        let mut revolution =
            Revolution::from_newest_slice(slice, self.revolution.as_ref(), self.geometry.sweep);
        revolution.body_from_sensor = self.body_from_sensor;
        revolution.measure_azimuths(&self.geometry, self.has_wall_clock);
        self.revolution = Some(revolution.clone());
        LidarFrame::new(
            revolution,
            self.settings,
            self.geometry,
            seconds_from_nanos(period_nanos),
            self.map_generation,
        )
    }

    pub fn revolution(&self) -> Option<&Revolution> {
        self.revolution.as_ref()
    }

    pub fn clear_revolution(&mut self) {
        self.revolution = None;
    }

    /// Discards the revolution and increments the map generation, so that viewers discard their accumulated
    /// clouds.
    pub fn clear(&mut self) {
        self.clear_before(u64::MAX);
    }

    /// Like [`Self::clear`], but keeps slices stamped at or after `stamp_nanos`, which can arrive before the
    /// discontinuity is detected.
    pub fn clear_before(&mut self, stamp_nanos: u64) {
        self.map_generation = self.map_generation.wrapping_add(1);
        let Some(revolution) = self.revolution.take() else { return };
        for slice in revolution.slices().filter(|slice| slice.stamp_nanos >= stamp_nanos) {
            self.revolution = Some(Revolution::from_newest_slice(
                slice.clone(),
                self.revolution.as_ref(),
                self.geometry.sweep,
            ));
        }
    }
}
