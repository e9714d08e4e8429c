//! Decompresses LAZ point records.
//!
//! Chunks are read in sequence and the chunk table is not used: it is at the end, so a truncated file lacks it, and
//! `laz` allocates whatever length it states.

use std::io::Cursor;
use std::panic::{AssertUnwindSafe, catch_unwind};

use las::Vlr;
use laz::record::{LayeredPointRecordDecompressor, RecordDecompressor, SequentialPointRecordDecompressor};
use laz::{LazItemType, LazVlr};

use super::find_vlr;
use crate::cloud::file::MAX_FILE_BYTES;
use crate::columns::check_point_count;
use crate::error::{Error, Result, invalid};

/// The codes of the compressor, which `LazVlr` does not expose.
const UNCHUNKED: u8 = 1;
const LAYERED: u8 = 3;

/// Returns up to `claimed` records. There are fewer if `body` is truncated.
pub(super) fn decompress(body: &[u8], vlrs: &[Vlr], record_bytes: usize, claimed: u64) -> Result<Vec<u8>> {
    let total_bytes = check_point_count(claimed)? * record_bytes;
    if total_bytes as u64 > MAX_FILE_BYTES {
        let (claimed, limit) = (total_bytes as u64, MAX_FILE_BYTES);
        return Err(Error::TooLarge { subject: "the decompressed data", claimed, limit });
    }
    let parameters = find_vlr(vlrs, LazVlr::USER_ID, LazVlr::RECORD_ID)
        .ok_or_else(|| invalid!("the points are compressed, but the file has no LASzip record"))?;
    let vlr =
        LazVlr::from_buffer(parameters).map_err(|cause| invalid!("the LASzip record is invalid: {cause}"))?;
    let compressor = parameters[0];
    if compressor != UNCHUNKED && compressor != LAYERED && vlr.uses_variable_size_chunks() {
        return Err(invalid!("chunks of variable size are supported only for point formats 6 to 10"));
    }
    // Chunked data starts with the offset of the chunk table.
    let mut remaining = body.get(if compressor == UNCHUNKED { 0 } else { 8 }..).unwrap_or_default();
    let mut records = Vec::new();
    while records.len() < total_bytes {
        let source = Cursor::new(remaining);
        let (mut decompressor, point_count): (Box<dyn RecordDecompressor<_>>, _) = match compressor {
            UNCHUNKED => (Box::new(SequentialPointRecordDecompressor::new(source)), u32::MAX),
            LAYERED => {
                let Some(point_count) = count_layered_points(remaining, &vlr, record_bytes) else { break };
                (Box::new(LayeredPointRecordDecompressor::new(source)), point_count)
            }
            _ => (Box::new(SequentialPointRecordDecompressor::new(source)), vlr.chunk_size()),
        };
        decompressor
            .set_fields_from(vlr.items())
            .map_err(|cause| invalid!("the LASzip record is invalid: {cause}"))?;
        if decompressor.record_size() != record_bytes {
            let size = decompressor.record_size();
            return Err(invalid!("a point has {record_bytes} bytes, but the LASzip record describes {size}"));
        }
        let mut record = vec![0; record_bytes];
        let mut indices = 0..(point_count as usize).min((total_bytes - records.len()) / record_bytes);
        let read_record =
            |_| decompressor.decompress_next(&mut record).map(|()| records.extend_from_slice(&record));
        // `laz` can panic on corrupt data.
        let result = catch_unwind(AssertUnwindSafe(|| indices.try_for_each(read_record)));
        if result.map_err(|_| invalid!("the compressed points are corrupt"))?.is_err() {
            break;
        }
        remaining = &remaining[decompressor.get().position() as usize..];
    }
    Ok(records)
}

/// Returns the point count of the layered chunk at the start of `bytes`, or `None` if the chunk is incomplete.
///
/// A chunk is its first record, its point count, the length of each layer, and the layers.
fn count_layered_points(bytes: &[u8], vlr: &LazVlr, record_bytes: usize) -> Option<u32> {
    let count_layers = |item: &laz::LazItem| match item.item_type() {
        LazItemType::Point14 => 9,
        LazItemType::RGBNIR14 => 2,
        LazItemType::Byte14(count) => usize::from(count),
        _ => 1,
    };
    let layer_count: usize = vlr.items().iter().map(count_layers).sum();
    let (numbers, layers) = bytes.get(record_bytes..)?.split_at_checked(4 + 4 * layer_count)?;
    let mut numbers = numbers.as_chunks().0.iter().map(|&number| u32::from_le_bytes(number));
    let point_count = numbers.next().filter(|&count| count > 0)?;
    (numbers.map(u64::from).sum::<u64>() <= layers.len() as u64).then_some(point_count)
}
