//! Interactive operations on a running simulation that AirSim's RPC does not provide.

use std::sync::Arc;

use glam::{DQuat, DVec3};
use lidarscope_airsim::settings::Settings;
use lidarscope_core::api::simulator::{ControlInput, Faults};
use lidarscope_core::names::make_unique;
use serde_json::{Map, Value};

use super::engine::Simulation;
use super::error::EditError;
use super::faults;
use super::settings_document::{self, PublishedSettings};
use crate::physics::Physics;
use crate::rays::{Grid, RangeImage};
use crate::world::{Part, Pose, Surface, Tour, World};

const PICK_RANGE_M: f32 = 100_000.0;

impl Simulation {
    /// The user's settings with their edits applied, in a form that AirSim accepts.
    pub fn settings(&self) -> &Settings {
        &self.user_settings
    }

    /// Returns any physics error, and warnings about features of the world and the settings that are not simulated.
    pub fn warnings(&self) -> Vec<String> {
        [self.format_physics_error().as_slice(), &self.physics.world().warnings, &self.published.warnings]
            .concat()
    }

    /// Sets a lidar's settings.json keys. An unknown lidar name adds a copy of the vehicle's first lidar.
    pub fn edit_lidar(
        &mut self,
        vehicle: &str,
        lidar: &str,
        keys: &Map<String, Value>,
    ) -> Result<(), EditError> {
        self.check_editable(vehicle)?;
        self.apply_settings(settings_document::apply_lidar_edits(&self.user_settings, vehicle, lidar, keys)?)
    }

    /// Adds a copy of a lidar to compare edits with, in place of any earlier copy.
    pub fn copy_lidar(&mut self, vehicle: &str, lidar: &str) -> Result<(), EditError> {
        self.check_editable(vehicle)?;
        let settings = self.exclude_lidar_copy(&self.user_settings)?;
        if !settings.lidars().any(|(owner, other)| owner.name == vehicle && other.name == lidar) {
            return Err(EditError::Unknown { kind: "lidar", name: format!("{vehicle}.{lidar}") });
        }
        let sensors = &settings.document["Vehicles"][vehicle]["Sensors"];
        let name = make_unique(&format!("{lidar}Copy"), '_', |name| sensors.get(name).is_some());
        self.apply_settings(settings_document::copy_lidar(&settings, vehicle, lidar, &name)?)?;
        self.lidar_copy = Some((vehicle.to_owned(), name));
        Ok(())
    }

    pub fn remove_lidar_copy(&mut self) -> Result<(), EditError> {
        self.apply_settings(self.exclude_lidar_copy(&self.user_settings)?)?;
        self.lidar_copy = None;
        Ok(())
    }

    /// Returns the vehicle and the name of the copy.
    pub fn get_lidar_copy(&self) -> Option<&(String, String)> {
        self.lidar_copy.as_ref()
    }

    pub fn exclude_lidar_copy(&self, settings: &Settings) -> Result<Settings, EditError> {
        match &self.lidar_copy {
            Some((vehicle, name)) => settings_document::remove_lidar(settings, vehicle, name),
            None => Ok(settings.clone()),
        }
    }

    fn check_editable(&self, vehicle: &str) -> Result<(), EditError> {
        if self.published.models.contains_key(vehicle) {
            return Err(EditError::Invalid(format!(
                "the lidars of {vehicle} are defined in the world file; edit them there"
            )));
        }
        Ok(())
    }

    fn apply_settings(&mut self, edited: Settings) -> Result<(), EditError> {
        self.published = PublishedSettings::new(&edited, self.physics.world(), self.raises_ray_cap)?;
        self.user_settings = edited;
        self.update_lidars();
        Ok(())
    }

    /// Restarts in another world, with the same vehicles and lidars.
    pub fn change_world(&mut self, world: World, tour: Option<Tour>) -> Result<(), EditError> {
        let physics = Physics::new(Arc::new(world))?;
        self.published = PublishedSettings::new(&self.user_settings, physics.world(), self.raises_ray_cap)?;
        self.tour = tour;
        self.restart_with(physics);
        Ok(())
    }

