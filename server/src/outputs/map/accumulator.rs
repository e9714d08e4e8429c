//! The maps of all lidars, within one budget. The newest slices are exact, and older ones are thinned by voxels.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use glam::DQuat;
use lidarscope_core::cloud::Cloud;
use lidarscope_core::frames::{Sensor, Transform, World};
use lidarscope_core::revolution::Slice;
use lidarscope_core::sample::Sample;
use lidarscope_core::seconds_from_nanos;
use lidarscope_core::voxel_grid::VoxelGrid;

const INITIAL_VOXEL_SIZE_M: f64 = 0.05;

/// The memory of a slice apart from its points, expressed in points, so that empty slices are bounded too.
const SLICE_OVERHEAD_POINTS: usize = 20;

/// The size of a point with intensity and segmentation. A larger point counts as proportionally more.
const POINT_BYTES: usize = 20;

#[derive(Clone, Copy)]
pub struct MapLimits {
    pub max_exact_points: usize,
    /// Shared equally by the thinned maps.
    pub max_voxels: usize,
}

pub struct MapAccumulator {
    limits: MapLimits,
    maps: HashMap<Arc<str>, LidarMap>,
}

#[derive(Default)]
struct LidarMap {
    /// The sequence epoch and the map generation. When either changes, the map starts again.
    generation: [u32; 2],
    slices: VecDeque<Slice>,
    /// The sum of [`get_cost_points`] over `slices`.
    cost_points: usize,
    /// The slices that preceded `slices`.
    thinned: Option<VoxelGrid>,
}

pub struct MergedMap {
    pub cloud: Cloud,
    pub world_from_cloud: Transform<World, Sensor>,
    /// `None` if `cloud` has every point.
    pub voxel_size_m: Option<f64>,
}

fn get_cost_points(slice: &Slice) -> usize {
    slice.cloud.len().max(slice.cloud.size_bytes() / POINT_BYTES) + SLICE_OVERHEAD_POINTS
}

impl MapAccumulator {
    pub fn new(limits: MapLimits) -> Self {
        Self { limits, maps: HashMap::new() }
    }

    pub fn add_sample(&mut self, sample: &Sample) {
        let Some(frame) = sample.lidar() else { return };
        let map = self.maps.entry(Arc::clone(&sample.header.sensor_id)).or_default();
        let generation = [sample.sequence_epoch, frame.map_generation];
        if map.generation != generation {
            *map = LidarMap { generation, ..LidarMap::default() };
        }
        let last_sequence = map.slices.back().map_or(0, |slice| slice.sequence);
        for slice in frame.revolution.slices().filter(|slice| slice.sequence > last_sequence) {
            map.cost_points += get_cost_points(slice);
            map.slices.push_back(slice.clone());
        }
        while self.maps.values().map(|map| map.cost_points).sum::<usize>() > self.limits.max_exact_points
            && self.thin_oldest_slice().is_some()
        {}
    }

    /// Moves the oldest slice of the largest map to its voxel grid. Each map keeps its newest slice.
    fn thin_oldest_slice(&mut self) -> Option<()> {
        let thinned_count = self.maps.values().filter(|map| map.thinned.is_some()).count();
        let map =
            self.maps.values_mut().filter(|map| map.slices.len() > 1).max_by_key(|map| map.cost_points)?;
        let max_voxels = self.limits.max_voxels / (thinned_count + usize::from(map.thinned.is_none()));
        let slice = map.slices.pop_front()?;
        map.cost_points -= get_cost_points(&slice);
        let grid = map.thinned.get_or_insert_with(|| {
            VoxelGrid::new(slice.world_from_sensor.translation_m, INITIAL_VOXEL_SIZE_M)
        });
        grid.insert_slice(&slice);
        self.maps.values_mut().flat_map(|map| &mut map.thinned).for_each(|grid| grid.coarsen_to(max_voxels));
        Some(())
    }

    pub fn remove_sensor(&mut self, sensor_id: &str) {
        self.maps.remove(sensor_id);
    }

    pub fn get_max_voxel_size_m(&self) -> Option<f64> {
        let grids = self.maps.values().flat_map(|map| &map.thinned).filter(|grid| grid.voxel_count() > 0);
        grids.map(|grid| grid.voxel_size_m).reduce(f64::max)
    }

