//! Replays a third-party recording, in which each cloud, scan, odometry and IMU topic is a sensor.

use lidarscope_core::info::SensorKind;
use lidarscope_core::report::SampleSummary;
use lidarscope_core::sample::Sample;

use super::clouds::Axes;
use super::gap_tracker;
use super::item::{ReplayItem, UnbinnedFrame, create_sample, emit_error_sample};
use super::reader::{GapScanProgress, HISTORY_NANOS, ReplayReader, ScannedItem};
use super::sensor_ids::SensorIds;
use super::tf_reader::TfReader;
use super::topic_sensor::TopicSensor;
use crate::error::{Result, invalid};
use crate::recording::{Recording, Topic, TopicContent};
use crate::ros::{SampleType, msg};

/// Reading a sample takes time in proportion to the number of sensors.
const MAX_SENSOR_TOPICS: usize = 1024;

/// Limits the history that a seek restores for a sensor above 100 Hz.
const MAX_HISTORY_SAMPLES: usize = 30_000;

pub(super) struct RosTopicReader {
    recording: Recording,
    sensors: Vec<TopicSensor>,
    tf_reader: TfReader,
    /// They are emitted with the descriptions.
    warnings: Vec<String>,
    has_emitted_descriptions: bool,
    /// Whether a sample was read beyond the gap scan, so that its dropped count may be too low.
    is_ahead_of_gap_scan: bool,
}

fn derive_sensor_id(topic: &str) -> String {
    topic.trim_start_matches('/').replace('/', ".")
}

/// Returns the index and the type of each topic that is a sensor, in order of precedence for ids.
fn list_sensor_topics(topics: &[Topic]) -> Vec<(usize, SampleType)> {
    let mut sensor_topics = Vec::new();
    for (topic_index, topic) in topics.iter().enumerate() {
        if let TopicContent::Samples(sample_type) = topic.content {
            sensor_topics.push((topic_index, sample_type));
        }
    }
    // A dot is not valid in a ROS name, so `/a/b` gets the id `a.b` in preference to `/a.b`.
    sensor_topics.sort_by_key(|&(topic_index, sample_type)| {
        (sample_type.sensor_kind() != SensorKind::Lidar, topics[topic_index].name.contains('.'), sample_type)
    });
    sensor_topics
}

fn describe_missing_lidar(topics: &[Topic]) -> String {
    let topics = Vec::from_iter(topics.iter().map(|topic| format!("{} ({})", topic.name, topic.type_name)));
    let topics = if topics.is_empty() { "none".to_owned() } else { topics.join(", ") };
    format!(
        "no topic has the type PointCloud2, PointCloud, LaserScan or Livox's CustomMsg; the topics are: {topics}"
    )
}

impl RosTopicReader {
    pub fn new(mut recording: Recording, axes: Axes, ids: &mut SensorIds) -> Result<Self> {
        let (sensor_topics, mut warnings) = (list_sensor_topics(&recording.topics), Vec::new());
        match sensor_topics.first() {
            None => return Err(invalid!("{}", describe_missing_lidar(&recording.topics))),
            Some(_) if sensor_topics.len() > MAX_SENSOR_TOPICS => {
                let count = sensor_topics.len();
                return Err(invalid!(
                    "the recording has {count} sensor topics; the limit is {MAX_SENSOR_TOPICS}"
                ));
            }
            Some((_, sample_type)) if sample_type.sensor_kind() == SensorKind::Lidar => {}
            Some(_) => warnings.push(describe_missing_lidar(&recording.topics)),
        }
        let mut tf_reader = TfReader::new(&mut recording);
        let create_sensor = |(topic_index, sample_type): (usize, SampleType)| {
            let id = ids.allocate(&derive_sensor_id(&recording.topics[topic_index].name));
            let mut sensor = TopicSensor::new(id, topic_index, sample_type, axes);
            warnings.extend(sensor.probe(&mut recording, &mut tf_reader));
            sensor
        };
        let sensors = sensor_topics.into_iter().map(create_sensor).collect();
        Ok(Self {
            recording,
            sensors,
            tf_reader,
            warnings,
            has_emitted_descriptions: false,
            is_ahead_of_gap_scan: false,
        })
    }

