//! The Files tab.

use gloo_net::http::Method;
use leptos::prelude::*;
use lidarscope_core::api::files::RecordingStatus;

use super::context::{Files, describe_recording, describe_recording_error};
use crate::ui::api::{build_sensor_path, encode_path_segment};
use crate::ui::scan_analysis::use_scan_analysis;
use crate::ui::widgets::{Checkbox, Warnings};

const CLOUD_FORMATS: [&str; 5] = ["pcd", "ply", "las", "csv", "npy"];

#[component]
pub fn Panel() -> impl IntoView {
    view! { <OpenSection /> <RecordSection /> <ExportSection /> }
}

#[component]
fn OpenSection() -> impl IntoView {
    let files: Files = expect_context();
    view! {
        <h2>"Open"</h2>
        <p class="note">"Drop a file anywhere on the page: PCD, PLY, LAS, LAZ, E57, .bin, .npy, text, MCAP, a ROS 1 bag or a ROS 2 .db3."</p>
        <div class="row spread">
            <label class="button chooser">
                "Choose a file"
                <input type="file" on:change:target=move |event| {
                    event.target().files().inspect(|selected| files.open(selected));
                    // Clearing the value lets the user select the same file again, with other axes.
                    event.target().set_value("");
                } />
            </label>
            <Checkbox label="AirSim's axes (z down)" on=(files.is_frd.into(), files.is_frd.into()) />
        </div>
        <Warnings messages=Signal::derive(move || files.app.read_playback(|playback| playback.warnings.clone())) />
    }
}

#[component]
fn RecordSection() -> impl IntoView {
    let files: Files = expect_context();
    let is_active = move || files.read_recording(|recording| recording.active);
    let post =
        move |action: &str| files.app.spawn_request(Method::POST, format!("api/recording/{action}"), None);
    let ended = Memo::new(move |_| files.app.files.read().recordings.clone());
    let render_ended = |recording: RecordingStatus| {
        let href = format!("api/recording/file?name={}", encode_path_segment(&recording.file));
        view! {
            <div class="row spread">
                <p class="note name" data-testid="recording">{recording.file.clone()}<br />{describe_recording(&recording)}</p>
                <a class="button" href=href download aria-label=format!("Download recording {}", recording.file)>"Download"</a>
            </div>
            {describe_recording_error(&recording).map(|text| view! { <p class="warning">{text}</p> })}
        }
    };
    // Two buttons, so that the second click of a double click cannot start another recording.
    view! {
        <h2>"Record"</h2>
        <p class="note">"Every sample of every sensor, exact, as an MCAP file on the machine that runs lidarscope."</p>
        <div class="row">
            <button class="primary" disabled=is_active on:click=move |_| post("start")>"Start recording"</button>
            <button disabled=move || !is_active() on:click=move |_| post("stop")>"Stop recording"</button>
        </div>
        <Show when=is_active>
            <p class="note name" data-testid="recording">{move || files.read_recording(|recording| recording.file.clone())}<br />{move || files.read_recording(describe_recording)}</p>
        </Show>
        {move || ended.get().into_iter().rev().map(render_ended).collect_view()}
    }
}

#[component]
fn ExportSection() -> impl IntoView {
    let files: Files = expect_context();
    let app = files.app;
    let (in_world, analysis) = (files.exports_in_world, use_scan_analysis());
    let build_path = move |name: &str, extension: &str, parameter: Option<String>| {
        let query = Vec::from_iter(analysis.list_export_parameters().into_iter().chain(parameter)).join("&");
        format!("{name}.{extension}{}{query}", if query.is_empty() { "" } else { "?" })
    };
    let revolution = move |extension: &str| {
        build_path("cloud", extension, in_world.get().then(|| "frame=world".to_owned()))
    };
    let map = move |extension: &str| {
        let decay_s = app.view.read().decay_s;
        build_path("map", extension, (decay_s > 0.0).then(|| format!("seconds={decay_s}")))
    };
    let scan = move |extension: &str| build_path("scan", extension, None);
    let subject = move || match app.pause.get().and_then(|_| analysis.sample.get()) {
        Some(sample) => format!("Sample {} of ", sample.header.sequence),
        None => "The latest of ".to_owned(),
    };
    let is_mapping = move || files.app.files.read().mapping;
    view! {
        <h2>"Export"</h2>
        <Show when=move || analysis.sample.read().is_some() fallback=|| view! { <p class="note">"There is no frame to export."</p> }>
            <p class="note name">{subject}{move || app.selected_id.get()} ", exact."</p>
            <ExportLinks label="Revolution" extensions=&CLOUD_FORMATS path=revolution />
            <Checkbox label="Revolution in the world frame" on=(in_world.into(), in_world.into()) />
            <ExportLinks label="Scan" extensions=&["json", "csv"] path=scan />
            <Show when=is_mapping><ExportLinks label="Map" extensions=&CLOUD_FORMATS path=map /></Show>
            <div class="row">
                <button on:click=move |_| app.spawn_request(if is_mapping() { Method::DELETE } else { Method::POST }, "api/map".to_owned(), None)>
                    {move || if is_mapping() { "Discard the map" } else { "Accumulate a map" }}
                </button>
            </div>
            {move || files.app.files.read().map_voxel_size.map(|size_m| view! {
                <p class="warning" data-testid="map-thinned">
                    {format!("The map is past its limit of exact points. Its older part is thinned to voxels of {size_m} m.")}
                </p>
            })}
            <p class="note">"The map is in the world frame. With a decay time it covers that time, and starts by itself."</p>
        </Show>
    }
}

/// A download link for each of `extensions`, to `path` under the selected lidar's route.
#[component]
fn ExportLinks(
    label: &'static str,
    extensions: &'static [&'static str],
    path: impl Fn(&str) -> String + Copy + Send + Sync + 'static,
) -> impl IntoView {
    let app = expect_context::<Files>().app;
    let link = move |extension: &&'static str| {
        let (extension, text) = (*extension, extension.to_uppercase());
        let href = move || {
            format!("{}/{}", build_sensor_path(&app.selected_id.get().unwrap_or_default()), path(extension))
        };
        view! { <a class="button" href=href download aria-label=format!("{label} as {text}")>{text.clone()}</a> }
    };
    view! { <div class="row exports"><span>{label}</span>{extensions.iter().map(link).collect_view()}</div> }
}
