//! A scaled instance of a shared triangle mesh.

use std::sync::Arc;

use glam::DVec3;
use parry3d_f64::bounding_volume::Aabb;
use parry3d_f64::mass_properties::MassProperties;
use parry3d_f64::query::{Ray, RayCast, RayIntersection};
use parry3d_f64::shape::{TriMesh, Triangle};

/// A scale of 0 flattens a mesh. It is raised to this value, so that queries can divide by it.
const MIN_SCALE: f64 = 1e-9;

/// Instances share the vertices and the BVH. Queries apply the scale, so an instance has a constant size.
#[derive(Clone, Debug)]
pub struct ScaledMesh {
    unscaled: Arc<TriMesh>,
    scale: DVec3,
}

impl ScaledMesh {
    pub fn new(unscaled: Arc<TriMesh>) -> Self {
        Self { unscaled, scale: DVec3::ONE }
    }

    /// Returns another instance of the mesh, whose scale is multiplied by `factor`. A negative factor mirrors.
    pub fn scaled(&self, factor: DVec3) -> Self {
        let scale = (self.scale * factor).map(|scale| scale.abs().max(MIN_SCALE).copysign(scale));
        Self { unscaled: Arc::clone(&self.unscaled), scale }
    }

    pub fn unscaled(&self) -> &Arc<TriMesh> {
        &self.unscaled
    }

    pub fn scale(&self) -> DVec3 {
        self.scale
    }

    pub fn triangle_count(&self) -> usize {
        self.unscaled.num_triangles()
    }

    pub fn local_aabb(&self) -> Aabb {
        self.unscaled.local_aabb().scaled(self.scale)
    }

    pub fn triangles(&self) -> impl Iterator<Item = Triangle> {
        self.unscaled.triangles().map(|triangle| triangle.scaled(self.scale))
    }

    /// Calls `visit` for each triangle whose bounding box intersects `aabb`.
    pub(crate) fn for_each_triangle_in(&self, aabb: &Aabb, mut visit: impl FnMut(&Triangle)) {
        for index in self.unscaled.bvh().intersect_aabb(&aabb.scaled(self.scale.recip())) {
            visit(&self.unscaled.triangle(index).scaled(self.scale));
        }
    }

    pub(crate) fn compute_mass_properties(&self, density_kgpm3: f64) -> MassProperties {
        let vertices: Vec<_> = self.unscaled.vertices().iter().map(|&vertex| vertex * self.scale).collect();
        MassProperties::from_trimesh(density_kgpm3, &vertices, self.unscaled.indices())
    }

    /// The direction is not renormalised, so the ray parameter of a hit is the same in both spaces.
    fn unscale_ray(&self, ray: &Ray) -> Ray {
        Ray::new(ray.origin / self.scale, ray.dir / self.scale)
    }
}

impl RayCast for ScaledMesh {
    fn cast_local_ray(&self, ray: &Ray, max_time: f64, solid: bool) -> Option<f64> {
        self.unscaled.cast_local_ray(&self.unscale_ray(ray), max_time, solid)
    }

    fn cast_local_ray_and_get_normal(
        &self,
        ray: &Ray,
        max_time: f64,
        solid: bool,
    ) -> Option<RayIntersection> {
        let mut hit = self.unscaled.cast_local_ray_and_get_normal(&self.unscale_ray(ray), max_time, solid)?;
        hit.normal = (hit.normal / self.scale).normalize_or_zero();
        Some(hit)
    }
}
