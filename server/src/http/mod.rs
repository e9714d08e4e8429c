//! The dashboard's HTTP and WebSocket routes.

mod access;
mod api;
mod assets;
mod download;
mod error;
mod foxglove;
mod metrics;
mod router;
mod send_budget;
mod state;
mod stream;
mod tickets;
mod upload_slot;
mod websocket;

pub use access::Access;
pub use router::build_router;
pub use state::{AppState, HttpOptions};
