//! A link with its mass, collisions, visuals and sensors.

use glam::{DMat3, DVec3};

use super::error::Result;
use super::frames::{FrameId, Frames, Scope, read_pose};
use super::geometry::GeometryReader;
use super::warnings::Warnings;
use super::xml::Element;
use super::{sensor, surface};
use crate::world::{Inertial, Link, Part, Pose, Shape, Twist, World};

/// The properties that a link inherits from its enclosing models.
#[derive(Clone, Copy)]
pub struct InheritedProperties {
    pub model: usize,
    pub is_static: bool,
    pub self_collide: bool,
    pub can_sleep: bool,
    pub velocity: Twist,
}

pub struct DeclaredLink<'a> {
    pub element: &'a Element,
    pub name: String,
    pub scope: Scope,
    pub frame: FrameId,
    pub inherited: InheritedProperties,
}

pub struct LinkReader<'a, 'r> {
    pub frames: Frames<'a>,
    pub geometries: GeometryReader<'r>,
    pub warnings: &'r mut Warnings,
    pub world: &'r mut World,
    pub with_visuals: bool,
}

const UNIT_INERTIAL: Inertial =
    Inertial { mass_kg: 1.0, center_m: DVec3::ZERO, tensor_kgm2: DMat3::IDENTITY };

impl<'a> LinkReader<'a, '_> {
    pub fn read(&mut self, link: &DeclaredLink<'a>) -> Result<()> {
        let (element, inherited, index) = (link.element, link.inherited, self.world.links.len());
        let mut collisions = self.read_parts(link, "collision", "visual")?;
        // Gazebo stores `max_vel` and `min_depth` per link, so the last collision's values apply to all.
        if let Some(last) = collisions.last().map(|part| part.surface) {
            for part in &mut collisions {
                (part.surface.max_vel, part.surface.min_depth) = (last.max_vel, last.min_depth);
            }
        }
        if self.with_visuals {
            let visuals = self.read_parts(link, "visual", "collision")?;
            self.world.visuals.extend(visuals);
        }
        for child in element.find_all("sensor") {
            let link_from_sensor = self.resolve_link_pose(child, link)?;
            self.world.sensors.extend(sensor::read(child, index, link_from_sensor, self.warnings)?);
        }

        let mut is_static = inherited.is_static || element.get_bool("kinematic", false)?;
        let has_no_geometry =
            !collisions.is_empty() && collisions.iter().all(|part| matches!(part.shape, Shape::Empty));
        if has_no_geometry && !is_static {
            self.warnings
                .add("links made static, because none of their collision shapes was loaded", &link.name);
            is_static = true;
        }
        let mut inertial = read_inertial(element, &collisions)?;
        if !is_static && inertial.mass_kg == 0.0 {
            self.warnings.add("links given a mass of 1 mg in place of 0", &link.name);
            inertial.mass_kg = 1e-6;
        }
        if !is_static && !is_positive_definite(&inertial.tensor_kgm2) {
            self.warnings.add("invalid inertias replaced by that of a 1 m cube", &link.name);
            inertial.tensor_kgm2 = DMat3::IDENTITY * inertial.mass_kg / 6.0;
        }
        if element.get_number("velocity_decay/linear", 0.0)? != 0.0
            || element.get_number("velocity_decay/angular", 0.0)? != 0.0
        {
            self.warnings.add("velocity_decay is not simulated", &link.name);
        }
        self.world.collisions.append(&mut collisions);
        self.world.links.push(Link {
            name: link.name.clone(),
            model: inherited.model,
            world_from_link: self.frames.world_from(link.frame)?,
            weld_root: index,
            inertial,
            velocity: inherited.velocity,
            is_static,
            has_gravity: element.get_bool("gravity", true)?,
            self_collide: inherited.self_collide || element.get_bool("self_collide", false)?,
            can_sleep: inherited.can_sleep && element.find("sensor").is_none(),
        });
        Ok(())
    }

    fn resolve_link_pose(&mut self, child: &'a Element, link: &DeclaredLink) -> Result<Pose> {
        if child
            .find("pose")
            .is_none_or(|pose| pose.attribute("relative_to").or(pose.attribute("frame")).is_none())
        {
            return read_pose(child);
        }
        let frame = self.frames.add(child, &link.scope, link.frame);
        Ok(self.frames.world_from(link.frame)?.inv_mul(&self.frames.world_from(frame)?))
    }

    fn read_parts(&mut self, link: &DeclaredLink<'a>, tag: &'a str, other_tag: &str) -> Result<Vec<Part>> {
        // `laser_retro` is often set on only the collision or only the visual, so each falls back to the other.
        let mut shared_intensity = 0.0;
        if link.element.find_all(tag).all(|part| part.find_value("laser_retro").is_none())
            && let Some(other) =
                link.element.find_all(other_tag).find(|other| other.find_value("laser_retro").is_some())
        {
            shared_intensity = other.get_number("laser_retro", 0.0)?;
        }
        let mut parts = Vec::new();
        for element in link.element.find_all(tag) {
            let name = format!("{}::{}", link.name, element.name());
            parts.push(Part {
                link: self.world.links.len(),
                link_from_part: self.resolve_link_pose(element, link)?,
                shape: self.geometries.read_shape(element, &name, self.warnings)?,
                surface: surface::read(element, &name, link.inherited.is_static, self.warnings)?,
                intensity: element.get_number("laser_retro", shared_intensity)? as f32,
                visibility_flags: element.get_bitmask("visibility_flags")?.unwrap_or(u32::MAX),
                name,
            });
        }
        Ok(parts)
    }
}

