//! Reference geometry such as the grid, range rings and axes. Its size is proportional to the camera's distance.

use std::collections::VecDeque;
use std::sync::Arc;

use glam::{DAffine3, DVec3, Vec2, Vec3};
use lidarscope_core::lidar_geometry::{LidarGeometry, Sector};
use lidarscope_core::revolution::Slice;

use super::colour::ThemeColours;
use super::drawing::{Colour, Drawing, Stroke};
use super::pane::{Pane, to_affine};
use super::projection::Projection;
use crate::model::numeric::round_up_125;

const GRID_HALF_CELL_COUNT: i16 = 12;
const RING_COUNT: u8 = 6;
const RAY_COUNT: usize = 300;
const ARC_STEPS: u8 = 96;

pub fn build_lines(
    vertices_m: impl IntoIterator<Item = Vec3>,
    world_from_local: DAffine3,
    colour: Colour,
) -> Drawing {
    Drawing {
        vertices_m: Arc::new(vertices_m.into_iter().collect()),
        world_from_local,
        colour,
        stroke: Stroke::Lines,
    }
}

pub fn get_grid_step_m(projection: &Projection) -> f64 {
    round_up_125(projection.distance_m / 16.0)
}

pub fn get_ring_step_m(projection: &Projection) -> f64 {
    round_up_125(projection.distance_m / 12.0)
}

/// Builds a grid on the world's ground plane, centred on the camera's target.
pub fn build_grid(projection: &Projection, theme: &ThemeColours) -> Drawing {
    let step_m = get_grid_step_m(projection);
    let centre_m = ((projection.target_m / step_m).round() * step_m).with_z(0.0);
    let edge = f32::from(GRID_HALF_CELL_COUNT);
    let vertices_m = (-GRID_HALF_CELL_COUNT..=GRID_HALF_CELL_COUNT).map(f32::from).flat_map(|offset| {
        [(offset, -edge), (offset, edge), (-edge, offset), (edge, offset)]
            .map(|(x, y)| Vec3::new(x, y, 0.0) * step_m as f32)
    });
    build_lines(vertices_m, DAffine3::from_translation(centre_m), theme.get_translucent_foreground(0.1))
}

pub fn get_circle_point_m(bearing_deg: f64, radius_m: f32, height_m: f32) -> Vec3 {
    (Vec2::from_angle(bearing_deg.to_radians() as f32) * radius_m).extend(height_m)
}

pub fn build_arc(sector: Sector, radius_m: f32, height_m: f32) -> impl Iterator<Item = Vec3> {
    let bearing_deg =
        move |step: u8| sector.start_deg + sector.span_deg * f64::from(step) / f64::from(ARC_STEPS);
    (0..ARC_STEPS).flat_map(move |step| {
        [step, step + 1].map(|step| get_circle_point_m(bearing_deg(step), radius_m, height_m))
    })
}

pub fn build_rings(pane: &Pane, theme: &ThemeColours) -> Drawing {
    let step_m = get_ring_step_m(&pane.projection) as f32;
    let arcs = (1..=RING_COUNT).flat_map(|ring| build_arc(Sector::FULL, f32::from(ring) * step_m, 0.0));
    build_lines(arcs, to_affine(&pane.world_from_sensor), theme.get_translucent_foreground(0.35))
}

/// Builds the x, y and z axes in red, green and blue. The red is paler than the scan's.
pub fn build_axes(world_from_sensor: DAffine3, pane: &Pane) -> [Drawing; 3] {
    let length_m = (pane.projection.metres_per_px() * 36.0) as f32;
    let colours = [[1.0, 0.5, 0.45, 1.0], [0.3, 0.8, 0.35, 1.0], [0.35, 0.55, 1.0, 1.0]];
    std::array::from_fn(|axis| {
        // WebGL lines are one pixel wide, so each axis is drawn as a row of dots.
        let dots_m = (1..=36_u8).map(|dot| Vec3::AXES[axis] * length_m * f32::from(dot) / 36.0);
        Drawing {
            stroke: Stroke::Dots { size_px: 2.5 },
            ..build_lines(dots_m, world_from_sensor, colours[axis])
        }
    })
}

