//! A topic of a recording, with the location of each of its messages.

use super::log;
use crate::ros::{Encoding, Message, SampleType, msg};

#[derive(Debug)]
pub struct Topic {
    pub name: String,
    pub type_name: String,
    pub message_count: u64,
    pub content: TopicContent,
    pub(super) encoding: Option<Encoding>,
    /// In order of log time.
    pub(super) entries: Vec<IndexEntry>,
}

/// The kind of data in a topic. [`Self::Other`] is unsupported.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TopicContent {
    Samples(SampleType),
    Tf,
    StaticTf,
    Log,
    Sensors,
    Other,
}

impl TopicContent {
    pub(super) fn classify(topic: &str, type_name: &str) -> Self {
        let is_tf = msg::TFMessage::SPEC.is_named(type_name) || type_name == "tf/tfMessage";
        match topic {
            log::LOG_TOPIC => Self::Log,
            log::SENSORS_TOPIC => Self::Sensors,
            _ if is_tf && topic.ends_with("tf_static") => Self::StaticTf,
            _ if is_tf => Self::Tf,
            _ => SampleType::from_type_name(type_name).map_or(Self::Other, Self::Samples),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct IndexEntry {
    pub log_nanos: u64,
    pub location: MessageLocation,
}

/// The start of a message's record. In a database, `position` is its row id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MessageLocation {
    InChunk { chunk_index: u32, offset: u32 },
    Unchunked { part_index: u32, position: u64 },
}

impl Topic {
    /// Adds messages without sorting them. The larger vector is extended, to limit the peak memory.
    pub(super) fn append_messages(&mut self, message_count: u64, mut entries: Vec<IndexEntry>) {
        self.message_count += message_count;
        if entries.len() > self.entries.len() {
            std::mem::swap(&mut self.entries, &mut entries);
        }
        self.entries.reserve_exact(entries.len());
        self.entries.extend(entries);
    }

    /// The log time of message `index`. `None` if it is out of range, and for [`TopicContent::Other`].
    pub fn log_nanos(&self, index: usize) -> Option<u64> {
        self.entries.get(index).map(|entry| entry.log_nanos)
    }

    pub fn log_times_nanos(&self) -> impl Iterator<Item = u64> {
        self.entries.iter().map(|entry| entry.log_nanos)
    }

    /// The number of messages logged at or before `log_nanos`.
    pub fn count_until(&self, log_nanos: u64) -> usize {
        self.entries.partition_point(|entry| entry.log_nanos <= log_nanos)
    }
}
