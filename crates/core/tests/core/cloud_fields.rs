//! Per-point fields through the operations on a cloud.

use std::sync::Arc;

use glam::{DQuat, DVec3, Vec3};
use lidarscope_core::cloud::{Cloud, ColourFields, Field, Scalar, write_rows};
use lidarscope_core::frames::Transform;
use lidarscope_core::lidar_geometry::Channels;
use lidarscope_core::revolution::{Revolution, Slice};

fn list_layout(cloud: &Cloud) -> String {
    let format_field = |field: &Field| format!("{}:{:?}", field.name, field.scalar);
    Vec::from_iter(cloud.list_fields().iter().map(format_field)).join(" ")
}

fn get_values(cloud: &Cloud, name: &str) -> Vec<f64> {
    cloud.list_fields().iter().find(|field| field.name == name).unwrap().map_values(|value| value)
}

fn make_point_cloud(fields: impl IntoIterator<Item = Field<'static>>) -> Cloud {
    Cloud::from_fields(vec![Vec3::X], fields.into_iter().collect())
}

#[test]
fn intensity_and_segmentation_keep_their_own_names_and_types() {
    let cloud = make_point_cloud([
        Field::from_values("label", [7_u32]),
        Field::from_values("reflectance", [0.5_f64]),
        Field::from_values("Intensity", [300_u16]),
    ]);
    assert_eq!((&cloud.intensity[..], &cloud.segmentation[..]), (&[300.0][..], &[7][..]));
    assert_eq!(list_layout(&cloud), "intensity:U16 segmentation:I32 label:U32 reflectance:F64");

    let usual = make_point_cloud([Field::from_values("intensity", [0.5_f32])]);
    assert_eq!(usual, Cloud { intensity: vec![0.5], ..Cloud::from_points(vec![Vec3::X]) });
}

#[test]
fn padding_and_incomplete_fields_are_omitted_and_names_are_made_unique() {
    let fields = ["a", "_", "a_2", "a", "x", "", "a"].map(|name| Field::from_values(name, [1_u8]));
    let cloud = make_point_cloud(fields.into_iter().chain([Field::from_values("long", [1_u8, 2])]));
    assert_eq!(list_layout(&cloud), "a:U8 a_2:U8 a_3:U8 x_2:U8 a_4:U8");
}

#[test]
fn removing_misses_keeps_each_value_with_its_point() {
    let fields =
        vec![Field::from_values("id", [1, u64::MAX - 1, 3, 4]), Field::from_values("ring", [1_u8, 2, 3, 4])];
    let cloud = Cloud::from_fields(vec![Vec3::ZERO, Vec3::X, Vec3::NAN, Vec3::Y], fields).without_misses();
    assert_eq!(
        cloud.fields,
        [Field::from_values("id", [u64::MAX - 1, 4]), Field::from_values("ring", [2_u8, 4])]
    );
    assert_eq!(cloud.size_bytes(), 2 * (12 + 8 + 1) + "id".len() + "ring".len());
}

#[test]
fn appending_keeps_the_fields_that_every_point_has_with_one_type() {
    let (mut merged, field) = (Cloud::default(), Field::from_values::<u8>);
    for cloud in [
        make_point_cloud([field("ring", vec![1]), field("first", vec![1]), field("t", vec![1])]),
        Cloud::default(),
        make_point_cloud([
            Field::from_values("t", [2_u16]),
            field("second", vec![2]),
            field("ring", vec![2]),
        ]),
    ] {
        merged.append(&cloud, &Transform::IDENTITY);
    }
    assert_eq!(merged.fields, [field("ring", vec![1, 2])]);
}

#[test]
fn appending_rotates_normals_and_does_not_translate_them() {
    let components = [("nx", 1.0_f32), ("ny", 0.0), ("nz", 0.0)];
    let cloud = make_point_cloud(components.map(|(name, value)| Field::from_values(name, [value])));
    let mut merged = Cloud::default();
    merged.append(&cloud, &Transform::new(DVec3::splat(5.0), DQuat::from_rotation_z(90_f64.to_radians())));
    let normal = DVec3::from(components.map(|(name, _)| get_values(&merged, name)[0]));
    assert!(normal.abs_diff_eq(DVec3::Y, 1e-6), "{normal}");
}

#[test]
fn rows_are_read_back_across_blocks_and_from_big_endian() {
    let fields = [Field::from_values("a", 0..1300_u16), Field::from_values("b", (0..1300).map(f64::from))];
    let rows = write_rows(&[7_u8; 1300], &fields);
    assert_eq!(rows[11 * 1299..][..3], [7, 0x13, 0x05]);
    assert_eq!(Field::from_rows("b".into(), Scalar::F64, &rows[3..], 11, 1300), fields[1]);

    let mut field = Field::from_rows("a".into(), Scalar::I16, &[0xff, 0xfe], 2, 1);
    field.swap_bytes();
    assert_eq!(field.format_value(0), "-2");
}

