//! Files that do not state their layout are read correctly, or refused with a preview.

use std::f64::consts::TAU;
use std::path::Path;

use glam::DVec3;
use lidarscope_formats::Error;
use lidarscope_formats::cloud::{self, CloudFile, Layout, encode_npy_header};

const BEAM_COUNT: usize = 360;

/// One beam of a scan of an uneven wall.
#[derive(Clone, Copy)]
struct Beam {
    index: f64,
    angle_rad: f64,
    range_m: f64,
    point_m: DVec3,
}

fn generate_beams() -> Vec<Beam> {
    Vec::from_fn(BEAM_COUNT, |index| {
        let angle_rad = TAU * index as f64 / BEAM_COUNT as f64;
        let range_m = 4.0 + (3.0 * angle_rad).sin();
        let point_m =
            DVec3::new(range_m * angle_rad.cos(), range_m * angle_rad.sin(), 0.2 * (7.0 * angle_rad).sin());
        Beam { index: index as f64, angle_rad, range_m, point_m }
    })
}

type MakeRow = fn(Beam) -> Vec<f64>;

fn encode_text(header: &str, make_row: MakeRow) -> Vec<u8> {
    let format_row = |beam| Vec::from_iter(make_row(beam).iter().map(f64::to_string)).join(",") + "\n";
    (header.to_owned() + &String::from_iter(generate_beams().into_iter().map(format_row))).into_bytes()
}

fn encode_f32(make_row: MakeRow) -> Vec<u8> {
    generate_beams().into_iter().flat_map(make_row).flat_map(|value| (value as f32).to_le_bytes()).collect()
}

fn encode_npy(shape: &[usize], make_row: MakeRow) -> Vec<u8> {
    [encode_npy_header("'<f4'", shape), encode_f32(make_row)].concat()
}

fn parse_file(
    name: &str,
    bytes: &[u8],
    columns: &str,
    metres_per_unit: Option<f64>,
) -> Result<CloudFile, Error> {
    let columns = columns.split_terminator(',').map(str::to_owned).collect();
    cloud::parse(Path::new(name), bytes, &Layout { columns, metres_per_unit })
}

#[track_caller]
fn assert_points(file: Result<CloudFile, Error>, is_planar: bool, description: &str) -> CloudFile {
    let file = file.unwrap_or_else(|error| panic!("{description}: {error}"));
    assert_eq!(file.cloud.len(), BEAM_COUNT, "{description}");
    for (actual_m, Beam { point_m, .. }) in file.cloud.points_m.iter().zip(generate_beams()) {
        let expected_m = if is_planar { point_m.with_z(0.0) } else { point_m };
        assert!(
            actual_m.as_dvec3().abs_diff_eq(expected_m, 1e-5),
            "{description}: {actual_m} != {expected_m}"
        );
    }
    file
}

#[test]
fn tables_of_two_coordinates_are_planar_scans() {
    let tables: [(&str, MakeRow); 9] = [
        ("x,y\n", |b| vec![b.point_m.x, b.point_m.y]),
        ("", |b| vec![b.point_m.x, b.point_m.y]),
        ("0,1\n", |b| vec![b.point_m.x + 1e-9, b.point_m.y + 1e-9]),
        ("Y (cm),X (cm),intensity\n", |b| vec![100.0 * b.point_m.y, 100.0 * b.point_m.x, 7.0]),
        ("angle,distance\n", |b| vec![b.index, b.range_m]),
        ("time,range,theta\n", |b| vec![0.1, b.range_m, b.angle_rad]),
        ("Angle (°),dist_mm,quality\n", |b| vec![b.index - 720.0, 1000.0 * b.range_m, 15.0]),
        ("#SCAN DATA\n#COUNT=360\n#Angule\tDistance\tQuality\n", |b| vec![b.index, b.range_m, 47.0]),
        ("angle,range\ndeg,cm\n", |b| vec![b.index, 100.0 * b.range_m]),
    ];
    for (header, make_row) in tables {
        assert_points(parse_file("scan.csv", &encode_text(header, make_row), "", None), true, header);
    }
}

