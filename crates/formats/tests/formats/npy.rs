//! The NPY header. The valid type descriptions are as `numpy.save` writes them.

use std::path::Path;

use glam::Vec3;
use lidarscope_core::cloud::Field;
use lidarscope_formats::cloud::{self, CloudFile, Layout};

const POINTS: [Vec3; 2] = [Vec3::new(1.0, 2.0, 3.0), Vec3::new(4.0, 5.0, 6.0)];

fn encode_file(version: u8, header: &[u8], data: &[u8]) -> Vec<u8> {
    let length = (header.len() as u32 + 1).to_le_bytes();
    [b"\x93NUMPY", &[version, 0][..], &length[..if version == 1 { 2 } else { 4 }], header, b"\n", data]
        .concat()
}

fn format_header(description: &str, fortran_order: &str, shape: &str) -> String {
    format!("{{'descr': {description}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}   ")
}

fn parse_file(bytes: &[u8]) -> Result<CloudFile, String> {
    cloud::parse(Path::new("cloud.npy"), bytes, &Layout::default()).map_err(|error| error.to_string())
}

#[test]
fn every_version_order_and_byte_order_is_read() {
    let rows = bytemuck::cast_slice(&POINTS).to_vec();
    let columns = [1.0, 4.0, 2.0, 5.0, 3.0, 6.0].map(f64::to_be_bytes).concat();
    for (header, data) in [
        (format_header("'<f4'", "False", "(2, 3)"), &rows),
        (format_header("'<f4'", "False", "(6,)"), &rows),
        (format_header("'<f4'", "False", "(2L, 3L)"), &rows),
        (format_header("'>f8'", "True", "(2, 3)"), &columns),
        (format_header("'|u1'", "False", "(1, 2, 3)"), &vec![1, 2, 3, 4, 5, 6]),
        (r#"{"shape":[2,3],"fortran_order":False,"descr":"<f4"}"#.to_owned(), &rows),
    ] {
        for version in 1..=3 {
            let file = parse_file(&encode_file(version, header.as_bytes(), data)).unwrap();
            assert_eq!(file.cloud.points_m, POINTS, "{header}");
        }
    }
}

#[test]
fn non_numeric_record_fields_advance_the_offset() {
    for (field, size_bytes) in [
        ("('', '|V3')", 3),
        ("('name', '<U2')", 8),
        ("('name', '|S5')", 5),
        ("('time', '<M8[ns]')", 8),
        ("('half', '<f2')", 2),
        ("('names', '|S4', (2, 3))", 24),
        ("('pose', [('a', '<i2'), ('b', '<f8', (2,))])", 18),
    ] {
        let description = format!("[('x', '<f4'), {field}, ('y', '>f4'), ('z', '|i1')]");
        let encode_row = |point: Vec3| {
            [&point.x.to_le_bytes()[..], &vec![0xff; size_bytes], &point.y.to_be_bytes(), &[point.z as u8]]
                .concat()
        };
        let header = format_header(&description, "False", "(2,)");
        let file = parse_file(&encode_file(1, header.as_bytes(), &POINTS.map(encode_row).concat())).unwrap();
        assert_eq!(
            (&file.cloud.points_m[..], file.fields.join(" ")),
            (&POINTS[..], "x y z".to_owned()),
            "{field}"
        );
    }
}

#[test]
fn a_sub_array_is_one_field_for_each_value() {
    let header = format_header("[('xyz', '<f4', (3,)), ('echo', '|u1', (2,))]", "False", "(1,)");
    let file =
        parse_file(&encode_file(1, header.as_bytes(), &[bytemuck::bytes_of(&POINTS[0]), &[7, 8]].concat()))
            .unwrap();
    assert_eq!(file.cloud.points_m, POINTS[..1]);
    assert_eq!(
        file.cloud.fields,
        [Field::from_values("echo_0", [7_u8]), Field::from_values("echo_1", [8_u8])]
    );
}

#[test]
fn field_names_are_decoded() {
    for (version, literal, expected) in [
        (1, &b"'h\xf6he'"[..], "höhe"),
        (3, "'高さ'".as_bytes(), "高さ"),
        (1, br#""it's""#, "it's"),
        (1, br#"'\'"\\\t\x01\u200b'"#, "'\"\\\t\x01\u{200b}"),
    ] {
        let header =
            format_header("[('x', '|u1'), ('y', '|u1'), ('z', '|u1'), (NAME, '|u1')]", "False", "(1,)");
        let (before, after) = header.split_once("NAME").unwrap();
        let header = [before.as_bytes(), literal, after.as_bytes()].concat();
        assert_eq!(parse_file(&encode_file(version, &header, &[1; 4])).unwrap().fields[3], expected);
    }
}

#[test]
fn an_invalid_header_is_rejected_with_its_cause() {
    for (version, header, cause) in [
        (4, format_header("'<f4'", "False", "(2, 3)"), "the version is 4.0"),
        (2, " ".repeat(1 << 16), "the limit is 65535"),
        (1, "[".repeat(60_000), "nested more than 64 deep"),
        (1, "{'descr': '<f4'}".to_owned(), "`fortran_order` is missing"),
        (1, "{'descr': '<f4".to_owned(), "expected a valid string"),
        (1, format_header("'<f4'", "False", "(-2, 3)"), "expected a value"),
        (1, format_header("'<f4'", "False", "(9223372036854775808, 3)"), "overflows"),
        (1, format_header("[('x', '<f8', (4611686018427387904,))]", "False", "(2,)"), "larger than 2 GiB"),
        (1, format_header("[('x', '|O')]", "False", "(2,)"), "Python objects"),
        (1, format_header("'<c8'", "False", "(2, 3)"), "not an integer, float32 or float64"),
        (1, format_header("'<U1'", "False", "(2, 3)"), "is text"),
    ] {
        let error = parse_file(&encode_file(version, header.as_bytes(), &[0; 64])).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
