//! Responses that a browser saves as files.

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use tokio::time::{Instant, timeout_at};

use super::error::ApiError;
use super::send_budget::{BudgetExceeded, RESERVE_TIMEOUT};
use super::state::AppState;
use crate::task::run_blocking;

/// Characters of `name` that are not safe in a header and in every file system become `_`.
pub fn to_attachment(name: &str, content_type: &'static str, body: impl IntoResponse) -> Response {
    let is_safe = |character: char| character.is_ascii_alphanumeric() || matches!(character, '.' | '-' | '_');
    let name = name.trim_start_matches('.').replace(|character| !is_safe(character), "_");
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(CONTENT_TYPE, content_type.to_owned()), (CONTENT_DISPOSITION, disposition)], body).into_response()
}

/// A generated file that may be large.
pub struct Export {
    pub name: String,
    pub content_type: &'static str,
    pub bytes: Vec<u8>,
    pub headers: Vec<(&'static str, String)>,
}

/// Runs `generate` off the I/O threads, and sends its result within the send budget.
pub async fn serve_export(
    state: &AppState,
    generate: impl FnOnce() -> Result<Export, ApiError> + Send + 'static,
) -> Result<Response, ApiError> {
    // A large map takes seconds to encode, so the wait for a permit is longer than the wait for memory.
    let deadline = Instant::now() + 6 * RESERVE_TIMEOUT;
    let permit = timeout_at(deadline, state.export_permits.clone().acquire_owned()).await;
    let permit = permit.map_err(|_| ApiError::unavailable(BudgetExceeded))?;
    // The permit moves with the work, which continues even if the client disconnects.
    let (export, _permit) = run_blocking(move || (generate(), permit)).await;
    let Export { name, content_type, bytes, headers } = export?;
    let reservation = state.send_budget.reserve(bytes.into(), Instant::now() + RESERVE_TIMEOUT).await;
    let reservation = reservation.map_err(ApiError::unavailable)?;
    let length = [(CONTENT_LENGTH, reservation.size_bytes)];
    let chunks = reservation
        .list_chunk_ranges()
        .map(move |range| reservation.read_chunk(range).map(|chunk| Bytes::copy_from_slice(&chunk)));
    let body = Body::from_stream(futures_util::stream::iter(chunks));
    Ok(to_attachment(&name, content_type, (length, axum::response::AppendHeaders(headers), body)))
}
