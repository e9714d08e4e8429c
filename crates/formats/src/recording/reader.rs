//! Decodes the messages of a recording, caching decompressed chunks.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use super::byte_reader::ByteReader;
use super::chunk::{Chunk, Compression};
use super::container::Container;
use super::index::Index;
use super::limits::IndexBudget;
use super::log;
use super::payload::PayloadRequest;
use super::record::Record;
use super::storage::Storage;
use super::topic::{IndexEntry, MessageLocation, Topic, TopicContent};
use crate::error::{Result, invalid};
use crate::ros::{Encoding, Message, SampleMessage, SampleType};

pub struct Recording {
    pub topics: Vec<Topic>,
    /// Descriptions of the corrupt or missing parts of the file.
    pub warnings: Vec<String>,
    /// The first and the last log time.
    pub(super) span_nanos: Option<[u64; 2]>,
    pub(super) parts: Vec<Part>,
    /// Each chunk with the index of the part that contains it.
    pub(super) chunks: Vec<(u32, Chunk)>,
    /// Decompressed chunks with their indices, most recently used first.
    pub(super) cache: VecDeque<(u32, Vec<u8>)>,
}

/// One file of a recording, which ROS's recorders may split into many.
pub(super) struct Part {
    pub name: String,
    storage: Storage,
}

impl Recording {
    /// Holds the chunks of 1 to 2 s of one lidar, which TF lookups access repeatedly.
    const CACHE_BYTES: usize = 48 << 20;

