//! `lidarscope open`: replays recordings and cloud files.

use std::path::PathBuf;

use anyhow::ensure;
use lidarscope_core::api::files::PlaybackChange;
use lidarscope_hub::Config;

use super::dashboard::DashboardArgs;
use super::progress::open_with_progress;
use crate::app::Inputs;
use crate::sources::replay::{FileOptions, validate_playback_change};

#[derive(clap::Args, Debug)]
pub struct OpenArgs {
    /// Recordings, cloud files (PCD, PLY, LAS, LAZ, E57, .bin, .npy, text) or directories of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    file_options: FileOptions,
    /// Start on the first frame, paused
    #[arg(long)]
    paused: bool,
    /// Restart at the end
    #[arg(long = "loop")]
    looping: bool,
    /// The playback speed, relative to the recorded speed
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0)]
    speed: f64,
    #[command(flatten)]
    dashboard: DashboardArgs,
}

pub fn run(args: &OpenArgs, config: Config) -> anyhow::Result<()> {
    let initial_change = PlaybackChange {
        playing: Some(!args.paused),
        looping: Some(args.looping),
        speed: Some(args.speed),
        ..PlaybackChange::default()
    };
    validate_playback_change(&initial_change)?;
    if let Some(output_path) =
        args.dashboard.app.recorder.record.as_ref().and_then(|path| path.canonicalize().ok())
    {
        let is_input = args
            .paths
            .iter()
            .filter_map(|path| path.canonicalize().ok())
            .any(|path| output_path.starts_with(path));
        ensure!(!is_input, "{}: a file cannot be recorded to while it is played", output_path.display());
    }
    let player = open_with_progress(&args.paths, &args.file_options)?;
    let names = args.paths.iter().map(|path| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy());
    let name = match names.len() {
        ..=3 => names.collect::<Vec<_>>().join(", "),
        count => format!("{count} files"),
    };
    args.dashboard.serve(config, Inputs { replay: Some((name, player, initial_change)), ..Inputs::default() })
}