#[test]
fn colours_are_found_in_each_convention() {
    let names = ["Red", "Green", "Blue"];
    let make_channels = |make_field: &dyn Fn(&str, u8) -> Field<'static>| {
        Vec::from_iter(names.into_iter().zip([255, 51, 0]).map(|(name, value)| make_field(name, value)))
    };
    for fields in [
        vec![Field::from_values("rgb", [f32::from_bits(0xffff_3300)])],
        vec![Field::from_values("rgba", [0x80ff_3300_u32])],
        make_channels(&|name, value| Field::from_values(name, [value])),
        make_channels(&|name, value| Field::from_values(name, [u16::from(value)])),
        make_channels(&|name, value| Field::from_values(name, [u16::from(value) * 257])),
        make_channels(&|name, value| Field::from_values(name, [f32::from(value) / 255.0])),
    ] {
        assert_eq!(ColourFields::find(&fields).unwrap().to_rgb(), [[255, 51, 0]], "{fields:?}");
    }
    assert!(
        ColourFields::find(&[Field::from_values("rgb", [1_u8]), Field::from_values("r", [1_u8])]).is_none()
    );
}

fn make_simulated_cloud(channels: Channels, elevations_deg: &[f32]) -> Cloud {
    let to_point = |elevation_deg: &f32| Vec3::new(3.0, 4.0, 5.0 * elevation_deg.to_radians().tan());
    Cloud { channels: Some(channels), ..Cloud::from_points(elevations_deg.iter().map(to_point).collect()) }
}

const CHANNELS: Channels = Channels { count: 4, upper_deg: -15.0, lower_deg: -45.0 };

#[test]
fn a_simulated_cloud_has_the_fields_of_a_velodyne_without_storing_them() {
    let cloud = make_simulated_cloud(CHANNELS, &[-15.0, -45.0, -25.0, -25.0, -35.0]);
    assert_eq!(
        (list_layout(&cloud).as_str(), cloud.size_bytes()),
        ("intensity:F32 ring:U16 time:F32", 5 * 12)
    );
    assert_eq!(get_values(&cloud, "ring"), [3.0, 0.0, 2.0, 2.0, 1.0]);
    // FAST-LIO needs a positive last time, and KISS-ICP a positive span with the other points at its end.
    let times_s = get_values(&cloud, "time");
    assert!(times_s[0] == 0.0 && times_s[1..] == [times_s[4]; 4] && 0.0 < times_s[4] && times_s[4] < 1e-8);

    assert_eq!(list_layout(&make_simulated_cloud(CHANNELS, &[])), list_layout(&cloud));
    let measured = Cloud { intensity: vec![9.0; 5], ..cloud.clone() };
    assert_eq!(
        (list_layout(&measured), get_values(&measured, "intensity")),
        (list_layout(&cloud), vec![9.0; 5])
    );
}

#[test]
fn ring_0_is_the_lowest_channel_for_any_limits() {
    for (count, upper_deg, lower_deg, expected) in
        [(3, -10.0, 10.0, [0.0, 2.0]), (1, 10.0, -10.0, [0.0, 0.0]), (8, 0.0, 0.0, [0.0, 0.0])]
    {
        let cloud = make_simulated_cloud(Channels { count, upper_deg, lower_deg }, &[-10.0, 10.0]);
        assert_eq!(get_values(&cloud, "ring"), expected);
    }
}

#[test]
fn a_merged_revolution_has_the_ring_that_cast_each_point_although_the_sensor_moved() {
    let make_slice = |height_m, elevations_deg: &[f32]| Slice {
        sequence: 1,
        stamp_nanos: 1,
        span_nanos: 1,
        world_from_sensor: Transform::new(DVec3::Z * height_m, DQuat::IDENTITY),
        cloud: Arc::new(make_simulated_cloud(CHANNELS, elevations_deg)),
    };
    let merged = Revolution::new(make_slice(10.0, &[-35.0]), vec![make_slice(0.0, &[-15.0, -25.0])], 1.0)
        .merge_slices();
    assert_eq!(get_values(&merged, "ring"), [3.0, 2.0, 1.0]);
    assert_eq!(
        (list_layout(&merged).as_str(), merged.intensity.len()),
        ("intensity:F32 ring:U16 time:F32", 0)
    );
    assert!(get_values(&merged, "time")[2] > 0.0);
}
