//! Encodes LidarData in each dialect. Points are appended to the encoded arrays with no intermediate cloud.

use glam::Vec3;
use lidarscope_airsim::{Dialect, axes};
use rmp::Marker;
use rmp::encode::{ByteBuf, write_array_len, write_map_len, write_sint, write_str};

use super::scene::Label;
use crate::msgpack::encode;

const COSYS_MISS: Label = Label { name: "out_of_range", segmentation_id: -1, intensity: 0.0 };

pub struct Encoder {
    dialect: Dialect,
    count: u32,
    points: Vec<u8>,
    /// Segmentation ids, or names for Cosys.
    labels: ByteBuf,
    intensities: Option<Vec<u8>>,
}

enum Field {
    Encoded(Vec<u8>),
    Array { count: u32, bytes: Vec<u8> },
}

impl Encoder {
    pub fn new(dialect: Dialect, with_intensity: bool) -> Self {
        Self {
            dialect,
            count: 0,
            points: Vec::new(),
            labels: ByteBuf::new(),
            intensities: with_intensity.then(Vec::new),
        }
    }

    pub fn reserve(&mut self, points: usize) {
        self.points.reserve(points * 15);
        self.labels.as_mut_vec().reserve(points * 2);
    }

    #[inline]
    pub fn push(&mut self, point_m: Vec3, label: &Label) {
        self.count += 1;
        self.points.extend_from_slice(point_m.to_array().map(encode_f32).as_flattened());
        // Writing to memory cannot fail.
        if self.dialect == Dialect::Cosys {
            let _ = write_str(&mut self.labels, label.name);
        } else {
            let _ = write_sint(&mut self.labels, label.segmentation_id.into());
        }
        if let Some(intensities) = &mut self.intensities {
            intensities.extend_from_slice(&encode_f32(label.intensity));
        }
    }

    pub fn push_or_miss(&mut self, hit: Option<(Vec3, &Label)>) {
        let (point_m, label) = hit.unwrap_or((Vec3::ZERO, &COSYS_MISS));
        self.push(point_m, label);
    }

    /// Returns the struct as consecutive chunks. The large arrays are moved in as chunks of their own, which
    /// avoids copying megabytes.
    pub fn finish(self, stamp_nanos: u64, pose: &axes::Pose) -> Vec<Vec<u8>> {
        let Self { dialect, count, .. } = self;
        let labels = Field::Array { count, bytes: self.labels.into_vec() };
        let mut fields = vec![
            ("time_stamp", Field::Encoded(encode(&stamp_nanos, dialect))),
            ("point_cloud", Field::Array { count: 3 * count, bytes: self.points }),
            ("pose", Field::Encoded(encode(pose, dialect))),
        ];
        match dialect {
            Dialect::Cosys => fields.insert(2, ("groundtruth", labels)),
            _ => fields.push(("segmentation", labels)),
        }
        fields.extend(self.intensities.map(|bytes| ("intensity", Field::Array { count, bytes })));

        let (mut chunks, mut header) = (Vec::new(), ByteBuf::new());
        let has_keys = dialect != Dialect::Colosseum;
        let _ = (if has_keys { write_map_len } else { write_array_len })(&mut header, fields.len() as u32);
        for (key, field) in fields {
            if has_keys {
                let _ = write_str(&mut header, key);
            }
            match field {
                Field::Encoded(bytes) => header.as_mut_vec().extend(bytes),
                Field::Array { count, bytes } => {
                    let _ = write_array_len(&mut header, count);
                    chunks.extend([std::mem::take(header.as_mut_vec()), bytes]);
                }
            }
        }
        chunks.push(header.into_vec());
        chunks
    }
}

#[inline(always)]
fn encode_f32(value: f32) -> [u8; 5] {
    let [a, b, c, d] = value.to_be_bytes();
    [Marker::F32.to_u8(), a, b, c, d]
}
