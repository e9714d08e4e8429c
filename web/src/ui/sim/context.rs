//! The simulator's status, and the requests that change it.

use std::time::Duration;

use glam::DVec3;
use gloo_net::http::Method;
use leptos::prelude::*;
use leptos::task::spawn_local;
use lidarscope_core::api::simulator::{SimulatorChange, SimulatorStatus};
use serde_json::Value;

use crate::model::view::{Camera, CameraMode};
use crate::ui::api::{self, parse_body, to_body};
use crate::ui::app::App;

pub const STATUS_POLL_PERIOD: Duration = Duration::from_millis(250);

const LAB_CENTRE_M: DVec3 = DVec3::new(0.0, 2.0, 1.0);

const LAB_DISTANCE_M: f64 = 13.0;

#[derive(Clone, Copy)]
pub struct Simulator {
    pub app: App,
    pub status: RwSignal<SimulatorStatus>,
    /// The source is the built-in simulator, and the page is connected to the server.
    pub is_available: Memo<bool>,
    pub shows_world: Memo<bool>,
    /// The index of the chosen body's collision shape.
    pub selected_body: RwSignal<Option<usize>>,
}

impl Simulator {
    /// Creates a memo of one part of the status.
    pub fn create_memo<T: PartialEq + Send + Sync + 'static>(
        self,
        read: fn(&SimulatorStatus) -> T,
    ) -> Memo<T> {
        Memo::new(move |_| read(&self.status.read()))
    }

    /// Sends a request to `path` under `/api/simulator`, and shows a toast if it fails.
    pub async fn send_request(self, method: Method, path: &str, body: Option<Value>) -> Option<Value> {
        let response = api::send_request(method, &format!("api/sim{path}"), body).await;
        response.map_err(|error| self.app.show_toast(error)).ok()
    }

    /// Sends a request in the background, to a route that responds with the status.
    pub fn spawn_request(self, method: Method, path: String, body: Option<Value>) {
        spawn_local(async move { self.apply_response(self.send_request(method, &path, body).await) });
    }

    pub fn send_change(self, change: SimulatorChange) {
        self.spawn_request(Method::PATCH, String::new(), to_body(&change));
    }

    /// Resets the camera for a newly selected world.
    pub fn reset_camera(self) {
        let app = self.app;
        if self.status.read_untracked().bodies.is_empty() {
            app.camera.set(Camera::default());
            // Fits again after the new world's points have arrived.
            set_timeout(move || app.camera.write().distance_m = None, Duration::from_millis(700));
        } else {
            // Uses outlines and a fixed camera, because bodies are hard to see as points or from a moving camera.
            app.view.write().show_world = true;
            let lab_camera = Camera { mode: CameraMode::Orbit, target_m: LAB_CENTRE_M, ..Camera::default() };
            app.camera.set(Camera { distance_m: Some(LAB_DISTANCE_M), ..lab_camera });
        }
    }

    pub fn apply_response(self, response: Option<Value>) {
        if let Some(status) = response.and_then(parse_body) {
            self.status.set(status);
        }
    }
}
