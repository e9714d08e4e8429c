//! The limits on a settings file, and the errors of parsing one.

/// Files with dozens of vehicles and cameras stay under a tenth of this.
pub const MAX_SETTINGS_BYTES: usize = 2 << 20;

/// The maximum nesting depth of objects and arrays. Real files stay under 10.
pub const MAX_SETTINGS_DEPTH: usize = 128;

/// Each sensor needs a connection and a thread. Large swarms have a few dozen sensors.
pub const MAX_SENSORS: usize = 256;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SettingsError {
    #[error("the settings have {0} bytes; the limit is {MAX_SETTINGS_BYTES}")]
    TooLarge(usize),
    #[error("the settings nest deeper than the limit of {MAX_SETTINGS_DEPTH} levels")]
    TooDeep,
    #[error("the text is not JSON: {0}")]
    Syntax(String),
    #[error("{path} is {found}, but must be {expected}")]
    Value { path: String, found: String, expected: String },
    #[error("the settings exceed the limit of {MAX_SENSORS} vehicles and lidars")]
    TooManySensors,
}
