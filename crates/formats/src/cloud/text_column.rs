//! Collects the numbers of one column of a text table, and how they are spelt.

use lidarscope_core::cloud::{Field, INTENSITY_NAMES, SEGMENTATION_NAMES, Scalar};

use super::layout::truncate_cell;
use super::numbers::{
    NumberColumn, find_decimal_separator, is_missing_value, parse_grouped_integer, parse_number,
};
use crate::error::{Result, invalid};

#[derive(Default)]
pub(super) struct TextColumn {
    pub values: NumberColumn,
    declared_scalar: Option<Scalar>,
    number_count: u64,
    text_rows: LineIssues,
    pub decimal_comma_rows: LineIssues,
    pub has_decimal_point: bool,
    /// The cells with a separator that could also be a thousands separator, as in `1,234`.
    grouped_rows: LineIssues,
    /// Whether a separator can only be decimal, as in `0,234` or `1,23`.
    has_fraction: bool,
    /// Whether an integer has three digits, as it has beside larger ones with a thousands separator.
    has_hundreds: bool,
}

/// The number of lines with one kind of issue, and a description of the first.
#[derive(Default)]
pub(super) struct LineIssues {
    pub line_count: u64,
    pub first_description: String,
}

impl LineIssues {
    pub fn add(&mut self, describe: impl FnOnce() -> String) {
        if self.line_count == 0 {
            self.first_description = describe();
        }
        self.line_count += 1;
    }

    pub fn format_warning(&self) -> Option<String> {
        match self.line_count {
            0 => None,
            1 => Some(format!("{}, and is skipped", self.first_description)),
            line_count => Some(format!("{}; {line_count} such lines are skipped", self.first_description)),
        }
    }
}

impl TextColumn {
    pub fn new(declared_scalar: Option<Scalar>) -> Self {
        Self { declared_scalar, ..Self::default() }
    }

    /// Fails if every separator in the column may be a thousands separator, and its integers suggest that it is.
    pub fn check_separator_is_decimal(&self) -> Result<()> {
        const MIN_ROW_COUNT: u64 = 16;
        if self.has_hundreds && !self.has_fraction && self.grouped_rows.line_count >= MIN_ROW_COUNT {
            return Err(invalid!(
                "{}, which may have a decimal or a thousands separator: save the numbers without a thousands separator",
                self.grouped_rows.first_description
            ));
        }
        Ok(())
    }

    pub fn push_float(&mut self, line_number: usize, cell: &str, value: f64) {
        let describe = || format!("line {line_number} has `{}`", truncate_cell(cell));
        let separator = find_decimal_separator(cell).filter(|_| !value.is_nan());
        match separator {
            Some(',') => self.decimal_comma_rows.add(describe),
            Some(_) => self.has_decimal_point = true,
            None => self.has_hundreds |= (100.0..1000.0).contains(&value.abs()),
        }
        if let Some(separator) = separator.filter(|_| !self.has_fraction) {
            match parse_grouped_integer(cell, separator) {
                Some(_) => self.grouped_rows.add(describe),
                None => self.has_fraction = true,
            }
        }
        self.values.push_float(value);
    }

    pub fn push_cell(&mut self, line_number: usize, cell: &str, thousands_separator: Option<char>) {
        let cell = cell.trim();
        // An integer has no negative zero.
        let integer = cell.parse().ok().filter(|_| cell != "-0");
        if let Some(integer) = integer.or_else(|| parse_grouped_integer(cell, thousands_separator?)) {
            self.values.push_integer(integer);
        } else if let Some(value) = parse_number(cell) {
            self.push_float(line_number, cell, value);
        } else {
            if !is_missing_value(cell) {
                self.text_rows.add(|| format!("line {line_number} has `{}`", truncate_cell(cell)));
            }
            return self.values.push_float(f64::NAN);
        }
        self.number_count += 1;
    }

    /// Returns a field without values if the column is text, or if its decimal separator is not the coordinates'.
    pub fn into_field(
        self,
        name: &str,
        has_decimal_point: bool,
        has_decimal_comma: bool,
        warnings: &mut Vec<String>,
    ) -> Field<'static> {
        let is_text = self.number_count <= self.text_rows.line_count;
        let has_both_separators = (has_decimal_point || self.has_decimal_point)
            && (has_decimal_comma || self.decimal_comma_rows.line_count > 0);
        if is_text || has_both_separators {
            let warning = format!("{name} is omitted: the file has both decimal points and decimal commas");
            warnings.extend((!is_text).then_some(warning));
            return Field::from_values(name, [0.0; 0]);
        }
        if let LineIssues { line_count: line_count @ 1.., first_description } = self.text_rows {
            warnings.push(format!("{first_description} for {name}, which is NaN in {line_count} such lines"));
        }
        let scalar = self.declared_scalar.or_else(|| get_conventional_scalar(name, &self.values));
        self.values.into_field(name, scalar)
    }
}

fn get_conventional_scalar(name: &str, values: &NumberColumn) -> Option<Scalar> {
    match (name.to_ascii_lowercase().as_str(), values) {
        (name, _) if INTENSITY_NAMES.contains(&name) => Some(Scalar::F32),
        (name, _) if SEGMENTATION_NAMES.contains(&name) => Some(Scalar::I32),
        ("r" | "g" | "b" | "red" | "green" | "blue" | "alpha", _) => Some(Scalar::U8),
        ("rgb" | "rgba", NumberColumn::Integers(_)) => Some(Scalar::U32),
        ("rgb" | "rgba", NumberColumn::Floats(_)) => Some(Scalar::F32),
        _ => None,
    }
}
