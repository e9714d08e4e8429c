//! Selects the files of a directory of recordings, such as a ROS 2 bag with its `metadata.yaml`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use saphyr_parser::{Event, Parser};

use super::storage::has_recording_extension;
use crate::directory::list_files;
use crate::error::{Error, Result, invalid};

const METADATA_NAME: &str = "metadata.yaml";
const MAX_METADATA_BYTES: u64 = 16 << 20;

pub(super) fn is_metadata(path: &Path) -> bool {
    path.ends_with(METADATA_NAME)
}

/// Returns the directory that `path` stands for, if it is a directory or a bag's metadata file.
pub(super) fn find_directory(path: &Path) -> Option<PathBuf> {
    match path.is_dir() {
        true => Some(path.to_owned()),
        false if is_metadata(path) && path.is_file() => Some(path.with_file_name(".")),
        false => None,
    }
}

/// Returns the recordings that `metadata.yaml` lists, or all of them if it lists none that exists.
pub(super) fn list_recordings(directory: &Path, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let files = list_files(directory)?;
    let recordings = Vec::from_iter(files.iter().filter(|file| has_recording_extension(file)).cloned());
    let Some(metadata_path) = files.iter().find(|file| is_metadata(file)) else { return Ok(recordings) };
    let mut add_warning = |text: String| warnings.push(format!("{}: {text}", metadata_path.display()));
    let listed_names = read_listed_names(metadata_path).unwrap_or_else(|cause| {
        add_warning(format!("it is ignored: {cause}"));
        Vec::new()
    });
    let listed_keys: HashSet<_> = listed_names.iter().map(|name| get_part_key(name)).collect();
    let existing_keys: HashSet<_> = recordings.iter().map(|file| get_part_key(file)).collect();
    let missing = listed_names.iter().filter(|name| !existing_keys.contains(&get_part_key(name)));
    format_names(missing).inspect(|names| add_warning(format!("it lists missing files: {names}")));
    let (listed, unlisted): (Vec<_>, Vec<_>) =
        recordings.into_iter().partition(|file| listed_keys.contains(&get_part_key(file)));
    if listed.is_empty() {
        return Ok(unlisted);
    }
    format_names(unlisted.iter())
        .inspect(|names| add_warning(format!("files that it does not list are skipped: {names}")));
    Ok(listed)
}

/// Returns the file name without `.zstd`, because users decompress a bag's files and leave its metadata unchanged. Old
/// metadata also has the bag's directory in each path.
fn get_part_key(path: &Path) -> Option<OsString> {
    let is_compressed = path.extension().is_some_and(|extension| extension == "zstd");
    (if is_compressed { path.file_stem() } else { path.file_name() }).map(OsString::from)
}

/// Returns the first name and the number of others, or `None` without paths.
fn format_names<'a>(mut paths: impl Iterator<Item = &'a PathBuf>) -> Option<String> {
    let first = paths.next()?.file_name().unwrap_or_default().to_string_lossy();
    Some(match paths.count() {
        0 => format!("{first:.255}"),
        count => format!("{first:.255} and {count} more"),
    })
}

/// Reads `relative_file_paths` from the parser's events, so that aliases and nesting take no memory.
fn read_listed_names(path: &Path) -> Result<Vec<PathBuf>> {
    let mut file = File::open(path)?;
    let (claimed, mut bytes) = (file.metadata()?.len(), Vec::new());
    if claimed > MAX_METADATA_BYTES {
        return Err(Error::TooLarge { subject: "the file", claimed, limit: MAX_METADATA_BYTES });
    }
    file.read_to_end(&mut bytes)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let (mut names, mut follows_key) = (Vec::new(), false);
    for event in Parser::new_from_str(&text) {
        match event.map_err(|cause| invalid!("{cause}"))?.0 {
            Event::Scalar(key, ..) if !follows_key => follows_key = key == "relative_file_paths",
            Event::Scalar(name, ..) => names.push(PathBuf::from(&*name)),
            Event::SequenceEnd if follows_key => return Ok(names),
            _ => {}
        }
    }
    Err(invalid!("it has no list named relative_file_paths"))
}
