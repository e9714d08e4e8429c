//! A snapshot of the world and the vehicles, kept until its rays are cast.

use std::sync::Arc;

use crate::hull::Hull;
use crate::rays::{RangeImage, Target};
use crate::world::{Pose, RaySensor, SensedGeometry, World};

/// Cheap to clone, because all fields are shared.
#[derive(Clone)]
pub struct Scene {
    pub world: Arc<World>,
    pub world_from_link: Arc<[Pose]>,
    pub hulls: Arc<[Hull]>,
}

/// The attributes reported for the object that a ray hits.
pub struct Label<'a> {
    pub name: &'a str,
    pub segmentation_id: i32,
    pub intensity: f32,
}

impl Scene {
    /// Adds the world's parts to `image`, and returns the labels indexed by hit id, which is the part's index.
    pub fn cast_on_world(
        &self,
        image: &mut RangeImage,
        world_from_sensor: &Pose,
        sensor: Option<&RaySensor>,
    ) -> Vec<Label<'_>> {
        let world = &*self.world;
        let (parts, mask) = match sensor.map(|sensor| sensor.sensed_geometry) {
            Some(SensedGeometry::Visuals { mask }) => (&world.visuals, mask),
            _ => (&world.collisions, u32::MAX),
        };
        let mut labels = Vec::with_capacity(parts.len());
        for (id, part) in (0..).zip(parts) {
            let model = world.links[part.link].model;
            let own_model_sensor = sensor.filter(|sensor| world.links[sensor.link].model == model);
            if part.visibility_flags & mask != 0 {
                image.add(&Target {
                    shape: &part.shape,
                    sensor_from_shape: world_from_sensor
                        .inv_mul(&(self.world_from_link[part.link] * part.link_from_part)),
                    min_range_m: own_model_sensor.map_or(0.0, |sensor| sensor.range_min_m as f32),
                    id,
                });
            }
            let model = &world.models[model];
            labels.push(Label {
                name: &model.name,
                segmentation_id: model.segmentation_id,
                intensity: part.intensity,
            });
        }
        labels
    }

    /// Adds every vehicle except `own_vehicle` to `image`, and appends their labels to `labels`.
    pub fn cast_on_vehicles<'a>(
        &'a self,
        image: &mut RangeImage,
        world_from_sensor: &Pose,
        own_vehicle: &str,
        labels: &mut Vec<Label<'a>>,
    ) {
        for hull in self.hulls.iter().filter(|hull| &*hull.name != own_vehicle) {
            let sensor_from_shape = world_from_sensor.inv_mul(&hull.world_from_hull);
            image.add(&Target {
                shape: &hull.shape,
                sensor_from_shape,
                min_range_m: 0.0,
                id: labels.len() as u32,
            });
            labels.push(Label { name: &hull.name, segmentation_id: hull.segmentation_id(), intensity: 0.0 });
        }
    }
}
