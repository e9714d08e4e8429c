//! The dialog that asks for the columns and the unit of an uploaded cloud whose layout is unknown.

use leptos::prelude::*;
use leptos::{ev, html};
use lidarscope_core::api::files::LayoutPreview;
use web_sys::File;

use super::context::Files;
use crate::ui::widgets::{Dialog, Select};

/// Each is a value of the upload's `units` parameter, and its label.
const UNITS: [(Option<&str>, &str); 5] = [
    (None, "As in the file"),
    (Some("m"), "Metres"),
    (Some("cm"), "Centimetres"),
    (Some("mm"), "Millimetres"),
    (Some("ft"), "Feet"),
];

/// The number of rows into which a flat sequence of values is divided.
const FLAT_ROW_COUNT: usize = 5;

#[derive(Clone, Copy)]
pub struct LayoutPrompt {
    pub is_open: RwSignal<bool>,
    file: StoredValue<Option<File>, LocalStorage>,
    preview: RwSignal<LayoutPreview>,
}

impl LayoutPrompt {
    pub fn new() -> Self {
        Self {
            is_open: RwSignal::new(false),
            file: StoredValue::new_local(None),
            preview: RwSignal::default(),
        }
    }

    pub fn open(self, file: File, preview: LayoutPreview) {
        self.file.set_value(Some(file));
        self.preview.set(preview);
        // Setting it again would remount the form, and discard the user's input.
        self.is_open.maybe_update(|is_open| !std::mem::replace(is_open, true));
    }
}

#[component]
pub fn LayoutDialog() -> impl IntoView {
    let is_open = expect_context::<Files>().layout_prompt.is_open;
    view! { <Dialog title="File layout" is_open><LayoutForm /></Dialog> }
}

#[component]
fn LayoutForm() -> impl IntoView {
    let files: Files = expect_context();
    let LayoutPrompt { file, preview, .. } = files.layout_prompt;
    let (columns, unit_index) = (RwSignal::new(String::new()), RwSignal::new(0));
    let input = NodeRef::<html::Input>::new();
    // The dialog focuses its first control when it opens, which is after this form is mounted.
    input.on_load(|input| request_animation_frame(move || drop(input.focus())));
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let unit = UNITS[unit_index.get_untracked()].0.map(|unit| ("units", unit.to_owned()));
        let parameters = [("columns", columns.get_untracked())].into_iter().chain(unit).collect();
        if let Some(file) = file.get_value() {
            files.upload(file, parameters);
        }
    };
    let describe_cause =
        move || format!("{}: {}.", file.get_value().map_or_default(|file| file.name()), preview.read().cause);
    let unit_labels = Signal::stored(UNITS.map(|(_, label)| label.to_owned()).to_vec());
    view! {
        <form class="stack layout-form" on:submit=submit>
            <p class="warning" role="status">{describe_cause}</p>
            <div class="layout-preview" tabindex=0 role="group" aria-label="The first rows">
                {move || render_preview(&preview.read(), &columns.read())}
            </div>
            <div class="fields">
                <label class="field">
                    <span>"Columns"</span>
                    <input
                        node_ref=input type="text" placeholder="x,y,z,intensity" spellcheck="false" autocapitalize="off"
                        on:input:target=move |event| columns.set(event.target().value())
                    />
                </label>
                <Select label="Length unit" options=unit_labels selected=(unit_index.into(), unit_index.into()) />
            </div>
            <p class="note">
                "Name each column, with commas between: x, y and z for a cloud, and x and y or angle and range for a 2D "
                "scan. Any other name is a field, and _ skips a column."
            </p>
            <div class="row"><button class="primary">"Open"</button></div>
        </form>
    }
}

/// Renders the rows under the names in `columns`. A flat sequence has one value in a row for each name.
fn render_preview(preview: &LayoutPreview, columns: &str) -> impl IntoView + use<> {
    let names = Vec::from_iter(columns.split_terminator(',').map(|name| name.trim().to_owned()));
    let rows = match preview.is_flat && !names.is_empty() {
        true => preview.rows.concat().chunks(names.len()).take(FLAT_ROW_COUNT).map(<[_]>::to_vec).collect(),
        false => preview.rows.clone(),
    };
    let column_count = rows.iter().map(Vec::len).fold(names.len(), usize::max);
    let render_name = |index: usize| {
        let name = names.get(index).filter(|name| !name.is_empty()).cloned();
        view! { <th scope="col">{name.unwrap_or_else(|| "?".to_owned())}</th> }
    };
    let render_row = |row: Vec<String>| view! { <tr>{row.into_iter().map(|cell| view! { <td>{cell}</td> }).collect_view()}</tr> };
    view! {
        <table>
            <thead><tr>{(0..column_count).map(render_name).collect_view()}</tr></thead>
            <tbody>{rows.into_iter().map(render_row).collect_view()}</tbody>
        </table>
    }
}
