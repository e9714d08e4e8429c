//! Splits delimited text into lines and cells.

use std::io::{Cursor, SeekFrom};

use super::numbers::parse_number;
use crate::error::Result;

/// In order of precedence. The comma is last because it can also be the decimal separator.
pub(super) const SEPARATORS: [Separator; 5] = [
    Separator::Byte(b';'),
    Separator::Byte(b'|'),
    Separator::Byte(b'\t'),
    Separator::Spaces,
    Separator::Byte(b','),
];

/// Cells that start like a comment.
const SPREADSHEET_ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Separator {
    Byte(u8),
    Spaces,
}

impl Separator {
    /// Calls `visit` with the index and the cells of each line that is neither blank nor a comment.
    pub fn for_each_row(self, text: &str, mut visit: impl FnMut(usize, &[&str]) -> Result<()>) -> Result<()> {
        let mut visit = |line, cells: &[&str]| {
            let is_blank = cells.iter().all(|cell| cell.trim().is_empty());
            if is_blank || is_comment(cells[0]) { Ok(()) } else { visit(line, cells) }
        };
        let mut cells = Vec::new();
        let mut quoted_parser = None;
        for (index, line) in split_lines(text).enumerate() {
            cells.clear();
            match self {
                Self::Spaces => cells.extend(line.split_whitespace()),
                Self::Byte(separator) if line.contains('"') => {
                    let quoted_parser = quoted_parser.get_or_insert_with(|| QuotedLineParser::new(separator));
                    visit(index, &quoted_parser.split_cells(line).iter().collect::<Vec<_>>())?;
                }
                Self::Byte(separator) => cells.extend(line.split(char::from(separator))),
            }
            visit(index, &cells)?;
        }
        Ok(())
    }

    pub fn split_cells(self, line: &str) -> Vec<String> {
        match self {
            Self::Spaces => line.split_whitespace().map(str::to_owned).collect(),
            Self::Byte(separator) if line.contains('"') => QuotedLineParser::new(separator)
                .split_cells(line)
                .iter()
                .map(|cell| cell.trim().to_owned())
                .collect(),
            Self::Byte(separator) => {
                line.split(char::from(separator)).map(|cell| cell.trim().to_owned()).collect()
            }
        }
    }

    pub fn count_numbers(self, line: &str) -> usize {
        let cells = self.split_cells(line);
        // A comma next to a space separates cells, so the spaces do not.
        if self == Self::Spaces && cells.iter().any(|cell| cell.starts_with(',') || cell.ends_with(',')) {
            return 0;
        }
        cells.iter().filter(|cell| parse_number(cell).is_some()).count()
    }
}

/// Splits lines that contain quotes. Each line is parsed separately, so an unbalanced quote affects no other.
///
/// The reader is reused, because constructing one takes far longer than parsing a line.
struct QuotedLineParser {
    reader: csv::Reader<Cursor<Vec<u8>>>,
    record: csv::StringRecord,
}

impl QuotedLineParser {
    fn new(separator: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator);
        Self { reader: builder.from_reader(Cursor::default()), record: csv::StringRecord::new() }
    }

    fn split_cells(&mut self, line: &str) -> &csv::StringRecord {
        line.as_bytes().clone_into(self.reader.get_mut().get_mut());
        let seek_result = self.reader.seek_raw(SeekFrom::Start(0), csv::Position::new());
        seek_result
            .and_then(|()| self.reader.read_record(&mut self.record))
            .expect("the line is text in memory");
        &self.record
    }
}

/// Splits at LF, CRLF and CR. Excel for Mac still offers a bare CR.
pub(super) fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'))
}

pub(super) fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    let is_spreadsheet_error = || SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error));
    line.starts_with("//") || line.starts_with('%') || line.starts_with('#') && !is_spreadsheet_error()
}
