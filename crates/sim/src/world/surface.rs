//! A collision's surface parameters, under SDF's names.

use glam::DVec3;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Surface {
    /// Negative means unlimited, as does a negative `mu2`.
    pub mu: f64,
    pub mu2: f64,
    /// The direction of `mu` in the collision's frame. If zero, it is derived from the contact normal.
    pub fdir1: DVec3,
    /// In m/s per newton, as is `slip2`.
    pub slip1: f64,
    pub slip2: f64,
    pub torsional_coefficient: f64,
    pub use_patch_radius: bool,
    pub patch_radius: f64,
    pub surface_radius: f64,
    /// In rad/s per newton metre.
    pub torsional_slip: f64,
    pub restitution_coefficient: f64,
    pub bounce_threshold: f64,
    pub kp: f64,
    pub kd: f64,
    pub max_vel: f64,
    pub min_depth: f64,
    pub collide_bitmask: u32,
    /// The same as `collide_bitmask` when absent.
    pub category_bitmask: Option<u32>,
    pub collide_without_contact: bool,
}

impl Default for Surface {
    fn default() -> Self {
        Self {
            mu: 1.0,
            mu2: 1.0,
            fdir1: DVec3::ZERO,
            slip1: 0.0,
            slip2: 0.0,
            torsional_coefficient: 1.0,
            use_patch_radius: true,
            patch_radius: 0.0,
            surface_radius: 0.0,
            torsional_slip: 0.0,
            restitution_coefficient: 0.0,
            bounce_threshold: 100_000.0,
            kp: 1e12,
            kd: 1.0,
            max_vel: 0.01,
            min_depth: 0.0,
            collide_bitmask: 0xffff,
            category_bitmask: None,
            collide_without_contact: false,
        }
    }
}

impl Surface {
    /// Returns whether contacts between the two surfaces generate forces.
    pub fn collides_with(&self, other: &Self) -> bool {
        let category = |surface: &Self| surface.category_bitmask.unwrap_or(surface.collide_bitmask);
        let shared = (category(self) & other.collide_bitmask) | (category(other) & self.collide_bitmask);
        shared != 0 && !self.collide_without_contact && !other.collide_without_contact
    }

    /// Returns an error that names the first invalid parameter.
    pub fn validate(&self) -> Result<(), String> {
        let non_negative = [
            ("slip1", self.slip1),
            ("slip2", self.slip2),
            ("the torsional coefficient", self.torsional_coefficient),
            ("patch_radius", self.patch_radius),
            ("surface_radius", self.surface_radius),
            ("the torsional slip", self.torsional_slip),
            ("restitution_coefficient", self.restitution_coefficient),
            ("the bounce threshold", self.bounce_threshold),
            ("kp", self.kp),
            ("kd", self.kd),
            ("max_vel", self.max_vel),
            ("min_depth", self.min_depth),
        ];
        match non_negative.iter().find(|(_, value)| *value < 0.0) {
            Some((name, value)) => Err(format!("{name} is {value}, but cannot be negative")),
            None => Ok(()),
        }
    }
}
