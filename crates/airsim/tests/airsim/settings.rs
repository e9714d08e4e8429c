use std::assert_matches;

use glam::{DVec3, Vec3};
use lidarscope_airsim::Dialect;
use lidarscope_airsim::settings::{
    DataFrame, FiringMode, MAX_SETTINGS_BYTES, Settings, SettingsError, SettingsOverrides,
};
use lidarscope_core::lidar_geometry::{Channels, Sector};
use lidarscope_core::scan::{ScanLayout, ScanSettings};
use serde_json::{Value, json};

use crate::{make_settings, parse, parse_cosys_lidar, parse_lidar};

fn get_lidar_ids(settings: &Settings) -> Vec<String> {
    settings.lidars().map(|(vehicle, lidar)| format!("{}.{}", vehicle.name, lidar.name)).collect()
}

#[track_caller]
fn assert_warns(warnings: &[String], expected: &str) {
    assert!(warnings.iter().any(|warning| warning.contains(expected)), "no {expected:?} in {warnings:#?}");
}

fn make_enabled_lidar() -> Value {
    json!({ "SensorType": 6, "Enabled": true })
}

#[test]
fn defaults_depend_on_the_mode_and_the_fork() {
    let drone = parse_lidar(json!({}));
    assert_eq!(drone.channels, Channels { count: 16, upper_deg: -15.0, lower_deg: -45.0 });
    assert_eq!(
        (drone.horizontal_fov_deg, drone.data_frame, drone.mount.xyz_m.z),
        ([0.0, 359.0], DataFrame::VehicleInertial, 0.0)
    );
    assert_eq!(drone.warnings, [""; 0]);

    let car = parse(&json!({ "SimMode": "Car", "DefaultSensors": { "L": make_enabled_lidar() } }));
    let on_car = &car.vehicles[0].lidars[0];
    assert_eq!(
        (get_lidar_ids(&car), on_car.channels.upper_deg, on_car.mount.xyz_m.z),
        (vec!["PhysXCar.L".to_owned()], 10.0, -1.0)
    );
    assert!(!car.clock_is_stepped);

    let cosys = parse_cosys_lidar(json!({}));
    assert_eq!((cosys.horizontal_fov_deg, cosys.data_frame), ([0.0, 360.0], DataFrame::SensorLocal));
    assert_matches!(cosys.firing, FiringMode::Cosys { columns: 512, limit_points: true, .. });
    assert_eq!(parse(&make_settings(json!({ "SensorType": 8 }))).dialect, Dialect::Cosys);
}

#[test]
fn a_vehicles_lidar_overrides_the_defaults_even_when_disabled() {
    let drone = |sensors: Value| json!({ "VehicleType": "simpleflight", "Sensors": sensors });
    let settings = parse(&json!({
        "SimMode": "Multirotor",
        "DefaultSensors": { "Shared": make_enabled_lidar() },
        "Vehicles": {
            "b": drone(json!({ "Imu": { "SensorType": 2, "Enabled": true } })),
            "Z": drone(json!({ "Own": make_enabled_lidar() })),
            "c": drone(json!({ "Off": { "SensorType": 6, "Enabled": false } })),
            "car": { "VehicleType": "PhysXCar" },
            "later": { "VehicleType": "SimpleFlight", "AutoCreate": false },
        },
    }));
    assert_eq!(get_lidar_ids(&settings), ["Z.Own", "b.Shared"]);
    assert_warns(&settings.warnings, "Vehicles.car does not spawn");
    assert_warns(&settings.warnings, "AutoCreate");
}

#[test]
fn encodings_and_lenient_syntax_give_the_same_lidar() {
    let clean =
        r#"{"SimMode": "Car", "DefaultSensors": {"雷达": {"SensorType": 6, "Enabled": true, "Range": 40}}}"#;
    let read = |bytes: &[u8]| Settings::parse(bytes, SettingsOverrides::default()).unwrap();
    let geometry = |settings: &Settings| (get_lidar_ids(settings), settings.vehicles[0].lidars[0].geometry());
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let strict = [
        format!("\u{feff}{clean}\r\n"),
        format!("{clean} trailing"),
        clean.replace("\"Range", "\"Range\": 1, \"Range"),
    ];
    for bytes in strict.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(
            (geometry(&read(&bytes)), read(&bytes).warnings),
            (geometry(&read(clean.as_bytes())), vec![])
        );
    }
    let non_strict = [
        "40 # metres\n",
        "40, // metres\r\n",
        "/* metres */ 40",
        "40 // 米 \"\n",
        "40, \"Note\": '雷达'",
        r#"40, "Path": "D:\数据""#,
        "40,",
        "\"40\"",
        "40, \"X\": NaN, \"Y\": NaN",
    ];
    for text in non_strict
        .map(|range| clean.replace("40", range))
        .into_iter()
        .chain([clean.replace("true, ", "True,\n")])
    {
        let settings = read(text.as_bytes());
        assert_eq!(geometry(&settings), geometry(&read(clean.as_bytes())), "{text}");
        assert_warns(
            &[&settings.warnings[..], &settings.vehicles[0].lidars[0].warnings].concat(),
            "AirSim rejects",
        );
    }
}

