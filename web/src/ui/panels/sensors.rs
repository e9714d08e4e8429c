//! The Sensors tab: each sensor's header, controls and warnings.

use gloo_net::http::Method;
use leptos::prelude::*;
use lidarscope_core::api::sensors::SensorChange;
use lidarscope_core::info::{SensorInfo, SensorKind};
use lidarscope_core::motion::Thresholds;

use crate::model::format::format_fixed;
use crate::model::health::describe_status;
use crate::model::json::build_patch;
use crate::model::sources::list_source_warnings;
use crate::ui::api::{build_sensor_path, to_body};
use crate::ui::app::use_app;
use crate::ui::health::OmittedSensors;
use crate::ui::widgets::{Checkbox, Collapsible, Figure, NumberField, Warnings, bind, revert_on_rejection};

#[component]
pub fn Panel() -> impl IntoView {
    let app = use_app();
    let ids = Memo::new(move |_| app.list_displayed_ids());
    view! {
        <Warnings messages=Signal::derive(move || list_source_warnings(&app.sources.read())) />
        <For each=move || ids.get() key=String::clone let:id><SensorCard id /></For>
        <OmittedSensors ids />
        <Show when=move || app.sensors.read().is_empty()><p class="note">"There are no sensors yet."</p></Show>
    }
}

#[component]
fn SensorCard(id: String) -> impl IntoView {
    let (app, id) = (use_app(), StoredValue::new(id));
    let sensor =
        Memo::new(move |_| app.sensors.read().iter().find(|sensor| sensor.id == *id.read_value()).cloned());
    let text = move |read: fn(&SensorInfo) -> String| move || sensor.read().as_ref().map(read);
    let matches = move |predicate: fn(&SensorInfo) -> bool| sensor.read().as_ref().is_some_and(predicate);
    let post = move |action| {
        app.spawn_request(Method::POST, format!("{}/{action}", build_sensor_path(&id.read_value())), None)
    };
    let send_change = move |change: SensorChange| {
        app.spawn_request(Method::PATCH, build_sensor_path(&id.read_value()), to_body(&change))
    };

    let is_enabled = Memo::new(move |_| matches(|sensor| sensor.enabled));
    let enabled = bind(
        move || is_enabled.get(),
        move |enabled| send_change(SensorChange { enabled: Some(enabled), ..Default::default() }),
    );
    let visible = bind(
        move || !app.view.read().hidden_lidars.contains(&id.read_value()),
        move |is_visible| {
            let hidden = &mut app.view.write().hidden_lidars;
            hidden.retain(|other| *other != *id.read_value());
            hidden.extend((!is_visible).then(|| id.get_value()));
        },
    );
    let status = move || {
        sensor
            .read()
            .as_ref()
            .map(|sensor| describe_status(sensor, &sensor.header, app.is_current()).to_owned())
    };
    let frame_id = Memo::new(move |_| text(|sensor| sensor.header.frame_id.to_string())());
    let set_frame_id =
        move |frame_id| send_change(SensorChange { frame_id: Some(frame_id), ..Default::default() });
    let threshold = move |label, key: &'static str, read: fn(Thresholds) -> f64| {
        let value = bind(
            move || sensor.get()?.thresholds.map(read),
            move |value: Option<f64>| {
                let thresholds = Some(build_patch(key, value.into()));
                send_change(SensorChange { thresholds, ..Default::default() })
            },
        );
        view! { <NumberField label placeholder="" value /> }
    };
    view! {
        <section class="sensor stack" aria-label=id.get_value()>
            <h2>{id.get_value()}</h2>
            <dl class="table">
                <Figure label="Status" id="card-status" value=status />
                <Figure label="Sequence" id="card-sequence" value=text(|sensor| sensor.header.sequence.to_string()) />
                <Figure label="Time, s" id="card-time" value=text(|sensor| format_fixed(sensor.header.timestamp_seconds, 3)) />
                <Figure label="Frame" id="card-frame" value=move || frame_id.get() />
            </dl>
            <Warnings messages=Signal::derive(move || {
                sensor.get().map_or_default(|sensor| sensor.cause.into_iter().chain(sensor.warnings).collect())
            }) />
            <div class="row">
                <button on:click=move |_| post(if matches(|sensor| sensor.running) { "stop" } else { "start" })>
                    {move || if matches(|sensor| sensor.running) { "Stop" } else { "Start" }}
                </button>
                <button title="Take one sample now" on:click=move |_| post("sample")>"Sample"</button>
                <Checkbox label="Enabled" on=enabled />
                <Show when=move || matches(|sensor| sensor.kind == SensorKind::Lidar)><Checkbox label="Shown" on=visible /></Show>
            </div>
            <Collapsible title="Settings" scope=id.get_value()>
                <div class="fields">
                    <label class="field wide">
                        <span>"Frame id"</span>
                        <input
                            type="text" prop:value=revert_on_rejection(move || frame_id.get().unwrap_or_default())
                            on:change:target=move |event| set_frame_id(event.target().value())
                        />
                    </label>
                    <Show when=move || matches(|sensor| sensor.thresholds.is_some())>
                        {threshold("Shortest interval, s", "min_delta", |limits| limits.min_delta)}
                        {threshold("Longest interval, s", "max_delta", |limits| limits.max_delta)}
                        {threshold("Teleport over, m", "teleport_distance", |limits| limits.teleport_distance)}
                        {threshold("Teleport over, °", "teleport_angle", |limits| limits.teleport_angle)}
                    </Show>
                </div>
            </Collapsible>
        </section>
    }
}
