//! The output that writes a recording's file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use lidarscope_core::api::files::RecordingStatus;
use lidarscope_core::timeline::{Event, LoggedEvent};
use lidarscope_formats::recording::{Recording, RecordingWriter, TopicContent};
use lidarscope_hub::{Item, Output, OutputOptions, PublishedSample, QueuePolicy, SourceDescription};
use parking_lot::Mutex;
use same_file::Handle;

use crate::outputs::simulation_clock::SimulationClock;

/// Holds twelve seconds of a 131,000-point lidar, for a disk that stalls.
const MAX_QUEUE_BYTES: usize = 256 << 20;

/// A process that is killed loses the samples since the last flush.
const FLUSH_INTERVAL: Duration = Duration::from_millis(400);

type FileWriter = RecordingWriter<BufWriter<File>>;

pub struct RecorderWriter {
    path: PathBuf,
    /// The existing file that this one replaces once it has a sample.
    replaced_path: Option<PathBuf>,
    /// Identifies a regular file. `None` for a device.
    handle: Option<Handle>,
    /// `None` after a write error. The data flushed before the error stays readable.
    writer: Option<FileWriter>,
    write_error: Option<String>,
    status: Arc<Mutex<RecordingStatus>>,
    started_at: Instant,
    clock: SimulationClock,
    /// The source whose settings were last attached, by source index.
    attached_sources: HashMap<usize, Arc<SourceDescription>>,
    received_count: u64,
    written_count: u64,
    /// The log time of each sample since the last flush.
    unflushed_log_nanos: Vec<u64>,
}

impl RecorderWriter {
    pub fn create(path: &Path, overwrite: bool, status: Arc<Mutex<RecordingStatus>>) -> Result<Self> {
        // An existing file stays until the new one has a sample, so that a failed start loses nothing.
        let replaced_path = path.canonicalize().ok().filter(|existing| overwrite && existing.is_file());
        let path = replaced_path.as_ref().map_or(path.to_owned(), |existing| {
            existing.with_added_extension(format!("{}.new", std::process::id()))
        });
        let create = if overwrite && replaced_path.is_none() { File::create } else { File::create_new };
        let file = create(&path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => anyhow!("it exists already; choose another name, or add --overwrite"),
            _ => error.into(),
        })?;
        let handle = path.is_file().then(|| Handle::from_file(file.try_clone()?)).transpose()?;
        let mut writer = RecordingWriter::new(BufWriter::new(file))?;
        writer.flush()?;
        Ok(Self {
            path,
            replaced_path,
            handle,
            writer: Some(writer),
            write_error: None,
            status,
            started_at: Instant::now(),
            clock: SimulationClock::default(),
            attached_sources: HashMap::new(),
            received_count: 0,
            written_count: 0,
            unflushed_log_nanos: Vec::new(),
        })
    }

    fn write_sample(&mut self, published: &PublishedSample) -> Result<()> {
        self.received_count += 1;
        let previous_time = self.clock.now;
        let log_nanos =
            self.with_writer(|writer| writer.write_sample(&published.sensor, &published.sample))?;
        self.unflushed_log_nanos.extend(log_nanos);

        if self.clock.observe(published).is_some() && self.clock.now != previous_time {
            self.with_writer(|writer| writer.write_clock(published.sample.header.timestamp_nanos))?;
        }

        let source = &published.source;
        let previous = self.attached_sources.insert(source.index, Arc::clone(source));
        let is_attached = previous.is_some_and(|previous| {
            Arc::ptr_eq(&previous, source) || previous.settings_document == source.settings_document
        });
        if let Some(document) = source.settings_document.as_ref().filter(|_| !is_attached) {
            let name = source.options.qualify_name("settings.json");
            self.with_writer(|writer| writer.attach(&name, "application/json", &format!("{document:#}")))?;
        }
        Ok(())
    }

    /// Returns `None` if an earlier write has failed.
    fn with_writer<T>(
        &mut self,
        write: impl FnOnce(&mut FileWriter) -> Result<T, lidarscope_formats::Error>,
    ) -> Result<Option<T>> {
        self.writer.as_mut().map(write).transpose().map_err(|error| self.abandon_file(&error.into()))
    }

    /// Part of the last chunk may have reached the disk, so the samples in the file are counted by reading it.
    fn abandon_file(&mut self, error: &anyhow::Error) -> anyhow::Error {
        // Buffered bytes are discarded, because they might otherwise be written after the count.
        drop(self.writer.take().map(|writer| writer.into_inner().into_parts()));
        let last_log_nanos = Recording::open(&self.path, &mut |_| {}).ok().and_then(|recording| {
            let log_topic = recording.find_topics(TopicContent::Log).next()?;
            recording.topics[log_topic].log_times_nanos().last()
        });
        self.count_written_until(last_log_nanos.unwrap_or(0));
        let message = self.write_error.insert(format!("writing failed: {}", error.root_cause()));
        anyhow!("{}: {message}", self.path.display())
    }

    /// Counts the unflushed samples up to `log_nanos` as written. The others are lost.
    fn count_written_until(&mut self, log_nanos: u64) {
        self.written_count += self.unflushed_log_nanos.partition_point(|nanos| *nanos <= log_nanos) as u64;
        self.unflushed_log_nanos.clear();
    }

    fn flush_file(&mut self) -> Result<()> {
        if self.with_writer(FileWriter::flush)?.is_some() {
            self.count_written_until(u64::MAX);
        }
        if let Some(replaced_path) = self.replaced_path.take_if(|_| self.written_count > 0) {
            std::fs::rename(&self.path, &replaced_path).map_err(|error| {
                let (replaced, current) = (replaced_path.display(), self.path.display());
                anyhow!("{replaced} cannot be replaced ({error}), so the recording is in {current}")
            })?;
            self.path = replaced_path;
        }
        Ok(())
    }

    /// Writes to an open file succeed on Unix even after it has been deleted.
    fn is_file_missing(&self) -> bool {
        self.handle.as_ref().is_some_and(|handle| Handle::from_path(&self.path).ok().as_ref() != Some(handle))
    }

    fn update_status(&self) -> Result<()> {
        let (is_missing, bytes) =
            (self.is_file_missing(), std::fs::metadata(&self.path).map_or(0, |file| file.len()));
        let missing_error =
            is_missing.then(|| "the file was removed or moved during the recording".to_owned());
        let status = &mut *self.status.lock();
        status.samples = if is_missing { 0 } else { self.written_count };
        status.unwritten = self.received_count - status.samples;
        (status.bytes, status.seconds) = (bytes, self.started_at.elapsed().as_secs_f64());
        status.problem = (self.write_error.clone().or(missing_error.clone()))
            .or_else(|| (status.unwritten > 0).then(|| "an internal error occurred; see the log".to_owned()));
        missing_error.map_or(Ok(()), |message| Err(anyhow!("{}: {message}", self.path.display())))
    }
}

