//! Converts rows of text cells into points, and counts the rows that are invalid.

use lidarscope_core::cloud::Scalar;

use super::file::CloudFile;
use super::layout::truncate_cell;
use super::numbers::{find_decimal_separator, is_missing_value, parse_number};
use super::schema::Schema;
use super::text_column::{LineIssues, TextColumn};
use crate::columns;
use crate::error::{Result, invalid};

pub(super) struct Table {
    schema: Schema,
    columns: Vec<TextColumn>,
    coordinate_indices: Vec<usize>,
    row_count: u64,
    invalid_rows: LineIssues,
    missing_value_rows: LineIssues,
}

impl Table {
    /// `declared_scalars` has the type of each column, or is empty if the format declares none.
    pub fn new(schema: Schema, declared_scalars: &[Scalar]) -> Self {
        let columns =
            Vec::from_fn(schema.names.len(), |index| TextColumn::new(declared_scalars.get(index).copied()));
        Self {
            coordinate_indices: schema.coordinates.list_axes().map(|(_, axis)| axis.index).collect(),
            schema,
            columns,
            row_count: 0,
            invalid_rows: LineIssues::default(),
            missing_value_rows: LineIssues::default(),
        }
    }

    pub fn invalid_row_count(&self) -> u64 {
        self.invalid_rows.line_count
    }

    pub fn push_row(&mut self, line_number: usize, cells: &[&str]) -> Result<()> {
        let width = self.columns.len();
        // In a row with the wrong column count the cells may be shifted, so none of them is used.
        if cells.len() < width || cells[width..].iter().any(|cell| !cell.trim().is_empty()) {
            self.invalid_rows
                .add(|| format!("line {line_number} has {} columns where {width} are expected", cells.len()));
            return Ok(());
        }
        let (mut coordinates, mut missing_index) = ([f64::NAN; 3], None);
        for (coordinate, &index) in coordinates.iter_mut().zip(&self.coordinate_indices) {
            match parse_number(cells[index]) {
                Some(value) => *coordinate = value,
                None if is_missing_value(cells[index]) => missing_index = missing_index.or(Some(index)),
                None => {
                    let (cell, name) = (truncate_cell(cells[index]), &self.schema.names[index]);
                    self.invalid_rows.add(|| format!("line {line_number} has `{cell}` for {name}"));
                    return Ok(());
                }
            }
        }
        if let Some(index) = missing_index {
            self.missing_value_rows
                .add(|| format!("line {line_number} has no value for {}", self.schema.names[index]));
        }
        self.row_count += 1;
        columns::check_point_count(self.row_count)?;
        let thousands_separator = self.find_thousands_separator(cells);
        for (index, (column, cell)) in self.columns.iter_mut().zip(cells).enumerate() {
            match self.coordinate_indices.iter().position(|&coordinate_index| coordinate_index == index) {
                Some(axis) => column.push_float(line_number, cell, coordinates[axis]),
                None if self.schema.names[index] == "_" => {}
                None => column.push_cell(line_number, cell, thousands_separator),
            }
        }
        Ok(())
    }

    /// The separator that the coordinates of this row do not use for decimals.
    fn find_thousands_separator(&self, cells: &[&str]) -> Option<char> {
        let mut separators =
            self.coordinate_indices.iter().filter_map(|&index| find_decimal_separator(cells[index]));
        separators.next().map(|separator| if separator == '.' { ',' } else { '.' })
    }

    pub fn finish(self) -> Result<CloudFile> {
        if self.invalid_rows.line_count > self.row_count {
            return Err(invalid!("most lines are not points: {}", self.invalid_rows.first_description));
        }
        let iterate_coordinates = || self.coordinate_indices.iter().map(|&index| &self.columns[index]);
        let has_decimal_point = iterate_coordinates().any(|column| column.has_decimal_point);
        let comma_rows =
            iterate_coordinates().map(|column| &column.decimal_comma_rows).find(|rows| rows.line_count > 0);
        if let Some(rows) = comma_rows.filter(|_| has_decimal_point) {
            return Err(invalid!(
                "{}, but other numbers have a decimal point: save them with one decimal separator and no thousands separator",
                rows.first_description
            ));
        }
        iterate_coordinates().try_for_each(TextColumn::check_separator_is_decimal)?;
        let has_decimal_comma = comma_rows.is_some();
        let row_issues = [&self.invalid_rows, &self.missing_value_rows];
        let mut warnings = Vec::from_iter(row_issues.into_iter().filter_map(LineIssues::format_warning));
        let mut fields = Vec::new();
        for (index, (column, name)) in self.columns.into_iter().zip(&self.schema.names).enumerate() {
            fields.push(match self.coordinate_indices.contains(&index) {
                true => column.values.into_field(name, Some(Scalar::F64)),
                false => column.into_field(name, has_decimal_point, has_decimal_comma, &mut warnings),
            });
        }
        let mut file = CloudFile::from_fields(fields, &self.schema)?;
        file.warnings.splice(..0, warnings);
        Ok(file)
    }
}
