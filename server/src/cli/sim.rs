//! `lidarscope sim` and the demo: serves the built-in simulator.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Context;
use lidarscope_airsim::Dialect;
use lidarscope_airsim::settings::{Settings, SettingsOverrides};
use lidarscope_core::api::simulator::Faults;
use lidarscope_core::info::SourceKind;
use lidarscope_hub::{Config, SourceOptions};
use lidarscope_sim::{DEMO_SETTINGS, Runner, Setup, Simulation};

use super::dashboard::DashboardArgs;
use super::input_files::read_settings;
use crate::app::Inputs;
use crate::sources::airsim::MotionOptions;
use crate::sources::simulator::Simulator;
use crate::sources::simulator::worlds::WorldCatalog;

/// The clock's initial value with `--seed`: a Unix time, like AirSim's.
const SEEDED_START_NANOS: u64 = 1_700_000_000_000_000_000;

#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub struct DemoArgs {
    #[command(flatten)]
    simulator: SimulatorArgs,
    #[command(flatten)]
    dashboard: DashboardArgs,
    #[command(flatten)]
    motion: MotionOptions,
}

#[derive(clap::Args, Debug)]
pub struct SimArgs {
    /// The address of AirSim's RPC, which has no password [default: 127.0.0.1, and ApiServerPort or 41451]
    #[arg(long, value_name = "ADDR")]
    rpc: Option<String>,
    #[command(flatten)]
    common: DemoArgs,
}

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Simulator", about = None, long_about = None)]
struct SimulatorArgs {
    /// An SDF world or model, or one of town, room, friction, torsion and bitmask
    #[arg(long, value_name = "FILE|NAME", default_value = "town")]
    world: PathBuf,
    /// AirSim's settings.json [default: one drone with a 64-channel lidar]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// The RPC and lidar to emulate: airsim, colosseum or cosys [default: detected from the settings]
    #[arg(long)]
    dialect: Option<Dialect>,
    /// Make runs repeatable: seed the noise, start the clock at a fixed time, and stop it during pauses
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Start paused, so that the first step starts from the initial state
    #[arg(long)]
    start_paused: bool,
    /// Remove AirSim's cap of 100,000 rays in a slice
    #[arg(long)]
    no_ray_cap: bool,
    /// Fault: render this many frames a second. Below 10, lidars drop samples
    #[arg(long, value_name = "HZ")]
    frame_rate: Option<f64>,
    /// Fault: stall the lidars for a second, this often
    #[arg(long, value_name = "SECONDS")]
    stall_every: Option<f64>,
    /// Fault: teleport the vehicles, this often
    #[arg(long, value_name = "SECONDS")]
    teleport_every: Option<f64>,
    /// Fault: delay every RPC reply by this long
    #[arg(long, value_name = "MS", default_value_t = 0, hide_default_value = true)]
    link_delay: u32,
    /// Fault: take this long to cast each lidar's rays
    #[arg(long, value_name = "MS", default_value_t = 0, hide_default_value = true)]
    cast_time: u32,
    /// Fault: report each vehicle's state as late as its VehicleType does in AirSim
    #[arg(long)]
    vehicle_timing: bool,
    /// Limit --frame-rate, --stall-every, --link-delay and --cast-time to this lidar
    #[arg(long, value_name = "VEHICLE.LIDAR")]
    fault_lidar: Option<String>,
}

/// The first drone flies a circle, and the RPC is on a free port, since no script needs to find it.
pub fn run_demo(args: &DemoArgs, config: Config) -> anyhow::Result<()> {
    let (settings, worlds) =
        (args.simulator.read_settings()?, WorldCatalog::new(&args.simulator.world, true)?);
    serve(args, config, settings, worlds, "127.0.0.1:0")
}

pub fn run(SimArgs { rpc, common: args }: &SimArgs, config: Config) -> anyhow::Result<()> {
    let (settings, worlds) =
        (args.simulator.read_settings()?, WorldCatalog::new(&args.simulator.world, false)?);
    let rpc_address = rpc.clone().unwrap_or_else(|| format!("127.0.0.1:{}", settings.api_port));
    serve(args, config, settings, worlds, &rpc_address)
}

fn serve(
    args: &DemoArgs,
    config: Config,
    settings: Settings,
    worlds: WorldCatalog,
    rpc_address: &str,
) -> anyhow::Result<()> {
    let dialect = settings.dialect;
    let runner = Runner::start(args.simulator.create_simulation(settings, &worlds)?, rpc_address).with_context(|| {
        format!("cannot serve AirSim's RPC on {rpc_address}; if AirSim runs there, use `connect`, or choose another --rpc")
    })?;
    tracing::info!("the simulator serves {}'s RPC on {}", dialect.name(), runner.address());
    let (simulator, source) = Simulator::with_source(runner, worlds, dialect, args.motion);
    let options = SourceOptions::new(Simulator::SOURCE_ID, SourceKind::Simulated, "built-in simulator");
    let inputs =
        Inputs { sources: vec![(options, Box::new(source))], simulator: Some(simulator), replay: None };
    args.dashboard.serve(config, inputs)
}

impl SimulatorArgs {
    fn read_settings(&self) -> anyhow::Result<Settings> {
        let overrides = SettingsOverrides { dialect: self.dialect, ..SettingsOverrides::default() };
        let Some(path) = &self.settings else {
            return Ok(Settings::parse(DEMO_SETTINGS.as_bytes(), overrides)?);
        };
        let (settings, _) = read_settings(path, self.dialect)?;
        // The source logs the other warnings, but it gets normalised JSON and so cannot warn about the syntax.
        let normalised = Settings::from_document(settings.document.clone(), overrides)?;
        for warning in settings.warnings.iter().filter(|warning| !normalised.warnings.contains(warning)) {
            tracing::warn!("{}: {warning}", path.display());
        }
        Ok(settings)
    }

    fn create_simulation(&self, mut settings: Settings, worlds: &WorldCatalog) -> anyhow::Result<Simulation> {
        let (world, tour) = worlds.get_world(&worlds.initial_name)?;
        let start_nanos = match self.seed {
            Some(_) => SEEDED_START_NANOS,
            None => SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos() as u64,
        };
        if self.seed.is_some() && !settings.clock_is_stepped {
            settings.document["ClockType"] = "SteppableClock".into();
            let overrides =
                SettingsOverrides { dialect: Some(settings.dialect), ..SettingsOverrides::default() };
            settings = Settings::from_document(settings.document, overrides)?;
        }
        let setup = Setup {
            tour,
            start_nanos,
            seed: self.seed,
            raises_ray_cap: self.no_ray_cap,
            ..Setup::new(settings, world)
        };
        let mut simulation =
            Simulation::new(setup).with_context(|| format!("cannot simulate {}", self.world.display()))?;
        simulation.set_paused(self.start_paused);
        simulation.set_faults(Faults {
            frame_rate_hz: self.frame_rate,
            link_delay_ms: self.link_delay,
            stall_every_s: self.stall_every,
            teleport_every_s: self.teleport_every,
            cast_time_ms: self.cast_time,
            vehicle_timing: self.vehicle_timing,
            lidar: self.fault_lidar.clone(),
        })?;
        simulation
            .warnings()
            .iter()
            .for_each(|warning| tracing::warn!("{}: {warning}", self.world.display()));
        Ok(simulation)
    }
}
