//! Finds the separator, the headers and the first data row among the leading lines of a text table.

use super::column_headers::{ColumnHeader, Coordinate, is_unit, split_words};
use super::separator::{SEPARATORS, Separator, is_comment};

/// The number of lines that determine the separator and the column count.
const SAMPLE_LINE_COUNT: usize = 50;

/// A line with this many numbers can be a point, and any further numbers are no further evidence.
const POINT_NUMBER_COUNT: usize = 3;

pub(super) struct TextStructure {
    pub separator: Separator,
    /// The index of the first line of data.
    pub first_row_index: usize,
    /// The number of cells in a row, including trailing empty ones.
    width: usize,
    pub headers: Option<Vec<String>>,
    /// Whether the first column is pandas's row index.
    pub has_index_column: bool,
}

/// How a line splits into numbers.
#[derive(Clone, Copy, PartialEq)]
struct RowShape {
    separator: Separator,
    /// At most [`POINT_NUMBER_COUNT`].
    number_count: usize,
    width: usize,
}

impl TextStructure {
    /// Returns `None` if no line has a number, unless the only line is the headers of an empty cloud.
    pub fn find(lines: &[&str]) -> Option<Self> {
        let mut non_blank = lines.iter().filter(|line| !line.trim().is_empty());
        if let (Some(line), None) = (non_blank.next(), non_blank.next())
            && let headers @ Some(_) = parse_coordinate_headers(line, Separator::Spaces, 0)
        {
            let (separator, first_row_index) = (Separator::Spaces, lines.len());
            return Some(Self { separator, first_row_index, width: 0, headers, has_index_column: false });
        }
        let RowShape { separator, number_count, width } = find_row_shape(lines)?;
        let first_row_index = lines.iter().position(|line| {
            let (count, cell_count) = (separator.count_numbers(line), separator.split_cells(line).len());
            !is_comment(line) && count >= number_count && (cell_count == width || cell_count == count)
        })?;
        let mut structure =
            Self { separator, first_row_index, width, headers: None, has_index_column: false };
        if structure.skip_pandas_headers(lines) {
            return Some(structure);
        }
        // A malformed first point must be reported as an invalid row, not interpreted as the header.
        let is_malformed_row = |line: &&&str| structure.is_row(line) && separator.count_numbers(line) > 0;
        structure.first_row_index -=
            lines[..first_row_index].iter().rev().take_while(is_malformed_row).count();
        structure.headers = structure.find_headers(&lines[..structure.first_row_index]).map(|mut headers| {
            headers
                .truncate(headers.iter().rposition(|header| !header.is_empty()).map_or(0, |last| last + 1));
            headers
        });
        Some(structure)
    }

    /// The cells of the data rows that have the usual column count.
    pub fn iterate_rows(&self, lines: &[&str]) -> impl Iterator<Item = Vec<String>> {
        let rows = lines[self.first_row_index..].iter().filter(|line| self.is_row(line));
        rows.map(|line| self.separator.split_cells(line))
            .filter(|cells| cells.iter().any(|cell| !cell.is_empty()))
    }

    fn is_row(&self, line: &str) -> bool {
        !is_comment(line) && self.separator.split_cells(line).len() == self.width
    }

    /// Skips pandas's default headers: column numbers from 0, optionally after an unnamed index column.
    fn skip_pandas_headers(&mut self, lines: &[&str]) -> bool {
        let cells = self.separator.split_cells(lines[self.first_row_index]);
        let has_index_column = cells[0].is_empty();
        let numbers = &cells[usize::from(has_index_column)..];
        let is_consecutive = numbers.iter().enumerate().all(|(index, cell)| *cell == index.to_string());
        // Otherwise `0,1` could be a beam at 0 degrees.
        let min_float_count = if numbers.len() < POINT_NUMBER_COUNT { numbers.len() } else { 1 };
        let has_floats = |line: &&str| line.matches('.').count() >= min_float_count;
        let is_header = is_consecutive
            && (has_index_column || lines.get(self.first_row_index + 1).is_some_and(has_floats));
        self.first_row_index += usize::from(is_header);
        self.has_index_column = is_header && has_index_column;
        is_header
    }

