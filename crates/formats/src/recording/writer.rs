//! Writes samples and events as an MCAP file in the ROS 2 profile.

use std::collections::{BTreeMap, HashMap};
use std::io::{Seek, Write};

use lidarscope_core::description::SensorDescription;
use lidarscope_core::sample::Sample;
use lidarscope_core::timeline::LoggedEvent;
use mcap::records::{MessageHeader, Metadata};

use super::log;
use crate::error::Result;
use crate::ros::mapping::{CloudTopics, Mapping, TfRoot, TopicMessage};
use crate::ros::{Encoding, StampConverter, msg};

/// The QoS with which `ros2 bag read_next` retains a message for late subscribers: reliable, transient local.
const LATCHED_QOS: &str = "- history: 1\n  depth: 1\n  reliability: 1\n  durability: 1\n  \
    deadline: {sec: 0, nsec: 0}\n  lifespan: {sec: 0, nsec: 0}\n  liveliness: 1\n  \
    liveliness_lease_duration: {sec: 0, nsec: 0}\n  avoid_ros_namespace_conventions: false\n";

/// The maximum chunk size. Each chunk's index entry stays in memory until the file is closed. At typical
/// rates a flush ends a chunk earlier.
const CHUNK_BYTES: u64 = 4 << 20;

/// Chunks are not compressed: zstd saves only a twelfth on unquantised floats, and would slow every seek.
pub struct RecordingWriter<W: Write + Seek> {
    mcap: mcap::Writer<W>,
    mapping: Mapping,
    stamp_converter: StampConverter,
    recorded_offset_nanos: Option<u64>,
    channels: HashMap<String, u16>,
    sensors: HashMap<String, SensorState>,
    log_nanos: u64,
}

#[derive(Default)]
struct SensorState {
    description: Option<SensorDescription>,
    sequence_epoch: u32,
    /// The log time of each slice of the latest revolution, by sequence number.
    slice_log_nanos: HashMap<u64, u64>,
}

impl<W: Write + Seek> RecordingWriter<W> {
    pub fn new(file: W) -> Result<Self> {
        let options = mcap::WriteOptions::new()
            .profile("ros2")
            .compression(None)
            .calculate_data_section_crc(false)
            .chunk_size(Some(CHUNK_BYTES));
        let mut writer = Self {
            mcap: options.library(concat!("lidarscope ", env!("CARGO_PKG_VERSION"))).create(file)?,
            mapping: Mapping::new(CloudTopics::Omitted, TfRoot::Map, HashMap::new()),
            stamp_converter: StampConverter::default(),
            recorded_offset_nanos: None,
            channels: HashMap::new(),
            sensors: HashMap::new(),
            log_nanos: 0,
        };
        writer.write_metadata(log::METADATA_NAME, log::VERSION_KEY, log::FORMAT_VERSION.into())?;
        Ok(writer)
    }

    pub fn attach(&mut self, name: &str, media_type: &str, text: &str) -> Result<()> {
        let (name, media_type, data) = (name.to_owned(), media_type.to_owned(), text.as_bytes().into());
        let attachment =
            mcap::Attachment { log_time: self.log_nanos, create_time: 0, name, media_type, data };
        Ok(self.mcap.attach(&attachment)?)
    }

