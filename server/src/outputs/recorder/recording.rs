//! One recording, running or ended.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use lidarscope_core::api::files::RecordingStatus;
use lidarscope_hub::{Hub, OutputHandle};
use parking_lot::Mutex;

use super::writer::RecorderWriter;

pub struct Recording {
    pub path: PathBuf,
    /// The writer's part of the status, which excludes queue overflows.
    status: Arc<Mutex<RecordingStatus>>,
    get_overflow_count: Box<dyn Fn() -> u64 + Send + Sync>,
    output: Mutex<Option<OutputHandle>>,
}

impl Recording {
    pub fn start(hub: &Hub, path: &Path, overwrite: bool) -> anyhow::Result<Self> {
        let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let status =
            Arc::new(Mutex::new(RecordingStatus { file, active: true, ..RecordingStatus::default() }));
        let writer = RecorderWriter::create(path, overwrite, Arc::clone(&status));
        let output =
            hub.start_output(writer.with_context(|| format!("cannot record to {}", path.display()))?)?;
        tracing::info!("recording to {}", path.display());
        let get_overflow_count = Box::new(output.watch_lost_count());
        Ok(Self { path: path.to_owned(), status, get_overflow_count, output: Mutex::new(Some(output)) })
    }

    pub fn get_status(&self) -> RecordingStatus {
        let (overflow_count, mut status) = ((self.get_overflow_count)(), self.status.lock().clone());
        status.unwritten += overflow_count;
        if overflow_count > 0 {
            status.problem.get_or_insert_with(|| "the disk could not keep up".to_owned());
        }
        status
    }

    /// Writes the queued samples and the index. Fails if the file lacks any sample.
    pub fn stop(&self) -> anyhow::Result<()> {
        // The lock is held throughout, so that a concurrent call also returns only when the file is complete.
        let mut output = self.output.lock();
        let result = output.take().map_or(Ok(()), OutputHandle::stop);
        let mut status = self.status.lock();
        status.active = false;
        status.problem = status.problem.take().or(result.err().map(|error| error.to_string()));
        drop(status);
        let RecordingStatus { samples, unwritten, problem, .. } = self.get_status();
        problem.map_or(Ok(()), |problem| {
            Err(anyhow!("{}: {problem}; it has {samples} samples and lacks {unwritten}", self.path.display()))
        })
    }
}
