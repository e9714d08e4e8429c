//! The page header: each source and its connection state, the lidar selection and the global buttons.

use leptos::prelude::*;
use lidarscope_core::info::ConnectionState;

use crate::model::sources::{exclude_upload, format_source_label};
use crate::ui::app::{SocketState, use_app};
use crate::ui::health::HealthSummary;
use crate::ui::widgets::{Select, bind};

#[component]
pub fn PageHeader() -> impl IntoView {
    let app = use_app();
    let lidar = bind(
        move || {
            app.lidar_ids
                .read()
                .iter()
                .position(|id| app.selected_id.read().as_ref() == Some(id))
                .unwrap_or(0)
        },
        move |index| app.view.write().selected_lidar = app.lidar_ids.read().get(index).cloned(),
    );
    view! {
        <header>
            <h1><img src="icon.svg" alt="" />"lidarscope"</h1>
            <SourceList />
            <HealthSummary />
            <div class="actions">
                <Show when=move || !app.lidar_ids.read().is_empty()>
                    <Select label="Lidar" options=app.lidar_ids.into() selected=lidar />
                </Show>
                <button class="primary" title="Pause the view and browse the history" on:click=move |_| app.toggle_pause()>
                    {move || if app.pause.read().is_some() { "Go live" } else { "Pause view" }}
                </button>
                <button title="Switch between dark and light (T)" on:click=move |_| app.toggle_theme()>"Theme"</button>
                <button title="Keys and gestures (?)" on:click=move |_| app.is_help_open.set(true)>"Help"</button>
            </div>
        </header>
    }
}

/// Lists the sources of the command line. Until the first state message, it has one entry with no label.
#[component]
fn SourceList() -> impl IntoView {
    let app = use_app();
    let entry_count = Memo::new(move |_| exclude_upload(&app.sources.read()).len().max(1));
    view! {
        <div class="sources" class:several=move || { entry_count.get() > 1 }>
            {move || (0..entry_count.get()).map(|index| view! { <SourceEntry index /> }).collect_view()}
        </div>
    }
}

#[component]
fn SourceEntry(index: usize) -> impl IntoView {
    let app = use_app();
    let connection_state =
        move || match (app.socket_state.get(), app.sources.read().get(index).map(|source| source.link)) {
            (SocketState::Closed, _) => ("bad", "Disconnected"),
            _ if app.is_unresponsive.get() => ("bad", "No response"),
            (SocketState::Opening, _) | (_, None) => ("wait", "Connecting"),
            (_, Some(ConnectionState::Waiting)) => ("wait", "Waiting"),
            (_, Some(ConnectionState::Reconnecting)) => ("bad", "Reconnecting"),
            (_, Some(ConnectionState::Paused)) => ("wait", "Source paused"),
            (_, Some(ConnectionState::Connected)) => ("good", "Connected"),
        };
    let label = move || {
        let sources = app.sources.read();
        sources.get(index).map(|source| format_source_label(&sources, source))
    };
    view! {
        <div>
            <span class=move || format!("pill {}", connection_state().0) data-testid="link">{move || connection_state().1}</span>
            <span class="source" data-testid="source">{label}</span>
        </div>
    }
}
