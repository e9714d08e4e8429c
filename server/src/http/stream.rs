//! `/ws`: a message for each sample, binary for the viewer or JSON for scripts.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use axum::extract::{Query, Request, State};
use axum::response::Response;
use lidarscope_core::api::ErrorBody;
use lidarscope_core::api::files::FilesStatus;
use lidarscope_core::header::SequenceTracker;
use lidarscope_core::info::{ConnectionState, SensorInfo};
use lidarscope_core::wire::{self, ClientMessage, FieldRequest, SensorChanges, ServerMessage};
use lidarscope_hub::{Delivery, Encoding, History, HistorySnapshot, Hub, PublishedSample, Subscription};
use serde::Deserialize;
use tokio::time::{Instant, sleep_until};

use super::error::ApiError;
use super::state::SharedState;
use super::websocket::{self, Incoming, MessageKind, WebSocket};
use crate::task::run_blocking;

const STATE_INTERVAL: Duration = Duration::from_millis(250);

/// A state message that is due waits this long for a cloud, with which it can share a wake-up and a write.
const STATE_MAX_DELAY: Duration = Duration::from_millis(120);

/// The shortest time between the state messages that requests cause.
const MIN_STATE_INTERVAL: Duration = Duration::from_millis(30);

/// One delivery is in transit while the previous one is decoded. Any more would age in a network buffer.
const MAX_DELIVERIES_IN_FLIGHT: usize = 2;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Binary,
    Json,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StreamOptions {
    #[serde(default)]
    #[param(inline)]
    format: Format,
    /// Only this sensor.
    sensor: Option<String>,
    /// 1 adds the slice's points to JSON messages.
    points: Option<u8>,
    /// 1 declares that the client acknowledges each sample, which keeps stale ones out of network buffers.
    ack: Option<u8>,
    /// 1 keeps the last 30 seconds for this client to recall.
    history: Option<u8>,
    /// 0 omits the samples from the binary stream.
    samples: Option<u8>,
}

/// A WebSocket with a message for each sample. A slow client gets the newest sample, and a gap in the sequence.
#[utoipa::path(get, path = "/ws", operation_id = "upgrade", params(StreamOptions),
    responses((status = SWITCHING_PROTOCOLS), (status = NOT_FOUND, body = ErrorBody), (status = SERVICE_UNAVAILABLE, body = ErrorBody)))]
pub async fn open_stream(
    State(state): SharedState,
    Query(options): Query<StreamOptions>,
    request: Request,
) -> Result<Response, ApiError> {
    // A source that has never answered may have a sensor with any id.
    let are_all_known = state.hub.list_sources().iter().all(|source| source.link != ConnectionState::Waiting);
    if let Some(id) = options.sensor.as_ref().filter(|_| are_all_known) {
        state.find_sensor(id)?;
    }
    websocket::upgrade(state, request, |socket| StreamClient::new(socket, options).serve())
}

/// Returns the sample's encoding, which is computed off the I/O threads if it is expensive.
pub async fn encode_sample(published: Arc<PublishedSample>, encoding: Encoding) -> bytes::Bytes {
    encode_with_field(published, encoding, None).await
}

async fn encode_with_field(
    published: Arc<PublishedSample>,
    encoding: Encoding,
    field: Option<FieldRequest>,
) -> bytes::Bytes {
    match published.try_encode_with_field(encoding, field.as_ref()) {
        Some(bytes) => bytes,
        None => run_blocking(move || published.encode_with_field(encoding, field.as_ref())).await,
    }
}

struct StreamClient {
    hub: Arc<Hub>,
    socket: WebSocket,
    encoding: Encoding,
    /// The lidar whose samples are sent exact.
    exact_id: Option<String>,
    connected_unix_ms: f64,
    subscription: Option<Arc<Subscription>>,
    sequence_trackers: HashMap<Arc<str>, SequenceTracker>,
    /// For a client that acknowledges: the number of unacknowledged samples in each delivery of each sensor.
    in_flight: Option<HashMap<Arc<str>, VecDeque<usize>>>,
    history: Option<Arc<History>>,
    snapshot: Option<Arc<HistorySnapshot>>,
    sent_sensors: Option<Vec<SensorInfo>>,
    sent_files: Option<FilesStatus>,
    sent_revision: u64,
}

