//! The lines and dots that are drawn in the scene, apart from the clouds.

use std::sync::Arc;

use glam::{DAffine3, Vec3};

/// Red, green, blue and opacity, from 0 to 1.
pub type Colour = [f32; 4];

/// Lines or dots of one colour. The vertex buffer is cached on the GPU while the same `Arc` is drawn.
#[derive(Clone, Debug)]
pub struct Drawing {
    pub vertices_m: Arc<Vec<Vec3>>,
    pub world_from_local: DAffine3,
    pub colour: Colour,
    pub stroke: Stroke,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stroke {
    /// A line for each pair of vertices, with depth testing.
    Lines,
    /// A line for each pair of vertices, without depth testing.
    LinesOnTop,
    /// Round points, without depth testing.
    Dots { size_px: f32 },
}
