//! The `--config` file: a default for any flag, and a table of settings for each sensor.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches};
use lidarscope_core::motion::Thresholds;
use lidarscope_core::scan::{ScanLayout, ScanSettings};
use lidarscope_hub::Config;

use super::input_files::read_small_file;

const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// The only table of the file. Every other key is a flag.
const SENSORS_KEY: &str = "sensors";

/// Parses the command line, with the keys of its `--config` file as defaults. Also returns the file's sensor tables.
pub fn parse_arguments(command: Command) -> anyhow::Result<(ArgMatches, Config)> {
    let matches = command.clone().get_matches();
    let explicit = matches.subcommand().map_or(&matches, |(_, explicit)| explicit);
    let Ok(Some(path)) = explicit.try_get_one::<PathBuf>("config") else {
        return Ok((matches, Config::default()));
    };
    let explicit_scan = ScanSettings::from_arg_matches(explicit)?;
    parse_with_file(command, matches.subcommand_name(), path, explicit_scan)
        .with_context(|| path.display().to_string())
}

fn parse_with_file(
    mut command: Command,
    subcommand_name: Option<&str>,
    path: &Path,
    explicit_scan: ScanSettings,
) -> anyhow::Result<(ArgMatches, Config)> {
    let text = encoding_rs::UTF_8.decode(&read_small_file(path, MAX_CONFIG_BYTES)?).0.into_owned();
    for (key, value) in
        toml::from_str::<toml::Table>(&text)?.into_iter().filter(|(key, _)| key != SENSORS_KEY)
    {
        let long = key.replace('_', "-");
        let find_flag =
            |command: &Command| command.get_arguments().find(|flag| flag.get_long() == Some(&long)).cloned();
        let Some(flag) =
            find_flag(subcommand_name.and_then(|name| command.find_subcommand(name)).unwrap_or(&command))
        else {
            // One file can serve several commands.
            let is_known = command.get_subcommands().any(|other| find_flag(other).is_some());
            ensure!(is_known, "{key} is not a flag of lidarscope; see --help");
            continue;
        };
        let values = to_default_values(&flag, value).with_context(|| key.clone())?;
        let set_default =
            |command: Command| command.mut_arg(flag.get_id(), |flag| flag.default_values(values));
        command = match subcommand_name {
            Some(name) => command.mut_subcommand(name, set_default),
            None => set_default(command),
        };
    }
    let matches = command.try_get_matches().map_err(|error| {
        anyhow::anyhow!(
            "{}",
            error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ")
        )
    })?;

    let mut config: Config = toml::from_str(&text)?;
    for (name, sensor) in &mut config.sensors {
        let context = || format!("sensor {name}");
        sensor.scan.as_ref().map(ScanLayout::validate).transpose().with_context(context)?;
        sensor.thresholds.map(Thresholds::validate).transpose().with_context(context)?;
        // A flag on the command line takes precedence over a sensor's table, and that over a key at the top.
        sensor.scan = sensor.scan.map(|scan| explicit_scan.or(scan));
    }
    Ok((matches, config))
}

fn to_default_values(flag: &Arg, value: toml::Value) -> anyhow::Result<Vec<String>> {
    let is_switch = matches!(flag.get_action(), ArgAction::SetTrue);
    let is_value_optional = flag.get_num_args().is_some_and(|range| range.min_values() == 0);
    let values = match value {
        toml::Value::Boolean(false) => {
            flag.get_default_values().iter().map(|value| value.display().to_string()).collect()
        }
        toml::Value::Boolean(true) if is_switch => vec![true.to_string()],
        toml::Value::Boolean(true) if is_value_optional => vec![String::new()],
        toml::Value::Boolean(true) => bail!("this flag takes a value, not true"),
        toml::Value::Table(_) => bail!("this is a flag, so it takes a value and not a table"),
        _ if is_switch => bail!("this flag takes true or false"),
        toml::Value::String(text) => vec![text],
        toml::Value::Array(items) => items
            .into_iter()
            .map(|item| to_default_values(flag, item))
            .collect::<Result<Vec<_>, _>>()?
            .concat(),
        number => vec![number.to_string()],
    };
    ensure!(values.len() <= 1 || matches!(flag.get_action(), ArgAction::Append), "this flag takes one value");
    Ok(values)
}
