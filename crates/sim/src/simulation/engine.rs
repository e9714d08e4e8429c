//! The simulation's state, its clock and its tick.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use lidarscope_airsim::settings::{FiringMode, Settings, SimMode};
use lidarscope_core::{NANOS_PER_SECOND, seconds_from_nanos};

use super::error::EditError;
use super::faults::FaultScheduler;
use super::settings_document::PublishedSettings;
use super::setup::Setup;
use crate::hull::Hull;
use crate::lidar::{Lidar, LidarConfig, Scene};
use crate::physics::Physics;
use crate::vehicle::{CollisionQuery, Vehicle};
use crate::world::Tour;

/// SimpleFlight's step, which makes a slice 102 ms long.
const MULTIROTOR_TICK_NANOS: u64 = 3_000_000;
const CAR_TICK_NANOS: u64 = 10_000_000;

pub struct Simulation {
    /// The user's settings, with their edits.
    pub(super) user_settings: Settings,
    pub(crate) published: PublishedSettings,
    pub(crate) physics: Physics,
    pub(crate) vehicles: Vec<Vehicle>,
    pub(crate) now_nanos: u64,
    /// Incremented whenever static geometry may have moved.
    pub(crate) layout_revision: u64,
    pub(super) tour: Option<Tour>,
    pub(super) raises_ray_cap: bool,
    /// The vehicle and the name of the lidar that exists only for comparison.
    pub(super) lidar_copy: Option<(String, String)>,
    records_stamps: bool,
    seed: Option<u64>,
    /// The clock's value at the start, or at the last reset.
    reset_nanos: u64,
    /// Simulated time since the last reset. Unlike `now_nanos`, it never advances during a pause.
    pub(super) run_nanos: u64,
    /// Elapsed time that does not yet amount to a full tick.
    pending_nanos: u64,
    run_state: RunState,
    has_logged_physics_error: bool,
    pub(crate) faults: FaultScheduler,
    /// The time until the lidars that are casting publish their slices.
    pub(super) casting_remaining_nanos: u64,
}

enum RunState {
    Running,
    Paused,
    /// Runs for `remaining_nanos`, then pauses and notifies `completion`.
    Continuing {
        remaining_nanos: u64,
        completion: SyncSender<()>,
    },
}

impl Simulation {
    pub fn new(setup: Setup) -> Result<Self, EditError> {
        let Setup { settings, world, tour, start_nanos, seed, raises_ray_cap, records_stamps } = setup;
        let mut simulation = Self {
            published: PublishedSettings::new(&settings, &world, raises_ray_cap)?,
            user_settings: settings,
            physics: Physics::new(Arc::new(world))?,
            has_logged_physics_error: false,
            vehicles: Vec::new(),
            now_nanos: start_nanos,
            layout_revision: 0,
            tour,
            raises_ray_cap,
            lidar_copy: None,
            records_stamps,
            seed,
            reset_nanos: start_nanos,
            run_nanos: 0,
            pending_nanos: 0,
            run_state: RunState::Running,
            faults: FaultScheduler::default(),
            casting_remaining_nanos: 0,
        };
        simulation.spawn_vehicles();
        Ok(simulation)
    }

    /// Advances the simulation by `wall_time` multiplied by ClockSpeed.
    pub fn advance(&mut self, wall_time: Duration) {
        let tick_nanos = self.get_tick_nanos();
        self.pending_nanos += (wall_time.as_nanos() as f64 * self.clock_speed()).round() as u64;
        loop {
            // A stepped clock stops while rays are cast.
            if self.published.settings.clock_is_stepped {
                self.pending_nanos -= self.advance_casting(self.pending_nanos);
            }
            if self.pending_nanos < tick_nanos || self.is_paused() {
                break;
            }
            self.pending_nanos -= tick_nanos;
            self.tick(tick_nanos);
        }
        if self.is_paused() {
            let paused_nanos = std::mem::take(&mut self.pending_nanos);
            if !self.published.settings.clock_is_stepped {
                self.now_nanos += paused_nanos;
                self.vehicles
                    .iter_mut()
                    .flat_map(|vehicle| &mut vehicle.lidars)
                    .for_each(|lidar| lidar.delay(paused_nanos));
                self.advance_casting(paused_nanos);
            }
        }
    }

