//! Decides which of a file's columns are coordinates, and names the others.

use super::column_headers::{ColumnHeader, Coordinate, Rank};
use super::layout::{Layout, truncate_cell, unknown_layout};
use crate::columns::{self, Column};
use crate::error::Result;

/// A coordinate's column, and the factor that converts it to metres or radians if its unit is known.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub index: usize,
    pub scale: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Coordinates {
    Cartesian {
        x: Axis,
        y: Axis,
        z: Option<Axis>,
    },
    /// Without `angle`, the ranges are evenly spaced over one turn.
    Polar {
        angle: Option<Axis>,
        elevation: Option<Axis>,
        range: Axis,
    },
}

/// The source of the column names. The less certain it is, the more the values are checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NameSource {
    User,
    File,
    Inferred,
}

pub(super) struct Schema {
    /// One name for each column, with `_` for one that is skipped.
    pub names: Vec<String>,
    pub coordinates: Coordinates,
    pub name_source: NameSource,
    /// The columns whose header is not recognised. In a 2D table, one of them may be the third coordinate.
    pub unknown_indices: Vec<usize>,
}

impl Schema {
    /// For a format that names its fields. `layout.columns` applies only if the fields include no coordinates.
    pub fn from_field_names(names: Vec<String>, layout: &Layout) -> Result<Self> {
        match Self::find(&names, &[], NameSource::File, layout) {
            Ok(schema) => Ok(Self { names, ..schema }),
            Err(_) if !layout.columns.is_empty() => Self::from_layout(layout, &names),
            Err(error) => Err(error),
        }
    }

    /// For the header row of a text table.
    pub fn from_headers(headers: &[String], layout: &Layout) -> Result<Self> {
        match layout.columns.is_empty() {
            true => Self::find(headers, &[], NameSource::File, layout),
            false => Self::from_layout(layout, headers),
        }
    }

    /// For columns without names. Each element of `names` is a default, or empty.
    pub fn from_inferred_names(names: &[String], layout: &Layout) -> Result<Self> {
        match layout.columns.is_empty() {
            true => Self::find(names, &[], NameSource::Inferred, layout),
            false => Self::from_layout(layout, names),
        }
    }

    /// The file's `headers` give the column count, and any unit that `layout` omits.
    fn from_layout(layout: &Layout, headers: &[String]) -> Result<Self> {
        let (name_count, column_count) = (layout.columns.len(), headers.len());
        if name_count != column_count {
            return Err(unknown_layout!(
                "the file has {column_count} columns, but names are given for {name_count}"
            ));
        }
        Self::find(&layout.columns, headers, NameSource::User, layout)
    }

    fn find(
        names: &[String],
        file_headers: &[String],
        name_source: NameSource,
        layout: &Layout,
    ) -> Result<Self> {
        columns::check_field_count(names.len())?;
        let mut headers = Vec::from_iter(names.iter().map(|name| ColumnHeader::parse(name)));
        for (header, file_header) in
            headers.iter_mut().zip(file_headers.iter().map(|text| ColumnHeader::parse(text)))
        {
            header.metres_per_unit = header.metres_per_unit.or(file_header.metres_per_unit);
            header.radians_per_unit = header.radians_per_unit.or(file_header.radians_per_unit);
        }
        let coordinates = find_coordinates(&headers, name_source, layout)?.ok_or_else(|| {
            let names = Vec::from_iter(names.iter().take(16).map(|name| truncate_cell(name))).join(", ");
            unknown_layout!("the columns ({names}) include neither x and y, nor angle and range")
        })?;
        let make_name = |(index, header): (usize, &ColumnHeader)| {
            Some(header.to_field_name())
                .filter(|name| !name.is_empty())
                .unwrap_or(format!("column_{}", index + 1))
        };
        let mut names = Vec::from_iter(headers.iter().enumerate().map(make_name));
        for (name, axis) in coordinates.list_axes() {
            names[axis.index] = name.to_owned();
        }
        let unknown_indices = (0..headers.len()).filter(|&index| !headers[index].is_known()).collect();
        Ok(Self { names, coordinates, name_source, unknown_indices })
    }

