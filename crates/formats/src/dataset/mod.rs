//! Exports one lidar of a replay as a data set or a map. Samples are read and written one at a time.

mod map;
mod output_directory;
mod revolution_filter;
mod selection;
mod sequence;
mod trajectory;

pub use map::export_map;
pub use output_directory::Destination;
pub use selection::{Input, Selection};
pub use sequence::{SequenceFormat, SequenceSummary, export_sequence};
pub use trajectory::PoseFormat;
