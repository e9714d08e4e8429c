//! Lidar types and algorithms. The crate uses no I/O and no clock, so it also runs in the browser.
//!
//! The [`gap_detector`] classifies each stamp and counts dropped samples. The stamp's cloud is added to a
//! [`revolution`], which is binned into a [`scan`]. The result is a [`sample`], which [`wire`] encodes for a
//! viewer.

pub mod api;
pub mod cloud;
pub mod comparison;
pub mod description;
pub mod dropped;
pub mod frames;
pub mod gap_detector;
pub mod header;
pub mod health;
pub mod info;
pub mod lidar;
pub mod lidar_geometry;
pub mod motion;
pub mod names;
pub mod report;
pub mod revolution;
pub mod sample;
pub mod scan;
pub mod timeline;
pub mod wire;

pub const NANOS_PER_SECOND: f64 = 1e9;

pub fn seconds_from_nanos(nanos: u64) -> f64 {
    nanos as f64 / NANOS_PER_SECOND
}
