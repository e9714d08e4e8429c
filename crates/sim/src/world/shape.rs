//! SDF shapes, with their mass properties, collision solids and wireframes.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use glam::{DQuat, DVec3};
use parry3d_f64::math::Pose;
use parry3d_f64::shape::SharedShape;

use super::inertial::Inertial;
use super::mesh::ScaledMesh;
use super::solid::Solid;

/// Centred on the origin, with the axis along z.
#[derive(Clone, Debug)]
pub enum Shape {
    Box {
        half_m: DVec3,
    },
    Ellipsoid {
        radii_m: DVec3,
    },
    Cylinder {
        radius_m: f64,
        half_length_m: f64,
    },
    /// The tip points up.
    Cone {
        radius_m: f64,
        half_length_m: f64,
    },
    /// The length excludes the caps.
    Capsule {
        radius_m: f64,
        half_length_m: f64,
    },
    /// Infinite.
    Plane {
        normal: DVec3,
    },
    Mesh(ScaledMesh),
    /// SDF's `empty`, or a shape that could not be loaded.
    Empty,
}

/// The number of rings in an ellipsoid's hull, which keeps its faces within 0.5% of the true surface.
const HULL_RINGS: u32 = 24;
const CIRCLE_SEGMENTS: u32 = 20;

impl Shape {
    pub fn scaled(&self, scale: DVec3) -> Self {
        let radial = scale.x.max(scale.y);
        let mut scaled = self.clone();
        match &mut scaled {
            Self::Box { half_m: size_m } | Self::Ellipsoid { radii_m: size_m } => *size_m *= scale,
            Self::Cylinder { radius_m, half_length_m }
            | Self::Cone { radius_m, half_length_m }
            | Self::Capsule { radius_m, half_length_m } => {
                *radius_m *= radial;
                *half_length_m *= scale.z;
            }
            Self::Mesh(mesh) => *mesh = mesh.scaled(scale),
            Self::Plane { .. } | Self::Empty => {}
        }
        scaled
    }

    /// Returns the centre and half extents of the bounding box, or `None` for an infinite or empty shape.
    pub fn compute_bounds_m(&self) -> Option<(DVec3, DVec3)> {
        let half_m = match *self {
            Self::Box { half_m } | Self::Ellipsoid { radii_m: half_m } => half_m,
            Self::Cylinder { radius_m, half_length_m } | Self::Cone { radius_m, half_length_m } => {
                DVec3::new(radius_m, radius_m, half_length_m)
            }
            Self::Capsule { radius_m, half_length_m } => radius_m + DVec3::Z * half_length_m,
            Self::Mesh(ref mesh) => {
                return Some((mesh.local_aabb().center(), mesh.local_aabb().half_extents()));
            }
            Self::Plane { .. } | Self::Empty => return None,
        };
        Some((DVec3::ZERO, half_m))
    }

    /// Returns the solid for contact queries and its pose in this shape's frame.
    pub fn to_solid(&self) -> Option<(Pose, Solid)> {
        let z_from_y = Pose::from_rotation(DQuat::from_rotation_x(FRAC_PI_2));
        let convex = match *self {
            Self::Cylinder { radius_m, half_length_m } => {
                return Some((z_from_y, Solid::Convex(SharedShape::cylinder(half_length_m, radius_m))));
            }
            Self::Cone { radius_m, half_length_m } => {
                return Some((z_from_y, Solid::Convex(SharedShape::cone(half_length_m, radius_m))));
            }
            Self::Box { half_m } => SharedShape::cuboid(half_m.x, half_m.y, half_m.z),
            Self::Ellipsoid { radii_m } if radii_m == DVec3::splat(radii_m.x) => SharedShape::ball(radii_m.x),
            Self::Ellipsoid { radii_m } => {
                let (vertices, triangles) =
                    parry3d_f64::shape::Ball::new(1.0).to_trimesh(2 * HULL_RINGS, HULL_RINGS);
                // parry's sphere has its poles on y. With the poles on z, an ellipsoid rests on a vertex at
                // its true height.
                let vertices = vertices.iter().map(|&vertex| (z_from_y * vertex) * radii_m).collect();
                SharedShape::convex_mesh(vertices, &triangles)?
            }
            Self::Capsule { radius_m, half_length_m } => SharedShape::capsule_z(half_length_m, radius_m),
            Self::Plane { normal } => SharedShape::halfspace(normal),
            Self::Mesh(ref mesh) => return Some((Pose::IDENTITY, Solid::Mesh(mesh.clone()))),
            Self::Empty => return None,
        };
        Some((Pose::IDENTITY, Solid::Convex(convex)))
    }