#[test]
fn an_elevation_column_beside_angle_and_range_is_an_angle() {
    let text = encode_text("azimuth,elevation,range\n", |b| {
        vec![b.index, b.point_m.z.atan2(b.range_m).to_degrees(), b.point_m.length()]
    });
    assert_points(parse_file("cloud.csv", &text, "", None), false, "spherical");
}

#[test]
fn a_range_of_zero_or_less_is_a_miss() {
    let cloud = parse_file("scan.csv", b"angle,range\n0,0\n90,-1\n180,inf\n270,2\n", "", None).unwrap().cloud;
    assert_eq!((cloud.len(), cloud.misses), (1, 3));
}

#[test]
fn a_doubtful_scan_is_refused_and_then_read_with_its_layout() {
    let ranges: MakeRow = |b| vec![b.range_m];
    let polar: MakeRow = |b| vec![b.index, b.range_m];
    let polar_mm: MakeRow = |b| vec![b.index, 1000.0 * b.range_m];
    let with_quality: MakeRow = |b| vec![15.0, b.index, b.range_m];
    let indexed: MakeRow = |b| vec![b.index + 1000.0, b.point_m.x, b.point_m.y];
    let with_pose: MakeRow = |b| vec![5.0, 6.0, b.index, b.range_m];
    for (name, bytes, cause, columns, metres_per_unit) in [
        ("a.csv", encode_text("", polar), "two columns", "angle,range", None),
        ("a.csv", encode_text("", ranges), "neither x and y", "range", None),
        ("a.csv", encode_text("", with_quality), "column 2 looks like the angle", "_,angle,range", None),
        (
            "a.csv",
            encode_text("", |b| vec![b.angle_rad, b.range_m, 9.0]),
            "column 1 looks",
            "angle,range,_",
            None,
        ),
        (
            "a.csv",
            encode_text("", |b| vec![b.point_m.x, b.point_m.y, b.range_m]),
            "is the range",
            "x,y,_",
            None,
        ),
        ("a.csv", encode_text("", indexed), "like a time or an index", "_,x,y", None),
        ("a.csv", encode_text("angle,range\n", polar_mm), "median range", "", Some(0.001)),
        ("a.csv", encode_text("a,b (mm)\n", polar_mm), "neither x and y", "angle,range", None),
        ("a.csv", encode_text("pos_x,pos_y,angle,range\n", with_pose), "neither", "_,_,angle,range", None),
        (
            "a.csv",
            encode_text("angle,range\n", |b| vec![b.index + 720.0, b.range_m]),
            "angle_deg",
            "angle_deg,range",
            None,
        ),
        ("a.npy", encode_npy(&[BEAM_COUNT], ranges), "make one point", "range", None),
        ("a.npy", encode_npy(&[BEAM_COUNT, 2], polar), "two columns", "angle,range", None),
        ("a.npy", encode_npy(&[BEAM_COUNT, 3], with_quality), "looks like the angle", "_,angle,range", None),
        ("a.bin", encode_f32(ranges), "nearly equal", "range", None),
        ("a.bin", encode_f32(polar_mm), "make one point", "angle,range", Some(0.001)),
    ] {
        let Err(Error::UnknownLayout(preview)) = parse_file(name, &bytes, "", None) else {
            panic!("{name} was not refused for: {cause}")
        };
        assert!(preview.cause.contains(cause) && preview.rows.len() >= 5, "expected {cause}: {preview:?}");
        assert_points(parse_file(name, &bytes, columns, metres_per_unit), true, cause);
    }
}

