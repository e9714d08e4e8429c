//! Reads and writes point-cloud files.

mod column_headers;
mod e57;
mod file;
mod flat;
mod header_and_body;
mod inference;
mod las;
mod layout;
mod npy;
mod npy_header;
mod numbers;
mod pcd;
mod ply;
mod positions;
mod python_literal;
mod row_length;
mod schema;
mod separator;
mod table;
mod text;
mod text_column;
mod text_structure;
mod write;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use file::{CloudFile, MAX_FILE_BYTES};
use glam::DVec3;
use header_and_body::HeaderAndBody;
pub use layout::Layout;
pub(crate) use layout::format_preview;
pub use npy_header::encode_npy_header;
pub(crate) use write::format_npy_type;
pub use write::{ExportFormat, write};

use crate::error::{Error, FileError, Result, invalid};

/// The file extensions that [`read`] accepts.
pub const EXTENSIONS: [&str; 13] =
    ["pcd", "ply", "bin", "npy", "asc", "xyz", "csv", "tsv", "txt", "pts", "las", "laz", "e57"];

pub(crate) fn get_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

pub(crate) fn has_cloud_extension(path: &Path) -> bool {
    EXTENSIONS.contains(&get_extension(path).as_str())
}

pub fn read(path: &Path, layout: &Layout) -> std::result::Result<CloudFile, FileError> {
    File::open(path)
        .map_err(Error::from)
        .and_then(|file| read_file(path, file, layout))
        .map_err(|cause| cause.in_file(path))
}

pub(crate) fn read_file(name: &Path, file: File, layout: &Layout) -> Result<CloudFile> {
    let claimed = file.metadata()?.len();
    if claimed > MAX_FILE_BYTES {
        return Err(Error::TooLarge { subject: "the file", claimed, limit: MAX_FILE_BYTES });
    }
    let mut file = file.take(MAX_FILE_BYTES);
    let mut bytes = Vec::new();
    file.by_ref().take(HeaderAndBody::MAX_HEADER_BYTES as u64).read_to_end(&mut bytes)?;
    if !pcd::is_uncompressed_binary(&bytes) {
        bytes.reserve_exact((claimed as usize).saturating_sub(bytes.len()));
        file.read_to_end(&mut bytes)?;
    }
    parse_with_rest(name, &bytes, &mut file, layout)
}

/// Parses a file's contents. The format is detected from its signature if it has one, or else from the
/// extension of `name`.
pub fn parse(name: &Path, bytes: &[u8], layout: &Layout) -> Result<CloudFile> {
    parse_with_rest(name, bytes, &mut std::io::empty(), layout)
}

/// `bytes` is the whole file, except that an uncompressed binary PCD, the usual format of a large cloud, may
/// continue in `rest`.
fn parse_with_rest(name: &Path, bytes: &[u8], rest: &mut dyn Read, layout: &Layout) -> Result<CloudFile> {
    let mut file = match get_extension(name).as_str() {
        _ if bytes.is_empty() => Err(invalid!("the file is empty")),
        _ if bytes.starts_with(b"version https://git-lfs") => {
            Err(invalid!("this is a Git LFS pointer, not the data: run `git lfs pull`"))
        }
        _ if bytes.starts_with(npy_header::MAGIC) => npy::parse(bytes, layout),
        _ if bytes.starts_with(b"ply\n") || bytes.starts_with(b"ply\r") => ply::parse(bytes, layout),
        _ if pcd::has_pcd_signature(bytes) => pcd::parse(bytes, rest, layout),
        _ if bytes.starts_with(las::MAGIC) => las::parse(bytes, layout),
        _ if bytes.starts_with(e57::MAGIC) => e57::parse(bytes, layout),
        "las" | "laz" => las::parse(bytes, layout),
        "e57" => e57::parse(bytes, layout),
        "pcd" => pcd::parse(bytes, rest, layout),
        "ply" => ply::parse(bytes, layout),
        "npy" => npy::parse(bytes, layout),
        "bin" => flat::parse_bin(bytes, layout),
        extension if has_cloud_extension(name) => text::parse(bytes, extension, layout),
        _ => Err(invalid!(
            "not a known kind of file: expected a cloud (.{}), an MCAP file or a ROS bag",
            EXTENSIONS.join(", .")
        )),
    }?;
    file.cloud = file.cloud.without_misses();
    if file.origin_m != DVec3::ZERO {
        file.warnings.push(format!(
            "the points are far from the origin, as in map coordinates, so the scan's origin is their centre, {:.0}",
            file.origin_m
        ));
    }
    Ok(file)
}