#[test]
fn a_syntax_error_next_to_non_ascii_text_reports_its_line() {
    for typo in [r#""\u00雷""#, "'é雷", "'''雷'", "，"] {
        let text = format!("{{\n\"Path\": {typo}}}");
        let error = Settings::parse(text.as_bytes(), SettingsOverrides::default()).unwrap_err();
        assert!(error.to_string().contains("line 2"), "{typo}: {error}");
    }
}

#[test]
fn invalid_files_are_rejected_with_their_cause() {
    let get_error = |text: &str| Settings::parse(text.as_bytes(), SettingsOverrides::default()).unwrap_err();
    assert_matches!(get_error(""), SettingsError::Syntax(_));
    assert_matches!(get_error("{\"SimMode\": \"Car\""), SettingsError::Syntax(_));
    assert_matches!(get_error(&" ".repeat(MAX_SETTINGS_BYTES + 1)), SettingsError::TooLarge(_));
    assert_eq!(
        get_error(&make_settings(json!({ "Range": "far" })).to_string()).to_string(),
        "Vehicles.Drone1.Sensors.Lidar1.Range is \"far\", but must be a number"
    );
    assert!(
        get_error(&make_settings(json!({ "NumberOfChannels": 1e9 })).to_string())
            .to_string()
            .contains("from 1 to 4096")
    );
    let many_lidars: serde_json::Map<_, _> =
        (0..300).map(|index| (format!("L{index}"), make_enabled_lidar())).collect();
    assert_eq!(
        get_error(&json!({ "DefaultSensors": many_lidars }).to_string()),
        SettingsError::TooManySensors
    );
}

#[test]
fn misplaced_sensors_give_no_lidar_and_a_warning_with_their_path() {
    let drone = json!({ "VehicleType": "PX4Multirotor" });
    for (document, path) in [
        (json!({ "Vehicles": { "PX4": drone }, "Sensors": { "L": make_enabled_lidar() } }), "Sensors.L"),
        (json!({ "Vehicles": { "PX4": drone }, "Stray": make_enabled_lidar() }), "Stray"),
        (
            json!({ "Vehicles": { "PX4": drone, "Sensors": { "L": make_enabled_lidar() } } }),
            "Vehicles.Sensors.L",
        ),
    ] {
        let settings = parse(&document);
        assert_eq!(get_lidar_ids(&settings), [""; 0]);
        assert_warns(&settings.warnings, &format!("ignores {path}, which is misplaced"));
    }
}

#[test]
fn keys_that_airsim_ignores_produce_warnings() {
    let misspelt = parse_lidar(json!({ "NumberofChannels": 64, "RotationsPerSecon": 5, "Colour": 1 }));
    assert_eq!(misspelt.channels.count, 16);
    for expected in ["did you mean NumberOfChannels", "did you mean RotationsPerSecond", "Lidar1.Colour"] {
        assert_warns(&misspelt.warnings, expected);
    }
    let disabled = parse(&json!({ "Simmode": "Car", "DefaultSensors": { "L": { "SensorType": 6 } } }));
    assert_eq!(get_lidar_ids(&disabled), [""; 0]);
    for expected in ["Enabled defaults to false", "did you mean SimMode", "no SimMode"] {
        assert_warns(&disabled.warnings, expected);
    }
    assert_warns(&parse_lidar(json!({ "RotationsPerSecond": 0.5 })).warnings, "0.5 becomes 0");
    assert_warns(&parse_lidar(json!({ "DataFrame": "" })).warnings, "rejects the DataFrame");
}

#[test]
fn misleading_lidar_settings_produce_warnings() {
    for (keys, expected) in [
        (json!({ "NumberOfChannels": 1, "VerticalFOVUpper": 20, "VerticalFOVLower": -20 }), "one channel"),
        (json!({ "VerticalFOVUpper": -45, "VerticalFOVLower": 45 }), "swapped"),
        (json!({ "HorizontalFOVStart": 20, "HorizontalFOVEnd": -20 }), "320 degrees around the rear"),
        (json!({ "PointsPerSecond": 2_000_000 }), "cap of 100000"),
        (json!({ "RotationsPerSecond": 20 }), "2 overlapping revolutions"),
        (json!({ "RotationsPerSecond": 0 }), "never rotates"),
        (json!({ "VerticalFOVUpper": 0, "VerticalFOVLower": 360 }), "beyond 90 degrees"),
    ] {
        assert_warns(&parse_lidar(keys).warnings, expected);
    }
}

