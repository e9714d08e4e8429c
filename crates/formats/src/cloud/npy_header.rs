//! The header of a NumPy `.npy` file, in format versions 1 to 3.

use super::python_literal::{self, Literal};
use crate::error::{Error, Result, invalid};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// The maximum in version 1. Only records with thousands of fields need more.
const MAX_HEADER_BYTES: u32 = u16::MAX as u32;

pub(super) struct NpyHeader {
    pub data_type: DataType,
    pub is_fortran_order: bool,
    pub shape: Vec<u64>,
    /// The product of `shape`.
    pub element_count: u64,
}

pub(super) struct DataType {
    pub size_bytes: usize,
    pub kind: DataKind,
}

pub(super) enum DataKind {
    /// `letter` is NumPy's type character, such as `f` for a float.
    Scalar {
        letter: char,
        big_endian: bool,
    },
    /// Consecutive named fields. Padding is a field with an empty name.
    Record(Vec<(String, DataType)>),
    SubArray {
        element: Box<DataType>,
        count: usize,
    },
}

impl NpyHeader {
    /// Returns the header and the data that follows it.
    pub fn parse(bytes: &[u8]) -> Result<(Self, &[u8])> {
        let (text, data) = split_header(bytes)?;
        // Version 3 is UTF-8, and the earlier versions are Latin-1.
        let text = str::from_utf8(text).map_or_else(|_| encoding_rs::mem::decode_latin1(text), Into::into);
        let Literal::Dictionary(entries) = python_literal::parse(&text)? else {
            return Err(invalid!("it is not a dictionary"));
        };
        let get_value = |name: &str| {
            let entry = entries.iter().rfind(|(key, _)| matches!(key, Literal::String(key) if key == name));
            entry.map(|(_, value)| value).ok_or_else(|| invalid!("the key `{name}` is missing"))
        };
        let &Literal::Bool(is_fortran_order) = get_value("fortran_order")? else {
            return Err(invalid!("`fortran_order` is not True or False"));
        };
        let shape = parse_shape(get_value("shape")?)?;
        let (data_type, element_count) = (parse_data_type(get_value("descr")?)?, count_elements(&shape)?);
        Ok((Self { data_type, is_fortran_order, shape, element_count }, data))
    }
}

/// Encodes the header of a C-order array. `description` is its type as a Python literal in ASCII, such as `'<f4'`.
pub fn encode_npy_header(description: &str, shape: &[usize]) -> Vec<u8> {
    const ALIGNMENT_BYTES: usize = 64;
    let dimensions: String = shape.iter().map(|length| format!("{length}, ")).collect();
    let text = format!("{{'descr': {description}, 'fortran_order': False, 'shape': ({dimensions}), }}");
    let (version, length_bytes) =
        if text.len() + ALIGNMENT_BYTES < u16::MAX.into() { (1, 2) } else { (2, 4) };
    let prefix_bytes = MAGIC.len() + 2 + length_bytes;
    let length = (prefix_bytes + text.len() + 1).next_multiple_of(ALIGNMENT_BYTES) - prefix_bytes;
    let padding = " ".repeat(length - text.len() - 1) + "\n";
    [MAGIC, &[version, 0], &length.to_le_bytes()[..length_bytes], text.as_bytes(), padding.as_bytes()]
        .concat()
}