    fn get_topic(&self, sensor_index: usize) -> &Topic {
        &self.recording.topics[self.sensors[sensor_index].topic_index]
    }

    fn build_sample(
        &self,
        sensor_index: usize,
        index: usize,
        header: Option<&msg::Header>,
    ) -> Box<Sample<UnbinnedFrame>> {
        let TopicSensor { description, gap_tracker, .. } = &self.sensors[sensor_index];
        let (assessment, log_nanos) = (
            gap_tracker.get_assessment(index),
            self.get_topic(sensor_index).log_nanos(index).unwrap_or_default(),
        );
        let stamp_nanos = header
            .map_or(assessment.stamp_nanos, |header| gap_tracker::resolve_stamp_nanos(header, log_nanos));
        let frame_id = header.map(|header| header.frame_id.as_str());
        let mut sample = create_sample(&description.id, frame_id, index, stamp_nanos, log_nanos);
        (sample.dropped, sample.dropped_by_cause) =
            (assessment.dropped_by_cause.get_total(), assessment.dropped_by_cause);
        sample
    }

    fn find_gap_event(&self, sensor_index: usize, index: usize) -> Option<ReplayItem> {
        let TopicSensor { description, gap_tracker, .. } = &self.sensors[sensor_index];
        gap_tracker
            .find_event(index, &description.id, self.get_topic(sensor_index).log_nanos(index)?)
            .map(ReplayItem::Event)
    }

    fn read_sample(&mut self, sensor_index: usize, items: &mut Vec<ReplayItem>) {
        let index = self.sensors[sensor_index].next_index;
        self.sensors[sensor_index].next_index += 1;
        let TopicSensor { topic_index, sample_type, .. } = self.sensors[sensor_index];
        let decoded = self.recording.read_sample(topic_index, index, sample_type);
        let header = decoded.as_ref().ok().map(|decoded| &decoded.header);
        let gap_tracker = &mut self.sensors[sensor_index].gap_tracker;
        self.is_ahead_of_gap_scan |= index > gap_tracker.get_assessed_count();
        if index == gap_tracker.get_assessed_count() {
            gap_tracker.assess_next(&mut self.recording);
        }
        items.extend(self.find_gap_event(sensor_index, index));
        let mut sample = self.build_sample(sensor_index, index, header);
        let message = match decoded {
            Ok(message) => message,
            Err(cause) => return emit_error_sample(sample, cause.to_string(), items),
        };
        let (reading, problem) = self.sensors[sensor_index].build_reading(
            &mut self.recording,
            &mut self.tf_reader,
            index,
            &sample.header,
            message,
        );
        sample.reading = reading;
        let TopicSensor { description, health_reason, .. } = &mut self.sensors[sensor_index];
        let reason = problem.as_ref().map(|problem| problem.reason);
        if std::mem::replace(health_reason, reason) != reason {
            items.push(ReplayItem::Health { sensor_id: description.id.clone(), reason });
        }
        items.extend(problem.map(|problem| ReplayItem::Warning(problem.warning)));
        items.push(ReplayItem::Sample(sample));
    }

    fn emit_descriptions(&mut self, items: &mut Vec<ReplayItem>) {
        if !std::mem::replace(&mut self.has_emitted_descriptions, true) {
            items.extend(self.warnings.drain(..).map(ReplayItem::Warning));
            items.extend(
                self.sensors.iter().map(|sensor| ReplayItem::Sensor(sensor.description.clone().into())),
            );
        }
    }

    /// Returns the earliest log time among the sensors' messages at `get_message_index`, and the index of that
    /// sensor.
    fn find_earliest(&self, get_message_index: impl Fn(&TopicSensor) -> usize) -> Option<(u64, usize)> {
        let sensors = self.sensors.iter().enumerate();
        sensors
            .filter_map(|(index, sensor)| {
                Some((self.get_topic(index).log_nanos(get_message_index(sensor))?, index))
            })
            .min()
    }
}

