//! Keeps each lidar's latest sample, and publishes the merged one.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use lidarscope_core::dropped::{DropCause, DroppedByCause};
use lidarscope_core::frames::Transform;
use lidarscope_core::header::{Header, Status};
use lidarscope_core::info::SensorKind;
use lidarscope_core::lidar::LidarFrame;
use lidarscope_core::revolution::Slice;
use lidarscope_core::sample::Sample;
use lidarscope_core::scan::{
    MergeInput, ScanFrame, ScanLayout, ScanSettings, build_merged_geometry, merge_revolutions,
};
use lidarscope_core::seconds_from_nanos;
use lidarscope_hub::{
    Hub, Item, LIVE_QUEUE_POLICY, Output, OutputOptions, PublishedSample, SensorPublisher, SensorRegistration,
};

use super::spec::MergeSpec;

/// A lidar's sample is left out when it is more than this many of its periods from the merged sample.
const MAX_AGE_PERIODS: f64 = 2.5;
/// Assumed until a lidar's period has been measured.
const DEFAULT_PERIOD_S: f64 = 0.1;

pub struct ScanMerger {
    hub: Arc<Hub>,
    spec: MergeSpec,
    /// In the order of [`MergeSpec::lidar_ids`].
    latest: Vec<Option<Arc<PublishedSample>>>,
    /// Registered with the first sample, which gives the source and the vehicle.
    publisher: Option<SensorPublisher>,
    /// The index of the leading lidar and the stamp of the last merged sample.
    last_merged: Option<(usize, u64)>,
    /// Increases when the leading lidar's own epoch changes, as after a seek.
    sequence_epoch: u32,
    dropped: u64,
    has_warned_of_missing_lidars: bool,
}

impl ScanMerger {
    pub fn new(hub: &Arc<Hub>, spec: MergeSpec) -> Self {
        Self {
            hub: Arc::clone(hub),
            latest: vec![None; spec.lidar_ids.len()],
            spec,
            publisher: None,
            last_merged: None,
            sequence_epoch: 0,
            dropped: 0,
            has_warned_of_missing_lidars: false,
        }
    }

    fn find_index(&self, sensor_id: &str) -> Option<usize> {
        self.spec.lidar_ids.iter().position(|id| id == sensor_id)
    }

    fn accept_sample(&mut self, index: usize, published: Arc<PublishedSample>) -> Result<()> {
        let previous = self.latest[index].take();
        let (sensor, sample) = (&published.sensor, &published.sample);
        ensure!(
            sensor.kind == SensorKind::Lidar && sensor.vehicle.is_some() && sensor.body_from_sensor.is_some(),
            "{} is not a lidar that is mounted on a vehicle",
            sensor.id
        );
        if let Some(other) = self.latest.iter().flatten().find(|other| other.sensor.vehicle != sensor.vehicle)
        {
            bail!("{} and {} are on different vehicles", other.sensor.id, sensor.id);
        }
        self.latest[index] = Some(Arc::clone(&published));
        // The first lidar that has a current frame sets the merged rate.
        let is_leading =
            !self.latest[..index].iter().flatten().any(|other| to_current_input(other, sample).is_some());
        let previous = previous.as_ref().map(|previous| &*previous.sample);
        if is_leading && !sample.is_duplicate && self.advance_to(index, previous, sample) {
            self.update_registration(&published);
            self.publish_merged(sample);
        }
        Ok(())
    }

    /// Makes `leading`, which follows `previous` on lidar `index`, the next merged instant, and counts those skipped.
    /// Returns false if it has no frame, or if another lidar has already led at that time.
    fn advance_to(&mut self, index: usize, previous: Option<&Sample>, leading: &Sample) -> bool {
        let Some(frame) = leading.lidar() else { return false };
        let (stamp_nanos, period_s) = (leading.header.timestamp_nanos, get_period_s(frame));
        if let Some((last_index, last_nanos)) = self.last_merged {
            let count_periods = |nanos: u64| {
                let sign = if nanos < last_nanos { -1.0 } else { 1.0 };
                sign * seconds_from_nanos(nanos.abs_diff(last_nanos)) / period_s
            };
            if index != last_index && (-MAX_AGE_PERIODS..0.5).contains(&count_periods(stamp_nanos)) {
                return false;
            }
            match previous {
                Some(previous) if previous.sequence_epoch != leading.sequence_epoch => {
                    (self.sequence_epoch, self.dropped) = (self.sequence_epoch + 1, leading.dropped)
                }
                Some(previous) => {
                    // The lidar's own losses, and its samples from before it took the lead.
                    let unmerged_count = count_periods(previous.header.timestamp_nanos).round() as u64;
                    let skipped_count = unmerged_count + leading.dropped.saturating_sub(previous.dropped);
                    self.dropped += skipped_count.min((count_periods(stamp_nanos).round() - 1.0) as u64);
                }
                None => {}
            }
        }
        self.last_merged = Some((index, stamp_nanos));
        true
    }

