//! Keyboard control of the selected lidar's vehicle.

use std::collections::BTreeSet;
use std::time::Duration;

use gloo_net::http::Method;
use leptos::ev;
use leptos::prelude::*;
use lidarscope_core::api::simulator::ControlInput;

use super::context::Simulator;
use crate::ui::api::{encode_path_segment, to_body};
use crate::ui::browser::is_key_reserved;

pub const SHORTCUTS: &[(&str, &str)] = &[
    ("W S", "Simulator: go forwards or back"),
    ("A D", "Simulator: go left or right"),
    ("Q E", "Simulator: turn left or right"),
    ("R C", "Simulator: ascend or descend"),
];

/// The positive and negative key of each axis, as `KeyboardEvent.code` values: forward, left, yaw and up.
const AXIS_KEYS: [[&str; 2]; 4] = [["KeyW", "KeyS"], ["KeyA", "KeyD"], ["KeyQ", "KeyE"], ["KeyR", "KeyC"]];

/// The simulator discards a control input after 0.6 s.
const REPEAT_PERIOD: Duration = Duration::from_millis(200);

pub fn start(simulator: Simulator) {
    let pressed_keys = StoredValue::new(BTreeSet::<String>::new());
    let send = move || {
        let Some(vehicle) = untrack(|| simulator.app.get_simulated_lidar()).and_then(|lidar| lidar.vehicle)
        else {
            return;
        };
        let pressed = |key: &str| f64::from(pressed_keys.read_value().contains(key));
        let [forward, left, turn_left, up] =
            AXIS_KEYS.map(|[positive, negative]| pressed(positive) - pressed(negative));
        simulator.spawn_request(
            Method::POST,
            format!("/vehicles/{}/steer", encode_path_segment(&vehicle)),
            to_body(&ControlInput { forward, left, up, turn_left }),
        );
    };
    window_event_listener(ev::keydown, move |event| {
        let is_control_key = AXIS_KEYS.as_flattened().contains(&event.code().as_str());
        // On other keyboard layouts, one of these physical keys can be a shortcut's letter.
        let is_unhandled = !is_key_reserved(&event) && !event.default_prevented();
        if is_control_key && is_unhandled && simulator.is_available.get_untracked() {
            // A focused list would otherwise select the option with this initial.
            event.prevent_default();
        }
        if is_control_key
            && is_unhandled
            && simulator.is_available.get_untracked()
            && pressed_keys.write_value().insert(event.code())
        {
            send();
        }
    });
    window_event_listener(ev::keyup, move |event| {
        if pressed_keys.write_value().remove(&event.code()) {
            send();
        }
    });
    // A key that is released in another window sends no `keyup` event.
    window_event_listener(ev::blur, move |_| pressed_keys.write_value().clear());
    let repeat = move || {
        if !pressed_keys.read_value().is_empty() {
            send();
        }
    };
    set_interval(repeat, REPEAT_PERIOD);
}
