//! Parses settings.json by AirSim's rules, and warns where those rules give unexpected results.

mod error;
mod lidar;
mod lint;
mod mode;
mod section;
mod text;
mod vehicle;

use serde_json::Value;

pub use error::{MAX_SENSORS, MAX_SETTINGS_BYTES, MAX_SETTINGS_DEPTH, SettingsError};
pub use lidar::{DataFrame, FiringMode, LidarSettings, MAX_CHANNELS};
pub use mode::SimMode;
pub(crate) use vehicle::InvalidLidarPolicy;
pub use vehicle::Vehicle;

use crate::dialect::Dialect;
use section::Section;

/// The default of `ApiServerPort`.
pub const DEFAULT_PORT: u16 = 41451;

/// Values from a running server or from the user, which take precedence over those inferred from the text.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SettingsOverrides {
    pub dialect: Option<Dialect>,
    /// The mode selected in the dialog that AirSim opens when the text has no SimMode.
    pub selected_mode: Option<SimMode>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub dialect: Dialect,
    /// Whether the text is for the Formula Student Driverless Simulator. Such a text gives no vehicles.
    pub is_formula_student: bool,
    pub mode: SimMode,
    pub has_explicit_mode: bool,
    pub clock_speed: f64,
    /// A stepped clock stops while the simulator is paused. Car and PX4 clocks keep running.
    pub clock_is_stepped: bool,
    pub api_port: u16,
    /// The vehicles that spawn, sorted bytewise by name.
    pub vehicles: Vec<Vehicle>,
    /// File-level warnings. Each lidar also has its own.
    pub warnings: Vec<String>,
    /// The parsed JSON, without comments or other syntax that AirSim rejects.
    pub document: Value,
}

impl Settings {
    pub fn parse(bytes: &[u8], overrides: SettingsOverrides) -> Result<Self, SettingsError> {
        Self::parse_with(bytes, overrides, InvalidLidarPolicy::Reject)
    }

    pub(crate) fn parse_with(
        bytes: &[u8],
        overrides: SettingsOverrides,
        invalid_lidar_policy: InvalidLidarPolicy,
    ) -> Result<Self, SettingsError> {
        let mut warnings = Vec::new();
        let document = text::parse(bytes, &mut warnings)?;
        let mut settings = Self::read(document, overrides, invalid_lidar_policy)?;
        settings.warnings.splice(..0, warnings);
        Ok(settings)
    }

    pub fn from_document(document: Value, overrides: SettingsOverrides) -> Result<Self, SettingsError> {
        Self::read(document, overrides, InvalidLidarPolicy::Reject)
    }

    fn read(
        document: Value,
        overrides: SettingsOverrides,
        invalid_lidar_policy: InvalidLidarPolicy,
    ) -> Result<Self, SettingsError> {
        let warnings = std::cell::RefCell::new(lint::check_sensor_paths(&document));
        let root = Section::root(&document, &warnings)?;
        let is_formula_student = lint::is_formula_student(&document);
        let has_cosys_features = !is_formula_student
            && (root.get_number("SettingsVersion", 0.0)? >= 2.0 || lint::has_cosys_sensor(&document));
        let dialect =
            overrides.dialect.unwrap_or(if has_cosys_features { Dialect::Cosys } else { Dialect::AirSim });
        let explicit_mode = mode::read_mode(&root)?;
        let mode = explicit_mode.or(overrides.selected_mode).unwrap_or_else(|| {
            root.warn(
                "there is no SimMode, so AirSim asks for one when it starts; Multirotor is assumed"
                    .to_owned(),
            );
            SimMode::Multirotor
        });
        let vehicles = vehicle::read_all(&root, mode, dialect, invalid_lidar_policy)?;
        let clock_is_stepped = match root.get_string("ClockType")? {
            Some("SteppableClock") => true,
            Some("ScalableClock") => false,
            _ => {
                mode == SimMode::Multirotor
                    && vehicles.iter().all(|vehicle| vehicle.vehicle_type != "px4multirotor")
            }
        };
        let clock_speed = root.get_number_in("ClockSpeed", 1.0, 0.001..=1000.0)?;
        let api_port =
            root.get_number_in("ApiServerPort", DEFAULT_PORT.into(), 0.0..=u16::MAX.into())? as u16;
        if !root.get_bool("EnableRpc", true)? {
            root.warn("EnableRpc is false, so the simulator opens no port to read lidars from".to_owned());
        }
        if root.has_key("RpcEnabled") {
            root.warn(
                "RpcEnabled appears in AirSim's documentation, but AirSim ignores it; the key is EnableRpc"
                    .to_owned(),
            );
        }
        root.warn_of_misspellings();
        if vehicles.iter().all(|vehicle| vehicle.lidars.is_empty()) {
            root.warn(
                "no vehicle has an enabled lidar; one needs \"SensorType\": 6 and \"Enabled\": true"
                    .to_owned(),
            );
        }
        drop(root);
        // The other warnings describe AirSim's rules, which that simulator does not follow.
        let warnings = if is_formula_student {
            vec![lint::FORMULA_STUDENT_WARNING.to_owned()]
        } else {
            warnings.into_inner()
        };
        Ok(Self {
            dialect,
            is_formula_student,
            mode,
            has_explicit_mode: explicit_mode.is_some(),
            clock_speed,
            clock_is_stepped,
            api_port,
            vehicles,
            warnings,
            document,
        })
    }

    /// Returns the settings that AirSim gives a vehicle added by `simAddVehicle`: the default sensors, even if
    /// `Vehicles` has an entry named `name`. The call's type and pose are not in the settings, so `vehicle_type` is
    /// the mode's default and `spawn` is zero.
    pub fn describe_runtime_vehicle(&self, name: &str) -> Vehicle {
        let warnings = std::cell::RefCell::default();
        Section::root(&self.document, &warnings)
            .and_then(|root| vehicle::read_undeclared(&root, name, self.mode, self.dialect))
            // Fails only if there are more than `MAX_SENSORS` default sensors.
            .unwrap_or_else(|_| Vehicle::without_sensors(name, self.mode.default_vehicle_type()))
    }

    /// Iterates over all lidars, sorted by vehicle name and then by lidar name.
    pub fn lidars(&self) -> impl Iterator<Item = (&Vehicle, &LidarSettings)> {
        self.vehicles.iter().flat_map(|vehicle| vehicle.lidars.iter().map(move |lidar| (vehicle, lidar)))
    }
}
