//! Estimates the directions that a lidar with an unknown ray pattern covers, from a subsample of its points.

use glam::Vec3;

use crate::cloud::is_miss;
use crate::lidar_geometry::Sector;

const PROBE_COUNT: usize = 2048;
/// The widest gap between bearings is outside the extent, unless subsampling can explain it.
const MAX_SAMPLING_GAP_DEG: f32 = 5.0;
/// Any wider gap is outside the extent too, as between the sectors of two sensors.
const MAX_INNER_GAP_DEG: f32 = 30.0;

/// In the sensor's frame. Every direction inside lies between points, so the estimate errs towards unmeasured.
pub(super) struct PointExtent {
    pub sectors: Vec<Sector>,
    pub elevation_limits_deg: [f64; 2],
}

impl PointExtent {
    pub fn estimate(points_m: &[Vec3]) -> Self {
        let stride = points_m.len().div_ceil(PROBE_COUNT).max(1);
        let (mut bearings_deg, mut lowest_sine, mut highest_sine) = (Vec::new(), 1.0_f32, -1.0_f32);
        for (index, chunk) in points_m.chunks(stride).enumerate() {
            // A hashed offset, because a fixed stride can hit the same columns of every ring.
            let point_m = chunk[((index as u32).wrapping_mul(0x9E37_79B9) >> 8) as usize % chunk.len()];
            if !is_miss(point_m.x, point_m.y, point_m.z) {
                bearings_deg.push(point_m.y.atan2(point_m.x).to_degrees());
                let sine = point_m.z / point_m.length();
                (lowest_sine, highest_sine) = (lowest_sine.min(sine), highest_sine.max(sine));
            }
        }
        bearings_deg.sort_unstable_by(f32::total_cmp);
        let to_degrees = |sine: f32| f64::from(sine.clamp(-1.0, 1.0).asin().to_degrees());
        Self {
            sectors: find_sectors(&bearings_deg),
            elevation_limits_deg: [lowest_sine, highest_sine].map(to_degrees),
        }
    }
}

/// Returns the sectors between the wide gaps of `sorted_deg`.
fn find_sectors(sorted_deg: &[f32]) -> Vec<Sector> {
    let Some(first_deg) = sorted_deg.first() else { return Vec::new() };
    let next_deg = sorted_deg[1..].iter().copied().chain([first_deg + 360.0]);
    let mut gaps = Vec::from_iter(sorted_deg.iter().copied().zip(next_deg));
    let widest_deg = gaps.iter().map(|(start_deg, end_deg)| end_deg - start_deg).fold(0.0, f32::max);
    if widest_deg <= MAX_SAMPLING_GAP_DEG {
        return vec![Sector::FULL];
    }
    gaps.retain(|(start_deg, end_deg)| end_deg - start_deg >= widest_deg.min(MAX_INNER_GAP_DEG));
    let sector_ends_deg = gaps[1..].iter().map(|gap| gap.0).chain([gaps[0].0 + 360.0]);
    let to_sector = |(&(_, start_deg), end_deg): (&(f32, f32), f32)| Sector {
        start_deg: start_deg.into(),
        span_deg: (end_deg - start_deg).into(),
    };
    gaps.iter().zip(sector_ends_deg).map(to_sector).collect()
}
