use glam::Vec3;
use lidarscope_core::cloud::{Cloud, Field};
use lidarscope_core::names::to_ros_namespace;
use lidarscope_formats::ros::msg::{self, Time};
use lidarscope_formats::ros::{Encoding, Message, StampConverter};

const NANOS_PER_SECOND: u64 = 1_000_000_000;

#[test]
fn checksums_are_those_of_ros_noetic() {
    for (spec, md5sum) in [
        (msg::LaserScan::SPEC, "90c7ef2dc6895d81024acba2ac42f369"),
        (msg::PointCloud2::SPEC, "1158d486dd51d683ce2f1be655c3c181"),
        (msg::PointCloud::SPEC, "d8e9c3f5afbdd8a130fd1d2763945fca"),
        (msg::Odometry::SPEC, "cd5e73d190d741a2f92e81eda573aca7"),
        (msg::Imu::SPEC, "6a62c6daae103f4ff57a132d6f95cec2"),
        (msg::TFMessage::SPEC, "94810edda583a504dfda3829e70d7eec"),
        (msg::DiagnosticArray::SPEC, "60810da900de1dd6ddd437c3503511da"),
        (msg::Clock::SPEC, "a9c97c1d230cfc112e270351a944ee47"),
    ] {
        assert_eq!(spec.compute_md5sum(), md5sum, "{}", spec.name);
    }
}

#[test]
fn big_endian_cdr_is_read() {
    let bytes = [0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 2, b'a', 0];
    let header = msg::Header::decode(&bytes, Encoding::Cdr).unwrap();
    assert_eq!((header.stamp.nanos, header.frame_id.as_str()), (2 * NANOS_PER_SECOND + 3, "a"));
}

#[test]
fn padding_after_each_row_of_a_cloud_is_skipped() {
    let points_m = vec![Vec3::X, Vec3::splat(9.0), Vec3::Y, Vec3::splat(9.0)];
    let message = msg::PointCloud2::new(msg::Header::default(), &Cloud::from_points(points_m));
    let padded = msg::PointCloud2 { width: 1, height: 2, row_step: 24, ..message };
    assert_eq!(padded.to_cloud().unwrap().0.points_m, [Vec3::X, Vec3::Y]);
}

/// Returns one point of 24 bytes, whose float32 values are 1 to 6. `fields` has each one's name, offset and count.
fn make_float_message(fields: &[(&str, u32, u32)]) -> msg::PointCloud2 {
    let axes = [("x", 0, 1), ("y", 4, 1), ("z", 8, 1)];
    let make_field = |&(name, offset, count): &(&str, u32, u32)| msg::PointField {
        name: name.to_owned(),
        offset,
        datatype: 7,
        count,
    };
    msg::PointCloud2 {
        width: 1,
        height: 1,
        point_step: 24,
        fields: axes.iter().chain(fields).map(make_field).collect(),
        data: (1..=6_u8).flat_map(|value| f32::from(value).to_le_bytes()).collect(),
        ..Default::default()
    }
}

#[test]
fn an_array_gives_a_field_for_each_value_and_an_impossible_count_gives_one() {
    let list_values = |fields: &[_]| {
        let (cloud, _) = make_float_message(fields).to_cloud().unwrap();
        Vec::from_iter(cloud.fields.iter().map(|field| format!("{}={}", field.name, field.format_value(0))))
            .join(" ")
    };
    assert_eq!(list_values(&[("echo", 12, 2), ("a", 20, 0)]), "echo_0=4 echo_1=5 a=6");
    assert_eq!(list_values(&[("a", 12, 3), ("b", 20, u32::MAX), ("outside", 22, 1)]), "a=4 b=6");
}

#[test]
fn fields_that_would_multiply_the_size_of_a_cloud_are_refused() {
    assert!(make_float_message(&[("rgb", 12, 1), ("rgba", 12, 1)]).to_cloud().is_ok());
    let error = make_float_message(&[("a", 12, 1); 100]).to_cloud().unwrap_err();
    assert_eq!(error.to_string(), "the fields overlap: their sizes total 412 bytes; point_step is 24");
}

#[test]
fn a_point_cloud_has_a_channel_for_each_field_and_keeps_the_bits_of_a_colour() {
    let fields = vec![Field::from_values("ring", [7_u8]), Field::from_values("rgb", [0x00ff_8001_u32])];
    let message = msg::PointCloud::new(msg::Header::default(), &Cloud::from_fields(vec![Vec3::X], fields));
    let expected =
        [Field::from_values("ring", [7.0_f32]), Field::from_values("rgb", [f32::from_bits(0x00ff_8001)])];
    assert_eq!(message.to_cloud().unwrap().fields, expected);
}

#[test]
fn stamps_in_range_are_unchanged_and_the_others_share_one_offset() {
    let unix_nanos = 1_800_000_000 * NANOS_PER_SECOND + 5;
    assert_eq!(StampConverter::default().convert(unix_nanos).nanos, unix_nanos);

    let mut converter = StampConverter::default();
    let [first, earlier] = [4 * unix_nanos, 4 * unix_nanos - 7].map(|nanos| converter.convert(nanos).nanos);
    assert!(first < Time::MAX_NANOS);
    assert_eq!((first - earlier, first + converter.offset_nanos().unwrap()), (7, 4 * unix_nanos));
}

#[test]
fn interleaved_sources_with_different_clocks_each_keep_their_offset() {
    let (mut converter, unix_nanos) = (StampConverter::default(), 1_800_000_000 * NANOS_PER_SECOND);
    let mut convert_both = |elapsed_nanos| {
        [unix_nanos, 4 * unix_nanos].map(|start| converter.convert(start + elapsed_nanos).nanos)
    };
    let (first, later) = (convert_both(0), convert_both(5 * NANOS_PER_SECOND));
    assert_eq!(later, first.map(|nanos| nanos + 5 * NANOS_PER_SECOND));
}

#[test]
fn topics_are_legal_ros_names() {
    assert_eq!(to_ros_namespace("Drone1.Lidar1"), "/Drone1/Lidar1");
    assert_eq!(to_ros_namespace("My car.3d-lidar"), "/My_car/n3d_lidar");
    assert_ne!(to_ros_namespace("车.前"), to_ros_namespace("车.后"));
}
