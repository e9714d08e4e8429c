use std::assert_matches;

use lidarscope_core::comparison::Comparison;
use lidarscope_core::frames::Transform;
use lidarscope_core::lidar::ScanPipeline;
use lidarscope_core::lidar_geometry::{Channels, LidarGeometry, Sector, Sweep};
use lidarscope_core::revolution::Slice;
use lidarscope_core::scan::{
    Align, AngleStep, Distance, Heights, LayoutError, Reduce, Rejected, Scan, ScanLayout, ScanSettings,
};

use crate::{make_cloud, make_point_at};

fn bin_points(settings: ScanSettings, points: &[[f32; 3]]) -> Scan {
    ScanLayout::new(&settings, &LidarGeometry::default()).unwrap().bin(&make_cloud(points), 1.0, 0.1)
}

/// Returns the angle and range of each finite beam, rounded to 0.1 degrees and 1 mm.
fn list_hits(scan: &Scan) -> Vec<(f64, f32)> {
    let finite = scan.ranges.iter().enumerate().filter(|(_, range_m)| range_m.is_finite());
    finite
        .map(|(beam, range_m)| {
            ((scan.beam_angle_rad(beam).to_degrees() * 10.0).round() / 10.0, (range_m * 1e3).round() / 1e3)
        })
        .collect()
}

fn make_angle_settings(min_deg: f64, max_deg: f64) -> ScanSettings {
    ScanSettings { angle_min: Some(min_deg), angle_max: Some(max_deg), ..ScanSettings::default() }
}

fn make_sliced_geometry(count: u32, upper_deg: f64, lower_deg: f64, points_per_second: u64) -> LidarGeometry {
    LidarGeometry {
        field_of_view: Sector::FULL,
        range_m: Some(100.0),
        channels: Some(Channels { count, upper_deg, lower_deg }),
        sweep: Sweep::Sliced { rotations_per_second: 10.0, points_per_second, ray_cap: 100_000 },
    }
}

#[test]
fn rear_points_are_not_binned_into_front_beams() {
    let points = [make_point_at(30.0, 9.0), make_point_at(-150.0, 2.0)];
    assert_eq!(list_hits(&bin_points(ScanSettings::default(), &points)), [(-150.0, 2.0), (30.0, 9.0)]);
    let front = bin_points(make_angle_settings(-90.0, 90.0), &points);
    assert_eq!((list_hits(&front), front.rejected.angle), (vec![(30.0, 9.0)], 1));
}

#[test]
fn points_at_x_zero_are_binned() {
    assert_eq!(
        list_hits(&bin_points(make_angle_settings(-90.0, 90.0), &[[0.0, 3.0, 0.0], [0.0, -4.0, 0.0]])),
        [(-90.0, 4.0), (90.0, 3.0)]
    );
}

#[test]
fn no_bin_is_lost_at_either_end() {
    let points: Vec<_> =
        (-90..=90).map(|degrees| make_point_at(degrees as f32, 100.0 + degrees as f32)).collect();
    let scan = bin_points(make_angle_settings(-90.0, 90.0), &points);
    assert_eq!(
        list_hits(&scan),
        (-90..=90).map(|degrees| (f64::from(degrees), 100.0 + degrees as f32)).collect::<Vec<_>>()
    );
    assert_eq!(scan.angle_max, 90_f64.to_radians());
}

#[test]
fn a_full_circle_has_360_beams_and_a_return_at_180_degrees_is_in_the_first() {
    let scan = bin_points(
        ScanSettings::default(),
        &[[-2.0, 0.0, 0.0], [-3.0, -0.0, 0.0], make_point_at(179.6, 4.0)],
    );
    assert_eq!((scan.ranges.len(), scan.angle_max), (360, 179_f64.to_radians()));
    assert_eq!(list_hits(&scan), [(-180.0, 2.0)]);
}

#[test]
fn spans_may_wrap() {
    let points = [make_point_at(-170.0, 1.0), make_point_at(170.0, 2.0), make_point_at(-10.0, 3.0)];
    assert_eq!(
        list_hits(&bin_points(make_angle_settings(135.0, 225.0), &points)),
        [(170.0, 2.0), (190.0, 1.0)]
    );
    let full_circle = bin_points(make_angle_settings(0.0, 360.0), &points);
    assert_eq!(
        (full_circle.ranges.len(), list_hits(&full_circle)),
        (360, vec![(170.0, 2.0), (190.0, 1.0), (350.0, 3.0)])
    );
}

