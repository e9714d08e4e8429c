//! Counts the dropped samples of one topic of a third-party recording, from its headers in log order.

use lidarscope_core::gap_detector::{GapAssessment, MessageHeader, SampleTimes, TopicGapDetector};
use lidarscope_core::timeline::LoggedEvent;

use super::cloud_lookup::{HEADER_BYTES, is_empty_cloud};
use crate::recording::{Recording, TopicContent};
use crate::ros::SampleType;
use crate::ros::msg::Header;

/// The number of later messages that are read before one is assessed: enough to find the period despite jitter.
const LOOKAHEAD: usize = 64;

pub(super) struct GapTracker {
    topic_index: usize,
    detector: TopicGapDetector,
    read_count: usize,
    /// The files in which the topic has had messages so far.
    part_indices: Vec<u32>,
    /// One for each assessed message.
    assessments: Vec<GapAssessment>,
    /// The messages that are clouds without points, in order.
    empty_indices: Vec<usize>,
}

/// Returns the header's stamp, or `log_nanos` if it is 0. Many publishers never set the stamp.
pub(super) fn resolve_stamp_nanos(header: &Header, log_nanos: u64) -> u64 {
    if header.stamp.nanos == 0 { log_nanos } else { header.stamp.nanos }
}

impl GapTracker {
    pub fn new(topic_index: usize) -> Self {
        let detector = TopicGapDetector::new(LOOKAHEAD);
        Self {
            topic_index,
            detector,
            read_count: 0,
            part_indices: Vec::new(),
            assessments: Vec::new(),
            empty_indices: Vec::new(),
        }
    }

    pub fn get_assessed_count(&self) -> usize {
        self.assessments.len()
    }

    /// The assessment of message `index`, or on the last assessed message if that is earlier.
    pub fn get_assessment(&self, index: usize) -> GapAssessment {
        self.assessments.get(index).or(self.assessments.last()).copied().unwrap_or_default()
    }

    pub fn is_empty_cloud(&self, index: usize) -> bool {
        self.empty_indices.binary_search(&index).is_ok()
    }

    /// The event that explains why the gap before message `index` is no loss.
    pub fn find_event(&self, index: usize, sensor_id: &str, log_nanos: u64) -> Option<LoggedEvent> {
        let assessment = self.assessments.get(index)?;
        let (event, cause) = match assessment.clock_event {
            _ if assessment.follows_discontinuity => return None,
            clock_event => clock_event?.to_event(),
        };
        let (sensor_id, unix_ms) = (Some(sensor_id.to_owned()), log_nanos as f64 / 1e6);
        Some(LoggedEvent { sensor_id, event, cause: cause.to_owned(), unix_ms })
    }

    /// Assesses the next message, reading as many later headers as that takes.
    pub fn assess_next(&mut self, recording: &mut Recording) {
        let assessment = loop {
            if let Some(assessment) = self.detector.pop_assessment() {
                break Some(assessment);
            }
            match recording.topics[self.topic_index].log_nanos(self.read_count) {
                Some(log_nanos) => self.read_header(recording, log_nanos),
                None => break self.detector.flush_assessment(),
            }
        };
        self.assessments.extend(assessment);
    }

    fn read_header(&mut self, recording: &mut Recording, log_nanos: u64) {
        if let Some(part_index) = recording.get_part_index(self.topic_index, self.read_count)
            && let Err(position) = self.part_indices.binary_search(&part_index)
        {
            self.part_indices.insert(position, part_index);
            if self.read_count > 0 {
                self.detector.mark_discontinuity();
            }
        }
        let header =
            recording.read_message_prefix::<Header>(self.topic_index, self.read_count, HEADER_BYTES).ok();
        self.detector.push_message(header.as_ref().map(|header| MessageHeader {
            frame_id: &header.frame_id,
            sequence: header.seq.0,
            times: SampleTimes {
                stamp_nanos: resolve_stamp_nanos(header, log_nanos),
                arrival_nanos: log_nanos,
            },
        }));
        if recording.topics[self.topic_index].content == TopicContent::Samples(SampleType::PointCloud2)
            && is_empty_cloud(recording, self.topic_index, self.read_count)
        {
            self.empty_indices.push(self.read_count);
        }
        self.read_count += 1;
    }
}
