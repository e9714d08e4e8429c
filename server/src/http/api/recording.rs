//! `/api/recording`: starts, stops and serves recordings.

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::response::Response;
use lidarscope_core::api::ErrorBody;
use lidarscope_core::api::files::RecordingStatus;
use serde::Deserialize;
use tower_http::services::ServeFile;
use utoipa_axum::routes;

use crate::http::download::to_attachment;
use crate::http::error::ApiError;
use crate::http::send_budget::CHUNK_BYTES;
use crate::http::state::{Routes, SharedState};
use crate::task::run_blocking;

const NO_RECORDING: &str = "nothing has been recorded";

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(start_recording))
        .routes(routes!(stop_recording))
        .routes(routes!(download_recording))
}

/// Starts recording to a new file in `--record-dir`, named after the time.
#[utoipa::path(post, path = "/api/recording/start",
    responses((status = OK, body = RecordingStatus), (status = CONFLICT, body = ErrorBody)))]
async fn start_recording(State(state): SharedState) -> Result<Json<RecordingStatus>, ApiError> {
    let recording =
        run_blocking(move || state.recorder.start_recording()).await.map_err(ApiError::internal)?;
    Ok(Json(recording.ok_or_else(|| ApiError::conflict("a recording is running already"))?.get_status()))
}

/// Ends the recording. It responds once the file is closed, and `problem` is set if the file is incomplete.
#[utoipa::path(post, path = "/api/recording/stop",
    responses((status = OK, body = RecordingStatus), (status = CONFLICT, body = ErrorBody)))]
async fn stop_recording(State(state): SharedState) -> Result<Json<RecordingStatus>, ApiError> {
    let recording = state.recorder.get_latest().ok_or_else(|| ApiError::conflict(NO_RECORDING))?;
    let stop = move || {
        // The status carries the error.
        recording.stop().ok();
        recording.get_status()
    };
    Ok(Json(run_blocking(stop).await))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct DownloadOptions {
    /// The `file` of an earlier recording of this run.
    name: Option<String>,
}

/// The latest recording, once it has ended. Range requests are supported.
#[utoipa::path(get, path = "/api/recording/file", operation_id = "recording_file", params(DownloadOptions),
    responses((status = OK, content_type = "application/octet-stream"), (status = CONFLICT, body = ErrorBody)))]
async fn download_recording(
    State(state): SharedState,
    Query(options): Query<DownloadOptions>,
    request: Request,
) -> Result<Response, ApiError> {
    let recording = match options.name {
        Some(name) => state
            .recorder
            .find_recording(&name)
            .ok_or_else(|| ApiError::not_found(format!("this run has no recording {name:?}")))?,
        None => state.recorder.get_latest().ok_or_else(|| ApiError::conflict(NO_RECORDING))?,
    };
    let status = recording.get_status();
    if status.active {
        return Err(ApiError::conflict("the recording is still running; stop it first"));
    } else if !recording.path.is_file() {
        return Err(ApiError::not_found(format!("{} does not exist", status.file)));
    }
    let response = ServeFile::new(&recording.path).with_buf_chunk_size(CHUNK_BYTES).try_call(request).await;
    Ok(to_attachment(
        &status.file,
        "application/octet-stream",
        response.map_err(ApiError::internal)?.map(Body::new),
    ))
}
