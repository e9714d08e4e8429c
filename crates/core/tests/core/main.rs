mod accounting;
mod cloud_fields;
mod motion;
mod names;
mod report;
mod revolution;
mod scan;
mod scan_frames;
mod scan_reference;
mod state_messages;
mod wire;

use glam::Vec3;
use lidarscope_core::cloud::Cloud;

const MS: u64 = 1_000_000;

fn make_cloud(points: &[[f32; 3]]) -> Cloud {
    Cloud::from_points(points.iter().copied().map(Vec3::from).collect())
}

fn make_point_at(degrees: f32, range_m: f32) -> [f32; 3] {
    [range_m * degrees.to_radians().cos(), range_m * degrees.to_radians().sin(), 0.0]
}
