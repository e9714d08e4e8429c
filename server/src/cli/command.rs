//! The list of commands, and the entry point.

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use super::{config_file, connect, info, open, physics, report, scan, sim, watch};
use crate::{signals, terminal};

const EXAMPLES: &str = "\
Examples:
  lidarscope                                       the demo, in the built-in simulator
  lidarscope connect                               AirSim on this machine
  lidarscope connect 192.168.1.20 --angle-step 0.5
  lidarscope connect a=host1 b=host2               two simulators in one dashboard
  lidarscope sim --settings settings.json          your lidars and scripts, without Unreal
  lidarscope open run.mcap                         replay a recording
  lidarscope report run.mcap                       what was lost, when and why
  lidarscope scan cloud.pcd                        print a cloud's LaserScan
  lidarscope info settings.json                    how AirSim will interpret a file
  lidarscope watch http://127.0.0.1:8080 --for 60s --max-dropped 0";

/// Shows what an AirSim lidar really sees: the cloud, its LaserScan, and every sample that was lost.
///
/// Without a command it runs the demo: a simulated drone flying through a built-in world.
#[derive(Parser)]
#[command(name = "lidarscope", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    demo: sim::DemoArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Show the lidars of running AirSim, Colosseum or Cosys-AirSim simulators, without changing anything in them
    Connect(connect::ConnectArgs),
    /// Run the built-in simulator on AirSim's port, for your own scripts
    Sim(sim::SimArgs),
    /// Step a world without a dashboard, and print its end state as JSON
    Physics(physics::PhysicsArgs),
    /// Replay a recording (MCAP, ROS 1 or ROS 2 bag) or show cloud files. A directory is a sequence
    Open(open::OpenArgs),
    /// Print the LaserScan of a cloud as JSON, or a line for each frame of a recording or a directory
    Scan(scan::ScanArgs),
    /// Describe a settings file, world, cloud or recording, with warnings
    Info(info::InfoArgs),
    /// Print each sensor's rate, intervals and incidents, for a recording or a running dashboard
    Report(report::ReportArgs),
    /// Follow a dashboard's counts in the terminal, and fail if samples are lost
    Watch(watch::WatchArgs),
    /// Print a shell completion script
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    signals::ignore_file_size_signal();
    let log_guard = terminal::start_logging();
    let result = run_command();
    drop(log_guard);
    result.unwrap_or_else(|error| {
        terminal::print_diagnostic(format_args!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

fn run_command() -> anyhow::Result<ExitCode> {
    let (matches, config_file) = config_file::parse_arguments(Cli::command())?;
    let cli = Cli::from_arg_matches(&matches)?;
    match cli.command {
        None => sim::run_demo(&cli.demo, config_file)?,
        Some(Command::Connect(args)) => connect::run(&args, config_file)?,
        Some(Command::Sim(args)) => sim::run(&args, config_file)?,
        Some(Command::Open(args)) => open::run(&args, config_file)?,
        Some(Command::Physics(args)) => physics::run(&args)?,
        Some(Command::Scan(args)) => scan::run(&args)?,
        Some(Command::Info(args)) => return info::run(&args),
        Some(Command::Report(args)) => return report::run(&args),
        Some(Command::Watch(args)) => return watch::run(&args),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "lidarscope", &mut script);
            terminal::ignore_broken_pipe(std::io::stdout().write_all(&script))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
