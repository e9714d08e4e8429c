//! Decoders for the large arrays that make up nearly all of a lidar reply.

mod label;

use std::io::BufRead;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x4, i8x32, u8x16, u8x32, u8x64};
use rmp::Marker;

use super::error::RpcError;
use super::limits::MAX_REPLY_BYTES;
use super::reader::Reader;
use label::hash_label;

/// The number of items that the SIMD paths decode per iteration.
const BLOCK_LEN: usize = 32;

/// The most items preallocated from an array's declared length: a million points. Longer arrays grow as their
/// bytes arrive.
const MAX_PREALLOCATED_ITEMS: usize = 3 << 20;

/// The number of floats that fit in `MAX_REPLY_BYTES`. Without this limit, one-byte items could decode to four
/// times that size.
const MAX_ITEMS: usize = MAX_REPLY_BYTES as usize / 5;

pub fn read_floats<R: BufRead>(reader: &mut Reader<R>) -> Result<Option<Vec<f32>>, RpcError> {
    read_array(reader, decode_float_run, read_float)
}

pub fn read_ids<R: BufRead>(reader: &mut Reader<R>) -> Result<Option<Vec<i32>>, RpcError> {
    read_array(reader, decode_id_run, read_id)
}

pub fn read_label_ids<R: BufRead>(reader: &mut Reader<R>) -> Result<Option<Vec<i32>>, RpcError> {
    read_array(reader, decode_label_run, read_label_id)
}

/// Reads an array whose items mostly share one encoding. Returns `None` if an item has the wrong type.
///
/// `decode_run` decodes up to the given number of items in the common encoding and returns the bytes consumed.
/// Where it stops, at another encoding or at the end of the buffer, `read_item` decodes one item in any
/// encoding.
fn read_array<R: BufRead, T>(
    reader: &mut Reader<R>,
    decode_run: fn(&[u8], usize, &mut Vec<T>) -> usize,
    read_item: fn(&mut Reader<R>) -> Result<Option<T>, RpcError>,
) -> Result<Option<Vec<T>>, RpcError> {
    let Some(len) = reader.read_array_len()? else { return reader.skip_value().map(|()| None) };
    if len > MAX_ITEMS {
        return Err(RpcError::TooLarge);
    }
    let mut items = Vec::with_capacity(len.min(MAX_PREALLOCATED_ITEMS));
    while items.len() < len {
        let consumed = decode_run(reader.bytes.fill_buf()?, len - items.len(), &mut items);
        reader.bytes.consume(consumed);
        if consumed == 0 {
            let Some(item) = read_item(reader)? else {
                // Skips the remaining items, so that the stream stays synchronised.
                return (items.len()..len).try_for_each(|_| reader.skip_value()).map(|()| None);
            };
            items.push(item);
        }
    }
    Ok(Some(items))
}

fn decode_float_run(bytes: &[u8], max_count: usize, floats: &mut Vec<f32>) -> usize {
    dispatch!(Level::new(), simd => decode_float_run_simd(simd, bytes, max_count, floats))
}

/// A float is a marker byte and four big-endian bytes, so two overlapping 16-byte vectors hold four floats.
#[inline(always)]
fn decode_float_run_simd<S: Simd>(simd: S, bytes: &[u8], max_count: usize, floats: &mut Vec<f32>) -> usize {
    const F32: u8 = 0xca;
    const MARKERS: [u8; 16] = [!0, 0, 0, 0, 0, !0, 0, 0, 0, 0, !0, 0, 0, 0, 0, !0];
    const VALUES: [u8; 16] = [4, 3, 2, 1, 9, 8, 7, 6, 14, 13, 12, 11, 31, 30, 29, 28];
    let mut consumed = 0;
    for block in bytes.as_chunks::<{ 5 * BLOCK_LEN }>().0.iter().take(max_count / BLOCK_LEN) {
        let (mut decoded, mut differences) = ([0.0; BLOCK_LEN], u8x16::splat(simd, 0));
        for (group, decoded) in block.as_chunks::<20>().0.iter().zip(decoded.as_chunks_mut::<4>().0) {
            let (front, back) = (u8x16::from_slice(simd, &group[..16]), u8x16::from_slice(simd, &group[4..]));
            differences |= front ^ F32;
            front.concat_swizzle_dyn(back, VALUES).bitcast::<f32x4<S>>().store_array(decoded);
        }
        if (differences & u8x16::load_array(simd, MARKERS)).simd_ne(0).any_true() {
            break;
        }
        floats.extend_from_slice(&decoded);
        consumed += block.len();
    }
    consumed
}

