//! `/api/files` and `/api/playback`. No request names a path: an upload is stored in an anonymous file.

use std::fs::File;
use std::io::Write;

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use futures_util::StreamExt;
use lidarscope_core::api::ErrorBody;
use lidarscope_core::api::files::{FilesStatus, PlaybackChange, PlaybackIncidents, PlaybackStatus};
use lidarscope_formats::replay::Player;
use serde::Deserialize;
use utoipa_axum::routes;

use super::json_body::{JsonBody, with_body_timeout};
use crate::http::error::ApiError;
use crate::http::state::{Routes, SharedState};
use crate::http::upload_slot::UploadPermit;
use crate::sources::replay::{AxesOption, FileOptions, LayoutOptions, validate_playback_change};
use crate::task::run_blocking;

/// `lidarscope open` reads a larger file in place.
const MAX_UPLOAD_BYTES: u64 = 4 << 30;

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(get_status, upload_file, close_file))
        .routes(routes!(update_playback))
        .routes(routes!(list_incidents))
}

/// The status of the recorder, the player and any upload.
#[utoipa::path(get, path = "/api/files", operation_id = "status", responses((status = OK, body = FilesStatus)))]
async fn get_status(State(state): SharedState) -> Json<FilesStatus> {
    Json(state.get_files_status())
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct IncidentOptions {
    /// The lidar whose intervals are returned.
    #[serde(default)]
    sensor: String,
}

/// The incidents of the open file's lidars as playback positions, and one lidar's intervals.
#[utoipa::path(get, path = "/api/playback/incidents", params(IncidentOptions),
    responses((status = OK, body = PlaybackIncidents), (status = CONFLICT, body = ErrorBody)))]
async fn list_incidents(
    State(state): SharedState,
    Query(options): Query<IncidentOptions>,
) -> Result<Json<PlaybackIncidents>, ApiError> {
    let incidents =
        run_blocking(move || Some(state.file_player.get_scan()?.list_incidents(&options.sensor))).await;
    incidents.map(Json).ok_or_else(|| ApiError::conflict("no file is open"))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct UploadOptions {
    /// The file's name. It determines the format and the sensor's name, and is never used as a path.
    name: String,
    #[serde(default)]
    #[param(inline)]
    axes: AxesOption,
}

/// Plays the cloud or the recording in the body, in place of any other file and beside any live source.
#[utoipa::path(post, path = "/api/files", operation_id = "upload", params(UploadOptions, LayoutOptions),
    request_body(content_type = "application/octet-stream"),
    responses((status = NO_CONTENT), (status = BAD_REQUEST, body = ErrorBody), (status = CONFLICT, body = ErrorBody),
        (status = PAYLOAD_TOO_LARGE, body = ErrorBody)))]
async fn upload_file(
    State(state): SharedState,
    Query(UploadOptions { name, axes }): Query<UploadOptions>,
    Query(layout): Query<LayoutOptions>,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode, ApiError> {
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default().replace(char::is_control, " ");
    if !(1..=255).contains(&name.chars().count()) {
        return Err(ApiError::bad_request("name must have from 1 to 255 characters"));
    }
    let permit = state.upload_slot.try_acquire(format!("Opening {name}"));
    let permit = permit.ok_or_else(|| ApiError::conflict("another file is being opened"))?;
    let content_length =
        headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    let file = receive_file(body, content_length, &permit).await?;
    run_blocking(move || {
        let options = FileOptions { axes, layout }.to_read_options();
        let player =
            Player::open_file(name.as_ref(), file, &options, &mut |fraction| permit.set_fraction(fraction))?;
        if player.frame_times_nanos().is_empty() {
            return Err(ApiError::bad_request(format!("{name}: the file has no lidar frame")));
        }
        let initial_change = PlaybackChange { playing: Some(true), ..PlaybackChange::default() };
        state.file_player.open(&name, player, initial_change).map_err(ApiError::internal)?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

async fn receive_file(
    body: Body,
    content_length: Option<u64>,
    permit: &UploadPermit,
) -> Result<File, ApiError> {
    let check_size = |size_bytes: u64| {
        let message =
            format!("the limit is {} GB; open a larger file with `lidarscope open`", MAX_UPLOAD_BYTES >> 30);
        (size_bytes <= MAX_UPLOAD_BYTES).ok_or_else(|| ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message))
    };
    check_size(content_length.unwrap_or(0))?;
    let to_storage_error = |error| {
        ApiError::new(StatusCode::INSUFFICIENT_STORAGE, format!("the file cannot be stored: {error}"))
    };
    let mut file = tempfile::tempfile().map_err(to_storage_error)?;
    let (mut chunks, mut received_bytes) = (body.into_data_stream(), 0);
    while let Some(chunk) = with_body_timeout(chunks.next()).await? {
        let chunk = chunk.map_err(ApiError::bad_request)?;
        received_bytes += chunk.len() as u64;
        check_size(received_bytes)?;
        permit.set_fraction(
            content_length.map_or(0.0, |total_bytes| received_bytes as f64 / total_bytes as f64),
        );
        file = run_blocking(move || file.write_all(&chunk).map(|()| file)).await.map_err(to_storage_error)?;
    }
    Ok(file)
}

/// Closes the file that is playing beside a live source.
#[utoipa::path(delete, path = "/api/files", operation_id = "close",
    responses((status = NO_CONTENT), (status = CONFLICT, body = ErrorBody)))]
async fn close_file(State(state): SharedState) -> Result<StatusCode, ApiError> {
    if !state.file_player.is_auxiliary {
        return Err(ApiError::conflict(
            "files are this dashboard's only source; upload another to replace them",
        ));
    }
    run_blocking(move || state.file_player.close()).await.map_err(ApiError::internal)?;
    Ok(StatusCode::NO_CONTENT)
}

/// Plays, pauses, seeks, steps, or sets the speed or looping. It responds once the change has taken effect.
#[utoipa::path(patch, path = "/api/playback", operation_id = "change_playback", request_body = PlaybackChange,
    responses((status = OK, body = PlaybackStatus), (status = BAD_REQUEST, body = ErrorBody), (status = CONFLICT, body = ErrorBody)))]
async fn update_playback(
    State(state): SharedState,
    JsonBody(change): JsonBody<PlaybackChange>,
) -> Result<Json<PlaybackStatus>, ApiError> {
    validate_playback_change(&change).map_err(ApiError::bad_request)?;
    let receiver =
        state.file_player.request_change(change).ok_or_else(|| ApiError::conflict("no file is open"))?;
    receiver
        .await
        .map(Json)
        .map_err(|_| ApiError::conflict("the replay stopped before the change took effect"))
}
