//! The tabbed panels beside the scene.

mod display;
mod scan;
mod scan_form;
mod sensors;

use leptos::prelude::*;

use crate::model::sources::list_source_warnings;
use crate::model::view::{Labelled, Tab};
use crate::ui::app::use_app;
use crate::ui::{files, sim};

#[component]
pub fn Panels() -> impl IntoView {
    let app = use_app();
    let is_simulated = Memo::new(move |_| app.has_simulator());
    let is_available = move |tab: Tab| tab != Tab::Simulator || is_simulated.get();
    let current =
        Memo::new(move |_| Some(app.view.read().tab).filter(|&tab| is_available(tab)).unwrap_or(Tab::Scan));
    let warning_count = Memo::new(move |_| {
        let source_warning_count = list_source_warnings(&app.sources.read()).len();
        source_warning_count + app.sensors.read().iter().map(|sensor| sensor.warnings.len()).sum::<usize>()
    });
    let button = move |&(tab, label): &(Tab, &'static str)| {
        let badge = move || {
            (tab == Tab::Sensors && warning_count.get() > 0)
                .then(|| view! { <span class="badge" title="Warnings">{warning_count.get()}</span> })
        };
        view! {
            <button role="tab" aria-selected=move || (current.get() == tab).to_string() on:click=move |_| app.view.write().tab = tab>
                {label}{badge}
            </button>
        }
    };
    view! {
        <section class="panels" aria-label="Panels">
            <div role="tablist">{move || Tab::LABELS.iter().filter(|(tab, _)| is_available(*tab)).map(button).collect_view()}</div>
            <div role="tabpanel" class="stack" aria-label=move || current.get().label()>
                {move || match current.get() {
                    Tab::Scan => view! { <scan::Panel /> }.into_any(),
                    Tab::View => view! { <display::Panel /> }.into_any(),
                    Tab::Sensors => view! { <sensors::Panel /> }.into_any(),
                    Tab::Simulator => view! { <sim::Panel /> }.into_any(),
                    Tab::Files => view! { <files::Panel /> }.into_any(),
                }}
            </div>
        </section>
    }
}
