//! Infers from a topic's clouds whether its lidar has a channel that can look level.

use std::collections::HashSet;

use glam::DQuat;
use lidarscope_core::scan::{ScanFrame, infer_default_frame};

use super::livox::is_livox_cloud;
use super::sample::CloudData;

/// Spinning lidars have a multiple of this many channels.
const CHANNEL_COUNT_MULTIPLE: usize = 8;

/// What one cloud shows, from the weakest evidence to the strongest. That of several clouds is their maximum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChannelEvidence {
    /// The cloud is empty, has a single channel, or does not identify its channels.
    #[default]
    Inconclusive,
    /// Some of several channels have no return, as when only the lower ones hit the ground.
    ChannelsWithoutReturns,
    /// Every channel has returns, and none is near level.
    NoLevelChannel,
    LevelChannel,
}

impl ChannelEvidence {
    /// `orientation` is the sensor's in the world.
    pub fn from_cloud(CloudData { cloud, grid_size, .. }: &CloudData, orientation: DQuat) -> Self {
        // The vertical field of view of every Livox model includes 0 degrees.
        if is_livox_cloud(cloud)
            || infer_default_frame(&cloud.points_m, orientation) == Some(ScanFrame::Level)
        {
            return Self::LevelChannel;
        }
        let rings = cloud.find_field("ring").map(|field| field.map_values(|ring| ring as u16));
        let rings: HashSet<u16> = rings.into_iter().flatten().collect();
        // Most drivers give each channel a row, and Velodyne's gives it a column.
        let has_all_channels = match (grid_size, rings.iter().max()) {
            (None, None | Some(0)) => return Self::Inconclusive,
            (None, Some(&last)) => {
                rings.len() == (usize::from(last) + 1).next_multiple_of(CHANNEL_COUNT_MULTIPLE)
            }
            (Some([width, height]), Some(_)) => rings.len() >= *width.min(height) as usize,
            (Some([width, height]), None) => cloud.misses < u64::from(*width.max(height)),
        };
        if has_all_channels { Self::NoLevelChannel } else { Self::ChannelsWithoutReturns }
    }

    /// Returns the default scan frame of a lidar whose orientation is known.
    pub fn select_scan_frame(self) -> ScanFrame {
        match self {
            Self::LevelChannel | Self::ChannelsWithoutReturns => ScanFrame::Level,
            Self::Inconclusive | Self::NoLevelChannel => ScanFrame::Sensor,
        }
    }
}
