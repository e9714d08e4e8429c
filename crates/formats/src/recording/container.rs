//! Dispatches between the MCAP and the ROS 1 bag parsers.

use std::io::{Read, Seek};

use super::byte_reader::ByteReader;
use super::record::Record;
use super::{bag, mcap};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Container {
    Mcap,
    Bag,
}

impl Container {
    pub fn detect(start: &[u8]) -> Option<Self> {
        [Self::Mcap, Self::Bag].into_iter().find(|container| start.starts_with(container.magic()))
    }

    pub fn magic(self) -> &'static [u8] {
        match self {
            Self::Mcap => ::mcap::MAGIC,
            Self::Bag => bag::MAGIC,
        }
    }

    /// Reads the record at the current position and advances past it. Messages and chunks are only located.
    pub fn read_record(self, reader: &mut ByteReader<impl Read + Seek>) -> Result<Record> {
        match self {
            Self::Mcap => mcap::read_record(reader),
            Self::Bag => bag::read_record(reader),
        }
    }

    /// The position of the summary section, which a writer appends when it closes the file.
    pub fn find_summary_start(self, reader: &mut ByteReader<impl Read + Seek>) -> Option<u64> {
        let start = match self {
            Self::Mcap => mcap::find_summary_start(reader),
            Self::Bag => bag::find_summary_start(reader),
        };
        start.ok().filter(|start| (1..=reader.length).contains(start))
    }
}
