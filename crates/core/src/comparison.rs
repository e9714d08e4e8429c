//! Measures how closely a scan matches the cloud that it was binned from.

use crate::cloud::Cloud;
use crate::lidar::LidarFrame;

/// A beam is a phantom if its end is farther from all of its points than its bin's width plus this margin.
const PHANTOM_MARGIN_M: f32 = 0.1;

/// Statistics of the points in one beam's bin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BeamPoints {
    pub count: u32,
    pub nearest_m: f32,
    pub mean_m: f32,
    pub farthest_m: f32,
    /// The horizontal distance from the beam's end to the closest of the points.
    pub gap_m: f32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comparison {
    pub beams: Vec<Option<BeamPoints>>,
    /// The indices of beams that end away from any point, as a mean of a near and a far wall does.
    pub phantoms: Vec<usize>,
    sorted_gaps_m: Vec<f32>,
}

impl Comparison {
    /// `cloud` is the frame's merged slices. Its points must be exact, because a rounded one can be in another bin.
    pub fn new(frame: &LidarFrame, cloud: &Cloud) -> Self {
        let (scan, scan_from_sensor) = (&frame.scan, frame.scan.sensor_from_scan.inverse());
        let ends_m = Vec::from_fn(scan.ranges.len(), |beam| scan.beam_point_m(beam));
        let mut beams: Vec<Option<BeamPoints>> = vec![None; ends_m.len()];
        frame.visit_beam_points(cloud, |index, beam, range_m| {
            let point_m = scan_from_sensor.apply(cloud.points_m[index].as_dvec3()).as_vec3().truncate();
            let gap_m = ends_m[beam].map_or(f32::INFINITY, |end_m| end_m.truncate().distance(point_m));
            let initial =
                BeamPoints { count: 0, nearest_m: range_m, mean_m: range_m, farthest_m: range_m, gap_m };
            let points = beams[beam].get_or_insert(initial);
            points.count += 1;
            points.nearest_m = points.nearest_m.min(range_m);
            points.mean_m += (range_m - points.mean_m) / points.count as f32;
            points.farthest_m = points.farthest_m.max(range_m);
            points.gap_m = points.gap_m.min(gap_m);
        });

        let is_phantom = |&beam: &usize| {
            ends_m[beam].is_some_and(|end_m| {
                let bin_width_m = end_m.length() * scan.angle_increment.abs() as f32;
                beams[beam].is_none_or(|points| points.gap_m > bin_width_m + PHANTOM_MARGIN_M)
            })
        };
        let phantoms = (0..ends_m.len()).filter(is_phantom).collect();
        let mut sorted_gaps_m: Vec<f32> =
            beams.iter().flatten().map(|points| points.gap_m).filter(|gap_m| gap_m.is_finite()).collect();
        sorted_gaps_m.sort_unstable_by(f32::total_cmp);
        Self { beams, phantoms, sorted_gaps_m }
    }

    /// The quantile of the beams' `gap_m` at `fraction`: 0.5 is the median, and 1 the maximum.
    pub fn gap_quantile_m(&self, fraction: f32) -> Option<f32> {
        let rank = (fraction * self.sorted_gaps_m.len() as f32).ceil() as usize;
        self.sorted_gaps_m.get(rank.max(1) - 1).copied()
    }
}
