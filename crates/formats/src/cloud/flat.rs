//! Reads a flat sequence of numbers, whose row length is not stored: a `.bin` file or a one-dimensional array.

use lidarscope_core::cloud::Field;

use super::file::CloudFile;
use super::inference::{MIN_BEAM_COUNT, has_negative_values, make_default_names};
use super::layout::{Layout, unknown_layout};
use super::row_length::{RowLength, estimate_row_length};
use super::schema::Schema;
use crate::columns::{Column, Scalar};
use crate::error::Result;

const KITTI: &[&str] = &["x", "y", "z", "intensity"];
const NUSCENES: &[&str] = &["x", "y", "z", "intensity", "ring"];
const AIRSIM: &[&str] = &["x", "y", "z"];

/// Divisible by every common row length, so that the page can show complete rows.
const PREVIEW_VALUE_COUNT: usize = 60;

pub(super) struct FlatValues<'a> {
    pub bytes: &'a [u8],
    pub scalar: Scalar,
    pub big_endian: bool,
    /// The number of values that the file should have. `bytes` has fewer if it is truncated.
    pub claimed_count: u64,
}

pub(super) fn parse_bin(bytes: &[u8], layout: &Layout) -> Result<CloudFile> {
    let scalar = if is_f64(bytes) { Scalar::F64 } else { Scalar::F32 };
    let claimed_count = bytes.len().div_ceil(scalar.size()) as u64;
    let values = FlatValues { bytes, scalar, big_endian: false, claimed_count };
    // With the wrong row length, the last column would contain coordinates, which are neither integers nor all
    // positive.
    let is_ring = |value: f64| (0.0..256.0).contains(&value) && value.fract() == 0.0;
    let fits_nuscenes = values.iterate_last_column(NUSCENES.len()).all(is_ring);
    let fits_kitti = !values.iterate_last_column(KITTI.len()).any(|intensity| intensity < 0.0);
    values.parse(&[fits_nuscenes.then_some(NUSCENES), fits_kitti.then_some(KITTI)], layout)
}

pub(super) fn parse_array(values: &FlatValues, layout: &Layout) -> Result<CloudFile> {
    let has_signs = has_negative_values(values.iterate_last_column(1));
    values.parse(&[(has_signs || values.count() < MIN_BEAM_COUNT).then_some(AIRSIM)], layout)
}

/// Whether `bytes` are float64, as NumPy writes by default. Read as float32, their low halves are all zero or have
/// arbitrary exponents.
fn is_f64(bytes: &[u8]) -> bool {
    let (pairs, remainder) = bytes.as_chunks::<8>();
    let pairs = &pairs[..pairs.len().min(1000)];
    let is_plausible =
        |value: f64| value == 0.0 || !value.is_finite() || (1e-18..1e19).contains(&value.abs());
    let iterate_low_halves =
        || pairs.iter().map(|&[a, b, c, d, ..]| f64::from(f32::from_le_bytes([a, b, c, d])));
    let implausible_count = iterate_low_halves().filter(|&value| !is_plausible(value)).count();
    remainder.is_empty()
        && pairs.iter().all(|&pair| is_plausible(f64::from_le_bytes(pair)))
        && (8 * implausible_count > pairs.len() || iterate_low_halves().all(|value| value == 0.0))
}

impl FlatValues<'_> {
    fn count(&self) -> usize {
        (self.bytes.len() / self.scalar.size()).min(self.claimed_count.try_into().unwrap_or(usize::MAX))
    }

    fn make_column(&self, name: String, index: usize, row_length: usize) -> Column {
        let (scalar, big_endian, size) = (self.scalar, self.big_endian, self.scalar.size());
        Column { name, scalar, big_endian, offset: index * size, stride: row_length * size }
    }

    fn get_value(&self, index: usize) -> f64 {
        self.make_column(String::new(), 0, 1).get_f64(self.bytes, index)
    }

    fn iterate_last_column(&self, row_length: usize) -> impl Iterator<Item = f64> {
        let column = self.make_column(String::new(), row_length - 1, row_length);
        (0..self.count() / row_length).map(move |index| column.get_f64(self.bytes, index))
    }

    fn has_complete_rows(&self, row_length: usize) -> bool {
        self.claimed_count.is_multiple_of(row_length as u64)
    }

    /// `conventions` are the format's usual layouts that the values do not contradict, in order of precedence.
    fn parse(&self, conventions: &[Option<&[&str]>], layout: &Layout) -> Result<CloudFile> {
        self.read_rows(conventions, layout).map_err(|error| {
            let count = self.count().min(PREVIEW_VALUE_COUNT);
            let values: Field = self.make_column(String::new(), 0, 1).read(self.bytes, count);
            let cells = Vec::from_fn(count, |index| values.format_value(index));
            error.with_preview(cells.chunks(12).map(<[String]>::to_vec), true)
        })
    }

    fn read_rows(&self, conventions: &[Option<&[&str]>], layout: &Layout) -> Result<CloudFile> {
        let estimate = estimate_row_length(self.count(), |index| self.get_value(index));
        let (names, warning) = match layout.columns.len() {
            0 => self.infer_names(conventions, estimate)?,
            name_count => {
                let mismatch = estimate.filter(|estimate| !name_count.is_multiple_of(estimate.shortest));
                let format_warning = |RowLength { best, .. }| {
                    format!(
                        "the values repeat in rows of {best}, but names are given for {name_count} columns"
                    )
                };
                (vec![String::new(); name_count], mismatch.map(format_warning))
            }
        };
        let schema = Schema::from_inferred_names(&names, layout)?;
        let columns = schema.names.iter().enumerate();
        let columns =
            Vec::from_iter(columns.map(|(index, name)| self.make_column(name.clone(), index, names.len())));
        let bytes = &self.bytes[..self.count() * self.scalar.size()];
        let mut file = CloudFile::from_columns(
            bytes,
            &columns,
            self.claimed_count.div_ceil(names.len() as u64),
            &schema,
        )?;
        file.warnings.extend(warning);
        Ok(file)
    }

    /// Returns the names, and a warning if they follow no convention.
    fn infer_names(
        &self,
        conventions: &[Option<&[&str]>],
        estimate: Option<RowLength>,
    ) -> Result<(Vec<String>, Option<String>)> {
        let fits = |names: &&&[&str]| match estimate {
            Some(estimate) => estimate.shortest == names.len(),
            None => self.has_complete_rows(names.len()),
        };
        if let Some(names) = conventions.iter().flatten().find(fits) {
            return Ok((names.iter().map(|&name| name.to_owned()).collect(), None));
        }
        match estimate {
            Some(RowLength { best, shortest })
                if best == shortest && best >= 3 && self.has_complete_rows(best) =>
            {
                let warning = format!(
                    "the values are read as rows of {best} that start with x, y and z; see --columns"
                );
                Ok((make_default_names(best), Some(warning)))
            }
            _ => Err(unknown_layout!(
                "the {} values do not show how many of them make one point",
                self.count()
            )),
        }
    }
}
