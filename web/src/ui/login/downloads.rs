//! Handles the download links of the API, because a browser adds no token to them and hides their errors.

use gloo_net::http::Method;
use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::JsCast;
use web_sys::{Element, Event};

use super::tickets::{Login, append_ticket};
use crate::ui::api::{build_request, fetch};
use crate::ui::app::App;
use crate::ui::browser::{describe_js_error, save_blob, save_url};

/// These files can be larger than memory, so the browser streams them to disk itself.
const STREAMED_PREFIX: &str = "api/recording/";

pub fn register_download_handler(app: App, login: Login) {
    window_event_listener(ev::click, move |event| {
        let Some((path, default_name)) = find_download(&event) else { return };
        event.prevent_default();
        spawn_local(async move {
            if let Err(error) = start_download(login, &path, &default_name).await {
                app.show_toast(format!("The download failed: {error}"));
            }
        });
    });
}

fn find_download(event: &Event) -> Option<(String, String)> {
    let link = event.target()?.dyn_into::<Element>().ok()?.closest("a[download][href^='api/']").ok()??;
    link.get_attribute("href").zip(link.get_attribute("download"))
}

async fn start_download(login: Login, path: &str, default_name: &str) -> Result<(), String> {
    // This also opens the token dialog if the token has stopped working.
    let Some(ticket) = login.request_ticket().await? else { return Ok(()) };
    let request = build_request(Method::GET, path);
    if path.starts_with(STREAMED_PREFIX) {
        fetch(request.header("range", "bytes=0-0")).await?;
        // With an empty name, the browser uses the one in the response.
        return save_url("", &append_ticket(path, &ticket)).map_err(describe_js_error);
    }
    let response = fetch(request).await?;
    let disposition = response.headers().get("content-disposition").unwrap_or_default();
    let name = disposition.split('"').nth(1).unwrap_or(default_name);
    let save = async { save_blob(name, &web_sys::Response::from(response).blob()?.await?.unchecked_into()) };
    save.await.map_err(describe_js_error)
}
