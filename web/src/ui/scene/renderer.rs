//! All WebGL calls.
//!
//! three-d draws only triangles, and a quad for each point is 40 times slower than
//! `GL_POINTS`, so this module issues its own draw calls with three-d's programs.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use glam::{DMat4, DVec2, UVec2, Vec2, Vec3, Vec4};
use three_d::context::{self, HasContext};
use three_d::{
    Blend, ClearState, Context, CoreError, DepthTest, ElementBuffer, Program, RenderStates, RenderTarget,
    VertexBuffer, Viewport, WriteMask,
};
use wasm_bindgen::JsCast;
use web_sys::{HtmlCanvasElement, WebGl2RenderingContext, WebglDebugRendererInfo};

use crate::model::scene::colour::{ColourMapping, STOP_COUNT, ValueSource};
use crate::model::scene::drawing::{Drawing, Stroke};
use crate::model::scene::occlusion_culling::{OcclusionCuller, PixelGrid};
use crate::model::scene::point_batch::{Colouring, PointBatch};
use crate::model::scene::projection::Projection;

/// The settings that all points of a frame share.
pub struct Style {
    pub background: Vec3,
    pub stops: [Vec3; STOP_COUNT],
    pub size_px: f32,
    pub opacity: f32,
    pub is_round: bool,
    pub is_shaded: bool,
    /// Every `stride`-th point is drawn.
    pub stride: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Attribute {
    Positions,
    Intensity,
    Segmentation,
    Field,
    Rgb,
}

enum Buffer {
    Vectors(VertexBuffer<[f32; 3]>),
    Values(VertexBuffer<f32>),
}

struct CachedBuffer {
    /// Keeps the allocation alive, so that its address, which is the cache key, is not reused.
    _source: Arc<dyn Any>,
    buffer: Buffer,
    is_in_use: bool,
}

/// The parameters of one draw call.
struct DrawCall {
    defines: String,
    primitive: u32,
    count: usize,
    /// The vertices to draw, or `None` for all.
    indices: Option<Vec<u32>>,
    snap_to: Option<PixelGrid>,
    states: RenderStates,
    clip_from_local: DMat4,
    size_px: f32,
    opacity: f32,
    eye_and_dimming: Vec4,
    fade_by_distance: Vec2,
    colouring: Colouring,
    attributes: Vec<(usize, Attribute)>,
}

pub struct Renderer {
    context: Context,
    programs: HashMap<String, Program>,
    buffer_cache: HashMap<(usize, Attribute), CachedBuffer>,
    indices: ElementBuffer<u32>,
    /// `None` on a GPU, where culling costs more than it saves.
    culler: Option<OcclusionCuller>,
    viewport: Viewport,
    px_scale: f64,
}

impl Renderer {
    /// `None` without WebGL2.
    pub fn new(canvas: &HtmlCanvasElement) -> Option<Self> {
        // Antialiasing triples the cost of points in a software renderer, and does not improve them.
        let options = js_sys::JSON::parse(r#"{"antialias": false, "alpha": false}"#).ok()?;
        let webgl = canvas.get_context_with_context_options("webgl2", &options).ok()??.dyn_into().ok()?;
        let culler = is_software_renderer(&webgl).then(OcclusionCuller::default);
        #[expect(clippy::arc_with_non_send_sync, reason = "three-d requires an Arc")]
        let context =
            Context::from_gl_context(Arc::new(context::Context::from_webgl2_context(webgl))).ok()?;
        let viewport = Viewport::new_at_origo(1, 1);
        Some(Self {
            indices: ElementBuffer::new(&context),
            context,
            programs: HashMap::new(),
            buffer_cache: HashMap::new(),
            culler,
            viewport,
            px_scale: 1.0,
        })
    }

    /// Compiles the shader variants of the first frame.
    pub fn precompile_shaders(&mut self) -> Result<(), CoreError> {
        [
            [Some("PALETTE"), Some("SNAPPED")],
            [Some("UNIFORM_COLOUR"), None],
            [Some("UNIFORM_COLOUR"), Some("ROUND")],
        ]
        .iter()
        .try_for_each(|names| self.compile(&format_defines(names)))
    }

    fn compile(&mut self, defines: &str) -> Result<(), CoreError> {
        if !self.programs.contains_key(defines) {
            let [vertex, fragment] = [include_str!("points.vert"), include_str!("points.frag")]
                .map(|body| defines.to_owned() + body);
            self.programs
                .insert(defines.to_owned(), Program::from_source(&self.context, &vertex, &fragment)?);
        }
        Ok(())
    }

    /// Clears the canvas, and frees the buffers that the previous frame did not use.
    pub fn begin_frame(&mut self, size_px: DVec2, px_scale: f64, background: Vec3) {
        self.buffer_cache.retain(|_, upload| std::mem::take(&mut upload.is_in_use));
        self.px_scale = px_scale;
        let [width, height] = (size_px * px_scale).round().as_uvec2().to_array();
        let clear = ClearState::color_and_depth(background.x, background.y, background.z, 1.0, 1.0);
        RenderTarget::screen(&self.context, width, height).clear(clear);
    }

    pub fn set_pane(&mut self, projection: &Projection) {
        let [width, height] = (projection.size_px * self.px_scale).round().as_uvec2().to_array();
        self.viewport =
            Viewport { x: (projection.left_px * self.px_scale).round() as i32, y: 0, width, height };
        self.culler.iter_mut().for_each(OcclusionCuller::begin_pane);
    }

    pub fn draw_points(
        &mut self,
        points: &PointBatch,
        projection: &Projection,
        style: &Style,
    ) -> Result<(), CoreError> {
        let cloud = &points.cloud;
        let (colouring_define, values) = match points.colouring {
            Colouring::Palette(ColourMapping { per_value: 0.0, .. }) => ("PALETTE", None),
            Colouring::Palette(ColourMapping { values: ValueSource::Intensity, .. }) => {
                ("PALETTE", Some(Attribute::Intensity))
            }
            Colouring::Palette(_) => ("PALETTE", Some(Attribute::Field)),
            Colouring::Segments => ("SEGMENTS", Some(Attribute::Segmentation)),
            Colouring::Rgb => ("RGB", Some(Attribute::Rgb)),
            Colouring::Uniform(_) => ("UNIFORM_COLOUR", None),
        };
        let attributes = [Attribute::Positions].into_iter().chain(values).map(|attribute| {
            self.upload(cloud, attribute, |context| match attribute {
                Attribute::Positions => create_position_buffer(context, &cloud.points_m),
                _ => Buffer::Values(VertexBuffer::new_with_data(context, &points.read_values())),
            })
        });
        let attributes = attributes.collect();
        let eye_m = points.world_from_local.inverse().transform_point3(projection.eye_m).as_vec3();
        // The fade starts just in front of the camera's target, and reaches its maximum at twice the target's
        // distance.
        let fade_by_distance =
            if style.is_shaded { Vec2::new(0.5 / projection.distance_m as f32, -0.42) } else { Vec2::ZERO };
        let clip_from_local = projection.clip_from_world * points.world_from_local;
        let pane_px = UVec2::new(self.viewport.width, self.viewport.height);
        let grid = PixelGrid::new(pane_px, style.size_px * self.px_scale as f32);
        let indices = match &mut self.culler {
            // Translucent points do not occlude.
            Some(culler) if style.opacity == 1.0 => {
                Some(culler.find_visible(&cloud.points_m, style.stride, clip_from_local.as_mat4(), grid))
            }
            _ => (style.stride > 1).then(|| (0..cloud.len() as u32).step_by(style.stride).collect()),
        };
        let call = DrawCall {
            defines: format_defines(&[
                Some(colouring_define),
                Some("SNAPPED"),
                values.map(|_| "VALUES"),
                style.is_round.then_some("ROUND"),
            ]),
            primitive: context::POINTS,
            count: indices.as_ref().map_or(cloud.len(), Vec::len),
            indices,
            snap_to: Some(grid),
            states: build_render_states(DepthTest::LessOrEqual, style.opacity),
            clip_from_local,
            size_px: style.size_px,
            opacity: style.opacity,
            eye_and_dimming: eye_m.extend(points.dimming),
            fade_by_distance,
            colouring: points.colouring,
            attributes,
        };
        self.submit(&call, style)
    }

    pub fn draw(
        &mut self,
        drawing: &Drawing,
        projection: &Projection,
        style: &Style,
    ) -> Result<(), CoreError> {
        let (primitive, size_px, depth_test) = match drawing.stroke {
            Stroke::Lines => (context::LINES, 1.0, DepthTest::LessOrEqual),
            Stroke::LinesOnTop => (context::LINES, 1.0, DepthTest::Always),
            Stroke::Dots { size_px } => (context::POINTS, size_px, DepthTest::Always),
        };
        let (vertices_m, colour) = (&drawing.vertices_m, Vec4::from(drawing.colour));
        let call = DrawCall {
            defines: format_defines(&[
                Some("UNIFORM_COLOUR"),
                (primitive == context::POINTS).then_some("ROUND"),
            ]),
            primitive,
            count: vertices_m.len(),
            indices: None,
            snap_to: None,
            states: RenderStates {
                write_mask: WriteMask::COLOR,
                ..build_render_states(depth_test, colour.w)
            },
            clip_from_local: projection.clip_from_world * DMat4::from(drawing.world_from_local),
            size_px,
            opacity: colour.w,
            eye_and_dimming: Vec4::ZERO,
            fade_by_distance: Vec2::ZERO,
            colouring: Colouring::Uniform(colour.truncate()),
            attributes: vec![self.upload(vertices_m, Attribute::Positions, |context| {
                create_position_buffer(context, vertices_m)
            })],
        };
        self.submit(&call, style)
    }

    fn upload<T: 'static>(
        &mut self,
        source: &Arc<T>,
        attribute: Attribute,
        create_buffer: impl FnOnce(&Context) -> Buffer,
    ) -> (usize, Attribute) {
        let key = (Arc::as_ptr(source).addr(), attribute);
        let upload = || CachedBuffer {
            _source: Arc::clone(source) as _,
            buffer: create_buffer(&self.context),
            is_in_use: true,
        };
        self.buffer_cache.entry(key).or_insert_with(upload).is_in_use = true;
        key
    }

