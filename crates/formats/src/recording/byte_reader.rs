//! Bounds-checked reading of binary data.

use std::io::{Read, Seek};
use std::ops::Range;

use crate::error::{Error, Result};

/// The maximum size of a record in memory, which is enough for the largest cloud.
pub(super) const MAX_RECORD_BYTES: u64 = 1 << 30;

/// Reads a file or a decompressed chunk, checking every length against the remaining bytes before allocating.
pub(super) struct ByteReader<R> {
    inner: R,
    pub position: u64,
    pub length: u64,
}

impl<'a> ByteReader<std::io::Cursor<&'a [u8]>> {
    pub fn from_slice(bytes: &'a [u8]) -> Self {
        Self::new(std::io::Cursor::new(bytes), bytes.len() as u64)
    }
}

impl<R: Read + Seek> ByteReader<R> {
    pub fn new(inner: R, length: u64) -> Self {
        Self { inner, position: 0, length }
    }

    pub fn remaining(&self) -> u64 {
        self.length - self.position
    }

    pub fn seek(&mut self, position: u64) -> Result<()> {
        if position > self.length {
            return Err(Error::UnexpectedEnd {
                required: position - self.position,
                remaining: self.remaining(),
            });
        }
        // A relative seek preserves the buffer of a buffered reader.
        self.inner.seek_relative(position as i64 - self.position as i64)?;
        self.position = position;
        Ok(())
    }

    /// Advances by `length` bytes and returns their range.
    pub fn skip(&mut self, length: u64) -> Result<Range<u64>> {
        let start = self.position;
        self.seek(start.saturating_add(length))?;
        Ok(start..self.position)
    }

    pub fn read_bytes(&mut self, required: u64) -> Result<Vec<u8>> {
        if required > self.remaining() {
            return Err(Error::UnexpectedEnd { required, remaining: self.remaining() });
        }
        if required > MAX_RECORD_BYTES {
            return Err(Error::TooLarge { subject: "a record", claimed: required, limit: MAX_RECORD_BYTES });
        }
        let mut bytes = vec![0; required as usize];
        self.read_into(&mut bytes)?;
        Ok(bytes)
    }

    pub fn read_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        if N as u64 > self.remaining() {
            return Err(Error::UnexpectedEnd { required: N as u64, remaining: self.remaining() });
        }
        let mut bytes = [0; N];
        self.read_into(&mut bytes)?;
        Ok(bytes)
    }

    fn read_into(&mut self, bytes: &mut [u8]) -> Result<()> {
        if let Err(cause) = self.inner.read_exact(bytes) {
            self.inner.seek(std::io::SeekFrom::Start(self.position))?;
            return Err(cause.into());
        }
        self.position += bytes.len() as u64;
        Ok(())
    }

    pub fn read_u32(&mut self) -> Result<u32> {
        self.read_array().map(u32::from_le_bytes)
    }

    pub fn read_u64(&mut self) -> Result<u64> {
        self.read_array().map(u64::from_le_bytes)
    }
}

impl<R: Read> Read for ByteReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.inner.read(buffer).inspect(|&count| self.position += count as u64)
    }
}
