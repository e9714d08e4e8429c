//! Exports a cloud with every field.

use std::collections::HashSet;
use std::io::Write;
use std::str::FromStr;

use glam::{DMat3, DVec3};
use lidarscope_core::cloud::{Cloud, ColourFields, Field, Scalar, ScalarValue, rotate_normals, write_rows};
use lidarscope_core::frames::{Sensor, Transform, World};

use super::las::encode_las;
use super::npy_header::encode_npy_header;
use super::numbers::convert_field;
use crate::columns::F32_MAX_COORDINATE_M;
use crate::error::{Error, invalid};

const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExportFormat {
    Pcd,
    Ply,
    Csv,
    Las,
    /// A plain (N, 3) array, or (N, 4) with intensity, as scripts expect. It has no other field.
    Npy,
    /// A structured array with every field.
    NpyRecords,
}

impl FromStr for ExportFormat {
    type Err = Error;

    fn from_str(extension: &str) -> Result<Self, Error> {
        match extension {
            "pcd" => Ok(Self::Pcd),
            "ply" => Ok(Self::Ply),
            "csv" => Ok(Self::Csv),
            "las" => Ok(Self::Las),
            "npy" => Ok(Self::Npy),
            "records.npy" => Ok(Self::NpyRecords),
            _ => Err(invalid!("`{extension}` is not pcd, ply, csv, las, npy or records.npy")),
        }
    }
}

/// Encodes `cloud` in the sensor's frame, or in the world frame if `world_from_sensor` is given.
///
/// Positions are f32, which every program reads, or f64 if they are too far from the origin for f32.
pub fn write(
    cloud: &Cloud,
    world_from_sensor: Option<&Transform<World, Sensor>>,
    format: ExportFormat,
) -> Vec<u8> {
    let mut fields = match format {
        ExportFormat::Npy if cloud.intensity.is_empty() => Vec::new(),
        ExportFormat::Npy => vec![Field::from_slice("intensity", &cloud.intensity)],
        _ => cloud.list_fields(),
    };
    let Some(world_from_sensor) = world_from_sensor else {
        return encode::<f32>(bytemuck::cast_slice(&cloud.points_m), fields, format);
    };
    rotate_normals(&mut fields, DMat3::from_quat(world_from_sensor.rotation));
    let world_m = || cloud.points_m.iter().map(|point| world_from_sensor.apply(point.as_dvec3()));
    if format == ExportFormat::Las || world_m().any(|point| point.abs().max_element() > F32_MAX_COORDINATE_M)
    {
        encode::<f64>(&Vec::from_iter(world_m().map(|point| point.to_array())), fields, format)
    } else {
        encode::<f32>(&Vec::from_iter(world_m().map(|point| point.as_vec3().to_array())), fields, format)
    }
}

fn encode<F: ScalarValue>(positions: &[[F; 3]], mut fields: Vec<Field>, format: ExportFormat) -> Vec<u8> {
    make_portable_names(&mut fields, usize::MAX);
    let point_count = positions.len();
    let header = match format {
        ExportFormat::Csv => return encode_csv(positions, fields).expect("writing to a Vec cannot fail"),
        ExportFormat::Las => {
            return encode_las(
                &Vec::from_iter(positions.iter().map(|p| DVec3::from(p.map(F::to_f64)))),
                fields,
            );
        }
        ExportFormat::Pcd => format_pcd_header(&list_columns::<F>(&fields), point_count).into_bytes(),
        ExportFormat::Ply => {
            // PLY has no 64-bit integers.
            let convert = |field| match field {
                Field { scalar: Scalar::I64 | Scalar::U64, .. } => convert_field(field, Scalar::F64),
                _ => field,
            };
            fields = fields.into_iter().map(convert).collect();
            format_ply_header(&list_columns::<F>(&fields), point_count).into_bytes()
        }
        ExportFormat::Npy => {
            fields = fields.into_iter().map(|field| convert_field(field, F::SCALAR)).collect();
            encode_npy_header(&format_npy_type(F::SCALAR), &[point_count, 3 + fields.len()])
        }
        ExportFormat::NpyRecords => {
            let format_column = |name: &str, scalar| format!("('{name}', {})", format_npy_type(scalar));
            let description = join_columns(&list_columns::<F>(&fields), ", ", format_column);
            encode_npy_header(&format!("[{description}]"), &[point_count])
        }
    };
    [header, write_rows(positions, &fields)].concat()
}

