//! `--merge-scans`: a further sensor, whose scan combines those of several lidars on one vehicle.
//!
//! It reads the lidars as an output, and is registered with their source, whose clock and vehicle it shares.

mod merger;
mod spec;

pub use merger::ScanMerger;
pub use spec::MergeSpec;
