//! Starts and stops the sources, the outputs and the HTTP server.

use std::io::IsTerminal;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Context;
use lidarscope_core::api::files::PlaybackChange;
use lidarscope_formats::replay::Player;
use lidarscope_hub::{Config, Hub, OutputHandle, ServiceHandle, Source, SourceOptions, SystemClock};
use tokio::net::TcpListener;

use crate::http::{self, Access, AppState, HttpOptions};
use crate::outputs::recorder::{Recorder, RecorderOptions};
use crate::outputs::ros1::{self, Ros1Options};
use crate::sources::merged_scan::{MergeSpec, ScanMerger};
use crate::sources::replay::FilePlayer;
use crate::sources::simulator::Simulator;
use crate::{network, signals, terminal};

/// The soft descriptor limit is raised to this, or to the hard limit. It is 256 on macOS and 1,024 on Linux.
const DESCRIPTOR_LIMIT: u64 = 16_384;

#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct AppOptions {
    #[command(flatten)]
    pub http: HttpOptions,
    /// Do not open a browser
    #[arg(long)]
    pub no_open: bool,
    /// Stop when standard input has data or is closed, for a program that starts the server
    #[arg(long)]
    pub stop_on_stdin: bool,
    #[command(flatten)]
    pub recorder: RecorderOptions,
    /// Accumulate each lidar's map from the start, for /api/sensors/ID/map.pcd
    #[arg(long)]
    pub map: bool,
    /// Add a sensor NAME with one scan of several lidars, in their vehicle's frame
    #[arg(long, value_name = "NAME=ID,ID...")]
    pub merge_scans: Vec<MergeSpec>,
    #[command(flatten)]
    pub ros1: Ros1Options,
}

/// What a command reads.
#[derive(Default)]
pub struct Inputs {
    pub sources: Vec<(SourceOptions, Box<dyn Source>)>,
    /// The built-in simulator, if one of `sources` reads it.
    pub simulator: Option<Simulator>,
    /// The name, the contents and the initial state of a replay.
    pub replay: Option<(String, Player, PlaybackChange)>,
}

/// Serves the dashboard until a stop signal.
pub fn run(options: &AppOptions, config: Config, inputs: Inputs) -> anyhow::Result<()> {
    if let Err(error) = rlimit::increase_nofile_limit(DESCRIPTOR_LIMIT) {
        tracing::warn!("cannot raise the limit of open files: {error}");
    }
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(serve(options, Hub::new(config, Arc::new(SystemClock)), inputs));
    runtime.shutdown_background();
    result
}

async fn serve(options: &AppOptions, hub: Arc<Hub>, inputs: Inputs) -> anyhow::Result<()> {
    let stop_signal = signals::listen_for_stop(options.stop_on_stdin)?;
    let listen = &options.http.listen;
    let listener = TcpListener::bind(listen).await.with_context(|| {
        format!("cannot listen on {listen}; choose another address with --listen (port 0 picks a free one)")
    })?;
    let address = listener.local_addr()?;
    let access = Access::new(address, options.http.token.clone(), &options.http.allow_origin)?;
    let url = access.build_url(to_reachable_address(address));

    // All sources are listed before any starts, and outputs start first, so that they get the first sample.
    let sources =
        Vec::from_iter(inputs.sources.into_iter().map(|(options, source)| (hub.add_source(options), source)));
    let recorder = Recorder::new(&hub, &options.recorder)?;
    let state =
        Arc::new(AppState::new(&hub, &options.http, recorder, FilePlayer::new(&hub), inputs.simulator));
    if options.map {
        state.start_maps()?;
    }
    let outputs = Vec::from_iter(ros1::start_node(&hub, &options.ros1)?);
    let start_merger = |spec: &MergeSpec| hub.start_output(ScanMerger::new(&hub, spec.clone()));
    let mergers = options.merge_scans.iter().map(start_merger).collect::<Result<Vec<_>, _>>()?;
    let sources =
        sources.into_iter().map(|(context, source)| source.start(context)).collect::<Result<Vec<_>, _>>()?;
    if let Some((name, player, initial_change)) = inputs.replay {
        state.file_player.open(&name, player, initial_change)?;
    }

    terminal::print_line(format_args!("lidarscope is at {url}"))?;
    if !options.no_open && std::io::stdout().is_terminal() && open::that_detached(&url).is_err() {
        tracing::warn!("no browser could be opened; open the address above in one");
    }
    let router = http::build_router(Arc::clone(&state), access);
    tokio::select! {
        () = network::serve_http(listener, router, options.http.send_timeout) => {}
        () = stop_signal => {}
    }

    // Sources stop first, so that outputs get every sample. An error does not prevent the later steps.
    let mut results = Vec::from_iter(sources.into_iter().map(ServiceHandle::stop));
    results.push(state.file_player.close());
    results.extend(mergers.into_iter().map(OutputHandle::stop));
    results.push(state.recorder.close());
    results.extend(outputs.into_iter().map(ServiceHandle::stop));
    results.into_iter().collect()
}

/// Replaces the unspecified address, which a browser cannot open, with loopback.
fn to_reachable_address(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}
