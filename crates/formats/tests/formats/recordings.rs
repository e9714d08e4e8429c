use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;
use std::sync::Arc;

use glam::{DQuat, DVec3, Vec3};
use lidarscope_core::cloud::Cloud;
use lidarscope_core::description::SensorDescription;
use lidarscope_core::frames::Transform;
use lidarscope_core::header::{Header, Status};
use lidarscope_core::lidar::ScanPipeline;
use lidarscope_core::lidar_geometry::{LidarGeometry, Sweep};
use lidarscope_core::revolution::Slice;
use lidarscope_core::sample::{Reading, Sample};
use lidarscope_formats::recording::RecordingWriter;
use lidarscope_formats::replay::{Axes, Player, ReadOptions, ReplayItem, UnbinnedFrame};
use lidarscope_formats::ros::{Encoding, Message, msg};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

const PERIOD_NANOS: u64 = 100_000_000;
/// A car's stamp at a ClockSpeed of 3, which overflows ROS time.
const FIRST_STAMP_NANOS: u64 = 5_400_000_000_000_000_123;

fn make_description() -> SensorDescription {
    let sweep = Sweep::Sliced { rotations_per_second: 2.5, points_per_second: 100_000, ray_cap: 100_000 };
    SensorDescription {
        geometry: LidarGeometry { sweep, ..LidarGeometry::default() },
        ..SensorDescription::new_lidar("Car.Lidar".to_owned())
    }
}

/// Generates the samples of a moving lidar with four slices per revolution. The first two are omitted, as if
/// recording started late.
fn generate_samples() -> Vec<Sample> {
    let mut rng = SmallRng::seed_from_u64(3);
    let mut pipeline = ScanPipeline::new(make_description().geometry, make_description().scan);
    let mut header = Header::unsampled("Car.Lidar", None);
    let sample = |index: u64| {
        header = header.next(FIRST_STAMP_NANOS + index * PERIOD_NANOS, Status::Valid);
        let points_m = (0..30).map(|_| (Vec3::from_array(rng.random()) - 0.5) * Vec3::new(20.0, 20.0, 1.0));
        let slice = Slice {
            sequence: header.sequence,
            stamp_nanos: header.timestamp_nanos,
            span_nanos: PERIOD_NANOS,
            cloud: Arc::new(Cloud { misses: 2, ..Cloud::from_points(points_m.collect()) }),
            world_from_sensor: Transform::new(
                DVec3::X * rng.random::<f64>(),
                DQuat::from_rotation_z(rng.random()),
            ),
        };
        Sample {
            header: header.clone(),
            cause: None,
            dropped: index / 5,
            dropped_by_cause: Default::default(),
            repeats: index,
            sequence_epoch: 0,
            is_duplicate: false,
            arrived_unix_ms: 1.8e12 + 100.0 * index as f64,
            reading: Reading::Lidar(pipeline.accept(slice, PERIOD_NANOS).unwrap()),
        }
    };
    (0..14).map(sample).collect::<Vec<_>>().split_off(2)
}

