//! Flying and driving, through AirSim's calls. Positions are north, east, down.

use glam::DVec3;
use lidarscope_airsim::settings::{Settings, SettingsOverrides};
use lidarscope_core::api::simulator::ControlInput;
use lidarscope_sim::builtin::BUILTIN_WORLDS;
use lidarscope_sim::{DEMO_SETTINGS, Setup, Simulation};
use serde_json::{Value, json};

use crate::support::*;

const NO_TIMEOUT_S: f64 = 3e38;

fn make_controlled_harness(mode: &str, world: lidarscope_sim::world::World) -> Harness {
    let mut harness = Harness::new(json!({ "SimMode": mode }), world);
    harness.call("enableApiControl", json!([true, ""]));
    harness
}

fn make_move_arguments([x, y, z]: [f64; 3], speed_mps: f64, timeout_s: f64) -> Value {
    json!([x, y, z, speed_mps, timeout_s, 0, {}, -1, 1, ""])
}

fn make_pose([x, y, z]: [f64; 3]) -> Value {
    json!({ "position": { "x_val": x, "y_val": y, "z_val": z } })
}

fn get_yaw_deg(harness: &mut Harness) -> f64 {
    let orientation = &harness.call("simGetVehiclePose", json!([""]))["orientation"];
    2.0 * (orientation["z_val"].as_f64().unwrap() / orientation["w_val"].as_f64().unwrap())
        .atan()
        .to_degrees()
}

#[test]
fn a_drone_takes_off_two_metres_in_four_seconds_and_lands_again() {
    let mut harness = make_controlled_harness("Multirotor", parse_world(GROUND));
    let landed_state =
        |harness: &mut Harness| harness.call("getMultirotorState", json!([""]))["landed_state"].clone();
    assert_eq!(landed_state(&mut harness), 0);
    assert_eq!(harness.call("takeoff", json!([20, ""])), true);
    assert_close(harness.simulation.run_seconds(), 4.0, 0.15);
    assert_near(harness.get_position(), [0.0, 0.0, -2.3], 0.02);
    assert_eq!(landed_state(&mut harness), 1);
    assert_near(
        parse_vector(&harness.call("getImuData", json!(["", ""]))["linear_acceleration"]),
        [0.0, 0.0, -9.8],
        1e-6,
    );
    assert_eq!(harness.call("land", json!([60, ""])), true);
    assert_near(harness.get_position(), [0.0, 0.0, -0.3], 1e-3);
    assert_eq!(landed_state(&mut harness), 0);
}

#[test]
fn a_path_is_followed_through_its_corners_at_any_speed() {
    let corners =
        [[0.0, 0.0, -5.0], [30.0, 0.0, -5.0], [30.0, 3.0, -5.0], [60.0, 20.0, -9.0], [0.0, 0.0, -5.0]];
    for speed_mps in [1.0, 5.0, 30.0] {
        let mut harness = make_controlled_harness("Multirotor", parse_world(GROUND));
        let points = corners.map(|corner| make_pose(corner)["position"].clone());
        let pending = harness.start_call(
            "moveOnPath",
            json!([points, speed_mps, NO_TIMEOUT_S, 1, { "is_rate": false }, -1, 1, ""]),
        );
        let mut nearest_m = [f64::MAX; 5];
        let reply = loop {
            harness.run(0.02);
            let position = harness.get_position();
            nearest_m
                .iter_mut()
                .zip(corners)
                .for_each(|(nearest_m, corner)| *nearest_m = nearest_m.min(position.distance(corner.into())));
            let Some(reply) = pending.poll() else { continue };
            break reply;
        };
        assert_eq!(decode_reply(&reply), Ok(json!(true)));
        assert!(nearest_m.iter().all(|&nearest_m| nearest_m < 0.2), "{nearest_m:?} at {speed_mps} m/s");
        assert_near(harness.get_position(), corners[4], 0.03);
        assert_close(get_yaw_deg(&mut harness), (-20.0f64).atan2(-60.0).to_degrees(), 5.0);
    }
}

