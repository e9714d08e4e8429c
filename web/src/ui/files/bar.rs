//! The bars below the scene: playback controls, the active recording, and progress indicators.

use std::time::Duration;

use gloo_net::http::Method;
use leptos::prelude::*;
use leptos::task::spawn_local;
use lidarscope_core::api::files::PlaybackChange;

use super::context::{Files, describe_recording, describe_recording_error};
use super::incidents::{IncidentControls, IncidentMarks, Incidents, IntervalPlot};
use crate::model::format::{format_compact, format_minutes};
use crate::ui::api::{self, to_body};
use crate::ui::app::use_app;
use crate::ui::widgets::{Select, ToggleButton, bind};

/// The slider keeps its position this long after a seek, until the next state message has it.
const SEEK_RETENTION: Duration = Duration::from_millis(200);

const SPEEDS: [f64; 8] = [0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0];

#[component]
pub fn Bar() -> impl IntoView {
    let (files, app): (Files, _) = (expect_context(), use_app());
    let upload_fraction =
        Signal::derive(move || app.files.read().upload.as_ref().map(|upload| upload.fraction));
    let gap_scan_fraction = Signal::derive(move || app.read_playback(|playback| playback.gap_scan_fraction));
    let warning = Memo::new(move |_| {
        app.read_playback(|playback| match &playback.warnings[..] {
            [first, others @ ..] if !others.is_empty() => {
                Some(format!("{first} ({} more in the Files tab)", others.len()))
            }
            warnings => warnings.first().cloned(),
        })
    });
    let is_playable = move || app.read_playback(|playback| playback.frames > 1);
    view! {
        <Show when=move || is_playable() || files.is_upload_open()>
            <section class="row files-bar" aria-label="Playback">
                <Show when=is_playable><PlaybackControls /></Show>
                <Show when=move || files.is_upload_open()>
                    <span class="note name">{move || app.read_playback(|playback| playback.name.clone())}</span>
                    <button on:click=move |_| app.spawn_request(Method::DELETE, "api/files".to_owned(), None)>"Close file"</button>
                </Show>
            </section>
        </Show>
        {move || warning.get().map(|text| view! { <p class="warning files-warning" data-testid="file-warning">{text}</p> })}
        <Show when=move || files.read_recording(|recording| recording.active)>
            <section class="row files-bar" aria-label="Recording">
                <span class="pill bad">"● Recording"</span>
                <span class="note">{move || files.read_recording(describe_recording)}</span>
                {move || files.read_recording(describe_recording_error).map(|text| view! { <strong class="problem">{text}</strong> })}
                <button class="last" on:click=move |_| app.spawn_request(Method::POST, "api/recording/stop".to_owned(), None)>"Stop"</button>
            </section>
        </Show>
        <Progress label=Signal::derive(move || app.files.get().upload.map_or_default(|upload| upload.label)) fraction=upload_fraction />
        <Progress label=Signal::stored("Scanning the recording for incidents".to_owned()) fraction=gap_scan_fraction />
        <Show when=move || files.is_dragged_over.get()>
            <p class="drop-target">"Drop a cloud or a recording to open it"</p>
        </Show>
    }
}

#[component]
fn Progress(label: Signal<String>, fraction: Signal<Option<f64>>) -> impl IntoView {
    view! {
        <Show when=move || fraction.get().is_some()>
            <label class="row files-bar note">{label}<progress value=move || fraction.get().unwrap_or(0.0)></progress></label>
        </Show>
    }
}

#[component]
fn PlaybackControls() -> impl IntoView {
    let app = use_app();
    let (incidents, send_change) = (Incidents::watch(app), move |change| app.change_playback(change));
    let step =
        move |frame_count| send_change(PlaybackChange { step: Some(frame_count), ..Default::default() });
    let is_playing = move || app.read_playback(|playback| playback.playing);

    // The slider's pending position. One seek is in flight at a time, and the final position is always sent.
    let (pending_s, is_seeking) = (RwSignal::new(None::<f64>), StoredValue::new(false));
    let seek = move |seconds: f64| {
        pending_s.set(Some(seconds));
        if std::mem::replace(&mut *is_seeking.write_value(), true) {
            return;
        }
        spawn_local(async move {
            let mut sent_s = None;
            while let Some(position_seconds) =
                pending_s.try_get_untracked().filter(|pending_s| *pending_s != sent_s)
            {
                let change = PlaybackChange { position_seconds, ..Default::default() };
                if let Err(error) = api::send_request(Method::PATCH, "api/playback", to_body(&change)).await {
                    app.show_toast(error);
                }
                sent_s = position_seconds;
            }
            is_seeking.try_set_value(false);
            set_timeout(
                move || {
                    _ = pending_s
                        .try_update(|pending_s| pending_s.take_if(|seconds| Some(*seconds) == sent_s))
                },
                SEEK_RETENTION,
            );
        });
    };
    let position_s =
        move || pending_s.get().unwrap_or_else(|| app.read_playback(|playback| playback.position_seconds));
    let duration_s = move || app.read_playback(|playback| playback.duration_seconds);

    let shows_intervals = RwSignal::new(false);

    // A speed from the command line may not be in `SPEEDS`.
    let speed = Memo::new(move |_| app.read_playback(|playback| playback.speed));
    let speeds = move || {
        SPEEDS.into_iter().chain((!SPEEDS.contains(&speed.get())).then(|| speed.get())).collect::<Vec<_>>()
    };
    let options = Signal::derive(move || {
        speeds().into_iter().map(|speed| format!("{}×", format_compact(speed))).collect()
    });
    let selected = bind(
        move || speeds().iter().position(|option| *option == speed.get()).unwrap_or(0),
        move |index: usize| {
            send_change(PlaybackChange { speed: SPEEDS.get(index).copied(), ..Default::default() })
        },
    );
    let looping = bind(
        move || app.read_playback(|playback| playback.looping),
        move |is_on| send_change(PlaybackChange { looping: Some(is_on), ..Default::default() }),
    );

    view! {
        <button aria-label="Previous frame" title="Previous frame" on:click=move |_| step(-1)>"‹"</button>
        <button class="primary play" title="Space" on:click=move |_| app.toggle_playback()>
            {move || if is_playing() { "Pause" } else { "Play" }}
        </button>
        <button aria-label="Next frame" title="Next frame" on:click=move |_| step(1)>"›"</button>
        <div class="seek">
            <input
                type="range" aria-label="Position" min=0 max=duration_s step="any" prop:value=position_s
                aria-valuetext=move || format_minutes(position_s())
                on:input:target=move |event| seek(event.target().value_as_number())
            />
            <IncidentMarks incidents />
        </div>
        <span class="note" data-testid="position">{move || format!("{} / {}", format_minutes(position_s()), format_minutes(duration_s()))}</span>
        <Select label="Speed" options selected />
        <ToggleButton label="Loop" title="Start again at the end" on=looping />
        <div class="row triage">
            <IncidentControls incidents />
            <ToggleButton label="Intervals" title="Plot the time between samples over the whole file" on=(shows_intervals.into(), shows_intervals.into()) />
        </div>
        <Show when=move || shows_intervals.get()><IntervalPlot incidents /></Show>
    }
}
