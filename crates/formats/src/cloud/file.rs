//! The parsed contents of a cloud file.

use glam::DVec3;
use lidarscope_core::cloud::{Cloud, Field};

use super::inference::check_inferred_coordinates;
use super::layout::Layout;
use super::positions::compute_positions_m;
use super::schema::{NameSource, Schema};
use crate::columns::{self, Column, Points};
use crate::error::{Error, Result};

/// Large enough for a cloud of the maximum point count, as text with several columns.
pub const MAX_FILE_BYTES: u64 = 2 << 30;

#[derive(Debug, Default)]
pub struct CloudFile {
    /// The points without the misses, relative to `origin_m`.
    pub cloud: Cloud,
    /// Zero, except for a cloud in map coordinates, which exceed the precision of f32.
    pub origin_m: DVec3,
    /// The names of all fields in the file, including the coordinates and columns of text.
    pub fields: Vec<String>,
    pub warnings: Vec<String>,
}

impl CloudFile {
    pub(super) fn new(points: Points, mut fields: Vec<String>) -> Self {
        fields.retain(|name| name != "_");
        Self { cloud: points.cloud, origin_m: points.origin_m, fields, warnings: Vec::new() }
    }

    /// For a format that has one set of coordinates by definition. `fields` are the others.
    pub(super) fn from_positions(positions_m: &[DVec3], fields: Vec<Field<'static>>) -> Self {
        let names = ["x", "y", "z"].into_iter().chain(fields.iter().map(|field| &*field.name));
        let names = names.map(str::to_owned).collect();
        Self::new(Points::from_f64(positions_m).with_fields(fields), names)
    }

    /// `fields` has one element for each column of `schema`.
    pub(super) fn from_fields(mut fields: Vec<Field<'static>>, schema: &Schema) -> Result<Self> {
        let mut warnings = Vec::new();
        let positions_m = compute_positions_m(schema, &fields, &mut warnings)?;
        fields.iter_mut().zip(&schema.names).for_each(|(field, name)| field.name = name.clone().into());
        schema.coordinates.list_axes().for_each(|(_, axis)| fields[axis.index].name = "_".into());
        let points = Points::from_f64(&positions_m).with_fields(fields);
        Self { warnings, ..Self::new(points, schema.names.clone()) }.check_inference(schema)
    }

    pub(super) fn from_named_columns(
        bytes: &[u8],
        columns: &[Column],
        claimed: u64,
        layout: &Layout,
    ) -> Result<Self> {
        let names = columns.iter().map(|column| column.name.clone()).collect();
        Self::from_columns(bytes, columns, claimed, &Schema::from_field_names(names, layout)?)
    }

    pub(super) fn from_columns(
        bytes: &[u8],
        columns: &[Column],
        claimed: u64,
        schema: &Schema,
    ) -> Result<Self> {
        let file = match schema.is_metric_xyz(columns) {
            true => Self::new(columns::read(bytes, columns, claimed)?, schema.names.clone())
                .check_inference(schema),
            false => Self::from_fields(columns::read_fields(bytes, columns, claimed)?, schema),
        };
        file?.check_truncation(claimed)
    }

    fn check_inference(self, schema: &Schema) -> Result<Self> {
        if schema.name_source == NameSource::Inferred {
            check_inferred_coordinates(schema, &self)?;
        }
        Ok(self)
    }

    /// Adds a warning if the file has fewer than `claimed` points, or fails if it has none.
    pub(super) fn check_truncation(mut self, claimed: u64) -> Result<Self> {
        let point_count = self.cloud.len() as u64;
        if point_count < claimed {
            let message =
                format!("the file is truncated: it ends after {point_count} of its {claimed} points");
            if point_count == 0 {
                return Err(Error::Invalid(message));
            }
            self.warnings.push(message);
        }
        Ok(self)
    }

    /// The mean of the points, in the file's coordinates.
    pub fn compute_centroid_m(&self) -> Option<DVec3> {
        let sum: DVec3 = self.cloud.points_m.iter().map(|point| point.as_dvec3()).sum();
        (!self.cloud.is_empty()).then(|| sum / self.cloud.len() as f64 + self.origin_m)
    }

    /// The minimum and maximum corners of the bounding box, in the file's coordinates.
    pub fn compute_bounds_m(&self) -> Option<[DVec3; 2]> {
        let corners = self.cloud.points_m.iter().map(|&point| [point, point]);
        let bounds = corners.reduce(|[min, max], [point, _]| [min.min(point), max.max(point)])?;
        Some(bounds.map(|corner| corner.as_dvec3() + self.origin_m))
    }
}
