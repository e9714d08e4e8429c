//! Scans of ray-cast slices in a round room, whose true ranges are known.

use std::sync::Arc;

use glam::{DQuat, DVec3, EulerRot};
use lidarscope_core::cloud::Cloud;
use lidarscope_core::frames::Transform;
use lidarscope_core::lidar::{LidarFrame, ScanPipeline};
use lidarscope_core::lidar_geometry::{Channels, LidarGeometry, Sector, Sweep};
use lidarscope_core::revolution::Slice;
use lidarscope_core::scan::{
    AngleStep, MergeInput, Scan, ScanFrame, ScanLayout, ScanSettings, build_merged_geometry,
    infer_default_frame, merge_revolutions,
};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::{MS, make_cloud, make_point_at};

const ROOM_RADIUS_M: f64 = 33.0;
const FLOOR_M: f64 = -2.0;
const RAY_STEP_DEG: f64 = 0.72;

fn make_geometry(count: u32, half_fov_deg: f64, rotations_per_second: f64) -> LidarGeometry {
    let points_per_second = (360.0 * rotations_per_second / RAY_STEP_DEG).round() as u64 * u64::from(count);
    LidarGeometry {
        range_m: Some(100.0),
        channels: Some(Channels { count, upper_deg: half_fov_deg, lower_deg: -half_fov_deg }),
        sweep: Sweep::Sliced { rotations_per_second, points_per_second, ray_cap: 100_000 },
        ..LidarGeometry::default()
    }
}

fn make_slice(sequence: u64, position_m: DVec3, orientation: DQuat, cloud: Cloud) -> Slice {
    let world_from_sensor = Transform::new(position_m, orientation);
    Slice {
        sequence,
        stamp_nanos: sequence * 100 * MS,
        span_nanos: 100 * MS,
        world_from_sensor,
        cloud: Arc::new(cloud),
    }
}

/// Casts rays ring by ring, clockwise from `start_deg`. The wall exists where `has_wall` accepts its position.
fn cast_rays(
    geometry: &LidarGeometry,
    (position_m, orientation): (DVec3, DQuat),
    [start_deg, sweep_deg]: [f64; 2],
    has_wall: impl Fn(DVec3) -> bool,
) -> Cloud {
    let mut cloud = Cloud::default();
    for elevation_deg in geometry.channels.unwrap().elevations_deg() {
        for column in 0..(sweep_deg / RAY_STEP_DEG).round() as u32 {
            let azimuth_deg = start_deg - f64::from(column) * RAY_STEP_DEG;
            let local =
                DQuat::from_euler(EulerRot::ZYX, azimuth_deg.to_radians(), -elevation_deg.to_radians(), 0.0)
                    * DVec3::X;
            let direction = orientation * local;
            let (a, b) =
                (direction.truncate().length_squared(), direction.truncate().dot(position_m.truncate()));
            let c = position_m.truncate().length_squared() - ROOM_RADIUS_M.powi(2);
            let wall_m = Some((-b + (b * b - a * c).sqrt()) / a)
                .filter(|&range_m| has_wall(position_m + direction * range_m));
            let floor_m = Some((FLOOR_M - position_m.z) / direction.z).filter(|&range_m| range_m > 0.0);
            let range_m = wall_m.into_iter().chain(floor_m).fold(f64::INFINITY, f64::min);
            if range_m < 100.0 && geometry.field_of_view.contains(azimuth_deg) {
                cloud.points_m.push((local * range_m).as_vec3());
            }
        }
    }
    cloud
}

fn scan_room(
    pipeline: &mut ScanPipeline,
    sequence: u64,
    orientation: DQuat,
    arc_deg: [f64; 2],
    has_wall: bool,
) -> Scan {
    let cloud = cast_rays(&pipeline.geometry, (DVec3::ZERO, orientation), arc_deg, |_| has_wall);
    pipeline.accept(make_slice(sequence, DVec3::ZERO, orientation, cloud), 100 * MS).unwrap().scan
}

