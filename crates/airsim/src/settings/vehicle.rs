//! Determines which vehicles spawn and which sensors each one has.

use std::collections::BTreeMap;

use glam::DVec3;

use super::error::{MAX_SENSORS, SettingsError};
use super::lidar::LidarSettings;
use super::lint;
use super::mode::SimMode;
use super::section::Section;
use crate::axes::Placement;
use crate::dialect::Dialect;

const IMU: u8 = 2;
const LIDAR: u8 = 6;
const GPU_LIDAR: u8 = 8;
/// AirSim records a vehicle's own sensor types in a mask of this many bits, which Cosys's higher types overflow.
const SENSOR_MASK_BITS: u8 = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Vehicle {
    pub name: String,
    /// Lowercased, because AirSim compares it case-insensitively.
    pub vehicle_type: String,
    /// The initial pose in the world. Its position is the origin of every pose that the vehicle reports.
    pub spawn: Placement,
    /// Whether an empty vehicle name in an RPC call selects this vehicle.
    pub is_fpv: bool,
    /// The enabled lidars, sorted bytewise by name.
    pub lidars: Vec<LidarSettings>,
    /// The first enabled IMU, which an empty sensor name selects. Without one, `getImuData` returns an error.
    pub imu_name: Option<String>,
    /// The enabled IMUs after the first, sorted bytewise.
    pub other_imu_names: Vec<String>,
}

impl Vehicle {
    pub(super) fn without_sensors(name: &str, vehicle_type: &str) -> Self {
        Self {
            name: name.to_owned(),
            vehicle_type: vehicle_type.to_lowercase(),
            spawn: Placement::default(),
            is_fpv: false,
            lidars: Vec::new(),
            imu_name: None,
            other_imu_names: Vec::new(),
        }
    }
}

/// How to handle a lidar whose settings are invalid.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InvalidLidarPolicy {
    Reject,
    /// Warn and omit the lidar. Used when a simulator already runs with the text, so that its other lidars
    /// still work.
    Skip,
}

struct SensorEntry<'a> {
    name: &'a str,
    sensor_type: u8,
    enabled: bool,
    section: Section<'a>,
}

pub fn read_all(
    root: &Section,
    mode: SimMode,
    dialect: Dialect,
    invalid_lidar_policy: InvalidLidarPolicy,
) -> Result<Vec<Vehicle>, SettingsError> {
    let reader = VehicleReader::new(root, mode, dialect, invalid_lidar_policy)?;
    let declared =
        root.get_child("Vehicles")?.map(|block| block.get_children()).transpose()?.unwrap_or_default();
    if declared.is_empty() {
        let name = mode.default_vehicle_type();
        return Ok(vec![reader.build_vehicle(name, name, &[])?]);
    }
    let (mut vehicles, mut sensor_count) = (Vec::new(), 0);
    for (name, section) in declared {
        vehicles
            .extend(reader.read(name, &section)?.inspect(|vehicle| sensor_count += 1 + vehicle.lidars.len()));
        if sensor_count > MAX_SENSORS {
            return Err(SettingsError::TooManySensors);
        }
    }
    Ok(vehicles)
}

/// Reads a vehicle that has only the default sensors.
pub fn read_undeclared(
    root: &Section,
    name: &str,
    mode: SimMode,
    dialect: Dialect,
) -> Result<Vehicle, SettingsError> {
    let reader = VehicleReader::new(root, mode, dialect, InvalidLidarPolicy::Skip)?;
    reader.build_vehicle(name, mode.default_vehicle_type(), &[])
}

/// The context shared by all vehicles of a settings file.
struct VehicleReader<'a> {
    defaults: Option<Vec<SensorEntry<'a>>>,
    mode: SimMode,
    dialect: Dialect,
    invalid_lidar_policy: InvalidLidarPolicy,
}

impl<'a> VehicleReader<'a> {
    fn new(
        root: &Section<'a>,
        mode: SimMode,
        dialect: Dialect,
        invalid_lidar_policy: InvalidLidarPolicy,
    ) -> Result<Self, SettingsError> {
        let defaults =
            root.get_child("DefaultSensors")?.map(|block| read_sensors(&block, dialect)).transpose()?;
        Ok(Self { defaults, mode, dialect, invalid_lidar_policy })
    }

    /// Returns `None` for a vehicle that does not spawn.
    fn read(&self, name: &str, section: &Section) -> Result<Option<Vehicle>, SettingsError> {
        let vehicle_type = section.get_string("VehicleType")?.unwrap_or_default();
        let own =
            section.get_child("Sensors")?.map(|block| read_sensors(&block, self.dialect)).transpose()?;
        let vehicle = Vehicle {
            spawn: read_spawn(section)?,
            is_fpv: section.get_bool("IsFpvVehicle", false)?,
            ..self.build_vehicle(name, vehicle_type, &own.unwrap_or_default())?
        };
        let auto_creates = section.get_bool("AutoCreate", true)?;
        section.warn_of_misspellings();
        let reason = if !auto_creates {
            "its AutoCreate is false".to_owned()
        } else if self.is_valid_for_mode(&vehicle.vehicle_type) {
            return Ok(Some(vehicle));
        } else if vehicle_type.is_empty() {
            "it has no VehicleType".to_owned()
        } else {
            format!("its VehicleType {vehicle_type:?} is not valid in SimMode {:?}", self.mode)
        };
        section.warn(format!("{} does not spawn: {reason}", section.path));
        Ok(None)
    }

