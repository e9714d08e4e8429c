//! The errors of creating or editing a simulation.

use lidarscope_airsim::settings::SettingsError;

use crate::physics::PhysicsError;

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("there is no {kind} named {name:?}")]
    Unknown { kind: &'static str, name: String },
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Physics(#[from] PhysicsError),
    #[error(transparent)]
    Settings(#[from] SettingsError),
}
