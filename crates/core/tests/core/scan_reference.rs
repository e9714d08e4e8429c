//! Compares the vectorised kernel with a scalar f64 reference, on random clouds and settings.

use glam::Vec3;
use lidarscope_core::cloud::Cloud;
use lidarscope_core::lidar_geometry::LidarGeometry;
use lidarscope_core::scan::{
    Align, AngleStep, Distance, PointClass, Reason, Reduce, ScanLayout, ScanSettings,
};
use rand::prelude::*;

/// A point within this angle of a bin's edge may fall in either bin.
const EDGE_TOLERANCE_DEG: f64 = 0.001;

fn generate_settings(rng: &mut SmallRng) -> ScanSettings {
    let angle_min = f64::from(rng.random_range(-360..360));
    ScanSettings {
        angle_min: Some(angle_min),
        angle_max: Some(angle_min + if rng.random() { 360.0 } else { f64::from(rng.random_range(0..360)) }),
        angle_step: [0.05, 0.25, 0.7, 1.0, 45.0].choose(rng).copied().map(AngleStep::Degrees),
        range_min: rng.random_bool(0.5).then_some(2.5),
        range_max: rng.random_bool(0.5).then_some(40.5),
        height_min: rng.random_bool(0.5).then_some(-1.5),
        height_max: rng.random_bool(0.5).then_some(2.5),
        reduce: [Reduce::Min, Reduce::Mean, Reduce::Max].choose(rng).copied(),
        distance: [Distance::Planar, Distance::Spatial].choose(rng).copied(),
        align: [Align::Center, Align::Start].choose(rng).copied(),
        ..ScanSettings::default()
    }
}

fn generate_point(rng: &mut SmallRng, layout: &ScanLayout) -> Vec3 {
    let range_m = if rng.random_bool(0.1) { rng.random_range(1e3..9e3) } else { rng.random_range(0.1..60.0) };
    let on_edge_deg = layout.first_edge_deg() + layout.step_deg * rng.random_range(0..=layout.beams) as f64;
    let bearing_deg = if rng.random_bool(0.2) { on_edge_deg } else { rng.random_range(-180.0..180.0) };
    let mut point = (glam::DVec2::from_angle(bearing_deg.to_radians()) * range_m)
        .extend(rng.random_range(-2.0..3.0))
        .as_vec3();
    match rng.random_range(0..40) {
        0 => {
            point[rng.random_range(0..3)] = *[f32::NAN, f32::INFINITY, f32::NEG_INFINITY].choose(rng).unwrap()
        }
        1 => point = Vec3::ZERO,
        2 => point[rng.random_range(0..2)] = 0.0,
        _ => {}
    }
    point
}

/// Returns the beam and range of `point` with `bearing_offset_deg` added to its bearing, or its rejection
/// reason.
fn classify_reference(
    layout: &ScanLayout,
    point: Vec3,
    bearing_offset_deg: f64,
) -> Result<(usize, f64), Reason> {
    let point = point.as_dvec3();
    let planar_m = point.x.hypot(point.y);
    let range_m = if layout.distance == Distance::Spatial { point.length() } else { planar_m };
    let heights = layout.heights;
    let top_m = heights
        .rise
        .map_or(heights.max_m.into(), |rise| (f64::from(rise) * planar_m).max(heights.max_m.into()));
    let offset_deg = (point.y.atan2(point.x).to_degrees() + bearing_offset_deg - layout.first_edge_deg())
        .rem_euclid(360.0);
    let beam = (offset_deg / layout.step_deg) as usize;
    if !point.is_finite() || point.length() == 0.0 {
        Err(Reason::Invalid)
    } else if point.z < heights.min_m.into() || point.z > top_m {
        Err(Reason::Height)
    } else if range_m < layout.range_min_m.into() || range_m > layout.range_max_m.into() {
        Err(Reason::Range)
    } else if beam >= layout.beams {
        Err(Reason::Angle)
    } else {
        Ok((beam, range_m))
    }
}

#[test]
fn the_vectorised_kernel_matches_the_scalar_reference() {
    for seed in 0..300 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let layout = ScanLayout::new(&generate_settings(rng), &LidarGeometry::default()).unwrap();
        let mut cloud = Cloud::from_points(
            (0..rng.random_range(0..1500)).map(|_| generate_point(rng, &layout)).collect(),
        );
        if seed % 2 == 0 {
            // Sorting by z puts whole blocks outside the height limits, as in a ring-ordered sweep.
            cloud.points_m.sort_by(|a, b| a.z.total_cmp(&b.z));
        }

        let (mut beam_ranges_m, mut rejected) = (vec![Vec::new(); layout.beams], [0; 4]);
        layout.classify_points(&cloud.points_m, |index, class| {
            let actual = match class {
                PointClass::Beam { beam, .. } => Ok(beam),
                PointClass::Rejected(reason) => Err(reason),
            };
            let allowed = [-EDGE_TOLERANCE_DEG, EDGE_TOLERANCE_DEG].map(|bearing_offset_deg| {
                classify_reference(&layout, cloud.points_m[index], bearing_offset_deg)
            });
            match allowed.into_iter().find(|expected| expected.map(|(beam, _)| beam) == actual) {
                Some(Ok((beam, range_m))) => beam_ranges_m[beam].push(range_m),
                Some(Err(reason)) => rejected[reason as usize] += 1,
                None => panic!(
                    "seed {seed}: {} is classified as {actual:?}, expected one of {allowed:?}",
                    cloud.points_m[index]
                ),
            }
        });

        let scan = layout.bin(&cloud, 1.0, 0.1);
        assert_eq!(
            [scan.rejected.angle, scan.rejected.range, scan.rejected.height, scan.rejected.invalid],
            rejected
        );
        for (ranges_m, &actual_m) in beam_ranges_m.iter().zip(&scan.ranges) {
            let expected_m = match layout.reduce {
                Reduce::Min => ranges_m.iter().copied().reduce(f64::min),
                Reduce::Max => ranges_m.iter().copied().reduce(f64::max),
                Reduce::Mean => {
                    ranges_m.iter().copied().reduce(|a, b| a + b).map(|sum| sum / ranges_m.len() as f64)
                }
            };
            let is_match = expected_m.map_or(actual_m == f32::INFINITY, |expected_m| {
                (expected_m - f64::from(actual_m)).abs() <= 3e-7 * expected_m
            });
            assert!(is_match, "seed {seed}: got {actual_m}, expected {expected_m:?}");
        }
    }
}
