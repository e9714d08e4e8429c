//! The scene's canvas and the overlays on it.

use leptos::prelude::*;

use super::context::use_scene;
use super::gestures::Gestures;
use super::height_band::HeightBandHandles;
use super::notice::Notices;
use super::overlays::{HistorySlider, Legend, PaneNames, Toolbar};
use super::picking::PickReadout;
use super::render_loop::RenderLoop;
use super::vehicle_labels::VehicleLabels;
use crate::ui::app::use_app;
use crate::ui::scan_analysis::use_scan_analysis;

#[component]
pub fn SceneView() -> impl IntoView {
    let (app, analysis, scene) = (use_app(), use_scan_analysis(), use_scene());
    let canvas = NodeRef::<leptos::html::Canvas>::new();
    canvas.on_load(move |canvas| RenderLoop::mount(canvas, app, analysis, scene));
    let gestures = Gestures::new(app, analysis, scene);
    view! {
        <section class="scene" aria-label="3D view">
            <canvas
                node_ref=canvas data-testid="scene" tabindex="0" role="application"
                aria-label="The cloud and its scan. Arrow keys rotate the view, and + and - zoom."
                class:measuring=scene.is_measuring
                on:pointerdown=move |event| gestures.on_pointer_down(&event)
                on:pointermove=move |event| gestures.on_pointer_move(&event)
                on:pointerup=move |event| gestures.on_pointer_up(&event)
                on:pointercancel=move |event| gestures.on_pointer_up(&event)
                on:pointerleave=move |_| { analysis.hovered_beam.maybe_update(|beam| beam.take().is_some()); }
                on:wheel=move |event| gestures.on_wheel(&event)
                on:keydown=move |event| gestures.on_key_down(&event)
                on:contextmenu=|event| event.prevent_default()
            />
            <VehicleLabels />
            <HeightBandHandles />
            <PaneNames />
            <div class="floating top">
                <Toolbar />
                <Notices />
            </div>
            <div class="floating bottom">
                <Legend />
                <HistorySlider />
                <PickReadout />
            </div>
        </section>
    }
}
