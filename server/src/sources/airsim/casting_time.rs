//! Estimates how long a lidar casts rays, which is how much older its pose is than its stamp.
//!
//! On a clock that follows wall time, the simulation stands still while rays are cast, and the sweep is stamped
//! afterwards. Cosys does not report the pose of a sweep, so it has to be looked up at the start of the casting.

use std::collections::VecDeque;

/// Several seconds of observations, so that some poll falls within the casting.
const POSE_WINDOW_LENGTH: usize = 128;
const SWEEP_WINDOW_LENGTH: usize = 32;

#[derive(Default)]
pub struct CastingTimeEstimator {
    /// For each recent pose: the times of its request and of its reply, minus its stamp.
    pose_ages_s: VecDeque<[f64; 2]>,
    /// For each recent sweep: its stamp minus that of the last pose before it.
    sweep_delays_s: VecDeque<f64>,
}

impl CastingTimeEstimator {
    /// All three times are in simulated seconds. The first two may have any common origin.
    pub fn observe_pose(&mut self, request_s: f64, reply_s: f64, stamp_s: f64) {
        self.pose_ages_s.truncate(POSE_WINDOW_LENGTH - 1);
        self.pose_ages_s.push_front([request_s - stamp_s, reply_s - stamp_s]);
    }

    pub fn observe_sweep(&mut self, delay_since_last_pose_s: f64) {
        self.sweep_delays_s.truncate(SWEEP_WINDOW_LENGTH - 1);
        self.sweep_delays_s.push_front(delay_since_last_pose_s);
    }

    /// No pose is stamped during the casting, so the shortest delay of a sweep is an upper bound. It is used only as
    /// far as some pose was provably stale for as long, since it also results from poses that were not polled.
    pub fn estimate_casting_s(&self) -> f64 {
        let freshest_s =
            self.pose_ages_s.iter().map(|[_, at_reply_s]| *at_reply_s).fold(f64::INFINITY, f64::min);
        let stale_s =
            self.pose_ages_s.iter().map(|[at_request_s, _]| at_request_s - freshest_s).fold(0.0, f64::max);
        self.sweep_delays_s.iter().copied().reduce(f64::min).map_or(0.0, |delay_s| delay_s.min(stale_s))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Polls every `interval_s` for 4 s. A sweep is stamped every 0.1 s, after casting for `casting_s`.
    fn estimate_casting_s(casting_s: f64, interval_s: f64) -> f64 {
        let (mut estimator, mut last_stamp_s, mut next_sweep_s) = (CastingTimeEstimator::default(), 0.0, 0.1);
        for now_s in (0..100).map(|index| 0.015 + f64::from(index) * interval_s) {
            if now_s >= next_sweep_s {
                estimator.observe_sweep(next_sweep_s - last_stamp_s);
                next_sweep_s += 0.1;
            }
            last_stamp_s = now_s.min(next_sweep_s - casting_s);
            estimator.observe_pose(now_s, now_s + 0.0002, last_stamp_s);
        }
        estimator.estimate_casting_s()
    }

    #[test]
    fn casting_time_is_found_within_3_ms() {
        for casting_s in [0.01, 0.03] {
            assert!((estimate_casting_s(casting_s, 0.0403) - casting_s).abs() < 0.003);
        }
    }

    #[test]
    fn polls_in_phase_with_the_sweeps_are_not_mistaken_for_casting() {
        assert_eq!(estimate_casting_s(0.0, 0.04), 0.0);
    }
}
