//! The motion that a vehicle reports over RPC. In AirSim it can be older than the clock.

use super::motion::Motion;

/// An assumed 30 Hz for PX4's position messages.
const ESTIMATE_PERIOD_NANOS: u64 = 33_333_333;

#[derive(Clone, Copy)]
pub struct StampedMotion {
    pub motion: Motion,
    pub stamp_nanos: u64,
}

/// The source of `kinematics_estimated` in AirSim.
#[derive(Clone, Copy, PartialEq)]
pub enum StateSource {
    GroundTruth,
    /// The last MAVLink estimate, stamped with the current time.
    HeldEstimate,
    /// The call is not implemented, and returns an identity pose.
    Unimplemented,
    /// The state is stamped before the frame updates the pose.
    PreviousFrame,
}

impl StateSource {
    pub fn for_vehicle_type(vehicle_type: &str) -> Self {
        match vehicle_type {
            "simpleflight" => Self::GroundTruth,
            "px4multirotor" | "arducoptersolo" => Self::HeldEstimate,
            "arducopter" => Self::Unimplemented,
            _ => Self::PreviousFrame,
        }
    }
}

pub struct Telemetry {
    pub source: StateSource,
    /// Whether the vehicle's step waits for an earlier vehicle's lidar, although the clock has already advanced.
    pub is_step_pending: bool,
    latest: StampedMotion,
    previous: StampedMotion,
    estimate: StampedMotion,
}

impl Telemetry {
    pub fn new(source: StateSource, motion: Motion, stamp_nanos: u64) -> Self {
        let frame = StampedMotion { motion, stamp_nanos };
        Self { source, is_step_pending: false, latest: frame, previous: frame, estimate: frame }
    }

    /// Discards the history, after a discontinuity in the pose.
    pub fn restart(&mut self, motion: Motion, stamp_nanos: u64) {
        *self = Self::new(self.source, motion, stamp_nanos);
    }

    pub fn record_frame(&mut self, motion: Motion, stamp_nanos: u64) {
        self.previous = std::mem::replace(&mut self.latest, StampedMotion { motion, stamp_nanos });
        self.is_step_pending = false;
        if stamp_nanos / ESTIMATE_PERIOD_NANOS != self.estimate.stamp_nanos / ESTIMATE_PERIOD_NANOS {
            self.estimate = self.latest;
        }
    }

    /// Returns the motion of the last completed step, with the time at which it was true.
    pub fn get_ground_truth(&self) -> &StampedMotion {
        if self.is_step_pending { &self.previous } else { &self.latest }
    }

    pub fn get_previous_motion(&self) -> &Motion {
        &self.previous.motion
    }

    /// Returns the motion and the stamp of AirSim's state reply. There is no motion if the call is not implemented.
    pub fn get_airsim_state(&self, now_nanos: u64) -> (Option<&Motion>, u64) {
        match self.source {
            StateSource::GroundTruth => (Some(&self.get_ground_truth().motion), now_nanos),
            StateSource::HeldEstimate => (Some(&self.estimate.motion), now_nanos),
            StateSource::Unimplemented => (None, now_nanos),
            StateSource::PreviousFrame => (Some(&self.previous.motion), self.latest.stamp_nanos),
        }
    }
}
