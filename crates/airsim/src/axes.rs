//! Conversions between AirSim's axes (world: north, east, down; body: forward, right, down) and lidarscope's
//! (world: east, north, up; body: forward, left, up).

use std::f64::consts::FRAC_1_SQRT_2;

use glam::{DQuat, DVec3, EulerRot};
use lidarscope_core::frames::{Body, Sensor, Transform, World};
use serde::{Deserialize, Serialize};

/// Both constants are 180° rotations, so each is its own inverse.
const ENU_FROM_NED: DQuat = DQuat::from_xyzw(FRAC_1_SQRT_2, FRAC_1_SQRT_2, 0.0, 0.0);
const FLU_FROM_FRD: DQuat = DQuat::from_xyzw(1.0, 0.0, 0.0, 0.0);

/// Converts NED to ENU. The conversion is its own inverse.
pub fn enu_from_ned(ned: DVec3) -> DVec3 {
    DVec3::new(ned.y, ned.x, -ned.z)
}

/// Converts FRD to FLU. The conversion is its own inverse.
pub fn flu_from_frd(frd: DVec3) -> DVec3 {
    DVec3::new(frd.x, -frd.y, -frd.z)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Vector3r {
    pub x_val: f32,
    pub y_val: f32,
    pub z_val: f32,
}

/// Fields are in the order of Colosseum's arrays.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quaternionr {
    pub w_val: f32,
    pub x_val: f32,
    pub y_val: f32,
    pub z_val: f32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pose {
    pub position: Vector3r,
    pub orientation: Quaternionr,
}

impl Default for Quaternionr {
    fn default() -> Self {
        DQuat::IDENTITY.into()
    }
}

impl From<Vector3r> for DVec3 {
    fn from(vector: Vector3r) -> Self {
        Self::new(vector.x_val.into(), vector.y_val.into(), vector.z_val.into())
    }
}

impl From<DVec3> for Vector3r {
    fn from(vector: DVec3) -> Self {
        Self { x_val: vector.x as f32, y_val: vector.y as f32, z_val: vector.z as f32 }
    }
}

impl From<Quaternionr> for DQuat {
    fn from(q: Quaternionr) -> Self {
        Self::from_xyzw(q.x_val.into(), q.y_val.into(), q.z_val.into(), q.w_val.into()).normalize()
    }
}

impl From<DQuat> for Quaternionr {
    fn from(q: DQuat) -> Self {
        Self { w_val: q.w as f32, x_val: q.x as f32, y_val: q.y as f32, z_val: q.z as f32 }
    }
}

impl Pose {
    /// Returns false if a component is not finite or the quaternion is zero.
    pub fn is_valid(&self) -> bool {
        DVec3::from(self.position).is_finite() && DQuat::from(self.orientation).is_finite()
    }

    /// Converts a pose relative to `origin_ned_m`, a vehicle's spawn point, to the world frame. The spawn yaw
    /// does not rotate the axes.
    pub fn to_world<F>(&self, origin_ned_m: DVec3) -> Transform<World, F> {
        Transform::new(
            enu_from_ned(origin_ned_m + DVec3::from(self.position)),
            ENU_FROM_NED * DQuat::from(self.orientation) * FLU_FROM_FRD.conjugate(),
        )
    }

    /// The inverse of [`Self::to_world`].
    pub fn from_world<F>(world_from_frame: &Transform<World, F>, origin_ned_m: DVec3) -> Self {
        Self {
            position: (enu_from_ned(world_from_frame.translation_m) - origin_ned_m).into(),
            orientation: (ENU_FROM_NED.conjugate() * world_from_frame.rotation * FLU_FROM_FRD).into(),
        }
    }

    /// Converts a pose relative to a vehicle's body to a sensor mount.
    pub fn to_mount(&self) -> Transform<Body, Sensor> {
        Transform::new(
            flu_from_frd(self.position.into()),
            FLU_FROM_FRD * DQuat::from(self.orientation) * FLU_FROM_FRD.conjugate(),
        )
    }
}

/// The X, Y, Z, Roll, Pitch and Yaw of a vehicle or a sensor in settings.json, in AirSim's axes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Placement {
    pub xyz_m: DVec3,
    pub roll_pitch_yaw_deg: DVec3,
}

impl Placement {
    pub fn to_pose(&self) -> Pose {
        let [roll, pitch, yaw] = self.roll_pitch_yaw_deg.to_array().map(f64::to_radians);
        Pose {
            position: self.xyz_m.into(),
            orientation: DQuat::from_euler(EulerRot::ZYX, yaw, pitch, roll).into(),
        }
    }
}
