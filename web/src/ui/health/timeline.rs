//! A timeline strip for each sensor. Each kind of entry has a distinct shape as well as a colour.

use leptos::prelude::*;
use lidarscope_core::header::Status;
use lidarscope_core::timeline::{self, Entry, Event, Kind};

use super::OmittedSensors;
use crate::model::format::format_fixed;
use crate::model::timeline::{
    EntryKey, compute_span_ms, find_entry, list_coincident_entries, list_visible_entries,
};
use crate::ui::app::{App, use_app};
use crate::ui::browser::{describe_js_error, format_time_of_day, save_bytes};

const LEGEND: [(Kind, &str); 9] = [
    (Kind::Samples(Status::Valid), "valid"),
    (Kind::Dropped, "dropped"),
    (Kind::Missed, "missed"),
    (Kind::Samples(Status::WarmingUp), "warming up"),
    (Kind::Samples(Status::InvalidDeltaTime), "invalid interval"),
    (Kind::Samples(Status::TeleportDetected), "teleport"),
    (Kind::Samples(Status::Disabled), "disabled"),
    (Kind::Samples(Status::Error), "error"),
    (Kind::Event(Event::Paused), "event"),
];

/// Subscribes the caller to state messages, which can extend the entry.
fn read_entry(app: App, key: EntryKey) -> Option<Entry> {
    app.now_unix_ms.track();
    find_entry(&app.store.read_value(), key).cloned()
}

fn get_css_class(kind: Kind) -> String {
    format!("mark {}", if matches!(kind, Kind::Event(_)) { "event" } else { kind.name() })
}

fn describe_entry(entry: &Entry) -> String {
    let Entry { sensor_id, kind, first, last, count, cause, .. } = entry;
    let (subject, name) = (sensor_id.as_deref().unwrap_or("Source"), kind.name().replace('_', " "));
    let cause = if cause.is_empty() { String::new() } else { format!(": {cause}") };
    let sequences = match kind {
        Kind::Event(_) => {
            return format!("{subject} {name} at {}{cause}", format_time_of_day(first.unix_ms));
        }
        Kind::Dropped => format!("between sequence {} and {}", first.sequence, last.sequence),
        Kind::Samples(_) | Kind::Missed => format!("sequence {} to {}", first.sequence, last.sequence),
    };
    let [from, to] = [first, last].map(|position| format_time_of_day(position.unix_ms));
    let [from_s, to_s] = [first, last].map(|position| format_fixed(position.stamp_s, 3));
    format!(
        "{subject}: {count} {name}, {sequences}, {from} to {to} (simulation time {from_s} to {to_s} s){cause}"
    )
}

#[derive(Clone, Copy)]
struct Axis {
    span_ms: Memo<f64>,
    /// The entry under the pointer, and the one that was last clicked, each with the sensor of its strip.
    hovered: RwSignal<Option<(EntryKey, String)>>,
    pinned: RwSignal<Option<(EntryKey, String)>>,
}

impl Axis {
    fn describe_entries(self, app: App, key: EntryKey, sensor_id: &str) -> String {
        app.now_unix_ms.track();
        let store = app.store.read_value();
        let entries = list_coincident_entries(&store, key, sensor_id, self.span_ms.get());
        Vec::from_iter(entries.into_iter().map(describe_entry)).join(". ")
    }

    /// Maps `unix_ms` to the range from 0 at the left end to 1 at the current time.
    fn to_fraction(self, app: App, unix_ms: f64) -> f64 {
        (1.0 - (app.now_unix_ms.get() - unix_ms) / self.span_ms.get()).clamp(0.0, 1.0)
    }
}

