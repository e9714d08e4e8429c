//! The part of a sensor that I/O threads read: its settings, its counts and its latest samples.

use std::collections::VecDeque;
use std::sync::Arc;

use lidarscope_core::description::SensorDescription;
use lidarscope_core::dropped::DroppedByCause;
use lidarscope_core::frames::{self, Body, Transform};
use lidarscope_core::gap_detector::PeriodModel;
use lidarscope_core::header::{Header, Status};
use lidarscope_core::health::{HealthContext, HealthReason, HealthTracker};
use lidarscope_core::info::{LidarInfo, SensorInfo, SensorKind, SourceKind};
use lidarscope_core::lidar_geometry::LidarGeometry;
use lidarscope_core::motion::Thresholds;
use lidarscope_core::scan::{ScanLayout, ScanSettings};
use lidarscope_core::seconds_from_nanos;
use lidarscope_core::timeline::SamplePosition;
use tokio::sync::oneshot;

use crate::config::SensorConfig;
use crate::published::PublishedSample;
use crate::rate::RateMeter;
use crate::source_state::{SourceOptions, SourceState};

/// What a source knows about a sensor before its first sample. Names are without the source's prefix.
#[derive(Clone, Debug, PartialEq)]
pub struct SensorRegistration {
    /// The default id.
    pub name: String,
    pub kind: SensorKind,
    pub vehicle: Option<String>,
    pub period_model: PeriodModel,
    pub configured_rate_hz: Option<f64>,
    pub geometry: LidarGeometry,
    /// The defaults for scan settings that the user does not give.
    pub scan: ScanSettings,
    /// `None` for a sensor that is not attached to its vehicle.
    pub body_from_sensor: Option<Transform<Body, frames::Sensor>>,
    pub warnings: Vec<String>,
    /// Problems that only the source can detect.
    pub health_reasons: Vec<HealthReason>,
    /// Whether the source answers manual sample requests. If not, they repeat the latest reading.
    pub is_polled: bool,
    /// Whether the stamps include casting time, so that they overstate the head's rotation.
    pub has_wall_clock: bool,
}

impl SensorRegistration {
    pub fn new(name: &str, kind: SensorKind) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            vehicle: None,
            period_model: PeriodModel::Measured,
            configured_rate_hz: None,
            geometry: LidarGeometry::default(),
            scan: ScanSettings::default(),
            body_from_sensor: None,
            warnings: Vec::new(),
            health_reasons: Vec::new(),
            is_polled: false,
            has_wall_clock: false,
        }
    }

    pub(crate) fn get_configured_period_nanos(&self) -> Option<u64> {
        self.configured_rate_hz.map(|rate_hz| (1e9 / rate_hz) as u64)
    }

    /// Whether both describe one sensor, possibly with different settings.
    pub fn is_same_sensor(&self, other: &Self) -> bool {
        (&self.name, &self.vehicle, self.kind) == (&other.name, &other.vehicle, other.kind)
    }
}

/// The names that the registry has assigned to a sensor. Each is unique, and none changes.
#[derive(Clone, Debug)]
pub(crate) struct SensorNames {
    /// The key of the sensor's config table.
    pub name: String,
    pub id: Arc<str>,
    pub topic_namespace: String,
}

pub(crate) struct SensorState {
    pub registration: SensorRegistration,
    pub description: Arc<SensorDescription>,
    /// The scan settings from flags and the config file.
    configured_scan: ScanSettings,
    /// Set through the API. It replaces both the configured and the registered settings.
    pub scan_override: Option<ScanSettings>,
    pub frame_id_override: Option<Arc<str>>,
    pub thresholds: Thresholds,
    /// Of the latest sample.
    pub header: Header,
    pub dropped: u64,
    pub dropped_by_cause: DroppedByCause,
    pub repeats: u64,
    /// 0 if unknown.
    pub period_nanos: u64,
    /// A contradiction between the data and the source's settings.
    pub data_warning: Option<String>,
    pub is_running: bool,
    pub is_enabled: bool,
    /// The samples of the current revolution, the last sample that was not `disabled`, and the latest, in order.
    pub recent_samples: Vec<Arc<PublishedSample>>,
    pub rate_meter: RateMeter,
    pub health_tracker: HealthTracker,
    /// When the sensor was last registered, started or enabled.
    pub activated_unix_ms: f64,
    pub manual_requests: VecDeque<oneshot::Sender<Header>>,
}

impl SensorState {
    pub fn new(names: &SensorNames, registration: SensorRegistration, config: SensorConfig) -> Self {
        let header = Header::unsampled(&names.id, config.frame_id.as_deref());
        Self {
            registration,
            description: Arc::new(SensorDescription::new_lidar(names.id.to_string())),
            configured_scan: config.scan.unwrap_or_default(),
            scan_override: None,
            frame_id_override: config.frame_id.map(|_| Arc::clone(&header.frame_id)),
            thresholds: config.thresholds.unwrap_or_default(),
            header,
            dropped: 0,
            dropped_by_cause: Default::default(),
            repeats: 0,
            period_nanos: 0,
            data_warning: None,
            is_running: true,
            is_enabled: config.enabled.unwrap_or(true),
            recent_samples: Vec::new(),
            rate_meter: RateMeter::default(),
            health_tracker: HealthTracker::default(),
            activated_unix_ms: 0.0,
            manual_requests: VecDeque::new(),
        }
    }

