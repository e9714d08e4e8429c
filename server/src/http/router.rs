//! Combines all routes behind the access check.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::Uri;
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Json, Router, middleware};
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::set_header::SetResponseHeaderLayer;
use utoipa::openapi::Info;
use utoipa_axum::routes;

use super::access::{self, Access};
use super::error::{self, ApiError};
use super::state::{AppState, SharedState};
use super::{api, assets, foxglove, metrics, stream, tickets};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn build_router(state: Arc<AppState>, access: Access) -> Router {
    let (router, mut openapi) = api::build_routes(state.simulator.as_ref())
        .routes(routes!(stream::open_stream))
        .routes(routes!(foxglove::open_foxglove))
        .routes(routes!(metrics::get_metrics))
        .routes(routes!(tickets::create_ticket))
        .routes(routes!(check_health))
        .split_for_parts();
    openapi.info = Info::new("lidarscope", env!("CARGO_PKG_VERSION"));
    let set_default_header = |name: HeaderName, value| {
        SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value))
    };
    router
        .merge(assets::build_routes())
        .route("/api/openapi.json", get(async || Json(openapi)))
        .fallback(async |uri: Uri| ApiError::not_found(format!("there is no route {}", uri.path())))
        .layer(DefaultBodyLimit::max(api::MAX_JSON_BODY_BYTES))
        .layer(middleware::from_fn_with_state(Arc::clone(&state), notify_of_change))
        .layer(CatchPanicLayer::new())
        .layer(middleware::map_response(error::convert_error_to_json))
        .layer(Extension(Arc::clone(&access.tickets)))
        .layer(middleware::from_fn_with_state(Arc::new(access), access::enforce_access))
        .layer(set_default_header(header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY))
        .layer(set_default_header(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        // The page's URL may contain the token while its assets load, so `Referer` must omit the query.
        .layer(set_default_header(header::REFERRER_POLICY, "strict-origin"))
        .layer(set_default_header(header::CACHE_CONTROL, "no-store"))
        .with_state(state)
}

/// The simulator's routes respond with its own status, and steering calls them many times a second.
async fn notify_of_change(State(state): SharedState, request: Request, next: Next) -> Response {
    let is_change = !request.method().is_safe() && !request.uri().path().starts_with("/api/sim");
    let response = next.run(request).await;
    if is_change {
        state.change_sender.send_replace(());
    }
    response
}

/// Reports that the server is running. It needs no token.
#[utoipa::path(get, path = "/healthz", operation_id = "health", responses((status = OK, body = String)))]
async fn check_health() -> &'static str {
    "ok\n"
}
