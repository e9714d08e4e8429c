//! Steps the built-in simulator in lockstep with its source, so that no sample is skipped or late.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use futures_util::future::join_all;
use lidarscope_core::info::{ConnectionState, SensorKind};
use lidarscope_core::{NANOS_PER_SECOND, seconds_from_nanos};
use lidarscope_hub::{Hub, Sensor};
use tokio::time::{sleep, timeout};

use super::Simulator;
use crate::task::run_blocking;

/// Longer than the RPC timeout, so that an RPC error is reported instead.
pub const SYNC_TIMEOUT: Duration = Duration::from_secs(12);
const CONNECTION_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The simulated time after which a step no longer waits for a sensor's sample.
const MAX_SAMPLE_DELAY_NANOS: u64 = 60_000_000_000;

/// Whether a poller reads `sensor`, and so answers its sync requests.
pub fn is_being_polled(sensor: &Sensor) -> bool {
    let info = sensor.get_info();
    info.running && info.enabled && sensor.get_registration().is_polled
}

impl Simulator {
    /// Pauses, runs for `min_nanos` and then until `last_sensor` gives a sample, and returns once every sample of that
    /// time has been published.
    pub async fn step(
        self: &Arc<Self>,
        hub: &Hub,
        min_nanos: u64,
        last_sensor: Option<&Sensor>,
    ) -> anyhow::Result<()> {
        if let Some(sensor) = last_sensor {
            let is_simulated = sensor.get_info().source == Self::SOURCE_ID && is_being_polled(sensor);
            ensure!(
                is_simulated,
                "{} is stopped or disabled, or is not a sensor of the simulator",
                sensor.id()
            );
        }
        let simulator = Arc::clone(self);
        run_blocking(move || simulator.runner.simulation().set_paused(true)).await;
        timeout(SYNC_TIMEOUT, wait_until_connected(hub))
            .await
            .context("the simulator's source is not connected")?;
        let mut sensors = hub.list_sensors();
        sensors.retain(|sensor| sensor.get_info().source == Self::SOURCE_ID && is_being_polled(sensor));
        let (lidars, motion_sensors): (Vec<_>, Vec<_>) =
            sensors.into_iter().partition(|sensor| sensor.get_description().kind == SensorKind::Lidar);
        let motion_rates_hz = motion_sensors.iter().filter_map(|sensor| sensor.get_description().rate_hz);
        let interval_nanos = (NANOS_PER_SECOND / motion_rates_hz.fold(1.0, f64::max)) as u64;

        let get_sequence = || last_sensor.map(|sensor| sensor.get_header_and_latest().0.sequence);
        // A reset since the last step has published a slice too.
        self.sync_sensors(&lidars).await?;
        self.sync_sensors(&motion_sensors).await?;
        let mut elapsed_nanos = 0;
        loop {
            let (simulator, previous_sequence) = (Arc::clone(self), get_sequence());
            let max_nanos = if last_sensor.is_some() { u64::MAX } else { min_nanos - elapsed_nanos };
            elapsed_nanos += run_blocking(move || {
                simulator.runner.simulation().step_to_next_sample(interval_nanos, max_nanos)
            })
            .await;
            // Poses come first, because a teleport that they show discards the lidars' older slices.
            self.sync_sensors(&motion_sensors).await?;
            self.sync_sensors(&lidars).await?;
            if elapsed_nanos >= min_nanos && (last_sensor.is_none() || get_sequence() != previous_sequence) {
                return Ok(());
            }
            ensure!(
                elapsed_nanos < min_nanos + MAX_SAMPLE_DELAY_NANOS,
                "{} gave no sample within {} simulated seconds",
                last_sensor.map_or("", Sensor::id),
                seconds_from_nanos(MAX_SAMPLE_DELAY_NANOS)
            );
        }
    }

    /// Reads those of `sensors` whose latest sample is older than the simulation's.
    async fn sync_sensors(self: &Arc<Self>, sensors: &[Arc<Sensor>]) -> anyhow::Result<()> {
        let (simulator, mut sensors) = (Arc::clone(self), sensors.to_vec());
        let list_outdated = move || {
            let simulation = simulator.runner.simulation();
            sensors.retain(|sensor| {
                let lidar_stamp_nanos = simulation.get_lidar_stamp_nanos(&sensor.get_registration().name);
                sensor.get_header_and_latest().0.timestamp_nanos
                    != lidar_stamp_nanos.unwrap_or(simulation.now_nanos())
            });
            sensors
        };
        let outdated = run_blocking(list_outdated).await;
        let syncs = join_all(outdated.iter().map(|sensor| sensor.sync_requests.wait_for_sync()));
        timeout(SYNC_TIMEOUT, syncs)
            .await
            .map(drop)
            .context("the simulator was resumed during the step, or does not answer")
    }
}

/// The source has registered its sensors once it is connected.
async fn wait_until_connected(hub: &Hub) {
    let is_connected = |link| matches!(link, ConnectionState::Connected | ConnectionState::Paused);
    while !hub
        .list_sources()
        .iter()
        .any(|source| source.id == Simulator::SOURCE_ID && is_connected(source.link))
    {
        sleep(CONNECTION_POLL_INTERVAL).await;
    }
}
