//! The options that describe a file which does not state its layout, and the error that asks for them.

use lidarscope_core::api::files::LayoutPreview;

use crate::error::Error;

/// The number of data rows in a [`LayoutPreview`].
pub(super) const PREVIEW_ROW_COUNT: usize = 5;

const MAX_PREVIEW_COLUMNS: usize = 64;
const MAX_CELL_CHARACTERS: usize = 40;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The name of each column, with `_` for one to skip. Empty if the names are to be read or inferred.
    pub columns: Vec<String>,
    /// The length unit of the coordinates. It overrides a unit that the file states.
    pub metres_per_unit: Option<f64>,
}

/// Creates an [`Error::UnknownLayout`] without rows from format arguments. [`Error::with_preview`] adds the rows.
macro_rules! unknown_layout {
    ($($text:tt)*) => {
        $crate::error::Error::UnknownLayout(Box::new(lidarscope_core::api::files::LayoutPreview {
            cause: format!($($text)*),
            ..Default::default()
        }))
    };
}
pub(super) use unknown_layout;

pub(super) fn truncate_cell(cell: &str) -> String {
    cell.chars().take(MAX_CELL_CHARACTERS).collect()
}

impl Error {
    /// Adds the file's first rows to an [`Error::UnknownLayout`], and returns any other error unchanged.
    pub(super) fn with_preview(
        mut self,
        rows: impl IntoIterator<Item: IntoIterator<Item = String>>,
        is_flat: bool,
    ) -> Self {
        if let Self::UnknownLayout(preview) = &mut self {
            preview.is_flat = is_flat;
            preview.rows = Vec::from_iter(rows.into_iter().map(|row| {
                row.into_iter().take(MAX_PREVIEW_COLUMNS).map(|cell| truncate_cell(&cell)).collect()
            }));
        }
        self
    }
}

/// Formats the cause, the rows as a table, and the options that resolve the error.
pub(crate) fn format_preview(LayoutPreview { cause, rows, is_flat }: &LayoutPreview) -> String {
    const MAX_PRINTED_COLUMNS: usize = 16;
    let mut message = format!("{cause}.");
    if !rows.is_empty() {
        message += if *is_flat { " The first values are:" } else { " The first rows are:" };
    }
    let widths: [usize; MAX_PRINTED_COLUMNS] = std::array::from_fn(|index| {
        rows.iter().filter_map(|row| row.get(index)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    });
    for row in rows {
        message += "\n  ";
        message.extend(row.iter().zip(widths).map(|(cell, width)| format!("  {cell:>width$}")));
        message += if row.len() > MAX_PRINTED_COLUMNS { "  ..." } else { "" };
    }
    message
        + "\nName the columns with --columns (x, y, z, angle, range, a field name, or _ to skip one), and the \
           length unit with --units (m, cm, mm or ft). For example: --columns _,angle,range --units mm"
}
