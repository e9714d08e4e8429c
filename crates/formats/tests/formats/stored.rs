//! Pins recording format 1. The JSON texts are as released versions store them: never edit them to make a
//! test pass.

use std::assert_matches;
use std::sync::Arc;

use lidarscope_core::cloud::Cloud;
use lidarscope_core::description::SensorDescription;
use lidarscope_core::lidar::LidarFrame;
use lidarscope_core::revolution::Revolution;
use lidarscope_core::sample::{Reading, Sample};
use lidarscope_core::scan::{AngleStep, Reduce, Scan, ScanFrame, ScanSettings};
use lidarscope_core::timeline::Event;
use lidarscope_core::timeline::LoggedEvent;
use lidarscope_formats::recording::log;
use lidarscope_formats::recording::schema_v1::{self, LogEntry};
use lidarscope_formats::ros::mapping::TopicMessage;
use lidarscope_formats::ros::{Encoding, Message, msg};

const EVENT: &str = r#"{"event":{"sensor_id":null,"event":"reset","cause":"","unix_ms":1.5}}"#;

const SENSOR: &str = r#"{"id":"A.B","kind":"lidar","vehicle":"A","rate_hz":10.0,
        "optics":{"field_of_view":{"start_deg":-180.0,"span_deg":360.0},"range_m":100.0,
            "channels":{"count":64,"upper_deg":20.0,"lower_deg":-32.5},
            "sweep":{"sliced":{"rotations_per_second":10.0,"points_per_second":640000,"ray_cap":100000}}},
        "scan":{"angle_min":null,"angle_max":null,"angle_step":2.0,"range_min":null,"range_max":null,
            "height_min":null,"height_max":null,"reduce":"mean","distance":"3d","align":"start","empty":null},
        "mount":{"position":[0.0,0.0,0.5],"orientation":[0.0,0.0,0.0,1.0]}}"#;

/// Returns the log entries of a lidar sample, an odometry sample, an IMU sample and a sample without a reading.
fn build_sample_entries() -> [String; 4] {
    let pose = r#""pose":{"position":[1.0,2.0,3.0],"orientation":[0.0,0.0,0.0,1.0]}"#;
    let slice = format!(
        r#"{{"sequence":21,"stamp_nanos":1500000000,"span_nanos":9,{pose},"misses":4,"log_nanos":7}}"#
    );
    let readings = [
        format!(r#"{{"Lidar":{{"slices":[{slice}],"coverage":1.0,"period_s":0.1,"map":0}}}}"#),
        format!(r#"{{"Odometry":{{{pose},"linear_velocity":[0.5,0,0],"angular_velocity":null}}}}"#),
        r#"{"Imu":{"orientation":[0,0,0,1],"angular_velocity":[0,0,1],"linear_acceleration":[0,0,9.5]}}"#
            .to_owned(),
        r#""None""#.to_owned(),
    ];
    readings.map(|json| format!(r#"{{"sample":{{"header":{{"sensor_id":"A.B","frame_id":"A.B","sequence":21,"timestamp_seconds":1.5,
        "timestamp_nanos":"1500000000","valid":true,"status":"valid"}},"cause":null,"dropped":2,"repeats":39,
        "run":0,"unchanged":false,"arrived_unix_ms":1799102493878.5,"reading":{json}}}}}"#))
}

fn parse_sample(entry: &str) -> schema_v1::Sample {
    let LogEntry::Sample(sample) = serde_json::from_str(entry).unwrap() else { panic!("not a sample") };
    *sample
}

fn parse_event(entry: &str) -> LoggedEvent {
    let LogEntry::Event(event) = serde_json::from_str(entry).unwrap() else { panic!("not an event") };
    event.into()
}

fn parse_description(text: &str) -> SensorDescription {
    serde_json::from_str::<schema_v1::Description>(text).unwrap().into()
}

/// Converts a stored sample of at most one slice to the in-memory type. Its cloud has no points.
fn convert_sample(stored: &schema_v1::Sample) -> Sample {
    stored.to_sample(stored.revolution().map(|revolution| {
        let slice = revolution.slices[0];
        let newest = slice.to_slice(Arc::new(Cloud { misses: slice.misses, ..Cloud::default() }));
        LidarFrame {
            revolution: Revolution::new(newest, Vec::new(), revolution.coverage),
            scan: Scan { scan_time: revolution.period_s, ..Scan::default() },
            settings: Default::default(),
            geometry: Default::default(),
            map_generation: revolution.map,
        }
    }))
}

