//! Bodies of `/api/files`, `/api/playback` and `/api/recording`.

use serde::{Deserialize, Serialize};

use crate::report::IntervalSeries;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct FilesStatus {
    /// The latest recording, running or ended.
    pub recording: Option<RecordingStatus>,
    /// The recordings of this run that have ended, oldest first, up to the last 100.
    pub recordings: Vec<RecordingStatus>,
    pub playback: Option<PlaybackStatus>,
    pub upload: Option<Progress>,
    /// Whether maps are being accumulated for export.
    pub mapping: bool,
    /// The largest voxel size, in metres, to which the older part of a map has been thinned. Null if none has.
    pub map_voxel_size: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct RecordingStatus {
    /// The file name, without its directory.
    pub file: String,
    pub active: bool,
    pub seconds: f64,
    pub bytes: u64,
    /// The number of samples in the file.
    pub samples: u64,
    /// The number of samples lost to a queue overflow or a write error.
    pub unwritten: u64,
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct PlaybackStatus {
    pub name: String,
    /// Distinguishes this file from an earlier one of the same name, whose samples have lower sequence epochs.
    pub opened_epoch: u32,
    /// The ids of the file's lidars.
    pub lidars: Vec<String>,
    pub playing: bool,
    pub position_seconds: f64,
    pub duration_seconds: f64,
    /// The number of `frames` at or before the position.
    pub frame: usize,
    pub frames: usize,
    pub speed: f64,
    #[serde(rename = "loop")]
    pub looping: bool,
    /// The fraction of a recording that has been scanned for incidents; null once the scan is complete.
    #[serde(rename = "checked")]
    pub gap_scan_fraction: Option<f64>,
    pub warnings: Vec<String>,
}

/// The incidents and the intervals of one sensor of the open file, as far as it has been scanned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct PlaybackIncidents {
    pub incidents: Vec<PlaybackIncident>,
    /// The playback position at which `intervals` starts.
    pub intervals_start_seconds: f64,
    pub intervals: IntervalSeries,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct PlaybackIncident {
    pub position_seconds: f64,
    pub duration_seconds: f64,
    /// The sensor, the counts and the likely cause.
    pub description: String,
}

/// The start of a cloud file whose layout must be given with `columns` and `units`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct LayoutPreview {
    /// What is unknown about the layout.
    pub cause: String,
    /// The cells of the header row, if there is one, and of the first data rows.
    pub rows: Vec<Vec<String>>,
    /// Whether the file is a flat sequence of values. The number of `columns` then determines the row length.
    pub is_flat: bool,
}

/// A missing key keeps its value.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct PlaybackChange {
    pub playing: Option<bool>,
    /// Seeks to this offset from the start.
    pub position_seconds: Option<f64>,
    /// Pauses, and moves by this many lidar frames. A negative value moves backwards.
    pub step: Option<i32>,
    pub speed: Option<f64>,
    #[serde(rename = "loop")]
    pub looping: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Progress {
    pub label: String,
    /// The completed fraction, from 0 to 1.
    #[serde(rename = "share")]
    pub fraction: f64,
}
