//! The narrow phase: the combined surface parameters and the contact points of two colliders.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use glam::DVec3;
use parry3d_f64::query::{ContactManifold, DefaultQueryDispatcher, PersistentQueryDispatcher};

use super::body::{Body, BodyState, Collider};
use crate::world::{Pose, Solid, Surface, World};

/// Gaps up to this size count as contact, so that rounding does not make a resting contact intermittent.
pub const CONTACT_MARGIN_M: f64 = 1e-4;
/// Contact points closer than this are merged.
const MERGE_DISTANCE_M: f64 = 1e-3;
/// Gazebo's default maximum number of contacts for a collision.
const MAX_POINTS: usize = 10;
/// Replaces a negative friction coefficient, which means unlimited.
const UNLIMITED_MU: f64 = 1e9;

pub struct Pair {
    pub colliders: [usize; 2],
    pub bodies: [usize; 2],
    pub surface: PairSurface,
    pub points: Vec<ContactPoint>,
    pub last_step: u64,
    previous: Vec<ContactPoint>,
    manifolds: Vec<ContactManifold<(), ()>>,
}

#[derive(Clone, Copy)]
pub struct ContactPoint {
    pub position_m: DVec3,
    /// Points from the first body to the second.
    pub normal: DVec3,
    /// The direction of `mu`.
    pub tangent: DVec3,
    /// The penetration depth, which is negative for a gap.
    pub depth_m: f64,
    /// The impulse applied to the second body in the previous step, which warm-starts the solver.
    pub impulse: DVec3,
    pub spin_impulse: f64,
    local_point_m: DVec3,
}

pub struct PairSurface {
    pub mu: [f64; 2],
    pub slip: [f64; 2],
    pub torsional_slip: f64,
    pub restitution: f64,
    pub bounce_threshold_mps: f64,
    pub kp: f64,
    pub kd: f64,
    pub max_vel_mps: f64,
    pub min_depth_m: f64,
    torsional_coefficient: f64,
    patch: ContactPatch,
    /// The index of the side whose `fdir1` applies.
    fdir1_side: Option<usize>,
}

enum ContactPatch {
    Fixed { radius_m: f64 },
    ByDepth { surface_radius_m: f64 },
}

impl PairSurface {
    fn combine(sides: [&Surface; 2], is_dynamic: [bool; 2]) -> Self {
        let [a, b] = sides;
        let normalize_mu = |mu: f64| if mu < 0.0 { UNLIMITED_MU } else { mu.min(UNLIMITED_MU) };
        let min_of_dynamic = |value: fn(&Surface) -> f64| {
            (0..2)
                .filter(|&side| is_dynamic[side])
                .map(|side| value(sides[side]))
                .fold(f64::INFINITY, f64::min)
        };
        // A surface radius of 0 means flat.
        let curvature: f64 =
            sides.iter().filter(|side| side.surface_radius > 0.0).map(|side| 1.0 / side.surface_radius).sum();
        let fdir1_sides = (0..2).rev().filter(|&side| sides[side].fdir1 != DVec3::ZERO);
        Self {
            mu: [a.mu.min(b.mu), a.mu2.min(b.mu2)].map(normalize_mu),
            slip: [a.slip1 + b.slip1, a.slip2 + b.slip2],
            torsional_slip: a.torsional_slip + b.torsional_slip,
            restitution: a.restitution_coefficient.min(b.restitution_coefficient),
            bounce_threshold_mps: a.bounce_threshold.min(b.bounce_threshold),
            kp: 1.0 / (1.0 / a.kp + 1.0 / b.kp),
            kd: a.kd + b.kd,
            max_vel_mps: min_of_dynamic(|side| side.max_vel),
            min_depth_m: min_of_dynamic(|side| side.min_depth),
            torsional_coefficient: a.torsional_coefficient.min(b.torsional_coefficient),
            patch: if a.use_patch_radius && b.use_patch_radius {
                ContactPatch::Fixed { radius_m: a.patch_radius.max(b.patch_radius) }
            } else {
                ContactPatch::ByDepth {
                    surface_radius_m: if curvature > 0.0 { 1.0 / curvature } else { 0.0 },
                }
            },
            fdir1_side: fdir1_sides.min_by(|&first, &second| sides[first].mu.total_cmp(&sides[second].mu)),
        }
    }

    /// Returns the maximum torsional friction torque per newton of normal force.
    pub fn torsion_arm_m(&self, compression_m: f64) -> f64 {
        let radius_m = match self.patch {
            ContactPatch::Fixed { radius_m } => radius_m,
            ContactPatch::ByDepth { surface_radius_m } => (surface_radius_m * compression_m).sqrt(),
        };
        3.0 * PI / 16.0 * radius_m * self.torsional_coefficient
    }
}

