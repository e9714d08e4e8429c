//! `/foxglove`: the Foxglove WebSocket protocol.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Request, State};
use axum::http::header::SEC_WEBSOCKET_PROTOCOL;
use axum::response::{IntoResponse, Response};
use lidarscope_core::api::ErrorBody;
use lidarscope_formats::ros::Encoding;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::ApiError;
use super::state::{AppState, SharedState};
use super::websocket::{self, Incoming, MessageKind, WebSocket};
use crate::outputs::foxglove::FoxgloveBridge;
use crate::outputs::topic_bus::{QueuedMessage, SubscriberQueue, TopicInfo};

/// Both have the same wire format. Older apps offer only the second, and newer ones may offer only the first.
const SUBPROTOCOLS: [&str; 2] = ["foxglove.sdk.v1", "foxglove.websocket.v1"];

// The opcodes of binary messages.
const MESSAGE_DATA: u8 = 1;
const TIME: u8 = 2;

/// The protocol has no acknowledgements, and network buffers would hold seconds of stale clouds. Pings serve as flow
/// control instead.
const MAX_PINGS_IN_FLIGHT: u64 = 2;

/// The Foxglove WebSocket protocol, for Foxglove and Lichtblick.
#[utoipa::path(get, path = "/foxglove", operation_id = "foxglove",
    responses((status = SWITCHING_PROTOCOLS), (status = BAD_REQUEST, body = ErrorBody), (status = SERVICE_UNAVAILABLE, body = ErrorBody)))]
pub async fn open_foxglove(State(state): SharedState, request: Request) -> Result<Response, ApiError> {
    let headers =
        request.headers().get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|value| value.to_str().ok());
    let offered = Vec::from_iter(headers.flat_map(|list| list.split(',')).map(str::trim));
    let Some(subprotocol) = SUBPROTOCOLS.into_iter().find(|name| offered.contains(name)) else {
        return Err(ApiError::bad_request(format!("request the subprotocol {}", SUBPROTOCOLS.join(" or "))));
    };
    let bridge = obtain_bridge(&state).map_err(ApiError::internal)?;
    let response = websocket::upgrade(state, request, |socket| FoxgloveClient::new(socket, bridge).serve())?;
    Ok(([(SEC_WEBSOCKET_PROTOCOL, subprotocol)], response).into_response())
}

