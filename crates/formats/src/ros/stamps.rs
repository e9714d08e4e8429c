//! Converts simulation time to the range of ROS's 32-bit seconds.

use super::msg::Time;

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// AirSim stamps cars and PX4 vehicles with Unix time multiplied by ClockSpeed, which overflows ROS time
/// above a ClockSpeed of about 1.2. One offset of whole seconds is subtracted from all such stamps. Other
/// stamps are unchanged.
#[derive(Clone, Debug, Default)]
pub struct StampConverter {
    /// In order of first use. Each source has its own clock, and a simulator may restart with another.
    offsets_nanos: Vec<u64>,
}

impl StampConverter {
    /// The value that the first shifted stamp maps to, decades from both ends of the range.
    const SHIFTED_START_NANOS: u64 = 1_000_000_000 * NANOS_PER_SECOND;
    /// A first stamp within 31 simulated days of the limit is shifted, so that later stamps do not overflow.
    const HEADROOM_NANOS: u64 = 31 * 86_400 * NANOS_PER_SECOND;

    /// Applies the first offset that fits `stamp_nanos`, and adds an offset if none does.
    pub fn convert(&mut self, stamp_nanos: u64) -> Time {
        let mut shifted = self.offsets_nanos.iter().filter_map(|offset| stamp_nanos.checked_sub(*offset));
        if let Some(nanos) = shifted.find(|nanos| *nanos <= Time::MAX_NANOS) {
            return Time { nanos };
        }
        let offset_nanos = match stamp_nanos > Time::MAX_NANOS - Self::HEADROOM_NANOS {
            true => (stamp_nanos - Self::SHIFTED_START_NANOS) / NANOS_PER_SECOND * NANOS_PER_SECOND,
            false => 0,
        };
        self.offsets_nanos.push(offset_nanos);
        Time { nanos: stamp_nanos - offset_nanos }
    }

    /// The newest offset, or `None` before the first stamp.
    pub fn offset_nanos(&self) -> Option<u64> {
        self.offsets_nanos.last().copied()
    }
}
