//! Finds the point or beam at a position on the canvas.

use glam::{DAffine3, DMat4, DVec2, DVec3, Vec3};
use lidarscope_core::cloud::{Cloud, ColourFields, Field};
use lidarscope_core::lidar::LidarFrame;
use lidarscope_core::revolution::{Revolution, Slice};
use lidarscope_core::scan::Scan;

use super::colour::ThemeColours;
use super::drawing::{Drawing, Stroke};
use super::guides;
use super::pane::{Pane, get_world_point_m, to_affine};
use crate::model::lidar_view::LidarView;
use crate::model::store::SceneSnapshot;
use crate::model::view::View;

/// The maximum distance between a click and the picked point.
const PICK_RADIUS_PX: f64 = 12.0;

#[derive(Clone, Debug, PartialEq)]
pub struct PickedPoint {
    pub sensor_id: String,
    pub sequence: u64,
    /// See [`LidarView::get_generation`].
    pub generation: [u32; 2],
    pub world_m: DVec3,
    pub sensor_m: DVec3,
    pub intensity: Option<f32>,
    pub segmentation: Option<i32>,
    /// The name and the exact value of the field that the points are coloured by.
    pub field_text: Option<String>,
}

/// Returns the frontmost point that covers `position_px` or, if none does, the closest one on screen.
/// `list_slices` returns the points of a lidar that are drawn.
pub fn find_nearest_point(
    pane: &Pane,
    snapshot: &SceneSnapshot,
    position_px: DVec2,
    point_radius_px: f64,
    list_slices: impl Fn(&LidarView) -> Vec<Slice>,
) -> Option<PickedPoint> {
    let mut best = None;
    let mut best_rank = (PICK_RADIUS_PX.powi(2), f64::INFINITY);
    for (id, lidar) in pane.lidars(snapshot) {
        for slice in list_slices(lidar) {
            let clip_from_slice =
                pane.projection.clip_from_world * DMat4::from(to_affine(&slice.world_from_sensor));
            let mut best_index = None;
            for (index, point_m) in slice.cloud.points_m.iter().enumerate() {
                let Some(on_screen) = pane.projection.project_to_screen(&clip_from_slice, point_m.as_dvec3())
                else {
                    continue;
                };
                let rank = (
                    on_screen.truncate().distance_squared(position_px).max(point_radius_px.powi(2)),
                    on_screen.z,
                );
                if rank < best_rank {
                    (best_index, best_rank) = (Some(index), rank);
                }
            }
            best = best_index.map(|index| (id, lidar, slice, index)).or(best);
        }
    }
    best.map(|(id, lidar, slice, index)| PickedPoint {
        generation: lidar.get_generation(),
        sensor_id: id.clone(),
        sequence: slice.sequence,
        world_m: get_world_point_m(&slice, index),
        sensor_m: slice.cloud.points_m[index].as_dvec3(),
        intensity: slice.cloud.intensity.get(index).copied(),
        segmentation: slice.cloud.segmentation.get(index).copied(),
        field_text: slice
            .cloud
            .fields
            .first()
            .map(|field| format_field_value(&field.select(&[index as u32]))),
    })
}

/// Formats the only value of `field`.
fn format_field_value(field: &Field) -> String {
    let rgb = ColourFields::find(std::slice::from_ref(field)).map(|colours| colours.to_rgb()[0]);
    let value =
        rgb.map_or_else(|| field.format_value(0), |[red, green, blue]| format!("{red}, {green}, {blue}"));
    format!("{} = {value}", field.name)
}

/// Returns the slices that `view` draws. Without the cloud, the scan's dots can be picked.
pub fn list_drawn_slices(lidar: &LidarView, view: &View) -> Vec<Slice> {
    let LidarFrame { revolution: Revolution { newest, .. }, scan, .. } = lidar.frame();
    if view.show_cloud {
        return lidar.slices().cloned().collect();
    }
    let mut dots = Cloud::default();
    dots.append(&scan.project(), &scan.sensor_from_scan);
    Vec::from_iter(view.show_scan.then(|| Slice { cloud: dots.into(), ..newest.clone() }))
}

/// Returns the index of the beam whose endpoint is closest to `position_px`, within `PICK_RADIUS_PX`.
pub fn find_nearest_beam(pane: &Pane, scan: &Scan, position_px: DVec2) -> Option<usize> {
    let world_from_scan = pane.world_from_sensor * scan.sensor_from_scan;
    let clip_from_scan = pane.projection.clip_from_world * DMat4::from(to_affine(&world_from_scan));
    let candidates = (0..scan.ranges.len()).filter_map(|beam| {
        let on_screen =
            pane.projection.project_to_screen(&clip_from_scan, scan.beam_point_m(beam)?.as_dvec3())?;
        let distance_px = on_screen.truncate().distance(position_px);
        (distance_px < PICK_RADIUS_PX).then_some((beam, distance_px))
    });
    candidates.min_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(beam, _)| beam)
}

pub fn build_markers(picked: &[PickedPoint], theme: &ThemeColours) -> Vec<Drawing> {
    let Some(first) = picked.first() else { return Vec::new() };
    let endpoints_m: Vec<Vec3> =
        picked.iter().map(|point| (point.world_m - first.world_m).as_vec3()).collect();
    let line = guides::build_lines(endpoints_m, DAffine3::from_translation(first.world_m), theme.highlight);
    vec![
        Drawing { stroke: Stroke::LinesOnTop, ..line.clone() },
        Drawing { stroke: Stroke::Dots { size_px: 10.0 }, ..line },
    ]
}

#[cfg(test)]
mod tests {
    use glam::DQuat;
    use lidarscope_core::frames::Transform;

    use super::*;
    use crate::model::store::Store;
    use crate::model::test_data::{LIDAR_ID, add_frame, build_frame, build_scan, build_top_pane};

    #[test]
    fn the_frontmost_covering_point_is_picked_and_otherwise_the_closest() {
        // On screen, the points are at x = 500 and x = 503.125, and the second is in front.
        let points_m = [Vec3::new(0.5, 0.0, 0.0), Vec3::new(0.53125, 0.0, 1.0)];
        let world_from_sensor = Transform::new(DVec3::X * 0.5, DQuat::IDENTITY);
        let mut store = Store::default();
        let mut frame = build_frame(7, &points_m);
        frame.newest.world_from_sensor = world_from_sensor;
        add_frame(&mut store, LIDAR_ID, frame);
        let pick = |x_px, radius_px| {
            find_nearest_point(&build_top_pane(), &store.live, DVec2::new(x_px, 300.0), radius_px, |lidar| {
                list_drawn_slices(lidar, &View::default())
            })
        };

        let closest = pick(500.0, 1.0).unwrap();
        assert_eq!((closest.sequence, closest.world_m, closest.sensor_m), (7, DVec3::X, DVec3::X * 0.5));
        assert_eq!(pick(500.0, 5.0).unwrap().world_m, DVec3::new(1.03125, 0.0, 1.0));
        assert_eq!(pick(489.0, 1.0), Some(closest));
        assert_eq!(pick(487.0, 1.0), None);
    }

    #[test]
    fn a_beam_is_picked_near_its_endpoint() {
        let scan = build_scan(&[1.0, 2.0, f32::NAN, 1.0]);
        let pick = |(x_px, y_px)| find_nearest_beam(&build_top_pane(), &scan, DVec2::new(x_px, y_px));
        assert_eq!([(505.0, 300.0), (400.0, 105.0), (400.0, 300.0)].map(pick), [Some(0), Some(1), None]);
    }
}
