//! Detects a running simulator's dialect, mode, vehicles and sensors.

use std::io::{Read, Write};

use crate::dialect::Dialect;
use crate::rpc::{Client, RpcError, StateCall, ignore_remote_error};
use crate::settings::{InvalidLidarPolicy, Settings, SettingsError, SettingsOverrides, SimMode};

/// `getServerVersion` has returned 3 or more in Cosys since June 2024. Every other fork returns 1.
const FIRST_COSYS_VERSION: u64 = 3;

#[derive(Debug, thiserror::Error)]
pub enum DiscoveryError {
    #[error(transparent)]
    Rpc(#[from] RpcError),
    #[error("the simulator does not implement getSettingsString; pass --settings FILE")]
    SettingsUnavailable,
    #[error("cannot parse the simulator's settings: {0}")]
    Settings(#[from] SettingsError),
}

pub fn get_settings_text<S: Read + Write>(client: &mut Client<S>) -> Result<Vec<u8>, DiscoveryError> {
    client.get_settings_text().map_err(|error| {
        if error.is_unknown_method() { DiscoveryError::SettingsUnavailable } else { error.into() }
    })
}

/// Parses `text` by the server's rules, querying the server for the dialect and the mode if they are unspecified.
pub fn resolve_settings<S: Read + Write>(
    client: &mut Client<S>,
    text: &[u8],
    dialect: Option<Dialect>,
) -> Result<Settings, DiscoveryError> {
    let reports_cosys_version =
        ignore_remote_error(client.get_server_version())? >= Some(FIRST_COSYS_VERSION);
    let mut overrides = SettingsOverrides {
        dialect: dialect.or(reports_cosys_version.then_some(Dialect::Cosys)),
        selected_mode: None,
    };
    if !parse(text, overrides)?.has_explicit_mode {
        overrides.selected_mode = Some(detect_mode(client, text, overrides)?);
    }
    let settings = parse(text, overrides)?;
    let first_lidar =
        settings.lidars().find(|(_, lidar)| !lidar.is_gpu).filter(|_| overrides.dialect.is_none());
    let Some((vehicle, lidar)) = first_lidar else { return Ok(settings) };
    // Only the format of a lidar reply distinguishes an older Cosys from AirSim.
    overrides.dialect =
        ignore_remote_error(client.get_lidar_data(lidar, &vehicle.name))?.map(|data| data.dialect);
    Ok(parse(text, overrides)?)
}

/// Detects the mode from the state call that the server implements. Cars and skid vehicles share one call, so
/// they are distinguished by the names of the spawned vehicles.
fn detect_mode<S: Read + Write>(
    client: &mut Client<S>,
    text: &[u8],
    overrides: SettingsOverrides,
) -> Result<SimMode, DiscoveryError> {
    match client.get_vehicle_state(StateCall::Multirotor, "") {
        Err(error) if error.is_unknown_method() => {}
        other => return Ok(ignore_remote_error(other).map(|_| SimMode::Multirotor)?),
    }
    let spawned_names = ignore_remote_error(client.list_vehicles())?.unwrap_or_default();
    let skid_settings =
        parse(text, SettingsOverrides { selected_mode: Some(SimMode::SkidVehicle), ..overrides })?;
    let is_skid = skid_settings.vehicles.iter().any(|vehicle| spawned_names.contains(&vehicle.name));
    Ok(if is_skid { SimMode::SkidVehicle } else { SimMode::Car })
}

fn parse(text: &[u8], overrides: SettingsOverrides) -> Result<Settings, SettingsError> {
    Settings::parse_with(text, overrides, InvalidLidarPolicy::Skip)
}
