//! Authentication: the token dialog, and tickets for the WebSocket and for downloads.

mod dialog;
mod downloads;
mod tickets;

pub use dialog::TokenDialog;
pub use downloads::register_download_handler;
pub use tickets::{Login, append_ticket};
