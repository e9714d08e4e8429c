mod connection;
mod replies;
mod settings;
mod syntax;

use lidarscope_airsim::settings::{LidarSettings, Settings, SettingsOverrides};
use serde_json::{Value, json};

fn parse(document: &Value) -> Settings {
    Settings::parse(document.to_string().as_bytes(), SettingsOverrides::default()).unwrap()
}

/// Returns multirotor settings with one enabled lidar that has `keys`.
fn make_settings(mut keys: Value) -> Value {
    keys["Enabled"] = true.into();
    keys.as_object_mut().unwrap().entry("SensorType").or_insert(6.into());
    json!({ "SimMode": "Multirotor", "Vehicles": { "Drone1": { "VehicleType": "SimpleFlight", "Sensors": { "Lidar1": keys } } } })
}

fn parse_lidar(keys: Value) -> LidarSettings {
    parse(&make_settings(keys)).vehicles[0].lidars[0].clone()
}

fn parse_cosys_lidar(keys: Value) -> LidarSettings {
    let mut document = make_settings(keys);
    document["SettingsVersion"] = 2.into();
    parse(&document).vehicles[0].lidars[0].clone()
}
