//! Reads MCAP files, ROS 1 bags and ROS 2's SQLite bags with random access, and writes MCAP files.

mod bag;
mod bag_directory;
mod byte_reader;
mod channel_table;
mod chunk;
mod container;
mod database;
mod index;
mod limits;
pub mod log;
mod mcap;
mod merge;
mod open;
mod payload;
mod reader;
mod record;
pub mod schema_v1;
mod schema_v1_convert;
mod storage;
mod topic;
mod writer;

pub(crate) use limits::IndexBudget;
pub use open::is_recording;
pub(crate) use open::is_recording_file;
pub use reader::Recording;
pub use topic::{Topic, TopicContent};
pub use writer::RecordingWriter;
