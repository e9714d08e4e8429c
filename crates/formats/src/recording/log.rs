//! The two topics that native recordings add to the standard ROS messages.
//!
//! Both carry the JSON of [`schema_v1`] in `std_msgs/String`, which any ROS tool can display. Users keep their
//! recordings, so every earlier [`FORMAT_VERSION`] must remain readable.

use std::collections::BTreeMap;

use lidarscope_core::description::SensorDescription;
use lidarscope_core::sample::Sample;
use lidarscope_core::timeline::LoggedEvent;
use serde::Serialize;

use super::schema_v1::{self, LogEntry};
use crate::error::{Result, invalid};
use crate::ros::mapping::TopicMessage;
use crate::ros::msg;

/// Format 2 is format 1 with further optional keys, which a reader must not ignore.
pub const FORMAT_VERSION: u32 = 2;
pub(super) const METADATA_NAME: &str = "lidarscope";
pub(super) const VERSION_KEY: &str = "format_version";

/// Carries a [`LogEntry`] for each sample and each event.
pub const LOG_TOPIC: &str = "/lidarscope/log";
/// Carries a [`schema_v1::Description`] before a sensor's first sample, and whenever it changes.
pub const SENSORS_TOPIC: &str = "/lidarscope/sensors";

/// `get_log_nanos` maps a slice's sequence number to the log time of the PointCloud2 that holds its points.
pub fn build_sample_message(sample: &Sample, get_log_nanos: impl Fn(u64) -> Option<u64>) -> TopicMessage {
    let stored = schema_v1::Sample::from_sample(sample, get_log_nanos);
    build_json_message(LOG_TOPIC, LogEntry::Sample(Box::new(stored)))
}

pub fn build_event_message(event: LoggedEvent) -> TopicMessage {
    build_json_message(LOG_TOPIC, LogEntry::Event(event.into()))
}

pub fn build_description_message(description: &SensorDescription) -> TopicMessage {
    build_json_message(SENSORS_TOPIC, schema_v1::Description::from(description.clone()))
}

fn build_json_message(topic: &str, value: impl Serialize + Send + Sync + 'static) -> TopicMessage {
    TopicMessage::new(topic, move || msg::String {
        data: serde_json::to_string(&value).expect("every key is a string"),
    })
}

/// `metadata` is the values of the record [`METADATA_NAME`].
pub(super) fn check_version(metadata: &BTreeMap<String, String>) -> Result<()> {
    match metadata.get(VERSION_KEY).and_then(|version| version.parse::<u32>().ok()) {
        Some(version) if version > FORMAT_VERSION => Err(invalid!(
            "the recording is in format {version}; this version of lidarscope reads up to format {FORMAT_VERSION}"
        )),
        _ => Ok(()),
    }
}
