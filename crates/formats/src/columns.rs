//! Reads points as typed binary columns, the common layout of PCD, PLY, NPY, KITTI and
//! PointCloud2.

use std::io::Read;

use glam::{DVec3, Vec3};
pub(crate) use lidarscope_core::cloud::Scalar;
use lidarscope_core::cloud::{Cloud, Field, MAX_FIELDS, MAX_POINTS, ScalarValue};
use lidarscope_core::frames::Transform;
use lidarscope_core::with_scalar_type;

use crate::error::{Error, Result, invalid};

/// Parses the type letter and byte size that both PCD and NumPy use.
pub(crate) fn parse_scalar(letter: &str, size: usize) -> Result<Scalar> {
    Ok(match (letter.to_ascii_lowercase().as_str(), size) {
        ("i", 1) => Scalar::I8,
        ("u" | "b", 1) => Scalar::U8,
        ("i", 2) => Scalar::I16,
        ("u", 2) => Scalar::U16,
        ("i", 4) => Scalar::I32,
        ("u", 4) => Scalar::U32,
        ("i", 8) => Scalar::I64,
        ("u", 8) => Scalar::U64,
        ("f", 4) => Scalar::F32,
        ("f", 8) => Scalar::F64,
        _ => return Err(invalid!("the type {letter}{size} is not an integer, float32 or float64")),
    })
}

/// Value `i` of a column starts at byte `offset + i * stride`.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub name: String,
    pub scalar: Scalar,
    pub big_endian: bool,
    pub offset: usize,
    pub stride: usize,
}

impl Column {
    /// The number of complete values within `length` bytes.
    fn count_values_within(&self, length: usize) -> usize {
        let after_first = length.saturating_sub(self.offset).checked_sub(self.scalar.size());
        after_first.map_or(0, |remaining| remaining / self.stride.max(1) + 1)
    }

    /// Panics if `bytes` ends before value `index` does.
    pub fn get_f64(&self, bytes: &[u8], index: usize) -> f64 {
        with_scalar_type!(self.scalar, T => {
            let value = *bytes[self.offset + index * self.stride..].first_chunk().expect("the value is complete");
            if self.big_endian { T::from_be_bytes(value) } else { T::from_le_bytes(value) }.to_f64()
        })
    }

    pub fn read(&self, bytes: &[u8], count: usize) -> Field<'static> {
        let rows = bytes.get(self.offset..).unwrap_or_default();
        let mut field = Field::from_rows(self.name.clone(), self.scalar, rows, self.stride, count);
        if self.big_endian {
            field.swap_bytes();
        }
        field
    }
}

/// A cloud whose points are relative to `origin_m`, which is in the source's coordinates.
#[derive(Debug, Default)]
pub(crate) struct Points {
    pub cloud: Cloud,
    pub origin_m: DVec3,
}

/// Within this distance of the origin, f32 resolves a coordinate to 0.25 mm.
pub(crate) const F32_MAX_COORDINATE_M: f64 = 8192.0;

impl Points {
    /// Converts to f32. Map coordinates such as UTM would lose up to 0.5 m, so a cloud beyond [`F32_MAX_COORDINATE_M`]
    /// is made relative to the centre of its bounding box.
    pub fn from_f64(points_m: &[DVec3]) -> Self {
        let is_hit = |point: &DVec3| point.is_finite() && *point != DVec3::ZERO;
        let (min, max) = (points_m.iter().copied().filter(is_hit))
            .fold((DVec3::INFINITY, DVec3::NEG_INFINITY), |(min, max), p| (min.min(p), max.max(p)));
        let is_far = min.is_finite() && min.max(-max).max_element() > F32_MAX_COORDINATE_M;
        // The z offset keeps a point exactly at the centre from becoming (0, 0, 0), which encodes a miss.
        let origin_m = if is_far { ((min + max) / 2.0).round() + DVec3::Z / 1024.0 } else { DVec3::ZERO };
        let to_f32 = |point: &DVec3| if is_hit(point) { *point - origin_m } else { *point }.as_vec3();
        Self { cloud: Cloud::from_points(points_m.iter().map(to_f32).collect()), origin_m }
    }

    pub fn with_fields(self, fields: Vec<Field<'static>>) -> Self {
        Self { cloud: Cloud::from_fields(self.cloud.points_m, fields), ..self }
    }
}

pub(crate) fn check_point_count(claimed: u64) -> Result<usize> {
    if claimed > MAX_POINTS as u64 { Err(Error::TooManyPoints { claimed }) } else { Ok(claimed as usize) }
}

pub(crate) fn check_field_count(count: usize) -> Result<()> {
    if count > MAX_FIELDS {
        return Err(invalid!("a point has {count} fields; the limit is {MAX_FIELDS}"));
    }
    Ok(())
}

