//! Schedules a lidar's RPC calls.
//!
//! Every call transfers the whole cloud, and a slice is replaced after one period, so the best time for a call is
//! just after a new slice appears. Each call is made slightly earlier in the period than the last, until one returns
//! a repeat; the retry then measures the sensor's phase.

use std::collections::VecDeque;

/// The advance of each call, in periods. About one in six then needs a retry.
const PHASE_ADVANCE: f64 = 0.02;

/// The retry interval doubles from the first value to the maximum, which still cannot skip a slice.
const FIRST_RETRY_PERIODS: f64 = 0.125;
const MAX_RETRY_PERIODS: f64 = 0.5;

/// A simulator below this fraction of its ClockSpeed has no stable phase. It is polled at a fixed interval of this
/// many periods, which is the lowest load that still cannot skip a slice.
const LAG_FACTOR: f64 = 0.8;

/// The interval between calls until the speed is known.
const PROBE_INTERVAL_S: f64 = 0.004;

const MAX_INTERVALS: usize = 8;
const MIN_INTERVALS: usize = 3;

/// The interval between two samples, in simulated time and in wall time.
#[derive(Clone, Copy, Debug)]
struct SampleInterval {
    simulated_s: f64,
    wall_s: f64,
}

impl SampleInterval {
    fn speed(self) -> f64 {
        self.simulated_s / self.wall_s
    }
}

/// Estimates simulated seconds per second, with an upward bias: too high costs a call, and too low a sample.
#[derive(Debug)]
pub struct SpeedEstimator {
    configured: f64,
    /// Newest first.
    intervals: VecDeque<SampleInterval>,
    /// The speed over `intervals`, once there are `MIN_INTERVALS`.
    measured: Option<f64>,
    last_sample_s: Option<f64>,
}

impl SpeedEstimator {
    pub fn new(configured: f64) -> Self {
        Self { configured, intervals: VecDeque::new(), measured: None, last_sample_s: None }
    }

    pub fn observe(&mut self, now_s: f64, gap_s: Option<f64>) {
        let wall_s =
            self.last_sample_s.replace(now_s).map(|last_s| now_s - last_s).filter(|&wall_s| wall_s > 0.0);
        if let Some((simulated_s, wall_s)) = gap_s.zip(wall_s) {
            self.intervals.truncate(MAX_INTERVALS - 1);
            self.intervals.push_front(SampleInterval { simulated_s, wall_s });
            self.measured = self.measure_speed();
        }
    }

    /// Excludes the interval until the next sample from the estimate, as after a pause.
    pub fn skip_interval(&mut self) {
        self.last_sample_s = None;
    }

    /// A simulator that lags behind its ClockSpeed may recover at any time, so up to twice the measured speed is assumed.
    pub fn estimate_speed(&self) -> Option<f64> {
        self.measured.map(|measured| measured.max(self.configured.min(2.0 * measured)))
    }

    fn is_lagging(&self) -> bool {
        self.measured.is_some_and(|measured| measured < LAG_FACTOR * self.configured)
    }

    fn clear(&mut self) {
        self.intervals.clear();
        self.measured = None;
    }

    fn measure_speed(&self) -> Option<f64> {
        let mut speeds: Vec<f64> = self.intervals.iter().map(|interval| interval.speed()).collect();
        speeds.sort_by(f64::total_cmp);
        let median = *speeds.get(speeds.len() / 2).filter(|_| speeds.len() >= MIN_INTERVALS)?;
        // A stall of the simulator does not predict its future speed.
        let typical = self.intervals.iter().filter(|interval| interval.speed() > median / 2.0);
        Some(
            typical.clone().map(|interval| interval.simulated_s).sum::<f64>()
                / typical.map(|interval| interval.wall_s).sum::<f64>(),
        )
    }
}

#[derive(Debug)]
pub struct PollScheduler {
    speed: SpeedEstimator,
    /// The estimated time at which the latest sample appeared.
    phase_s: Option<f64>,
    /// The times of the first and the last call since then that returned a repeat.
    repeat_times_s: Option<[f64; 2]>,
}

impl PollScheduler {
    pub fn new(configured_speed: f64) -> Self {
        Self { speed: SpeedEstimator::new(configured_speed), phase_s: None, repeat_times_s: None }
    }

    /// Resets the phase estimate and keeps the clock-speed estimate.
    pub fn reset_phase(&mut self) {
        self.speed.skip_interval();
        (self.phase_s, self.repeat_times_s) = (None, None);
    }

    /// Returns the time of the next call, after one at `now_s` that returned a stamp `gap_s` later than the last.
    pub fn schedule_after_sample(&mut self, now_s: f64, gap_s: Option<f64>, period_s: f64) -> f64 {
        let repeat_times_s = self.repeat_times_s.take();
        self.speed.observe(now_s, gap_s);
        let has_skipped_sample =
            repeat_times_s.is_none() && gap_s.is_some_and(|gap_s| gap_s > 1.5 * period_s);
        if has_skipped_sample {
            // The simulator may have sped up, so its speed is measured again.
            self.speed.clear();
        }
        let speed = self.speed.estimate_speed();
        let phase_s = speed.and_then(|speed| match repeat_times_s {
            Some([_, last_s]) => Some(last_s + FIRST_RETRY_PERIODS * period_s / speed),
            None => Some(self.phase_s? + (gap_s? - PHASE_ADVANCE * period_s) / speed),
        });
        self.phase_s = phase_s.map(|phase_s| phase_s.min(now_s));
        match self.phase_s.zip(speed) {
            _ if self.speed.is_lagging() => now_s + LAG_FACTOR * self.to_wall_period_s(period_s),
            Some((phase_s, speed)) => phase_s + (1.0 - PHASE_ADVANCE) * period_s / speed,
            None => now_s + self.get_probe_interval_s(period_s),
        }
    }

    /// Returns the time of the next call, after one at `now_s` that returned a repeat.
    pub fn schedule_after_repeat(&mut self, now_s: f64, period_s: f64) -> f64 {
        let first_s = self.repeat_times_s.map_or(now_s, |[first_s, _]| first_s);
        self.repeat_times_s = Some([first_s, now_s]);
        let wall_period_s = self.to_wall_period_s(period_s);
        if self.speed.is_lagging() {
            return now_s + LAG_FACTOR * wall_period_s;
        }
        let retry_s = match self.speed.estimate_speed() {
            Some(_) => FIRST_RETRY_PERIODS * wall_period_s + (now_s - first_s),
            None => self.get_probe_interval_s(period_s) + FIRST_RETRY_PERIODS * (now_s - first_s),
        };
        now_s + retry_s.min(MAX_RETRY_PERIODS * wall_period_s)
    }

    pub fn to_wall_period_s(&self, period_s: f64) -> f64 {
        period_s / self.speed.estimate_speed().unwrap_or(self.speed.configured)
    }

    fn get_probe_interval_s(&self, period_s: f64) -> f64 {
        PROBE_INTERVAL_S.min(MAX_RETRY_PERIODS * self.to_wall_period_s(period_s))
    }
}
