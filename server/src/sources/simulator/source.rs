//! A running simulator, and the source that reads it.

use lidarscope_airsim::Dialect;
use lidarscope_core::api::MergePatch;
use lidarscope_sim::{EditError, Runner, Simulation};
use parking_lot::Mutex;

use super::worlds::WorldCatalog;
use crate::sources::airsim::{AirSimSource, MotionOptions, ReadControl, Target};

pub struct Simulator {
    pub runner: Runner,
    pub worlds: WorldCatalog,
    /// The name of the current entry of `worlds`.
    pub world_name: Mutex<String>,
    read_control: ReadControl,
}

impl Simulator {
    pub const SOURCE_ID: &str = "simulator";

    pub fn with_source(
        runner: Runner,
        worlds: WorldCatalog,
        dialect: Dialect,
        motion: MotionOptions,
    ) -> (Self, AirSimSource) {
        let address = runner.address().to_string();
        let source =
            AirSimSource::new(Target { address, settings_text: None, dialect: Some(dialect), motion });
        let world_name = Mutex::new(worlds.initial_name.clone());
        (Self { runner, worlds, world_name, read_control: source.get_read_control() }, source)
    }

    pub fn edit_lidar(&self, vehicle: &str, lidar: &str, keys: &MergePatch) -> Result<(), EditError> {
        self.edit_settings(|simulation| simulation.edit_lidar(vehicle, lidar, keys))
    }

    pub fn edit_settings(
        &self,
        edit: impl FnOnce(&mut Simulation) -> Result<(), EditError>,
    ) -> Result<(), EditError> {
        self.read_control.suspend_reads(|| edit(&mut self.runner.simulation()))
    }
}
