//! The `lidarscope` binary. Imports go one way: `cli`, `app`, `http`, then `sources` and `outputs`.

mod app;
pub mod cli;
mod http;
mod network;
mod outputs;
mod signals;
pub mod sources;
mod task;
mod terminal;
