//! Point colours: the mapping from a point to a scalar, the bounds of that scalar, and the palettes.

use std::collections::VecDeque;

use glam::{DMat3, DVec3, Vec3};
use lidarscope_core::cloud::{Cloud, Field, Scalar};
use lidarscope_core::frames::{Sensor, Transform, World};
use lidarscope_core::revolution::Slice;
use lidarscope_core::seconds_from_nanos;

use super::drawing::Colour;
use crate::model::numeric::{compute_quantiles, round_up_125};
use crate::model::view::{ColourAxes, ColourBy, Palette, View};

/// The number of colour stops, which the shader interpolates. 40 intervals put a stop on each corner of rviz's
/// rainbow.
pub const STOP_COUNT: usize = 41;

/// Automatic bounds cover this many frames, so that they do not follow each frame's variation.
const BOUNDS_WINDOW_FRAMES: usize = 30;

pub const SCAN_COLOUR: Colour = [1.0, 0.0, 0.0, 1.0];

/// The colours that depend on the theme.
pub struct ThemeColours {
    pub background: Vec3,
    pub foreground: Vec3,
    pub scan_b: Colour,
    pub highlight: Colour,
    pub guide: Colour,
}

impl ThemeColours {
    pub fn new(is_dark: bool) -> Self {
        if is_dark {
            Self {
                background: Vec3::new(11.0, 15.0, 22.0) / 255.0,
                foreground: Vec3::ONE,
                scan_b: [1.0, 0.45, 1.0, 1.0],
                highlight: [1.0, 0.88, 0.2, 1.0],
                guide: [0.45, 0.75, 1.0, 1.0],
            }
        } else {
            Self {
                background: Vec3::new(244.0, 246.0, 250.0) / 255.0,
                foreground: Vec3::new(0.16, 0.19, 0.24),
                scan_b: [0.62, 0.1, 0.8, 1.0],
                highlight: [0.85, 0.55, 0.0, 1.0],
                guide: [0.05, 0.4, 0.8, 1.0],
            }
        }
    }

    /// Returns the foreground colour with `opacity`.
    pub fn get_translucent_foreground(&self, opacity: f32) -> Colour {
        self.foreground.extend(opacity).into()
    }
}

pub fn to_css_colour(colour: Vec3) -> String {
    let [red, green, blue] = (colour * 255.0).round().to_array();
    format!("rgb({red} {green} {blue})")
}

fn to_rgb(colour: colorous::Color) -> Vec3 {
    Vec3::from(colour.as_array().map(f32::from)) / 255.0
}

/// Returns the colour of the lidar at `index`. Red is reserved for the scan.
pub fn get_sensor_colour(index: usize) -> Vec3 {
    const NON_RED_INDICES: [usize; 8] = [0, 1, 2, 4, 9, 8, 6, 5];
    to_rgb(colorous::CATEGORY10[NON_RED_INDICES[index % NON_RED_INDICES.len()]])
}

pub fn build_stops(palette: Palette, is_dark: bool) -> [Vec3; STOP_COUNT] {
    std::array::from_fn(|index| {
        let fraction = index as f64 / (STOP_COUNT - 1) as f64;
        match palette {
            // Turbo from blue to yellow, which is visible on both backgrounds and distinct from the scan's red.
            Palette::Ocean => {
                to_rgb(colorous::TURBO.eval_continuous(0.11 + 0.52 * fraction))
                    * if is_dark { 1.0 } else { 0.72 }
            }
            Palette::Turbo => to_rgb(colorous::TURBO.eval_continuous(fraction)),
            Palette::Viridis => to_rgb(colorous::VIRIDIS.eval_continuous(fraction)),
            Palette::Rainbow => {
                // rviz runs the hue from red at 0 degrees to magenta at 300.
                let sixths = Vec3::splat(fraction as f32 * 5.0) + Vec3::new(0.0, 4.0, 2.0);
                ((sixths % 6.0 - 3.0).abs() - 1.0).clamp(Vec3::ZERO, Vec3::ONE)
            }
        }
    })
}

/// The per-point values that a [`ColourMapping`] reads.
#[derive(Clone, Copy, Debug, Default)]
pub enum ValueSource {
    #[default]
    Intensity,
    /// The cloud's one further field, minus `offset`. An absolute time would not fit the shader's float32.
    Field { offset: f64 },
}

