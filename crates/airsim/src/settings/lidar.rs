//! Parses one lidar's settings, with each dialect's defaults.

use std::cell::RefCell;

use lidarscope_core::NANOS_PER_SECOND;
use lidarscope_core::gap_detector::PeriodModel;
use lidarscope_core::lidar_geometry::{AIRSIM_RAY_CAP, Channels, LidarGeometry, Sector, Sweep};

use super::error::SettingsError;
use super::mode::SimMode;
use super::section::Section;
use crate::axes::Placement;
use crate::dialect::Dialect;

/// The densest real lidars have 128 channels, and depth cameras modelled as lidars have about 1000.
pub const MAX_CHANNELS: u32 = 4096;

const MAX_COLUMNS: f64 = 1e6;

/// Cosys casts at most this many rays in one update while `LimitPoints` is on.
const COSYS_RAY_CAP: u32 = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataFrame {
    /// World axes with the origin at the vehicle's spawn point. AirSim's default.
    VehicleInertial,
    SensorLocal,
}

impl DataFrame {
    pub fn name(self) -> &'static str {
        match self {
            Self::VehicleInertial => "VehicleInertialFrame",
            Self::SensorLocal => "SensorLocalFrame",
        }
    }
}

/// How a lidar's rays are distributed over samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FiringMode {
    /// AirSim and Colosseum: every 0.1 s, a slice that covers the angle rotated since the previous one.
    Sliced { points_per_second: u64, ray_cap: u64 },
    /// Cosys: a full sweep, accumulated over as many updates as needed. The reported pose is the mount.
    Cosys { columns: u32, update_hz: f64, limit_points: bool, external: bool, external_local: bool },
    /// A Gazebo sensor in the built-in simulator: a full sweep in each update.
    Gazebo { columns: u32, update_hz: f64 },
}

#[derive(Clone, Debug, PartialEq)]
pub struct LidarSettings {
    pub name: String,
    pub is_gpu: bool,
    pub channels: Channels,
    pub range_m: f64,
    pub rotations_per_second: f64,
    /// The start and end azimuths as configured, clockwise.
    pub horizontal_fov_deg: [f64; 2],
    /// The pose relative to the vehicle's body.
    pub mount: Placement,
    pub data_frame: DataFrame,
    pub firing: FiringMode,
    /// The standard deviation of range noise at zero range. `noise_distance_scale` multiplies it at maximum range.
    pub noise_m: f64,
    pub noise_distance_scale: f64,
    pub warnings: Vec<String>,
}

impl LidarSettings {
    pub(super) fn read(
        name: &str,
        section: &Section,
        is_gpu: bool,
        mode: SimMode,
        dialect: Dialect,
    ) -> Result<Self, SettingsError> {
        let warnings = RefCell::default();
        let keys = section.with_warnings(&warnings);
        let (is_cosys, is_multirotor) = (dialect == Dialect::Cosys, mode == SimMode::Multirotor);
        let angle = |key, default| keys.get_number_in(key, default, -1e6..=1e6);
        let count = keys.get_integer_in(
            "NumberOfChannels",
            if is_gpu { 64.0 } else { 16.0 },
            1.0..=MAX_CHANNELS.into(),
        )?;
        // Options of the built-in simulator are under the `Lidarscope` key, which AirSim ignores.
        let extension = keys.get_child("Lidarscope")?;
        let mut lidar = Self {
            name: name.to_owned(),
            is_gpu,
            channels: Channels {
                count: count as u32,
                upper_deg: angle("VerticalFOVUpper", if is_multirotor { -15.0 } else { 10.0 })?,
                lower_deg: angle("VerticalFOVLower", if is_multirotor { -45.0 } else { -10.0 })?,
            },
            range_m: keys.get_number("Range", if is_gpu { 50.0 } else { 100.0 })?,
            rotations_per_second: keys.get_integer_in("RotationsPerSecond", 10.0, 0.0..=1e6)?,
            horizontal_fov_deg: [
                angle("HorizontalFOVStart", 0.0)?,
                angle("HorizontalFOVEnd", if is_cosys { 360.0 } else { 359.0 })?,
            ],
            mount: keys.get_placement(if is_cosys || is_multirotor { 0.0 } else { -1.0 })?,
            data_frame: if is_cosys { DataFrame::SensorLocal } else { read_data_frame(&keys)? },
            firing: read_firing(&keys, extension.as_ref(), is_cosys, is_gpu)?,
            noise_m: 0.0,
            noise_distance_scale: 1.0,
            warnings: Vec::new(),
        };
        if is_cosys {
            let noise_m = keys.get_number_in("MinNoiseStandardDeviation", 0.0, 0.0..=1e3)?;
            lidar.noise_m = if keys.get_bool("GenerateNoise", false)? { noise_m } else { 0.0 };
            lidar.noise_distance_scale = keys.get_number_in("NoiseDistanceScale", 1.0, 0.0..=1e6)?;
        }
        if let Some(extension) = &extension {
            lidar.noise_m = extension.get_number_in("RangeNoise", lidar.noise_m, 0.0..=1e3)?;
        }
        if is_gpu {
            // The GPU lidar has dozens of camera keys, none of which affects how its points are interpreted.
            keys.warn_of_misspellings();
        } else {
            keys.warn_of_unread_keys(&["DrawDebugPoints", "ExternalController", "DrawSensor"]);
        }
        if let FiringMode::Cosys { update_hz, .. } = lidar.firing
            && is_gpu
            && keys.has_key("UpdateFrequency")
            && update_hz != lidar.rate_hz()
        {
            keys.warn(format!(
                "the GPU lidar ignores UpdateFrequency ({update_hz}): it sweeps at RotationsPerSecond ({})",
                lidar.rotations_per_second
            ));
        }
        lidar.warnings = warnings.take();
        Ok(lidar)
    }

