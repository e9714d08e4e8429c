//! One whole sample of a lidar, for scripts that step a simulator.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use lidarscope_core::api::ErrorBody;
use lidarscope_core::header::Header;
use lidarscope_formats::npz::encode_frame_npz;
use utoipa_axum::routes;

use super::sample_selector::SampleSelector;
use crate::http::download::{Export, serve_export};
use crate::http::error::ApiError;
use crate::http::state::{Routes, SharedState};
use crate::sources::simulator::{SYNC_TIMEOUT, is_being_polled};

pub fn build_routes() -> Routes {
    Routes::new().routes(routes!(export_frame)).routes(routes!(sync_sensor))
}

/// The latest sample as NumPy arrays: `points`, each field, `ranges`, `pose`, `sequence`, `timestamp_nanos` and others.
#[utoipa::path(get, path = "/api/sensors/{id}/frame.npz", params(("id" = String, Path), SampleSelector),
    responses((status = OK, content_type = "application/octet-stream"), (status = NOT_FOUND, body = ErrorBody),
        (status = SERVICE_UNAVAILABLE, body = ErrorBody), (status = GATEWAY_TIMEOUT, body = ErrorBody)))]
async fn export_frame(
    State(state): SharedState,
    Path(id): Path<String>,
    Query(selector): Query<SampleSelector>,
) -> Result<Response, ApiError> {
    let (published, frame) = selector.select_frame(&state, &*state.find_sensor(&id)?).await?;
    let generate = move || {
        let bytes = encode_frame_npz(&published.sample, &frame.revolution, &frame.scan)
            .map_err(ApiError::internal)?;
        let name = format!("{id}-{}.npz", published.sample.header.sequence);
        Ok(Export { name, content_type: "application/octet-stream", bytes, headers: Vec::new() })
    };
    serve_export(&state, generate).await
}

/// Waits until the simulator is paused, reads the sensor, and returns the header of its latest sample.
///
/// Call it after `simContinueForTime`: the latest sample is then the last one of that step. It adds no sample if the
/// simulator has nothing new.
#[utoipa::path(post, path = "/api/sensors/{id}/sync", params(("id" = String, Path)),
    responses((status = OK, body = Header), (status = NOT_FOUND, body = ErrorBody), (status = CONFLICT, body = ErrorBody),
        (status = GATEWAY_TIMEOUT, body = ErrorBody)))]
async fn sync_sensor(State(state): SharedState, Path(id): Path<String>) -> Result<Json<Header>, ApiError> {
    let sensor = state.find_sensor(&id)?;
    if !is_being_polled(&sensor) {
        return Err(ApiError::conflict(format!(
            "{id} is stopped or disabled, or is not read from a simulator"
        )));
    }
    tokio::time::timeout(SYNC_TIMEOUT, sensor.sync_requests.wait_for_sync()).await.map_err(|_| {
        let message =
            format!("the simulator of {id} did not pause or answer within {} s", SYNC_TIMEOUT.as_secs());
        ApiError::new(StatusCode::GATEWAY_TIMEOUT, message)
    })?;
    Ok(Json(sensor.get_header_and_latest().0))
}
