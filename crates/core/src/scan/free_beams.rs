//! Decides which beams without points are free, and which were not measured.

use glam::{DVec2, DVec3, Vec3};

use super::frame::MIN_TILT_COSINE;
use super::layout::ScanLayout;
use super::point_extent::PointExtent;
use super::settings::ScanFrame;
use super::swept_azimuths::SweptAzimuths;
use crate::frames::Transform;
use crate::lidar_geometry::{Sector, Sweep};

/// A sensor that moves less than this during a revolution is treated as stationary.
const MAX_STEADY_DISPLACEMENT_M: f64 = 0.001;

/// What is known about the rays of one revolution.
#[derive(Clone, Copy, Debug)]
pub struct RayCoverage<'a> {
    /// The fraction of a rotation.
    pub fraction: f64,
    pub azimuths: &'a SweptAzimuths,
    /// The sensor's sample period.
    pub period_s: f64,
    pub motion: SensorMotion,
}

/// The furthest that the sensor's pose in any slice of a revolution is from its pose in the newest.
#[derive(Clone, Copy, Debug, Default)]
pub struct SensorMotion {
    pub displacement_m: f64,
    /// The angle between the z axes, which bounds the change in the elevation of any direction.
    pub tilt_change_deg: f64,
}

impl ScanLayout {
    /// Replaces each NaN of `ranges_m`, a beam without points, with +inf if rays covered that beam.
    pub(super) fn mark_free_beams(&self, ranges_m: &mut [f32], points_m: &[Vec3], coverage: RayCoverage) {
        if let Some(empty_m) = self.empty_m {
            return ranges_m
                .iter_mut()
                .filter(|range_m| range_m.is_nan())
                .for_each(|range_m| *range_m = empty_m);
        }
        let sectors = match coverage.azimuths {
            SweptAzimuths::Sectors(sectors) => &sectors[..],
            _ if coverage.fraction >= 1.0 => &[Sector::FULL],
            _ => return,
        };
        let tilt_cosine = self.get_tilt_cosine();
        if self.find_coarse_ray_step_deg(coverage.period_s).is_some()
            || tilt_cosine.abs() < MIN_TILT_COSINE
            || !ranges_m.iter().any(|range_m| range_m.is_nan())
        {
            return;
        }
        let uses_extent =
            *coverage.azimuths == SweptAzimuths::PointExtent && self.geometry.sweep == Sweep::Unknown;
        let extent = uses_extent.then(|| PointExtent::estimate(points_m));
        let elevation_limits_deg = match (self.geometry.channels, &extent) {
            _ if self.frame == ScanFrame::Sensor => None,
            (Some(channels), _) => Some(channels.get_limits_deg()),
            (None, extent) => extent.as_ref().map(|extent| extent.elevation_limits_deg),
        };
        let sectors = extent.as_ref().map_or(sectors, |extent| &extent.sectors);
        let tolerance_deg = self.get_level_tolerance_deg() - coverage.motion.tilt_change_deg;
        let is_covered = |beam: usize| {
            let centre_deg = self.first_edge_deg() + (beam as f64 + 0.5) * self.step_deg;
            let (azimuth_deg, margin_deg) = self.find_azimuth_interval_deg(centre_deg);
            let contains = |sector: &Sector, azimuth_deg: f64| {
                let inner = Sector {
                    start_deg: sector.start_deg + margin_deg,
                    span_deg: sector.span_deg - 2.0 * margin_deg,
                };
                sector.span_deg >= 360.0 || inner.contains(azimuth_deg)
            };
            let reaches_plane = |[lower_deg, upper_deg]: [f64; 2]| {
                [-0.5, 0.5].iter().all(|side| {
                    let elevation_deg = self.to_sensor_angles_deg(centre_deg + side * self.step_deg, 0.0).1;
                    (lower_deg - tolerance_deg..=upper_deg + tolerance_deg).contains(&elevation_deg)
                })
            };
            contains(&self.geometry.field_of_view, azimuth_deg + self.beam_deg(beam) - centre_deg)
                && sectors.iter().any(|sector| contains(sector, azimuth_deg))
                && elevation_limits_deg.is_none_or(reaches_plane)
        };
        let occluded = self.find_occluded_beams(ranges_m, coverage);
        for (beam, range_m) in ranges_m.iter_mut().enumerate() {
            if range_m.is_nan() && occluded.get(beam) != Some(&true) && is_covered(beam) {
                *range_m = f32::INFINITY;
            }
        }
    }

