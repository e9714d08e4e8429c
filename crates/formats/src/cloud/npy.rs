//! NumPy arrays: one row per point, one row per axis, AirSim's flat list, or records with named fields.

use super::file::CloudFile;
use super::flat::{self, FlatValues};
use super::inference::{MAX_POINT_COLUMNS, make_default_names};
use super::layout::{Layout, PREVIEW_ROW_COUNT};
use super::npy_header::{DataKind, DataType, NpyHeader};
use super::schema::Schema;
use crate::columns::{self, Column, Scalar, parse_scalar};
use crate::error::{Result, invalid};

pub(super) fn parse(bytes: &[u8], layout: &Layout) -> Result<CloudFile> {
    const MAX_WIDTH: u64 = MAX_POINT_COLUMNS as u64;
    let (header, bytes) =
        NpyHeader::parse(bytes).map_err(|cause| invalid!("the NumPy header cannot be read: {cause}"))?;
    if let DataKind::Record(fields) = &header.data_type.kind {
        let columns = build_record_columns(fields, header.data_type.size_bytes)?;
        return CloudFile::from_named_columns(bytes, &columns, header.element_count, layout);
    }

    let (scalar, big_endian) = parse_element_type(&header.data_type)?;
    let flat_values = FlatValues { bytes, scalar, big_endian, claimed_count: header.element_count };
    let name_count = Some(layout.columns.len() as u64).filter(|&count| count > 0);
    let row_major = !header.is_fortran_order;
    let (width, is_interleaved) = match *header.shape {
        [_] | [_, 1] => return flat::parse_array(&flat_values, layout),
        [1, length] if length > MAX_WIDTH => return flat::parse_array(&flat_values, layout),
        [.., _, width] if Some(width) == name_count => (width, row_major),
        [width, _] if Some(width) == name_count => (width, !row_major),
        [.., _, width @ 2..=MAX_WIDTH] => (width, row_major),
        [width @ 2..=MAX_WIDTH, length] if length > MAX_WIDTH => (width, !row_major),
        _ => return Err(invalid!("the array's shape is {:?}; expected (N, 3) or (N, 4)", header.shape)),
    };
    let (count, size) = (header.element_count / width, scalar.size());
    let (step, stride) = match is_interleaved {
        true => (size, size * width as usize),
        false => (size.saturating_mul(count as usize), size),
    };
    let mut columns = Vec::from_fn(width as usize, |index| Column {
        name: String::new(),
        scalar,
        big_endian,
        offset: step.saturating_mul(index),
        stride,
    });
    let mut read_columns = || {
        let schema = Schema::from_inferred_names(&make_default_names(columns.len()), layout)?;
        columns.iter_mut().zip(&schema.names).for_each(|(column, name)| column.name.clone_from(name));
        CloudFile::from_columns(bytes, &columns, count, &schema)
    };
    read_columns().map_err(|error| {
        let fields =
            columns::read_fields(bytes, &columns, count.min(PREVIEW_ROW_COUNT as u64)).unwrap_or_default();
        let row_count = fields.first().map_or(0, |field| field.len());
        let format_row = |index| fields.iter().map(move |field| field.format_value(index));
        error.with_preview((0..row_count).map(format_row), false)
    })
}

/// Padding, text and nested records are not numeric, and only advance the offset.
fn build_record_columns(fields: &[(String, DataType)], stride: usize) -> Result<Vec<Column>> {
    let (mut columns, mut start) = (Vec::new(), 0);
    for (name, field_type) in fields {
        let (element_type, count) = match &field_type.kind {
            DataKind::SubArray { element, count } => (&**element, *count),
            _ => (field_type, 1),
        };
        if let Ok((scalar, big_endian)) = parse_element_type(element_type) {
            columns::check_field_count(columns.len().saturating_add(count))?;
            let values = columns::name_values(name, count).zip((start..).step_by(scalar.size()));
            columns.extend(values.map(|(name, offset)| Column { name, scalar, big_endian, offset, stride }));
        }
        start += field_type.size_bytes;
    }
    Ok(columns)
}

/// Returns the type, and whether it is big-endian.
fn parse_element_type(data_type: &DataType) -> Result<(Scalar, bool)> {
    match data_type.kind {
        // `parse_scalar` ignores case, but NumPy's `U` is text and not an unsigned integer.
        DataKind::Scalar { letter: 'U', .. } => Err(invalid!("each element is text, not a number")),
        DataKind::Scalar { letter, big_endian } => {
            Ok((parse_scalar(&letter.to_string(), data_type.size_bytes)?, big_endian))
        }
        _ => Err(invalid!("the elements are not scalars")),
    }
}
