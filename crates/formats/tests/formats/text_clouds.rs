use std::path::Path;

use glam::{DVec3, Vec3};
use lidarscope_core::cloud::Field;
use lidarscope_formats::cloud::{self, CloudFile, Layout};

const POINTS: [Vec3; 2] = [Vec3::new(1.5, -2.25, 3.0), Vec3::new(4.0, 5.5, -6.125)];

fn parse_text(text: impl AsRef<[u8]>) -> Result<CloudFile, String> {
    cloud::parse(Path::new("cloud.TXT"), text.as_ref(), &Layout::default()).map_err(|error| error.to_string())
}

#[test]
fn common_table_formats_give_the_same_points() {
    for text in [
        "1.5 -2.25 3\n4 5.5 -6.125",
        "1.5 -2.25 3 255 255 0 \r\n4 5.5 -6.125 255 255 0 \r\n\r\n",
        "1.5,-2.25,3\r4,5.5,-6.125\r",
        "1.5, -2.25, 3,\n4, 5.5, -6.125,\n",
        "\u{feff}x;y;z\n1,5;\u{2212}2,25;3\n;;\n4;5,5;-6,125\n",
        "1,5 -2,25 3\n4 5,5 -6,125\n",
        "sep=,\nSurvey of the yard\n\n\"Z\",\"note\",\"Y\",\"X\"\n3,\"a, b\",\"-2,25\",\"1,5\"\n\"-6,125\",c,\"5,5\",4\n",
        "# x y z\n1.5e0,-2.25e0,3e0\n4e0,5.5e0,-6.125e0\n",
        "//X Y Z R G B\n2\n1.5 -2.25 3 1 2 3\n4 5.5 -6.125 1 2 3\n",
        "X (mm)\tY [cm]\tz_m\n1500\t-225\t3\n4000\t550\t-6.125\n",
        "x,y,z\nmm,mm,mm\n1500,-2250,3000\n4000,5500,-6125\n",
        ",0,1,2\n0,1.5,-2.25,3\n1,4,5.5,-6.125\n",
        "0,1,2\n1.5,-2.25,3\n4,5.5,-6.125\n",
        ",x,y,z\n0,1.5,-2.25,3\n1,4,5.5,-6.125\n",
        "\"azimuth\",\"Points:0\",\"Points:1\",\"Points:2\"\n9,1.5,-2.25,3\n9,4,5.5,-6.125\n",
        "Survey,,,\n,,,\n1.5,,-2.25,3\n4,,5.5,-6.125\n",
        "x (mm);y (mm);z (mm)\n1.500,0;-2\u{a0}250,0;3\u{a0}000\n4.000,00;5500;-6.125,0\n",
        "x,y,z,note\n\"1.5\",\"-2.25\",\"3\",\"unclosed\n\"4\",\"5.5\",\"-6.125\",\"\"\n",
        "x,y,z,a,b\n1.5 , -2.25 , 3 , 0,1\n4 , 5.5 , -6.125 , 0,1\n",
        "pos_x,pos_y,pos_z,x,y,z\n9,9,9,1.5,-2.25,3\n9,9,9,4,5.5,-6.125\n",
        "# frame 0\n# TIME (ns), RANGE (mm), X1 (m), Y1 (m), Z1 (m), X2 (m)\n9,9,1.5,-2.25,3,9\n9,9,4,5.5,-6.125,9\n",
        "Scan 1 of 2 in 2026\nx,y,z\n1.5,-2.25,3\n4,5.5,-6.125\n",
        "easting northing elevation\n1.5 -2.25 3\n4 5.5 -6.125\n",
        "P1,1.5,-2.25,3\nP2,4,5.5,-6.125\n",
    ] {
        let file = parse_text(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!((&file.cloud.points_m[..], file.warnings.len()), (&POINTS[..], 0), "{text:?}");
    }
}

#[test]
fn excels_unicode_text_is_read() {
    let text = "\u{feff}x\ty\tz\r\n1.5\t-2.25\t3\r\n4\t5.5\t-6.125\r\n";
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(parse_text(bytes).unwrap().cloud.points_m, POINTS);
}

#[test]
fn a_fourth_of_four_columns_is_intensity_and_colour_is_not() {
    assert_eq!(parse_text("1 2 3 0.5").unwrap().cloud.intensity, [0.5]);
    assert!(parse_text("1 2 3 255 255 0").unwrap().cloud.intensity.is_empty());
}

#[test]
fn a_row_index_column_without_a_header_is_not_x() {
    let file = parse_text("0,5,6,7\n1,5,6,7\n2,5,6,7\n3,5,6,7").unwrap();
    assert_eq!(file.cloud.points_m, [Vec3::new(5.0, 6.0, 7.0); 4]);
}

#[test]
fn an_invalid_line_is_reported_and_the_rest_is_read() {
    for (text, warning) in [
        ("1.5,-2.25,3\n1,oops,2\n4,5.5,-6.125", "line 2 has `oops` for y"),
        ("#DIV/0!,1,2\n1.5,-2.25,3\n4,5.5,-6.125", "line 1 has `#DIV/0!` for x"),
        ("1,oops,2\n1.5,-2.25,3\n4,5.5,-6.125", "line 1 has `oops` for y"),
        ("x,y,z\n1,,2\n1.5,-2.25,3\n4,5.5,-6.125", "line 2 has no value for y"),
        ("1.5,-2.25,3\n1,-,2\n4,5.5,-6.125", "line 2 has no value for y"),
        ("1.5 -2.25 3\n4 5.5 -6.125\n7 8", "line 3 has 2 columns where 3 are expected"),
    ] {
        let file = parse_text(text).unwrap();
        assert_eq!(file.cloud.points_m, POINTS, "{text:?}");
        assert!(file.warnings[0].contains(warning), "{:?}", file.warnings);
    }
}

#[test]
fn ambiguous_input_is_rejected_with_its_cause() {
    for (text, cause) in [
        ("angle_min: 0\nangle_increment: 0.1\nranges: [1.0, 2.0, 3.0, 4.0, 5.0]", "LaserScan"),
        ("x;y;z\n1,234;2.5;3", "line 2 has `1,234`, but other numbers have a decimal point"),
        ("x,y,z\n1,5,2,5,3,5", "line 2 has 6 columns where 3 are expected"),
        ("Dear colleague,\nhere is the scan.", "is a row of numbers"),
    ] {
        let error = parse_text(text).unwrap_err();
        assert!(error.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn every_numeric_column_is_a_field_with_exact_values() {
    let text =
        "x,y,z,Time (ns),point_source_id,note,R,Reflectivity,echo\n1,2,3,1700000000000000001,7,a,255,9,0.1\n";
    let cloud = parse_text(text).unwrap().cloud;
    assert_eq!(cloud.intensity, [9.0]);
    assert_eq!(
        cloud.fields,
        [
            Field::from_values("time_ns", [1_700_000_000_000_000_001_i64]),
            Field::from_values("point_source_id", [7_i32]),
            Field::from_values("R", [255_u8]),
            Field::from_values("reflectivity", [9.0_f32]),
            Field::from_values("echo", [0.1_f64]),
        ]
    );
}

#[test]
fn a_field_with_an_ambiguous_or_invalid_value_is_reported() {
    let file = parse_text("x;y;z;time\n1,5;2;3;1.23\n").unwrap();
    assert!(file.cloud.fields.is_empty() && file.warnings[0].starts_with("time is omitted"));
    let file = parse_text("x,y,z,ring\n1,2,3,4\n1,2,3,oops\n1,2,3,4\n").unwrap();
    assert!(
        file.cloud.fields[0].get_f64(1).is_nan() && file.warnings[0].contains("line 3 has `oops` for ring")
    );
}

#[test]
fn a_thousands_separator_is_not_read_as_a_decimal_separator() {
    for text in ["x;y;z;time\n1,5;2;3;1.234\n", "x,y,z,time\n1.5,2,3,\"1,234\"\n"] {
        assert_eq!(parse_text(text).unwrap().cloud.fields, [Field::from_values("time", [1234])], "{text:?}");
    }
    let rows = String::from_iter(
        (9..30).map(|x| format!("{};5;6\n", if x < 10 { "900".into() } else { format!("{x},500") })),
    );
    assert!(parse_text(format!("x (mm);y (mm);z (mm)\n{rows}")).unwrap_err().contains("line 3 has `10,500`"));
}

#[test]
fn map_coordinates_keep_millimetre_precision() {
    let file = parse_text("500000.001 5400000.002 10\n500010.003 5400020.004 12").unwrap();
    let [min, max] = file.compute_bounds_m().unwrap();
    assert!(min.distance(DVec3::new(500_000.001, 5_400_000.002, 10.0)) < 1e-5);
    assert!(max.distance(DVec3::new(500_010.003, 5_400_020.004, 12.0)) < 1e-5);
    assert!(file.warnings[0].contains("far from the origin"));
}

#[test]
fn misses_are_counted_and_removed() {
    let cloud = parse_text("0 0 0\nnan 1 2\n1 inf 2\n1 2 3").unwrap().cloud;
    assert_eq!((cloud.len(), cloud.misses), (1, 3));
}
