//! Finds the collider pairs that may be in contact. The pairs stay valid until a collider leaves its enlarged AABB.

use std::collections::HashMap;

use parry3d_f64::bounding_volume::{Aabb, BoundingVolume};
use parry3d_f64::partitioning::{Bvh, BvhBuildStrategy};

use super::body::{Body, BodyState, Collider};
use super::error::{MAX_PAIRS, PhysicsError};
use super::pair::{CONTACT_MARGIN_M, Pair};
use crate::world::World;

const AABB_MARGIN_M: f64 = 0.05;
/// An AABB is also extended by this much travel time, so that a fast body does not force an update in every step.
const AABB_LOOKAHEAD_S: f64 = 0.05;

#[derive(Default)]
pub struct BroadPhase {
    pub pairs: Vec<Pair>,
    pub pairs_of_body: Vec<Vec<usize>>,
    aabbs: Vec<Aabb>,
    /// Planes are unbounded, so they pair with every collider.
    planes: Vec<usize>,
    static_tree: Tree,
    dynamic_tree: Tree,
}

/// A BVH with a map from leaf index to collider index, because parry requires contiguous leaf indices.
#[derive(Default)]
struct Tree {
    bvh: Bvh,
    colliders: Vec<usize>,
}

impl Tree {
    fn new(colliders: Vec<usize>, aabbs: &[Aabb]) -> Self {
        let leaves: Vec<_> = colliders.iter().map(|&index| aabbs[index]).collect();
        Self { bvh: Bvh::from_leaves(BvhBuildStrategy::Binned, &leaves), colliders }
    }

    fn find_overlapping<'a>(&'a self, bounds: &'a Aabb) -> impl Iterator<Item = usize> {
        self.bvh.intersect_aabb(bounds).map(|leaf| self.colliders[leaf as usize])
    }
}

impl BroadPhase {
    /// Rebuilds both trees. Called at the start and after a static body has been moved.
    pub fn rebuild(
        &mut self,
        world: &World,
        bodies: &[Body],
        colliders: &[Collider],
    ) -> Result<(), PhysicsError> {
        self.aabbs = colliders.iter().map(|collider| collider.compute_aabb(&bodies[collider.body])).collect();
        self.planes = (0..colliders.len()).filter(|&index| colliders[index].solid.is_plane()).collect();
        let is_static = |index: &usize| {
            bodies[colliders[*index].body].state == BodyState::Static && !colliders[*index].solid.is_plane()
        };
        self.static_tree = Tree::new((0..colliders.len()).filter(is_static).collect(), &self.aabbs);
        self.refresh(world, bodies, colliders)
    }

    /// Rebuilds the dynamic tree and the pairs. Called after a dynamic collider has left its AABB.
    pub fn refresh(
        &mut self,
        world: &World,
        bodies: &[Body],
        colliders: &[Collider],
    ) -> Result<(), PhysicsError> {
        let is_dynamic = |index: &usize| {
            bodies[colliders[*index].body].state != BodyState::Static && !colliders[*index].solid.is_plane()
        };
        let dynamic: Vec<_> = (0..colliders.len()).filter(is_dynamic).collect();
        for &index in &dynamic {
            let body = &bodies[colliders[index].body];
            let mut bounds = colliders[index].compute_aabb(body).loosened(AABB_MARGIN_M);
            bounds.merge(&bounds.translated(body.velocity.linear_mps * AABB_LOOKAHEAD_S));
            self.aabbs[index] = bounds;
        }
        self.dynamic_tree = Tree::new(dynamic, &self.aabbs);

        let mut keys = Vec::new();
        for &second in &self.dynamic_tree.colliders {
            let is_paired = |&first: &usize| {
                let is_listed_once = !is_dynamic(&first) || first < second;
                is_listed_once && can_collide(world, bodies, &colliders[first], &colliders[second])
            };
            keys.extend(
                self.find_colliders(&self.aabbs[second]).filter(is_paired).map(|first| [first, second]),
            );
            if keys.len() > MAX_PAIRS {
                return Err(make_overlap_error(&keys, world, colliders));
            }
        }
        let mut existing: HashMap<_, _> = self.pairs.drain(..).map(|pair| (pair.colliders, pair)).collect();
        let pairs: Vec<_> = keys
            .into_iter()
            .map(|key| existing.remove(&key).unwrap_or_else(|| Pair::new(key, world, bodies, colliders)))
            .collect();
        self.pairs_of_body = vec![Vec::new(); bodies.len()];
        for (index, pair) in pairs.iter().enumerate() {
            pair.bodies.iter().for_each(|&body| self.pairs_of_body[body].push(index));
        }
        self.pairs = pairs;
        Ok(())
    }

    pub fn is_within_aabb(&self, index: usize, collider: &Collider, body: &Body) -> bool {
        collider.solid.is_plane()
            || self.aabbs[index].contains(&collider.compute_aabb(body).loosened(CONTACT_MARGIN_M))
    }

    pub fn find_colliders<'a>(&'a self, bounds: &'a Aabb) -> impl Iterator<Item = usize> {
        self.planes
            .iter()
            .copied()
            .chain(self.static_tree.find_overlapping(bounds))
            .chain(self.dynamic_tree.find_overlapping(bounds))
    }
}

/// Names the dynamic collider with the most pairs in `keys`, which are grouped by their second collider.
fn make_overlap_error(keys: &[[usize; 2]], world: &World, colliders: &[Collider]) -> PhysicsError {
    let largest_group = keys.chunk_by(|a, b| a[1] == b[1]).max_by_key(|group| group.len()).unwrap_or(keys);
    // Planes and static colliders come first, so the last partner is dynamic if any is.
    let [other, collision] = largest_group[largest_group.len() - 1]
        .map(|index| world.collisions[colliders[index].collision].name.clone());
    PhysicsError::TooManyOverlaps { collision, other, overlap_count: largest_group.len() }
}

fn can_collide(world: &World, bodies: &[Body], first: &Collider, second: &Collider) -> bool {
    let parts = [first, second].map(|collider| &world.collisions[collider.collision]);
    let are_different_models = bodies[first.body].model != bodies[second.body].model;
    first.body != second.body
        && (are_different_models || parts.iter().any(|part| world.links[part.link].self_collide))
        && parts[0].surface.collides_with(&parts[1].surface)
}
