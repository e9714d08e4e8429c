//! One named, typed value per point.

use std::borrow::Cow;

use bytemuck::{Pod, pod_read_unaligned};
use glam::{DMat3, DVec3};

use super::scalar::{Scalar, ScalarValue};
use crate::with_scalar_type;

const _: () = assert!(cfg!(target_endian = "little"), "fields cast between values and little-endian bytes");

/// The names of a surface normal's components in PCD and ROS, and in PLY.
const NORMAL_NAMES: [[&str; 3]; 2] = [["normal_x", "normal_y", "normal_z"], ["nx", "ny", "nz"]];

#[derive(Clone, Debug, PartialEq)]
pub struct Field<'a> {
    pub name: Cow<'a, str>,
    pub scalar: Scalar,
    /// The little-endian values, without padding.
    pub bytes: Cow<'a, [u8]>,
}

impl Field<'static> {
    pub fn from_values<T: ScalarValue>(name: impl Into<String>, values: impl IntoIterator<Item = T>) -> Self {
        Self {
            name: name.into().into(),
            scalar: T::SCALAR,
            bytes: T::collect_le_bytes(values.into_iter()).into(),
        }
    }

    /// Copies `count` little-endian values, of which value `i` starts at `rows[i * stride]`.
    ///
    /// Panics if `rows` ends before the last value does.
    pub fn from_rows(name: String, scalar: Scalar, rows: &[u8], stride: usize, count: usize) -> Self {
        let bytes = with_scalar_type!(scalar, T => {
            let read_value = |index: usize| -> [u8; size_of::<T>()] {
                pod_read_unaligned(&rows[index * stride..][..size_of::<T>()])
            };
            Vec::from_fn(count, read_value).into_flattened()
        });
        Self { name: name.into(), scalar, bytes: bytes.into() }
    }
}

impl<'a> Field<'a> {
    pub fn from_slice<T: ScalarValue>(name: &'a str, values: &'a [T]) -> Self {
        Self { name: name.into(), scalar: T::SCALAR, bytes: Cow::Borrowed(bytemuck::cast_slice(values)) }
    }

    pub fn with_name(self, name: impl Into<Cow<'a, str>>) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn into_owned(self) -> Field<'static> {
        let Self { name, scalar, bytes } = self;
        Field { name: name.into_owned().into(), scalar, bytes: bytes.into_owned().into() }
    }

    pub fn to_borrowed(&self) -> Field<'_> {
        Field { name: Cow::Borrowed(&self.name), scalar: self.scalar, bytes: Cow::Borrowed(&self.bytes) }
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / self.scalar.size()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Converts values that were copied from a big-endian source.
    pub fn swap_bytes(&mut self) {
        self.bytes.to_mut().chunks_exact_mut(self.scalar.size()).for_each(<[u8]>::reverse);
    }

    /// Reinterprets the value at `index` as `T`, which must have the size of `scalar`.
    pub fn get_value<T: Pod>(&self, index: usize) -> T {
        pod_read_unaligned(&self.bytes[index * size_of::<T>()..][..size_of::<T>()])
    }

    pub fn get_f64(&self, index: usize) -> f64 {
        with_scalar_type!(self.scalar, T => self.get_value::<T>(index).to_f64())
    }

    /// Formats the value at `index` with the fewest digits that parse back to it.
    pub fn format_value(&self, index: usize) -> String {
        with_scalar_type!(self.scalar, T => self.get_value::<T>(index).to_string())
    }

    pub fn map_values<U>(&self, convert: impl Fn(f64) -> U) -> Vec<U> {
        with_scalar_type!(self.scalar, T => {
            let values = self.bytes.as_chunks::<{ size_of::<T>() }>().0.iter();
            values.map(|&value| convert(T::from_le_bytes(value).to_f64())).collect()
        })
    }

    /// Copies the values at `indices`, in that order.
    pub fn select(&self, indices: &[u32]) -> Field<'static> {
        let bytes = with_scalar_type!(self.scalar, T => {
            select_values(self.bytes.as_chunks::<{ size_of::<T>() }>().0, indices).into_flattened()
        });
        Field { name: self.name.to_string().into(), scalar: self.scalar, bytes: bytes.into() }
    }
}

/// Empty `values`, which stand for an absent field, give an empty result.
pub(super) fn select_values<T: Copy>(values: &[T], indices: &[u32]) -> Vec<T> {
    if values.is_empty() { Vec::new() } else { indices.iter().map(|&index| values[index as usize]).collect() }
}

/// Rotates the surface normals among `fields`. Call it whenever their points are rotated.
pub fn rotate_normals(fields: &mut [Field], rotation: DMat3) {
    if rotation == DMat3::IDENTITY {
        return;
    }
    for names in NORMAL_NAMES {
        let find_index =
            |name| fields.iter().position(|field| field.name == name && field.scalar.get_letter() == 'f');
        let [Some(x), Some(y), Some(z)] = names.map(find_index) else { continue };
        let normals = Vec::from_fn(fields[x].len(), |index| {
            rotation * DVec3::from([x, y, z].map(|component| fields[component].get_f64(index)))
        });
        for (axis, component) in [x, y, z].into_iter().enumerate() {
            fields[component].bytes = with_scalar_type!(fields[component].scalar, T => {
                T::collect_le_bytes(normals.iter().map(|normal| T::from_f64(normal[axis]))).into()
            });
        }
    }
}

/// Writes one little-endian row per point, without padding: its position, then its value of each field.
pub fn write_rows<P: Pod>(positions: &[P], fields: &[Field]) -> Vec<u8> {
    let mut stride = size_of::<P>();
    let offsets = Vec::from_iter(fields.iter().map(|field| {
        stride += field.scalar.size();
        stride - field.scalar.size()
    }));
    write_padded_rows(positions, fields, &offsets, stride)
}

/// Like [`write_rows`], but a row has `stride` bytes, and `offsets` has each field's position within it.
pub fn write_padded_rows<P: Pod>(
    positions: &[P],
    fields: &[Field],
    offsets: &[usize],
    stride: usize,
) -> Vec<u8> {
    /// Rows are filled in blocks that stay in the CPU cache while each field is written.
    const BLOCK_ROWS: usize = 512;
    let mut rows = vec![0; stride * positions.len()];
    for (block, start) in rows.chunks_mut(stride * BLOCK_ROWS).zip((0..).step_by(BLOCK_ROWS)) {
        write_column(block, stride, 0, &positions[start..]);
        for (field, &offset) in fields.iter().zip(offsets) {
            with_scalar_type!(field.scalar, T => {
                write_column(block, stride, offset, &field.bytes.as_chunks::<{ size_of::<T>() }>().0[start..])
            });
        }
    }
    rows
}

fn write_column<T: Pod>(rows: &mut [u8], stride: usize, offset: usize, values: &[T]) {
    for (row, value) in rows.chunks_exact_mut(stride).zip(values) {
        row[offset..][..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(value));
    }
}
