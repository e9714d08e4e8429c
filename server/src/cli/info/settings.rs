//! Describes the lidars of a settings.json.

use lidarscope_airsim::settings::{FiringMode, Settings};
use lidarscope_core::scan::{ScanLayout, ScanSettings};
use serde_json::json;

use super::description::FileDescription;

pub fn describe_settings(settings: &Settings) -> FileDescription {
    if settings.is_formula_student {
        return FileDescription {
            kind: "settings",
            fields: json!({ "dialect": "formula_student", "api_port": settings.api_port, "lidars": [] }),
            lines: vec![format!("Formula Student Driverless Simulator settings: port {}", settings.api_port)],
            warnings: settings.warnings.clone(),
        };
    }
    let mut lines = vec![format!(
        "{} settings: {:?} mode, port {}, clock speed {}",
        settings.dialect.name(),
        settings.mode,
        settings.api_port,
        settings.clock_speed
    )];
    let (mut lidars, mut warnings) = (Vec::new(), settings.warnings.clone());
    for (vehicle, lidar) in settings.lidars() {
        let id = format!("{}.{}", vehicle.name, lidar.name);
        let (points_per_second, columns) = match lidar.firing {
            FiringMode::Sliced { points_per_second, .. } => (Some(points_per_second), None),
            FiringMode::Cosys { columns, .. } | FiringMode::Gazebo { columns, .. } => (None, Some(columns)),
        };
        let (channels, [start_deg, end_deg]) = (lidar.channels, lidar.horizontal_fov_deg);
        let (geometry, period_s) = (lidar.geometry(), lidar.rate_hz().recip());
        let (rays, ray_step_deg) = (geometry.rays_expected(period_s), geometry.ray_step_deg(period_s));
        lidars.push(json!({
            "vehicle": vehicle.name,
            "lidar": lidar.name,
            "channels": channels.count,
            "range": lidar.range_m,
            "points_per_second": points_per_second,
            "measurements_per_cycle": columns,
            "rotations_per_second": lidar.rotations_per_second,
            "hfov": lidar.horizontal_fov_deg,
            "vfov": [channels.lower_deg, channels.upper_deg],
            "data_frame": lidar.data_frame.name(),
            "mount_xyz": lidar.mount.xyz_m,
            "mount_rpy_deg": lidar.mount.roll_pitch_yaw_deg,
            "vehicle_start_xyz": vehicle.spawn.xyz_m,
            "rate_hz": lidar.rate_hz(),
            "rays_per_sample": rays,
            "ray_step_deg": ray_step_deg,
        }));
        lines.push(format!(
            "{id}: {} channels from {} to {} degrees, {start_deg} to {end_deg} degrees around, {} m, {}",
            channels.count,
            channels.lower_deg,
            channels.upper_deg,
            lidar.range_m,
            lidar.data_frame.name(),
        ));
        lines.push(format!(
            "  {:.1} samples a second of about {} rays, {:.2} degrees apart",
            lidar.rate_hz(),
            rays.unwrap_or_default(),
            ray_step_deg.unwrap_or_default(),
        ));
        let scan_warnings =
            ScanLayout::new(&ScanSettings::default(), &geometry).map(|layout| layout.warnings(period_s));
        let lidar_warnings = lidar.warnings.iter().cloned().chain(scan_warnings.unwrap_or_default());
        warnings.extend(lidar_warnings.map(|warning| format!("{id}: {warning}")));
    }
    let fields =
        json!({ "dialect": settings.dialect.name(), "api_port": settings.api_port, "lidars": lidars });
    FileDescription { kind: "settings", fields, lines, warnings }
}