    /// Merges the points of the last `max_age_s` simulated seconds, relative to the newest position. With `last`,
    /// the map is as it was at that sample, or `None` if that state is gone.
    pub fn merge(&self, sensor_id: &str, max_age_s: f64, last: Option<&Sample>) -> Option<MergedMap> {
        let map = self.maps.get(sensor_id)?;
        let newest = match last {
            Some(last) => {
                let frame = last
                    .lidar()
                    .filter(|frame| map.generation == [last.sequence_epoch, frame.map_generation])?;
                map.slices.iter().find(|slice| slice.sequence == frame.revolution.newest.sequence)?
            }
            None => map.slices.back()?,
        };
        let world_from_cloud = Transform::new(newest.world_from_sensor.translation_m, DQuat::IDENTITY);
        let is_recent =
            |stamp_nanos: u64| seconds_from_nanos(newest.stamp_nanos.saturating_sub(stamp_nanos)) < max_age_s;
        let mut merged = MergedMap { cloud: Cloud::default(), world_from_cloud, voxel_size_m: None };
        if let Some(grid) = &map.thinned {
            let cloud = grid.to_cloud(is_recent);
            merged.voxel_size_m = (!cloud.is_empty()).then_some(grid.voxel_size_m);
            merged.cloud.append(&cloud, &(world_from_cloud.inverse() * grid.get_pose()));
        }
        for slice in map
            .slices
            .iter()
            .filter(|slice| slice.sequence <= newest.sequence && is_recent(slice.stamp_nanos))
        {
            merged
                .cloud
                .append_measured(&slice.cloud, &(world_from_cloud.inverse() * slice.world_from_sensor));
        }
        Some(merged)
    }
}

#[cfg(test)]
mod tests {
    use glam::{DVec3, Vec3};
    use lidarscope_core::header::{Header, Status};
    use lidarscope_core::lidar::ScanPipeline;
    use lidarscope_core::sample::Reading;

    use super::*;

    /// Adds 100 slices, each of 1,000 points along one metre of a wall at y = 2, from x = 0 to x = 100.
    fn accumulate_wall(limits: MapLimits) -> MapAccumulator {
        let (mut accumulator, mut pipeline) = (MapAccumulator::new(limits), ScanPipeline::default());
        let mut header = Header::unsampled("lidar", None);
        for index in 0..100 {
            header = header.next((index + 1) * 100_000_000, Status::Valid);
            let points_m = Vec::from_fn(1000, |point| Vec3::new(point as f32 / 1000.0, 2.0, 0.0));
            let slice = Slice {
                sequence: header.sequence,
                stamp_nanos: header.timestamp_nanos,
                span_nanos: 100_000_000,
                world_from_sensor: Transform::new(DVec3::X * index as f64, DQuat::IDENTITY),
                cloud: Arc::new(Cloud {
                    intensity: vec![index as f32; 1000],
                    ..Cloud::from_points(points_m)
                }),
            };
            accumulator.add_sample(&Sample {
                header: header.clone(),
                cause: None,
                dropped: 0,
                dropped_by_cause: Default::default(),
                repeats: 0,
                sequence_epoch: 0,
                is_duplicate: false,
                arrived_unix_ms: 0.0,
                reading: Reading::Lidar(pipeline.accept(slice, 100_000_000).unwrap()),
            });
        }
        accumulator
    }

    #[test]
    fn map_past_its_limit_is_thinned_and_still_covers_its_oldest_part() {
        let accumulator = accumulate_wall(MapLimits { max_exact_points: 10_200, max_voxels: 500 });
        let MergedMap { cloud, world_from_cloud, voxel_size_m } =
            accumulator.merge("lidar", f64::INFINITY, None).unwrap();
        // 90 m need 900 voxels of 0.1 m, and 450 of 0.2 m.
        assert_eq!((voxel_size_m, accumulator.get_max_voxel_size_m()), (Some(0.2), Some(0.2)));
        assert_eq!((cloud.len(), cloud.intensity.len(), cloud.segmentation.len()), (10_450, 10_450, 0));
        let mut xs_m = vec![0.0];
        for (point_m, intensity) in cloud.points_m.iter().zip(&cloud.intensity) {
            let world_m = world_from_cloud.apply(point_m.as_dvec3());
            assert_eq!((world_m.y, world_m.x.floor()), (2.0, f64::from(*intensity)));
            xs_m.push(world_m.x);
        }
        xs_m.sort_by(f64::total_cmp);
        assert!(xs_m.array_windows().all(|[left_m, right_m]| right_m - left_m <= 0.4));
    }

    #[test]
    fn recent_part_of_a_thinned_map_is_exact() {
        let accumulator = accumulate_wall(MapLimits { max_exact_points: 10_200, max_voxels: 500 });
        let recent = accumulator.merge("lidar", 0.45, None).unwrap();
        assert_eq!((recent.cloud.len(), recent.voxel_size_m), (5000, None));
    }
}
