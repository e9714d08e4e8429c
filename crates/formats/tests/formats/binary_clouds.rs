use std::path::Path;

use glam::{DQuat, DVec3, Vec3};
use lidarscope_core::cloud::{Cloud, Field};
use lidarscope_core::frames::Transform;
use lidarscope_formats::cloud::{self, CloudFile, Layout};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

/// The formats that store positions as floats.
const EXTENSIONS: [&str; 5] = ["pcd", "ply", "csv", "npy", "records.npy"];

fn generate_cloud(points: usize) -> Cloud {
    let mut rng = SmallRng::seed_from_u64(1);
    Cloud {
        points_m: (0..points).map(|_| Vec3::from_array(rng.random()) * 200.0 - 100.0).collect(),
        intensity: (0..points).map(|_| rng.random()).collect(),
        segmentation: (0..points).map(|_| rng.random()).collect(),
        ..Cloud::default()
    }
}

fn parse_bytes(extension: &str, bytes: &[u8]) -> Result<CloudFile, String> {
    cloud::parse(&Path::new("cloud").with_extension(extension), bytes, &Layout::default())
        .map_err(|error| error.to_string())
}

#[test]
fn every_export_reads_back_bit_for_bit() {
    for original in [generate_cloud(500), Cloud::default()] {
        for extension in EXTENSIONS {
            let read = parse_bytes(extension, &cloud::write(&original, None, extension.parse().unwrap()))
                .unwrap()
                .cloud;
            let segmentation = if extension == "npy" { Vec::new() } else { original.segmentation.clone() };
            assert_eq!(read, Cloud { segmentation, ..original.clone() }, "{extension}");
        }
    }
}

#[test]
fn a_pcd_of_many_blocks_is_read_from_disk_as_it_was_written() {
    let (original, file) = (generate_cloud(100_001), tempfile::NamedTempFile::with_suffix(".pcd").unwrap());
    std::fs::write(&file, cloud::write(&original, None, "pcd".parse().unwrap())).unwrap();
    assert!(cloud::read(file.path(), &Layout::default()).unwrap().cloud == original);
}

#[test]
fn an_export_far_from_the_origin_keeps_millimetre_precision() {
    let pose = Transform::new(DVec3::new(500_000.0, 0.0, 0.0), DQuat::from_rotation_z(90_f64.to_radians()));
    let original = Cloud::from_points(vec![Vec3::new(2.0, -0.001, 1.0)]);
    for extension in EXTENSIONS.into_iter().chain(["las"]) {
        let read = parse_bytes(extension, &cloud::write(&original, Some(&pose), extension.parse().unwrap()))
            .unwrap();
        assert!(
            read.compute_centroid_m().unwrap().distance(DVec3::new(500_000.001, 2.0, 1.0)) < 1e-6,
            "{extension}"
        );
    }
}

#[test]
fn a_truncated_file_gives_its_complete_points_and_a_warning() {
    let original = generate_cloud(100);
    for (extension, row_bytes) in [("pcd", 20), ("ply", 20), ("npy", 16)] {
        let bytes = cloud::write(&original, None, extension.parse().unwrap());
        let read = parse_bytes(extension, &bytes[..bytes.len() - 10 * row_bytes + 5]).unwrap();
        assert_eq!(read.cloud.points_m, original.points_m[..90], "{extension}");
        assert_eq!(read.warnings, ["the file is truncated: it ends after 90 of its 100 points"]);
    }
}

#[test]
fn a_truncated_las_file_gives_its_complete_points_and_a_warning() {
    let original = generate_cloud(100);
    let bytes = cloud::write(&original, None, "las".parse().unwrap());
    let read = parse_bytes("las", &bytes[..bytes.len() - 5]).unwrap();
    assert!(read.cloud.points_m[98].abs_diff_eq(original.points_m[98], 1e-4));
    assert_eq!(read.warnings, ["the file is truncated: it ends after 99 of its 100 points"]);
}

#[test]
fn kitti_and_nuscenes_are_distinguished_when_the_length_fits_both() {
    let points_m = generate_cloud(20).points_m;
    let kitti: Vec<[f32; 4]> = points_m.iter().map(|p| [p.x, p.y, p.z, 0.0]).collect();
    let nuscenes: Vec<[f32; 5]> = points_m.iter().map(|p| [p.x, p.y, p.z, 40.0, 7.0]).collect();
    assert_eq!(parse_bytes("bin", bytemuck::cast_slice(&kitti)).unwrap().cloud.points_m, points_m);
    assert_eq!(parse_bytes("bin", bytemuck::cast_slice(&nuscenes)).unwrap().cloud.points_m, points_m);
    assert!(parse_bytes("bin", bytemuck::cast_slice(&points_m)).unwrap_err().contains("--columns"));
}

/// Returns a PCD of three points (1, 1, 1): an LZF literal of four bytes, then a back-reference that overlaps
/// its own output.
fn make_compressed_pcd() -> Vec<u8> {
    let header = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 3\nDATA binary_compressed\n";
    [header.as_bytes(), &8_u32.to_le_bytes(), &36_u32.to_le_bytes(), &[3, 0, 0, 0x80, 0x3f, 0xe0, 23, 3]]
        .concat()
}

