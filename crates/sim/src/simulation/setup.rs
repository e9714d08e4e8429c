//! The parameters of a new simulation.

use lidarscope_airsim::settings::Settings;

use crate::world::{Tour, World};

/// The default settings: one multirotor with one lidar.
pub const DEMO_SETTINGS: &str = include_str!("demo.json");

pub struct Setup {
    pub settings: Settings,
    pub world: World,
    /// A circular path that the first multirotor flies autonomously.
    pub tour: Option<Tour>,
    /// The clock's initial value. AirSim uses Unix time.
    pub start_nanos: u64,
    /// Makes the noise, the lidars' schedules and the faults depend only on this and on the time since the last reset.
    pub seed: Option<u64>,
    /// Raises AirSim's cap of 100,000 rays a slice to `MAX_RAYS`.
    pub raises_ray_cap: bool,
    /// Records the stamp of every slice, for `Simulation::get_produced_stamps`.
    pub records_stamps: bool,
}

impl Setup {
    pub fn new(settings: Settings, world: World) -> Self {
        Self {
            settings,
            world,
            tour: None,
            start_nanos: 0,
            seed: None,
            raises_ray_cap: false,
            records_stamps: false,
        }
    }
}