impl Pair {
    pub fn new(indices: [usize; 2], world: &World, bodies: &[Body], colliders: &[Collider]) -> Self {
        let sides = indices.map(|index| &colliders[index]);
        Self {
            colliders: indices,
            bodies: sides.map(|side| side.body),
            surface: PairSurface::combine(
                sides.map(|side| &world.collisions[side.collision].surface),
                sides.map(|side| bodies[side.body].state != BodyState::Static),
            ),
            points: Vec::new(),
            last_step: 0,
            previous: Vec::new(),
            manifolds: Vec::new(),
        }
    }

    pub fn find_contacts(&mut self, world: &World, bodies: &[Body], colliders: &[Collider]) {
        let sides = self.colliders.map(|index| &colliders[index]);
        let poses = sides.map(|side| bodies[side.body].world_from_body * side.body_from_solid);
        self.update_manifolds(sides.map(|side| &side.solid), &poses[0].inv_mul(&poses[1]));
        let fdir1 = self.surface.fdir1_side.map_or(DVec3::ZERO, |side| {
            let part = &world.collisions[sides[side].collision];
            bodies[sides[side].body].world_from_body.rotation
                * (sides[side].body_from_part * part.surface.fdir1.normalize())
        });

        std::mem::swap(&mut self.points, &mut self.previous);
        self.points.clear();
        for manifold in &self.manifolds {
            let normal = poses[0].rotation * manifold.local_n1;
            for contact in manifold.points.iter().filter(|contact| contact.dist <= CONTACT_MARGIN_M) {
                let point = ContactPoint {
                    position_m: poses[1].transform_point(contact.local_p2),
                    normal,
                    tangent: compute_first_tangent(normal, fdir1),
                    depth_m: -contact.dist,
                    impulse: DVec3::ZERO,
                    spin_impulse: 0.0,
                    local_point_m: contact.local_p2,
                };
                match self.points.iter_mut().find(|existing| existing.coincides_with(&point)) {
                    Some(existing) if existing.depth_m < point.depth_m => *existing = point,
                    Some(_) => {}
                    None => self.points.push(point),
                }
            }
        }
        reduce_points(&mut self.points);
        // Contact points change as faces slide but the total load does not, so each previous impulse is
        // transferred to the nearest current point.
        for previous in &self.previous {
            let distance =
                |point: &ContactPoint| point.local_point_m.distance_squared(previous.local_point_m);
            if let Some(nearest) = self.points.iter_mut().min_by(|a, b| distance(a).total_cmp(&distance(b))) {
                nearest.impulse += previous.impulse;
                nearest.spin_impulse += previous.spin_impulse;
            }
        }
    }

    /// Computes one manifold for each pair of convex parts, reusing the allocations of the previous step.
    fn update_manifolds(&mut self, [first, second]: [&Solid; 2], first_from_second: &Pose) {
        let mut manifold_count = 0;
        first.for_each_part_pair(second, first_from_second, CONTACT_MARGIN_M, |first_part, second_part| {
            if manifold_count == self.manifolds.len() {
                self.manifolds.push(ContactManifold::new());
            }
            let manifold = &mut self.manifolds[manifold_count];
            manifold_count += 1;
            // parry reuses cached points for up to a degree of rotation, which makes a rolling cylinder bounce.
            manifold.points.clear();
            // Only plane-plane pairs are unsupported, and the broad phase never produces them.
            let _ = DefaultQueryDispatcher.contact_manifold_convex_convex(
                first_from_second,
                first_part,
                second_part,
                None,
                None,
                CONTACT_MARGIN_M,
                manifold,
            );
        });
        self.manifolds.truncate(manifold_count);
    }
}

impl ContactPoint {
    fn coincides_with(&self, other: &Self) -> bool {
        self.local_point_m.distance_squared(other.local_point_m) < MERGE_DISTANCE_M * MERGE_DISTANCE_M
    }
}

/// Projects `fdir1` onto the contact plane. If it is zero, uses ODE's default, which is world y on level ground.
fn compute_first_tangent(normal: DVec3, fdir1: DVec3) -> DVec3 {
    let projected = fdir1.reject_from_normalized(normal);
    if projected.length_squared() > 1e-12 {
        projected.normalize()
    } else if normal.z.abs() > FRAC_1_SQRT_2 {
        DVec3::new(0.0, -normal.z, normal.y).normalize()
    } else {
        DVec3::new(-normal.y, normal.x, 0.0).normalize_or(DVec3::X)
    }
}

/// Reduces `points` to `MAX_POINTS`, since a mesh can produce hundreds. Keeps the deepest point, then
/// repeatedly the one farthest from those kept.
fn reduce_points(points: &mut Vec<ContactPoint>) {
    if points.len() <= MAX_POINTS {
        return;
    }
    for kept in 0..MAX_POINTS {
        let score = |index: usize| {
            let distances = points[..kept]
                .iter()
                .map(|other| other.position_m.distance_squared(points[index].position_m));
            distances.reduce(f64::min).unwrap_or(points[index].depth_m)
        };
        let best = (kept..points.len()).max_by(|&a, &b| score(a).total_cmp(&score(b))).unwrap_or(kept);
        points.swap(kept, best);
    }
    points.truncate(MAX_POINTS);
}
