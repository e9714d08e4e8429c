//! AirSim's and Cosys's lidar rules. A car's clock ticks in 10 ms, so its slices are exactly 0.1 s long.

use std::collections::BTreeSet;

use glam::DVec3;
use lidarscope_airsim::Dialect;
use lidarscope_airsim::settings::{Settings, SettingsOverrides};
use lidarscope_core::api::simulator::Faults;
use lidarscope_core::lidar_geometry::Sector;
use serde_json::{Value, json};

use crate::support::*;

/// A closed box, so that every ray hits.
fn make_enclosure() -> lidarscope_sim::world::World {
    let sides = [
        ("0 0 20", "40 40 1"),
        ("20 0 10", "1 40 21"),
        ("-20 0 10", "1 40 21"),
        ("0 20 10", "40 1 21"),
        ("0 -20 10", "40 1 21"),
    ];
    let side = |(at, size): &(&str, &str)| {
        format_static_model(at, &format!("{at} 0 0 0"), &format!("<box><size>{size}</size></box>"), "")
    };
    parse_world(&format!("{GROUND}{}", sides.iter().map(side).collect::<String>()))
}

fn make_car_harness(mut keys: Value) -> Harness {
    keys["DataFrame"] = "SensorLocalFrame".into();
    Harness::new(make_settings("Car", keys), make_enclosure())
}

/// Returns the azimuths, clockwise from above, in hundredths of a degree.
fn collect_azimuths(points: &[DVec3]) -> BTreeSet<i64> {
    points.iter().map(|p| ((p.y.atan2(p.x).to_degrees() * 100.0).round() as i64).rem_euclid(36_000)).collect()
}

fn elevation_deg(point: DVec3) -> f64 {
    (-point.z / point.length()).asin().to_degrees()
}

#[test]
fn five_revolutions_a_second_give_half_a_revolution_per_slice() {
    let mut harness = make_car_harness(
        json!({ "NumberOfChannels": 32, "PointsPerSecond": 40_000, "RotationsPerSecond": 5, "HorizontalFOVEnd": 360 }),
    );
    let [first, second] = [(); 2].map(|()| parse_points(&harness.get_slice_after(0.1)));
    assert_eq!((first.len(), second.len()), (4000, 4000));
    assert_eq!(collect_azimuths(&first), (0..125).map(|ray| ray * 144).collect());
    assert_eq!(collect_azimuths(&second), (125..250).map(|ray| ray * 144).collect());
}

#[test]
fn twenty_revolutions_a_second_cover_every_azimuth_twice() {
    let mut harness = make_car_harness(
        json!({ "PointsPerSecond": 288_000, "RotationsPerSecond": 20, "HorizontalFOVStart": 0, "HorizontalFOVEnd": 0 }),
    );
    let points = parse_points(&harness.get_slice_after(0.1));
    assert_eq!((points.len(), collect_azimuths(&points).len()), (28_800, 900));
}

#[test]
fn a_slice_outside_the_field_of_view_is_empty() {
    let mut harness = make_car_harness(
        json!({ "RotationsPerSecond": 1, "HorizontalFOVStart": -20, "HorizontalFOVEnd": 20 }),
    );
    let has_points: Vec<_> =
        (0..10).map(|_| !parse_points(&harness.get_slice_after(0.1)).is_empty()).collect();
    assert_eq!(has_points, [true, false, false, false, false, false, false, false, false, true]);
}

#[test]
fn swapped_limits_reverse_the_channels_and_a_huge_range_works() {
    let mut harness = make_car_harness(json!({
        "NumberOfChannels": 64, "PointsPerSecond": 10_000, "Range": 2e8,
        "VerticalFOVUpper": -45, "VerticalFOVLower": 45, "HorizontalFOVStart": -45, "HorizontalFOVEnd": 45,
    }));
    let points = parse_points(&harness.get_slice_after(0.1));
    assert_eq!(collect_azimuths(&points), [0, 2250, 4500, 31_500, 33_750].into());
    assert_eq!(points.len(), 5 * 64);
    points[..5].iter().for_each(|&point| assert_close(elevation_deg(point), -45.0, 1e-3));
    assert_close(elevation_deg(points[319]), 45.0, 1e-3);
}

