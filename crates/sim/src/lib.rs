//! The built-in simulator: Gazebo's worlds and surface physics behind AirSim's RPC.
//!
//! [`sdf`] loads a [`world`]. A [`Simulation`] adds [`physics`], vehicles and lidars to it, and has
//! neither a clock nor I/O: it is advanced by explicit steps and handles [`rpc`] requests. A [`Runner`]
//! drives it from the system clock and serves it on a TCP port.

mod axes;
pub mod builtin;
mod hull;
mod lidar;
mod msgpack;
pub mod physics;
pub mod rays;
pub mod rpc;
mod runner;
pub mod sdf;
mod simulation;
mod vehicle;
pub mod world;

pub use runner::Runner;
pub use simulation::{DEMO_SETTINGS, EditError, Setup, Simulation};
