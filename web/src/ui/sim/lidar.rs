//! Edits the selected lidar at run time, with presets and a field for every key of settings.json.

use gloo_net::http::Method;
use leptos::prelude::*;
use leptos::task::spawn_local;
use lidarscope_core::api::MergePatch;
use lidarscope_core::api::simulator::LidarEntry;
use serde_json::Value;

use super::context::Simulator;
use crate::model::json::{build_patch, to_json_number};
use crate::ui::api::encode_path_segment;
use crate::ui::app::set_temporarily;
use crate::ui::widgets::{Checkbox, Collapsible, NumberField, ToggleButton, bind};

/// A row of presets. Each has a label and a value for each of `keys`.
struct PresetGroup {
    title: &'static str,
    keys: &'static [&'static str],
    presets: &'static [(&'static str, &'static [i32])],
}

const CHANNELS: PresetGroup = PresetGroup {
    title: "Channels",
    keys: &["NumberOfChannels"],
    presets: &[("1", &[1]), ("16", &[16]), ("32", &[32]), ("64", &[64])],
};
const POINTS: PresetGroup = PresetGroup {
    title: "Points/s",
    keys: &["PointsPerSecond"],
    presets: &[("10k", &[10_000]), ("100k", &[100_000]), ("640k", &[640_000]), ("1M", &[1_000_000])],
};
/// Cosys ignores PointsPerSecond.
const COLUMNS: PresetGroup = PresetGroup {
    title: "Columns",
    keys: &["MeasurementsPerCycle"],
    presets: &[("128", &[128]), ("512", &[512]), ("2048", &[2048])],
};
const VERTICAL: PresetGroup = PresetGroup {
    title: "Vertical",
    keys: &["VerticalFOVUpper", "VerticalFOVLower"],
    presets: &[("0°", &[0, 0]), ("40°", &[20, -20])],
};
const HORIZONTAL: PresetGroup = PresetGroup {
    title: "Horizontal",
    keys: &["HorizontalFOVStart", "HorizontalFOVEnd"],
    presets: &[("180°", &[-90, 90]), ("360°", &[-180, 180])],
};

const NUMBER_KEYS: [&str; 13] = [
    "NumberOfChannels",
    "Range",
    "HorizontalFOVStart",
    "HorizontalFOVEnd",
    "VerticalFOVUpper",
    "VerticalFOVLower",
    "X",
    "Roll",
    "Y",
    "Pitch",
    "Z",
    "Yaw",
    "RotationsPerSecond",
];

/// Returns the `SensorInfo::name` of the lidar called `name` on `vehicle`.
fn format_sensor_name(vehicle: &str, name: &str) -> String {
    format!("{vehicle}.{name}")
}

fn build_lidar_path(vehicle: &str, name: &str) -> String {
    format!("/vehicles/{}/lidars/{}", encode_path_segment(vehicle), encode_path_segment(name))
}

#[derive(Clone, Copy)]
struct Editor {
    simulator: Simulator,
    lidar: Memo<Option<LidarEntry>>,
}

impl Editor {
    fn get_value(self, key: &str) -> Value {
        self.lidar.read().as_ref().and_then(|lidar| lidar.keys.get(key).cloned()).unwrap_or_default()
    }

    fn set_keys(self, keys: MergePatch) {
        if let Some(lidar) = self.lidar.get_untracked() {
            self.simulator.spawn_request(
                Method::PATCH,
                build_lidar_path(&lidar.vehicle, &lidar.name),
                Some(keys.into()),
            );
        }
    }

    fn render_presets(self, PresetGroup { title, keys, presets }: PresetGroup) -> impl IntoView {
        let button = move |&(label, values): &(&'static str, &'static [i32])| {
            let pairs = move || keys.iter().zip(values);
            let is_on =
                move || pairs().all(|(key, &value)| self.get_value(key).as_f64() == Some(value.into()));
            let select = move |_| {
                self.set_keys(pairs().map(|(&key, &value)| (key.to_owned(), value.into())).collect())
            };
            view! { <ToggleButton label title on=bind(is_on, select) /> }
        };
        view! {
            <div class="sim-choices" role="group" aria-label=title>
                <span class="note">{title}</span>
                {presets.iter().map(button).collect_view()}
            </div>
        }
    }

    fn render_number_field(self, key: &'static str) -> impl IntoView {
        let value = bind(
            move || self.get_value(key).as_f64(),
            move |number: Option<f64>| self.set_keys(build_patch(key, number.map_or_default(to_json_number))),
        );
        view! { <NumberField label=key placeholder="default" value /> }
    }

