//! Access control: the `Host`, `Origin` and token checks that precede every route.
//!
//! Any page that the user visits can send requests to loopback, and can resolve its own name to it (DNS rebinding).
//! So the `Origin` must be the dashboard's, and without a token the `Host` must be a loopback name.
//!
//! No cookie is a credential, because a browser sends a host's cookies to all of its ports.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::header::{self, AsHeaderName, HeaderName};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{AppendHeaders, Html, IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::assets::is_asset_path;
use super::error::ApiError;
use super::tickets::{TicketStore, generate_secret};

pub struct Access {
    token: Option<String>,
    allowed_origins: Vec<String>,
    pub(super) tickets: Arc<TicketStore>,
}

impl Access {
    /// Generates a token if `token` is `None` and `address` is not a loopback address.
    pub fn new(
        address: SocketAddr,
        token: Option<String>,
        allowed_origins: &[String],
    ) -> anyhow::Result<Self> {
        let token = match token {
            None if !address.ip().is_loopback() => Some(generate_secret()?),
            token => token,
        };
        let allowed_origins = allowed_origins.iter().map(|origin| normalize_origin(origin)).collect();
        Ok(Self { token, allowed_origins, tickets: Arc::default() })
    }

    /// Returns the page's URL, with the token as its query.
    pub fn build_url(&self, address: SocketAddr) -> String {
        let query = self.token.as_deref().map_or_default(|token| format!("?token={}", url_encode(token)));
        format!("http://{address}/{query}")
    }

    fn check_host_and_origin(&self, request: &Request) -> Result<(), ApiError> {
        let host = get_header_text(request.headers(), header::HOST);
        if self.token.is_none() && !host.is_some_and(is_loopback_name) {
            let message =
                "the Host must be localhost or a loopback address; start with --token to use another name";
            return Err(ApiError::new(StatusCode::FORBIDDEN, message));
        }
        if is_cross_origin(request) && !self.is_allowed_origin(request) {
            let message =
                "cross-origin requests are rejected; --allow-origin permits an origin's GET requests";
            return Err(ApiError::new(StatusCode::FORBIDDEN, message));
        }
        Ok(())
    }

    /// Whether `request` is a GET from an `--allow-origin` origin. Those origins have read-only access.
    fn is_allowed_origin(&self, request: &Request) -> bool {
        let is_listed = |origin: &str| self.allowed_origins.contains(&origin.to_lowercase());
        request.method() == Method::GET
            && get_header_text(request.headers(), header::ORIGIN).is_some_and(is_listed)
    }

    /// Returns whether `request` has a valid credential or needs none, and redeems its ticket.
    fn authorize_request(&self, request: &Request) -> bool {
        let Some(token) = &self.token else { return true };
        let is_equal = |left: &str, right: &str| bool::from(left.as_bytes().ct_eq(right.as_bytes()));
        // The page URL-encodes the token, because a header cannot contain every character.
        let has_bearer = get_bearer_token(request.headers())
            .is_some_and(|offered| is_equal(offered, token) || is_equal(offered, &url_encode(token)));
        let has_query = list_query_values(request, "token").any(|offered| is_equal(&offered, token));
        let has_ticket = request.method() == Method::GET
            && list_query_values(request, "ticket")
                .next()
                .is_some_and(|offered| self.tickets.redeem_ticket(&offered, Instant::now()));
        let path = request.uri().path();
        has_bearer || has_query || has_ticket || path == "/healthz" || is_asset_path(path)
    }
}

pub async fn enforce_access(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    access.check_host_and_origin(&request)?;
    if !access.authorize_request(&request) {
        return Ok(build_unauthorized_response(&request));
    }
    let allowed_origin =
        request.headers().get(header::ORIGIN).filter(|_| access.is_allowed_origin(&request)).cloned();
    let cors_header = allowed_origin.map(|origin| [(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)]);
    // A cookie's default path is that of the request, so only the page's response can expire it.
    let cookie_headers = (request.uri().path() == "/").then(|| expire_token_cookies(request.headers()));
    Ok((cors_header, cookie_headers, next.run(request).await).into_response())
}

/// Returns a 401 response: HTML with a link to the dashboard for a browser's navigation, and otherwise JSON.
fn build_unauthorized_response(request: &Request) -> Response {
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    if get_header_text(request.headers(), header::ACCEPT).is_some_and(|types| types.starts_with("text/html"))
    {
        // Links are relative, because a proxy may add a path prefix.
        let depth = request.uri().path().matches('/').skip(1).count();
        let page = include_str!("unauthorized.html")
            .replace("{root}", &format!("./{}", "../".repeat(depth.min(16))));
        return (StatusCode::UNAUTHORIZED, challenge, Html(page)).into_response();
    }
    let message =
        "the token is missing or wrong; send it as `Authorization: Bearer TOKEN` or as `?token=TOKEN`";
    (challenge, ApiError::new(StatusCode::UNAUTHORIZED, message)).into_response()
}

/// Returns headers that delete each `lidarscope-PORT` cookie, in which earlier releases stored the token.
fn expire_token_cookies(headers: &HeaderMap) -> AppendHeaders<Vec<(HeaderName, String)>> {
    let cookies =
        headers.get_all(header::COOKIE).iter().flat_map(|list| list.as_bytes().split(|&byte| byte == b';'));
    let ports = cookies.filter_map(|cookie| {
        str::from_utf8(cookie)
            .ok()?
            .trim()
            .strip_prefix("lidarscope-")?
            .split_once('=')?
            .0
            .parse::<u16>()
            .ok()
    });
    AppendHeaders(ports.map(|port| (header::SET_COOKIE, format!("lidarscope-{port}=; Max-Age=0"))).collect())
}

fn is_cross_origin(request: &Request) -> bool {
    let headers = request.headers();
    let Some(origin) = headers.get(header::ORIGIN) else {
        // Requests for images and scripts have no `Origin`. A cross-site navigation to the page is permitted.
        let is_page_navigation =
            get_header_text(headers, "sec-fetch-dest") == Some("document") && request.uri().path() == "/";
        return matches!(get_header_text(headers, "sec-fetch-site"), Some("cross-site" | "same-site"))
            && !is_page_navigation;
    };
    // A page cannot set `X-Forwarded-Host` without a CORS preflight, which is always rejected.
    let own_hosts = [get_header_text(headers, header::HOST), get_header_text(headers, "x-forwarded-host")];
    let origin_host = origin.to_str().unwrap_or_default().split_once("://").map(|(_, host)| host);
    !origin_host.is_some_and(|host| own_hosts.iter().flatten().any(|own| own.eq_ignore_ascii_case(host)))
}

/// Converts `origin` to the form of an `Origin` header: lowercase, with no slash after the host, which may be empty.
fn normalize_origin(origin: &str) -> String {
    let origin = origin.to_lowercase();
    match origin.split_once("://") {
        Some((scheme, host)) => format!("{scheme}://{}", host.trim_end_matches('/')),
        None => origin,
    }
}

fn is_loopback_name(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

fn get_header_text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn get_bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = get_header_text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

fn list_query_values<'a>(request: &'a Request, name: &'a str) -> impl Iterator<Item = Cow<'a, str>> {
    form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes())
        .filter_map(move |(key, value)| (key == name).then_some(value))
}

fn url_encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
