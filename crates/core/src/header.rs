//! The header of every sample, and the detection of gaps in the sequence numbers that a reader receives.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::seconds_from_nanos;

/// Whether a sample is valid, or the reason that it is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Valid,
    WarmingUp,
    InvalidDeltaTime,
    TeleportDetected,
    Disabled,
    Error,
}

impl Status {
    pub const ALL: [Self; 6] = [
        Self::Valid,
        Self::WarmingUp,
        Self::InvalidDeltaTime,
        Self::TeleportDetected,
        Self::Disabled,
        Self::Error,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Valid => "valid",
            Self::WarmingUp => "warming_up",
            Self::InvalidDeltaTime => "invalid_delta_time",
            Self::TeleportDetected => "teleport_detected",
            Self::Disabled => "disabled",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Header {
    #[cfg_attr(feature = "utoipa", schema(value_type = String))]
    pub sensor_id: Arc<str>,
    #[cfg_attr(feature = "utoipa", schema(value_type = String))]
    pub frame_id: Arc<str>,
    /// Starts at 1 and increases by 1 with every sample, valid or not.
    pub sequence: u64,
    /// Simulation time.
    pub timestamp_seconds: f64,
    /// The same time in exact nanoseconds. It is a string in JSON, because JavaScript would round the number.
    #[serde(with = "exact_nanos")]
    #[cfg_attr(feature = "utoipa", schema(value_type = String))]
    pub timestamp_nanos: u64,
    pub valid: bool,
    pub status: Status,
}

impl Header {
    /// The header of a sensor that has taken no sample yet. The frame id defaults to the sensor id.
    pub fn unsampled(sensor_id: &str, frame_id: Option<&str>) -> Self {
        Self {
            sensor_id: sensor_id.into(),
            frame_id: frame_id.filter(|id| !id.is_empty()).unwrap_or(sensor_id).into(),
            sequence: 0,
            timestamp_seconds: 0.0,
            timestamp_nanos: 0,
            valid: false,
            status: Status::Error,
        }
    }

    /// The header of the sample after this one.
    pub fn next(&self, stamp_nanos: u64, status: Status) -> Self {
        Self {
            sequence: self.sequence + 1,
            timestamp_seconds: seconds_from_nanos(stamp_nanos),
            timestamp_nanos: stamp_nanos,
            valid: status == Status::Valid,
            status,
            ..self.clone()
        }
    }
}

/// Counts the samples of one sensor that one reader received and missed. `received + missed` is the length of
/// the range of sequence numbers observed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SequenceTracker {
    pub received: u64,
    pub missed: u64,
    /// The epoch and the sequence number of the previous sample.
    last: Option<(u32, u64)>,
}

impl SequenceTracker {
    /// Declares that the samples before the next one were never due to this reader.
    pub fn restart(&mut self) {
        self.last = None;
    }

    /// Returns the sequence numbers missed immediately before `sequence`. A change of `sequence_epoch`, as
    /// after a seek, counts none as missed.
    pub fn observe(&mut self, sequence_epoch: u32, sequence: u64) -> Option<RangeInclusive<u64>> {
        let previous = self
            .last
            .replace((sequence_epoch, sequence))
            .filter(|(last_epoch, _)| *last_epoch == sequence_epoch);
        let previous = previous.map(|(_, sequence)| sequence);
        if previous != Some(sequence) {
            self.received += 1;
        }
        let gap = previous?.checked_add(1)?..=sequence.checked_sub(1)?;
        (!gap.is_empty()).then(|| {
            self.missed += gap.end() - gap.start() + 1;
            gap
        })
    }
}

mod exact_nanos {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(nanos: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(nanos)
        } else {
            serializer.serialize_u64(*nanos)
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
        } else {
            u64::deserialize(deserializer)
        }
    }
}
