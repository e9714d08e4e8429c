//! Opens a file or a directory as the parts of a recording.

use std::fs::File;
use std::path::Path;

use super::bag_directory::{find_directory, is_metadata, list_recordings};
use super::limits::IndexBudget;
use super::reader::Recording;
use super::storage::{has_recording_extension, has_recording_signature};
use crate::directory::list_files;
use crate::error::{Error, FileError, invalid};

/// Whether `path` is a recording, a directory that contains one, or the metadata of a ROS 2 bag.
pub fn is_recording(path: &Path) -> bool {
    if path.is_dir() {
        return list_files(path).is_ok_and(|files| files.iter().any(|file| has_recording_extension(file)));
    }
    File::open(path).is_ok_and(|file| is_recording_file(path, &file))
}

pub(crate) fn is_recording_file(name: &Path, file: &File) -> bool {
    has_recording_signature(file) || has_recording_extension(name) || is_metadata(name)
}

impl Recording {
    /// Indexes a file, or the recordings of a directory. `progress` receives the completed fraction, from 0 to 1.
    pub fn open(path: &Path, progress: &mut dyn FnMut(f64)) -> Result<Self, FileError> {
        let mut budget = IndexBudget::default();
        if find_directory(path).is_none() {
            return Self::open_file(path, &mut budget, progress);
        }
        Ok(Self::merge(Self::open_parts(path, &mut budget, progress)?).expect("there is at least one part"))
    }

    /// Returns one recording for each file, and at least one. Their warnings start with the file's path.
    ///
    /// An unreadable file among others is a warning, because a killed recorder leaves its last file empty.
    pub(crate) fn open_parts(
        path: &Path,
        budget: &mut IndexBudget,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Vec<Self>, FileError> {
        let (mut parts, mut warnings, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        let files = match find_directory(path) {
            Some(directory) => {
                list_recordings(&directory, &mut warnings).map_err(|cause| cause.in_file(path))?
            }
            None => vec![path.to_owned()],
        };
        for (index, file) in files.iter().enumerate() {
            let mut file_progress = |fraction| progress((index as f64 + fraction) / files.len() as f64);
            match Self::open_file(file, budget, &mut file_progress) {
                Ok(part) => parts.push(part.prefix_warnings(file)),
                Err(error) if budget.is_exceeded() => return Err(error),
                Err(error) => errors.push(error),
            }
        }
        let Some(first) = parts.first_mut() else {
            let no_file = || invalid!("its directory has no .db3 or .mcap file").in_file(path);
            return Err(errors.into_iter().next().unwrap_or_else(no_file));
        };
        warnings.extend(errors.iter().map(|error| format!("{error}; the file is skipped")));
        first.warnings.splice(..0, warnings);
        Ok(parts)
    }

    /// Opens a file that has no path, such as an upload. `name` is its original file name.
    pub(crate) fn open_anonymous(
        name: &Path,
        file: File,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, Error> {
        if is_metadata(name) {
            return Err(invalid!(
                "this file has no messages; send the bag's .db3, .mcap or .zstd file instead"
            ));
        }
        Ok(Self::from_file(name, file, None, &mut IndexBudget::default(), progress)?.prefix_warnings(name))
    }

    fn open_file(
        path: &Path,
        budget: &mut IndexBudget,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, FileError> {
        File::open(path)
            .map_err(Error::from)
            .and_then(|file| Self::from_file(path, file, Some(path), budget, progress))
            .map_err(|cause| cause.in_file(path))
    }

    fn prefix_warnings(mut self, path: &Path) -> Self {
        self.warnings.iter_mut().for_each(|warning| *warning = format!("{}: {warning}", path.display()));
        self
    }
}