#[test]
fn clockwise_limits_become_counter_clockwise() {
    let view = |start: i32, end: i32| {
        parse_lidar(json!({ "HorizontalFOVStart": start, "HorizontalFOVEnd": end })).geometry().field_of_view
    };
    assert_eq!(view(0, 90), Sector { start_deg: -90.0, span_deg: 90.0 });
    assert_eq!([view(0, 0), view(0, 359), view(-180, 180), view(0, 360)], [Sector::FULL; 4]);

    let at_azimuth = |degrees: f32| glam::Vec2::from_angle(-degrees.to_radians()).extend(0.0);
    let points: [Vec3; 4] = [0.0, 200.0, 320.0, 270.0].map(at_azimuth);
    assert_eq!(view(-45, 225).find_outside_bearing_deg(&points[..3]), None);
    assert_eq!(view(-45, 225).find_outside_bearing_deg(&points).map(f64::round), Some(90.0));
}

#[test]
fn a_low_point_rate_with_many_channels_gives_a_coarse_ray_step() {
    let sparse = parse_lidar(json!({
        "NumberOfChannels": 64, "PointsPerSecond": 10_000, "Range": 2e8,
        "VerticalFOVUpper": -45, "VerticalFOVLower": 45, "HorizontalFOVStart": -45, "HorizontalFOVEnd": 45,
    }));
    let geometry = sparse.geometry();
    assert_eq!((geometry.rays_per_channel(0.1), geometry.ray_step_deg(0.1)), (Some(16), Some(22.5)));
    assert_eq!(sparse.channels.elevations_deg().next(), Some(-45.0));
    assert_warns(
        &ScanLayout::new(&ScanSettings::default(), &geometry).unwrap().warnings(0.1),
        "22.5 degrees apart",
    );
}

#[test]
fn the_cosys_ray_cap_slows_its_sweeps() {
    let capped = parse_cosys_lidar(json!({ "NumberOfChannels": 32, "MeasurementsPerCycle": 1024 }));
    assert_eq!((capped.column_cap(), (capped.rate_hz() * 10.0).round()), (Some(156), 15.0));
    assert_warns(&capped.warnings, "\"LimitPoints\": false");
}

#[test]
fn the_ray_cap_applies_to_a_slice_of_102_ms() {
    assert_warns(&parse_lidar(json!({ "PointsPerSecond": 1_000_000 })).warnings, "102000 rays");
    assert_eq!(parse_lidar(json!({ "PointsPerSecond": 980_000 })).warnings, [""; 0]);
}

#[test]
fn a_spawn_position_that_lacks_an_axis_is_ignored_with_a_warning() {
    let mut document = make_settings(json!({}));
    for (key, value) in [("X", 4), ("Z", -2), ("Yaw", 90)] {
        document["Vehicles"]["Drone1"][key] = value.into();
    }
    let partial = parse(&document);
    let spawn = partial.vehicles[0].spawn;
    assert_eq!((spawn.xyz_m, spawn.roll_pitch_yaw_deg.z), (DVec3::ZERO, 90.0));
    assert_warns(&partial.warnings, "position of Vehicles.Drone1, because it lacks Y:");

    document["Vehicles"]["Drone1"]["Y"] = 0.into();
    let complete = parse(&document);
    assert_eq!((complete.vehicles[0].spawn.xyz_m, complete.warnings), (DVec3::new(4.0, 0.0, -2.0), vec![]));
    assert_eq!(parse_lidar(json!({ "X": 1 })).mount.xyz_m, DVec3::X, "a mount's axes are independent");
}

#[test]
fn only_multirotors_without_default_sensors_have_an_implicit_imu() {
    let imu = json!({ "SensorType": 2, "Enabled": true });
    for (document, expected) in [
        (json!({ "SimMode": "Multirotor" }), Some("imu")),
        (json!({ "SimMode": "Multirotor", "DefaultSensors": { "L": make_enabled_lidar() } }), None),
        (json!({ "SimMode": "Car" }), None),
        (json!({ "SimMode": "Car", "DefaultSensors": { "b": imu, "A": imu } }), Some("A")),
    ] {
        let settings = parse(&document);
        assert_eq!(settings.vehicles[0].imu_name.as_deref(), expected, "{document}");
        assert_eq!(settings.describe_runtime_vehicle("New").imu_name.as_deref(), expected, "{document}");
    }
}

