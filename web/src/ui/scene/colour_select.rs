//! The Colour list, and the request for the field that its selection needs.

use leptos::prelude::*;
use lidarscope_core::wire::{ClientMessage, FieldRequest};

use crate::model::scene::colour_choice::ColourChoice;
use crate::ui::app::{App, SocketState, use_app};
use crate::ui::widgets::{Select, bind};

#[component]
pub fn ColourSelect() -> impl IntoView {
    let app = use_app();
    request_selected_field(app);
    let selected = Memo::new(move |_| ColourChoice::from_view(&app.view.read()));
    let choices = Memo::new(move |_| {
        app.snapshot_changed.track();
        let store = app.store.read_value();
        let lidars = Vec::from_iter(store.displayed().lidars.values().map(|lidar| &lidar.available_fields));
        ColourChoice::list_all(&lidars, selected.get())
    });
    let options = Signal::derive(move || choices.read().iter().map(ColourChoice::format_label).collect());
    let get_index = move || choices.read().iter().position(|choice| *choice == *selected.read()).unwrap_or(0);
    let select_index = move |index: usize| {
        if let Some(choice) = choices.with_untracked(|choices| choices.get(index).cloned()) {
            choice.apply_to(&mut app.view.write());
        }
    };
    view! { <Select label="Colour" options selected=bind(get_index, select_index) /> }
}

/// Tells the server which field to send, on each change of the selection and on each new connection.
fn request_selected_field(app: App) {
    let request = Memo::new(move |_| app.view.read().get_field_request());
    Effect::new(move |previous_request: Option<Option<FieldRequest>>| {
        let request = request.get();
        if app.socket_state.get() == SocketState::Open {
            app.send_message(&ClientMessage::SelectField(request.clone()));
            let is_new = request.is_some() && previous_request.as_ref() != Some(&request);
            // A paused view shows recalled frames, which have the previous field.
            if let Some(pause) = app.pause.get_untracked().filter(|_| is_new) {
                app.pending_recall_ms.set_value(None);
                app.seek_history(pause.position_unix_ms);
            }
        }
        request
    });
}
