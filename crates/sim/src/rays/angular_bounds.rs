//! Conservative elevation and azimuth bounds of a shape, in the sensor's frame.

use std::f64::consts::PI;
use std::ops::RangeInclusive;

use glam::{DMat3, DVec3, Vec3Swizzles};

use crate::world::{Pose, Shape};

/// Covers the rounding of the grid's angles to f32.
const TOLERANCE: f64 = 1e-5;

pub struct AngularBounds {
    pub sin_elevations: RangeInclusive<f64>,
    /// The minimum and maximum, one of which may lie beyond ±π. `None` means the full circle.
    pub azimuths_rad: Option<(f64, f64)>,
}

impl AngularBounds {
    /// Returns `None` if no ray can reach the shape.
    pub fn from_shape(shape: &Shape, sensor_from_shape: &Pose, max_range_m: f64) -> Option<Self> {
        if let Shape::Plane { .. } = shape {
            return Some(Self { sin_elevations: -1.0..=1.0, azimuths_rad: None });
        }
        let (center_m, half_m) = shape.compute_bounds_m()?;
        let nearest_m = ((sensor_from_shape.inverse_transform_point(DVec3::ZERO) - center_m).abs() - half_m)
            .max(DVec3::ZERO)
            .length();
        if nearest_m > max_range_m {
            return None;
        }
        let center_m = sensor_from_shape.transform_point(center_m);
        let axes = DMat3::from_quat(sensor_from_shape.rotation);
        let corners_m: [DVec3; 8] = std::array::from_fn(|corner| {
            let sign = |bit: usize| if corner & bit == 0 { -1.0 } else { 1.0 };
            center_m + axes * (half_m * DVec3::new(sign(1), sign(2), sign(4)))
        });

        Some(Self::from_convex_hull(corners_m, center_m, nearest_m))
    }

    pub fn from_triangle(corners_m: [DVec3; 3], max_range_m: f64) -> Option<Self> {
        let [a, b, c] = corners_m;
        let nearest_m = a.min(b).min(c).max(-a.max(b).max(c)).max(DVec3::ZERO).length();
        (nearest_m <= max_range_m).then(|| Self::from_convex_hull(corners_m, a + b + c, nearest_m))
    }

    /// Bounds the convex hull of `corners_m`, given the direction `inside` of an interior point and a lower
    /// bound `nearest_m` on its distance.
    fn from_convex_hull<const N: usize>(corners_m: [DVec3; N], inside: DVec3, nearest_m: f64) -> Self {
        // The sine of an elevation is height over distance, and both are bounded.
        let (low_m, high_m) = find_min_max(corners_m.map(|corner| corner.z));
        let farthest_m = find_min_max(corners_m.map(DVec3::length_squared)).1.sqrt();
        let lowest = low_m / if low_m < 0.0 { nearest_m } else { farthest_m };
        let highest = high_m / if high_m > 0.0 { nearest_m } else { farthest_m };

        // Viewed from outside, a convex shape spans less than 180°.
        let bearing = inside.xy();
        let (right_rad, left_rad) = find_min_max(
            corners_m.map(|corner| bearing.perp_dot(corner.xy()).atan2(bearing.dot(corner.xy()))),
        );
        let is_outside = left_rad - right_rad < PI - 4.0 * TOLERANCE && bearing.length() > TOLERANCE;
        let bearing_rad = bearing.to_angle();
        Self {
            sin_elevations: lowest - TOLERANCE..=highest + TOLERANCE,
            azimuths_rad: is_outside
                .then_some((bearing_rad + right_rad - TOLERANCE, bearing_rad + left_rad + TOLERANCE)),
        }
    }
}

fn find_min_max<const N: usize>(values: [f64; N]) -> (f64, f64) {
    values.into_iter().fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}
