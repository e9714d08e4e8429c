//! Reads samples from native recordings, third-party recordings and cloud files.
//!
//! Replay does no pacing. The caller reads each item when it is due, at any speed.

mod cloud_directory;
mod cloud_lookup;
mod clouds;
mod gap_tracker;
mod item;
mod native;
mod open;
mod player;
mod reader;
mod ros_topics;
mod sensor_ids;
mod tf_reader;
mod topic_sensor;

pub use clouds::Axes;
pub use item::{ReplayItem, UnbinnedFrame};
pub use open::ReadOptions;
pub use player::Player;
pub use reader::GapScanProgress;
