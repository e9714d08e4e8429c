//! Decodes, through the client, replies encoded by an independent MessagePack library.

use std::assert_matches;
use std::io::{self, Read, Write};

use glam::{DVec3, Vec3};
use lidarscope_airsim::Dialect;
use lidarscope_airsim::axes::{Placement, Pose};
use lidarscope_airsim::rpc::{Client, LidarData, MalformedCloud, RpcError, StateCall};
use lidarscope_airsim::settings::LidarSettings;
use lidarscope_core::cloud::Cloud;
use lidarscope_core::frames::Sensor;
use lidarscope_core::lidar_geometry::LidarGeometry;
use lidarscope_core::scan::{ScanLayout, ScanSettings};
use rand::prelude::*;
use rmpv::Value;
use serde_json::json;

use crate::{parse_cosys_lidar, parse_lidar};

/// Returns at most `chunk_size` bytes per read, as a socket may.
struct MockStream<R> {
    bytes: R,
    chunk_size: usize,
}

impl<R: Read> Read for MockStream<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.chunk_size);
        self.bytes.read(&mut buffer[..len])
    }
}

impl<R> Write for MockStream<R> {
    fn write(&mut self, request: &[u8]) -> io::Result<usize> {
        Ok(request.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn make_client<R: Read>(bytes: R) -> Client<MockStream<R>> {
    Client::new(MockStream { bytes, chunk_size: usize::MAX })
}

fn encode_reply(id: u32, error: Value, result: Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &Value::Array(vec![1.into(), id.into(), error, result])).unwrap();
    bytes
}

fn to_msgpack(json: serde_json::Value) -> Value {
    rmpv::decode::read_value(&mut &rmp_serde::to_vec(&json).unwrap()[..]).unwrap()
}

fn parse_local_lidar() -> LidarSettings {
    parse_lidar(json!({ "DataFrame": "SensorLocalFrame" }))
}

fn decode_lidar_data(result: serde_json::Value) -> LidarData {
    make_client(&encode_reply(0, Value::Nil, to_msgpack(result))[..])
        .get_lidar_data(&parse_local_lidar(), "")
        .unwrap()
}

/// Returns the angle and range of the only beam with a finite range.
fn get_only_beam(cloud: &Cloud) -> (f64, f32) {
    let scan =
        ScanLayout::new(&ScanSettings::default(), &LidarGeometry::default()).unwrap().bin(cloud, 1.0, 0.1);
    let beams: Vec<usize> = (0..360).filter(|&beam| scan.ranges[beam].is_finite()).collect();
    assert_eq!(beams.len(), 1);
    (scan.beam_angle_rad(beams[0]).to_degrees().round(), (scan.ranges[beams[0]] * 1e3).round() / 1e3)
}

#[test]
fn left_and_right_are_not_mirrored() {
    let on_the_right =
        decode_lidar_data(json!({ "point_cloud": [0, 2, 0] })).into_cloud(&parse_local_lidar()).unwrap();
    assert_eq!(get_only_beam(&on_the_right), (-90.0, 2.0));
    assert_eq!(
        decode_lidar_data(json!({ "point_cloud": [1, 0, 3] }))
            .into_cloud(&parse_local_lidar())
            .unwrap()
            .points_m[0]
            .z,
        -3.0
    );
}

#[test]
fn inertial_points_are_moved_to_the_sensor_exactly_once() {
    let pose =
        Placement { xyz_m: DVec3::new(10.0, 0.0, 0.0), roll_pitch_yaw_deg: DVec3::new(0.0, 0.0, 90.0) }
            .to_pose();
    let cloud = decode_lidar_data(json!({ "point_cloud": [10, 5, 0], "pose": pose }))
        .into_cloud(&parse_lidar(json!({})))
        .unwrap();
    assert_eq!(get_only_beam(&cloud), (0.0, 5.0));
    assert!(
        pose.to_world::<Sensor>(DVec3::ZERO)
            .apply(cloud.points_m[0].into())
            .abs_diff_eq(DVec3::new(5.0, 10.0, 0.0), 1e-5)
    );
}

#[test]
fn spawn_offsets_are_added_without_the_spawn_yaw() {
    for (spawn_x_m, yaw_deg, world_y_m) in [(0.0, 0.0, 1.0), (-50.0, 180.0, -49.0)] {
        let pose = Placement { xyz_m: DVec3::ZERO, roll_pitch_yaw_deg: DVec3::Z * yaw_deg }.to_pose();
        let cloud = decode_lidar_data(json!({ "point_cloud": [1, 0, 0], "pose": pose }))
            .into_cloud(&parse_lidar(json!({})))
            .unwrap();
        let world_m = pose.to_world::<Sensor>(DVec3::X * spawn_x_m).apply(cloud.points_m[0].into());
        assert!(world_m.abs_diff_eq(DVec3::Y * world_y_m, 1e-5), "{world_m}");
    }
}

#[test]
fn a_mount_composes_with_its_vehicle_as_in_airsims_axes() {
    let nose_down =
        Placement { xyz_m: DVec3::new(1.0, 0.5, -2.0), roll_pitch_yaw_deg: DVec3::new(0.0, -90.0, 0.0) }
            .to_pose();
    let world_from_sensor = Pose::default().to_world(DVec3::ZERO) * nose_down.to_mount();
    assert!(world_from_sensor.apply(DVec3::X).abs_diff_eq(DVec3::new(0.5, 1.0, 1.0), 1e-6));
}

#[test]
fn colosseums_arrays_equal_maps_and_may_have_extra_items() {
    let as_map = decode_lidar_data(json!({
        "time_stamp": 7, "point_cloud": [1, 2, 3], "segmentation": [5], "new": { "key": [1] },
        "pose": { "position": { "x_val": 0, "y_val": 0, "z_val": 0 }, "orientation": { "w_val": 1, "x_val": 0, "y_val": 0, "z_val": 0 } },
    }));
    for extra in [json!([]), json!(["new", [1], {}])] {
        let mut items = json!([7, [1, 2, 3], [[0, 0, 0], [1, 0, 0, 0]], [5]]);
        items.as_array_mut().unwrap().extend_from_slice(extra.as_array().unwrap());
        let as_array = decode_lidar_data(items);
        assert_eq!(
            (as_array.stamp_nanos, as_array.pose, as_array.dialect),
            (7, Pose::default(), Dialect::Colosseum)
        );
        assert_eq!(
            as_array.into_cloud(&parse_local_lidar()),
            as_map.clone().into_cloud(&parse_local_lidar())
        );
    }
    assert_eq!(as_map.into_cloud(&parse_local_lidar()).unwrap().segmentation, [5]);
}

#[test]
fn a_car_state_of_seven_items_decodes() {
    let kinematics = json!([[1, 2, 3], [1, 0, 0, 0], [0, 0, 0], [0, 0, 0], [0, 0, 0], [0, 0, 0]]);
    let bytes = encode_reply(0, Value::Nil, to_msgpack(json!([0.5, 1, 900, 7000, false, kinematics, 42])));
    let state = make_client(&bytes[..]).get_vehicle_state(StateCall::Car, "").unwrap();
    assert_eq!((state.stamp_nanos, state.estimate.pose.position.z_val), (42, 3.0));
}

#[test]
fn cosys_zeros_are_misses() {
    let sweep = decode_lidar_data(
        json!({ "point_cloud": [0, 0, 0, 3, 0, 0], "groundtruth": ["out_of_range", "Wall"] }),
    );
    assert_eq!(sweep.dialect, Dialect::Cosys);
    let cloud = sweep.into_cloud(&parse_cosys_lidar(json!({}))).unwrap();
    assert_eq!(
        (cloud.len(), cloud.misses, cloud.segmentation.len(), get_only_beam(&cloud)),
        (1, 1, 1, (0.0, 3.0))
    );
}

#[test]
fn the_gpu_lidar_has_five_floats_a_point() {
    let sweep = decode_lidar_data(json!({ "point_cloud": [0, 0, 0, 0, 0, 3, 1, -2, 65280, 0.5] }));
    let cloud = sweep.into_cloud(&parse_cosys_lidar(json!({ "SensorType": 8 }))).unwrap();
    assert_eq!(
        (cloud.points_m, cloud.segmentation, cloud.intensity),
        (vec![Vec3::new(3.0, -1.0, 2.0)], vec![65280], vec![0.5])
    );
}

#[test]
fn the_simd_decoder_matches_the_reference_for_any_encoding_and_chunk_size() {
    for seed in 0..200 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (count, irregular_fraction) = (rng.random_range(0..700), *[0.0, 0.01, 1.0].choose(rng).unwrap());
        let number = |rng: &mut SmallRng| match (rng.random_bool(irregular_fraction), rng.random_range(0..4))
        {
            (false, _) => Value::F32(rng.random_range(-9e3..9e3)),
            (true, 0) => Value::F64(rng.random_range(-9e3..9e3)),
            (true, 1) => {
                Value::F32(*[f32::NAN, f32::INFINITY, f32::from_bits(0xcaca_caca)].choose(rng).unwrap())
            }
            (true, _) => Value::from(rng.random::<i32>() >> rng.random_range(0..32)),
        };
        let numbers: Vec<Value> = (0..3 * count).map(|_| number(rng)).collect();
        let id_range = [-1..128, 128..256, -1..256, -40_000..40_000].choose(rng).unwrap().clone();
        let longest_run = *[1, 70].choose(rng).unwrap();
        let run = || vec![rng.random_range(id_range.clone()); rng.random_range(1..=longest_run)];
        let ids: Vec<i32> = std::iter::repeat_with(run).flatten().take(count).collect();

        let expected_floats: Vec<f32> =
            numbers.iter().map(|number| number.as_f64().unwrap() as f32).collect();
        let points_m = expected_floats.as_chunks().0.iter().map(|&[x, y, z]| Vec3::new(x, -y, -z)).collect();
        let channels = Some(parse_local_lidar().channels);
        let expected =
            Cloud { points_m, segmentation: ids.clone(), channels, ..Cloud::default() }.without_misses();

        let fields = [("point_cloud", numbers), ("segmentation", ids.into_iter().map(Value::from).collect())];
        let bytes = encode_reply(
            0,
            Value::Nil,
            Value::Map(fields.map(|(key, items)| (key.into(), Value::Array(items))).into()),
        );
        let mut client = Client::new(MockStream {
            bytes: &bytes[..],
            chunk_size: *[1, 7, 333, 1 << 20].choose(rng).unwrap(),
        });
        assert_eq!(
            client
                .get_lidar_data(&parse_local_lidar(), "")
                .unwrap()
                .into_cloud(&parse_local_lidar())
                .unwrap(),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn a_malformed_cloud_or_an_error_keeps_the_stream_synchronised() {
    let bytes = [
        encode_reply(0, Value::Nil, to_msgpack(json!({ "point_cloud": [1, "two", [3]] }))),
        encode_reply(1, Value::Nil, to_msgpack(json!({ "point_cloud": [1, 2, 3, 4] }))),
        encode_reply(2, "No lidar with name L exist on vehicle".into(), Value::Nil),
        encode_reply(3, Value::Nil, true.into()),
    ]
    .concat();
    let mut client = make_client(&bytes[..]);
    let mut next =
        || client.get_lidar_data(&parse_local_lidar(), "").map(|data| data.into_cloud(&parse_local_lidar()));
    assert_eq!(next().unwrap(), Err(MalformedCloud::NotNumbers));
    assert_eq!(next().unwrap(), Err(MalformedCloud::IncompletePoint { float_count: 4, floats_per_point: 3 }));
    assert_matches!(next(), Err(RpcError::Remote(text)) if text.starts_with("No lidar"));
    assert!(client.is_paused().unwrap());
}

#[test]
fn every_prefix_of_a_reply_is_reported_as_truncated() {
    let complete = encode_reply(
        0,
        Value::Nil,
        to_msgpack(
            json!({ "time_stamp": 1_u64 << 60, "point_cloud": vec![1.5; 60], "pose": Pose::default() }),
        ),
    );
    assert_matches!(
        make_client(&complete[..0]).get_lidar_data(&parse_local_lidar(), ""),
        Err(RpcError::Closed)
    );
    for len in 1..complete.len() {
        let outcome = make_client(&complete[..len]).get_lidar_data(&parse_local_lidar(), "");
        assert_matches!(outcome, Err(RpcError::Truncated), "after {len} bytes");
    }
}

#[test]
fn invalid_and_oversized_replies_are_rejected() {
    let get_error = |bytes: &mut dyn Read| {
        make_client(bytes).get_lidar_data(&parse_local_lidar(), "").unwrap_err().to_string()
    };
    assert!(get_error(&mut &b"HTTP/1.1 400 Bad Request"[..]).contains("not valid AirSim RPC"));
    assert!(get_error(&mut &encode_reply(9, Value::Nil, Value::Nil)[..]).contains("with id 9"));
    assert!(
        get_error(&mut &encode_reply(0, Value::Nil, "text".into())[..]).contains("a struct with time_stamp")
    );
    let long_text =
        encode_reply(0, Value::Nil, to_msgpack(json!({ "pose": { "position": "x".repeat(100_000) } })));
    assert!(get_error(&mut &long_text[..]).len() < 600);
    let extra_key: &[u8] = b"\x94\x01\x00\xc0\x81\xa1x";
    assert!(get_error(&mut extra_key.chain(io::repeat(0x91))).contains("nests deeper"));
    let oversized_header: &[u8] = b"\x94\x01\x00\xc0\x92\x07\xdd\xff\xff\xff\xff";
    assert!(get_error(&mut oversized_header.chain(io::repeat(0xca))).contains("larger than the limit"));
}
