//! Writes LAS 1.4. A field that has no standard dimension, or does not fit its own, is stored in the extra bytes.

use std::io::Cursor;

use glam::DVec3;
use las::point::Format;
use las::{Builder, PointDataBuilder, Transform, Vector, Writer};
use lidarscope_core::cloud::{ColourFields, Field, Scalar};

use super::dimensions::{self, Dimension, MAX_NAME_BYTES};
use crate::cloud::numbers::{can_convert_exactly, convert_field};
use crate::cloud::write::make_portable_names;

/// Positions are multiples of this, or of a higher power of ten if the cloud is over 400 km wide.
const FINEST_SCALE_M: f64 = 1e-4;

pub(in crate::cloud) fn encode_las(positions_m: &[DVec3], mut fields: Vec<Field>) -> Vec<u8> {
    let colours = ColourFields::find(&fields).map(|colour_fields| colour_fields.to_rgb());
    let has_nir = colours.is_some() && fields.iter().any(|field| field.name == "nir");
    let mut format = Format {
        is_extended: true,
        has_gps_time: true,
        has_color: colours.is_some(),
        has_nir,
        ..Format::default()
    };
    let mut columns = Vec::new();
    for dimension in dimensions::list_standard(format) {
        let field = take_standard_field(&dimension, &mut fields, colours.as_deref(), positions_m.len());
        columns.extend(field.map(|field| (dimension, field)));
    }

    make_portable_names(&mut fields, MAX_NAME_BYTES);
    let standard_count = columns.len();
    for field in fields {
        columns.push((Dimension::new(field.name.to_string(), field.scalar, format.len().into()), field));
        format.extra_bytes += columns[columns.len() - 1].1.scalar.size() as u16;
    }
    let mut builder = Builder::from((1, 4));
    builder.point_format = format;
    builder.generating_software = "lidarscope".to_owned();
    builder.transforms = choose_transforms(positions_m);
    if format.extra_bytes > 0 {
        builder
            .vlrs
            .push(dimensions::describe_extra(columns[standard_count..].iter().map(|column| &column.0)));
    }

    let record_bytes = usize::from(format.len());
    let mut records = vec![0; record_bytes * positions_m.len()];
    let Vector { x, y, z } = builder.transforms;
    let (scale, offset) = (DVec3::new(x.scale, y.scale, z.scale), DVec3::new(x.offset, y.offset, z.offset));
    for (record, position_m) in records.chunks_exact_mut(record_bytes).zip(positions_m) {
        record[..12].copy_from_slice(bytemuck::bytes_of(&((position_m - offset) / scale).round().as_ivec3()));
    }
    columns.iter().for_each(|(dimension, field)| dimension.write(field, &mut records, record_bytes));
    write_file(builder, records).expect("the header is valid, and writing to a Vec cannot fail")
}

fn write_file(builder: Builder, records: Vec<u8>) -> las::Result<Vec<u8>> {
    let header = builder.into_header()?;
    let points = PointDataBuilder::new().for_header(&header).build_from_bytes(records)?;
    let mut writer = Writer::new(Cursor::new(Vec::new()), header)?;
    writer.write_points(&points)?;
    Ok(writer.into_inner()?.into_inner())
}

/// Returns the values of a standard `dimension`, or `None` for zeros.
///
/// The field of that name is removed from `fields` if the dimension represents it exactly. Otherwise the dimension gets
/// an approximation, and the field remains as `NAME_exact`.
fn take_standard_field<'a>(
    dimension: &Dimension,
    fields: &mut Vec<Field<'a>>,
    colours: Option<&[[u8; 3]]>,
    point_count: usize,
) -> Option<Field<'a>> {
    let name = dimension.name.as_str();
    let index = fields.iter().position(|field| field.name == name);
    if let Some(index) = index {
        if fits_dimension(&fields[index], dimension) {
            return Some(convert_field(fields.remove(index), dimension.scalar));
        }
        fields[index].name = format!("{name}_exact").into();
    }
    let channel = ["red", "green", "blue"].iter().position(|&channel| channel == name);
    match (name, channel.zip(colours)) {
        (_, Some((channel, colours))) => {
            Some(Field::from_values(name, colours.iter().map(|colour| u16::from(colour[channel]) * 257)))
        }
        ("intensity", _) => {
            let values = fields[index?].map_values(|value| value);
            let scale = if values.iter().any(|&value| value > 1.0) { 1.0 } else { f64::from(u16::MAX) };
            Some(Field::from_values(name, values.iter().map(|value| (value * scale).round() as u16)))
        }
        // The specification numbers returns from 1.
        ("return_number" | "number_of_returns", _) => Some(Field::from_values(name, vec![1_u8; point_count])),
        _ => None,
    }
}

/// A float never fits an integer dimension, so that the frames of one sensor all have the same dimensions.
fn fits_dimension(field: &Field, dimension: &Dimension) -> bool {
    let is_within_width =
        |index| dimension.width_bits >= 8 || field.get_f64(index) < f64::from(1 << dimension.width_bits);
    match (field.scalar.get_letter(), dimension.scalar) {
        ('f', scalar) => scalar == Scalar::F64,
        (_, Scalar::F64) => field.scalar.size() < 8,
        (_, scalar) => can_convert_exactly(field, scalar) && (0..field.len()).all(is_within_width),
    }
}

fn choose_transforms(positions_m: &[DVec3]) -> Vector<Transform> {
    /// Within the range of i32.
    const MAX_STEP_COUNT: f64 = 2e9;
    let first_m = positions_m.first().copied().unwrap_or_default();
    let (min_m, max_m) =
        positions_m.iter().fold((first_m, first_m), |(min, max), &p| (min.min(p), max.max(p)));
    let [x, y, z] = [0, 1, 2].map(|axis| {
        let offset = min_m[axis].midpoint(max_m[axis]).round();
        let exponent = ((max_m[axis] - offset + 1.0) / MAX_STEP_COUNT).log10().ceil();
        Transform { scale: 10_f64.powf(exponent).max(FINEST_SCALE_M), offset }
    });
    Vector { x, y, z }
}
