//! Subsamples the points while the camera moves, to keep the frame time within a budget.

use std::collections::VecDeque;

/// The target frame time while the camera moves.
const BUDGET_MS: f64 = 60.0;

/// The lower limit of the point budget, which any renderer can draw in time.
const MIN_POINT_BUDGET: f64 = 150_000.0;

/// The time after its last movement at which the camera counts as stationary.
pub const CAMERA_IDLE_MS: f64 = 300.0;

const FPS_WINDOW_MS: f64 = 2000.0;

#[derive(Default)]
pub struct FrameBudget {
    /// An exponential moving average over recent frames.
    ms_per_point: f64,
    last_move_ms: Option<f64>,
    /// The selected lidar's displayed sequence number, and when each recent sample was first drawn.
    sequence: Option<u64>,
    draw_times_ms: VecDeque<f64>,
}

impl FrameBudget {
    pub fn record_camera_move(&mut self, now_ms: f64) {
        self.last_move_ms = Some(now_ms);
    }

    /// Returns the subsampling stride for `point_count` points. It is odd, so that it does not alias with the
    /// rings.
    pub fn compute_stride(&self, point_count: usize, now_ms: f64) -> usize {
        let is_moving = self.last_move_ms.is_some_and(|last_move_ms| now_ms - last_move_ms < CAMERA_IDLE_MS);
        let point_budget = (BUDGET_MS / self.ms_per_point).max(MIN_POINT_BUDGET);
        if is_moving && point_count as f64 > point_budget {
            (point_count as f64 / point_budget).ceil() as usize | 1
        } else {
            1
        }
    }

    /// Updates the cost estimate. The GPU is asynchronous, so `duration_ms` is the time until the next animation
    /// frame.
    pub fn record_frame(&mut self, point_count: usize, duration_ms: f64) {
        // The duration is at least the display's refresh period, so it overestimates the cost of a small cloud.
        if point_count as f64 > MIN_POINT_BUDGET / 3.0 {
            self.ms_per_point += (duration_ms / point_count as f64 - self.ms_per_point) / 3.0;
        }
    }

    pub fn record_sequence(&mut self, sequence: Option<u64>, now_ms: f64) {
        if std::mem::replace(&mut self.sequence, sequence) != sequence {
            self.draw_times_ms.push_back(now_ms);
        }
    }

    pub fn compute_fps(&mut self, now_ms: f64) -> f64 {
        while self.draw_times_ms.pop_front_if(|drawn_ms| now_ms - *drawn_ms > FPS_WINDOW_MS).is_some() {}
        match (self.draw_times_ms.front(), self.draw_times_ms.back()) {
            (Some(first_ms), Some(last_ms)) if last_ms > first_ms => {
                (self.draw_times_ms.len() - 1) as f64 * 1e3 / (last_ms - first_ms)
            }
            _ => 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_moving_budget(point_count: usize, duration_ms: f64) -> FrameBudget {
        let mut budget = FrameBudget::default();
        (0..50).for_each(|_| budget.record_frame(point_count, duration_ms));
        budget.record_camera_move(0.0);
        budget
    }

    #[test]
    fn the_stride_is_odd_and_applies_only_while_the_camera_moves() {
        // At 200 ms per million points, 300,000 points fit in the budget.
        let budget = build_moving_budget(1_000_000, 200.0);
        assert_eq!([250_000, 800_000, 1_000_000].map(|count| budget.compute_stride(count, 100.0)), [1, 3, 5]);
        assert_eq!(budget.compute_stride(1_000_000, CAMERA_IDLE_MS), 1);
    }

    #[test]
    fn small_clouds_are_neither_subsampled_nor_measured() {
        assert_eq!(build_moving_budget(150_000, 5000.0).compute_stride(150_000, 0.0), 1);
        assert_eq!(build_moving_budget(100, 16.7).compute_stride(5_000_000, 0.0), 1);
    }

    #[test]
    fn the_frame_rate_counts_distinct_recent_samples() {
        let mut budget = FrameBudget::default();
        (0..=20_u32)
            .for_each(|frame| budget.record_sequence(Some((frame / 2).into()), f64::from(frame) * 50.0));
        assert_eq!(budget.compute_fps(1000.0), 10.0);
        assert_eq!(budget.compute_fps(4000.0), 0.0);
    }
}
