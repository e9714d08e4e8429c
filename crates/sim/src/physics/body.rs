//! Rigid bodies, each a group of links welded by joints, and their colliders.

use glam::{DMat3, DQuat, DVec3};
use parry3d_f64::bounding_volume::Aabb;

use super::convex_hulls::ConvexHulls;
use super::error::{MAX_SPEED, PhysicsError};
use crate::world::{Inertial, Link, Pose, Solid, Twist, World};

/// As in Gazebo, a body sleeps after 1 s below 0.1 m/s and 0.1 rad/s.
const REST_SPEED: f64 = 0.1;
const REST_BEFORE_SLEEP_S: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyState {
    Static,
    Awake,
    Asleep,
}

pub struct Body {
    /// The origin is the centre of mass.
    pub world_from_body: Pose,
    pub velocity: Twist,
    /// The velocity integrated in this step: `velocity` plus the penetration correction.
    pub step_velocity: Twist,
    pub state: BodyState,
    pub inverse_mass: f64,
    /// The fraction of the mass that gravity acts on.
    pub gravity_scale: f64,
    pub force_n: DVec3,
    pub torque_nm: DVec3,
    pub model: usize,
    pub colliders: Vec<usize>,
    /// The last step in which the body joined an island.
    pub last_step: u64,
    tensor_kgm2: DMat3,
    inverse_tensor: DMat3,
    can_sleep: bool,
    rest_s: f64,
}

pub struct Collider {
    pub collision: usize,
    pub body: usize,
    /// The rotation of the frame in which `fdir1` is expressed.
    pub body_from_part: DQuat,
    pub body_from_solid: Pose,
    pub solid: Solid,
}

/// Groups welded links into bodies. Also returns, for each link, its body's index and its pose in that body.
pub fn build_bodies(world: &World) -> (Vec<Body>, Vec<(usize, Pose)>) {
    let mut groups: Vec<Vec<&Link>> = Vec::new();
    let mut body_of_link: Vec<usize> = Vec::new();
    for link in &world.links {
        let body = body_of_link.get(link.weld_root).copied().unwrap_or(groups.len());
        groups.resize_with(groups.len().max(body + 1), Vec::new);
        groups[body].push(link);
        body_of_link.push(body);
    }
    let bodies: Vec<_> = groups.iter().map(|links| Body::new(links)).collect();
    let mount =
        |(link, body): (&Link, usize)| (body, bodies[body].world_from_body.inv_mul(&link.world_from_link));
    let mounts = world.links.iter().zip(body_of_link).map(mount).collect();
    (bodies, mounts)
}

pub fn attach_colliders(
    world: &World,
    bodies: &mut [Body],
    mounts: &[(usize, Pose)],
) -> Result<Vec<Collider>, PhysicsError> {
    let (mut colliders, mut hulls) = (Vec::new(), ConvexHulls::default());
    for (collision, part) in world.collisions.iter().enumerate() {
        let Some((part_from_solid, mut solid)) = part.shape.to_solid() else { continue };
        let (body, body_from_link) = mounts[part.link];
        // Contacts between two triangle meshes have no defined inside, so a dynamic mesh uses its convex hull.
        if bodies[body].state != BodyState::Static
            && let Solid::Mesh(mesh) = &solid
            && let Some(hull) = hulls.get_or_build(mesh, &part.name)?
        {
            solid = Solid::Convex(hull);
        }
        bodies[body].colliders.push(colliders.len());
        let body_from_part = body_from_link * part.link_from_part;
        let body_from_solid = body_from_part * part_from_solid;
        colliders.push(Collider {
            collision,
            body,
            body_from_part: body_from_part.rotation,
            body_from_solid,
            solid,
        });
    }
    Ok(colliders)
}

impl Collider {
    pub fn compute_aabb(&self, body: &Body) -> Aabb {
        self.solid.compute_aabb(&(body.world_from_body * self.body_from_solid))
    }
}

