//! Fires the lidars that are due, and models the time that AirSim takes to cast their rays.

use super::engine::Simulation;
use crate::vehicle::{StateSource, Vehicle};

impl Simulation {
    /// `is_rendered` is false if a fault skips this frame for the targeted lidars.
    pub(super) fn fire_lidars(&mut self, is_rendered: bool) {
        let (now_nanos, cast_nanos) = (self.now_nanos, self.get_cast_nanos());
        let is_clock_stepped = self.published.settings.clock_is_stepped;
        let mut scene = None;
        for (vehicle_index, lidar_index) in self.list_due_lidars() {
            let is_targeted =
                self.faults.is_targeted(&self.vehicles[vehicle_index].lidars[lidar_index].config);
            let takes_time = is_targeted && cast_nanos > 0;
            // Lidars cast in turn. On a wall clock, each one fires when the previous one has finished.
            let is_waiting = takes_time && !is_clock_stepped && self.casting_remaining_nanos > 0;
            if is_waiting || (is_targeted && !is_rendered) {
                continue;
            }
            let scene = scene.get_or_insert_with(|| self.capture_scene());
            let has_vehicle_timing = self.faults.faults.vehicle_timing;
            let Vehicle { lidars, motion, telemetry, .. } = &mut self.vehicles[vehicle_index];
            let is_frame_old = has_vehicle_timing && telemetry.source == StateSource::PreviousFrame;
            let motion = if is_frame_old { telemetry.get_previous_motion() } else { motion };
            lidars[lidar_index].fire(now_nanos, &motion.world_from_body, scene);
            if takes_time {
                self.casting_remaining_nanos += cast_nanos;
            } else {
                lidars[lidar_index].finish_casting(now_nanos);
            }
            if has_vehicle_timing && is_clock_stepped {
                for later in &mut self.vehicles[vehicle_index + 1..] {
                    later.telemetry.is_step_pending = true;
                }
            }
        }
    }

    /// Spends up to `available_nanos` on the rays being cast, and publishes their slices if that completes them.
    /// Returns the time spent.
    pub(super) fn advance_casting(&mut self, available_nanos: u64) -> u64 {
        let spent_nanos = available_nanos.min(self.casting_remaining_nanos);
        self.casting_remaining_nanos -= spent_nanos;
        if spent_nanos > 0 && self.casting_remaining_nanos == 0 {
            for vehicle in &mut self.vehicles {
                vehicle.telemetry.is_step_pending = false;
                vehicle.lidars.iter_mut().for_each(|lidar| lidar.finish_casting(self.now_nanos));
            }
        }
        spent_nanos
    }

    /// The casting time is wall time, so ClockSpeed scales it.
    fn get_cast_nanos(&self) -> u64 {
        (f64::from(self.faults.faults.cast_time_ms) * 1e6 * self.clock_speed()).round() as u64
    }

    /// Returns the vehicle index and the lidar index of each due lidar. The longest overdue is first, so that a
    /// long casting time starves none.
    fn list_due_lidars(&self) -> Vec<(usize, usize)> {
        let mut indices = Vec::new();
        for (vehicle_index, vehicle) in self.vehicles.iter().enumerate() {
            let due = vehicle.lidars.iter().enumerate().filter(|(_, lidar)| lidar.is_due(self.now_nanos));
            indices.extend(due.map(|(lidar_index, _)| (vehicle_index, lidar_index)));
        }
        indices.sort_by_key(|&(vehicle, lidar)| self.vehicles[vehicle].lidars[lidar].due_nanos());
        indices
    }
}