    fn is_valid_for_mode(&self, vehicle_type: &str) -> bool {
        let types: &[&str] = match self.mode {
            SimMode::Multirotor => &["simpleflight", "px4multirotor", "arducopter", "arducoptersolo"],
            SimMode::Car if self.dialect == Dialect::Cosys => &["physxcar", "ardurover", "boxcar"],
            SimMode::Car => &["physxcar", "ardurover"],
            SimMode::SkidVehicle => &["cphusky", "pioneer", "ardurover"],
            SimMode::ComputerVision => &["computervision"],
            SimMode::Other => return true,
        };
        types.contains(&vehicle_type)
    }

    /// Combines `own` with the default sensors. Defaults are inherited per sensor type: any lidar in `own`,
    /// even a disabled one, overrides all default lidars. An inherited sensor replaces one in `own` that has
    /// the same name.
    fn build_vehicle(
        &self,
        name: &str,
        vehicle_type: &str,
        own: &[SensorEntry],
    ) -> Result<Vehicle, SettingsError> {
        let has_own = |sensor_type| own.iter().any(|entry| entry.sensor_type == sensor_type);
        let is_inherited =
            |entry: &&SensorEntry| entry.sensor_type >= SENSOR_MASK_BITS || !has_own(entry.sensor_type);
        let mut sensors_by_name: BTreeMap<_, _> = own.iter().map(|entry| (entry.name, entry)).collect();
        for inherited in self.defaults.iter().flatten().filter(is_inherited) {
            if let Some(SensorEntry { section, .. }) = sensors_by_name.insert(inherited.name, inherited) {
                section.warn(format!(
                    "{} is silently replaced by {}, which has the same name",
                    section.path, inherited.section.path
                ));
            }
        }
        let mut sensors: Vec<_> = sensors_by_name.into_values().filter(|entry| entry.enabled).collect();
        if sensors.len() > MAX_SENSORS {
            return Err(SettingsError::TooManySensors);
        }
        if self.mode == SimMode::ComputerVision && self.dialect != Dialect::Cosys {
            for entry in sensors.drain(..) {
                entry
                    .section
                    .warn(format!("{} is ignored: ComputerVision mode has no sensors", entry.section.path));
            }
        }

        let is_lidar = |entry: &&&SensorEntry| [LIDAR, GPU_LIDAR].contains(&entry.sensor_type);
        let lidars = sensors.iter().filter(is_lidar).filter_map(
            |SensorEntry { name, sensor_type, section, .. }| match LidarSettings::read(
                name,
                section,
                *sensor_type == GPU_LIDAR,
                self.mode,
                self.dialect,
            ) {
                Err(error) if self.invalid_lidar_policy == InvalidLidarPolicy::Skip => {
                    section.warn(format!("{name} is skipped: {error}"));
                    None
                }
                lidar => Some(lidar.map(|mut lidar| {
                    lidar.warnings.extend(lint::check_lidar(&lidar));
                    lidar
                })),
            },
        );
        let imus = sensors.iter().filter(|entry| entry.sensor_type == IMU).map(|entry| entry.name.to_owned());
        let has_default_imu = self.mode == SimMode::Multirotor && self.defaults.is_none() && !has_own(IMU);
        let mut imu_names = imus.chain(has_default_imu.then(|| "imu".to_owned()));
        Ok(Vehicle {
            lidars: lidars.collect::<Result<_, _>>()?,
            imu_name: imu_names.next(),
            other_imu_names: imu_names.collect(),
            ..Vehicle::without_sensors(name, vehicle_type)
        })
    }
}

/// AirSim ignores a position that lacks any of X, Y and Z. It reads each angle separately.
fn read_spawn(section: &Section) -> Result<Placement, SettingsError> {
    let mut spawn = section.get_placement(0.0)?;
    let missing_axes: Vec<_> = ["X", "Y", "Z"].into_iter().filter(|axis| !section.has_key(axis)).collect();
    if !missing_axes.is_empty() && spawn.xyz_m != DVec3::ZERO {
        section.warn(format!(
            "AirSim silently ignores the position of {}, because it lacks {}: the vehicle spawns at the player \
             start; set all of X, Y and Z",
            section.path,
            missing_axes.join(" and ")
        ));
        spawn.xyz_m = DVec3::ZERO;
    }
    Ok(spawn)
}

fn read_sensors<'a>(block: &Section<'a>, dialect: Dialect) -> Result<Vec<SensorEntry<'a>>, SettingsError> {
    let last_type = if dialect == Dialect::Cosys { 11.0 } else { f64::from(LIDAR) };
    let mut entries = Vec::new();
    for (name, section) in block.get_children()? {
        let (sensor_type, enabled) =
            (section.get_number("SensorType", 0.0)?, section.get_bool("Enabled", false)?);
        if !(1.0..=last_type).contains(&sensor_type) {
            section.warn(format!(
                "AirSim rejects {}: its SensorType is missing or unknown (a lidar is 6)",
                section.path
            ));
            section.warn_of_misspellings();
            continue;
        }
        let sensor_type = sensor_type as u8;
        if [LIDAR, GPU_LIDAR].contains(&sensor_type) && !section.has_key("Enabled") {
            section.warn(format!(
                "{} is disabled, because Enabled defaults to false; add \"Enabled\": true",
                section.path
            ));
            section.warn_of_misspellings();
        }
        entries.push(SensorEntry { name, sensor_type, enabled, section });
    }
    Ok(entries)
}
