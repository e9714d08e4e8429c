//! A published sample with its encodings, each of which is computed once and shared by all consumers.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use glam::Vec3;
use lidarscope_core::description::SensorDescription;
use lidarscope_core::dropped::DroppedByCause;
use lidarscope_core::frames::{Sensor, Transform, World};
use lidarscope_core::header::Header;
use lidarscope_core::motion::{Imu, Odometry};
use lidarscope_core::sample::{Reading, Sample};
use lidarscope_core::scan::Scan;
use lidarscope_core::wire::{AvailableFields, FieldRequest, ServerMessage, WireFrame};
use parking_lot::Mutex;
use serde::Serialize;

use crate::source_state::SourceDescription;

/// Each holds a packed copy of the slice. If viewers select more fields than this, some are encoded repeatedly.
const MAX_FIELD_ENCODINGS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Binary,
    BinaryExact,
    Json,
    JsonWithPoints,
}

type SharedEncoding = Arc<OnceLock<Bytes>>;

#[derive(Debug)]
pub struct PublishedSample {
    pub sample: Arc<Sample>,
    /// The settings under which the sample was taken.
    pub sensor: Arc<SensorDescription>,
    pub source: Arc<SourceDescription>,
    /// Indexed by [`Encoding`].
    encoded: [OnceLock<Bytes>; 4],
    /// The binary encodings that include a further field, newest first.
    field_encodings: Mutex<VecDeque<(Encoding, FieldRequest, SharedEncoding)>>,
}

/// A message of the JSON stream, without `missed`, which differs between clients.
#[derive(Serialize)]
struct JsonSample<'a> {
    header: &'a Header,
    dropped: u64,
    dropped_by_cause: DroppedByCause,
    repeats: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'a str>,
    #[serde(flatten)]
    lidar: Option<JsonLidar<'a>>,
    #[serde(flatten)]
    odometry: Option<&'a Odometry>,
    #[serde(flatten)]
    imu: Option<&'a Imu>,
}

#[derive(Serialize)]
struct JsonLidar<'a> {
    pose: &'a Transform<World, Sensor>,
    scan: &'a Scan,
    #[serde(skip_serializing_if = "Option::is_none")]
    points: Option<&'a [f32]>,
}

impl PublishedSample {
    pub(crate) fn new(
        sample: Arc<Sample>,
        sensor: Arc<SensorDescription>,
        source: Arc<SourceDescription>,
    ) -> Self {
        Self { sample, sensor, source, encoded: Default::default(), field_encodings: Mutex::default() }
    }

    /// Returns the cached encoding, or computes it on the calling thread.
    pub fn encode(&self, encoding: Encoding) -> Bytes {
        let encode = || match encoding {
            Encoding::Binary | Encoding::BinaryExact => self.to_binary(encoding, None),
            Encoding::Json | Encoding::JsonWithPoints => self.to_json(encoding == Encoding::JsonWithPoints),
        };
        self.encoded[encoding as usize].get_or_init(|| encode().into()).clone()
    }

    /// Returns `None` if the result would require encoding a lidar frame, which an I/O thread must not do.
    pub fn try_encode(&self, encoding: Encoding) -> Option<Bytes> {
        let is_cheap = self.encoded[encoding as usize].get().is_some() || self.sample.lidar().is_none();
        is_cheap.then(|| self.encode(encoding))
    }

    /// Like [`Self::encode`], but includes `field` if the cloud has it. With a field, `encoding` must be binary.
    pub fn encode_with_field(&self, encoding: Encoding, field: Option<&FieldRequest>) -> Bytes {
        match self.find_field_encoding(encoding, field) {
            Some(encoded) => encoded.get_or_init(|| self.to_binary(encoding, field).into()).clone(),
            None => self.encode(encoding),
        }
    }

    /// Like [`Self::try_encode`], for [`Self::encode_with_field`].
    pub fn try_encode_with_field(&self, encoding: Encoding, field: Option<&FieldRequest>) -> Option<Bytes> {
        match self.find_field_encoding(encoding, field) {
            Some(encoded) => encoded.get().cloned(),
            None => self.try_encode(encoding),
        }
    }

    /// Returns the cache entry for `encoding` and `field`, or `None` if no slice of the sample has the field.
    fn find_field_encoding(
        &self,
        encoding: Encoding,
        field: Option<&FieldRequest>,
    ) -> Option<SharedEncoding> {
        let (field, mut slices) = (field?, self.sample.lidar()?.revolution.slices());
        slices.find(|slice| AvailableFields::from_cloud(&slice.cloud).contains(field))?;
        let mut encodings = self.field_encodings.lock();
        if let Some((.., encoded)) =
            encodings.iter().find(|cached| (cached.0, &cached.1) == (encoding, field))
        {
            return Some(Arc::clone(encoded));
        }
        let encoded = Arc::default();
        encodings.truncate(MAX_FIELD_ENCODINGS - 1);
        encodings.push_front((encoding, field.clone(), Arc::clone(&encoded)));
        Some(encoded)
    }

    fn to_binary(&self, encoding: Encoding, field: Option<&FieldRequest>) -> Vec<u8> {
        let to_wire = if encoding == Encoding::BinaryExact { WireFrame::exact } else { WireFrame::live };
        ServerMessage::Sample(Box::new(self.sample.map_lidar(|frame| to_wire(frame, field)))).encode()
    }

    fn to_json(&self, includes_points: bool) -> Vec<u8> {
        let Sample { header, dropped, repeats, cause, reading, .. } = &*self.sample;
        let (dropped, repeats, cause) = (*dropped, *repeats, cause.as_deref());
        let mut message = JsonSample {
            header,
            dropped,
            dropped_by_cause: self.sample.dropped_by_cause,
            repeats,
            cause,
            lidar: None,
            odometry: None,
            imu: None,
        };
        match reading {
            Reading::None => {}
            Reading::Lidar(frame) => {
                let slice = &frame.revolution.newest;
                let points =
                    includes_points.then(|| bytemuck::cast_slice::<Vec3, f32>(&slice.cloud.points_m));
                message.lidar = Some(JsonLidar { pose: &slice.world_from_sensor, scan: &frame.scan, points });
            }
            Reading::Odometry(odometry) => message.odometry = Some(odometry),
            Reading::Imu(imu) => message.imu = Some(imu),
        }
        serde_json::to_vec(&message).expect("all keys of a sample are strings")
    }
}
