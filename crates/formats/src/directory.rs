//! Lists the files of a directory in the order in which they are replayed.

use std::path::{Path, PathBuf};

use crate::error::Result;

/// Returns the files that are not hidden, in natural order.
pub(crate) fn list_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut files =
        std::fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    // macOS writes a `._` metadata file for each file on a USB drive.
    files.retain(|file| {
        file.is_file() && !file.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
    });
    files.sort_by_cached_key(|file| make_natural_sort_key(file));
    Ok(files)
}

/// A sort key that orders `frame2` before `frame10`. Digits after a decimal point, as in a time stamp, are
/// not padded.
fn make_natural_sort_key(file: &Path) -> Vec<u8> {
    const WIDTH: usize = 24;
    let name = file.file_name().unwrap_or_default().as_encoded_bytes();
    let mut key = Vec::new();
    for segment in name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        let is_fraction = matches!(key[..], [.., b'0'..=b'9', b'.']);
        if segment[0].is_ascii_digit() && !is_fraction {
            key.extend(std::iter::repeat_n(b'0', WIDTH.saturating_sub(segment.len())));
        }
        key.extend(segment);
    }
    key
}
