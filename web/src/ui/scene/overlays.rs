//! The controls and labels that are overlaid on the scene.

use leptos::prelude::*;
use leptos::slice;

use super::colour_select::ColourSelect;
use super::context::use_scene;
use crate::model::format::{format_compact, format_fixed};
use crate::model::scene::colour::{build_stops, get_sensor_colour, to_css_colour};
use crate::model::view::{ColourAxes, ColourBy, Labelled};
use crate::ui::app::use_app;
use crate::ui::widgets::{EnumSelect, ToggleButton, bind};

#[component]
pub fn Toolbar() -> impl IntoView {
    let (app, scene) = (use_app(), use_scene());
    let view = app.view;
    let mode = Memo::new(move |_| app.camera.read().mode);
    view! {
        <div class="card toolbar" role="group" aria-label="Scene">
            <ToggleButton label="Cloud" title="Show the points" on=slice!(view.show_cloud) />
            <ToggleButton label="Scan" title="Show the LaserScan, in red" on=slice!(view.show_scan) />
            <ToggleButton
                label="Overlay" title="The scan in red over a plain cloud (O)"
                on=bind(move || view.read().is_overlay, move |is_on| view.write().set_overlay(is_on))
            />
            <ColourSelect />
            <EnumSelect label="Camera" value=bind(move || mode.get(), move |mode| scene.set_mode(app, mode)) />
            <button title="Fit the view to the points (F)" on:click=move |_| app.camera.write().distance_m = None>"Fit"</button>
            <ToggleButton
                label="Ruler" title="Measure between two points (M)"
                on=bind(move || scene.is_measuring.get(), move |is_on| scene.set_measuring(is_on))
            />
        </div>
    }
}

#[component]
pub fn Legend() -> impl IntoView {
    let (app, frame_summary) = (use_app(), use_scene().frame_summary);
    let bounds = Memo::new(move |_| frame_summary.read().bounds);
    let title = move || {
        app.view.with(|view| match view.colour_by {
            ColourBy::X | ColourBy::Y | ColourBy::Z => {
                format!(
                    "{}, {} frame, m",
                    view.colour_by.label(),
                    if view.colour_axes == ColourAxes::World { "world" } else { "sensor" }
                )
            }
            ColourBy::Range => "Range, m".to_owned(),
            ColourBy::Age => "Age, s".to_owned(),
            ColourBy::Field => view.colour_field.clone().unwrap_or_default(),
            other => other.label().to_owned(),
        })
    };
    let missing_name = move || match app.view.read().colour_by {
        ColourBy::Field => format!("field {}", title()),
        ColourBy::Rgb => "colours".to_owned(),
        _ => title().to_lowercase(),
    };
    let gradient = move || {
        format!(
            "linear-gradient(90deg, {})",
            build_stops(app.view.read().palette, app.is_dark.get()).map(to_css_colour).join(", ")
        )
    };
    let bound_label = move |index: usize| move || bounds.get().map(|bounds| format_compact(bounds[index]));
    let sensor_legend = move || {
        let ids = app
            .view
            .with(|view| view.colour_by == ColourBy::Sensor && !view.is_overlay)
            .then(|| app.lidar_ids.get());
        let legend_entry = |(index, id)| view! { <span><i class="dot" style:background=to_css_colour(get_sensor_colour(index)) />{id}</span> };
        ids.into_iter().flatten().enumerate().map(legend_entry).collect_view()
    };
    let scales = move || {
        let (view, frame_summary) = (app.view.read(), frame_summary.read());
        let grid = view.show_grid.then(|| format!("grid {} m", format_compact(frame_summary.grid_step_m)));
        let rings = view.show_rings.then(|| format!("rings {} m", format_compact(frame_summary.ring_step_m)));
        grid.into_iter().chain(rings).collect::<Vec<_>>().join(" · ")
    };
    view! {
        <div class="card legend" data-testid="legend" data-points=move || frame_summary.read().point_count>
            <Show when=move || bounds.read().is_some()>
                <span>{title}</span>
                <div class="ramp" style:background-image=gradient />
                <div class="row spread"><span data-testid="low">{bound_label(0)}</span><span data-testid="high">{bound_label(1)}</span></div>
            </Show>
            {sensor_legend}
            <Show when=move || frame_summary.read().lacks_attribute>
                <span>"This lidar has no "{missing_name}</span>
            </Show>
            <div class="row spread">
                <Show when=move || app.view.read().show_scan><span><i class="dot scan" />"scan"</span></Show>
                <Show when=move || app.view.with(|view| view.show_scan && view.scan_b_settings.is_some())><span><i class="dot b" />"B"</span></Show>
                <span>{scales}</span>
            </div>
        </div>
    }
}

#[component]
pub fn PaneNames() -> impl IntoView {
    let panes = use_scene().panes;
    let names =
        Memo::new(move |_| panes.read().iter().map(|pane| pane.lidar_ids.join(", ")).collect::<Vec<_>>());
    move || {
        let name = |name| view! { <div><span class="card" data-testid="pane">{name}</span></div> };
        (names.read().len() > 1).then(
            || view! { <div class="floating panes">{names.get().into_iter().map(name).collect_view()}</div> },
        )
    }
}

#[component]
pub fn HistorySlider() -> impl IntoView {
    let app = use_app();
    let history_ms = Memo::new(move |_| app.pause.get().and_then(|pause| pause.history_unix_ms));
    // The pause position relative to the newest sample in the history.
    let offset_s = move || {
        let (pause, [_, newest_ms]) = app.pause.get().zip(history_ms.get())?;
        Some((pause.position_unix_ms.min(newest_ms) - newest_ms) / 1e3)
    };
    let text = move || match (app.read_lidar(|lidar| lidar.is_exact), offset_s()) {
        (Some(true), Some(offset_s)) => format!("{} s, exact points", format_fixed(offset_s, 1)),
        (Some(true), None) => "exact points".to_owned(),
        (Some(false), _) => "points rounded to 1 mm".to_owned(),
        (None, _) => "no longer held".to_owned(),
    };
    view! {
        <Show when=move || app.pause.read().is_some()>
            <label class="card look-back">
                <b>"Paused"</b>
                <input
                    type="range" aria-label="Look back, seconds" max="0" step="0.1" disabled=move || history_ms.read().is_none()
                    min=move || history_ms.get().map_or(0.0, |[oldest_ms, newest_ms]| ((oldest_ms - newest_ms) / 100.0).floor() / 10.0)
                    prop:value=move || offset_s().unwrap_or(0.0)
                    on:input:target=move |event| {
                        if let Some([oldest_ms, newest_ms]) = history_ms.get() {
                            app.seek_history(oldest_ms.max(newest_ms + event.target().value_as_number() * 1e3));
                        }
                    }
                />
                <span data-testid="look-back">{text}</span>
            </label>
        </Show>
    }
}