/// Writes the samples with one chunk for every three.
fn write_recording() -> Vec<u8> {
    let mut writer = RecordingWriter::new(Cursor::new(Vec::new())).unwrap();
    for chunk in generate_samples().chunks(3) {
        chunk.iter().for_each(|sample| assert!(writer.write_sample(&make_description(), sample).is_ok()));
        writer.flush().unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn open_player(bytes: &[u8]) -> Result<Player, String> {
    let file = tempfile::NamedTempFile::with_suffix(".mcap").unwrap();
    std::fs::write(&file, bytes).unwrap();
    Player::open(&[file.path().to_owned()], &ReadOptions::default(), &mut |_| {})
        .map_err(|error| error.to_string())
}

fn collect_samples(items: Vec<ReplayItem>) -> Vec<Sample<UnbinnedFrame>> {
    let sample = |item| if let ReplayItem::Sample(sample) = item { Some(*sample) } else { None };
    items.into_iter().filter_map(sample).collect()
}

fn read_all(player: &mut Player) -> Vec<ReplayItem> {
    std::iter::from_fn(|| player.next_time_nanos().map(|_| player.read_next())).flatten().collect()
}

fn assert_samples_equal(replayed: &Sample<UnbinnedFrame>, live: &Sample) {
    assert_eq!(
        (&replayed.header, replayed.dropped, replayed.repeats),
        (&live.header, live.dropped, live.repeats)
    );
    let (frame, live) = (replayed.lidar().unwrap(), live.lidar().unwrap());
    assert_eq!(frame.revolution.merge_slices(), live.revolution.merge_slices());
    // Compare as text, because NaN is not equal to itself.
    let scan = frame.compute_scan(&make_description().scan, &make_description().geometry).unwrap();
    assert_eq!(format!("{scan:?}"), format!("{:?}", live.scan));
}

#[test]
fn a_replay_reproduces_the_headers_counts_revolutions_and_scans() {
    let mut player = open_player(&write_recording()).unwrap();
    let replayed = collect_samples(read_all(&mut player));
    assert_eq!((replayed.len(), player.warnings.len()), (12, 0));
    replayed
        .iter()
        .zip(generate_samples())
        .for_each(|(replayed, live)| assert_samples_equal(replayed, &live));
}

#[test]
fn a_seek_in_any_order_gives_the_whole_revolution_and_the_history() {
    let mut player = open_player(&write_recording()).unwrap();
    for index in [7, 0, 11, 3] {
        let items = player.seek(player.frame_times_nanos()[index]);
        assert_eq!(
            items.iter().filter(|item| matches!(item, ReplayItem::HistorySample(_))).count(),
            index.saturating_sub(3)
        );
        assert_samples_equal(collect_samples(items).last().unwrap(), &generate_samples()[index]);
        assert_eq!(player.next_time_nanos(), player.frame_times_nanos().get(index + 1).copied());
    }
}

#[test]
fn a_file_truncated_at_any_byte_gives_the_preceding_samples() {
    let (bytes, live) = (write_recording(), generate_samples());
    let mut max_count = 0;
    for length in (1..bytes.len()).step_by(97) {
        let Ok(mut player) = open_player(&bytes[..length]) else {
            assert_eq!(max_count, 0);
            continue;
        };
        assert!(player.warnings.concat().contains(&format!("ends at byte {length}")));
        let mut replayed = collect_samples(read_all(&mut player));
        // Truncated before its first log entry, the file is a plain ROS recording whose sensors are named
        // after topics.
        replayed.retain(|sample| &*sample.header.sensor_id == "Car.Lidar");
        assert!(replayed.len() >= max_count, "truncated at {length}");
        max_count = replayed.len();
        replayed.iter().zip(&live).for_each(|(replayed, live)| assert_samples_equal(replayed, live));
    }
    assert_eq!(max_count, 12);
}

#[test]
fn a_flipped_bit_in_a_point_is_reported_and_the_rest_plays() {
    let mut bytes = write_recording();
    let point = generate_samples()[4].lidar().unwrap().revolution.newest.cloud.points_m[0];
    let position = bytes.windows(12).position(|window| window == bytemuck::bytes_of(&point)).unwrap();
    bytes[position] ^= 1;
    let items = read_all(&mut open_player(&bytes).unwrap());
    assert!(items.iter().any(|item| matches!(item, ReplayItem::Warning(text) if text.contains("checksum"))));
    let replayed = collect_samples(items);
    let sequences: Vec<u64> = replayed.iter().map(|sample| sample.header.sequence).collect();
    assert_eq!(sequences, [3, 4, 5, 9, 10, 11, 12, 13, 14]);
    assert!(replayed[3].lidar().unwrap().revolution.coverage < 1.0);
    assert_samples_equal(&replayed[8], &generate_samples()[11]);
}

#[test]
fn corruption_never_panics_or_changes_a_point() {
    let (bytes, live) = (write_recording(), generate_samples());
    let mut rng = SmallRng::seed_from_u64(4);
    for _ in 0..600 {
        let Ok(mut player) = open_player(&crate::corrupt_bytes(&bytes, &mut rng)) else { continue };
        for sample in collect_samples(read_all(&mut player))
            .iter()
            .filter(|sample| &*sample.header.sensor_id == "Car.Lidar")
        {
            let original = &live[sample.header.sequence as usize - 3].lidar().unwrap().revolution.newest;
            assert!(sample.lidar().is_none_or(|frame| frame.revolution.newest.cloud == original.cloud));
        }
        player.seek(player.duration_nanos() / 2);
    }
}

#[test]
fn messages_that_precede_their_schema_are_skipped_with_a_warning() {
    let text = |text: &str| [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
    let record = |opcode: u8, fields: &[&[u8]]| {
        let body = fields.concat();
        [&[opcode], &(body.len() as u64).to_le_bytes()[..], &body].concat()
    };
    let id = &1u16.to_le_bytes();
    let header = record(1, &[&text("ros2"), &text("")]);
    let schema = record(3, &[id, &text("sensor_msgs/msg/LaserScan"), &text("ros2msg"), &text("")]);
    let channel = record(4, &[id, id, &text("/scan"), &text("cdr"), &text("")]);
    let message = record(5, &[id, &[0; 20]]);
    let start = [mcap::MAGIC, &header, &channel, &message, &schema].concat();

    let warning = "1 messages of /scan come before their type is defined";
    assert!(open_player(&start).err().unwrap().contains(warning));
    let player = open_player(&[start, message].concat()).unwrap();
    assert!(player.warnings.concat().contains(warning));
    assert_eq!(player.frame_times_nanos(), [0]);
}

#[test]
fn a_newer_format_is_rejected_with_its_version() {
    let mut bytes = write_recording();
    let key = b"format_version\x01\0\0\0";
    let position = bytes.windows(key.len()).position(|window| window == key).unwrap();
    bytes[position + key.len()] = b'3';
    assert!(
        open_player(&bytes)
            .err()
            .unwrap()
            .contains("in format 3; this version of lidarscope reads up to format 2")
    );
}

#[test]
fn a_directory_plays_in_natural_order_and_frd_is_converted_to_flu() {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in [("f10.xyz", "10 1 1"), ("f2.xyz", "2 1 1"), ("times.txt", "0.1"), ("._f2.xyz", "?")]
    {
        std::fs::write(directory.path().join(name), text).unwrap();
    }
    let options = ReadOptions { axes: Axes::Frd, ..ReadOptions::default() };
    let mut player = Player::open(&[directory.path().to_owned()], &options, &mut |_| {}).unwrap();
    let first_point =
        |sample: &Sample<UnbinnedFrame>| sample.lidar().unwrap().revolution.newest.cloud.points_m[0];
    let points: Vec<Vec3> = collect_samples(read_all(&mut player)).iter().map(first_point).collect();
    assert_eq!(points, [Vec3::new(2.0, -1.0, -1.0), Vec3::new(10.0, -1.0, -1.0)]);
}

/// Writes a third-party recording with one single-point cloud on each of `topics`, whose x is its position from 1.
fn write_cloud_topics(topics: &[&str]) -> Vec<u8> {
    let mut writer = mcap::Writer::new(Cursor::new(Vec::new())).unwrap();
    let schema_id = writer.add_schema("sensor_msgs/msg/PointCloud2", "ros2msg", b"").unwrap();
    for (topic, x) in topics.iter().zip(1_u8..) {
        let channel_id = writer.add_channel(schema_id, topic, "cdr", &BTreeMap::new()).unwrap();
        let header = mcap::records::MessageHeader { channel_id, sequence: 0, log_time: 1, publish_time: 1 };
        let message =
            msg::PointCloud2::new(msg::Header::default(), &Cloud::from_points(vec![Vec3::X * f32::from(x)]));
        writer.write_to_known_channel(&header, &message.encode(Encoding::Cdr)).unwrap();
    }
    writer.finish().unwrap();
    writer.into_inner().into_inner()
}

#[test]
fn colliding_topics_and_files_each_get_their_own_sensor_id() {
    let directory = tempfile::tempdir().unwrap();
    let paths = [
        ("front.points.xyz", b"4 0 0".to_vec()),
        ("Car.Lidar.xyz", b"5 0 0".to_vec()),
        ("other.mcap", write_cloud_topics(&["/front/points", "/front.points", "/Car/Lidar"])),
        ("native.mcap", write_recording()),
    ]
    .map(|(name, bytes)| {
        let path = directory.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path
    });
    let samples =
        collect_samples(read_all(&mut Player::open(&paths, &ReadOptions::default(), &mut |_| {}).unwrap()));
    let (native, others): (Vec<_>, Vec<_>) =
        samples.iter().partition(|sample| &*sample.header.sensor_id == "Car.Lidar");
    assert_eq!(native.len(), 12);
    let x_by_id: BTreeSet<(&str, u8)> = others
        .iter()
        .map(|sample| {
            (&*sample.header.sensor_id, sample.lidar().unwrap().revolution.newest.cloud.points_m[0].x as u8)
        })
        .collect();
    let expected = [
        ("front.points", 1),
        ("front.points-2", 2),
        ("Car.Lidar-2", 3),
        ("front.points-3", 4),
        ("Car.Lidar-3", 5),
    ];
    assert_eq!(x_by_id, expected.into());
}

#[test]
fn slices_are_found_on_a_topic_whose_name_is_not_derived_from_the_sensor_id() {
    let mut writer = mcap::Writer::new(Cursor::new(Vec::new())).unwrap();
    for message in mcap::MessageStream::new(&write_recording()).unwrap() {
        let mut message = message.unwrap();
        let topic = &mut Arc::make_mut(&mut message.channel).topic;
        *topic = topic.replace("/Car/Lidar/", "/Car/Lidar_2/");
        writer.write(&message).unwrap();
    }
    writer.finish().unwrap();
    let replayed = collect_samples(read_all(&mut open_player(writer.into_inner().get_ref()).unwrap()));
    assert_eq!(replayed.len(), 12);
    replayed
        .iter()
        .zip(generate_samples())
        .for_each(|(replayed, live)| assert_samples_equal(replayed, &live));
}
