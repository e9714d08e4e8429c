//! The View tab: point style and reference geometry.

use leptos::prelude::*;
use leptos::slice;

use crate::model::store::MAX_BUDGET_MILLION_POINTS;
use crate::model::view::{Camera, View};
use crate::ui::app::use_app;
use crate::ui::scene::context::use_scene;
use crate::ui::widgets::{Checkbox, EnumSelect, NumberField, Select, Slider, bind};

const DECAY_STOPS_S: [f64; 15] =
    [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 10.0, 15.0, 20.0, 30.0, 45.0, 60.0, 120.0, 300.0, 600.0];

#[component]
pub fn Panel() -> impl IntoView {
    let (app, scene) = (use_app(), use_scene());
    let view = app.view;
    let options = Memo::new(move |_| {
        let options =
            app.lidar_ids.get().into_iter().filter(|id| app.selected_id.read().as_ref() != Some(id));
        ["Nothing".to_owned()].into_iter().chain(options).collect::<Vec<_>>()
    });
    let second_pane = bind(
        move || {
            options
                .read()
                .iter()
                .skip(1)
                .position(|id| view.read().second_pane_lidar.as_ref() == Some(id))
                .map_or(0, |index| index + 1)
        },
        move |index| view.write().second_pane_lidar = options.get().get(index).filter(|_| index > 0).cloned(),
    );
    let reset = move |_| {
        view.update(|view| {
            *view = View {
                tab: view.tab,
                theme: view.theme,
                selected_lidar: view.selected_lidar.take(),
                ..View::default()
            }
        });
        app.camera.set(Camera::default());
    };
    view! {
        <h2>"Colour"</h2>
        <div class="fields">
            <EnumSelect label="Palette" value=slice!(view.palette) />
            <EnumSelect label="Axes of" value=slice!(view.colour_axes) />
            <NumberField label="Low end" placeholder="automatic" value=slice!(view.colour_min) />
            <NumberField label="High end" placeholder="automatic" value=slice!(view.colour_max) />
        </div>

        <h2>"Points"</h2>
        <Slider label="Size" unit=" px" limits=[1.0, 12.0] step=0.5 value=slice!(view.point_size_px) />
        <Slider label="Opacity" unit="" limits=[0.05, 1.0] step=0.05 value=slice!(view.opacity) />
        <Slider label="Decay" unit=" s" limits=[0.0, (DECAY_STOPS_S.len() - 1) as f64] step=1.0 stops=&DECAY_STOPS_S value=slice!(view.decay_s) />
        <Show when=move || { view.read().decay_s > 0.0 }>
            <Slider label="Keep at most" unit=" M" limits=[0.5, MAX_BUDGET_MILLION_POINTS] step=0.5 value=slice!(view.budget_million_points) />
            <p class="note">"Points accumulate in the world frame as a map. A million use about 16 MB in the page and 12 MB on the GPU."</p>
        </Show>
        <div class="fields">
            <EnumSelect label="Shape" value=slice!(view.point_shape) />
            <Select label="Side by side with" options=options.into() selected=second_pane />
        </div>

        <h2>"Show"</h2>
        <div class="fields">
            <Checkbox label="Depth shading" on=slice!(view.depth_shading) />
            <Checkbox label="Grid" on=slice!(view.show_grid) />
            <Checkbox label="Sensor axes" on=slice!(view.show_axes) />
            <Checkbox label="Range rings" on=slice!(view.show_rings) />
            <Checkbox label="Trail" on=slice!(view.show_trail) />
            <Checkbox label="Field of view" on=slice!(view.show_field_of_view) />
            <Checkbox label="Rays" on=slice!(view.show_rays) />
        </div>
        <div class="row">
            <button on:click=move |_| scene.save_png()>"Save PNG"</button>
            <button on:click=reset>"Reset view"</button>
        </div>
        <p class="note">"The page's URL stores these settings, so a link reproduces the view."</p>
    }
}
