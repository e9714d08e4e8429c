//! The flags of every command that serves the dashboard.

use std::path::PathBuf;

use lidarscope_core::motion::Thresholds;
use lidarscope_core::scan::{ScanFrame, ScanLayout, ScanSettings};
use lidarscope_hub::Config;

use crate::app::{self, AppOptions, Inputs};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Dashboard", about = None, long_about = None)]
pub struct DashboardArgs {
    /// A TOML file of flags and of settings for each sensor
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Give a sensor another id, as in Drone1.Lidar1=front
    #[arg(long, value_name = "NAME=ID", value_parser = parse_assignment)]
    sensor_id: Vec<(String, String)>,
    /// Give a sensor another frame id, as in Drone1.Lidar1=laser
    #[arg(long, value_name = "NAME=FRAME", value_parser = parse_assignment)]
    frame_id: Vec<(String, String)>,
    #[command(flatten)]
    pub app: AppOptions,
    #[command(flatten)]
    scan: ScanSettings,
    #[command(flatten)]
    thresholds: Thresholds,
}

fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(_, value)| !value.is_empty()).ok_or("write NAME=NEW")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl DashboardArgs {
    /// `config` has the sensor tables of the config file.
    pub fn serve(&self, mut config: Config, inputs: Inputs) -> anyhow::Result<()> {
        ScanLayout::validate(&self.scan)?;
        (config.scan, config.thresholds) = (self.scan, self.thresholds.validate()?);
        for (name, id) in &self.sensor_id {
            config.sensors.entry(name.clone()).or_default().id = Some(id.clone());
        }
        for (name, frame_id) in &self.frame_id {
            config.sensors.entry(name.clone()).or_default().frame_id = Some(frame_id.clone());
        }
        // `--scan-frame` is for the lidars, and does not move a merged scan out of the vehicle's frame.
        for spec in &self.app.merge_scans {
            config.sensors.entry(spec.name.clone()).or_default().scan.get_or_insert_default().scan_frame =
                Some(ScanFrame::BaseLink);
        }
        app::run(&self.app, config, inputs)
    }
}
