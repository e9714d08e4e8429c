//! The convex hulls of dynamic meshes, computed once for each mesh and shared by instances of equal scale.

use std::collections::HashMap;
use std::sync::Arc;

use glam::DVec3;
use parry3d_f64::shape::{SharedShape, TriMesh};
use parry3d_f64::transformation::try_convex_hull;

use super::error::{MAX_HULL_VERTICES, PhysicsError};
use crate::world::ScaledMesh;

type Polyhedron = (Vec<DVec3>, Vec<[u32; 3]>);

/// The keys are the addresses of meshes, so the cache must not outlive the world.
#[derive(Default)]
pub struct ConvexHulls {
    unscaled: HashMap<*const TriMesh, Option<Polyhedron>>,
    scaled: HashMap<(*const TriMesh, [u64; 3]), Option<SharedShape>>,
    vertex_count: usize,
}

impl ConvexHulls {
    /// Returns `None` for a degenerate mesh. `collision_name` identifies the mesh in errors.
    pub fn get_or_build(
        &mut self,
        mesh: &ScaledMesh,
        collision_name: &str,
    ) -> Result<Option<SharedShape>, PhysicsError> {
        let (address, scale) = (Arc::as_ptr(mesh.unscaled()), mesh.scale());
        let key = (address, scale.to_array().map(f64::to_bits));
        if let Some(hull) = self.scaled.get(&key) {
            return Ok(hull.clone());
        }
        let unscaled =
            self.unscaled.entry(address).or_insert_with(|| try_convex_hull(mesh.unscaled().vertices()).ok());
        let Some((vertices, faces)) = unscaled else { return Ok(None) };
        self.vertex_count += vertices.len();
        if self.vertex_count > MAX_HULL_VERTICES {
            return Err(PhysicsError::TooManyHullVertices { collision: collision_name.to_owned() });
        }
        // Mirroring reverses the winding order, which must be restored for the normals to point outwards.
        let is_mirrored = scale.element_product() < 0.0;
        let faces: Vec<_> =
            faces.iter().map(|&[a, b, c]| if is_mirrored { [a, c, b] } else { [a, b, c] }).collect();
        let hull = SharedShape::convex_mesh(vertices.iter().map(|&vertex| vertex * scale).collect(), &faces);
        self.scaled.insert(key, hull.clone());
        Ok(hull)
    }
}
