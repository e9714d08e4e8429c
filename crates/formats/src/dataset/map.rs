//! Exports all of a lidar's slices as one cloud in the world frame, thinned by voxels.

use lidarscope_core::voxel_grid::VoxelGrid;

use super::output_directory::{Destination, OutputDirectory};
use super::selection::Input;
use crate::cloud::{self, ExportFormat};
use crate::error::{Result, invalid};

/// Keeps the grid and the encoded file under 1 GB, for a simulated lidar's fields.
const MAX_VOXELS: usize = 5_000_000;

/// Returns the map's point count.
pub fn export_map(
    mut input: Input,
    destination: &Destination,
    format: ExportFormat,
    voxel_size_m: f64,
) -> Result<usize> {
    let file_name = format!("map.{}", format.get_extension());
    let output = OutputDirectory::create(destination, &[&file_name])?;
    let mut grid = None;
    input.visit_samples(|_, sample| {
        let Some(slice) = sample.lidar().map(|frame| &frame.revolution.newest) else { return Ok(()) };
        let grid = grid.get_or_insert_with(|| VoxelGrid::new(slice.world_from_sensor.translation_m, voxel_size_m));
        grid.insert_slice(slice);
        if grid.voxel_count() > MAX_VOXELS {
            return Err(invalid!(
                "the map exceeds the limit of {MAX_VOXELS} voxels at {voxel_size_m} m; increase --voxel, or use --start and --end"
            ));
        }
        Ok(())
    })?;
    let (cloud, pose) = grid.map_or_default(|grid| (grid.to_cloud(|_| true), grid.get_pose()));
    std::fs::write(output.get_staging_path().join(file_name), cloud::write(&cloud, Some(&pose), format))?;
    output.commit()?;
    Ok(cloud.len())
}
