//! Records every sample to an MCAP file, and counts the samples that it could not write.

mod control;
mod recording;
mod writer;

pub use control::{Recorder, RecorderOptions};
