//! Measures the simulator's single-threaded real-time factor: `cargo bench -p lidarscope-sim`.

use std::f64::consts::TAU;
use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use glam::{DQuat, DVec3};
use lidarscope_airsim::settings::{Settings, SettingsOverrides};
use lidarscope_sim::builtin::BuiltinWorld;
use lidarscope_sim::physics::Physics;
use lidarscope_sim::rays::{Grid, RangeImage, Target};
use lidarscope_sim::rpc::{Request, Response};
use lidarscope_sim::world::{Pose, ScaledMesh, Shape, Solid, World};
use lidarscope_sim::{DEMO_SETTINGS, Setup, Simulation, sdf};
use parry3d_f64::query::{Ray, RayCast};
use parry3d_f64::shape::{Ball, Compound, Cuboid, TriMesh};
use serde_json::json;

const SLICE: Duration = Duration::from_millis(102);

fn main() {
    for points_per_second in [100_000, 1_000_000, 5_000_000, 20_000_000] {
        print_result(
            &format!("town, 64 channels, {points_per_second} rays a second"),
            measure_lidar(points_per_second, true),
        );
    }
    print_result("town, 5000000 rays a second unread", measure_lidar(5_000_000, false));
    print_result("six boxes on the friction limit", measure_physics(&format_friction_demo()));
    print_result(
        "a stack of ten boxes, awake",
        measure_physics(&format_boxes(10, |level| DVec3::Z * f64::from(level))),
    );
    print_result(
        "1000 boxes on the ground, awake",
        measure_physics(&format_boxes(1000, |index| {
            DVec3::new((index % 32).into(), (index / 32).into(), 0.0) * 2.0
        })),
    );
    compare_with_parry();
}

fn print_result(name: &str, real_time_factor: f64) {
    println!("{name:<55} {real_time_factor:>9.1} times real time");
}

/// Returns the shortest of five runs, which has the least interference from other processes.
fn measure_best_s(mut run: impl FnMut()) -> f64 {
    let mut timed = || {
        let start = Instant::now();
        run();
        start.elapsed().as_secs_f64()
    };
    (0..5).map(|_| timed()).fold(f64::INFINITY, f64::min)
}

fn find_town() -> &'static BuiltinWorld {
    BuiltinWorld::find("town").unwrap()
}

/// Measures the whole pipeline, from vehicle motion to the encoded reply.
fn measure_lidar(points_per_second: u64, is_read: bool) -> f64 {
    const SLICES: u32 = 30;
    let settings = Settings::parse(DEMO_SETTINGS.as_bytes(), SettingsOverrides::default()).unwrap();
    let setup = Setup {
        tour: Some(find_town().tour),
        raises_ray_cap: true,
        ..Setup::new(settings, find_town().load())
    };
    let mut simulation = Simulation::new(setup).unwrap();
    let keys = json!({ "PointsPerSecond": points_per_second });
    simulation.edit_lidar("Drone1", "Lidar1", keys.as_object().unwrap()).unwrap();
    let request = rmp_serde::to_vec(&(0, 0, "getLidarData", ["", ""])).unwrap();
    let request = Request::read(&mut request.as_slice()).unwrap().unwrap();
    let mut bytes = Vec::new();
    let seconds = measure_best_s(|| {
        for _ in 0..SLICES {
            simulation.advance(SLICE);
            if is_read && let Response::Immediate(reply) = simulation.handle_request(&request) {
                bytes.clear();
                reply.write_to(&mut bytes).unwrap();
                // A point takes 15 bytes, and over three quarters of the rays hit.
                assert!(bytes.len() as u64 > points_per_second);
            }
        }
    });
    (SLICE * SLICES).as_secs_f64() / seconds
}

fn format_box(index: u32, position_m: DVec3, inertial: &str, surface: &str) -> String {
    let DVec3 { x, y, z } = position_m + DVec3::Z * 0.5;
    format!(
        "<model name='box{index}'><allow_auto_disable>0</allow_auto_disable><pose>{x} {y} {z} 0 0 0</pose><link>{inertial}\
         <collision><geometry><box/></geometry><surface>{surface}</surface></collision></link></model>"
    )
}

fn format_boxes(count: u32, position_m: impl Fn(u32) -> DVec3) -> String {
    (0..count).map(|index| format_box(index, position_m(index), "<inertial auto='true'/>", "")).collect()
}

