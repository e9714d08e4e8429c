//! Builders of samples, panes and sources for the unit tests.

use std::sync::Arc;

use glam::{DVec2, Vec3};
use lidarscope_core::cloud::Cloud;
use lidarscope_core::frames::Transform;
use lidarscope_core::header::{Header, Status};
use lidarscope_core::info::{ConnectionState, SensorInfo, SensorKind, SourceInfo, SourceKind};
use lidarscope_core::revolution::Slice;
use lidarscope_core::sample::{Reading, Sample};
use lidarscope_core::scan::Scan;
use lidarscope_core::wire::{PackedCloud, WireFrame, WireSlice};

use super::scene::pane::Pane;
use super::scene::projection::Projection;
use super::store::Store;
use super::view::{Camera, CameraMode};

pub const LIDAR_ID: &str = "lidar";

/// Builds a valid sample of a 10 Hz sensor. Its stamp and its arrival time are both `sequence` periods.
pub fn build_sample(sensor_id: &str, sequence: u64, reading: Reading<WireFrame>) -> Sample<WireFrame> {
    let header = Header::unsampled(sensor_id, None).next(sequence * 100_000_000, Status::Valid);
    Sample {
        header: Header { sequence, ..header },
        cause: None,
        dropped: 0,
        dropped_by_cause: Default::default(),
        repeats: 0,
        sequence_epoch: 0,
        is_duplicate: false,
        arrived_unix_ms: sequence as f64 * 100.0,
        reading,
    }
}

/// Builds a frame whose revolution is one slice, with the sensor at the origin.
pub fn build_frame(sequence: u64, points_m: &[Vec3]) -> WireFrame {
    WireFrame {
        newest: WireSlice {
            sequence,
            stamp_nanos: sequence * 100_000_000,
            world_from_sensor: Transform::IDENTITY,
            cloud: PackedCloud::exact(&Cloud::from_points(points_m.to_vec()), None),
        },
        older: Vec::new(),
        is_exact: false,
        first_in_revolution: sequence,
        map_generation: 0,
        body_from_sensor: None,
        azimuths: Default::default(),
        settings: Default::default(),
        geometry: Default::default(),
        scan: Scan::default(),
        recorded_scan: None,
    }
}

pub fn add_frame(store: &mut Store, sensor_id: &str, frame: WireFrame) {
    store.add_sample(&build_sample(sensor_id, frame.newest.sequence, Reading::Lidar(frame)), 0.0).unwrap();
}

pub fn build_slice(points_m: &[Vec3]) -> Slice {
    Slice {
        sequence: 1,
        stamp_nanos: 0,
        span_nanos: 0,
        world_from_sensor: Transform::IDENTITY,
        cloud: Arc::new(Cloud::from_points(points_m.to_vec())),
    }
}

/// Builds a scan whose beams are 90 degrees apart, starting straight ahead.
pub fn build_scan(ranges: &[f32]) -> Scan {
    Scan {
        angle_increment: 90_f64.to_radians(),
        range_max: 100.0,
        ranges: ranges.to_vec(),
        ..Scan::default()
    }
}

/// Builds an 800 by 600 pixel top view of `LIDAR_ID`, centred on the origin, with 100 pixels per metre.
pub fn build_top_pane() -> Pane {
    let distance_m = Some(3.0 / 25_f64.to_radians().tan());
    let camera = Camera { mode: CameraMode::Top, distance_m, ..Camera::default() };
    Pane {
        lidar_ids: vec![LIDAR_ID.to_owned()],
        world_from_sensor: Transform::IDENTITY,
        projection: Projection::new(&camera, &Transform::IDENTITY, 0.0, DVec2::new(800.0, 600.0)),
    }
}

#[track_caller]
pub fn assert_close<const N: usize>(actual: impl Into<[f64; N]>, expected: [f64; N]) {
    let actual = actual.into();
    assert!((0..N).all(|index| (actual[index] - expected[index]).abs() < 1e-5), "{actual:?} != {expected:?}");
}

pub fn build_source(id: &str, kind: SourceKind) -> SourceInfo {
    SourceInfo {
        id: id.to_owned(),
        kind,
        name: format!("host-{id}"),
        link: ConnectionState::Connected,
        problem: None,
        warnings: Vec::new(),
    }
}

pub fn build_lidar(source_id: &str) -> SensorInfo {
    let id = format!("{source_id}.Lidar1");
    SensorInfo {
        header: Header::unsampled(&id, None).next(0, Status::Valid),
        name: id.clone(),
        id,
        source: source_id.to_owned(),
        kind: SensorKind::Lidar,
        vehicle: None,
        running: true,
        enabled: true,
        cause: None,
        health: Default::default(),
        arrived_unix_ms: Some(0.0),
        dropped: 0,
        dropped_by_cause: Default::default(),
        repeats: 0,
        rate_hz: 10.0,
        configured_rate_hz: Some(10.0),
        speed: None,
        points: 100,
        warnings: Vec::new(),
        lidar: None,
        thresholds: None,
    }
}