    /// Without any of its lidars, the merged sensor is not listed, and so cannot show a warning.
    fn warn_of_missing_lidars(&mut self) {
        let is_missing = |id: &String| self.hub.find_sensor(id).is_none();
        if !self.has_warned_of_missing_lidars
            && self.publisher.is_none()
            && self.spec.lidar_ids.iter().all(is_missing)
        {
            tracing::warn!(
                "cannot merge {} yet: no sensor has the id {}",
                self.spec.name,
                self.spec.lidar_ids.join(" or ")
            );
            self.has_warned_of_missing_lidars = true;
        }
    }

    fn update_registration(&mut self, leading: &PublishedSample) {
        let Some(lidar) = self.hub.find_sensor(&leading.sensor.id) else { return };
        let missing_ids = self.spec.lidar_ids.iter().filter(|id| self.hub.find_sensor(id).is_none());
        let registration = SensorRegistration {
            vehicle: lidar.get_registration().vehicle,
            configured_rate_hz: leading.sensor.rate_hz,
            geometry: build_merged_geometry(
                self.latest.iter().flatten().map(|latest| &latest.sensor.geometry),
            ),
            scan: ScanSettings { scan_frame: Some(ScanFrame::BaseLink), ..ScanSettings::default() },
            body_from_sensor: Some(Transform::IDENTITY),
            warnings: missing_ids.map(|id| format!("there is no sensor {id} to merge")).collect(),
            ..SensorRegistration::new(&self.spec.name, SensorKind::Lidar)
        };
        match &self.publisher {
            Some(publisher) if publisher.get_registration() == registration => {}
            Some(publisher) => publisher.update_registration(registration),
            None => {
                let context = self.hub.find_source_context(&leading.source.options.id);
                self.publisher = context.map(|context| context.register_sensor(registration));
            }
        }
    }

    fn publish_merged(&self, leading: &Sample) {
        let Some((publisher, frame)) = self.publisher.as_ref().zip(leading.lidar()) else { return };
        let newest = &frame.revolution.newest;
        let previous =
            Header { sequence: publisher.get_sequence(), ..Header::unsampled(publisher.id(), None) };
        let header = previous.next(leading.header.timestamp_nanos, Status::Valid);
        let world_from_body =
            newest.world_from_sensor * frame.revolution.body_from_sensor.unwrap_or_default().inverse();
        let target = Slice {
            sequence: header.sequence,
            world_from_sensor: Transform::new(world_from_body.translation_m, world_from_body.rotation),
            ..newest.clone()
        };
        let sample = Sample {
            header,
            dropped: self.dropped,
            dropped_by_cause: DroppedByCause::from_cause(DropCause::Source, self.dropped),
            sequence_epoch: self.sequence_epoch,
            repeats: 0,
            ..leading.map_lidar(|_| ())
        };
        let inputs = Vec::from_iter(
            self.latest.iter().flatten().filter_map(|latest| to_current_input(latest, leading)),
        );
        publisher.forward(sample, |(), sensor| {
            let revolution =
                merge_revolutions(&inputs, target, &ScanLayout::new(&sensor.scan, &sensor.geometry)?)?;
            LidarFrame::new(
                revolution,
                sensor.scan,
                sensor.geometry,
                frame.scan.scan_time,
                frame.map_generation,
            )
        });
    }
}

fn get_period_s(frame: &LidarFrame) -> f64 {
    if frame.scan.scan_time > 0.0 { frame.scan.scan_time } else { DEFAULT_PERIOD_S }
}

/// Returns `None` if `published` has no frame, or is too far in time from `leading`.
fn to_current_input<'a>(published: &'a PublishedSample, leading: &Sample) -> Option<MergeInput<'a>> {
    let frame = published.sample.lidar()?;
    let age_s =
        seconds_from_nanos(published.sample.header.timestamp_nanos.abs_diff(leading.header.timestamp_nanos));
    let (revolution, period_s) = (&frame.revolution, get_period_s(frame));
    let (settings, geometry) = (&published.sensor.scan, &published.sensor.geometry);
    (age_s <= MAX_AGE_PERIODS * period_s).then_some(MergeInput { revolution, settings, geometry, period_s })
}

impl Output for ScanMerger {
    fn get_options(&self) -> OutputOptions {
        OutputOptions::new("merge", LIVE_QUEUE_POLICY)
    }

    fn write(&mut self, item: Item) -> Result<()> {
        match item {
            Item::Sample(published) => {
                let Some(index) = self.find_index(&published.sensor.id) else {
                    self.warn_of_missing_lidars();
                    return Ok(());
                };
                return self
                    .accept_sample(index, published)
                    .with_context(|| format!("cannot merge {}", self.spec.name));
            }
            Item::SensorRemoved(sensor_id) => {
                if let Some(index) = self.find_index(&sensor_id) {
                    self.latest[index] = None;
                    self.publisher.take_if(|_| self.latest.iter().all(Option::is_none));
                }
            }
            Item::Event(_) | Item::Overflow(_) => {}
        }
        Ok(())
    }
}
