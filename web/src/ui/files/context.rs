//! The page's own state for files. The server's is in [`App::files`].

use leptos::prelude::*;
use lidarscope_core::api::files::RecordingStatus;

use super::layout_dialog::LayoutPrompt;
use crate::model::format::{format_count, format_minutes};
use crate::ui::app::App;

#[derive(Clone, Copy)]
pub struct Files {
    pub app: App,
    /// Whether opened clouds have AirSim's axes.
    pub is_frd: RwSignal<bool>,
    pub exports_in_world: RwSignal<bool>,
    /// Whether this page is uploading a file, whose lidar it will select.
    pub selects_next_file: StoredValue<bool>,
    pub is_dragged_over: RwSignal<bool>,
    pub layout_prompt: LayoutPrompt,
}

impl Files {
    /// Returns the default value if nothing has been recorded.
    pub fn read_recording<T: Default>(self, read: fn(&RecordingStatus) -> T) -> T {
        self.app.files.read().recording.as_ref().map_or_default(read)
    }
}

pub fn describe_recording(recording: &RecordingStatus) -> String {
    let (samples, megabytes) = (format_count(recording.samples, "sample"), recording.bytes as f64 / 1e6);
    format!("{} · {samples} · {megabytes:.1} MB", format_minutes(recording.seconds))
}

pub fn describe_recording_error(recording: &RecordingStatus) -> Option<String> {
    let problem = recording.problem.as_ref()?;
    Some(format!("The recording lacks {}: {problem}", format_count(recording.unwritten, "sample")))
}
