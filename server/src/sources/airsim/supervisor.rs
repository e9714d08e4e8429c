//! Keeps a worker on each of the simulator's sensors, across reconnections and changes of settings.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use lidarscope_airsim::Dialect;
use lidarscope_airsim::discovery::{self, DiscoveryError};
use lidarscope_airsim::rpc::{Client, RpcError, ignore_remote_error};
use lidarscope_airsim::settings::Settings;
use lidarscope_airsim::spawned_vehicles::{apply_spawned_vehicles, list_spawned_names};
use lidarscope_core::info::ConnectionState;
use lidarscope_hub::{
    SensorPublisher, SensorRegistration, ServiceHandle, Source, SourceContext, catch_panic,
};
use parking_lot::Mutex;

use super::lidar::{LidarPoller, describe_lidar};
use super::pose_buffer::PoseBuffer;
use super::stop_signal::StopSignal;
use super::vehicle::{MotionOptions, VehiclePoller, describe_motion_sensors};
use super::worker::{Worker, is_hang};

/// The interval between checks of the settings, and between connection attempts.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct Target {
    pub address: String,
    /// Replaces the result of `getSettingsString`.
    pub settings_text: Option<Vec<u8>>,
    pub dialect: Option<Dialect>,
    pub motion: MotionOptions,
}

pub struct AirSimSource {
    target: Target,
    control: ReadControl,
    wake_receiver: Receiver<()>,
}

/// Lets the built-in simulator change its settings while nothing is being read.
#[derive(Clone)]
pub struct ReadControl {
    pool: Arc<Mutex<WorkerPool>>,
    wake_sender: Sender<()>,
}

#[derive(Default)]
struct WorkerPool {
    /// The settings and the vehicle names that `workers` were created for. `None` if they have been stopped.
    configuration: Option<(Vec<u8>, Option<Vec<String>>)>,
    workers: Vec<Worker>,
}

impl WorkerPool {
    fn stop_workers(&mut self) {
        self.configuration = None;
        self.workers.iter().for_each(Worker::stop);
    }
}

impl ReadControl {
    /// Suspends all reads during `change_settings`. A reply does not name the frame of its points, so one that is
    /// interpreted with outdated settings would be misplaced.
    pub fn suspend_reads<T>(&self, change_settings: impl FnOnce() -> T) -> T {
        let mut pool = self.pool.lock();
        pool.stop_workers();
        self.wake_sender.send(()).ok();
        change_settings()
    }
}

impl AirSimSource {
    pub fn new(target: Target) -> Self {
        let (wake_sender, wake_receiver) = mpsc::channel();
        Self { target, control: ReadControl { pool: Arc::default(), wake_sender }, wake_receiver }
    }

    pub fn get_read_control(&self) -> ReadControl {
        self.control.clone()
    }
}

impl Source for AirSimSource {
    fn start(self: Box<Self>, context: SourceContext) -> anyhow::Result<ServiceHandle> {
        let Self { target, control: ReadControl { pool, wake_sender }, wake_receiver } = *self;
        let stop_signal = Arc::new(StopSignal::default());
        let supervisor = Supervisor {
            context,
            target,
            pool,
            wake_receiver,
            stop_signal: Arc::clone(&stop_signal),
            publishers: Vec::new(),
            settings_document: None,
        };
        let request_stop = move || {
            stop_signal.set();
            wake_sender.send(()).ok();
        };
        ServiceHandle::spawn("supervisor", move || supervisor.run(), request_stop)
    }
}

struct Supervisor {
    context: SourceContext,
    target: Target,
    pool: Arc<Mutex<WorkerPool>>,
    wake_receiver: Receiver<()>,
    stop_signal: Arc<StopSignal>,
    /// They outlive the workers, so that sensors stay listed during an outage.
    publishers: Vec<(SensorRegistration, Arc<SensorPublisher>)>,
    /// The settings that `publishers` were last registered with.
    settings_document: Option<serde_json::Value>,
}

impl Supervisor {
    fn run(mut self) -> anyhow::Result<()> {
        let (stop_signal, address) = (Arc::clone(&self.stop_signal), self.target.address.clone());
        while !stop_signal.is_set() {
            let result = catch_panic(|| stop_signal.with_client(&address, |client| self.supervise(client)));
            let mut pool = self.pool.lock();
            pool.stop_workers();
            pool.workers.clear();
            drop(pool);
            let is_hanging = matches!(&result, Ok(Err(DiscoveryError::Rpc(error))) if is_hang(error));
            let problem = match result {
                _ if stop_signal.is_set() => break,
                Ok(Ok(())) => break,
                Ok(Err(DiscoveryError::Rpc(RpcError::Io(error)))) => {
                    format!("no simulator answers ({error})")
                }
                Ok(Err(error)) => error.to_string(),
                Err(panic) => panic.to_string(),
            };
            self.report_outage(problem, is_hanging);
            self.wake_receiver.recv_timeout(CHECK_INTERVAL).ok();
        }
        Ok(())
    }

