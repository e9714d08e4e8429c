//! Default names for columns that have none, and checks that the values fit those names.

use std::f64::consts::{PI, TAU};

use glam::DVec3;

use super::file::CloudFile;
use super::layout::unknown_layout;
use super::schema::{Coordinates, Schema};
use crate::error::Result;

/// A row with more values than this is more likely to be a whole scan than a point.
pub(super) const MAX_POINT_COLUMNS: usize = 32;

/// Fewer rows than this are neither a scan nor evidence of one.
pub(super) const MIN_BEAM_COUNT: usize = 16;

const MAX_CHECKED_POINTS: usize = 20_000;

/// No map projection has larger coordinates, in metres or in feet.
const MAX_COORDINATE: f64 = 1e8;

/// With more than four columns, intensity cannot be distinguished from colour or a normal, so they get no name.
pub(super) fn make_default_names(count: usize) -> Vec<String> {
    let names: &[&str] = if count == 4 { &["x", "y", "z", "intensity"] } else { &["x", "y", "z"] };
    Vec::from_fn(count, |index| names.get(index).copied().unwrap_or_default().to_owned())
}

/// Whether `values` cannot be ranges, which are not negative, except for one value that marks a miss.
pub(super) fn has_negative_values(values: impl Iterator<Item = f64>) -> bool {
    let mut negatives = values.filter(|value| value.is_finite() && *value < 0.0);
    negatives.next().is_some_and(|first| negatives.any(|value| value != first))
}

/// Fails if the columns that `schema` takes as coordinates by default look like something else.
pub(super) fn check_inferred_coordinates(schema: &Schema, file: &CloudFile) -> Result<()> {
    let Coordinates::Cartesian { x, z: Some(_), .. } = schema.coordinates else { return Ok(()) };
    let restore_values = |point_m: &glam::Vec3| match *point_m {
        glam::Vec3::ZERO => DVec3::ZERO,
        _ => (point_m.as_dvec3() + file.origin_m) / x.scale.unwrap_or(1.0),
    };
    let points = file.cloud.points_m.iter().take(MAX_CHECKED_POINTS).map(restore_values);
    let points = Vec::from_iter(points.filter(|point| point.is_finite()));
    let Some(&first) = points.first() else { return Ok(()) };
    let (min, max) =
        points.iter().fold((first, first), |(min, max), &point| (min.min(point), max.max(point)));
    let get_column_number =
        |axis: usize| schema.coordinates.list_axes().nth(axis).map_or(0, |(_, a)| a.index + 1);

    let column_count = 3 + file.cloud.list_fields().len();
    if column_count > MAX_POINT_COLUMNS {
        return Err(unknown_layout!(
            "each row has {column_count} values, so it may be a scan and not a point"
        ));
    }
    if let Some(axis) = (0..3).find(|&axis| min[axis] > MAX_COORDINATE / x.scale.unwrap_or(1.0)) {
        return Err(unknown_layout!("column {} is too large for a coordinate", get_column_number(axis)));
    }
    if points.len() < MIN_BEAM_COUNT {
        return Ok(());
    }
    let may_be_range = |axis: usize| min[axis] >= 0.0 && max[axis] > 0.0;
    for axis in 0..3 {
        let values = points.iter().map(|point| point[axis]);
        if is_sweep(values, min[axis], max[axis]) && (0..3).any(|other| other != axis && may_be_range(other))
        {
            return Err(unknown_layout!("column {} looks like the angle of a scan", get_column_number(axis)));
        }
    }
    let is_row_index = points.array_windows().all(|[previous, next]| next.x - previous.x == 1.0);
    let is_time = column_count > 3 && max.x > min.x && points.is_sorted_by_key(|point| point.x);
    if min.x >= 0.0 && (is_row_index || is_time) && (max.y > min.y || max.z > min.z) {
        return Err(unknown_layout!(
            "column {} never decreases, like a time or an index",
            get_column_number(0)
        ));
    }
    if points.iter().all(|point| (point.truncate().length() - point.z).abs() <= 0.01 * point.z) {
        return Err(unknown_layout!("column {} is the range of the two before it", get_column_number(2)));
    }
    let is_near_diagonal = |point: &&DVec3| point.min_element() > 0.9 * point.max_element();
    if column_count > 3
        && min != max
        && min.min_element() >= -1.0
        && 2 * points.iter().filter(is_near_diagonal).count() > points.len()
    {
        return Err(unknown_layout!(
            "the first three values of a row are nearly equal, like neighbouring ranges"
        ));
    }
    Ok(())
}

/// Whether `values` advance in one direction through half a turn or more in degrees, or through a whole turn in
/// radians. Less than that is too common in coordinates.
fn is_sweep(values: impl Iterator<Item = f64>, min: f64, max: f64) -> bool {
    let is_degrees = min >= -181.0 && max <= 361.0 && (160.0..=361.0).contains(&(max - min));
    let is_radians =
        [-PI, 0.0].iter().any(|start| (min - start).abs() < 0.1 && (max - start - TAU).abs() < 0.1);
    let values = Vec::from_iter(values);
    let count_steps = |is_counted: fn(&f64, &f64) -> bool| {
        values.array_windows().filter(|[previous, next]| is_counted(previous, next)).count()
    };
    let (rising, falling) = (count_steps(f64::lt), count_steps(f64::gt));
    (is_degrees || is_radians) && rising.max(falling) >= (MIN_BEAM_COUNT - 1).max(5 * rising.min(falling))
}
