//! Mouse, touch and keyboard input on the canvas.

use std::collections::BTreeMap;

use glam::DVec2;
use leptos::ev::{KeyboardEvent, MouseEvent, PointerEvent, WheelEvent};
use leptos::prelude::*;

use super::context::Scene;
use super::picking::{handle_click, hover_beam};
use crate::model::view::CameraMode;
use crate::ui::app::App;
use crate::ui::browser::capture_pointer;
use crate::ui::scan_analysis::ScanAnalysis;

const DEGREES_PER_PX: f64 = 0.3;
const KEY_STEP_PX: f64 = 20.0;

/// A press that moves less than this is a click.
const MAX_CLICK_TRAVEL_PX: f64 = 5.0;

#[derive(Default)]
struct ActivePointers {
    positions_px: BTreeMap<i32, DVec2>,
    travel_px: f64,
}

#[derive(Clone, Copy)]
pub struct Gestures {
    app: App,
    analysis: ScanAnalysis,
    scene: Scene,
    pointers: StoredValue<ActivePointers>,
}

fn get_position_px(event: &MouseEvent) -> DVec2 {
    DVec2::new(event.offset_x().into(), event.offset_y().into())
}

impl Gestures {
    pub fn new(app: App, analysis: ScanAnalysis, scene: Scene) -> Self {
        Self { app, analysis, scene, pointers: StoredValue::default() }
    }

    pub fn on_pointer_down(self, event: &PointerEvent) {
        capture_pointer(event);
        let mut pointers = self.pointers.write_value();
        pointers.travel_px = if pointers.positions_px.is_empty() { 0.0 } else { f64::INFINITY };
        pointers.positions_px.insert(event.pointer_id(), get_position_px(event));
    }

    pub fn on_pointer_move(self, event: &PointerEvent) {
        let (current_px, pointers) = (get_position_px(event), &mut *self.pointers.write_value());
        let Some(stored_px) = pointers.positions_px.get_mut(&event.pointer_id()) else {
            return hover_beam(self.app, self.analysis, self.scene, current_px);
        };
        let previous_px = std::mem::replace(stored_px, current_px);
        pointers.travel_px += previous_px.distance(current_px);
        match pointers.positions_px.iter().find(|(id, _)| **id != event.pointer_id()) {
            Some((_, other_px)) => {
                self.app
                    .camera
                    .write()
                    .zoom(previous_px.distance(*other_px).max(1.0) / current_px.distance(*other_px).max(1.0));
                self.pan((current_px - previous_px) / 2.0);
            }
            None if pointers.travel_px < MAX_CLICK_TRAVEL_PX => {}
            None if event.shift_key() || event.buttons() > 1 => self.pan(current_px - previous_px),
            None => self.orbit_by(current_px - previous_px),
        }
    }

    pub fn on_pointer_up(self, event: &PointerEvent) {
        let was_down = self.pointers.write_value().positions_px.remove(&event.pointer_id()).is_some();
        let is_click =
            self.pointers.read_value().travel_px < MAX_CLICK_TRAVEL_PX && event.type_() == "pointerup";
        if was_down && is_click && event.button() == 0 {
            handle_click(self.app, self.scene, get_position_px(event));
        }
    }

    pub fn on_wheel(self, event: &WheelEvent) {
        event.prevent_default();
        let px_per_unit = if event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL { 1.0 } else { 30.0 };
        self.app.camera.write().zoom((event.delta_y() * px_per_unit / 700.0).exp());
    }

    pub fn on_key_down(self, event: &KeyboardEvent) {
        let step = |direction: DVec2| {
            if event.shift_key() {
                self.pan(direction * KEY_STEP_PX)
            } else {
                self.orbit_by(direction * KEY_STEP_PX)
            }
        };
        match event.key().as_str() {
            _ if event.ctrl_key() || event.meta_key() || event.alt_key() => return,
            "ArrowLeft" => step(DVec2::NEG_X),
            "ArrowRight" => step(DVec2::X),
            "ArrowUp" => step(DVec2::NEG_Y),
            "ArrowDown" => step(DVec2::Y),
            "+" | "=" => self.app.camera.write().zoom(0.8),
            "-" => self.app.camera.write().zoom(1.25),
            _ => return,
        }
        event.prevent_default();
    }

    /// Orbits the camera. The top view pans instead, and the sensor view first switches to follow mode.
    fn orbit_by(self, delta_px: DVec2) {
        match self.app.camera.get_untracked().mode {
            CameraMode::Top => return self.pan(delta_px),
            CameraMode::Sensor => self.scene.set_mode(self.app, CameraMode::Follow),
            CameraMode::Follow | CameraMode::Orbit => {}
        }
        self.app.camera.update(|camera| {
            camera.heading_deg = (camera.heading_deg - delta_px.x * DEGREES_PER_PX).rem_euclid(360.0);
            camera.tilt_deg = (camera.tilt_deg + delta_px.y * DEGREES_PER_PX).clamp(-89.0, 89.0);
        });
    }

    fn pan(self, delta_px: DVec2) {
        if let Some(projection) = self.scene.panes.read_untracked().first().map(|pane| pane.projection) {
            self.app.camera.write().target_m +=
                (projection.up * delta_px.y - projection.right * delta_px.x) * projection.metres_per_px();
        }
    }
}
