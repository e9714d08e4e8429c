//! Implementations of [`lidarscope_hub::Output`], and what the ROS-based ones share.

pub mod foxglove;
pub mod map;
pub mod recorder;
pub mod ros1;
mod simulation_clock;
pub mod topic_bus;
