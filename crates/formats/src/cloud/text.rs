//! Reads points from delimited text, as written by scripts, CloudCompare, pandas and spreadsheets.

use super::file::CloudFile;
use super::inference::make_default_names;
use super::layout::{Layout, PREVIEW_ROW_COUNT};
use super::numbers::parse_number;
use super::schema::Schema;
use super::separator::split_lines;
use super::table::Table;
use super::text_structure::TextStructure;
use crate::error::{Result, invalid};

/// The maximum number of header and comment lines before the first point.
const MAX_PREAMBLE_LINES: usize = 1000;

const MAX_LINE_BYTES: usize = 1 << 20;

/// The number of rows inspected to infer the columns of a file without headers.
const INFERENCE_ROW_COUNT: usize = 50;

pub(super) fn parse(bytes: &[u8], extension: &str, layout: &Layout) -> Result<CloudFile> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let leading_lines: Vec<&str> = split_lines(&text).take(MAX_PREAMBLE_LINES).collect();
    if let Some(index) = leading_lines.iter().position(|line| line.len() > MAX_LINE_BYTES) {
        return Err(invalid!(
            "line {} is longer than {MAX_LINE_BYTES} bytes; expected one point per line",
            index + 1
        ));
    }
    let contains = |word: &str| leading_lines.iter().any(|line| line.contains(word));
    if layout.columns.is_empty() && contains("angle_increment") && contains("ranges") {
        return Err(invalid!(
            "this is a printed LaserScan message, not a table of points: open its bag, or save one angle and range per line"
        ));
    }
    let structure = TextStructure::find(&leading_lines)
        .ok_or_else(|| invalid!("none of the first {MAX_PREAMBLE_LINES} lines is a row of numbers"))?;
    let rows = Vec::from_iter(structure.iterate_rows(&leading_lines).take(INFERENCE_ROW_COUNT));
    let read_table = || {
        let schema = match &structure.headers {
            Some(headers) => Schema::from_headers(headers, layout)?,
            None => Schema::from_inferred_names(
                &infer_names(&rows, structure.has_index_column, extension),
                layout,
            )?,
        };
        let mut table = Table::new(schema, &[]);
        structure.separator.for_each_row(&text, |index, cells| match index < structure.first_row_index {
            true => Ok(()),
            false => table.push_row(index + 1, cells),
        })?;
        table.finish()
    };
    read_table().map_err(|error| {
        error
            .with_preview(structure.headers.iter().chain(rows.iter().take(PREVIEW_ROW_COUNT)).cloned(), false)
    })
}

/// Without headers, x, y and z are the first three numeric columns, excluding a leading row index.
fn infer_names(rows: &[Vec<String>], has_index_column: bool, extension: &str) -> Vec<String> {
    let iterate_column = |index: usize| rows.iter().map(move |row| row[index].as_str());
    let width = (0..rows.first().map_or(0, Vec::len))
        .rfind(|&index| iterate_column(index).any(|cell| !cell.is_empty()))
        .map_or(0, |last| last + 1);
    let mut numeric_indices: Vec<usize> = (usize::from(has_index_column)..width)
        .filter(|&index| 2 * iterate_column(index).filter_map(parse_number).count() >= rows.len())
        .collect();
    let is_row_index_from =
        |first: usize| iterate_column(0).zip(first..).all(|(cell, count)| cell.parse() == Ok(count));
    if numeric_indices.len() > 3 && rows.len() > 3 && (is_row_index_from(0) || is_row_index_from(1)) {
        numeric_indices.retain(|&index| index > 0);
    }
    let ends_with_colour = || {
        let mut cells = numeric_indices.iter().rev().take(3).flat_map(|&index| iterate_column(index));
        cells.all(|cell| cell.parse::<u8>().is_ok())
    };
    let default_names = match (numeric_indices.len(), extension) {
        (6, _) if ends_with_colour() => ["x", "y", "z", "r", "g", "b"].map(str::to_owned).to_vec(),
        (7, "pts") => ["x", "y", "z", "intensity", "r", "g", "b"].map(str::to_owned).to_vec(),
        (count, _) => make_default_names(count),
    };
    let mut names = vec![String::new(); width];
    numeric_indices.into_iter().zip(default_names).for_each(|(index, name)| names[index] = name);
    names
}
