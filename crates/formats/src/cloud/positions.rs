//! Converts a file's coordinate columns to positions in metres.

use std::f64::consts::{PI, TAU};

use glam::DVec3;
use lidarscope_core::cloud::Field;

use super::inference::has_negative_values;
use super::layout::unknown_layout;
use super::schema::{Axis, Coordinates, NameSource, Schema};
use crate::error::Result;

/// Half of the returns of a 2D lidar are nearer than this. A larger median suggests centimetres or millimetres.
const MAX_MEDIAN_RANGE_M: f64 = 30.0;

/// `fields` has one element for each column of `schema`. A column of text has no values.
pub(super) fn compute_positions_m(
    schema: &Schema,
    fields: &[Field],
    warnings: &mut Vec<String>,
) -> Result<Vec<DVec3>> {
    let read_lengths = |axis: Axis| fields[axis.index].map_values(|value| value * axis.scale.unwrap_or(1.0));
    let (positions_m, length_axis) = match schema.coordinates {
        Coordinates::Cartesian { x, y, z } => {
            let (x_m, y_m, z_m) = (read_lengths(x), read_lengths(y), z.map(read_lengths));
            let get_position = |i: usize| DVec3::new(x_m[i], y_m[i], z_m.as_ref().map_or(0.0, |z_m| z_m[i]));
            let positions_m = Vec::from_fn(x_m.len(), get_position);
            if z.is_some() {
                return Ok(positions_m);
            }
            if schema.name_source == NameSource::Inferred
                && !(has_negative_values(x_m.into_iter()) && has_negative_values(y_m.into_iter()))
            {
                return Err(unknown_layout!("two columns may be x and y, or angle and range"));
            }
            (positions_m, x)
        }
        Coordinates::Polar { angle, elevation, range } => {
            let ranges_m = read_lengths(range);
            let [azimuths_rad, elevations_rad] =
                read_angles_rad(fields, angle, elevation, ranges_m.len(), warnings)?;
            let get_position = |i: usize| convert_spherical(ranges_m[i], azimuths_rad[i], elevations_rad[i]);
            (Vec::from_fn(ranges_m.len(), get_position), range)
        }
    };
    if schema.name_source == NameSource::File
        && let Some(&index) = schema.unknown_indices.iter().find(|&&index| !fields[index].is_empty())
    {
        return Err(unknown_layout!("the column `{}` may be a third coordinate", schema.names[index]));
    }
    if length_axis.scale.is_none() {
        check_lengths_are_metres(&positions_m)?;
    }
    Ok(positions_m)
}

/// The azimuth is counter-clockwise from x, and the elevation is upwards. A range of zero or less is a miss.
pub(super) fn convert_spherical(range_m: f64, azimuth_rad: f64, elevation_rad: f64) -> DVec3 {
    let ((sin_azimuth, cos_azimuth), (sin_elevation, cos_elevation)) =
        (azimuth_rad.sin_cos(), elevation_rad.sin_cos());
    range_m.max(0.0) * DVec3::new(cos_elevation * cos_azimuth, cos_elevation * sin_azimuth, sin_elevation)
}

fn read_angles_rad(
    fields: &[Field],
    angle: Option<Axis>,
    elevation: Option<Axis>,
    count: usize,
    warnings: &mut Vec<String>,
) -> Result<[Vec<f64>; 2]> {
    let (azimuths_rad, radians_per_unit) = match angle {
        Some(angle) => {
            let values = fields[angle.index].map_values(|value| value);
            let scale = angle.scale.map_or_else(|| infer_radians_per_unit(&values, warnings), Ok)?;
            (values.into_iter().map(|value| value * scale).collect(), scale)
        }
        None => {
            warnings.push(format!("the {count} ranges are spread over one turn, counter-clockwise from x"));
            (Vec::from_fn(count, |index| TAU * index as f64 / count as f64), PI / 180.0)
        }
    };
    let read_elevations =
        |axis: Axis| fields[axis.index].map_values(|value| value * axis.scale.unwrap_or(radians_per_unit));
    Ok([azimuths_rad, elevation.map_or_else(|| vec![0.0; count], read_elevations)])
}

fn infer_radians_per_unit(angles: &[f64], warnings: &mut Vec<String>) -> Result<f64> {
    /// Drivers overshoot a full turn slightly.
    const MARGIN: f64 = 1.02;
    let finite = || angles.iter().filter(|angle| angle.is_finite());
    let max_angle = finite().fold(0.0, |max: f64, angle| max.max(angle.abs()));
    let (unit, scale) = match max_angle {
        0.0 => return Ok(1.0),
        _ if max_angle <= TAU * MARGIN && finite().any(|angle| angle.fract() != 0.0) => ("radians", 1.0),
        _ if max_angle > TAU * MARGIN && max_angle <= 360.0 * MARGIN => ("degrees", PI / 180.0),
        _ => {
            return Err(unknown_layout!(
                "the angles reach {max_angle}, so their unit is unknown: name their column angle_deg or angle_rad"
            ));
        }
    };
    warnings.push(format!(
        "the angles are read as {unit}, counter-clockwise; for a lidar that counts clockwise, add --axes frd"
    ));
    Ok(scale)
}

fn check_lengths_are_metres(positions: &[DVec3]) -> Result<()> {
    let mut ranges = Vec::from_iter(positions.iter().map(|position| position.length()));
    ranges.retain(|range| range.is_normal());
    if ranges.is_empty() {
        return Ok(());
    }
    let middle_index = ranges.len() / 2;
    let median = *ranges.select_nth_unstable_by(middle_index, f64::total_cmp).1;
    if median > MAX_MEDIAN_RANGE_M {
        return Err(unknown_layout!(
            "the median range of this scan is {median:.0}, so its unit may not be metres"
        ));
    }
    Ok(())
}