impl StreamClient {
    fn new(socket: WebSocket, options: StreamOptions) -> Self {
        let is_set = |flag: Option<u8>| flag.is_some_and(|flag| flag != 0);
        let (encoding, delivery) = match options.format {
            Format::Binary => (Encoding::Binary, Delivery::Revolutions),
            Format::Json if is_set(options.points) => (Encoding::JsonWithPoints, Delivery::Samples),
            Format::Json => (Encoding::Json, Delivery::Samples),
        };
        let hub = Arc::clone(&socket.state.hub);
        Self {
            history: is_set(options.history).then(|| hub.retain_history()),
            subscription: (options.samples != Some(0)).then(|| hub.subscribe(options.sensor, delivery)),
            in_flight: is_set(options.ack).then(HashMap::new),
            sequence_trackers: HashMap::new(),
            snapshot: None,
            exact_id: None,
            connected_unix_ms: hub.get_unix_ms(),
            sent_sensors: None,
            sent_files: None,
            sent_revision: 0,
            hub,
            socket,
            encoding,
        }
    }

    async fn serve(mut self) -> Result<()> {
        let (subscription, is_viewer) = (self.subscription.clone(), self.encoding == Encoding::Binary);
        let (mut state_due, mut state_sent_at) = (Instant::now(), Instant::now());
        let (mut changes, mut max_delay) = (self.socket.state.change_sender.subscribe(), STATE_MAX_DELAY);
        loop {
            // The state comes first, so that a viewer knows the sensors of the samples that follow.
            if is_viewer && Instant::now() >= state_due {
                self.deliver_state().await?;
                state_sent_at = Instant::now();
                (state_due, max_delay) = (state_sent_at + STATE_INTERVAL, STATE_MAX_DELAY);
            }
            if let Some(subscription) = &subscription {
                self.deliver_backlogs(subscription).await?;
            }
            self.socket.flush().await?;

            let samples_arrived = async {
                match &subscription {
                    Some(subscription) => subscription.wait_for_samples().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                () = samples_arrived => {}
                () = sleep_until(state_due + max_delay), if is_viewer => {}
                _ = changes.changed(), if is_viewer => {
                    (state_due, max_delay) = (state_sent_at + MIN_STATE_INTERVAL, Duration::ZERO);
                }
                message = self.socket.receive() => match message? {
                    Incoming::Text(text) => self.handle_client_message(&text).await?,
                    Incoming::Other => {}
                    Incoming::Closed => return Ok(()),
                },
            }
        }
    }

    /// Serves each sensor at most once, so that a fast sensor cannot starve the client's own messages.
    async fn deliver_backlogs(&mut self, subscription: &Subscription) -> Result<()> {
        // A blocked client keeps the rest of its delivery in memory, and JSON points are large.
        let max_samples = if self.encoding == Encoding::JsonWithPoints { 1 } else { usize::MAX };
        let mut served_ids = HashSet::new();
        while let Some(samples) =
            subscription.take_backlog(|id| self.can_deliver(id) && !served_ids.contains(id), max_samples)
        {
            let id = Arc::clone(&samples[0].sample.header.sensor_id);
            self.deliver_samples(&id, samples).await?;
            served_ids.insert(id);
        }
        Ok(())
    }

    fn get_field(&self) -> Option<FieldRequest> {
        self.subscription.as_ref()?.get_field()
    }

    fn can_deliver(&self, sensor_id: &str) -> bool {
        let deliveries = self.in_flight.as_ref().and_then(|in_flight| in_flight.get(sensor_id));
        deliveries.is_none_or(|deliveries| deliveries.len() < MAX_DELIVERIES_IN_FLIGHT)
    }

    /// Sends one message for each page of the timeline that the client lacks, and at least one.
    async fn deliver_state(&mut self) -> Result<()> {
        let (sources, sensors) = (self.hub.list_sources(), self.hub.list_sensor_infos());
        let previous_files = self.sent_files.replace(self.socket.state.get_files_status());
        let mut files = self.sent_files.clone().filter(|files| previous_files.as_ref() != Some(files));
        let mut sensor_changes = SensorChanges::between(self.sent_sensors.as_deref(), &sensors);
        self.sent_sensors = Some(sensors);
        let target_revision = self.hub.lock_timeline().revision();
        loop {
            let (entries, first_entry_id) = {
                let timeline = self.hub.lock_timeline();
                (timeline.next_page(&mut self.sent_revision), timeline.first_id())
            };
            let state = wire::State {
                started_unix_ms: self.hub.started_unix_ms,
                now_unix_ms: self.hub.get_unix_ms(),
                sources: sources.clone(),
                files: files.take(),
                sensor_changes: std::mem::take(&mut sensor_changes),
                entries,
                first_entry_id,
            };
            self.socket
                .feed_control(MessageKind::Binary, ServerMessage::State(Box::new(state)).encode())
                .await?;
            if self.sent_revision >= target_revision {
                return Ok(());
            }
        }
    }

    async fn deliver_samples(&mut self, id: &Arc<str>, samples: Vec<Arc<PublishedSample>>) -> Result<()> {
        let encoding =
            if self.exact_id.as_deref() == Some(id) { Encoding::BinaryExact } else { self.encoding };
        let field = self.get_field();
        let (tracker, mut sent_count) = (self.sequence_trackers.entry(Arc::clone(id)).or_default(), 0);
        for published in samples {
            let mut next_tracker = *tracker;
            // A new client gets a lidar's revolution and its latest sample, whose sequences need not be consecutive.
            if published.sample.arrived_unix_ms <= self.connected_unix_ms {
                next_tracker.restart();
            }
            next_tracker.observe(published.sample.sequence_epoch, published.sample.header.sequence);
            let bytes = encode_with_field(published, encoding, field.clone()).await;
            let is_sent = if self.encoding == Encoding::Binary {
                self.socket.feed(MessageKind::Binary, &[], bytes).await?
            } else {
                self.socket.ping_if_due().await?;
                // This client's own count replaces the opening brace of the shared object.
                let prefix = format!("{{\"missed\":{},", next_tracker.missed);
                self.socket.feed(MessageKind::Text, prefix.as_bytes(), bytes.slice(1..)).await?
            };
            // A sample that is not sent becomes part of the next gap.
            if is_sent {
                let missed_count = next_tracker.missed - std::mem::replace(tracker, next_tracker).missed;
                if missed_count > 0
                    && let Some(sensor) = self.hub.find_sensor(id)
                {
                    sensor.missed_count.fetch_add(missed_count, Ordering::Relaxed);
                }
                sent_count += 1;
            }
        }
        if let Some(in_flight) = self.in_flight.as_mut().filter(|_| sent_count > 0) {
            in_flight.entry(Arc::clone(id)).or_default().push_back(sent_count);
        }
        Ok(())
    }

    /// Unknown text is ignored, because client libraries send keep-alive messages of their own.
    async fn handle_client_message(&mut self, text: &str) -> Result<()> {
        match serde_json::from_str(text) {
            Ok(ClientMessage::Ack(id)) => {
                if let Some(deliveries) =
                    self.in_flight.as_mut().and_then(|in_flight| in_flight.get_mut(&*id))
                {
                    deliveries.front_mut().into_iter().for_each(|pending_count| *pending_count -= 1);
                    deliveries.pop_front_if(|pending_count| *pending_count == 0);
                }
            }
            Ok(ClientMessage::Recall { unix_ms }) => {
                let Some(history) = &self.history else { return Ok(()) };
                let snapshot = Arc::clone(self.snapshot.get_or_insert_with(|| history.take_snapshot()));
                let field = self.get_field();
                let message = run_blocking(move || {
                    ServerMessage::Recalled(snapshot.recall_frames(unix_ms, field.as_ref())).encode()
                });
                self.socket.feed_control(MessageKind::Binary, message.await).await?;
            }
            Ok(ClientMessage::SelectField(field)) => {
                if let Some(subscription) =
                    self.subscription.as_ref().filter(|_| self.encoding == Encoding::Binary)
                    && self.hub.select_field(subscription, field)
                {
                    // As for a new client, the gaps between the repeated samples are not missed samples.
                    self.connected_unix_ms = self.hub.get_unix_ms();
                }
            }
            Ok(ClientMessage::Release) => self.snapshot = None,
            Ok(ClientMessage::Exact(id)) if self.encoding == Encoding::Binary => {
                let sensor = id.as_deref().and_then(|id| self.hub.find_sensor(id));
                self.subscription
                    .as_ref()
                    .zip(sensor)
                    .inspect(|(subscription, sensor)| subscription.repeat_latest(sensor));
                self.exact_id = id;
            }
            Ok(ClientMessage::Exact(_)) | Err(_) => {}
        }
        Ok(())
    }
}