/// Returns the numbers of measured, free and unmeasured beams.
fn count_beams(scan: &Scan) -> [usize; 3] {
    [f32::is_finite, f32::is_infinite, f32::is_nan]
        .map(|is_kind| scan.ranges.iter().filter(|&&range_m| is_kind(range_m)).count())
}

fn assert_on_wall(scan: &Scan) {
    let is_wrong = |(_, range_m): &(usize, &f32)| (f64::from(**range_m) - ROOM_RADIUS_M).abs() > 0.01;
    assert_eq!(scan.ranges.iter().enumerate().find(is_wrong), None, "of {} beams", scan.ranges.len());
}

#[test]
fn at_any_tilt_and_casting_time_every_beam_is_on_the_wall_or_unmeasured() {
    let mut rng = SmallRng::seed_from_u64(14);
    for _ in 0..300 {
        let geometry = make_geometry(rng.random_range(4..20), 15.0, 10.0);
        let angle_step = rng.random_bool(0.5).then_some(AngleStep::Auto);
        let mut pipeline =
            ScanPipeline::new(geometry, ScanSettings { angle_step, ..ScanSettings::default() });
        pipeline.has_wall_clock = true;
        let tilt = DQuat::from_rotation_y(rng.random_range(0.0..1.0_f64).powi(2) * 0.6);
        let [heading, tilt_axis] = [(); 2].map(|()| DQuat::from_rotation_z(rng.random_range(-3.2..3.2)));
        let arc_deg = [rng.random_range(0.0..360.0), rng.random_range(250.0..370.0)];
        let scan = scan_room(&mut pipeline, 1, heading * tilt * tilt_axis, arc_deg, true);
        assert_on_wall(&scan);
        assert!(count_beams(&scan)[0] > 40);
    }
}

#[test]
fn no_beam_is_free_in_a_closed_room_while_the_sensor_moves_between_slices() {
    let mut rng = SmallRng::seed_from_u64(15);
    for case in 0..150 {
        let rotations_per_second = [2.0, 5.0, 10.0][case % 3];
        let geometry = make_geometry(16, 15.0, rotations_per_second);
        let mut pipeline = ScanPipeline::new(geometry, ScanSettings::default());
        pipeline.has_wall_clock = rng.random_bool(0.7);
        let step_m = DVec3::new(rng.random_range(0.0..1.5), rng.random_range(-0.5..0.5), 0.0);
        let (yaw_step, pitch) = (rng.random_range(-0.1..0.1), rng.random_range(0.0..0.5));
        let (pitch_step, mut start_deg) = (rng.random_range(-0.01..0.01), rng.random_range(0.0..360.0));
        for sequence in 1..=8_u32 {
            let count = f64::from(sequence);
            let orientation =
                DQuat::from_euler(EulerRot::ZYX, count * yaw_step, pitch + count * pitch_step, 0.0);
            let rotating_s = if pipeline.has_wall_clock { rng.random_range(0.065..0.099) } else { 0.099 };
            let sweep_deg = 360.0 * rotations_per_second * rotating_s;
            let cloud = cast_rays(&geometry, (count * step_m, orientation), [start_deg, sweep_deg], |_| true);
            start_deg -= sweep_deg;
            // A stamp gap under a rotation keeps the previous slice in the revolution.
            let slice = Slice {
                stamp_nanos: u64::from(sequence) * 99 * MS,
                span_nanos: 99 * MS,
                ..make_slice(sequence.into(), count * step_m, orientation, cloud)
            };
            let [measured_count, free_count, _] =
                count_beams(&pipeline.accept(slice, 100 * MS).unwrap().scan);
            assert_eq!(free_count, 0, "case {case}, slice {sequence}");
            assert!(measured_count > 40 || sequence < 8, "case {case}");
        }
    }
}