#[test]
fn an_lzf_run_may_overlap_its_own_output() {
    assert_eq!(parse_bytes("pcd", &make_compressed_pcd()).unwrap().cloud.points_m, [Vec3::ONE; 3]);
}

#[test]
fn each_value_of_a_pcd_field_is_kept_in_every_encoding() {
    let header = "FIELDS x y z _ echo\nSIZE 1 1 1 1 1\nTYPE U U U U I\nCOUNT 1 1 1 2 2\nPOINTS 2\nDATA ";
    let lzf_literal = [9, 1, 4, 2, 5, 3, 6, 7, 8, 9, 255];
    for (encoding, body) in [
        ("ascii", b"1 2 3 0 0 7 8\n4 5 6 0 0 9 -1\n".to_vec()),
        ("binary", vec![1, 2, 3, 0, 0, 7, 8, 4, 5, 6, 0, 0, 9, 255]),
        ("binary_compressed", [&11_u32.to_le_bytes()[..], &10_u32.to_le_bytes(), &lzf_literal].concat()),
    ] {
        let cloud =
            parse_bytes("pcd", &[format!("{header}{encoding}\n").into_bytes(), body].concat()).unwrap().cloud;
        assert_eq!(cloud.points_m[1], Vec3::new(4.0, 5.0, 6.0), "{encoding}");
        assert_eq!(
            cloud.fields,
            [Field::from_values("echo_0", [7_i8, 9]), Field::from_values("echo_1", [8_i8, -1])]
        );
    }
}

#[test]
fn a_pcd_without_types_has_float32_fields() {
    let bytes =
        [b"# .PCD v.5\nCOLUMNS x y z\nPOINTS 1\nDATA binary\n", bytemuck::bytes_of(&Vec3::NEG_ONE)].concat();
    assert_eq!(parse_bytes("pcd", &bytes).unwrap().cloud.points_m, [Vec3::NEG_ONE]);
}

#[test]
fn ply_lists_in_and_before_the_vertices_are_skipped() {
    let elements = "element face 1\nproperty list uchar uchar corners\nelement vertex 2\nproperty uchar x\n\
        property list ushort uchar echoes\nproperty uchar y\nproperty uchar z\nend_header\n";
    for (format, body) in [
        ("ascii", &b"2 9 9\n1 0 2 3\n4 2 9 9 5 6\n"[..]),
        ("binary_big_endian", &[2, 9, 9, 1, 0, 0, 2, 3, 4, 0, 2, 9, 9, 5, 6]),
    ] {
        let file =
            parse_bytes("ply", &[format!("ply\nformat {format} 1.0\n{elements}").as_bytes(), body].concat())
                .unwrap();
        assert_eq!(file.cloud.points_m, [Vec3::new(1.0, 2.0, 3.0), Vec3::new(4.0, 5.0, 6.0)], "{format}");
        assert_eq!(file.warnings, ["the list property echoes is omitted"]);
    }
}

#[test]
fn a_field_name_cannot_change_the_syntax_of_an_export() {
    let long_name = "n".repeat(40);
    let names = ["=1+1", "a b", "a,b", "it's\nDATA", &long_name, &(long_name.clone() + "2")];
    let fields =
        names.into_iter().zip(1..).map(|(name, value)| Field::from_values::<i32>(name, [value])).collect();
    let original = Cloud::from_fields(vec![Vec3::ONE], fields);
    for extension in ["pcd", "ply", "csv", "records.npy", "las"] {
        let cloud =
            parse_bytes(extension, &cloud::write(&original, None, extension.parse().unwrap())).unwrap().cloud;
        let fields = &cloud.fields[cloud.fields.len() - names.len()..];
        assert!(
            fields[..4].iter().map(|field| &field.name).eq(["_1_1", "a_b", "a_b_2", "it_s_DATA"]),
            "{fields:?}"
        );
        assert!(fields.iter().map(|field| field.get_value::<i32>(0)).eq(1..=6), "{extension}");
    }
}

#[test]
fn a_corrupt_point_count_allocates_nothing() {
    let header = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 18446744073709551615\nDATA ";
    let error = |data: &str| parse_bytes("pcd", format!("{header}{data}\n").as_bytes()).unwrap_err();
    assert!(error("binary").contains("ends after 0 of its 18446744073709551615 points"));
    assert!(error("binary_compressed").contains("the limit is 20000000"));
}

#[test]
fn corruption_never_panics_or_adds_points() {
    let mut rng = SmallRng::seed_from_u64(2);
    let exports = (EXTENSIONS.into_iter().chain(["las"]))
        .map(|extension| (extension, cloud::write(&generate_cloud(5), None, extension.parse().unwrap())));
    for (extension, bytes) in exports.chain([("pcd", make_compressed_pcd())]) {
        for _ in 0..3000 {
            if let Ok(file) = parse_bytes(extension, &crate::corrupt_bytes(&bytes, &mut rng)) {
                assert!(file.cloud.len() <= 9, "{extension}");
            }
        }
    }
}
