//! The overall deadline of a reply. A socket's read timeout alone never expires while single bytes keep arriving.

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use super::error::RpcError;
use super::limits::{MIN_REPLY_BYTES_PER_S, TIMEOUT};

/// Fails a read if the current reply is late. Writing a request starts a new reply.
///
/// The only cost is one reading of the monotonic clock per read. The socket's timeout is never changed.
pub struct DeadlineStream<S> {
    stream: S,
    clock: fn() -> Instant,
    /// `None` until the first byte of the reply.
    deadline: Option<Instant>,
    is_late: bool,
}

impl<S> DeadlineStream<S> {
    pub fn get_ref(&self) -> &S {
        &self.stream
    }

    pub fn new(stream: S, clock: fn() -> Instant) -> Self {
        Self { stream, clock, deadline: None, is_late: false }
    }
}

impl<S: Read> Read for DeadlineStream<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Lateness is reported by the following read, so a reply whose last bytes were late still succeeds.
        if self.is_late {
            return Err(io::Error::other(RpcError::TooSlow));
        }
        let byte_count = self.stream.read(buffer)?;
        let now = (self.clock)();
        let extension = Duration::from_secs(byte_count as u64) / MIN_REPLY_BYTES_PER_S;
        // The cap keeps a fast start from extending the deadline of a reply that then slows down.
        let latest = now + TIMEOUT;
        let deadline = self.deadline.map_or(latest, |deadline| (deadline + extension).min(latest));
        (self.deadline, self.is_late) = (Some(deadline), now > deadline);
        Ok(byte_count)
    }
}

impl<S: Write> Write for DeadlineStream<S> {
    fn write(&mut self, request: &[u8]) -> io::Result<usize> {
        (self.deadline, self.is_late) = (None, false);
        self.stream.write(request)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
