//! Requests to read a polled sensor once its source is paused, so that its latest sample is the source's latest.

use std::thread::Thread;

use parking_lot::Mutex;
use tokio::sync::oneshot;

#[derive(Default)]
pub struct SyncRequests(Mutex<PendingRequests>);

#[derive(Default)]
struct PendingRequests {
    senders: Vec<oneshot::Sender<()>>,
    polling_thread: Option<Thread>,
}

impl SyncRequests {
    /// Returns after a read of the paused source that began after this call. Unlike a manual sample, that read publishes
    /// nothing if the source has nothing new. The caller must apply a timeout.
    pub async fn wait_for_sync(&self) {
        // A poller that loses its connection drops the requests that it has taken.
        while self.add_request().await.is_err() {}
    }

    fn add_request(&self) -> oneshot::Receiver<()> {
        let ((sender, receiver), mut pending) = (oneshot::channel(), self.0.lock());
        pending.senders.retain(|sender| !sender.is_closed());
        pending.senders.push(sender);
        pending.polling_thread.as_ref().map(Thread::unpark);
        receiver
    }

    /// Removes the pending requests, for the caller to answer. Later requests unpark the calling thread.
    pub fn take_requests(&self) -> Vec<oneshot::Sender<()>> {
        let mut pending = self.0.lock();
        pending.polling_thread = Some(std::thread::current());
        std::mem::take(&mut pending.senders)
    }
}
