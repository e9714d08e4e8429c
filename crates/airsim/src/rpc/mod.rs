//! A read-only msgpack-RPC client.
//!
//! It exposes no call that changes the simulator's state. That excludes `simGetCollisionInfo`, which clears
//! the collision flag that the user's script may be polling.

mod arrays;
mod client;
mod deadline;
mod error;
mod lidar;
mod limits;
mod motion;
mod reader;

pub use client::Client;
pub use error::{RpcError, ignore_remote_error};
pub use lidar::{LidarData, MalformedCloud};
pub use limits::{MAX_NESTING, MAX_REPLY_BYTES, MIN_REPLY_BYTES_PER_S, TIMEOUT};
pub use motion::{ImuData, Kinematics, StateCall, VehicleState};
pub use reader::Reader;
