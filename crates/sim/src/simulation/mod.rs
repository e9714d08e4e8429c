//! The complete simulator, without I/O or its own clock.

mod control;
mod engine;
mod error;
mod faults;
mod firing;
mod outline;
mod settings_document;
mod setup;
mod stepping;

pub use engine::Simulation;
pub use error::EditError;
pub use setup::{DEMO_SETTINGS, Setup};
