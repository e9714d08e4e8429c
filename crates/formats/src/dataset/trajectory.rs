//! `times.txt` and `poses.txt`, with one line for each revolution.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use lidarscope_core::revolution::Slice;

use crate::npz::to_row_major;

pub(super) const TIMES_NAME: &str = "times.txt";
pub(super) const POSES_NAME: &str = "poses.txt";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PoseFormat {
    /// The time, the position, and the quaternion as x, y, z, w.
    Tum,
    /// The first three rows of the homogeneous matrix.
    Kitti,
}

pub(super) struct TrajectoryWriter {
    format: PoseFormat,
    times: BufWriter<File>,
    poses: BufWriter<File>,
}

impl TrajectoryWriter {
    pub fn create(directory: &Path, format: PoseFormat) -> io::Result<Self> {
        let create_file = |name| File::create_new(directory.join(name)).map(BufWriter::new);
        Ok(Self { format, times: create_file(TIMES_NAME)?, poses: create_file(POSES_NAME)? })
    }

    pub fn write_pose(
        &mut self,
        Slice { stamp_nanos, world_from_sensor: pose, .. }: &Slice,
    ) -> io::Result<()> {
        let time = format!("{}.{:09}", stamp_nanos / 1_000_000_000, stamp_nanos % 1_000_000_000);
        writeln!(self.times, "{time}")?;
        let join =
            |values: &[f64]| Vec::from_iter(values.iter().map(|value| format!("{value:.9}"))).join(" ");
        match self.format {
            PoseFormat::Tum => {
                writeln!(
                    self.poses,
                    "{time} {} {}",
                    join(&pose.translation_m.to_array()),
                    join(&pose.rotation.to_array())
                )
            }
            PoseFormat::Kitti => writeln!(self.poses, "{}", join(&to_row_major(pose)[..12])),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.times.flush().and(self.poses.flush())
    }
}
