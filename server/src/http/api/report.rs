//! `/api/report`: each sensor's rate, intervals and incidents.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use lidarscope_core::api::ErrorBody;
use lidarscope_core::report::Report;
use serde::Deserialize;
use utoipa_axum::routes;

use crate::http::error::ApiError;
use crate::http::state::{AppState, Routes, SharedState};
use crate::task::run_blocking;

pub fn build_routes() -> Routes {
    Routes::new().routes(routes!(get_report)).routes(routes!(get_markdown_report))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct ReportOptions {
    /// 1 selects the file that is open beside the live sources.
    file: Option<u8>,
}

async fn build_report(state: Arc<AppState>, options: ReportOptions) -> Result<Report, ApiError> {
    run_blocking(move || match options.file {
        None | Some(0) if state.file_player.is_auxiliary => Ok(state.hub.build_report()),
        _ => state
            .file_player
            .get_scan()
            .map(|scan| scan.build_report())
            .ok_or_else(|| ApiError::conflict("no file is open")),
    })
    .await
}

/// The loss report of the live sources since the start, or of the whole file that is replayed.
#[utoipa::path(get, path = "/api/report", params(ReportOptions),
    responses((status = OK, body = Report), (status = CONFLICT, body = ErrorBody)))]
async fn get_report(
    State(state): SharedState,
    Query(options): Query<ReportOptions>,
) -> Result<Json<Report>, ApiError> {
    build_report(state, options).await.map(Json)
}

/// The same report as Markdown.
#[utoipa::path(get, path = "/api/report.md", params(ReportOptions),
    responses((status = OK, body = String, content_type = "text/markdown"), (status = CONFLICT, body = ErrorBody)))]
async fn get_markdown_report(
    State(state): SharedState,
    Query(options): Query<ReportOptions>,
) -> Result<impl IntoResponse, ApiError> {
    Ok(([(CONTENT_TYPE, "text/markdown; charset=utf-8")], build_report(state, options).await?.to_string()))
}
