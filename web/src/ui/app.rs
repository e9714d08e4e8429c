//! The page's shared state. It is `Copy`, and every component gets it from the context.

use std::collections::BTreeSet;
use std::time::Duration;

use gloo_net::http::Method;
use leptos::prelude::*;
use lidarscope_core::api::files::{FilesStatus, PlaybackChange, PlaybackStatus};
use lidarscope_core::info::{SensorInfo, SensorKind, SourceInfo, SourceKind};
use lidarscope_core::timeline::Entry;
use lidarscope_core::wire::ClientMessage;
use serde_json::Value;
use web_sys::WebSocket;

use crate::model::health::list_worst_first;
use crate::model::lidar_view::LidarView;
use crate::model::sources::{exclude_upload, find_source};
use crate::model::store::{SensorStats, Store};
use crate::model::view::{Camera, Theme, View};
use crate::ui::api;
use crate::ui::browser::{read_from_url, to_js_function};

const MAX_LISTED_SENSORS: usize = 48;

const TOAST_DURATION: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SocketState {
    Opening,
    Open,
    Closed,
}

/// A pause of this page only. The source keeps running, and its samples are still counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pause {
    /// The arrival time of the displayed samples.
    pub position_unix_ms: f64,
    /// The time range of the server's history. `None` until the first recall response, or if the history is empty.
    pub history_unix_ms: Option<[f64; 2]>,
}

#[derive(Clone, Copy)]
pub struct App {
    pub view: RwSignal<View>,
    pub camera: RwSignal<Camera>,
    pub is_dark: Memo<bool>,

    pub store: StoredValue<Store>,
    /// Notified when the displayed snapshot changes.
    pub snapshot_changed: Trigger,
    /// The server's time in the last state message. It is not updated during a pause, which freezes its dependents.
    pub now_unix_ms: RwSignal<f64>,

    /// The same time, also during a pause.
    pub server_unix_ms: RwSignal<f64>,

    pub socket_state: RwSignal<SocketState>,
    /// Whether the open socket has been silent for too long.
    pub is_unresponsive: RwSignal<bool>,
    /// The start time of a server that has replaced this page's earlier one, while its notice is displayed.
    pub restarted_unix_ms: RwSignal<Option<f64>>,
    pub files: RwSignal<FilesStatus>,
    /// Empty until the first state message.
    pub sources: RwSignal<Vec<SourceInfo>>,
    pub sensors: RwSignal<Vec<SensorInfo>>,
    pub lidar_ids: Memo<Vec<String>>,
    /// The lidar that the figures and plots describe.
    pub selected_id: Memo<Option<String>>,
    pub selected: Memo<Option<SensorInfo>>,
    /// Whether that lidar is in a file that is open beside the live sources.
    pub is_upload_selected: Memo<bool>,
    /// The sensors that are not drawn, because such a file and the live sources have unrelated coordinates.
    pub unrelated_ids: Memo<Vec<String>>,

    pub pause: RwSignal<Option<Pause>>,
    /// The latest gap in a lidar's sequence, while its notice is displayed.
    pub gap: RwSignal<Option<Entry>>,
    pub toast: RwSignal<Option<String>>,
    /// Notified with each toast, so that a control whose change was rejected shows the actual value again.
    pub change_rejected: Trigger,
    pub is_help_open: RwSignal<bool>,
    pub is_health_open: RwSignal<bool>,
    /// The keys of the open collapsible sections, which outlive their panels.
    pub open_sections: RwSignal<BTreeSet<String>>,
    /// The time requested by the recall that is in flight.
    pub pending_recall_ms: StoredValue<Option<f64>>,
    pub websocket: StoredValue<Option<WebSocket>, LocalStorage>,
}

pub fn use_app() -> App {
    expect_context()
}

pub fn set_temporarily<T: Clone + PartialEq + Send + Sync + 'static>(signal: RwSignal<Option<T>>, value: T) {
    set_for_duration(signal, value, TOAST_DURATION);
}

/// Sets `signal` to `value`, and clears it after `duration` unless it has been replaced.
pub fn set_for_duration<T: Clone + PartialEq + Send + Sync + 'static>(
    signal: RwSignal<Option<T>>,
    value: T,
    duration: Duration,
) {
    signal.set(Some(value.clone()));
    let clear =
        move || signal.maybe_update(|displayed| displayed.take_if(|displayed| *displayed == value).is_some());
    set_timeout(clear, duration);
}

