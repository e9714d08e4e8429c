//! A vehicle's collision shape, which blocks other vehicles and lidar rays.

use std::sync::Arc;

use crate::world::{Pose, Shape, Solid, segmentation_id};

#[derive(Clone)]
pub struct Hull {
    pub name: Arc<str>,
    pub shape: Shape,
    pub world_from_hull: Pose,
    pub solid: Solid,
}

impl Hull {
    pub fn new(name: &str, shape: Shape, world_from_hull: Pose) -> Self {
        let (_, solid) = shape.to_solid().expect("a hull is a ball or a box");
        Self { name: name.into(), shape, world_from_hull, solid }
    }

    pub fn segmentation_id(&self) -> i32 {
        segmentation_id(&self.name)
    }
}
