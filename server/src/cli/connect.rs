//! `lidarscope connect`: serves running simulators.

use std::net::Ipv6Addr;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use lidarscope_airsim::{DEFAULT_PORT, Dialect};
use lidarscope_core::info::SourceKind;
use lidarscope_hub::{Config, SourceOptions};

use super::dashboard::DashboardArgs;
use super::input_files::read_settings;
use crate::app::Inputs;
use crate::sources::airsim::{AirSimSource, MotionOptions, Target};

#[derive(clap::Args, Debug)]
pub struct ConnectArgs {
    /// The simulators, each as HOST[:PORT]. NAME prefixes the ids of its sensors [default: 127.0.0.1:41451]
    #[arg(value_name = "[NAME=]SOURCE", default_value = "127.0.0.1", hide_default_value = true, value_parser = parse_source)]
    sources: Vec<SourceArg>,
    /// The settings.json of simulators that do not implement getSettingsString
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// airsim, colosseum or cosys [default: detected from each simulator's replies]
    #[arg(long)]
    dialect: Option<Dialect>,
    #[command(flatten)]
    dashboard: DashboardArgs,
    #[command(flatten)]
    motion: MotionOptions,
}

#[derive(Clone, Debug)]
struct SourceArg {
    name: Option<String>,
    address: String,
}

fn parse_source(text: &str) -> Result<SourceArg, &'static str> {
    let (name, address) = text.split_once('=').map_or((None, text), |(name, address)| (Some(name), address));
    let is_valid_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    if name.is_some_and(|name| !is_valid_name(name)) || address.is_empty() {
        return Err("write HOST[:PORT] or NAME=HOST[:PORT], where NAME has only letters, digits, _ and -");
    }
    Ok(SourceArg { name: name.map(str::to_owned), address: address.to_owned() })
}

pub fn run(args: &ConnectArgs, config: Config) -> anyhow::Result<()> {
    let (settings, settings_text) =
        args.settings.as_deref().map(|path| read_settings(path, args.dialect)).transpose()?.unzip();
    let default_port = settings.map_or(DEFAULT_PORT, |settings| settings.api_port);
    let first_unnamed_index = args.sources.iter().position(|source| source.name.is_none());
    let mut inputs = Inputs::default();
    for (index, SourceArg { name, address }) in args.sources.iter().enumerate() {
        let id = name.clone().unwrap_or_else(|| format!("source{}", index + 1));
        ensure!(inputs.sources.iter().all(|(other, _)| other.id != id), "two sources have the name {id}");
        let address = add_default_port(address, default_port)?;
        // Only one source has no prefix, so sensor ids do not depend on the order in which sources connect.
        let is_prefixed = Some(index) != first_unnamed_index;
        let options = SourceOptions { is_prefixed, ..SourceOptions::new(&id, SourceKind::Live, &address) };
        let target = Target {
            address,
            settings_text: settings_text.clone(),
            dialect: args.dialect,
            motion: args.motion,
        };
        inputs.sources.push((options, Box::new(AirSimSource::new(target))));
    }
    args.dashboard.serve(config, inputs)
}

fn add_default_port(address: &str, default_port: u16) -> anyhow::Result<String> {
    if let Ok(host) = address.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
        return Ok(format!("[{host}]:{default_port}"));
    }
    match address.rsplit_once(':') {
        None => Ok(format!("{address}:{default_port}")),
        Some((host, port)) if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() => {
            Ok(address.to_owned())
        }
        Some(_) => bail!("{address} is not a simulator's address; write HOST or HOST:PORT"),
    }
}
