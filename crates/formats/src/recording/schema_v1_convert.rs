//! Conversions between the types of the recording format and the in-memory types.

use std::sync::Arc;

use glam::{DQuat, DVec3};
use lidarscope_core::cloud::Cloud;
use lidarscope_core::description::SensorDescription;
use lidarscope_core::dropped::DroppedByCause;
use lidarscope_core::frames::Transform;
use lidarscope_core::{header, info, lidar_geometry, motion, revolution, sample, scan, timeline};

use super::schema_v1::{
    Align, Channels, DerivedFields, Description, Distance, Event, EventKind, Geometry, Header, Imu, Odometry,
    Pose, Reading, Reduce, Revolution, Sample, ScanFrame, ScanSettings, Sector, SensorKind, Slice, Status,
    Sweep, SweptAzimuths,
};

/// Implements `From` in both directions between two enums whose variants have the same names and fields.
macro_rules! convert_enum {
    ($stored:ty, $in_memory:ty, $variants:tt) => {
        convert_enum!($stored => $in_memory, $variants);
        convert_enum!($in_memory => $stored, $variants);
    };
    ($from:ty => $to:ty, { $($variant:ident $({ $($field:ident),* })?),* }) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                type Input = $from;
                match value {
                    $(Input::$variant $({ $($field),* })? => Self::$variant $({ $($field),* })?),*
                }
            }
        }
    };
}

/// Implements `From` in both directions between two structs, from `stored_field = in_memory_field` pairs.
/// The fields after the semicolon are `Option`s whose values are converted.
macro_rules! convert_struct {
    ($stored:ty, $in_memory:ty, {
        $($left:ident = $right:ident),* $(; $($left_option:ident = $right_option:ident),*)?
    }) => {
        convert_struct!($stored => $in_memory, $($left = $right),*; $($($left_option = $right_option),*)?);
        convert_struct!($in_memory => $stored, $($right = $left),*; $($($right_option = $left_option),*)?);
    };
    ($from:ty => $to:ty, $($input:ident = $output:ident),*; $($input_option:ident = $output_option:ident),*) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                Self {
                    $($output: value.$input.into(),)*
                    $($output_option: value.$input_option.map(Into::into),)*
                }
            }
        }
    };
}

convert_enum! { Status, header::Status, {
    Valid, WarmingUp, InvalidDeltaTime, TeleportDetected, Disabled, Error
}}
convert_enum! { EventKind, timeline::Event, {
    Connected, Disconnected, Paused, Resumed, Reset, Stopped, Started, Disabled, Enabled, Fault
}}
convert_enum! { SensorKind, info::SensorKind, { Lidar, Odometry, Imu } }
convert_enum! { Sweep, lidar_geometry::Sweep, {
    Unknown, Whole { columns, column_step_deg }, Sliced { rotations_per_second, points_per_second, ray_cap }
}}
convert_enum! { Reduce, scan::Reduce, { Min, Mean, Max } }
convert_enum! { Distance, scan::Distance, { Planar, Spatial } }
convert_enum! { Align, scan::Align, { Center, Start } }

convert_struct! { Odometry, motion::Odometry, {
    pose = world_from_body; linear_velocity = linear_velocity_m_s, angular_velocity = angular_velocity_rad_s
}}
convert_struct! { Event, timeline::LoggedEvent, {
    sensor_id = sensor_id, event = event, cause = cause, unix_ms = unix_ms
}}

impl From<SensorDescription> for Description {
    fn from(sensor: SensorDescription) -> Self {
        let scan_frame = match sensor.scan.scan_frame {
            None if sensor.kind == info::SensorKind::Lidar => ScanFrame::Auto,
            None | Some(scan::ScanFrame::Sensor) => ScanFrame::Sensor,
            Some(scan::ScanFrame::Level) => ScanFrame::Level,
            Some(scan::ScanFrame::BaseLink) => ScanFrame::BaseLink,
        };
        Self {
            id: sensor.id,
            kind: sensor.kind.into(),
            vehicle: sensor.vehicle,
            rate_hz: sensor.rate_hz,
            optics: sensor.geometry.into(),
            scan: sensor.scan.into(),
            mount: sensor.body_from_sensor.map(Into::into),
            scan_frame,
            auto_angle_step: sensor.scan.angle_step == Some(scan::AngleStep::Auto),
        }
    }
}

/// The topic namespace is not stored. The hub assigns it when the replay registers the sensor.
impl From<Description> for SensorDescription {
    fn from(stored: Description) -> Self {
        Self {
            kind: stored.kind.into(),
            vehicle: stored.vehicle,
            rate_hz: stored.rate_hz,
            geometry: stored.optics.into(),
            scan: stored.scan.to_settings(stored.scan_frame, stored.auto_angle_step),
            body_from_sensor: stored.mount.map(Into::into),
            ..Self::new_lidar(stored.id)
        }
    }
}

