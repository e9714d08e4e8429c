//! A drag handle for each edge of the scan's height band.

use glam::{DVec2, DVec3};
use leptos::ev;
use leptos::prelude::*;
use lidarscope_core::scan::ScanSettings;

use super::context::use_scene;
use crate::model::format::format_fixed;
use crate::model::scene::height_band::{get_band_edges_m, get_band_radius_m, get_world_from_scan};
use crate::ui::app::use_app;
use crate::ui::browser::capture_pointer;
use crate::ui::scan_analysis::use_scan_analysis;

const KEY_STEP_M: f64 = 0.05;

/// The index of each edge in a pair of heights.
const BOTTOM: usize = 0;
const TOP: usize = 1;

#[component]
pub fn HeightBandHandles() -> impl IntoView {
    let app = use_app();
    view! {
        <Show when=move || app.view.read().show_height_band>
            <Handle edge=TOP label="Top of the height band" />
            <Handle edge=BOTTOM label="Bottom of the height band" />
        </Show>
    }
}

#[component]
fn Handle(edge: usize, label: &'static str) -> impl IntoView {
    let (analysis, scene) = (use_scan_analysis(), use_scene());
    let pane = move || scene.panes.read().first().cloned();
    let edges = Memo::new(move |_| Some(get_band_edges_m(&analysis.layout.get()?, &pane()?)));
    let height_m = move || edges.get().map_or(0.0, |edges_m| edges_m[edge]);
    // The handles are on opposite sides of the outline, so that they do not overlap when the band is thin.
    let position_px = Memo::new(move |_| {
        let (pane, side) = (pane()?, if edge == TOP { 1.0 } else { -1.0 });
        let world_from_scan = get_world_from_scan(&analysis.layout.get()?, &pane);
        let outward =
            (world_from_scan.rotation.conjugate() * pane.projection.right).with_z(0.0).normalize_or(DVec3::X);
        let point_m = world_from_scan.apply((outward * side * get_band_radius_m(&pane)).with_z(height_m()));
        pane.projection.project_to_screen(&pane.projection.clip_from_world, point_m).map(DVec3::truncate)
    });
    let move_to = move |requested_m: f64| {
        let (Some(edges_m), Some(layout)) = (edges.get(), analysis.layout.get()) else { return };
        let is_bounded = [layout.heights.min_m.is_finite(), layout.heights.max_m.is_finite()];
        let to_centimetre = |metres: f64| (metres * 100.0).round() / 100.0;
        let settings = analysis.settings.get();
        // The level slice's top rises with the range, which a fixed band would not keep.
        if edge == BOTTOM && layout.heights.rise.is_some() {
            let bottom_m = requested_m.min(edges_m[TOP]) - f64::from(layout.heights.rise_origin_m);
            return analysis
                .set_scan_settings(ScanSettings { slice_bottom: Some(to_centimetre(bottom_m)), ..settings });
        }
        let mut heights_m = [BOTTOM, TOP].map(|side| is_bounded[side].then(|| to_centimetre(edges_m[side])));
        let other_m = heights_m[1 - edge].unwrap_or(requested_m);
        heights_m[edge] = Some(to_centimetre(if edge == TOP {
            requested_m.max(other_m)
        } else {
            requested_m.min(other_m)
        }));
        analysis.set_scan_settings(ScanSettings {
            height_min: heights_m[BOTTOM],
            height_max: heights_m[TOP],
            ..settings
        });
    };

    // The pointer's y coordinate and the edge's height at the start of the drag.
    let drag_start = StoredValue::new(None::<(f64, f64)>);
    let on_pointer_move = move |event: ev::PointerEvent| {
        if let Some(((from_px, from_m), pane)) = drag_start.get_value().zip(pane()) {
            // A vertical distance projects to zero in a top view, so the scale is limited.
            let metres_per_px = pane.projection.metres_per_px() / pane.projection.up.z.abs().max(0.5);
            move_to(from_m + (from_px - f64::from(event.client_y())) * metres_per_px);
        }
    };
    let on_key_down = move |event: ev::KeyboardEvent| match event.key().as_str() {
        "ArrowUp" | "ArrowRight" => move_to(height_m() + KEY_STEP_M),
        "ArrowDown" | "ArrowLeft" => move_to(height_m() - KEY_STEP_M),
        _ => {}
    };
    let px = move |read: fn(DVec2) -> f64| move || format!("{:.0}px", position_px.get().map_or(-100.0, read));
    view! {
        <div
            class="floating handle" role="slider" tabindex="0" aria-label=label title=label aria-orientation="vertical"
            aria-valuemin="-1000" aria-valuemax="1000" aria-valuenow=move || format_fixed(height_m(), 2)
            style:left=px(|position| position.x) style:top=px(|position| position.y)
            on:pointerdown=move |event| {
                capture_pointer(&event);
                drag_start.set_value(Some((event.client_y().into(), height_m())));
            }
            on:pointermove=on_pointer_move
            on:lostpointercapture=move |_| drag_start.set_value(None)
            on:keydown=on_key_down
        >
            {move || format!("↕ {} m", format_fixed(height_m(), 2))}
        </div>
    }
}
