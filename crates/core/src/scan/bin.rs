//! The binning kernel.
//!
//! Points are processed in blocks. Branch-free passes, which the compiler vectorises, compute each point's
//! slot and range. A final pass scatters them into the beams.

use glam::{DMat3, Vec3};
use multiversion::multiversion;

use super::free_beams::{RayCoverage, SensorMotion};
use super::laser_scan::{Rejected, Scan};
use super::layout::ScanLayout;
use super::reduce::{Extreme, Hit, Mean, Reducer};
use super::settings::{Distance, Reduce};
use super::swept_azimuths::SweptAzimuths;
use crate::cloud::{Cloud, is_miss};
use crate::frames::Transform;

const BLOCK_LEN: usize = 256;

/// The number of accumulators per beam. Neighbouring points often share a beam, and separate accumulators
/// break the dependency between consecutive updates.
const LANE_COUNT: usize = 4;

/// Exceeds the rounding error of a bearing, so that a point exactly on an edge falls in the bin that starts
/// there.
const EDGE_BIAS_DEG: f32 = 1e-4;

/// Why a point was rejected. If several reasons apply, the last in this list is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Angle,
    Range,
    Height,
    Invalid,
}

const REASONS: [Reason; 4] = [Reason::Angle, Reason::Range, Reason::Height, Reason::Invalid];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PointClass {
    Beam { beam: usize, range_m: f32 },
    Rejected(Reason),
}

impl ScanLayout {
    /// Bins `cloud`, whose rays covered the fraction `coverage` of a rotation. `period_s` is the sample period.
    pub fn bin(&self, cloud: &Cloud, coverage: f64, period_s: f64) -> Scan {
        let (azimuths, motion) = (&SweptAzimuths::FieldOfView, SensorMotion::default());
        self.bin_with_coverage(cloud, RayCoverage { fraction: coverage, azimuths, period_s, motion })
    }

    /// Bins `cloud`, whose points are in the sensor's frame.
    pub fn bin_with_coverage(&self, cloud: &Cloud, coverage: RayCoverage) -> Scan {
        let (beams, mut rejected) = match self.reduce {
            Reduce::Min => self.reduce_beams::<Extreme<0>>(cloud),
            Reduce::Max => self.reduce_beams::<Extreme<{ u32::MAX }>>(cloud),
            Reduce::Mean => self.reduce_beams::<Mean>(cloud),
        };
        rejected.invalid += cloud.misses;
        let mut ranges = Vec::from_iter(beams.iter().map(|hit| hit.map_or(f32::NAN, |hit| hit.range_m)));
        self.mark_free_beams(&mut ranges, &cloud.points_m, coverage);
        let intensities = beams.iter().map(|hit| hit.map_or(0.0, |hit| hit.intensity));
        Scan {
            angle_min: self.first_beam_deg.to_radians(),
            angle_max: self.beam_deg(self.beams - 1).to_radians(),
            angle_increment: self.step_deg.to_radians(),
            time_increment: 0.0,
            scan_time: coverage.period_s,
            range_min: self.range_min_m,
            range_max: self.range_max_m,
            ranges,
            intensities: if cloud.intensity.is_empty() { Vec::new() } else { intensities.collect() },
            coverage: coverage.fraction,
            rejected,
            frame: self.frame,
            sensor_from_scan: if self.scan_from_sensor == Transform::IDENTITY {
                Transform::IDENTITY
            } else {
                self.scan_from_sensor.inverse()
            },
        }
    }

    /// Calls `visit` with each point's index and class, exactly as [`Self::bin`] classifies it.
    pub fn classify_points(&self, points_m: &[Vec3], mut visit: impl FnMut(usize, PointClass)) {
        let (parameters, mut block) = (KernelParameters::new(self), Block::EMPTY);
        for (start, points_m) in (0..).step_by(BLOCK_LEN).zip(points_m.chunks(BLOCK_LEN)) {
            classify_block(&parameters, points_m, &mut block);
            for index in 0..points_m.len() {
                let (slot, range_m) = (block.slots[index] as usize, block.ranges_m[index]);
                let reason = slot.checked_sub(self.beams).map(|reason| REASONS[reason]);
                visit(
                    start + index,
                    reason.map_or(PointClass::Beam { beam: slot, range_m }, PointClass::Rejected),
                );
            }
        }
    }

    fn reduce_beams<R: Reducer>(&self, cloud: &Cloud) -> (Vec<Option<Hit>>, Rejected) {
        let (parameters, mut block) = (KernelParameters::new(self), Block::EMPTY);
        // Rejected points use the slots after the last beam, so that the scatter needs no branch.
        let mut slots = vec![[R::EMPTY; LANE_COUNT]; self.beams + REASONS.len()];
        let mut rejected = [0; REASONS.len()];
        let mut intensity_blocks = cloud.intensity.chunks(BLOCK_LEN);
        for points_m in cloud.points_m.chunks(BLOCK_LEN) {
            let intensities = intensity_blocks.next().unwrap_or_default();
            let counts = classify_block(&parameters, points_m, &mut block);
            for (total, count) in rejected.iter_mut().zip(counts) {
                *total += u64::from(count);
            }
            if (counts.iter().sum::<u32>() as usize) < points_m.len() {
                block.intensities[..intensities.len()].copy_from_slice(intensities);
                scatter_block(&block, &mut slots);
            }
        }
        let beams =
            slots[..self.beams].iter().map(|lanes| lanes.iter().copied().fold(R::EMPTY, R::merge).finish());
        let [angle, range, height, invalid] = rejected;
        (beams.collect(), Rejected { invalid, height, range, angle })
    }
}