    /// Returns a lidar's object in the settings.
    pub fn get_lidar_keys(&self, vehicle: &str, lidar: &str) -> &Value {
        let document = &self.user_settings.document;
        document["Vehicles"][vehicle]["Sensors"].get(lidar).unwrap_or(&document["DefaultSensors"][lidar])
    }

    pub fn get_collision(&self, index: usize) -> Result<&Part, EditError> {
        let make_unknown_error = || EditError::Unknown { kind: "collision", name: index.to_string() };
        self.physics.world().collisions.get(index).ok_or_else(make_unknown_error)
    }

    /// Iterates over the dynamic models, yielding the index of each one's first collision and its name.
    pub fn list_dynamic_collisions(&self) -> impl Iterator<Item = (usize, &str)> {
        let world = self.physics.world();
        let dynamic =
            world.collisions.iter().enumerate().filter(|(_, part)| self.physics.is_dynamic(part.link));
        let mut previous_model = None;
        dynamic
            .map(|(index, part)| (index, world.links[part.link].model))
            .filter(move |&(_, model)| previous_model.replace(model) != Some(model))
            .map(|(index, model)| (index, world.models[model].name.as_str()))
    }

    /// Replaces a collision's surface and restarts the simulation.
    pub fn set_surface(&mut self, collision: usize, surface: Surface) -> Result<(), EditError> {
        surface.validate().map_err(EditError::Invalid)?;
        self.get_collision(collision)?;
        let mut world = World::clone(self.physics.world());
        world.collisions[collision].surface = surface;
        self.restart_with(Physics::new(Arc::new(world))?);
        Ok(())
    }

    /// Returns the index of the first collision along a ray.
    pub fn pick(&mut self, origin_m: DVec3, direction: DVec3) -> Option<usize> {
        let world_from_ray =
            Pose::from_parts(origin_m, DQuat::from_rotation_arc(DVec3::X, direction.try_normalize()?));
        let mut image = RangeImage::new(Grid::new(&[0.0], &[0.0]), PICK_RANGE_M);
        self.capture_scene().cast_on_world(&mut image, &world_from_ray, None);
        image.get_hit(0, 0).map(|hit| hit.id as usize)
    }

    /// Applies manual control to a vehicle until `CONTROL_TIMEOUT_S` elapses. An empty name selects the
    /// default vehicle.
    pub fn steer(&mut self, vehicle: &str, input: ControlInput) -> Result<(), EditError> {
        let index = self
            .find_vehicle(vehicle)
            .ok_or_else(|| EditError::Unknown { kind: "vehicle", name: vehicle.to_owned() })?;
        self.vehicles[index].steer(input);
        Ok(())
    }

    /// An empty name selects the vehicle marked IsFpvVehicle, or else the first vehicle in the user's settings.
    pub(crate) fn find_vehicle(&self, name: &str) -> Option<usize> {
        let vehicles = &self.user_settings.vehicles;
        let default = vehicles.iter().find(|vehicle| vehicle.is_fpv).or(vehicles.first());
        let name = if name.is_empty() { &default?.name } else { name };
        self.vehicles.iter().position(|vehicle| vehicle.name == name)
    }

    pub fn faults(&self) -> &Faults {
        &self.faults.faults
    }

    pub fn set_faults(&mut self, faults: Faults) -> Result<(), EditError> {
        // An unchanged target stays valid after a change of world or an edit has removed its lidar.
        if let Some(target) = faults.lidar.as_ref().filter(|_| faults.lidar != self.faults().lidar) {
            let lidars = self.vehicles.iter().flat_map(|vehicle| &vehicle.lidars);
            let ids: Vec<_> = lidars.map(|lidar| lidar.config.format_id()).collect();
            if !ids.contains(target) {
                return Err(EditError::Invalid(format!(
                    "the faults' lidar is {target:?}, but must be one of {ids:?}"
                )));
            }
        }
        self.faults.set(faults)
    }

    /// Suspends the targeted lidars for `seconds` of simulated time. The clock and the vehicles keep running.
    pub fn stall(&mut self, seconds: f64) -> Result<(), EditError> {
        faults::check_range("the stall duration in s", Some(seconds), 0.0, faults::MAX_STALL_S)?;
        self.faults.stall(seconds);
        Ok(())
    }
}
