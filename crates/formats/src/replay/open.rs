//! Classifies the files and directories that the user passes, and opens a reader for each.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::cloud_directory::list_clouds;
use super::clouds::{Axes, CloudReader};
use super::native::NativeReader;
use super::player::Player;
use super::reader::ReplayReader;
use super::ros_topics::RosTopicReader;
use super::sensor_ids::SensorIds;
use crate::cloud::{self, Layout};
use crate::directory::list_files;
use crate::error::{Error, FileError, invalid};
use crate::recording::{self, IndexBudget, Recording, TopicContent};

/// What the user states about files that do not state it themselves.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub axes: Axes,
    /// Applies to cloud files only.
    pub layout: Layout,
}

impl Player {
    /// Recordings are merged into one. Each cloud file, and each directory of clouds, is one sensor.
    ///
    /// `progress` receives the completed fraction of each recording's indexing.
    pub fn open(
        paths: &[PathBuf],
        options: &ReadOptions,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, FileError> {
        let (mut clouds, mut warnings) = (Vec::new(), Vec::new());
        // Native recordings replay from their log and third-party ones from their topics, so the two kinds
        // are merged separately.
        let mut groups: [Vec<(&Path, Recording)>; 2] = Default::default();
        let mut budget = IndexBudget::default();
        for path in paths {
            let files = match path.is_dir() {
                true => list_clouds(
                    &list_files(path).map_err(|cause| cause.in_file(path))?,
                    &options.layout,
                    &mut warnings,
                ),
                false => vec![path.clone()],
            };
            if !recording::is_recording(path) {
                if files.is_empty() {
                    return Err(invalid!("the directory contains no cloud and no recording").in_file(path));
                }
                clouds.push((path, files));
                continue;
            }
            if let Some(cloud_file) = files.first().filter(|_| path.is_dir()) {
                warnings.push(format!(
                    "{}: only the recordings are replayed; move the .{} files to a separate directory to open them",
                    path.display(),
                    cloud::get_extension(cloud_file)
                ));
            }
            for part in Recording::open_parts(path, &mut budget, progress)? {
                let is_native = part.find_topics(TopicContent::Log).next().is_some();
                groups[usize::from(is_native)].push((path, part));
            }
        }
        let merged = groups.map(|group| {
            let (paths, parts): (Vec<_>, Vec<_>) = group.into_iter().unzip();
            paths.first().copied().zip(Recording::merge(parts))
        });

        // Ids are allocated in order of precedence: native recordings, third-party recordings, clouds.
        let mut ids = SensorIds::default();
        let mut recording_readers = Vec::new();
        for (path, mut recording) in merged.into_iter().flatten().rev() {
            warnings.append(&mut recording.warnings);
            recording_readers
                .push(create_reader(recording, options.axes, &mut ids).map_err(|cause| cause.in_file(path))?);
        }
        let mut readers: Vec<Box<dyn ReplayReader>> = Vec::new();
        for (path, files) in clouds {
            let first = cloud::read(&files[0], &options.layout)?;
            let directory = path.canonicalize().ok().filter(|path| path.is_dir());
            let name = directory.as_deref().map_or(path.file_stem(), Path::file_name);
            let id = ids.allocate(&name.unwrap_or_default().to_string_lossy());
            readers.push(Box::new(CloudReader::new(id, files, first, options)));
        }
        readers.extend(recording_readers.into_iter().rev());
        Ok(Self::new(readers, warnings))
    }

    /// Opens a file that has no path, such as an upload. `name` is its original file name.
    pub fn open_file(
        name: &Path,
        file: File,
        options: &ReadOptions,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, FileError> {
        let open = || {
            if !recording::is_recording_file(name, &file) {
                let id = name.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                let first = cloud::read_file(name, file, &options.layout)?;
                return Ok(Self::new(
                    vec![Box::new(CloudReader::new(id, vec![name.to_owned()], first, options))],
                    Vec::new(),
                ));
            }
            let mut recording = Recording::open_anonymous(name, file, progress)?;
            let warnings = std::mem::take(&mut recording.warnings);
            Ok(Self::new(vec![create_reader(recording, options.axes, &mut SensorIds::default())?], warnings))
        };
        open().map_err(|cause: Error| cause.in_file(name))
    }
}

fn create_reader(
    recording: Recording,
    axes: Axes,
    ids: &mut SensorIds,
) -> Result<Box<dyn ReplayReader>, Error> {
    let log = recording.find_topics(TopicContent::Log).next();
    Ok(match log {
        Some(log) => Box::new(NativeReader::new(recording, log, ids)),
        None => Box::new(RosTopicReader::new(recording, axes, ids)?),
    })
}