/// A layout in the form that the vectorised passes need.
#[derive(Clone, Copy)]
struct KernelParameters {
    beam_count: u32,
    first_edge_deg: f32,
    bins_per_deg: f32,
    /// The largest bin index: the last beam for a full circle, and otherwise the slot of [`Reason::Angle`],
    /// which follows it.
    last_bin: u32,
    range_min_m: f32,
    range_max_m: f32,
    height_min_m: f32,
    height_max_m: f32,
    rise_squared: f32,
    /// 1 for spatial distance, 0 for planar.
    height_weight: f32,
    rise_origin_m: f32,
    /// The rows of the transform from the sensor's frame to the scan's, or `None` for the identity.
    transform_rows: Option<[[f32; 4]; 3]>,
}

impl KernelParameters {
    fn new(layout: &ScanLayout) -> Self {
        let Transform { rotation, translation_m, .. } = layout.scan_from_sensor;
        let get_row =
            |row: usize| DMat3::from_quat(rotation).row(row).extend(translation_m[row]).as_vec4().to_array();
        Self {
            rise_origin_m: layout.heights.rise_origin_m,
            transform_rows: (layout.scan_from_sensor != Transform::IDENTITY).then(|| [0, 1, 2].map(get_row)),
            beam_count: layout.beams as u32,
            first_edge_deg: ((layout.first_edge_deg() + 180.0).rem_euclid(360.0) - 180.0) as f32
                - EDGE_BIAS_DEG,
            bins_per_deg: layout.step_deg.recip() as f32,
            last_bin: (layout.beams - usize::from(layout.is_full_circle())) as u32,
            range_min_m: layout.range_min_m,
            range_max_m: layout.range_max_m.min(f32::MAX),
            height_min_m: layout.heights.min_m,
            height_max_m: layout.heights.max_m,
            // Every comparison with NaN is false, which disables the rise.
            rise_squared: layout.heights.rise.map_or(f32::NAN, |rise| rise * rise),
            height_weight: f32::from(layout.distance == Distance::Spatial),
        }
    }

    /// Returns a point's slot and range. The slot is `beam_count` plus a [`Reason`], or 0 if the point passes
    /// every check but that of its bearing, which is still to come.
    #[inline(always)]
    fn classify_point(&self, x: f32, y: f32, z: f32, is_miss: bool) -> (u32, f32) {
        let planar_m2 = x * x + y * y;
        let range_m = (planar_m2 + self.height_weight * z * z).sqrt();
        let above_sensor_m = z - self.rise_origin_m;
        let is_under_rise = above_sensor_m * above_sensor_m <= self.rise_squared * planar_m2;
        let in_heights = (z >= self.height_min_m) & ((z <= self.height_max_m) | is_under_rise);
        let in_range = (range_m >= self.range_min_m) & (range_m <= self.range_max_m);

        let slot = if in_range { 0 } else { self.beam_count + Reason::Range as u32 };
        let slot = if in_heights { slot } else { self.beam_count + Reason::Height as u32 };
        (if is_miss { self.beam_count + Reason::Invalid as u32 } else { slot }, range_m)
    }

    #[inline(always)]
    fn compute_slot(&self, bearing_deg: f32) -> u32 {
        let offset_deg = bearing_deg - self.first_edge_deg;
        let offset_deg = if offset_deg < 0.0 { offset_deg + 360.0 } else { offset_deg };
        let offset_deg = if offset_deg >= 360.0 { offset_deg - 360.0 } else { offset_deg };
        // The bearing of a miss is arbitrary, so clamp the index.
        cast_small_to_u32((offset_deg * self.bins_per_deg).floor()).min(self.last_bin)
    }
}

struct Block {
    slots: [u32; BLOCK_LEN],
    ranges_m: [f32; BLOCK_LEN],
    intensities: [f32; BLOCK_LEN],
    x_m: [f32; BLOCK_LEN],
    y_m: [f32; BLOCK_LEN],
    octants_deg: [f32; BLOCK_LEN],
}

impl Block {
    const EMPTY: Self = Self {
        slots: [0; BLOCK_LEN],
        ranges_m: [0.0; BLOCK_LEN],
        intensities: [0.0; BLOCK_LEN],
        x_m: [0.0; BLOCK_LEN],
        y_m: [0.0; BLOCK_LEN],
        octants_deg: [0.0; BLOCK_LEN],
    };
}

