//! Keyboard shortcuts, and the help dialog that is generated from the same table.

use leptos::ev;
use leptos::prelude::*;

use crate::model::view::{CameraMode, ColourBy};
use crate::ui::app::{App, use_app};
use crate::ui::browser::is_key_reserved;
use crate::ui::scene::context::Scene;
use crate::ui::sim;
use crate::ui::widgets::Dialog;

/// About one sample period.
const STEP_MS: f64 = 100.0;

type Action = fn(App, Scene);

const SHORTCUTS: [(&str, &str, Action); 20] = [
    ("Space", "Pause or play a recording; otherwise pause the view, or go live", |app, _| toggle_pause(app)),
    ("[", "Step back in the history", |app, _| step_history(app, -STEP_MS)),
    ("]", "Step forward in the history", |app, _| step_history(app, STEP_MS)),
    ("1", "Follow the sensor", |app, scene| scene.set_mode(app, CameraMode::Follow)),
    ("2", "Orbit a fixed point in the world", |app, scene| scene.set_mode(app, CameraMode::Orbit)),
    ("3", "Look from the top", |app, scene| scene.set_mode(app, CameraMode::Top)),
    ("4", "Look from the sensor", |app, scene| scene.set_mode(app, CameraMode::Sensor)),
    ("F", "Fit the view to the points", |app, _| app.camera.write().distance_m = None),
    ("X", "Colour by X", |app, _| app.view.write().set_colour_by(ColourBy::X)),
    ("Y", "Colour by Y", |app, _| app.view.write().set_colour_by(ColourBy::Y)),
    ("Z", "Colour by Z", |app, _| app.view.write().set_colour_by(ColourBy::Z)),
    ("O", "Scan in red over a plain cloud", |app, _| {
        app.view.update(|view| view.set_overlay(!view.is_overlay))
    }),
    ("B", "Show the height band", |app, _| app.view.write().show_height_band ^= true),
    ("M", "Measure with the ruler", |_, scene| scene.set_measuring(!scene.is_measuring.get_untracked())),
    ("H", "Show every sensor's health", |app, _| app.is_health_open.set(true)),
    ("L", "Show every sensor's losses", |app, _| app.view.write().show_losses ^= true),
    ("P", "Save a PNG", |_, scene| scene.save_png()),
    ("T", "Switch between dark and light", |app, _| app.toggle_theme()),
    ("Escape", "Clear the ruler and the picked point", |_, scene| scene.set_measuring(false)),
    ("?", "Show this dialog", |app, _| app.is_help_open.set(true)),
];

const GESTURES: [(&str, &str); 4] = [
    ("Drag", "Rotate the view; also the arrow keys"),
    ("Shift-drag", "Pan the view; also the right button or two fingers"),
    ("Wheel", "Zoom; also a pinch, + and -"),
    ("Click", "Read a point's values"),
];

fn toggle_pause(app: App) {
    let is_replayed = app.read_playback(|playback| playback.frames > 1)
        && app
            .selected_id
            .get()
            .is_some_and(|id| app.read_playback(|playback| playback.lidars.clone()).contains(&id));
    if is_replayed && app.pause.read().is_none() { app.toggle_playback() } else { app.toggle_pause() }
}

fn step_history(app: App, offset_ms: f64) {
    if let Some(pause) = app.pause.get_untracked() {
        let [oldest_ms, newest_ms] = pause.history_unix_ms.unwrap_or([pause.position_unix_ms; 2]);
        app.seek_history((pause.position_unix_ms + offset_ms).max(oldest_ms).min(newest_ms));
    } else {
        app.toggle_pause();
    }
}

pub fn register_shortcuts(app: App, scene: Scene) {
    window_event_listener(ev::keydown, move |event| {
        let pressed = event.key().replace(' ', "Space");
        let shortcut = SHORTCUTS.iter().find(|(key, ..)| key.eq_ignore_ascii_case(&pressed));
        if let Some((.., action)) = shortcut.filter(|_| !is_key_reserved(&event)) {
            event.prevent_default();
            action(app, scene);
        }
    });
}

#[component]
pub fn HelpDialog() -> impl IntoView {
    let app = use_app();
    let rows = || {
        let keys = SHORTCUTS.map(|(key, description, _)| (key, description));
        let rows = GESTURES.iter().chain(&keys).chain(sim::SHORTCUTS);
        rows.map(|&(key, description)| view! { <div><dt><kbd>{key}</kbd></dt><dd>{description}</dd></div> })
            .collect_view()
    };
    view! {
        <Dialog title="Help" is_open=app.is_help_open>
            <dl class="keys">{rows()}</dl>
            <p class="note">
                <b>"Dropped"</b>" counts sample instants for which the server received nothing. "
                <b>"Missed"</b>" counts samples that the server received and this page did not."
            </p>
        </Dialog>
    }
}
