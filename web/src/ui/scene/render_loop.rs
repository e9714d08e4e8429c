//! Owns the canvas: its size, its WebGL context and the scheduling of frames.

use std::time::Duration;

use glam::DVec2;
use leptos::prelude::*;
use three_d::CoreError;
use web_sys::{Event, HtmlCanvasElement, ResizeObserver};

use super::context::{FrameSummary, GraphicsState, Scene};
use super::draw_list::DrawListBuilder;
use super::renderer::{Renderer, Style};
use crate::model::lidar_view::LidarView;
use crate::model::scene::colour::{AutoBounds, ColourMapping, ThemeColours, build_stops};
use crate::model::scene::colour_choice::ColourChoice;
use crate::model::scene::frame_budget::{CAMERA_IDLE_MS, FrameBudget};
use crate::model::scene::guides;
use crate::model::scene::pane::{Pane, build_panes, get_world_point_m, subsample_points};
use crate::model::scene::picking::build_markers;
use crate::model::scene::point_batch::Colouring;
use crate::model::store::SceneSnapshot;
use crate::model::view::{Camera, CameraMode, ColourAxes, ColourBy, PointShape, View};
use crate::ui::app::App;
use crate::ui::browser::{describe_js_error, save_url, to_js_function};
use crate::ui::scan_analysis::ScanAnalysis;

/// The attribute, the axes and the map generations that automatic colour bounds apply to.
type BoundsKey = (ColourChoice, ColourAxes, Vec<[u32; 2]>);

pub struct RenderLoop {
    app: App,
    analysis: ScanAnalysis,
    scene: Scene,
    handle: RenderLoopHandle,
    canvas: HtmlCanvasElement,
    renderer: Option<Renderer>,
    frame_budget: FrameBudget,
    bounds: (AutoBounds, Option<BoundsKey>),
    has_new_points: bool,
    is_dirty: bool,
    is_scheduled: bool,
    /// The start time and point count of the last frame, until the next animation frame measures its duration.
    unmeasured_frame: Option<(f64, usize)>,
}

fn get_time_ms() -> f64 {
    window().performance().map_or(0.0, |performance| performance.now())
}

/// Gives callbacks and effects access to the render loop.
#[derive(Clone, Copy)]
struct RenderLoopHandle(StoredValue<Option<RenderLoop>, LocalStorage>);

impl RenderLoopHandle {
    fn update(self, action: impl FnOnce(&mut RenderLoop)) {
        self.0.write_value().as_mut().map(action);
    }
}

impl RenderLoop {
    pub fn mount(canvas: HtmlCanvasElement, app: App, analysis: ScanAnalysis, scene: Scene) {
        let handle = RenderLoopHandle(StoredValue::new_local(None));
        let mut render_loop = Self {
            app,
            analysis,
            scene,
            handle,
            canvas: canvas.clone(),
            renderer: None,
            frame_budget: FrameBudget::default(),
            bounds: Default::default(),
            has_new_points: true,
            is_dirty: false,
            is_scheduled: false,
            unmeasured_frame: None,
        };
        render_loop.acquire_context();
        handle.0.set_value(Some(render_loop));
        watch_canvas(&canvas, scene, handle);
        watch_signals(app, analysis, scene, handle);
    }

    fn acquire_context(&mut self) {
        self.renderer = Renderer::new(&self.canvas)
            .and_then(|mut renderer| renderer.precompile_shaders().ok().map(|()| renderer));
        self.scene.graphics.set(if self.renderer.is_some() {
            GraphicsState::Ready
        } else {
            GraphicsState::Unavailable
        });
        self.request_redraw();
    }

    fn request_redraw(&mut self) {
        self.is_dirty = true;
        self.schedule_frame();
    }

    fn schedule_frame(&mut self) {
        if !std::mem::replace(&mut self.is_scheduled, true) {
            let handle = self.handle;
            request_animation_frame(move || handle.update(Self::on_frame));
        }
    }

    fn on_frame(&mut self) {
        self.is_scheduled = false;
        if let Some((start_ms, points)) = self.unmeasured_frame.take() {
            self.frame_budget.record_frame(points, get_time_ms() - start_ms);
        }
        if std::mem::take(&mut self.is_dirty) {
            self.draw_or_report();
            self.schedule_frame();
        }
    }

    /// Renders again first, because the browser discards the drawing buffer after compositing.
    fn save_png(&mut self) {
        self.frame_budget = FrameBudget::default();
        self.draw_or_report();
        if let Err(error) = self.canvas.to_data_url().and_then(|url| save_url("lidarscope.png", &url)) {
            self.app.show_toast(format!("PNG export failed: {}", describe_js_error(error)));
        }
    }

