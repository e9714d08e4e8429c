//! Parses numbers in text, and collects values whose type is known only after the last one.

use lidarscope_core::cloud::{Field, Scalar, ScalarValue};
use lidarscope_core::with_scalar_type;

/// The placeholders that programs and spreadsheets write for a missing value.
const MISSING_VALUES: [&str; 10] =
    ["", "-", "na", "n/a", "#n/a", "null", "none", "-nan(ind)", "1.#qnan", "-1.#ind"];

pub(super) fn is_missing_value(cell: &str) -> bool {
    MISSING_VALUES.iter().any(|placeholder| cell.trim().eq_ignore_ascii_case(placeholder))
}

/// Parses a number, including spreadsheet formats: either decimal separator, and thousands separators.
pub(super) fn parse_number(cell: &str) -> Option<f64> {
    cell.parse().ok().or_else(|| {
        let cell = cell.trim().trim_matches('"').replacen('\u{2212}', "-", 1);
        let (integer, fraction) = cell.rsplit_once(['.', ',']).unwrap_or((&cell, "0"));
        let separator = find_decimal_separator(&cell);
        let mut groups =
            integer.split(|c| Some(c) != separator && ['.', ',', '\'', '\u{a0}', '\u{202f}'].contains(&c));
        let first = groups
            .next()
            .filter(|first| first.ends_with(|last: char| last.is_ascii_digit()) && !fraction.is_empty());
        let grouped = first.and_then(|first| {
            let digits = groups
                .try_fold(first.to_owned(), |digits, group| (group.len() == 3).then(|| digits + group))?;
            format!("{digits}.{fraction}").parse().ok()
        });
        cell.parse().ok().or(grouped)
    })
}

pub(super) fn find_decimal_separator(cell: &str) -> Option<char> {
    cell.bytes().rfind(|byte| b".,".contains(byte)).map(char::from)
}

/// Parses an integer whose digits `separator` divides into groups of three, such as `-12,345`.
pub(super) fn parse_grouped_integer(cell: &str, separator: char) -> Option<i64> {
    let (first, rest) = cell.trim().split_once(separator)?;
    let leading_digits = first.trim_start_matches('-');
    let is_grouped = (1..=3).contains(&leading_digits.len())
        && !leading_digits.starts_with('0')
        && rest.split(separator).all(|group| group.len() == 3);
    is_grouped.then(|| cell.trim().replace(separator, "").parse().ok())?
}

/// Integers are kept apart from floats, because f64 cannot hold a time stamp in nanoseconds.
pub(super) enum NumberColumn {
    Integers(Vec<i64>),
    Floats(Vec<f64>),
}

impl Default for NumberColumn {
    fn default() -> Self {
        Self::Integers(Vec::new())
    }
}

impl NumberColumn {
    pub fn push_integer(&mut self, value: i64) {
        match self {
            Self::Integers(values) => values.push(value),
            Self::Floats(values) => values.push(value as f64),
        }
    }

    pub fn push_float(&mut self, value: f64) {
        match self {
            Self::Integers(values) => {
                *self = Self::Floats(values.iter().map(|&integer| integer as f64).chain([value]).collect())
            }
            Self::Floats(values) => values.push(value),
        }
    }

    /// Uses `preferred` if it is a float type or holds every value, or else int32, int64 or float64.
    pub fn into_field(self, name: &str, preferred: Option<Scalar>) -> Field<'static> {
        let (field, candidates) = match self {
            Self::Integers(values) => (Field::from_values(name, values), [preferred, Some(Scalar::I32)]),
            Self::Floats(values) => (Field::from_values(name, values), [preferred, None]),
        };
        let is_usable = |&scalar: &Scalar| scalar.get_letter() == 'f' || can_convert_exactly(&field, scalar);
        match candidates.into_iter().flatten().find(is_usable) {
            Some(scalar) => convert_field(field, scalar),
            None => field,
        }
    }
}

pub(super) fn can_convert_exactly(field: &Field, scalar: Scalar) -> bool {
    with_scalar_type!(scalar, T => {
        (0..field.len()).map(|index| field.get_f64(index)).all(|value| T::from_f64(value).to_f64() == value)
    })
}

/// Converts as `as` does, except that 64-bit integers keep their bits.
pub(super) fn convert_field(field: Field, scalar: Scalar) -> Field {
    let is_64_bit_integer = |scalar| matches!(scalar, Scalar::I64 | Scalar::U64);
    if field.scalar == scalar || is_64_bit_integer(field.scalar) && is_64_bit_integer(scalar) {
        return Field { scalar, ..field };
    }
    with_scalar_type!(scalar, T => Field::from_values(&*field.name, field.map_values(T::from_f64)))
}
