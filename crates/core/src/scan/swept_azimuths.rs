//! The azimuths that the rays of a revolution covered, and their measurement from the ends of its rings.

use glam::{DQuat, DVec3, Vec3};
use serde::{Deserialize, Serialize};

use crate::lidar_geometry::{Channels, Sector};

/// The number of steps in which a ring's rotation is summed. Each must be less than a full turn.
const RING_STEP_COUNT: usize = 16;
/// Rings that are closer together cannot be told apart.
const MIN_CHANNEL_SPACING_DEG: f64 = 0.02;
const MAX_RING_TOLERANCE_DEG: f64 = 0.25;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum SweptAzimuths {
    /// The whole field of view if the revolution's coverage is 1, and otherwise none.
    #[default]
    FieldOfView,
    /// Like [`Self::FieldOfView`] but, if the ray pattern is unknown, limited to the extent of the points.
    PointExtent,
    /// These sectors of the field of view, in the frame of the newest slice.
    Sectors(Vec<Sector>),
}

/// Returns sectors that the head certainly swept during one AirSim slice, rotated by `newest_from_slice`.
///
/// A slice lists its hits ring by ring, each clockwise in firing order, so the head passed every azimuth between a
/// ring's first and last hit. Only a few rings are read, and only a few points of each.
pub(crate) fn measure_swept_sectors(
    points_m: &[Vec3],
    channels: Option<Channels>,
    newest_from_slice: DQuat,
) -> Vec<Sector> {
    let spacing_deg = channels.filter(|channels| channels.count > 1).map_or(90.0, Channels::get_spacing_deg);
    let Some(last_index) = points_m.len().checked_sub(1).filter(|_| spacing_deg >= MIN_CHANNEL_SPACING_DEG)
    else {
        return Vec::new();
    };
    let tolerance_rad = (spacing_deg / 4.0).min(MAX_RING_TOLERANCE_DEG).to_radians() as f32;
    let mut sectors = Vec::new();
    for index in [last_index, 0, last_index / 2, last_index / 4 * 3] {
        let sector = measure_ring(find_ring(points_m, index, tolerance_rad), newest_from_slice);
        if sector.span_deg >= 360.0 {
            return vec![Sector::FULL];
        } else if sector.span_deg > 0.0 && !sectors.contains(&sector) {
            sectors.push(sector);
        }
    }
    sectors
}

/// Returns the consecutive points whose elevation is within `tolerance_rad` of that of point `index`.
fn find_ring(points_m: &[Vec3], index: usize, tolerance_rad: f32) -> &[Vec3] {
    let get_elevation_rad = |point_m: &Vec3| point_m.z.atan2(point_m.truncate().length());
    let elevation_rad = get_elevation_rad(&points_m[index]);
    let is_in_ring = |point_m: &Vec3| (get_elevation_rad(point_m) - elevation_rad).abs() <= tolerance_rad;
    let start = points_m[..index].partition_point(|point_m| !is_in_ring(point_m));
    &points_m[start..index + 1 + points_m[index + 1..].partition_point(is_in_ring)]
}

fn measure_ring(ring_m: &[Vec3], newest_from_slice: DQuat) -> Sector {
    let get_bearing_deg = |point_m: DVec3| point_m.truncate().to_angle().to_degrees();
    // The bearing of a point near the vertical axis is unreliable.
    let (first_m, last_m) = (ring_m[0].as_dvec3(), ring_m[ring_m.len() - 1].as_dvec3());
    if first_m.truncate().length() < 0.1 * first_m.z.abs() {
        return Sector { start_deg: 0.0, span_deg: 0.0 };
    }
    let (mut bearing_deg, mut span_deg) = (get_bearing_deg(first_m), 0.0);
    for step in 1..=RING_STEP_COUNT {
        let next_deg = get_bearing_deg(ring_m[(ring_m.len() - 1) * step / RING_STEP_COUNT].as_dvec3());
        // A slightly counter-clockwise step is rounding, not almost a full turn.
        span_deg += (bearing_deg - next_deg + 1.0).rem_euclid(360.0) - 1.0;
        bearing_deg = next_deg;
    }
    let get_shift_deg = |point_m: DVec3| {
        (get_bearing_deg(newest_from_slice * point_m) - get_bearing_deg(point_m) + 180.0).rem_euclid(360.0)
            - 180.0
    };
    let (first_shift_deg, last_shift_deg) = (get_shift_deg(first_m), get_shift_deg(last_m));
    Sector { start_deg: bearing_deg + last_shift_deg, span_deg: span_deg + first_shift_deg - last_shift_deg }
}

/// Returns the fraction of `field_of_view` that is inside `sectors`, to about a degree.
pub(crate) fn compute_covered_fraction(sectors: &[Sector], field_of_view: Sector) -> f64 {
    let count = field_of_view.span_deg.clamp(1.0, 360.0) as u32;
    let is_covered = |index: &u32| {
        let bearing_deg =
            field_of_view.start_deg + field_of_view.span_deg * (f64::from(*index) + 0.5) / f64::from(count);
        sectors.iter().any(|sector| sector.contains(bearing_deg))
    };
    (0..count).filter(is_covered).count() as f64 / f64::from(count)
}
