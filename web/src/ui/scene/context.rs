//! The scene's reactive state, which the render loop, the overlays and the panels share.

use std::collections::BTreeMap;

use glam::DVec3;
use leptos::prelude::*;

use crate::model::scene::drawing::Drawing;
use crate::model::scene::pane::Pane;
use crate::model::scene::picking::PickedPoint;
use crate::model::scene::projection::Ray;
use crate::model::view::CameraMode;
use crate::ui::app::App;

/// A summary of the last rendered frame, for the legend and the notices.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FrameSummary {
    /// The values at the two ends of the palette, if a palette is in use.
    pub bounds: Option<[f64; 2]>,
    pub grid_step_m: f64,
    pub ring_step_m: f64,
    pub point_count: usize,
    /// Every `stride`-th point was drawn.
    pub stride: usize,
    /// The cloud lacks the attribute that is selected for colouring.
    pub lacks_attribute: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GraphicsState {
    Ready,
    Unavailable,
    Lost,
}

#[derive(Clone, Copy)]
pub struct Scene {
    /// Drawings added by other parts of the page, by layer name.
    pub layers: RwSignal<BTreeMap<&'static str, Vec<Drawing>>>,
    /// The view ray through the last click.
    pub click_ray: RwSignal<Option<Ray>>,
    pub is_measuring: RwSignal<bool>,
    /// The recent rate at which samples of the selected lidar were drawn, per second.
    pub fps: RwSignal<f64>,
    /// One point, or the two ends of the ruler.
    pub picked: RwSignal<Vec<PickedPoint>>,
    pub panes: RwSignal<Vec<Pane>>,
    pub frame_summary: RwSignal<FrameSummary>,
    pub graphics: RwSignal<GraphicsState>,
    /// Notified to make the render loop save a PNG.
    pub png_requested: Trigger,
}

pub fn use_scene() -> Scene {
    expect_context()
}

impl Scene {
    pub fn new() -> Self {
        Self {
            layers: RwSignal::default(),
            click_ray: RwSignal::default(),
            is_measuring: RwSignal::default(),
            fps: RwSignal::default(),
            picked: RwSignal::default(),
            panes: RwSignal::default(),
            frame_summary: RwSignal::default(),
            graphics: RwSignal::new(GraphicsState::Ready),
            png_requested: Trigger::new(),
        }
    }

    pub fn set_measuring(self, is_on: bool) {
        self.is_measuring.set(is_on);
        self.picked.set(Vec::new());
    }

    /// Changes the camera's mode, and keeps its target's position in the world.
    pub fn set_mode(self, app: App, mode: CameraMode) {
        let sensor_m = self
            .panes
            .read_untracked()
            .first()
            .map_or(DVec3::ZERO, |pane| pane.world_from_sensor.translation_m);
        app.camera.write().set_mode(mode, sensor_m);
    }

    pub fn save_png(self) {
        self.png_requested.notify();
    }
}
