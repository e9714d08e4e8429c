//! Selects the files of a directory that are frames of its cloud sequence.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::cloud::{self, Layout, get_extension};

/// Files with these extensions are often not clouds.
const GENERIC_EXTENSIONS: [&str; 3] = ["txt", "csv", "tsv"];

/// A data set's tables, many of which would parse as clouds, have one of these words in their name.
const METADATA_WORDS: &[&str] = &[
    "times",
    "timestamps",
    "pose",
    "poses",
    "trajectory",
    "groundtruth",
    "odometry",
    "imu",
    "calib",
    "calibration",
    "readme",
    "license",
];

/// Returns the clouds of every format among `files`, in their order.
pub(super) fn list_clouds(files: &[PathBuf], layout: &Layout, warnings: &mut Vec<String>) -> Vec<PathBuf> {
    let is_generic = |file: &Path| GENERIC_EXTENSIONS.contains(&get_extension(file).as_str());
    let mut clouds = Vec::from_iter(files.iter().filter(|file| cloud::has_cloud_extension(file)));
    let stems: HashSet<_> =
        clouds.iter().filter(|file| !is_generic(file)).map(|file| file.file_stem()).collect();
    // Data sets store the labels of `000001.bin` in `000001.txt`.
    let is_labels = |file: &Path| get_extension(file) == "txt" && stems.contains(&file.file_stem());
    let is_metadata = |file: &Path| is_generic(file) && (has_metadata_name(file) || is_labels(file));
    if !clouds.iter().all(|file| is_metadata(file)) {
        clouds.retain(|file| !is_metadata(file));
    }

    // An unreadable file of the most common format is a corrupt frame, and plays as an error.
    let count_files =
        |extension: &&str| clouds.iter().filter(|file| get_extension(file) == *extension).count();
    let main_extension = cloud::EXTENSIONS.into_iter().rev().max_by_key(count_files).unwrap_or_default();
    clouds.retain(|file| {
        let is_doubtful = is_generic(file) && get_extension(file) != main_extension;
        let error = is_doubtful.then(|| cloud::read(file, layout).err()).flatten();
        error.map(|error| warnings.push(format!("skipped {error}"))).is_none()
    });
    clouds.into_iter().cloned().collect()
}

/// `pose_017.csv` is numbered, so it is a frame, but `poses_kitti.txt` is not.
fn has_metadata_name(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    !stem.contains(|character: char| character.is_ascii_digit())
        && stem.split(|character: char| !character.is_alphabetic()).any(|word| METADATA_WORDS.contains(&word))
}