fn split_header(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    let (length, rest) =
        match *bytes.strip_prefix(MAGIC).ok_or_else(|| invalid!("the signature is missing"))? {
            [1, 0, a, b, ref rest @ ..] => (u16::from_le_bytes([a, b]).into(), rest),
            [2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
            [] | [_] | [1..=3, 0, ..] => return Err(invalid!("the file is truncated")),
            [major, minor, ..] => {
                return Err(invalid!("the version is {major}.{minor}; expected 1.0, 2.0 or 3.0"));
            }
        };
    if length > MAX_HEADER_BYTES {
        return Err(Error::TooLarge {
            subject: "it",
            claimed: length.into(),
            limit: MAX_HEADER_BYTES.into(),
        });
    }
    rest.split_at_checked(length as usize)
        .ok_or(Error::UnexpectedEnd { required: length.into(), remaining: rest.len() as u64 })
}

fn parse_shape(shape: &Literal) -> Result<Vec<u64>> {
    let make_error = || invalid!("a shape is not a tuple of integers");
    let Literal::Sequence(dimensions) = shape else { return Err(make_error()) };
    let parse_dimension = |dimension: &Literal| match *dimension {
        Literal::Integer(length) => Ok(length),
        _ => Err(make_error()),
    };
    dimensions.iter().map(parse_dimension).collect()
}

fn count_elements(shape: &[u64]) -> Result<u64> {
    let count = shape.iter().try_fold(1_u64, |count, &length| count.checked_mul(length));
    count.ok_or_else(|| invalid!("the element count of the shape {shape:?} overflows 64 bits"))
}

fn check_size(size_bytes: Option<usize>) -> Result<usize> {
    // NumPy itself limits a type's size to the range of a C `int`.
    size_bytes
        .filter(|&size| size <= i32::MAX as usize)
        .ok_or_else(|| invalid!("a type is larger than 2 GiB"))
}

fn parse_data_type(description: &Literal) -> Result<DataType> {
    match description {
        Literal::String(text) => parse_type_string(text),
        Literal::Sequence(fields) => {
            let fields = fields.iter().map(parse_field).collect::<Result<Vec<_>>>()?;
            let size = fields.iter().try_fold(0, |size, (_, field)| field.size_bytes.checked_add(size));
            Ok(DataType { size_bytes: check_size(size)?, kind: DataKind::Record(fields) })
        }
        _ => Err(invalid!("a type is neither a string nor a list of fields")),
    }
}

/// Parses `(name, type)`, or `(name, type, shape)` for a sub-array.
fn parse_field(field: &Literal) -> Result<(String, DataType)> {
    let parts = if let Literal::Sequence(parts) = field { parts.as_slice() } else { &[] };
    let (name, element, shape) = match parts {
        [Literal::String(name), element] => (name, element, Vec::new()),
        [Literal::String(name), element, shape] => (name, element, parse_shape(shape)?),
        _ => return Err(invalid!("a field is not (name, type) or (name, type, shape)")),
    };
    let mut data_type = parse_data_type(element)?;
    if !shape.is_empty() {
        let count = usize::try_from(count_elements(&shape)?).unwrap_or(usize::MAX);
        let size_bytes = check_size(count.checked_mul(data_type.size_bytes))?;
        data_type = DataType { size_bytes, kind: DataKind::SubArray { element: data_type.into(), count } };
    }
    Ok((name.clone(), data_type))
}

/// Parses a byte order, a type character and a size, as in `<f4`. A time type also has a unit, as in `<M8[ns]`.
fn parse_type_string(text: &str) -> Result<DataType> {
    let make_error = || invalid!("{text:?} is not a valid type string");
    let mut characters = text.chars();
    let (Some(order @ ('<' | '>' | '|')), Some(letter)) = (characters.next(), characters.next()) else {
        return Err(make_error());
    };
    let unit_bytes = match letter {
        'O' => return Err(invalid!("the array contains Python objects")),
        // The size of a Unicode string is in UTF-32 code units.
        'U' => 4,
        'b' | 'i' | 'u' | 'f' | 'c' | 'm' | 'M' | 'S' | 'a' | 'V' => 1,
        _ => return Err(make_error()),
    };
    let size = characters.as_str().split_once('[').map_or(characters.as_str(), |(size, _)| size);
    let size_bytes = check_size(size.parse::<usize>().map_err(|_| make_error())?.checked_mul(unit_bytes))?;
    Ok(DataType { size_bytes, kind: DataKind::Scalar { letter, big_endian: order == '>' } })
}
