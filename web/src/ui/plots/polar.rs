//! The scan from above, with the sensor's front at the top.

use glam::DVec2;
use leptos::prelude::*;

use super::canvas::PlotGeometry;
use super::plot::Plot;
use crate::model::format::format_compact;

/// In view box units. The view box has a margin for the labels.
const RADIUS: f64 = 1000.0;

#[component]
pub fn PolarPlot(max_range_m: Memo<f64>) -> impl IntoView {
    let project = Callback::new(move |(angle_rad, range_m): (f64, f64)| {
        // Larger ranges are clamped to just outside the outer circle.
        -DVec2::new(angle_rad.sin(), angle_rad.cos()) * (range_m / max_range_m.get()).min(1.02) * RADIUS
    });
    let geometry = PlotGeometry {
        origin: DVec2::splat(-1200.0),
        size: DVec2::splat(2400.0),
        project,
        shows_range_intervals: false,
    };
    let get_angle_rad = Callback::new(|fraction: DVec2| (0.5 - fraction.x).atan2(0.5 - fraction.y));
    let ring = move |fraction: f64| move || format!("{} m", format_compact(max_range_m.get() * fraction));
    view! {
        <Plot id="polar" label="The scan from above. Arrow keys choose a beam." geometry get_angle_rad>
            <circle class="face" r=RADIUS />
            <circle class="rule" r=RADIUS / 2.0 />
            <path class="rule" d="M-1000 0H1000M0-1000V1000" />
            <text y="-1070">"front, 0°"</text>
            <text transform="rotate(-90)" y="-1070">"left, 90°"</text>
            <text transform="rotate(90)" y="-1070">"right, −90°"</text>
            <text x="0" y="600">{ring(0.5)}</text>
            <text x="0" y="1130">{ring(1.0)}</text>
            <path class="sensor" d="M0-50L35 40L0 20L-35 40z" />
        </Plot>
    }
}
