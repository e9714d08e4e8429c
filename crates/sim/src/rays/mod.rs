//! Ray casting for lidars.
//!
//! A lidar's rays share one origin and form a grid of elevations by azimuths. Instead of traversing a BVH for
//! each ray, the caster computes each shape's angular bounds on the grid, and a vectorised, branch-free loop
//! updates the ranges within those bounds.

mod angular_bounds;
mod kernels;

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use glam::{DMat3, DVec3, Mat3, Vec3};
use parry3d_f64::query::{Ray, RayCast};
use parry3d_f64::shape::Capsule;

use crate::world::{Pose, Shape};
use angular_bounds::AngularBounds;
use kernels::{Row, UnitShape};

/// The maximum number of rays in one slice or sweep: 40 million a second at AirSim's 10 Hz.
pub const MAX_RAYS: usize = 4_000_000;

/// Above this many triangles per ray within a mesh's bounds, a BVH traversal per ray is faster.
const TRIANGLES_PER_RAY: usize = 2;

const NO_HIT: u32 = u32::MAX;

/// Ray directions in a sensor's frame: x forward, y left, z up.
pub struct Grid {
    /// The sine and cosine of each row's elevation.
    rows: Vec<(f32, f32)>,
    /// Sorted from -π to π, so that a shape covers one index range, or two if it spans ±π.
    azimuths_rad: Vec<f32>,
    sin_azimuth: Vec<f32>,
    cos_azimuth: Vec<f32>,
    /// For each column in the caller's order, its index in the sorted order.
    sorted_indices: Vec<u32>,
}

pub struct Target<'a> {
    pub shape: &'a Shape,
    pub sensor_from_shape: Pose,
    /// Surfaces closer than this are ignored.
    pub min_range_m: f32,
    /// Reported with each hit.
    pub id: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub direction: Vec3,
    pub range_m: f32,
    pub id: u32,
}

/// The nearest surface along each ray of a grid, among the targets added so far.
pub struct RangeImage {
    grid: Grid,
    max_range_m: f32,
    ranges_m: Vec<f32>,
    ids: Vec<u32>,
}

impl Grid {
    /// Azimuths increase counter-clockwise and may be in any order.
    pub fn new(elevations_rad: &[f64], azimuths_rad: &[f64]) -> Self {
        let wrap = |azimuth: &f64| azimuth - TAU * ((azimuth + PI) / TAU).floor();
        let mut sorted: Vec<(f64, u32)> = azimuths_rad.iter().map(wrap).zip(0..).collect();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut sorted_indices = vec![0; sorted.len()];
        for (sorted_index, &(_, column)) in (0..).zip(&sorted) {
            sorted_indices[column as usize] = sorted_index;
        }
        let sin_cos = |angle: f64| (angle.sin() as f32, angle.cos() as f32);
        let (sin_azimuth, cos_azimuth) = sorted.iter().map(|&(azimuth, _)| sin_cos(azimuth)).unzip();
        Self {
            rows: elevations_rad.iter().copied().map(sin_cos).collect(),
            azimuths_rad: sorted.iter().map(|&(azimuth, _)| azimuth as f32).collect(),
            sin_azimuth,
            cos_azimuth,
            sorted_indices,
        }
    }

    fn count_rays_within(&self, bounds: &AngularBounds) -> usize {
        let rows =
            self.rows.iter().filter(|(sin, _)| bounds.sin_elevations.contains(&f64::from(*sin))).count();
        rows * self.find_columns_within(bounds).iter().map(Range::len).sum::<usize>()
    }

    fn find_columns_within(&self, bounds: &AngularBounds) -> [Range<usize>; 2] {
        let count = self.azimuths_rad.len();
        let Some((from_rad, to_rad)) = bounds.azimuths_rad else { return [0..count, 0..0] };
        let sorted_index =
            |limit_rad: f64| self.azimuths_rad.partition_point(|&azimuth| f64::from(azimuth) < limit_rad);
        let wrapped =
            if from_rad < -PI { sorted_index(from_rad + TAU)..count } else { 0..sorted_index(to_rad - TAU) };
        [sorted_index(from_rad)..sorted_index(to_rad), wrapped]
    }
}

impl RangeImage {
    pub fn new(grid: Grid, max_range_m: f32) -> Self {
        let rays = grid.rows.len() * grid.sorted_indices.len();
        Self { grid, max_range_m, ranges_m: vec![max_range_m.next_up(); rays], ids: vec![NO_HIT; rays] }
    }

    pub fn rows(&self) -> usize {
        self.grid.rows.len()
    }

    pub fn columns(&self) -> usize {
        self.grid.sorted_indices.len()
    }

    /// Returns the hit at `row` and `column`, which are indices in the order passed to [`Grid::new`].
    #[inline]
    pub fn get_hit(&self, row: usize, column: usize) -> Option<Hit> {
        let sorted_index = self.grid.sorted_indices[column] as usize;
        let ray = row * self.columns() + sorted_index;
        let (sin, cos) = self.grid.rows[row];
        let direction = glam::vec3(
            cos * self.grid.cos_azimuth[sorted_index],
            cos * self.grid.sin_azimuth[sorted_index],
            sin,
        );
        (self.ids[ray] != NO_HIT).then(|| Hit { direction, range_m: self.ranges_m[ray], id: self.ids[ray] })
    }