impl App {
    pub fn new() -> Self {
        let view = RwSignal::new(read_from_url::<View>());
        let sensors = RwSignal::new(Vec::<SensorInfo>::new());
        let lidar_ids = Memo::new(move |_| {
            sensors
                .read()
                .iter()
                .filter(|sensor| sensor.kind == SensorKind::Lidar)
                .map(|lidar| lidar.id.clone())
                .collect::<Vec<_>>()
        });
        let selected_id = Memo::new(move |_| {
            let ids = lidar_ids.read();
            view.read().selected_lidar.clone().filter(|id| ids.contains(id)).or(ids.first().cloned())
        });
        let selected = Memo::new(move |_| {
            sensors.read().iter().find(|s| Some(&s.id) == selected_id.read().as_ref()).cloned()
        });
        let sources = RwSignal::new(Vec::<SourceInfo>::new());
        let is_uploaded =
            move |sensor: &SensorInfo| find_source(exclude_upload(&sources.read()), sensor).is_none();
        let is_upload_selected = Memo::new(move |_| selected.read().as_ref().is_some_and(is_uploaded));
        let unrelated_ids = Memo::new(move |_| {
            let sensors = sensors.read();
            sensors
                .iter()
                .filter(|sensor| is_uploaded(sensor) != is_upload_selected.get())
                .map(|sensor| sensor.id.clone())
                .collect()
        });
        let system_is_dark = watch_system_theme();
        Self {
            view,
            camera: RwSignal::new(read_from_url()),
            is_dark: Memo::new(move |_| match view.read().theme {
                Theme::System => system_is_dark.get(),
                theme => theme == Theme::Dark,
            }),
            store: StoredValue::default(),
            snapshot_changed: Trigger::new(),
            now_unix_ms: RwSignal::new(0.0),
            socket_state: RwSignal::new(SocketState::Opening),
            server_unix_ms: RwSignal::new(0.0),
            is_unresponsive: RwSignal::new(false),
            restarted_unix_ms: RwSignal::new(None),
            files: RwSignal::default(),
            sources,
            sensors,
            lidar_ids,
            selected_id,
            selected,
            is_upload_selected,
            unrelated_ids,
            pause: RwSignal::new(None),
            gap: RwSignal::new(None),
            toast: RwSignal::new(None),
            change_rejected: Trigger::new(),
            is_help_open: RwSignal::new(false),
            is_health_open: RwSignal::new(false),
            open_sections: RwSignal::default(),
            pending_recall_ms: StoredValue::new(None),
            websocket: StoredValue::new_local(None),
        }
    }

    /// Reads the selected lidar's statistics, and subscribes the caller to its samples.
    pub fn read_stats<T>(self, read: impl FnOnce(&SensorStats) -> T) -> Option<T> {
        self.snapshot_changed.track();
        self.store.read_value().displayed().sensor_stats.get(&self.selected_id.get()?).map(read)
    }

    /// Like [`Self::read_stats`], for the selected lidar's displayed slices.
    pub fn read_lidar<T>(self, read: impl FnOnce(&LidarView) -> T) -> Option<T> {
        self.snapshot_changed.track();
        self.store.read_value().displayed().lidars.get(&self.selected_id.get()?).map(read)
    }

    /// Returns the default value if no file is open.
    pub fn read_playback<T: Default>(self, read: fn(&PlaybackStatus) -> T) -> T {
        self.files.read().playback.as_ref().map_or_default(read)
    }

    /// Returns the ids for a list with a row for each sensor. Of too many, those of the selected lidar's vehicle and then
    /// the least healthy are kept.
    pub fn list_displayed_ids(self) -> Vec<String> {
        let (sensors, selected) = (self.sensors.read(), self.selected.get());
        let mut ranked = list_worst_first(&sensors);
        ranked.sort_by_key(|sensor| {
            selected.as_ref().map(|lidar| {
                (sensor.id != lidar.id, lidar.vehicle.is_none() || sensor.vehicle != lidar.vehicle)
            })
        });
        let kept_ids =
            BTreeSet::from_iter(ranked.into_iter().take(MAX_LISTED_SENSORS).map(|sensor| &sensor.id));
        sensors.iter().map(|sensor| &sensor.id).filter(|id| kept_ids.contains(id)).cloned().collect()
    }

