//! `/api/sensors`: the latest samples, settings and control.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use lidarscope_core::api::sensors::{LatestScan, SensorChange};
use lidarscope_core::api::{ErrorBody, MergePatch};
use lidarscope_core::header::Header;
use lidarscope_core::info::{SensorInfo, SensorKind};
use lidarscope_core::scan::ScanLayout;
use lidarscope_hub::{Encoding, PublishedSample, Sensor};
use utoipa_axum::routes;

use super::json_body::{JsonBody, apply_merge_patch};
use super::sample_selector::SampleSelector;
use crate::http::error::ApiError;
use crate::http::state::{AppState, Routes, SharedState};
use crate::http::stream::encode_sample;
use crate::sources::simulator::Simulator;
use crate::task::run_blocking;

/// Longer than the RPC timeout, so that an RPC error is reported instead.
const MANUAL_SAMPLE_TIMEOUT: Duration = Duration::from_secs(12);

/// Every sample carries a copy of the frame id.
const MAX_FRAME_ID_BYTES: usize = 256;

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(list_sensors))
        .routes(routes!(get_sensor, update_sensor))
        .routes(routes!(get_latest_sample))
        .routes(routes!(get_latest_scan))
        .routes(routes!(start_sensor))
        .routes(routes!(stop_sensor))
        .routes(routes!(take_sample))
}

/// Every sensor, lidars first.
#[utoipa::path(get, path = "/api/sensors", operation_id = "list", responses((status = OK, body = Vec<SensorInfo>)))]
async fn list_sensors(State(state): SharedState) -> Json<Vec<SensorInfo>> {
    Json(state.hub.list_sensor_infos())
}

/// One sensor.
#[utoipa::path(get, path = "/api/sensors/{id}", operation_id = "show", params(("id" = String, Path)),
    responses((status = OK, body = SensorInfo), (status = NOT_FOUND, body = ErrorBody)))]
async fn get_sensor(State(state): SharedState, Path(id): Path<String>) -> Result<Json<SensorInfo>, ApiError> {
    Ok(Json(state.find_sensor(&id)?.get_info()))
}

/// Without a selection, the header has the sensor's current frame id, and exists before the first sample.
async fn select_with_header(
    state: &AppState,
    sensor: &Sensor,
    selector: SampleSelector,
) -> Result<(Header, Option<Arc<PublishedSample>>), ApiError> {
    Ok(match selector.select_sample(state, sensor).await?.filter(|_| selector.is_specific()) {
        Some(published) => (published.sample.header.clone(), Some(published)),
        None => sensor.get_header_and_latest(),
    })
}

/// The latest sample, in the format of the JSON stream. Its `sequence` tells whether it is new.
#[utoipa::path(get, path = "/api/sensors/{id}/latest", operation_id = "latest", params(("id" = String, Path), SampleSelector),
    responses((status = OK, body = Object), (status = NOT_FOUND, body = ErrorBody)))]
async fn get_latest_sample(
    State(state): SharedState,
    Path(id): Path<String>,
    Query(selector): Query<SampleSelector>,
) -> Result<Response, ApiError> {
    Ok(match select_with_header(&state, &*state.find_sensor(&id)?, selector).await? {
        (_, Some(latest)) => {
            ([(CONTENT_TYPE, "application/json")], encode_sample(latest, Encoding::Json).await)
                .into_response()
        }
        (header, None) => {
            Json(serde_json::json!({ "header": header, "dropped": 0, "repeats": 0 })).into_response()
        }
    })
}

/// A lidar's latest scan. It has no ranges unless the header is valid.
#[utoipa::path(get, path = "/api/sensors/{id}/scan", operation_id = "scan", params(("id" = String, Path), SampleSelector),
    responses((status = OK, body = LatestScan), (status = NOT_FOUND, body = ErrorBody)))]
async fn get_latest_scan(
    State(state): SharedState,
    Path(id): Path<String>,
    Query(selector): Query<SampleSelector>,
) -> Result<Json<LatestScan>, ApiError> {
    let sensor = state.find_sensor(&id)?;
    if sensor.get_description().kind != SensorKind::Lidar {
        return Err(ApiError::not_found(format!("{id} is not a lidar, so it has no scan")));
    }
    let (header, latest) = select_with_header(&state, &sensor, selector).await?;
    let sample = latest.as_ref().map(|latest| &latest.sample);
    Ok(Json(LatestScan {
        header,
        cause: sample.and_then(|sample| sample.cause.clone()),
        scan: sample.and_then(|sample| sample.lidar()).map_or_default(|frame| frame.scan.clone()),
    }))
}

/// Changes a sensor's settings: all of those given or, on an error, none.
#[utoipa::path(patch, path = "/api/sensors/{id}", operation_id = "change", params(("id" = String, Path)), request_body = SensorChange,
    responses((status = OK, body = SensorInfo), (status = BAD_REQUEST, body = ErrorBody), (status = NOT_FOUND, body = ErrorBody)))]
