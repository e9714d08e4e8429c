//! Combines the revolutions of several lidars on one vehicle into one, in the vehicle's frame.

use std::sync::Arc;

use glam::{DVec2, DVec3};

use super::bin::PointClass;
use super::laser_scan::Scan;
use super::layout::{LayoutError, ScanLayout};
use super::settings::{Align, ScanFrame, ScanSettings};
use super::{AngleStep, SweptAzimuths};
use crate::cloud::Cloud;
use crate::frames::Transform;
use crate::lidar_geometry::{Channels, LidarGeometry, Sector};
use crate::revolution::{Revolution, Slice};

/// One lidar's latest revolution, with the settings that select its points.
pub struct MergeInput<'a> {
    pub revolution: &'a Revolution,
    pub settings: &'a ScanSettings,
    pub geometry: &'a LidarGeometry,
    pub period_s: f64,
}

/// The geometry of the merged sensor: one level channel, as each lidar has already selected its heights.
pub fn build_merged_geometry<'a>(geometries: impl Iterator<Item = &'a LidarGeometry>) -> LidarGeometry {
    let range_m = geometries.map(|geometry| geometry.range_m.unwrap_or(f64::INFINITY)).reduce(f64::max);
    LidarGeometry {
        range_m: range_m.filter(|range_m| range_m.is_finite()),
        channels: Some(Channels { count: 1, upper_deg: 0.0, lower_deg: 0.0 }),
        ..LidarGeometry::default()
    }
}

/// Returns the points that the scans of `inputs` accept, moved to the vehicle's pose in `target`, whose cloud they
/// replace. `merged` is the layout in which the result will be binned. A lidar without a mount is skipped.
pub fn merge_revolutions(
    inputs: &[MergeInput],
    target: Slice,
    merged: &ScanLayout,
) -> Result<Revolution, LayoutError> {
    let (mut cloud, mut sectors) = (Cloud::default(), Vec::new());
    for MergeInput { revolution, settings, geometry, period_s } in inputs {
        let Some(body_from_sensor) = revolution.body_from_sensor else { continue };
        let settings = ScanSettings {
            scan_frame: Some(ScanFrame::BaseLink),
            angle_step: Some(AngleStep::Degrees(merged.step_deg)),
            align: Some(Align::Center),
            empty: None,
            // The default limits are the field of view, which is in the sensor's frame.
            angle_min: Some(-180.0),
            angle_max: Some(180.0),
            ..**settings
        };
        let layout = revolution.orient_layout(ScanLayout::new(&settings, geometry)?);
        let points = revolution.merge_measured();
        let target_from_sensor = target.world_from_sensor.inverse() * revolution.newest.world_from_sensor;
        cloud.append_measured(&select_accepted_points(&layout, &points), &target_from_sensor);

        // A lidar with a shorter range cannot show that a beam is free up to the merged range.
        if layout.range_max_m >= merged.range_max_m {
            let scan = layout.bin_with_coverage(&points, revolution.get_ray_coverage(*period_s));
            let forward = (target_from_sensor * body_from_sensor.inverse()).rotation * DVec3::X;
            sectors
                .extend(list_free_sectors(&scan, DVec2::new(forward.x, forward.y).to_angle().to_degrees()));
        }
    }
    let coverage = inputs.iter().map(|input| input.revolution.coverage).reduce(f64::min).unwrap_or(0.0);
    Ok(Revolution {
        azimuths: SweptAzimuths::Sectors(sectors),
        body_from_sensor: Some(Transform::IDENTITY),
        ..Revolution::new(Slice { cloud: Arc::new(cloud), ..target }, Vec::new(), coverage)
    })
}

fn select_accepted_points(layout: &ScanLayout, cloud: &Cloud) -> Cloud {
    let mut indices = Vec::new();
    layout.classify_points(&cloud.points_m, |index, class| {
        indices.extend(matches!(class, PointClass::Beam { .. }).then_some(index as u32));
    });
    cloud.select(&indices)
}

/// Returns a sector for each run of free beams, rotated by `rotation_deg`.
fn list_free_sectors(scan: &Scan, rotation_deg: f64) -> Vec<Sector> {
    let step_deg = scan.angle_increment.to_degrees();
    let (mut sectors, mut start_deg) =
        (Vec::new(), scan.angle_min.to_degrees() - step_deg / 2.0 + rotation_deg);
    for run in scan.ranges.chunk_by(|a, b| a.is_infinite() == b.is_infinite()) {
        let span_deg = run.len() as f64 * step_deg;
        sectors.extend(run[0].is_infinite().then_some(Sector { start_deg, span_deg }));
        start_deg += span_deg;
    }
    sectors
}
