//! Wrappers of browser APIs: callbacks, input events, the URL fragment and downloads.

use js_sys::Date;
use leptos::ev::{KeyboardEvent, PointerEvent};
use leptos::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Blob, HtmlAnchorElement, Url, UrlSearchParams};

use crate::model::url_parameters::{format_parameters, parse_parameters};
use crate::model::view::{Camera, View};

/// Converts `handler` to a function that JavaScript owns and garbage-collects.
pub fn to_js_function<E: wasm_bindgen::convert::FromWasmAbi + 'static>(
    handler: impl FnMut(E) + 'static,
) -> js_sys::Function {
    wasm_bindgen::closure::Closure::<dyn FnMut(E)>::new(handler).into_js_value().into()
}

pub fn describe_js_error(error: JsValue) -> String {
    error.unchecked_into::<js_sys::Object>().to_string().into()
}

/// Captures the pointer, so that a drag continues outside the element.
pub fn capture_pointer(event: &PointerEvent) {
    // This fails only for a pointer that is no longer active.
    event_target::<web_sys::Element>(event).set_pointer_capture(event.pointer_id()).ok();
}

/// Whether the key event belongs to the focused control or to the browser.
pub fn is_key_reserved(event: &KeyboardEvent) -> bool {
    let focused = event.target().and_then(|target| target.dyn_into::<web_sys::Element>().ok());
    // A list or a slider keeps the focus after a click, and needs only the arrow keys, which are not shortcuts.
    let selector = match event.key().as_str() {
        " " => "input:not([type=range]), textarea, dialog, button, a",
        _ => "input:not([type=checkbox], [type=range]), textarea, dialog",
    };
    event.ctrl_key()
        || event.meta_key()
        || event.alt_key()
        || focused.is_some_and(|focused| matches!(focused.closest(selector), Ok(Some(_))))
}

/// Formats `unix_ms` as the local time of day.
pub fn format_time_of_day(unix_ms: f64) -> String {
    let date = Date::new(&unix_ms.into());
    format!(
        "{:02}:{:02}:{:02}.{}",
        date.get_hours(),
        date.get_minutes(),
        date.get_seconds(),
        date.get_milliseconds() / 100
    )
}

pub fn read_from_url<T: Default + Serialize + DeserializeOwned>() -> T {
    let hash = window().location().hash().unwrap_or_default();
    UrlSearchParams::new_with_str(hash.trim_start_matches('#'))
        .map_or_default(|parameters| parse_parameters(&|key| parameters.get(key)))
}

pub fn write_to_url(view: &View, camera: &Camera) -> Result<(), JsValue> {
    let parameters = UrlSearchParams::new()?;
    for (key, value) in format_parameters(view, camera) {
        parameters.append(&key, &value);
    }
    let url = format!("#{}", String::from(parameters.to_string()));
    window().history()?.replace_state_with_url(&JsValue::NULL, "", Some(&url))
}

pub fn save_bytes(name: &str, bytes: &[u8]) -> Result<(), JsValue> {
    let blob = Blob::new_with_u8_array_sequence(&js_sys::Array::of1(&js_sys::Uint8Array::from(bytes)))?;
    save_blob(name, &blob)
}

pub fn save_blob(name: &str, blob: &Blob) -> Result<(), JsValue> {
    let url = Url::create_object_url_with_blob(blob)?;
    save_url(name, &url)?;
    Url::revoke_object_url(&url)
}

pub fn save_url(name: &str, url: &str) -> Result<(), JsValue> {
    let link: HtmlAnchorElement = document().create_element("a")?.unchecked_into();
    link.set_href(url);
    link.set_download(name);
    link.click();
    Ok(())
}
