//! Scan settings and lidar geometry, validated once and resolved into beams and limits.

use super::angle_step::{AngleStep, DEFAULT_STEP_DEG};
use super::settings::{Align, Distance, Reduce, ScanFrame, ScanSettings};
use crate::frames::{Sensor, Transform};
use crate::lidar_geometry::{ANGLE_TOLERANCE_DEG, LidarGeometry};

/// A full circle at 0.0036 degrees, far finer than any lidar.
pub const MAX_BEAMS: usize = 100_000;

/// Half the thickness of the level slice. It excludes the ground and the vehicle's own body.
pub(super) const LEVEL_MARGIN_M: f32 = 0.25;
pub(super) const CHANNEL_MARGIN_DEG: f64 = 0.5;
const UNKNOWN_CHANNELS_RISE_DEG: f64 = 3.0;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LayoutError {
    #[error("{name} must be a finite number, not {value}")]
    NotFinite { name: &'static str, value: f64 },
    #[error("invalid range: range-min is {min_m} m and range-max is {max_m} m; expected 0 <= min < max")]
    Range { min_m: f64, max_m: f64 },
    #[error(
        "invalid angles: angle-min is {min_deg} and angle-max is {max_deg}; angle-max must be 0 to 360 degrees \
         above angle-min (to cross the rear, write 135 to 225)"
    )]
    Angles { min_deg: f64, max_deg: f64 },
    #[error("invalid heights: height-min ({min_m} m) is above height-max ({max_m} m)")]
    Heights { min_m: f64, max_m: f64 },
    #[error("angle-step must be above 0 and at most 360 degrees, not {0}")]
    Step(f64),
    #[error("an angle-step of {step_deg} degrees gives {beams:.0} beams; the limit is {MAX_BEAMS}")]
    TooManyBeams { step_deg: f64, beams: f64 },
}

/// A point is accepted when `min_m <= z <= max(max_m, rise_origin_m + rise * planar range)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Heights {
    pub min_m: f32,
    pub max_m: f32,
    /// The slope of the upper limit, which keeps distant returns of the lowest upward channel in the level
    /// slice. `None` for a fixed height band.
    pub rise: Option<f32>,
    /// The sensor's height in the scan's frame, where the slope starts.
    pub rise_origin_m: f32,
}

impl Heights {
    pub const ALL: Self =
        Self { min_m: f32::NEG_INFINITY, max_m: f32::INFINITY, rise: None, rise_origin_m: 0.0 };

    fn new(settings: &ScanSettings, geometry: &LidarGeometry) -> Result<Self, LayoutError> {
        if settings.height_min.is_none() && settings.height_max.is_none() {
            return Ok(Self::from_geometry(geometry, get_slice_bottom_m(settings)));
        }
        let min_m = settings.height_min.unwrap_or(f64::NEG_INFINITY);
        let max_m = settings.height_max.unwrap_or(f64::INFINITY);
        if min_m > max_m {
            return Err(LayoutError::Heights { min_m, max_m });
        }
        Ok(Self { min_m: min_m as f32, max_m: max_m as f32, ..Self::ALL })
    }

    /// Accepts all heights for a sensor with one channel, or with no level or upward channel.
    fn from_geometry(geometry: &LidarGeometry, bottom_m: f32) -> Self {
        let rise_deg = match geometry.channels {
            None => Some(UNKNOWN_CHANNELS_RISE_DEG),
            Some(channels) if channels.count <= 1 => None,
            Some(channels) => {
                channels.find_lowest_upward_deg().map(|lowest_deg| lowest_deg + CHANNEL_MARGIN_DEG)
            }
        };
        rise_deg.map_or(Self::ALL, |rise_deg| Self {
            min_m: bottom_m,
            max_m: LEVEL_MARGIN_M,
            rise: Some(rise_deg.min(90.0).to_radians().tan() as f32),
            rise_origin_m: 0.0,
        })
    }
}

/// Beam `i` points at `first_beam_deg + i * step_deg`. A new layout is in the sensor's frame, until
/// [`Self::orient`] is called.
#[derive(Clone, Debug, PartialEq)]
pub struct ScanLayout {
    pub first_beam_deg: f64,
    pub step_deg: f64,
    pub beams: usize,
    pub range_min_m: f32,
    pub range_max_m: f32,
    pub heights: Heights,
    pub reduce: Reduce,
    pub distance: Distance,
    pub align: Align,
    pub empty_m: Option<f32>,
    pub frame: ScanFrame,
    pub scan_from_sensor: Transform<Sensor, Sensor>,
    pub(super) requested_frame: Option<ScanFrame>,
    /// Whether the settings replace the level slice.
    pub(super) has_height_band: bool,
    pub(super) slice_bottom_m: f32,
    pub(super) has_default_angles: bool,
    pub(super) geometry: LidarGeometry,
}