#[test]
fn one_channel_uses_the_upper_limit() {
    let mut harness = make_car_harness(
        json!({ "NumberOfChannels": 1, "VerticalFOVUpper": 7, "VerticalFOVLower": -30, "PointsPerSecond": 1000 }),
    );
    let points = parse_points(&harness.get_slice_after(0.1));
    assert_eq!(points.len(), 100);
    points.iter().for_each(|&point| assert_close(elevation_deg(point), 7.0, 1e-3));
}

#[test]
fn the_ray_cap_limits_a_slice_unless_it_is_raised() {
    for (cap, expected) in [(json!({}), 100_000), (json!({ "RayCap": 1e6 }), 160_000)] {
        let mut harness = make_car_harness(
            json!({ "PointsPerSecond": 1_600_000, "HorizontalFOVEnd": 360, "Lidarscope": cap }),
        );
        assert_eq!(parse_points(&harness.get_slice_after(0.1)).len(), expected);
    }
}

#[test]
fn a_drone_gives_a_slice_every_102_ms_and_reading_does_not_consume_it() {
    let mut harness = Harness::new(make_settings("Multirotor", json!({})), load_room());
    assert_eq!(harness.get_slice_after(0.05)["time_stamp"], 0);
    let slice = harness.get_slice_after(0.3);
    assert_eq!(slice, harness.get_slice_after(0.01));
    assert_eq!(
        harness.simulation.get_produced_stamps("V", "L").unwrap(),
        [102_000_000, 204_000_000, 306_000_000]
    );
}

#[test]
fn inertial_points_are_given_from_the_spawn_point_and_local_ones_from_the_sensor() {
    // One horizontal ray, from a drone that faces east, 2 m east of the room's centre.
    for (frame, expected) in
        [("VehicleInertialFrame", [0.0, 4.0, -0.5]), ("SensorLocalFrame", [3.5, 0.0, 0.0])]
    {
        let keys = json!({ "NumberOfChannels": 1, "VerticalFOVUpper": 0, "PointsPerSecond": 10, "X": 0.5, "Z": -0.5, "DataFrame": frame });
        let mut settings = make_settings("Multirotor", keys);
        for (key, value) in [("X", 0), ("Y", 2), ("Z", -1), ("Yaw", 90)] {
            settings["Vehicles"]["V"][key] = value.into();
        }
        let slice = Harness::new(settings, load_room()).get_slice_after(0.11);
        assert_near(parse_points(&slice)[0], expected, 1e-5);
        assert_near(parse_vector(&slice["pose"]["position"]), [0.0, 0.5, -0.5], 1e-6);
    }
}

#[test]
fn a_lidar_sees_other_vehicles_but_not_its_own() {
    let mut settings = make_settings(
        "Multirotor",
        json!({ "NumberOfChannels": 1, "VerticalFOVUpper": 0, "PointsPerSecond": 10 }),
    );
    settings["Vehicles"]["W"] = json!({ "VehicleType": "SimpleFlight", "X": 2, "Y": 0, "Z": 0 });
    let slice = Harness::new(settings, load_room()).get_slice_after(0.11);
    assert_near(parse_points(&slice)[0], [1.7, 0.0, -0.3], 1e-5);
    assert_eq!(slice["segmentation"], json!([lidarscope_sim::world::segmentation_id("W")]));
}

#[test]
fn range_noise_has_the_configured_deviation_and_is_deterministic() {
    let ranges = |noise_m: f64| {
        let slice = make_car_harness(json!({ "Lidarscope": { "RangeNoise": noise_m } })).get_slice_after(0.1);
        parse_points(&slice).iter().map(|point| point.length()).collect::<Vec<_>>()
    };
    let errors: Vec<_> = ranges(0.05).iter().zip(ranges(0.0)).map(|(noisy, exact)| noisy - exact).collect();
    assert_close(
        (errors.iter().map(|error| error * error).sum::<f64>() / errors.len() as f64).sqrt(),
        0.05,
        0.002,
    );
    assert_eq!(ranges(0.05), ranges(0.05));
}