impl Output for RecorderWriter {
    fn get_options(&self) -> OutputOptions {
        let options = OutputOptions::new("recorder", QueuePolicy::Lossless { max_bytes: MAX_QUEUE_BYTES });
        OutputOptions { flush_interval: FLUSH_INTERVAL, starts_with_latest: false, ..options }
    }

    fn write(&mut self, item: Item) -> Result<()> {
        let event = match item {
            Item::Sample(published) => return self.write_sample(&published),
            Item::SensorRemoved(_) => return Ok(()),
            Item::Event(event) => event,
            Item::Overflow(count) => {
                let cause =
                    format!("the disk could not keep up, and the recording lacks {count} samples here");
                tracing::warn!("{}: {cause}", self.path.display());
                LoggedEvent { sensor_id: None, event: Event::Fault, cause, unix_ms: 0.0 }
            }
        };
        self.with_writer(|writer| writer.write_event(event)).map(drop)
    }

    fn flush(&mut self) -> Result<()> {
        self.flush_file().and(self.update_status())
    }

    fn close(&mut self) -> Result<()> {
        let mut result = self.flush_file();
        let finish = |writer: FileWriter| anyhow::Ok(writer.finish()?.into_inner()?.sync_all()?);
        if let Some(Err(error)) = self.writer.take().map(finish) {
            result = Err(self.abandon_file(&error));
        }
        result = result.and(self.update_status());
        let is_own_file = self.handle.is_some() && !self.is_file_missing();
        self.handle = None;
        // An empty file would make the next attempt fail with "it exists already".
        if self.written_count == 0 && is_own_file && std::fs::remove_file(&self.path).is_ok() {
            tracing::warn!("{}: no sample was recorded, so there is no file", self.path.display());
        } else {
            tracing::info!("{}: recorded {} samples", self.path.display(), self.status.lock().samples);
        }
        result
    }
}
