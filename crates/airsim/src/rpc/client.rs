//! The connection and its calls.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Instant;

use serde::Serialize;

use super::deadline::DeadlineStream;
use super::error::RpcError;
use super::lidar::LidarData;
use super::limits::TIMEOUT;
use super::motion::{ImuData, Kinematics, StateCall, VehicleState};
use super::reader::Reader;
use crate::axes::Pose;
use crate::dialect::Dialect;
use crate::settings::LidarSettings;

/// Large enough to need few system calls, and small enough to stay in the CPU cache during decoding.
const BUFFER_BYTES: usize = 256 << 10;

/// A connection with at most one call in flight. Each sensor has its own, so sensors do not block each other.
pub struct Client<S = TcpStream> {
    stream: BufReader<DeadlineStream<S>>,
    request: Vec<u8>,
    next_id: u32,
}

impl Client {
    /// Tries each resolved address, IPv4 first because rpclib listens on nothing else. If all fail, returns the
    /// error of the first.
    pub fn connect(address: impl ToSocketAddrs) -> Result<Self, RpcError> {
        let mut addresses: Vec<_> = address.to_socket_addrs().map_err(RpcError::Io)?.collect();
        addresses.sort_by_key(SocketAddr::is_ipv6);
        let mut first_error = None;
        for address in addresses {
            match TcpStream::connect_timeout(&address, TIMEOUT) {
                Ok(stream) => {
                    stream.set_nodelay(true)?;
                    stream.set_read_timeout(Some(TIMEOUT))?;
                    stream.set_write_timeout(Some(TIMEOUT))?;
                    return Ok(Self::new(stream));
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(RpcError::Io(first_error.unwrap_or_else(|| ErrorKind::AddrNotAvailable.into())))
    }
}

const NO_ARGUMENTS: [u8; 0] = [];

impl<S: Read + Write> Client<S> {
    pub fn new(stream: S) -> Self {
        Self::with_clock(stream, Instant::now)
    }

    /// Like [`Self::new`], but measures the deadline of each reply with `clock`.
    pub fn with_clock(stream: S, clock: fn() -> Instant) -> Self {
        let stream = BufReader::with_capacity(BUFFER_BYTES, DeadlineStream::new(stream, clock));
        Self { stream, request: Vec::new(), next_id: 0 }
    }

    pub fn stream(&self) -> &S {
        self.stream.get_ref().get_ref()
    }

    pub fn get_server_version(&mut self) -> Result<u64, RpcError> {
        self.call("getServerVersion", NO_ARGUMENTS, |reader| reader.read_value())
    }

    pub fn get_settings_text(&mut self) -> Result<Vec<u8>, RpcError> {
        self.call("getSettingsString", NO_ARGUMENTS, |reader| reader.read_string_bytes())
    }

    pub fn list_vehicles(&mut self) -> Result<Vec<String>, RpcError> {
        self.call("listVehicles", NO_ARGUMENTS, |reader| reader.read_value())
    }

    pub fn is_paused(&mut self) -> Result<bool, RpcError> {
        self.call("simIsPaused", NO_ARGUMENTS, |reader| reader.read_value())
    }

    /// Returns the pose relative to the vehicle's spawn point. It has no timestamp, but every mode implements
    /// the call.
    pub fn get_vehicle_pose(&mut self, vehicle: &str) -> Result<Pose, RpcError> {
        self.call("simGetVehiclePose", [vehicle], |reader| reader.read_pose())
    }

    /// Returns the pose of an actor in the world frame, or NaN if there is no such actor.
    pub fn get_object_pose(&mut self, name: &str, dialect: Dialect) -> Result<Pose, RpcError> {
        const METHOD: &str = "simGetObjectPose";
        match dialect {
            // The second argument selects NED axes.
            Dialect::Cosys => self.call(METHOD, (name, true), |reader| reader.read_pose()),
            _ => self.call(METHOD, [name], |reader| reader.read_pose()),
        }
    }

    pub fn get_vehicle_state(&mut self, call: StateCall, vehicle: &str) -> Result<VehicleState, RpcError> {
        self.call(call.get_method(), [vehicle], |reader| VehicleState::read(call, reader))
    }

    pub fn get_ground_truth(&mut self, vehicle: &str) -> Result<Kinematics, RpcError> {
        self.call("simGetGroundTruthKinematics", [vehicle], Kinematics::read)
    }

    pub fn get_imu_data(&mut self, imu: &str, vehicle: &str) -> Result<ImuData, RpcError> {
        self.call("getImuData", [imu, vehicle], ImuData::read)
    }

    pub fn get_lidar_data(&mut self, lidar: &LidarSettings, vehicle: &str) -> Result<LidarData, RpcError> {
        let method = if lidar.is_gpu { "getGPULidarData" } else { "getLidarData" };
        self.call(method, [&lidar.name, vehicle], LidarData::read)
    }

    fn call<'a, T>(
        &'a mut self,
        method: &str,
        arguments: impl Serialize,
        read_result: impl FnOnce(&mut Reader<&'a mut BufReader<DeadlineStream<S>>>) -> Result<T, RpcError>,
    ) -> Result<T, RpcError> {
        let id = self.next_id;
        self.next_id = id.wrapping_add(1);
        self.request.clear();
        rmp_serde::encode::write(&mut self.request, &(0, id, method, arguments))
            .expect("encoding to a Vec cannot fail");
        self.stream.get_mut().write_all(&self.request)?;
        if self.stream.fill_buf()?.is_empty() {
            return Err(RpcError::Closed);
        }
        let mut reader = Reader::new(&mut self.stream);
        match reader.read_reply_header(id)? {
            None => read_result(&mut reader),
            Some(error) => reader.skip_value().and(Err(RpcError::Remote(error))),
        }
    }
}
