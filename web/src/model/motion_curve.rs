//! The SVG paths of a speed or acceleration plot.

use std::collections::VecDeque;
use std::fmt::Write;

use glam::DVec2;

use crate::model::numeric::round_up_125;
use crate::model::store::MOTION_HISTORY_MS;

const PLOT_SIZE: DVec2 = DVec2::new(1000.0, 200.0);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MotionCurve {
    /// The path through the valid samples.
    pub line: String,
    /// A path with a dot for each invalid sample.
    pub invalid: String,
    pub latest: Option<f64>,
    /// The value at the top of the plot.
    pub max_value: f64,
}

impl MotionCurve {
    /// `motion` holds the arrival time and value of each sample. The plot's right edge is `now_ms`.
    pub fn new(motion: &VecDeque<(f64, Option<f64>)>, now_ms: f64) -> Self {
        let max_value = round_up_125(motion.iter().filter_map(|(_, value)| *value).fold(1.0, f64::max));
        let project = |unix_ms: f64, value: f64| {
            DVec2::new(1.0 - (now_ms - unix_ms) / MOTION_HISTORY_MS, 1.0 - value / max_value) * PLOT_SIZE
        };
        // An invalid sample has no value, so it starts a new subpath.
        let (mut line, mut path_command) = (String::new(), 'M');
        for &(unix_ms, value) in motion {
            if let Some(position) = value.map(|value| project(unix_ms, value).round().as_ivec2()) {
                let _ = write!(line, "{path_command}{} {}", position.x, position.y);
            }
            path_command = if value.is_some() { 'L' } else { 'M' };
        }
        let invalid =
            motion.iter().filter(|(_, value)| value.is_none()).map(|&(unix_ms, _)| project(unix_ms, 0.0));
        Self {
            line,
            invalid: invalid
                .map(|position| format!("M{} {}h0", position.x as i32, position.y as i32))
                .collect(),
            latest: motion.back().and_then(|(_, value)| *value),
            max_value,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_invalid_sample_splits_the_line_and_gets_a_dot() {
        let motion = [(0.0, Some(0.0)), (7500.0, Some(4.0)), (15_000.0, None), (30_000.0, Some(2.5))];
        let expected = MotionCurve {
            line: "M0 200L250 40M1000 100".to_owned(),
            invalid: "M500 200h0".to_owned(),
            latest: Some(2.5),
            max_value: 5.0,
        };
        assert_eq!(MotionCurve::new(&motion.into(), 30_000.0), expected);
    }
}
