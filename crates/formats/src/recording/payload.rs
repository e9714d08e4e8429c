//! The serialised data of one message, which ROS 2's recorder may have compressed.
//!
//! Only `metadata.yaml` records that, and an uploaded file comes without it. The data itself leaves no doubt: CDR
//! starts with a zero byte, and a zstd frame does not.

use std::borrow::Cow;
use std::io::Read;

use super::byte_reader::MAX_RECORD_BYTES;
use super::limits::compute_decompression_limit;
use crate::error::{Error, Result, invalid};
use crate::ros::Encoding;

pub(super) const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// How much of a message to return, and how to interpret its start.
#[derive(Clone, Copy)]
pub(super) struct PayloadRequest {
    pub encoding: Encoding,
    /// Applies after decompression.
    pub max_bytes: u64,
}

impl PayloadRequest {
    pub fn read_slice(self, stored: &[u8]) -> Result<Cow<'_, [u8]>> {
        match self.is_compressed(stored) {
            true => self.decompress(stored, stored.len() as u64).map(Cow::Owned),
            false => Ok(Cow::Borrowed(stored)),
        }
    }

    /// Reads no more of the `length` bytes of `stored` than it needs.
    pub fn read_stream(self, mut stored: impl Read, length: u64) -> Result<Cow<'static, [u8]>> {
        let required = length.min(self.max_bytes);
        if required > MAX_RECORD_BYTES {
            return Err(Error::TooLarge { subject: "a message", claimed: required, limit: MAX_RECORD_BYTES });
        }
        let mut bytes = vec![0; required as usize];
        stored.read_exact(&mut bytes)?;
        if self.is_compressed(&bytes) {
            bytes = self.decompress(bytes.chain(stored.take(length - required)), length)?;
        }
        Ok(Cow::Owned(bytes))
    }

    fn is_compressed(self, start: &[u8]) -> bool {
        self.encoding == Encoding::Cdr && start.starts_with(ZSTD_MAGIC)
    }

    fn decompress(self, stored: impl Read, length: u64) -> Result<Vec<u8>> {
        let limit = MAX_RECORD_BYTES.min(compute_decompression_limit(length));
        let mut bytes = Vec::new();
        zstd::Decoder::new(stored)?
            .single_frame()
            .take(self.max_bytes.min(limit + 1))
            .read_to_end(&mut bytes)
            .map_err(|cause| invalid!("it cannot be decompressed: {cause}"))?;
        if bytes.len() as u64 > limit {
            return Err(invalid!("it decompresses to more than the limit of {} MiB", limit >> 20));
        }
        Ok(bytes)
    }
}
