//! The slot for the file that is being replayed, which an upload replaces.

use std::sync::Arc;

use lidarscope_core::api::files::{PlaybackChange, PlaybackStatus};
use lidarscope_core::info::SourceKind;
use lidarscope_core::names::make_unique;
use lidarscope_formats::replay::Player;
use lidarscope_hub::{Hub, ServiceHandle, Source, SourceOptions};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::file_scan::FileScan;
use super::playback::{PlaybackController, ReplaySource};

pub struct FilePlayer {
    hub: Arc<Hub>,
    source_id: String,
    /// Whether the hub has live sources too.
    pub is_auxiliary: bool,
    /// Held while a source starts or stops, which may take long. `controller` is only locked briefly.
    service: Mutex<Option<ServiceHandle>>,
    controller: Mutex<Option<PlaybackController>>,
}

impl FilePlayer {
    /// All other sources must already be in `hub`.
    pub fn new(hub: &Arc<Hub>) -> Self {
        let sources = hub.list_sources();
        Self {
            hub: Arc::clone(hub),
            source_id: make_unique("file", '_', |id| sources.iter().any(|source| source.id == id)),
            is_auxiliary: !sources.is_empty(),
            service: Mutex::default(),
            controller: Mutex::default(),
        }
    }

    /// Replaces the current file. Returns once the first frame has been published.
    pub fn open(&self, name: &str, player: Player, initial_change: PlaybackChange) -> anyhow::Result<()> {
        let mut service = self.service.lock();
        self.controller.lock().take();
        service.take();
        let options = SourceOptions::new(&self.source_id, SourceKind::Files, name);
        let context = self.hub.add_source(SourceOptions { is_auxiliary: self.is_auxiliary, ..options });
        let (source, controller) = ReplaySource::with_controller(name, player, initial_change);
        *service = Some(Box::new(source).start(context)?);
        *self.controller.lock() = Some(controller);
        Ok(())
    }

    /// Stops the replay, and removes its source.
    pub fn close(&self) -> anyhow::Result<()> {
        let mut service = self.service.lock();
        self.controller.lock().take();
        let result = service.take().map_or(Ok(()), ServiceHandle::stop);
        self.hub.remove_source(&self.source_id);
        result
    }

    /// Returns `None` if no file is open.
    pub fn get_status(&self) -> Option<PlaybackStatus> {
        self.controller.lock().as_ref().map(PlaybackController::get_status)
    }

    /// Returns a copy of what has been scanned so far, or `None` if no file is open.
    pub fn get_scan(&self) -> Option<FileScan> {
        let controller = self.controller.lock().clone()?;
        Some(controller.scan.lock().clone())
    }

    /// Returns `None` if no file is open. The status arrives once the change has taken effect.
    pub fn request_change(&self, change: PlaybackChange) -> Option<oneshot::Receiver<PlaybackStatus>> {
        self.controller.lock().as_ref().map(|controller| controller.request_change(change))
    }
}