impl ReplayReader for RosTopicReader {
    fn frame_times_nanos(&self) -> Vec<u64> {
        let lidars = self.sensors.iter().filter(|sensor| sensor.description.kind == SensorKind::Lidar);
        lidars.flat_map(|sensor| self.recording.topics[sensor.topic_index].log_times_nanos()).collect()
    }

    fn span_nanos(&self) -> [u64; 2] {
        let times_nanos =
            || (0..self.sensors.len()).flat_map(|index| self.get_topic(index).log_times_nanos());
        [times_nanos().min(), times_nanos().max()].map(Option::unwrap_or_default)
    }

    fn next_time_nanos(&self) -> Option<u64> {
        self.find_earliest(|sensor| sensor.next_index).map(|(nanos, _)| nanos)
    }

    fn read_next(&mut self, items: &mut Vec<ReplayItem>) {
        self.emit_descriptions(items);
        if let Some((_, sensor_index)) = self.find_earliest(|sensor| sensor.next_index) {
            self.read_sample(sensor_index, items);
        }
    }

    fn seek(&mut self, log_nanos: u64, items: &mut Vec<ReplayItem>) {
        self.emit_descriptions(items);
        self.is_ahead_of_gap_scan = false;
        let mut current = Vec::new();
        for sensor_index in 0..self.sensors.len() {
            let topic = self.get_topic(sensor_index);
            let (first, end) =
                (topic.count_until(log_nanos.saturating_sub(HISTORY_NANOS)), topic.count_until(log_nanos));
            let latest = end.saturating_sub(1);
            current.extend(topic.log_nanos(latest).filter(|_| end > 0).map(|nanos| (nanos, sensor_index)));
            let history = first.max(latest.saturating_sub(MAX_HISTORY_SAMPLES))
                ..latest.min(self.sensors[sensor_index].gap_tracker.get_assessed_count());
            for index in history {
                items.extend(self.find_gap_event(sensor_index, index));
                items.push(ReplayItem::HistorySample(self.build_sample(sensor_index, index, None)));
            }
            self.sensors[sensor_index].next_index = latest;
        }
        // Sort by time, because transforms are read forwards.
        current.sort_unstable();
        current.into_iter().for_each(|(_, sensor_index)| self.read_sample(sensor_index, items));
    }

    fn advance_gap_scan(&mut self, report: &mut dyn FnMut(ScannedItem)) -> GapScanProgress {
        if self.is_ahead_of_gap_scan
            && self.sensors.iter().all(|sensor| sensor.gap_tracker.get_assessed_count() >= sensor.next_index)
        {
            self.is_ahead_of_gap_scan = false;
            return GapScanProgress::CaughtUp;
        }
        let Some((_, sensor_index)) = self.find_earliest(|sensor| sensor.scanned_count) else {
            return GapScanProgress::Done;
        };
        let TopicSensor { gap_tracker, scanned_count, .. } = &mut self.sensors[sensor_index];
        let index = std::mem::replace(scanned_count, *scanned_count + 1);
        if index == gap_tracker.get_assessed_count() {
            gap_tracker.assess_next(&mut self.recording);
        }
        let is_empty = gap_tracker.is_empty_cloud(index);
        if let Some(ReplayItem::Event(event)) = self.find_gap_event(sensor_index, index) {
            report(ScannedItem::Event(event));
        }
        let sample = self.build_sample(sensor_index, index, None).map_lidar(|_| ());
        report(ScannedItem::Sample(SampleSummary { sample, is_empty }));
        let assessed_count: usize = self.sensors.iter().map(|sensor| sensor.scanned_count).sum();
        let message_count: u64 =
            (0..self.sensors.len()).map(|sensor_index| self.get_topic(sensor_index).message_count).sum();
        GapScanProgress::Running(assessed_count as f64 / message_count as f64)
    }
}
