//! The settings.json served to clients. They discover lidars from it, so it includes edits and the world's SDF
//! sensors.

use std::collections::BTreeMap;

use glam::{DVec3, EulerRot};
use lidarscope_airsim::axes::flu_from_frd;
use lidarscope_airsim::settings::{FiringMode, Settings, SettingsOverrides};
use serde_json::{Map, Value, json};

use super::error::EditError;
use crate::rays::MAX_RAYS;
use crate::world::{RaySensor, World};

const LIDAR: f64 = 6.0;
const GPU_LIDAR: f64 = 8.0;
/// The key of a lidar's options that AirSim does not define.
const EXTENSION_KEY: &str = "Lidarscope";

const LIDAR_KEYS: [&str; 24] = [
    "Enabled",
    "NumberOfChannels",
    "Range",
    "PointsPerSecond",
    "RotationsPerSecond",
    "HorizontalFOVStart",
    "HorizontalFOVEnd",
    "VerticalFOVUpper",
    "VerticalFOVLower",
    "X",
    "Y",
    "Z",
    "Roll",
    "Pitch",
    "Yaw",
    "DataFrame",
    "MeasurementsPerCycle",
    "UpdateFrequency",
    "LimitPoints",
    "GenerateNoise",
    "MinNoiseStandardDeviation",
    "NoiseDistanceScale",
    "SensorType",
    EXTENSION_KEY,
];

pub struct PublishedSettings {
    pub settings: Settings,
    pub text: String,
    /// The SDF models that are listed as vehicles, by vehicle name.
    pub models: BTreeMap<String, SensorModel>,
    /// Warnings about settings that are not simulated.
    pub warnings: Vec<String>,
}

pub struct SensorModel {
    pub model: usize,
    pub sensors: BTreeMap<String, RaySensor>,
}

impl PublishedSettings {
    pub fn new(user_settings: &Settings, world: &World, raises_ray_cap: bool) -> Result<Self, EditError> {
        let (mut document, mut warnings) = (user_settings.document.clone(), Vec::new());
        for_each_sensor(&mut document, &mut |name, keys| match keys["SensorType"].as_f64() {
            Some(GPU_LIDAR) if keys["Enabled"] == true => {
                keys["Enabled"] = false.into();
                warnings.push(format!("{name} is skipped: the GPU lidar is not simulated"));
            }
            Some(LIDAR) if raises_ray_cap => {
                get_or_insert_object(keys, EXTENSION_KEY)["RayCap"] = MAX_RAYS.into()
            }
            _ => {}
        });
        if user_settings.clock_is_stepped
            && user_settings.clock_speed > 1.0
            && user_settings.clock_speed.fract() > 0.0
        {
            warnings.push(format!(
                "ClockSpeed {} is rounded down, as AirSim's stepped clock does",
                user_settings.clock_speed
            ));
        }
        let models = collect_sensor_models(user_settings, world);
        for (name, sensor_model) in &models {
            let sensors: Map<_, _> = sensor_model
                .sensors
                .iter()
                .map(|(name, sensor)| (name.clone(), make_sensor_keys(sensor, world)))
                .collect();
            get_or_insert_vehicles(&mut document, user_settings)[name] =
                json!({ "VehicleType": user_settings.mode.default_vehicle_type(), "Sensors": sensors });
        }
        let settings = reparse_document(document, user_settings)?;
        for (vehicle, lidar) in settings.lidars() {
            if let FiringMode::Cosys { columns, .. } | FiringMode::Gazebo { columns, .. } = lidar.firing
                && let rays = u64::from(columns) * u64::from(lidar.channels.count)
                && rays > MAX_RAYS as u64
            {
                let id = format!("{}.{}", vehicle.name, lidar.name);
                return Err(EditError::Invalid(format!(
                    "{id} has {rays} rays in a sweep; the limit is {MAX_RAYS}"
                )));
            }
        }
        Ok(Self { text: format!("{:#}", settings.document), settings, models, warnings })
    }
}

