//! JSON request bodies: their limits, and merge patches.

use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use lidarscope_core::api::MergePatch;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::http::error::ApiError;

pub const MAX_JSON_BODY_BYTES: usize = 2 << 20;

/// A JSON body must arrive within this time, and each chunk of an upload within this time of the previous one.
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// Like [`Json`], with a timeout, and with errors that name the limits.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        match with_body_timeout(Json::from_request(request, state)).await? {
            Ok(Json(body)) => Ok(Self(body)),
            Err(rejection) if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(ApiError::new(
                rejection.status(),
                format!("the limit for a JSON body is {} MB", MAX_JSON_BODY_BYTES >> 20),
            )),
            Err(rejection) => {
                Err(ApiError::new(rejection.status(), reword_json_error(&rejection.body_text())))
            }
        }
    }
}

pub async fn with_body_timeout<T>(read: impl Future<Output = T>) -> Result<T, ApiError> {
    tokio::time::timeout(BODY_TIMEOUT, read).await.map_err(|_| {
        let message = format!("the request body stalled; the limit is {} s", BODY_TIMEOUT.as_secs());
        ApiError::new(StatusCode::REQUEST_TIMEOUT, message)
    })
}

/// Returns `settings` with `patch` applied. A key that is `null` gets the default of `T`.
pub fn apply_merge_patch<T: Serialize + DeserializeOwned>(
    settings: &T,
    patch: MergePatch,
) -> Result<T, ApiError> {
    let mut document = serde_json::to_value(settings).map_err(ApiError::internal)?;
    json_patch::merge(&mut document, &patch.into());
    serde_path_to_error::deserialize(document)
        .map_err(|error| ApiError::bad_request(reword_json_error(&error.to_string())))
}

/// Turns serde's `KEY: invalid type: VALUE, expected u32 at line 1 column 9` into a sentence without Rust's types.
fn reword_json_error(text: &str) -> String {
    let text =
        text.strip_prefix("Failed to deserialize the JSON body into the target type: ").unwrap_or(text);
    let mismatch = ["invalid type: ", "invalid value: "].iter().find_map(|marker| text.split_once(marker));
    let Some((key, (value, expected))) =
        mismatch.and_then(|(key, rest)| Some((key, rest.rsplit_once(", expected ")?)))
    else {
        return text
            .replace("unknown field", "unknown key")
            .replace("unknown variant", "unknown value")
            .replace('`', "\"");
    };
    let expected = match expected.split(" at line ").next().unwrap_or_default() {
        "f32" | "f64" => "a number",
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number that is not negative or too large",
        "i32" | "i64" => "a whole number that is not too large",
        "a boolean" => "true or false",
        other if other.starts_with("struct ") || other == "a map" => "an object",
        other => other,
    };
    let value = value.split('`').nth(1).unwrap_or(value.trim_start_matches("string "));
    let key = Some(key.trim_end_matches(": ")).filter(|key| !key.is_empty()).unwrap_or("the body");
    format!("{key} must be {expected}, not {value}")
}

#[cfg(test)]
mod tests {
    use axum::response::IntoResponse;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn stalled_body_is_refused_with_its_limit() {
        let response = with_body_timeout(std::future::pending::<()>()).await.into_response();
        assert_eq!(response.status(), StatusCode::REQUEST_TIMEOUT);
        let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
        assert_eq!(body, r#"{"error":"the request body stalled; the limit is 30 s"}"#);
    }

    #[test]
    fn json_error_names_the_key_and_the_value_without_rust_types() {
        let text = "Failed to deserialize the JSON body into the target type: step: invalid type: floating point \
                    `1.5`, expected i32 at line 1 column 11";
        assert_eq!(reword_json_error(text), "step must be a whole number that is not too large, not 1.5");
        let text = "range_max: invalid type: string \"far\", expected f64";
        assert_eq!(reword_json_error(text), "range_max must be a number, not \"far\"");
    }
}
