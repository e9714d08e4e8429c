//! Builds each pane's list of clouds and drawings, independently of WebGL.

use std::sync::Arc;

use leptos::prelude::*;
use lidarscope_core::cloud::ColourFields;
use lidarscope_core::frames::{Sensor, Transform, World};
use lidarscope_core::revolution::Slice;
use lidarscope_core::scan::Scan;

use crate::model::scene::colour::{ColourMapping, SCAN_COLOUR, ThemeColours, get_sensor_colour};
use crate::model::scene::drawing::{Colour, Drawing, Stroke};
use crate::model::scene::guides;
use crate::model::scene::height_band::build_band_outline;
use crate::model::scene::pane::{Pane, to_affine};
use crate::model::scene::point_batch::{Colouring, PointBatch};
use crate::model::store::SceneSnapshot;
use crate::model::view::{CameraMode, ColourBy, View};
use crate::ui::app::App;
use crate::ui::scan_analysis::ScanAnalysis;

const REJECTED_DIMMING: f32 = 0.72;

/// The inputs of one frame.
pub struct DrawListBuilder<'a> {
    pub app: App,
    pub analysis: ScanAnalysis,
    pub snapshot: &'a SceneSnapshot,
    pub view: &'a View,
    pub mode: CameraMode,
    pub theme: &'a ThemeColours,
    pub bounds: [f64; 2],
}

impl DrawListBuilder<'_> {
    pub fn build_point_batches(&self, pane: &Pane) -> Vec<PointBatch> {
        let mut points = Vec::new();
        for (id, lidar) in pane.lidars(self.snapshot).filter(|_| self.view.show_cloud) {
            let newest = &lidar.frame().revolution.newest;
            let accepted_points = (self.view.show_height_band && self.is_selected(id))
                .then(|| self.analysis.accepted_points.get())
                .flatten();
            let dimming = if accepted_points.is_some() { REJECTED_DIMMING } else { 0.0 };
            points.extend(lidar.slices().map(|slice| self.build_point_batch(id, slice, newest, dimming)));
            points
                .extend(accepted_points.map(|cloud| {
                    self.build_point_batch(id, &Slice { cloud, ..newest.clone() }, newest, 0.0)
                }));
        }
        points
    }

    fn build_point_batch(&self, id: &String, slice: &Slice, newest: &Slice, dimming: f32) -> PointBatch {
        let colouring = match (ColourMapping::new(self.view, slice, newest), self.view.colour_by) {
            (Some(mapping), _) => Colouring::Palette(mapping.normalise(self.bounds)),
            _ if self.view.is_overlay => Colouring::Uniform(self.theme.foreground),
            (_, ColourBy::Segmentation) if !slice.cloud.segmentation.is_empty() => Colouring::Segments,
            (_, ColourBy::Rgb) if ColourFields::find(&slice.cloud.fields).is_some() => Colouring::Rgb,
            (_, ColourBy::Sensor) => Colouring::Uniform(get_sensor_colour(
                self.app.lidar_ids.read().iter().position(|other| other == id).unwrap_or(0),
            )),
            _ => Colouring::Uniform(self.theme.foreground),
        };
        PointBatch {
            cloud: Arc::clone(&slice.cloud),
            world_from_local: to_affine(&slice.world_from_sensor).into(),
            colouring,
            dimming,
        }
    }

    /// Returns the drawings that are rendered after the points, in order.
    pub fn build_drawings(&self, pane: &Pane) -> Vec<Drawing> {
        let (view, theme, mut drawings) = (self.view, self.theme, Vec::new());
        if view.show_trail {
            drawings.extend(
                self.snapshot
                    .sensor_stats
                    .iter()
                    .filter(|(id, _)| !view.hidden_lidars.contains(id))
                    .filter_map(|(_, stats)| guides::build_trail(&stats.trail, theme)),
            );
        }
        drawings.extend(view.show_rings.then(|| guides::build_rings(pane, theme)));
        for (id, lidar) in pane.lidars(self.snapshot) {
            let newest = &lidar.frame().revolution.newest;
            let world_from_sensor = to_affine(&newest.world_from_sensor);
            drawings.extend(view.show_rays.then(|| guides::build_rays(newest, theme)));
            drawings.extend(view.show_field_of_view.then(|| {
                guides::build_field_of_view(&lidar.frame().geometry, world_from_sensor, pane, theme)
            }));
            if view.show_axes && self.mode != CameraMode::Sensor {
                drawings.extend(guides::build_axes(world_from_sensor, pane));
            }
            if self.is_selected(id) {
                self.add_analysis_drawings(pane, newest.world_from_sensor, &mut drawings);
            } else if view.show_scan {
                drawings.push(self.build_scan_dots(
                    &lidar.frame().scan,
                    newest.world_from_sensor,
                    SCAN_COLOUR,
                    2.0,
                ));
            }
        }
        drawings
    }

    fn add_analysis_drawings(
        &self,
        pane: &Pane,
        world_from_sensor: Transform<World, Sensor>,
        drawings: &mut Vec<Drawing>,
    ) {
        let (view, analysis, theme) = (self.view, self.analysis, self.theme);
        drawings.extend(
            analysis
                .layout
                .get()
                .filter(|_| view.show_height_band)
                .map(|layout| build_band_outline(&layout, pane, theme)),
        );
        let Some(scan) = analysis.scan.get() else { return };
        let dots = |vertices_m, size_px| Drawing {
            vertices_m,
            world_from_local: to_affine(&(world_from_sensor * scan.sensor_from_scan)),
            colour: theme.highlight,
            stroke: Stroke::Dots { size_px },
        };
        if view.show_scan {
            if let Some(comparison) = view.show_comparison.then(|| analysis.comparison.get()).flatten() {
                let endpoints_m = comparison.phantoms.iter().filter_map(|&beam| scan.beam_point_m(beam));
                drawings.push(dots(Arc::new(endpoints_m.collect()), view.point_size_px as f32 + 8.0));
            }
            drawings.extend(
                analysis.scan_b.get().map(|b| self.build_scan_dots(&b, world_from_sensor, theme.scan_b, 5.0)),
            );
            drawings.push(self.build_scan_dots(&scan, world_from_sensor, SCAN_COLOUR, 2.0));
        }
        if let Some(endpoint_m) = analysis.hovered_beam.get().and_then(|beam| scan.beam_point_m(beam)) {
            drawings.push(Drawing {
                stroke: Stroke::LinesOnTop,
                ..dots(Arc::new(vec![glam::Vec3::ZERO, endpoint_m]), 0.0)
            });
        }
        drawings.extend(analysis.hovered_points_m.get().map(|points_m| Drawing {
            world_from_local: to_affine(&world_from_sensor),
            ..dots(points_m, view.point_size_px as f32 + 4.0)
        }));
    }

    fn build_scan_dots(
        &self,
        scan: &Scan,
        world_from_sensor: Transform<World, Sensor>,
        colour: Colour,
        extra_px: f32,
    ) -> Drawing {
        let stroke = Stroke::Dots { size_px: self.view.point_size_px.max(2.5) as f32 + extra_px };
        let world_from_local = to_affine(&(world_from_sensor * scan.sensor_from_scan));
        Drawing { vertices_m: Arc::new(scan.project().points_m), world_from_local, colour, stroke }
    }

    fn is_selected(&self, id: &String) -> bool {
        self.app.selected_id.read().as_ref() == Some(id)
    }
}
