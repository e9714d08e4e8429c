//! Counts the dropped samples of a topic, which may carry several sensors and publishers, in any order.

use std::collections::VecDeque;

use super::detector::{ClockEvent, GapDetector};
use super::period::PeriodModel;
use super::sequence::SequenceCounter;
use super::span::SampleTimes;
use crate::dropped::{DropCause, DroppedByCause};

/// Far more than any robot has on one topic. Further frame ids are counted with the last one.
const MAX_SENSORS: usize = 64;

/// The lookahead grows with the number of sensors, up to this many.
const MAX_LOOKAHEAD_SENSORS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct MessageHeader<'a> {
    pub frame_id: &'a str,
    /// The publisher's sequence number, if the format has one.
    pub sequence: Option<u32>,
    pub times: SampleTimes,
}

/// The state of a topic after one message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GapAssessment {
    /// The message's own stamp, or the previous one if it is corrupt.
    pub stamp_nanos: u64,
    /// Cumulative.
    pub dropped_by_cause: DroppedByCause,
    /// Of the message's sensor. 0 if unknown.
    pub period_nanos: u64,
    pub clock_event: Option<ClockEvent>,
    /// Whether [`TopicGapDetector::mark_discontinuity`] preceded the message.
    pub follows_discontinuity: bool,
}

struct FrameSensor {
    frame_id: String,
    detector: GapDetector,
    upcoming: VecDeque<SampleTimes>,
}

#[derive(Clone, Copy)]
struct PendingMessage {
    /// The index of the sensor, and the stamp. `None` for a corrupt message.
    origin: Option<(usize, u64)>,
    has_sequence: bool,
    follows_discontinuity: bool,
}

/// Gives each message its assessment ofce `lookahead` later messages have arrived.
pub struct TopicGapDetector {
    lookahead: usize,
    sensors: Vec<FrameSensor>,
    pending: VecDeque<PendingMessage>,
    has_discontinuity: bool,
    upcoming_sequences: VecDeque<u32>,
    sequence_counter: SequenceCounter,
    last_pushed_sequence: Option<u32>,
    /// Whether the sequence numbers have ever changed. Many publishers leave them at 0.
    is_numbered: bool,
    /// Whether sequence numbers were skipped without a gap in the stamps, which then prove no loss either.
    are_stamps_contradicted: bool,
    /// The corrupt messages since the last intact one. Each has used a sequence number.
    corrupt_count: u64,
    assessment: GapAssessment,
}

impl TopicGapDetector {
    pub fn new(lookahead: usize) -> Self {
        Self {
            lookahead,
            sensors: Vec::new(),
            pending: VecDeque::new(),
            has_discontinuity: false,
            upcoming_sequences: VecDeque::new(),
            sequence_counter: SequenceCounter::default(),
            last_pushed_sequence: None,
            is_numbered: false,
            are_stamps_contradicted: false,
            corrupt_count: 0,
            assessment: GapAssessment::default(),
        }
    }

    /// Excludes the gap before the next pushed message from drop counting, as between two files.
    pub fn mark_discontinuity(&mut self) {
        self.has_discontinuity = true;
    }

    /// `header` is `None` for a corrupt message, which counts as received but has no stamp.
    pub fn push_message(&mut self, header: Option<MessageHeader>) {
        let origin = header.map(|header| {
            let index = self.find_or_add_sensor(header.frame_id);
            self.sensors[index].upcoming.push_back(header.times);
            (index, header.times.stamp_nanos)
        });
        let sequence = header.and_then(|header| header.sequence);
        if let Some(sequence) = sequence {
            self.is_numbered |=
                self.last_pushed_sequence.replace(sequence).is_some_and(|last| last != sequence);
            self.upcoming_sequences.push_back(sequence);
        }
        let follows_discontinuity = std::mem::take(&mut self.has_discontinuity);
        self.pending.push_back(PendingMessage {
            origin,
            has_sequence: sequence.is_some(),
            follows_discontinuity,
        });
    }

    /// Returns the assessment of the oldest message that has none, if enough later ones have been pushed.
    pub fn pop_assessment(&mut self) -> Option<GapAssessment> {
        let lookahead = self.lookahead * self.sensors.len().clamp(1, MAX_LOOKAHEAD_SENSORS);
        (self.pending.len() > lookahead).then(|| self.flush_assessment()).flatten()
    }

    /// Like [`Self::pop_assessment`], for when no further message will come.
    pub fn flush_assessment(&mut self) -> Option<GapAssessment> {
        let PendingMessage { origin, has_sequence, follows_discontinuity } = self.pending.pop_front()?;
        self.assessment = GapAssessment { clock_event: None, follows_discontinuity, ..self.assessment };
        if follows_discontinuity {
            self.sequence_counter = SequenceCounter::default();
        }
        if follows_discontinuity || origin.is_none() {
            self.sensors.iter_mut().for_each(|sensor| sensor.detector.mark_discontinuity());
        }
        let Some((index, stamp_nanos)) = origin else {
            self.corrupt_count += 1;
            return Some(self.assessment);
        };
        let skipped_count = has_sequence.then(|| self.count_skipped_sequences(index)).flatten();
        let is_numbered = has_sequence && self.is_numbered;
        let has_one_sender = self.sensors.len() == 1 && self.sequence_counter.has_one_publisher();
        let FrameSensor { detector, upcoming, .. } = &mut self.sensors[index];
        let new_stamp = detector.observe_message(upcoming.make_contiguous());
        upcoming.pop_front();

        self.assessment.dropped_by_cause += match skipped_count {
            _ if !is_numbered => DroppedByCause::from_cause(DropCause::Unknown, new_stamp.dropped),
            None => DroppedByCause::default(),
            Some(transport) => {
                self.are_stamps_contradicted |=
                    new_stamp.gap_nanos.is_some() && transport > new_stamp.dropped;
                let are_stamps_usable = has_one_sender && !self.are_stamps_contradicted;
                let source = if are_stamps_usable { new_stamp.dropped.saturating_sub(transport) } else { 0 };
                DroppedByCause { source, transport, unknown: 0 }
            }
        };
        let period_nanos = detector.period_nanos().unwrap_or(0);
        self.assessment = GapAssessment {
            stamp_nanos,
            period_nanos,
            clock_event: new_stamp.clock_event,
            ..self.assessment
        };
        Some(self.assessment)
    }

    fn count_skipped_sequences(&mut self, sensor_index: usize) -> Option<u64> {
        let skipped_count =
            self.sequence_counter.observe(self.upcoming_sequences.make_contiguous(), sensor_index);
        self.upcoming_sequences.pop_front();
        let corrupt_count = std::mem::take(&mut self.corrupt_count);
        skipped_count.map(|count| count.saturating_sub(corrupt_count))
    }

    fn find_or_add_sensor(&mut self, frame_id: &str) -> usize {
        let existing = self.sensors.iter().position(|sensor| sensor.frame_id == frame_id);
        if existing.is_none() && self.sensors.len() < MAX_SENSORS {
            self.sensors.push(FrameSensor {
                frame_id: frame_id.to_owned(),
                detector: GapDetector::new(PeriodModel::Measured, None),
                upcoming: VecDeque::new(),
            });
        }
        existing.unwrap_or(self.sensors.len() - 1)
    }
}