/// Fills `block` from `points_m`, and returns the number of rejected points for each reason.
#[multiversion(targets = "simd")]
fn classify_block(
    parameters: &KernelParameters,
    points_m: &[Vec3],
    block: &mut Block,
) -> [u32; REASONS.len()] {
    let parameters = *parameters;
    let Block { slots, ranges_m, x_m, y_m, octants_deg, .. } = block;
    let mut lowest_slot = u32::MAX;
    if let Some([x_row, y_row, z_row]) = parameters.transform_rows {
        for (index, point) in (0..BLOCK_LEN).zip(points_m) {
            let (x, y, z) = (apply_row(x_row, point), apply_row(y_row, point), apply_row(z_row, point));
            (slots[index], ranges_m[index]) =
                parameters.classify_point(x, y, z, is_miss(point.x, point.y, point.z));
            (x_m[index], y_m[index]) = (x, y);
            lowest_slot = lowest_slot.min(slots[index]);
        }
    } else {
        for (index, &Vec3 { x, y, z }) in (0..BLOCK_LEN).zip(points_m) {
            (slots[index], ranges_m[index]) = parameters.classify_point(x, y, z, is_miss(x, y, z));
            (x_m[index], y_m[index]) = (x, y);
            lowest_slot = lowest_slot.min(slots[index]);
        }
    }
    // Most rings of a sweep lie outside the height limits, so their bearings are not computed.
    if lowest_slot == 0 {
        // Two loops, because the dependency chain of a fused loop is too long for the CPU to overlap
        // iterations.
        for index in 0..BLOCK_LEN {
            octants_deg[index] = compute_octant_deg(x_m[index], y_m[index]);
        }
        for index in 0..BLOCK_LEN {
            let slot =
                parameters.compute_slot(compute_bearing_deg(x_m[index], y_m[index], octants_deg[index]));
            slots[index] = slots[index].max(slot);
        }
    }
    let mut counts = [0; REASONS.len()];
    for (reason, count) in (parameters.beam_count..).zip(&mut counts) {
        *count = block.slots[..points_m.len()].iter().map(|&slot| u32::from(slot == reason)).sum();
    }
    block.slots[points_m.len()..].fill(parameters.beam_count);
    counts
}

#[inline(always)]
fn apply_row(row: [f32; 4], point: &Vec3) -> f32 {
    (row[0] * point.x + row[1] * point.y) + (row[2] * point.z + row[3])
}

fn scatter_block<R: Reducer>(block: &Block, slots: &mut [[R; LANE_COUNT]]) {
    for start in (0..BLOCK_LEN).step_by(LANE_COUNT) {
        for (lane, index) in (start..start + LANE_COUNT).enumerate() {
            let accumulator = &mut slots[block.slots[index] as usize][lane];
            *accumulator = accumulator.merge(R::from_hit(Hit {
                range_m: block.ranges_m[index],
                intensity: block.intensities[index],
            }));
        }
    }
}

/// The angle to the nearer axis, accurate to about 0.00003 degrees, computed without a branch or a call.
#[inline(always)]
fn compute_octant_deg(x: f32, y: f32) -> f32 {
    // The series for arctangent on [0, 1] in Abramowitz and Stegun, 4.4.49, lowest power first.
    const SERIES: [f32; 9] = [
        1.0,
        -0.333_331_47,
        0.199_935_51,
        -0.142_089,
        0.106_562_64,
        -0.075_289_64,
        0.042_909_615,
        -0.016_165_737,
        0.002_866_225_7,
    ];
    let is_steep = y.abs() > x.abs();
    let (short, long) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    let ratio = short / if long > 0.0 { long } else { 1.0 };
    // Pairwise summation (Estrin's scheme) shortens the dependency chain.
    let (square, fourth) = (ratio * ratio, (ratio * ratio) * (ratio * ratio));
    let pair = |index: usize| SERIES[index] + SERIES[index + 1] * square;
    let high = pair(4) + pair(6) * fourth + SERIES[8] * (fourth * fourth);
    let series = pair(0) + pair(2) * fourth + high * (fourth * fourth);
    (series * ratio).to_degrees()
}

/// `atan2(y, x)` in degrees.
#[inline(always)]
fn compute_bearing_deg(x: f32, y: f32, octant_deg: f32) -> f32 {
    let quadrant_deg = if y.abs() > x.abs() { 90.0 - octant_deg } else { octant_deg };
    (if x < 0.0 { 180.0 - quadrant_deg } else { quadrant_deg }).copysign(y)
}

/// Equals `value as u32` for whole numbers from 0 to 2^23, and exceeds 2^23 for larger values. The cast
/// itself saturates, which prevents vectorisation.
#[inline(always)]
pub(crate) fn cast_small_to_u32(value: f32) -> u32 {
    const TWO_TO_23: f32 = 8_388_608.0;
    (value + TWO_TO_23).to_bits().wrapping_sub(TWO_TO_23.to_bits())
}
