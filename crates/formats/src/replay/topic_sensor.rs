//! The sensor of one topic of a third-party recording: its description, and the readings of its messages.

use std::sync::Arc;

use glam::{DQuat, DVec3};
use lidarscope_core::description::SensorDescription;
use lidarscope_core::frames::Transform;
use lidarscope_core::header::Header;
use lidarscope_core::health::HealthReason;
use lidarscope_core::lidar_geometry::{LidarGeometry, Sector, Sweep};
use lidarscope_core::motion::{Imu, Odometry};
use lidarscope_core::revolution::Slice;
use lidarscope_core::sample::Reading;
use lidarscope_core::scan::{Scan, ScanFrame};
use lidarscope_core::seconds_from_nanos;

use super::cloud_lookup::HEADER_BYTES;
use super::clouds::Axes;
use super::gap_tracker::{GapTracker, resolve_stamp_nanos};
use super::item::UnbinnedFrame;
use super::tf_reader::{ENU_FROM_NED, Placement, PlacementProblem, TfReader};
use crate::recording::Recording;
use crate::ros::{ChannelEvidence, CloudData, SampleData, SampleMessage, SampleType, msg};

const FRD_FROM_FLU: DQuat = DQuat::from_xyzw(1.0, 0.0, 0.0, 0.0);

/// The default scan frame is inferred from at most this many clouds, evenly spaced over the recording.
const PROBE_COUNT: usize = 9;
/// A corrupt chunk takes several consecutive messages with it.
const MAX_CORRUPT_HEADERS: usize = 64;

pub(super) struct TopicSensor {
    pub topic_index: usize,
    pub sample_type: SampleType,
    pub description: SensorDescription,
    pub next_index: usize,
    pub gap_tracker: GapTracker,
    /// The number of messages that the gap scan has reported.
    pub scanned_count: usize,
    /// Of the latest sample.
    pub health_reason: Option<HealthReason>,
    axes: Axes,
    /// Whether the TF tree of an IMU has AirSim's z-down axes. An IMU needs nothing else from TF.
    is_z_down_imu: bool,
}

impl TopicSensor {
    pub fn new(id: String, topic_index: usize, sample_type: SampleType, axes: Axes) -> Self {
        Self {
            topic_index,
            sample_type,
            description: SensorDescription {
                kind: sample_type.sensor_kind(),
                ..SensorDescription::new_lidar(id)
            },
            next_index: 0,
            scanned_count: 0,
            health_reason: None,
            gap_tracker: GapTracker::new(topic_index),
            axes,
            is_z_down_imu: false,
        }
    }

    /// Completes the description before any sample is replayed, so that it does not depend on seeks. Returns a warning.
    pub fn probe(&mut self, recording: &mut Recording, tf_reader: &mut TfReader) -> Option<String> {
        match self.sample_type {
            SampleType::LaserScan => return self.read_scanner_geometry(recording),
            SampleType::PointCloud2 | SampleType::PointCloud | SampleType::LivoxCustomMsg => {
                self.description.scan.scan_frame =
                    self.infer_scan_frame(recording, tf_reader).filter(|frame| *frame == ScanFrame::Level);
            }
            SampleType::Imu => {
                self.is_z_down_imu = self.place_first_intact(recording, tf_reader, 0..)?.is_z_down
            }
            SampleType::Odometry => {}
        }
        None
    }

    fn read_scanner_geometry(&mut self, recording: &mut Recording) -> Option<String> {
        let scan = recording.read_message::<msg::LaserScan>(self.topic_index, 0).ok()?;
        let (topic, range_max) = (&recording.topics[self.topic_index].name, scan.range_max);
        self.description.geometry = derive_geometry(&scan.into_scan());
        (range_max.is_nan() || range_max <= 0.0)
            .then(|| format!("{topic}: range_max is {range_max}, which is taken as no limit"))
    }

    /// Returns `None` if TF does not give the lidar's orientation.
    fn infer_scan_frame(&self, recording: &mut Recording, tf_reader: &mut TfReader) -> Option<ScanFrame> {
        let message_count = recording.topics[self.topic_index].message_count as usize;
        let has_transform = |placement: &Placement| placement.has_transform;
        // TF may start late. A separate reader keeps the transforms at the end out of the lookups at the start.
        let placement =
            self.place_first_intact(recording, tf_reader, 0..).filter(has_transform).or_else(|| {
                let mut tf_reader = TfReader::new(recording);
                self.place_first_intact(recording, &mut tf_reader, (0..message_count).rev())
                    .filter(has_transform)
            })?;
        let mut indices = Vec::from_fn(PROBE_COUNT, |probe| probe * (message_count - 1) / (PROBE_COUNT - 1));
        indices.dedup();
        let mut evidence = ChannelEvidence::default();
        for index in indices {
            if evidence < ChannelEvidence::LevelChannel
                && let Ok(message) = recording.read_sample(self.topic_index, index, self.sample_type)
                && let SampleData::Cloud(data) = message.data
            {
                evidence =
                    evidence.max(ChannelEvidence::from_cloud(&data, placement.world_from_sensor.rotation));
            }
        }
        Some(evidence.select_scan_frame())
    }

    /// Returns the placement of the first message among `indices` whose header can be read.
    fn place_first_intact(
        &self,
        recording: &mut Recording,
        tf_reader: &mut TfReader,
        indices: impl Iterator<Item = usize>,
    ) -> Option<Placement> {
        indices.take(MAX_CORRUPT_HEADERS).find_map(|index| {
            let log_nanos = recording.topics[self.topic_index].log_nanos(index)?;
            let header = recording.read_message_prefix(self.topic_index, index, HEADER_BYTES).ok()?;
            Some(self.place(recording, tf_reader, &header, log_nanos))
        })
    }

