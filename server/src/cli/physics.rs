//! `lidarscope physics`: prints a world's end state, without a dashboard or a real-time clock.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use glam::DVec3;
use lidarscope_sim::physics::Physics;
use serde_json::json;

use crate::sources::simulator::worlds::load_world;
use crate::terminal;

const MAX_SECONDS: f64 = 86_400.0;

#[derive(clap::Args, Debug)]
pub struct PhysicsArgs {
    /// An SDF world or model, or the name of a built-in world
    world: PathBuf,
    /// How long to simulate
    #[arg(long, value_parser = parse_seconds)]
    seconds: f64,
    /// Apply a force to a model at its centre of mass, in newtons along the world's axes
    #[arg(long, value_name = "MODEL=X,Y,Z", value_parser = parse_load)]
    force: Vec<(String, DVec3)>,
    /// Apply a torque to a model, in newton metres about the world's axes
    #[arg(long, value_name = "MODEL=X,Y,Z", value_parser = parse_load)]
    torque: Vec<(String, DVec3)>,
    /// Apply forces and torques only after this many of the seconds
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = parse_seconds)]
    settle: f64,
}

fn parse_seconds(text: &str) -> Result<f64, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds));
    seconds.ok_or_else(|| format!("write a number from 0 to {MAX_SECONDS}"))
}

fn parse_load(text: &str) -> Result<(String, DVec3), &'static str> {
    let parsed = text.rsplit_once('=').and_then(|(model, numbers)| {
        let numbers: Vec<f64> =
            numbers.split(',').map(|number| number.trim().parse().ok()).collect::<Option<_>>()?;
        Some((model.to_owned(), DVec3::from_array(numbers.try_into().ok()?)))
    });
    parsed
        .filter(|(_, load)| load.is_finite())
        .ok_or("write a model's name and three numbers, as in box=1,0,0")
}

pub fn run(args: &PhysicsArgs) -> anyhow::Result<()> {
    let (world, file) = (Arc::new(load_world(&args.world)?), args.world.display());
    world.warnings.iter().for_each(|warning| tracing::warn!("{file}: {warning}"));
    ensure!(args.settle <= args.seconds, "--settle is part of --seconds, so it cannot be longer");
    let mut physics = Physics::new(Arc::clone(&world)).with_context(|| file.to_string())?;
    physics.run_until(args.settle).with_context(|| file.to_string())?;
    let forces = args.force.iter().map(|(name, force_n)| (name, *force_n, DVec3::ZERO));
    let torques = args.torque.iter().map(|(name, torque_nm)| (name, DVec3::ZERO, *torque_nm));
    for (name, force_n, torque_nm) in forces.chain(torques) {
        let model = world.find_model(name).with_context(|| format!("{file} has no model named {name:?}"))?;
        ensure!(
            physics.add_load(model, force_n, torque_nm),
            "{file}: {name:?} is static, so nothing can move it"
        );
    }
    physics.run_until(args.seconds).with_context(|| file.to_string())?;
    let models: BTreeMap<_, _> = world
        .models
        .iter()
        .enumerate()
        .map(|(index, model)| (&model.name, physics.get_model_state(index)))
        .collect();
    Ok(terminal::print_line(json!({ "seconds": args.seconds, "models": models }))?)
}
