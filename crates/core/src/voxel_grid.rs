//! A thinned cloud: the newest point of each voxel, with its fields.

use std::collections::HashMap;

use glam::{DQuat, DVec3, IVec3};

use crate::cloud::Cloud;
use crate::frames::{Sensor, Transform, World};
use crate::revolution::Slice;

pub struct VoxelGrid {
    /// A voxel corner near the points, which keeps their f32 coordinates precise.
    origin_m: DVec3,
    pub voxel_size_m: f64,
    /// Relative to `origin_m`, along the world's axes, oldest first. Replaced points stay until the next compaction.
    cloud: Cloud,
    /// The stamp of each point of `cloud`.
    stamps_nanos: Vec<u64>,
    /// The index in `cloud` of each voxel's point.
    point_indices: HashMap<IVec3, u32>,
}

impl VoxelGrid {
    /// `position_m` is any position near the points. The voxels' corners are multiples of `voxel_size_m` in the world.
    pub fn new(position_m: DVec3, voxel_size_m: f64) -> Self {
        Self {
            origin_m: (position_m / voxel_size_m).round() * voxel_size_m,
            voxel_size_m,
            cloud: Cloud::default(),
            stamps_nanos: Vec::new(),
            point_indices: HashMap::new(),
        }
    }

    pub fn voxel_count(&self) -> usize {
        self.point_indices.len()
    }

    /// Replaces the point of each voxel that `slice` has a point in.
    pub fn insert_slice(&mut self, slice: &Slice) {
        let first_index = self.cloud.len();
        self.cloud.append_measured(&slice.cloud, &(self.get_pose().inverse() * slice.world_from_sensor));
        self.stamps_nanos.resize(self.cloud.len(), slice.stamp_nanos);
        self.index_points_from(first_index);
        if self.cloud.len() > self.voxel_count() / 2 * 3 {
            self.remove_replaced_points();
        }
    }

    /// Doubles the voxel size until the grid has at most `max_voxels`.
    pub fn coarsen_to(&mut self, max_voxels: usize) {
        // The eight voxels around the origin never merge.
        while self.voxel_count() > max_voxels.max(8) {
            self.voxel_size_m *= 2.0;
            self.point_indices = HashMap::new();
            self.index_points_from(0);
            self.remove_replaced_points();
        }
    }

    /// The pose of the frame that [`Self::to_cloud`] gives the points in.
    pub fn get_pose(&self) -> Transform<World, Sensor> {
        Transform::new(self.origin_m, DQuat::IDENTITY)
    }

    /// Returns the points whose stamps `is_included` accepts, oldest first.
    pub fn to_cloud(&self, is_included: impl Fn(u64) -> bool) -> Cloud {
        let mut indices = self.list_current_indices();
        indices.retain(|&index| is_included(self.stamps_nanos[index as usize]));
        self.cloud.select(&indices)
    }

    fn index_points_from(&mut self, first_index: usize) {
        for (point_m, index) in self.cloud.points_m[first_index..].iter().zip(first_index as u32..) {
            self.point_indices.insert((point_m.as_dvec3() / self.voxel_size_m).floor().as_ivec3(), index);
        }
    }

    fn list_current_indices(&self) -> Vec<u32> {
        let mut is_current = vec![false; self.cloud.len()];
        self.point_indices.values().for_each(|&index| is_current[index as usize] = true);
        (0..).zip(is_current).filter_map(|(index, is_current)| is_current.then_some(index)).collect()
    }

    fn remove_replaced_points(&mut self) {
        let indices = self.list_current_indices();
        let mut new_indices = vec![0; self.cloud.len()];
        indices.iter().zip(0..).for_each(|(&index, new_index)| new_indices[index as usize] = new_index);
        self.point_indices.values_mut().for_each(|index| *index = new_indices[*index as usize]);
        self.stamps_nanos = indices.iter().map(|&index| self.stamps_nanos[index as usize]).collect();
        self.cloud = self.cloud.select(&indices);
    }
}