impl Body {
    fn new(links: &[&Link]) -> Self {
        let root = links[0];
        let is_static = links.iter().any(|link| link.is_static);
        let in_root =
            |link: &&Link| link.inertial.transformed(&root.world_from_link.inv_mul(&link.world_from_link));
        let inertial = links.iter().map(in_root).reduce(Inertial::combine).expect("a body has a link");
        let center_m = if is_static { DVec3::ZERO } else { inertial.center_m };
        let spin = root.velocity.angular_radps;
        let linear_mps = root.velocity.linear_mps + spin.cross(root.world_from_link.rotation * center_m);
        let gravity_mass_kg: f64 =
            links.iter().filter(|link| link.has_gravity).map(|link| link.inertial.mass_kg).sum();
        Self {
            world_from_body: root.world_from_link * Pose::from_translation(center_m),
            velocity: if is_static { Twist::default() } else { Twist { linear_mps, angular_radps: spin } },
            step_velocity: Twist::default(),
            state: if is_static { BodyState::Static } else { BodyState::Awake },
            inverse_mass: if is_static { 0.0 } else { inertial.mass_kg.recip() },
            gravity_scale: gravity_mass_kg / inertial.mass_kg,
            force_n: DVec3::ZERO,
            torque_nm: DVec3::ZERO,
            model: root.model,
            colliders: Vec::new(),
            last_step: 0,
            tensor_kgm2: inertial.tensor_kgm2,
            inverse_tensor: if is_static { DMat3::ZERO } else { inertial.tensor_kgm2.inverse() },
            can_sleep: links.iter().all(|link| link.can_sleep),
            rest_s: 0.0,
        }
    }

    /// Returns the inverse inertia tensor in world axes.
    pub fn inverse_inertia(&self) -> DMat3 {
        let rotation = DMat3::from_quat(self.world_from_body.rotation);
        rotation * self.inverse_tensor * rotation.transpose()
    }

    pub fn velocity_at(&self, point_m: DVec3) -> Twist {
        let Twist { linear_mps, angular_radps } = self.velocity;
        Twist {
            linear_mps: linear_mps + angular_radps.cross(point_m - self.world_from_body.translation),
            angular_radps,
        }
    }

    /// Integrates the pose over `step_s`. If a speed reaches `MAX_SPEED` or is NaN, stops the body at its current
    /// pose and returns false.
    #[must_use]
    pub fn advance(&mut self, step_s: f64) -> bool {
        let previous_pose = self.world_from_body;
        let pose = &mut self.world_from_body;
        // Conserving angular momentum across the rotation gives the gyroscopic effect and is numerically stable.
        let momentum =
            pose.rotation * (self.tensor_kgm2 * (pose.rotation.inverse() * self.velocity.angular_radps));
        pose.translation += self.step_velocity.linear_mps * step_s;
        pose.rotation =
            (DQuat::from_scaled_axis(self.step_velocity.angular_radps * step_s) * pose.rotation).normalize();
        self.velocity.angular_radps = self.inverse_inertia() * momentum;
        let is_within_limit = [self.step_velocity, self.velocity]
            .iter()
            .all(|twist| twist.linear_mps.length() < MAX_SPEED && twist.angular_radps.length() < MAX_SPEED);
        if !is_within_limit {
            (self.world_from_body, self.velocity) = (previous_pose, Twist::default());
        }
        is_within_limit
    }

    /// Accumulates rest time only during contact, so that a slow body does not sleep in mid-air.
    pub fn update_rest_time(&mut self, has_contact: bool, step_s: f64) {
        let speed = self.velocity.linear_mps.length().max(self.velocity.angular_radps.length());
        if speed >= REST_SPEED || self.force_n != DVec3::ZERO || self.torque_nm != DVec3::ZERO {
            self.rest_s = 0.0;
        } else if has_contact {
            self.rest_s += step_s;
        }
    }

    pub fn is_ready_to_sleep(&self) -> bool {
        self.can_sleep && self.rest_s >= REST_BEFORE_SLEEP_S
    }

    pub fn sleep(&mut self) {
        (self.state, self.velocity) = (BodyState::Asleep, Twist::default());
    }

    pub fn wake(&mut self) {
        (self.state, self.rest_s) = (BodyState::Awake, 0.0);
    }
}
