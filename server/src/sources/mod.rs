//! The producers of samples, one in each directory.

pub mod airsim;
pub mod merged_scan;
pub mod replay;
pub mod simulator;
