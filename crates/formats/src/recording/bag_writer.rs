//! Writes an indexed, uncompressed ROS 1 bag, version 2.0.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Seek, Write};

use super::bag::{BAG_HEADER, CHUNK, CHUNK_INFO, CONNECTION, INDEX, MAGIC, MESSAGE};
use crate::ros::Encoding;
use crate::ros::fields::Fields;
use crate::ros::mapping::TopicMessage;
use crate::ros::msg::Time;

/// A chunk ends with the message that takes it past this size, as in `rosbag record`.
const CHUNK_BYTES: usize = 768 << 10;
/// The bag header's fields and padding have this size in total, so that it can be rewritten.
const BAG_HEADER_BYTES: usize = 4096;
const INDEX_VERSION: [u8; 4] = 1_u32.to_le_bytes();

pub struct BagWriter<W: Write + Seek> {
    file: W,
    connection_ids: HashMap<String, u32>,
    /// The two kinds of record that follow the last chunk.
    connection_records: Vec<u8>,
    chunk_info_records: Vec<u8>,
    chunk_count: u32,
    chunk: Vec<u8>,
    /// The time in nanoseconds and the offset of each message in `chunk`, by connection id.
    chunk_index: BTreeMap<u32, Vec<(u64, u32)>>,
}

impl<W: Write + Seek> BagWriter<W> {
    pub fn new(file: W) -> io::Result<Self> {
        let mut writer = Self {
            file,
            connection_ids: HashMap::new(),
            connection_records: Vec::new(),
            chunk_info_records: Vec::new(),
            chunk_count: 0,
            chunk: Vec::new(),
            chunk_index: BTreeMap::new(),
        };
        writer.write_bag_header(0)?;
        Ok(writer)
    }

    pub fn write_message(&mut self, message: &TopicMessage, time: Time) -> io::Result<()> {
        let id = self.get_or_add_connection(message)?;
        self.chunk_index.entry(id).or_default().push((time.nanos, self.chunk.len() as u32));
        let fields: [(_, &[u8]); _] = [("conn", &id.to_le_bytes()), ("time", &encode_time(time.nanos))];
        write_record(&mut self.chunk, MESSAGE, &fields, &message.encode(Encoding::Ros1))?;
        if self.chunk.len() > CHUNK_BYTES { self.write_chunk() } else { Ok(()) }
    }

    /// Writes the index and flushes the file.
    pub fn finish(mut self) -> io::Result<()> {
        self.write_chunk()?;
        let index_position = self.file.stream_position()?;
        self.file.write_all(&self.connection_records)?;
        self.file.write_all(&self.chunk_info_records)?;
        self.file.rewind()?;
        self.write_bag_header(index_position)?;
        self.file.flush()
    }

    fn write_bag_header(&mut self, index_position: u64) -> io::Result<()> {
        let fields: [(_, &[u8]); _] = [
            ("index_pos", &index_position.to_le_bytes()),
            ("conn_count", &(self.connection_ids.len() as u32).to_le_bytes()),
            ("chunk_count", &self.chunk_count.to_le_bytes()),
        ];
        let padding = vec![b' '; BAG_HEADER_BYTES - encode_header(BAG_HEADER, &fields).len()];
        self.file.write_all(MAGIC)?;
        write_record(&mut self.file, BAG_HEADER, &fields, &padding)
    }

    fn get_or_add_connection(&mut self, message: &TopicMessage) -> io::Result<u32> {
        if let Some(&id) = self.connection_ids.get(&message.topic) {
            return Ok(id);
        }
        let id = self.connection_ids.len() as u32;
        self.connection_ids.insert(message.topic.clone(), id);
        let description = Fields::encode(&[
            ("topic", message.topic.clone()),
            ("type", message.spec.format_type_name(Encoding::Ros1)),
            ("md5sum", message.spec.compute_md5sum()),
            ("message_definition", message.spec.format_definition(Encoding::Ros1)),
            ("latching", u8::from(message.latched).to_string()),
        ]);
        let fields: [(_, &[u8]); _] = [("conn", &id.to_le_bytes()), ("topic", message.topic.as_bytes())];
        write_record(&mut self.chunk, CONNECTION, &fields, &description)?;
        write_record(&mut self.connection_records, CONNECTION, &fields, &description)?;
        Ok(id)
    }

    fn write_chunk(&mut self) -> io::Result<()> {
        let times_nanos = || self.chunk_index.values().flatten().map(|&(nanos, _)| nanos);
        let Some((start_nanos, end_nanos)) = times_nanos().min().zip(times_nanos().max()) else {
            return Ok(());
        };
        let chunk_position = self.file.stream_position()?;
        let fields: [(_, &[u8]); _] =
            [("compression", b"none"), ("size", &(self.chunk.len() as u32).to_le_bytes())];
        write_record(&mut self.file, CHUNK, &fields, &self.chunk)?;
        self.chunk.clear();
        self.chunk_count += 1;

        let connection_count = self.chunk_index.len() as u32;
        let mut message_counts = Vec::new();
        for (id, mut entries) in std::mem::take(&mut self.chunk_index) {
            entries.sort_unstable();
            let (id, count) = (id.to_le_bytes(), (entries.len() as u32).to_le_bytes());
            let encode_entry =
                |(nanos, offset): (u64, u32)| encode_time(nanos).into_iter().chain(offset.to_le_bytes());
            let data = Vec::from_iter(entries.into_iter().flat_map(encode_entry));
            write_record(
                &mut self.file,
                INDEX,
                &[("ver", &INDEX_VERSION), ("conn", &id), ("count", &count)],
                &data,
            )?;
            message_counts.extend([id, count]);
        }
        let fields: [(_, &[u8]); _] = [
            ("ver", &INDEX_VERSION),
            ("chunk_pos", &chunk_position.to_le_bytes()),
            ("start_time", &encode_time(start_nanos)),
            ("end_time", &encode_time(end_nanos)),
            ("count", &connection_count.to_le_bytes()),
        ];
        write_record(&mut self.chunk_info_records, CHUNK_INFO, &fields, message_counts.as_flattened())
    }
}

fn encode_header(operation: u8, fields: &[(&str, &[u8])]) -> Vec<u8> {
    [Fields::encode(&[("op", [operation])]), Fields::encode(fields)].concat()
}

fn write_record(
    output: &mut impl Write,
    operation: u8,
    fields: &[(&str, &[u8])],
    data: &[u8],
) -> io::Result<()> {
    for part in [&encode_header(operation, fields), data] {
        output.write_all(&u32::try_from(part.len()).map_err(io::Error::other)?.to_le_bytes())?;
        output.write_all(part)?;
    }
    Ok(())
}

fn encode_time(nanos: u64) -> [u8; 8] {
    bytemuck::cast([nanos / 1_000_000_000, nanos % 1_000_000_000].map(|part| (part as u32).to_le_bytes()))
}
