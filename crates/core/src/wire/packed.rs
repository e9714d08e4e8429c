//! The compressed form of a cloud.

use std::borrow::Cow;

use glam::Vec3;
use serde::{Deserialize, Serialize};

use super::bitpack::{BLOCK_LEN, read_deltas, write_deltas};
use super::error::WireError;
use super::packed_field::{AvailableFields, FieldRequest, PackedField};
use super::predict;
use super::ring_sort::Rings;
use crate::cloud::{Cloud, MAX_POINTS};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackedCloud {
    count: u32,
    misses: u64,
    points: Points,
    intensity: Intensity,
    #[serde(with = "serde_bytes")]
    segmentation: Vec<u8>,
    pub available_fields: AvailableFields,
    /// Only the field that the viewer requested.
    field: Option<PackedField>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Points {
    Quantized(#[serde(with = "serde_bytes")] Vec<u8>),
    Floats(#[serde(with = "serde_bytes")] Vec<u8>),
}

impl Points {
    fn from_floats(cloud: &Cloud) -> Self {
        Self::Floats(bytemuck::cast_slice(&cloud.points_m).to_vec())
    }
}

/// Always lossless. Most sensors report integers, whose deltas are far smaller than those of their float
/// bits.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Intensity {
    Integers(#[serde(with = "serde_bytes")] Vec<u8>),
    FloatBits(#[serde(with = "serde_bytes")] Vec<u8>),
}

impl PackedCloud {
    /// Quantises the points to within 0.5 mm on each axis. Their order may change.
    pub fn rounded(cloud: &Cloud, request: Option<&FieldRequest>) -> Self {
        let rings = Rings::from_points(&cloud.points_m);
        let sorted = rings.as_ref().map_or(Cow::Borrowed(cloud), |rings| {
            Cow::Owned(Cloud {
                points_m: rings.sort_values(&cloud.points_m),
                intensity: rings.sort_values(&cloud.intensity),
                segmentation: rings.sort_values(&cloud.segmentation),
                misses: cloud.misses,
                ..Cloud::default()
            })
        });
        let points =
            predict::encode(&sorted.points_m).map_or_else(|| Points::from_floats(&sorted), Points::Quantized);
        let field = request.and_then(|request| PackedField::new(cloud, request, rings.as_ref()));
        Self::new(&sorted, points, AvailableFields::from_cloud(cloud), field)
    }

    pub fn exact(cloud: &Cloud, request: Option<&FieldRequest>) -> Self {
        let field = request.and_then(|request| PackedField::new(cloud, request, None));
        Self::new(cloud, Points::from_floats(cloud), AvailableFields::from_cloud(cloud), field)
    }

    fn new(
        cloud: &Cloud,
        points: Points,
        available_fields: AvailableFields,
        field: Option<PackedField>,
    ) -> Self {
        let integers: Vec<i32> = cloud.intensity.iter().map(|&intensity| intensity as i32).collect();
        let intensity = if integers
            .iter()
            .zip(&cloud.intensity)
            .all(|(&integer, &intensity)| integer as f32 == intensity)
        {
            Intensity::Integers(write_deltas(&integers))
        } else {
            Intensity::FloatBits(write_deltas(bytemuck::cast_slice(&cloud.intensity)))
        };
        let segmentation = write_deltas(&cloud.segmentation);
        Self {
            count: cloud.len() as u32,
            misses: cloud.misses,
            points,
            intensity,
            segmentation,
            available_fields,
            field,
        }
    }

    pub fn unpack(&self) -> Result<Cloud, WireError> {
        let count = self.count as usize;
        if count > MAX_POINTS {
            return Err(WireError::Points("the point count exceeds the limit of a cloud"));
        }
        let points_m = match &self.points {
            Points::Quantized(bytes) if count <= bytes.len().saturating_mul(BLOCK_LEN) => {
                predict::decode(bytes, count)?
            }
            Points::Floats(bytes) if bytes.len() == count * size_of::<Vec3>() => {
                bytemuck::pod_collect_to_vec(bytes)
            }
            _ => return Err(WireError::Points("the point count does not match the data length")),
        };
        let intensity = match &self.intensity {
            Intensity::Integers(bytes) => {
                read_deltas(bytes, count)?.into_iter().map(|integer| integer as f32).collect()
            }
            Intensity::FloatBits(bytes) => bytemuck::cast_vec(read_deltas(bytes, count)?),
        };
        Ok(Cloud {
            points_m,
            intensity,
            segmentation: read_deltas(&self.segmentation, count)?,
            fields: Vec::from_iter(self.field.as_ref().map(|field| field.unpack(count)).transpose()?),
            misses: self.misses,
            ..Cloud::default()
        })
    }
}
