use std::sync::Arc;

use glam::{DQuat, DVec3, Vec3};
use lidarscope_core::frames::Transform;
use lidarscope_core::header::Header;
use lidarscope_core::lidar::{LidarFrame, ScanPipeline};
use lidarscope_core::lidar_geometry::{LidarGeometry, Sweep};
use lidarscope_core::revolution::Slice;
use lidarscope_core::sample::{Reading, Sample};
use lidarscope_core::scan::ScanSettings;

use crate::{MS, make_cloud};

fn make_pipeline(rotations_per_second: f64) -> ScanPipeline {
    let sweep = Sweep::Sliced { rotations_per_second, points_per_second: 100_000, ray_cap: 100_000 };
    ScanPipeline::new(LidarGeometry { sweep, ..LidarGeometry::default() }, ScanSettings::default())
}

/// Returns a slice with one point 5 m ahead, stamped at `sequence` times 0.1 s.
fn make_slice(sequence: u64) -> Slice {
    let cloud = Arc::new(make_cloud(&[[5.0, 0.0, 0.0]]));
    Slice {
        sequence,
        stamp_nanos: sequence * 100 * MS,
        span_nanos: 100 * MS,
        world_from_sensor: Transform::IDENTITY,
        cloud,
    }
}

fn accept_slice(pipeline: &mut ScanPipeline, slice: Slice) -> LidarFrame {
    pipeline.accept(slice, 100 * MS).unwrap()
}

#[test]
fn at_5_hz_two_slices_make_a_revolution_and_a_drop_halves_the_coverage() {
    let mut pipeline = make_pipeline(5.0);
    let revolutions =
        [1, 2, 3, 5].map(|sequence| accept_slice(&mut pipeline, make_slice(sequence)).revolution);
    assert_eq!(
        revolutions.map(|revolution| (
            revolution.first_sequence(),
            revolution.point_count(),
            revolution.coverage
        )),
        [(1, 1, 0.5), (1, 2, 1.0), (2, 2, 1.0), (5, 1, 0.5)]
    );
}

#[test]
fn at_0_hz_the_revolution_is_the_newest_slice_with_coverage_0() {
    let mut pipeline = make_pipeline(0.0);
    let [_, revolution] = [1, 2].map(|sequence| accept_slice(&mut pipeline, make_slice(sequence)).revolution);
    assert_eq!((revolution.point_count(), revolution.coverage), (1, 0.0));
}

#[test]
fn older_slices_are_transformed_into_the_newest_frame_kilometres_from_the_origin() {
    let (mut pipeline, far_m) = (make_pipeline(5.0), DVec3::new(5000.0, -7000.0, 30.0));
    accept_slice(
        &mut pipeline,
        Slice { world_from_sensor: Transform::new(far_m, DQuat::IDENTITY), ..make_slice(1) },
    );
    let rotated_left = Transform::new(far_m + DVec3::X, DQuat::from_rotation_z(90_f64.to_radians()));
    let frame = accept_slice(&mut pipeline, Slice { world_from_sensor: rotated_left, ..make_slice(2) });
    assert!(frame.revolution.merge_slices().points_m[0].abs_diff_eq(Vec3::new(0.0, -4.0, 0.0), 1e-5));
    assert!((frame.scan.ranges[90] - 4.0).abs() < 1e-5);
}

#[test]
fn the_sensors_position_is_not_subtracted_from_its_own_points() {
    let world_from_sensor = Transform::new(DVec3::new(3.0, 4.0, 12.0), DQuat::IDENTITY);
    assert_eq!(
        accept_slice(&mut make_pipeline(10.0), Slice { world_from_sensor, ..make_slice(1) }).scan.ranges[180],
        5.0
    );
}

#[test]
fn a_teleport_discards_earlier_slices_and_changes_the_map_generation() {
    let mut pipeline = make_pipeline(1.0);
    let [.., before] = [1, 2, 3].map(|sequence| accept_slice(&mut pipeline, make_slice(sequence)));
    pipeline.clear_before(250 * MS);
    let after = accept_slice(&mut pipeline, make_slice(4));
    assert_eq!((before.revolution.first_sequence(), after.revolution.first_sequence()), (1, 3));
    assert_ne!(before.map_generation, after.map_generation);
}

#[test]
fn a_samples_size_is_its_newest_slice_and_its_scan() {
    let mut pipeline = make_pipeline(1.0);
    let [_, frame] = [1, 2].map(|sequence| accept_slice(&mut pipeline, make_slice(sequence)));
    let sample = Sample {
        header: Header::unsampled("lidar", None),
        cause: None,
        dropped: 0,
        dropped_by_cause: Default::default(),
        repeats: 0,
        sequence_epoch: 0,
        is_duplicate: false,
        arrived_unix_ms: 0.0,
        reading: Reading::Lidar(frame),
    };
    assert_eq!(sample.size_bytes(), size_of::<Vec3>() + 360 * size_of::<f32>());
    assert_eq!(Sample { reading: Reading::None, ..sample }.size_bytes(), 0);
}
