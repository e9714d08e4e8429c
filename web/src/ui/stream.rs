//! The WebSocket client: decodes and acknowledges messages, and reconnects after a disconnection.

use std::time::Duration;

use js_sys::{Date, Uint8Array};
use leptos::prelude::*;
use leptos::task::spawn_local;
use lidarscope_core::sample::Sample;
use lidarscope_core::wire::{ClientMessage, Recalled, ServerMessage, State, WireError, WireFrame};
use wasm_bindgen::JsValue;
use web_sys::{BinaryType, Event, MessageEvent, Url, WebSocket};

use crate::model::store::Store;
use crate::ui::app::{App, SocketState, set_for_duration, set_temporarily};
use crate::ui::browser::to_js_function;
use crate::ui::login::{Login, append_ticket};

const RECONNECT_DELAY: Duration = Duration::from_millis(700);

const TICK: Duration = Duration::from_millis(500);

/// The server sends three state messages a second, so it is reported as unresponsive after this many ticks.
const UNRESPONSIVE_TICKS: u32 = 4;

/// A connection that fails without closing would otherwise stay open for minutes.
const IDLE_TIMEOUT_TICKS: u32 = 30;

const RESTART_NOTICE_DURATION: Duration = Duration::from_secs(30);

/// State that persists across connections.
#[derive(Clone, Copy, Default)]
struct ServerState {
    started_unix_ms: Option<f64>,
    /// The server's clock minus the browser's. The maximum is kept, because it has the least network delay.
    clock_offset_ms: Option<f64>,
    idle_ticks: u32,
    reconnect_count: u32,
}

#[derive(Clone, Copy)]
struct Stream {
    app: App,
    login: Login,
    server: StoredValue<ServerState>,
}

pub fn start(app: App, login: Login) {
    let stream = Stream { app, login, server: StoredValue::default() };
    stream.open();
    // Counts ticks and not elapsed time, so that a suspended page does not time out when it resumes.
    let check_idle_timeout = move || {
        stream.server.write_value().idle_ticks += 1;
        let idle_ticks = stream.server.read_value().idle_ticks;
        match idle_ticks {
            UNRESPONSIVE_TICKS => app.is_unresponsive.set(true),
            IDLE_TIMEOUT_TICKS => stream.reconnect(),
            _ => {}
        }
    };
    set_interval(check_idle_timeout, TICK);
}

impl Stream {
    fn open(self) {
        self.server.update_value(|server| (server.idle_ticks, server.clock_offset_ms) = (0, None));
        let reconnect_count = self.server.read_value().reconnect_count;
        spawn_local(async move {
            let ticket = self.login.request_ticket().await.ok().flatten();
            // The idle timeout may have started another attempt during the request.
            if self.server.read_value().reconnect_count != reconnect_count {
                return;
            }
            match ticket.and_then(|ticket| self.connect(&ticket).ok()) {
                Some(socket) => self.app.websocket.set_value(Some(socket)),
                None => self.reconnect(),
            }
        });
    }

    fn connect(self, ticket: &str) -> Result<WebSocket, JsValue> {
        let path = append_ticket("ws?ack=1&history=1", ticket);
        let url = Url::new_with_base(&path, &window().location().href()?)?;
        let socket = WebSocket::new(&url.href().replacen("http", "ws", 1))?;
        socket.set_binary_type(BinaryType::Arraybuffer);
        socket.set_onclose(Some(&to_js_function(move |_: Event| self.reconnect())));
        socket.set_onmessage(Some(&to_js_function(move |event: MessageEvent| {
            if let Err(error) = self.handle_message(&Uint8Array::new(&event.data()).to_vec()) {
                self.app.show_toast(format!(
                    "Decoding failed ({error}). The page and server versions may differ; reload the page."
                ));
            }
        })));
        Ok(socket)
    }

    fn reconnect(self) {
        self.server.write_value().reconnect_count += 1;
        if let Some(socket) = self.app.websocket.write_value().take() {
            socket.set_onclose(None);
            socket.set_onmessage(None);
            socket.close().ok();
        }
        self.app.socket_state.set(SocketState::Closed);
        set_timeout(move || self.open(), RECONNECT_DELAY);
    }

