//! Bit-packed sequences of small integers. Each block is one byte for the bit width, followed by that many
//! bits per value.

use bitpacking::{BitPacker, BitPacker1x};
use multiversion::multiversion;

use super::error::WireError;

pub const BLOCK_LEN: usize = BitPacker1x::BLOCK_LEN;

/// Maps 0, -1, 1, -2 to 0, 1, 2, 3, so that small values of either sign need few bits.
#[inline(always)]
pub fn zigzag(value: i32) -> u32 {
    ((value << 1) ^ (value >> 31)) as u32
}

fn unzigzag(value: u32) -> i32 {
    (value >> 1) as i32 ^ -((value & 1) as i32)
}

#[inline(always)]
pub fn write_block(zigzagged: &[u32; BLOCK_LEN], bytes: &mut Vec<u8>) {
    let width = zigzagged.iter().fold(0, |bits, value| bits | value).bit_width();
    // Extending by the fixed maximum size and truncating is faster than extending by a variable size.
    let start = bytes.len();
    bytes.extend_from_slice(&[width as u8; 1 + 4 * BLOCK_LEN]);
    let written = BitPacker1x::new().compress(zigzagged, &mut bytes[start + 1..], width as u8);
    bytes.truncate(start + 1 + written);
}

pub fn read_block(bytes: &mut &[u8]) -> Result<[i32; BLOCK_LEN], WireError> {
    let width = *bytes
        .split_off_first()
        .filter(|&&width| width <= 32)
        .ok_or(WireError::Points("a block's bit width is missing or above 32"))?;
    let packed = bytes
        .split_off(..BitPacker1x::compressed_block_size(width))
        .ok_or(WireError::Points("a block is truncated"))?;
    let mut zigzagged = [0; BLOCK_LEN];
    BitPacker1x::new().decompress(packed, &mut zigzagged, width);
    Ok(zigzagged.map(unzigzag))
}

/// Writes each value as its difference from the one before.
#[multiversion(targets = "simd")]
pub fn write_deltas(values: &[i32]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(values.len());
    for start in (0..values.len()).step_by(BLOCK_LEN) {
        // One block and the preceding value. Only the first and the last block need padding.
        let window =
            start.checked_sub(1).and_then(|previous_index| values[previous_index..].first_chunk().copied());
        let window: [i32; 1 + BLOCK_LEN] = window.unwrap_or_else(|| {
            let get_padded = |index: usize| values[index.min(values.len() - 1)];
            std::array::from_fn(|index| (start + index).checked_sub(1).map_or(0, get_padded))
        });
        let mut deltas = [0; BLOCK_LEN];
        for index in 0..BLOCK_LEN {
            deltas[index] = zigzag(window[index + 1].wrapping_sub(window[index]));
        }
        write_block(&deltas, &mut bytes);
    }
    bytes
}

/// Reads `count` values. Empty `bytes` yield no values, which encodes an absent attribute.
pub fn read_deltas(mut bytes: &[u8], count: usize) -> Result<Vec<i32>, WireError> {
    let count = if bytes.is_empty() { 0 } else { count };
    let (mut values, mut value) = (Vec::with_capacity(count + BLOCK_LEN), 0_i32);
    while values.len() < count {
        values.extend(read_block(&mut bytes)?.map(|delta| {
            value = value.wrapping_add(delta);
            value
        }));
    }
    values.truncate(count);
    Ok(values)
}
