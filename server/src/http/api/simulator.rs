//! `/api/sim`: reads and controls the built-in simulator.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::response::Response;
use axum::{Extension, Json};
use glam::DVec3;
use lidarscope_core::NANOS_PER_SECOND;
use lidarscope_core::api::simulator::{
    BodyEntry, CollisionInfo, ControlInput, LidarEntry, PickRay, SimulatorChange, SimulatorStatus,
};
use lidarscope_core::api::{ErrorBody, MergePatch};
use lidarscope_sim::{EditError, Simulation};
use serde::Deserialize;
use utoipa_axum::routes;

use super::json_body::{JsonBody, apply_merge_patch};
use crate::http::download::to_attachment;
use crate::http::error::ApiError;
use crate::http::state::{Routes, SharedState};
use crate::sources::simulator::Simulator;
use crate::task::run_blocking;

/// The period of a drone's lidar.
const STEP_S: f64 = 0.102;
const MAX_STEP_S: f64 = 3600.0;
const STALL_S: f64 = 1.0;

type SharedSimulator = Extension<Arc<Simulator>>;
type StatusResponse = Result<Json<SimulatorStatus>, ApiError>;

pub fn build_routes(simulator: &Arc<Simulator>) -> Routes {
    Routes::new()
        .routes(routes!(get_status, update_simulator))
        .routes(routes!(step_simulator))
        .routes(routes!(run_action))
        .routes(routes!(steer_vehicle))
        .routes(routes!(get_outline))
        .routes(routes!(pick_collision))
        .routes(routes!(get_collision, update_surface))
        .routes(routes!(export_settings))
        .routes(routes!(edit_lidar))
        .routes(routes!(copy_lidar))
        .routes(routes!(remove_lidar_copy))
        .layer(Extension(Arc::clone(simulator)))
}

impl From<EditError> for ApiError {
    fn from(error: EditError) -> Self {
        match error {
            EditError::Unknown { .. } => Self::not_found(error),
            _ => Self::bad_request(error),
        }
    }
}

/// The simulation's lock may be held for a whole physics step, so it is never taken on an I/O thread.
async fn with_simulation<T: Send + 'static>(
    simulator: SharedSimulator,
    work: impl FnOnce(&Simulator, &mut Simulation) -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    run_blocking(move || work(&simulator, &mut simulator.runner.simulation())).await
}

/// Runs `update`, and responds with the resulting status.
async fn update_and_get_status(
    simulator: SharedSimulator,
    update: impl FnOnce(&Simulator, &mut Simulation) -> Result<(), ApiError> + Send + 'static,
) -> StatusResponse {
    with_simulation(simulator, |simulator, simulation| {
        update(simulator, simulation).map(|()| Json(describe_simulator(simulator, simulation)))
    })
    .await
}

fn describe_simulator(simulator: &Simulator, simulation: &Simulation) -> SimulatorStatus {
    let lidars = simulation.settings().lidars().map(|(vehicle, lidar)| LidarEntry {
        vehicle: vehicle.name.clone(),
        name: lidar.name.clone(),
        is_copy: simulation
            .get_lidar_copy()
            .is_some_and(|(owner, name)| (owner, name) == (&vehicle.name, &lidar.name)),
        keys: simulation.get_lidar_keys(&vehicle.name, &lidar.name).clone(),
    });
    let bodies = simulation
        .list_dynamic_collisions()
        .map(|(collision, name)| BodyEntry { collision, name: name.to_owned() });
    SimulatorStatus {
        rpc: simulator.runner.address().to_string(),
        dialect: simulation.settings().dialect.name().to_owned(),
        world: simulator.world_name.lock().clone(),
        worlds: simulator.worlds.list_entries(),
        layout_revision: simulation.layout_revision(),
        paused: simulation.is_paused(),
        seconds: simulation.run_seconds(),
        faults: simulation.faults().clone(),
        lidars: lidars.collect(),
        bodies: bodies.collect(),
        warnings: simulation.warnings(),
    }
}

fn describe_collision(simulation: &Simulation, index: usize) -> Result<CollisionInfo, ApiError> {
    let (collision, physics) = (simulation.get_collision(index)?, simulation.physics());
    let link = &physics.world().links[collision.link];
    Ok(CollisionInfo {
        collision: index,
        name: collision.name.clone(),
        is_dynamic: physics.is_dynamic(collision.link),
        mass_kg: link.inertial.mass_kg,
        state: physics.get_model_state(link.model),
        surface: serde_json::json!(collision.surface),
    })
}

/// The simulator's world, clock, faults, lidars and dynamic bodies.
#[utoipa::path(get, path = "/api/sim", operation_id = "simulator", responses((status = OK, body = Object)))]
async fn get_status(simulator: SharedSimulator) -> StatusResponse {
    update_and_get_status(simulator, |_, _| Ok(())).await
}

