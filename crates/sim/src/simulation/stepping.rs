//! Advances a paused simulation without waiting for wall time.

use super::engine::Simulation;
use crate::lidar::Lidar;

impl Simulation {
    /// Pauses, and runs ticks until a lidar publishes, `max_nanos` have elapsed, or the vehicles' motion is due to be
    /// read, which is at least every `motion_interval_nanos`. Returns the elapsed time, which is at least one tick.
    pub fn step_to_next_sample(&mut self, motion_interval_nanos: u64, max_nanos: u64) -> u64 {
        self.set_paused(true);
        let (start_nanos, stamps) = (self.run_nanos, self.list_lidar_stamps());
        let end_nanos = start_nanos + self.compute_motion_step_nanos(motion_interval_nanos).min(max_nanos);
        loop {
            self.tick(self.get_tick_nanos());
            if self.published.settings.clock_is_stepped {
                self.advance_casting(u64::MAX);
            }
            if self.run_nanos >= end_nanos || self.list_lidar_stamps() != stamps {
                return self.run_nanos - start_nanos;
            }
        }
    }

    /// Divides the time until the next lidar fires evenly, because the motion is also read at each slice.
    fn compute_motion_step_nanos(&self, max_interval_nanos: u64) -> u64 {
        let delays_nanos = self.list_lidars().map(|lidar| lidar.due_nanos().saturating_sub(self.now_nanos));
        let Some(delay_nanos) = delays_nanos.filter(|nanos| *nanos > 0).min() else {
            return max_interval_nanos;
        };
        let tick_nanos = self.get_tick_nanos();
        let tick_count = delay_nanos.div_ceil(tick_nanos);
        tick_count / (tick_count * tick_nanos).div_ceil(max_interval_nanos) * tick_nanos
    }

    /// Returns the stamp of the latest slice of the lidar `VEHICLE.LIDAR`.
    pub fn get_lidar_stamp_nanos(&self, lidar_id: &str) -> Option<u64> {
        self.list_lidars()
            .find(|lidar| lidar.config.format_id() == lidar_id)
            .map(|lidar| lidar.latest.stamp_nanos)
    }

    fn list_lidar_stamps(&self) -> Vec<u64> {
        self.list_lidars().map(|lidar| lidar.latest.stamp_nanos).collect()
    }

    fn list_lidars(&self) -> impl Iterator<Item = &Lidar> {
        self.vehicles.iter().flat_map(|vehicle| &vehicle.lidars)
    }
}
