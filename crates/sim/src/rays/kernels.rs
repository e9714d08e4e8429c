//! Branch-free ray intersection tests against shapes of half extent 1, written so that they vectorise.
//!
//! Directions are scaled with the shape and not normalised, so a ray's parameter stays in metres. Each test
//! returns the parameter interval inside the shape; a miss is an empty or NaN interval.

use glam::{Mat3, Vec3};
use multiversion::multiversion;

#[derive(Clone, Copy)]
pub enum UnitShape {
    Cube,
    Sphere,
    Cylinder,
    Cone,
    /// The plane z = 0.
    Plane,
    /// The triangle (1, 0, 1), (0, 1, 1), (0, 0, 1), viewed from the origin. Each edge is moved outwards by
    /// its `tolerance`, so that rounding leaves no gap between adjacent triangles.
    Triangle {
        tolerance: Vec3,
    },
}

/// Adjacent rays with the same elevation.
pub struct Row<'a> {
    pub sin_elevation: f32,
    pub cos_elevation: f32,
    pub sin_azimuth: &'a [f32],
    pub cos_azimuth: &'a [f32],
    pub ranges_m: &'a mut [f32],
    pub ids: &'a mut [u32],
}

type Interval = (f32, f32);

/// Updates the range and the id of each ray in `row` that hits the shape closer than its current range.
#[multiversion(targets("x86_64+avx2+fma", "aarch64+neon"))]
pub fn cast_row(shape: UnitShape, origin: Vec3, unit_from_sensor: &Mat3, start_m: f32, id: u32, row: Row) {
    match shape {
        UnitShape::Cube => cast_row_with(unit_from_sensor, start_m, id, row, |direction| {
            intersect_intervals(
                intersect_intervals(
                    intersect_slab(origin.x, direction.x),
                    intersect_slab(origin.y, direction.y),
                ),
                intersect_slab(origin.z, direction.z),
            )
        }),
        UnitShape::Sphere => {
            cast_row_with(unit_from_sensor, start_m, id, row, |direction| intersect_sphere(origin, direction))
        }
        UnitShape::Cylinder => cast_row_with(unit_from_sensor, start_m, id, row, |direction| {
            // The non-zero z prevents 0 / 0 for a ray parallel to the axis.
            intersect_intervals(
                intersect_slab(origin.z, direction.z),
                intersect_sphere(origin.with_z(0.0), direction.with_z(1e-12)),
            )
        }),
        UnitShape::Cone => {
            cast_row_with(unit_from_sensor, start_m, id, row, |direction| intersect_cone(origin, direction))
        }
        UnitShape::Plane => cast_row_with(unit_from_sensor, start_m, id, row, |direction| {
            let crossing = -origin.z / direction.z;
            (crossing, crossing)
        }),
        UnitShape::Triangle { tolerance } => cast_row_with(unit_from_sensor, start_m, id, row, |direction| {
            let is_inside = (direction.x >= -tolerance.x)
                & (direction.y >= -tolerance.y)
                & (direction.z - direction.x - direction.y >= -tolerance.z);
            let crossing = if is_inside { 1.0 / direction.z } else { f32::NAN };
            (crossing, crossing)
        }),
    }
}

#[inline(always)]
fn cast_row_with(
    unit_from_sensor: &Mat3,
    start_m: f32,
    id: u32,
    row: Row,
    intersect: impl Fn(Vec3) -> Interval,
) {
    let forward = unit_from_sensor.x_axis * row.cos_elevation;
    let left = unit_from_sensor.y_axis * row.cos_elevation;
    let up = unit_from_sensor.z_axis * row.sin_elevation;
    let azimuths = row.sin_azimuth.iter().zip(row.cos_azimuth);
    for ((&sin, &cos), (range_m, hit_id)) in azimuths.zip(row.ranges_m.iter_mut().zip(row.ids)) {
        let (entry_m, exit_m) = intersect(forward * cos + left * sin + up);
        // A ray that starts inside a shape hits its far side, as in Gazebo.
        let surface_m = if entry_m > start_m { entry_m } else { exit_m };
        let is_nearer = (entry_m <= exit_m) & (surface_m > start_m) & (surface_m < *range_m);
        *range_m = if is_nearer { surface_m } else { *range_m };
        *hit_id = if is_nearer { id } else { *hit_id };
    }
}

/// Returns the intersection of two intervals, which is NaN if `second` is NaN.
#[inline(always)]
fn intersect_intervals(first: Interval, second: Interval) -> Interval {
    (if first.0 > second.0 { first.0 } else { second.0 }, if first.1 < second.1 { first.1 } else { second.1 })
}

#[inline(always)]
fn make_interval(a: f32, b: f32) -> Interval {
    if a < b { (a, b) } else { (b, a) }
}

#[inline(always)]
fn intersect_slab(origin: f32, direction: f32) -> Interval {
    let inverse_direction = 1.0 / direction;
    make_interval((-1.0 - origin) * inverse_direction, (1.0 - origin) * inverse_direction)
}

/// Solves relative to the ray's closest point to the centre, because the standard quadratic formula misses a
/// thin, distant pole through rounding.
#[inline(always)]
fn intersect_sphere(origin: Vec3, direction: Vec3) -> Interval {
    let inverse_length_squared = 1.0 / direction.length_squared();
    let closest = -origin.dot(direction) * inverse_length_squared;
    let half_chord =
        ((1.0 - (origin + direction * closest).length_squared()) * inverse_length_squared).sqrt();
    (closest - half_chord, closest + half_chord)
}

/// The tip is at z = 1 and the base, of radius 1, at z = -1.
#[inline(always)]
fn intersect_cone(origin: Vec3, direction: Vec3) -> Interval {
    let closest = -origin.dot(direction) / direction.length_squared();
    let near = origin + direction * closest;
    // Inside the double cone, x² + y² is at most the square of this radius.
    let (radius, radius_rate) = ((1.0 - near.z) * 0.5, -direction.z * 0.5);
    let a = direction.x * direction.x + direction.y * direction.y - radius_rate * radius_rate;
    let b = near.x * direction.x + near.y * direction.y - radius * radius_rate;
    let c = near.x * near.x + near.y * near.y - radius * radius;
    let q = -(b + (b * b - a * c).sqrt().copysign(b));
    let (first, last) = make_interval(closest + q / a, closest + c / q);
    // A ray steeper than the cone's side is inside the double cone at both ends. Only the lower nappe is the shape.
    let steep = if direction.z > 0.0 { (f32::NEG_INFINITY, first) } else { (last, f32::INFINITY) };
    intersect_intervals(intersect_slab(origin.z, direction.z), if a < 0.0 { steep } else { (first, last) })
}
