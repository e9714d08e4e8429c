//! Builders for small worlds, and a harness that calls a simulation through encoded requests.

use std::time::Duration;

use glam::{DQuat, DVec3};
use lidarscope_airsim::Dialect;
use lidarscope_airsim::settings::{Settings, SettingsOverrides};
use lidarscope_core::api::simulator::ModelState;
use lidarscope_sim::builtin::BuiltinWorld;
use lidarscope_sim::physics::Physics;
use lidarscope_sim::rpc::{PendingReply, Reply, Request, Response};
use lidarscope_sim::sdf::{self, SearchPath};
use lidarscope_sim::world::World;
use lidarscope_sim::{Setup, Simulation};
use serde_json::{Value, json};

pub const GROUND: &str = "<include><uri>model://ground_plane</uri></include>";
pub const CUBE: &str = "<box><size>1 1 1</size></box>";

pub fn format_world(content: &str) -> String {
    format!("<sdf version='1.11'><world name='test'>{content}</world></sdf>")
}

pub fn parse_world(content: &str) -> World {
    sdf::parse(&format_world(content), "test.sdf").unwrap()
}

/// Writes `files` to a temporary directory and loads the first one.
pub fn load_files(files: &[(&str, &str)]) -> Result<World, String> {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    sdf::load(&directory.path().join(files[0].0), &SearchPath(vec![directory.path().join("library")]))
        .map_err(|error| error.to_string())
}

/// A static model with one collision, to which `extra` is appended.
pub fn format_static_model(name: &str, pose: &str, geometry: &str, extra: &str) -> String {
    format!(
        "<model name='{name}'><static>1</static><pose>{pose}</pose><link name='l'>\
         <collision name='c'><geometry>{geometry}</geometry>{extra}</collision></link></model>"
    )
}

/// A dynamic model that never sleeps. Its mass is 1 kg unless `inertial` sets it.
pub struct Body<'a> {
    pub name: &'a str,
    pub pose: &'a str,
    pub geometry: &'a str,
    pub inertial: &'a str,
    pub surface: &'a str,
    /// The children of the initial-velocity plugin.
    pub velocity: &'a str,
}

pub const BODY: Body =
    Body { name: "body", pose: "0 0 0.5 0 0 0", geometry: CUBE, inertial: "", surface: "", velocity: "" };

impl std::fmt::Display for Body<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { name, pose, geometry, inertial, surface, velocity } = self;
        write!(
            out,
            "<model name='{name}'><allow_auto_disable>0</allow_auto_disable><pose>{pose}</pose><link name='l'>{inertial}\
             <collision name='c'><geometry>{geometry}</geometry><surface>{surface}</surface></collision></link>\
             <plugin filename='libInitialVelocityPlugin.so'>{velocity}</plugin></model>"
        )
    }
}

pub const BALL: &str = "<sphere><radius>0.5</radius></sphere>";
pub const AUTO_INERTIA: &str = "<inertial auto='true'/>";

pub fn format_inertial(mass_kg: f64, moment: f64) -> String {
    format!(
        "<inertial><mass>{mass_kg}</mass><inertia><ixx>{moment}</ixx><iyy>{moment}</iyy><izz>{moment}</izz></inertia></inertial>"
    )
}

pub fn make_physics(content: &str) -> Physics {
    Physics::new(parse_world(content).into()).unwrap()
}

pub fn get_state_at(physics: &mut Physics, seconds: f64, model: &str) -> ModelState {
    physics.run_until(seconds).unwrap();
    physics.get_model_state(physics.world().find_model(model).unwrap())
}

/// 12 m from west to east, 8 m from south to north and 3 m high.
pub fn load_room() -> World {
    BuiltinWorld::find("room").unwrap().load()
}

#[track_caller]
pub fn assert_near(actual: impl Into<DVec3>, expected: impl Into<DVec3>, tolerance: f64) {
    let (actual, expected) = (actual.into(), expected.into());
    assert!(actual.abs_diff_eq(expected, tolerance), "{actual} is not within {tolerance} of {expected}");
}

#[track_caller]
pub fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not within {tolerance} of {expected}");
}