convert_struct! { Geometry, lidar_geometry::LidarGeometry, {
    field_of_view = field_of_view, range_m = range_m, sweep = sweep; channels = channels
}}
convert_struct! { Sector, lidar_geometry::Sector, { start_deg = start_deg, span_deg = span_deg } }
convert_struct! { Channels, lidar_geometry::Channels, {
    count = count, upper_deg = upper_deg, lower_deg = lower_deg
}}

impl From<scan::ScanSettings> for ScanSettings {
    fn from(settings: scan::ScanSettings) -> Self {
        let scan::ScanSettings {
            angle_min,
            angle_max,
            range_min,
            range_max,
            height_min,
            height_max,
            empty,
            ..
        } = settings;
        Self {
            angle_min,
            angle_max,
            range_min,
            range_max,
            height_min,
            height_max,
            empty,
            slice_bottom: settings.slice_bottom,
            angle_step: settings.angle_step.and_then(scan::AngleStep::to_degrees),
            reduce: settings.reduce.map(Into::into),
            distance: settings.distance.map(Into::into),
            align: settings.align.map(Into::into),
        }
    }
}

impl ScanSettings {
    fn to_settings(self, frame: ScanFrame, has_auto_step: bool) -> scan::ScanSettings {
        let Self { angle_min, angle_max, range_min, range_max, height_min, height_max, empty, .. } = self;
        scan::ScanSettings {
            slice_bottom: self.slice_bottom,
            angle_min,
            angle_max,
            range_min,
            range_max,
            height_min,
            height_max,
            empty,
            angle_step: has_auto_step
                .then_some(scan::AngleStep::Auto)
                .or(self.angle_step.map(scan::AngleStep::Degrees)),
            reduce: self.reduce.map(Into::into),
            distance: self.distance.map(Into::into),
            align: self.align.map(Into::into),
            scan_frame: match frame {
                ScanFrame::Auto => None,
                ScanFrame::Sensor => Some(scan::ScanFrame::Sensor),
                ScanFrame::Level => Some(scan::ScanFrame::Level),
                ScanFrame::BaseLink => Some(scan::ScanFrame::BaseLink),
            },
        }
    }
}

impl SweptAzimuths {
    fn from_azimuths(azimuths: &scan::SweptAzimuths) -> Option<Self> {
        match azimuths {
            scan::SweptAzimuths::FieldOfView => None,
            scan::SweptAzimuths::PointExtent => Some(Self::PointExtent),
            scan::SweptAzimuths::Sectors(sectors) => {
                Some(Self::Sectors(sectors.iter().map(|&sector| sector.into()).collect()))
            }
        }
    }
}

impl From<SweptAzimuths> for scan::SweptAzimuths {
    fn from(stored: SweptAzimuths) -> Self {
        match stored {
            SweptAzimuths::PointExtent => Self::PointExtent,
            SweptAzimuths::Sectors(sectors) => Self::Sectors(sectors.into_iter().map(Into::into).collect()),
        }
    }
}

impl<To, Origin> From<Transform<To, Origin>> for Pose {
    fn from(transform: Transform<To, Origin>) -> Self {
        Self { position: transform.translation_m.to_array(), orientation: transform.rotation.to_array() }
    }
}

impl<To, Origin> From<Pose> for Transform<To, Origin> {
    fn from(pose: Pose) -> Self {
        Self::new(DVec3::from_array(pose.position), DQuat::from_array(pose.orientation))
    }
}

impl From<motion::Imu> for Imu {
    fn from(imu: motion::Imu) -> Self {
        Self {
            orientation: imu.orientation.map_or_default(|orientation| orientation.to_array()),
            angular_velocity: imu.angular_velocity_rad_s.map(Into::into),
            linear_acceleration: imu.linear_acceleration_m_s2.map(Into::into),
            variances: imu
                .variances
                .map(|variances| [variances.angular_velocity_rad2_s2, variances.linear_acceleration_m2_s4]),
        }
    }
}

impl From<Imu> for motion::Imu {
    fn from(imu: Imu) -> Self {
        Self {
            orientation: (imu.orientation != [0.0; 4]).then(|| DQuat::from_array(imu.orientation)),
            angular_velocity_rad_s: imu.angular_velocity.map(Into::into),
            linear_acceleration_m_s2: imu.linear_acceleration.map(Into::into),
            variances: imu.variances.map(|[angular_velocity_rad2_s2, linear_acceleration_m2_s4]| {
                motion::ImuVariances { angular_velocity_rad2_s2, linear_acceleration_m2_s4 }
            }),
        }
    }
}

impl From<&header::Header> for Header {
    fn from(header: &header::Header) -> Self {
        Self {
            sensor_id: header.sensor_id.to_string(),
            frame_id: header.frame_id.to_string(),
            sequence: header.sequence,
            timestamp_seconds: header.timestamp_seconds,
            timestamp_nanos: header.timestamp_nanos,
            valid: header.valid,
            status: header.status.into(),
        }
    }
}

