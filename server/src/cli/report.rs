//! `lidarscope report`: prints the loss report of a recording or of a running dashboard.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lidarscope_core::report::{Report, ReportBuilder};
use lidarscope_formats::replay::{GapScanProgress, Player};

use super::dashboard_client::{DashboardClient, TokenOption};
use super::progress::{open_with_progress, show_progress};
use crate::terminal::{print_diagnostic, print_line};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args, Debug)]
pub struct ReportArgs {
    /// A recording, a directory of them, or a dashboard's URL
    #[arg(value_name = "FILE|URL")]
    input: PathBuf,
    /// Print JSON instead of Markdown
    #[arg(long)]
    json: bool,
    /// Fail if any one sensor dropped more samples than this
    #[arg(long, value_name = "COUNT")]
    max_dropped: Option<u64>,
    #[command(flatten)]
    token: TokenOption,
}

pub fn run(args: &ReportArgs) -> Result<ExitCode> {
    let report = match args.input.to_str().filter(|input| input.contains("://")) {
        Some(url) => fetch_report(&DashboardClient::new(url, &args.token)?)?,
        None => {
            let player = open_with_progress(std::slice::from_ref(&args.input), &Default::default())?;
            player.warnings.iter().for_each(|warning| print_diagnostic(format_args!("warning: {warning}")));
            scan_file(player)
        }
    };
    ensure!(
        !report.sensors.is_empty(),
        "there are no samples to report on: the source has given none, or the files are clouds, which have no stamps"
    );
    let text = if args.json { serde_json::to_string(&report)? } else { report.to_string() };
    text.lines().try_for_each(print_line)?;

    let limit = args.max_dropped.unwrap_or(u64::MAX);
    let mut exit_code = ExitCode::SUCCESS;
    for sensor in report.sensors.iter().filter(|sensor| sensor.dropped > limit) {
        print_diagnostic(format_args!(
            "failed: {} dropped {} samples; the limit is {limit}",
            sensor.id, sensor.dropped
        ));
        exit_code = ExitCode::FAILURE;
    }
    Ok(exit_code)
}

pub fn scan_file(mut player: Player) -> Report {
    let (mut builder, mut set_progress) = (ReportBuilder::default(), show_progress("Scanning"));
    loop {
        match player.advance_gap_scan(&mut builder) {
            GapScanProgress::Running(fraction) => set_progress(fraction),
            GapScanProgress::CaughtUp => {}
            GapScanProgress::Done => return builder.build(),
        }
    }
}

/// Waits until a dashboard that replays a file has scanned all of it.
fn fetch_report(client: &DashboardClient) -> Result<Report> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    loop {
        let body = runtime.block_on(client.get("api/report"))?;
        let report: Report =
            serde_json::from_slice(&body).with_context(|| format!("{} sent no report", client.authority))?;
        if report.complete {
            return Ok(report);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}