impl ScanLayout {
    pub fn new(settings: &ScanSettings, geometry: &LidarGeometry) -> Result<Self, LayoutError> {
        check_finite(settings)?;
        let (min_m, max_m) = (
            settings.range_min.unwrap_or(0.0),
            settings.range_max.or(geometry.range_m).unwrap_or(f64::INFINITY),
        );
        if !(0.0..max_m).contains(&min_m) {
            return Err(LayoutError::Range { min_m, max_m });
        }
        let field_of_view = geometry.field_of_view;
        let min_deg = settings.angle_min.unwrap_or(field_of_view.start_deg);
        let max_deg = settings.angle_max.unwrap_or(field_of_view.start_deg + field_of_view.span_deg);
        let step_deg = settings.angle_step.map_or(DEFAULT_STEP_DEG, |step| step.resolve_deg(geometry));
        Ok(Self {
            first_beam_deg: min_deg,
            step_deg,
            beams: count_beams(min_deg, max_deg, step_deg)?,
            range_min_m: min_m as f32,
            range_max_m: max_m as f32,
            heights: Heights::new(settings, geometry)?,
            reduce: settings.reduce.unwrap_or_default(),
            distance: settings.distance.unwrap_or_default(),
            align: settings.align.unwrap_or_default(),
            empty_m: settings.empty.map(|empty_m| empty_m as f32),
            frame: ScanFrame::Sensor,
            scan_from_sensor: Transform::IDENTITY,
            requested_frame: settings.scan_frame,
            has_height_band: settings.height_min.or(settings.height_max).is_some(),
            slice_bottom_m: get_slice_bottom_m(settings),
            has_default_angles: settings.angle_min.or(settings.angle_max).is_none(),
            geometry: *geometry,
        })
    }

    /// Rejects settings that are invalid for every sensor. Unset limits are validated later, against each
    /// sensor.
    pub fn validate(settings: &ScanSettings) -> Result<(), LayoutError> {
        let (angle_min, angle_max) =
            (settings.angle_min.or(settings.angle_max), settings.angle_max.or(settings.angle_min));
        Self::new(&ScanSettings { angle_min, angle_max, ..*settings }, &LidarGeometry::default()).map(drop)
    }

    pub fn beam_deg(&self, beam: usize) -> f64 {
        self.first_beam_deg + beam as f64 * self.step_deg
    }

    /// The bearing at which the first bin starts.
    pub fn first_edge_deg(&self) -> f64 {
        match self.align {
            Align::Center => self.first_beam_deg - self.step_deg / 2.0,
            Align::Start => self.first_beam_deg,
        }
    }

    pub fn is_full_circle(&self) -> bool {
        self.beams as f64 * self.step_deg > 360.0 - ANGLE_TOLERANCE_DEG
    }

    /// Warnings about properties of this layout that make the scan misleading.
    pub fn warnings(&self, period_s: f64) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.may_include_ground() {
            warnings.push(
                "the scan uses all heights, because the lidar has a single channel or no level or upward \
                 channel; set height-min or height-max to exclude the ground"
                    .to_owned(),
            );
        }
        warnings.extend(self.format_coarse_rays_warning(period_s));
        warnings
    }

    /// Whether the scan uses all heights although a channel is not level.
    pub fn may_include_ground(&self) -> bool {
        let is_planar = self
            .geometry
            .channels
            .is_some_and(|channels| channels.count <= 1 && channels.upper_deg.abs() < ANGLE_TOLERANCE_DEG);
        self.heights == Heights::ALL && !is_planar && self.requested_frame != Some(ScanFrame::Level)
    }

    /// Returns `None` unless the rays are farther apart than the beams.
    pub fn format_coarse_rays_warning(&self, period_s: f64) -> Option<String> {
        let ray_step_deg = self.find_coarse_ray_step_deg(period_s).filter(|step| step.is_finite())?;
        Some(format!(
            "rays are {} degrees apart, coarser than the scan's step of {}, so empty beams are unmeasured \
             rather than free; cast more rays or set angle-step to auto",
            (ray_step_deg * 100.0).round() / 100.0,
            self.step_deg
        ))
    }

    pub(super) fn find_coarse_ray_step_deg(&self, period_s: f64) -> Option<f64> {
        self.geometry
            .ray_step_deg(period_s)
            .filter(|&ray_step_deg| ray_step_deg > self.step_deg + ANGLE_TOLERANCE_DEG)
    }
}

pub(super) fn count_beams(min_deg: f64, max_deg: f64, step_deg: f64) -> Result<usize, LayoutError> {
    let span_deg = max_deg - min_deg;
    if !(0.0..360.0 + ANGLE_TOLERANCE_DEG).contains(&span_deg) {
        return Err(LayoutError::Angles { min_deg, max_deg });
    }
    if step_deg <= 0.0 || step_deg > 360.0 {
        return Err(LayoutError::Step(step_deg));
    }
    // Both limits have a beam, unless the last beam would coincide with the first.
    let inclusive_count = ((span_deg + ANGLE_TOLERANCE_DEG) / step_deg).floor() + 1.0;
    let beams = inclusive_count.min(((360.0 - ANGLE_TOLERANCE_DEG) / step_deg).ceil());
    if beams > MAX_BEAMS as f64 {
        return Err(LayoutError::TooManyBeams { step_deg, beams });
    }
    Ok(beams as usize)
}

fn get_slice_bottom_m(settings: &ScanSettings) -> f32 {
    settings.slice_bottom.map_or(-LEVEL_MARGIN_M, |bottom_m| bottom_m as f32)
}

fn check_finite(settings: &ScanSettings) -> Result<(), LayoutError> {
    let numbers = [
        ("angle-min", settings.angle_min),
        ("angle-max", settings.angle_max),
        ("angle-step", settings.angle_step.and_then(AngleStep::to_degrees)),
        ("range-min", settings.range_min),
        ("range-max", settings.range_max),
        ("height-min", settings.height_min),
        ("height-max", settings.height_max),
        ("slice-bottom", settings.slice_bottom),
        ("empty", settings.empty),
    ];
    numbers.into_iter().try_for_each(|(name, value)| match value {
        Some(value) if !value.is_finite() => Err(LayoutError::NotFinite { name, value }),
        _ => Ok(()),
    })
}
