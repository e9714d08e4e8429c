//! Starts and stops recordings, one at a time.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use lidarscope_core::api::files::RecordingStatus;
use lidarscope_core::names::make_unique;
use lidarscope_hub::Hub;
use parking_lot::Mutex;

use super::recording::Recording;

const MAX_LISTED_RECORDINGS: usize = 100;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Recording", about = None, long_about = None)]
pub struct RecorderOptions {
    /// Record every sample to this MCAP file, from the start
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Let --record replace a file that exists
    #[arg(long)]
    overwrite: bool,
    /// The output directory of the page's Record button
    #[arg(long, value_name = "DIR", default_value = ".")]
    record_dir: PathBuf,
}

pub struct Recorder {
    hub: Arc<Hub>,
    output_directory: PathBuf,
    /// All recordings of this run, oldest first. Only the last can be active.
    recordings: Mutex<Vec<Arc<Recording>>>,
    /// Held while a recording starts.
    start_lock: Mutex<()>,
}

impl Recorder {
    pub fn new(hub: &Arc<Hub>, options: &RecorderOptions) -> anyhow::Result<Self> {
        let RecorderOptions { record, overwrite, record_dir } = options;
        ensure!(record_dir.is_dir(), "{}: --record-dir is not a directory", record_dir.display());
        let recording = record.as_deref().map(|path| Recording::start(hub, path, *overwrite)).transpose()?;
        Ok(Self {
            hub: Arc::clone(hub),
            output_directory: record_dir.clone(),
            recordings: Mutex::new(Vec::from_iter(recording.map(Arc::new))),
            start_lock: Mutex::default(),
        })
    }

    pub fn get_latest(&self) -> Option<Arc<Recording>> {
        self.recordings.lock().last().cloned()
    }

    pub fn find_recording(&self, file_name: &str) -> Option<Arc<Recording>> {
        self.recordings.lock().iter().rfind(|recording| recording.get_status().file == file_name).cloned()
    }

    pub fn list_ended(&self) -> Vec<RecordingStatus> {
        let recordings = self.recordings.lock();
        let latest = &recordings[recordings.len().saturating_sub(MAX_LISTED_RECORDINGS)..];
        latest.iter().map(|recording| recording.get_status()).filter(|status| !status.active).collect()
    }

    /// Starts a file that is named after the current time. Returns `None` if a recording is running already.
    pub fn start_recording(&self) -> anyhow::Result<Option<Arc<Recording>>> {
        let _start_guard = self.start_lock.lock();
        if let Some(previous) = self.get_latest() {
            if previous.get_status().active {
                return Ok(None);
            }
            // A recording that failed has ended by itself. `close` reports its error.
            previous.stop().ok();
        }
        let now = humantime::format_rfc3339_seconds(std::time::SystemTime::now());
        // Windows allows no colon in a file name.
        let stem = format!("lidarscope-{}", now.to_string().replace(':', "-"));
        let to_path = |stem: &str| self.output_directory.join(format!("{stem}.mcap"));
        let path = to_path(&make_unique(&stem, '-', |stem| to_path(stem).exists()));
        let recording = Arc::new(Recording::start(&self.hub, &path, false)?);
        self.recordings.lock().push(Arc::clone(&recording));
        Ok(Some(recording))
    }

    /// Ends the current recording. Fails if any recording of this process lacks a sample.
    pub fn close(&self) -> anyhow::Result<()> {
        let recordings = self.recordings.lock().clone();
        Vec::from_iter(recordings.iter().map(|recording| recording.stop())).into_iter().collect()
    }
}
