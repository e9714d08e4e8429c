//! One cloud as the renderer draws it.

use std::sync::Arc;

use glam::{DMat4, Vec3};
use lidarscope_core::cloud::Cloud;

use super::colour::ColourMapping;

/// How the points of one cloud are coloured.
#[derive(Clone, Copy, Debug)]
pub enum Colouring {
    /// By a mapping that is normalised to the range 0 to 1.
    Palette(ColourMapping),
    Segments,
    /// By the cloud's one further field, which is a packed colour.
    Rgb,
    Uniform(Vec3),
}

pub struct PointBatch {
    pub cloud: Arc<Cloud>,
    pub world_from_local: DMat4,
    pub colouring: Colouring,
    /// The fraction of the background colour that is mixed in.
    pub dimming: f32,
}

impl PointBatch {
    /// Returns the shader's `value` of each point.
    pub fn read_values(&self) -> Vec<f32> {
        let cloud = &*self.cloud;
        match self.colouring {
            Colouring::Palette(mapping) => {
                Vec::from_fn(cloud.len(), |index| mapping.values.read_value(cloud, index))
            }
            Colouring::Segments => cloud.segmentation.iter().map(|&id| id as f32).collect(),
            // Without alpha the colour has 24 bits, which a float32 holds exactly.
            Colouring::Rgb => Vec::from_fn(cloud.len(), |index| {
                (cloud.fields[0].get_value::<u32>(index) & 0xff_ffff) as f32
            }),
            Colouring::Uniform(_) => Vec::new(),
        }
    }
}
