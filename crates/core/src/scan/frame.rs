//! Moves a layout from the sensor's frame into the level frame or the vehicle's frame.

use glam::{DMat3, DQuat, DVec3, Vec3};

use super::layout::{CHANNEL_MARGIN_DEG, Heights, LEVEL_MARGIN_M, ScanLayout, count_beams};
use super::point_extent::PointExtent;
use super::settings::ScanFrame;
use crate::frames::{Body, Sensor, Transform};
use crate::lidar_geometry::{ANGLE_TOLERANCE_DEG, Channels};

/// Beyond this tilt (60 degrees) the rings cross the scan's plane too steeply for every beam to have a ray.
pub(super) const MIN_TILT_COSINE: f64 = 0.5;

/// Assumed for a lidar whose range is unknown.
const TYPICAL_RANGE_M: f64 = 100.0;

/// The points of a single channel differ in elevation by less than this.
const MAX_RING_WIDTH_DEG: f64 = 1.0;
/// Level rays may hit nothing, so a channel within this angle of level is evidence of them.
const MAX_LEVEL_OFFSET_DEG: f64 = 3.0;

/// Returns the default frame of a lidar whose orientation is known and whose channels are not, from a revolution's
/// points. Returns `None` without points.
pub fn infer_default_frame(points_m: &[Vec3], orientation: DQuat) -> Option<ScanFrame> {
    let [lower_deg, upper_deg] = PointExtent::estimate(points_m).elevation_limits_deg;
    let has_level_channel = lower_deg < MAX_LEVEL_OFFSET_DEG && upper_deg > -MAX_LEVEL_OFFSET_DEG;
    // As in a camera's optical frame, whose z axis points forward.
    let is_z_horizontal = (orientation * DVec3::Z).z.abs() < MIN_TILT_COSINE;
    let is_level = upper_deg - lower_deg > MAX_RING_WIDTH_DEG && (has_level_channel || is_z_horizontal);
    (lower_deg <= upper_deg).then_some(if is_level { ScanFrame::Level } else { ScanFrame::Sensor })
}

impl ScanLayout {
    /// Returns this layout in the frame that its settings select, for a sensor whose orientation in the world is
    /// `orientation`. Without `body_from_sensor`, a request for the vehicle's frame gives the sensor's.
    pub fn orient(mut self, orientation: DQuat, body_from_sensor: Option<Transform<Body, Sensor>>) -> Self {
        let frame = self.requested_frame.unwrap_or_else(|| self.select_default_frame());
        self.scan_from_sensor = match (frame, body_from_sensor) {
            (ScanFrame::Level, _) if orientation.is_finite() && orientation.length() > 0.0 => {
                Transform::new(DVec3::ZERO, remove_heading(orientation.normalize()))
            }
            (ScanFrame::BaseLink, Some(mount)) => Transform::new(mount.translation_m, mount.rotation),
            _ => return self,
        };
        self.frame = frame;
        if self.has_default_angles {
            self.fit_beams_to_field_of_view();
        }
        if !self.has_height_band && (frame == ScanFrame::Level || self.heights != Heights::ALL) {
            let height_m = self.scan_from_sensor.translation_m.z as f32;
            let rise =
                self.geometry.channels.map(|channels| self.compute_rise(channels)).or(self.heights.rise);
            self.heights = Heights {
                min_m: height_m + self.slice_bottom_m,
                max_m: height_m + LEVEL_MARGIN_M,
                rise,
                rise_origin_m: height_m,
            };
        }
        self
    }

    /// The field of view is in the sensor's frame. If the scan's axes point elsewhere, the beams become a full circle.
    fn fit_beams_to_field_of_view(&mut self) {
        let rotation = self.scan_from_sensor.rotation;
        let is_turned = self.frame == ScanFrame::BaseLink && (rotation * DVec3::X).x < 0.999;
        if (is_turned || self.get_tilt_cosine() < 0.0)
            && let Ok(beams) = count_beams(-180.0, 180.0, self.step_deg)
        {
            (self.first_beam_deg, self.beams) = (-180.0, beams);
        }
    }

    fn select_default_frame(&self) -> ScanFrame {
        let is_level = self.geometry.channels.is_some_and(|channels| {
            let [lower_deg, upper_deg] = channels.get_limits_deg();
            channels.count > 1 && lower_deg < ANGLE_TOLERANCE_DEG && upper_deg > -ANGLE_TOLERANCE_DEG
        });
        if is_level { ScanFrame::Level } else { ScanFrame::Sensor }
    }

    /// The cosine of the angle between the z axes of the sensor and the scan.
    pub(super) fn get_tilt_cosine(&self) -> f64 {
        (self.scan_from_sensor.rotation * DVec3::Z).z.clamp(-1.0, 1.0)
    }

    /// A ray that points at most this far below the scan's plane stays in the level slice over its whole range.
    pub(super) fn get_level_tolerance_deg(&self) -> f64 {
        f64::from((-self.slice_bottom_m).min(LEVEL_MARGIN_M))
            .atan2(self.geometry.range_m.unwrap_or(TYPICAL_RANGE_M))
            .to_degrees()
    }

    /// The slope under which every direction has a channel that is level or points upward.
    fn compute_rise(&self, channels: Channels) -> f32 {
        let tilt_cosine = self.get_tilt_cosine();
        let tilt_deg = tilt_cosine.acos().to_degrees();
        let spacing_deg = channels.get_spacing_deg() / tilt_cosine.abs().max(MIN_TILT_COSINE);
        // While the lowest upward channel stays upward in all directions, it is the only one needed.
        let rise_deg = match channels.find_lowest_upward_deg() {
            Some(lowest_deg) if tilt_deg <= lowest_deg + self.get_level_tolerance_deg() => {
                (lowest_deg + tilt_deg).min(spacing_deg.max(lowest_deg))
            }
            _ => spacing_deg,
        };
        (rise_deg + CHANNEL_MARGIN_DEG).min(89.0).to_radians().tan() as f32
    }
}

/// Returns the rotation from the sensor's frame to the level frame, whose x axis is under the sensor's.
fn remove_heading(orientation: DQuat) -> DQuat {
    // Exact, so that the points of a level sensor are not rounded.
    if orientation.x.abs().max(orientation.y.abs()) < 1e-7 {
        return DQuat::IDENTITY;
    }
    let axes = DMat3::from_quat(orientation);
    let (forward, left) = (axes.x_axis.truncate(), axes.y_axis.truncate());
    // A vertical x axis has no heading, but the y axis is then horizontal.
    let heading = if forward.length() > 0.01 { forward } else { -left.perp() };
    DQuat::from_rotation_z(-heading.to_angle()) * orientation
}
