//! The server side of a WebSocket, with the limits that all clients share.
//!
//! axum's own WebSocket cannot send fragments. Without them, each client holds a copy of its whole message, and
//! tungstenite moves the unsent rest after every partial write, which takes quadratic time.

use std::pin::Pin;
use std::sync::Arc;

use anyhow::{Result, bail};
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::time::{Instant, Sleep};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
pub use tokio_tungstenite::tungstenite::protocol::frame::coding::Data as MessageKind;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, OpCode};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message, Utf8Bytes};

use super::error::ApiError;
use super::send_budget::RESERVE_TIMEOUT;
use super::state::{AppState, MAX_WEBSOCKET_CLIENTS};

/// Clients send only acknowledgements and short requests.
const MAX_CLIENT_MESSAGE_BYTES: usize = 64 << 10;

/// The buffer is zeroed at every read, so it is kept as small as the messages.
const READ_BUFFER_BYTES: usize = 4096;

/// See [`WebSocket::ping_if_due`].
const PING_INTERVAL_BYTES: usize = 32 << 10;

/// The number of keep-alive checks in each send timeout.
const CHECKS_PER_TIMEOUT: u32 = 4;

/// Answers the handshake, and runs `serve` on the connection in a task of its own.
pub fn upgrade<F: Future<Output = Result<()>> + Send>(
    state: Arc<AppState>,
    request: Request,
    serve: impl FnOnce(WebSocket) -> F + Send + 'static,
) -> Result<Response, ApiError> {
    let response = create_response_with_body(&request, Body::empty).map_err(ApiError::bad_request)?;
    let permit = Arc::clone(&state.websocket_permits).try_acquire_owned();
    let permit = permit.map_err(|_| {
        ApiError::unavailable(format!("the limit of {MAX_WEBSOCKET_CLIENTS} clients is reached"))
    })?;
    tokio::spawn(async move {
        let Ok(connection) = hyper::upgrade::on(request).await else { return };
        if let Err(error) = serve(WebSocket::new(state, connection).await).await {
            tracing::debug!("a WebSocket client disconnected: {error}");
        }
        drop(permit);
    });
    Ok(response)
}

pub enum Incoming {
    Text(Utf8Bytes),
    /// A pong or another message without content for the caller.
    Other,
    Closed,
}

pub struct WebSocket {
    pub state: Arc<AppState>,
    stream: WebSocketStream<TokioIo<Upgraded>>,
    /// Each ping carries its number, from 1.
    sent_ping_count: u64,
    answered_ping_count: u64,
    bytes_since_ping: usize,
    keep_alive_timer: Pin<Box<Sleep>>,
    /// The number of consecutive keep-alive checks at which a ping was unanswered.
    failed_check_count: u32,
}

impl WebSocket {
    async fn new(state: Arc<AppState>, connection: Upgraded) -> Self {
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .max_message_size(Some(MAX_CLIENT_MESSAGE_BYTES))
            .max_frame_size(Some(MAX_CLIENT_MESSAGE_BYTES));
        Self {
            stream: WebSocketStream::from_raw_socket(TokioIo::new(connection), Role::Server, Some(config))
                .await,
            sent_ping_count: 0,
            answered_ping_count: 0,
            bytes_since_ping: 0,
            keep_alive_timer: Box::pin(tokio::time::sleep(state.send_timeout / CHECKS_PER_TIMEOUT)),
            failed_check_count: 0,
            state,
        }
    }

    /// Queues one message of `prefix` followed by `payload`, which other clients may share. It may be buffered until
    /// [`Self::flush`]. Returns false, and sends nothing, if the send budget has no room.
    pub async fn feed(&mut self, kind: MessageKind, prefix: &[u8], payload: Bytes) -> Result<bool> {
        let Ok(reservation) = self.state.send_budget.reserve(payload, Instant::now() + RESERVE_TIMEOUT).await
        else {
            return Ok(false);
        };
        for range in reservation.list_chunk_ranges() {
            std::future::poll_fn(|context| self.stream.poll_ready_unpin(context)).await?;
            let (is_first, is_final) = (range.start == 0, range.end == reservation.size_bytes);
            let mut chunk = reservation.read_chunk(range)?;
            if is_first && !prefix.is_empty() {
                chunk = [prefix, &chunk].concat().into();
            }
            let opcode = OpCode::Data(if is_first { kind } else { MessageKind::Continue });
            self.stream.start_send_unpin(Message::Frame(Frame::message(chunk, opcode, is_final)))?;
        }
        self.bytes_since_ping += prefix.len() + reservation.size_bytes;
        Ok(true)
    }

    /// Like [`Self::feed`], for a message without which the client cannot continue.
    pub async fn feed_control(&mut self, kind: MessageKind, payload: impl Into<Bytes>) -> Result<()> {
        anyhow::ensure!(self.feed(kind, &[], payload.into()).await?, "the send budget has no room");
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<()> {
        Ok(self.stream.flush().await?)
    }

    /// Sends a ping if [`PING_INTERVAL_BYTES`] have been queued since the last one. The pongs show that a client is
    /// reading, even if it lags by more than the send timeout.
    pub async fn ping_if_due(&mut self) -> Result<()> {
        if self.bytes_since_ping >= PING_INTERVAL_BYTES { self.send_ping().await } else { Ok(()) }
    }

    /// A client answers a ping once it has read everything before it.
    async fn send_ping(&mut self) -> Result<()> {
        self.stream.feed(Message::Ping((self.sent_ping_count + 1).to_le_bytes().to_vec().into())).await?;
        self.sent_ping_count += 1;
        self.bytes_since_ping = 0;
        self.flush().await
    }

    pub fn count_unanswered_pings(&self) -> u64 {
        self.sent_ping_count - self.answered_ping_count
    }

    /// Fails if the client has answered no ping for the send timeout. That detects a client that reads nothing even
    /// if too little is sent to fill its buffers. This is cancel-safe.
    pub async fn receive(&mut self) -> Result<Incoming> {
        let message = tokio::select! {
            biased;
            message = self.stream.next() => message,
            () = &mut self.keep_alive_timer => return self.check_keep_alive().await.map(|()| Incoming::Other),
        };
        match message {
            Some(Ok(Message::Text(text))) => return Ok(Incoming::Text(text)),
            Some(Ok(Message::Pong(payload))) => {
                // A client may answer only the latest of several pings.
                let number = payload[..].try_into().map_or(0, u64::from_le_bytes);
                if (self.answered_ping_count + 1..=self.sent_ping_count).contains(&number) {
                    (self.answered_ping_count, self.failed_check_count) = (number, 0);
                }
            }
            Some(Ok(_)) => {}
            Some(Err(Error::Capacity(_))) => {
                let reason = format!("the limit for a message is {} KB", MAX_CLIENT_MESSAGE_BYTES >> 10);
                self.stream.close(Some(CloseFrame { code: CloseCode::Size, reason: reason.into() })).await?;
                return Ok(Incoming::Closed);
            }
            Some(Err(error)) => return Err(error.into()),
            None => return Ok(Incoming::Closed),
        }
        Ok(Incoming::Other)
    }

    async fn check_keep_alive(&mut self) -> Result<()> {
        self.keep_alive_timer.as_mut().reset(Instant::now() + self.state.send_timeout / CHECKS_PER_TIMEOUT);
        if self.count_unanswered_pings() == 0 {
            return self.send_ping().await;
        }
        self.failed_check_count += 1;
        if self.failed_check_count >= CHECKS_PER_TIMEOUT {
            bail!("no answer to a ping for {:?}", self.state.send_timeout);
        }
        Ok(())
    }
}