fn reparse_document(document: Value, original: &Settings) -> Result<Settings, EditError> {
    Ok(Settings::from_document(
        document,
        SettingsOverrides { dialect: Some(original.dialect), selected_mode: Some(original.mode) },
    )?)
}

/// Returns the object at `key`, inserting an empty one if there is none.
fn get_or_insert_object<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    if !parent[key].is_object() {
        parent[key] = json!({});
    }
    &mut parent[key]
}

fn for_each_sensor(document: &mut Value, visit: &mut impl FnMut(&str, &mut Value)) {
    for (key, value) in document.as_object_mut().into_iter().flatten().filter(|(_, value)| value.is_object())
    {
        if value.get("SensorType").is_some() { visit(key, value) } else { for_each_sensor(value, visit) }
    }
}

/// Returns the `Vehicles` object. If it is empty, the implicit default vehicle is added, so that adding others
/// does not remove it.
fn get_or_insert_vehicles<'a>(document: &'a mut Value, settings: &Settings) -> &'a mut Value {
    let vehicles = get_or_insert_object(document, "Vehicles");
    if vehicles.as_object().is_some_and(Map::is_empty) {
        let vehicle_type = settings.mode.default_vehicle_type();
        vehicles[vehicle_type] = json!({ "VehicleType": vehicle_type });
    }
    vehicles
}

fn collect_sensor_models(user_settings: &Settings, world: &World) -> BTreeMap<String, SensorModel> {
    let unique = |name: &str, is_taken: &dyn Fn(&str) -> bool| {
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        std::iter::once(name.to_owned())
            .chain(numbered)
            .find(|name| !is_taken(name))
            .expect("the sequence of suffixes is infinite")
    };
    let mut sensor_models = BTreeMap::<String, SensorModel>::new();
    let model_of = |sensor: &RaySensor| world.links[sensor.link].model;
    for group in world.sensors.chunk_by(|a, b| model_of(a) == model_of(b)) {
        let mut sensor_model = SensorModel { model: model_of(&group[0]), sensors: BTreeMap::new() };
        for sensor in group {
            sensor_model.sensors.insert(
                unique(&sensor.name, &|name| sensor_model.sensors.contains_key(name)),
                sensor.clone(),
            );
        }
        let is_vehicle = |name: &str| {
            user_settings.document["Vehicles"].get(name).is_some()
                || user_settings.vehicles.iter().any(|v| v.name == name)
        };
        sensor_models.insert(
            unique(&world.models[sensor_model.model].name, &|name| {
                is_vehicle(name) || sensor_models.contains_key(name)
            }),
            sensor_model,
        );
    }
    sensor_models
}

/// Converts an SDF sensor to settings.json keys: degrees, clockwise, z down.
fn make_sensor_keys(sensor: &RaySensor, world: &World) -> Value {
    let link = &world.links[sensor.link];
    let mount =
        world.models[link.model].world_from_model.inv_mul(&(link.world_from_link * sensor.link_from_sensor));
    let (yaw, pitch, roll) = mount.rotation.to_euler(EulerRot::ZYX);
    let (position_m, angles_rad) =
        (flu_from_frd(mount.translation), flu_from_frd(DVec3::new(roll, pitch, yaw)));
    let span_deg = |angles: crate::world::AngleRange| {
        let ends = [0, angles.rays - 1].map(|ray| (angles.angle_rad(ray).to_degrees() * 1e3).round() / 1e3);
        (ends[0].min(ends[1]), ends[0].max(ends[1]))
    };
    let ((right_deg, left_deg), (lower_deg, upper_deg)) =
        (span_deg(sensor.horizontal), span_deg(sensor.vertical));
    // Equal limits would mean a full circle.
    let left_deg = left_deg.max(right_deg + 0.001);
    json!({
        "SensorType": LIDAR as u8, "Enabled": true, "DataFrame": "SensorLocalFrame",
        "NumberOfChannels": sensor.vertical.rays, "Range": sensor.range_max_m,
        "HorizontalFOVStart": -left_deg, "HorizontalFOVEnd": -right_deg,
        "VerticalFOVUpper": upper_deg, "VerticalFOVLower": lower_deg,
        "X": position_m.x, "Y": position_m.y, "Z": position_m.z,
        "Roll": angles_rad.x.to_degrees(), "Pitch": angles_rad.y.to_degrees(), "Yaw": angles_rad.z.to_degrees(),
        EXTENSION_KEY: { "Columns": sensor.horizontal.rays, "UpdateRate": sensor.rate_hz, "RangeNoise": sensor.noise_stddev_m },
    })
}