#[component]
pub fn Timeline(shows_all: Memo<bool>) -> impl IntoView {
    let app = use_app();
    let span_ms = Memo::new(move |_| {
        let now_ms = app.now_unix_ms.get();
        compute_span_ms(&app.store.read_value(), now_ms)
    });
    let axis = Axis { span_ms, hovered: RwSignal::new(None), pinned: RwSignal::new(None) };
    let all_ids = Memo::new(move |_| app.list_displayed_ids());
    let ids = move || if shows_all.get() { all_ids.get() } else { Vec::from_iter(app.selected_id.get()) };
    let description = Memo::new(move |_| {
        let (key, sensor_id) = axis.hovered.get().or(axis.pinned.get())?;
        Some(axis.describe_entries(app, key, &sensor_id)).filter(|text| !text.is_empty())
    });
    let legend = move || {
        let kinds = LEGEND.iter().take(if shows_all.get() { LEGEND.len() } else { 3 });
        kinds.map(|&(kind, name)| view! { <span><span class="swatch"><i class=get_css_class(kind) /></span>{name}</span> }).collect_view()
    };
    let export = move |_| {
        let csv = timeline::to_csv(app.store.read_value().timeline()).map_err(|error| error.to_string());
        let save = |csv: Vec<u8>| save_bytes("lidarscope-timeline.csv", &csv).map_err(describe_js_error);
        if let Err(error) = csv.and_then(save) {
            app.show_toast(format!("CSV export failed: {error}"));
        }
    };
    view! {
        <div class="timeline">
            <For each=ids key=String::clone let:id><Strip id axis /></For>
            <Show when=move || shows_all.get()><OmittedSensors ids=all_ids /></Show>
            <div class="row key">
                <span>{move || format!("Last {} s", span_ms.get() / 1e3)}</span>
                {legend}
                <Show when=move || shows_all.get()><button on:click=export>"Export CSV"</button></Show>
            </div>
            <p class="caption" data-testid="entry" aria-live="polite">
                {move || description.get().unwrap_or_else(|| "Hover over an entry for its cause. Click one to show the samples at that time.".to_owned())}
            </p>
        </div>
    }
}

#[component]
fn Strip(id: String, axis: Axis) -> impl IntoView {
    let (app, sensor_id) = (use_app(), StoredValue::new(id.clone()));
    let visible = Memo::new(move |_| {
        let (now_ms, span_ms) = (app.now_unix_ms.get(), axis.span_ms.get());
        list_visible_entries(&app.store.read_value(), &sensor_id.read_value(), now_ms, span_ms)
    });
    let cursor = move || {
        app.pause.get().map(|pause| format!("{:.2}%", 100.0 * axis.to_fraction(app, pause.position_unix_ms)))
    };
    view! {
        <span class="name" title=id.clone()>{id.clone()}</span>
        <div class="strip" role="group" aria-label=format!("Timeline of {id}")>
            <For each=move || visible.get() key=|key| *key let:key><EntryMarker key sensor_id axis /></For>
            {move || cursor().map(|left| view! { <i class="now" style:left=left /> })}
        </div>
    }
}

#[component]
fn EntryMarker(key: EntryKey, sensor_id: StoredValue<String>, axis: Axis) -> impl IntoView {
    let app = use_app();
    let entry = Memo::new(move |_| read_entry(app, key));
    let extent = move || {
        entry.get().map_or([0.0; 2], |entry| {
            [entry.first, entry.last].map(|position| axis.to_fraction(app, position.unix_ms))
        })
    };
    let select = move |signal: RwSignal<_>| signal.set(Some((key, sensor_id.get_value())));
    let on_click = move |event: leptos::ev::MouseEvent| {
        select(axis.pinned);
        let Some(Entry { kind, first, last, .. }) = entry.get() else { return };
        // Seeks to the clicked time within a run of samples, and to the middle of a run that this page missed.
        let fraction = match kind {
            Kind::Samples(_) => {
                f64::from(event.offset_x())
                    / f64::from(event_target::<web_sys::Element>(&event).client_width().max(1))
            }
            Kind::Missed => 0.5,
            Kind::Dropped | Kind::Event(_) => 0.0,
        };
        let from_ms = first.unix_ms.max(app.now_unix_ms.get() - axis.span_ms.get());
        app.seek_history(from_ms + fraction.clamp(0.0, 1.0) * (last.unix_ms - from_ms));
        axis.hovered.set(None);
    };
    view! {
        <button
            class=move || entry.get().map(|entry| get_css_class(entry.kind))
            aria-label=move || axis.describe_entries(app, key, &sensor_id.read_value())
            style:left=move || format!("min({:.2}%, 100% - 5px)", 100.0 * extent()[0])
            style:width=move || format!("{:.2}%", 100.0 * (extent()[1] - extent()[0]))
            on:pointerenter=move |_| select(axis.hovered)
            on:focus=move |_| select(axis.pinned)
            on:pointerleave=move |_| axis.hovered.set(None)
            on:click=on_click
        />
    }
}