    pub fn add(&mut self, target: &Target) {
        let Some(bounds) =
            AngularBounds::from_shape(target.shape, &target.sensor_from_shape, f64::from(self.max_range_m))
        else {
            return;
        };
        let scale_axial =
            |radius_m: f64, half_length_m: f64| scale_to_unit(DVec3::new(radius_m, radius_m, half_length_m));
        let (unit, unit_from_shape) = match *target.shape {
            Shape::Box { half_m } => (UnitShape::Cube, scale_to_unit(half_m)),
            Shape::Ellipsoid { radii_m } => (UnitShape::Sphere, scale_to_unit(radii_m)),
            Shape::Cylinder { radius_m, half_length_m } => {
                (UnitShape::Cylinder, scale_axial(radius_m, half_length_m))
            }
            Shape::Cone { radius_m, half_length_m } => {
                (UnitShape::Cone, scale_axial(radius_m, half_length_m))
            }
            Shape::Plane { normal } => {
                (UnitShape::Plane, DMat3::from_cols(DVec3::ZERO, DVec3::ZERO, normal).transpose())
            }
            Shape::Capsule { radius_m, half_length_m } => {
                return self.add_per_ray(target, &bounds, &Capsule::new_z(half_length_m, radius_m));
            }
            Shape::Mesh(ref mesh)
                if mesh.triangle_count() < TRIANGLES_PER_RAY * self.grid.count_rays_within(&bounds) =>
            {
                return mesh.triangles().for_each(|triangle| self.add_triangle(target, *triangle.vertices()));
            }
            Shape::Mesh(ref mesh) => return self.add_per_ray(target, &bounds, mesh),
            Shape::Empty => return,
        };
        let shape_from_sensor = target.sensor_from_shape.inverse();
        let origin = (unit_from_shape * shape_from_sensor.translation).as_vec3();
        let unit_from_sensor = (unit_from_shape * DMat3::from_quat(shape_from_sensor.rotation)).as_mat3();
        self.for_each_row(&bounds, |row| {
            kernels::cast_row(unit, origin, &unit_from_sensor, target.min_range_m, target.id, row)
        });
    }

    fn add_triangle(&mut self, target: &Target, corners_m: [DVec3; 3]) {
        let corners_m @ [a, b, c] = corners_m.map(|corner| target.sensor_from_shape.transform_point(corner));
        let Some(bounds) = AngularBounds::from_triangle(corners_m, f64::from(self.max_range_m)) else {
            return;
        };
        let normal = (b - a).cross(c - a);
        let rows = [b.cross(c), c.cross(a), normal].map(|row| (row / normal.dot(a)).as_vec3());
        let unit_from_sensor = Mat3::from_cols(rows[0], rows[1], rows[2]).transpose();
        let [first, second, _] = rows.map(|row| row.length() * 4.0 * f32::EPSILON);
        let unit = UnitShape::Triangle { tolerance: Vec3::new(first, second, first + second) };
        // A triangle that is viewed edge-on or has no area cannot be hit.
        if unit_from_sensor.is_finite() {
            self.for_each_row(&bounds, |row| {
                kernels::cast_row(unit, Vec3::ZERO, &unit_from_sensor, target.min_range_m, target.id, row)
            });
        }
    }

    fn add_per_ray(&mut self, target: &Target, bounds: &AngularBounds, shape: &impl RayCast) {
        let shape_from_sensor = target.sensor_from_shape.inverse();
        let rotation = DMat3::from_quat(shape_from_sensor.rotation);
        let start_m = f64::from(target.min_range_m);
        self.for_each_row(bounds, |row| {
            for (index, range_m) in row.ranges_m.iter_mut().enumerate() {
                let horizontal =
                    glam::vec2(row.cos_azimuth[index], row.sin_azimuth[index]) * row.cos_elevation;
                let direction = rotation * horizontal.extend(row.sin_elevation).as_dvec3();
                let ray = Ray::new(shape_from_sensor.translation + direction * start_m, direction);
                if let Some(distance_m) = shape.cast_local_ray(&ray, f64::from(*range_m) - start_m, false) {
                    *range_m = (start_m + distance_m) as f32;
                    row.ids[index] = target.id;
                }
            }
        });
    }

    fn for_each_row(&mut self, bounds: &AngularBounds, mut cast_row: impl FnMut(Row)) {
        let (grid, width) = (&self.grid, self.grid.sorted_indices.len());
        let mut column_ranges = None;
        for (index, &(sin_elevation, cos_elevation)) in grid.rows.iter().enumerate() {
            if !bounds.sin_elevations.contains(&f64::from(sin_elevation)) {
                continue;
            }
            // A row with an elevation beyond ±90° points backwards, so the azimuth bounds do not apply.
            let column_ranges = if cos_elevation < 0.0 {
                [0..width, 0..0]
            } else {
                column_ranges.get_or_insert_with(|| grid.find_columns_within(bounds)).clone()
            };
            for columns in column_ranges.into_iter().filter(|columns| !columns.is_empty()) {
                let rays = index * width + columns.start..index * width + columns.end;
                cast_row(Row {
                    sin_elevation,
                    cos_elevation,
                    sin_azimuth: &grid.sin_azimuth[columns.clone()],
                    cos_azimuth: &grid.cos_azimuth[columns],
                    ranges_m: &mut self.ranges_m[rays.clone()],
                    ids: &mut self.ids[rays],
                });
            }
        }
    }
}

/// Returns the scaling that maps the half extents `half_m` to 1.
fn scale_to_unit(half_m: DVec3) -> DMat3 {
    DMat3::from_diagonal(half_m.recip())
}