pub fn build_trail(trail: &VecDeque<(f64, DVec3)>, theme: &ThemeColours) -> Option<Drawing> {
    let last_m = trail.back()?.1;
    let steps = trail
        .iter()
        .zip(trail.iter().skip(1))
        .flat_map(|((_, from), (_, to))| [*from - last_m, *to - last_m]);
    Some(build_lines(
        steps.map(DVec3::as_vec3),
        DAffine3::from_translation(last_m),
        theme.get_translucent_foreground(0.55),
    ))
}

pub fn build_rays(slice: &Slice, theme: &ThemeColours) -> Drawing {
    let endpoints_m = slice.cloud.points_m.iter().step_by((slice.cloud.len() / RAY_COUNT) | 1);
    let [red, green, blue, _] = theme.guide;
    build_lines(
        endpoints_m.flat_map(|&endpoint_m| [Vec3::ZERO, endpoint_m]),
        to_affine(&slice.world_from_sensor),
        [red, green, blue, 0.3],
    )
}

/// Outlines the field of view: the highest and lowest channels, and the edges between them.
pub fn build_field_of_view(
    geometry: &LidarGeometry,
    world_from_sensor: DAffine3,
    pane: &Pane,
    theme: &ThemeColours,
) -> Drawing {
    let length_m = (pane.projection.distance_m / 4.0).min(geometry.range_m.unwrap_or(f64::INFINITY)) as f32;
    let elevations_deg = geometry.channels.map_or([0.0; 2], |channels| {
        [channels.upper_deg, if channels.count > 1 { channels.lower_deg } else { channels.upper_deg }]
    });
    let [upper, lower] =
        elevations_deg.map(|degrees| Vec2::from_angle(degrees.to_radians() as f32) * length_m);
    let sector = geometry.field_of_view;
    let edges = (0..=4).flat_map(|quarter| {
        let bearing_deg = sector.start_deg + sector.span_deg * f64::from(quarter) / 4.0;
        let [top_m, bottom_m] =
            [upper, lower].map(|circle| get_circle_point_m(bearing_deg, circle.x, circle.y));
        [Vec3::ZERO, top_m, top_m, bottom_m, bottom_m, Vec3::ZERO]
    });
    build_lines(
        build_arc(sector, upper.x, upper.y).chain(build_arc(sector, lower.x, lower.y)).chain(edges),
        world_from_sensor,
        theme.guide,
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::test_data::{assert_close, build_top_pane};

    #[test]
    fn the_grid_snaps_to_its_step_on_the_ground_plane() {
        let projection = Projection {
            distance_m: 30.0,
            target_m: DVec3::new(5.2, -0.7, 9.0),
            ..build_top_pane().projection
        };
        let grid = build_grid(&projection, &ThemeColours::new(true));
        assert_close(grid.world_from_local.translation, [6.0, 0.0, 0.0]);
        assert_eq!(grid.vertices_m.len(), 100);
        assert_eq!(grid.vertices_m[..2], [Vec3::new(-24.0, -24.0, 0.0), Vec3::new(-24.0, 24.0, 0.0)]);
    }

    #[test]
    fn trail_vertices_are_relative_so_that_they_stay_exact_far_from_the_origin() {
        let trail_m = [0.0, 0.125, 0.375].map(|x_m| (0.0, DVec3::X * (1e8 + x_m))).into();
        let trail = build_trail(&trail_m, &ThemeColours::new(true)).unwrap();
        assert_eq!(*trail.vertices_m, [-0.375, -0.25, -0.25, 0.0].map(|x_m| Vec3::X * x_m));
        assert_eq!(trail.world_from_local.translation.x, 1e8 + 0.375);
    }
}
