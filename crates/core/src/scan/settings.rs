//! User-supplied scan settings: one definition for flags, the config file and the API.

use serde::{Deserialize, Serialize};

use super::angle_step::AngleStep;

/// In degrees and metres. An omitted setting takes its default from the sensor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Scan", about = None, long_about = None))]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ScanSettings {
    /// The first beam, counter-clockwise from straight ahead [default: the sensor's field of view]
    #[cfg_attr(feature = "clap", arg(long, value_name = "DEG", allow_negative_numbers = true))]
    pub angle_min: Option<f64>,
    /// The last beam. A span may wrap, as 135 to 225 does
    #[cfg_attr(feature = "clap", arg(long, value_name = "DEG", allow_negative_numbers = true))]
    pub angle_max: Option<f64>,
    /// The angle between beams, or auto to follow the rays [default: 1]
    #[cfg_attr(feature = "clap", arg(long, value_name = "DEG|auto", allow_negative_numbers = true))]
    #[cfg_attr(feature = "utoipa", schema(schema_with = super::angle_step::build_schema))]
    pub angle_step: Option<AngleStep>,
    /// Reject nearer points [default: 0]
    #[cfg_attr(feature = "clap", arg(long, value_name = "METRES", allow_negative_numbers = true))]
    pub range_min: Option<f64>,
    /// Reject farther points [default: the sensor's range]
    #[cfg_attr(feature = "clap", arg(long, value_name = "METRES", allow_negative_numbers = true))]
    pub range_max: Option<f64>,
    /// The lower limit of a fixed height band, which replaces the level slice
    #[cfg_attr(feature = "clap", arg(long, value_name = "METRES", allow_negative_numbers = true))]
    pub height_min: Option<f64>,
    /// The upper limit of a fixed height band, which replaces the level slice
    #[cfg_attr(feature = "clap", arg(long, value_name = "METRES", allow_negative_numbers = true))]
    pub height_max: Option<f64>,
    /// The bottom of the level slice, relative to the sensor [default: -0.25]
    #[cfg_attr(feature = "clap", arg(long, value_name = "METRES", allow_negative_numbers = true))]
    pub slice_bottom: Option<f64>,
    /// How a beam's range is computed from its points [default: min]
    #[cfg_attr(feature = "clap", arg(long))]
    pub reduce: Option<Reduce>,
    /// How a point's range is measured [default: planar]
    #[cfg_attr(feature = "clap", arg(long))]
    pub distance: Option<Distance>,
    /// The position of a beam within its bin [default: center]
    #[cfg_attr(feature = "clap", arg(long))]
    pub align: Option<Align>,
    /// The range of a beam without points [default: +inf if measured as free, else NaN]
    #[cfg_attr(feature = "clap", arg(long, value_name = "METRES", allow_negative_numbers = true))]
    pub empty: Option<f64>,
    /// The frame that points are binned in [default: level for a multi-channel lidar with a pose, else sensor]
    #[cfg_attr(feature = "clap", arg(long))]
    pub scan_frame: Option<ScanFrame>,
}

impl ScanSettings {
    /// Fills each unset setting from `fallback`.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            angle_min: self.angle_min.or(fallback.angle_min),
            angle_max: self.angle_max.or(fallback.angle_max),
            angle_step: self.angle_step.or(fallback.angle_step),
            range_min: self.range_min.or(fallback.range_min),
            range_max: self.range_max.or(fallback.range_max),
            height_min: self.height_min.or(fallback.height_min),
            height_max: self.height_max.or(fallback.height_max),
            slice_bottom: self.slice_bottom.or(fallback.slice_bottom),
            reduce: self.reduce.or(fallback.reduce),
            distance: self.distance.or(fallback.distance),
            align: self.align.or(fallback.align),
            empty: self.empty.or(fallback.empty),
            scan_frame: self.scan_frame.or(fallback.scan_frame),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
pub enum ScanFrame {
    /// The sensor's origin and heading, with z against gravity
    Level,
    /// The sensor's own frame, which tilts with it
    #[default]
    Sensor,
    /// The vehicle's frame
    #[serde(alias = "base_link")]
    BaseLink,
}

impl ScanFrame {
    pub fn name(self) -> &'static str {
        match self {
            Self::Level => "level",
            Self::Sensor => "sensor",
            Self::BaseLink => "base-link",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Reduce {
    #[default]
    Min,
    Mean,
    Max,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Distance {
    #[default]
    Planar,
    #[serde(rename = "3d")]
    #[cfg_attr(feature = "clap", value(name = "3d"))]
    Spatial,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Align {
    #[default]
    Center,
    Start,
}