fn obtain_bridge(state: &AppState) -> Result<Arc<FoxgloveBridge>> {
    let mut shared = state.foxglove_bridge.lock();
    let bridge = shared.upgrade().map_or_else(|| FoxgloveBridge::start(&state.hub).map(Arc::new), Ok)?;
    *shared = Arc::downgrade(&bridge);
    Ok(bridge)
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum ClientRequest {
    Subscribe { subscriptions: Vec<Subscription> },
    Unsubscribe { subscription_ids: Vec<u32> },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subscription {
    id: u32,
    channel_id: usize,
}

struct FoxgloveClient {
    socket: WebSocket,
    bridge: Arc<FoxgloveBridge>,
    queue: Arc<SubscriberQueue>,
    /// A channel's id is its index in this list plus 1.
    advertised_topics: Vec<TopicInfo>,
    /// The channel id of each subscription id.
    subscriptions: HashMap<u32, usize>,
    sent_clock_nanos: u64,
}

impl FoxgloveClient {
    fn new(socket: WebSocket, bridge: Arc<FoxgloveBridge>) -> Self {
        Self {
            socket,
            queue: bridge.bus.create_queue(),
            bridge,
            advertised_topics: Vec::new(),
            subscriptions: HashMap::new(),
            sent_clock_nanos: 0,
        }
    }

    async fn serve(mut self) -> Result<()> {
        // A new session id tells the app that channel ids have changed.
        let session_id = self.socket.state.hub.get_unix_ms().to_string();
        let info = json!({ "op": "serverInfo", "name": "lidarscope", "capabilities": ["time"], "sessionId": session_id });
        self.send_json(info).await?;
        let mut topic_list = self.bridge.bus.watch_topics();
        topic_list.mark_changed();
        loop {
            self.socket.flush().await?;
            let can_deliver = self.socket.count_unanswered_pings() < MAX_PINGS_IN_FLIGHT;
            tokio::select! {
                message = self.socket.receive() => match message? {
                    Incoming::Text(text) => self.handle_request(&text).await?,
                    Incoming::Other => {}
                    Incoming::Closed => return Ok(()),
                },
                _ = topic_list.changed() => {
                    let topics = topic_list.borrow_and_update().clone();
                    self.advertise_topics(topics).await?;
                }
                message = self.queue.receive(), if can_deliver => self.deliver_message(message).await?,
            }
        }
    }

    async fn advertise_topics(&mut self, topics: Vec<TopicInfo>) -> Result<()> {
        let describe_channel = |(topic, id): (&TopicInfo, usize)| {
            json!({
                "id": id,
                "topic": topic.name,
                "encoding": "cdr",
                "schemaName": topic.spec.format_type_name(Encoding::Cdr),
                "schemaEncoding": "ros2msg",
                "schema": topic.spec.format_definition(Encoding::Cdr),
            })
        };
        let channels =
            Vec::from_iter(topics.iter().zip(1..).skip(self.advertised_topics.len()).map(describe_channel));
        self.advertised_topics = topics;
        if channels.is_empty() {
            Ok(())
        } else {
            self.send_json(json!({ "op": "advertise", "channels": channels })).await
        }
    }

    async fn handle_request(&mut self, text: &str) -> Result<()> {
        match serde_json::from_str(text) {
            Ok(ClientRequest::Subscribe { subscriptions }) => {
                for Subscription { id, channel_id } in subscriptions {
                    let is_taken = self
                        .subscriptions
                        .iter()
                        .any(|(&other_id, &channel)| other_id == id || channel == channel_id);
                    match self.advertised_topics.get(channel_id.wrapping_sub(1)) {
                        None => self.send_warning(format!("there is no channel {channel_id}")).await?,
                        Some(_) if is_taken => {
                            self.send_warning(format!("subscription {id} or channel {channel_id} is in use"))
                                .await?;
                        }
                        Some(topic) => {
                            self.bridge.bus.subscribe(&topic.name, &self.queue, id);
                            self.subscriptions.insert(id, channel_id);
                        }
                    }
                }
            }
            Ok(ClientRequest::Unsubscribe { subscription_ids }) => {
                let known_ids =
                    subscription_ids.into_iter().filter(|id| self.subscriptions.remove(id).is_some());
                known_ids.for_each(|id| self.bridge.bus.unsubscribe(&self.queue, id));
            }
            Err(error) => {
                self.send_warning(format!("this server takes only subscribe and unsubscribe: {error}"))
                    .await?
            }
        }
        Ok(())
    }

    async fn deliver_message(&mut self, message: QueuedMessage) -> Result<()> {
        let clock_nanos = self.bridge.get_clock_nanos();
        let time = clock_nanos.to_le_bytes();
        if std::mem::replace(&mut self.sent_clock_nanos, clock_nanos) != clock_nanos {
            self.socket.feed_control(MessageKind::Binary, [&[TIME][..], &time].concat()).await?;
        }
        let prefix = [&[MESSAGE_DATA][..], &message.subscription_id.to_le_bytes(), &time].concat();
        let payload = message.encode().await;
        if !self.socket.feed(MessageKind::Binary, &prefix, payload).await? {
            self.bridge.bus.count_lost_message();
        }
        self.socket.ping_if_due().await
    }

    async fn send_warning(&mut self, message: String) -> Result<()> {
        const WARNING_LEVEL: u8 = 1;
        self.send_json(json!({ "op": "status", "level": WARNING_LEVEL, "message": message })).await
    }

    async fn send_json(&mut self, value: Value) -> Result<()> {
        self.socket.feed_control(MessageKind::Text, value.to_string()).await
    }
}
