//! Error responses: a status code, and JSON with an `error` message.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use lidarscope_core::api::ErrorBody;
use lidarscope_formats::FileError;

#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    body: ErrorBody,
}

impl ApiError {
    pub fn new(status: StatusCode, cause: impl Display) -> Self {
        Self { status, body: ErrorBody { error: format!("{cause:#}"), layout: None } }
    }

    pub fn bad_request(cause: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    pub fn not_found(cause: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, cause)
    }

    pub fn conflict(cause: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, cause)
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }

    pub fn unavailable(cause: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, cause)
    }
}

impl From<FileError> for ApiError {
    fn from(error: FileError) -> Self {
        let mut api_error = Self::bad_request(&error);
        if let lidarscope_formats::Error::UnknownLayout(preview) = error.cause {
            api_error.body.layout = Some(preview);
        }
        api_error
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(self.body)).into_response()
    }
}

/// Converts the plain-text errors that axum and tower-http produce, such as for a malformed query.
pub async fn convert_error_to_json(response: Response) -> Response {
    const MAX_MESSAGE_BYTES: usize = 4096;
    let status = response.status();
    let is_json = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if is_json || !(status.is_client_error() || status.is_server_error()) {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, MAX_MESSAGE_BYTES).await.unwrap_or_default();
    let message =
        if body.is_empty() { status.to_string() } else { String::from_utf8_lossy(&body).into_owned() };
    parts.headers.remove(CONTENT_TYPE);
    parts.headers.remove(CONTENT_LENGTH);
    (parts, ApiError::new(status, message)).into_response()
}
