//! The form of a shape that contact queries use.

use parry3d_f64::bounding_volume::{Aabb, BoundingVolume};
use parry3d_f64::math::Pose;
use parry3d_f64::query::{Ray, RayCast};
use parry3d_f64::shape::{Shape, SharedShape};

use super::mesh::ScaledMesh;

#[derive(Clone)]
pub enum Solid {
    /// A primitive, a half-space or a convex hull.
    Convex(SharedShape),
    Mesh(ScaledMesh),
}

impl Solid {
    pub fn is_plane(&self) -> bool {
        matches!(self, Self::Convex(shape) if shape.as_halfspace().is_some())
    }

    pub fn compute_aabb(&self, world_from_solid: &Pose) -> Aabb {
        match self {
            Self::Convex(shape) => shape.compute_aabb(world_from_solid),
            Self::Mesh(mesh) => mesh.local_aabb().transform_by(world_from_solid),
        }
    }

    /// Returns the distance along `ray` to the first surface, which is the far side for a ray that starts inside.
    pub fn cast_ray(&self, world_from_solid: &Pose, ray: &Ray, max_range_m: f64) -> Option<f64> {
        match self {
            Self::Convex(shape) => shape.cast_ray(world_from_solid, ray, max_range_m, false),
            Self::Mesh(mesh) => mesh.cast_ray(world_from_solid, ray, max_range_m, false),
        }
    }

    /// Calls `visit` for each convex part of `self` and of `other` that may be within `margin_m` of each other.
    /// The parts of a mesh are its triangles. Each part is in the frame of its own solid.
    pub fn for_each_part_pair(
        &self,
        other: &Self,
        self_from_other: &Pose,
        margin_m: f64,
        mut visit: impl FnMut(&dyn Shape, &dyn Shape),
    ) {
        let mut visit_part = |part: &dyn Shape| match other {
            Self::Convex(shape) => visit(part, &**shape),
            Self::Mesh(mesh) => {
                let aabb = part.compute_aabb(&self_from_other.inverse()).loosened(margin_m);
                mesh.for_each_triangle_in(&aabb, |triangle| visit(part, triangle));
            }
        };
        match self {
            Self::Convex(shape) => visit_part(&**shape),
            Self::Mesh(mesh) => {
                let aabb = other.compute_aabb(self_from_other).loosened(margin_m);
                mesh.for_each_triangle_in(&aabb, |triangle| visit_part(triangle));
            }
        }
    }
}
