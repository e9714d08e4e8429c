//! `lidarscope scan`: prints a line of JSON for each frame of a file.

use std::collections::BTreeMap;
use std::io::{BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use lidarscope_core::description::SensorDescription;
use lidarscope_core::header::Header;
use lidarscope_core::info::SensorKind;
use lidarscope_core::sample::Sample;
use lidarscope_core::scan::{Scan, ScanLayout, ScanSettings};
use lidarscope_formats::replay::{Player, ReplayItem, UnbinnedFrame};
use serde::Serialize;

use super::progress::{open_with_progress, show_progress};
use crate::sources::replay::FileOptions;
use crate::terminal::{escape_control_characters, ignore_broken_pipe, print_diagnostic};

#[derive(clap::Args, Debug)]
pub struct ScanArgs {
    /// A cloud file, a directory of them, or a recording
    file: PathBuf,
    #[command(flatten)]
    file_options: FileOptions,
    /// Only this lidar of a recording
    #[arg(long, value_name = "ID")]
    sensor: Option<String>,
    #[command(flatten)]
    settings: ScanSettings,
}

#[derive(Serialize)]
struct ScanLine<'a> {
    header: &'a Header,
    dropped: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'a str>,
    #[serde(flatten)]
    scan: Scan,
}

pub fn run(args: &ScanArgs) -> anyhow::Result<()> {
    ScanLayout::validate(&args.settings)?;
    let player = open_with_progress(std::slice::from_ref(&args.file), &args.file_options)?;
    let mut output = BufWriter::new(std::io::stdout().lock());
    let result = print_scans(args, player, &mut output).and_then(|()| Ok(output.flush()?));
    result
        .or_else(|error| anyhow::Ok(ignore_broken_pipe(Err(error.downcast()?))?))
        .with_context(|| args.file.display().to_string())
}

fn print_scans(args: &ScanArgs, mut player: Player, output: &mut impl Write) -> anyhow::Result<()> {
    let print_warning = |warning: &String| print_diagnostic(format_args!("warning: {warning}"));
    player.warnings.iter().for_each(print_warning);
    // On a terminal, the output itself shows the progress.
    let mut set_progress = (!std::io::stdout().is_terminal()).then(|| show_progress("Scanning"));
    let (mut lidars, mut scan_count) = (BTreeMap::new(), 0);
    while let Some(nanos) = player.next_time_nanos() {
        if let Some(set_progress) = &mut set_progress {
            set_progress(nanos as f64 / player.duration_nanos().max(1) as f64);
        }
        for item in player.read_next() {
            match item {
                ReplayItem::Sensor(sensor) if sensor.kind == SensorKind::Lidar => {
                    drop(lidars.insert(sensor.id.clone(), sensor))
                }
                ReplayItem::Sample(sample) => {
                    let id = &*sample.header.sensor_id;
                    if let Some(lidar) = lidars
                        .get(id)
                        .filter(|_| args.sensor.as_ref().is_none_or(|requested| requested == id))
                    {
                        writeln!(
                            output,
                            "{}",
                            escape_control_characters(&format_line(&sample, lidar, args.settings)?)
                        )?;
                        scan_count += usize::from(sample.lidar().is_some());
                    }
                }
                ReplayItem::Warning(warning) => print_warning(&warning),
                _ => {}
            }
        }
    }
    let ids: Vec<&String> = lidars.keys().collect();
    if let Some(requested) = &args.sensor {
        ensure!(ids.contains(&requested), "there is no lidar {requested:?}; the lidars are {ids:?}");
    }
    ensure!(scan_count > 0, "no lidar frame could be read");
    Ok(())
}

/// A setting that `overrides` omits keeps its recorded value.
fn format_line(
    sample: &Sample<UnbinnedFrame>,
    lidar: &SensorDescription,
    overrides: ScanSettings,
) -> anyhow::Result<String> {
    let scan = sample
        .lidar()
        .map(|frame| frame.compute_scan(&overrides.or(lidar.scan), &lidar.geometry))
        .transpose()?;
    let Sample { header, dropped, cause, .. } = sample;
    let line =
        ScanLine { header, dropped: *dropped, cause: cause.as_deref(), scan: scan.unwrap_or_default() };
    Ok(serde_json::to_string(&line)?)
}
