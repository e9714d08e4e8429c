//! The page's files, embedded and compressed when the binary is built.

use axum::Router;
use axum::http::header::{
    ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, ETAG, IF_NONE_MATCH, VARY,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

struct Asset {
    name: &'static str,
    etag: &'static str,
    plain: &'static [u8],
    brotli: &'static [u8],
    gzip: &'static [u8],
}

static ASSETS: &[Asset] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub fn build_routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    ASSETS.iter().fold(Router::new(), |router, asset| {
        let path = format!("/{}", asset.get_relative_path());
        router.route(&path, get(async move |headers: HeaderMap| asset.build_response(&headers)))
    })
}

/// Whether `path` is one of the page's files. They are the same in every installation, so they need no token.
pub fn is_asset_path(path: &str) -> bool {
    ASSETS.iter().any(|asset| path.strip_prefix('/') == Some(asset.get_relative_path()))
}

impl Asset {
    fn get_relative_path(&self) -> &'static str {
        self.name.trim_end_matches("index.html")
    }

    fn build_response(&self, request: &HeaderMap) -> Response {
        let caching = [(ETAG, self.etag), (CACHE_CONTROL, "private, no-cache"), (VARY, "accept-encoding")];
        if request.get(IF_NONE_MATCH).is_some_and(|etag| etag == self.etag) {
            return (StatusCode::NOT_MODIFIED, caching).into_response();
        }
        // Browsers offer brotli only to HTTPS and to localhost.
        let offered =
            request.get(ACCEPT_ENCODING).and_then(|offered| offered.to_str().ok()).unwrap_or_default();
        let mut compressed = [("br", self.brotli), ("gzip", self.gzip)].into_iter();
        let selected = compressed.find(|(name, _)| offered.split(',').any(|offer| offer.trim() == *name));
        let encoding = selected.map(|(name, _)| [(CONTENT_ENCODING, name)]);
        let bytes = selected.map_or(self.plain, |(_, bytes)| bytes);
        (caching, encoding, [(CONTENT_TYPE, self.get_content_type())], bytes).into_response()
    }

    fn get_content_type(&self) -> &'static str {
        match self.name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("svg") => "image/svg+xml",
            Some("wasm") => "application/wasm",
            _ => "application/octet-stream",
        }
    }
}
