//! External formats: point-cloud files, ROS messages, and MCAP and ROS bag recordings.

pub mod cloud;
mod columns;
mod directory;
mod error;
pub mod recording;
pub mod replay;
pub mod ros;

pub use error::{Error, FileError};