async fn update_sensor(
    State(state): SharedState,
    Path(id): Path<String>,
    JsonBody(change): JsonBody<SensorChange>,
) -> Result<Json<SensorInfo>, ApiError> {
    let sensor = state.find_sensor(&id)?;
    run_blocking(move || apply_change(&state, &sensor, change).map(|()| Json(sensor.get_info()))).await
}

fn apply_change(state: &AppState, sensor: &Sensor, change: SensorChange) -> Result<(), ApiError> {
    let info = sensor.get_info();
    if info.lidar.is_none() && (change.scan.is_some() || change.lidar.is_some()) {
        return Err(ApiError::bad_request(format!("{} is not a lidar", info.id)));
    }
    if change.frame_id.as_ref().is_some_and(|frame_id| frame_id.len() > MAX_FRAME_ID_BYTES) {
        return Err(ApiError::bad_request(format!("the limit for a frame id is {MAX_FRAME_ID_BYTES} bytes")));
    }
    let mut scan = None;
    if let Some((lidar, patch)) = info.lidar.as_ref().zip(change.scan) {
        ScanLayout::new(scan.insert(apply_merge_patch(&lidar.scan, patch)?), &lidar.geometry)
            .map_err(ApiError::bad_request)?;
    }
    let mut thresholds = None;
    if let Some(patch) = change.thresholds {
        let patched = apply_merge_patch(&info.thresholds.unwrap_or_default(), patch)?;
        thresholds = Some(patched.validate().map_err(ApiError::bad_request)?);
    }
    if let Some(keys) = change.lidar {
        let simulator = state.simulator.as_deref().filter(|_| info.source == Simulator::SOURCE_ID);
        edit_simulated_lidar(simulator, sensor, &keys)?;
    }

    scan.map(|scan| sensor.set_scan_settings(scan)).transpose().map_err(ApiError::bad_request)?;
    thresholds.inspect(|thresholds| sensor.set_thresholds(*thresholds));
    change.frame_id.inspect(|frame_id| sensor.set_frame_id(frame_id));
    change.enabled.inspect(|is_enabled| sensor.set_enabled(*is_enabled));
    Ok(())
}

fn edit_simulated_lidar(
    simulator: Option<&Simulator>,
    sensor: &Sensor,
    keys: &MergePatch,
) -> Result<(), ApiError> {
    let registration = sensor.get_registration();
    let vehicle = registration.vehicle.unwrap_or_default();
    let (simulator, lidar) = simulator
        .zip(registration.name.strip_prefix(&format!("{vehicle}.")))
        .ok_or_else(|| ApiError::conflict("only the built-in simulator's lidars can be changed"))?;
    simulator.edit_lidar(&vehicle, lidar, keys).map_err(ApiError::bad_request)
}

async fn set_running(state: &AppState, id: &str, is_running: bool) -> Result<Json<SensorInfo>, ApiError> {
    let sensor = state.find_sensor(id)?;
    let apply = move || {
        sensor.set_running(is_running);
        sensor.get_info()
    };
    Ok(Json(run_blocking(apply).await))
}

/// Resumes sampling. The sequence continues.
#[utoipa::path(post, path = "/api/sensors/{id}/start", operation_id = "start", params(("id" = String, Path)),
    responses((status = OK, body = SensorInfo), (status = NOT_FOUND, body = ErrorBody)))]
async fn start_sensor(
    State(state): SharedState,
    Path(id): Path<String>,
) -> Result<Json<SensorInfo>, ApiError> {
    set_running(&state, &id, true).await
}

/// Stops sampling. A stopped sensor drops nothing.
#[utoipa::path(post, path = "/api/sensors/{id}/stop", operation_id = "stop", params(("id" = String, Path)),
    responses((status = OK, body = SensorInfo), (status = NOT_FOUND, body = ErrorBody)))]
async fn stop_sensor(
    State(state): SharedState,
    Path(id): Path<String>,
) -> Result<Json<SensorInfo>, ApiError> {
    set_running(&state, &id, false).await
}

/// Takes one sample now, and returns its header.
#[utoipa::path(post, path = "/api/sensors/{id}/sample", operation_id = "sample", params(("id" = String, Path)),
    responses((status = OK, body = Header), (status = NOT_FOUND, body = ErrorBody), (status = GATEWAY_TIMEOUT, body = ErrorBody)))]
async fn take_sample(State(state): SharedState, Path(id): Path<String>) -> Result<Json<Header>, ApiError> {
    let sensor = state.find_sensor(&id)?;
    let receiver = run_blocking(move || sensor.request_sample()).await;
    let header = tokio::time::timeout(MANUAL_SAMPLE_TIMEOUT, receiver).await.ok().and_then(Result::ok);
    let message = format!("the source did not answer within {} s", MANUAL_SAMPLE_TIMEOUT.as_secs());
    header.map(Json).ok_or_else(|| ApiError::new(StatusCode::GATEWAY_TIMEOUT, message))
}
