//! Reads files within a size limit.

use std::io::Read;
use std::path::Path;

use super::error::{Result, SdfError};
use super::xml::{self, Element};

/// Applies to each world, model and mesh file.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

pub fn read_bytes(path: &Path) -> std::io::Result<Vec<u8>> {
    let file = std::fs::File::open(path)?;
    let size = file.metadata()?.len();
    if size > MAX_FILE_BYTES {
        return Err(std::io::Error::other(format!(
            "the file has {size} bytes; the limit is {MAX_FILE_BYTES}"
        )));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn parse_file(path: &Path) -> Result<Element> {
    let bytes = read_bytes(path).map_err(|cause| SdfError::Unreadable { file: path.to_owned(), cause })?;
    xml::parse(&encoding_rs::UTF_8.decode(&bytes).0, &path.to_string_lossy())
}

/// Returns the N of version `1.N`.
pub fn parse_minor_version(version: &str) -> Option<u32> {
    version.strip_prefix("1.")?.parse().ok()
}
