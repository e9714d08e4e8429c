//! The layout of the canvas: the lidars and the projection of each pane.

use glam::{DAffine3, DVec2, DVec3};
use lidarscope_core::frames::{Sensor, Transform, World};
use lidarscope_core::revolution::Slice;

use super::projection::Projection;
use crate::model::lidar_view::LidarView;
use crate::model::store::SceneSnapshot;
use crate::model::view::{Camera, View};

/// The approximate number of points from which the extent and the value range of the clouds are estimated.
const SUBSAMPLE_SIZE: usize = 2000;

#[derive(Clone, Debug, PartialEq)]
pub struct Pane {
    pub lidar_ids: Vec<String>,
    /// The pose of the lidar that the camera follows.
    pub world_from_sensor: Transform<World, Sensor>,
    pub projection: Projection,
}

impl Pane {
    pub fn lidars<'a>(
        &'a self,
        snapshot: &'a SceneSnapshot,
    ) -> impl Iterator<Item = (&'a String, &'a LidarView)> + Clone {
        self.lidar_ids.iter().filter_map(|id| snapshot.lidars.get_key_value(id))
    }
}

/// Returns one pane with all visible lidars, or two panes with one lidar each.
pub fn build_panes(
    all_ids: &[String],
    selected: Option<String>,
    snapshot: &SceneSnapshot,
    view: &View,
    camera: &Camera,
    size_px: DVec2,
) -> Vec<Pane> {
    let second_id =
        view.second_pane_lidar.clone().filter(|id| all_ids.contains(id) && selected.as_ref() != Some(id));
    let contents = match second_id {
        Some(second_id) => {
            vec![
                (selected.clone(), selected.into_iter().collect()),
                (Some(second_id.clone()), vec![second_id]),
            ]
        }
        None => {
            vec![(selected, all_ids.iter().filter(|id| !view.hidden_lidars.contains(id)).cloned().collect())]
        }
    };
    let pane_px = DVec2::new(size_px.x / contents.len() as f64, size_px.y);
    let panes = (0..).zip(contents).map(|(index, (followed, lidar_ids)): (u8, _)| {
        let followed = followed.and_then(|id| snapshot.lidars.get(&id));
        let world_from_sensor =
            followed.map_or_default(|lidar| lidar.frame().revolution.newest.world_from_sensor);
        Pane {
            lidar_ids,
            world_from_sensor,
            projection: Projection::new(camera, &world_from_sensor, f64::from(index) * pane_px.x, pane_px),
        }
    });
    panes.collect()
}

/// Calls `read` on about `SUBSAMPLE_SIZE` points, evenly spaced over all slices in `panes`.
pub fn subsample_points<T>(
    panes: &[Pane],
    snapshot: &SceneSnapshot,
    read: impl Fn(&LidarView, &Slice, usize) -> Option<T>,
) -> Vec<T> {
    let lidars = panes.iter().flat_map(|pane| pane.lidars(snapshot)).map(|(_, lidar)| lidar);
    let total: usize = lidars.clone().flat_map(LidarView::slices).map(|slice| slice.cloud.len()).sum();
    let (stride, mut next_index, mut values) = ((total / SUBSAMPLE_SIZE) | 1, 0, Vec::new());
    for (lidar, slice) in lidars.flat_map(|lidar| lidar.slices().map(move |slice| (lidar, slice))) {
        while next_index < slice.cloud.len() {
            values.extend(read(lidar, slice, next_index));
            next_index += stride;
        }
        next_index -= slice.cloud.len();
    }
    values
}

pub fn get_world_point_m(slice: &Slice, index: usize) -> DVec3 {
    slice.world_from_sensor.apply(slice.cloud.points_m[index].as_dvec3())
}

pub fn to_affine(transform: &Transform<World, Sensor>) -> DAffine3 {
    DAffine3::from_rotation_translation(transform.rotation, transform.translation_m)
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;
    use crate::model::store::Store;
    use crate::model::test_data::{LIDAR_ID, add_frame, build_frame, build_top_pane};

    /// Returns the lidar ids, offset and width of each pane, with `a` selected among `a`, `b` and `c`.
    fn describe_panes(view: &View) -> Vec<(String, f64, f64)> {
        let (ids, size_px) = (["a", "b", "c"].map(str::to_owned), DVec2::new(800.0, 600.0));
        let panes = build_panes(
            &ids,
            Some("a".to_owned()),
            &SceneSnapshot::default(),
            view,
            &Camera::default(),
            size_px,
        );
        panes
            .iter()
            .map(|pane| (pane.lidar_ids.join(" "), pane.projection.left_px, pane.projection.size_px.x))
            .collect()
    }

    #[test]
    fn a_second_pane_requires_another_existing_lidar() {
        let build_view = |id: &str| View {
            second_pane_lidar: Some(id.to_owned()),
            hidden_lidars: vec!["b".to_owned()],
            ..View::default()
        };
        assert_eq!(
            describe_panes(&build_view("c")),
            [("a".to_owned(), 0.0, 400.0), ("c".to_owned(), 400.0, 400.0)]
        );
        for id in ["a", "unknown"] {
            assert_eq!(describe_panes(&build_view(id)), [("a c".to_owned(), 0.0, 800.0)]);
        }
    }

    #[test]
    fn subsampling_keeps_its_stride_across_slices() {
        let mut store = Store::default();
        for (sequence, indices) in [(1, 0..3001), (2, 3001..3001), (3, 3001..3003), (4, 3003..10_000)] {
            let points_m = Vec::from_iter(indices.map(|index| Vec3::X * index as f32));
            add_frame(&mut store, LIDAR_ID, build_frame(sequence, &points_m));
        }
        let actual = subsample_points(&[build_top_pane()], &store.live, |_, slice, index| {
            Some(slice.cloud.points_m[index].x as usize)
        });
        assert_eq!(actual, Vec::from_iter((0..10_000).step_by(5)));
    }
}