#[test]
fn cosys_splits_a_large_sweep_across_updates_with_motion_distortion() {
    let keys = json!({ "NumberOfChannels": 32, "MeasurementsPerCycle": 1024, "VerticalFOVUpper": 10, "VerticalFOVLower": -60 });
    let mut harness =
        Harness::with_dialect(Dialect::Cosys, make_settings("Multirotor", keys), parse_world(GROUND));
    harness.call("enableApiControl", json!([true, ""]));
    let _climb = harness.start_call("moveByVelocity", json!([0, 0, -5, 100, 0, {}, ""]));
    assert_eq!(harness.get_slice_after(1.5)["time_stamp"], 0);

    let sweep = harness.get_slice_after(0.3);
    let points = parse_points(&sweep);
    assert_eq!(points.len(), 32 * 1024);
    assert_eq!((points[0], &sweep["groundtruth"][0]), (DVec3::ZERO, &json!("out_of_range")));
    assert_eq!(sweep["groundtruth"][31], "ground_plane");
    assert_eq!(parse_vector(&sweep["pose"]["position"]), DVec3::ZERO);
    // The lowest channel gives the height at each update: a step of 0.51 m after every 156 columns.
    let height_m = |column: usize| points[column * 32 + 31].z;
    assert_close(height_m(155), height_m(0), 1e-4);
    assert_close(height_m(156) - height_m(155), 0.51, 1e-3);
    assert_close(height_m(1023) - height_m(0), 6.0 * 0.51, 1e-3);

    harness.run(19.2);
    assert_close(harness.simulation.get_produced_stamps("V", "L").unwrap().len() as f64 / 20.0, 1.5, 0.06);
}

fn get_gaps_ms(harness: &Harness) -> Vec<u64> {
    harness
        .simulation
        .get_produced_stamps("V", "L")
        .unwrap()
        .windows(2)
        .map(|pair| (pair[1] - pair[0]) / 1_000_000)
        .collect()
}

#[test]
fn a_low_frame_rate_and_a_stall_leave_gaps_between_stamps() {
    let mut harness = make_car_harness(json!({}));
    harness.run(0.2);
    harness.simulation.stall(0.5).unwrap();
    harness.run(0.6);
    harness.simulation.set_faults(Faults { frame_rate_hz: Some(5.0), ..Faults::default() }).unwrap();
    harness.run(0.4);
    assert_eq!(get_gaps_ms(&harness), [100, 500, 100, 200, 200]);
}

#[test]
fn a_pause_stops_a_drones_clock_but_not_a_cars() {
    for (mode, expected_ms) in [("Multirotor", 102), ("Car", 5100)] {
        let mut harness = Harness::new(make_settings(mode, json!({})), load_room());
        harness.run(0.12);
        harness.call("simPause", json!([true]));
        harness.run(5.0);
        harness.call("simPause", json!([false]));
        harness.run(0.12);
        assert_eq!(get_gaps_ms(&harness), [expected_ms], "{mode}");
    }
}

#[test]
fn a_reset_gives_an_empty_slice_with_a_new_stamp() {
    let mut harness = make_car_harness(json!({}));
    harness.run(0.13);
    harness.call("reset", json!([]));
    let slice = harness.get_slice_after(0.0);
    assert_eq!((&slice["time_stamp"], parse_points(&slice).len()), (&json!(130_000_000), 0));
}

