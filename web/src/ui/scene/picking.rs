//! Picking with the pointer: one click shows a point's values, and two measure a distance.

use glam::DVec2;
use leptos::prelude::*;

use super::context::{Scene, use_scene};
use crate::model::format::{format_compact, format_fixed, format_metres, format_vector};
use crate::model::scene::pane::Pane;
use crate::model::scene::picking::{PickedPoint, find_nearest_beam, find_nearest_point, list_drawn_slices};
use crate::ui::app::{App, use_app};
use crate::ui::scan_analysis::ScanAnalysis;
use crate::ui::widgets::Figure;

fn find_pane(scene: Scene, position_px: DVec2) -> Option<Pane> {
    scene.panes.read_untracked().iter().rfind(|pane| pane.projection.left_px <= position_px.x).cloned()
}

pub fn handle_click(app: App, scene: Scene, position_px: DVec2) {
    let Some(pane) = find_pane(scene, position_px) else { return };
    let found = find_nearest_point(
        &pane,
        app.store.read_value().displayed(),
        position_px,
        app.view.read_untracked().point_size_px / 2.0,
        |lidar| list_drawn_slices(lidar, &app.view.read_untracked()),
    );
    let mut picked = scene.picked.write();
    if !scene.is_measuring.get_untracked() {
        scene.click_ray.set(Some(pane.projection.unproject_ray(position_px)));
        picked.clear();
    } else if picked.len() == 2 && found.is_some() {
        picked.clear();
    }
    picked.extend(found);
}

/// Highlights the beam whose endpoint is under the pointer, while the comparison is open.
pub fn hover_beam(app: App, analysis: ScanAnalysis, scene: Scene, position_px: DVec2) {
    let find = || {
        find_nearest_beam(
            scene.panes.read_untracked().first()?,
            &*analysis.scan.get_untracked()?,
            position_px,
        )
    };
    if app.view.with_untracked(|view| view.show_comparison && view.show_scan) {
        let found = find();
        analysis.hovered_beam.maybe_update(|beam| std::mem::replace(beam, found) != found);
    }
}

#[component]
pub fn PickReadout() -> impl IntoView {
    let (app, scene) = (use_app(), use_scene());
    // A point is discarded once its lidar is hidden or gone, or shows an unrelated cloud.
    Effect::new(move || {
        let (panes, store) = (scene.panes.read(), app.store.read_value());
        let is_current = |point: &PickedPoint| {
            let mut lidars = panes.iter().flat_map(|pane| pane.lidars(store.displayed()));
            lidars.any(|(id, lidar)| *id == point.sensor_id && lidar.get_generation() == point.generation)
        };
        scene.picked.maybe_update(|picked| picked.extract_if(.., |point| !is_current(point)).count() > 0);
    });
    let figure = |label, id, text: Option<String>| {
        text.map(|text| view! { <Figure label id value=move || Some(text.clone()) /> })
    };
    move || {
        let figures = match (&scene.picked.get()[..], scene.is_measuring.get()) {
            ([], false) => return None,
            ([point], false) => vec![
                figure("Point of", "picked-sensor", Some(format!("{} #{}", point.sensor_id, point.sequence))),
                figure("World", "picked-world", Some(format_vector(point.world_m))),
                figure("Sensor", "picked-local", Some(format_vector(point.sensor_m))),
                figure("Range", "picked-range", Some(format_metres(point.sensor_m.length()))),
                figure(
                    "Bearing",
                    "picked-bearing",
                    Some(format_fixed(point.sensor_m.truncate().to_angle().to_degrees(), 2) + "°"),
                ),
                figure(
                    "Intensity",
                    "picked-intensity",
                    point.intensity.map(|value| format_compact(value.into())),
                ),
                figure("Segment", "picked-segment", point.segmentation.map(|id| id.to_string())),
                figure("Field", "picked-field", point.field_text.clone()),
            ],
            ([from, to], _) => vec![
                figure("Distance", "ruler", Some(format_metres(from.world_m.distance(to.world_m)))),
                figure("In x, y, z", "ruler-axes", Some(format_vector(to.world_m - from.world_m))),
            ],
            ([], true) => vec![figure("Ruler", "ruler-hint", Some("click a point".to_owned()))],
            _ => vec![figure("Ruler", "ruler-hint", Some("click a second point".to_owned()))],
        };
        Some(view! { <dl class="card table readout" aria-live="polite">{figures}</dl> })
    }
}
