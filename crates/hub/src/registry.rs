//! The lists of sources and sensors. It assigns each sensor a unique name, id and topic namespace.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use lidarscope_core::info::{ConnectionState, SensorKind};
use lidarscope_core::names::{make_unique, to_ros_namespace};
use parking_lot::Mutex;

use crate::config::Config;
use crate::dispatcher::Dispatcher;
use crate::sensor::Sensor;
use crate::sensor_state::{SensorNames, SensorRegistration};
use crate::source_state::{SourceOptions, SourceState};

/// Keyed by sensor id. Each sensor has the registration that it was created with.
type Sensors = BTreeMap<Arc<str>, (Arc<Sensor>, SensorRegistration)>;

pub(crate) struct Registry {
    pub dispatcher: Arc<Dispatcher>,
    config: Config,
    sources: Mutex<Vec<Arc<SourceState>>>,
    /// An unlisted sensor stays until its source is removed, so that its counts continue if it returns.
    sensors: Mutex<Sensors>,
}

impl Registry {
    pub fn new(dispatcher: Arc<Dispatcher>, config: Config) -> Self {
        Self { dispatcher, config, sources: Mutex::default(), sensors: Mutex::default() }
    }

    /// Replaces the source with the same id, if there is one.
    pub fn add_source(&self, options: SourceOptions) -> Arc<SourceState> {
        self.remove_sensors_of(&options.id);
        let mut sources = self.sources.lock();
        let index =
            sources.iter().position(|source| source.options.id == options.id).unwrap_or(sources.len());
        let source = Arc::new(SourceState::new(options, index));
        match sources.get_mut(index) {
            Some(replaced) => *replaced = Arc::clone(&source),
            None => sources.push(Arc::clone(&source)),
        }
        source
    }

    pub fn remove_source(&self, source_id: &str) {
        self.remove_sensors_of(source_id);
        self.sources.lock().retain(|source| source.options.id != source_id);
    }

    fn remove_sensors_of(&self, source_id: &str) {
        self.sensors.lock().retain(|_, (sensor, _)| sensor.source.options.id != source_id);
    }

    pub fn list_sources(&self) -> Vec<Arc<SourceState>> {
        self.sources.lock().clone()
    }

    /// Lists the source's unlisted sensor that matches `registration`, or else a new one.
    pub fn register_sensor(
        &self,
        source: &Arc<SourceState>,
        registration: &SensorRegistration,
    ) -> Arc<Sensor> {
        // This locks the sources' states, which must not be done while holding `sensors`.
        let is_reserved = source.options.is_auxiliary && self.is_name_reserved(&registration.name);
        let mut sensors = self.sensors.lock();
        let unlisted = sensors.values().find(|(sensor, first_registration)| {
            Arc::ptr_eq(&sensor.source, source)
                && !sensor.is_listed()
                && first_registration.is_same_sensor(registration)
        });
        if let Some((sensor, _)) = unlisted {
            sensor.is_listed.store(true, Ordering::Relaxed);
            return Arc::clone(sensor);
        }
        let names = self.assign_names(&sensors, &source.options, registration, is_reserved);
        let config = self.config.resolve_sensor(&names.name);
        let sensor = Arc::new(Sensor::new(names, registration.clone(), config, source, &self.dispatcher));
        sensors.insert(Arc::clone(&sensor.names.id), (Arc::clone(&sensor), registration.clone()));
        sensor
    }

    /// Whether a live source that has not answered yet may have a sensor with `name` as its name or id. The names of
    /// live sensors have the form `VEHICLE.SENSOR`.
    fn is_name_reserved(&self, name: &str) -> bool {
        let is_configured_id = self.config.sensors.values().any(|table| table.id.as_deref() == Some(name));
        let is_waiting = |source: &Arc<SourceState>| {
            !source.options.is_auxiliary && source.info.lock().link == ConnectionState::Waiting
        };
        (name.contains('.') || is_configured_id) && self.list_sources().iter().any(is_waiting)
    }

    fn assign_names(
        &self,
        sensors: &Sensors,
        source: &SourceOptions,
        registration: &SensorRegistration,
        is_reserved: bool,
    ) -> SensorNames {
        let is_name_taken = |name: &str| sensors.values().any(|(sensor, _)| sensor.names.name == name);
        let mut requested_name = source.qualify_name(&registration.name);
        let is_taken = is_name_taken(&requested_name) || sensors.contains_key(&*requested_name);
        if source.is_auxiliary && (is_taken || is_reserved) {
            requested_name = format!("{}.{requested_name}", source.id);
        }
        let name = assign_unique("name", &requested_name, is_name_taken);
        let requested_id = self.config.resolve_sensor(&name).id.unwrap_or_else(|| name.clone());
        let id = assign_unique("id", &requested_id, |id| sensors.contains_key(id));

        // Each kind of sensor has its own topics in a namespace, so only sensors of one kind can collide.
        let vehicle = registration.vehicle.as_deref().filter(|_| registration.kind != SensorKind::Lidar);
        let owner = vehicle.map_or_else(|| id.clone(), |vehicle| source.qualify_name(vehicle));
        let topic_namespace = assign_unique("topic namespace", &to_ros_namespace(&owner), |namespace| {
            sensors.values().any(|(sensor, other)| {
                other.kind == registration.kind
                    && sensor.is_auxiliary() == source.is_auxiliary
                    && sensor.names.topic_namespace == namespace
            })
        });
        SensorNames { name, id: id.into(), topic_namespace }
    }

    /// Returns the listed sensors, ordered by kind (lidars first), source and name.
    pub fn list_sensors(&self) -> Vec<Arc<Sensor>> {
        let sensors = self.sensors.lock();
        let mut listed: Vec<_> = sensors.values().filter(|(sensor, _)| sensor.is_listed()).collect();
        listed.sort_by_key(|(sensor, registration)| {
            (registration.kind as u8, sensor.source.index, &sensor.names.name)
        });
        listed.into_iter().map(|(sensor, _)| Arc::clone(sensor)).collect()
    }

    pub fn find_sensor(&self, id: &str) -> Option<Arc<Sensor>> {
        self.sensors.lock().get(id).map(|(sensor, _)| Arc::clone(sensor)).filter(|sensor| sensor.is_listed())
    }
}

/// Adds a number to `requested` if it is taken, and logs that.
fn assign_unique(category: &str, requested: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let unique = make_unique(requested, '_', is_taken);
    if unique != requested {
        tracing::warn!("two sensors have the {category} {requested:?}, so the second gets {unique:?}");
    }
    unique
}
