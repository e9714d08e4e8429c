//! The outline of the scan's height band around the sensor.

use lidarscope_core::frames::{Sensor, Transform, World};
use lidarscope_core::lidar_geometry::Sector;
use lidarscope_core::scan::ScanLayout;

use super::colour::ThemeColours;
use super::drawing::{Drawing, Stroke};
use super::guides;
use super::pane::{Pane, to_affine};

/// Returns the pose of the frame that the band's heights are measured in.
pub fn get_world_from_scan(layout: &ScanLayout, pane: &Pane) -> Transform<World, Sensor> {
    pane.world_from_sensor * layout.scan_from_sensor.inverse()
}

pub fn get_band_radius_m(pane: &Pane) -> f64 {
    pane.projection.distance_m / 4.0
}

/// Returns the band's edges at the outline's radius. An unbounded edge is drawn at half that radius.
pub fn get_band_edges_m(layout: &ScanLayout, pane: &Pane) -> [f64; 2] {
    let (heights, radius_m) = (layout.heights, get_band_radius_m(pane));
    let top_m = f64::from(heights.max_m).max(
        heights.rise.map_or(f64::MIN, |rise| f64::from(heights.rise_origin_m) + f64::from(rise) * radius_m),
    );
    let to_finite = |edge_m: f64| if edge_m.is_finite() { edge_m } else { edge_m.signum() * radius_m / 2.0 };
    [to_finite(heights.min_m.into()), to_finite(top_m)]
}

pub fn build_band_outline(layout: &ScanLayout, pane: &Pane, theme: &ThemeColours) -> Drawing {
    let sector =
        Sector { start_deg: layout.first_edge_deg(), span_deg: layout.beams as f64 * layout.step_deg };
    let (radius_m, edges_m) =
        (get_band_radius_m(pane) as f32, get_band_edges_m(layout, pane).map(|edge_m| edge_m as f32));
    let vertical_lines = (0..=48).flat_map(|index| {
        let bearing_deg = sector.start_deg + sector.span_deg * f64::from(index) / 48.0;
        edges_m.map(|height_m| guides::get_circle_point_m(bearing_deg, radius_m, height_m))
    });
    let arcs = edges_m.into_iter().flat_map(|height_m| guides::build_arc(sector, radius_m, height_m));
    Drawing {
        stroke: Stroke::LinesOnTop,
        ..guides::build_lines(
            arcs.chain(vertical_lines),
            to_affine(&get_world_from_scan(layout, pane)),
            theme.guide,
        )
    }
}

#[cfg(test)]
mod tests {
    use lidarscope_core::lidar_geometry::LidarGeometry;
    use lidarscope_core::scan::ScanSettings;

    use super::*;
    use crate::model::test_data::{assert_close, build_top_pane};

    #[test]
    fn an_unbounded_edge_is_drawn_at_half_the_radius() {
        let mut pane = build_top_pane();
        pane.projection.distance_m = 40.0;
        let get_edges_m = |height_min, height_max| {
            let settings = ScanSettings { height_min, height_max, ..ScanSettings::default() };
            get_band_edges_m(&ScanLayout::new(&settings, &LidarGeometry::default()).unwrap(), &pane)
        };
        assert_close(get_edges_m(Some(-0.2), Some(0.3)), [-0.2, 0.3]);
        assert_close(get_edges_m(None, Some(0.3)), [-5.0, 0.3]);
        assert_close(get_edges_m(Some(-0.2), None), [-0.2, 5.0]);
    }
}
