//! Accumulates the triangles of a mesh, within limits on their count and on the scene graph.

use std::sync::Arc;

use glam::{DMat4, DVec3, Vec3};
use parry3d_f64::bounding_volume::Aabb;
use parry3d_f64::shape::TriMesh;

use crate::world::{ScaledMesh, Shape};

/// Every instance counts towards the limit, so a small file cannot expand beyond it.
pub const MAX_TRIANGLES: usize = 10_000_000;
const MAX_NODE_DEPTH: usize = 100;
const MAX_NODE_VISITS: usize = 1_000_000;

#[derive(Default)]
pub struct Triangles {
    vertices: Vec<DVec3>,
    faces: Vec<[u32; 3]>,
    node_visits: usize,
}

impl Triangles {
    pub fn append(
        &mut self,
        vertices: impl Iterator<Item = DVec3>,
        faces: impl Iterator<Item = [u32; 3]>,
    ) -> Result<(), String> {
        let first = self.vertices.len();
        self.vertices.extend(vertices);
        let count = self.vertices.len() - first;
        for face in faces {
            if let Some(index) = face.iter().find(|&&index| index as usize >= count) {
                return Err(format!("a face uses vertex {index} of {count}"));
            }
            self.faces.push(face.map(|index| index + first as u32));
        }
        if self.faces.len().max(self.vertices.len() / 3) > MAX_TRIANGLES {
            return Err(format!("more than {MAX_TRIANGLES} triangles"));
        }
        Ok(())
    }

    pub fn append_instance(
        &mut self,
        vertices: &[[f32; 3]],
        faces: &[[u32; 3]],
        file_from_mesh: &DMat4,
    ) -> Result<(), String> {
        let transformed =
            vertices.iter().map(|&vertex| file_from_mesh.transform_point3(Vec3::from(vertex).as_dvec3()));
        self.append(transformed, faces.iter().copied())
    }

    /// Counts a node visit, and rejects a scene graph with cyclic or exponential instancing.
    pub fn visit_node(&mut self, depth: usize) -> Result<(), String> {
        self.node_visits += 1;
        if depth > MAX_NODE_DEPTH || self.node_visits > MAX_NODE_VISITS {
            return Err(format!(
                "nodes nest more than {MAX_NODE_DEPTH} deep or have more than {MAX_NODE_VISITS} instances"
            ));
        }
        Ok(())
    }

    /// Moves the centre of the bounding box to the origin.
    pub fn center(&mut self) {
        if !self.vertices.is_empty() {
            let center = Aabb::from_points(self.vertices.iter().copied()).center();
            self.vertices.iter_mut().for_each(|vertex| *vertex -= center);
        }
    }

    pub fn into_shape(self) -> Result<Shape, String> {
        if !self.vertices.iter().all(|vertex| vertex.as_vec3().is_finite()) {
            return Err("a vertex is not finite".into());
        }
        let mesh = TriMesh::new(self.vertices, self.faces).map_err(|_| "no triangles")?;
        Ok(Shape::Mesh(ScaledMesh::new(Arc::new(mesh))))
    }
}
