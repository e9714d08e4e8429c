//! Reads the vertices of an ascii or binary PLY file. Faces are ignored.

use std::borrow::Cow;

use serde_ply::{ElementDef, PlyFormat, PlyReader, PropertyType, ScalarType};

use super::file::CloudFile;
use super::header_and_body::HeaderAndBody;
use super::layout::Layout;
use crate::columns::{self, Column, Scalar};
use crate::error::{Result, invalid};

pub(super) fn parse(bytes: &[u8], layout: &Layout) -> Result<CloudFile> {
    let file = HeaderAndBody::split(bytes, "end_header")?;
    // pyntcloud writes the type `bool`, which PLY does not define.
    let header_text = file.header.replace("property bool ", "property uchar ");
    let reader = PlyReader::from_reader(header_text.as_bytes())
        .map_err(|cause| invalid!("the PLY header cannot be read: {cause}"))?;
    let header = reader.header();
    let vertex_index = header.elem_defs.iter().position(|element| element.name == "vertex");
    let vertex_index = vertex_index.ok_or_else(|| invalid!("the PLY header has no vertex element"))?;
    let (preceding, vertices) = (&header.elem_defs[..vertex_index], &header.elem_defs[vertex_index]);
    let (fields, claimed) = (list_scalar_properties(vertices), vertices.count as u64);

    let mut cloud = if header.format == PlyFormat::Ascii {
        let skipped_row_count = preceding.iter().fold(0, |rows, element| element.count.saturating_add(rows));
        file.parse_ascii_body(fields, skipped_row_count, claimed, layout, |cells| {
            remove_lists(cells, vertices)
        })?
    } else {
        let (mut body, big_endian) = (file.body, header.format == PlyFormat::BinaryBigEndian);
        for element in preceding {
            split_off_rows(&mut body, element, big_endian);
        }
        let mut columns =
            columns::make_interleaved(fields.into_iter().map(|(name, scalar)| (name, scalar, 1)));
        columns.iter_mut().for_each(|column| column.big_endian = big_endian);
        CloudFile::from_named_columns(
            &split_off_rows(&mut body, vertices, big_endian),
            &columns,
            claimed,
            layout,
        )?
    };
    let lists = vertices.properties.iter().filter(|property| is_list(&property.property_type));
    cloud.warnings.extend(lists.map(|list| format!("the list property {} is omitted", list.name)));
    Ok(cloud)
}

fn is_list(property_type: &PropertyType) -> bool {
    matches!(property_type, PropertyType::List { .. })
}

fn list_scalar_properties(element: &ElementDef) -> Vec<(String, Scalar)> {
    let scalars = element.properties.iter().filter_map(|property| match property.property_type {
        PropertyType::Scalar(scalar) => Some((property.name.clone(), convert_scalar(scalar))),
        PropertyType::List { .. } => None,
    });
    scalars.collect()
}

/// Removes each list's length and values from the cells of one row. An invalid list empties the row.
fn remove_lists(cells: &mut Vec<&str>, element: &ElementDef) {
    let mut index = 0;
    for property in &element.properties {
        if !is_list(&property.property_type) {
            index += 1;
            continue;
        }
        match cells.get(index).and_then(|length| length.parse::<usize>().ok()) {
            Some(length) if length < cells.len() - index => drop(cells.drain(index..=index + length)),
            _ => return cells.clear(),
        }
    }
}

/// Advances `body` past the rows of `element`, and returns their scalar properties.
fn split_off_rows<'a>(body: &mut &'a [u8], element: &ElementDef, big_endian: bool) -> Cow<'a, [u8]> {
    if !element.properties.iter().any(|property| is_list(&property.property_type)) {
        let row_bytes: usize = list_scalar_properties(element).iter().map(|(_, scalar)| scalar.size()).sum();
        let length = row_bytes.saturating_mul(element.count).min(body.len());
        return body.split_off(..length).unwrap_or_default().into();
    }
    let mut rows = Vec::new();
    let mut read_property = |property_type: &PropertyType| match *property_type {
        PropertyType::Scalar(scalar) => {
            body.split_off(..convert_scalar(scalar).size()).map(|value| rows.extend_from_slice(value))
        }
        PropertyType::List { count_type, data_type } => {
            let scalar = convert_scalar(count_type);
            let column = Column { name: String::new(), scalar, big_endian, offset: 0, stride: 0 };
            let length = column.get_f64(body.split_off(..scalar.size())?, 0) as usize;
            body.split_off(..length.saturating_mul(convert_scalar(data_type).size())).map(drop)
        }
    };
    let mut properties = (0..element.count).flat_map(|_| &element.properties);
    if properties.try_for_each(|property| read_property(&property.property_type)).is_none() {
        *body = &[];
    }
    rows.into()
}

fn convert_scalar(scalar: ScalarType) -> Scalar {
    match scalar {
        ScalarType::I8 => Scalar::I8,
        ScalarType::U8 => Scalar::U8,
        ScalarType::I16 => Scalar::I16,
        ScalarType::U16 => Scalar::U16,
        ScalarType::I32 => Scalar::I32,
        ScalarType::U32 => Scalar::U32,
        ScalarType::F32 => Scalar::F32,
        ScalarType::F64 => Scalar::F64,
    }
}
