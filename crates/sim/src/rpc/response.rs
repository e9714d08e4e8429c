//! Immediate and deferred replies.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use lidarscope_airsim::Dialect;

use crate::lidar::Slice;
use crate::msgpack::encode;

pub enum Response {
    Immediate(Reply),
    /// The reply is sent when the command finishes.
    Deferred(PendingReply),
    NoReply,
}

/// Holds no lock or borrow, so a lidar's rays are cast while the simulation continues.
pub struct Reply {
    header: Vec<u8>,
    slice: Option<Arc<Slice>>,
}

pub struct PendingReply {
    pub(super) id: u32,
    pub(super) completed: Receiver<()>,
    /// Whether the result is a completion flag, as for movement commands. `simContinueForTime` returns nil.
    pub(super) returns_flag: bool,
}

pub enum CallOutput {
    Value(Vec<u8>),
    Slice(Arc<Slice>),
    Move(Receiver<()>),
    Wait(Receiver<()>),
}

impl Reply {
    pub(super) fn new(id: u32, error: Option<String>, result: &[u8], slice: Option<Arc<Slice>>) -> Self {
        let mut header = encode(&(1, id, error, ()), Dialect::AirSim);
        // Replaces the trailing nil placeholder with the result.
        header.pop();
        header.extend(result);
        Self { header, slice }
    }

    pub fn write_to(&self, stream: &mut impl Write) -> io::Result<()> {
        let chunks = self.slice.as_ref().map_or(&[][..], |slice| slice.encoded());
        std::iter::once(&self.header).chain(chunks).try_for_each(|chunk| stream.write_all(chunk))
    }
}

impl PendingReply {
    /// Blocks until the command finishes. Another thread must advance the simulation.
    pub fn wait(self) -> Reply {
        self.make_reply(self.completed.recv().is_ok())
    }

    /// Returns the reply if the command has finished.
    pub fn poll(&self) -> Option<Reply> {
        match self.completed.try_recv() {
            Err(std::sync::mpsc::TryRecvError::Empty) => None,
            result => Some(self.make_reply(result.is_ok())),
        }
    }

    fn make_reply(&self, completed: bool) -> Reply {
        Reply::new(self.id, None, &encode(&self.returns_flag.then_some(completed), Dialect::AirSim), None)
    }
}
