//! The Point Cloud Library's format: ascii, binary and binary_compressed.

use std::collections::HashMap;
use std::io::Read;
use std::str::FromStr;

use super::file::{CloudFile, MAX_FILE_BYTES};
use super::header_and_body::HeaderAndBody;
use super::layout::Layout;
use super::schema::Schema;
use crate::columns::{self, Column, Scalar};
use crate::error::{Error, Result, invalid};

/// PCL starts a file with a comment, and pypcd4 with the version.
pub(super) fn has_pcd_signature(start: &[u8]) -> bool {
    start.starts_with(b"# .PCD") || start.starts_with(b"VERSION 0.7")
}

pub(super) fn is_uncompressed_binary(start: &[u8]) -> bool {
    let is_binary = |file: HeaderAndBody| Header::new(&file.header).get_values("DATA") == ["binary"];
    has_pcd_signature(start) && HeaderAndBody::split(start, "DATA").is_ok_and(is_binary)
}

pub(super) fn parse(bytes: &[u8], rest: &mut dyn Read, layout: &Layout) -> Result<CloudFile> {
    let file = HeaderAndBody::split(bytes, "DATA")?;
    let header = Header::new(&file.header);
    let fields = header.parse_fields()?;
    let point_count = header.parse_point_count()?;
    let mut cloud = match header.get_values("DATA").concat().to_ascii_lowercase().as_str() {
        "ascii" => {
            // Unlike in binary data, each value of a padding field needs a column.
            let name_values = |(name, scalar, count): &(String, Scalar, usize)| {
                let names = Vec::from_iter(columns::name_values(name, *count));
                names.into_iter().cycle().take(*count).zip(std::iter::repeat(*scalar))
            };
            file.parse_ascii_body(
                fields.iter().flat_map(name_values).collect(),
                0,
                point_count,
                layout,
                |_| {},
            )?
        }
        "binary" => parse_binary(file.body.chain(rest), fields, point_count, layout)?,
        "binary_compressed" => parse_compressed(file.body, fields, point_count, layout)?,
        other => return Err(invalid!("DATA is `{other}`; expected ascii, binary or binary_compressed")),
    };
    if header
        .parse_numbers::<f64>("VIEWPOINT")?
        .iter()
        .zip([0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0])
        .any(|(a, b)| *a != b)
    {
        cloud.warnings.push("VIEWPOINT is not applied: the points are taken as they are stored".to_owned());
    }
    Ok(cloud)
}

struct Header<'a>(HashMap<String, Vec<&'a str>>);

impl<'a> Header<'a> {
    /// PCL's longest descriptor has 1980 values.
    const MAX_VALUES_PER_POINT: usize = 1 << 16;

    fn new(text: &'a str) -> Self {
        let entry = |line: &'a str| {
            let mut words = line.split_whitespace();
            Some((words.next()?.to_ascii_uppercase(), words.collect()))
        };
        Self(text.lines().filter_map(entry).collect())
    }

    fn get_values(&self, key: &str) -> &[&'a str] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    fn parse_numbers<T: FromStr>(&self, key: &str) -> Result<Vec<T>> {
        let number = |word: &&str| {
            word.parse().map_err(|_| invalid!("{key} contains `{word}`, which is not a valid number"))
        };
        self.get_values(key).iter().map(number).collect()
    }

    fn parse_fields(&self) -> Result<Vec<(String, Scalar, usize)>> {
        // Before version 0.6, FIELDS was COLUMNS, and every field was one float32.
        let names = self.get_values(if self.0.contains_key("FIELDS") { "FIELDS" } else { "COLUMNS" });
        let letters = self.0.get("TYPE").cloned().unwrap_or_else(|| vec!["F"; names.len()]);
        let mut sizes = self.parse_numbers("SIZE")?;
        if sizes.is_empty() {
            sizes = vec![4; names.len()];
        }
        let mut counts: Vec<usize> =
            self.parse_numbers::<u16>("COUNT")?.into_iter().map(usize::from).collect();
        if counts.is_empty() {
            counts = vec![1; names.len()];
        }
        for (key, length) in [("SIZE", sizes.len()), ("TYPE", letters.len()), ("COUNT", counts.len())] {
            if length != names.len() {
                return Err(invalid!("FIELDS has {} entries, but {key} has {length}", names.len()));
            }
        }
        let values: usize = counts.iter().sum();
        if values > Self::MAX_VALUES_PER_POINT {
            return Err(invalid!("a point has {values} values; the limit is {}", Self::MAX_VALUES_PER_POINT));
        }
        let field =
            |i: usize| Ok((names[i].to_owned(), columns::parse_scalar(letters[i], sizes[i])?, counts[i]));
        (0..names.len()).filter(|&i| counts[i] > 0).map(field).collect()
    }

    fn parse_point_count(&self) -> Result<u64> {
        let first = |key| Ok::<_, Error>(self.parse_numbers::<u64>(key)?.first().copied());
        let by_shape = first("WIDTH")?.zip(first("HEIGHT")?.or(Some(1))).map(|(w, h)| w.saturating_mul(h));
        first("POINTS")?.or(by_shape).ok_or_else(|| invalid!("the header has neither POINTS nor WIDTH"))
    }
}

