//! Mass properties.

use glam::{DMat3, DVec3};
use parry3d_f64::math::Pose;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Inertial {
    pub mass_kg: f64,
    pub center_m: DVec3,
    /// The inertia tensor about the centre of mass.
    pub tensor_kgm2: DMat3,
}

impl Inertial {
    pub fn transformed(&self, outer_from_inner: &Pose) -> Self {
        let rotation = DMat3::from_quat(outer_from_inner.rotation);
        Self {
            mass_kg: self.mass_kg,
            center_m: outer_from_inner.transform_point(self.center_m),
            tensor_kgm2: rotation * self.tensor_kgm2 * rotation.transpose(),
        }
    }

    /// Combines both into one rigid body, by the parallel axis theorem.
    pub fn combine(self, other: Self) -> Self {
        let mass_kg = self.mass_kg + other.mass_kg;
        let center_m = (self.center_m * self.mass_kg + other.center_m * other.mass_kg) / mass_kg;
        let about_center = |part: Self| {
            let arm = part.center_m - center_m;
            let outer = DMat3::from_cols(arm * arm.x, arm * arm.y, arm * arm.z);
            part.tensor_kgm2 + (DMat3::IDENTITY * arm.length_squared() - outer) * part.mass_kg
        };
        Self { mass_kg, center_m, tensor_kgm2: about_center(self) + about_center(other) }
    }
}