#[test]
fn a_point_on_an_edge_belongs_to_the_bin_that_starts_there() {
    let settings = ScanSettings { align: Some(Align::Start), ..ScanSettings::default() };
    let points = [
        [1.0, 0.0, 0.0],
        [3.0, 3.0, 0.0],
        [0.0, 2.0, 0.0],
        [-4.0, 0.0, 0.0],
        [0.0, -5.0, 0.0],
        [-1.0, -1.0, 0.0],
    ];
    let angles: Vec<f64> = list_hits(&bin_points(settings, &points)).iter().map(|hit| hit.0).collect();
    assert_eq!(angles, [-180.0, -135.0, -90.0, 0.0, 45.0, 90.0]);
}

#[test]
fn mean_spatial_ranges_fill_bins_from_their_start() {
    let settings = ScanSettings {
        reduce: Some(Reduce::Mean),
        distance: Some(Distance::Spatial),
        align: Some(Align::Start),
        empty: Some(100.0),
        height_min: Some(-10.0),
        ..make_angle_settings(-90.0, 90.0)
    };
    let scan = bin_points(settings, &[[3.0, 0.0, 4.0], make_point_at(0.9, 7.0)]);
    assert_eq!(scan.ranges[89..=91], [100.0, 6.0, 100.0]);
}

#[test]
fn a_beam_has_the_intensity_of_its_selected_point() {
    let mut points = make_cloud(&[[2.0, 0.0, 0.0], [8.0, 0.0, 0.0]]);
    points.intensity = vec![30.0, 10.0];
    for (reduce, expected) in
        [(Reduce::Min, (2.0, 30.0)), (Reduce::Mean, (5.0, 20.0)), (Reduce::Max, (8.0, 10.0))]
    {
        let settings = ScanSettings { reduce: Some(reduce), ..ScanSettings::default() };
        let scan = ScanLayout::new(&settings, &LidarGeometry::default()).unwrap().bin(&points, 1.0, 0.1);
        assert_eq!((scan.ranges[180], scan.intensities[180]), expected);
    }
    assert!(bin_points(ScanSettings::default(), &[[2.0, 0.0, 0.0]]).intensities.is_empty());
}

#[test]
fn every_point_is_binned_or_rejected_for_one_reason() {
    let settings =
        ScanSettings { range_min: Some(1.0), range_max: Some(10.0), ..make_angle_settings(-90.0, 90.0) };
    let misses = [[0.0, 0.0, 0.0], [f32::NAN, 1.0, 0.0], [1.0, 1.0, f32::INFINITY]];
    let others = [[5.0, 0.0, -1.0], [0.5, 0.0, 0.0], [11.0, 0.0, 0.0], [-5.0, 0.0, 0.0], [10.0, 0.0, 0.0]];
    let scan = bin_points(settings, &[&misses[..], &others].concat());
    assert_eq!(scan.rejected, Rejected { invalid: 3, height: 1, range: 2, angle: 1 });
    assert_eq!(list_hits(&scan), [(0.0, 10.0)]);
}

#[test]
fn the_level_slice_excludes_the_ground_and_includes_distant_walls() {
    // With 16 channels from 15 to -25 degrees, the lowest upward channel is at 1.67 degrees.
    let layout =
        ScanLayout::new(&ScanSettings::default(), &make_sliced_geometry(16, 15.0, -25.0, 100_000)).unwrap();
    let is_kept = |point| layout.bin(&make_cloud(&[point]), 1.0, 0.1).rejected.height == 0;
    assert_eq!([[2.0, 0.0, 0.25], [2.0, 0.0, -0.25], [50.0, 0.0, 1.85]].map(is_kept), [true; 3]);
    assert_eq!([[2.0, 0.0, 0.26], [50.0, 0.0, -0.26], [50.0, 0.0, 1.95]].map(is_kept), [false; 3]);
}

#[test]
fn a_lidar_with_one_channel_or_no_level_channel_uses_all_heights_with_a_warning() {
    for geometry in
        [make_sliced_geometry(1, 5.0, -5.0, 100_000), make_sliced_geometry(16, -15.0, -45.0, 100_000)]
    {
        let layout = ScanLayout::new(&ScanSettings::default(), &geometry).unwrap();
        assert_eq!(layout.heights, Heights::ALL);
        assert!(layout.warnings(0.1)[0].contains("all heights"));
    }
}