/// Compares bytes, after removing the whitespace of `expected` and writing the integers in its vectors as floats.
fn assert_message_text(message: &TopicMessage, expected: &str) {
    let compact: String = expected.split_whitespace().collect();
    let normalize = |token: &str| match token.split_at(token.len() - 1) {
        (value, delimiter) if value.parse::<u64>().is_ok() => format!("{value}.0{delimiter}"),
        _ => token.to_owned(),
    };
    let expected: String = compact.split_inclusive([',', '[', ']']).map(normalize).collect();
    assert_eq!(msg::String::decode(&message.encode(Encoding::Cdr), Encoding::Cdr).unwrap().data, expected);
}

fn assert_sample_round_trip(entry: &str) {
    assert_message_text(
        &log::build_sample_message(&convert_sample(&parse_sample(entry)), |_| Some(7)),
        entry,
    );
}

fn assert_event_round_trip(entry: &str) {
    assert_message_text(&log::build_event_message(parse_event(entry)), entry);
}

fn assert_description_round_trip(text: &str) {
    assert_message_text(&log::build_description_message(&parse_description(text)), text);
}

#[test]
fn the_samples_of_format_1_are_read() {
    let stored = build_sample_entries().map(|entry| parse_sample(&entry));
    assert_eq!(stored[0].revolution().unwrap().slices[0].log_nanos, Some(7));
    let [lidar, odometry, imu, none] = stored.each_ref().map(convert_sample).map(|sample| {
        assert_eq!((sample.header.timestamp_nanos, sample.dropped, sample.repeats), (1_500_000_000, 2, 39));
        sample.reading
    });
    assert_matches!(lidar, Reading::Lidar(frame) if frame.revolution.newest.world_from_sensor.translation_m.y == 2.0);
    assert_matches!(odometry, Reading::Odometry(odometry) if odometry.linear_velocity_m_s.unwrap().x == 0.5);
    assert_matches!(imu, Reading::Imu(imu) if imu.linear_acceleration_m_s2.unwrap().z == 9.5);
    assert_matches!(none, Reading::None);
}

#[test]
fn the_events_and_sensors_of_format_1_are_read() {
    assert_eq!(parse_event(EVENT).event, Event::Reset);
    let sensor = parse_description(SENSOR);
    assert_eq!((sensor.geometry.range_m, sensor.scan.reduce), (Some(100.0), Some(Reduce::Mean)));
    assert_eq!(sensor.body_from_sensor.unwrap().translation_m.z, 0.5);
}

#[test]
fn writing_the_in_memory_values_reproduces_the_texts_of_format_1() {
    build_sample_entries().iter().for_each(|entry| assert_sample_round_trip(entry));
    assert_event_round_trip(EVENT);
    assert_description_round_trip(SENSOR);
}

#[test]
fn a_description_without_a_scan_frame_is_in_the_sensor_frame() {
    assert_eq!(parse_description(SENSOR).scan.scan_frame, Some(ScanFrame::Sensor));
}

#[test]
fn the_scan_frame_and_the_auto_step_add_no_key_to_the_stored_scan_settings() {
    let list_scan_keys = |text: &str| {
        let description: serde_json::Value = serde_json::from_str(text).unwrap();
        Vec::from_iter(description["scan"].as_object().unwrap().keys().cloned())
    };
    for scan_frame in [None, Some(ScanFrame::Level), Some(ScanFrame::BaseLink)] {
        let scan = ScanSettings { scan_frame, angle_step: Some(AngleStep::Auto), ..ScanSettings::default() };
        let stored = schema_v1::Description::from(SensorDescription { scan, ..parse_description(SENSOR) });
        let text = serde_json::to_string(&stored).unwrap();
        assert_eq!(parse_description(&text).scan, scan);
        assert_eq!(list_scan_keys(&text), list_scan_keys(SENSOR));
    }
}

#[test]
fn every_enum_variant_keeps_its_format_1_name() {
    let [.., sample] = build_sample_entries();
    for status in ["warming_up", "invalid_delta_time", "teleport_detected", "disabled", "error"] {
        assert_sample_round_trip(&sample.replace(r#""status":"valid""#, &format!(r#""status":"{status}""#)));
    }
    for event in [
        "connected",
        "disconnected",
        "paused",
        "resumed",
        "stopped",
        "started",
        "disabled",
        "enabled",
        "fault",
    ] {
        assert_event_round_trip(&EVENT.replace("reset", event));
    }
    let sliced = r#"{"sliced":{"rotations_per_second":10.0,"points_per_second":640000,"ray_cap":100000}}"#;
    for (original, replacement) in [
        ("lidar", "odometry"),
        ("lidar", "imu"),
        ("mean", "min"),
        ("mean", "max"),
        ("3d", "planar"),
        (r#""start""#, r#""center""#),
        (sliced, r#""unknown""#),
        (sliced, r#"{"whole":{"columns":360,"column_step_deg":1.0}}"#),
    ] {
        assert!(SENSOR.contains(original));
        assert_description_round_trip(&SENSOR.replace(original, replacement));
    }
}
