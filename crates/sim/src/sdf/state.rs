//! The `<state>` of a saved world, which overrides the world's declarations.

use std::collections::HashMap;
use std::ops::Range;

use glam::DVec3;

use super::error::Result;
use super::frames::read_pose;
use super::xml::Element;
use crate::world::{Twist, World};

pub fn apply_insertions_and_deletions(world: &mut Element) {
    let Some(state) = world.find("state").cloned() else { return };
    for inserted in state.find_all("insertions").flat_map(|insertions| insertions.find_all("model")) {
        if !world.find_all("model").any(|model| model.name() == inserted.name()) {
            world.children.push(inserted.clone());
        }
    }
    for deleted in state.find_all("deletions").flat_map(|deletions| deletions.find_all("name")) {
        world.children.retain(|child| match child.tag.as_str() {
            "model" => child.name() != deleted.trimmed_text(),
            "include" => {
                child.find_value("name").is_none_or(|name| name.trimmed_text() != deleted.trimmed_text())
            }
            _ => true,
        });
    }
}

pub fn apply(state: &Element, world: &mut World) -> Result<()> {
    let names = Names {
        models: world.models.iter().enumerate().map(|(index, model)| (model.name.clone(), index)).collect(),
        links: world.links.iter().enumerate().map(|(index, link)| (link.name.clone(), index)).collect(),
    };
    state.find_all("model").try_for_each(|model| apply_model(model, "", &names, world))
}

struct Names {
    models: HashMap<String, usize>,
    links: HashMap<String, usize>,
}

/// Every pose in a state is in the world frame. A model's pose moves all its links, and a link's pose overrides that.
fn apply_model(state: &Element, outer: &str, names: &Names, world: &mut World) -> Result<()> {
    let name = format!("{outer}{}", state.name());
    let Some(&index) = names.models.get(&name) else { return Ok(()) };
    let (prefix, top_level) = (format!("{name}::"), world.models[index].top_level);
    let candidates = equal_range(&world.links, top_level, |link| link.model);
    let links: Vec<_> = candidates.filter(|&link| world.links[link].name.starts_with(&prefix)).collect();

    if state.find_value("pose").is_some() {
        let displacement = read_pose(state)? * world.models[index].world_from_model.inverse();
        for &link in &links {
            world.links[link].world_from_link = displacement * world.links[link].world_from_link;
        }
        let candidates = equal_range(&world.models, top_level, |model| model.top_level);
        for model in world.models[candidates]
            .iter_mut()
            .filter(|model| model.name == name || model.name.starts_with(&prefix))
        {
            model.world_from_model = displacement * model.world_from_model;
        }
    }
    let scale = state.get_vector("scale", DVec3::ONE)?;
    if scale.min_element() <= 0.0 {
        return Err(state.make_error(format!("its scale must be above 0, not {scale}")));
    }
    if scale != DVec3::ONE {
        // A nested model has its own state, and therefore its own scale.
        let is_own =
            |link: usize| world.links[link].name.strip_prefix(&prefix).is_some_and(|own| !own.contains("::"));
        for parts in [&mut world.collisions, &mut world.visuals] {
            let candidates = equal_range(parts, top_level, |part| world.links[part.link].model);
            for part in parts[candidates].iter_mut().filter(|part| is_own(part.link)) {
                part.shape = part.shape.scaled(scale);
                part.link_from_part.translation *= scale;
            }
        }
    }

    for link_state in state.find_all("link") {
        let Some(&link) = names.links.get(&format!("{prefix}{}", link_state.name())) else { continue };
        if link_state.find_value("pose").is_some() {
            let pose = read_pose(link_state)?;
            let model = &mut world.models[index];
            if model.canonical_link == Some(link) {
                model.world_from_model =
                    pose * world.links[link].world_from_link.inv_mul(&model.world_from_model);
            }
            world.links[link].world_from_link = pose;
        }
        if let Some(velocity) = link_state.find_value("velocity") {
            let [x, y, z, angular @ ..] = velocity.parse_numbers::<6>()?;
            world.links[link].velocity =
                Twist { linear_mps: DVec3::new(x, y, z), angular_radps: angular.into() };
        }
    }
    state.find_all("model").try_for_each(|nested| apply_model(nested, &prefix, names, world))
}

/// Models, links and parts are stored in the order of their outermost models.
fn equal_range<T>(items: &[T], top_level: usize, top_level_of: impl Fn(&T) -> usize) -> Range<usize> {
    items.partition_point(|item| top_level_of(item) < top_level)
        ..items.partition_point(|item| top_level_of(item) <= top_level)
}
