//! Decodes a request and its arguments, and formats rpclib's error messages for it.

use std::io::{BufRead, Read};

use lidarscope_airsim::rpc::MAX_NESTING;
use rmpv::Value;
use serde::de::DeserializeOwned;

/// Enough for a path of 20,000 points.
pub const MAX_REQUEST_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("a request is larger than the limit of {} MB", MAX_REQUEST_BYTES >> 20)]
    TooLarge,
    #[error("a request is not msgpack-RPC: {0}")]
    Protocol(String),
}

#[derive(Debug)]
pub struct Request {
    /// `None` for a notification, which gets no reply.
    pub(super) id: Option<u32>,
    pub(super) method: String,
    arguments: Vec<Value>,
}

pub enum CallError {
    UnknownMethod,
    ArgumentCount { expected: usize },
    Exception(String),
}

impl Request {
    /// Reads the next request, or `None` at the end of the stream.
    pub fn read(stream: &mut impl BufRead) -> Result<Option<Self>, RequestError> {
        if stream.fill_buf().map_or(true, <[u8]>::is_empty) {
            return Ok(None);
        }
        let mut limited = stream.take(MAX_REQUEST_BYTES);
        // rmpv counts two levels for each array or map.
        let message =
            rmpv::decode::read_value_with_max_depth(&mut limited, 2 * MAX_NESTING).map_err(|error| {
                if limited.limit() == 0 {
                    RequestError::TooLarge
                } else {
                    RequestError::Protocol(error.to_string())
                }
            })?;
        let make_format_error = || RequestError::Protocol("expected [0, id, method, arguments]".into());
        let mut items = Vec::<Value>::try_from(message).map_err(|_| make_format_error())?;
        let arguments =
            items.pop().and_then(|arguments| arguments.try_into().ok()).ok_or_else(make_format_error)?;
        let method = String::from_utf8_lossy(
            items.pop().as_ref().and_then(Value::as_slice).ok_or_else(make_format_error)?,
        )
        .into_owned();
        let id = match items.iter().map(Value::as_u64).collect::<Vec<_>>()[..] {
            [Some(0), Some(id)] => Some(id.try_into().map_err(|_| make_format_error())?),
            [Some(2)] => None,
            _ => return Err(make_format_error()),
        };
        Ok(Some(Self { id, method, arguments }))
    }

    /// Deserialises all arguments as a tuple of `count` items.
    pub(super) fn parse_arguments<T: DeserializeOwned>(&self, count: usize) -> Result<T, CallError> {
        self.expect_count(count)?;
        rmpv::ext::from_value(Value::Array(self.arguments.clone()))
            .map_err(|error| CallError::Exception(error.to_string()))
    }

    pub(super) fn expect_count(&self, expected: usize) -> Result<(), CallError> {
        if self.arguments.len() == expected { Ok(()) } else { Err(CallError::ArgumentCount { expected }) }
    }

    /// Deserialises the argument of a method that takes only a name.
    pub(super) fn parse_name(&self) -> Result<String, CallError> {
        self.parse_arguments(1).map(|(name,)| name)
    }

    pub(super) fn format_error(&self, error: CallError) -> String {
        let (method, count) = (&self.method, self.arguments.len());
        match error {
            CallError::UnknownMethod => {
                format!("rpclib: server could not find function '{method}' with argument count {count}.")
            }
            CallError::ArgumentCount { expected } => format!(
                "rpclib: client error C0002: Function '{method}' was called with an invalid number of arguments. \
                 Expected: {expected}, got: {count}"
            ),
            CallError::Exception(text) => format!(
                "rpclib: function '{method}' (called with {count} arg(s)) threw an exception. \
                 The exception contained this information: {text}."
            ),
        }
    }
}