    pub(super) fn get_tick_nanos(&self) -> u64 {
        if self.published.settings.mode == SimMode::Multirotor {
            MULTIROTOR_TICK_NANOS
        } else {
            CAR_TICK_NANOS
        }
    }

    pub(super) fn tick(&mut self, tick_nanos: u64) {
        self.now_nanos += tick_nanos;
        self.run_nanos += tick_nanos;
        // Vehicles and lidars do not depend on moving bodies, so they keep running after an error.
        if self.physics.run_until(seconds_from_nanos(self.run_nanos)).is_err()
            && !std::mem::replace(&mut self.has_logged_physics_error, true)
        {
            self.format_physics_error().inspect(|message| tracing::error!("{message}"));
        }
        let hulls = if self.vehicles.len() > 1 { self.collect_hulls() } else { Vec::new() };
        let query = CollisionQuery { physics: &self.physics, hulls: &hulls, stamp_nanos: self.now_nanos };
        self.vehicles.iter_mut().for_each(|vehicle| vehicle.step(seconds_from_nanos(tick_nanos), &query));

        let frame = self.faults.tick(tick_nanos);
        if frame.teleports {
            self.teleport();
        }
        // A wall clock runs while rays are cast, but AirSim updates no vehicle meanwhile.
        self.advance_casting(tick_nanos);
        if self.casting_remaining_nanos == 0 {
            for Vehicle { telemetry, motion, .. } in &mut self.vehicles {
                telemetry.record_frame(*motion, self.now_nanos);
            }
        }
        self.fire_lidars(frame.is_rendered);
        if let RunState::Continuing { remaining_nanos, completion } = &mut self.run_state {
            *remaining_nanos = remaining_nanos.saturating_sub(tick_nanos);
            if *remaining_nanos == 0 {
                // The receiver may have been dropped.
                let _ = completion.send(());
                self.run_state = RunState::Paused;
                // A client that sees the pause must also see the step's last slice.
                self.advance_casting(u64::MAX);
            }
        }
    }

    pub(super) fn format_physics_error(&self) -> Option<String> {
        self.physics.error().map(|error| format!("the rigid bodies are stopped until a reset: {error}"))
    }

    pub(crate) fn collect_hulls(&self) -> Vec<Hull> {
        self.vehicles.iter().filter_map(Vehicle::hull).collect()
    }

    pub(super) fn capture_scene(&mut self) -> Scene {
        Scene {
            world: self.physics.world().clone(),
            world_from_link: self.physics.link_poses(),
            hulls: self.collect_hulls().into(),
        }
    }

    /// Restores the initial state of the world and the vehicles. As in AirSim, the clock is not reset.
    pub fn reset(&mut self) {
        let physics = Physics::new(self.physics.world().clone());
        self.restart_with(physics.expect("this world was accepted before, and the checks are deterministic"));
    }

    pub(super) fn restart_with(&mut self, physics: Physics) {
        self.physics = physics;
        self.has_logged_physics_error = false;
        self.run_nanos = 0;
        self.casting_remaining_nanos = 0;
        self.layout_revision += 1;
        self.reset_nanos = self.now_nanos;
        if self.seed.is_some() {
            self.faults.restart();
            // Only AirSim's own lidar restarts its schedule, so the others are created anew.
            for Vehicle { lidars, .. } in &mut self.vehicles {
                lidars.retain(|lidar| matches!(lidar.config.settings.firing, FiringMode::Sliced { .. }));
            }
        }
        self.spawn_vehicles();
        let scene = self.capture_scene();
        for Vehicle { lidars, motion, .. } in &mut self.vehicles {
            lidars
                .iter_mut()
                .for_each(|lidar| lidar.restart(self.now_nanos, &motion.world_from_body, &scene));
        }
    }