/// Pauses or resumes, changes the world, or sets persistent faults.
#[utoipa::path(patch, path = "/api/sim", operation_id = "change_simulator", request_body = SimulatorChange,
    responses((status = OK, body = Object), (status = BAD_REQUEST, body = ErrorBody), (status = NOT_FOUND, body = ErrorBody)))]
async fn update_simulator(
    simulator: SharedSimulator,
    JsonBody(change): JsonBody<SimulatorChange>,
) -> StatusResponse {
    update_and_get_status(simulator, move |simulator, simulation| {
        let world = change.world.as_deref().map(|name| simulator.worlds.get_world(name)).transpose()?;
        if let Some(patch) = change.faults {
            simulation.set_faults(apply_merge_patch(simulation.faults(), patch)?)?;
        }
        if let Some(((world, tour), name)) = world.zip(change.world) {
            simulation.change_world(world, tour)?;
            *simulator.world_name.lock() = name;
        }
        change.paused.inspect(|is_paused| simulation.set_paused(*is_paused));
        Ok(())
    })
    .await
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct StepOptions {
    /// The simulated time to run for, rounded up to a tick. The default is 0.102, or 0 with `sensor`.
    seconds: Option<f64>,
    /// After `seconds`, the step continues until this sensor gives a sample.
    sensor: Option<String>,
}

/// Runs the simulator without waiting for wall time, and leaves it paused. When the response is sent, every sample of
/// the step has been published.
#[utoipa::path(post, path = "/api/sim/step", params(StepOptions),
    responses((status = OK, body = Object), (status = BAD_REQUEST, body = ErrorBody), (status = NOT_FOUND, body = ErrorBody),
        (status = CONFLICT, body = ErrorBody)))]
async fn step_simulator(
    State(state): SharedState,
    simulator: SharedSimulator,
    Query(options): Query<StepOptions>,
) -> StatusResponse {
    let sensor = options.sensor.map(|id| state.find_sensor(&id)).transpose()?;
    let seconds = options.seconds.unwrap_or(if sensor.is_some() { 0.0 } else { STEP_S });
    if !(0.0..=MAX_STEP_S).contains(&seconds) {
        return Err(ApiError::bad_request(format!(
            "seconds is {seconds}, but must be from 0 to {MAX_STEP_S}"
        )));
    }
    let min_nanos = (seconds * NANOS_PER_SECOND).round() as u64;
    simulator.step(&state.hub, min_nanos, sensor.as_deref()).await.map_err(ApiError::conflict)?;
    get_status(simulator).await
}

/// `reset` restarts, `stall` stops the lidars (or the faults' `lidar`) for a second, and `teleport` moves the vehicles.
#[utoipa::path(post, path = "/api/sim/{action}", operation_id = "act", params(("action" = String, Path)),
    responses((status = OK, body = Object), (status = NOT_FOUND, body = ErrorBody)))]
async fn run_action(simulator: SharedSimulator, Path(action): Path<String>) -> StatusResponse {
    update_and_get_status(simulator, move |_, simulation| {
        match action.as_str() {
            "reset" => simulation.reset(),
            "stall" => simulation.stall(STALL_S)?,
            "teleport" => simulation.teleport(),
            _ => return Err(EditError::Unknown { kind: "action", name: action }.into()),
        }
        Ok(())
    })
    .await
}

/// Moves a vehicle for 0.6 s by `forward`, `left`, `up` and `turn_left`, each from -1 to 1.
#[utoipa::path(post, path = "/api/sim/vehicles/{vehicle}/steer", operation_id = "steer",
    params(("vehicle" = String, Path)), request_body = Object,
    responses((status = OK, body = Object), (status = NOT_FOUND, body = ErrorBody)))]
async fn steer_vehicle(
    simulator: SharedSimulator,
    Path(vehicle): Path<String>,
    JsonBody(input): JsonBody<ControlInput>,
) -> StatusResponse {
    update_and_get_status(simulator, move |_, simulation| Ok(simulation.steer(&vehicle, input)?)).await
}

/// Sets a lidar's settings.json keys. A new name adds a copy of the vehicle's first lidar.
#[utoipa::path(patch, path = "/api/sim/vehicles/{vehicle}/lidars/{lidar}",
    params(("vehicle" = String, Path), ("lidar" = String, Path)), request_body = Object,
    responses((status = OK, body = Object), (status = BAD_REQUEST, body = ErrorBody), (status = NOT_FOUND, body = ErrorBody)))]
async fn edit_lidar(
    simulator: SharedSimulator,
    Path((vehicle, lidar)): Path<(String, String)>,
    JsonBody(keys): JsonBody<MergePatch>,
) -> StatusResponse {
    edit_settings(simulator, move |simulation| simulation.edit_lidar(&vehicle, &lidar, &keys)).await
}