    pub(super) fn from_file(
        name: &Path,
        file: File,
        path: Option<&Path>,
        budget: &mut IndexBudget,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self> {
        let (storage, Index { topics, chunks, metadata, warnings, span_nanos }) =
            Storage::open(file, path, budget, progress)?;
        if topics.is_empty() && !warnings.is_empty() {
            return Err(invalid!("no message can be read: {}", warnings.join("; ")));
        }
        log::check_version(&metadata)?;
        let chunks = chunks.into_iter().map(|chunk| (0, chunk)).collect();
        let parts = vec![Part { name: name.display().to_string(), storage }];
        Ok(Self { topics, warnings, span_nanos, parts, chunks, cache: VecDeque::new() })
    }

    /// The time from the first to the last message.
    pub fn duration_nanos(&self) -> u64 {
        self.span_nanos.map_or(0, |[first, last]| last - first)
    }

    /// The index of the file that contains message `index` of topic `topic_index`.
    pub fn get_part_index(&self, topic_index: usize, index: usize) -> Option<u32> {
        match self.topics[topic_index].entries.get(index)?.location {
            MessageLocation::InChunk { chunk_index, .. } => Some(self.chunks.get(chunk_index as usize)?.0),
            MessageLocation::Unchunked { part_index, .. } => Some(part_index),
        }
    }

    /// The indices of the topics of the given `content`.
    pub fn find_topics(&self, content: TopicContent) -> impl Iterator<Item = usize> {
        (0..self.topics.len()).filter(move |&topic_index| self.topics[topic_index].content == content)
    }

    /// Decodes message `index` of a topic, checking its chunk's checksum.
    pub fn read_message<M: Message>(&mut self, topic_index: usize, index: usize) -> Result<M> {
        self.decode(topic_index, index, None, M::decode)
    }

    /// Like [`Self::read_message`], for a topic of [`TopicContent::Samples`].
    pub fn read_sample(
        &mut self,
        topic_index: usize,
        index: usize,
        sample_type: SampleType,
    ) -> Result<SampleMessage> {
        self.decode(topic_index, index, None, |bytes, encoding| sample_type.decode(bytes, encoding))
    }

    /// Decodes at most the first `limit` bytes of a message. From an uncompressed chunk it reads only those
    /// bytes and skips the checksum, which makes small messages among large ones cheap to read.
    pub fn read_message_prefix<M: Message>(
        &mut self,
        topic_index: usize,
        index: usize,
        limit: u64,
    ) -> Result<M> {
        self.decode(topic_index, index, Some(limit), M::decode)
    }

    pub(super) fn decode<T>(
        &mut self,
        topic_index: usize,
        index: usize,
        limit: Option<u64>,
        parse: impl FnOnce(&[u8], Encoding) -> Result<T>,
    ) -> Result<T> {
        let IndexEntry { log_nanos, location } = self.topics[topic_index].entries[index];
        let encoding = self.topics[topic_index].encoding.expect("only ROS topics have entries");
        let request = PayloadRequest { encoding, max_bytes: limit.unwrap_or(u64::MAX) };
        let (part_index, position, reads_from_file) = match location {
            MessageLocation::Unchunked { part_index, position } => (part_index, position, true),
            MessageLocation::InChunk { chunk_index, offset } => match &self.chunks[chunk_index as usize] {
                (part_index, Chunk { compression: Compression::None, data, .. }) => {
                    (*part_index, data.start + u64::from(offset), limit.is_some())
                }
                (part_index, Chunk { data, .. }) => (*part_index, data.start, false),
            },
        };
        let payload = match location {
            MessageLocation::InChunk { chunk_index, offset } if !reads_from_file => {
                self.read_from_chunk(chunk_index, offset, log_nanos, request)
            }
            _ => self.parts[part_index as usize].read_payload(position, log_nanos, request),
        };
        payload.and_then(|bytes| parse(&bytes, encoding)).map_err(|cause| {
            let Part { name, storage } = &self.parts[part_index as usize];
            let unit = if matches!(storage, Storage::Database(_)) { "row" } else { "byte" };
            let (number, topic) = (index + 1, &self.topics[topic_index].name);
            invalid!("{name}: message {number} of {topic}, at {unit} {position}, cannot be read: {cause}")
        })
    }

    fn read_from_chunk(
        &mut self,
        chunk_index: u32,
        offset: u32,
        log_nanos: u64,
        request: PayloadRequest,
    ) -> Result<Cow<'_, [u8]>> {
        let (part_index, chunk) = &self.chunks[chunk_index as usize];
        let Storage::Records(container, reader) = &mut self.parts[*part_index as usize].storage else {
            unreachable!("a database has no chunks")
        };
        let cached = self.cache.iter().position(|(cached, _)| *cached == chunk_index);
        let entry = match cached.and_then(|position| self.cache.remove(position)) {
            Some(entry) => entry,
            None => (chunk_index, chunk.decompress(reader)?),
        };
        let mut total_bytes = entry.1.len();
        self.cache.retain(|(_, bytes)| {
            total_bytes += bytes.len();
            total_bytes <= Self::CACHE_BYTES
        });
        self.cache.push_front(entry);
        let bytes = &self.cache[0].1;
        let data =
            locate_message_data(*container, &mut ByteReader::from_slice(bytes), offset.into(), log_nanos)?;
        request.read_slice(&bytes[data.start as usize..data.end as usize])
    }
}

impl Part {
    fn read_payload(
        &mut self,
        position: u64,
        log_nanos: u64,
        request: PayloadRequest,
    ) -> Result<Cow<'static, [u8]>> {
        match &mut self.storage {
            Storage::Records(container, reader) => {
                let data = locate_message_data(*container, reader, position, log_nanos)?;
                reader.seek(data.start)?;
                request.read_stream(reader, data.end - data.start)
            }
            Storage::Database(database) => {
                let blob = database.open_message(position)?;
                let length = blob.len() as u64;
                request.read_stream(blob, length)
            }
        }
    }
}

/// Returns the byte range of the data of the message at `position`, after checking its log time against the
/// index.
fn locate_message_data(
    container: Container,
    reader: &mut ByteReader<impl Read + Seek>,
    position: u64,
    indexed_nanos: u64,
) -> Result<std::ops::Range<u64>> {
    reader.seek(position)?;
    match container.read_record(reader)? {
        Record::Message { log_nanos, data, .. } if log_nanos == indexed_nanos => Ok(data),
        _ => Err(invalid!("the record at the indexed position is not this message")),
    }
}