fn parse_binary(
    mut body: impl Read,
    fields: Vec<(String, Scalar, usize)>,
    point_count: u64,
    layout: &Layout,
) -> Result<CloudFile> {
    let columns = columns::make_interleaved(fields);
    let schema =
        Schema::from_field_names(columns.iter().map(|column| column.name.clone()).collect(), layout)?;
    if schema.is_metric_xyz(&columns) {
        let points = columns::read_rows(body, &columns, point_count)?;
        return CloudFile::new(points, schema.names).check_truncation(point_count);
    }
    let mut bytes = Vec::new();
    body.read_to_end(&mut bytes)?;
    CloudFile::from_columns(&bytes, &columns, point_count, &schema)
}

/// The body is the compressed and the uncompressed length, then LZF data that stores the fields one after
/// another, without padding fields.
fn parse_compressed(
    body: &[u8],
    mut fields: Vec<(String, Scalar, usize)>,
    point_count: u64,
    layout: &Layout,
) -> Result<CloudFile> {
    let count = columns::check_point_count(point_count)?;
    let (lengths, compressed) = body.split_at_checked(8).unwrap_or((&[0; 8], &[]));
    let [compressed_length, length] = bytemuck::pod_read_unaligned::<[u32; 2]>(lengths).map(u32::from_le);
    if u64::from(length) > MAX_FILE_BYTES {
        return Err(Error::TooLarge {
            subject: "the decompressed data",
            claimed: length.into(),
            limit: MAX_FILE_BYTES,
        });
    }
    let size = |(_, scalar, values): &(String, Scalar, usize)| scalar.size() * values;
    if fields.iter().map(size).sum::<usize>() * count != length as usize {
        fields.retain(|(name, ..)| name != "_");
    }
    let mut offset = 0;
    let mut columns = Vec::new();
    for field in fields {
        let stride = size(&field);
        let values = columns::make_interleaved([field]).into_iter();
        columns.extend(values.map(|column| Column { offset: offset + column.offset, ..column }));
        offset += stride * count;
    }
    let bytes =
        decompress_lzf(&compressed[..compressed.len().min(compressed_length as usize)], length as usize);
    if bytes.len() == offset {
        return CloudFile::from_named_columns(&bytes, &columns, point_count, layout);
    }
    let message = format!("the data decompresses to {} bytes; the header implies {offset}", bytes.len());
    if bytes.len() == length as usize {
        return Err(Error::Invalid(message));
    }
    // The fields are stored one after another, so the positions may precede the corruption.
    columns.retain(|column| ["x", "y", "z"].contains(&column.name.as_str()));
    let mut cloud = CloudFile::from_named_columns(&bytes, &columns, point_count, layout)
        .map_err(|_| invalid!("{message}"))?;
    cloud.warnings.push(message);
    Ok(cloud)
}

/// Decompresses up to `length` bytes, stopping at corrupt data. The `lzf` crate is deprecated and returns no
/// partial output.
fn decompress_lzf(mut compressed: &[u8], length: usize) -> Vec<u8> {
    const MAX_RATIO: usize = 88;
    let mut bytes = Vec::with_capacity(length.min(compressed.len() * MAX_RATIO));
    while bytes.len() < length && decompress_lzf_run(&mut compressed, &mut bytes).is_some() {}
    bytes
}

fn decompress_lzf_run(compressed: &mut &[u8], bytes: &mut Vec<u8>) -> Option<()> {
    let control = usize::from(*compressed.split_off_first()?);
    let mut length = control >> 5;
    if length == 0 {
        bytes.extend_from_slice(compressed.split_off(..control + 1)?);
        return Some(());
    }
    if length == 7 {
        length += usize::from(*compressed.split_off_first()?);
    }
    let distance = ((control & 0x1f) << 8) + usize::from(*compressed.split_off_first()?) + 1;
    let start = bytes.len().checked_sub(distance)?;
    let end = bytes.len() + length + 2;
    // A run may overlap its own output, and then repeats.
    while bytes.len() < end {
        bytes.extend_from_within(start..bytes.len().min(start + end - bytes.len()));
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::is_uncompressed_binary;

    #[test]
    fn binary_files_are_detected_with_or_without_the_leading_comment() {
        assert!(is_uncompressed_binary(b"# .PCD v0.7\nVERSION 0.7\nDATA binary\n"));
        assert!(is_uncompressed_binary(b"VERSION 0.7\nDATA binary\n"));
        assert!(!is_uncompressed_binary(b"VERSION 0.7\nDATA binary_compressed\n"));
    }
}