/// Adds a copy of a lidar to compare edits with, in place of any earlier copy.
#[utoipa::path(post, path = "/api/sim/vehicles/{vehicle}/lidars/{lidar}/copy",
    params(("vehicle" = String, Path), ("lidar" = String, Path)),
    responses((status = OK, body = Object), (status = BAD_REQUEST, body = ErrorBody), (status = NOT_FOUND, body = ErrorBody)))]
async fn copy_lidar(
    simulator: SharedSimulator,
    Path((vehicle, lidar)): Path<(String, String)>,
) -> StatusResponse {
    edit_settings(simulator, move |simulation| simulation.copy_lidar(&vehicle, &lidar)).await
}

/// Removes the copy of a lidar, if there is one.
#[utoipa::path(delete, path = "/api/sim/lidar-copy", responses((status = OK, body = Object)))]
async fn remove_lidar_copy(simulator: SharedSimulator) -> StatusResponse {
    edit_settings(simulator, Simulation::remove_lidar_copy).await
}

async fn edit_settings(
    simulator: SharedSimulator,
    edit: impl FnOnce(&mut Simulation) -> Result<(), EditError> + Send + 'static,
) -> StatusResponse {
    let edited = simulator.clone();
    run_blocking(move || edited.edit_settings(edit)).await?;
    get_status(simulator).await
}

/// The settings with every edit, as a file that AirSim accepts.
#[utoipa::path(get, path = "/api/sim/settings.json", operation_id = "settings", responses((status = OK, body = Object)))]
async fn export_settings(simulator: SharedSimulator) -> Result<Response, ApiError> {
    let text = with_simulation(simulator, |_, simulation| {
        Ok(format!("{:#}\n", simulation.exclude_lidar_copy(simulation.settings())?.document))
    })
    .await?;
    Ok(to_attachment("settings.json", "application/json", text))
}

/// The `fixed` or the `moving` part of the world as lines: six little-endian f32 each, in world metres.
#[utoipa::path(get, path = "/api/sim/outline/{part}", operation_id = "outline", params(("part" = String, Path)),
    responses((status = OK, body = [u8], content_type = "application/octet-stream"), (status = NOT_FOUND, body = ErrorBody)))]
async fn get_outline(simulator: SharedSimulator, Path(part): Path<String>) -> Result<Vec<u8>, ApiError> {
    let lines_m = with_simulation(simulator, move |_, simulation| match part.as_str() {
        "fixed" => Ok(simulation.build_static_outline_m()),
        "moving" => Ok(simulation.build_dynamic_outline_m()),
        _ => Err(EditError::Unknown { kind: "part", name: part }.into()),
    });
    Ok(bytemuck::cast_slice(&lines_m.await?).to_vec())
}

/// The first collision along a ray in the world, or null.
#[utoipa::path(post, path = "/api/sim/pick", operation_id = "pick", request_body = PickRay, responses((status = OK, body = Object)))]
async fn pick_collision(
    simulator: SharedSimulator,
    JsonBody(ray): JsonBody<PickRay>,
) -> Result<Json<Option<CollisionInfo>>, ApiError> {
    with_simulation(simulator, move |_, simulation| {
        let index = simulation.pick(DVec3::from(ray.origin), DVec3::from(ray.direction));
        index.map(|index| describe_collision(simulation, index)).transpose().map(Json)
    })
    .await
}

/// A collision's surface, with the pose and the velocity of its model.
#[utoipa::path(get, path = "/api/sim/collisions/{index}", operation_id = "collision", params(("index" = usize, Path)),
    responses((status = OK, body = Object), (status = NOT_FOUND, body = ErrorBody)))]
async fn get_collision(
    simulator: SharedSimulator,
    Path(index): Path<usize>,
) -> Result<Json<CollisionInfo>, ApiError> {
    with_simulation(simulator, move |_, simulation| describe_collision(simulation, index).map(Json)).await
}

/// Sets parameters of a collision's surface, and restarts the simulation.
#[utoipa::path(patch, path = "/api/sim/collisions/{index}", operation_id = "change_surface",
    params(("index" = usize, Path)), request_body = Object,
    responses((status = OK, body = Object), (status = BAD_REQUEST, body = ErrorBody), (status = NOT_FOUND, body = ErrorBody)))]
async fn update_surface(
    simulator: SharedSimulator,
    Path(index): Path<usize>,
    JsonBody(patch): JsonBody<MergePatch>,
) -> Result<Json<CollisionInfo>, ApiError> {
    with_simulation(simulator, move |_, simulation| {
        simulation
            .set_surface(index, apply_merge_patch(&simulation.get_collision(index)?.surface, patch)?)?;
        describe_collision(simulation, index).map(Json)
    })
    .await
}
