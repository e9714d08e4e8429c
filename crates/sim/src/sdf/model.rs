//! Reads models in two passes, because poses may contain forward references: the first declares every frame,
//! and the second reads the contents.

use std::collections::HashMap;

use glam::DVec3;

use super::error::Result;
use super::frames::{FrameId, Frames, Scope};
use super::geometry::GeometryReader;
use super::link::{DeclaredLink, InheritedProperties, LinkReader};
use super::sensor::is_gpu_lidar;
use super::warnings::Warnings;
use super::xml::Element;
use crate::world::{Link, Model, Twist, World, segmentation_id};

/// Gazebo system plugins whose functions are always enabled in this simulator.
const BUILTIN_SYSTEMS: [&str; 4] = ["::Physics", "::Sensors", "::SceneBroadcaster", "::UserCommands"];

struct DeclaredModel<'a> {
    element: &'a Element,
    name: String,
    frame: FrameId,
    top_level: usize,
    /// The indices of the model's links, including those of nested models.
    links: std::ops::Range<usize>,
}

struct Declarations<'a, 'w> {
    frames: Frames<'a>,
    models: Vec<DeclaredModel<'a>>,
    links: Vec<DeclaredLink<'a>>,
    joints: Vec<(&'a Element, Scope)>,
    /// The next numeric suffix for each duplicated name.
    next_suffix: HashMap<String, usize>,
    warnings: &'w mut Warnings,
}

pub fn read_all(
    element: &Element,
    world: &mut World,
    geometries: GeometryReader,
    warnings: &mut Warnings,
) -> Result<()> {
    let mut declared = Declarations {
        frames: Frames::default(),
        models: Vec::new(),
        links: Vec::new(),
        joints: Vec::new(),
        next_suffix: HashMap::new(),
        warnings,
    };
    declared.declare_children(element, &Scope { prefix: String::new(), frame: FrameId::WORLD }, None)?;
    let Declarations { frames, models, links, joints, warnings, .. } = declared;

    let with_visuals = element.any(&is_gpu_lidar);
    let mut reader = LinkReader { frames, geometries, warnings, world, with_visuals };
    for link in &links {
        reader.read(link)?;
    }
    let frames = reader.frames;

    let link_names: HashMap<_, _> =
        links.iter().enumerate().map(|(index, link)| (link.name.as_str(), index)).collect();
    for model in &models {
        let named = model.element.attribute("canonical_link").map(|link| format!("{}::{link}", model.name));
        let own = model.links.clone().find(|&link| links[link].scope.frame == model.frame);
        let canonical_link = named
            .and_then(|name| link_names.get(name.as_str()).copied())
            .or(own)
            .or(model.links.clone().next());
        world.models.push(Model {
            name: model.name.clone(),
            top_level: model.top_level,
            world_from_model: frames.world_from(model.frame)?,
            canonical_link,
            segmentation_id: segmentation_id(&model.name),
        });
    }
    for (joint, scope) in &joints {
        let end = |tag| {
            let name = joint.find_value(tag).map_or("world", Element::trimmed_text);
            let scoped = format!("{}{name}", scope.prefix);
            let model_link = || world.models[world.find_model(&scoped)?].canonical_link;
            (name, link_names.get(scoped.as_str()).copied().or_else(model_link))
        };
        let name = format!("{}{}", scope.prefix, joint.name());
        match (end("parent"), end("child")) {
            ((_, Some(parent)), (_, Some(child))) => weld(&mut world.links, parent, child),
            (("world", _), (_, Some(link))) | ((_, Some(link)), ("world", _)) => {
                world.links[link].is_static = true
            }
            _ => warnings.add("joints skipped, because they do not connect two links", &name),
        }
        if joint.attribute("type") != Some("fixed") {
            warnings.add("joints welded in their starting position", &name);
        }
    }
    for index in 0..world.links.len() {
        world.links[index].weld_root = find_weld_root(&world.links, index);
    }
    Ok(())
}

fn find_weld_root(links: &[Link], mut link: usize) -> usize {
    while links[link].weld_root != link {
        link = links[link].weld_root;
    }
    link
}

fn weld(links: &mut [Link], first: usize, second: usize) {
    let roots = [find_weld_root(links, first), find_weld_root(links, second)];
    for link in [first, second, roots[0], roots[1]] {
        links[link].weld_root = roots[0].min(roots[1]);
    }
}

impl<'a> Declarations<'a, '_> {
    fn declare_children(
        &mut self,
        parent: &'a Element,
        scope: &Scope,
        inherited: Option<InheritedProperties>,
    ) -> Result<()> {
        for child in &parent.children {
            let name = || format!("{}{}", scope.prefix, child.name());
            match (child.tag.as_str(), inherited) {
                ("model", _) => self.declare_model(child, scope, inherited)?,
                ("link", Some(inherited)) => {
                    let frame = self.frames.add(child, scope, scope.frame);
                    self.frames.set_name(frame, name());
                    self.links.push(DeclaredLink {
                        element: child,
                        name: name(),
                        scope: scope.clone(),
                        frame,
                        inherited,
                    });
                }
                ("actor" | "population" | "road" | "gripper", _) => {
                    self.warnings.add("not simulated", &format!("{} {}", child.tag, name()));
                }
                ("plugin", _) if !is_supported_plugin(child) => {
                    self.warnings.add("plugins not run", child.attribute("filename").unwrap_or(child.name()));
                }
                ("wind", _) if child.get_vector("linear_velocity", DVec3::ZERO)? != DVec3::ZERO => {
                    self.warnings.add("not simulated", "wind");
                }
                _ => {}
            }
        }
        // Registered after the links, which take precedence if a name is shared.
        for child in parent.find_all("frame").chain(parent.find_all("joint")) {
            let frame = self.frames.add(child, scope, scope.frame);
            self.frames.set_name(frame, format!("{}{}", scope.prefix, child.name()));
        }
        self.joints.extend(parent.find_all("joint").map(|joint| (joint, scope.clone())));
        Ok(())
    }