    /// Whether the server's state is up to date.
    pub fn is_current(self) -> bool {
        self.socket_state.get() == SocketState::Open && !self.is_unresponsive.get()
    }

    pub fn change_playback(self, change: PlaybackChange) {
        self.spawn_request(Method::PATCH, "api/playback".to_owned(), api::to_body(&change));
    }

    pub fn toggle_playback(self) {
        let playing = Some(!self.read_playback(|playback| playback.playing));
        self.change_playback(PlaybackChange { playing, ..Default::default() });
    }

    /// Returns whether it succeeded, and shows a toast if not.
    pub async fn copy_text(self, text: &str) -> bool {
        // The clipboard API is available only in a secure context: localhost or HTTPS.
        let is_copied =
            window().is_secure_context() && window().navigator().clipboard().write_text(text).await.is_ok();
        if !is_copied {
            self.show_toast("Clipboard access is unavailable or was denied. Use Download.".to_owned());
        }
        is_copied
    }

    /// Sends a request in the background, and shows a toast if it fails.
    pub fn spawn_request(self, method: Method, path: String, body: Option<Value>) {
        leptos::task::spawn_local(async move {
            if let Err(error) = api::send_request(method, &path, body).await {
                self.show_toast(error);
            }
        });
    }

    pub fn has_simulator(self) -> bool {
        self.sources.read().iter().any(|source| source.kind == SourceKind::Simulated)
    }

    /// Returns the selected lidar if it belongs to the built-in simulator. An uploaded recording can have the same
    /// vehicle and lidar names.
    pub fn get_simulated_lidar(self) -> Option<SensorInfo> {
        let (lidar, sources) = (self.selected.get()?, self.sources.read());
        (find_source(&sources, &lidar)?.kind == SourceKind::Simulated).then_some(lidar)
    }

    pub fn show_toast(self, message: String) {
        set_temporarily(self.toast, message);
        self.change_rejected.notify();
    }

    pub fn send_message(self, message: &ClientMessage) {
        if let Some(socket) =
            self.websocket.read_value().as_ref().filter(|socket| socket.ready_state() == WebSocket::OPEN)
        {
            // A failed send also closes the socket, and the close handler reconnects.
            socket.send_with_str(&serde_json::to_string(message).unwrap_or_default()).ok();
        }
    }

    pub fn toggle_theme(self) {
        let theme = if self.is_dark.get_untracked() { Theme::Light } else { Theme::Dark };
        self.view.write().theme = theme;
    }

    pub fn toggle_pause(self) {
        if self.pause.get_untracked().is_none() {
            let store = self.store.read_value();
            let newest_ms =
                store.live.lidars.values().map(|lidar| lidar.sample.arrived_unix_ms).reduce(f64::max);
            drop(store);
            return self.seek_history(newest_ms.unwrap_or(self.now_unix_ms.get_untracked()));
        }
        self.store.write_value().paused = None;
        self.pause.set(None);
        self.send_message(&ClientMessage::Release);
        self.snapshot_changed.notify();
    }

    /// Pauses the view, and requests the exact samples at `unix_ms` from the server's history.
    pub fn seek_history(self, unix_ms: f64) {
        let history_unix_ms = self.pause.get_untracked().and_then(|pause| pause.history_unix_ms);
        self.pause.set(Some(Pause { position_unix_ms: unix_ms, history_unix_ms }));
        self.store.write_value().pause();
        // Each response holds a whole exact revolution, so only one recall is in flight during a drag.
        if self.pending_recall_ms.read_value().is_none() {
            self.pending_recall_ms.set_value(Some(unix_ms));
            self.send_message(&ClientMessage::Recall { unix_ms });
        }
    }
}

fn watch_system_theme() -> RwSignal<bool> {
    let query = window().match_media("(prefers-color-scheme: light)").ok().flatten();
    let is_dark = RwSignal::new(query.as_ref().is_none_or(|light_query| !light_query.matches()));
    if let Some(query) = query {
        let light_query = query.clone();
        query.set_onchange(Some(&to_js_function(move |_: web_sys::Event| {
            is_dark.set(!light_query.matches())
        })));
    }
    is_dark
}