#[test]
fn velocities_heights_and_headings_are_in_airsims_axes() {
    let mut harness = make_controlled_harness("Multirotor", parse_world(GROUND));
    assert_eq!(harness.call("moveToZ", json!([-5, 2, NO_TIMEOUT_S, {}, -1, 1, ""])), true);
    assert_eq!(harness.call("rotateToYaw", json!([90, NO_TIMEOUT_S, 5, ""])), true);
    assert_close(get_yaw_deg(&mut harness), 90.0, 1e-3);
    for (method, expected) in
        [("moveByVelocity", [2.0, 4.0, -7.0]), ("moveByVelocityBodyFrame", [-2.0, 6.0, -9.0])]
    {
        assert_eq!(harness.call(method, json!([1, 2, -1, 2, 0, {}, ""])), true);
        harness.call("hover", json!([""]));
        assert_near(harness.get_position(), expected, 0.05);
    }
    assert_eq!(
        harness.call("moveByVelocityZ", json!([0, 0, -6, 4, 0, { "is_rate": true, "yaw_or_rate": -10 }, ""])),
        true
    );
    assert_near([harness.get_position().z, get_yaw_deg(&mut harness), 0.0], [-6.0, 50.0, 0.0], 0.05);
}

#[test]
fn a_move_that_is_cancelled_replaced_timed_out_or_not_allowed_returns_false() {
    let mut harness = make_controlled_harness("Multirotor", parse_world(GROUND));
    let far = make_move_arguments([500.0, 0.0, -5.0], 5.0, NO_TIMEOUT_S);
    for (method, arguments) in [("cancelLastTask", json!([""])), ("hover", json!([""])), ("reset", json!([]))]
    {
        let pending = harness.start_call("moveToPosition", far.clone());
        harness.run(1.0);
        assert!(pending.poll().is_none());
        assert!(
            harness
                .try_call("takeoff", json!([20, ""]))
                .unwrap_err()
                .contains("already moving with velocity 5.0")
        );
        harness.call(method, arguments);
        assert_eq!(decode_reply(&pending.poll().unwrap()), Ok(json!(false)), "{method}");
    }
    assert_eq!(harness.call("moveToPosition", far), false, "a reset ends API control");
    assert_near(harness.get_position(), [0.0, 0.0, -0.3], 1e-6);
    harness.call("enableApiControl", json!([true, ""]));
    assert_eq!(harness.call("moveToPosition", make_move_arguments([500.0, 0.0, -5.0], 5.0, 1.0)), false);
}

#[test]
fn a_wall_stops_a_drone_and_reading_the_collision_clears_it() {
    let mut harness = make_controlled_harness("Multirotor", load_room());
    harness.call("moveToZ", json!([-1, 1, NO_TIMEOUT_S, {}, -1, 1, ""]));
    assert_eq!(
        harness.call("moveToPosition", make_move_arguments([50.0, 0.0, -1.0], 20.0, NO_TIMEOUT_S)),
        false
    );
    assert_near(harness.get_position(), [3.7, 0.0, -1.0], 0.01);
    let collision = harness.call("simGetCollisionInfo", json!([""]));
    assert_eq!((&collision["has_collided"], &collision["object_name"]), (&json!(true), &json!("walls")));
    assert_near(parse_vector(&collision["normal"]), [-1.0, 0.0, 0.0], 1e-6);
    assert_eq!(harness.call("simGetCollisionInfo", json!([""]))["has_collided"], false);
}

#[test]
fn set_pose_passes_walls_only_with_ignore_collision_and_a_disarmed_drone_falls() {
    let mut harness = make_controlled_harness("Multirotor", load_room());
    harness.call("simSetVehiclePose", json!([make_pose([0.0, 20.0, -0.3]), false, ""]));
    assert_near(harness.get_position(), [0.0, 5.7, -0.3], 1e-3);
    harness.call("simSetVehiclePose", json!([make_pose([0.0, 20.0, -9.0]), true, ""]));
    harness.run(1.0);
    assert_near(harness.get_position(), [0.0, 20.0, -9.0], 1e-6);
    harness.call("armDisarm", json!([false, ""]));
    harness.run(2.0);
    assert_near(harness.get_position(), [0.0, 20.0, -0.3], 1e-3);
}

