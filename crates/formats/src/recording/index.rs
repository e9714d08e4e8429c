//! Locates every message of a recording without decoding it.
//!
//! Both containers write index records after each chunk, so a pass over the top-level records finds every
//! message, even if the writer was killed. The summary section is used only to resume after corrupt data.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Seek};

use super::byte_reader::ByteReader;
use super::channel_table::ChannelTable;
use super::chunk::Chunk;
use super::container::Container;
use super::limits::IndexBudget;
use super::log::METADATA_NAME;
use super::record::Record;
use super::topic::{IndexEntry, MessageLocation, Topic};
use crate::error::{Error, Result};

/// Further warnings about corrupt data are discarded.
const MAX_WARNINGS: usize = 10;

/// The maximum memory for one chunk's data or for its index records. A chunk that exceeds it is streamed.
const MAX_BUFFERED_BYTES: u64 = 64 << 20;

/// The memory of a chunk's descriptor or of its summary entry, including the spare capacity of the collection.
const CHUNK_COST_BYTES: u64 = 128;

#[derive(Default)]
pub(super) struct Index {
    pub topics: Vec<Topic>,
    pub chunks: Vec<Chunk>,
    /// The values of the metadata record [`METADATA_NAME`].
    pub metadata: BTreeMap<String, String>,
    pub warnings: Vec<String>,
    /// The first and the last log time.
    pub span_nanos: Option<[u64; 2]>,
}

impl Index {
    /// Corrupt data results in warnings. It is an error only to exceed a limit.
    pub fn build(
        container: Container,
        reader: &mut ByteReader<impl Read + Seek>,
        budget: &mut IndexBudget,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self> {
        let mut builder = IndexBuilder {
            container,
            budget,
            index: Self::default(),
            channels: ChannelTable::default(),
            pending_indexes: None,
            chunk_starts: BTreeSet::new(),
        };
        builder.read_file(reader, progress)?;
        let IndexBuilder { mut index, channels, budget, .. } = builder;
        index.add_topics(channels, budget)?;
        Ok(index)
    }

    pub fn add_topics(&mut self, channels: ChannelTable, budget: &mut IndexBudget) -> Result<()> {
        self.span_nanos = channels.span_nanos;
        self.topics = channels.into_topics(budget, |warning| self.add_warning(warning))?;
        Ok(())
    }

    pub fn add_warning(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(warning);
        }
    }
}

/// A channel, with the log time and the offset of each of its messages in one chunk.
type ChannelIndex = (u32, Vec<(u64, u64)>);

/// The index records that follow a chunk.
#[derive(Default)]
struct PendingIndexes {
    indexes: Vec<ChannelIndex>,
    size_bytes: u64,
    /// Whether the records are incomplete, so that the chunk itself must be read.
    is_discarded: bool,
}

impl PendingIndexes {
    fn add(&mut self, channel_id: u32, entries: Option<Vec<(u64, u64)>>) {
        let Some(entries) = entries.filter(|_| !self.is_discarded && self.size_bytes <= MAX_BUFFERED_BYTES)
        else {
            return self.discard();
        };
        self.size_bytes += (size_of::<ChannelIndex>() + size_of_val(&*entries)) as u64;
        self.indexes.push((channel_id, entries));
    }

    fn discard(&mut self) {
        *self = Self { is_discarded: true, ..Self::default() };
    }
}

struct IndexBuilder<'a> {
    container: Container,
    budget: &'a mut IndexBudget,
    index: Index,
    channels: ChannelTable,
    /// The index records of the latest chunk. `None` once that chunk has been indexed.
    pending_indexes: Option<PendingIndexes>,
    chunk_starts: BTreeSet<u64>,
}

