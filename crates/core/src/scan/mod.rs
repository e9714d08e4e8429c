//! Bins a cloud into a LaserScan, and projects a scan back into points.

mod angle_step;
pub(crate) mod bin;
mod frame;
mod free_beams;
mod laser_scan;
mod layout;
mod merge;
mod point_extent;
mod reduce;
mod settings;
pub(crate) mod swept_azimuths;

pub use angle_step::AngleStep;
pub use bin::{PointClass, Reason};
pub use frame::infer_default_frame;
pub use free_beams::{RayCoverage, SensorMotion};
pub use laser_scan::{Rejected, Scan};
pub use layout::{Heights, LayoutError, MAX_BEAMS, ScanLayout};
pub use merge::{MergeInput, build_merged_geometry, merge_revolutions};
pub use settings::{Align, Distance, Reduce, ScanFrame, ScanSettings};
pub use swept_azimuths::SweptAzimuths;
