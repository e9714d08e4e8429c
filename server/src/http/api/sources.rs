//! The sources, and the timeline and the settings of all their sensors.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use lidarscope_core::info::SourceInfo;
use lidarscope_core::motion::Thresholds;
use lidarscope_core::timeline;
use lidarscope_hub::{Config, SensorConfig};
use utoipa_axum::routes;

use crate::http::download::{Export, serve_export, to_attachment};
use crate::http::error::ApiError;
use crate::http::state::{Routes, SharedState};

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(list_sources))
        .routes(routes!(get_first_source))
        .routes(routes!(export_timeline))
        .routes(routes!(export_config))
}

/// Every source with its connection state, in the order of the command line. An uploaded file comes last.
#[utoipa::path(get, path = "/api/sources", responses((status = OK, body = Vec<SourceInfo>)))]
async fn list_sources(State(state): SharedState) -> Json<Vec<SourceInfo>> {
    Json(state.hub.list_sources())
}

/// The first source.
#[utoipa::path(get, path = "/api/source", operation_id = "source", responses((status = OK, body = SourceInfo)))]
async fn get_first_source(State(state): SharedState) -> Result<Json<SourceInfo>, ApiError> {
    state
        .hub
        .list_sources()
        .into_iter()
        .next()
        .map(Json)
        .ok_or_else(|| ApiError::unavailable("there is no source"))
}

/// Every run of samples, drop and event.
#[utoipa::path(get, path = "/api/timeline.csv", operation_id = "timeline_csv",
    responses((status = OK, body = String, content_type = "text/csv")))]
async fn export_timeline(State(state): SharedState) -> Result<Response, ApiError> {
    let hub = Arc::clone(&state.hub);
    let generate = move || {
        let entries = Vec::from_iter(hub.lock_timeline().changed_since(0).cloned());
        let bytes = timeline::to_csv(&entries).map_err(ApiError::internal)?;
        Ok(Export {
            name: "timeline.csv".to_owned(),
            content_type: "text/csv; charset=utf-8",
            bytes,
            headers: Vec::new(),
        })
    };
    serve_export(&state, generate).await
}

/// Every sensor's current settings, as a file for `--config`.
#[utoipa::path(get, path = "/api/config.toml", operation_id = "config_toml",
    responses((status = OK, body = String, content_type = "application/toml")))]
async fn export_config(State(state): SharedState) -> Result<Response, ApiError> {
    let mut config = Config::default();
    for sensor in state.hub.list_sensor_infos() {
        let table = SensorConfig {
            frame_id: (*sensor.header.frame_id != sensor.id).then(|| sensor.header.frame_id.to_string()),
            id: (sensor.id != sensor.name).then_some(sensor.id),
            enabled: (!sensor.enabled).then_some(false),
            scan: sensor.lidar.map(|lidar| lidar.scan),
            thresholds: sensor.thresholds.filter(|thresholds| *thresholds != Thresholds::default()),
        };
        config.sensors.insert(sensor.name, table);
    }
    Ok(to_attachment(
        "lidarscope.toml",
        "application/toml",
        toml::to_string(&config).map_err(ApiError::internal)?,
    ))
}
