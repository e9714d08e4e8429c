//! Converts clouds, with every field, to and from `PointCloud2` and `PointCloud` messages.

use std::borrow::Cow;
use std::collections::BTreeSet;

use glam::{DVec3, Vec3};
use lidarscope_core::cloud::{Cloud, ColourFields, Field, Scalar, write_padded_rows};

use super::msg::{ChannelFloat32, Header, Point32, PointCloud, PointCloud2, PointField};
use crate::columns::{self, Column};
use crate::error::{Error, Result, invalid};

/// PointField's datatypes, whose codes start at 1. Codes above 8 are those of PCL and of recent ROS 2: two 64-bit
/// integers and a boolean.
const DATATYPES: [Scalar; 11] = [
    Scalar::I8,
    Scalar::U8,
    Scalar::I16,
    Scalar::U16,
    Scalar::I32,
    Scalar::U32,
    Scalar::F32,
    Scalar::F64,
    Scalar::I64,
    Scalar::U64,
    Scalar::U8,
];

const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];

/// The number of source fields that may share a byte of a point, as members of a C union do.
const MAX_FIELD_OVERLAP: usize = 4;

impl PointField {
    fn get_scalar(&self) -> Option<Scalar> {
        DATATYPES.get(usize::from(self.datatype).checked_sub(1)?).copied()
    }
}

impl PointCloud2 {
    /// Aligns each field as a C struct would, because subscribers cast pointers into `data`.
    pub fn new(header: Header, cloud: &Cloud) -> Self {
        let values = cloud.list_fields();
        let axes = AXIS_NAMES.map(|name| (name, Scalar::F32));
        let (mut fields, mut end, mut alignment) = (Vec::new(), 0_u32, 1);
        for (name, scalar) in axes.into_iter().chain(values.iter().map(|field| (&*field.name, field.scalar)))
        {
            let index =
                DATATYPES.iter().position(|&known| known == scalar).expect("every scalar has a datatype");
            let size = scalar.size() as u32;
            let offset = end.next_multiple_of(size);
            fields.push(PointField { name: name.to_owned(), offset, datatype: index as u8 + 1, count: 1 });
            (end, alignment) = (offset + size, alignment.max(size));
        }
        let point_step = end.next_multiple_of(alignment);
        let offsets = Vec::from_iter(fields[axes.len()..].iter().map(|field| field.offset as usize));
        let data = write_padded_rows(&cloud.points_m, &values, &offsets, point_step as usize);
        Self {
            header,
            height: 1,
            width: cloud.len() as u32,
            point_step,
            fields,
            is_bigendian: false,
            row_step: data.len() as u32,
            data,
            is_dense: true,
        }
    }

    /// Returns the points without the misses, and the origin that they are relative to. The origin is zero
    /// except for a cloud in map coordinates.
    pub fn to_cloud(&self) -> Result<(Cloud, DVec3)> {
        let count = u64::from(self.width) * u64::from(self.height);
        if count == 0 {
            return Ok(Default::default());
        }
        let data = self.remove_row_padding();
        let required = count.saturating_mul(self.point_step.max(1).into());
        if (data.len() as u64) < required {
            return Err(Error::UnexpectedEnd { required, remaining: data.len() as u64 });
        }
        let points = columns::read(&data, &self.list_columns()?, count)?;
        Ok((points.cloud.without_misses(), points.origin_m))
    }

    /// Returns a column for each value of each field that has a known datatype and lies within the point.
    fn list_columns(&self) -> Result<Vec<Column>> {
        let (stride, big_endian, mut columns) = (self.point_step as usize, self.is_bigendian, Vec::new());
        let offsets = BTreeSet::from_iter(self.fields.iter().map(|field| field.offset as usize));
        for field in self.fields.iter().filter(|field| field.name != "_") {
            let start = field.offset as usize;
            let Some(scalar) = field.get_scalar().filter(|scalar| start + scalar.size() <= stride) else {
                continue;
            };
            // Some drivers set `count` to 0, or to the number of points.
            let end = offsets.range(start + 1..).next().map_or(stride, |&next| next.min(stride));
            let is_array = (1..=(end - start) / scalar.size()).contains(&(field.count as usize));
            let count =
                if is_array && !AXIS_NAMES.contains(&&*field.name) { field.count as usize } else { 1 };
            columns::check_field_count(columns.len() + count)?;
            let values = columns::name_values(&field.name, count).zip((start..).step_by(scalar.size()));
            columns.extend(values.map(|(name, offset)| Column { name, scalar, big_endian, offset, stride }));
        }
        let total_size: usize = columns.iter().map(|column| column.scalar.size()).sum();
        if total_size > MAX_FIELD_OVERLAP * stride {
            return Err(invalid!(
                "the fields overlap: their sizes total {total_size} bytes; point_step is {stride}"
            ));
        }
        Ok(columns)
    }

    fn remove_row_padding(&self) -> Cow<'_, [u8]> {
        let (row_bytes, row_step) = (self.width as usize * self.point_step as usize, self.row_step as usize);
        // Some drivers leave `row_step` at 0 or at the size of the whole cloud.
        if row_step <= row_bytes || row_step * self.height as usize > self.data.len() {
            return Cow::Borrowed(&self.data);
        }
        self.data.chunks_exact(row_step).map(|row| &row[..row_bytes]).collect::<Vec<_>>().concat().into()
    }
}

impl PointCloud {
    /// Converts every field to float32, the only type of a channel. A packed colour keeps its bits.
    pub fn new(header: Header, cloud: &Cloud) -> Self {
        let to_channel = |field: &Field| {
            let values = match ColourFields::find(std::slice::from_ref(field)) {
                Some(_) => bytemuck::pod_collect_to_vec(&field.bytes),
                None => field.map_values(|value| value as f32),
            };
            ChannelFloat32 { name: field.name.to_string(), values }
        };
        let points = cloud.points_m.iter().map(|&Vec3 { x, y, z }| Point32 { x, y, z });
        Self {
            header,
            points: points.collect(),
            channels: cloud.list_fields().iter().map(to_channel).collect(),
        }
    }

    pub fn to_cloud(&self) -> Result<Cloud> {
        columns::check_point_count(self.points.len() as u64)?;
        columns::check_field_count(self.channels.len())?;
        let points_m = self.points.iter().map(|&Point32 { x, y, z }| Vec3 { x, y, z });
        let fields = self
            .channels
            .iter()
            .map(|channel| Field::from_slice(&channel.name, &channel.values).into_owned());
        Ok(Cloud::from_fields(points_m.collect(), fields.collect()).without_misses())
    }
}
