//! The fields of a LAS point record, under the names that laspy and the specification's tables give them.

use las::Vlr;
use las::point::Format;
use lidarscope_core::cloud::Field;
use lidarscope_core::cloud::Scalar::{self, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

use super::find_vlr;
use crate::columns::name_values;

/// The record that describes the extra bytes, as a user id and a record id.
const EXTRA_BYTES_VLR: (&str, u16) = ("LASF_Spec", 4);
const DESCRIPTOR_BYTES: usize = 192;
const NAME_RANGE: std::ops::Range<usize> = 4..36;
pub(super) const MAX_NAME_BYTES: usize = NAME_RANGE.end - NAME_RANGE.start;

/// A descriptor's type codes start at 1. Codes 11 to 30 are arrays of two and three values.
const EXTRA_SCALARS: [Scalar; 10] = [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64];

/// Each is a name, a type and a width in bits. Consecutive fields of fewer than 8 bits share a byte.
type Definitions = &'static [(&'static str, Scalar, usize)];

#[rustfmt::skip]
const LEGACY: Definitions = &[
    ("intensity", U16, 16), ("return_number", U8, 3), ("number_of_returns", U8, 3), ("scan_direction_flag", U8, 1),
    ("edge_of_flight_line", U8, 1), ("classification", U8, 5), ("synthetic", U8, 1), ("key_point", U8, 1),
    ("withheld", U8, 1), ("scan_angle_rank", I8, 8), ("user_data", U8, 8), ("point_source_id", U16, 16),
];
#[rustfmt::skip]
const EXTENDED: Definitions = &[
    ("intensity", U16, 16), ("return_number", U8, 4), ("number_of_returns", U8, 4), ("synthetic", U8, 1),
    ("key_point", U8, 1), ("withheld", U8, 1), ("overlap", U8, 1), ("scanner_channel", U8, 2),
    ("scan_direction_flag", U8, 1), ("edge_of_flight_line", U8, 1), ("classification", U8, 8), ("user_data", U8, 8),
    ("scan_angle", I16, 16), ("point_source_id", U16, 16),
];
#[rustfmt::skip]
const WAVEFORM: Definitions = &[
    ("wavepacket_index", U8, 8), ("wavepacket_offset", U64, 64), ("wavepacket_size", U32, 32),
    ("return_point_wave_location", F32, 32), ("x_t", F32, 32), ("y_t", F32, 32), ("z_t", F32, 32),
];

pub(super) struct Dimension {
    pub name: String,
    pub scalar: Scalar,
    pub offset_bits: usize,
    pub width_bits: usize,
    /// The scale and the offset that convert a stored value.
    transform: Option<[f64; 2]>,
}

impl Dimension {
    pub fn new(name: String, scalar: Scalar, offset_bytes: usize) -> Self {
        Self { name, scalar, offset_bits: 8 * offset_bytes, width_bits: 8 * scalar.size(), transform: None }
    }

    pub fn read(&self, records: &[u8], record_bytes: usize, count: usize) -> Field<'static> {
        let rows = records.get(self.offset_bits / 8..).unwrap_or_default();
        let mut field = Field::from_rows(self.name.clone(), self.scalar, rows, record_bytes, count);
        if self.width_bits < 8 {
            let (shift, mask) = (self.offset_bits % 8, (1 << self.width_bits) - 1);
            field.bytes.to_mut().iter_mut().for_each(|byte| *byte = *byte >> shift & mask);
        }
        match self.transform {
            Some([scale, offset]) => {
                Field::from_values(&self.name, field.map_values(|value| value * scale + offset))
            }
            None => field,
        }
    }

    /// Stores `field`, which has this dimension's type and fits its width, in zeroed `records`.
    pub fn write(&self, field: &Field, records: &mut [u8], record_bytes: usize) {
        let values = field.bytes.chunks_exact(self.scalar.size());
        for (record, value) in records.chunks_exact_mut(record_bytes).zip(values) {
            for (byte, value_byte) in record[self.offset_bits / 8..].iter_mut().zip(value) {
                *byte |= value_byte << (self.offset_bits % 8);
            }
        }
    }
}