fn read_float<R: BufRead>(reader: &mut Reader<R>) -> Result<Option<f32>, RpcError> {
    let marker = reader.peek_marker()?;
    if is_integer(marker) || matches!(marker, Marker::F32 | Marker::F64) {
        reader.read_value().map(Some)
    } else {
        Ok(None)
    }
}

fn decode_id_run(bytes: &[u8], max_count: usize, ids: &mut Vec<i32>) -> usize {
    dispatch!(Level::new(), simd => decode_id_run_simd(simd, bytes, max_count, ids))
}

/// Ids range from -1 to 255, encoded as one byte up to 127 and as a marker and a byte above that. Each block
/// is decoded in the encoding of its first id, then truncated where the encoding changes.
#[inline(always)]
fn decode_id_run_simd<S: Simd>(simd: S, bytes: &[u8], max_count: usize, ids: &mut Vec<i32>) -> usize {
    const U8: u8 = 0xcc;
    const MARKERS: u64 = 0x5555_5555_5555_5555;
    let (mut rest, end) = (bytes, ids.len() + max_count);
    while let Some(window) = rest.first_chunk::<{ 2 * BLOCK_LEN }>().filter(|_| ids.len() + BLOCK_LEN <= end)
    {
        let start = ids.len();
        let (count, width) = if window[0] == U8 {
            ids.extend(window.as_chunks().0.iter().map(|&pair| i32::from(u16::from_le_bytes(pair) >> 8)));
            let other_markers = u8x64::load_array_ref(simd, window).simd_ne(U8).to_bitmask() & MARKERS;
            (other_markers.trailing_zeros() as usize / 2, 2)
        } else {
            ids.extend(window[..BLOCK_LEN].iter().map(|&byte| i32::from(byte as i8)));
            let is_single_byte =
                u8x32::from_slice(simd, &window[..BLOCK_LEN]).bitcast::<i8x32<S>>().simd_ge(-32);
            (is_single_byte.to_bitmask().trailing_ones() as usize, 1)
        };
        ids.truncate(start + count);
        if count == 0 {
            break;
        }
        rest = &rest[count * width..];
    }
    bytes.len() - rest.len()
}

fn read_id<R: BufRead>(reader: &mut Reader<R>) -> Result<Option<i32>, RpcError> {
    if is_integer(reader.peek_marker()?) {
        reader.read_value::<i64>().map(|id| Some(id as i32))
    } else {
        Ok(None)
    }
}

fn is_integer(marker: Marker) -> bool {
    use Marker::{FixNeg, FixPos, I8, I16, I32, I64, U8, U16, U32, U64};
    matches!(marker, FixPos(_) | FixNeg(_) | U8 | U16 | U32 | U64 | I8 | I16 | I32 | I64)
}

/// Hashes Cosys's per-point actor names to ids. Consecutive points usually share a name, so the last hash is cached.
fn decode_label_run(bytes: &[u8], max_count: usize, ids: &mut Vec<i32>) -> usize {
    let (mut rest, mut previous): (_, Option<(&[u8], i32)>) = (bytes, None);
    for _ in 0..max_count {
        let split = match rest {
            [marker @ 0xa0..=0xbf, after @ ..] => after.split_at_checked(usize::from(marker & 0x1f)),
            [0xd9, len, after @ ..] => after.split_at_checked(usize::from(*len)),
            _ => None,
        };
        let Some((label, after)) = split else { break };
        let id = previous
            .filter(|(previous_label, _)| *previous_label == label)
            .map_or_else(|| hash_label(label), |(_, id)| id);
        ids.push(id);
        (rest, previous) = (after, Some((label, id)));
    }
    bytes.len() - rest.len()
}

fn read_label_id<R: BufRead>(reader: &mut Reader<R>) -> Result<Option<i32>, RpcError> {
    let is_text =
        matches!(reader.peek_marker()?, Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32);
    if is_text { reader.read_string_bytes().map(|label| Some(hash_label(&label))) } else { Ok(None) }
}