fn read_inertial(link: &Element, collisions: &[Part]) -> Result<Inertial> {
    let Some(inertial) = link.find("inertial") else { return Ok(UNIT_INERTIAL) };
    if inertial.get_bool_attribute("auto")? {
        let link_density = inertial.get_positive("density", 1000.0)?;
        let mut parts = Vec::new();
        for (element, part) in link.find_all("collision").zip(collisions) {
            let computed = part.shape.compute_inertial(element.get_positive("density", link_density)?);
            parts.extend(computed.map(|computed| computed.transformed(&part.link_from_part)));
        }
        let computed = parts.into_iter().reduce(Inertial::combine).unwrap_or(UNIT_INERTIAL);
        let mass_kg = inertial.get_positive("mass", computed.mass_kg)?;
        return Ok(Inertial {
            mass_kg,
            tensor_kgm2: computed.tensor_kgm2 * (mass_kg / computed.mass_kg),
            ..computed
        });
    }
    // Published worlds contain NaN here. Reading it as 0 gives an invalid tensor, which is then replaced.
    let entry = |name: &str, default| match inertial.find_value(&format!("inertia/{name}")) {
        Some(element) if element.trimmed_text().parse().is_ok_and(f64::is_nan) => Ok(0.0),
        _ => inertial.get_number(&format!("inertia/{name}"), default),
    };
    let (moment, product) = (|name| entry(name, 1.0), |name| entry(name, 0.0));
    let (xy, xz, yz) = (product("ixy")?, product("ixz")?, product("iyz")?);
    let tensor_kgm2 =
        DMat3::from_cols_array(&[moment("ixx")?, xy, xz, xy, moment("iyy")?, yz, xz, yz, moment("izz")?]);
    let mass_kg = inertial.get_non_negative("mass", 1.0)?;
    Ok(Inertial { mass_kg, center_m: DVec3::ZERO, tensor_kgm2 }.transformed(&read_pose(inertial)?))
}

fn is_positive_definite(tensor: &DMat3) -> bool {
    let (x, y) = (tensor.x_axis, tensor.y_axis);
    x.x > 0.0 && x.x * y.y > x.y * y.x && tensor.determinant() > 0.0
}