/// The dimensions that follow x, y and z in `format`.
pub(super) fn list_standard(format: Format) -> Vec<Dimension> {
    let groups: [(bool, Definitions); 5] = [
        (true, if format.is_extended { EXTENDED } else { LEGACY }),
        (format.has_gps_time, &[("gps_time", F64, 64)]),
        (format.has_color, &[("red", U16, 16), ("green", U16, 16), ("blue", U16, 16)]),
        (format.has_nir, &[("nir", U16, 16)]),
        (format.has_waveform, WAVEFORM),
    ];
    let (mut dimensions, mut offset_bits) = (Vec::new(), 3 * 32);
    for &(name, scalar, width_bits) in groups.iter().filter(|group| group.0).flat_map(|group| group.1) {
        dimensions.push(Dimension {
            name: name.to_owned(),
            scalar,
            offset_bits,
            width_bits,
            transform: None,
        });
        offset_bits += width_bits;
    }
    dimensions
}

/// The dimensions in the extra bytes, which extend from `offset` to the end of a record.
pub(super) fn list_extra(vlrs: &[Vlr], mut offset: usize, record_bytes: usize) -> Vec<Dimension> {
    const HAS_SCALE: u8 = 1 << 3;
    const HAS_OFFSET: u8 = 1 << 4;
    let descriptors = find_vlr(vlrs, EXTRA_BYTES_VLR.0, EXTRA_BYTES_VLR.1).unwrap_or_default();
    let mut dimensions = Vec::new();
    for descriptor in descriptors.as_chunks::<DESCRIPTOR_BYTES>().0 {
        // For type 0, the options are the number of bytes.
        let (scalar, count, options) = match usize::from(descriptor[2]) {
            0 => (U8, usize::from(descriptor[3]), 0),
            code @ 1..=30 => (EXTRA_SCALARS[(code - 1) % 10], code.div_ceil(10), descriptor[3]),
            _ => break,
        };
        if offset + count * scalar.size() > record_bytes {
            break;
        }
        let name = descriptor[NAME_RANGE].split(|&byte| byte == 0).next().unwrap_or_default();
        for (index, name) in name_values(&String::from_utf8_lossy(name), count).take(count).enumerate() {
            let get_number = |flag: u8, start: usize, default: f64| match options & flag {
                0 => default,
                _ => bytemuck::pod_read_unaligned(&descriptor[start + 8 * index..][..8]),
            };
            let transform = Some([get_number(HAS_SCALE, 112, 1.0), get_number(HAS_OFFSET, 136, 0.0)]);
            let transform = transform.filter(|&transform| transform != [1.0, 0.0]);
            dimensions.push(Dimension {
                transform,
                ..Dimension::new(name, scalar, offset + index * scalar.size())
            });
        }
        offset += count * scalar.size();
    }
    let undescribed = name_values("extra_bytes", record_bytes - offset).zip(offset..);
    dimensions.extend(undescribed.map(|(name, offset)| Dimension::new(name, U8, offset)));
    dimensions
}

/// Describes `dimensions`, whose names have at most [`MAX_NAME_BYTES`] bytes.
pub(super) fn describe_extra<'a>(dimensions: impl Iterator<Item = &'a Dimension>) -> Vlr {
    let encode_descriptor = |dimension: &Dimension| {
        let mut descriptor = [0; DESCRIPTOR_BYTES];
        descriptor[2] =
            1 + EXTRA_SCALARS.iter().take_while(|&&scalar| scalar != dimension.scalar).count() as u8;
        descriptor[NAME_RANGE][..dimension.name.len()].copy_from_slice(dimension.name.as_bytes());
        descriptor
    };
    let (user_id, record_id) = (EXTRA_BYTES_VLR.0.to_owned(), EXTRA_BYTES_VLR.1);
    Vlr {
        user_id,
        record_id,
        description: String::new(),
        data: dimensions.flat_map(encode_descriptor).collect(),
    }
}
