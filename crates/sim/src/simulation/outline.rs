//! The world's wireframe, which the page draws under the point cloud.

use glam::Vec3;

use super::engine::Simulation;
use crate::world::{Pose, Shape};

/// Enough for a background layer, and the most that the page draws at an interactive frame rate.
const MAX_LINES: usize = 300_000;

impl Simulation {
    /// Changes whenever the result of [`Self::build_static_outline_m`] may have changed.
    pub fn layout_revision(&self) -> u64 {
        self.layout_revision
    }

    pub fn build_static_outline_m(&self) -> Vec<[Vec3; 2]> {
        build_lines(self.list_collision_shapes(false).collect())
    }

    /// Returns the wireframe of the dynamic bodies and the vehicles at their current poses.
    pub fn build_dynamic_outline_m(&self) -> Vec<[Vec3; 2]> {
        let hulls = self.collect_hulls();
        build_lines(
            hulls
                .iter()
                .map(|hull| (hull.world_from_hull, &hull.shape))
                .chain(self.list_collision_shapes(true))
                .collect(),
        )
    }

    fn list_collision_shapes(&self, is_dynamic: bool) -> impl Iterator<Item = (Pose, &Shape)> {
        let parts = self
            .physics
            .world()
            .collisions
            .iter()
            .filter(move |part| self.physics.is_dynamic(part.link) == is_dynamic);
        parts.map(|part| (self.physics.world_from_link(part.link) * part.link_from_part, &part.shape))
    }
}

fn build_lines(shapes: Vec<(Pose, &Shape)>) -> Vec<[Vec3; 2]> {
    let meshes = shapes.iter().filter(|(_, shape)| matches!(shape, Shape::Mesh(_))).count();
    let max_triangles = MAX_LINES / 4 / meshes.max(1);
    let transform_outline = |(pose, shape): (Pose, &Shape)| {
        shape
            .build_outline_m(max_triangles)
            .into_iter()
            .map(move |line| line.map(|end| pose.transform_point(end).as_vec3()))
    };
    shapes.into_iter().flat_map(transform_outline).take(MAX_LINES).collect()
}
