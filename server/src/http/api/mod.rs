//! The routes under `/api`, with one file for each resource.

mod exports;
mod files;
mod json_body;
mod recording;
mod report;
mod sample_selector;
mod sensors;
mod simulator;
mod sources;

use std::sync::Arc;

pub use json_body::MAX_JSON_BODY_BYTES;

use super::state::Routes;
use crate::sources::simulator::Simulator;

pub fn build_routes(simulator: Option<&Arc<Simulator>>) -> Routes {
    sources::build_routes()
        .merge(sensors::build_routes())
        .merge(exports::build_routes())
        .merge(report::build_routes())
        .merge(files::build_routes())
        .merge(recording::build_routes())
        .merge(simulator.map_or_default(simulator::build_routes))
}