    fn place(
        &self,
        recording: &mut Recording,
        tf_reader: &mut TfReader,
        header: &msg::Header,
        log_nanos: u64,
    ) -> Placement {
        let (topic, stamp_nanos) =
            (recording.topics[self.topic_index].name.clone(), resolve_stamp_nanos(header, log_nanos));
        tf_reader.resolve_frame_pose(recording, &topic, &header.frame_id, stamp_nanos, log_nanos)
    }

    /// Converts message `index`, whose sample has `sample_header`, to the world frame and to z-up axes. Also returns
    /// any problem with its transforms.
    pub fn build_reading(
        &self,
        recording: &mut Recording,
        tf_reader: &mut TfReader,
        index: usize,
        sample_header: &Header,
        SampleMessage { header, data }: SampleMessage,
    ) -> (Reading<UnbinnedFrame>, Option<PlacementProblem>) {
        let log_nanos = recording.topics[self.topic_index].log_nanos(index).unwrap_or_default();
        let mut place = || self.place(recording, tf_reader, &header, log_nanos);
        let build_frame = |cloud, world_from_sensor| {
            let span_nanos = self.gap_tracker.get_assessment(index).period_nanos;
            let (sequence, stamp_nanos) = (sample_header.sequence, sample_header.timestamp_nanos);
            let slice = Slice { sequence, stamp_nanos, span_nanos, world_from_sensor, cloud };
            UnbinnedFrame::from_slice(slice, seconds_from_nanos(span_nanos))
        };
        match data {
            SampleData::Cloud(CloudData { cloud, origin_m, .. }) => {
                let Placement { world_from_sensor, is_z_down, problem, .. } = place();
                let pose = world_from_sensor * Transform::new(origin_m, DQuat::IDENTITY);
                let (cloud, pose) = match is_z_down {
                    true => {
                        (Axes::Frd.to_flu(cloud, pose).0, pose * Transform::new(DVec3::ZERO, FRD_FROM_FLU))
                    }
                    false => self.axes.to_flu(cloud, pose),
                };
                let mut frame = build_frame(cloud, pose);
                frame.revolution.origin_m = origin_m;
                (Reading::Lidar(frame), problem)
            }
            SampleData::Scan(scan) => {
                let Placement { world_from_sensor, problem, .. } = place();
                let mut frame = build_frame(Arc::new(scan.project().without_misses()), world_from_sensor);
                // Reduce the coverage, so that rebinning does not report an unmeasured beam as free.
                let measured_count = scan.ranges.iter().filter(|range| **range >= scan.range_min).count();
                frame.revolution.coverage = measured_count as f64 / scan.ranges.len().max(1) as f64;
                frame.revolution.recorded_scan = Some(Arc::new(scan));
                (Reading::Lidar(frame), problem)
            }
            SampleData::Odometry(odometry) => {
                let placement = place();
                let odometry = self.place_odometry(odometry, &placement);
                // Odometry in a frame that TF does not name is common, and is complete without it.
                (Reading::Odometry(odometry), placement.problem.filter(|_| placement.has_transform))
            }
            SampleData::Imu(imu) => (Reading::Imu(self.convert_imu_axes(imu)), None),
        }
    }

    fn place_odometry(&self, odometry: Odometry, placement: &Placement) -> Odometry {
        let Transform { translation_m, rotation, .. } = odometry.world_from_body;
        let mut world_from_body = placement.world_from_sensor * Transform::new(translation_m, rotation);
        if !placement.is_z_down && self.axes == Axes::Flu {
            return Odometry { world_from_body, ..odometry };
        }
        if !placement.is_z_down {
            world_from_body = Transform::new(DVec3::ZERO, FRD_FROM_FLU) * world_from_body;
        }
        Odometry {
            world_from_body: world_from_body * Transform::new(DVec3::ZERO, FRD_FROM_FLU),
            linear_velocity_m_s: odometry.linear_velocity_m_s.map(convert_frd_to_flu),
            angular_velocity_rad_s: odometry.angular_velocity_rad_s.map(convert_frd_to_flu),
        }
    }

    fn convert_imu_axes(&self, imu: Imu) -> Imu {
        let world_from_reference = match (self.is_z_down_imu, self.axes) {
            (true, _) => ENU_FROM_NED,
            (false, Axes::Frd) => FRD_FROM_FLU,
            (false, Axes::Flu) => return imu,
        };
        Imu {
            orientation: imu.orientation.map(|orientation| world_from_reference * orientation * FRD_FROM_FLU),
            angular_velocity_rad_s: imu.angular_velocity_rad_s.map(convert_frd_to_flu),
            linear_acceleration_m_s2: imu.linear_acceleration_m_s2.map(convert_frd_to_flu),
            ..imu
        }
    }
}

fn convert_frd_to_flu(vector: DVec3) -> DVec3 {
    FRD_FROM_FLU * vector
}

fn derive_geometry(scan: &Scan) -> LidarGeometry {
    let [first_deg, last_deg] =
        [0, scan.ranges.len().max(1) - 1].map(|beam| scan.beam_angle_rad(beam).to_degrees());
    LidarGeometry {
        field_of_view: Sector::between(first_deg.min(last_deg), first_deg.max(last_deg)),
        range_m: Some(scan.range_max.into()).filter(|range: &f64| range.is_finite() && *range > 0.0),
        channels: None,
        sweep: Sweep::Whole {
            columns: scan.ranges.len() as u32,
            column_step_deg: scan.angle_increment.abs().to_degrees(),
        },
    }
}
