//! The white noise that AirSim adds to an IMU, from its settings.

use lidarscope_core::motion::{ImuVariances, REST_ACCELERATION_M_S2};
use serde_json::Value;

use crate::dialect::Dialect;
use crate::settings::{Settings, Vehicle};

/// The physics step at ClockSpeed 1. AirSim divides each random walk by the square root of the step.
const PHYSICS_STEP_S: f64 = 0.003;
const MIN_NOISE_STEP_S: f64 = 0.001;

/// In degrees per square root of an hour, and in thousandths of g times the square root of a second.
const DEFAULT_ANGULAR_RANDOM_WALK: f64 = 0.30;
const DEFAULT_VELOCITY_RANDOM_WALK: f64 = 0.24;

/// Returns `None` where the noise does not follow from the settings: on a clock without a fixed step, and in Cosys,
/// whose noise model has not been verified.
pub fn compute_imu_variances(settings: &Settings, vehicle: &Vehicle, imu_name: &str) -> Option<ImuVariances> {
    if !settings.clock_is_stepped || settings.dialect == Dialect::Cosys {
        return None;
    }
    let own_keys = settings.document["Vehicles"][&vehicle.name]["Sensors"].get(imu_name);
    let keys: &Value = own_keys.unwrap_or(&settings.document["DefaultSensors"][imu_name]);
    let gyroscope_rad =
        keys["AngularRandomWalk"].as_f64().unwrap_or(DEFAULT_ANGULAR_RANDOM_WALK).to_radians() / 60.0;
    let accelerometer_m_s = keys["VelocityRandomWalk"].as_f64().unwrap_or(DEFAULT_VELOCITY_RANDOM_WALK)
        * REST_ACCELERATION_M_S2.z
        / 1e3;
    let step_s = (PHYSICS_STEP_S * settings.clock_speed).max(MIN_NOISE_STEP_S);
    Some(ImuVariances {
        angular_velocity_rad2_s2: gyroscope_rad.powi(2) / step_s,
        linear_acceleration_m2_s4: accelerometer_m_s.powi(2) / step_s,
    })
}
