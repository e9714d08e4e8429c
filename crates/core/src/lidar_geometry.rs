//! A lidar's field of view and ray pattern. They set the scan's defaults and determine whether an empty bin
//! is free space.

use glam::Vec3;
use serde::{Deserialize, Serialize};

/// The maximum number of rays that AirSim casts in one update. Above it, AirSim reduces the ray density.
pub const AIRSIM_RAY_CAP: u64 = 100_000;

/// Angles that differ by less than this are equal, which absorbs the rounding of entered and computed values.
pub(crate) const ANGLE_TOLERANCE_DEG: f64 = 1e-6;

/// The default describes a file: a whole revolution from an unknown sensor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "utoipa", schema(as = Optics))]
pub struct LidarGeometry {
    pub field_of_view: Sector,
    pub range_m: Option<f64>,
    pub channels: Option<Channels>,
    pub sweep: Sweep,
}

/// A span of bearings, counter-clockwise from `start_deg`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Sector {
    pub start_deg: f64,
    pub span_deg: f64,
}

impl Sector {
    pub const FULL: Self = Self { start_deg: -180.0, span_deg: 360.0 };

    /// Equal limits, or a span of 359 degrees or more, mean a full circle. Reversed limits wrap.
    pub fn between(start_deg: f64, end_deg: f64) -> Self {
        let span_deg = (end_deg - start_deg).rem_euclid(360.0);
        if end_deg - start_deg < 359.0 && (ANGLE_TOLERANCE_DEG..359.0).contains(&span_deg) {
            Self { start_deg, span_deg }
        } else {
            Self::FULL
        }
    }

    pub fn contains(&self, bearing_deg: f64) -> bool {
        // Called for every empty beam, where `rem_euclid` alone would cost more than binning a small cloud.
        let offset_deg = bearing_deg - self.start_deg + ANGLE_TOLERANCE_DEG;
        let offset_deg =
            if (0.0..360.0).contains(&offset_deg) { offset_deg } else { offset_deg.rem_euclid(360.0) };
        offset_deg <= self.span_deg + 2.0 * ANGLE_TOLERANCE_DEG
    }

    /// The bearing of a sampled point more than 1 degree outside the sector. Such a point shows that the
    /// source does not use the configured field of view.
    pub fn find_outside_bearing_deg(&self, points_m: &[Vec3]) -> Option<f64> {
        const PROBE_COUNT: usize = 256;
        const MARGIN_DEG: f64 = 1.0;
        let widened =
            Self { start_deg: self.start_deg - MARGIN_DEG, span_deg: self.span_deg + 2.0 * MARGIN_DEG };
        if widened.span_deg >= 360.0 {
            return None;
        }
        let probes = points_m.iter().step_by((points_m.len() / PROBE_COUNT) | 1);
        // The bearing of a point near the vertical axis is unreliable.
        let off_axis = probes.filter(|point| point.truncate().length() > 0.1 * point.z.abs());
        off_axis
            .map(|point| f64::from(point.y.atan2(point.x).to_degrees()))
            .find(|&bearing| !widened.contains(bearing))
    }
}

impl Default for Sector {
    fn default() -> Self {
        Self::FULL
    }
}

/// Evenly spaced elevations, positive upwards. A single channel lies at `upper_deg`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Channels {
    pub count: u32,
    pub upper_deg: f64,
    pub lower_deg: f64,
}

impl Channels {
    /// Returns the lowest and the highest elevation.
    pub fn get_limits_deg(self) -> [f64; 2] {
        let last_deg = if self.count > 1 { self.lower_deg } else { self.upper_deg };
        [last_deg.min(self.upper_deg), last_deg.max(self.upper_deg)]
    }

    /// Returns the angle between neighbouring channels, or 0 for a single channel.
    pub fn get_spacing_deg(self) -> f64 {
        let [lower_deg, upper_deg] = self.get_limits_deg();
        (upper_deg - lower_deg) / f64::from(self.count.max(2) - 1)
    }

    /// Returns the elevation of the lowest channel that is level or points upward.
    pub fn find_lowest_upward_deg(self) -> Option<f64> {
        self.elevations_deg().filter(|&elevation_deg| elevation_deg > -ANGLE_TOLERANCE_DEG).reduce(f64::min)
    }

    pub fn elevations_deg(self) -> impl Iterator<Item = f64> {
        let step_deg = (self.upper_deg - self.lower_deg) / f64::from(self.count.max(2) - 1);
        (0..self.count).map(move |channel| self.upper_deg - f64::from(channel) * step_deg)
    }
}

/// The part of a revolution that one sample holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Sweep {
    /// A whole revolution with an unknown ray pattern.
    #[default]
    Unknown,
    /// A whole revolution of evenly spaced columns.
    Whole { columns: u32, column_step_deg: f64 },
    /// The sector that the lidar swept since the previous sample, as in AirSim.
    Sliced { rotations_per_second: f64, points_per_second: u64, ray_cap: u64 },
}

impl LidarGeometry {
    fn channel_count(&self) -> u32 {
        self.channels.map_or(1, |channels| channels.count)
    }

    /// The number of rays that each channel casts in `span_s`, including those outside the field of view.
    pub fn rays_per_channel(&self, span_s: f64) -> Option<u64> {
        match self.sweep {
            Sweep::Unknown => None,
            Sweep::Whole { columns, .. } => Some(columns.into()),
            Sweep::Sliced { points_per_second, ray_cap, .. } => {
                let ray_count = (points_per_second as f64 * span_s).round().min(ray_cap as f64);
                Some((ray_count / f64::from(self.channel_count().max(1))).round() as u64)
            }
        }
    }

    /// The angle between a channel's neighbouring rays.
    pub fn ray_step_deg(&self, span_s: f64) -> Option<f64> {
        match self.sweep {
            Sweep::Unknown => None,
            Sweep::Whole { column_step_deg, .. } => Some(column_step_deg),
            Sweep::Sliced { rotations_per_second, .. } => {
                Some(360.0 * rotations_per_second.abs() * span_s / self.rays_per_channel(span_s)? as f64)
            }
        }
    }

    /// The mean number of points in a sample of `span_s` when every ray hits.
    pub fn rays_expected(&self, span_s: f64) -> Option<u64> {
        let fraction = match self.sweep {
            Sweep::Sliced { .. } => self.field_of_view.span_deg / 360.0,
            Sweep::Unknown | Sweep::Whole { .. } => 1.0,
        };
        Some((self.rays_per_channel(span_s)? as f64 * f64::from(self.channel_count()) * fraction).round()
            as u64)
    }
}
