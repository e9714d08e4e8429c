//! Builds a projection from the camera's settings, and converts between world and screen coordinates.
//!
//! All calculations use f64. Only the final slice-to-clip matrix is converted to f32, after the large
//! translations of the sensor and the camera have cancelled.

use glam::dcamera::rh::proj::opengl;
use glam::dcamera::rh::view::look_to_mat4;
use glam::{DMat4, DVec2, DVec3};
use lidarscope_core::frames::{Sensor, Transform, World};

use crate::model::numeric::compute_quantiles;
use crate::model::view::{Camera, CameraMode};

const FIELD_OF_VIEW_RAD: f64 = 50.0_f64.to_radians();
const SENSOR_FIELD_OF_VIEW_RAD: f64 = 70.0_f64.to_radians();
const DEFAULT_DISTANCE_M: f64 = 30.0;
const DISTANCE_LIMITS_M: [f64; 2] = [0.05, 1e6];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ray {
    pub origin_m: DVec3,
    pub direction: DVec3,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Projection {
    pub clip_from_world: DMat4,
    pub eye_m: DVec3,
    pub target_m: DVec3,
    pub distance_m: f64,
    pub right: DVec3,
    pub up: DVec3,
    /// The pane's offset on the canvas, in CSS pixels.
    pub left_px: f64,
    pub size_px: DVec2,
}

impl CameraMode {
    /// The world position that the camera's target is relative to.
    pub fn get_anchor_m(self, sensor_m: DVec3) -> DVec3 {
        if self == Self::Orbit { DVec3::ZERO } else { sensor_m }
    }
}

impl Camera {
    /// Changes the mode, and keeps the target's position in the world.
    pub fn set_mode(&mut self, mode: CameraMode, sensor_m: DVec3) {
        self.target_m += self.mode.get_anchor_m(sensor_m) - mode.get_anchor_m(sensor_m);
        // An orbit target may be far from the sensor, which follow mode must keep in view.
        if self.mode == CameraMode::Orbit && mode == CameraMode::Follow {
            self.target_m = DVec3::ZERO;
        }
        self.mode = mode;
    }

    pub fn zoom(&mut self, factor: f64) {
        self.distance_m = Some(
            (self.distance_m.unwrap_or(DEFAULT_DISTANCE_M) * factor)
                .clamp(DISTANCE_LIMITS_M[0], DISTANCE_LIMITS_M[1]),
        );
    }

    /// Fits the view to 95% of `points_m`, so that distant outliers do not set the scale. `None` without points.
    pub fn fit(&mut self, points_m: &[DVec3], sensor_m: DVec3, aspect: f64) -> Option<()> {
        let midpoint = |axis: usize| {
            compute_quantiles(points_m.iter().map(|point| point[axis]), [0.05, 0.95])
                .map(|[a, b]| (a + b) / 2.0)
        };
        let radius_about = |centre_m: DVec3| {
            compute_quantiles(points_m.iter().map(|point| point.distance(centre_m)), [0.95])
        };
        let centre_m = DVec3::new(midpoint(0)?, midpoint(1)?, midpoint(2)?);
        // Centres on a sensor that is surrounded by its points, so that the fit still holds after it moves.
        let is_surrounded = centre_m.distance(sensor_m) < 0.6 * radius_about(centre_m)?[0];
        let centre_m = if is_surrounded { sensor_m } else { centre_m };
        // In an oblique view, a horizontal disc's height on screen is less than its width.
        let height_factor = if self.mode == CameraMode::Top { 1.15 } else { 0.9 };
        let half_height_m = radius_about(centre_m)?[0].max(0.2) * f64::max(height_factor, 1.15 / aspect);
        self.target_m = centre_m - self.mode.get_anchor_m(sensor_m);
        self.distance_m = Some(half_height_m / (FIELD_OF_VIEW_RAD / 2.0).tan());
        Some(())
    }
}

impl Projection {
    pub fn new(
        camera: &Camera,
        world_from_sensor: &Transform<World, Sensor>,
        left_px: f64,
        size_px: DVec2,
    ) -> Self {
        let distance_m =
            camera.distance_m.unwrap_or(DEFAULT_DISTANCE_M).clamp(DISTANCE_LIMITS_M[0], DISTANCE_LIMITS_M[1]);
        let (sensor_m, aspect) = (world_from_sensor.translation_m, size_px.x / size_px.y);
        let target_m = camera.mode.get_anchor_m(sensor_m) + camera.target_m;
        let (forward, up) = match camera.mode {
            CameraMode::Top => (DVec3::NEG_Z, DVec3::Y),
            CameraMode::Sensor => {
                (world_from_sensor.rotation * DVec3::X, world_from_sensor.rotation * DVec3::Z)
            }
            CameraMode::Follow | CameraMode::Orbit => {
                let (sin, cos) = camera.tilt_deg.clamp(-89.9, 89.9).to_radians().sin_cos();
                ((DVec2::from_angle(camera.heading_deg.to_radians()) * cos).extend(-sin), DVec3::Z)
            }
        };
        let far_m = (distance_m * 100.0).max(1000.0);
        let (eye_m, clip_from_view) = match camera.mode {
            CameraMode::Sensor => {
                (sensor_m, opengl::perspective(SENSOR_FIELD_OF_VIEW_RAD, aspect, 0.05, far_m))
            }
            CameraMode::Top => {
                let half_m = DVec2::new(aspect, 1.0) * distance_m * (FIELD_OF_VIEW_RAD / 2.0).tan();
                (
                    target_m - forward * distance_m,
                    opengl::orthographic(-half_m.x, half_m.x, -half_m.y, half_m.y, -far_m, far_m),
                )
            }
            CameraMode::Follow | CameraMode::Orbit => (
                target_m - forward * distance_m,
                opengl::perspective(FIELD_OF_VIEW_RAD, aspect, distance_m / 200.0, far_m),
            ),
        };
        let right = forward.cross(up).normalize();
        let clip_from_world = clip_from_view * look_to_mat4(eye_m, forward, up);
        Self {
            clip_from_world,
            eye_m,
            target_m,
            distance_m,
            right,
            up: right.cross(forward),
            left_px,
            size_px,
        }
    }

    /// The scale at the target's depth.
    pub fn metres_per_px(&self) -> f64 {
        2.0 * self.distance_m * (FIELD_OF_VIEW_RAD / 2.0).tan() / self.size_px.y
    }

    /// Returns the canvas position of `point_m`, with its depth as z. `None` behind the camera.
    pub fn project_to_screen(&self, clip_from_local: &DMat4, point_m: DVec3) -> Option<DVec3> {
        let clip = *clip_from_local * point_m.extend(1.0);
        let ndc = (clip.w > 0.0).then(|| clip.truncate() / clip.w)?;
        Some(DVec3::new(
            self.left_px + (1.0 + ndc.x) * self.size_px.x / 2.0,
            (1.0 - ndc.y) * self.size_px.y / 2.0,
            ndc.z,
        ))
    }

    pub fn unproject_ray(&self, position_px: DVec2) -> Ray {
        let ndc = DVec2::new(
            2.0 * (position_px.x - self.left_px) / self.size_px.x - 1.0,
            1.0 - 2.0 * position_px.y / self.size_px.y,
        );
        let world_from_clip = self.clip_from_world.inverse();
        let [near_m, distant_m] = [-1.0, 0.9].map(|depth| world_from_clip.project_point3(ndc.extend(depth)));
        Ray { origin_m: near_m, direction: (distant_m - near_m).normalize() }
    }
}

#[cfg(test)]
mod tests {
    use glam::DQuat;

    use super::*;
    use crate::model::test_data::{assert_close, build_top_pane};

    const SIZE_PX: DVec2 = DVec2::new(800.0, 600.0);

    fn project(projection: &Projection, point_m: DVec3) -> Option<DVec2> {
        projection.project_to_screen(&projection.clip_from_world, point_m).map(DVec3::truncate)
    }

    #[test]
    fn the_top_view_is_orthographic_with_north_up() {
        let projection = build_top_pane().projection;
        for z_m in [0.0, -20.0] {
            assert_close(project(&projection, DVec3::new(1.0, 2.0, z_m)).unwrap(), [500.0, 100.0]);
        }
        assert_close([projection.metres_per_px()], [0.01]);
    }

    #[test]
    fn a_following_camera_is_exact_far_from_the_origin() {
        let sensor_m = DVec3::new(5e6, 0.0, 0.0);
        let camera = Camera { heading_deg: 90.0, tilt_deg: 0.0, distance_m: Some(10.0), ..Camera::default() };
        let projection = Projection::new(&camera, &Transform::new(sensor_m, DQuat::IDENTITY), 800.0, SIZE_PX);
        let half_height_m = 10.0 * 25_f64.to_radians().tan();
        let corner_m = sensor_m + DVec3::new(half_height_m, 0.0, half_height_m);
        assert_close(project(&projection, corner_m).unwrap(), [1500.0, 0.0]);
        assert_eq!(project(&projection, sensor_m - DVec3::Y * 11.0), None);
    }

    #[test]
    fn the_ray_through_a_projected_point_hits_that_point() {
        let world_from_sensor = Transform::new(DVec3::new(1.0, 2.0, 3.0), DQuat::from_rotation_z(0.5));
        let point_m = DVec3::new(6.0, 4.0, 2.0);
        for mode in [CameraMode::Follow, CameraMode::Orbit, CameraMode::Top, CameraMode::Sensor] {
            let projection =
                Projection::new(&Camera { mode, ..Camera::default() }, &world_from_sensor, 800.0, SIZE_PX);
            let ray = projection.unproject_ray(project(&projection, point_m).unwrap());
            assert_close(ray.origin_m + ray.direction * point_m.distance(ray.origin_m), point_m.into());
        }
    }

    #[test]
    fn a_fit_ignores_outliers_and_centres_on_a_surrounded_sensor() {
        let circle =
            (0..360).map(|degrees| (DVec2::from_angle(f64::from(degrees).to_radians()) * 10.0).extend(0.0));
        let points_m = Vec::from_iter(circle.chain([DVec3::Z * 1e4]));
        let mut camera = Camera::default();
        assert_eq!(camera.fit(&[], DVec3::ZERO, 2.0), None);
        camera.fit(&points_m, DVec3::ZERO, 2.0).unwrap();
        assert_close([camera.distance_m.unwrap()], [9.0 / 25_f64.to_radians().tan()]);
        camera.fit(&points_m, DVec3::X, 2.0).unwrap();
        assert_eq!(camera.target_m, DVec3::ZERO);
        camera.fit(&points_m, DVec3::X * 50.0, 2.0).unwrap();
        assert_close(camera.target_m, [-50.0, 0.0, 0.0]);
    }

    #[test]
    fn a_mode_change_keeps_the_target_except_from_orbit_to_follow() {
        let (mut camera, sensor_m) = (Camera { target_m: DVec3::Y, ..Camera::default() }, DVec3::X * 100.0);
        camera.set_mode(CameraMode::Orbit, sensor_m);
        assert_eq!(camera.target_m, DVec3::new(100.0, 1.0, 0.0));
        camera.set_mode(CameraMode::Follow, sensor_m);
        assert_eq!(camera.target_m, DVec3::ZERO);
    }

    #[test]
    fn zoom_is_clamped() {
        let mut camera = Camera::default();
        for (factor, expected_m) in [(0.5, 15.0), (0.0, 0.05), (1e12, 1e6)] {
            camera.zoom(factor);
            assert_eq!(camera.distance_m, Some(expected_m));
        }
    }
}