    pub fn geometry(&self) -> LidarGeometry {
        let [start_deg, end_deg] = self.horizontal_fov_deg;
        let sweep = match self.firing {
            FiringMode::Sliced { points_per_second, ray_cap } => {
                Sweep::Sliced { rotations_per_second: self.rotations_per_second, points_per_second, ray_cap }
            }
            FiringMode::Cosys { columns, .. } | FiringMode::Gazebo { columns, .. } => Sweep::Whole {
                columns,
                column_step_deg: (end_deg - start_deg).abs() / f64::from(columns.max(2) - 1),
            },
        };
        let span_deg = end_deg - start_deg;
        // AirSim takes its limits modulo 360, whereas an SDF lidar's rays cover the whole span.
        let field_of_view = if matches!(self.firing, FiringMode::Gazebo { .. }) && span_deg >= 360.0 {
            Sector::FULL
        } else {
            // AirSim's azimuth is clockwise, and a `Sector` is counter-clockwise.
            Sector::between(0.0 - end_deg, span_deg.rem_euclid(360.0) - end_deg)
        };
        LidarGeometry { field_of_view, range_m: Some(self.range_m), channels: Some(self.channels), sweep }
    }

    pub fn period_model(&self) -> PeriodModel {
        match self.firing {
            FiringMode::Sliced { .. } => PeriodModel::AIRSIM,
            FiringMode::Cosys { .. } if self.is_gpu => PeriodModel::Measured,
            FiringMode::Cosys { update_hz, .. } => match update_hz / self.rate_hz() {
                updates if updates.fract() > 1e-6 => PeriodModel::Uneven {
                    long_gap_nanos: (updates.ceil() / update_hz * NANOS_PER_SECOND) as u64,
                    every: updates.fract().recip().ceil() as u32,
                },
                _ => PeriodModel::Measured,
            },
            FiringMode::Gazebo { update_hz, .. } => {
                PeriodModel::Nominal { period_nanos: (NANOS_PER_SECOND / update_hz) as u64 }
            }
        }
    }

    /// The expected number of samples per simulated second.
    pub fn rate_hz(&self) -> f64 {
        match self.firing {
            FiringMode::Sliced { .. } => 10.0,
            FiringMode::Gazebo { update_hz, .. } => update_hz,
            FiringMode::Cosys { .. } if self.is_gpu => self.rotations_per_second,
            FiringMode::Cosys { columns, update_hz, .. } => {
                let requested = (self.rotations_per_second / update_hz * f64::from(columns)).round();
                let effective = self.column_cap().map_or(requested, |cap| requested.min(cap.into()));
                update_hz * (effective / f64::from(columns)).min(1.0)
            }
        }
    }

    /// The most columns that Cosys casts in one update.
    pub fn column_cap(&self) -> Option<u32> {
        matches!(self.firing, FiringMode::Cosys { limit_points: true, .. })
            .then(|| COSYS_RAY_CAP / self.channels.count)
    }
}

fn read_data_frame(keys: &Section) -> Result<DataFrame, SettingsError> {
    let Some(name) = keys.get_string("DataFrame")? else { return Ok(DataFrame::VehicleInertial) };
    let is_local = name.trim().eq_ignore_ascii_case(DataFrame::SensorLocal.name());
    let frame = if is_local { DataFrame::SensorLocal } else { DataFrame::VehicleInertial };
    if name != frame.name() {
        keys.warn(format!(
            "AirSim rejects the DataFrame {name:?}: it must be SensorLocalFrame or VehicleInertialFrame \
             (case-sensitive); {} is assumed",
            frame.name()
        ));
    }
    Ok(frame)
}

fn read_firing(
    keys: &Section,
    extension: Option<&Section>,
    is_cosys: bool,
    is_gpu: bool,
) -> Result<FiringMode, SettingsError> {
    const RATES_HZ: std::ops::RangeInclusive<f64> = 0.001..=1e4;
    if let Some(gazebo) = extension.filter(|extension| extension.has_key("Columns")) {
        let columns = gazebo.get_integer_in("Columns", 1.0, 1.0..=MAX_COLUMNS)? as u32;
        return Ok(FiringMode::Gazebo {
            columns,
            update_hz: gazebo.get_number_in("UpdateRate", 10.0, RATES_HZ)?,
        });
    }
    if is_cosys {
        return Ok(FiringMode::Cosys {
            columns: keys.get_integer_in(
                "MeasurementsPerCycle",
                if is_gpu { 2048.0 } else { 512.0 },
                1.0..=MAX_COLUMNS,
            )? as u32,
            update_hz: keys.get_number_in("UpdateFrequency", 10.0, RATES_HZ)?,
            limit_points: !is_gpu && keys.get_bool("LimitPoints", true)?,
            external: keys.get_bool("External", false)?,
            external_local: keys.get_bool("ExternalLocal", true)?,
        });
    }
    let default_cap = AIRSIM_RAY_CAP as f64;
    let ray_cap = extension
        .map_or(Ok(default_cap), |extension| extension.get_integer_in("RayCap", default_cap, 1.0..=1e9))?;
    let points_per_second = keys.get_integer_in("PointsPerSecond", 100_000.0, 0.0..=u32::MAX.into())? as u64;
    Ok(FiringMode::Sliced { points_per_second, ray_cap: ray_cap as u64 })
}