    /// Derives `description` from the registration and the user's settings.
    pub fn update_description(&mut self, names: &SensorNames, source: &SourceOptions) {
        let registration = &self.registration;
        self.description = Arc::new(SensorDescription {
            id: names.id.to_string(),
            topic_namespace: names.topic_namespace.clone(),
            kind: registration.kind,
            vehicle: registration.vehicle.as_deref().map(|vehicle| source.qualify_name(vehicle)),
            rate_hz: registration.configured_rate_hz,
            geometry: registration.geometry,
            scan: self.scan_override.unwrap_or(self.configured_scan.or(registration.scan)),
            body_from_sensor: registration.body_from_sensor,
        });
    }

    /// Whether the sensor takes samples without a manual request.
    pub fn is_active(&self) -> bool {
        self.is_running && self.is_enabled
    }

    pub fn store_sample(&mut self, published: &Arc<PublishedSample>) {
        let newest = &published.sample;
        (self.header, self.dropped, self.repeats) = (newest.header.clone(), newest.dropped, newest.repeats);
        self.dropped_by_cause = newest.dropped_by_cause;
        self.health_tracker.observe(newest);
        if !newest.is_duplicate {
            self.rate_meter.observe(SamplePosition::of(newest));
        }
        let is_in_revolution = |sequence| {
            newest
                .lidar()
                .is_some_and(|frame| frame.revolution.slices().any(|slice| slice.sequence == sequence))
        };
        self.recent_samples.retain(|older| match newest.header.status {
            Status::Disabled => older.sample.header.status != Status::Disabled,
            _ => {
                older.sample.sequence_epoch == newest.sequence_epoch
                    && older.sample.header.sequence < newest.header.sequence
                    && is_in_revolution(older.sample.header.sequence)
            }
        });
        self.recent_samples.push(Arc::clone(published));
    }

    /// Returns to the state before the first sample.
    pub fn clear_samples(&mut self) {
        self.header = Header::unsampled(&self.header.sensor_id, Some(&self.header.frame_id));
        (self.dropped, self.dropped_by_cause, self.repeats, self.health_tracker) = Default::default();
        self.recent_samples.clear();
        self.rate_meter.clear();
    }

    pub fn to_info(&self, names: &SensorNames, source: &SourceState, now_unix_ms: f64) -> SensorInfo {
        let SensorDescription { kind, vehicle, rate_hz, geometry, scan, .. } = &*self.description;
        let latest = self.recent_samples.last().map(|latest| &latest.sample);
        let revolution = latest.and_then(|sample| sample.lidar()).map(|frame| &frame.revolution);
        let (rate, period_s) = (self.rate_meter.get_rate(now_unix_ms), seconds_from_nanos(self.period_nanos));
        let is_lidar = *kind == SensorKind::Lidar;
        let mut warnings = self.registration.warnings.clone();
        warnings.extend(self.data_warning.clone());
        if is_lidar && let Ok(layout) = ScanLayout::new(scan, geometry) {
            warnings.extend(layout.warnings(period_s));
        }
        let (link, link_changed_unix_ms) = *source.link.lock();
        let health = self.health_tracker.assess(&HealthContext {
            now_unix_ms,
            is_active: self.is_active(),
            link,
            expected_since_unix_ms: (source.options.kind != SourceKind::Files)
                .then(|| self.activated_unix_ms.max(link_changed_unix_ms)),
            interval_ms: self.rate_meter.get_interval_ms(),
            // Poses are polled faster than a simulator may update them, so only a lidar's rate is a requirement.
            rate_fraction: rate_hz
                .filter(|_| is_lidar)
                .and_then(|rate_hz| Some(self.rate_meter.get_median_hz()? / rate_hz)),
            declared_reasons: &self.registration.health_reasons,
        });
        SensorInfo {
            id: names.id.to_string(),
            source: source.options.id.clone(),
            kind: *kind,
            vehicle: vehicle.clone(),
            name: names.name.clone(),
            running: self.is_running,
            enabled: self.is_enabled,
            header: self.header.clone(),
            cause: latest.and_then(|sample| sample.cause.clone()),
            health,
            arrived_unix_ms: latest.map(|sample| sample.arrived_unix_ms),
            dropped: self.dropped,
            dropped_by_cause: self.dropped_by_cause,
            repeats: self.repeats,
            rate_hz: rate.map_or(0.0, |rate| rate.hz),
            configured_rate_hz: *rate_hz,
            speed: rate.map(|rate| rate.speed),
            points: revolution.map_or(0, |revolution| revolution.point_count() as u64),
            warnings,
            lidar: is_lidar.then(|| LidarInfo {
                geometry: *geometry,
                scan: *scan,
                coverage: revolution.map_or(0.0, |revolution| revolution.coverage),
                points_received: revolution.map_or(0, |revolution| revolution.newest.cloud.len() as u64),
                rays_expected: geometry.rays_expected(period_s),
            }),
            thresholds: (!is_lidar).then_some(self.thresholds),
        }
    }
}
