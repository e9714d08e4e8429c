//! Limits on the memory and the time that indexing takes. Compression lets a small file hold billions of records.

use crate::error::{Result, invalid};

/// The channel limit of one file, which is also the most that MCAP can represent.
pub(super) const MAX_CHANNELS: usize = 1 << 16;

/// The maximum size of a record that is parsed during indexing, which is any but a message or a chunk.
pub(super) const MAX_PARSED_RECORD_BYTES: u64 = 16 << 20;

/// The maximum length of a topic name or a type name.
pub(super) const MAX_NAME_BYTES: u64 = 1024;

/// The index may use this much memory, or the size of the files divided by [`FILE_BYTES_PER_INDEX_BYTE`] if that
/// is more. The latter admits long recordings, whose messages are far larger than their index entries.
const BASE_INDEX_BYTES: u64 = 512 << 20;
const FILE_BYTES_PER_INDEX_BYTE: u64 = 8;

const BASE_DECOMPRESSED_BYTES: u64 = 256 << 20;
const MAX_COMPRESSION_RATIO: u64 = 100;

/// The maximum size of one chunk, and of all unindexed chunks and compressed files together, for files of `file_bytes`.
pub(super) fn compute_decompression_limit(file_bytes: u64) -> u64 {
    file_bytes.saturating_mul(MAX_COMPRESSION_RATIO).saturating_add(BASE_DECOMPRESSED_BYTES)
}

/// The resources used to index all files that are opened together.
#[derive(Default)]
pub(crate) struct IndexBudget {
    file_bytes: u64,
    index_bytes: u64,
    decompressed_bytes: u64,
    is_exceeded: bool,
}

impl IndexBudget {
    /// Raises the limits for another file of `length` bytes.
    pub(super) fn add_file(&mut self, length: u64) {
        self.file_bytes = self.file_bytes.saturating_add(length);
    }

    pub(super) fn is_exceeded(&self) -> bool {
        self.is_exceeded
    }

    pub(super) fn charge_memory(&mut self, bytes: u64) -> Result<()> {
        self.index_bytes += bytes;
        let limit = BASE_INDEX_BYTES.max(self.file_bytes / FILE_BYTES_PER_INDEX_BYTE);
        if self.index_bytes > limit {
            self.is_exceeded = true;
            return Err(invalid!(
                "the recording has too many messages: its index exceeds the limit of {} MiB",
                limit >> 20
            ));
        }
        Ok(())
    }

    pub(super) fn remaining_decompression_bytes(&self) -> u64 {
        compute_decompression_limit(self.file_bytes).saturating_sub(self.decompressed_bytes)
    }

    pub(super) fn charge_decompression(&mut self, bytes: u64) -> Result<()> {
        if bytes > self.remaining_decompression_bytes() {
            self.is_exceeded = true;
            return Err(invalid!(
                "the compressed files and the chunks without a valid index decompress to more than the limit of \
                 {} MiB ({} MiB plus {MAX_COMPRESSION_RATIO} times the file size)",
                compute_decompression_limit(self.file_bytes) >> 20,
                BASE_DECOMPRESSED_BYTES >> 20
            ));
        }
        self.decompressed_bytes += bytes;
        Ok(())
    }
}