    /// Returns the middle and the half-width of the sensor's azimuths that must be swept for the bin at `centre_deg`
    /// to have a ray. Under tilt, that ray's azimuth depends on how far above the scan's plane its ring passes.
    fn find_azimuth_interval_deg(&self, centre_deg: f64) -> (f64, f64) {
        let azimuth_deg = self.to_sensor_angles_deg(centre_deg, 0.0).0;
        let tilt_cosine = self.get_tilt_cosine().abs();
        if tilt_cosine > 1.0 - 1e-9 {
            return (azimuth_deg, 0.0);
        }
        let top_deg = self.to_sensor_angles_deg(centre_deg, self.heights.rise.unwrap_or(0.0).into()).0;
        let shift_deg = (top_deg - azimuth_deg + 180.0).rem_euclid(360.0) - 180.0;
        (azimuth_deg + shift_deg / 2.0, (shift_deg.abs() + self.step_deg / tilt_cosine) / 2.0)
    }

    /// Returns the azimuth and the elevation, in the sensor's frame, of the direction that rises from the scan's
    /// plane by `slope` at `bearing_deg`.
    fn to_sensor_angles_deg(&self, bearing_deg: f64, slope: f64) -> (f64, f64) {
        if self.scan_from_sensor == Transform::IDENTITY {
            return (bearing_deg, 0.0);
        }
        let (sin, cos) = bearing_deg.to_radians().sin_cos();
        let direction = self.scan_from_sensor.rotation.conjugate() * DVec3::new(cos, sin, slope).normalize();
        (direction.truncate().to_angle().to_degrees(), direction.z.clamp(-1.0, 1.0).asin().to_degrees())
    }

    /// Whether tilt spreads the rays above the scan's plane to more than a step apart.
    fn can_rays_skip_a_bin(&self, period_s: f64) -> bool {
        let (cosine, rise) = (self.get_tilt_cosine().abs(), f64::from(self.heights.rise.unwrap_or(0.0)));
        let stretch = cosine + (1.0 - cosine * cosine).sqrt() * rise;
        stretch > 1.0
            && self
                .geometry
                .ray_step_deg(period_s)
                .is_some_and(|ray_step_deg| ray_step_deg * stretch > self.step_deg)
    }

    /// Seen from an origin other than the sensor's, the space behind a hit spans several beams, which no ray
    /// reached. The origins differ by the mount, and by the sensor's displacement since an older slice. Returns
    /// whether each beam is in or beside such a shadow. If the origins coincide, the result is empty, or marks the
    /// neighbours of hits where rays can skip a bin.
    fn find_occluded_beams(&self, ranges_m: &[f32], coverage: RayCoverage) -> Vec<bool> {
        let sensor_m = self.scan_from_sensor.translation_m.truncate();
        let displacement_m = coverage.motion.displacement_m;
        let is_displaced = sensor_m != DVec2::ZERO || displacement_m > MAX_STEADY_DISPLACEMENT_M;
        if !is_displaced && !self.can_rays_skip_a_bin(coverage.period_s) {
            return Vec::new();
        }
        // The number of shadows that start minus those that end at each beam, over three turns.
        let count = ranges_m.len() as isize;
        let mut changes = vec![0_i32; 3 * ranges_m.len() + 1];
        for (beam, range_m) in ranges_m.iter().enumerate().filter(|(_, range_m)| range_m.is_finite()) {
            let direction = DVec2::from_angle(self.beam_deg(beam).to_radians());
            let ray = direction * f64::from(*range_m) - sensor_m;
            let shift = direction.perp_dot(ray).atan2(direction.dot(ray)).to_degrees() / self.step_deg;
            let spread = (displacement_m / ray.length()).min(1.0).asin().to_degrees() / self.step_deg;
            let get_index =
                |offset: f64| (count + beam as isize + offset as isize).clamp(0, 3 * count) as usize;
            changes[get_index((shift.min(0.0) - spread).floor() - 1.0)] += 1;
            changes[get_index((shift.max(0.0) + spread).ceil() + 2.0)] -= 1;
        }
        let (mut occluded, mut depth) = (vec![false; ranges_m.len()], 0);
        for (index, change) in changes.iter().enumerate() {
            depth += change;
            if depth > 0 && (self.is_full_circle() || index / ranges_m.len() == 1) {
                occluded[index % ranges_m.len()] = true;
            }
        }
        occluded
    }
}
