//! Converts one source's simulation time to wall time.
//!
//! Arrival times would not do: a cloud arrives later than a pose with the same stamp, so the vehicle's path in `/tf`
//! would step backwards. All sensors share one increasing, piecewise linear function instead, which is extended by
//! each new stamp and slewed towards the arrival times.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use lidarscope_core::NANOS_PER_SECOND;
use lidarscope_core::sample::Sample;

/// A larger difference from the arrival time, as after a pause, is corrected at once.
const MAX_ERROR_NANOS: f64 = 0.5 * NANOS_PER_SECOND;
/// The time constant with which a smaller difference is corrected.
const CORRECTION_NANOS: f64 = 2.0 * NANOS_PER_SECOND;
/// The span of arrivals over which the speed is measured, and over which late samples are interpolated.
const WINDOW_NANOS: u64 = 5_000_000_000;
/// The speed is first measured after this much wall or simulation time, of which a tenth must be wall time.
const MIN_WINDOW_NANOS: u64 = 300_000_000;

#[derive(Clone, Copy)]
struct Knot {
    simulation_nanos: u64,
    wall_nanos: u64,
    arrival_nanos: u64,
}

pub struct WallTimeConverter {
    /// Oldest first. Both times increase strictly.
    knots: VecDeque<Knot>,
    /// Simulated seconds per second.
    speed: f64,
    /// The sequence epoch and the stamp of each sensor's last sample.
    last_samples: HashMap<Arc<str>, (u32, u64)>,
}

impl Default for WallTimeConverter {
    fn default() -> Self {
        Self { knots: VecDeque::new(), speed: 1.0, last_samples: HashMap::new() }
    }
}

impl WallTimeConverter {
    pub fn convert_stamp<L>(&mut self, sample: &Sample<L>) -> u64 {
        let (epoch, simulation_nanos) = (sample.sequence_epoch, sample.header.timestamp_nanos);
        let arrival_nanos = (sample.arrived_unix_ms * 1e6) as u64;
        let last_sample = self.last_samples.get(&sample.header.sensor_id);
        // A seek, a loop or a restart repeats stamps, which must not get their earlier wall times again.
        if last_sample
            .is_some_and(|&(last_epoch, last_nanos)| last_epoch != epoch || last_nanos > simulation_nanos)
        {
            self.last_samples.clear();
            self.restart(simulation_nanos, arrival_nanos);
        }
        self.last_samples.insert(Arc::clone(&sample.header.sensor_id), (epoch, simulation_nanos));
        match self.knots.back().copied() {
            None => self.restart(simulation_nanos, arrival_nanos),
            Some(last) if simulation_nanos > last.simulation_nanos => {
                self.extend(last, simulation_nanos, arrival_nanos)
            }
            Some(_) => {}
        }
        self.interpolate(simulation_nanos)
    }

    /// Returns `None` until the speed has been measured over most of a window.
    pub fn get_speed(&self) -> Option<f64> {
        let (first, last) = (self.knots.front()?, self.knots.back()?);
        (last.arrival_nanos.saturating_sub(first.arrival_nanos) > WINDOW_NANOS / 2).then_some(self.speed)
    }

    fn restart(&mut self, simulation_nanos: u64, arrival_nanos: u64) {
        let wall_nanos =
            self.knots.back().map_or(arrival_nanos, |last| arrival_nanos.max(last.wall_nanos + 1));
        self.knots = [Knot { simulation_nanos, wall_nanos, arrival_nanos }].into();
    }

    fn extend(&mut self, last: Knot, simulation_nanos: u64, arrival_nanos: u64) {
        let step_nanos = (simulation_nanos - last.simulation_nanos) as f64 / self.speed;
        let error_nanos =
            arrival_nanos.checked_signed_diff(last.wall_nanos).unwrap_or_default() as f64 - step_nanos;
        // A slow simulator is behind at every step, so its speed is measured before the first one is taken for a pause.
        let is_pause = error_nanos > MAX_ERROR_NANOS && self.knots.len() > 1;
        if is_pause || step_nanos.min(-error_nanos) > MAX_ERROR_NANOS {
            return self.restart(simulation_nanos, arrival_nanos);
        }
        let gain = if error_nanos > MAX_ERROR_NANOS { 1.0 } else { (step_nanos / CORRECTION_NANOS).min(1.0) };
        let wall_nanos =
            last.wall_nanos + (step_nanos + gain * error_nanos).max(step_nanos / 10.0).ceil() as u64;
        self.knots.push_back(Knot { simulation_nanos, wall_nanos, arrival_nanos });
        while self.knots.get(1).is_some_and(|second| second.arrival_nanos + WINDOW_NANOS < arrival_nanos) {
            self.knots.pop_front();
        }
        let window_nanos = arrival_nanos.saturating_sub(self.knots[0].arrival_nanos);
        let advance_nanos = simulation_nanos - self.knots[0].simulation_nanos;
        if window_nanos.max(advance_nanos) >= MIN_WINDOW_NANOS && window_nanos >= MIN_WINDOW_NANOS / 10 {
            self.speed = advance_nanos as f64 / window_nanos as f64;
        }
    }

