//! `lidarscope watch`: shows a dashboard's counts in the terminal, and serves as a gate in a user's CI.

mod limits;
mod monitor;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use futures_util::StreamExt;
use lidarscope_core::info::SensorInfo;
use lidarscope_core::wire::ServerMessage;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::dashboard_client::{DashboardClient, RECEIVE_TIMEOUT, TokenOption};
use crate::terminal::{escape_control_characters, ignore_broken_pipe, print_diagnostic};
use limits::Limits;
use monitor::Monitor;

#[derive(clap::Args, Debug)]
pub struct WatchArgs {
    /// The dashboard's URL, as it printed it
    #[arg(default_value = "http://127.0.0.1:8080")]
    url: String,
    /// Stop after this long, such as 60s or 5min. Fail on an outage, an error sample or a silent lidar
    #[arg(long = "for", value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Print a line of JSON in place of each table
    #[arg(long)]
    json: bool,
    /// Watch only this sensor
    #[arg(long, value_name = "ID")]
    sensor: Vec<String>,
    #[command(flatten)]
    token: TokenOption,
    #[command(flatten)]
    limits: Limits,
}

pub fn run(args: &WatchArgs) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let failures = runtime.block_on(watch_dashboard(args))?;
    failures.iter().for_each(|failure| print_diagnostic(format_args!("failed: {failure}")));
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Returns the failures.
async fn watch_dashboard(args: &WatchArgs) -> anyhow::Result<Vec<String>> {
    let client = DashboardClient::new(&args.url, &args.token)?;
    let host = &client.authority;
    let mut request = format!("ws://{host}{}", client.resolve_path("ws?samples=0")).into_client_request()?;
    request.headers_mut().extend(client.headers.clone());
    let result = timeout(RECEIVE_TIMEOUT, tokio_tungstenite::connect_async(request)).await?;
    if let Err(Error::Http(response)) = &result {
        client.check_status(response.status())?;
    }
    let (mut socket, _) = result.with_context(|| client.describe_unreachable())?;
    let is_gate = args.duration.is_some() || args.limits.is_any_set();
    let mut monitor = Monitor::new(&args.sensor, args.limits.clone());
    let (started_at, mut table_height) = (Instant::now(), 0);
    loop {
        let message = timeout(RECEIVE_TIMEOUT, socket.next()).await.ok().flatten().and_then(Result::ok);
        let describe_error =
            || format!("connection to {host} closed or timed out after {} s", RECEIVE_TIMEOUT.as_secs());
        let Message::Binary(bytes) = message.with_context(describe_error)? else { continue };
        let ServerMessage::State(state) = ServerMessage::decode(&bytes)? else { continue };
        monitor.update(*state);
        let is_over = args.duration.is_some_and(|duration| started_at.elapsed() >= duration);
        let failures = if is_gate { monitor.list_failures(is_over) } else { Vec::new() };
        let is_last = is_over || !failures.is_empty();
        if is_last || std::io::stdout().is_terminal() || args.duration.is_none() {
            let result = if args.json {
                print_table(&[format_json(&monitor, &failures).to_string()], 0)
            } else {
                let lines = format_table(&monitor);
                print_table(&lines, std::mem::replace(&mut table_height, lines.len()))
            };
            // A gate still reports its result after the pipe has closed.
            if is_gate { ignore_broken_pipe(result) } else { result }?;
        }
        if is_last {
            return Ok(failures);
        }
    }
}

/// The counts are those since the start of `watch`.
fn format_json(monitor: &Monitor, failures: &[String]) -> Value {
    let sensors = monitor.sensors.iter().map(|(id, sensor)| {
        let SensorInfo { header, health, rate_hz, points, .. } = &sensor.info;
        json!({
            "id": id, "status": header.status, "health": health, "samples": sensor.count_samples(),
            "dropped": sensor.count_dropped(), "rate_hz": rate_hz, "points": points,
        })
    });
    json!({ "sources": monitor.sources, "sensors": Vec::from_iter(sensors), "failures": failures })
}

fn format_table(monitor: &Monitor) -> Vec<String> {
    let width = monitor.sensors.keys().map(|id| id.chars().count()).max().unwrap_or(0).max("sensor".len());
    let mut lines = Vec::from_iter(monitor.sources.iter().map(|source| {
        format!("{}: {:?} {}", source.name, source.link, source.problem.as_deref().unwrap_or_default())
    }));
    lines.push(format!(
        "{:width$}  {:18} {:>8} {:>8} {:>7} {:>9}  health",
        "sensor", "status", "samples", "dropped", "Hz", "points"
    ));
    lines.extend(monitor.sensors.iter().map(|(id, sensor)| {
        let (status, SensorInfo { rate_hz, points, .. }) = (sensor.info.header.status.name(), &sensor.info);
        let (sample_count, dropped_count) = (sensor.count_samples(), sensor.count_dropped());
        let health = &sensor.info.health;
        let health = if health.is_ok() { health.level.name().to_owned() } else { health.format_reasons() };
        format!("{id:width$}  {status:18} {sample_count:>8} {dropped_count:>8} {rate_hz:>7.1} {points:>9}  {health}")
    }));
    lines
}

/// On a terminal, `lines` replace the previous table.
fn print_table(lines: &[String], previous_height: usize) -> std::io::Result<()> {
    // This stream removes the cursor movement unless it is a terminal.
    let mut output = anstream::stdout();
    if previous_height > 0 {
        write!(output, "\x1b[{previous_height}A\x1b[J")?;
    }
    lines.iter().try_for_each(|line| writeln!(output, "{}", escape_control_characters(line)))
}