/// Restricts names to ASCII letters, digits and `_`, which every header syntax and spreadsheet takes literally, and to
/// `max_bytes`. A name that is then repeated gets a numeric suffix.
pub(super) fn make_portable_names(fields: &mut [Field], max_bytes: usize) {
    let mut used = HashSet::from(["_", "x", "y", "z", "X", "Y", "Z"].map(str::to_owned));
    for field in fields {
        let base = field.name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let make_name = |number: usize| {
            let suffix = if number == 1 { String::new() } else { format!("_{number}") };
            base[..base.len().min(max_bytes - suffix.len())].to_owned() + &suffix
        };
        field.name = (1..).map(make_name).find(|name| used.insert(name.clone())).unwrap_or_default().into();
    }
}

/// The name and the type of x, y, z and each field.
fn list_columns<'a, F: ScalarValue>(fields: &'a [Field]) -> Vec<(&'a str, Scalar)> {
    let axes = AXIS_NAMES.map(|name| (name, F::SCALAR));
    axes.into_iter().chain(fields.iter().map(|field| (&*field.name, field.scalar))).collect()
}

fn join_columns(
    columns: &[(&str, Scalar)],
    separator: &str,
    format_column: impl Fn(&str, Scalar) -> String,
) -> String {
    Vec::from_iter(columns.iter().map(|&(name, scalar)| format_column(name, scalar))).join(separator)
}

fn format_pcd_header(columns: &[(&str, Scalar)], point_count: usize) -> String {
    format!(
        "# .PCD v0.7 - Point Cloud Data file format\nVERSION 0.7\nFIELDS {}\nSIZE {}\nTYPE {}\nCOUNT {}\n\
         WIDTH {point_count}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {point_count}\nDATA binary\n",
        join_columns(columns, " ", |name, _| name.to_owned()),
        join_columns(columns, " ", |_, scalar| scalar.size().to_string()),
        join_columns(columns, " ", |_, scalar| scalar.get_letter().to_ascii_uppercase().to_string()),
        join_columns(columns, " ", |_, _| "1".to_owned()),
    )
}

fn format_ply_header(columns: &[(&str, Scalar)], point_count: usize) -> String {
    let properties = join_columns(columns, "\n", |name, scalar| {
        let type_name = match scalar {
            Scalar::I8 => "char",
            Scalar::U8 => "uchar",
            Scalar::I16 => "short",
            Scalar::U16 => "ushort",
            Scalar::I32 => "int",
            Scalar::U32 => "uint",
            Scalar::F32 => "float",
            Scalar::I64 | Scalar::U64 | Scalar::F64 => "double",
        };
        format!("property {type_name} {name}")
    });
    format!("ply\nformat binary_little_endian 1.0\nelement vertex {point_count}\n{properties}\nend_header\n")
}

fn format_npy_type(scalar: Scalar) -> String {
    format!("'<{}{}'", scalar.get_letter(), scalar.size())
}

/// Writes each number with the fewest digits that parse back to the same bits.
fn encode_csv<F: ScalarValue>(positions: &[[F; 3]], mut fields: Vec<Field>) -> std::io::Result<Vec<u8>> {
    // As a float, a packed colour is often NaN.
    if let Some(ColourFields::Packed(packed)) = ColourFields::find(&fields) {
        let name = packed.name.to_string();
        fields.iter_mut().filter(|field| field.name == name).for_each(|field| field.scalar = Scalar::U32);
    }
    let mut bytes = Vec::new();
    writeln!(bytes, "{}", join_columns(&list_columns::<F>(&fields), ",", |name, _| name.to_owned()))?;
    for (index, [x, y, z]) in positions.iter().enumerate() {
        write!(bytes, "{x},{y},{z}")?;
        for field in &fields {
            write!(bytes, ",{}", field.format_value(index))?;
        }
        bytes.push(b'\n');
    }
    Ok(bytes)
}
