//! The protocol: errors, dialects, time, objects, and the socket.

use std::io::{Read, Write};
use std::net::TcpStream;

use lidarscope_airsim::Dialect;
use lidarscope_airsim::discovery;
use lidarscope_airsim::rpc::Client;
use lidarscope_sim::Runner;
use lidarscope_sim::builtin::BuiltinWorld;
use lidarscope_sim::rpc::{MAX_REQUEST_BYTES, Request};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::support::*;

fn make_drone_harness() -> Harness {
    Harness::new(make_settings("Multirotor", json!({})), load_room())
}

#[test]
fn error_messages_match_rpclib_and_airsim() {
    let format_exception = |method, count, text| {
        format!(
            "rpclib: function '{method}' (called with {count} arg(s)) threw an exception. The exception contained this information: {text}."
        )
    };
    let no_api = "Vehicle API for 'v' is not available. This could either because this is simulation-only API or this vehicle does not exist";
    let no_sim_api = "Vehicle Sim-API for 'v' is not available. This could either because this is not a simulation or this vehicle does not exist";
    for (method, arguments, expected) in [
        ("getCarState", json!([""]), "rpclib: server could not find function 'getCarState' with argument count 1.".to_owned()),
        ("ping", json!([1]), "rpclib: client error C0002: Function 'ping' was called with an invalid number of arguments. Expected: 0, got: 1".to_owned()),
        ("getLidarData", json!(["l", ""]), format_exception("getLidarData", 2, "No lidar with name l exist on vehicle")),
        ("getImuData", json!(["x", "V"]), format_exception("getImuData", 2, "No IMU with name x exist on vehicle")),
        ("getLidarData", json!(["L", "v"]), format_exception("getLidarData", 2, no_api)),
        ("simGetVehiclePose", json!(["v"]), format_exception("simGetVehiclePose", 1, no_sim_api)),
        ("moveOnPath", json!([[], 1, 9, 1, {}, -1, 1, ""]), format_exception("moveOnPath", 8, "Yaw cannot be specified as rate if drivetrain is ForwardOnly")),
    ] {
        assert_eq!(make_drone_harness().try_call(method, arguments), Err(expected));
    }
    assert!(
        make_drone_harness().try_call("simPause", json!([1])).unwrap_err().contains("threw an exception")
    );
}

#[test]
fn colosseum_encodes_structs_as_arrays() {
    let mut harness =
        Harness::with_dialect(Dialect::Colosseum, make_settings("Multirotor", json!({})), load_room());
    harness.call("simSetVehiclePose", json!([[[1, 2.5, -1], [1, 0, 0, 0]], true, ""]));
    assert_eq!(harness.call("simGetVehiclePose", json!([""]))[0], json!([1.0, 2.5, -1.0]));
    assert_eq!(harness.call("getMultirotorState", json!([""])).as_array().unwrap().len(), 9);
    assert_eq!(harness.get_slice_after(0.11)[0], 102_000_000);
}

#[test]
fn continuing_for_a_time_ends_paused_and_clock_speed_scales_time() {
    let mut settings = make_settings("Multirotor", json!({}));
    settings["ClockSpeed"] = 2.9.into();
    let mut harness = Harness::new(settings, load_room());
    harness.run(0.3);
    assert_eq!(harness.simulation.now_nanos(), 600_000_000);
    assert_eq!(harness.call("simContinueForTime", json!([0.3])), json!(null));
    harness.run(1.0);
    assert_eq!(
        (harness.simulation.now_nanos(), harness.call("simIsPaused", json!([]))),
        (900_000_000, json!(true))
    );
}

#[test]
fn objects_are_listed_moved_and_restored_by_a_reset() {
    let mut harness = make_drone_harness();
    assert_eq!(harness.call("simListSceneObjects", json!(["s.*|V|all"])), json!(["shelves", "sofa", "V"]));
    let pillar = |harness: &mut Harness| {
        parse_vector(&harness.call("simGetObjectPose", json!(["pillar"]))["position"])
    };
    let pose = json!({ "position": { "x_val": 1 } });
    assert_eq!(harness.call("simSetObjectPose", json!(["pillar", pose, true])), true);
    assert_eq!(harness.call("simSetObjectPose", json!(["nothing", pose, true])), false);
    assert_near(pillar(&mut harness), [1.0, 0.0, 0.0], 1e-6);
    let ids = harness.get_slice_after(0.11)["segmentation"].clone();
    assert!(ids.as_array().unwrap().contains(&json!(lidarscope_sim::world::segmentation_id("pillar"))));
    harness.call("reset", json!([]));
    assert_near(pillar(&mut harness), [2.0, 3.4, 0.0], 1e-6);
    // JSON has no NaN, so it is decoded as null.
    assert!(harness.call("simGetObjectPose", json!(["nothing"]))["position"]["x_val"].is_null());
}

