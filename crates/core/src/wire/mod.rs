//! The viewer's protocol: postcard messages from the server, and JSON text messages from the client.

mod bitpack;
mod error;
mod packed;
mod packed_field;
mod predict;
mod ring_sort;
mod sensor_changes;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use error::WireError;
pub use packed::PackedCloud;
pub use packed_field::{AvailableFields, FieldRequest};
pub use sensor_changes::SensorChanges;

use crate::api::files::FilesStatus;
use crate::frames::{Body, Sensor, Transform, World};
use crate::info::SourceInfo;
use crate::lidar::LidarFrame;
use crate::lidar_geometry::LidarGeometry;
use crate::revolution::Slice;
use crate::sample::Sample;
use crate::scan::{Scan, ScanSettings, SweptAzimuths};
use crate::timeline::Entry;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ServerMessage {
    Sample(Box<Sample<WireFrame>>),
    State(Box<State>),
    /// The response to [`ClientMessage::Recall`]: each lidar's whole revolution, without quantisation.
    Recalled(Recalled),
}

impl ServerMessage {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("serialising a message to a Vec cannot fail")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, WireError> {
        Ok(postcard::from_bytes(bytes)?)
    }
}

/// The server's state apart from samples, sent a few times per second.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    /// The server's start time, by which a client detects a restart.
    pub started_unix_ms: f64,
    pub now_unix_ms: f64,
    /// In the order of the command line. An uploaded file comes last.
    pub sources: Vec<SourceInfo>,
    /// `None` if it has not changed since the previous state on the same connection.
    pub files: Option<FilesStatus>,
    /// Relative to the previous state on the same connection.
    pub sensor_changes: SensorChanges,
    /// One page of the timeline entries that were added or extended since the previous state.
    pub entries: Vec<Entry>,
    /// Entries with lower ids have been cleared.
    pub first_entry_id: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recalled {
    /// The arrival times of the oldest and the newest frame in the history.
    pub kept_unix_ms: Option<[f64; 2]>,
    /// A lidar is missing if the history has no frame of it from that time.
    pub samples: Vec<Sample<WireFrame>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClientMessage {
    /// Acknowledges that a sample of the sensor with this id has been decoded.
    Ack(String),
    /// Retains a snapshot of the frame history until [`Self::Release`], and requests its frames at `unix_ms`.
    Recall {
        unix_ms: f64,
    },
    Release,
    /// Requests exact revolutions of this lidar, starting with its latest, and of no other.
    Exact(Option<String>),
    /// Adds this field to the following clouds, in place of the previous one. The current revolutions are sent again.
    SelectField(Option<FieldRequest>),
}

/// The serialised form of a lidar frame.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WireFrame {
    pub newest: WireSlice,
    /// The revolution's other slices, oldest first. Empty unless `is_exact`, because the viewer already has them.
    pub older: Vec<WireSlice>,
    /// Whether the points are those that were binned, and not quantised.
    pub is_exact: bool,
    /// The sequence number of the revolution's oldest slice. Earlier slices are no longer part of it.
    pub first_in_revolution: u64,
    pub map_generation: u32,
    pub body_from_sensor: Option<Transform<Body, Sensor>>,
    pub azimuths: SweptAzimuths,
    pub settings: ScanSettings,
    pub geometry: LidarGeometry,
    pub scan: Scan,
    pub recorded_scan: Option<Arc<Scan>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WireSlice {
    /// The sequence number of the sample that first carried these points.
    pub sequence: u64,
    pub stamp_nanos: u64,
    pub world_from_sensor: Transform<World, Sensor>,
    pub cloud: PackedCloud,
}

impl WireSlice {
    fn new(slice: &Slice, is_exact: bool, field: Option<&FieldRequest>) -> Self {
        let Slice { sequence, stamp_nanos, world_from_sensor, ref cloud, .. } = *slice;
        let cloud =
            if is_exact { PackedCloud::exact(cloud, field) } else { PackedCloud::rounded(cloud, field) };
        Self { sequence, stamp_nanos, world_from_sensor, cloud }
    }

    pub fn unpack(&self) -> Result<Slice, WireError> {
        let Self { sequence, stamp_nanos, world_from_sensor, ref cloud } = *self;
        Ok(Slice {
            sequence,
            stamp_nanos,
            span_nanos: 0,
            world_from_sensor,
            cloud: Arc::new(cloud.unpack()?),
        })
    }
}

impl WireFrame {
    /// Encodes the newest slice, quantised.
    pub fn live(frame: &LidarFrame, field: Option<&FieldRequest>) -> Self {
        Self::new(frame, false, field)
    }

    /// Encodes the whole revolution, with exactly the points that were binned.
    pub fn exact(frame: &LidarFrame, field: Option<&FieldRequest>) -> Self {
        Self::new(frame, true, field)
    }

    fn new(frame: &LidarFrame, is_exact: bool, field: Option<&FieldRequest>) -> Self {
        let revolution = &frame.revolution;
        Self {
            newest: WireSlice::new(&revolution.newest, is_exact, field),
            older: revolution
                .older
                .iter()
                .filter(|_| is_exact)
                .map(|slice| WireSlice::new(slice, true, field))
                .collect(),
            is_exact,
            first_in_revolution: revolution.first_sequence(),
            map_generation: frame.map_generation,
            body_from_sensor: revolution.body_from_sensor,
            azimuths: revolution.azimuths.clone(),
            settings: frame.settings,
            geometry: frame.geometry,
            scan: frame.scan.clone(),
            recorded_scan: revolution.recorded_scan.clone(),
        }
    }
}
