//! The built-in simulator. It is read over TCP by the AirSim source, so the demo uses the real code path.

mod source;
mod stepping;
pub mod worlds;

pub use source::Simulator;
pub use stepping::{SYNC_TIMEOUT, is_being_polled};
