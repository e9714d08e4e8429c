//! Stages an export inside its directory, so that a failure leaves the existing files unchanged.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::cloud::has_cloud_extension;
use crate::error::{Result, invalid};

pub struct Destination {
    pub directory: PathBuf,
    /// Allows replacing the entries of an earlier export.
    pub overwrite: bool,
    /// The file or directory that is exported, which is never replaced.
    pub input_path: PathBuf,
}

/// Dropping it removes the staged files.
pub(super) struct OutputDirectory<'a> {
    destination: &'a Destination,
    entry_names: Vec<String>,
    staging: TempDir,
}

impl<'a> OutputDirectory<'a> {
    /// Fails if one of `entry_names` exists and may not be replaced.
    pub fn create(destination: &'a Destination, entry_names: &[&str]) -> Result<Self> {
        let directory = &destination.directory;
        entry_names.iter().try_for_each(|name| destination.check_replaceable(&directory.join(name)))?;
        let staging = fs::create_dir_all(directory)
            .and_then(|()| TempDir::with_prefix_in("incomplete-export-", directory))
            .map_err(|error| invalid!("cannot write to {}: {error}", directory.display()))?;
        Ok(Self { destination, entry_names: entry_names.iter().map(ToString::to_string).collect(), staging })
    }

    /// The directory in which to create the entries.
    pub fn get_staging_path(&self) -> &Path {
        self.staging.path()
    }

    /// Moves the entries to the destination.
    pub fn commit(self) -> Result<()> {
        let get_path = |name| self.destination.directory.join(name);
        // Another process may have created an entry during the export.
        self.entry_names.iter().try_for_each(|name| self.destination.check_replaceable(&get_path(name)))?;
        for name in &self.entry_names {
            if get_path(name).is_dir() {
                fs::remove_dir_all(get_path(name))?;
            }
            fs::rename(self.staging.path().join(name), get_path(name))?;
        }
        Ok(())
    }
}

impl Destination {
    fn check_replaceable(&self, path: &Path) -> Result<()> {
        if path.symlink_metadata().is_err() {
            return Ok(());
        } else if !self.overwrite {
            return Err(invalid!(
                "{} exists already; choose another --output, or add --overwrite",
                path.display()
            ));
        }
        let input_path = self.input_path.canonicalize()?;
        if path.canonicalize().is_ok_and(|path| input_path.starts_with(path)) {
            return Err(invalid!(
                "{} is the input, so it is not replaced; choose another --output",
                path.display()
            ));
        }
        for entry in path.is_dir().then(|| fs::read_dir(path)).transpose()?.into_iter().flatten() {
            let file = entry?.path();
            let is_numbered =
                file.file_stem().is_some_and(|stem| stem.as_encoded_bytes().iter().all(u8::is_ascii_digit));
            if !(is_numbered && has_cloud_extension(&file) && file.is_file()) {
                return Err(invalid!(
                    "{} is not from an export, so its directory is not replaced",
                    file.display()
                ));
            }
        }
        Ok(())
    }
}
