//! Accumulates each lidar's slices since its last teleport, for export as one cloud.

mod accumulator;
mod voxel_grid;

use std::sync::Arc;

use lidarscope_core::sample::Sample;
use lidarscope_hub::{Hub, Item, Output, OutputHandle, OutputOptions, QueuePolicy};
use parking_lot::Mutex;

pub use accumulator::MergedMap;
use accumulator::{MapAccumulator, MapLimits};

/// For all lidars together. Exact points take 120 to 200 MB, and voxels up to 100 MB.
const LIMITS: MapLimits = MapLimits { max_exact_points: 10_000_000, max_voxels: 1_500_000 };

/// Covers the time that an export or a change of voxel size blocks the output.
const MAX_QUEUE_BYTES: usize = 256 << 20;

/// Dropping it stops the output, and frees the maps.
pub struct Maps {
    shared: Arc<SharedMaps>,
    output: OutputHandle,
}

struct SharedMaps {
    accumulator: Mutex<MapAccumulator>,
    /// A copy for I/O threads, which must not wait for `accumulator`.
    max_voxel_size_m: Mutex<Option<f64>>,
}

impl Maps {
    /// Starts with each lidar's current revolution.
    pub fn start(hub: &Hub) -> anyhow::Result<Self> {
        let accumulator = Mutex::new(MapAccumulator::new(LIMITS));
        let shared = Arc::new(SharedMaps { accumulator, max_voxel_size_m: Mutex::default() });
        Ok(Self { output: hub.start_output(MapOutput(Arc::clone(&shared)))?, shared })
    }

    /// Blocks until all samples published so far have been added. See [`MapAccumulator::merge`].
    pub fn merge(&self, sensor_id: &str, max_age_s: f64, last: Option<&Sample>) -> Option<MergedMap> {
        self.output.wait_until_written();
        self.shared.accumulator.lock().merge(sensor_id, max_age_s, last)
    }

    /// Returns `None` while no map is thinned.
    pub fn get_max_voxel_size_m(&self) -> Option<f64> {
        *self.shared.max_voxel_size_m.lock()
    }
}

struct MapOutput(Arc<SharedMaps>);

impl Output for MapOutput {
    fn get_options(&self) -> OutputOptions {
        let options = OutputOptions::new("map", QueuePolicy::Lossless { max_bytes: MAX_QUEUE_BYTES });
        OutputOptions { includes_auxiliary: true, ..options }
    }

    fn write(&mut self, item: Item) -> anyhow::Result<()> {
        let mut accumulator = self.0.accumulator.lock();
        match item {
            Item::Sample(published) => accumulator.add_sample(&published.sample),
            Item::SensorRemoved(sensor_id) => accumulator.remove_sensor(&sensor_id),
            Item::Overflow(count) => anyhow::bail!("the queue overflowed, so the maps lack {count} samples"),
            Item::Event(_) => {}
        }
        *self.0.max_voxel_size_m.lock() = accumulator.get_max_voxel_size_m();
        Ok(())
    }
}