    fn handle_message(self, bytes: &[u8]) -> Result<(), WireError> {
        self.server.write_value().idle_ticks = 0;
        self.app.is_unresponsive.maybe_update(std::mem::take);
        match ServerMessage::decode(bytes)? {
            ServerMessage::Sample(sample) => self.handle_sample(&sample)?,
            ServerMessage::State(state) => self.handle_state(*state),
            ServerMessage::Recalled(recalled) => self.handle_recalled(recalled)?,
        }
        Ok(())
    }

    fn handle_sample(self, sample: &Sample<WireFrame>) -> Result<(), WireError> {
        let (app, id) = (self.app, &sample.header.sensor_id.to_string());
        let now_unix_ms = Date::now() + self.server.read_value().clock_offset_ms.unwrap_or(0.0);
        let gap = app.store.write_value().add_sample(sample, now_unix_ms);
        app.send_message(&ClientMessage::Ack(id.clone()));
        if let (gap, true) = (gap?, app.lidar_ids.read_untracked().contains(id) || sample.lidar().is_some()) {
            app.view.with_untracked(|view| app.store.write_value().evict_slices(view, Some(id)));
            gap.into_iter().for_each(|gap| set_temporarily(app.gap, gap));
            if app.pause.read_untracked().is_none() {
                app.snapshot_changed.notify();
            }
        }
        Ok(())
    }

    fn handle_state(self, state: State) {
        let (app, server) = (self.app, &mut *self.server.write_value());
        let clock_offset_ms = state.now_unix_ms - Date::now();
        server.clock_offset_ms = Some(
            server.clock_offset_ms.map_or(clock_offset_ms, |previous_ms| previous_ms.max(clock_offset_ms)),
        );
        let previous_start_ms = server.started_unix_ms.replace(state.started_unix_ms);
        let is_new_server = previous_start_ms != Some(state.started_unix_ms);
        if is_new_server && previous_start_ms.is_some() {
            set_for_duration(app.restarted_unix_ms, state.started_unix_ms, RESTART_NOTICE_DURATION);
        }
        if app.socket_state.get_untracked() != SocketState::Open {
            app.pending_recall_ms.set_value(None);
        }
        if is_new_server {
            app.store.set_value(Store { joined_unix_ms: state.now_unix_ms, ..Store::default() });
            app.pause.set(None);
        }
        let mut sensors = app.sensors.get_untracked();
        state.sensor_changes.apply(&mut sensors);
        app.store.write_value().merge_entries(state.entries, state.first_entry_id);
        let files = state.files.unwrap_or_else(|| app.files.get_untracked());
        if app.store.write_value().discard_outdated(&sensors, files.playback.as_ref()) || is_new_server {
            app.snapshot_changed.notify();
        }
        app.socket_state
            .maybe_update(|socket| std::mem::replace(socket, SocketState::Open) != SocketState::Open);
        app.sources.maybe_update(|sources| std::mem::replace(sources, state.sources) != *sources);
        app.files.maybe_update(|current| std::mem::replace(current, files) != *current);
        app.sensors.set(sensors);
        app.server_unix_ms.set(state.now_unix_ms);
        if app.pause.read_untracked().is_none() {
            app.now_unix_ms.set(state.now_unix_ms);
        }
    }

    fn handle_recalled(self, recalled: Recalled) -> Result<(), WireError> {
        let app = self.app;
        let requested_ms = app.pending_recall_ms.write_value().take();
        app.store.write_value().apply_recalled(&recalled.samples, requested_ms.unwrap_or(f64::INFINITY))?;
        app.view.with_untracked(|view| app.store.write_value().evict_slices(view, None));
        app.pause
            .update(|pause| pause.iter_mut().for_each(|pause| pause.history_unix_ms = recalled.kept_unix_ms));
        app.snapshot_changed.notify();
        if let Some(pause) =
            app.pause.get_untracked().filter(|pause| Some(pause.position_unix_ms) != requested_ms)
        {
            app.seek_history(pause.position_unix_ms);
        }
        Ok(())
    }
}