#[test]
fn an_edit_shows_in_the_settings_text_and_in_the_next_slice() {
    let inherited = json!({ "SimMode": "Car", "DefaultSensors": { "A": { "SensorType": 6, "Enabled": true, "HorizontalFOVEnd": 360 } } });
    let mut harness = Harness::new(inherited, make_enclosure());
    let keys = json!({ "PointsPerSecond": 3200 });
    harness.simulation.edit_lidar("PhysXCar", "B", keys.as_object().unwrap()).unwrap();
    harness.run(0.1);
    let counts =
        ["A", "B"].map(|lidar| parse_points(&harness.call("getLidarData", json!([lidar, ""]))).len());
    assert_eq!(counts, [10_000, 320]);
    let text: Value =
        serde_json::from_str(harness.call("getSettingsString", json!([])).as_str().unwrap()).unwrap();
    assert_eq!(text["Vehicles"]["PhysXCar"]["Sensors"]["B"]["PointsPerSecond"], 3200);

    for (keys, cause) in [
        (json!({ "Channels": 1 }), "no key \"Channels\""),
        (json!({ "NumberOfChannels": -1 }), "NumberOfChannels is -1"),
    ] {
        let error = harness.simulation.edit_lidar("PhysXCar", "A", keys.as_object().unwrap()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(parse_points(&harness.get_slice_after(0.1)).len(), 10_000);
}

/// The ranges and intensities of a sensor at the origin whose one ray points east.
fn read_sdf_sensor(kind: &str, range_min_m: f64, housing: &str, others: &str) -> Vec<(f64, f64)> {
    let sensor = format!(
        "<model name='M'><static>1</static><link name='l'>{housing}<sensor name='S' type='{kind}'><ray><scan><horizontal>\
         <samples>1</samples></horizontal></scan><range><min>{range_min_m}</min><max>10</max></range></ray></sensor></link></model>"
    );
    let mut harness = Harness::new(
        json!({ "Vehicles": { "V": { "VehicleType": "SimpleFlight", "X": 50, "Y": 0, "Z": 0 } } }),
        parse_world(&(sensor + others)),
    );
    harness.run(0.11);
    let slice = harness.call("getLidarData", json!(["S", "M"]));
    let intensities = slice["intensity"].as_array().unwrap().iter().map(|value| value.as_f64().unwrap());
    parse_points(&slice).iter().map(|point| (point.x * 1e4).round() / 1e4).zip(intensities).collect()
}

#[test]
fn an_sdf_lidar_ignores_bitmasks_and_reports_laser_retro() {
    let extra = "<laser_retro>123.5</laser_retro><surface><contact><collide_bitmask>0</collide_bitmask></contact></surface>";
    assert_eq!(
        read_sdf_sensor("ray", 0.1, "", &format_static_model("a", "3.033 0 0 0 0 0", CUBE, extra)),
        [(2.533, 123.5)]
    );
}

#[test]
fn a_hit_below_the_minimum_range_blocks_the_ray_unless_it_is_the_sensors_model() {
    let (near, far) = (
        format_static_model("near", "1 0 0 0 0 0", CUBE, ""),
        format_static_model("far", "5 0 0 0 0 0", CUBE, ""),
    );
    let housing = format!("<collision name='c'><geometry>{CUBE}</geometry></collision>");
    assert_eq!(read_sdf_sensor("ray", 2.0, "", &(near + &far)), []);
    assert_eq!(read_sdf_sensor("ray", 2.0, &housing, &far), [(4.5, 0.0)]);
    assert_eq!(read_sdf_sensor("ray", 0.1, &housing, &far), [(0.5, 0.0)]);
}

#[test]
fn a_gpu_lidar_sees_visuals_with_the_collisions_laser_retro() {
    let model = format!(
        "<model name='a'><static>1</static><pose>4 0 0 0 0 0</pose><link name='l'>\
         <collision name='c'><geometry>{CUBE}</geometry><laser_retro>127</laser_retro></collision>\
         <visual name='v'><geometry><sphere><radius>2</radius></sphere></geometry></visual></link></model>"
    );
    assert_eq!(read_sdf_sensor("gpu_lidar", 0.1, "", &model), [(2.0, 127.0)]);
    assert_eq!(read_sdf_sensor("lidar", 0.1, "", &model), [(3.5, 127.0)]);
}

#[test]
fn an_sdf_lidar_from_0_to_6_2832_is_a_full_circle() {
    let model = "<model name='M'><static>1</static><link name='l'><sensor name='S' type='ray'><ray><scan><horizontal>\
                 <min_angle>0</min_angle><max_angle>6.2832</max_angle></horizontal></scan></ray></sensor></link></model>";
    let text = Harness::new(json!({}), parse_world(model)).call("getSettingsString", json!([]));
    let settings = Settings::parse(text.as_str().unwrap().as_bytes(), SettingsOverrides::default()).unwrap();
    assert_eq!(settings.lidars().next().unwrap().1.geometry().field_of_view, Sector::FULL);
}

#[test]
fn an_external_cosys_lidar_reports_its_pose_from_the_spawn_point_without_roll() {
    let mut settings =
        make_settings("Car", json!({ "External": true, "X": 3, "Z": -2, "Roll": 30, "Yaw": 90 }));
    for (axis, value) in [("X", 1), ("Y", 0), ("Z", 0)] {
        settings["Vehicles"]["V"][axis] = value.into();
    }
    let pose = &Harness::with_dialect(Dialect::Cosys, settings, load_room()).get_slice_after(1.5)["pose"];
    assert_near(parse_vector(&pose["position"]), [2.0, 0.0, -2.0], 1e-6);
    assert_near(parse_quaternion(&pose["orientation"]).to_scaled_axis(), DVec3::Z * 90f64.to_radians(), 1e-6);
}
