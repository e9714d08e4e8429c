//! Occlusion culling of points on the CPU, for software WebGL renderers.
//!
//! In such a renderer, drawing a point costs 100 times as much as projecting it, and most points of a dense cloud
//! are
//! behind a nearer point on the same pixel. Culling them does not change the image.

use glam::{Mat4, UVec2, Vec2, Vec3, Vec3Swizzles, Vec4Swizzles};

/// The grid of point centres. The vertex shader snaps to it too, so points in one cell cover the same pixels.
#[derive(Clone, Copy, Debug)]
pub struct PixelGrid {
    pub pane_px: UVec2,
    /// A point of even size is centred on a pixel's corner, and one of odd size on a pixel's centre.
    pub shift_px: f32,
}

impl PixelGrid {
    pub fn new(pane_px: UVec2, point_size_px: f32) -> Self {
        Self { pane_px, shift_px: if point_size_px.round() % 2.0 == 0.0 { 0.5 } else { 0.0 } }
    }
}

#[derive(Default)]
pub struct OcclusionCuller {
    /// The minimum depth in each cell, over all clouds since `begin_pane`.
    depth_buffer: Vec<f32>,
}

impl OcclusionCuller {
    pub fn begin_pane(&mut self) {
        self.depth_buffer.clear();
    }

    /// Tests every `stride`-th point, and returns the indices of those in the frustum that are not occluded.
    pub fn find_visible(
        &mut self,
        points_m: &[Vec3],
        stride: usize,
        clip_from_local: Mat4,
        grid: PixelGrid,
    ) -> Vec<u32> {
        let (cells, half_px) = (grid.pane_px + 1, grid.pane_px.as_vec2() / 2.0);
        self.depth_buffer.resize(cells.element_product() as usize, f32::INFINITY);
        let mut candidates = Vec::new();
        for index in (0..points_m.len()).step_by(stride) {
            let clip = clip_from_local * points_m[index].extend(1.0);
            if !clip.abs().cmple(clip.wwww()).all() {
                continue;
            }
            let ndc = clip.xyz() / clip.w;
            let pixel = (ndc.xy() * half_px + half_px + Vec2::splat(grid.shift_px)).as_uvec2();
            let cell = (pixel.y * cells.x + pixel.x) as usize;
            if ndc.z <= self.depth_buffer[cell] {
                self.depth_buffer[cell] = ndc.z;
                candidates.push((index as u32, cell, ndc.z));
            }
        }
        candidates
            .into_iter()
            .filter(|&(_, cell, depth)| depth == self.depth_buffer[cell])
            .map(|(index, ..)| index)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn culling_matches_a_pairwise_comparison() {
        let mut rng = SmallRng::seed_from_u64(1);
        let points = Vec::from_iter(
            (0..2000).map(|_| Vec3::from_array([(); 3].map(|()| rng.random_range(-1.2..1.2)))),
        );
        for (point_size_px, shift_px, stride) in [(1.0, 0.0, 1), (2.0, 0.5, 1), (2.0, 0.5, 3)] {
            let get_pixel = |point: Vec3| {
                [(point.x + 1.0) * 8.0, (point.y + 1.0) * 4.0].map(|px| (px + shift_px).floor())
            };
            let in_frustum = Vec::from_iter(
                (0..2000).step_by(stride).filter(|&index| points[index].abs().max_element() <= 1.0),
            );
            let occludes = |front: Vec3, back: Vec3| get_pixel(front) == get_pixel(back) && front.z < back.z;
            let expected = in_frustum
                .iter()
                .filter(|&&index| !in_frustum.iter().any(|&other| occludes(points[other], points[index])));
            let grid = PixelGrid::new(UVec2::new(16, 8), point_size_px);
            let actual = OcclusionCuller::default().find_visible(&points, stride, Mat4::IDENTITY, grid);
            assert!(actual.len() > 100);
            assert_eq!(actual, Vec::from_iter(expected.map(|&index| index as u32)));
        }
    }

    #[test]
    fn a_cloud_occludes_later_clouds_until_the_next_pane() {
        let (mut culler, grid) = (OcclusionCuller::default(), PixelGrid::new(UVec2::splat(4), 2.0));
        let far_points = [Vec3::Z * 0.5, Vec3::ONE];
        assert_eq!(culler.find_visible(&[Vec3::ZERO], 1, Mat4::IDENTITY, grid), [0]);
        assert_eq!(culler.find_visible(&far_points, 1, Mat4::IDENTITY, grid), [1]);
        culler.begin_pane();
        assert_eq!(culler.find_visible(&far_points, 1, Mat4::IDENTITY, grid), [0, 1]);
    }
}
