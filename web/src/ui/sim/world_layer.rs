//! Draws the world's geometry as translucent lines under the cloud.

use std::sync::Arc;
use std::time::Duration;

use glam::{DAffine3, Vec3};
use gloo_net::http::Method;
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::context::Simulator;
use crate::model::scene::drawing::{Drawing, Stroke};
use crate::ui::api::{build_request, poll};
use crate::ui::scene::context::Scene;

/// Equal to the lidar's sample period.
const MOVING_POLL_PERIOD: Duration = Duration::from_millis(100);

type Lines = RwSignal<Arc<Vec<Vec3>>>;

pub fn start(simulator: Simulator, scene: Scene) {
    let (fixed, moving) = (Lines::default(), Lines::default());
    let is_visible = Memo::new(move |_| simulator.shows_world.get() && simulator.is_available.get());
    // Polling stops while the view is paused, so that the bodies stay aligned with the points.
    let is_updating = Memo::new(move |_| is_visible.get() && simulator.app.pause.read().is_none());
    let layout_revision = simulator.create_memo(|status| status.layout_revision);
    Effect::new(move || {
        layout_revision.track();
        if is_visible.get() {
            spawn_local(fetch_outline("fixed", fixed));
        }
    });
    Effect::new(move || {
        if is_updating.get() {
            poll(MOVING_POLL_PERIOD, move || fetch_outline("moving", moving));
        }
    });
    Effect::new(move || {
        let [fixed_colour, moving_colour] = if simulator.app.is_dark.get() {
            [[0.62, 0.68, 0.78, 0.3], [1.0, 0.85, 0.4, 0.8]]
        } else {
            [[0.25, 0.3, 0.4, 0.3], [0.6, 0.4, 0.0, 0.8]]
        };
        let draw = |(lines, colour, stroke): (Lines, _, _)| Drawing {
            vertices_m: lines.get(),
            world_from_local: DAffine3::IDENTITY,
            colour,
            stroke,
        };
        let displayed = [(fixed, fixed_colour, Stroke::Lines), (moving, moving_colour, Stroke::LinesOnTop)]
            .into_iter()
            .filter(|_| simulator.shows_world.get());
        let drawings = displayed.map(draw).filter(|drawing| !drawing.vertices_m.is_empty()).collect();
        scene.layers.write().insert("world", drawings);
    });
}

/// Fetches one part of the outline. Sets `lines` only if it has changed, so that a static scene is not redrawn.
async fn fetch_outline(part: &str, lines: Lines) {
    let Ok(response) = build_request(Method::GET, &format!("api/sim/outline/{part}")).send().await else {
        return;
    };
    if response.ok()
        && let Ok(bytes) = response.binary().await
    {
        let vertices_m: Vec<Vec3> = bytemuck::pod_collect_to_vec(&bytes);
        if **lines.read_untracked() != vertices_m {
            lines.set(Arc::new(vertices_m));
        }
    }
}
