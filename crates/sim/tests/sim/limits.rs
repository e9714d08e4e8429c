//! Small inputs whose cost would be unbounded are either shared or rejected.

use std::assert_matches;
use std::fmt::Write;
use std::sync::Arc;

use glam::DVec3;
use lidarscope_sim::physics::{Physics, PhysicsError};
use lidarscope_sim::world::{Shape, World};
use parry3d_f64::shape::{Ball, Cuboid};
use serde_json::json;

use crate::support::*;

fn format_obj((vertices, faces): (Vec<DVec3>, Vec<[u32; 3]>)) -> String {
    let mut text = String::new();
    vertices.iter().for_each(|DVec3 { x, y, z }| writeln!(text, "v {x} {y} {z}").unwrap());
    faces.iter().for_each(|[a, b, c]| writeln!(text, "f {} {} {}", a + 1, b + 1, c + 1).unwrap());
    text
}

fn format_mesh(scale: &str) -> String {
    format!("<mesh><uri>m.obj</uri><scale>{scale}</scale></mesh>")
}

fn load_with_mesh(content: &str, obj: &str) -> World {
    load_files(&[("w.sdf", &format_world(content)), ("m.obj", obj)]).unwrap()
}

#[test]
fn one_mesh_at_a_thousand_scales_is_shared() {
    let format_tree = |index: u32| {
        let mesh = format_mesh(&format!("1 1 {}", 1.0 + f64::from(index) / 1000.0));
        format_static_model(&format!("tree{index}"), &format!("{} 0 0 0 0 0", 3 * index), &mesh, "")
    };
    let forest: String = (0..1000).map(format_tree).collect();
    let world = load_with_mesh(&forest, &format_obj(Ball::new(1.0).to_trimesh(250, 101)));
    let meshes = world.collisions.iter().map(|part| match &part.shape {
        Shape::Mesh(mesh) => mesh.unscaled(),
        _ => panic!("{:?}", world.warnings),
    });
    let meshes: Vec<_> = meshes.collect();
    assert!(meshes.len() == 1000 && meshes[0].num_triangles() == 50_000);
    assert!(meshes.iter().all(|mesh| Arc::ptr_eq(mesh, meshes[0])));

    let mut harness = Harness::new(json!({ "SimMode": "Multirotor" }), world);
    // The ray is at half the height of tree 500, whose cross-section there has a radius of √0.75.
    assert_eq!(harness.simulation.pick(DVec3::new(1500.8, -9.0, 0.75), DVec3::Y), Some(500));
    assert_eq!(harness.simulation.pick(DVec3::new(1500.9, -9.0, 0.75), DVec3::Y), None);
}

#[test]
fn bodies_and_vehicles_rest_on_a_stretched_mirrored_or_flattened_mesh() {
    let cube = format_obj(Cuboid::new(DVec3::ONE).to_trimesh());
    for (floor_scale, floor_height_m) in [("9 7 2", 2.0), ("-9 7 0.5", 0.5), ("9 7 0", 0.0)] {
        let floor = format_static_model("floor", "", &format_mesh(floor_scale), "");
        let pose = format!("5 4 {} 0.1 0 0", floor_height_m + 0.5);
        let body =
            Body { pose: &pose, geometry: &format_mesh("0.5 -0.4 0.3"), inertial: AUTO_INERTIA, ..BODY };
        let world = load_with_mesh(&format!("{floor}{body}"), &cube);
        assert_close(world.links[1].inertial.mass_kg, 1000.0 * 1.0 * 0.8 * 0.6, 1e-6);
        let state = get_state_at(&mut Physics::new(world.clone().into()).unwrap(), 2.0, "body");
        assert_close(state.position.z, floor_height_m + 0.3, 2e-3);

        let settings =
            json!({ "Vehicles": { "V": { "VehicleType": "SimpleFlight", "X": 3, "Y": 0, "Z": -4 } } });
        let mut harness = Harness::new(settings, world);
        harness.call("armDisarm", json!([false, ""]));
        harness.run(2.0);
        assert_close(harness.get_position().z, 4.0 - floor_height_m - 0.3, 1e-3);
    }
}

