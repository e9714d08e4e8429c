//! The built-in simulator's panel, world geometry layer and keyboard control.

mod body;
mod context;
mod keyboard_control;
mod lidar;
mod panel;
mod world_layer;

use gloo_net::http::Method;
use leptos::prelude::*;

use crate::model::view::Tab;
use crate::ui::api::{self, poll};
use crate::ui::app::{App, SocketState};
use crate::ui::scene::context::Scene;
use context::{STATUS_POLL_PERIOD, Simulator};

pub use keyboard_control::SHORTCUTS;
pub use panel::Panel;

pub fn start(app: App, scene: Scene) {
    let is_available = Memo::new(move |_| app.socket_state.get() == SocketState::Open && app.has_simulator());
    let shows_world = Memo::new(move |_| app.view.read().show_world);
    let simulator = Simulator {
        app,
        status: RwSignal::default(),
        is_available,
        shows_world,
        selected_body: RwSignal::new(None),
    };
    let world = simulator.create_memo(|status| status.world.clone());
    Effect::watch(move || world.get(), move |_, _, _| simulator.selected_body.set(None), false);
    provide_context(simulator);
    let needs_status = Memo::new(move |_| {
        is_available.get() && (app.view.read().tab == Tab::Simulator || simulator.shows_world.get())
    });
    Effect::new(move || {
        if needs_status.get() {
            poll(STATUS_POLL_PERIOD, move || async move {
                simulator.apply_response(api::send_request(Method::GET, "api/sim", None).await.ok())
            });
        }
    });
    world_layer::start(simulator, scene);
    keyboard_control::start(simulator);
}
