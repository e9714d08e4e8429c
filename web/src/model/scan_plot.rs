//! The data and the scale of the scan's 2D plots.

use std::f64::consts::TAU;

use lidarscope_core::scan::Scan;

use crate::model::numeric::{compute_quantiles, round_up_125};

/// The maximum number of dots in a plot. More would overlap.
pub const MAX_DOTS: usize = 1500;

/// Returns the angle and range of the beam at `index`, if it has a valid range.
pub fn get_polar_beam(scan: &Scan, index: usize) -> Option<(f64, f64)> {
    scan.beam_point_m(index).map(|_| (scan.beam_angle_rad(index), scan.ranges[index].into()))
}

pub fn get_polar_beams(scan: &Scan) -> impl Iterator<Item = (f64, f64)> {
    (0..scan.ranges.len())
        .step_by(scan.ranges.len() / MAX_DOTS + 1)
        .filter_map(|index| get_polar_beam(scan, index))
}

/// Returns the plots' maximum range, which is rounded. It keeps `previous_m` while 95% of the ranges fit in it and
/// use at least 60% of it.
pub fn compute_max_range_m(scan: &Scan, previous_m: Option<f64>) -> f64 {
    let ranges_m = get_polar_beams(scan).map(|(_, range_m)| range_m);
    let Some([required_m]) = compute_quantiles(ranges_m, [0.95]) else { return previous_m.unwrap_or(10.0) };
    let step_m = round_up_125(required_m / 10.0);
    let rounded_m = ((required_m * 1.02 / step_m / 2.0).ceil() * step_m * 2.0).max(0.1);
    previous_m
        .filter(|&previous_m| (0.6 * previous_m..=previous_m).contains(&required_m))
        .unwrap_or(rounded_m)
}

/// Returns the index of the beam nearest to `angle_rad`, or `None` outside the scan's angles.
pub fn find_beam_at_angle(scan: &Scan, angle_rad: f64) -> Option<usize> {
    let offset_rad = (angle_rad - scan.angle_min + scan.angle_increment / 2.0).rem_euclid(TAU);
    Some((offset_rad / scan.angle_increment) as usize).filter(|&index| index < scan.ranges.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::test_data::build_scan;

    #[test]
    fn only_beams_with_a_valid_range_are_plotted() {
        let scan = build_scan(&[1.0, f32::NAN, 3.0, f32::INFINITY]);
        assert_eq!(Vec::from_iter(get_polar_beams(&scan)), [(0.0, 1.0), (TAU / 2.0, 3.0)]);
        assert!(get_polar_beams(&build_scan(&[1.0; 10_000])).count() <= MAX_DOTS);
    }

    #[test]
    fn the_maximum_range_has_hysteresis() {
        let compute = |range_m, previous_m| compute_max_range_m(&build_scan(&[range_m]), previous_m);
        assert_eq!(compute(7.0, None), 8.0);
        assert_eq!([5.0, 4.5, 9.0].map(|range_m| compute(range_m, Some(8.0))), [8.0, 5.0, 10.0]);
        assert_eq!(compute(f32::NAN, Some(8.0)), 8.0);
    }

    #[test]
    fn an_angle_selects_the_nearest_beam_modulo_360_degrees() {
        let scan = build_scan(&[1.0; 3]);
        let beams = [-44.0, 46.0, -170.0, 270.0]
            .map(|angle_deg: f64| find_beam_at_angle(&scan, angle_deg.to_radians()));
        assert_eq!(beams, [Some(0), Some(1), Some(2), None]);
    }
}
