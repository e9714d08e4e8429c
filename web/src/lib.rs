//! The page. [`model`] is the logic that needs no browser, and `ui` is the Leptos and WebGL code that uses it.

pub mod model;
#[cfg(target_arch = "wasm32")]
mod ui;
