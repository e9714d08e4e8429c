//! Splits a PCD or PLY file into its text header and its body.

use super::file::CloudFile;
use super::layout::Layout;
use super::schema::Schema;
use super::table::Table;
use crate::columns::Scalar;
use crate::error::{Result, invalid};

/// A file with a text header, split after the first line that starts with `last_keyword`.
pub(super) struct HeaderAndBody<'a> {
    pub header: String,
    pub body: &'a [u8],
}

impl<'a> HeaderAndBody<'a> {
    pub const MAX_HEADER_BYTES: usize = 1 << 20;

    pub fn split(bytes: &'a [u8], last_keyword: &str) -> Result<Self> {
        let mut end = 0;
        for line in bytes[..bytes.len().min(Self::MAX_HEADER_BYTES)].split_inclusive(|&byte| byte == b'\n') {
            end += line.len();
            let start = line.trim_ascii_start().get(..last_keyword.len());
            if start.is_some_and(|start| start.eq_ignore_ascii_case(last_keyword.as_bytes())) {
                let header = encoding_rs::UTF_8.decode(&bytes[..end]).0.into_owned();
                return Ok(Self { header, body: &bytes[end..] });
            }
        }
        Err(invalid!(
            "the header has no {last_keyword} line: the file is truncated or has a different format"
        ))
    }

    /// Parses a text body with one point per line, after skipping `skipped_row_count` rows of other elements.
    ///
    /// `select_cells` removes the cells of a line that belong to none of `fields`.
    pub fn parse_ascii_body(
        &self,
        fields: Vec<(String, Scalar)>,
        skipped_row_count: usize,
        claimed: u64,
        layout: &Layout,
        select_cells: impl Fn(&mut Vec<&str>),
    ) -> Result<CloudFile> {
        let text = encoding_rs::UTF_8.decode(self.body).0;
        let (names, scalars): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let mut table = Table::new(Schema::from_field_names(names, layout)?, &scalars);
        let lines = text.lines().zip(self.header.lines().count() + 1..);
        let rows = lines.filter(|(line, _)| !line.trim().is_empty()).skip(skipped_row_count);
        let mut cells = Vec::new();
        for (line, line_number) in rows.take(usize::try_from(claimed).unwrap_or(usize::MAX)) {
            cells.clear();
            cells.extend(line.split_whitespace());
            select_cells(&mut cells);
            table.push_row(line_number, &cells)?;
        }
        let invalid_row_count = table.invalid_row_count();
        table.finish()?.check_truncation(claimed - invalid_row_count)
    }
}