    fn report_outage(&self, problem: String, is_hanging: bool) {
        let has_connected = self.context.get_connection_state() != ConnectionState::Waiting;
        let state = if has_connected { ConnectionState::Reconnecting } else { ConnectionState::Waiting };
        self.context.set_connection_state(state, Some(problem.clone()));
        for (_, publisher) in &self.publishers {
            if !is_hanging {
                publisher.mark_discontinuity();
            }
            while publisher.has_manual_request() {
                publisher.publish_timeout(&problem);
            }
        }
    }

    /// Returns an error when the connection fails, and `Ok` when the source is stopped.
    fn supervise(&mut self, client: &mut Client) -> Result<(), DiscoveryError> {
        while !self.stop_signal.is_set() {
            self.update_workers(client)?;
            self.wake_receiver.recv_timeout(CHECK_INTERVAL).ok();
        }
        Ok(())
    }

    fn update_workers(&mut self, client: &mut Client) -> Result<(), DiscoveryError> {
        // Declared before the lock, so that their threads are joined after the new workers have started.
        let mut stopped_workers = Vec::new();
        let pool = Arc::clone(&self.pool);
        let mut pool = pool.lock();
        let text =
            self.target.settings_text.clone().map_or_else(|| discovery::get_settings_text(client), Ok)?;
        let configuration = (text, list_spawned_names(client)?);
        if pool.configuration.as_ref() != Some(&configuration) {
            pool.stop_workers();
            stopped_workers.append(&mut pool.workers);
            let (text, vehicle_names) = &configuration;
            let mut settings = discovery::resolve_settings(client, text, self.target.dialect)?;
            if let Some(names) = vehicle_names {
                apply_spawned_vehicles(client, &mut settings, names)?;
            }
            *pool = WorkerPool { workers: self.create_workers(settings), configuration: Some(configuration) };
            if self.context.get_connection_state() != ConnectionState::Paused {
                self.context.set_connection_state(ConnectionState::Connected, None);
            }
        }
        self.context.set_paused(ignore_remote_error(client.is_paused())?.unwrap_or(false));
        // Workers restart only here, just after the settings have shown that the simulator is the same one.
        pool.workers.iter_mut().for_each(|worker| worker.ensure_running(&self.target.address));
        Ok(())
    }

    fn create_workers(&mut self, settings: Settings) -> Vec<Worker> {
        // A reconnection or a refused edit restarts the workers too, with the same settings.
        let has_settings_changed = self
            .settings_document
            .replace(settings.document.clone())
            .is_some_and(|document| document != settings.document);
        let mut previous = std::mem::take(&mut self.publishers);
        let mut obtain_publisher = |registration: SensorRegistration| {
            let publisher = match previous.iter().position(|(known, _)| known.is_same_sensor(&registration)) {
                Some(index) => previous.swap_remove(index).1,
                None => Arc::new(self.context.register_sensor(registration.clone())),
            };
            publisher.update_registration(registration.clone());
            if has_settings_changed {
                publisher.mark_settings_change();
            }
            self.publishers.push((registration, Arc::clone(&publisher)));
            publisher
        };
        let mut workers = Vec::new();
        for vehicle in &settings.vehicles {
            let pose_buffer = Arc::new(PoseBuffer::new(&settings, vehicle));
            let mut lidar_publishers = Vec::new();
            for lidar in &vehicle.lidars {
                let publisher = obtain_publisher(describe_lidar(&settings, vehicle, lidar));
                lidar_publishers.push(Arc::clone(&publisher));
                let poller = LidarPoller::new(&self.context, publisher, &settings, &pose_buffer, lidar);
                workers.push(Worker::new("lidar", poller));
            }
            let publishers = describe_motion_sensors(vehicle, self.target.motion).map(&mut obtain_publisher);
            workers.push(Worker::new(
                "poses",
                VehiclePoller::new(publishers, &settings, self.target.motion, pose_buffer, lidar_publishers),
            ));
        }
        self.context.set_warnings(settings.warnings);
        self.context.set_settings_document(settings.document);
        workers
    }
}