#[test]
fn movable_meshes_share_a_hull_of_equal_scale_and_are_otherwise_limited() {
    let sphere = format_obj(Ball::new(1.0).to_trimesh(40, 27));
    let make_rocks = |scale_step: f64| {
        let format_rock = |index: u32| {
            let geometry = format_mesh(&format!("1 1 {}", 1.0 + f64::from(index) * scale_step));
            let (name, pose) = (format!("rock{index}"), format!("{} 0 0 0 0 0", 3 * index));
            Body { name: &name, pose: &pose, geometry: &geometry, ..BODY }.to_string()
        };
        Physics::new(load_with_mesh(&(0..1000).map(format_rock).collect::<String>(), &sphere).into())
    };
    assert!(make_rocks(0.0).is_ok());
    assert_matches!(make_rocks(0.001).err(), Some(PhysicsError::TooManyHullVertices { .. }));
}

#[test]
fn movable_boxes_at_one_pose_are_rejected_with_the_overlap() {
    let boxes: String =
        (0..2000).map(|index| Body { name: &format!("b{index}"), ..BODY }.to_string()).collect();
    let world = parse_world(&format!("{GROUND}{boxes}"));
    let mut harness = Harness::new(json!({ "SimMode": "Car" }), load_room());
    let error = harness.simulation.change_world(world, None).unwrap_err().to_string();
    assert!(
        error.contains("limit of 100000 pairs: b446::l::c overlaps") && error.contains("such as b"),
        "{error}"
    );
    assert_eq!(harness.simulation.physics().world().name, "room");
}

#[test]
fn includes_with_a_long_name_are_rejected_by_their_size() {
    let format_model = |name: &str, content: &str| {
        format!("<sdf version='1.9'><model name='{name}'>{content}</model></sdf>")
    };
    let mut files = Vec::from_fn(5, |level| {
        let includes = format!("<include><uri>{}.sdf</uri></include>", level + 1).repeat(10);
        (format!("{level}.sdf"), format_model("m", &includes))
    });
    files.push(("5.sdf".to_owned(), format_model(&"n".repeat(200_000), "")));
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    let error = load_files(&files).unwrap_err();
    assert!(error.contains("includes add up to more than the limit of 128 MB"), "{error}");
}

#[test]
fn a_long_name_with_many_descendants_is_rejected_by_its_scoped_size() {
    let model = format!("<model name='{}'>{}</model>", "n".repeat(200_000), "<link/>".repeat(20_000));
    let error = load_files(&[("w.sdf", &format_world(&model))]).unwrap_err();
    assert!(
        error.contains("scoped names add up to more than the limit of 64 MB") && error.len() < 500,
        "{error}"
    );
}

#[test]
fn a_load_that_exceeds_the_speed_limit_is_an_error() {
    for (force_n, torque_nm) in [(1e12, 0.0), (0.0, 1e13), (1e300, 1e300)] {
        let mut physics = make_physics(&BODY.to_string());
        assert!(physics.add_load(0, DVec3::X * force_n, DVec3::Z * torque_nm));
        let error = physics.run_until(1.0).unwrap_err();
        assert!(error.to_string().starts_with("model \"body\" exceeded the speed limit of 1e9"), "{error}");
        assert_eq!(physics.run_until(2.0), Err(error));
        assert!(physics.get_model_state(0).position.is_finite());
    }
}

#[test]
fn a_running_simulation_reports_a_physics_error_until_it_is_reset() {
    let body = Body { pose: "50 0 9 0 0 0", velocity: "<linear>1e12 0 0</linear>", ..BODY };
    let mut harness = Harness::new(make_settings("Car", json!({})), parse_world(&format!("{GROUND}{body}")));
    assert!(!parse_points(&harness.get_slice_after(0.1)).is_empty());
    assert!(harness.simulation.warnings()[0].contains("exceeded the speed limit"));
    harness.simulation.reset();
    assert_eq!(harness.simulation.warnings(), [""; 0]);
}
