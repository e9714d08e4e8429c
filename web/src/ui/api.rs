//! HTTP API requests. Paths are relative, so the page works under a proxy's sub-path.

use std::time::Duration;

use gloo_net::http::{Method, RequestBuilder, Response};
use leptos::prelude::*;
use leptos::task::spawn_local;
use lidarscope_core::api::ErrorBody;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ui::token::{format_bearer, list_tokens};

pub fn build_sensor_path(id: &str) -> String {
    format!("api/sensors/{}", encode_path_segment(id))
}

/// Starts a request that has the page's token, if there is one.
pub fn build_request(method: Method, path: &str) -> RequestBuilder {
    build_request_with_token(method, path, list_tokens().first().map(String::as_str))
}

pub fn build_request_with_token(method: Method, path: &str, token: Option<&str>) -> RequestBuilder {
    let request = RequestBuilder::new(path).method(method);
    match token {
        Some(token) => request.header("authorization", &format_bearer(token)),
        None => request,
    }
}

/// Returns the response's JSON body, or its error message.
pub async fn send_request(method: Method, path: &str, body: Option<Value>) -> Result<Value, String> {
    let request = build_request(method, path);
    let request = match body {
        Some(body) => request.header("content-type", "application/json").body(body.to_string()),
        None => request.build(),
    };
    read_response(request.map_err(describe_failure)?.send().await.map_err(describe_failure)?).await
}

/// Sends a request without a body, and returns the response if it is successful.
pub async fn fetch(request: RequestBuilder) -> Result<Response, String> {
    check_response(request.send().await.map_err(describe_failure)?).await
}

fn describe_failure(error: gloo_net::Error) -> String {
    format!("lidarscope cannot be reached ({error})")
}

/// Returns the JSON body of a successful `response`, which is `null` if it is empty, or else the error message.
pub async fn read_response(response: Response) -> Result<Value, String> {
    read_json(&check_response(response).await?).await
}

async fn check_response(response: Response) -> Result<Response, String> {
    if response.ok() { Ok(response) } else { Err(read_error(&response).await.error) }
}

/// Returns the body of an unsuccessful `response`, or its status if it has no such body.
pub async fn read_error(response: &Response) -> ErrorBody {
    read_json(response).await.ok().and_then(parse_body).unwrap_or_else(|| ErrorBody {
        error: format!("HTTP {} {}", response.status(), response.status_text()),
        layout: None,
    })
}

async fn read_json(response: &Response) -> Result<Value, String> {
    Ok(serde_json::from_str(&response.text().await.map_err(describe_failure)?).unwrap_or_default())
}

/// Bodies are passed as `Value`, so that the wasm has one copy of the request code and of the JSON parser.
pub fn to_body(request: &impl Serialize) -> Option<Value> {
    serde_json::to_value(request).ok()
}

pub fn parse_body<T: DeserializeOwned>(body: Value) -> Option<T> {
    serde_json::from_value(body).ok()
}

pub fn encode_path_segment(name: &str) -> String {
    js_sys::encode_uri_component(name).into()
}

/// Runs `request` every `period` until the reactive owner is disposed. Skips a tick while a request is in flight.
pub fn poll<F: Future<Output = ()> + 'static>(period: Duration, request: impl Fn() -> F + 'static) {
    let is_in_flight = std::rc::Rc::new(std::cell::Cell::new(false));
    let tick = move || {
        if !is_in_flight.replace(true) {
            let (pending, is_in_flight) = (request(), is_in_flight.clone());
            spawn_local(async move {
                pending.await;
                is_in_flight.set(false);
            });
        }
    };
    tick();
    let timer = set_interval_with_handle(tick, period).ok();
    on_cleanup(move || timer.into_iter().for_each(|timer| timer.clear()));
}
