//! The graph of named frames, which resolves `relative_to` chains to world poses.

use std::collections::HashMap;

use glam::{DQuat, DVec3, EulerRot};

use super::error::Result;
use super::xml::Element;
use crate::world::Pose;

/// A longer chain is reported as a cycle.
const MAX_CHAIN_LENGTH: usize = 1000;

/// A million kilometres. Beyond it, f64 cannot resolve a contact's depth.
const MAX_DISTANCE_M: f64 = 1e9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameId(usize);

impl FrameId {
    pub const WORLD: Self = Self(usize::MAX);
}

/// The namespace for frame names: the world or one model.
#[derive(Clone, Debug)]
pub struct Scope {
    /// Empty, or ending in `::`.
    pub prefix: String,
    /// The frame that `__model__` refers to.
    pub frame: FrameId,
}

struct Frame<'a> {
    element: &'a Element,
    scope: Scope,
    /// Applies when neither the pose nor the element names another frame.
    default_parent: FrameId,
    placement: Option<String>,
}

#[derive(Default)]
pub struct Frames<'a> {
    frames: Vec<Frame<'a>>,
    names: HashMap<String, FrameId>,
}

impl<'a> Frames<'a> {
    /// Adds the frame of an element that has a `<pose>`. Forward references are allowed until it is resolved.
    pub fn add(&mut self, element: &'a Element, scope: &Scope, default_parent: FrameId) -> FrameId {
        self.frames.push(Frame { element, scope: scope.clone(), default_parent, placement: None });
        FrameId(self.frames.len() - 1)
    }

    /// Old files may use one name for a link and a joint. The first registration takes precedence.
    pub fn set_name(&mut self, frame: FrameId, scoped_name: String) {
        self.names.entry(scoped_name).or_insert(frame);
    }

    pub fn is_named(&self, scoped_name: &str) -> bool {
        self.names.contains_key(scoped_name)
    }

    /// Makes the pose of `model` apply to its inner frame `scoped_name` instead of its origin.
    pub fn set_placement_frame(&mut self, model: FrameId, scoped_name: String) {
        self.frames[model.0].placement = Some(scoped_name);
    }

    pub fn world_from(&self, frame: FrameId) -> Result<Pose> {
        self.resolve_pose_in(FrameId::WORLD, frame)
    }

    fn resolve_pose_in(&self, ancestor: FrameId, start: FrameId) -> Result<Pose> {
        let (mut current, mut pose) = (start, Pose::IDENTITY);
        for _ in 0..MAX_CHAIN_LENGTH {
            if current == ancestor {
                return Ok(pose);
            }
            let Some(frame) = self.frames.get(current.0) else {
                return Err(self.frames[ancestor.0]
                    .element
                    .make_error("its placement frame is not attached to the model"));
            };
            if let Some(name) = &frame.placement {
                let make_unknown_error =
                    || frame.element.make_error(format!("its placement frame '{name}' does not exist"));
                pose = self
                    .resolve_pose_in(current, *self.names.get(name).ok_or_else(make_unknown_error)?)?
                    .inverse()
                    * pose;
            }
            pose = read_pose(frame.element)? * pose;
            current = self.resolve_parent(frame)?;
        }
        Err(self.frames[start.0].element.make_error("its pose is relative to a cycle of frames"))
    }

    fn resolve_parent(&self, frame: &Frame) -> Result<FrameId> {
        let element = frame.element;
        let pose = element.find("pose");
        let implied = || match element.tag.as_str() {
            "frame" => element.attribute("attached_to"),
            "joint" => element.find_value("child").map(Element::trimmed_text),
            _ => None,
        };
        let Some(name) =
            pose.and_then(|pose| pose.attribute("relative_to").or(pose.attribute("frame"))).or_else(implied)
        else {
            return Ok(frame.default_parent);
        };
        match name {
            "__model__" => Ok(frame.scope.frame),
            "world" if frame.scope.prefix.is_empty() => Ok(FrameId::WORLD),
            _ => {
                // A nested model that was flattened to SDF 1.7 is an explicit frame named `NAME::__model__`.
                let find = |name| self.names.get(&format!("{}{name}", frame.scope.prefix)).copied();
                let make_unknown_error = || {
                    pose.unwrap_or(element).make_error(format!("no frame is named '{name}' in this scope"))
                };
                find(name)
                    .or_else(|| find(name.trim_end_matches("::__model__")))
                    .ok_or_else(make_unknown_error)
            }
        }
    }
}

/// Reads the `<pose>` of `parent` without resolving `relative_to`.
pub fn read_pose(parent: &Element) -> Result<Pose> {
    let Some(pose) = parent.find_value("pose") else { return Ok(Pose::IDENTITY) };
    let (position_m, rotation) = match pose.attribute("rotation_format") {
        None | Some("euler_rpy") => {
            let [x, y, z, roll, pitch, yaw] = pose.parse_numbers()?;
            let unit_rad = if pose.get_bool_attribute("degrees")? { 1f64.to_radians() } else { 1.0 };
            (
                DVec3::new(x, y, z),
                DQuat::from_euler(EulerRot::ZYX, yaw * unit_rad, pitch * unit_rad, roll * unit_rad),
            )
        }
        Some("quat_xyzw") => {
            let [x, y, z, rotation @ ..] = pose.parse_numbers::<7>()?;
            let rotation = DQuat::from_array(rotation).normalize();
            if !rotation.is_finite() {
                return Err(pose.make_error("the quaternion has length 0"));
            }
            (DVec3::new(x, y, z), rotation)
        }
        Some(other) => {
            return Err(pose.make_error(format!("rotation_format is '{other}', not euler_rpy or quat_xyzw")));
        }
    };
    if position_m.length() > MAX_DISTANCE_M {
        return Err(pose.make_error(format!("the translation exceeds the limit of {MAX_DISTANCE_M:e} m")));
    }
    Ok(Pose::from_parts(position_m, rotation))
}
