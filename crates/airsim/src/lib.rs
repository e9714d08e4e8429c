//! settings.json and the RPC client for AirSim and its forks. Only this crate defines z-down coordinate frames.

pub mod axes;
mod dialect;
pub mod discovery;
pub mod imu_noise;
pub mod rpc;
pub mod settings;
pub mod spawned_vehicles;

pub use dialect::Dialect;
pub use settings::DEFAULT_PORT;
