//! The health strip: the selected lidar's figures and timeline. It expands to show every sensor's timeline.

mod details;
mod table;
mod timeline;

use leptos::prelude::*;
use leptos::slice;

use crate::model::format::format_fixed;
use crate::model::health::{describe_status, summarise_losses};
use crate::model::store::SensorStats;
use crate::ui::app::use_app;
use crate::ui::scan_analysis::use_scan_analysis;
use crate::ui::scene::context::use_scene;
use crate::ui::widgets::{Figure, ToggleButton};
use details::Details;
pub use table::{HealthDialog, HealthSummary};
use timeline::Timeline;

/// Says how many sensors a list of `ids` leaves out.
#[component]
pub fn OmittedSensors(ids: Memo<Vec<String>>) -> impl IntoView {
    let app = use_app();
    let count = Memo::new(move |_| app.sensors.read().len().saturating_sub(ids.read().len()));
    move || {
        (count.get() > 0).then(|| view! { <p class="note omitted">{format!("{} more sensors are in the health table. Select one to list it here.", count.get())}</p> })
    }
}

#[component]
pub fn HealthStrip() -> impl IntoView {
    let (app, analysis, scene) = (use_app(), use_scan_analysis(), use_scene());
    let view = app.view;
    let is_open = Memo::new(move |_| view.read().show_losses);
    // Before its first sample, a live sensor has only the header that the server reports.
    let header = move || {
        app.read_stats(|stats| stats.header.clone())
            .or_else(|| Some(app.selected.get().filter(|_| app.pause.read().is_none())?.header))
    };
    let status = move || {
        let status = match app.pause.read().is_some() {
            true => header()?.status.name(),
            false => describe_status(app.selected.read().as_ref()?, &header()?, app.is_current()),
        };
        Some(status.to_owned())
    };
    let count = move |read: fn(&SensorStats) -> u64| {
        move || header().map(|_| app.read_stats(read).unwrap_or(0).to_string())
    };
    let points = move || Some(analysis.sample.get()?.lidar()?.revolution.point_count().to_string());
    let losses =
        Memo::new(move |_| match app.read_stats(|stats| summarise_losses(stats.dropped, stats.gap_count)) {
            Some(("good", _)) if !app.is_current() => Some(("wait", "Losses unknown".to_owned())),
            losses => losses,
        });
    view! {
        <section class="health" aria-label="Health">
            <div class="row summary">
                <dl class="figures" aria-label="The lidar">
                    <Figure label="Status" id="status" value=status />
                    <Figure label="Sequence" id="sequence" value=move || Some(header()?.sequence.to_string()) />
                    <Figure label="Points" id="points" tooltip="In the current revolution" value=points />
                    <Figure
                        label="Dropped" id="dropped" tooltip="Sample instants for which the server received nothing"
                        value=count(|stats| stats.dropped)
                    />
                </dl>
                <dl class="figures own" aria-label="This page">
                    <Figure
                        label="Page frames/s" id="fps" tooltip="Samples of this lidar that the page draws per second"
                        value=move || Some(format_fixed(scene.fps.get(), 1))
                    />
                    <Figure
                        label="Missed by this page" id="missed" tooltip="Samples that the server received and this page did not"
                        value=count(|stats| stats.sequence_tracker.missed)
                    />
                </dl>
                {move || losses.get().map(|(class, text)| view! { <span class=format!("pill {class}") data-testid="gaps">{text}</span> })}
                <ToggleButton label="Inspect losses" title="Every sensor's timeline and rates (L)" on=slice!(view.show_losses) />
            </div>
            <div class="losses" class:open=is_open>
                <Timeline shows_all=is_open />
                <Show when=move || is_open.get()><Details /></Show>
            </div>
        </section>
    }
}
