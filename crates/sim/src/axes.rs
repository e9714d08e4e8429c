//! Conversions between parry's poses and AirSim's.

use glam::DVec3;
use lidarscope_airsim::axes;
use lidarscope_core::frames::{Body, Transform};

use crate::world::Pose;

pub fn to_parry_pose<To, From>(transform: Transform<To, From>) -> Pose {
    Pose::from_parts(transform.translation_m, transform.rotation)
}

/// Converts a world pose to AirSim's axes, relative to the spawn point `origin_ned_m`.
pub fn to_airsim_pose(world_from_body: &Pose, origin_ned_m: DVec3) -> axes::Pose {
    let transform = Transform::<_, Body>::new(world_from_body.translation, world_from_body.rotation);
    axes::Pose::from_world(&transform, origin_ned_m)
}

/// Converts an AirSim pose to the world frame. A NaN position or orientation keeps the value in `current`.
pub fn to_world_pose(pose: &axes::Pose, origin_ned_m: DVec3, current: &Pose) -> Pose {
    let given = pose.to_world::<Body>(origin_ned_m);
    Pose::from_parts(
        if given.translation_m.is_finite() { given.translation_m } else { current.translation },
        if given.rotation.is_finite() { given.rotation } else { current.rotation },
    )
}
