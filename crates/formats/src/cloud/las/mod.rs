//! LAS 1.0 to 1.4, and its compressed forms LAZ and COPC.

mod dimensions;
mod laz;
mod units;
mod write;

use std::borrow::Cow;

use glam::DVec3;
use las::Vlr;
use las::point::Format;
use las::raw;
pub(super) use write::encode_las;

use super::file::CloudFile;
use super::layout::Layout;
use crate::columns::{self, Column, Scalar};
use crate::error::{Result, invalid};

pub(super) const MAGIC: &[u8] = b"LASF";

pub(super) fn parse(bytes: &[u8], layout: &Layout) -> Result<CloudFile> {
    let to_error = |cause| invalid!("the LAS header cannot be read: {cause}");
    let mut remaining = bytes;
    let header = raw::Header::read_from(&mut remaining).map_err(to_error)?;
    let format = Format::new(header.point_data_record_format).map_err(to_error)?;
    let record_bytes = usize::from(header.point_data_record_length);
    if record_bytes < format.len().into() {
        return Err(invalid!("a point record has {record_bytes} bytes; its format needs {}", format.len()));
    }
    let mut vlrs = read_vlrs(remaining, header.number_of_variable_length_records, false);
    if let Some(evlr) = header.evlr {
        vlrs.extend(read_vlrs(skip_bytes(bytes, evlr.start_of_first_evlr), evlr.number_of_evlrs, true));
    }
    let claimed = match (header.number_of_point_records, header.large_file) {
        (0, Some(large_file)) => large_file.number_of_point_records,
        (count, _) => count.into(),
    };

    let body = skip_bytes(bytes, header.offset_to_point_data.into());
    if claimed == 0 && body.len() >= record_bytes && header.evlr.is_none() && !format.is_compressed {
        return Err(invalid!(
            "the header has a point count of 0, but points follow it: the file was not closed"
        ));
    }
    let records: Cow<[u8]> = match format.is_compressed {
        true => laz::decompress(body, &vlrs, record_bytes, claimed)?.into(),
        false => body.into(),
    };
    let count = columns::check_point_count(claimed.min((records.len() / record_bytes) as u64))?;
    let mut warnings = Vec::new();
    let metres_per_unit = match layout.metres_per_unit {
        Some(scale) => DVec3::splat(scale),
        None => units::find_metres_per_unit(&header, &vlrs, &mut warnings)?,
    };
    let scale = DVec3::new(header.x_scale_factor, header.y_scale_factor, header.z_scale_factor);
    let offset = DVec3::new(header.x_offset, header.y_offset, header.z_offset);
    let axes = [0, 4, 8].map(|offset| Column {
        name: String::new(),
        scalar: Scalar::I32,
        big_endian: false,
        offset,
        stride: record_bytes,
    });
    let positions_m = Vec::from_fn(count, |index| {
        (DVec3::from(axes.each_ref().map(|axis| axis.get_f64(&records, index))) * scale + offset)
            * metres_per_unit
    });

    if format.is_compressed {
        warnings.extend(check_bounds(&header, &positions_m, metres_per_unit));
    }

    let mut dimensions = dimensions::list_standard(format);
    dimensions.extend(dimensions::list_extra(&vlrs, format.len().into(), record_bytes));
    columns::check_field_count(dimensions.len())?;
    let fields = dimensions.iter().map(|dimension| dimension.read(&records, record_bytes, count)).collect();
    CloudFile { warnings, ..CloudFile::from_positions(&positions_m, fields) }.check_truncation(claimed)
}

/// Returns a warning if points are outside the header's bounds. LAZ has no checksum, so corruption shows only here.
fn check_bounds(header: &raw::Header, positions_m: &[DVec3], metres_per_unit: DVec3) -> Option<String> {
    /// Writers round the bounds.
    const MARGIN_M: f64 = 1.0;
    let min_m = DVec3::new(header.min_x, header.min_y, header.min_z) * metres_per_unit - MARGIN_M;
    let max_m = DVec3::new(header.max_x, header.max_y, header.max_z) * metres_per_unit + MARGIN_M;
    let count =
        positions_m.iter().filter(|point_m| (point_m.cmplt(min_m) | point_m.cmpgt(max_m)).any()).count();
    (count > 0)
        .then(|| format!("{count} points are outside the bounds in the header: it or they may be corrupt"))
}

fn skip_bytes(bytes: &[u8], count: u64) -> &[u8] {
    usize::try_from(count).ok().and_then(|count| bytes.get(count..)).unwrap_or_default()
}

/// Reads up to `count` variable-length records, and stops at one that is truncated.
fn read_vlrs(mut bytes: &[u8], count: u32, is_extended: bool) -> Vec<Vlr> {
    const LENGTH_OFFSET: usize = 20;
    let read_vlr = |_| {
        // `read_from` allocates the stated length before it reads.
        let length = u64::from_le_bytes(*bytes.get(LENGTH_OFFSET..)?.first_chunk()?);
        if is_extended && length > bytes.len() as u64 {
            return None;
        }
        raw::Vlr::read_from(&mut bytes, is_extended).ok().map(Vlr::new)
    };
    (0..count).map_while(read_vlr).collect()
}

fn find_vlr<'a>(vlrs: &'a [Vlr], user_id: &str, record_id: u16) -> Option<&'a [u8]> {
    vlrs.iter().find(|vlr| vlr.record_id == record_id && vlr.user_id == user_id).map(|vlr| &*vlr.data)
}