    fn draw_or_report(&mut self) {
        if let Err(error) = untrack(|| self.draw()) {
            self.app.show_toast(format!("Rendering failed: {error}"));
        }
    }

    fn draw(&mut self) -> Result<(), CoreError> {
        let (app, start_ms, (size_px, px_scale)) = (self.app, get_time_ms(), self.resize_canvas());
        let (mut view, store, theme) =
            (app.view.get(), app.store.read_value(), ThemeColours::new(app.is_dark.get()));
        view.hidden_lidars.extend(app.unrelated_ids.get());
        let snapshot = store.displayed();
        let (camera, panes) = self.layout_panes(snapshot, &view, size_px);
        let bounds = self.update_bounds(&panes, snapshot, &view);
        let builder = DrawListBuilder {
            app,
            analysis: self.analysis,
            snapshot,
            view: &view,
            mode: camera.mode,
            theme: &theme,
            bounds,
        };
        let points: Vec<_> = panes.iter().map(|pane| builder.build_point_batches(pane)).collect();
        let all_points = || points.iter().flatten().filter(|points| !points.cloud.is_empty());
        let point_count = all_points().map(|points| points.cloud.len()).sum();
        let style = Style {
            background: theme.background,
            stops: build_stops(view.palette, app.is_dark.get()),
            size_px: view.point_size_px.clamp(1.0, 32.0) as f32,
            opacity: view.opacity.clamp(0.01, 1.0) as f32,
            is_round: view.point_shape == PointShape::Round,
            is_shaded: view.depth_shading && !view.is_overlay && camera.mode != CameraMode::Top,
            stride: self.frame_budget.compute_stride(point_count, start_ms),
        };

        if let Some(renderer) = &mut self.renderer {
            renderer.begin_frame(size_px, px_scale, theme.background);
            for (pane, points) in panes.iter().zip(&points) {
                let projection = &pane.projection;
                renderer.set_pane(projection);
                view.show_grid
                    .then(|| renderer.draw(&guides::build_grid(projection, &theme), projection, &style))
                    .transpose()?;
                self.scene
                    .layers
                    .read()
                    .values()
                    .flatten()
                    .try_for_each(|layer| renderer.draw(layer, projection, &style))?;
                points.iter().try_for_each(|points| renderer.draw_points(points, projection, &style))?;
                let markers = build_markers(&self.scene.picked.read(), &theme);
                builder
                    .build_drawings(pane)
                    .iter()
                    .chain(&markers)
                    .try_for_each(|drawing| renderer.draw(drawing, projection, &style))?;
            }
        }

        self.unmeasured_frame = Some((start_ms, point_count / style.stride));
        self.frame_budget.record_sequence(app.read_stats(|stats| stats.header.sequence), start_ms);
        let needs_attribute = !view.is_overlay
            && matches!(
                view.colour_by,
                ColourBy::Intensity | ColourBy::Segmentation | ColourBy::Rgb | ColourBy::Field
            );
        let frame_summary = FrameSummary {
            bounds: all_points()
                .any(|points| matches!(points.colouring, Colouring::Palette(_)))
                .then_some(bounds),
            grid_step_m: guides::get_grid_step_m(&panes[0].projection),
            ring_step_m: guides::get_ring_step_m(&panes[0].projection),
            point_count,
            stride: style.stride,
            lacks_attribute: needs_attribute
                && all_points().any(|points| matches!(points.colouring, Colouring::Uniform(_))),
        };
        self.scene
            .frame_summary
            .maybe_update(|previous| std::mem::replace(previous, frame_summary.clone()) != frame_summary);
        self.scene.panes.set(panes);
        Ok(())
    }

    /// Resizes the canvas to device pixels. Returns its size in CSS pixels and the device pixel ratio.
    fn resize_canvas(&self) -> (DVec2, f64) {
        let size_px =
            DVec2::new(self.canvas.client_width().into(), self.canvas.client_height().into()).max(DVec2::ONE);
        let px_scale = window().device_pixel_ratio();
        let [width, height] = (size_px * px_scale).round().as_uvec2().to_array();
        if [width, height] != [self.canvas.width(), self.canvas.height()] {
            self.canvas.set_width(width);
            self.canvas.set_height(height);
        }
        (size_px, px_scale)
    }

    /// Returns the camera and the panes. Fits the camera first if it has no distance and there are points.
    fn layout_panes(&self, snapshot: &SceneSnapshot, view: &View, size_px: DVec2) -> (Camera, Vec<Pane>) {
        let (mut camera, lidar_ids, selected_id) =
            (self.app.camera.get(), self.app.lidar_ids.get(), self.app.selected_id.get());
        let build =
            |camera: &Camera| build_panes(&lidar_ids, selected_id.clone(), snapshot, view, camera, size_px);
        if camera.distance_m.is_none() {
            let panes = build(&camera);
            let points_m =
                subsample_points(&panes, snapshot, |_, slice, index| Some(get_world_point_m(slice, index)));
            let aspect = panes[0].projection.size_px.x / size_px.y;
            if camera.fit(&points_m, panes[0].world_from_sensor.translation_m, aspect).is_some() {
                self.app.camera.set(camera);
            }
        }
        (camera, build(&camera))
    }