/// Uses the parameters of Gazebo's friction demo.
fn format_friction_demo() -> String {
    let low = "<inertial><pose>0 0 -0.5 0 0 0</pose><inertia><ixx>10</ixx><iyy>10</iyy><izz>10</izz></inertia></inertial>";
    let one = |(index, mu): (u32, f64)| {
        let surface = format!(
            "<friction><ode><mu>{mu}</mu><mu2>{mu}</mu2></ode></friction>\
             <contact><ode><kp>1e5</kp><max_vel>100</max_vel><min_depth>0.001</min_depth></ode></contact>"
        );
        format_box(index, DVec3::X * 2.0 * f64::from(index), low, &surface)
    };
    "<gravity>0 -1 -1</gravity>".to_owned()
        + &(0..).zip([0.998, 0.9985, 0.999, 0.9995, 1.0, 1.01]).map(one).collect::<String>()
}

fn measure_physics(content: &str) -> f64 {
    let text = format!(
        "<sdf version='1.11'><world><include><uri>model://ground_plane</uri></include>{content}</world></sdf>"
    );
    let world = Arc::new(sdf::parse(&text, "benchmark").unwrap());
    let seconds = if world.links.len() > 100 { 0.2 } else { 10.0 };
    seconds / measure_best_s(|| Physics::new(world.clone()).unwrap().run_until(seconds).unwrap())
}

/// Compares ray casting on the town without its ground, as primitives and as two meshes.
fn compare_with_parry() {
    let world: World = find_town().load();
    let sensor_from_world = Pose::translation(-11.0, 0.0, -5.0);
    let parts = world.collisions.iter().filter(|part| part.shape.compute_bounds_m().is_some());
    let shapes_at_poses: Vec<_> =
        parts.map(|part| (sensor_from_world * world.world_from_part(part), part.shape.clone())).collect();
    let solids = shapes_at_poses.iter().filter_map(|(pose, shape)| {
        let (shape_from_solid, Solid::Convex(solid)) = shape.to_solid()? else { return None };
        Some((*pose * shape_from_solid, solid))
    });
    compare_ray_casters("the town's shapes", &shapes_at_poses, &Compound::new(solids.collect()));

    for rings in [6, 24] {
        let (mut vertices, mut faces) = (Vec::new(), Vec::new());
        for (pose, shape) in &shapes_at_poses {
            let (corners, triangles) = match shape {
                Shape::Box { .. } => Cuboid::new(DVec3::ONE).to_trimesh(),
                _ => Ball::new(1.0).to_trimesh(2 * rings, rings),
            };
            faces
                .extend(triangles.iter().map(|triangle| triangle.map(|index| index + vertices.len() as u32)));
            vertices
                .extend(corners.iter().map(|&corner| *pose * (corner * shape.compute_bounds_m().unwrap().1)));
        }
        let mesh = Arc::new(TriMesh::new(vertices, faces).unwrap());
        compare_ray_casters(
            &format!("a mesh of {} triangles", mesh.num_triangles()),
            &[(Pose::IDENTITY, Shape::Mesh(ScaledMesh::new(mesh.clone())))],
            &*mesh,
        );
    }
}

/// Times ray casting for one slice against the conventional method, a BVH traversal per ray.
fn compare_ray_casters(name: &str, shapes: &[(Pose, Shape)], tree: &impl RayCast) {
    let elevations: Vec<f64> =
        (0..64).map(|row| (20.0 - f64::from(row) * 52.5 / 63.0).to_radians()).collect();
    let azimuths: Vec<f64> = (0..8000).map(|column| TAU * f64::from(column) / 8000.0).collect();
    let grid_s = measure_best_s(|| {
        let mut image = RangeImage::new(Grid::new(&elevations, &azimuths), 100.0);
        for (sensor_from_shape, shape) in shapes {
            image.add(&Target { shape, sensor_from_shape: *sensor_from_shape, min_range_m: 0.0, id: 0 });
        }
        black_box(image);
    });
    let direction = |elevation: f64, azimuth: f64| {
        DQuat::from_rotation_z(azimuth) * DQuat::from_rotation_y(-elevation) * DVec3::X
    };
    let rays: Vec<_> = elevations
        .iter()
        .flat_map(|&el| azimuths.iter().map(move |&az| Ray::new(DVec3::ZERO, direction(el, az))))
        .collect();
    let parry_s =
        measure_best_s(|| rays.iter().for_each(|ray| _ = black_box(tree.cast_local_ray(ray, 100.0, false))));
    let [grid, parry] = [grid_s, parry_s].map(|seconds| rays.len() as f64 / seconds / 1e6);
    println!("{name:<55} {grid:>9.1} million rays a second; parry's tree {parry:.1}");
}
