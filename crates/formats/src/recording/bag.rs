//! The records of a ROS 1 bag, version 2.0.

use std::io::{Read, Seek};

use super::byte_reader::ByteReader;
use super::chunk::{Chunk, ChunkHeader, Compression};
use super::limits::MAX_PARSED_RECORD_BYTES;
use super::record::{Channel, MessageType, Record, check_name, read_body};
use crate::error::{Result, invalid};
use crate::ros::Encoding;
use crate::ros::fields::Fields;

pub(super) const MAGIC: &[u8] = b"#ROSBAG V2.0\n";

pub(super) const MESSAGE: u8 = 2;
pub(super) const BAG_HEADER: u8 = 3;
pub(super) const INDEX: u8 = 4;
pub(super) const CHUNK: u8 = 5;
pub(super) const CHUNK_INFO: u8 = 6;
pub(super) const CONNECTION: u8 = 7;

pub(super) fn read_record(reader: &mut ByteReader<impl Read + Seek>) -> Result<Record> {
    let header = read_header_bytes(reader)?;
    let header = Fields::parse(&header)?;
    let length = u64::from(reader.read_u32()?);
    let connection = || header.get_array("conn").map(u32::from_le_bytes);
    Ok(match header.get_array("op")? {
        [MESSAGE] => {
            let log_nanos = parse_time_nanos(header.get_array("time")?);
            Record::Message { channel: connection()?, log_nanos, data: reader.skip(length)? }
        }
        [CONNECTION] => {
            let message_type = MessageType::Named(check_name(
                Fields::parse(&read_body(reader, length)?)?.get_text("type")?,
            )?);
            let channel = Channel {
                topic: check_name(header.get_text("topic")?)?,
                message_type,
                encoding: Some(Encoding::Ros1),
            };
            Record::Channel { id: connection()?, channel }
        }
        [CHUNK] => {
            // A writer fills in both lengths when it closes the chunk, so they are zero after a crash.
            let is_complete = (1..=reader.remaining()).contains(&length);
            let uncompressed_bytes = u32::from_le_bytes(header.get_array("size")?).into();
            Record::Chunk(Chunk {
                compression: Compression::from_name(&header.get_text("compression")?)?,
                data: reader.skip(if is_complete { length } else { reader.remaining() })?,
                header: is_complete.then_some(ChunkHeader {
                    uncompressed_bytes,
                    crc: None,
                    log_nanos: 0..=u64::MAX,
                }),
            })
        }
        [INDEX] if length > MAX_PARSED_RECORD_BYTES => {
            reader.skip(length)?;
            Record::Index { channel: connection()?, entries: None }
        }
        [INDEX] => {
            let entry = |bytes: &[u8; 12]| {
                let [seconds, nanoseconds, offset]: [[u8; 4]; 3] = bytemuck::cast(*bytes);
                (parse_time_nanos(bytemuck::cast([seconds, nanoseconds])), u32::from_le_bytes(offset).into())
            };
            let entries = reader.read_bytes(length)?.as_chunks().0.iter().map(entry).collect();
            Record::Index { channel: connection()?, entries: Some(entries) }
        }
        [CHUNK_INFO] => {
            reader.skip(length)?;
            Record::ChunkPosition(u64::from_le_bytes(header.get_array("chunk_pos")?))
        }
        [BAG_HEADER] if header.get_text("encryptor").is_ok_and(|name| !name.ends_with("NoEncryptor")) => {
            return Err(invalid!("the bag is encrypted"));
        }
        _ => reader.skip(length).map(|_| Record::Other)?,
    })
}

pub(super) fn find_summary_start(reader: &mut ByteReader<impl Read + Seek>) -> Result<u64> {
    reader.seek(MAGIC.len() as u64)?;
    Fields::parse(&read_header_bytes(reader)?)?.get_array("index_pos").map(u64::from_le_bytes)
}

fn read_header_bytes(reader: &mut ByteReader<impl Read + Seek>) -> Result<Vec<u8>> {
    const MAX_HEADER_BYTES: u32 = 1 << 20;
    match reader.read_u32()? {
        length @ ..=MAX_HEADER_BYTES => reader.read_bytes(length.into()),
        length => Err(invalid!("a record's header is {length} bytes long; the limit is {MAX_HEADER_BYTES}")),
    }
}

fn parse_time_nanos(time: [u8; 8]) -> u64 {
    let [seconds, nanos] = bytemuck::cast::<_, [[u8; 4]; 2]>(time).map(u32::from_le_bytes);
    u64::from(seconds) * 1_000_000_000 + u64::from(nanos)
}