#[test]
fn a_doubtful_cloud_is_refused_and_then_read_with_its_layout() {
    let timed: MakeRow = |b| vec![b.index / 3600.0, b.point_m.x, b.point_m.y, b.point_m.z];
    let stamped: MakeRow = |b| vec![1.7e18, b.point_m.x, b.point_m.y, b.point_m.z];
    for (header, make_row, cause) in [
        ("", timed, "like a time"),
        ("", stamped, "too large"),
        ("# t, a, b, c\n", timed, "neither x and y"),
        ("t,x,y,altitude\n", timed, "`altitude` may be a third coordinate"),
        ("x,x,y,z\n", timed, "columns 1 and 2 both"),
    ] {
        let text = encode_text(header, make_row);
        let error = parse_file("a.csv", &text, "", None).unwrap_err().to_string();
        assert!(error.contains(cause), "expected {cause}: {error}");
        let file = assert_points(parse_file("a.csv", &text, "time,x,y,z", None), false, cause);
        assert_eq!(file.cloud.fields[0].name, "time");
    }
    let error = parse_file("a.csv", &encode_text("", timed), "x,y,z", None).unwrap_err().to_string();
    assert!(error.contains("4 columns, but names are given for 3"), "{error}");
}

#[test]
fn rows_that_are_whole_scans_are_not_points() {
    let text = encode_text("", |b| Vec::from_fn(40, |beam| b.range_m + beam as f64));
    let image = encode_npy(&[16, BEAM_COUNT], |b| vec![b.range_m; 16]);
    for (name, bytes) in [("scans.csv", text), ("image.npy", image)] {
        assert!(matches!(parse_file(name, &bytes, "", None), Err(Error::UnknownLayout(_))), "{name}");
    }
}

#[test]
fn three_equal_columns_are_points() {
    let bytes = encode_npy(&[BEAM_COUNT, 3], |b| vec![b.range_m; 3]);
    assert_eq!(parse_file("line.npy", &bytes, "", None).unwrap().cloud.len(), BEAM_COUNT);
}

#[test]
fn the_row_length_of_a_bin_file_is_found_from_its_values() {
    let rows: [(MakeRow, usize); 5] = [
        (|b| b.point_m.to_array().to_vec(), 1),
        (|b| [&b.point_m.to_array()[..], &[b.index]].concat(), 0),
        (|b| [&b.point_m.to_array()[..], &[b.index, b.index / 3600.0]].concat(), 1),
        (|b| [&b.point_m.to_array()[..], &[b.index, 0.01, 1.5e15]].concat(), 1),
        (|b| [&b.point_m.to_array()[..], &[1.0, b.index, 0.0, 0.0, 0.0]].concat(), 1),
    ];
    for (make_row, warning_count) in rows {
        let as_f64 = generate_beams().into_iter().flat_map(make_row).flat_map(f64::to_le_bytes).collect();
        for bytes in [encode_f32(make_row), as_f64] {
            let description = format!("{} bytes per point", bytes.len() / BEAM_COUNT);
            let file = assert_points(parse_file("a.bin", &bytes, "", None), false, &description);
            assert_eq!(file.warnings.len(), warning_count, "{description}");
        }
    }
}

#[test]
fn columns_that_contradict_the_values_are_reported() {
    let bytes = encode_f32(|b| b.point_m.to_array().to_vec());
    assert!(
        parse_file("a.bin", &bytes, "x,y,z,_", None).unwrap().warnings[0].contains("repeat in rows of 3")
    );
}

#[test]
fn units_apply_to_every_format() {
    let text = encode_text("", |b| (b.point_m * 1000.0).to_array().to_vec());
    let in_millimetres = parse_file("a.csv", &text, "", None).unwrap().cloud;
    for extension in ["pcd", "ply", "csv", "npy", "records.npy", "las"] {
        let bytes = cloud::write(&in_millimetres, None, extension.parse().unwrap());
        assert_points(parse_file(&format!("a.{extension}"), &bytes, "", Some(0.001)), false, extension);
    }
}
