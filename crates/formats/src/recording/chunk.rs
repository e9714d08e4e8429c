//! A chunk of records, and its decompression.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use super::byte_reader::{ByteReader, MAX_RECORD_BYTES};
use super::limits::compute_decompression_limit;
use crate::error::{Error, Result, invalid};

const STREAM_BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub(super) struct Chunk {
    pub data: Range<u64>,
    pub compression: Compression,
    /// `None` if the chunk is truncated, or its writer exited before filling in its header.
    pub header: Option<ChunkHeader>,
}

#[derive(Clone, Debug)]
pub(super) struct ChunkHeader {
    pub uncompressed_bytes: u64,
    pub crc: Option<u32>,
    pub log_nanos: std::ops::RangeInclusive<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Compression {
    None,
    Lz4,
    Zstd,
    Bz2,
}

impl Compression {
    pub fn from_name(name: &str) -> Result<Self> {
        match name {
            "" | "none" => Ok(Self::None),
            "lz4" => Ok(Self::Lz4),
            "zstd" => Ok(Self::Zstd),
            "bz2" => Ok(Self::Bz2),
            _ => Err(invalid!("a chunk's compression is {name:.20?}; expected none, lz4, zstd or bz2")),
        }
    }

    fn create_decoder<'a>(self, data: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::None => Box::new(data),
            Self::Lz4 => Box::new(lz4_flex::frame::FrameDecoder::new(data)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(data)?),
            Self::Bz2 => Box::new(bzip2::bufread::BzDecoder::new(data)),
        })
    }
}

impl Chunk {
    /// Returns the chunk's records. For an incomplete chunk, returns as many bytes as can be decompressed.
    pub fn decompress(&self, reader: &mut ByteReader<impl Read + Seek>) -> Result<Vec<u8>> {
        let limit =
            self.compute_read_limit(MAX_RECORD_BYTES.min(compute_decompression_limit(reader.length)))?;
        reader.seek(self.data.start)?;
        let data = reader.read_bytes((self.data.end - self.data.start).min(MAX_RECORD_BYTES))?;
        let mut bytes = Vec::new();
        let result = if self.compression == Compression::None {
            bytes = data;
            Ok(bytes.len())
        } else {
            self.compression.create_decoder(&*data)?.take(limit).read_to_end(&mut bytes)
        };
        self.check_output(result.map(|length| length as u64), || crc32fast::hash(&bytes))?;
        Ok(bytes)
    }

    /// Runs the checks of [`Self::decompress`] without keeping the records. Returns the number of bytes
    /// decompressed, also on failure, and stops as soon as that exceeds `max_bytes`.
    pub fn validate(&self, reader: &mut ByteReader<impl Read + Seek>, max_bytes: u64) -> (u64, Result<()>) {
        let (mut length, mut hasher) = (0, crc32fast::Hasher::new());
        let result = self.compute_read_limit(MAX_RECORD_BYTES).and_then(|limit| {
            let mut stream = self.open_stream(reader)?.take(limit.min(max_bytes.saturating_add(1)));
            let mut buffer = vec![0; STREAM_BUFFER_BYTES];
            let result = loop {
                match stream.read(&mut buffer) {
                    Ok(0) => break Ok(length),
                    Ok(count) => {
                        hasher.update(&buffer[..count]);
                        length += count as u64;
                    }
                    Err(cause) => break Err(cause),
                }
            };
            self.check_output(result, || hasher.finalize())
        });
        (length, result)
    }

    /// Opens the chunk's records as a stream, without validating them.
    pub fn open_stream<'a>(&self, reader: &'a mut ByteReader<impl Read + Seek>) -> Result<ForwardStream<'a>> {
        reader.seek(self.data.start)?;
        let data =
            BufReader::with_capacity(STREAM_BUFFER_BYTES, reader.take(self.data.end - self.data.start));
        let decoder = BufReader::with_capacity(STREAM_BUFFER_BYTES, self.compression.create_decoder(data)?);
        Ok(ForwardStream { decoder, position: 0 })
    }

    /// The number of bytes to decompress. Fails if the header states more than `max_bytes`.
    fn compute_read_limit(&self, max_bytes: u64) -> Result<u64> {
        let length = self.header.as_ref().map_or(max_bytes, |header| header.uncompressed_bytes);
        if length > max_bytes {
            return Err(Error::TooLarge { subject: "a chunk", claimed: length, limit: max_bytes });
        }
        // bzip2 verifies its own checksum only when it is read past the end.
        Ok(length + u64::from(self.compression == Compression::Bz2))
    }

    /// Compares the decompressed `length` and the checksum with the header. An incomplete chunk always passes.
    fn check_output(&self, length: io::Result<u64>, compute_crc: impl FnOnce() -> u32) -> Result<()> {
        let Some(ChunkHeader { uncompressed_bytes, crc, .. }) = self.header else { return Ok(()) };
        let length = length.map_err(|cause| invalid!("its chunk cannot be decompressed: {cause}"))?;
        if length != uncompressed_bytes {
            return Err(invalid!("its chunk decompresses to {length} bytes; expected {uncompressed_bytes}"));
        }
        if crc.is_some_and(|crc| crc != compute_crc()) {
            return Err(invalid!("its chunk fails its checksum"));
        }
        Ok(())
    }
}

/// Decompressed data that can seek only forwards, by discarding bytes.
pub(super) struct ForwardStream<'a> {
    decoder: BufReader<Box<dyn Read + 'a>>,
    position: u64,
}

impl Read for ForwardStream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(buffer).inspect(|&count| self.position += count as u64)
    }
}

impl Seek for ForwardStream<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Current(offset @ 0..) = target else { return Err(io::ErrorKind::Unsupported.into()) };
        let end = self.position + offset as u64;
        while self.position < end {
            let count = (self.decoder.fill_buf()?.len() as u64).min(end - self.position);
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.decoder.consume(count as usize);
            self.position += count;
        }
        Ok(self.position)
    }
}
