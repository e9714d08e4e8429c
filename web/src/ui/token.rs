//! Stores the token in `localStorage`, which is scoped to the origin. A cookie would be sent to every port of the host.

use std::cell::RefCell;

use leptos::prelude::*;
use wasm_bindgen::JsValue;
use web_sys::{Storage, Url, UrlSearchParams};

thread_local! {
    /// The token from the URL, or the last one that the server accepted. It also works if storage is disabled.
    static PAGE_TOKEN: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Moves `?token=...` from the address bar to memory. It replaces the stored token only once the server accepts it.
pub fn take_token_from_url() -> Result<(), JsValue> {
    let url = Url::new(&window().location().href()?)?;
    let Some(token) = url.search_params().get("token") else { return Ok(()) };
    PAGE_TOKEN.set(Some(token));
    url.search_params().delete("token");
    window().history()?.replace_state_with_url(&JsValue::NULL, "", Some(&url.href()))
}

/// Returns this page's token, then the stored one if it differs, as it does after a login in another tab.
pub fn list_tokens() -> Vec<String> {
    let stored = get_storage().and_then(|storage| storage.get_item(&build_storage_key()).ok()?);
    let mut tokens = Vec::from_iter(PAGE_TOKEN.with_borrow(Clone::clone).into_iter().chain(stored));
    tokens.dedup();
    tokens
}

pub fn save_token(token: &str) {
    PAGE_TOKEN.set(Some(token.to_owned()));
    // If storage is disabled or full, the token lasts until the page is reloaded.
    get_storage().map(|storage| storage.set_item(&build_storage_key(), token));
}

/// Returns the value of an `Authorization` header. `token` is URL-encoded, because a header is limited to Latin-1.
pub fn format_bearer(token: &str) -> String {
    let pair = UrlSearchParams::new().map_or_default(|parameters| {
        parameters.append("", token);
        String::from(parameters.to_string())
    });
    format!("Bearer {}", pair.trim_start_matches('='))
}

fn get_storage() -> Option<Storage> {
    window().local_storage().ok()?
}

/// The key contains the page's path, because a proxy can serve several dashboards from one origin.
fn build_storage_key() -> String {
    format!("lidarscope-token:{}", window().location().pathname().unwrap_or_default())
}