    fn submit(&mut self, call: &DrawCall, style: &Style) -> Result<(), CoreError> {
        if call.count == 0 {
            return Ok(());
        }
        self.compile(&call.defines)?;
        let program = &self.programs[&call.defines];
        self.set_uniforms(program, call, style);
        for key in &call.attributes {
            match &self.buffer_cache[key].buffer {
                Buffer::Vectors(buffer) => program.use_vertex_attribute("position", buffer),
                Buffer::Values(buffer) => program.use_vertex_attribute("value", buffer),
            }
        }

        let (context, count) = (&self.context, call.count as i32);
        #[expect(unsafe_code, reason = "three-d has no safe call for points and lines")]
        // SAFETY: the program and its buffers are bound, and WebGL checks every index against them itself.
        let draw = || unsafe {
            match call.indices {
                None => context.draw_arrays(call.primitive, 0, count),
                Some(_) => context.draw_elements(call.primitive, count, context::UNSIGNED_INT, 0),
            }
        };
        if let Some(indices) = &call.indices {
            self.indices.fill(indices);
            program.draw_elements_with(call.states, self.viewport, &self.indices, draw);
        } else {
            program.draw_with(call.states, self.viewport, draw);
        }
        Ok(())
    }

    fn set_uniforms(&self, program: &Program, call: &DrawCall, style: &Style) {
        let vec3 = |vector: Vec3| three_d::Vec3::from(vector.to_array());
        let vec4 = |vector: Vec4| three_d::Vec4::from(vector.to_array());
        program.use_uniform(
            "clip_from_local",
            three_d::Mat4::from(call.clip_from_local.as_mat4().to_cols_array_2d()),
        );
        program.use_uniform("size", call.size_px * self.px_scale as f32);
        program.use_uniform("opacity", call.opacity);
        program.use_uniform("background", vec3(style.background));
        program.use_uniform("eye_and_dimming", vec4(call.eye_and_dimming));
        program.use_uniform("fade_by_distance", three_d::Vec2::from(call.fade_by_distance.to_array()));
        if let Some(grid) = call.snap_to {
            program.use_uniform("grid", vec3((grid.pane_px.as_vec2() / 2.0).extend(grid.shift_px)));
        }
        match call.colouring {
            Colouring::Palette(mapping) => {
                program.use_uniform(
                    "position_weights",
                    vec4(mapping.per_position.extend(mapping.constant).as_vec4()),
                );
                program.use_uniform(
                    "range_and_value_weights",
                    three_d::vec2(mapping.per_range as f32, mapping.per_value as f32),
                );
                program.use_uniform_array("stops", &style.stops.map(vec3));
            }
            Colouring::Uniform(colour) => program.use_uniform("uniform_colour", vec3(colour)),
            Colouring::Segments | Colouring::Rgb => {}
        }
    }
}

/// Whether WebGL renders on the CPU, as in most virtual machines and remote desktops.
fn is_software_renderer(webgl: &WebGl2RenderingContext) -> bool {
    let name =
        webgl.get_extension("WEBGL_debug_renderer_info").ok().flatten().and_then(|_| {
            webgl.get_parameter(WebglDebugRendererInfo::UNMASKED_RENDERER_WEBGL).ok()?.as_string()
        });
    name.is_some_and(|name| {
        ["SwiftShader", "llvmpipe", "Basic Render"].iter().any(|marker| name.contains(marker))
    })
}

fn create_position_buffer(context: &Context, points_m: &[Vec3]) -> Buffer {
    Buffer::Vectors(VertexBuffer::new_with_data(context, bytemuck::cast_slice(points_m)))
}

fn format_defines(names: &[Option<&str>]) -> String {
    names
        .iter()
        .flatten()
        .fold(format!("#define STOPS {STOP_COUNT}\n"), |text, name| text + "#define " + name + "\n")
}

/// Translucent points do not write depth, because those drawn first would occlude the rest.
fn build_render_states(depth_test: DepthTest, opacity: f32) -> RenderStates {
    let (blend, write_mask) = if opacity < 1.0 {
        (Blend::TRANSPARENCY, WriteMask::COLOR)
    } else {
        (Blend::Disabled, WriteMask::COLOR_AND_DEPTH)
    };
    RenderStates { depth_test, blend, write_mask, ..RenderStates::default() }
}