    fn declare_model(
        &mut self,
        element: &'a Element,
        outer: &Scope,
        parent: Option<InheritedProperties>,
    ) -> Result<()> {
        let frame = self.frames.add(element, outer, outer.frame);
        let index = self.models.len();
        let is_merged =
            element.get_bool_attribute("merge")? && (parent.is_some() || element.find("link").is_none());
        let prefix = if is_merged {
            outer.prefix.clone()
        } else {
            let name = self.make_unique_name(format!("{}{}", outer.prefix, element.name()));
            self.frames.set_name(frame, name.clone());
            let prefix = format!("{name}::");
            let top_level = parent.map_or(index, |parent| parent.model);
            self.models.push(DeclaredModel { element, name, frame, top_level, links: 0..0 });
            prefix
        };
        if let Some(placement) = element.attribute("placement_frame").filter(|&name| name != "__model__") {
            self.frames.set_placement_frame(frame, format!("{prefix}{placement}"));
        }

        let inherited = InheritedProperties {
            model: parent.map_or(index, |parent| parent.model),
            is_static: element.get_bool("static", false)? || parent.is_some_and(|parent| parent.is_static),
            self_collide: element.get_bool("self_collide", false)?,
            can_sleep: element.get_bool("allow_auto_disable", true)? && element.find("joint").is_none(),
            velocity: read_initial_velocity(element)?
                .or(parent.map(|parent| parent.velocity))
                .unwrap_or_default(),
        };
        let first_link = self.links.len();
        // Elements merged into the world have no enclosing model.
        let inherited = (parent.is_some() || !is_merged).then_some(inherited);
        self.declare_children(element, &Scope { prefix, frame }, inherited)?;
        if !is_merged {
            self.models[index].links = first_link..self.links.len();
        }
        Ok(())
    }

    fn make_unique_name(&mut self, name: String) -> String {
        let mut unique = name.clone();
        while self.frames.is_named(&unique) {
            self.warnings.add("models renamed with a numeric suffix, because they share a name", &name);
            let next_suffix = self.next_suffix.entry(name.clone()).or_default();
            unique = format!("{name}_{next_suffix}");
            *next_suffix += 1;
        }
        unique
    }
}

fn sets_initial_velocity(plugin: &Element) -> bool {
    plugin.attribute("filename").is_some_and(|file| file.contains("InitialVelocityPlugin"))
}

fn is_supported_plugin(plugin: &Element) -> bool {
    sets_initial_velocity(plugin) || BUILTIN_SYSTEMS.iter().any(|system| plugin.name().ends_with(system))
}

fn read_initial_velocity(model: &Element) -> Result<Option<Twist>> {
    let Some(plugin) = model.find_all("plugin").find(|plugin| sets_initial_velocity(plugin)) else {
        return Ok(None);
    };
    Ok(Some(Twist {
        linear_mps: plugin.get_vector("linear", DVec3::ZERO)?,
        angular_radps: plugin.get_vector("angular", DVec3::ZERO)?,
    }))
}
