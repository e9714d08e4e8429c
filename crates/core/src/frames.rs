//! Coordinate frames as types, so that applying a transform twice or in the wrong direction does not compile.
//!
//! All frames follow REP 103. AirSim's z-down axes exist only in the `airsim` crate.

use std::marker::PhantomData;
use std::ops::Mul;

use glam::{DQuat, DVec3};
use serde::{Deserialize, Serialize};

/// x east, y north, z up. Shared by all vehicles.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct World;

/// A vehicle: x forward, y left, z up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Body;

/// A lidar: x forward, y left, z up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sensor;

/// The rigid transform that maps coordinates in `From` to `To`, which is also the pose of `From` in `To`.
///
/// It uses f64 because f32 loses millimetre precision a few kilometres from the origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Transform<To, From> {
    #[serde(rename = "position")]
    pub translation_m: DVec3,
    #[serde(rename = "orientation")]
    pub rotation: DQuat,
    #[serde(skip)]
    frames: PhantomData<(To, From)>,
}

impl<To, From> Transform<To, From> {
    pub const IDENTITY: Self = Self::new(DVec3::ZERO, DQuat::IDENTITY);

    pub const fn new(translation_m: DVec3, rotation: DQuat) -> Self {
        Self { translation_m, rotation, frames: PhantomData }
    }

    pub fn inverse(&self) -> Transform<From, To> {
        let rotation = self.rotation.conjugate();
        Transform::new(rotation * -self.translation_m, rotation)
    }

    pub fn apply(&self, point_m: DVec3) -> DVec3 {
        self.rotation * point_m + self.translation_m
    }
}

impl<To, Via, From> Mul<Transform<Via, From>> for Transform<To, Via> {
    type Output = Transform<To, From>;

    fn mul(self, inner: Transform<Via, From>) -> Self::Output {
        Transform::new(self.apply(inner.translation_m), self.rotation * inner.rotation)
    }
}
