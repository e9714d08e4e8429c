//! The container of both plots, and its pointer and keyboard input.

use glam::DVec2;
use leptos::ev::{KeyboardEvent, PointerEvent};
use leptos::prelude::*;

use super::canvas::{PlotGeometry, draw_plot};
use crate::model::scan_plot::find_beam_at_angle;
use crate::ui::app::use_app;
use crate::ui::scan_analysis::{ScanAnalysis, use_scan_analysis};

/// Draws grid lines and labels in SVG, under a canvas for the data of each scan.
#[component]
pub fn Plot(
    id: &'static str,
    label: &'static str,
    geometry: PlotGeometry,
    /// Maps a position in the plot, normalised from 0 to 1 on each axis, to an angle.
    get_angle_rad: Callback<DVec2, f64>,
    children: Children,
) -> impl IntoView {
    let (app, analysis, canvas) = (use_app(), use_scan_analysis(), NodeRef::<leptos::html::Canvas>::new());
    let (is_comparing, PlotGeometry { origin, size, .. }) =
        (Memo::new(move |_| app.view.read().show_comparison), geometry);
    Effect::new(move |_| {
        canvas
            .get()
            .map(|canvas| draw_plot(&canvas, geometry, analysis, is_comparing.get(), app.is_dark.get()))
    });
    let on_pointer =
        move |event: PointerEvent| hover_angle(analysis, get_angle_rad.run(get_normalised_position(&event)));
    view! {
        <div
            class=format!("plot {id}") data-testid=id tabindex="0" role="application" aria-label=label
            on:pointermove=on_pointer on:pointerdown=on_pointer
            on:pointerleave=move |event| if event.pointer_type() == "mouse" { analysis.hovered_beam.set(None) }
            on:blur=move |_| analysis.hovered_beam.set(None)
            on:keydown=move |event| step_beam(analysis, &event)
        >
            <svg viewBox=format!("{} {} {} {}", origin.x, origin.y, size.x, size.y) aria-hidden="true">{children()}</svg>
            <canvas node_ref=canvas />
        </div>
    }
}

/// Returns the pointer's position in the plot, normalised from 0 to 1 on each axis.
fn get_normalised_position(event: &PointerEvent) -> DVec2 {
    let plot = event_target::<web_sys::Element>(event).get_bounding_client_rect();
    DVec2::new(
        (f64::from(event.client_x()) - plot.left()) / plot.width(),
        (f64::from(event.client_y()) - plot.top()) / plot.height(),
    )
}

fn hover_angle(analysis: ScanAnalysis, angle_rad: f64) {
    let found = analysis.scan.get_untracked().and_then(|scan| find_beam_at_angle(&scan, angle_rad));
    analysis.hovered_beam.maybe_update(|beam| std::mem::replace(beam, found) != found);
}

/// Selects the next or previous beam on an arrow key.
fn step_beam(analysis: ScanAnalysis, event: &KeyboardEvent) {
    let count = analysis.scan.get_untracked().map_or(1, |scan| scan.ranges.len().max(1));
    let step = match event.key().as_str() {
        "ArrowRight" | "ArrowUp" => 1,
        "ArrowLeft" | "ArrowDown" => count - 1,
        _ => return,
    };
    event.prevent_default();
    analysis.hovered_beam.update(|beam| *beam = Some(beam.map_or(count / 2, |beam| (beam + step) % count)));
}
