//! ASTM E57. All scans of a file are transformed by their poses and merged.

use std::io::Cursor;

use e57::{E57Reader, PointCloud, Record, RecordDataType, RecordName, RecordValue};
use glam::{DMat3, DQuat, DVec3};
use lidarscope_core::cloud::{Field, Scalar, rotate_normals};

use super::file::{CloudFile, MAX_FILE_BYTES};
use super::layout::Layout;
use super::numbers::NumberColumn;
use super::positions::convert_spherical;
use crate::columns::{check_field_count, check_point_count};
use crate::error::{Error, Result, invalid};

pub(super) const MAGIC: &[u8] = b"ASTM-E57";

type Reader<'a> = E57Reader<Cursor<&'a [u8]>>;

pub(super) fn parse(bytes: &[u8], layout: &Layout) -> Result<CloudFile> {
    let mut reader = E57Reader::new(Cursor::new(bytes)).map_err(convert_error)?;
    let scans = reader.pointclouds();
    check_point_count(scans.iter().fold(0, |count, scan| scan.records.saturating_add(count)))?;
    scans.iter().try_for_each(|scan| check_field_count(scan.prototype.len()))?;
    // A constant field takes no space in the file, so the file's size does not bound the decoded size.
    let decoded_bytes = scans.iter().map(|scan| 4 * scan.records * scan.prototype.len() as u64).sum();
    if decoded_bytes > MAX_FILE_BYTES {
        return Err(Error::TooLarge {
            subject: "the decoded data",
            claimed: decoded_bytes,
            limit: MAX_FILE_BYTES,
        });
    }

    let (mut positions_m, mut fields, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    for (scan, scan_index) in scans.iter().zip(0_u32..).filter(|(scan, _)| scan.records > 0) {
        let (scan_positions_m, mut scan_fields) = read_scan(&mut reader, scan)?;
        if scans.len() > 1 {
            scan_fields.push(Field::from_values("scan_index", vec![scan_index; scan_positions_m.len()]));
        }
        match positions_m.is_empty() {
            true => fields = scan_fields,
            false => append_fields(&mut fields, scan_fields, &mut warnings),
        }
        positions_m
            .extend(scan_positions_m.iter().map(|position| position * layout.metres_per_unit.unwrap_or(1.0)));
    }
    Ok(CloudFile { warnings, ..CloudFile::from_positions(&positions_m, fields) })
}

fn convert_error(error: e57::Error) -> Error {
    let source = std::error::Error::source(&error).map_or_default(|source| format!(": {source}"));
    invalid!("{error}{source}")
}

/// Returns the positions in the file's frame, with NaN for invalid points, and the other fields.
fn read_scan(reader: &mut Reader, scan: &PointCloud) -> Result<(Vec<DVec3>, Vec<Field<'static>>)> {
    use RecordName::{
        CartesianX, CartesianY, CartesianZ, SphericalAzimuth, SphericalElevation, SphericalRange,
    };
    let find_index = |name: RecordName| scan.prototype.iter().position(|record| record.name == name);
    let (axis_names, state_name) = match scan.has_cartesian() {
        true => ([CartesianX, CartesianY, CartesianZ], RecordName::CartesianInvalidState),
        false => ([SphericalRange, SphericalAzimuth, SphericalElevation], RecordName::SphericalInvalidState),
    };
    let ([Some(first), Some(second), Some(third)], state_index) =
        (axis_names.map(find_index), find_index(state_name))
    else {
        return Err(invalid!("a scan has neither Cartesian nor spherical coordinates"));
    };
    let is_field = |index: &usize| ![first, second, third].contains(index) && Some(*index) != state_index;
    let mut columns =
        Vec::from_iter((0..scan.prototype.len()).filter(is_field).map(|i| (i, NumberColumn::default())));
    let (rotation, translation_m) = scan.transform.as_ref().map_or((DQuat::IDENTITY, DVec3::ZERO), |pose| {
        let (q, t) = (&pose.rotation, &pose.translation);
        (DQuat::from_xyzw(q.x, q.y, q.z, q.w), DVec3::new(t.x, t.y, t.z))
    });
    // Some writers leave the quaternion at zero.
    let rotation =
        if rotation.length().is_normal() { DMat3::from_quat(rotation.normalize()) } else { DMat3::IDENTITY };

    let (mut positions_m, is_cartesian) = (Vec::new(), scan.has_cartesian());
    for values in reader.pointcloud_raw(scan).map_err(convert_error)? {
        let values = values.map_err(convert_error)?;
        let get_f64 =
            |index: usize| values[index].to_f64(&scan.prototype[index].data_type).unwrap_or(f64::NAN);
        let [a, b, c] = [first, second, third].map(get_f64);
        let position_m = if is_cartesian { DVec3::new(a, b, c) } else { convert_spherical(a, b, c) };
        let is_hit = position_m != DVec3::ZERO && state_index.is_none_or(|index| get_f64(index) == 0.0);
        positions_m.push(if is_hit { rotation * position_m + translation_m } else { DVec3::NAN });
        for (index, column) in &mut columns {
            match values[*index] {
                RecordValue::Integer(value) => column.push_integer(value),
                _ => column.push_float(get_f64(*index)),
            }
        }
    }
    let mut fields = Vec::from_iter(columns.into_iter().map(|(index, column)| {
        let record = &scan.prototype[index];
        column.into_field(&get_field_name(&record.name), Some(choose_scalar(record)))
    }));
    rotate_normals(&mut fields, rotation);
    Ok((positions_m, fields))
}

/// The standard's own name, except for colours and normals, which get the names that other formats use.
fn get_field_name(name: &RecordName) -> String {
    match name {
        RecordName::ColorRed => "red".to_owned(),
        RecordName::ColorGreen => "green".to_owned(),
        RecordName::ColorBlue => "blue".to_owned(),
        RecordName::Unknown { name, .. } => match name.strip_prefix("normal") {
            Some(axis @ ("X" | "Y" | "Z")) => format!("normal_{}", axis.to_lowercase()),
            _ => name.clone(),
        },
        // Each other variant is the standard's name with a capital letter.
        standard => {
            let mut name = format!("{standard:?}");
            name[..1].make_ascii_lowercase();
            name
        }
    }
}

/// E57 gives an integer's range and no type. The range differs between scans, so only colours use it.
fn choose_scalar(record: &Record) -> Scalar {
    let is_colour =
        matches!(record.name, RecordName::ColorRed | RecordName::ColorGreen | RecordName::ColorBlue);
    match record.data_type {
        RecordDataType::Single { .. } => Scalar::F32,
        RecordDataType::Double { .. } | RecordDataType::ScaledInteger { .. } => Scalar::F64,
        RecordDataType::Integer { max: ..=255, .. } if is_colour => Scalar::U8,
        RecordDataType::Integer { .. } if is_colour => Scalar::U16,
        RecordDataType::Integer { .. } => Scalar::I32,
    }
}

/// Keeps the fields that `fields` and `appended` both have, with the same type.
fn append_fields(
    fields: &mut Vec<Field<'static>>,
    mut appended: Vec<Field<'static>>,
    warnings: &mut Vec<String>,
) {
    let is_unmatched = |field: &mut Field| {
        let index =
            appended.iter().position(|other| other.name == field.name && other.scalar == field.scalar);
        index.map(|index| field.bytes.to_mut().extend_from_slice(&appended.remove(index).bytes)).is_none()
    };
    let unmatched = Vec::from_iter(fields.extract_if(.., is_unmatched));
    for field in unmatched.iter().chain(&appended) {
        let warning = format!("{} is omitted, because not every scan has it with the same type", field.name);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
}
