//! Collision queries for vehicles, against the world's collisions and the other vehicles.

use glam::DVec3;
use parry3d_f64::bounding_volume::Aabb;
use parry3d_f64::query::{self, Contact, Ray};

use crate::hull::Hull;
use crate::physics::{Obstacle, Physics};

/// The distance between overlap tests. It is under half the smallest hull's size, which prevents tunnelling.
const SUBSTEP_M: f64 = 0.1;
const MAX_SUBSTEPS: f64 = 50_000.0;
/// Penetration below this is rounding error.
const PENETRATION_TOLERANCE_M: f64 = 1e-6;
const MAX_DROP_M: f64 = 10_000.0;

#[derive(Clone, Debug)]
pub struct VehicleCollision {
    pub object: String,
    pub point_m: DVec3,
    /// Points out of the object.
    pub normal: DVec3,
    pub depth_m: f64,
    pub stamp_nanos: u64,
}

pub struct CollisionQuery<'a> {
    pub physics: &'a Physics,
    /// May include the queried vehicle's hull, which is excluded by name.
    pub hulls: &'a [Hull],
    pub stamp_nanos: u64,
}

impl CollisionQuery<'_> {
    pub fn gravity_mps2(&self) -> DVec3 {
        self.physics.world().gravity_mps2
    }

    /// Returns the height of the first surface below `point_m`.
    pub fn find_ground_below(&self, point_m: DVec3) -> Option<f64> {
        let ray = Ray::new(point_m, DVec3::NEG_Z);
        let ray_aabb = Aabb::new(ray.point_at(MAX_DROP_M), point_m);
        let drop_m =
            |obstacle: Obstacle| obstacle.solid.cast_ray(&obstacle.world_from_solid, &ray, MAX_DROP_M);
        self.physics
            .find_obstacles(&ray_aabb)
            .filter_map(drop_m)
            .reduce(f64::min)
            .map(|drop_m| point_m.z - drop_m)
    }

    /// Returns the deepest penetration of `hull` into any other solid.
    pub fn find_deepest_overlap(&self, hull: &Hull) -> Option<VehicleCollision> {
        let bounds = hull.solid.compute_aabb(&hull.world_from_hull);
        let others = self.hulls.iter().filter(|other| other.name != hull.name);
        let others = others.map(|other| Obstacle {
            world_from_solid: other.world_from_hull,
            solid: &other.solid,
            name: &other.name,
        });
        let mut deepest: Option<(&str, Contact)> = None;
        for Obstacle { world_from_solid, solid, name } in self.physics.find_obstacles(&bounds).chain(others) {
            let solid_from_hull = world_from_solid.inv_mul(&hull.world_from_hull);
            solid.for_each_part_pair(&hull.solid, &solid_from_hull, 0.0, |part, hull_part| {
                if let Ok(Some(contact)) =
                    query::contact(&world_from_solid, part, &hull.world_from_hull, hull_part, 0.0)
                    && contact.dist < deepest.map_or(-PENETRATION_TOLERANCE_M, |(_, deepest)| deepest.dist)
                {
                    deepest = Some((name, contact));
                }
            });
        }
        let (name, contact) = deepest?;
        Some(VehicleCollision {
            object: name.to_owned(),
            point_m: contact.point1,
            normal: contact.normal1,
            depth_m: -contact.dist,
            stamp_nanos: self.stamp_nanos,
        })
    }

    /// Moves `hull` by `travel_m`, sliding along obstacles. Returns the actual displacement and the last collision.
    pub fn slide(&self, hull: Hull, travel_m: DVec3) -> (DVec3, Option<VehicleCollision>) {
        self.move_hull(hull, travel_m, false)
    }

    /// Moves `hull` by `travel_m`, stopping at the first obstacle. Returns the actual displacement and that
    /// collision.
    pub fn sweep(&self, hull: Hull, travel_m: DVec3) -> (DVec3, Option<VehicleCollision>) {
        self.move_hull(hull, travel_m, true)
    }

    fn move_hull(
        &self,
        mut hull: Hull,
        travel_m: DVec3,
        stops_at_collision: bool,
    ) -> (DVec3, Option<VehicleCollision>) {
        let start_m = hull.world_from_hull.translation;
        let substep_count = (travel_m.length() / SUBSTEP_M).ceil().clamp(1.0, MAX_SUBSTEPS);
        let mut last_collision = None;
        for _ in 0..substep_count as u32 {
            hull.world_from_hull.translation += travel_m / substep_count;
            // Resolves up to three penetrations, one for each face of a corner.
            for _ in 0..3 {
                let Some(collision) = self.find_deepest_overlap(&hull) else { break };
                hull.world_from_hull.translation += collision.normal * collision.depth_m;
                last_collision = Some(collision);
            }
            if stops_at_collision && last_collision.is_some() {
                break;
            }
        }
        (hull.world_from_hull.translation - start_m, last_collision)
    }
}
