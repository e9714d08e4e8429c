//! The casting time, each vehicle type's state timing, and faults that target one lidar.

use std::collections::BTreeSet;
use std::time::Duration;

use lidarscope_airsim::Dialect;
use lidarscope_core::api::simulator::Faults;
use serde_json::{Value, json};

use crate::support::*;

const SPEED_MPS: f64 = 5.0;

/// Returns vehicles `V0`, `V1` and so on above the ground, each with a lidar `L` whose 3,600 rays a revolution all hit.
fn make_harness(vehicle_types: &[&str], faults: Faults) -> Harness {
    let lidar = json!({
        "SensorType": 6, "Enabled": true, "NumberOfChannels": 1, "VerticalFOVUpper": -80, "PointsPerSecond": 36_000,
        "HorizontalFOVEnd": 360, "DataFrame": "SensorLocalFrame", "Z": 0,
    });
    let mut settings =
        json!({ "SimMode": if vehicle_types[0] == "PhysXCar" { "Car" } else { "Multirotor" } });
    for (index, vehicle_type) in vehicle_types.iter().enumerate() {
        settings["Vehicles"][format!("V{index}")] = json!({ "VehicleType": vehicle_type, "X": 0, "Y": 5 * index, "Z": -0.3, "Sensors": { "L": lidar } });
    }
    let mut harness = Harness::new(settings, parse_world(GROUND));
    harness.simulation.set_faults(faults).unwrap();
    harness
}

/// Like `make_harness`, after 3 s of motion to the north. Drones have a constant speed by then.
fn make_moving_harness(vehicle_types: &[&str], faults: Faults) -> Harness {
    let mut harness = make_harness(vehicle_types, faults);
    for (index, &vehicle_type) in vehicle_types.iter().enumerate() {
        let name = format!("V{index}");
        harness.call("enableApiControl", json!([true, name]));
        harness.simulation.handle_request(&match vehicle_type {
            "PhysXCar" => make_request("setCarControls", json!([{ "throttle": 0.4 }, name])),
            _ => make_request("moveByVelocity", json!([SPEED_MPS, 0, 0, 100, 0, {}, name])),
        });
    }
    harness.run(3.0);
    harness
}

fn get_stamps_ms(harness: &Harness, vehicle: &str) -> Vec<u64> {
    harness
        .simulation
        .get_produced_stamps(vehicle, "L")
        .unwrap()
        .iter()
        .map(|nanos| nanos / 1_000_000)
        .collect()
}

fn parse_north_m(pose: &Value) -> f64 {
    pose["position"]["x_val"].as_f64().unwrap()
}

/// Returns the distinct ages of a drone's state, in ms, polled every millisecond for 0.5 s.
fn collect_state_ages_ms(vehicle_types: &[&str], vehicle: &str, faults: Faults) -> BTreeSet<i64> {
    let mut harness = make_moving_harness(vehicle_types, Faults::default());
    let get_offset_m = |harness: &mut Harness| {
        let state = harness.call("getMultirotorState", json!([vehicle]));
        SPEED_MPS * state["timestamp"].as_f64().unwrap() / 1e9 - parse_north_m(&state["kinematics_estimated"])
    };
    let exact_offset_m = get_offset_m(&mut harness);
    harness.simulation.set_faults(faults).unwrap();
    (0..500)
        .map(|_| {
            harness.run(0.001);
            ((get_offset_m(&mut harness) - exact_offset_m) / SPEED_MPS * 1e3).round() as i64
        })
        .collect()
}

#[test]
fn on_a_wall_clock_the_head_does_not_rotate_while_rays_are_cast() {
    for (vehicle_type, expected_stamps_ms, expected_rays) in
        [("PhysXCar", [130, 230, 330], 2520), ("PX4Multirotor", [132, 234, 336], 2592)]
    {
        let mut harness = make_harness(&[vehicle_type], Faults { cast_time_ms: 30, ..Faults::default() });
        assert_eq!(harness.get_slice_after(0.125)["time_stamp"], 0);
        let points = parse_points(&harness.get_slice_after(0.225));
        assert_eq!((get_stamps_ms(&harness, "V0"), points.len()), (expected_stamps_ms.into(), expected_rays));
        let [first_deg, last_deg] =
            [points[0], points[expected_rays - 1]].map(|point| point.y.atan2(point.x).to_degrees());
        assert_close((last_deg - first_deg).rem_euclid(360.0), (expected_rays - 1) as f64 / 10.0, 0.01);
    }
}