/// Reads `claimed` points, or all complete points in `bytes` if there are fewer. Misses are not removed.
pub(crate) fn read(bytes: &[u8], columns: &[Column], claimed: u64) -> Result<Points> {
    let xyz_indices = find_xyz_indices(columns)?;
    let count = count_points(bytes, columns, claimed)?;
    if count == 0 {
        return Ok(Points::default());
    }
    let axes = xyz_indices.map(|index| &columns[index]);
    let points = if is_packed_f32(axes) {
        let points_m = read_packed_f32(&bytes[axes[0].offset..], axes[0].stride, count);
        Points { cloud: Cloud::from_points(points_m), origin_m: DVec3::ZERO }
    } else {
        let [x, y, z] = axes.map(|axis| axis.read(bytes, count).map_values(|value| value));
        Points::from_f64(&(0..count).map(|i| DVec3::new(x[i], y[i], z[i])).collect::<Vec<_>>())
    };
    let others = (columns.iter().enumerate())
        .filter(|(index, column)| !xyz_indices.contains(index) && column.name != "_");
    Ok(points.with_fields(others.map(|(_, column)| column.read(bytes, count)).collect()))
}

/// Like [`read`], but returns one field for each column.
pub(crate) fn read_fields(bytes: &[u8], columns: &[Column], claimed: u64) -> Result<Vec<Field<'static>>> {
    let count = count_points(bytes, columns, claimed)?;
    Ok(columns.iter().map(|column| column.read(bytes, count)).collect())
}

fn count_points(bytes: &[u8], columns: &[Column], claimed: u64) -> Result<usize> {
    check_field_count(columns.iter().filter(|column| column.name != "_").count())?;
    let available = columns.iter().map(|column| column.count_values_within(bytes.len())).min().unwrap_or(0);
    check_point_count(claimed.min(available as u64))
}

/// Like [`read`] for interleaved columns, but in blocks, which fit the CPU cache and avoid holding the file
/// in memory together with its points.
pub(crate) fn read_rows(mut rows: impl Read, columns: &[Column], claimed: u64) -> Result<Points> {
    const BLOCK_BYTES: u64 = 256 << 10;
    let axes = find_xyz_indices(columns)?.map(|index| &columns[index]);
    let stride = axes[0].stride as u64;
    // Other types are read in one block, because the choice of origin depends on all points.
    let block_rows = if is_packed_f32(axes) { BLOCK_BYTES.div_ceil(stride) } else { claimed };
    let (mut points, mut block) = (Points::default(), Vec::new());
    loop {
        let requested = block_rows.min(claimed - points.cloud.len() as u64);
        block.clear();
        rows.by_ref().take(requested.saturating_mul(stride)).read_to_end(&mut block)?;
        let block_points = read(&block, columns, requested)?;
        if block_points.cloud.is_empty() {
            return Ok(points);
        } else if points.cloud.is_empty() {
            points = block_points;
        } else {
            // The file has more than one block of points, so `claimed` is not merely a corrupt header value.
            check_point_count(claimed)?;
            points.cloud.append(&block_points.cloud, &Transform::IDENTITY);
        }
    }
}

pub(crate) fn find_xyz_indices(columns: &[Column]) -> Result<[usize; 3]> {
    let find_index = |missing| {
        let list_names = || Vec::from_iter(columns.iter().map(|column| &*column.name)).join(", ");
        let index = columns.iter().position(|column| column.name.eq_ignore_ascii_case(missing));
        index.ok_or_else(|| Error::MissingField { missing, found: list_names() })
    };
    Ok([find_index("x")?, find_index("y")?, find_index("z")?])
}

/// Whether x, y and z are adjacent native-endian f32 values, as from nearly every lidar. That is the layout
/// of `Vec3`.
fn is_packed_f32(axes: [&Column; 3]) -> bool {
    axes.iter().enumerate().all(|(index, axis)| {
        (axis.scalar, axis.big_endian) == (Scalar::F32, cfg!(target_endian = "big"))
            && (axis.offset, axis.stride) == (axes[0].offset + 4 * index, axes[0].stride)
    })
}

fn read_packed_f32(bytes: &[u8], stride: usize, count: usize) -> Vec<Vec3> {
    (0..count).map(|index| bytemuck::pod_read_unaligned(&bytes[index * stride..][..12])).collect()
}

/// Names the `count` values of one source field: `name`, or `name_0`, `name_1` and so on. Padding has one name.
pub(crate) fn name_values(name: &str, count: usize) -> impl Iterator<Item = String> {
    let is_single = count == 1 || name == "_";
    (0..if is_single { 1 } else { count })
        .map(move |index| if is_single { name.to_owned() } else { format!("{name}_{index}") })
}

/// Lays out `fields` (name, type, value count) consecutively within each point.
pub(crate) fn make_interleaved(fields: impl IntoIterator<Item = (String, Scalar, usize)>) -> Vec<Column> {
    let mut stride = 0;
    let mut columns = Vec::new();
    for (name, scalar, values) in fields {
        for (name, offset) in name_values(&name, values).zip((stride..).step_by(scalar.size())) {
            columns.push(Column { name, scalar, big_endian: false, offset, stride: 0 });
        }
        stride += scalar.size() * values;
    }
    columns.into_iter().map(|column| Column { stride, ..column }).collect()
}
