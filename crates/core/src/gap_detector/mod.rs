//! Counts dropped and repeated samples, and finds clock events.
//!
//! [`GapDetector`] assesses the stamps of one sensor. A poller passes it each reply, and gets the assessment at once.
//! [`TopicGapDetector`] passes it the messages of a topic together with those that follow, and adds the evidence of
//! sequence numbers. No count ever decreases.

mod counted_gaps;
mod detector;
mod period;
mod polling;
mod sequence;
mod span;
mod sustained;
mod sweeps;
mod topic;

pub use detector::{ClockEvent, GapDetector, NewStamp, StampStatus};
pub use period::{AIRSIM_PERIOD_NANOS, PeriodModel};
pub use span::SampleTimes;
pub use topic::{GapAssessment, MessageHeader, TopicGapDetector};