    /// Returns the mass properties at uniform density, or `None` if the shape has no volume.
    pub(crate) fn compute_inertial(&self, density_kgpm3: f64) -> Option<Inertial> {
        if let Self::Ellipsoid { radii_m } = *self {
            let mass_kg = density_kgpm3 * 4.0 / 3.0 * PI * radii_m.element_product();
            let moments = (radii_m.length_squared() - radii_m * radii_m) * mass_kg / 5.0;
            let tensor_kgm2 = glam::DMat3::from_diagonal(moments);
            return Some(Inertial { mass_kg, center_m: DVec3::ZERO, tensor_kgm2 });
        }
        let (shape_from_solid, solid) = self.to_solid()?;
        let mass = match solid {
            Solid::Convex(shape) => shape.mass_properties(density_kgpm3),
            Solid::Mesh(mesh) => mesh.compute_mass_properties(density_kgpm3),
        };
        let inertial = Inertial {
            mass_kg: mass.mass(),
            center_m: mass.local_com,
            tensor_kgm2: mass.reconstruct_inertia_matrix(),
        };
        (inertial.mass_kg > 0.0).then(|| inertial.transformed(&shape_from_solid))
    }

    /// Returns the wireframe's line segments. A mesh with more than `max_triangles` is drawn as its bounding box.
    pub fn build_outline_m(&self, max_triangles: usize) -> Vec<[DVec3; 2]> {
        let ring =
            |radius_m: f64, z_m: f64| build_circle(DVec3::Z * z_m, DVec3::X * radius_m, DVec3::Y * radius_m);
        let sides = |low_radius_m: f64, high_radius_m: f64, half_m: f64| {
            [DVec3::X, DVec3::Y, DVec3::NEG_X, DVec3::NEG_Y]
                .map(|out| [out * low_radius_m - DVec3::Z * half_m, out * high_radius_m + DVec3::Z * half_m])
        };
        match *self {
            Self::Ellipsoid { radii_m } => (0..3)
                .flat_map(|axis| {
                    build_circle(
                        DVec3::ZERO,
                        DVec3::AXES[axis] * radii_m,
                        DVec3::AXES[(axis + 1) % 3] * radii_m,
                    )
                })
                .collect(),
            Self::Cylinder { radius_m, half_length_m: half_m } => ring(radius_m, -half_m)
                .chain(ring(radius_m, half_m))
                .chain(sides(radius_m, radius_m, half_m))
                .collect(),
            Self::Cone { radius_m, half_length_m: half_m } => {
                ring(radius_m, -half_m).chain(sides(radius_m, 0.0, half_m)).collect()
            }
            Self::Capsule { radius_m, half_length_m: half_m } => {
                let cap = Self::Ellipsoid { radii_m: DVec3::splat(radius_m) }.build_outline_m(0);
                let cap_at = |z_m: f64| cap.iter().map(move |line| line.map(|end| end + DVec3::Z * z_m));
                cap_at(half_m).chain(cap_at(-half_m)).chain(sides(radius_m, radius_m, half_m)).collect()
            }
            Self::Mesh(ref mesh) if mesh.triangle_count() <= max_triangles => {
                mesh.triangles().flat_map(|t| [[t.a, t.b], [t.b, t.c], [t.c, t.a]]).collect()
            }
            _ => {
                self.compute_bounds_m().map_or_default(|(center_m, half_m)| build_box_edges(center_m, half_m))
            }
        }
    }
}

fn build_circle(center: DVec3, first: DVec3, second: DVec3) -> impl Iterator<Item = [DVec3; 2]> {
    let point = move |index: u32| {
        let (sin, cos) = (TAU * f64::from(index) / f64::from(CIRCLE_SEGMENTS)).sin_cos();
        center + first * cos + second * sin
    };
    (0..CIRCLE_SEGMENTS).map(move |index| [point(index), point(index + 1)])
}

fn build_box_edges(center: DVec3, half: DVec3) -> Vec<[DVec3; 2]> {
    let mut edges = Vec::new();
    for axis in 0..3 {
        let [along, across, up] = [0, 1, 2].map(|offset| DVec3::AXES[(axis + offset) % 3] * half);
        for offset in [across + up, across - up, up - across, -across - up] {
            edges.push([center + offset - along, center + offset + along]);
        }
    }
    edges
}