    /// Whether `columns` already have this schema's names, including x, y and z in metres, as [`columns::read`] needs.
    pub fn is_metric_xyz(&self, columns: &[Column]) -> bool {
        let Coordinates::Cartesian { x, y, z: Some(z) } = self.coordinates else { return false };
        [x, y, z].iter().all(|axis| axis.scale.is_none_or(|scale| scale == 1.0))
            && columns.iter().map(|column| &column.name).eq(&self.names)
            && columns::find_xyz_indices(columns).is_ok_and(|indices| indices == [x.index, y.index, z.index])
    }
}

impl Coordinates {
    pub fn list_axes(self) -> impl Iterator<Item = (&'static str, Axis)> {
        let axes = match self {
            Self::Cartesian { x, y, z } => [("x", Some(x)), ("y", Some(y)), ("z", z)],
            Self::Polar { angle, elevation, range } => {
                [("angle", angle), ("elevation", elevation), ("range", Some(range))]
            }
        };
        axes.into_iter().filter_map(|(name, axis)| Some((name, axis?)))
    }
}

/// Returns the index and the rank of the column that names `coordinate` most directly.
fn find_column(headers: &[ColumnHeader], coordinate: Coordinate) -> Result<Option<(usize, Rank)>> {
    let mut candidates = Vec::from_iter(headers.iter().enumerate().filter_map(|(index, header)| {
        header.coordinate.filter(|(named, _)| *named == coordinate).map(|(_, rank)| (index, rank))
    }));
    candidates.sort_by_key(|&(_, rank)| rank);
    match candidates[..] {
        [(first, first_rank), (second, second_rank), ..] if first_rank == second_rank => {
            Err(unknown_layout!(
                "columns {} and {} both name the coordinate `{}`",
                first + 1,
                second + 1,
                truncate_cell(headers[first].text)
            ))
        }
        _ => Ok(candidates.first().copied()),
    }
}

fn find_coordinates(
    headers: &[ColumnHeader],
    source: NameSource,
    layout: &Layout,
) -> Result<Option<Coordinates>> {
    let find = |coordinate| find_column(headers, coordinate);
    let to_length = |(index, _): (usize, Rank)| Axis {
        index,
        scale: layout.metres_per_unit.or(headers[index].metres_per_unit),
    };
    let to_angle = |(index, _): (usize, Rank)| Axis { index, scale: headers[index].radians_per_unit };
    if let (Some(x), Some(y)) = (find(Coordinate::X)?, find(Coordinate::Y)?) {
        // Beside `pos_x`, `pos_y`, `x` and `y`, `pos_z` belongs to the pose and not to the point.
        let has_unused_x =
            |rank| rank != x.1 && headers.iter().any(|h| h.coordinate == Some((Coordinate::X, rank)));
        let mut z = find(Coordinate::Z)?.filter(|&(_, rank)| !has_unused_x(rank));
        let has_range = || Ok::<_, crate::Error>(find(Coordinate::Range)?.is_some());
        if z.is_none() && !has_range()? {
            z = find(Coordinate::Elevation)?;
        }
        // With a range column, `pos_x` and `pos_y` are the pose from which it was measured.
        let is_pose = x.1 == Rank::Position && has_range()? && find(Coordinate::Angle)?.is_some();
        if is_pose || x.1 == Rank::Numbered && z.is_none() {
            return Ok(None);
        }
        return Ok(Some(Coordinates::Cartesian { x: to_length(x), y: to_length(y), z: z.map(to_length) }));
    }
    let (angle, elevation) = (find(Coordinate::Angle)?, find(Coordinate::Elevation)?);
    // A range column by itself may also be the log of a rangefinder, so only the user can declare it a scan.
    let range = find(Coordinate::Range)?.filter(|_| angle.is_some() || source == NameSource::User);
    Ok(range.filter(|_| !headers.iter().any(is_cartesian)).map(|range| Coordinates::Polar {
        angle: angle.map(to_angle),
        elevation: elevation.map(to_angle),
        range: to_length(range),
    }))
}

fn is_cartesian(header: &ColumnHeader) -> bool {
    matches!(header.coordinate, Some((Coordinate::X | Coordinate::Y | Coordinate::Z, _)))
}
