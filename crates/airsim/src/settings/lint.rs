//! Warnings for settings that AirSim accepts but that do not behave as they suggest.

use lidarscope_core::lidar_geometry::Channels;
use serde_json::Value;

use super::lidar::{FiringMode, LidarSettings};

pub const FORMULA_STUDENT_WARNING: &str = "these settings are for the Formula Student Driverless Simulator, a \
     fork of AirSim with its own lidar model (NumberOfLasers, PointsPerScan), which is not supported";

/// SimpleFlight fires on the first 3 ms tick after 0.1 s. Rendered frames usually make a car's slice longer still.
const SLICE_DURATION_S: f64 = 0.102;

/// Returns a warning for each sensor defined at a path that AirSim does not read.
pub fn check_sensor_paths(document: &Value) -> Vec<String> {
    const MAX_WARNINGS: usize = 20;
    let mut warnings = Vec::new();
    visit_sensors(document, &mut Vec::new(), &mut |path, _| {
        if !matches!(path, ["DefaultSensors", _] | ["Vehicles", _, "Sensors", _])
            && warnings.len() < MAX_WARNINGS
        {
            warnings.push(format!(
                "AirSim silently ignores {}, which is misplaced: sensors are read only from \
                 Vehicles.<name>.Sensors and DefaultSensors",
                path.join(".")
            ));
        }
    });
    warnings
}

/// Only Cosys has sensor types above 6.
pub fn has_cosys_sensor(document: &Value) -> bool {
    let mut found = false;
    visit_sensors(document, &mut Vec::new(), &mut |_, sensor| {
        found |= sensor["SensorType"].as_f64() > Some(6.0)
    });
    found
}

/// The Formula Student simulator's vehicles have no VehicleType, and its lidars have keys of their own.
pub fn is_formula_student(document: &Value) -> bool {
    let Some(vehicles) = document["Vehicles"].as_object().filter(|vehicles| !vehicles.is_empty()) else {
        return false;
    };
    let mut found = document["SeeDocsAt"].as_str().is_some_and(|url| url.contains("Formula-Student"));
    visit_sensors(document, &mut Vec::new(), &mut |_, sensor| {
        found |= ["NumberOfLasers", "PointsPerScan"].iter().any(|key| sensor.get(key).is_some());
    });
    found && vehicles.values().all(|vehicle| vehicle["VehicleType"].is_null())
}

fn visit_sensors<'a>(value: &'a Value, path: &mut Vec<&'a str>, visit: &mut impl FnMut(&[&str], &Value)) {
    for (key, child) in value.as_object().into_iter().flatten() {
        path.push(key);
        if child.get("SensorType").is_some() {
            visit(path, child);
        }
        visit_sensors(child, path, visit);
        path.pop();
    }
}

/// Returns warnings for settings whose point cloud differs from what their values suggest.
pub fn check_lidar(lidar: &LidarSettings) -> Vec<String> {
    let mut warnings = Vec::new();
    let Channels { count, upper_deg, lower_deg } = lidar.channels;
    if count == 1 && upper_deg != lower_deg {
        warnings.push(format!(
            "one channel cannot span a vertical field of view: it uses only VerticalFOVUpper ({upper_deg} degrees)"
        ));
    } else if upper_deg < lower_deg {
        warnings.push(format!(
            "the vertical limits are swapped: VerticalFOVUpper ({upper_deg}) is below VerticalFOVLower \
             ({lower_deg}), which reverses the order of the channels"
        ));
    }
    if upper_deg.abs().max(lower_deg.abs()) > 90.0 {
        warnings.push(format!(
            "the vertical limits ({lower_deg} to {upper_deg}) go beyond 90 degrees, so some channels point \
             backwards"
        ));
    }
    let ([start_deg, end_deg], view) = (lidar.horizontal_fov_deg, lidar.geometry().field_of_view);
    if start_deg > end_deg && (180.0..360.0).contains(&view.span_deg) && !view.contains(0.0) {
        warnings.push(format!(
            "the horizontal limits look swapped: {start_deg} to {end_deg} is the {} degrees around the rear",
            view.span_deg
        ));
    }
    if lidar.range_m <= 0.0 {
        warnings.push(format!("invalid range: Range is {} m, so no ray can hit", lidar.range_m));
    }
    warnings.extend(check_rates(lidar));
    warnings.extend(check_cosys_defects(lidar));
    warnings
}

fn check_cosys_defects(lidar: &LidarSettings) -> Vec<String> {
    let FiringMode::Cosys { external, external_local, .. } = lidar.firing else { return Vec::new() };
    let mut warnings = Vec::new();
    let (start_deg, roll_deg) = (lidar.horizontal_fov_deg[0], lidar.mount.roll_pitch_yaw_deg.x);
    if !lidar.is_gpu && start_deg > 0.0 {
        warnings.push(format!(
            "HorizontalFOVStart is {start_deg}, and above 0 Cosys overwrites each finished sweep with an empty \
             one; start at 0 or below, and rotate the lidar with Yaw"
        ));
    }
    if external && !external_local {
        warnings.push(
            "with ExternalLocal false, Cosys reports the pose from the level's origin, so the cloud is misplaced \
             unless the player start is there; set \"ExternalLocal\": true"
                .to_owned(),
        );
    } else if external && !lidar.is_gpu && roll_deg != 0.0 {
        warnings.push(format!(
            "Cosys omits Roll ({roll_deg} degrees) from the pose that it reports for an External lidar"
        ));
    }
    warnings
}

fn check_rates(lidar: &LidarSettings) -> Vec<String> {
    let (mut warnings, rotations) = (Vec::new(), lidar.rotations_per_second);
    if rotations == 0.0 {
        warnings.push("RotationsPerSecond is 0, so the head never rotates and coverage stays 0".to_owned());
    }
    match lidar.firing {
        FiringMode::Sliced { points_per_second, ray_cap } => {
            let requested = (points_per_second as f64 * SLICE_DURATION_S).round() as u64;
            if requested > ray_cap {
                warnings.push(format!(
                    "PointsPerSecond requests {requested} rays in a slice of {SLICE_DURATION_S} s, which is reduced to \
                     the cap of {ray_cap}"
                ));
            }
            if lidar.geometry().rays_per_channel(lidar.rate_hz().recip()) == Some(0) {
                warnings.push(
                    "PointsPerSecond is too low to give each channel a ray, so clouds are empty".to_owned(),
                );
            }
            if rotations > lidar.rate_hz() {
                warnings.push(format!(
                    "at {rotations} rotations a second each sample holds {} overlapping revolutions: AirSim \
                     reports at 10 Hz regardless of the settings",
                    rotations / lidar.rate_hz()
                ));
            }
        }
        FiringMode::Cosys { columns, update_hz, .. } => {
            let requested = (rotations / update_hz * f64::from(columns)).round();
            if let Some(cap) =
                lidar.column_cap().filter(|&cap| f64::from(cap) < requested.min(columns.into()))
            {
                warnings.push(format!(
                    "LimitPoints allows {cap} columns an update, which gives about {:.1} sweeps a second, each \
                     distorted by the vehicle's motion; set \"LimitPoints\": false",
                    lidar.rate_hz()
                ));
            }
        }
        FiringMode::Gazebo { .. } => {}
    }
    warnings
}