impl From<&Header> for header::Header {
    fn from(header: &Header) -> Self {
        Self {
            sensor_id: header.sensor_id.as_str().into(),
            frame_id: header.frame_id.as_str().into(),
            sequence: header.sequence,
            timestamp_seconds: header.timestamp_seconds,
            timestamp_nanos: header.timestamp_nanos,
            valid: header.valid,
            status: header.status.into(),
        }
    }
}

impl Slice {
    fn from_slice(slice: &revolution::Slice, log_nanos: Option<u64>) -> Self {
        Self {
            sequence: slice.sequence,
            stamp_nanos: slice.stamp_nanos,
            span_nanos: slice.span_nanos,
            pose: slice.world_from_sensor.into(),
            misses: slice.cloud.misses,
            log_nanos,
            derived_fields: slice.cloud.channels.map(|channels| DerivedFields {
                channels: channels.into(),
                has_intensity: !slice.cloud.intensity.is_empty(),
            }),
        }
    }

    /// Returns the cloud as it was before recording. `decoded` is the content of the slice's PointCloud2.
    pub fn restore_cloud(&self, decoded: Cloud) -> Cloud {
        let cloud = Cloud { misses: decoded.misses.saturating_add(self.misses), ..decoded };
        match self.derived_fields {
            Some(derived) => cloud.with_derived_fields(derived.channels.into(), derived.has_intensity),
            None => cloud,
        }
    }

    /// `cloud` is the slice's points, which are stored in a message of their own.
    pub fn to_slice(&self, cloud: Arc<Cloud>) -> revolution::Slice {
        let Self { sequence, stamp_nanos, span_nanos, pose, .. } = *self;
        revolution::Slice { sequence, stamp_nanos, span_nanos, world_from_sensor: pose.into(), cloud }
    }
}

impl Sample {
    /// `get_log_nanos` maps a slice's sequence number to its [`Slice::log_nanos`].
    pub fn from_sample(sample: &sample::Sample, get_log_nanos: impl Fn(u64) -> Option<u64>) -> Self {
        let convert_slice =
            |slice: &revolution::Slice| Slice::from_slice(slice, get_log_nanos(slice.sequence));
        let reading = match &sample.reading {
            sample::Reading::None => Reading::None,
            sample::Reading::Lidar(frame) => Reading::Lidar(Revolution {
                slices: frame.revolution.slices().map(convert_slice).collect(),
                coverage: frame.revolution.coverage,
                period_s: frame.scan.scan_time,
                map: frame.map_generation,
                azimuths: SweptAzimuths::from_azimuths(&frame.revolution.azimuths),
                has_recorded_scan: frame.revolution.get_recorded_scan(&frame.settings).is_some(),
            }),
            sample::Reading::Odometry(odometry) => Reading::Odometry((*odometry).into()),
            sample::Reading::Imu(imu) => Reading::Imu((*imu).into()),
        };
        Self {
            header: (&sample.header).into(),
            cause: sample.cause.clone(),
            dropped: sample.dropped,
            dropped_at_source: sample.dropped_by_cause.source,
            dropped_in_transport: sample.dropped_by_cause.transport,
            repeats: sample.repeats,
            run: sample.sequence_epoch,
            unchanged: sample.is_duplicate,
            arrived_unix_ms: sample.arrived_unix_ms,
            reading,
        }
    }

    /// `frame` is the loaded [`Self::revolution`]. Without it, a lidar sample has no reading.
    pub fn to_sample<L>(&self, frame: Option<L>) -> sample::Sample<L> {
        let reading = match self.reading {
            Reading::None => sample::Reading::None,
            Reading::Lidar(_) => frame.map_or(sample::Reading::None, sample::Reading::Lidar),
            Reading::Odometry(odometry) => sample::Reading::Odometry(odometry.into()),
            Reading::Imu(imu) => sample::Reading::Imu(imu.into()),
        };
        sample::Sample {
            header: (&self.header).into(),
            cause: self.cause.clone(),
            dropped: self.dropped,
            dropped_by_cause: DroppedByCause {
                source: self.dropped_at_source,
                transport: self.dropped_in_transport,
                unknown: self
                    .dropped
                    .saturating_sub(self.dropped_at_source)
                    .saturating_sub(self.dropped_in_transport),
            },
            repeats: self.repeats,
            sequence_epoch: self.run,
            is_duplicate: self.unchanged,
            arrived_unix_ms: self.arrived_unix_ms,
            reading,
        }
    }

    pub fn revolution(&self) -> Option<&Revolution> {
        match &self.reading {
            Reading::Lidar(revolution) => Some(revolution),
            _ => None,
        }
    }
}
