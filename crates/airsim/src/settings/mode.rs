//! The `SimMode` key.

use super::error::SettingsError;
use super::section::Section;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SimMode {
    Multirotor,
    Car,
    SkidVehicle,
    ComputerVision,
    /// An unrecognised mode, which may be specific to a fork.
    Other,
}

impl SimMode {
    /// The VehicleType, and also the name, of the vehicle that spawns when the settings declare none.
    pub fn default_vehicle_type(self) -> &'static str {
        match self {
            Self::Car => "PhysXCar",
            Self::SkidVehicle => "CPHusky",
            Self::ComputerVision => "ComputerVision",
            Self::Multirotor | Self::Other => "SimpleFlight",
        }
    }
}

pub fn read_mode(root: &Section) -> Result<Option<SimMode>, SettingsError> {
    Ok(match root.get_string("SimMode")? {
        None | Some("") => None,
        Some("Multirotor") => Some(SimMode::Multirotor),
        Some("Car") => Some(SimMode::Car),
        Some("SkidVehicle") => Some(SimMode::SkidVehicle),
        Some("ComputerVision") => Some(SimMode::ComputerVision),
        Some(other) => {
            root.warn(format!(
                "AirSim rejects the SimMode {other:?}: it must be Multirotor, Car, ComputerVision and, in Cosys, \
                 SkidVehicle (case-sensitive); every vehicle is kept"
            ));
            Some(SimMode::Other)
        }
    })
}
