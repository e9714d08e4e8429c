//! Reconciles settings with the vehicles that a running simulator really has.
//!
//! A script can add vehicles, and pawns that are placed in the level replace those of the settings.

use std::io::{Read, Write};

use glam::DVec3;

use crate::dialect::Dialect;
use crate::rpc::{Client, RpcError, ignore_remote_error};
use crate::settings::{Settings, Vehicle};

/// The limit of vehicles in a settings file, which bounds the threads and connections of a client.
const MAX_VEHICLES: usize = 256;

/// A measured spawn point within this distance of the configured one confirms it.
const SPAWN_TOLERANCE_M: f64 = 0.5;

/// A pawn's pose in the level may be a rendered frame behind its ground truth.
const MAX_FRAME_S: f64 = 0.2;

/// Returns the names in sorted order, or `None` if the simulator does not list any.
pub fn list_spawned_names<S: Read + Write>(client: &mut Client<S>) -> Result<Option<Vec<String>>, RpcError> {
    let mut names = ignore_remote_error(client.list_vehicles())?.unwrap_or_default();
    names.sort();
    names.dedup();
    Ok((!names.is_empty()).then_some(names))
}

/// Makes `settings.vehicles` the vehicles of `names`, each with the spawn point that it really has.
pub fn apply_spawned_vehicles<S: Read + Write>(
    client: &mut Client<S>,
    settings: &mut Settings,
    names: &[String],
) -> Result<(), RpcError> {
    let mut configured = std::mem::take(&mut settings.vehicles);
    for name in names.iter().take(MAX_VEHICLES) {
        let index = configured.iter().position(|vehicle| vehicle.name == *name);
        let mut vehicle =
            index.map_or_else(|| settings.describe_runtime_vehicle(name), |index| configured.remove(index));
        if let Some(spawn_m) = measure_other_spawn_point(client, &vehicle, settings.dialect)? {
            let configured_m = std::mem::replace(&mut vehicle.spawn.xyz_m, spawn_m);
            let warning =
                format!("{name} spawned at {spawn_m:.1}, not at {configured_m:.1} as in the settings");
            settings.warnings.extend(index.map(|_| warning));
        }
        settings.vehicles.push(vehicle);
    }
    let missing =
        configured.iter().map(|vehicle| format!("{} is in the settings, but has not spawned", vehicle.name));
    settings.warnings.extend(missing);
    if names.len() > MAX_VEHICLES {
        settings
            .warnings
            .push(format!("the simulator has {} vehicles; the limit is {MAX_VEHICLES}", names.len()));
    }
    Ok(())
}

/// Returns the spawn point if it clearly differs from `vehicle.spawn`.
fn measure_other_spawn_point<S: Read + Write>(
    client: &mut Client<S>,
    vehicle: &Vehicle,
    dialect: Dialect,
) -> Result<Option<DVec3>, RpcError> {
    let mut measure = || {
        let before = client.get_ground_truth(&vehicle.name)?;
        let world_m = DVec3::from(client.get_object_pose(&vehicle.name, dialect)?.position);
        let [before_m, after_m] =
            [before, client.get_ground_truth(&vehicle.name)?].map(|truth| DVec3::from(truth.pose.position));
        let spawn_m = world_m - before_m.midpoint(after_m);
        let speed_m_s = before.linear_velocity.map_or(0.0, |velocity| DVec3::from(velocity).length());
        let tolerance_m = SPAWN_TOLERANCE_M + before_m.distance(after_m) + speed_m_s * MAX_FRAME_S;
        // The pose of an unknown object is NaN, which fails this comparison.
        Ok((spawn_m.distance(vehicle.spawn.xyz_m) > tolerance_m).then_some(spawn_m))
    };
    Ok(ignore_remote_error(measure())?.flatten())
}