#[test]
fn a_runtime_vehicle_has_the_default_sensors_even_if_its_name_is_declared() {
    let declared = json!({
        "VehicleType": "PhysXCar", "AutoCreate": false, "X": 1, "Y": 2, "Z": 0,
        "Sensors": { "Own": make_enabled_lidar() },
    });
    let settings = parse(&json!({
        "SimMode": "Car", "DefaultSensors": { "Shared": make_enabled_lidar() }, "Vehicles": { "Later": declared },
    }));
    let vehicle = settings.describe_runtime_vehicle("Later");
    assert_eq!(
        (&*vehicle.name, &*vehicle.vehicle_type, vehicle.spawn.xyz_m),
        ("Later", "physxcar", DVec3::ZERO)
    );
    assert_matches!(&vehicle.lidars[..], [lidar] if lidar.name == "Shared" && lidar.mount.xyz_m.z == -1.0);
}

#[test]
fn an_ardurover_spawns_in_skid_vehicle_mode() {
    let rover = json!({ "VehicleType": "ArduRover", "Sensors": { "L": make_enabled_lidar() } });
    let settings =
        parse(&json!({ "SettingsVersion": 2, "SimMode": "SkidVehicle", "Vehicles": { "R": rover } }));
    assert_eq!(get_lidar_ids(&settings), ["R.L"]);
}

#[test]
fn a_gpu_lidar_works_on_a_multirotor_and_sweeps_at_its_rotation_rate() {
    let fast = parse_cosys_lidar(json!({ "SensorType": 8, "RotationsPerSecond": 25 }));
    assert_eq!((fast.rate_hz(), fast.warnings), (25.0, vec![]));
    let misleading = parse_cosys_lidar(json!({ "SensorType": 8, "UpdateFrequency": 2 }));
    assert_eq!(misleading.rate_hz(), 10.0);
    assert_warns(&misleading.warnings, "ignores UpdateFrequency (2)");
}

#[test]
fn default_gpu_lidars_are_always_inherited_and_replace_those_of_the_same_name() {
    let make_gpu_lidar = |range_m: u32| json!({ "SensorType": 8, "Enabled": true, "Range": range_m });
    let sensors = json!({ "B": make_gpu_lidar(20), "C": make_gpu_lidar(30) });
    let settings = parse(&json!({
        "SimMode": "Car",
        "DefaultSensors": { "A": make_gpu_lidar(1), "B": make_gpu_lidar(2) },
        "Vehicles": { "V": { "VehicleType": "PhysXCar", "Sensors": sensors } },
    }));
    assert_eq!(Vec::from_iter(settings.lidars().map(|(_, lidar)| lidar.range_m)), [1.0, 2.0, 30.0]);
    assert_warns(&settings.warnings, "Vehicles.V.Sensors.B is silently replaced by DefaultSensors.B");
}

#[test]
fn settings_that_trigger_cosys_defects_produce_warnings() {
    let parse_unlimited = |mut keys: Value| {
        keys["LimitPoints"] = false.into();
        parse_cosys_lidar(keys).warnings
    };
    for (keys, expected) in [
        (json!({ "HorizontalFOVStart": 10 }), "with an empty one"),
        (json!({ "External": true, "ExternalLocal": false }), "from the level's origin"),
        (json!({ "External": true, "Roll": 30 }), "omits Roll (30 degrees)"),
    ] {
        assert_warns(&parse_unlimited(keys), expected);
    }
    for keys in [json!({ "HorizontalFOVStart": -10, "Roll": 30 }), json!({ "External": true, "Pitch": 30 })] {
        assert_eq!(parse_unlimited(keys), [""; 0]);
    }
    assert_eq!(parse_lidar(json!({ "HorizontalFOVStart": 10 })).warnings, [""; 0]);
}

#[test]
fn formula_student_settings_are_identified_and_get_no_other_advice() {
    let sensors = json!({
        "Lidar": { "SensorType": 6, "Enabled": true, "NumberOfLasers": 1, "PointsPerScan": 500 },
        "GSS": { "SensorType": 7, "Enabled": true },
    });
    let mut document = json!({ "SettingsVersion": 1.2, "Vehicles": { "FSCar": { "Sensors": sensors } } });
    let settings = parse(&document);
    assert_eq!((settings.is_formula_student, settings.dialect), (true, Dialect::AirSim));
    assert_matches!(&settings.warnings[..], [warning] if warning.contains("Formula Student"));

    document["Vehicles"]["FSCar"]["VehicleType"] = "SimpleFlight".into();
    assert_warns(&parse(&document).vehicles[0].lidars[0].warnings, "Lidar.NumberOfLasers");
}

#[test]
fn a_span_over_360_degrees_is_a_full_circle_in_sdf_but_wraps_in_airsim() {
    let mut keys = json!({ "HorizontalFOVStart": -360.5, "HorizontalFOVEnd": 0 });
    assert_eq!(parse_lidar(keys.clone()).geometry().field_of_view.span_deg, 0.5);
    keys["Lidarscope"] = json!({ "Columns": 360 });
    assert_eq!(parse_lidar(keys).geometry().field_of_view, Sector::FULL);
}
