//! The server side of AirSim's msgpack-RPC, with rpclib's error messages.

mod common;
mod flight;
mod request;
mod response;
mod structs;
mod support;

use std::time::Duration;

use lidarscope_airsim::Dialect;

use crate::msgpack::encode;
use crate::simulation::Simulation;
pub use request::{MAX_REQUEST_BYTES, Request, RequestError};
use response::CallOutput;
pub use response::{PendingReply, Reply, Response};

impl Simulation {
    /// Returns the delay of the reply to `request`. If the faults target one lidar, only its clouds are delayed.
    pub fn get_link_delay(&self, request: &Request) -> Duration {
        let is_delayed = self.faults().lidar.is_none()
            || (request.method == "getLidarData"
                && self.require_lidar(request).is_ok_and(|lidar| self.faults.is_targeted(&lidar.config)));
        if is_delayed { Duration::from_millis(self.faults().link_delay_ms.into()) } else { Duration::ZERO }
    }

    pub fn handle_request(&mut self, request: &Request) -> Response {
        let output = self.dispatch(request);
        let Some(id) = request.id else { return Response::NoReply };
        match output {
            Ok(CallOutput::Value(value)) => Response::Immediate(Reply::new(id, None, &value, None)),
            Ok(CallOutput::Slice(slice)) => Response::Immediate(Reply::new(id, None, &[], Some(slice))),
            Ok(CallOutput::Move(completed)) => {
                Response::Deferred(PendingReply { id, completed, returns_flag: true })
            }
            Ok(CallOutput::Wait(completed)) => {
                Response::Deferred(PendingReply { id, completed, returns_flag: false })
            }
            Err(error) => Response::Immediate(Reply::new(
                id,
                Some(request.format_error(error)),
                &encode(&(), Dialect::AirSim),
                None,
            )),
        }
    }
}
