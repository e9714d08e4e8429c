//! Accepts TCP connections and serves HTTP on them, with timeouts that stop a silent client from holding one.

use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutWriter;

/// The time that a new or idle connection has to send a complete request header.
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);

const ACCEPT_RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// Data in the kernel's buffer cannot be replaced by newer data, so the buffer must not hold seconds of frames.
const SEND_BUFFER_BYTES: usize = 256 << 10;

/// Retries until it succeeds. The usual cause of an error is that the process has no free descriptor.
pub async fn accept_connection(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await.and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket)) {
            Ok(socket) => return socket,
            Err(error) => tracing::debug!("cannot accept a connection: {error}"),
        }
        tokio::time::sleep(ACCEPT_RETRY_INTERVAL).await;
    }
}

/// Never returns. A connection, upgraded or not, is closed when a write makes no progress for `send_timeout`.
pub async fn serve_http(listener: TcpListener, router: Router, send_timeout: Duration) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    loop {
        let socket = accept_connection(&listener).await;
        // This fails only if the client has disconnected already.
        socket2::SockRef::from(&socket).set_send_buffer_size(SEND_BUFFER_BYTES).ok();
        let mut socket = TimeoutWriter::new(socket);
        socket.set_timeout(Some(send_timeout));
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(builder.serve_connection(TokioIo::new(Box::pin(socket)), service).with_upgrades());
    }
}
