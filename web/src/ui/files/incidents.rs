//! Triage in the player: the file's incidents on the seek bar, and a plot of the selected lidar's intervals.

use std::fmt::Write;

use gloo_net::http::Method;
use leptos::prelude::*;
use leptos::task::spawn_local;
use lidarscope_core::api::files::{PlaybackChange, PlaybackIncident, PlaybackIncidents};

use crate::model::format::{format_count, format_fixed, format_minutes};
use crate::ui::api::{self, encode_path_segment, parse_body};
use crate::ui::app::{App, use_app};

/// The incidents are requested this many times while the file is scanned.
const UPDATE_COUNT: f64 = 20.0;

/// A position this close to an incident is at it.
const TOLERANCE_S: f64 = 0.01;

#[derive(Clone, Copy)]
pub struct Incidents(RwSignal<PlaybackIncidents>);

impl Incidents {
    pub fn watch(app: App) -> Self {
        let incidents = RwSignal::default();
        let key = Memo::new(move |_| {
            let progress = app.read_playback(|playback| {
                (
                    playback.opened_epoch,
                    playback.gap_scan_fraction.map(|fraction| (fraction * UPDATE_COUNT) as u8),
                )
            });
            (app.selected_id.get().unwrap_or_default(), progress)
        });
        Effect::new(move || {
            let requested = key.get();
            spawn_local(async move {
                let path = format!("api/playback/incidents?sensor={}", encode_path_segment(&requested.0));
                let response = api::send_request(Method::GET, &path, None).await;
                // The file may have been closed meanwhile, and a later request may have been answered first.
                if key.try_get_untracked() == Some(requested) {
                    incidents.set(response.ok().and_then(parse_body).unwrap_or_default());
                }
            });
        });
        Self(incidents)
    }
}

fn to_percent(app: App, seconds: f64) -> f64 {
    100.0 * seconds / app.read_playback(|playback| playback.duration_seconds).max(f64::MIN_POSITIVE)
}

#[component]
pub fn IncidentMarks(incidents: Incidents) -> impl IntoView {
    let app = use_app();
    let percent_per_s = Memo::new(move |_| to_percent(app, 1.0));
    let mark = move |incident: &PlaybackIncident| {
        let [left, width] = [incident.position_seconds, incident.duration_seconds]
            .map(|seconds| format!("{:.2}%", seconds * percent_per_s.get()));
        view! { <i data-testid="incident-mark" style:left=left style:width=width /> }
    };
    view! { <div class="incident-marks">{move || incidents.0.read().incidents.iter().map(mark).collect_view()}</div> }
}

#[component]
pub fn IncidentControls(incidents: Incidents) -> impl IntoView {
    let (app, Incidents(incidents)) = (use_app(), incidents);
    let position_s = move || app.read_playback(|playback| playback.position_seconds);
    let count_before = move |offset_s: f64| {
        incidents
            .read()
            .incidents
            .partition_point(|incident| incident.position_seconds < position_s() + offset_s)
    };
    let get_position_s = move |index: usize| Some(incidents.read().incidents.get(index)?.position_seconds);
    let previous_s = Memo::new(move |_| get_position_s(count_before(-TOLERANCE_S).checked_sub(1)?));
    let next_s = Memo::new(move |_| get_position_s(count_before(TOLERANCE_S)));
    let button = move |label: &'static str, target_s: Memo<Option<f64>>| {
        let seek = move |_| {
            app.change_playback(PlaybackChange {
                position_seconds: target_s.get(),
                playing: Some(false),
                ..Default::default()
            })
        };
        view! { <button disabled=move || target_s.read().is_none() on:click=seek>{label}</button> }
    };
    let caption = Memo::new(move |_| {
        let (incidents, started_count) = (&incidents.read().incidents, count_before(TOLERANCE_S));
        let is_current = |incident: &&PlaybackIncident| {
            position_s() <= incident.position_seconds + incident.duration_seconds + TOLERANCE_S
        };
        match incidents[..started_count].iter().rfind(is_current) {
            Some(incident) => {
                format!("{} {}", format_minutes(incident.position_seconds), incident.description)
            }
            None if app.read_playback(|playback| playback.gap_scan_fraction.is_some()) => {
                format!("{} so far", format_count(incidents.len() as u64, "incident"))
            }
            None => format_count(incidents.len() as u64, "incident"),
        }
    });
    view! {
        {button("Previous incident", previous_s)} {button("Next incident", next_s)}
        <span class="note incident" data-testid="incident">{caption}</span>
    }
}

/// A bar for each column of time, from its shortest to its longest interval, on a logarithmic scale.
#[component]
pub fn IntervalPlot(incidents: Incidents) -> impl IntoView {
    let app = use_app();
    let percent_per_s = Memo::new(move |_| to_percent(app, 1.0));
    let plot = Memo::new(move |_| {
        let PlaybackIncidents { intervals, intervals_start_seconds, .. } = &*incidents.0.read();
        let extents_ms = intervals.columns_ms.iter().flatten().copied();
        let [min_ms, max_ms] = extents_ms.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])?;
        // The scale spans at least a tenth, so that negligible jitter looks flat.
        let (bottom_ms, top_ms) = (min_ms.max(0.1) / 1.05, max_ms.max(0.1) * 1.05);
        let to_y =
            |interval_ms: f64| 100.0 * (top_ms / interval_ms.max(bottom_ms)).ln() / (top_ms / bottom_ms).ln();
        let mut path = String::new();
        for (index, extent_ms) in intervals.columns_ms.iter().enumerate() {
            let Some([low, high]) = extent_ms.map(|extent_ms| extent_ms.map(to_y)) else { continue };
            let x = (intervals_start_seconds + (index as f64 + 0.5) * intervals.column_seconds)
                * percent_per_s.get();
            write!(path, "M{x:.2} {low:.1}V{high:.1}").ok();
        }
        Some((
            path,
            format!(
                "Interval between samples: {} to {} ms",
                format_fixed(min_ms, 1),
                format_fixed(max_ms, 1)
            ),
        ))
    });
    let cursor = move || {
        format!("M{:.2} -5V105", to_percent(app, app.read_playback(|playback| playback.position_seconds)))
    };
    move || {
        plot.get().map(|(path, caption)| view! {
            <figure class="intervals" data-testid="intervals">
                <svg viewBox="0 -5 100 110" preserveAspectRatio="none" role="img" aria-label=caption.clone()>
                    <path d=path /><path class="cursor" d=cursor />
                </svg>
                <figcaption class="note">{caption.clone()}</figcaption>
            </figure>
        })
    }
}