    fn find_headers(&self, preamble: &[&str]) -> Option<Vec<String>> {
        let mut lines = preamble.iter().enumerate().rev();
        let parse_line = |(index, line): (usize, &&str)| {
            Some((index, parse_coordinate_headers(line, self.separator, self.width)?))
        };
        if let Some((index, mut headers)) = lines.find_map(parse_line) {
            // Units may have a row of their own.
            for line in preamble[index + 1..].iter().filter(|line| self.is_row(line)) {
                for (header, unit) in headers.iter_mut().zip(self.separator.split_cells(line)) {
                    if is_unit(&split_words(&unit).concat()) {
                        *header = format!("{header} ({unit})");
                    }
                }
            }
            return Some(headers);
        }
        // Other headers show that the first three columns need not be x, y and z. With space separators, only a
        // coordinate distinguishes headers from prose.
        let last_line = preamble.iter().rfind(|line| !split_words(line).is_empty())?;
        let cells = self.separator.split_cells(strip_comment_marker(last_line));
        let is_header_row = match self.separator {
            Separator::Spaces => cells.iter().any(|cell| ColumnHeader::parse(cell).coordinate.is_some()),
            Separator::Byte(_) => {
                cells.iter().filter(|cell| !cell.is_empty()).count()
                    >= self.width.clamp(2, POINT_NUMBER_COUNT)
            }
        };
        (cells.len() == self.width && is_header_row && self.separator.count_numbers(last_line) == 0)
            .then_some(cells)
    }
}

/// Returns the shape that accounts for the most numbers in the last lines, which are past any preamble.
fn find_row_shape(lines: &[&str]) -> Option<RowShape> {
    let parse_shape = |line: &&str| {
        let shapes = SEPARATORS.into_iter().rev().map(|separator| (separator, separator.count_numbers(line)));
        let (separator, count) = shapes.max_by_key(|&(_, count)| count.min(POINT_NUMBER_COUNT))?;
        let (number_count, width) = (count.min(POINT_NUMBER_COUNT), separator.split_cells(line).len());
        (count > 0).then_some(RowShape { separator, number_count, width })
    };
    let data_lines = lines.iter().rev().filter(|line| !is_comment(line));
    let shapes = Vec::from_iter(data_lines.filter_map(parse_shape).take(SAMPLE_LINE_COUNT));
    let count_numbers =
        |shape: &&RowShape| shape.number_count * shapes.iter().filter(|other| other == shape).count();
    shapes.iter().max_by_key(count_numbers).copied()
}

fn strip_comment_marker(line: &str) -> &str {
    line.trim_start_matches(['#', '/', '%', ' '])
}

/// Returns the cells of `line` if it names x, y and z, or if it has `width` cells and names the coordinates of a
/// scan. `numpy.savetxt` and CloudCompare write this line as a comment, and not always with the separator of the data.
fn parse_coordinate_headers(line: &str, preferred: Separator, width: usize) -> Option<Vec<String>> {
    let line = strip_comment_marker(line);
    [preferred].into_iter().chain(SEPARATORS).find_map(|separator| {
        let mut headers: Vec<String> = Vec::new();
        for cell in separator.split_cells(line) {
            match headers.last_mut() {
                Some(header) if cell.starts_with(['(', '[']) => *header = format!("{header} {cell}"),
                _ => headers.push(cell),
            }
        }
        let named = Vec::from_iter(
            headers.iter().filter_map(|header| Some(ColumnHeader::parse(header).coordinate?.0)),
        );
        let names_all =
            |coordinates: &[Coordinate]| coordinates.iter().all(|coordinate| named.contains(coordinate));
        let is_scan =
            names_all(&[Coordinate::X, Coordinate::Y]) || names_all(&[Coordinate::Angle, Coordinate::Range]);
        let is_cloud = [Coordinate::Z, Coordinate::Elevation]
            .iter()
            .any(|&z| names_all(&[Coordinate::X, Coordinate::Y, z]));
        let is_prose = separator == Separator::Spaces && line.contains([',', ':', '=']);
        // A trailing separator in the data adds an empty cell.
        let has_row_width = width == 0 || [width, width - 1].contains(&headers.len());
        (!is_prose && (is_cloud || is_scan && has_row_width)).then_some(headers)
    })
}
