//! One sample of any sensor, as the hub delivers it to viewers, recorders and bridges.

use serde::{Deserialize, Serialize};

use crate::dropped::DroppedByCause;
use crate::header::Header;
use crate::lidar::LidarFrame;
use crate::motion::{Imu, Odometry};

/// `L` is the type of the lidar frame, which differs on the wire and in replay.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample<L = LidarFrame> {
    pub header: Header,
    /// The cause of an `error` status.
    pub cause: Option<String>,
    /// The cumulative number of dropped samples.
    pub dropped: u64,
    pub dropped_by_cause: DroppedByCause,
    /// The cumulative number of repeats.
    pub repeats: u64,
    /// Changes when the sequence jumps without any sample being lost, as when a replay seeks.
    pub sequence_epoch: u32,
    /// Whether this is a manual sample of data that an earlier sample already carried. A duplicate is not
    /// added to the revolution or published to ROS.
    pub is_duplicate: bool,
    /// The wall-clock time at which the server received the sample.
    pub arrived_unix_ms: f64,
    pub reading: Reading<L>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reading<L = LidarFrame> {
    /// The sample is `disabled` or an `error`.
    None,
    Lidar(L),
    Odometry(Odometry),
    Imu(Imu),
}

impl Sample {
    /// The heap size of the newest slice's cloud and of the scan, or 0 without a lidar frame. Older slices are
    /// excluded, because each is counted with the sample that first carried it.
    pub fn size_bytes(&self) -> usize {
        self.lidar().map_or(0, |LidarFrame { revolution, scan, .. }| {
            revolution.newest.cloud.size_bytes()
                + size_of_val(&*scan.ranges)
                + size_of_val(&*scan.intensities)
        })
    }
}

impl<L> Sample<L> {
    pub fn lidar(&self) -> Option<&L> {
        match &self.reading {
            Reading::Lidar(frame) => Some(frame),
            _ => None,
        }
    }

    /// Copies the sample, converting its lidar frame with `convert`.
    pub fn map_lidar<M>(&self, convert: impl FnOnce(&L) -> M) -> Sample<M> {
        let reading = match &self.reading {
            Reading::None => Reading::None,
            Reading::Lidar(frame) => Reading::Lidar(convert(frame)),
            Reading::Odometry(odometry) => Reading::Odometry(*odometry),
            Reading::Imu(imu) => Reading::Imu(*imu),
        };
        Sample {
            header: self.header.clone(),
            cause: self.cause.clone(),
            dropped: self.dropped,
            dropped_by_cause: self.dropped_by_cause,
            repeats: self.repeats,
            sequence_epoch: self.sequence_epoch,
            is_duplicate: self.is_duplicate,
            arrived_unix_ms: self.arrived_unix_ms,
            reading,
        }
    }
}