    fn interpolate(&self, simulation_nanos: u64) -> u64 {
        let index = self.knots.partition_point(|knot| knot.simulation_nanos < simulation_nanos);
        let after = self.knots[index];
        let speed = index.checked_sub(1).map(|index| self.knots[index]).map_or(self.speed, |before| {
            (after.simulation_nanos - before.simulation_nanos) as f64
                / (after.wall_nanos - before.wall_nanos) as f64
        });
        after.wall_nanos.saturating_sub(((after.simulation_nanos - simulation_nanos) as f64 / speed) as u64)
    }
}

#[cfg(test)]
mod tests {
    use lidarscope_core::header::{Header, Status};
    use lidarscope_core::sample::Reading;
    use rand::prelude::*;

    use super::*;

    const START_UNIX_MS: f64 = 1.8e12;

    /// Returns the wall time in milliseconds since `START_UNIX_MS`.
    fn convert_ms(
        converter: &mut WallTimeConverter,
        id: &str,
        epoch: u32,
        stamp_ms: u64,
        arrival_ms: f64,
    ) -> f64 {
        let sample: Sample = Sample {
            header: Header::unsampled(id, None).next(stamp_ms * 1_000_000, Status::Valid),
            cause: None,
            dropped: 0,
            dropped_by_cause: Default::default(),
            repeats: 0,
            sequence_epoch: epoch,
            is_duplicate: false,
            arrived_unix_ms: START_UNIX_MS + arrival_ms,
            reading: Reading::None,
        };
        converter.convert_stamp(&sample) as f64 / 1e6 - START_UNIX_MS
    }

    #[test]
    fn wall_stamps_keep_the_order_of_simulation_stamps_and_follow_the_wall_clock() {
        for (seed, speed) in [1.0, 1.0, 0.5, 0.05, 4.0].into_iter().enumerate() {
            let mut rng = SmallRng::seed_from_u64(seed as u64);
            let poses = (1..=1000).map(|index| ("odometry", index * 40, 0.0..2.0));
            // The latency is under a period, because one sensor's samples arrive in order.
            let max_latency_ms = 90.0 / f64::max(speed, 1.0);
            let clouds = (1..=390).map(|index| ("lidar", index * 102, 10.0..max_latency_ms));
            // The simulator pauses for 3 s after 20 simulated seconds.
            let to_wall_ms =
                |stamp_ms| stamp_ms as f64 / speed + if stamp_ms > 20_000 { 3000.0 } else { 0.0 };
            let mut arrivals = Vec::from_iter(poses.chain(clouds).map(|(id, stamp_ms, latency_ms)| {
                (to_wall_ms(stamp_ms) + rng.random_range(latency_ms), id, stamp_ms)
            }));
            arrivals.sort_by(|a, b| a.0.total_cmp(&b.0));

            let mut converter = WallTimeConverter::default();
            let mut stamps = Vec::from_iter(arrivals.iter().map(|&(arrival_ms, id, stamp_ms)| {
                (stamp_ms, convert_ms(&mut converter, id, 0, stamp_ms, arrival_ms))
            }));
            stamps.sort_by_key(|(stamp_ms, _)| *stamp_ms);
            for [(stamp_ms, wall_ms), (next_stamp_ms, next_wall_ms)] in stamps.array_windows() {
                assert_eq!(
                    stamp_ms.cmp(next_stamp_ms),
                    wall_ms.total_cmp(next_wall_ms),
                    "speed {speed}, at {stamp_ms} ms"
                );
                let tolerance_ms = if *stamp_ms > 30_000 { 50.0 } else { 600.0 };
                assert!(
                    (wall_ms - to_wall_ms(*stamp_ms)).abs() < tolerance_ms,
                    "speed {speed}, at {stamp_ms} ms"
                );
            }
            assert!((converter.get_speed().unwrap() / speed - 1.0).abs() < 0.05);
        }
    }

    #[test]
    fn stamp_that_a_loop_repeats_gets_a_new_wall_time() {
        let mut converter = WallTimeConverter::default();
        let wall_ms = [0, 1, 2]
            .map(|epoch| convert_ms(&mut converter, "lidar", epoch, 100, f64::from(epoch) * 200.0).round());
        assert_eq!(wall_ms, [0.0, 200.0, 400.0]);
    }
}