    fn spawn_vehicles(&mut self) {
        let mut previous = std::mem::take(&mut self.vehicles);
        let (mut hulls, mut tour) = (Vec::new(), self.tour);
        for settings in &self.published.settings.vehicles {
            let query = CollisionQuery { physics: &self.physics, hulls: &hulls, stamp_nanos: self.now_nanos };
            let mut vehicle = match self.published.models.get(&settings.name) {
                Some(sensor_model) => Vehicle::for_model(settings, sensor_model.model, &self.physics),
                None => Vehicle::spawn(settings, self.published.settings.mode, &query),
            };
            if let Some(tour) = tour.take_if(|_| vehicle.hull().is_some()) {
                vehicle.start_tour(tour);
            }
            vehicle.telemetry.restart(vehicle.motion, self.now_nanos);
            if let Some(old) = previous.iter_mut().find(|old| old.name == vehicle.name) {
                vehicle.lidars = std::mem::take(&mut old.lidars);
            }
            hulls.extend(vehicle.hull());
            self.vehicles.push(vehicle);
        }
        self.update_lidars();
    }

    /// Recreates each vehicle's lidars from the current settings.
    pub(super) fn update_lidars(&mut self) {
        for (vehicle, settings) in self.vehicles.iter_mut().zip(&self.published.settings.vehicles) {
            let mut previous = std::mem::take(&mut vehicle.lidars);
            for lidar in &settings.lidars {
                let config = LidarConfig {
                    settings: lidar.clone(),
                    sensor: self
                        .published
                        .models
                        .get(&vehicle.name)
                        .map(|sensor_model| sensor_model.sensors[&lidar.name].clone()),
                    vehicle: vehicle.name.clone(),
                    origin_ned_m: vehicle.origin_ned_m,
                    dialect: self.published.settings.dialect,
                    noise_seed: self.seed.unwrap_or(0),
                    noise_start_nanos: self.seed.map_or(0, |_| self.reset_nanos),
                };
                let mut new_lidar = Lidar::new(config, self.now_nanos, self.records_stamps);
                if let Some(index) = previous.iter().position(|old| old.config.settings.name == lidar.name) {
                    new_lidar.inherit_schedule(previous.swap_remove(index));
                }
                vehicle.lidars.push(new_lidar);
            }
        }
    }

    pub fn is_paused(&self) -> bool {
        matches!(self.run_state, RunState::Paused)
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.run_state = if is_paused { RunState::Paused } else { RunState::Running };
    }

    /// Runs for `seconds` of simulated time, then pauses and notifies the returned receiver.
    pub fn continue_for(&mut self, seconds: f64) -> Receiver<()> {
        let (completion, receiver) = sync_channel(1);
        self.run_state = match (seconds * NANOS_PER_SECOND).round() as u64 {
            0 => RunState::Paused,
            remaining_nanos => RunState::Continuing { remaining_nanos, completion },
        };
        receiver
    }

    /// The effective ClockSpeed. Above 1, AirSim's stepped clock rounds it down to an integer.
    pub fn clock_speed(&self) -> f64 {
        let Settings { clock_speed, clock_is_stepped, .. } = self.published.settings;
        if clock_is_stepped && clock_speed > 1.0 { clock_speed.floor() } else { clock_speed }
    }

    pub fn now_nanos(&self) -> u64 {
        self.now_nanos
    }

    /// Simulated time since the last reset, excluding pauses.
    pub fn run_seconds(&self) -> f64 {
        seconds_from_nanos(self.run_nanos)
    }

    pub fn physics(&self) -> &Physics {
        &self.physics
    }

    /// Returns the stamp of every slice that a lidar has produced, read or not, if [`Setup::records_stamps`] was set.
    pub fn get_produced_stamps(&self, vehicle: &str, lidar: &str) -> Option<&[u64]> {
        let vehicle = self.vehicles.iter().find(|candidate| candidate.name == vehicle)?;
        vehicle
            .lidars
            .iter()
            .find(|candidate| candidate.config.settings.name == lidar)?
            .stamps_nanos
            .as_deref()
    }

    /// Teleports every vehicle.
    pub fn teleport(&mut self) {
        let hulls = self.collect_hulls();
        let query = CollisionQuery { physics: &self.physics, hulls: &hulls, stamp_nanos: self.now_nanos };
        self.vehicles.iter_mut().for_each(|vehicle| vehicle.teleport(&query));
    }
}
