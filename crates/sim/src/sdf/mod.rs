//! Loads SDF 1.4 to 1.11 worlds and standalone models, as Gazebo does.

mod builtin_models;
mod error;
mod file;
mod frames;
mod geometry;
mod include;
mod link;
mod mesh;
mod model;
mod name_limit;
mod search_path;
mod sensor;
mod state;
mod surface;
mod warnings;
mod xml;

use std::path::Path;

use glam::DVec3;

use crate::world::{FrictionModel, SolverSettings, World};
use error::Result;
pub use error::SdfError;
pub use file::MAX_FILE_BYTES;
use file::{parse_file, parse_minor_version};
use geometry::GeometryReader;
use include::IncludeExpander;
pub use search_path::{SearchPath, is_model_directory};
use warnings::Warnings;
use xml::Element;

/// Loads a world file, a model file or a model directory.
pub fn load(path: &Path, search: &SearchPath) -> Result<World> {
    let file = search_path::resolve_model_file(path)?;
    read(parse_file(&file)?, &search.with_nearby_directories(&file))
}

/// Parses SDF text that includes only built-in models. `name` is the file name used in errors.
pub fn parse(text: &str, name: &str) -> Result<World> {
    read(xml::parse(text, name)?, &SearchPath::default())
}

fn read(root: Element, search: &SearchPath) -> Result<World> {
    let mut warnings = Warnings::default();
    let version = root.attribute("version").and_then(parse_minor_version);
    let mut world = extract_world(root, &mut warnings)?;
    state::apply_insertions_and_deletions(&mut world);
    IncludeExpander::new(search, &mut warnings).expand(&mut world)?;
    name_limit::check_scoped_names(&world)?;

    let physics = find_physics(&world)?;
    let gravity_mps2 = read_gravity(&world, physics, version, &mut warnings)?;
    let solver = read_solver_settings(physics.unwrap_or(&world), &mut warnings)?;
    let mut loaded = World {
        name: world.name().to_owned(),
        gravity_mps2,
        solver,
        models: Vec::new(),
        links: Vec::new(),
        collisions: Vec::new(),
        visuals: Vec::new(),
        sensors: Vec::new(),
        warnings: Vec::new(),
    };
    model::read_all(&world, &mut loaded, GeometryReader::new(search), &mut warnings)?;
    if let Some(state) = world.find("state") {
        state::apply(state, &mut loaded)?;
    }
    loaded.warnings = warnings.into_lines();
    Ok(loaded)
}

/// Returns the file's first world. A standalone model is wrapped in a world with a ground plane.
fn extract_world(mut root: Element, warnings: &mut Warnings) -> Result<Element> {
    match root.tag.as_str() {
        "sdf" | "gazebo" => {}
        "robot" => return Err(root.make_error("this is URDF; convert it with `gz sdf -p`")),
        _ => return Err(root.make_error("an SDF file starts with <sdf>")),
    }
    if let Some(version) =
        root.attribute("version").filter(|v| !matches!(parse_minor_version(v), Some(4..=11)))
    {
        warnings.add("SDF versions outside 1.4 to 1.11 are parsed by the same rules", version);
    }
    for extra_world in root.find_all("world").skip(1) {
        warnings.add("worlds after the first are skipped", extra_world.name());
    }
    if let Some(index) = root.children.iter().position(|child| child.tag == "world") {
        return Ok(root.children.swap_remove(index));
    }
    let name = root
        .find("model")
        .ok_or_else(|| root.make_error("contains neither a world nor a model"))?
        .name()
        .to_owned();
    root.set_attribute("name", &name);
    if name != "ground_plane" {
        root.children.push(xml::parse("<include><uri>model://ground_plane</uri></include>", &root.file)?);
    }
    Ok(root)
}

fn find_physics(world: &Element) -> Result<Option<&Element>> {
    for physics in world.find_all("physics") {
        if physics.get_bool_attribute("default")? {
            return Ok(Some(physics));
        }
    }
    Ok(world.find("physics"))
}

fn read_gravity(
    world: &Element,
    physics: Option<&Element>,
    minor_version: Option<u32>,
    warnings: &mut Warnings,
) -> Result<DVec3> {
    let default_gravity = DVec3::new(0.0, 0.0, -9.8);
    match physics.filter(|physics| physics.find_value("gravity").is_some()) {
        Some(physics) if minor_version.is_some_and(|minor| minor < 6) => {
            physics.get_vector("gravity", default_gravity)
        }
        Some(physics)
            if physics.get_vector("gravity", default_gravity)?
                != world.get_vector("gravity", default_gravity)? =>
        {
            warnings.add("ignored from SDF 1.6 on, where it belongs directly in <world>", "physics/gravity");
            world.get_vector("gravity", default_gravity)
        }
        _ => world.get_vector("gravity", default_gravity),
    }
}

fn read_solver_settings(physics: &Element, warnings: &mut Warnings) -> Result<SolverSettings> {
    let friction = match physics.find_value("ode/solver/friction_model").map(Element::trimmed_text) {
        None | Some("pyramid_model") => FrictionModel::Pyramid,
        Some("cone_model") => FrictionModel::Cone,
        Some(other) => {
            warnings.add("friction models replaced by the pyramid", other);
            FrictionModel::Pyramid
        }
    };
    let get_number_in = |path, default, low: f64, high: f64| {
        physics.get_validated_number(path, default, &format!("from {low} to {high}"), |n| {
            (low..=high).contains(&n)
        })
    };
    Ok(SolverSettings {
        step_s: get_number_in("max_step_size", 0.001, 1e-6, 1.0)?,
        iterations: get_number_in("ode/solver/iters", 50.0, 1.0, 10_000.0)? as u32,
        friction,
        max_correcting_speed_mps: physics
            .get_non_negative("ode/constraints/contact_max_correcting_vel", 100.0)?,
    })
}
