//! Reads AirSim, Colosseum or Cosys-AirSim over its RPC.

mod casting_time;
mod lidar;
mod motion_reader;
mod poll_scheduler;
mod pose_buffer;
mod stop_signal;
mod supervisor;
mod vehicle;
mod worker;

pub use lidar::{LidarPoller, describe_lidar};
pub use pose_buffer::PoseBuffer;
pub use supervisor::{AirSimSource, ReadControl, Target};
pub use vehicle::MotionOptions;
pub use worker::Poller;
