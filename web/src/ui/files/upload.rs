//! Uploads a dropped or selected file to the server, which plays it.

use gloo_net::http::Method;
use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use lidarscope_core::api::ErrorBody;
use lidarscope_core::info::SourceKind;
use web_sys::{File, FileList};

use super::context::Files;
use crate::ui::api::{build_request, read_error};

pub fn register_drop_handlers(files: Files) {
    window_event_listener(ev::dragover, move |event| {
        if event.data_transfer().is_some_and(|dragged| dragged.types().includes(&"Files".into(), 0)) {
            // Otherwise the browser navigates to the file.
            event.prevent_default();
            files.is_dragged_over.set(true);
        }
    });
    window_event_listener(ev::dragleave, move |event| {
        if event.related_target().is_none() {
            files.is_dragged_over.set(false);
        }
    });
    window_event_listener(ev::drop, move |event| {
        files.is_dragged_over.set(false);
        if let Some(dropped) =
            event.data_transfer().and_then(|dropped| dropped.files()).filter(|list| list.length() > 0)
        {
            event.prevent_default();
            files.open(&dropped);
        }
    });
}

impl Files {
    pub fn open(self, selected: &FileList) {
        if selected.length() > 1 {
            let message = "The page uploads one file at a time. For several files or a directory, run: lidarscope open PATH...";
            return self.app.show_toast(message.to_owned());
        }
        let Some(file) = selected.get(0) else { return };
        self.layout_prompt.is_open.set(false);
        self.upload(file, Vec::new());
    }

    /// Opens the layout dialog if the server needs `layout_parameters`, or other ones.
    pub fn upload(self, file: File, layout_parameters: Vec<(&'static str, String)>) {
        let axes = if self.is_frd.get_untracked() { "frd" } else { "flu" };
        let query = [vec![("name", file.name()), ("axes", axes.to_owned())], layout_parameters].concat();
        self.selects_next_file.set_value(true);
        spawn_local(async move {
            let Err(ErrorBody { error, layout }) = upload_file(&file, query).await else {
                return self.layout_prompt.is_open.set(false);
            };
            self.selects_next_file.set_value(false);
            match layout {
                Some(preview) => self.layout_prompt.open(file, *preview),
                None => self.app.show_toast(error),
            }
        });
    }

    pub fn is_upload_open(self) -> bool {
        let is_live = self.app.sources.read().iter().any(|source| source.kind != SourceKind::Files);
        is_live && self.app.files.read().playback.is_some()
    }
}

/// Selects the file that this page has uploaded, and fits the camera whenever the scene changes to or from a file.
pub fn watch_opened_file(Files { app, selects_next_file, .. }: Files) {
    let opened = Memo::new(move |_| {
        app.read_playback(|playback| Some((playback.opened_epoch, playback.lidars.first()?.clone())))
    });
    Effect::new(move || {
        if let Some((_, id)) = opened.get().filter(|_| std::mem::take(&mut *selects_next_file.write_value()))
        {
            app.view.write().selected_lidar = Some(id);
        }
    });
    // The outer option is `None` until there is a lidar, so the camera of a link is kept.
    let displayed_file =
        Memo::new(move |previous: Option<&Option<Option<u32>>>| match app.selected_id.get() {
            Some(id) => Some(
                app.files
                    .read()
                    .playback
                    .as_ref()
                    .filter(|file| file.lidars.contains(&id))
                    .map(|file| file.opened_epoch),
            ),
            None => previous.copied().flatten(),
        });
    Effect::watch(
        move || displayed_file.get(),
        move |_, previous, _| {
            if previous.is_some_and(Option::is_some) {
                app.camera.write().distance_m = None;
            }
        },
        false,
    );
}

async fn upload_file(file: &File, query: Vec<(&str, String)>) -> Result<(), ErrorBody> {
    let describe_failure = |error: gloo_net::Error| ErrorBody {
        error: format!(
            "Upload of {} failed: {error}. For a directory, run: lidarscope open PATH",
            file.name()
        ),
        layout: None,
    };
    let response = build_request(Method::POST, "api/files")
        .query(query)
        .body(file)
        .map_err(describe_failure)?
        .send()
        .await
        .map_err(describe_failure)?;
    if response.ok() { Ok(()) } else { Err(read_error(&response).await) }
}
