//! Rigid bodies with the surface physics of Gazebo's ODE back end.
//!
//! parry computes the contacts. The solver is implemented here, because directional and torsional friction,
//! slip and soft contact are all part of it. Nothing depends on hash order or threads, so runs are
//! deterministic.

mod body;
mod broad_phase;
mod convex_hulls;
mod error;
mod pair;
mod solver;

use std::sync::Arc;

use glam::DVec3;
use lidarscope_core::api::simulator::ModelState;
use parry3d_f64::bounding_volume::Aabb;

use crate::world::{Pose, Solid, Twist, World};
use body::{Body, BodyState, Collider};
use broad_phase::BroadPhase;
pub use error::PhysicsError;
use solver::Solver;

pub struct Physics {
    world: Arc<World>,
    bodies: Vec<Body>,
    /// For each link, its body's index and its pose in that body.
    mounts: Vec<(usize, Pose)>,
    /// The indices of the bodies that are not static.
    dynamic_bodies: Vec<usize>,
    colliders: Vec<Collider>,
    broad_phase: BroadPhase,
    solver: Solver,
    /// A cache shared with lidar slices that have not been cast yet. It is invalidated when a body moves.
    link_poses: Option<Arc<[Pose]>>,
    steps: u64,
    /// The error that stopped the physics, after which no step is taken.
    error: Option<PhysicsError>,
}

/// A solid that blocks a vehicle.
pub(crate) struct Obstacle<'a> {
    pub world_from_solid: Pose,
    pub solid: &'a Solid,
    pub name: &'a str,
}

impl Physics {
    pub fn new(world: Arc<World>) -> Result<Self, PhysicsError> {
        let (mut bodies, mounts) = body::build_bodies(&world);
        let colliders = body::attach_colliders(&world, &mut bodies, &mounts)?;
        let dynamic_bodies =
            (0..bodies.len()).filter(|&body| bodies[body].state != BodyState::Static).collect();
        let mut broad_phase = BroadPhase::default();
        broad_phase.rebuild(&world, &bodies, &colliders)?;
        let solver = Solver::new(world.solver);
        Ok(Self {
            world,
            bodies,
            mounts,
            dynamic_bodies,
            colliders,
            broad_phase,
            solver,
            link_poses: None,
            steps: 0,
            error: None,
        })
    }

    pub fn world(&self) -> &Arc<World> {
        &self.world
    }

    pub fn error(&self) -> Option<&PhysicsError> {
        self.error.as_ref()
    }

    /// Steps until `seconds` after the start, to the nearest step. An error is permanent: later calls return it too.
    pub fn run_until(&mut self, seconds: f64) -> Result<(), PhysicsError> {
        let last_step = (seconds / self.world.solver.step_s).round() as u64;
        while self.error.is_none()
            && self.steps < last_step
            && self.dynamic_bodies.iter().any(|&body| self.bodies[body].state == BodyState::Awake)
        {
            self.error = self.step().err();
        }
        self.steps = self.steps.max(last_step);
        self.error.clone().map_or(Ok(()), Err)
    }

    fn step(&mut self) -> Result<(), PhysicsError> {
        self.link_poses = None;
        self.steps += 1;
        let mut islands = Vec::new();
        for index in 0..self.dynamic_bodies.len() {
            let body = &self.bodies[self.dynamic_bodies[index]];
            if body.state == BodyState::Awake && body.last_step != self.steps {
                islands.push(self.solve_island(self.dynamic_bodies[index]));
            }
        }
        // Positions are integrated only after all contacts have been found.
        let (mut has_left_aabb, mut too_fast_model) = (false, None);
        for &index in islands.iter().flatten() {
            let body = &mut self.bodies[index];
            if !body.advance(self.world.solver.step_s) {
                too_fast_model.get_or_insert(body.model);
            }
            has_left_aabb |= body
                .colliders
                .iter()
                .any(|&collider| !self.broad_phase.is_within_aabb(collider, &self.colliders[collider], body));
        }
        if let Some(model) = too_fast_model {
            let seconds = self.steps as f64 * self.world.solver.step_s;
            return Err(PhysicsError::SpeedLimit { model: self.world.models[model].name.clone(), seconds });
        }
        if has_left_aabb {
            self.broad_phase.refresh(&self.world, &self.bodies, &self.colliders)?;
        }
        Ok(())
    }

