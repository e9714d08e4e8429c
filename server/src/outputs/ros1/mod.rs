//! A ROS 1 node that only publishes. It registers with the [`master`], serves the [`slave_api`], and streams the
//! topics of its [`output`] over [`tcpros`].
//!
//! roslibrust and rosrust both listen on every interface, and the first needs OpenSSL. A publisher is small enough to
//! be built here, on `dxr` for XML-RPC and on the dashboard's own HTTP libraries.

mod address;
mod master;
mod node;
mod options;
mod output;
mod registration;
mod slave_api;
mod tcpros;
mod wall_time;

pub use options::Ros1Options;
pub use registration::start_node;
