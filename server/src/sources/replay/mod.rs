//! Replays recordings and cloud files.

mod file_options;
mod file_player;
mod file_scan;
mod playback;
mod publisher;

pub use file_options::{AxesOption, FileOptions, LayoutOptions};
pub use file_player::FilePlayer;
pub use playback::validate_playback_change;
