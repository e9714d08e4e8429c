//! Finds the PointCloud2 that holds a slice of a native recording.

use lidarscope_core::names::to_ros_namespace;

use crate::recording::{Recording, TopicContent, schema_v1};
use crate::ros::{SampleType, msg};

/// In a copy, as `ros2 bag record` makes one, each message has its own delay, up to about this much.
pub(super) const MAX_COPY_JITTER_NANOS: u64 = 100_000_000;

/// The number of messages on each side of the expected log time that are searched in a copy.
const SEARCH_RADIUS: usize = 16;

/// The prefix of a message that is read for its header, large enough for any frame id.
pub(super) const HEADER_BYTES: u64 = 1024;

/// Returns the topic index and the message index. `log_shift_nanos` is added, wrapping, to the stored log time.
///
/// Log times are unique within one file, so the topic's name does not matter. Merged files can repeat a log time, and
/// then the default topic of `sensor_id` is preferred.
pub(super) fn find_cloud_message(
    recording: &mut Recording,
    sensor_id: &str,
    slice: &schema_v1::Slice,
    log_shift_nanos: u64,
) -> Option<(usize, usize)> {
    let (log_nanos, default_name) = (slice.log_nanos?, format!("{}/points", to_ros_namespace(sensor_id)));
    let mut topics = Vec::from_iter(recording.find_topics(TopicContent::Samples(SampleType::PointCloud2)));
    topics.sort_by_key(|&topic| recording.topics[topic].name != default_name);
    let exact_match = topics.iter().find_map(|&topic| {
        let index = recording.topics[topic].count_until(log_nanos).checked_sub(1)?;
        (recording.topics[topic].log_nanos(index) == Some(log_nanos)).then_some((topic, index))
    });
    exact_match.or_else(|| {
        // Another lidar may have a cloud with the same stamp, so only the default topic is safe.
        let topic = topics.into_iter().find(|&topic| recording.topics[topic].name == default_name)?;
        find_by_stamp(recording, topic, slice.stamp_nanos, log_nanos.wrapping_add(log_shift_nanos))
            .map(|index| (topic, index))
    })
}

/// Whether a PointCloud2 message has no points. Only its start is read.
pub(super) fn is_empty_cloud(recording: &mut Recording, topic: usize, index: usize) -> bool {
    let size = recording.read_message_prefix::<msg::PointCloud2Size>(topic, index, HEADER_BYTES);
    size.is_ok_and(|size| size.height == 0 || size.width == 0)
}

/// Returns the LaserScan that was recorded with the cloud message `index` of `cloud_topic`.
pub(super) fn read_recorded_scan(
    recording: &mut Recording,
    cloud_topic: usize,
    index: usize,
    stamp_nanos: u64,
) -> Option<msg::LaserScan> {
    let name = format!("{}/scan", recording.topics[cloud_topic].name.strip_suffix("/points")?);
    let topic = recording.topics.iter().position(|topic| topic.name == name)?;
    let index =
        find_by_stamp(recording, topic, stamp_nanos, recording.topics[cloud_topic].log_nanos(index)?)?;
    recording.read_message(topic, index).ok()
}

/// Returns the message with `stamp_nanos` that was logged nearest to `log_nanos`.
fn find_by_stamp(recording: &mut Recording, topic: usize, stamp_nanos: u64, log_nanos: u64) -> Option<usize> {
    let nearest_index = recording.topics[topic].count_until(log_nanos);
    let mut indices =
        Vec::from_iter(nearest_index.saturating_sub(SEARCH_RADIUS)..nearest_index + SEARCH_RADIUS);
    indices.retain(|&index| recording.topics[topic].log_nanos(index).is_some());
    indices.sort_by_key(|&index| {
        recording.topics[topic].log_nanos(index).map(|nanos| nanos.abs_diff(log_nanos))
    });
    indices.into_iter().find(|&index| {
        let header = recording.read_message_prefix::<msg::Header>(topic, index, HEADER_BYTES);
        // A stamp that ROS cannot hold was reduced by many whole seconds.
        let offset_nanos = header.ok().and_then(|header| stamp_nanos.checked_sub(header.stamp.nanos));
        offset_nanos
            .is_some_and(|nanos| nanos == 0 || nanos % 1_000_000_000 == 0 && nanos > msg::Time::MAX_NANOS / 4)
    })
}
