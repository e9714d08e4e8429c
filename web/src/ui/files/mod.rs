//! Recording, replay and export: the Files panel, the bars below the scene, and drag-and-drop upload.

mod bar;
mod context;
mod incidents;
mod layout_dialog;
mod panel;
mod upload;

use gloo_net::http::Method;
use leptos::prelude::*;

use crate::ui::app::{App, SocketState};
use context::Files;
use layout_dialog::LayoutPrompt;

pub use bar::Bar;
pub use layout_dialog::LayoutDialog;
pub use panel::Panel;

pub fn start(app: App) {
    let [is_frd, exports_in_world, is_dragged_over] = [false; 3].map(RwSignal::new);
    let files = Files {
        app,
        is_frd,
        exports_in_world,
        selects_next_file: StoredValue::new(false),
        is_dragged_over,
        layout_prompt: LayoutPrompt::new(),
    };
    provide_context(files);
    upload::watch_opened_file(files);
    upload::register_drop_handlers(files);

    // The page's accumulated points are rounded, so the server accumulates an exact map for export.
    let needs_map =
        Memo::new(move |_| app.view.read().decay_s > 0.0 && app.socket_state.get() == SocketState::Open);
    Effect::new(move || {
        if needs_map.get() {
            app.spawn_request(Method::POST, "api/map".to_owned(), None);
        }
    });
}
