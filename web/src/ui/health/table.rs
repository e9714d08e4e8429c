//! The page header's health summary, and the dialog with every sensor's health, worst first.

use gloo_net::http::Method;
use leptos::prelude::*;
use leptos::task::spawn_local;
use lidarscope_core::info::{SensorInfo, SensorKind};

use crate::model::format::{NO_VALUE, format_fixed};
use crate::model::health::{find_inactive_state, list_worst_first, summarise_health};
use crate::ui::api;
use crate::ui::app::{App, set_temporarily, use_app};
use crate::ui::widgets::Dialog;

/// The filter finds the others.
const MAX_ROWS: usize = 100;

const COLUMNS: [&str; 6] = ["Sensor", "Health", "Rate, Hz", "Dropped", "Points", "Age, s"];

#[component]
pub fn HealthSummary() -> impl IntoView {
    let app = use_app();
    let summary = Memo::new(move |_| match app.is_current() {
        true => summarise_health(&app.sensors.read()),
        false => (!app.sensors.read().is_empty()).then(|| ("wait", "Health unknown".to_owned())),
    });
    move || {
        summary.get().map(|(class, text)| view! {
            <button class=format!("pill {class}") data-testid="health" title="Every sensor's health (H)" on:click=move |_| app.is_health_open.set(true)>
                {text}
            </button>
        })
    }
}

#[component]
pub fn HealthDialog() -> impl IntoView {
    let (app, filter, copied) = (use_app(), RwSignal::new(String::new()), RwSignal::new(None));
    let report_path =
        move || format!("api/report.md{}", if app.is_upload_selected.get() { "?file=1" } else { "" });
    let copy_report = move |_| {
        spawn_local(async move {
            let read = async {
                api::fetch(api::build_request(Method::GET, &untrack(report_path)))
                    .await?
                    .text()
                    .await
                    .map_err(|error| error.to_string())
            };
            match read.await {
                Ok(text) if app.copy_text(&text).await => set_temporarily(copied, ()),
                Ok(_) => {}
                Err(error) => app.show_toast(error),
            }
        })
    };
    let rows = move || {
        let (sensors, filter) = (app.sensors.read(), filter.read().to_lowercase());
        let mut matches = list_worst_first(&sensors);
        matches.retain(|sensor| {
            format!("{} {}", sensor.id, describe_health(sensor)).to_lowercase().contains(&filter)
        });
        let hidden_count = matches.len().saturating_sub(MAX_ROWS);
        view! {
            <tbody>{matches.into_iter().take(MAX_ROWS).map(|sensor| render_row(app, sensor)).collect_view()}</tbody>
            {(hidden_count > 0).then(|| view! { <tfoot><tr><td colspan=6 class="note">{format!("{hidden_count} more; use the filter")}</td></tr></tfoot> })}
        }
    };
    view! {
        <Dialog title="Health" is_open=app.is_health_open>
            <div class="row">
                <input
                    type="text" class="filter" aria-label="Filter" placeholder="Filter by id or reason" prop:value=filter
                    on:input:target=move |event| filter.set(event.target().value())
                />
                <button title="Rates, intervals and incidents, as Markdown" on:click=copy_report>
                    {move || if copied.get().is_some() { "Copied" } else { "Copy report" }}
                </button>
                <a class="button" href=report_path download="report.md">"Download report"</a>
            </div>
            <Show when=move || !app.is_current()><p class="warning">"lidarscope is not responding, so these figures are out of date."</p></Show>
            <div class="health-table" tabindex="0">
                <table data-testid="health-table">
                    <thead><tr>{COLUMNS.map(|column| view! { <th scope="col">{column}</th> })}</tr></thead>
                    {rows}
                </table>
            </div>
        </Dialog>
    }
}

fn describe_health(sensor: &SensorInfo) -> String {
    match sensor.health.is_ok() {
        true => find_inactive_state(sensor).unwrap_or("ok").to_owned(),
        false => sensor.health.format_reasons().replace('_', " "),
    }
}

fn render_row(app: App, sensor: &SensorInfo) -> impl IntoView + use<> {
    let (id, is_lidar) = (sensor.id.clone(), sensor.kind == SensorKind::Lidar);
    let age_s = sensor
        .arrived_unix_ms
        .map_or(f64::NAN, |unix_ms| (app.server_unix_ms.get() - unix_ms).max(0.0) / 1e3);
    let figures = [
        format_fixed(sensor.speed.map_or(f64::NAN, |_| sensor.rate_hz), 1),
        sensor.dropped.to_string(),
        if is_lidar && sensor.header.valid { sensor.points.to_string() } else { NO_VALUE.to_owned() },
        format_fixed(age_s, 1),
    ];
    let select = move |_| {
        app.view.write().selected_lidar = Some(id.clone());
        app.is_health_open.set(false);
    };
    view! {
        <tr>
            <th scope="row"><button disabled=!is_lidar on:click=select>{sensor.id.clone()}</button></th>
            <td class=sensor.health.level.name()>{describe_health(sensor)}</td>
            {figures.map(|text| view! { <td>{text}</td> })}
        </tr>
    }
}
