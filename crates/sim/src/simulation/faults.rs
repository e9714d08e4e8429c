//! Fault injection, which demonstrates the dashboard's counters.

use lidarscope_core::NANOS_PER_SECOND;
use lidarscope_core::api::simulator::Faults;

use super::error::EditError;
use crate::lidar::LidarConfig;

pub const MAX_STALL_S: f64 = 3600.0;

#[derive(Default)]
pub struct FaultScheduler {
    pub faults: Faults,
    /// The time since the faults were last set.
    elapsed_nanos: u64,
    stall_remaining_nanos: u64,
}

pub struct FrameFaults {
    pub is_rendered: bool,
    pub teleports: bool,
}

/// Returns an error that names the parameter if `value` is outside `low..=high`.
pub fn check_range(name: &str, value: Option<f64>, low: f64, high: f64) -> Result<(), EditError> {
    match value.filter(|value| !(low..=high).contains(value)) {
        Some(value) => {
            Err(EditError::Invalid(format!("{name} is {value}, but must be from {low} to {high}")))
        }
        None => Ok(()),
    }
}

impl FaultScheduler {
    pub fn set(&mut self, faults: Faults) -> Result<(), EditError> {
        check_range("the frame rate in Hz", faults.frame_rate_hz, 0.1, 1000.0)?;
        // Clients time out after 5 s.
        check_range("the link delay in ms", Some(faults.link_delay_ms.into()), 0.0, 4000.0)?;
        check_range("the time between stalls in s", faults.stall_every_s, 1.5, 86_400.0)?;
        check_range("the time between teleports in s", faults.teleport_every_s, 0.1, 86_400.0)?;
        check_range("the casting time in ms", Some(faults.cast_time_ms.into()), 0.0, 1000.0)?;
        (self.faults, self.elapsed_nanos) = (faults, 0);
        Ok(())
    }

    /// Ends a stall, and restarts the periods of the recurring faults.
    pub fn restart(&mut self) {
        (self.elapsed_nanos, self.stall_remaining_nanos) = (0, 0);
    }

    /// Whether the faults that concern lidars apply to `lidar`.
    pub fn is_targeted(&self, lidar: &LidarConfig) -> bool {
        self.faults.lidar.as_ref().is_none_or(|target| *target == lidar.format_id())
    }

    pub fn stall(&mut self, seconds: f64) {
        self.stall_remaining_nanos = self.stall_remaining_nanos.max((seconds * NANOS_PER_SECOND) as u64);
    }

    pub fn tick(&mut self, tick_nanos: u64) -> FrameFaults {
        self.elapsed_nanos += tick_nanos;
        self.stall_remaining_nanos = self.stall_remaining_nanos.saturating_sub(tick_nanos);
        let elapsed_nanos = self.elapsed_nanos;
        let is_interval_due =
            |every_s: f64| elapsed_nanos % ((every_s * NANOS_PER_SECOND) as u64) < tick_nanos;
        if self.faults.stall_every_s.is_some_and(is_interval_due) {
            self.stall(1.0);
        }
        FrameFaults {
            is_rendered: self.stall_remaining_nanos == 0
                && self.faults.frame_rate_hz.is_none_or(|hz| is_interval_due(1.0 / hz)),
            teleports: self.faults.teleport_every_s.is_some_and(is_interval_due),
        }
    }
}