    fn update_bounds(&mut self, panes: &[Pane], snapshot: &SceneSnapshot, view: &View) -> [f64; 2] {
        let (auto_bounds, previous_key) = &mut self.bounds;
        let key = (
            ColourChoice::from_view(view),
            view.colour_axes,
            snapshot.lidars.values().map(LidarView::get_generation).collect(),
        );
        if previous_key.replace(key.clone()) != Some(key) {
            *auto_bounds = AutoBounds::default();
        }
        if std::mem::take(&mut self.has_new_points) || auto_bounds.bounds.is_none() {
            auto_bounds.observe(subsample_points(panes, snapshot, |lidar, slice, index| {
                let (mapping, cloud) =
                    (ColourMapping::new(view, slice, &lidar.frame().revolution.newest)?, &slice.cloud);
                Some(mapping.evaluate(cloud.points_m[index], mapping.values.read_value(cloud, index)))
            }));
        }
        let [low, high] = auto_bounds.bounds.unwrap_or([0.0, 1.0]);
        [view.colour_min.unwrap_or(low), view.colour_max.unwrap_or(high)]
    }
}

fn watch_canvas(canvas: &HtmlCanvasElement, scene: Scene, handle: RenderLoopHandle) {
    let on_resize = to_js_function(move |_: js_sys::Array| handle.update(RenderLoop::request_redraw));
    ResizeObserver::new(&on_resize).iter().for_each(|observer| observer.observe(canvas));
    let on_lost = to_js_function(move |event: Event| {
        // Without this, the browser does not restore the context.
        event.prevent_default();
        handle.update(|render_loop| render_loop.renderer = None);
        scene.graphics.set(GraphicsState::Lost);
    });
    let on_restored = to_js_function(move |_: Event| handle.update(RenderLoop::acquire_context));
    for (name, listener) in [("webglcontextlost", on_lost), ("webglcontextrestored", on_restored)] {
        canvas
            .add_event_listener_with_callback(name, &listener)
            .expect("addEventListener failed on the canvas");
    }
}

fn watch_signals(app: App, analysis: ScanAnalysis, scene: Scene, handle: RenderLoopHandle) {
    Effect::watch(
        move || scene.png_requested.track(),
        move |_, _, _| handle.update(RenderLoop::save_png),
        false,
    );
    Effect::new(move || {
        app.snapshot_changed.track();
        handle.update(|render_loop| render_loop.has_new_points = true);
    });
    Effect::new(move || {
        app.view.with(|view| app.store.write_value().evict_slices(view, None));
    });
    Effect::new(move || {
        app.snapshot_changed.track();
        app.view.track();
        scene.picked.track();
        // A paused view is not redrawn when a layer changes.
        if app.pause.read().is_none() {
            scene.layers.track();
        }
        // A memo notifies only after it has been read.
        drop((
            app.is_dark.get(),
            app.lidar_ids.get(),
            app.unrelated_ids.get(),
            analysis.scan.get(),
            analysis.layout.get(),
            analysis.hovered_beam.get(),
        ));
        handle.update(RenderLoop::request_redraw);
    });

    let idle_timer = StoredValue::new(None::<TimeoutHandle>);
    Effect::new(move |previous: Option<Camera>| {
        handle.update(|render_loop| {
            // The initial fit does not count as camera movement.
            if previous.is_some_and(|previous| previous.distance_m.is_some()) {
                render_loop.frame_budget.record_camera_move(get_time_ms());
            }
            render_loop.request_redraw();
        });
        let redraw_all_points = move || {
            if scene.frame_summary.read_untracked().stride > 1 {
                handle.update(RenderLoop::request_redraw);
            }
        };
        let timer =
            set_timeout_with_handle(redraw_all_points, Duration::from_secs_f64(CAMERA_IDLE_MS / 1e3 + 0.02))
                .ok();
        std::mem::replace(&mut *idle_timer.write_value(), timer).inspect(TimeoutHandle::clear);
        app.camera.get()
    });
    Effect::new(move || {
        app.now_unix_ms.track();
        let is_paused = app.pause.read().is_some();
        handle.update(|render_loop| {
            scene.fps.set(if is_paused { 0.0 } else { render_loop.frame_budget.compute_fps(get_time_ms()) })
        });
    });
}
