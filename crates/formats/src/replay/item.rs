//! The items that a replay produces.

use lidarscope_core::description::SensorDescription;
use lidarscope_core::header::{Header, Status};
use lidarscope_core::health::HealthReason;
use lidarscope_core::lidar::LidarFrame;
use lidarscope_core::lidar_geometry::LidarGeometry;
use lidarscope_core::revolution::{Revolution, Slice};
use lidarscope_core::sample::{Reading, Sample};
use lidarscope_core::scan::{LayoutError, Scan, ScanSettings, SweptAzimuths};
use lidarscope_core::timeline::LoggedEvent;

/// A lidar frame without its scan, which is binned on replay.
#[derive(Clone, Debug)]
pub struct UnbinnedFrame {
    pub revolution: Revolution,
    pub period_s: f64,
    pub map_generation: u32,
}

impl UnbinnedFrame {
    pub fn bin(&self, settings: ScanSettings, geometry: LidarGeometry) -> Result<LidarFrame, LayoutError> {
        LidarFrame::new(self.revolution.clone(), settings, geometry, self.period_s, self.map_generation)
    }

    pub fn compute_scan(
        &self,
        settings: &ScanSettings,
        geometry: &LidarGeometry,
    ) -> Result<Scan, LayoutError> {
        self.revolution.bin(settings, geometry, self.period_s)
    }

    pub(super) fn from_slice(newest: Slice, period_s: f64) -> Self {
        Self {
            revolution: Revolution {
                azimuths: SweptAzimuths::PointExtent,
                ..Revolution::new(newest, Vec::new(), 1.0)
            },
            period_s,
            map_generation: 0,
        }
    }
}

#[derive(Debug)]
pub enum ReplayItem {
    /// Precedes a sensor's first sample, and is repeated when its settings change.
    Sensor(Box<SensorDescription>),
    Sample(Box<Sample<UnbinnedFrame>>),
    /// A sample before the target of a seek, without its lidar data. It is only for the timeline.
    HistorySample(Box<Sample<UnbinnedFrame>>),
    Event(LoggedEvent),
    /// Precedes a sample whose transforms have another problem than those of the sensor's previous sample.
    Health {
        sensor_id: String,
        reason: Option<HealthReason>,
    },
    /// A warning for the user, such as the location of corrupt data.
    Warning(String),
}

impl ReplayItem {
    /// The wall-clock time at which the item was logged.
    pub fn unix_ms(&self) -> Option<f64> {
        match self {
            Self::Sample(sample) | Self::HistorySample(sample) => Some(sample.arrived_unix_ms),
            Self::Event(event) => Some(event.unix_ms),
            Self::Sensor(_) | Self::Health { .. } | Self::Warning(_) => None,
        }
    }
}

/// Creates a valid sample without a reading, for a file that has no lidarscope headers.
pub(super) fn create_sample(
    id: &str,
    frame_id: Option<&str>,
    index: usize,
    stamp_nanos: u64,
    log_nanos: u64,
) -> Box<Sample<UnbinnedFrame>> {
    let previous = Header { sequence: index as u64, ..Header::unsampled(id, frame_id) };
    Box::new(Sample {
        header: previous.next(stamp_nanos, Status::Valid),
        cause: None,
        dropped: 0,
        dropped_by_cause: Default::default(),
        repeats: 0,
        sequence_epoch: 0,
        is_duplicate: false,
        arrived_unix_ms: log_nanos as f64 / 1e6,
        reading: Reading::None,
    })
}

/// Appends `sample` with status `error` and a warning, so that the timeline shows where the data is corrupt.
pub(super) fn emit_error_sample(
    mut sample: Box<Sample<UnbinnedFrame>>,
    cause: String,
    items: &mut Vec<ReplayItem>,
) {
    sample.header = Header { valid: false, status: Status::Error, ..sample.header };
    sample.reading = Reading::None;
    sample.cause = Some(cause.clone());
    items.extend([ReplayItem::Warning(cause), ReplayItem::Sample(sample)]);
}