impl ValueSource {
    fn from_field(field: &Field) -> Self {
        let is_wide = field.scalar != Scalar::F32 && field.scalar.size() >= 4;
        let first = (0..field.len()).map(|index| field.get_f64(index)).find(|value| value.is_finite());
        Self::Field { offset: first.filter(|_| is_wide).unwrap_or(0.0) }
    }

    fn get_offset(self) -> f64 {
        if let Self::Field { offset } = self { offset } else { 0.0 }
    }

    pub fn read_value(self, cloud: &Cloud, index: usize) -> f32 {
        match self {
            Self::Intensity => cloud.intensity.get(index).copied().unwrap_or(0.0),
            Self::Field { offset } => (cloud.fields[0].get_f64(index) - offset) as f32,
        }
    }
}

/// A linear function of a point's position, range and value. It expresses every palette attribute, here and in
/// the shader.
#[derive(Clone, Copy, Debug, Default)]
pub struct ColourMapping {
    pub per_position: DVec3,
    pub per_range: f64,
    pub per_value: f64,
    pub constant: f64,
    pub values: ValueSource,
}

impl ColourMapping {
    /// `None` if the colour does not come from the palette.
    pub fn new(view: &View, slice: &Slice, newest: &Slice) -> Option<Self> {
        let along_axis = |axis: usize| {
            let world_from_frame: Transform<World, Sensor> = if view.colour_axes == ColourAxes::Sensor {
                newest.world_from_sensor
            } else {
                Transform::IDENTITY
            };
            let frame_from_slice = world_from_frame.inverse() * slice.world_from_sensor;
            let per_position = DMat3::from_quat(frame_from_slice.rotation).row(axis);
            Self { per_position, constant: frame_from_slice.translation_m[axis], ..Self::default() }
        };
        let age_s = seconds_from_nanos(newest.stamp_nanos.saturating_sub(slice.stamp_nanos));
        match view.colour_by {
            _ if view.is_overlay => None,
            ColourBy::X => Some(along_axis(0)),
            ColourBy::Y => Some(along_axis(1)),
            ColourBy::Z => Some(along_axis(2)),
            ColourBy::Range => Some(Self { per_range: 1.0, ..Self::default() }),
            ColourBy::Intensity => {
                (!slice.cloud.intensity.is_empty()).then(|| Self { per_value: 1.0, ..Self::default() })
            }
            ColourBy::Age => Some(Self { constant: age_s, ..Self::default() }),
            ColourBy::Field => {
                let field = slice
                    .cloud
                    .fields
                    .first()
                    .filter(|field| view.colour_field.as_deref() == Some(&field.name))?;
                let values = ValueSource::from_field(field);
                Some(Self { per_value: 1.0, constant: values.get_offset(), values, ..Self::default() })
            }
            ColourBy::Segmentation | ColourBy::Sensor | ColourBy::Flat | ColourBy::Rgb => None,
        }
    }

    pub fn evaluate(&self, point_m: Vec3, value: f32) -> f64 {
        let point_m = point_m.as_dvec3();
        self.per_position.dot(point_m)
            + self.per_range * point_m.length()
            + self.per_value * f64::from(value)
            + self.constant
    }

    /// Returns the mapping that gives 0 at `low` and 1 at `high`.
    pub fn normalise(self, [low, high]: [f64; 2]) -> Self {
        // As in rviz, an empty range is treated as 0.001 wide.
        let gain = if high == low { 1000.0 } else { (high - low).recip() };
        Self {
            per_position: self.per_position * gain,
            per_range: self.per_range * gain,
            per_value: self.per_value * gain,
            constant: (self.constant - low) * gain,
            values: self.values,
        }
    }
}

/// Automatic colour bounds, rounded and with hysteresis so that they do not flicker.
#[derive(Default)]
pub struct AutoBounds {
    recent: VecDeque<[f64; 2]>,
    pub bounds: Option<[f64; 2]>,
}

