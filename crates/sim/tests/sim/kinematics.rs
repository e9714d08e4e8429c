//! A drone's tilt, and the calls that report a vehicle's motion. Vectors are north, east, down.

use glam::{DQuat, DVec3};
use lidarscope_airsim::Dialect;
use lidarscope_airsim::settings::{Settings, SettingsOverrides};
use lidarscope_sim::builtin::BUILTIN_WORLDS;
use lidarscope_sim::{DEMO_SETTINGS, Setup, Simulation};
use serde_json::json;

use crate::support::*;

fn make_flying_harness() -> Harness {
    let mut harness = Harness::new(json!({ "SimMode": "Multirotor" }), parse_world(""));
    harness.call("enableApiControl", json!([true, ""]));
    harness
}

fn get_orientation(harness: &mut Harness) -> DQuat {
    parse_quaternion(&harness.call("simGetVehiclePose", json!([""]))["orientation"])
}

/// Returns the tilt in degrees, as a horizontal vector that points where the thrust leans.
fn get_tilt_deg(harness: &mut Harness) -> DVec3 {
    let thrust_axis = (get_orientation(harness) * DVec3::NEG_Z).with_z(0.0);
    thrust_axis.normalize_or_zero() * thrust_axis.length().asin().to_degrees()
}

#[test]
fn a_drone_tilts_into_its_acceleration_and_its_speed_and_hovers_level() {
    for direction in [DVec3::X, DVec3::NEG_Y, DVec3::new(0.6, 0.8, 0.0)] {
        let mut harness = make_flying_harness();
        let velocity_mps = direction * 20.0;
        let _move =
            harness.start_call("moveByVelocity", json!([velocity_mps.x, velocity_mps.y, 0, 100, 0, {}, ""]));
        harness.run(2.0);
        assert_near(get_tilt_deg(&mut harness), direction * 30.0, 1e-3);
        harness.run(2.0);
        assert_near(get_tilt_deg(&mut harness), direction * 17.02, 0.01);
        let _hover = harness.start_call("hover", json!([""]));
        harness.run(2.4);
        assert_near(get_tilt_deg(&mut harness), direction * -30.0, 0.01);
        harness.run(1.0);
        assert_near(get_orientation(&mut harness).to_scaled_axis(), DVec3::ZERO, 1e-6);
    }
}

#[test]
fn a_set_attitude_is_kept_until_the_drone_flies() {
    for rotation in [DQuat::from_rotation_y(0.3), DQuat::from_rotation_x(std::f64::consts::PI)] {
        let mut harness = make_flying_harness();
        let orientation = json!({ "w_val": rotation.w, "x_val": rotation.x, "y_val": rotation.y });
        harness.call("simSetVehiclePose", json!([{ "orientation": orientation }, true, ""]));
        harness.run(1.0);
        assert_near(get_orientation(&mut harness) * DVec3::Z, rotation * DVec3::Z, 1e-6);
        harness.call("moveByVelocity", json!([0, 0, -1, 3, 0, {}, ""]));
        assert_near(get_orientation(&mut harness) * DVec3::Z, DVec3::Z, 1e-6);
    }
}

#[test]
fn every_tour_tilts_by_a_few_degrees() {
    for builtin in &BUILTIN_WORLDS {
        let settings = Settings::parse(DEMO_SETTINGS.as_bytes(), SettingsOverrides::default()).unwrap();
        let setup = Setup { tour: Some(builtin.tour), ..Setup::new(settings, builtin.load()) };
        let mut harness = Harness { simulation: Simulation::new(setup).unwrap() };
        for _ in 0..20 {
            harness.run(0.5);
            let tilt_deg = get_tilt_deg(&mut harness).length();
            assert!((1.0..5.0).contains(&tilt_deg), "{tilt_deg} degrees in {}", builtin.name);
        }
    }
}

