//! A progress bar on standard error, if that is a terminal. It is erased when dropped.

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use lidarscope_formats::FileError;
use lidarscope_formats::replay::Player;

use crate::sources::replay::FileOptions;

const STEP_COUNT: u64 = 1000;

/// Returns a function that takes the completed fraction.
pub fn show_progress(label: &'static str) -> impl FnMut(f64) {
    let style =
        ProgressStyle::with_template("{msg} {percent:>3}% {wide_bar}").expect("the template is valid");
    let bar = ProgressBar::new(STEP_COUNT)
        .with_style(style)
        .with_message(label)
        .with_finish(ProgressFinish::AndClear);
    move |fraction| bar.set_position((fraction * STEP_COUNT as f64) as u64)
}

pub fn open_with_progress(paths: &[PathBuf], options: &FileOptions) -> Result<Player, FileError> {
    Player::open(paths, &options.to_read_options(), &mut show_progress("Reading"))
}
