//! Describes an SDF world or model.

use std::path::Path;

use lidarscope_sim::world::Pose;
use serde_json::{Value, json};

use super::description::FileDescription;
use crate::sources::simulator::worlds::load_world;

pub fn describe_world(path: &Path) -> anyhow::Result<FileDescription> {
    let world = load_world(path)?;
    let describe_pose = |name: &str, pose: Pose| json!({ "name": name, "position": pose.translation, "orientation": pose.rotation });
    let collisions: Value =
        world.collisions.iter().map(|part| describe_pose(&part.name, world.world_from_part(part))).collect();
    let models: Value =
        world.models.iter().map(|model| describe_pose(&model.name, model.world_from_model)).collect();
    let mut lines = vec![format!(
        "world {:?}: {} models, {} collisions, {} links of which {} can move, gravity {}",
        world.name,
        world.models.len(),
        world.collisions.len(),
        world.links.len(),
        world.links.iter().filter(|link| !link.is_static).count(),
        world.gravity_mps2,
    )];
    let mut lidars = Vec::new();
    for sensor in &world.sensors {
        let link = &world.links[sensor.link];
        let name = format!("{}::{}", link.name, sensor.name);
        lines.push(format!(
            "{name}: {} by {} rays at {} Hz, from {} to {} m",
            sensor.horizontal.rays,
            sensor.vertical.rays,
            sensor.rate_hz,
            sensor.range_min_m,
            sensor.range_max_m
        ));
        lidars.push(describe_pose(&name, link.world_from_link * sensor.link_from_sensor));
    }
    let fields = json!({ "gravity": world.gravity_mps2, "collisions": collisions, "models": models, "lidars": lidars });
    Ok(FileDescription { kind: "world", fields, lines, warnings: world.warnings })
}
