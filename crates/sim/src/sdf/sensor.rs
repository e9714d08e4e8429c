//! `ray` and `lidar` sensors.

use super::error::Result;
use super::warnings::Warnings;
use super::xml::Element;
use crate::rays::MAX_RAYS;
use crate::world::{AngleRange, Pose, RaySensor, SensedGeometry};

/// In Gazebo a rate of 0 means unlimited, which no client could keep up with, so this rate is used instead.
const DEFAULT_RATE_HZ: f64 = 10.0;
const MAX_RATE_HZ: f64 = 100.0;

pub fn is_gpu_lidar(element: &Element) -> bool {
    element.tag == "sensor" && matches!(element.attribute("type"), Some("gpu_ray" | "gpu_lidar"))
}

pub fn read(
    sensor: &Element,
    link: usize,
    link_from_sensor: Pose,
    warnings: &mut Warnings,
) -> Result<Option<RaySensor>> {
    let kind = sensor.attribute("type").unwrap_or("untyped");
    if !is_gpu_lidar(sensor) && !matches!(kind, "ray" | "lidar") {
        warnings.add("sensors not simulated", &format!("{} ({kind})", sensor.name()));
        return Ok(None);
    }
    let settings = sensor.find("lidar").or(sensor.find("ray")).unwrap_or(sensor);
    // The new Gazebo's `gpu_lidar` never passes `resolution` to its renderer.
    let uses_resolution = kind != "gpu_lidar";
    let horizontal = read_angle_range(settings, "horizontal", 640.0, uses_resolution)?;
    let vertical = read_angle_range(settings, "vertical", 1.0, uses_resolution)?;
    let rays = u64::from(horizontal.rays) * u64::from(vertical.rays);
    if rays > MAX_RAYS as u64 {
        return Err(sensor.make_error(format!("has {rays} rays; the limit is {MAX_RAYS}")));
    }
    let range_min_m = settings.get_non_negative("range/min", 0.0)?;
    let range_max_m =
        settings
            .get_validated_number("range/max", range_min_m + 100.0, "above min", |max| max > range_min_m)?;
    let rate_hz = sensor.get_non_negative("update_rate", 0.0)?;
    if rate_hz > MAX_RATE_HZ {
        warnings.add("lidar rates limited to 100 Hz", sensor.name());
    }
    let mask = settings.get_bitmask("visibility_mask")?.unwrap_or(u32::MAX);
    Ok(Some(RaySensor {
        name: sensor.name().to_owned(),
        link,
        link_from_sensor,
        sensed_geometry: if is_gpu_lidar(sensor) {
            SensedGeometry::Visuals { mask }
        } else {
            SensedGeometry::Collisions
        },
        horizontal,
        vertical,
        range_min_m,
        range_max_m,
        rate_hz: if rate_hz == 0.0 { DEFAULT_RATE_HZ } else { rate_hz.clamp(0.001, MAX_RATE_HZ) },
        noise_mean_m: settings.get_number("noise/mean", 0.0)?,
        noise_stddev_m: settings.get_non_negative("noise/stddev", 0.0)?,
    }))
}

/// Gazebo 11 implements a `resolution` above 1 by interpolation, which creates false points at edges. This
/// simulator casts a ray for each point.
fn read_angle_range(
    settings: &Element,
    axis: &str,
    default_samples: f64,
    uses_resolution: bool,
) -> Result<AngleRange> {
    let path = |name| format!("scan/{axis}/{name}");
    let samples = settings.get_non_negative(&path("samples"), default_samples)?;
    let resolution = if uses_resolution { settings.get_non_negative(&path("resolution"), 1.0)? } else { 1.0 };
    let rays = samples * resolution.max(f64::from(samples <= 1.0));
    Ok(AngleRange {
        rays: (rays as u32).max(1),
        min_rad: settings.get_number(&path("min_angle"), 0.0)?,
        max_rad: settings.get_number(&path("max_angle"), 0.0)?,
    })
}