#[test]
fn the_dashboards_client_finds_and_reads_every_lidar_in_each_dialect() {
    for dialect in [Dialect::AirSim, Dialect::Colosseum, Dialect::Cosys] {
        let lab = BuiltinWorld::find("bitmask").unwrap().load();
        let mut harness = Harness::with_dialect(dialect, make_settings("Multirotor", json!({})), lab);
        harness.run(1.5);
        let runner = Runner::start(harness.simulation, "127.0.0.1:0").unwrap();
        let mut client = Client::connect(runner.address()).unwrap();
        let text = discovery::get_settings_text(&mut client).unwrap();
        let settings = discovery::resolve_settings(&mut client, &text, None).unwrap();
        assert_eq!((settings.dialect, settings.lidars().count()), (dialect, 2));
        for (vehicle, lidar) in settings.lidars() {
            let cloud = client.get_lidar_data(lidar, &vehicle.name).unwrap().into_cloud(lidar).unwrap();
            assert!(cloud.len() > 5000 && cloud.segmentation.len() == cloud.len());
            assert_eq!(cloud.intensity.contains(&240.0), vehicle.name == "Lab");
        }
    }
}

#[test]
fn a_request_over_a_limit_closes_only_its_own_connection() {
    let runner = Runner::start(make_drone_harness().simulation, "127.0.0.1:0").unwrap();
    let mut other_client = Client::connect(runner.address()).unwrap();
    let oversized_request =
        [&b"\x94\x00\x00\xdb\xff\xff\xff\xff"[..], &vec![b'a'; MAX_REQUEST_BYTES as usize]].concat();
    for (bytes, cause) in [
        (&b"GET / HTTP/1.1\r\n\r\n"[..], "expected [0, id"),
        (&[0x91; 1000], "depth"),
        (&oversized_request, "limit of 1 MB"),
    ] {
        let error = Request::read(&mut &*bytes).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        let mut stream = TcpStream::connect(runner.address()).unwrap();
        // The server may close the connection before the write completes.
        let _ = stream.write_all(bytes);
        assert!(!matches!(stream.read(&mut [0]), Ok(1)));
        assert_eq!(other_client.list_vehicles().unwrap(), ["V"]);
    }
}

#[test]
fn extreme_arguments_keep_the_simulation_state_finite() {
    let mut rng = SmallRng::seed_from_u64(2);
    let numbers = [0.0, 1.0, -1.0, 1e-30, 3e38, -3e38, 1e300, f64::NAN, f64::INFINITY];
    for mode in ["Multirotor", "Car"] {
        let mut harness = Harness::new(
            make_settings(mode, json!({ "PointsPerSecond": 1000 })),
            BuiltinWorld::find("bitmask").unwrap().load(),
        );
        for _ in 0..400 {
            let mut n = || numbers[rng.random_range(0..numbers.len())];
            let (pose, yaw) = (([n(), n(), n()], [n(), n(), n(), n()]), (n() > 0.0, n()));
            let (a, b, c, d, e) = (n(), n(), n(), n(), n());
            let calls = [
                rmp_serde::to_vec(&(0, 7, "moveToPosition", (a, b, c, d, e, 0, yaw, -1, 1, ""))),
                rmp_serde::to_vec(&(0, 7, "moveByVelocityZ", (a, b, c, d, 1, yaw, ""))),
                rmp_serde::to_vec(&(0, 7, "simSetVehiclePose", (pose, a > 0.0, ""))),
                rmp_serde::to_vec(&(0, 7, "simSetObjectPose", ("A_0x01", pose, true))),
                rmp_serde::to_vec(&(0, 7, "setCarControls", ((a, b, c), ""))),
                rmp_serde::to_vec(&(0, 7, "simContinueForTime", (a,))),
            ];
            harness.call("enableApiControl", json!([true, ""]));
            let bytes = calls[rng.random_range(0..calls.len())].as_ref().unwrap();
            harness.simulation.handle_request(&Request::read(&mut bytes.as_slice()).unwrap().unwrap());
            assert!(
                parse_points(&harness.get_slice_after(0.11)).iter().all(|point| point.is_finite())
                    && harness.get_position().is_finite()
            );
        }
    }
}