/// Returns the settings with every key of `lidar` copied to the new lidar `copy_name`.
pub fn copy_lidar(
    user_settings: &Settings,
    vehicle: &str,
    lidar: &str,
    copy_name: &str,
) -> Result<Settings, EditError> {
    // An empty edit moves inherited lidars to the vehicle.
    let mut document = apply_lidar_edits(user_settings, vehicle, lidar, &Map::new())?.document;
    let sensors = &mut document["Vehicles"][vehicle]["Sensors"];
    sensors[copy_name] = sensors[lidar].clone();
    reparse_document(document, user_settings)
}

pub fn remove_lidar(settings: &Settings, vehicle: &str, lidar: &str) -> Result<Settings, EditError> {
    let mut document = settings.document.clone();
    document["Vehicles"][vehicle]["Sensors"].as_object_mut().map(|sensors| sensors.remove(lidar));
    reparse_document(document, settings)
}

/// Returns the settings with `edits` applied to one lidar; null removes a key. An unknown lidar name adds a
/// copy of the first lidar.
pub fn apply_lidar_edits(
    user_settings: &Settings,
    vehicle: &str,
    lidar: &str,
    edits: &Map<String, Value>,
) -> Result<Settings, EditError> {
    let make_unknown_error = || EditError::Unknown { kind: "vehicle", name: vehicle.to_owned() };
    let current_lidars = &user_settings
        .vehicles
        .iter()
        .find(|candidate| candidate.name == vehicle)
        .ok_or_else(make_unknown_error)?
        .lidars;
    if let Some(key) = edits.keys().find(|key| !LIDAR_KEYS.contains(&key.as_str())) {
        return Err(EditError::Invalid(format!(
            "a lidar has no key {key:?}; it has {}",
            LIDAR_KEYS.join(", ")
        )));
    }
    let mut document = user_settings.document.clone();
    let sensors =
        get_or_insert_object(&mut get_or_insert_vehicles(&mut document, user_settings)[vehicle], "Sensors");
    // Any lidar defined on a vehicle overrides all inherited ones, so those are copied to the vehicle first.
    // Default GPU lidars are always inherited.
    let cpu_lidars = || current_lidars.iter().filter(|lidar| !lidar.is_gpu);
    for inherited in cpu_lidars() {
        if sensors.get(&inherited.name).is_none() {
            sensors[&inherited.name] = user_settings.document["DefaultSensors"][&inherited.name].clone();
        }
    }
    let first = cpu_lidars().next().map(|first| &sensors[&first.name]);
    let mut keys = sensors.get(lidar).or(first).and_then(Value::as_object).cloned().unwrap_or_default();
    keys.extend([("Enabled".to_owned(), true.into())].into_iter().chain(edits.clone()));
    keys.retain(|_, value| !value.is_null());
    if keys.entry("SensorType").or_insert((LIDAR as u8).into()).as_f64() != Some(LIDAR) || lidar.is_empty() {
        return Err(EditError::Invalid(format!("{lidar:?} cannot be edited, because it is not a lidar")));
    }
    sensors[lidar] = keys.into();
    reparse_document(document, user_settings)
}
