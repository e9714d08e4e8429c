//! Compares the ray caster with parry's independent implementation.

use std::f64::consts::{FRAC_PI_2, PI};
use std::sync::Arc;

use glam::{DQuat, DVec3};
use lidarscope_sim::rays::{Grid, RangeImage, Target};
use lidarscope_sim::world::{Pose, ScaledMesh, Shape};
use parry3d_f64::query::Ray;
use parry3d_f64::shape::{Ball, SharedShape, TriMesh};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

fn make_ellipsoid_mesh(radii_m: DVec3, rings: u32) -> TriMesh {
    let (vertices, triangles) = Ball::new(1.0).to_trimesh(2 * rings, rings);
    TriMesh::new(vertices, triangles).unwrap().scaled(radii_m)
}

/// Returns a shape, its parry equivalent, and the rotation that aligns the latter's axis with z.
fn make_shape_pair(kind: u32, size: DVec3) -> (Shape, SharedShape, DQuat) {
    let (radius_m, half_length_m, upright) = (size.x, size.y, DQuat::from_rotation_x(FRAC_PI_2));
    match kind {
        0 => (Shape::Box { half_m: size }, SharedShape::cuboid(size.x, size.y, size.z), DQuat::IDENTITY),
        1 => (
            Shape::Ellipsoid { radii_m: DVec3::splat(radius_m) },
            SharedShape::ball(radius_m),
            DQuat::IDENTITY,
        ),
        2 => (
            Shape::Cylinder { radius_m, half_length_m },
            SharedShape::cylinder(half_length_m, radius_m),
            upright,
        ),
        3 => (Shape::Cone { radius_m, half_length_m }, SharedShape::cone(half_length_m, radius_m), upright),
        4 => {
            let rings = 3 + (size.z * 3.0) as u32;
            let instance = ScaledMesh::new(Arc::new(make_ellipsoid_mesh(DVec3::ONE, rings))).scaled(size);
            (Shape::Mesh(instance), SharedShape::new(make_ellipsoid_mesh(size, rings)), DQuat::IDENTITY)
        }
        _ => (
            Shape::Plane { normal: size.normalize() },
            SharedShape::halfspace(size.normalize()),
            DQuat::IDENTITY,
        ),
    }
}

#[test]
fn random_shapes_at_random_poses_give_parrys_ranges() {
    let mut rng = SmallRng::seed_from_u64(1);
    let (mut hits, mut disagreements) = (0, 0);
    for round in 0..540 {
        let mut vector =
            |low: f64, high: f64| DVec3::from_array([(); 3].map(|()| rng.random_range(low..high)));
        let (shape, reference, upright) = make_shape_pair(round / 3 % 6, vector(0.1, 5.0));
        let reach_m = [2.0, 6.0, 25.0][round as usize % 3];
        let pose = Pose::new(vector(-reach_m, reach_m), vector(-2.0, 2.0));
        // Elevations exceed ±90°, and azimuths are unsorted and span more than 360°.
        let elevations: Vec<f64> = (0..24).map(|_| rng.random_range(-2.0..2.0)).collect();
        let azimuths: Vec<f64> = (0..60).map(|_| rng.random_range(-3.0 * PI..3.0 * PI)).collect();
        let mut image = RangeImage::new(Grid::new(&elevations, &azimuths), 30.0);
        image.add(&Target { shape: &shape, sensor_from_shape: pose, min_range_m: 0.0, id: 5 });

        for (row, elevation) in elevations.iter().enumerate() {
            for (column, azimuth) in azimuths.iter().enumerate() {
                let direction =
                    DQuat::from_rotation_z(*azimuth) * DQuat::from_rotation_y(-elevation) * DVec3::X;
                let expected_m = reference.cast_ray(
                    &(pose * Pose::from_rotation(upright)),
                    &Ray::new(DVec3::ZERO, direction),
                    30.0,
                    false,
                );
                match (image.get_hit(row, column), expected_m) {
                    (Some(hit), Some(range_m))
                        if (hit.direction * hit.range_m).as_dvec3().distance(direction * range_m) < 1e-3 =>
                    {
                        hits += 1
                    }
                    (None, None) => {}
                    _ => disagreements += 1,
                }
            }
        }
    }
    // A ray that grazes an edge may hit or miss.
    assert!(hits > 100_000 && disagreements <= 5, "{disagreements} disagreements beside {hits} hits");
}

fn cast_single_ray(shape: Shape, position_m: [f64; 3], elevation_rad: f64) -> Option<f32> {
    let mut image = RangeImage::new(Grid::new(&[elevation_rad], &[0.0]), 1000.0);
    image.add(&Target {
        shape: &shape,
        sensor_from_shape: Pose::from_translation(position_m.into()),
        min_range_m: 0.0,
        id: 0,
    });
    image.get_hit(0, 0).map(|hit| (hit.range_m * 1e3).round() / 1e3)
}

#[test]
fn rays_along_an_axis_and_thin_far_poles_are_exact() {
    let pole = Shape::Cylinder { radius_m: 0.01, half_length_m: 2.0 };
    assert_eq!(cast_single_ray(pole.clone(), [500.0, 0.0, 0.0], 0.0), Some(499.99));
    assert_eq!(cast_single_ray(pole.clone(), [500.0, 0.011, 0.0], 0.0), None);
    assert_eq!(cast_single_ray(pole, [0.0, 0.0, -5.0], -FRAC_PI_2), Some(3.0));
    assert_eq!(cast_single_ray(Shape::Box { half_m: DVec3::ONE }, [4.0, 0.0, 0.0], 0.0), Some(3.0));
    assert_eq!(
        cast_single_ray(Shape::Ellipsoid { radii_m: DVec3::new(3.0, 1.0, 2.0) }, [9.0, 0.0, 0.0], 0.0),
        Some(6.0)
    );
    assert_eq!(
        cast_single_ray(Shape::Capsule { radius_m: 1.0, half_length_m: 2.0 }, [0.0, 0.0, 9.0], FRAC_PI_2),
        Some(6.0)
    );
    assert_eq!(cast_single_ray(Shape::Plane { normal: DVec3::Z }, [0.0, 0.0, -1.0], 0.0), None);
}

#[test]
fn a_closed_mesh_is_watertight() {
    // Rays at whole degrees run exactly along the mesh's edges and through its vertices.
    let degrees =
        |range: std::ops::Range<i32>| Vec::from_iter(range.map(|degree| f64::from(degree).to_radians()));
    let mut image = RangeImage::new(Grid::new(&degrees(-90..91), &degrees(0..360)), 1000.0);
    let shape = Shape::Mesh(ScaledMesh::new(make_ellipsoid_mesh(DVec3::splat(80.0), 90).into()));
    let upright = Pose::from_rotation(DQuat::from_rotation_x(FRAC_PI_2));
    image.add(&Target { shape: &shape, sensor_from_shape: upright, min_range_m: 0.0, id: 0 });
    for (row, column) in (0..181).flat_map(|row| (0..360).map(move |column| (row, column))) {
        assert!(
            image.get_hit(row, column).is_some_and(|hit| (79.97..80.001).contains(&hit.range_m)),
            "{row} {column}"
        );
    }
}