#[test]
fn ground_truth_rates_and_the_imu_are_the_derivatives_of_the_pose() {
    let drone_command = ("moveByVelocity", json!([6, -3, -1, 100, 0, { "yaw_or_rate": 40 }, ""]));
    let car_command = ("setCarControls", json!([{ "throttle": 1, "steering": 0.4 }, ""]));
    for (mode, step_s, (method, arguments)) in
        [("Multirotor", 0.003, drone_command), ("Car", 0.01, car_command)]
    {
        let settings =
            json!({ "SimMode": mode, "DefaultSensors": { "I": { "SensorType": 2, "Enabled": true } } });
        let mut harness = Harness::new(settings, parse_world(GROUND));
        harness.call("enableApiControl", json!([true, ""]));
        harness.simulation.handle_request(&make_request(method, arguments));
        let mut previous = harness.call("simGetGroundTruthKinematics", json!([""]));
        for _ in 0..400 {
            harness.run(step_s);
            let state = harness.call("simGetGroundTruthKinematics", json!([""]));
            let differentiate = |key| (parse_vector(&state[key]) - parse_vector(&previous[key])) / step_s;
            assert_near(parse_vector(&state["linear_velocity"]), differentiate("position"), 1e-3);
            let acceleration_mps2 = parse_vector(&state["linear_acceleration"]);
            assert_near(acceleration_mps2, differentiate("linear_velocity"), 1e-3);
            let [start, end] = [&previous, &state].map(|state| parse_quaternion(&state["orientation"]));
            let delta = start.inverse() * end;
            let body_rates_radps = (delta * delta.w.signum()).to_scaled_axis() / step_s;
            assert_near(parse_vector(&state["angular_velocity"]), body_rates_radps, 1e-3);

            let imu = harness.call("getImuData", json!(["", ""]));
            assert_eq!(imu["time_stamp"], harness.simulation.now_nanos());
            assert_eq!(imu["angular_velocity"], state["angular_velocity"]);
            assert_near(
                end * parse_vector(&imu["linear_acceleration"]),
                acceleration_mps2 - DVec3::Z * 9.8,
                1e-4,
            );
            previous = state;
        }
        assert!(parse_vector(&previous["linear_velocity"]).length() > 5.0, "{mode}");
    }
}

#[test]
fn each_dialect_answers_the_ground_truth_calls_in_its_own_encoding() {
    let car = json!({ "VehicleType": "PhysXCar", "X": 2, "Y": -1, "Z": -0.5 });
    for dialect in [Dialect::AirSim, Dialect::Colosseum, Dialect::Cosys] {
        let settings = json!({ "SimMode": "Car", "Vehicles": { "b": car, "C": { "VehicleType": "PhysXCar", "X": 9, "Y": 9, "Z": 0 } } });
        let mut harness = Harness::with_dialect(dialect, settings, parse_world(""));
        harness.run(0.1);
        assert_eq!(harness.call("listVehicles", json!([])), json!(["C", "b"]));
        let get_position = |reply: serde_json::Value| match dialect {
            Dialect::Colosseum => serde_json::from_value(reply[0].clone()).unwrap(),
            _ => parse_vector(&reply["position"]),
        };
        let arguments = if dialect == Dialect::Cosys { json!(["b", true]) } else { json!(["b"]) };
        assert_near(get_position(harness.call("simGetObjectPose", arguments)), [2.0, -1.0, -0.5], 1e-6);
        assert_near(
            get_position(harness.call("simGetGroundTruthKinematics", json!(["b"]))),
            DVec3::ZERO,
            1e-6,
        );
        let error = harness.try_call("getImuData", json!(["", "b"])).unwrap_err();
        assert!(error.contains("No IMU with name  exist on vehicle"), "{error}");
    }
}

#[test]
fn only_cosys_in_computer_vision_mode_has_a_computer_vision_state() {
    let get_state = |dialect, mode: &str| {
        let mut harness = Harness::with_dialect(dialect, json!({ "SimMode": mode }), parse_world(""));
        harness.call("simSetVehiclePose", json!([{ "position": { "y_val": 4 } }, true, ""]));
        harness.run(0.1);
        harness.try_call("getComputerVisionState", json!([""]))
    };
    let state = get_state(Dialect::Cosys, "ComputerVision").unwrap();
    assert_eq!(state["timestamp"], 100_000_000);
    assert_near(parse_vector(&state["kinematics_estimated"]["position"]), [0.0, 4.0, 0.0], 1e-6);
    for (dialect, mode) in [(Dialect::AirSim, "ComputerVision"), (Dialect::Cosys, "Car")] {
        assert!(get_state(dialect, mode).unwrap_err().contains("could not find function"));
    }
}
