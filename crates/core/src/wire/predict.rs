//! Encodes points on a grid as residuals from a prediction based on the two previous points.
//!
//! A lidar's noise and depth discontinuities lie along its rays, while the ray direction changes uniformly.
//! So only the larger horizontal coordinate is encoded as a plain delta. The other is predicted from the
//! bearing, and the height from the elevation, to within a few grid steps.
//!
//! Predictions use only IEEE operations that round identically on every platform, so the browser reproduces
//! them.

use glam::Vec3;
use multiversion::multiversion;

use super::bitpack::{BLOCK_LEN, read_block, write_block, zigzag};
use super::error::WireError;

/// A step is just under 1 mm. The scale is a power of two, so multiplying by it is exact.
const STEPS_PER_M: f32 = 1024.0;

/// The extent of the grid from the sensor, on each axis.
const GRID_EXTENT_M: f32 = 4000.0;

/// The number of points encoded in one pass, chosen to fit the L1 cache.
const BATCH_LEN: usize = 16 * BLOCK_LEN;

/// Integer grid coordinates. Floats represent them exactly, and need no conversion for the predictions.
type Steps = Vec3;

/// Returns `None` if a point is outside the grid or not finite.
#[multiversion(targets = "simd")]
pub fn encode(points_m: &[Vec3]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(points_m.len() * 3);
    // Each array starts with the last two values of the previous batch.
    let [mut x, mut y, mut z] = [[0.0_f32; 2 + BATCH_LEN]; 3];
    let mut residuals = [[0_u32; BATCH_LEN]; 3];
    for batch in points_m.chunks(BATCH_LEN) {
        let mut off_grid = 0;
        for (((point_m, x), y), z) in batch.iter().zip(&mut x[2..]).zip(&mut y[2..]).zip(&mut z[2..]) {
            let is_on_grid = (point_m.x.abs() < GRID_EXTENT_M)
                & (point_m.y.abs() < GRID_EXTENT_M)
                & (point_m.z.abs() < GRID_EXTENT_M);
            off_grid |= u32::from(!is_on_grid);
            (*x, *y, *z) = (quantize(point_m.x), quantize(point_m.y), quantize(point_m.z));
        }
        if off_grid != 0 {
            return None;
        }
        let [majors, minors, heights] = &mut residuals;
        for index in 0..BATCH_LEN {
            let get_point = |index: usize| Steps::new(x[index], y[index], z[index]);
            let predictor = Predictor::new(get_point(index), get_point(index + 1));
            let point = predictor.swap_axes(get_point(index + 2));
            majors[index] = zigzag(round_to_i32(point.x).wrapping_sub(predictor.predict_major()));
            minors[index] = zigzag(round_to_i32(point.y).wrapping_sub(predictor.predict_minor(point.x)));
            heights[index] =
                zigzag(round_to_i32(point.z).wrapping_sub(predictor.predict_height(point.x, point.y)));
        }
        for axis in &mut residuals {
            axis[batch.len()..].fill(0);
        }
        for block in 0..batch.len().div_ceil(BLOCK_LEN) {
            for axis in &residuals {
                write_block(&axis.as_chunks().0[block], &mut bytes);
            }
        }
        for axis in [&mut x, &mut y, &mut z] {
            axis.copy_within(BATCH_LEN.., 0);
        }
    }
    Some(bytes)
}

pub fn decode(mut bytes: &[u8], count: usize) -> Result<Vec<Vec3>, WireError> {
    let mut points_m = Vec::with_capacity(count + BLOCK_LEN);
    let (mut before_last, mut last) = (Steps::ZERO, Steps::ZERO);
    while points_m.len() < count {
        let (majors, minors, heights) =
            (read_block(&mut bytes)?, read_block(&mut bytes)?, read_block(&mut bytes)?);
        for index in 0..BLOCK_LEN {
            let predictor = Predictor::new(before_last, last);
            let major = predictor.predict_major().wrapping_add(majors[index]) as f32;
            let minor = predictor.predict_minor(major).wrapping_add(minors[index]) as f32;
            let height = predictor.predict_height(major, minor).wrapping_add(heights[index]) as f32;
            (before_last, last) = (last, predictor.swap_axes(Steps::new(major, minor, height)));
            points_m.push(last / STEPS_PER_M);
        }
    }
    points_m.truncate(count);
    Ok(points_m)
}

/// Predicts a point from its two predecessors, with x and y swapped if needed so that x has the larger
/// magnitude.
struct Predictor {
    swaps_axes: bool,
    before_last: Steps,
    last: Steps,
}

impl Predictor {
    #[inline(always)]
    fn new(before_last: Steps, last: Steps) -> Self {
        let unswapped = Self { swaps_axes: last.y.abs() > last.x.abs(), before_last, last };
        Self { before_last: unswapped.swap_axes(before_last), last: unswapped.swap_axes(last), ..unswapped }
    }

    #[inline(always)]
    fn swap_axes(&self, point: Steps) -> Steps {
        let (x, y) = if self.swaps_axes { (point.y, point.x) } else { (point.x, point.y) };
        Steps::new(x, y, point.z)
    }

    #[inline(always)]
    fn predict_major(&self) -> i32 {
        round_to_i32(self.last.x)
    }

    /// Extrapolates the bearing linearly.
    #[inline(always)]
    fn predict_minor(&self, major: f32) -> i32 {
        let slope = |point: Steps| point.y / replace_zero(point.x);
        round_to_i32((2.0 * slope(self.last) - slope(self.before_last)) * major)
    }

    /// Assumes a constant elevation.
    #[inline(always)]
    fn predict_height(&self, major: f32, minor: f32) -> i32 {
        let last_planar_squared = self.last.x * self.last.x + self.last.y * self.last.y;
        round_to_i32(
            self.last.z * ((major * major + minor * minor) / replace_zero(last_planar_squared)).sqrt(),
        )
    }
}

/// Replaces a zero divisor, because the bits of the resulting NaN would differ between platforms.
#[inline(always)]
fn replace_zero(steps: f32) -> f32 {
    if steps == 0.0 { 1.0 } else { steps }
}

/// Adding 1.5 * 2^23 rounds a float to an integer, and puts that integer in the low bits of the mantissa.
const ROUNDING_BIAS: f32 = 12_582_912.0;

#[inline(always)]
fn quantize(metres: f32) -> f32 {
    (metres * STEPS_PER_M + ROUNDING_BIAS) - ROUNDING_BIAS
}

/// Rounds to the nearest integer for magnitudes below 2^22. Larger inputs give an inexact result that is
/// still identical on every platform.
#[inline(always)]
fn round_to_i32(steps: f32) -> i32 {
    (steps + ROUNDING_BIAS).to_bits().wrapping_sub(ROUNDING_BIAS.to_bits()) as i32
}