#[test]
fn on_a_wall_clock_the_lidars_pose_is_older_than_its_stamp_by_the_casting_time() {
    let mut harness =
        make_moving_harness(&["PX4Multirotor"], Faults { cast_time_ms: 30, ..Faults::default() });
    let slice = harness.get_slice_after(0.0);
    let state = harness.call("getMultirotorState", json!([""]));
    let stamp_age_s = (state["timestamp"].as_f64().unwrap() - slice["time_stamp"].as_f64().unwrap()) / 1e9;
    let pose_age_s =
        (parse_north_m(&state["kinematics_estimated"]) - parse_north_m(&slice["pose"])) / SPEED_MPS;
    assert_close(pose_age_s - stamp_age_s, 0.03, 1e-5);
}

#[test]
fn a_stepped_clock_stops_while_rays_are_cast() {
    let mut harness = make_harness(&["SimpleFlight"], Faults { cast_time_ms: 30, ..Faults::default() });
    assert_eq!(harness.get_slice_after(0.131)["time_stamp"], 0);
    assert_eq!(harness.simulation.now_nanos(), 102_000_000);
    assert_eq!(parse_points(&harness.get_slice_after(0.133)).len(), 3672);
    assert_eq!(get_stamps_ms(&harness, "V0"), [102, 204]);
}

#[test]
fn lidars_cast_in_turn_and_none_is_starved() {
    let mut harness = make_harness(&["PhysXCar"; 3], Faults { cast_time_ms: 60, ..Faults::default() });
    harness.run(0.46);
    assert_eq!(
        ["V0", "V1", "V2"].map(|name| get_stamps_ms(&harness, name)),
        [[160, 340], [220, 400], [280, 460]]
    );
}

#[test]
fn casting_ends_during_a_pause_and_is_abandoned_by_a_reset() {
    for vehicle_type in ["SimpleFlight", "PhysXCar"] {
        let mut harness = make_harness(&[vehicle_type], Faults { cast_time_ms: 30, ..Faults::default() });
        harness.run(0.11);
        harness.call("simPause", json!([true]));
        assert!(!parse_points(&harness.get_slice_after(0.05)).is_empty(), "{vehicle_type}");
        harness.call("simPause", json!([false]));
        harness.run(0.11);
        harness.call("reset", json!([]));
        assert!(parse_points(&harness.get_slice_after(0.05)).is_empty(), "{vehicle_type}");
        assert!(!parse_points(&harness.get_slice_after(0.1)).is_empty(), "{vehicle_type}");
    }
}

#[test]
fn with_a_casting_time_some_cosys_updates_finish_no_sweep() {
    let settings = make_settings("Car", json!({ "LimitPoints": false }));
    let mut harness = Harness::with_dialect(Dialect::Cosys, settings, parse_world(GROUND));
    harness.simulation.set_faults(Faults { cast_time_ms: 20, ..Faults::default() }).unwrap();
    harness.run(2.05);
    assert_eq!(get_stamps_ms(&harness, "V"), [1120, 1320, 1420, 1520, 1620, 1820, 1920, 2020]);
}

#[test]
fn a_drones_state_is_as_old_as_its_type_makes_it_only_with_vehicle_timing() {
    let simple_flight = ["SimpleFlight"; 2];
    for (vehicle_types, vehicle, expected_ages_ms) in [
        (&simple_flight[..], "V0", BTreeSet::from([0])),
        (&simple_flight[..], "V1", BTreeSet::from([0, 3])),
        (&["PX4Multirotor"][..], "V0", (0..=33).step_by(3).collect()),
    ] {
        let faults = Faults { vehicle_timing: true, ..Faults::default() };
        assert_eq!(
            collect_state_ages_ms(vehicle_types, vehicle, faults),
            expected_ages_ms,
            "{vehicle_types:?}"
        );
        assert_eq!(collect_state_ages_ms(vehicle_types, vehicle, Faults::default()), BTreeSet::from([0]));
    }
}

