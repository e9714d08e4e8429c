//! The structure common to MCAP files and ROS 1 bags: a sequence of records, of which chunks contain further
//! records.

use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::ops::Range;

use super::byte_reader::ByteReader;
use super::chunk::Chunk;
use super::limits::{MAX_NAME_BYTES, MAX_PARSED_RECORD_BYTES};
use crate::error::{Error, Result};
use crate::ros::Encoding;

pub(super) enum Record {
    Schema {
        id: u16,
        type_name: String,
    },
    Channel {
        id: u32,
        channel: Channel,
    },
    Message {
        channel: u32,
        log_nanos: u64,
        data: Range<u64>,
    },
    Chunk(Chunk),
    /// The log time and the offset of each of one channel's messages in the preceding chunk.
    Index {
        channel: u32,
        /// `None` if the record is larger than [`MAX_PARSED_RECORD_BYTES`].
        entries: Option<Vec<(u64, u64)>>,
    },
    /// A summary entry: the file position of a chunk.
    ChunkPosition(u64),
    Metadata {
        name: String,
        values: BTreeMap<String, String>,
    },
    End,
    Other,
}

pub(super) struct Channel {
    pub topic: String,
    pub message_type: MessageType,
    /// `None` for non-ROS encodings.
    pub encoding: Option<Encoding>,
}

pub(super) enum MessageType {
    Named(String),
    InSchema(u16),
}

/// Reads the body of a record that is parsed during indexing.
pub(super) fn read_body(reader: &mut ByteReader<impl Read + Seek>, length: u64) -> Result<Vec<u8>> {
    // A length past the end is truncation, which `read_bytes` reports.
    if length > MAX_PARSED_RECORD_BYTES && length <= reader.remaining() {
        return Err(Error::TooLarge { subject: "a record", claimed: length, limit: MAX_PARSED_RECORD_BYTES });
    }
    reader.read_bytes(length)
}

pub(super) fn check_name(name: String) -> Result<String> {
    match name.len() as u64 {
        ..=MAX_NAME_BYTES => Ok(name),
        claimed => Err(Error::TooLarge { subject: "a topic or type name", claimed, limit: MAX_NAME_BYTES }),
    }
}
