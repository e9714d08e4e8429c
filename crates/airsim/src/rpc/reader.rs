//! Decodes one reply directly from the socket's buffer.
//!
//! Replies have no length prefix, so the end of one is found only by decoding it. Decoding as the bytes arrive
//! takes one pass, and memory grows with the bytes received instead of with declared lengths.

use std::io::{BufRead, Take};

use rmp::Marker;
use rmp::decode::ValueReadError;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::error::RpcError;
use super::limits::{MAX_NESTING, MAX_REPLY_BYTES};
use crate::axes::Pose;

/// Error messages are displayed on the page and logged, so they are truncated to this length.
const MAX_ERROR_CHARS: usize = 500;

fn truncate_message(error: &str) -> String {
    error.chars().take(MAX_ERROR_CHARS).collect()
}

pub struct Reader<R> {
    pub(super) bytes: Take<R>,
}

/// The MessagePack type that encodes a struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StructEncoding {
    Map,
    Array,
}

impl<R: BufRead> Reader<R> {
    pub fn new(bytes: R) -> Self {
        Self { bytes: bytes.take(MAX_REPLY_BYTES) }
    }

    /// Reads the `[1, id, error,` prefix of a reply and returns the error message, if any.
    pub(super) fn read_reply_header(&mut self, id: u32) -> Result<Option<String>, RpcError> {
        let first = self.peek_marker()?;
        if first != Marker::FixArray(4) {
            let byte = first.to_u8();
            return Err(RpcError::Protocol(format!(
                "it starts with byte {byte:#04x} instead of 0x94; another service may be using this port"
            )));
        }
        self.bytes.consume(1);
        let (kind, reply_id): (u8, u32) = (self.read_value()?, self.read_value()?);
        if (kind, reply_id) != (1, id) {
            return Err(RpcError::Protocol(format!(
                "expected message type 1 with id {id}, found type {kind} with id {reply_id}"
            )));
        }
        match self.peek_marker()? {
            Marker::Null => self.skip_value().map(|()| None),
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
                Ok(Some(truncate_message(&String::from_utf8_lossy(&self.read_string_bytes()?))))
            }
            _ => self.skip_value().map(|()| Some("the error is not a string".to_owned())),
        }
    }

    pub(super) fn peek_marker(&mut self) -> Result<Marker, RpcError> {
        let first = self.bytes.fill_buf()?.first().copied();
        first.map(Marker::from_u8).ok_or_else(|| self.make_eof_error())
    }

    pub(super) fn read_value<T: DeserializeOwned>(&mut self) -> Result<T, RpcError> {
        use rmp_serde::decode::Error::{DepthLimitExceeded, InvalidDataRead, InvalidMarkerRead};
        let mut deserializer = rmp_serde::Deserializer::new(&mut self.bytes);
        deserializer.set_max_depth(MAX_NESTING);
        T::deserialize(&mut deserializer).map_err(|error| match error {
            InvalidMarkerRead(_) | InvalidDataRead(_) if self.bytes.limit() == 0 => RpcError::TooLarge,
            InvalidMarkerRead(error) | InvalidDataRead(error) => error.into(),
            DepthLimitExceeded => {
                RpcError::Protocol(format!("it nests deeper than the limit of {MAX_NESTING}"))
            }
            error => RpcError::Protocol(truncate_message(&error.to_string())),
        })
    }

    pub(super) fn skip_value(&mut self) -> Result<(), RpcError> {
        self.read_value::<IgnoredAny>().map(drop)
    }

    /// Reads a string as bytes, because a server on Windows may send invalid UTF-8.
    pub(super) fn read_string_bytes(&mut self) -> Result<Vec<u8>, RpcError> {
        self.read_value::<serde_bytes::ByteBuf>().map(serde_bytes::ByteBuf::into_vec)
    }

    /// Reads the length of the next array. Returns `None`, and consumes nothing, if the next value is not an array.
    pub(super) fn read_array_len(&mut self) -> Result<Option<usize>, RpcError> {
        match self.peek_marker()? {
            Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
                let len = rmp::decode::read_array_len(&mut self.bytes)
                    .map_err(|error| self.convert_len_error(error))?;
                self.validate_len(len).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Calls `read` for each field of a struct encoded as a map, or as an array in the order of `names`.
    ///
    /// Forks add fields, so `read` must skip unknown ones. Extra array items get an empty name.
    pub(super) fn read_fields(
        &mut self,
        names: &[&str],
        mut read: impl FnMut(&str, &mut Self) -> Result<(), RpcError>,
    ) -> Result<StructEncoding, RpcError> {
        if let Some(len) = self.read_array_len()? {
            (0..len).try_for_each(|index| read(names.get(index).unwrap_or(&""), self))?;
            return Ok(StructEncoding::Array);
        }
        let marker = self.peek_marker()?;
        if !matches!(marker, Marker::FixMap(_) | Marker::Map16 | Marker::Map32) {
            return Err(RpcError::Protocol(format!(
                "expected a struct with {}, found {marker:?}",
                names.join(", ")
            )));
        }
        let len =
            rmp::decode::read_map_len(&mut self.bytes).map_err(|error| self.convert_len_error(error))?;
        for _ in 0..self.validate_len(len)? {
            let name: String = self.read_value()?;
            read(&name, self)?;
        }
        Ok(StructEncoding::Map)
    }

    /// Reads a pose, or the leading pose fields of a kinematics state.
    pub(super) fn read_pose(&mut self) -> Result<Pose, RpcError> {
        let mut pose = Pose::default();
        self.read_fields(&["position", "orientation"], |field, reader| match field {
            "position" => reader.read_value().map(|position| pose.position = position),
            "orientation" => reader.read_value().map(|orientation| pose.orientation = orientation),
            _ => reader.skip_value(),
        })?;
        Ok(pose)
    }

    /// Rejects a `len` above the remaining byte limit, since each item takes at least one byte.
    fn validate_len(&self, len: u32) -> Result<usize, RpcError> {
        if u64::from(len) > self.bytes.limit() { Err(RpcError::TooLarge) } else { Ok(len as usize) }
    }

    fn convert_len_error(&self, error: ValueReadError) -> RpcError {
        match error {
            ValueReadError::InvalidDataRead(error) if self.bytes.limit() > 0 => error.into(),
            _ => self.make_eof_error(),
        }
    }

    fn make_eof_error(&self) -> RpcError {
        if self.bytes.limit() == 0 { RpcError::TooLarge } else { RpcError::Truncated }
    }
}