    /// Returns the sample's log time. The log entry is written last, so a file that contains it contains the
    /// whole sample.
    pub fn write_sample(&mut self, sensor: &SensorDescription, sample: &Sample) -> Result<u64> {
        let mut state = self.sensors.remove(&sensor.id).unwrap_or_default();
        if std::mem::replace(&mut state.sequence_epoch, sample.sequence_epoch) != sample.sequence_epoch {
            state.slice_log_nanos.clear();
        }
        let sequence = sample.header.sequence;
        self.advance_log_time(sample.arrived_unix_ms);
        if state.description.as_ref() != Some(sensor) {
            self.write_message(&log::build_description_message(sensor), sequence)?;
            state.description = Some(sensor.clone());
        }
        if let Some(frame) = sample.lidar() {
            let stored = std::mem::take(&mut state.slice_log_nanos);
            for slice in frame.revolution.slices() {
                if !stored.contains_key(&slice.sequence) {
                    self.log_nanos += 1;
                    let stamp = self.stamp_converter.convert(slice.stamp_nanos);
                    self.write_message(
                        &self.mapping.map_slice(sensor, sample, slice, stamp),
                        slice.sequence,
                    )?;
                }
                state
                    .slice_log_nanos
                    .insert(slice.sequence, *stored.get(&slice.sequence).unwrap_or(&self.log_nanos));
            }
        }
        // A sample that failed before the first reply has stamp 0, which must not determine the stamp offset.
        if sample.header.timestamp_nanos > 0 {
            let stamp = self.stamp_converter.convert(sample.header.timestamp_nanos);
            for message in self.mapping.map_sample(sensor, sample, stamp) {
                self.write_message(&message, sequence)?;
            }
        }
        let entry =
            log::build_sample_message(sample, |sequence| state.slice_log_nanos.get(&sequence).copied());
        self.write_message(&entry, sequence)?;
        self.sensors.insert(sensor.id.clone(), state);
        if let Some(offset_nanos) = self.stamp_converter.offset_nanos()
            && self.recorded_offset_nanos.replace(offset_nanos) != Some(offset_nanos)
        {
            self.write_metadata("lidarscope.clock", "stamp_offset_nanos", offset_nanos)?;
        }
        Ok(self.log_nanos)
    }

    /// Writes `/clock` for the simulation time `stamp_nanos`, at the current log time.
    pub fn write_clock(&mut self, stamp_nanos: u64) -> Result<()> {
        let clock = self.stamp_converter.convert(stamp_nanos);
        self.write_message(&TopicMessage::new("/clock", move || msg::Clock { clock }), 0)
    }

    pub fn write_event(&mut self, event: LoggedEvent) -> Result<()> {
        self.advance_log_time(event.unix_ms);
        self.write_message(&log::build_event_message(event), 0)
    }

    /// Ends the current chunk and writes it to the operating system, so that it survives a crash of this
    /// process.
    pub fn flush(&mut self) -> Result<()> {
        Ok(self.mcap.flush()?)
    }

    /// Writes the summary section and flushes the file.
    pub fn finish(mut self) -> Result<W> {
        self.mcap.finish()?;
        let mut file = self.mcap.into_inner();
        file.flush()?;
        Ok(file)
    }

    /// Returns the file without finishing it, for use after a write error.
    pub fn into_inner(self) -> W {
        self.mcap.into_inner()
    }

    /// Advances the log time to `unix_ms`. Log times strictly increase, so that each identifies one sample.
    fn advance_log_time(&mut self, unix_ms: f64) {
        self.log_nanos = ((unix_ms * 1e6) as u64).max(self.log_nanos + 1);
    }

    fn write_metadata(&mut self, name: &str, key: &str, value: u64) -> Result<()> {
        let metadata = BTreeMap::from([(key.to_owned(), value.to_string())]);
        Ok(self.mcap.write_metadata(&Metadata { name: name.to_owned(), metadata })?)
    }

    fn write_message(&mut self, message: &TopicMessage, sequence: u64) -> Result<()> {
        let header = MessageHeader {
            channel_id: self.get_or_add_channel(message)?,
            sequence: sequence as u32,
            log_time: self.log_nanos,
            publish_time: self.log_nanos,
        };
        Ok(self.mcap.write_to_known_channel(&header, &message.encode(Encoding::Cdr))?)
    }

    fn get_or_add_channel(&mut self, message: &TopicMessage) -> Result<u16> {
        if let Some(&channel) = self.channels.get(&message.topic) {
            return Ok(channel);
        }
        let (type_name, definition) =
            (message.spec.format_type_name(Encoding::Cdr), message.spec.format_definition(Encoding::Cdr));
        let schema = self.mcap.add_schema(&type_name, "ros2msg", definition.as_bytes())?;
        let profiles = if message.latched { LATCHED_QOS } else { "" };
        let metadata = BTreeMap::from([("offered_qos_profiles".to_owned(), profiles.to_owned())]);
        let channel = self.mcap.add_channel(schema, &message.topic, "cdr", &metadata)?;
        self.channels.insert(message.topic.clone(), channel);
        Ok(channel)
    }
}