#[test]
fn a_cloud_in_an_optical_frame_is_levelled_and_a_single_ring_is_not() {
    let optical = DQuat::from_rotation_y(std::f64::consts::FRAC_PI_2);
    let wall_m = [[-1.0, 0.0, 3.0], [0.0, 0.5, 3.0], [1.0, -0.5, 3.0]].map(Into::into);
    let ring_m = [[3.0, 0.0, 0.0], [0.0, 2.0, 0.0], [-4.0, 1.0, 0.0]].map(Into::into);
    assert_eq!(infer_default_frame(&wall_m, optical), Some(ScanFrame::Level));
    assert_eq!(infer_default_frame(&wall_m, DQuat::IDENTITY), Some(ScanFrame::Sensor));
    assert_eq!(infer_default_frame(&ring_m, optical), Some(ScanFrame::Sensor));
    assert_eq!(infer_default_frame(&[], optical), None);
}

#[test]
fn the_level_frame_has_the_sensor_heading_and_the_sensor_frame_sees_the_ground() {
    let orientation = DQuat::from_euler(EulerRot::ZYX, 1.0, 12_f64.to_radians(), 0.0);
    let scan_in = |scan_frame| {
        let mut pipeline = ScanPipeline::new(
            make_geometry(16, 15.0, 10.0),
            ScanSettings { scan_frame, ..ScanSettings::default() },
        );
        scan_room(&mut pipeline, 1, orientation, [0.0, 360.0], true)
    };
    let (level, tilted) = (scan_in(None), scan_in(Some(ScanFrame::Sensor)));
    assert_eq!((level.frame, count_beams(&level)), (ScanFrame::Level, [360, 0, 0]));
    assert_on_wall(&level);
    assert!((orientation * level.sensor_from_scan.rotation).abs_diff_eq(DQuat::from_rotation_z(1.0), 1e-9));
    assert!(tilted.ranges[180] < 11.0 && tilted.sensor_from_scan == Transform::IDENTITY);
}

#[test]
fn in_the_open_only_directions_that_reach_level_are_free() {
    let mut pipeline = ScanPipeline::new(make_geometry(16, 15.0, 10.0), ScanSettings::default());
    let scan = scan_room(&mut pipeline, 1, DQuat::from_rotation_y(25_f64.to_radians()), [0.0, 360.0], false);
    // The limit is where sin(25°) cos(bearing) = sin(15°), at 52.2 degrees.
    assert_eq!(
        [0, 180, 230, 235, 270].map(|beam| scan.ranges[beam].is_infinite()),
        [false, false, false, true, true]
    );
}

#[test]
fn on_a_wall_clock_only_the_azimuths_that_the_rings_show_are_free() {
    let mut pipeline = ScanPipeline::new(make_geometry(16, 15.0, 10.0), ScanSettings::default());
    pipeline.has_wall_clock = true;
    let scan = scan_room(&mut pipeline, 1, DQuat::IDENTITY, [100.2, 288.0], false);
    assert_eq!(count_beams(&scan), [0, 288, 72]);
    assert!(
        scan.ranges[280].is_infinite() && scan.ranges[281].is_nan() && (scan.coverage - 0.8).abs() < 0.01
    );
    assert_eq!(count_beams(&scan_room(&mut pipeline, 2, DQuat::IDENTITY, [7.0, 365.0], false)), [0, 360, 0]);
}

#[test]
fn the_gap_that_a_turn_leaves_between_slices_is_unmeasured() {
    let mut pipeline = ScanPipeline::new(make_geometry(16, 15.0, 5.0), ScanSettings::default());
    scan_room(&mut pipeline, 1, DQuat::IDENTITY, [0.0, 180.0], true);
    let scan = scan_room(&mut pipeline, 2, DQuat::from_rotation_z(-0.2), [-180.0, 180.0], true);
    assert_on_wall(&scan);
    assert!((10..=12).contains(&count_beams(&scan)[2]));
}

