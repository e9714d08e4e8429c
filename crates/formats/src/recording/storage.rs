//! Detects the format of one file of a recording, and opens it for random access.
//!
//! A file that is compressed as a whole cannot seek, so it is decompressed into a temporary file.

use std::fs::File;
use std::io::{BufReader, Read, Seek, Write};
use std::path::Path;

use super::byte_reader::ByteReader;
use super::container::Container;
use super::database::{self, Database};
use super::index::Index;
use super::limits::IndexBudget;
use super::payload::ZSTD_MAGIC;
use crate::cloud::get_extension;
use crate::error::{Result, invalid};

const EXTENSIONS: [&str; 3] = ["mcap", "bag", "db3"];
const ZSTD_EXTENSIONS: [&str; 2] = ["zstd", "zst"];

pub(super) enum Storage {
    Records(Container, ByteReader<BufReader<File>>),
    Database(Database),
}

struct Signature {
    /// `None` for an SQLite database.
    container: Option<Container>,
    is_compressed: bool,
    /// The first bytes, after decompression.
    header: Vec<u8>,
}

/// Whether `name` ends like `run.db3` or `run.db3.zstd`.
pub(super) fn has_recording_extension(name: &Path) -> bool {
    let is_compressed = ZSTD_EXTENSIONS.contains(&get_extension(name).as_str());
    let extension = get_extension(&if is_compressed { name.with_extension("") } else { name.to_owned() });
    EXTENSIONS.contains(&extension.as_str())
}

pub(super) fn has_recording_signature(file: &File) -> bool {
    read_signature(file).is_ok()
}

/// Leaves `file` at its start.
fn read_signature(file: &File) -> Result<Signature> {
    let read_header = |mut file: &File, is_compressed: bool| {
        let mut header = Vec::new();
        file.rewind()?;
        let result =
            open_contents(file, is_compressed)?.take(database::HEADER_BYTES as u64).read_to_end(&mut header);
        file.rewind().and(result).map(|_| header)
    };
    let mut header = read_header(file, false)?;
    let is_compressed = header.starts_with(ZSTD_MAGIC);
    if is_compressed {
        header =
            read_header(file, true).map_err(|cause| invalid!("the file cannot be decompressed: {cause}"))?;
    }
    match Container::detect(&header) {
        None if header.is_empty() => Err(invalid!("the file is empty")),
        None if !header.starts_with(database::MAGIC) => Err(invalid!(
            "the file does not have the signature of MCAP, of SQLite or of a ROS 1 bag of version 2.0"
        )),
        container => Ok(Signature { container, is_compressed, header }),
    }
}

fn open_contents(file: &File, is_compressed: bool) -> std::io::Result<Box<dyn Read + '_>> {
    Ok(if is_compressed { Box::new(zstd::Decoder::new(file)?) } else { Box::new(file) })
}

impl Storage {
    /// Opens and indexes `file`. `path` is `None` if the file has none, like an upload.
    pub fn open(
        file: File,
        path: Option<&Path>,
        budget: &mut IndexBudget,
        progress: &mut dyn FnMut(f64),
    ) -> Result<(Self, Index)> {
        let Signature { container, is_compressed, header } = read_signature(&file)?;
        let (mut length, mut warnings) = (file.metadata()?.len(), Vec::new());
        budget.add_file(length);
        let mut write_copy = |copy: &mut File| {
            warnings.extend(copy_contents(&file, is_compressed, copy, budget, progress)?);
            length = copy.stream_position()?;
            Ok(copy.rewind()?)
        };
        let (storage, mut index) = match container {
            Some(container) => {
                let mut contents = if is_compressed { tempfile::tempfile()? } else { file.try_clone()? };
                if is_compressed {
                    write_copy(&mut contents)?;
                }
                let mut reader = ByteReader::new(BufReader::with_capacity(4096, contents), length);
                let index = Index::build(container, &mut reader, budget, progress)?;
                (Self::Records(container, reader), index)
            }
            None => {
                let database = match path {
                    Some(path) if !is_compressed => Database::open(path)?,
                    _ => Database::open_temporary(write_copy)?,
                };
                warnings.extend(database::describe_truncation(&header, length));
                let index = database.build_index(budget, progress)?;
                (Self::Database(database), index)
            }
        };
        index.warnings.splice(..0, warnings);
        Ok((storage, index))
    }
}

/// Copies as much of `file` as can be read and decompressed. Returns a warning if that is not all of it.
fn copy_contents(
    mut file: &File,
    is_compressed: bool,
    copy: &mut File,
    budget: &mut IndexBudget,
    progress: &mut dyn FnMut(f64),
) -> Result<Option<String>> {
    let (length, mut contents) = (file.metadata()?.len(), open_contents(file, is_compressed)?);
    let mut buffer = vec![0; 1 << 17];
    loop {
        let (result, position) = (contents.read(&mut buffer), file.stream_position()?);
        let count = match result {
            Ok(0) => return Ok(None),
            Ok(count) => count,
            Err(cause) => {
                return Ok(Some(format!("the file cannot be read beyond byte {position}: {cause}")));
            }
        };
        budget.charge_decompression(count as u64)?;
        copy.write_all(&buffer[..count]).map_err(|cause| {
            invalid!("a temporary copy cannot be written in {}: {cause}", std::env::temp_dir().display())
        })?;
        progress(position as f64 / length as f64);
    }
}
