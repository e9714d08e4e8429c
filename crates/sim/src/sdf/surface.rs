//! Reads `<surface>`, and warns about values with unexpected effects.

use glam::DVec3;

use super::error::Result;
use super::warnings::Warnings;
use super::xml::Element;
use crate::world::Surface;

pub fn read(collision: &Element, name: &str, is_static: bool, warnings: &mut Warnings) -> Result<Surface> {
    let default = Surface::default();
    let Some(element) = collision.find("surface") else { return Ok(default) };
    let surface = Surface {
        mu: element.get_unbounded_number("friction/ode/mu", default.mu)?,
        mu2: element.get_unbounded_number("friction/ode/mu2", default.mu2)?,
        fdir1: element.get_vector("friction/ode/fdir1", default.fdir1)?,
        slip1: element.get_number("friction/ode/slip1", default.slip1)?,
        slip2: element.get_number("friction/ode/slip2", default.slip2)?,
        torsional_coefficient: element
            .get_unbounded_number("friction/torsional/coefficient", default.torsional_coefficient)?,
        use_patch_radius: element
            .get_bool("friction/torsional/use_patch_radius", default.use_patch_radius)?,
        patch_radius: element.get_number("friction/torsional/patch_radius", default.patch_radius)?,
        surface_radius: element.get_number("friction/torsional/surface_radius", default.surface_radius)?,
        torsional_slip: element.get_number("friction/torsional/ode/slip", default.torsional_slip)?,
        restitution_coefficient: element
            .get_number("bounce/restitution_coefficient", default.restitution_coefficient)?,
        bounce_threshold: element.get_unbounded_number("bounce/threshold", default.bounce_threshold)?,
        kp: element.get_unbounded_number("contact/ode/kp", default.kp)?,
        kd: element.get_unbounded_number("contact/ode/kd", default.kd)?,
        max_vel: element.get_unbounded_number("contact/ode/max_vel", default.max_vel)?,
        min_depth: element.get_number("contact/ode/min_depth", default.min_depth)?,
        collide_bitmask: element.get_bitmask("contact/collide_bitmask")?.unwrap_or(default.collide_bitmask),
        category_bitmask: element.get_bitmask("contact/category_bitmask")?,
        collide_without_contact: element.get_bool("contact/collide_without_contact", false)?,
    };
    surface.validate().map_err(|cause| element.make_error(cause))?;

    let has_direction = surface.fdir1 != DVec3::ZERO;
    let has_values = |path| element.find(path).is_some_and(|block| !block.children.is_empty());
    let checks = [
        (
            // Above 1, the other surface's default of 1 applies, as on the standard ground plane.
            surface.mu != surface.mu2 && surface.mu.min(surface.mu2) < 1.0 && !has_direction,
            "mu differs from mu2 with no fdir1, so on level ground mu acts along world y and mu2 along x",
        ),
        (has_direction && (surface.fdir1.length() - 1.0).abs() > 0.01, "fdir1 scaled to length 1"),
        (
            surface.collide_bitmask > 0xffff,
            "bitmasks above 0xffff work here and in Gazebo 11, but not in later Gazebos",
        ),
        (
            surface.restitution_coefficient > 0.0 && surface.max_vel <= default.max_vel && !is_static,
            "no bounce until contact/ode/max_vel, which limits the rebound, is raised",
        ),
        (
            element.get_number("contact/ode/soft_cfm", 0.0)? != 0.0
                || element.get_number("contact/ode/soft_erp", 0.2)? != 0.2,
            "soft_cfm and soft_erp have no effect, as in Gazebo; set kp and kd",
        ),
        (
            has_values("friction/bullet") && !has_values("friction/ode"),
            "friction/bullet is not simulated; set friction/ode",
        ),
    ];
    for (_, cause) in checks.into_iter().filter(|(applies, _)| *applies) {
        warnings.add(cause, name);
    }
    Ok(surface)
}
