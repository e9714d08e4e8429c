//! Reads MCAP records. The `mcap` crate parses the small ones; messages and chunks are only located.

use std::io::{Read, Seek};

use mcap::records::{self, op};

use super::byte_reader::ByteReader;
use super::chunk::{Chunk, ChunkHeader, Compression};
use super::limits::MAX_PARSED_RECORD_BYTES;
use super::record::{Channel, MessageType, Record, check_name, read_body};
use crate::error::{Result, invalid};
use crate::ros::Encoding;

pub(super) fn read_record(reader: &mut ByteReader<impl Read + Seek>) -> Result<Record> {
    let [opcode] = reader.read_array()?;
    let length = reader.read_u64()?;
    match opcode {
        op::MESSAGE => locate_message(reader, length),
        op::CHUNK => locate_chunk(reader, length),
        op::MESSAGE_INDEX if length > MAX_PARSED_RECORD_BYTES => {
            let channel = u16::from_le_bytes(reader.read_array()?).into();
            reader.skip(length - 2).map(|_| Record::Index { channel, entries: None })
        }
        // The only metadata that is used is lidarscope's own, which is small.
        op::METADATA if length > MAX_PARSED_RECORD_BYTES => reader.skip(length).map(|_| Record::Other),
        op::SCHEMA | op::CHANNEL | op::MESSAGE_INDEX | op::CHUNK_INDEX | op::METADATA | op::FOOTER => {
            convert_record(mcap::parse_record(opcode, &read_body(reader, length)?)?)
        }
        0 => Err(invalid!("a record has the invalid opcode 0")),
        _ => reader.skip(length).map(|_| Record::Other),
    }
}

fn convert_record(record: records::Record) -> Result<Record> {
    Ok(match record {
        records::Record::Schema { header, .. } => {
            Record::Schema { id: header.id, type_name: check_name(header.name)? }
        }
        records::Record::Channel(channel) => {
            let encoding = match channel.message_encoding.as_str() {
                "ros1" => Some(Encoding::Ros1),
                "cdr" => Some(Encoding::Cdr),
                _ => None,
            };
            let message_type = MessageType::InSchema(channel.schema_id);
            Record::Channel {
                id: channel.id.into(),
                channel: Channel { topic: check_name(channel.topic)?, message_type, encoding },
            }
        }
        records::Record::MessageIndex(index) => Record::Index {
            channel: index.channel_id.into(),
            entries: Some(index.records.iter().map(|entry| (entry.log_time, entry.offset)).collect()),
        },
        records::Record::ChunkIndex(index) => Record::ChunkPosition(index.chunk_start_offset),
        records::Record::Metadata(metadata) => {
            Record::Metadata { name: metadata.name, values: metadata.metadata }
        }
        records::Record::Footer(_) => Record::End,
        _ => Record::Other,
    })
}

fn locate_message(reader: &mut ByteReader<impl Read + Seek>, length: u64) -> Result<Record> {
    const HEADER_BYTES: u64 = 22;
    let channel = u16::from_le_bytes(reader.read_array()?).into();
    let (_sequence, log_nanos, _publish_nanos) = (reader.read_u32()?, reader.read_u64()?, reader.read_u64()?);
    let data_bytes = length
        .checked_sub(HEADER_BYTES)
        .ok_or_else(|| invalid!("a message record is {length} bytes long; the minimum is {HEADER_BYTES}"))?;
    Ok(Record::Message { channel, log_nanos, data: reader.skip(data_bytes)? })
}

fn locate_chunk(reader: &mut ByteReader<impl Read + Seek>, length: u64) -> Result<Record> {
    let end = reader.position.saturating_add(length);
    let log_nanos = reader.read_u64()?..=reader.read_u64()?;
    let (uncompressed_bytes, crc) = (reader.read_u64()?, reader.read_u32()?);
    let name_bytes = reader.read_u32()?;
    let compression =
        Compression::from_name(&String::from_utf8_lossy(&reader.read_bytes(name_bytes.min(32).into())?))?;
    let compressed_bytes = reader.read_u64()?;
    let data = reader.skip(compressed_bytes.min(reader.remaining()))?;
    let is_complete = data.end - data.start == compressed_bytes;
    if is_complete {
        reader.seek(end.max(data.end))?;
    }
    let header =
        is_complete.then_some(ChunkHeader { uncompressed_bytes, crc: (crc != 0).then_some(crc), log_nanos });
    Ok(Record::Chunk(Chunk { data, compression, header }))
}

pub(super) fn find_summary_start(reader: &mut ByteReader<impl Read + Seek>) -> Result<u64> {
    const FOOTER_BODY_AND_MAGIC_BYTES: u64 = 28;
    reader.seek(reader.length.saturating_sub(FOOTER_BODY_AND_MAGIC_BYTES))?;
    let start = reader.read_u64()?;
    let has_magic = reader.read_array::<20>()?.ends_with(mcap::MAGIC);
    has_magic.then_some(start).ok_or_else(|| invalid!("the file has no footer"))
}