#[test]
fn one_height_limit_gives_a_band_that_is_open_on_the_other_side() {
    let scan = bin_points(
        ScanSettings { height_max: Some(-1.0), ..ScanSettings::default() },
        &[[2.0, 0.0, 0.0], [3.0, 0.0, -90.0]],
    );
    assert_eq!(list_hits(&scan), [(0.0, 3.0)]);
}

#[test]
fn unmeasured_is_never_reported_as_free() {
    let bin_empty_cloud = |geometry: LidarGeometry, settings, coverage| {
        ScanLayout::new(&settings, &geometry).unwrap().bin(&make_cloud(&[]), coverage, 0.1).ranges
    };
    let (dense, defaults) = (make_sliced_geometry(16, 10.0, -10.0, 57_600), ScanSettings::default());
    assert!(bin_empty_cloud(dense, defaults, 1.0).iter().all(|&range_m| range_m == f32::INFINITY));
    assert!(bin_empty_cloud(dense, defaults, 0.99).iter().all(|range_m| range_m.is_nan()));
    assert!(
        bin_empty_cloud(make_sliced_geometry(16, 10.0, -10.0, 57_000), defaults, 1.0)
            .iter()
            .all(|range_m| range_m.is_nan())
    );
    let narrow = bin_empty_cloud(
        LidarGeometry { field_of_view: Sector::between(-20.0, 20.0), ..dense },
        make_angle_settings(-21.0, 21.0),
        1.0,
    );
    assert_eq!([0, 1, 41, 42].map(|beam| narrow[beam].is_nan()), [true, false, false, true]);
}

#[test]
fn projection_omits_the_same_beams_as_laser_geometry() {
    let mut scan = bin_points(
        ScanSettings { range_max: Some(10.0), ..ScanSettings::default() },
        &[make_point_at(30.0, 2.0)],
    );
    scan.ranges[..4].copy_from_slice(&[f32::NAN, f32::NEG_INFINITY, 10.0, -1.0]);
    let projected = scan.project().points_m;
    assert_eq!(projected.len(), 1);
    assert!(projected[0].distance(make_point_at(30.0, 2.0).into()) < 1e-6);
}

#[test]
fn a_mean_between_a_near_and_a_far_wall_is_a_phantom() {
    let points = make_cloud(&[make_point_at(-0.2, 2.0), make_point_at(0.2, 10.0), make_point_at(90.0, 5.0)]);
    let compare = |reduce| {
        let settings = ScanSettings { reduce: Some(reduce), ..ScanSettings::default() };
        let (world_from_sensor, cloud) = (Transform::IDENTITY, points.clone().into());
        let slice = Slice { sequence: 1, stamp_nanos: 1, span_nanos: 0, world_from_sensor, cloud };
        let frame =
            ScanPipeline::new(LidarGeometry::default(), settings).accept(slice, 100 * crate::MS).unwrap();
        Comparison::new(&frame, &points)
    };
    let mean = compare(Reduce::Mean);
    assert_eq!(mean.phantoms, [180]);
    assert!((mean.gap_quantile_m(1.0).unwrap() - 4.0).abs() < 1e-3);
    assert_eq!(mean.beams[180].map(|points| (points.count, points.mean_m.round())), Some((2, 6.0)));
    assert!(compare(Reduce::Min).phantoms.is_empty());
}

#[test]
fn each_invalid_setting_has_its_own_error() {
    let get_error = |settings| ScanLayout::validate(&settings).unwrap_err();
    let defaults = ScanSettings::default();
    assert_matches!(get_error(make_angle_settings(90.0, -90.0)), LayoutError::Angles { .. });
    assert_matches!(get_error(make_angle_settings(0.0, 361.0)), LayoutError::Angles { .. });
    assert_matches!(
        get_error(ScanSettings { angle_step: Some(AngleStep::Degrees(0.0)), ..defaults }),
        LayoutError::Step(_)
    );
    assert_matches!(
        get_error(ScanSettings { angle_step: Some(AngleStep::Degrees(1e-9)), ..defaults }),
        LayoutError::TooManyBeams { .. }
    );
    assert_matches!(get_error(ScanSettings { range_max: Some(0.0), ..defaults }), LayoutError::Range { .. });
    assert_matches!(
        get_error(ScanSettings { empty: Some(f64::NAN), ..defaults }),
        LayoutError::NotFinite { name: "empty", .. }
    );
    let inverted = ScanSettings { height_min: Some(1.0), height_max: Some(0.0), ..defaults };
    assert_matches!(get_error(inverted), LayoutError::Heights { .. });
}
