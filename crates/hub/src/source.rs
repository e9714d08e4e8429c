//! A producer of measurements, and its interface to the hub.

use std::sync::Arc;

use anyhow::Result;
use lidarscope_core::info::ConnectionState;
use lidarscope_core::timeline::Event;
use serde_json::Value;

use crate::publisher::SensorPublisher;
use crate::registry::Registry;
use crate::sensor_state::SensorRegistration;
use crate::service::ServiceHandle;
use crate::source_state::{SourceState, log_new_warnings};

pub trait Source: Send {
    /// Starts the source's threads. Once the handle has stopped them, the source publishes nothing more.
    fn start(self: Box<Self>, context: SourceContext) -> Result<ServiceHandle>;
}

/// Everything that is done through a context affects its own source and that source's sensors only.
#[derive(Clone)]
pub struct SourceContext {
    pub(crate) source: Arc<SourceState>,
    pub(crate) registry: Arc<Registry>,
}

impl SourceContext {
    pub fn register_sensor(&self, registration: SensorRegistration) -> SensorPublisher {
        SensorPublisher::new(self.registry.register_sensor(&self.source, &registration), registration)
    }

    /// Returns a sequence epoch that lies between those of all earlier and all later forwarded samples.
    pub fn allocate_sequence_epoch(&self) -> u32 {
        self.registry.dispatcher.allocate_sequence_epoch()
    }

    pub fn get_unix_ms(&self) -> f64 {
        self.registry.dispatcher.clock.get_unix_ms()
    }

    pub fn get_connection_state(&self) -> ConnectionState {
        self.source.info.lock().link
    }

    /// A change is logged, and recorded as an event.
    pub fn set_connection_state(&self, state: ConnectionState, problem: Option<String>) {
        self.update_connection_state(|_| Some(state), problem);
    }

    /// Has no effect on a source that is not connected.
    pub fn set_paused(&self, is_paused: bool) {
        let transition = |previous| match (previous, is_paused) {
            (ConnectionState::Connected, true) => Some(ConnectionState::Paused),
            (ConnectionState::Paused, false) => Some(ConnectionState::Connected),
            _ => None,
        };
        self.update_connection_state(transition, None);
    }

    fn update_connection_state(
        &self,
        transition: impl FnOnce(ConnectionState) -> Option<ConnectionState>,
        problem: Option<String>,
    ) {
        use ConnectionState::{Connected, Paused, Reconnecting, Waiting};
        let mut info = self.source.info.lock();
        let Some(state) = transition(info.link) else { return };
        if let Some(problem) = problem.as_ref().filter(|_| info.problem != problem) {
            tracing::warn!("{}: {problem}", info.name);
        }
        let event = match (info.link, state) {
            (Waiting | Reconnecting, Connected) => {
                tracing::info!("connected to {}", info.name);
                Some(Event::Connected)
            }
            (Connected | Paused, Reconnecting) => Some(Event::Disconnected),
            (Connected, Paused) => Some(Event::Paused),
            (Paused, Connected) => Some(Event::Resumed),
            _ => None,
        };
        if let Some(event) = event {
            self.record_event(None, event, problem.as_deref().unwrap_or_default());
        }
        if info.link != state {
            *self.source.link.lock() = (state, self.get_unix_ms());
        }
        (info.link, info.problem) = (state, problem);
    }

    pub fn set_warnings(&self, warnings: Vec<String>) {
        let mut info = self.source.info.lock();
        log_new_warnings(&info.name, &info.warnings, &warnings);
        info.warnings = warnings;
    }

    /// Later samples carry `document`, and recordings attach it.
    pub fn set_settings_document(&self, document: Value) {
        Arc::make_mut(&mut self.source.description.lock()).settings_document = Some(document);
    }

    /// Without a `sensor_id`, the event applies to the whole source. If there are other sources, it is then
    /// recorded once for each of this source's sensors.
    pub fn record_event(&self, sensor_id: Option<&str>, event: Event, cause: &str) {
        if self.source.options.is_auxiliary {
            return;
        }
        let source_count =
            self.registry.list_sources().iter().filter(|source| !source.options.is_auxiliary).count();
        if sensor_id.is_some() || source_count == 1 {
            return self.registry.dispatcher.record_event(sensor_id, event, cause);
        }
        for sensor in
            self.registry.list_sensors().iter().filter(|sensor| Arc::ptr_eq(&sensor.source, &self.source))
        {
            sensor.record_event(event, cause);
        }
    }

    /// Adds an event that a seek has skipped to the timeline, without publishing it.
    pub fn record_skipped_event(&self, sensor_id: Option<&str>, event: Event, cause: &str, unix_ms: f64) {
        if !self.source.options.is_auxiliary {
            self.registry.dispatcher.timeline.lock().record_event(sensor_id, event, cause, unix_ms);
        }
    }

    /// For a replay that seeks. An auxiliary source shares the timeline with live ones, and leaves it unchanged.
    pub fn clear_timeline(&self) {
        if !self.source.options.is_auxiliary {
            self.registry.dispatcher.timeline.lock().clear();
        }
    }
}
