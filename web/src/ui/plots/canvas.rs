//! Draws a plot's dots and lines.
//!
//! They use a canvas that is rasterised on the CPU. Without a GPU, the same shapes cost more in SVG than
//! the whole 3D scene.

use std::f64::consts::TAU;

use glam::{DVec2, Vec4};
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement};

use crate::model::scan_plot::{MAX_DOTS, get_polar_beam, get_polar_beams};
use crate::model::scene::colour::{SCAN_COLOUR, ThemeColours, to_css_colour};
use crate::model::scene::drawing::Colour;
use crate::ui::scan_analysis::ScanAnalysis;

/// A plot's coordinate system, in the units of its SVG view box.
#[derive(Clone, Copy)]
pub struct PlotGeometry {
    pub origin: DVec2,
    pub size: DVec2,
    /// Maps an angle and a range to a position.
    pub project: Callback<(f64, f64), DVec2>,
    /// Whether to draw a line from each beam's nearest point to its farthest.
    pub shows_range_intervals: bool,
}

struct Painter {
    context: CanvasRenderingContext2d,
    project: Callback<(f64, f64), DVec2>,
}

pub fn draw_plot(
    canvas: &HtmlCanvasElement,
    geometry: PlotGeometry,
    analysis: ScanAnalysis,
    is_comparing: bool,
    is_dark: bool,
) -> Option<()> {
    let (painter, theme, scan) =
        (Painter::new(canvas, geometry)?, ThemeColours::new(is_dark), analysis.scan.get()?);
    if let Some(comparison) = is_comparing.then(|| analysis.comparison.get()).flatten() {
        if geometry.shows_range_intervals {
            let sampled_beams =
                comparison.beams.iter().enumerate().step_by(comparison.beams.len() / MAX_DOTS + 1);
            let intervals = sampled_beams.filter_map(|(index, points)| {
                points.map(|points| {
                    (scan.beam_angle_rad(index), [points.nearest_m, points.farthest_m].map(f64::from))
                })
            });
            painter.draw_lines(intervals, theme.get_translucent_foreground(0.4));
        }
        painter.draw_dots(
            comparison.phantoms.iter().take(MAX_DOTS).filter_map(|&index| get_polar_beam(&scan, index)),
            32.0,
            theme.highlight,
        );
    }
    let cursor = analysis.hovered_beam.get().map(|index| (scan.beam_angle_rad(index), [0.0, f64::INFINITY]));
    painter.draw_lines(cursor.into_iter(), theme.highlight);
    painter.draw_dots(
        analysis.scan_b.get().iter().flat_map(|scan_b| get_polar_beams(scan_b)),
        22.0,
        theme.scan_b,
    );
    painter.draw_dots(get_polar_beams(&scan), 12.0, SCAN_COLOUR);
    Some(())
}

impl Painter {
    fn new(
        canvas: &HtmlCanvasElement,
        PlotGeometry { origin, size, project, .. }: PlotGeometry,
    ) -> Option<Self> {
        let scale = f64::from(canvas.client_width()) * window().device_pixel_ratio() / size.x;
        // Setting the size also clears the canvas.
        canvas.set_width((size.x * scale).round() as u32);
        canvas.set_height((size.y * scale).round() as u32);
        let options = js_sys::JSON::parse(r#"{"willReadFrequently": true}"#).ok()?;
        let context: CanvasRenderingContext2d =
            canvas.get_context_with_context_options("2d", &options).ok()??.unchecked_into();
        context.set_transform(scale, 0.0, 0.0, scale, -origin.x * scale, -origin.y * scale).ok()?;
        context.set_line_width(10.0);
        Some(Self { context, project })
    }

    fn draw_dots(&self, beams: impl Iterator<Item = (f64, f64)>, radius: f64, colour: Colour) {
        self.context.set_fill_style_str(&to_css_colour(Vec4::from(colour).truncate()));
        for position in beams.map(|beam| self.project.run(beam)) {
            self.context.begin_path();
            // Only a negative radius fails.
            self.context.arc(position.x, position.y, radius, 0.0, TAU).ok();
            self.context.fill();
        }
    }

    /// Draws a line between two ranges at each angle.
    fn draw_lines(&self, spans: impl Iterator<Item = (f64, [f64; 2])>, colour: Colour) {
        self.context.set_stroke_style_str(&to_css_colour(Vec4::from(colour).truncate()));
        self.context.set_global_alpha(colour[3].into());
        self.context.begin_path();
        for [from, to] in
            spans.map(|(angle_rad, ranges_m)| ranges_m.map(|range_m| self.project.run((angle_rad, range_m))))
        {
            self.context.move_to(from.x, from.y);
            self.context.line_to(to.x, to.y);
        }
        self.context.stroke();
        self.context.set_global_alpha(1.0);
    }
}