#[test]
fn a_vehicle_that_would_spawn_inside_an_obstacle_spawns_above_it() {
    let mut harness = make_controlled_harness(
        "Multirotor",
        parse_world(&format_static_model("block", "0 0 0.5 0 0 0", CUBE, "")),
    );
    assert_near(harness.get_position(), [0.0, 0.0, -1.325], 0.03);
}

#[test]
fn a_car_drives_steers_right_brakes_and_reverses() {
    let mut harness = make_controlled_harness("Car", parse_world(GROUND));
    let mut drive = |controls: Value, seconds| {
        harness.call("setCarControls", json!([controls, ""]));
        harness.run(seconds);
        let state = harness.call("getCarState", json!([""]));
        (
            state["speed"].as_f64().unwrap(),
            parse_vector(&state["kinematics_estimated"]["position"]),
            state["gear"].clone(),
        )
    };
    let (speed_mps, straight, gear) = drive(json!({ "throttle": 1 }), 2.0);
    assert_close(speed_mps, 32.0 * (1.0 - (-0.3f64).exp()), 0.02);
    assert!(straight.x > 8.0 && straight.y.abs() < 1e-6 && gear == 2, "{straight} in gear {gear}");
    assert!(drive(json!({ "steering": 0.5 }), 1.0).1.y > 2.0);
    assert_eq!(drive(json!({ "brake": 1 }), 1.5).0, 0.0);
    let (speed_mps, _, gear) =
        drive(json!({ "throttle": 0.5, "is_manual_gear": true, "manual_gear": -1 }), 1.0);
    assert!(speed_mps < -2.0 && gear == -1);
}

#[test]
fn a_car_climbs_a_ramp_and_is_stopped_by_a_wall() {
    let ramp = format_static_model("ramp", "0 10 0 0.15 0 0", "<box><size>9 40 0.002</size></box>", "");
    let wall = format_static_model("wall", "0 28.5 0 0 0 0", "<box><size>9 1 20</size></box>", "");
    let mut harness = make_controlled_harness("Car", parse_world(&format!("{GROUND}{ramp}{wall}")));
    harness.call("setCarControls", json!([{ "throttle": 1 }, ""]));
    harness.run(8.0);
    assert_near(harness.get_position(), [26.0, 0.0, -16.0 * 0.15f64.tan() - 0.3], 0.06);
    assert_close(harness.call("getCarState", json!([""]))["speed"].as_f64().unwrap(), 0.0, 0.05);
    assert_eq!(harness.call("simGetCollisionInfo", json!([""]))["object_name"], "wall");
}

#[test]
fn every_tour_is_collision_free_continues_after_a_teleport_and_ends_on_manual_control() {
    for builtin in &BUILTIN_WORLDS {
        let settings = Settings::parse(DEMO_SETTINGS.as_bytes(), SettingsOverrides::default()).unwrap();
        assert!(
            settings.warnings.is_empty() && settings.lidars().all(|(_, lidar)| lidar.warnings.is_empty())
        );
        let setup = Setup { tour: Some(builtin.tour), ..Setup::new(settings, builtin.load()) };
        let mut harness = Harness { simulation: Simulation::new(setup).unwrap() };
        harness.run(25.0);
        let initial_position = harness.get_position();
        harness.simulation.teleport();
        assert_near(harness.get_position(), initial_position * DVec3::new(-1.0, -1.0, 1.0), 1e-5);
        harness.run(50.0);
        assert_close(harness.get_position().with_z(0.0).length(), builtin.tour.radius_m, 0.05);
        assert_eq!(
            harness.call("simGetCollisionInfo", json!([""]))["has_collided"],
            false,
            "{}",
            builtin.name
        );

        harness.simulation.steer("", ControlInput { up: 0.2, ..ControlInput::default() }).unwrap();
        harness.run(1.0);
        let stopped = harness.get_position();
        harness.run(1.0);
        assert!(harness.get_position() == stopped && stopped.z < initial_position.z - 0.1, "{stopped}");
    }
}
