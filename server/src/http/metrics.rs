//! `/metrics`: the page's counts, in Prometheus's text format.

use std::sync::atomic::Ordering;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use lidarscope_core::dropped::DropCause;
use lidarscope_core::health::HealthReason;
use lidarscope_core::info::SensorInfo;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};

use super::error::ApiError;
use super::state::{AppState, MAX_WEBSOCKET_CLIENTS, SharedState};

type GetValue = fn(&SensorInfo) -> Option<f64>;

/// The name, the help text and the value of each metric that has a `sensor` label.
const SENSOR_METRICS: [(&str, &str, GetValue); 10] = [
    ("samples_total", "Samples taken, valid or not: the latest sequence.", |s| {
        Some(s.header.sequence as f64)
    }),
    ("dropped_total", "Sample instants for which the server got nothing.", |s| Some(s.dropped as f64)),
    ("repeats_total", "Replies discarded for a time stamp already seen.", |s| Some(s.repeats as f64)),
    ("valid", "1 if the latest sample is valid.", |s| Some(s.header.valid.into())),
    ("health_level", "0 if the sensor is healthy, 1 for a warning and 2 for an error.", |s| {
        Some((s.health.level as u8).into())
    }),
    ("running", "1 if the sensor is started and enabled.", |s| Some((s.running && s.enabled).into())),
    ("rate_hz", "Samples per simulated second.", |s| Some(s.rate_hz)),
    ("simulation_speed", "Simulated seconds per second.", |s| s.speed),
    ("points", "Points in the current revolution.", |s| s.lidar.as_ref().map(|_| s.points as f64)),
    ("coverage", "The fraction of a rotation in the current revolution.", |s| {
        s.lidar.as_ref().map(|lidar| lidar.coverage)
    }),
];

/// Counts and rates for Prometheus.
#[utoipa::path(get, path = "/metrics", operation_id = "metrics",
    responses((status = OK, body = String, content_type = "text/plain")))]
pub async fn get_metrics(State(state): SharedState) -> Result<impl IntoResponse, ApiError> {
    let text = collect_metrics(&state).and_then(|registry| TextEncoder.encode_to_string(&registry.gather()));
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.map_err(ApiError::internal)?))
}

fn collect_metrics(state: &AppState) -> prometheus::Result<Registry> {
    let (registry, hub) = (Registry::new(), &state.hub);
    let (sensors, sources) = (hub.list_sensors(), hub.list_sources());
    let infos = Vec::from_iter(sensors.iter().map(|sensor| sensor.get_info()));
    for (name, help, get_value) in SENSOR_METRICS {
        let values = infos.iter().filter_map(|info| Some(([&*info.id], get_value(info)?)));
        add_metric(&registry, name, help, ["sensor"], values)?;
    }
    let dropped = infos.iter().flat_map(|info| {
        DropCause::ALL.map(|cause| ([&*info.id, cause.name()], info.dropped_by_cause.get_count(cause) as f64))
    });
    add_metric(
        &registry,
        "dropped_by_cause_total",
        "Dropped sample instants, by cause.",
        ["sensor", "cause"],
        dropped,
    )?;
    let reasons = infos.iter().flat_map(|info| {
        HealthReason::ALL
            .map(|reason| ([&*info.id, reason.name()], info.health.reasons.contains(&reason).into()))
    });
    add_metric(
        &registry,
        "unhealthy",
        "1 while the sensor is unhealthy for this reason.",
        ["sensor", "reason"],
        reasons,
    )?;
    let missed =
        sensors.iter().map(|sensor| ([sensor.id()], sensor.missed_count.load(Ordering::Relaxed) as f64));
    add_metric(
        &registry,
        "missed_total",
        "Samples that /ws clients missed, summed over clients.",
        ["sensor"],
        missed,
    )?;
    let lost = hub.list_lost_counts().into_iter().map(|(name, count)| ([name], count as f64));
    add_metric(
        &registry,
        "output_lost_total",
        "Items that an output or its clients were too slow for.",
        ["output"],
        lost,
    )?;
    let connections = sources.iter().map(|source| ([&*source.id], source.link.is_connected().into()));
    add_metric(&registry, "source_connected", "1 if the source answers.", ["source"], connections)?;
    let are_all_connected = sources.iter().all(|source| source.link.is_connected());
    add_metric(&registry, "connected", "1 if every source answers.", [], [([], are_all_connected.into())])?;
    let client_count = MAX_WEBSOCKET_CLIENTS - state.websocket_permits.available_permits();
    add_metric(&registry, "clients", "Open WebSockets.", [], [([], client_count as f64)])?;
    Ok(registry)
}

/// By Prometheus's convention, a `name` that ends in `_total` is a counter. Any other is a gauge.
fn add_metric<'a, const N: usize>(
    registry: &Registry,
    name: &str,
    help: &str,
    label_names: [&str; N],
    values: impl IntoIterator<Item = ([&'a str; N], f64)>,
) -> prometheus::Result<()> {
    let options = Opts::new(name, help).namespace("lidarscope");
    if name.ends_with("_total") {
        let counters = CounterVec::new(options, &label_names)?;
        values.into_iter().for_each(|(labels, value)| counters.with_label_values(&labels).inc_by(value));
        registry.register(Box::new(counters))
    } else {
        let gauges = GaugeVec::new(options, &label_names)?;
        values.into_iter().for_each(|(labels, value)| gauges.with_label_values(&labels).set(value));
        registry.register(Box::new(gauges))
    }
}