    /// Copies the lidar and shows the copy in a second pane. The original stays selected for editing.
    fn copy_lidar(self) {
        let (Some(lidar), Self { simulator, .. }) = (self.lidar.get_untracked(), self) else { return };
        spawn_local(async move {
            let (app, path) = (simulator.app, build_lidar_path(&lidar.vehicle, &lidar.name) + "/copy");
            simulator.apply_response(simulator.send_request(Method::POST, &path, None).await);
            if let Some(copy) = simulator.status.read_untracked().lidars.iter().find(|lidar| lidar.is_copy) {
                let ids =
                    (app.selected_id.get_untracked(), Some(format_sensor_name(&copy.vehicle, &copy.name)));
                app.view.update(|view| (view.selected_lidar, view.second_pane_lidar) = ids);
            }
        });
    }
}

async fn copy_settings(simulator: Simulator) -> Option<()> {
    let text = format!("{:#}\n", simulator.send_request(Method::GET, "/settings.json", None).await?);
    simulator.app.copy_text(&text).await.then_some(())
}

#[component]
pub fn LidarSection() -> impl IntoView {
    let simulator: Simulator = expect_context();
    let lidars = simulator.create_memo(|status| status.lidars.clone());
    let selected = Memo::new(move |_| simulator.app.get_simulated_lidar().map(|lidar| lidar.name));
    let lidar = Memo::new(move |_| {
        lidars
            .read()
            .iter()
            .find(|lidar| Some(format_sensor_name(&lidar.vehicle, &lidar.name)) == selected.get())
            .cloned()
    });
    let editor = Editor { simulator, lidar };
    let is_cosys = simulator.create_memo(|status| status.dialect == "cosys");
    let copied = RwSignal::new(None);
    let copy = move |_| {
        spawn_local(async move {
            copy_settings(simulator).await.into_iter().for_each(|()| set_temporarily(copied, ()))
        })
    };
    let bind_flag = move |key: &'static str, on: Value, off: Value, default: bool| {
        let is_on = on.clone();
        bind(
            move || {
                Some(editor.get_value(key))
                    .filter(|value| !value.is_null())
                    .map_or(default, |value| value == is_on)
            },
            move |is_on| editor.set_keys(build_patch(key, if is_on { &on } else { &off }.clone())),
        )
    };
    let noise = move || {
        let set = move |noise_m: Option<f64>| {
            let mut extension = editor.get_value("Lidarscope");
            extension["RangeNoise"] = noise_m.unwrap_or(0.0).into();
            editor.set_keys(build_patch("Lidarscope", extension));
        };
        bind(move || editor.get_value("Lidarscope")["RangeNoise"].as_f64(), set)
    };
    let fallback = || view! { <p class="note">"The selected lidar comes from a file. Select a vehicle's lidar to change it here."</p> };

    view! {
        <h2>"Change the lidar"</h2>
        <Show when=move || lidar.read().is_some() fallback>
            {editor.render_presets(CHANNELS)}
            {move || editor.render_presets(if is_cosys.get() { COLUMNS } else { POINTS })}
            {editor.render_presets(VERTICAL)}
            {editor.render_presets(HORIZONTAL)}
            <div class="row">
                <button title="Keep a copy of this lidar in a second pane, to compare changes with" disabled=move || lidar.read().as_ref().is_some_and(|lidar| lidar.is_copy) on:click=move |_| editor.copy_lidar()>
                    "Side by side"
                </button>
                <Show when=move || lidars.read().iter().any(|lidar| lidar.is_copy)>
                    <button on:click=move |_| simulator.spawn_request(Method::DELETE, "/lidar-copy".to_owned(), None)>"Remove the copy"</button>
                </Show>
                <button on:click=copy>{move || if copied.get().is_some() { "Copied" } else { "Copy settings.json" }}</button>
                <a class="button" href="api/sim/settings.json" download>"Download"</a>
            </div>
            <Collapsible title="Every setting">
                <div class="fields">
                    {NUMBER_KEYS.map(|key| editor.render_number_field(key))}
                    {move || if is_cosys.get() { vec!["MeasurementsPerCycle", "UpdateFrequency"] } else { vec!["PointsPerSecond"] }
                        .into_iter().map(|key| editor.render_number_field(key)).collect_view()}
                    <NumberField label="Range noise, m" placeholder="0" value=noise() />
                </div>
                <div class="row spread">
                    {move || if is_cosys.get() {
                        view! { <Checkbox label="LimitPoints" on=bind_flag("LimitPoints", true.into(), false.into(), true) /> }
                    } else {
                        view! { <Checkbox label="SensorLocalFrame" on=bind_flag("DataFrame", "SensorLocalFrame".into(), "VehicleInertialFrame".into(), false) /> }
                    }}
                    <button disabled=move || lidars.read().len() < 2 on:click=move |_| editor.set_keys(build_patch("Enabled", false.into()))>"Remove this lidar"</button>
                </div>
            </Collapsible>
        </Show>
    }
}
