//! View settings. They are stored in the URL fragment, so that a link reproduces the view.

use glam::DVec3;
use lidarscope_core::scan::ScanSettings;
use lidarscope_core::wire::FieldRequest;
use serde::{Deserialize, Serialize};

/// An enum with a display label for each variant.
pub trait Labelled: Copy + PartialEq + Send + Sync + 'static {
    const LABELS: &'static [(Self, &'static str)];

    fn label(self) -> &'static str {
        Self::LABELS.iter().find(|(variant, _)| *variant == self).map_or("", |(_, label)| label)
    }
}

macro_rules! labelled_enums {
    ($($name:ident { $($variant:ident: $label:literal),* $(,)? })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($variant),* }

        impl Labelled for $name {
            const LABELS: &'static [(Self, &'static str)] = &[$((Self::$variant, $label)),*];
        }
    )*};
}

labelled_enums! {
    ColourBy {
        X: "X", Y: "Y", Z: "Z (height)", Range: "Range", Intensity: "Intensity", Segmentation: "Segmentation",
        Sensor: "Sensor", Age: "Age", Flat: "Flat", Rgb: "RGB", Field: "Field",
    }
    ColourAxes { World: "World", Sensor: "Sensor" }
    Palette { Ocean: "Ocean (no red)", Rainbow: "Rainbow (rviz)", Turbo: "Turbo", Viridis: "Viridis" }
    PointShape { Square: "Square", Round: "Round" }
    Theme { System: "System", Dark: "Dark", Light: "Light" }
    CameraMode { Follow: "Follow", Orbit: "Orbit", Top: "Top-down", Sensor: "Sensor" }
    Tab { Scan: "Scan", View: "View", Sensors: "Sensors", Simulator: "Simulator", Files: "Files" }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// The lidar that the figures and plots describe. An unknown id selects the first lidar.
    #[serde(rename = "sensor")]
    pub selected_lidar: Option<String>,
    /// A lidar to show in a second pane, with the same camera.
    #[serde(rename = "beside")]
    pub second_pane_lidar: Option<String>,
    #[serde(rename = "hidden")]
    pub hidden_lidars: Vec<String>,
    #[serde(rename = "cloud")]
    pub show_cloud: bool,
    #[serde(rename = "scan")]
    pub show_scan: bool,
    /// Draws the cloud in a uniform colour, to contrast with the scan.
    #[serde(rename = "overlay")]
    pub is_overlay: bool,
    #[serde(rename = "colour")]
    pub colour_by: ColourBy,
    /// The field's name, for [`ColourBy::Field`].
    #[serde(rename = "field")]
    pub colour_field: Option<String>,
    #[serde(rename = "frame")]
    pub colour_axes: ColourAxes,
    pub palette: Palette,
    #[serde(rename = "low")]
    pub colour_min: Option<f64>,
    #[serde(rename = "high")]
    pub colour_max: Option<f64>,
    #[serde(rename = "size")]
    pub point_size_px: f64,
    #[serde(rename = "shape")]
    pub point_shape: PointShape,
    pub opacity: f64,
    #[serde(rename = "shading")]
    pub depth_shading: bool,
    /// How long points are retained, in simulated seconds.
    #[serde(rename = "decay")]
    pub decay_s: f64,
    /// The maximum number of retained points, in millions.
    #[serde(rename = "budget")]
    pub budget_million_points: f64,
    #[serde(rename = "grid")]
    pub show_grid: bool,
    #[serde(rename = "axes")]
    pub show_axes: bool,
    #[serde(rename = "rings")]
    pub show_rings: bool,
    #[serde(rename = "trail")]
    pub show_trail: bool,
    #[serde(rename = "fov")]
    pub show_field_of_view: bool,
    #[serde(rename = "rays")]
    pub show_rays: bool,
    /// Draws the built-in simulator's geometry.
    #[serde(rename = "world")]
    pub show_world: bool,
    /// Draws the scan's height band, and dims the points that the scan rejects.
    #[serde(rename = "band")]
    pub show_height_band: bool,
    #[serde(rename = "compare")]
    pub show_comparison: bool,
    /// A second set of scan settings, binned in this page only.
    #[serde(rename = "b")]
    pub scan_b_settings: Option<ScanSettings>,
    pub tab: Tab,
    #[serde(rename = "losses")]
    pub show_losses: bool,
    pub theme: Theme,
}

impl Default for View {
    fn default() -> Self {
        Self {
            selected_lidar: None,
            second_pane_lidar: None,
            hidden_lidars: Vec::new(),
            show_cloud: true,
            show_scan: true,
            is_overlay: false,
            colour_by: ColourBy::Z,
            colour_field: None,
            colour_axes: ColourAxes::World,
            palette: Palette::Ocean,
            colour_min: None,
            colour_max: None,
            point_size_px: 2.0,
            point_shape: PointShape::Square,
            opacity: 1.0,
            depth_shading: true,
            decay_s: 0.0,
            budget_million_points: 3.0,
            show_grid: true,
            show_axes: true,
            show_rings: false,
            show_trail: true,
            show_field_of_view: false,
            show_rays: false,
            show_world: false,
            show_height_band: false,
            show_comparison: false,
            scan_b_settings: None,
            tab: Tab::Scan,
            show_losses: false,
            theme: Theme::System,
        }
    }
}

impl View {
    pub fn set_colour_by(&mut self, colour: ColourBy) {
        (self.colour_by, self.is_overlay, self.colour_min, self.colour_max) = (colour, false, None, None);
        self.colour_field = None;
    }

    /// Returns the field that the colours need and that the server sends only on request.
    pub fn get_field_request(&self) -> Option<FieldRequest> {
        match self.colour_by {
            ColourBy::Rgb => Some(FieldRequest::Rgb),
            ColourBy::Field => self.colour_field.clone().map(FieldRequest::Named),
            _ => None,
        }
    }

    pub fn set_overlay(&mut self, is_on: bool) {
        (self.is_overlay, self.show_cloud, self.show_scan) =
            (is_on, self.show_cloud || is_on, self.show_scan || is_on);
    }
}

/// Separate from [`View`] because it changes with every pointer move.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Camera {
    #[serde(rename = "camera")]
    pub mode: CameraMode,
    /// The viewing direction, counter-clockwise from east.
    #[serde(rename = "heading")]
    pub heading_deg: f64,
    /// The angle below the horizontal.
    #[serde(rename = "tilt")]
    pub tilt_deg: f64,
    /// `None` requests a fit to the points, as soon as there are any.
    #[serde(rename = "distance")]
    pub distance_m: Option<f64>,
    /// In world coordinates in orbit mode, and otherwise relative to the sensor's position.
    #[serde(rename = "target")]
    pub target_m: DVec3,
}

impl Default for Camera {
    fn default() -> Self {
        Self {
            mode: CameraMode::Follow,
            heading_deg: 70.0,
            tilt_deg: 35.0,
            distance_m: None,
            target_m: DVec3::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selecting_a_colour_attribute_clears_the_overlay_and_the_bounds() {
        let mut view =
            View { is_overlay: true, colour_min: Some(1.0), colour_max: Some(2.0), ..View::default() };
        view.set_colour_by(ColourBy::Range);
        assert_eq!(view, View { colour_by: ColourBy::Range, ..View::default() });
    }

    #[test]
    fn the_overlay_enables_the_cloud_and_the_scan() {
        let mut view = View { show_cloud: false, show_scan: false, ..View::default() };
        view.set_overlay(true);
        assert!(view.is_overlay);
        view.set_overlay(false);
        assert_eq!(view, View::default());
    }
}
