//! `lidarscope info`: describes a file.

mod description;
mod files;
mod settings;
mod world;

use std::path::PathBuf;
use std::process::ExitCode;

use lidarscope_airsim::Dialect;
use lidarscope_sim::sdf;

use super::input_files::read_settings;
use crate::sources::replay::LayoutOptions;
use crate::terminal::print_line;
use description::FileDescription;

#[derive(clap::Args, Debug)]
pub struct InfoArgs {
    /// A settings.json, an SDF world or model directory, a point cloud, a recording or a bag directory
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Fail if there is a warning
    #[arg(long)]
    strict: bool,
    /// The rules for a settings file: airsim, colosseum or cosys [default: detected from the file]
    #[arg(long)]
    dialect: Option<Dialect>,
    #[command(flatten)]
    layout: LayoutOptions,
}

pub fn run(args: &InfoArgs) -> anyhow::Result<ExitCode> {
    let path = &args.file;
    // Notepad adds .txt to a name that is typed without quotes.
    let name = path.to_string_lossy().to_lowercase();
    let has_suffix =
        |suffixes: &[&str]| suffixes.iter().any(|suffix| name.trim_end_matches(".txt").ends_with(suffix));
    let FileDescription { kind, mut fields, lines, warnings } = if has_suffix(&[".json", ".jsonc"]) {
        settings::describe_settings(&read_settings(path, args.dialect)?.0)
    } else if has_suffix(&[".sdf", ".world", ".xml"]) || sdf::is_model_directory(path) {
        world::describe_world(path)?
    } else {
        files::describe_file(path, &args.layout.to_layout())?
    };
    let exit_code = if args.strict && !warnings.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
    if args.json {
        (fields["kind"], fields["warnings"]) = (kind.into(), warnings.into());
        print_line(fields)?;
        return Ok(exit_code);
    }
    let warnings = warnings.into_iter().map(|warning| format!("warning: {warning}"));
    lines.into_iter().chain(warnings).try_for_each(print_line)?;
    Ok(exit_code)
}
