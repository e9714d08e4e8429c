//! The lifetime of background threads, and recovery from their panics.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::JoinHandle;

use anyhow::{Result, anyhow};

type StopFunction = Box<dyn FnOnce() -> Result<()> + Send + Sync>;

/// A running source or output. Dropping the handle stops it too, but discards the result.
pub struct ServiceHandle(Option<StopFunction>);

impl ServiceHandle {
    /// `stop` must not return before the service's threads have ended.
    pub fn new(stop: impl FnOnce() -> Result<()> + Send + Sync + 'static) -> Self {
        Self(Some(Box::new(stop)))
    }

    /// Runs `work` on a thread called `name`. `request_stop` must make `work` return.
    pub fn spawn(
        name: &str,
        work: impl FnOnce() -> Result<()> + Send + 'static,
        request_stop: impl FnOnce() + Send + Sync + 'static,
    ) -> Result<Self> {
        let thread: JoinHandle<_> =
            std::thread::Builder::new().name(name.to_owned()).spawn(move || catch_panic(work))?;
        Ok(Self::new(move || {
            request_stop();
            thread.join().expect("the thread catches its panics")?
        }))
    }

    pub fn stop(mut self) -> Result<()> {
        self.0.take().map_or(Ok(()), |stop| stop())
    }
}

impl Drop for ServiceHandle {
    fn drop(&mut self) {
        drop(self.0.take().map(|stop| stop()));
    }
}

/// Converts a panic in `work` to an error, so that the caller can report it and continue.
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        anyhow!("internal error in lidarscope: {}", message.unwrap_or("panic without a message"))
    })
}