    /// Solves the velocities of the island that contains body `first`, and returns the bodies that stay awake.
    fn solve_island(&mut self, first: usize) -> Vec<usize> {
        let (mut island, mut active_pairs) = (vec![first], Vec::new());
        self.bodies[first].last_step = self.steps;
        let mut next = 0;
        while let Some(&index) = island.get(next) {
            next += 1;
            let mut has_contact = false;
            for &pair_index in &self.broad_phase.pairs_of_body[index] {
                let pair = &mut self.broad_phase.pairs[pair_index];
                if pair.last_step != self.steps {
                    pair.last_step = self.steps;
                    pair.find_contacts(&self.world, &self.bodies, &self.colliders);
                    active_pairs.extend((!pair.points.is_empty()).then_some(pair_index));
                }
                has_contact |= pair.points.iter().any(|point| point.depth_m >= 0.0);
                let other = pair.bodies[usize::from(pair.bodies[0] == index)];
                let body = &mut self.bodies[other];
                if !pair.points.is_empty() && body.state != BodyState::Static && body.last_step != self.steps
                {
                    (body.state, body.last_step) = (BodyState::Awake, self.steps);
                    island.push(other);
                }
            }
            self.bodies[index].update_rest_time(has_contact, self.world.solver.step_s);
        }
        if island.iter().all(|&index| self.bodies[index].is_ready_to_sleep()) {
            island.drain(..).for_each(|index| self.bodies[index].sleep());
        } else {
            self.solver.solve(
                self.world.gravity_mps2,
                &island,
                &active_pairs,
                &mut self.bodies,
                &mut self.broad_phase.pairs,
            );
        }
        island
    }

    pub fn world_from_link(&self, link: usize) -> Pose {
        let (body, body_from_link) = self.mounts[link];
        self.bodies[body].world_from_body * body_from_link
    }

    pub(crate) fn link_poses(&mut self) -> Arc<[Pose]> {
        let poses = self.link_poses.take();
        let poses =
            poses.unwrap_or_else(|| (0..self.mounts.len()).map(|link| self.world_from_link(link)).collect());
        self.link_poses.insert(poses).clone()
    }

    pub fn world_from_model(&self, model: usize) -> Pose {
        let model = &self.world.models[model];
        let Some(link) = model.canonical_link else { return model.world_from_model };
        self.world_from_link(link) * self.world.links[link].world_from_link.inv_mul(&model.world_from_model)
    }

    pub fn get_model_state(&self, model: usize) -> ModelState {
        let pose = self.world_from_model(model);
        let velocity = self
            .find_body(model)
            .map_or_else(Twist::default, |body| self.bodies[body].velocity_at(pose.translation));
        ModelState {
            position: pose.translation,
            orientation: pose.rotation,
            linear_velocity: velocity.linear_mps,
            angular_velocity: velocity.angular_radps,
        }
    }

    /// Returns whether forces can move `link`.
    pub fn is_dynamic(&self, link: usize) -> bool {
        self.bodies[self.mounts[link].0].state != BodyState::Static
    }

    fn find_body(&self, model: usize) -> Option<usize> {
        self.world.models[model].canonical_link.map(|link| self.mounts[link].0)
    }

    /// Adds a constant force and torque at a model's centre of mass, in world axes. Returns false for a static model.
    #[must_use]
    pub fn add_load(&mut self, model: usize, force_n: DVec3, torque_nm: DVec3) -> bool {
        let Some(body) = self.find_body(model).filter(|&body| self.bodies[body].state != BodyState::Static)
        else {
            return false;
        };
        let body = &mut self.bodies[body];
        body.force_n += force_n;
        body.torque_nm += torque_nm;
        body.wake();
        true
    }

    /// Sets the pose of a top-level model and zeroes its velocity. [`Self::run_until`] reports a resulting error.
    pub fn set_model_pose(&mut self, model: usize, world_from_model: Pose) {
        let displacement = world_from_model * self.world_from_model(model).inverse();
        for body in self.bodies.iter_mut().filter(|body| body.model == model) {
            body.world_from_body = displacement * body.world_from_body;
            body.velocity = Twist::default();
        }
        // Wakes every dynamic body, since any of them may have been resting on the model.
        self.dynamic_bodies.iter().for_each(|&body| self.bodies[body].wake());
        if let Err(error) = self.broad_phase.rebuild(&self.world, &self.bodies, &self.colliders) {
            self.error.get_or_insert(error);
        }
        self.link_poses = None;
    }

    pub(crate) fn find_obstacles<'a>(&'a self, bounds: &'a Aabb) -> impl Iterator<Item = Obstacle<'a>> {
        self.broad_phase.find_colliders(bounds).filter_map(|index| {
            let collider = &self.colliders[index];
            let part = &self.world.collisions[collider.collision];
            (part.surface.collide_bitmask != 0 && !part.surface.collide_without_contact).then(|| Obstacle {
                world_from_solid: self.bodies[collider.body].world_from_body * collider.body_from_solid,
                solid: &collider.solid,
                name: &self.world.models[self.world.links[part.link].model].name,
            })
        })
    }
}