#[test]
fn with_vehicle_timing_an_arducopter_reports_an_identity_pose_but_true_ground_truth() {
    let mut harness =
        make_moving_harness(&["ArduCopter"], Faults { vehicle_timing: true, ..Faults::default() });
    let estimate = &harness.call("getMultirotorState", json!([""]))["kinematics_estimated"];
    assert_eq!((parse_north_m(estimate), &estimate["orientation"]["w_val"]), (0.0, &json!(1.0)));
    assert!(parse_north_m(&harness.call("simGetGroundTruthKinematics", json!([""]))) > 10.0);
}

#[test]
fn with_vehicle_timing_a_cars_state_is_a_frame_old_and_casting_lengthens_the_frame() {
    let mut exact = make_moving_harness(&["PhysXCar"], Faults::default());
    let mut late = make_moving_harness(
        &["PhysXCar"],
        Faults { vehicle_timing: true, cast_time_ms: 30, ..Faults::default() },
    );
    let (mut true_states, mut ages_ms) = (Vec::new(), BTreeSet::new());
    for step in 0..40 {
        exact.run(0.01);
        late.run(0.01);
        true_states.push(exact.call("getCarState", json!([""])));
        let state = late.call("getCarState", json!([""]));
        if step >= 10 {
            let key = "kinematics_estimated";
            let source = true_states.iter().find(|true_state| true_state[key] == state[key]).unwrap();
            ages_ms.insert(
                (state["timestamp"].as_u64().unwrap() - source["timestamp"].as_u64().unwrap()) / 1_000_000,
            );
        }
    }
    assert_eq!(ages_ms, BTreeSet::from([10, 30]));
}

#[test]
fn a_fault_that_targets_one_lidar_leaves_the_others_unaffected() {
    let targeted = Faults { lidar: Some("V1.L".into()), ..Faults::default() };
    for (faults, stall_s, expected_ms) in [
        (Faults { frame_rate_hz: Some(5.0), ..targeted.clone() }, 0.0, vec![200, 400]),
        (Faults { cast_time_ms: 20, ..targeted.clone() }, 0.0, vec![120, 220, 320]),
        (targeted, 0.35, vec![350]),
    ] {
        let mut harness = make_harness(&["PhysXCar"; 2], faults);
        harness.simulation.stall(stall_s).unwrap();
        harness.run(0.4);
        assert_eq!(
            ["V0", "V1"].map(|name| get_stamps_ms(&harness, name)),
            [vec![100, 200, 300, 400], expected_ms]
        );
    }
}

#[test]
fn a_targeted_link_delay_applies_only_to_that_lidars_clouds() {
    let requests = [
        ("getLidarData", json!(["", "V1"])),
        ("getLidarData", json!(["L", "V0"])),
        ("getImuData", json!(["", "V1"])),
    ]
    .map(|(method, arguments)| make_request(method, arguments));
    for (lidar, expected_ms) in [(None, [300; 3]), (Some("V1.L".into()), [300, 0, 0])] {
        let harness =
            make_harness(&["SimpleFlight"; 2], Faults { link_delay_ms: 300, lidar, ..Faults::default() });
        let delays = requests.each_ref().map(|request| harness.simulation.get_link_delay(request));
        assert_eq!(delays, expected_ms.map(Duration::from_millis));
    }
}

#[test]
fn invalid_faults_are_rejected_and_change_nothing() {
    let mut harness = make_harness(&["SimpleFlight"], Faults::default());
    for (faults, expected) in [
        (Faults { lidar: Some("L".into()), ..Faults::default() }, r#"is "L", but must be one of ["V0.L"]"#),
        (Faults { cast_time_ms: 1001, ..Faults::default() }, "the casting time in ms is 1001"),
    ] {
        let error = harness.simulation.set_faults(faults).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert_eq!(harness.simulation.faults(), &Faults::default());
    }
}
