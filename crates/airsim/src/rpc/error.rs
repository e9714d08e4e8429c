//! The errors of an RPC call.

use std::io::{self, ErrorKind};

use super::limits::{MAX_REPLY_BYTES, MIN_REPLY_BYTES_PER_S, TIMEOUT};

#[derive(Debug, thiserror::Error)]
pub enum RpcError {
    /// The server returned an error. This is the only variant after which the connection is still usable.
    #[error("the simulator returned an error: {0}")]
    Remote(String),
    #[error("the simulator closed the connection")]
    Closed,
    #[error("the simulator's reply was truncated: the connection closed before its end")]
    Truncated,
    #[error("the simulator sent nothing for {} s: it is unresponsive or its reply was truncated", TIMEOUT.as_secs())]
    TimedOut,
    #[error(
        "the reply is too slow: it fell {} s behind the minimum rate of {} KB/s",
        TIMEOUT.as_secs(),
        MIN_REPLY_BYTES_PER_S >> 10
    )]
    TooSlow,
    #[error("the reply is not valid AirSim RPC: {0}")]
    Protocol(String),
    #[error("the reply is larger than the limit of {} MB", MAX_REPLY_BYTES >> 20)]
    TooLarge,
    #[error("{0}")]
    Io(io::Error),
}

impl From<io::Error> for RpcError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::UnexpectedEof => Self::Truncated,
            // A socket timeout is `WouldBlock` on Unix and `TimedOut` on Windows.
            ErrorKind::WouldBlock | ErrorKind::TimedOut => Self::TimedOut,
            // `DeadlineStream` can report `TooSlow` only inside an `io::Error`.
            _ => error.downcast().unwrap_or_else(Self::Io),
        }
    }
}

impl RpcError {
    /// Returns true if the server does not implement the method, because of its version or its mode.
    pub fn is_unknown_method(&self) -> bool {
        matches!(self, Self::Remote(text) if text.contains("could not find function"))
    }
}

/// Maps [`RpcError::Remote`] to `None`, for calls that not every simulator implements.
pub fn ignore_remote_error<T>(result: Result<T, RpcError>) -> Result<Option<T>, RpcError> {
    match result {
        Err(RpcError::Remote(_)) => Ok(None),
        other => other.map(Some),
    }
}
