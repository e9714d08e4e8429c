//! The wall clock, as a parameter that tests can replace.

use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

pub trait Clock: Send + Sync {
    fn get_unix_ms(&self) -> f64;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn get_unix_ms(&self) -> f64 {
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64() * 1e3
    }
}

/// A clock that starts at 0 and moves only through [`Self::advance_ms`].
#[derive(Default)]
pub struct ManualClock(Mutex<f64>);

impl ManualClock {
    pub fn advance_ms(&self, duration_ms: f64) {
        *self.0.lock() += duration_ms;
    }
}

impl Clock for ManualClock {
    fn get_unix_ms(&self) -> f64 {
        *self.0.lock()
    }
}
