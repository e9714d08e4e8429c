//! A plot of the scan's `ranges` array by angle, over the range interval of each beam's points.

use glam::DVec2;
use leptos::prelude::*;

use super::canvas::PlotGeometry;
use super::plot::Plot;
use crate::model::format::{format_compact, format_fixed};
use crate::ui::scan_analysis::use_scan_analysis;

/// In view box units. The view box has the same width, and margins above and below for the labels.
const SIZE: DVec2 = DVec2::new(2400.0, 900.0);

#[component]
pub fn RangePlot(max_range_m: Memo<f64>) -> impl IntoView {
    let analysis = use_scan_analysis();
    let limits_rad =
        Memo::new(move |_| analysis.scan.get().map_or([0.0, 1.0], |scan| [scan.angle_min, scan.angle_max]));
    let span_rad = move || limits_rad.with(|[first, last]| (last - first).max(1e-6));
    let project = Callback::new(move |(angle_rad, range_m): (f64, f64)| {
        // Scan B's angles may differ from the first scan's by a multiple of 360 degrees.
        let offset_rad = (angle_rad - limits_rad.get()[0] + 1e-9).rem_euclid(std::f64::consts::TAU);
        DVec2::new(offset_rad / span_rad(), 1.0 - (range_m / max_range_m.get()).min(1.0)) * SIZE
    });
    let geometry = PlotGeometry {
        origin: DVec2::new(0.0, -130.0),
        size: SIZE + DVec2::new(0.0, 270.0),
        project,
        shows_range_intervals: true,
    };
    let get_angle_rad = Callback::new(move |fraction: DVec2| limits_rad.get()[0] + fraction.x * span_rad());
    let angle = move |fraction: f64| {
        move || {
            format!("{}°", format_fixed((limits_rad.get()[0] + fraction * span_rad()).to_degrees() + 1e-6, 0))
        }
    };
    view! {
        <Plot id="ranges" label="Range by angle. Arrow keys choose a beam." geometry get_angle_rad>
            <rect class="face" width=SIZE.x height=SIZE.y />
            <path class="rule" d="M0 450H2400M1200 0V900" />
            <text class="start" y="-35">{move || format!("{} m", format_compact(max_range_m.get()))}</text>
            <text class="end" x=SIZE.x y="-35">"grey: nearest to farthest point"</text>
            <text class="start" y="1010">{angle(0.0)}</text>
            <text x=SIZE.x / 2.0 y="1010">{angle(0.5)}</text>
            <text class="end" x=SIZE.x y="1010">{angle(1.0)}</text>
        </Plot>
    }
}