impl AutoBounds {
    pub fn observe(&mut self, values: Vec<f64>) {
        let Some(latest) = compute_quantiles(values, [0.01, 0.99]) else { return };
        self.recent.truncate(BOUNDS_WINDOW_FRAMES - 1);
        self.recent.push_front(latest);
        let [low, high] = self.recent.iter().fold(latest, |[low, high], &[a, b]| [a.min(low), b.max(high)]);
        let still_fits = |&[current_low, current_high]: &[f64; 2]| {
            let span = current_high - current_low;
            low > current_low - 0.15 * span && high < current_high + 0.15 * span && high - low > 0.5 * span
        };
        let step = round_up_125((high - low).max(0.1) / 25.0);
        let low = (low / step).round() * step;
        self.bounds =
            self.bounds.filter(still_fits).or(Some([low, ((high / step).round() * step).max(low + step)]));
    }
}

#[cfg(test)]
mod tests {
    use glam::DQuat;

    use super::*;
    use crate::model::test_data::{assert_close, build_slice};

    #[test]
    fn mappings_evaluate_each_attribute_in_the_selected_frame() {
        // The slice's sensor faces north at (10, 0, 1), and the newest slice's faces east at (4, 0, 0).
        let north = DQuat::from_rotation_z(90_f64.to_radians());
        let slice = Slice {
            world_from_sensor: Transform::new(DVec3::new(10.0, 0.0, 1.0), north),
            ..build_slice(&[])
        };
        let newest = Slice {
            stamp_nanos: 1_500_000_000,
            world_from_sensor: Transform::new(DVec3::X * 4.0, DQuat::IDENTITY),
            ..build_slice(&[])
        };
        let evaluate = |colour_by, colour_axes| {
            let view = View { colour_by, colour_axes, ..View::default() };
            ColourMapping::new(&view, &slice, &newest).unwrap().evaluate(Vec3::new(2.0, 3.0, 6.0), 0.0)
        };
        let attributes = [ColourBy::X, ColourBy::Y, ColourBy::Z, ColourBy::Range, ColourBy::Age];
        assert_close(attributes.map(|by| evaluate(by, ColourAxes::World)), [7.0, 2.0, 7.0, 7.0, 1.5]);
        assert_close([evaluate(ColourBy::X, ColourAxes::Sensor)], [3.0]);
    }

    #[test]
    fn a_missing_attribute_and_the_overlay_have_no_mapping() {
        let slice = build_slice(&[Vec3::X]);
        for view in [
            View { colour_by: ColourBy::Intensity, ..View::default() },
            View { is_overlay: true, ..View::default() },
        ] {
            assert!(ColourMapping::new(&view, &slice, &slice).is_none());
        }
    }

    #[test]
    fn a_normalised_mapping_is_0_and_1_at_its_bounds() {
        let mapping = ColourMapping { per_value: 1.0, ..ColourMapping::default() };
        let evaluate = |bounds, intensity| mapping.normalise(bounds).evaluate(Vec3::ONE, intensity);
        assert_close(
            [50.0, 125.0, 200.0].map(|intensity| evaluate([50.0, 200.0], intensity)),
            [0.0, 0.5, 1.0],
        );
        assert_close([evaluate([0.0, 0.0], 0.001)], [1.0]);
    }

    #[test]
    fn the_rainbow_has_the_corner_colours_of_rviz() {
        let stops = build_stops(Palette::Rainbow, true);
        let corners = [0, 8, 16, 24, 32, 40].map(|index| to_css_colour(stops[index]));
        let expected = ["255 0 0", "255 255 0", "0 255 0", "0 255 255", "0 0 255", "255 0 255"];
        assert_eq!(corners, expected.map(|channels| format!("rgb({channels})")));
    }

    #[test]
    fn automatic_bounds_ignore_outliers_and_small_changes() {
        let build_values =
            |max: f64| Vec::from_iter((0..=1000).map(|index| f64::from(index) * max / 1000.0).chain([1e6]));
        let mut auto_bounds = AutoBounds::default();
        for (max, expected) in [(10.0, 10.0), (11.0, 10.0), (20.0, 20.0)] {
            auto_bounds.observe(build_values(max));
            assert_eq!(auto_bounds.bounds, Some([0.0, expected]));
        }
        for _ in 1..BOUNDS_WINDOW_FRAMES {
            auto_bounds.observe(build_values(4.0));
        }
        assert_eq!(auto_bounds.bounds, Some([0.0, 20.0]));
        auto_bounds.observe(build_values(4.0));
        assert_close(auto_bounds.bounds.unwrap(), [0.0, 4.0]);
    }
}
