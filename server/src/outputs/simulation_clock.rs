//! Simulation time for ROS, Foxglove and recordings, derived from the stamps of samples.

use std::collections::HashMap;
use std::sync::Arc;

use lidarscope_formats::ros::StampConverter;
use lidarscope_formats::ros::msg::Time;
use lidarscope_hub::PublishedSample;

/// Sensors deliver slightly out of order, and ROS treats any backward step as a reset and discards its transforms.
const MIN_REWIND_NANOS: u64 = 1_000_000_000;

#[derive(Default)]
pub struct SimulationClock {
    converter: StampConverter,
    /// Sources have unrelated clocks, so `now` follows one: the first in the list that has delivered a sample.
    source_index: Option<usize>,
    /// The sequence epoch and the stamp of the last sample of each of that source's sensors. A new epoch without a
    /// later stamp means that a replay has looped or sought, however short the step back.
    last_samples: HashMap<Arc<str>, (u32, u64)>,
    pub now: Time,
}

impl SimulationClock {
    /// Returns the sample's stamp in ROS's range, or `None` for a sample without a stamp.
    pub fn observe(&mut self, published: &PublishedSample) -> Option<Time> {
        let (sample, source_index) = (&published.sample, published.source.index);
        let stamp = self.converter.convert(Some(sample.header.timestamp_nanos).filter(|nanos| *nanos > 0)?);
        if self.source_index.is_none_or(|followed_index| source_index < followed_index) {
            (self.source_index, self.now) = (Some(source_index), stamp);
        }
        if self.source_index == Some(source_index) && !sample.is_duplicate {
            let last_sample = self
                .last_samples
                .insert(Arc::clone(&sample.header.sensor_id), (sample.sequence_epoch, stamp.nanos));
            let is_rewound = last_sample
                .is_some_and(|(epoch, nanos)| epoch != sample.sequence_epoch && stamp.nanos <= nanos)
                || stamp.nanos + MIN_REWIND_NANOS < self.now.nanos && sample.header.valid;
            if stamp.nanos > self.now.nanos || is_rewound {
                self.now = stamp;
            }
        }
        Some(stamp)
    }
}
