//! The server's flags, and the state that its routes share.

use std::sync::{Arc, Weak};
use std::time::Duration;

use lidarscope_core::api::files::FilesStatus;
use lidarscope_hub::{Hub, Sensor};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use utoipa_axum::router::OpenApiRouter;

use super::error::ApiError;
use super::send_budget::SendBudget;
use super::upload_slot::UploadSlot;
use crate::outputs::foxglove::FoxgloveBridge;
use crate::outputs::map::Maps;
use crate::outputs::recorder::Recorder;
use crate::sources::replay::FilePlayer;
use crate::sources::simulator::Simulator;

pub const MAX_WEBSOCKET_CLIENTS: usize = 256;

/// Encoding a full map takes hundreds of megabytes.
const MAX_CONCURRENT_EXPORTS: usize = 2;

pub type Routes = OpenApiRouter<Arc<AppState>>;
pub type SharedState = axum::extract::State<Arc<AppState>>;

#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct HttpOptions {
    /// The address of the dashboard. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub listen: String,
    /// Require this token of every client [default: none on loopback, a generated one elsewhere]
    #[arg(long, env = "LIDARSCOPE_TOKEN", hide_env_values = true, hide_default_value = true,
        value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub token: Option<String>,
    /// Let pages of this origin read the dashboard, such as https://app.foxglove.dev
    #[arg(long, value_name = "ORIGIN")]
    pub allow_origin: Vec<String>,
    /// Disconnect a client that reads nothing for this long
    #[arg(long, value_name = "TIME", default_value = "2min", value_parser = parse_send_timeout)]
    pub send_timeout: Duration,
}

fn parse_send_timeout(text: &str) -> anyhow::Result<Duration> {
    let timeout = humantime::parse_duration(text)?;
    anyhow::ensure!((1..=86_400).contains(&timeout.as_secs()), "it must be from 1s to 24h");
    Ok(timeout)
}

pub struct AppState {
    pub hub: Arc<Hub>,
    pub recorder: Recorder,
    pub file_player: FilePlayer,
    pub(super) simulator: Option<Arc<Simulator>>,
    pub(super) maps: Mutex<Option<Arc<Maps>>>,
    /// It exists while a Foxglove client is connected.
    pub(super) foxglove_bridge: Mutex<Weak<FoxgloveBridge>>,
    pub(super) upload_slot: UploadSlot,
    pub(super) websocket_permits: Arc<Semaphore>,
    pub(super) export_permits: Arc<Semaphore>,
    pub(super) send_budget: SendBudget,
    pub(super) send_timeout: Duration,
    /// Notified after a request that changes the state, so that pages need not wait for the next state message.
    pub(super) change_sender: watch::Sender<()>,
}

impl AppState {
    pub fn new(
        hub: &Arc<Hub>,
        options: &HttpOptions,
        recorder: Recorder,
        file_player: FilePlayer,
        simulator: Option<Simulator>,
    ) -> Self {
        Self {
            hub: Arc::clone(hub),
            recorder,
            file_player,
            simulator: simulator.map(Arc::new),
            maps: Mutex::default(),
            foxglove_bridge: Mutex::default(),
            upload_slot: UploadSlot::default(),
            websocket_permits: Arc::new(Semaphore::new(MAX_WEBSOCKET_CLIENTS)),
            export_permits: Arc::new(Semaphore::new(MAX_CONCURRENT_EXPORTS)),
            send_budget: SendBudget::default(),
            send_timeout: options.send_timeout,
            change_sender: watch::Sender::new(()),
        }
    }

    /// Has no effect if maps are being accumulated already.
    pub fn start_maps(&self) -> anyhow::Result<()> {
        let mut maps = self.maps.lock();
        if maps.is_none() {
            *maps = Some(Arc::new(Maps::start(&self.hub)?));
        }
        Ok(())
    }

    pub(super) fn get_files_status(&self) -> FilesStatus {
        let maps = self.maps.lock();
        FilesStatus {
            recording: self.recorder.get_latest().map(|recording| recording.get_status()),
            recordings: self.recorder.list_ended(),
            playback: self.file_player.get_status(),
            upload: self.upload_slot.get_progress(),
            mapping: maps.is_some(),
            map_voxel_size: maps.as_ref().and_then(|maps| maps.get_max_voxel_size_m()),
        }
    }

    pub(super) fn find_sensor(&self, id: &str) -> Result<Arc<Sensor>, ApiError> {
        self.hub.find_sensor(id).ok_or_else(|| {
            let ids = Vec::from_iter(self.hub.list_sensors().iter().map(|sensor| sensor.id().to_owned()));
            ApiError::not_found(format!("there is no sensor {id:?}; the sensors are {ids:?}"))
        })
    }
}