#[test]
fn a_cloud_of_unknown_geometry_is_free_only_within_the_extent_of_its_points() {
    let floor_points = (0..50_000).map(|index| make_point_at(145.0 + (index % 700) as f32 / 10.0, 5.0));
    let cloud = make_cloud(&Vec::from_iter(floor_points.map(|[x, y, _]| [x, y, -2.0])));
    let scan = ScanPipeline::default()
        .accept(make_slice(1, DVec3::ZERO, DQuat::IDENTITY, cloud), 100 * MS)
        .unwrap()
        .scan;
    assert!(
        (69..=70).contains(&count_beams(&scan)[1])
            && scan.ranges[0].is_infinite()
            && scan.ranges[180].is_nan()
    );
    assert_eq!(scan.frame, ScanFrame::Sensor);
}

#[test]
fn a_field_of_view_just_over_360_degrees_is_a_full_circle() {
    for [start_deg, end_deg] in [[-180.000_005, 180.000_005], [0.0, 360.000_84], [0.0, 400.0]] {
        assert_eq!(Sector::between(start_deg, end_deg), Sector::FULL);
    }
}

#[test]
fn a_level_single_channel_lidar_stays_in_its_frame_without_a_warning() {
    let layout = ScanLayout::new(&ScanSettings::default(), &make_geometry(1, 0.0, 10.0)).unwrap();
    assert_eq!(layout.warnings(0.1), [""; 0]);
    assert_eq!(layout.orient(DQuat::from_rotation_y(0.2), None).frame, ScanFrame::Sensor);
}

#[test]
fn the_auto_step_is_the_finest_without_coarse_rays_and_survives_serialisation() {
    let sweep = Sweep::Sliced { rotations_per_second: 10.0, points_per_second: 10_000, ray_cap: 100_000 };
    let geometry = LidarGeometry { sweep, ..make_geometry(16, 15.0, 10.0) };
    let settings: ScanSettings = serde_json::from_str(r#"{"angle_step":"auto"}"#).unwrap();
    let layout = ScanLayout::new(&settings, &geometry).unwrap();
    assert_eq!((layout.beams, layout.warnings(0.102).len()), (62, 0));
    assert_eq!(
        postcard::from_bytes::<ScanSettings>(&postcard::to_stdvec(&settings).unwrap()).unwrap(),
        settings
    );
}

#[test]
fn two_offset_lidars_merge_into_one_scan_of_the_vehicle_with_a_free_doorway() {
    let geometry =
        LidarGeometry { field_of_view: Sector::between(-100.0, 100.0), ..make_geometry(16, 15.0, 10.0) };
    let settings = ScanSettings::default();
    let frames = [(2.0, 0.0), (-2.0, std::f64::consts::PI)].map(|(x_m, yaw_rad)| -> LidarFrame {
        let (position_m, orientation) = (DVec3::new(x_m, 0.0, 1.0), DQuat::from_rotation_z(yaw_rad));
        let mut pipeline = ScanPipeline::new(geometry, settings);
        pipeline.body_from_sensor = Some(Transform::new(position_m, orientation));
        let cloud = cast_rays(&geometry, (position_m, orientation), [0.0, 360.0], |wall_m| wall_m.x < 31.0);
        pipeline.accept(make_slice(1, position_m, orientation, cloud), 100 * MS).unwrap()
    });
    let inputs = frames.each_ref().map(|frame| MergeInput {
        revolution: &frame.revolution,
        settings: &settings,
        geometry: &geometry,
        period_s: 0.1,
    });
    let merged_geometry = build_merged_geometry([&geometry].into_iter());
    let layout = ScanLayout::new(&settings, &merged_geometry).unwrap();
    let merge = |inputs: &[MergeInput]| {
        let target = make_slice(1, DVec3::ZERO, DQuat::IDENTITY, Cloud::default());
        merge_revolutions(inputs, target, &layout).unwrap().bin(&settings, &merged_geometry, 0.1).unwrap()
    };
    // The doorway spans 20 degrees to each side.
    let mut scan = merge(&inputs);
    assert!(scan.ranges[165..=195].iter().all(|range_m| range_m.is_infinite()));
    scan.ranges.drain(160..=200);
    assert_on_wall(&scan);
    assert_eq!(count_beams(&scan), [319, 0, 0]);
    assert!(merge(&inputs[..1]).ranges[..70].iter().all(|range_m| range_m.is_nan()));
}
