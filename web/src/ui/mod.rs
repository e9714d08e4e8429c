//! The browser code. [`stream`] writes received messages to the store, and the [`scene`] and the panels render it.

mod api;
mod app;
mod browser;
mod files;
mod header;
mod health;
mod login;
mod page;
mod panels;
mod plots;
mod scan_analysis;
mod scene;
mod shortcuts;
mod sim;
mod stream;
mod token;
mod widgets;

use leptos::prelude::*;

#[wasm_bindgen::prelude::wasm_bindgen(start)]
fn start() {
    std::panic::set_hook(Box::new(|panic| web_sys::console::error_1(&panic.to_string().into())));
    document().body().inspect(|body| body.set_text_content(None));
    // A failure only leaves the token in the address bar.
    token::take_token_from_url().ok();
    mount_to_body(page::Page);
}