impl IndexBuilder<'_> {
    fn read_file(
        &mut self,
        reader: &mut ByteReader<impl Read + Seek>,
        progress: &mut dyn FnMut(f64),
    ) -> Result<()> {
        let summary_start = self.container.find_summary_start(reader);
        if let Some(start) = summary_start {
            self.read_summary(reader, start)?;
        }
        let data_end = summary_start.unwrap_or(reader.length);
        let mut is_closed = summary_start.is_some();
        let mut position = self.container.magic().len() as u64;
        while position < data_end {
            progress(position as f64 / data_end as f64);
            let next_chunk = self.chunk_starts.range(position + 1..).next().copied().unwrap_or(data_end);
            let record = reader.seek(position).and_then(|()| self.container.read_record(reader));
            let end = reader.position;
            match record {
                Ok(Record::End) => {
                    is_closed |= reader.remaining() >= self.container.magic().len() as u64;
                    break;
                }
                Ok(record) if end <= next_chunk => {
                    self.add_record(reader, record, position)?;
                    position = end;
                }
                result => {
                    let range = format!("bytes {position} to {next_chunk}");
                    self.index.add_warning(match result.err() {
                        Some(Error::UnexpectedEnd { .. }) if !is_closed => {
                            format!("the file is truncated in the record at byte {position}")
                        }
                        Some(cause) => format!("{range} cannot be read: {cause}"),
                        None => format!("{range} cannot be read: a record extends past them"),
                    });
                    // Index records that precede corrupt or missing data may be incomplete.
                    self.pending_indexes.iter_mut().for_each(PendingIndexes::discard);
                    self.index_chunk(reader)?;
                    position = next_chunk;
                }
            }
        }
        if !is_closed {
            self.pending_indexes.iter_mut().for_each(PendingIndexes::discard);
            self.index.warnings.push(format!(
                "the recording was not closed, or is truncated: it ends at byte {} without its index",
                reader.length
            ));
        }
        self.index_chunk(reader)
    }

    fn read_summary(&mut self, reader: &mut ByteReader<impl Read + Seek>, start: u64) -> Result<()> {
        let mut position = start;
        while position < reader.length {
            match reader.seek(position).and_then(|()| self.container.read_record(reader)) {
                Ok(Record::End) => break,
                Ok(Record::ChunkPosition(chunk_start)) if chunk_start < start => {
                    self.budget.charge_memory(CHUNK_COST_BYTES)?;
                    self.chunk_starts.insert(chunk_start);
                }
                Ok(record) => self.add_definition(record)?,
                Err(cause) => {
                    self.index.add_warning(format!("the index is corrupt at byte {position}: {cause}"));
                    break;
                }
            }
            position = reader.position;
        }
        Ok(())
    }

    fn add_definition(&mut self, record: Record) -> Result<()> {
        match record {
            Record::Schema { id, type_name } => self.channels.add_schema(id, type_name),
            Record::Channel { id, channel } => self.channels.add_channel(id, channel)?,
            Record::Metadata { name, values } if name == METADATA_NAME => self.index.metadata = values,
            _ => {}
        }
        Ok(())
    }

    fn add_record(
        &mut self,
        reader: &mut ByteReader<impl Read + Seek>,
        record: Record,
        position: u64,
    ) -> Result<()> {
        if let Record::Index { channel, entries } = record {
            if let Some(pending_indexes) = &mut self.pending_indexes {
                pending_indexes.add(channel, entries);
            }
            return Ok(());
        }
        self.index_chunk(reader)?;
        match record {
            Record::Chunk(chunk) => {
                self.index.chunks.push(chunk);
                self.pending_indexes = Some(PendingIndexes::default());
                self.budget.charge_memory(CHUNK_COST_BYTES)
            }
            Record::Message { channel, log_nanos, .. } => {
                let location = MessageLocation::Unchunked { part_index: 0, position };
                self.channels.add_messages(channel, [IndexEntry { log_nanos, location }], self.budget)
            }
            other => self.add_definition(other),
        }
    }

    /// Adds the latest chunk's messages: from its index records if they are valid, or else by reading the chunk.
    fn index_chunk(&mut self, reader: &mut ByteReader<impl Read + Seek>) -> Result<()> {
        let (Some(PendingIndexes { indexes, .. }), Some(chunk)) =
            (self.pending_indexes.take(), self.index.chunks.last().cloned())
        else {
            return Ok(());
        };
        let is_valid = |(channel_id, entries): &ChannelIndex| {
            let header = chunk.header.as_ref().filter(|_| self.channels.is_defined(*channel_id));
            header.is_some_and(|header| {
                entries.iter().all(|(nanos, offset)| {
                    header.log_nanos.contains(nanos) && *offset < header.uncompressed_bytes
                })
            })
        };
        if indexes.is_empty() || !indexes.iter().all(is_valid) {
            drop(indexes);
            return self.read_chunk(reader, &chunk);
        }
        indexes.into_iter().try_for_each(|(channel_id, entries)| self.add_chunk_messages(channel_id, entries))
    }

    /// `entries` are the log times and the offsets of messages in the latest chunk.
    fn add_chunk_messages(
        &mut self,
        channel_id: u32,
        entries: impl IntoIterator<Item = (u64, u64)>,
    ) -> Result<()> {
        let chunk_index = self.index.chunks.len() as u32 - 1;
        let entries = entries.into_iter().map(|(log_nanos, offset)| IndexEntry {
            log_nanos,
            location: MessageLocation::InChunk { chunk_index, offset: offset as u32 },
        });
        self.channels.add_messages(channel_id, entries, self.budget)
    }

    /// Validates the whole chunk before adding any of its records, so a streamed chunk is decompressed twice.
    fn read_chunk(&mut self, reader: &mut ByteReader<impl Read + Seek>, chunk: &Chunk) -> Result<()> {
        let start = chunk.data.start;
        let stated_bytes = chunk.header.as_ref().map_or(u64::MAX, |header| header.uncompressed_bytes);
        let cause = if stated_bytes.max(chunk.data.end - start) <= MAX_BUFFERED_BYTES {
            self.budget.charge_decompression(stated_bytes)?;
            match chunk.decompress(reader) {
                Ok(bytes) => return self.read_chunk_records(ByteReader::from_slice(&bytes), start),
                Err(cause) => cause,
            }
        } else {
            // The actual length is charged, because a corrupt header can state any length.
            let (length, result) = chunk.validate(reader, self.budget.remaining_decompression_bytes());
            self.budget.charge_decompression(length)?;
            match result.and_then(|()| chunk.open_stream(reader)) {
                Ok(stream) => return self.read_chunk_records(ByteReader::new(stream, length), start),
                Err(cause) => cause,
            }
        };
        self.index.add_warning(format!("the data at byte {start} is skipped: {cause}"));
        Ok(())
    }

    fn read_chunk_records(&mut self, mut reader: ByteReader<impl Read + Seek>, start: u64) -> Result<()> {
        while reader.remaining() > 0 {
            let offset = reader.position;
            match self.container.read_record(&mut reader) {
                Ok(Record::Message { channel, log_nanos, .. }) => {
                    self.add_chunk_messages(channel, [(log_nanos, offset)])?
                }
                Ok(record) => self.add_definition(record)?,
                Err(cause) => {
                    let warning =
                        format!("the chunk at byte {start} cannot be read after {offset} bytes: {cause}");
                    self.index.add_warning(warning);
                    break;
                }
            }
        }
        Ok(())
    }
}
