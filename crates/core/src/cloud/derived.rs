//! The fields that lidar SLAM systems require and AirSim does not send. Names, types and the order of the rings are
//! those of Velodyne's ROS driver, which LIO-SAM and FAST-LIO read.

use glam::Vec3;

use super::field::Field;
use crate::lidar_geometry::Channels;

/// The `time` of every point but the first of several, which has 0.
///
/// A slice is cast from one pose, and slices are merged with their true poses, so a cloud must not be deskewed. Zeros
/// would not say that: FAST-LIO estimates times from azimuths unless the last time is positive, and KISS-ICP divides
/// by the span of the times. KISS-ICP leaves the points with the latest time where they are.
const TIME_S: f32 = 1e-9;

#[derive(Clone, Copy)]
pub(super) enum DerivedField {
    Intensity,
    Ring,
    Time,
}

impl DerivedField {
    pub const ALL: [Self; 3] = [Self::Intensity, Self::Ring, Self::Time];

    pub fn get_name(self) -> &'static str {
        match self {
            Self::Intensity => "intensity",
            Self::Ring => "ring",
            Self::Time => "time",
        }
    }

    pub fn compute(self, points_m: &[Vec3], channels: Channels) -> Field<'static> {
        let (name, indices) = (self.get_name(), 0..points_m.len());
        match self {
            Self::Intensity => Field::from_values(name, indices.map(|_| 0.0_f32)),
            Self::Ring => Field::from_values(name, compute_rings(points_m, channels)),
            Self::Time => Field::from_values(
                name,
                indices.map(|index| if index == 0 && points_m.len() > 1 { 0.0 } else { TIME_S }),
            ),
        }
    }
}

/// Returns the channel whose elevation is nearest to each point's. Ring 0 is the lowest.
fn compute_rings(points_m: &[Vec3], channels: Channels) -> impl Iterator<Item = u16> {
    let elevations_deg = channels.elevations_deg().take(u16::MAX.into());
    let mut sines =
        Vec::from_iter(elevations_deg.map(|elevation_deg| elevation_deg.to_radians().sin() as f32));
    sines.sort_by(f32::total_cmp);
    sines.dedup();
    // Ring `i` spans the sines from `bounds[i]` to `bounds[i + 1]`.
    let midpoints = sines.array_windows().map(|&[lower, upper]| lower.midpoint(upper));
    let bounds = Vec::from_iter([f32::NEG_INFINITY].into_iter().chain(midpoints).chain([f32::INFINITY]));
    let mut ring = 0_usize;
    let find_ring = move |point_m: &Vec3| {
        let sine = point_m.z / point_m.length();
        // AirSim sends one channel after another, and Cosys each column from the top, so the search is rarely needed.
        let contains_point = |&ring: &usize| bounds[ring] < sine && sine <= bounds[ring + 1];
        ring = ([ring, ring.saturating_sub(1)].into_iter().find(contains_point))
            .unwrap_or_else(|| bounds[1..].partition_point(|&bound| bound < sine));
        ring as u16
    };
    points_m.iter().map(find_ring)
}
