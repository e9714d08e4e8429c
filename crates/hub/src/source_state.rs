//! The identity and connection state of one source.

use std::sync::Arc;

use lidarscope_core::info::{ConnectionState, SourceInfo, SourceKind};
use parking_lot::Mutex;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct SourceOptions {
    /// Unique among the sources.
    pub id: String,
    pub kind: SourceKind,
    /// An address, a world or a file name.
    pub name: String,
    /// Whether `id` prefixes the source's sensor and vehicle names.
    pub is_prefixed: bool,
    /// True for a file that is shown beside live sources. Its stamps are on an unrelated clock, so outputs skip
    /// its samples by default, and it does not clear the timeline or add events to it.
    pub is_auxiliary: bool,
}

impl SourceOptions {
    pub fn new(id: &str, kind: SourceKind, name: &str) -> Self {
        Self { id: id.to_owned(), kind, name: name.to_owned(), is_prefixed: false, is_auxiliary: false }
    }

    /// Whether the hub's report covers the source. A file has a report of its own, which seeks do not affect.
    pub fn is_reported(&self) -> bool {
        self.kind != SourceKind::Files
    }

    /// Returns `name` with the source's prefix, if it has one.
    pub fn qualify_name(&self, name: &str) -> String {
        if self.is_prefixed { format!("{}.{name}", self.id) } else { name.to_owned() }
    }
}

/// A source at the time of one sample.
#[derive(Clone, Debug)]
pub struct SourceDescription {
    pub options: SourceOptions,
    /// The position in the hub's list of sources.
    pub index: usize,
    /// A simulator's settings.json.
    pub settings_document: Option<Value>,
}

pub(crate) struct SourceState {
    pub options: SourceOptions,
    pub index: usize,
    pub description: Mutex<Arc<SourceDescription>>,
    pub info: Mutex<SourceInfo>,
    /// The connection state and the time of its last change. Unlike `info`, it is never held while a sensor is locked.
    pub link: Mutex<(ConnectionState, f64)>,
}

impl SourceState {
    pub fn new(options: SourceOptions, index: usize) -> Self {
        let info = SourceInfo {
            id: options.id.clone(),
            kind: options.kind,
            name: options.name.clone(),
            link: ConnectionState::Waiting,
            problem: None,
            warnings: Vec::new(),
        };
        let description = SourceDescription { options: options.clone(), index, settings_document: None };
        let link = Mutex::new((info.link, 0.0));
        Self { options, index, description: Mutex::new(Arc::new(description)), info: Mutex::new(info), link }
    }
}

/// Logs the warnings that are in `current` but not in `previous`.
pub(crate) fn log_new_warnings(subject: &str, previous: &[String], current: &[String]) {
    for warning in current.iter().filter(|warning| !previous.contains(warning)) {
        tracing::warn!("{subject}: {warning}");
    }
}
