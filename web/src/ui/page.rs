//! The page layout: the header, the scene, the panels beside it and the health strip below it.

use std::time::Duration;

use leptos::prelude::*;

use crate::ui::app::App;
use crate::ui::browser::{read_from_url, write_to_url};
use crate::ui::header::PageHeader;
use crate::ui::health::{HealthDialog, HealthStrip};
use crate::ui::login::{Login, TokenDialog, register_download_handler};
use crate::ui::panels::Panels;
use crate::ui::scan_analysis::ScanAnalysis;
use crate::ui::scene::context::Scene;
use crate::ui::scene::scene_view::SceneView;
use crate::ui::shortcuts::{self, HelpDialog};
use crate::ui::widgets::Toast;
use crate::ui::{files, sim, stream};

/// The debounce delay for URL updates. Browsers rate-limit `history.replaceState`.
const URL_DEBOUNCE: Duration = Duration::from_millis(300);

#[component]
pub fn Page() -> impl IntoView {
    let app = App::new();
    let (analysis, scene) = (ScanAnalysis::new(app), Scene::new());
    provide_context(app);
    provide_context(analysis);
    provide_context(scene);
    let login = Login::default();
    register_download_handler(app, login);
    // Connects after the scene has compiled its shaders, because the page would miss samples during compilation.
    set_timeout(move || stream::start(app, login), Duration::ZERO);
    shortcuts::register_shortcuts(app, scene);
    sync_view_with_url(app);
    sim::start(app, scene);
    files::start(app);
    Effect::new(move || {
        let theme = if app.is_dark.get() { "dark" } else { "light" };
        document().document_element().map(|root| root.set_attribute("data-theme", theme));
    });

    view! {
        <PageHeader />
        <main>
            <SceneView />
            <Panels />
            <div class="below">
                <files::Bar />
                <HealthStrip />
            </div>
        </main>
        <Toast />
        <HealthDialog />
        <HelpDialog />
        <files::LayoutDialog />
        <TokenDialog login />
    }
}

fn sync_view_with_url(app: App) {
    let write = move || {
        // A failure only leaves the URL out of date.
        write_to_url(&app.view.read_untracked(), &app.camera.read_untracked()).ok();
    };
    Effect::new(move |pending: Option<Option<TimeoutHandle>>| {
        app.view.track();
        app.camera.track();
        pending.flatten().inspect(TimeoutHandle::clear);
        set_timeout_with_handle(write, URL_DEBOUNCE).ok()
    });
    window_event_listener(leptos::ev::hashchange, move |_| {
        app.view.set(read_from_url());
        app.camera.set(read_from_url());
    });
}