pub fn parse_vector(value: &Value) -> DVec3 {
    ["x_val", "y_val", "z_val"].map(|key| value[key].as_f64().unwrap()).into()
}

pub fn parse_quaternion(value: &Value) -> DQuat {
    DQuat::from_array(["x_val", "y_val", "z_val", "w_val"].map(|key| value[key].as_f64().unwrap()))
        .normalize()
}

pub fn make_request(method: &str, arguments: Value) -> Request {
    let bytes = rmp_serde::to_vec(&(0, 7, method, arguments)).unwrap();
    Request::read(&mut bytes.as_slice()).unwrap().unwrap()
}

pub fn parse_points(lidar_data: &Value) -> Vec<DVec3> {
    let floats: Vec<f64> = serde_json::from_value(lidar_data["point_cloud"].clone()).unwrap();
    floats.chunks(3).map(DVec3::from_slice).collect()
}

/// Returns settings with one vehicle, `V`, and its lidar, `L`, which has `keys`.
pub fn make_settings(mode: &str, mut keys: Value) -> Value {
    (keys["SensorType"], keys["Enabled"]) = (6.into(), true.into());
    let vehicle_type = if mode == "Car" { "PhysXCar" } else { "SimpleFlight" };
    json!({ "SimMode": mode, "Vehicles": { "V": { "VehicleType": vehicle_type, "Sensors": { "L": keys } } } })
}

pub struct Harness {
    pub simulation: Simulation,
}

impl Harness {
    pub fn new(settings: Value, world: World) -> Self {
        Self::with_dialect(Dialect::AirSim, settings, world)
    }

    pub fn with_dialect(dialect: Dialect, settings: Value, world: World) -> Self {
        let settings = Settings::from_document(
            settings,
            SettingsOverrides { dialect: Some(dialect), ..SettingsOverrides::default() },
        )
        .unwrap();
        let setup = Setup { records_stamps: true, ..Setup::new(settings, world) };
        Self { simulation: Simulation::new(setup).unwrap() }
    }

    pub fn run(&mut self, seconds: f64) {
        self.simulation.advance(Duration::from_secs_f64(seconds));
    }

    fn send(&mut self, method: &str, arguments: Value) -> Response {
        self.simulation.handle_request(&make_request(method, arguments))
    }

    pub fn start_call(&mut self, method: &str, arguments: Value) -> PendingReply {
        match self.send(method, arguments) {
            Response::Deferred(pending) => pending,
            _ => panic!("{method} did not wait"),
        }
    }

    /// Calls `method`, advancing the simulation until the reply is ready.
    pub fn try_call(&mut self, method: &str, arguments: Value) -> Result<Value, String> {
        match self.send(method, arguments) {
            Response::Immediate(reply) => decode_reply(&reply),
            Response::Deferred(pending) => {
                let reply = (0..20_000).find_map(|_| pending.poll().or_else(|| self.advance_and_retry()));
                decode_reply(&reply.expect("the move ends"))
            }
            Response::NoReply => panic!("{method} got no reply"),
        }
    }

    fn advance_and_retry(&mut self) -> Option<Reply> {
        self.run(0.01);
        None
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, arguments: Value) -> Value {
        self.try_call(method, arguments).unwrap()
    }

    /// Advances by `seconds`, then returns the slice of the default vehicle's first lidar.
    pub fn get_slice_after(&mut self, seconds: f64) -> Value {
        self.run(seconds);
        self.call("getLidarData", json!(["", ""]))
    }

    pub fn get_position(&mut self) -> DVec3 {
        parse_vector(&self.call("simGetVehiclePose", json!([""]))["position"])
    }
}

pub fn decode_reply(reply: &Reply) -> Result<Value, String> {
    let mut bytes = Vec::new();
    reply.write_to(&mut bytes).unwrap();
    let mut rest = bytes.as_slice();
    let (kind, id, error, result): (u8, u32, Option<String>, Value) =
        rmp_serde::from_read(&mut rest).unwrap();
    assert_eq!((kind, id, rest.len()), (1, 7, 0));
    error.map_or(Ok(result), Err)
}
