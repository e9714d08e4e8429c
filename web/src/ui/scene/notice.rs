//! Notices over the scene that explain missing, stale or subsampled data.

use leptos::prelude::*;

use super::context::{GraphicsState, Scene, use_scene};
use crate::model::format::format_count;
use crate::model::health::describe_unhealthy_lidars;
use crate::model::notice::{Notice, create_notice, get_lidar_notice, get_source_notice};
use crate::ui::app::{App, SocketState, use_app};
use crate::ui::browser::format_time_of_day;

fn get_graphics_notice(scene: Scene) -> Option<Notice> {
    match scene.graphics.get() {
        GraphicsState::Ready => None,
        GraphicsState::Unavailable => create_notice(
            "bad",
            "No WebGL2",
            "The 3D view requires WebGL2; enable hardware acceleration in the browser. The plots and counts still work.",
        ),
        GraphicsState::Lost => {
            create_notice("wait", "WebGL context lost", "Rendering resumes when the browser restores it.")
        }
    }
}

fn get_data_notice(app: App) -> Option<Notice> {
    if app.socket_state.get() == SocketState::Closed {
        return create_notice(
            "bad",
            "Disconnected from lidarscope",
            "Showing the last received samples while reconnecting.",
        );
    }
    if app.is_unresponsive.get() {
        return create_notice("bad", "lidarscope is not responding", "Showing the last received samples.");
    }
    let lidar = app.selected.get();
    get_source_notice(&app.sources.read(), lidar.as_ref())
        .or_else(|| get_lidar_notice(&lidar.filter(|_| app.pause.read().is_none())?, app.now_unix_ms.get()))
}

fn get_history_notice(app: App) -> Option<Notice> {
    let time = format_time_of_day(app.pause.get()?.position_unix_ms);
    match app.read_lidar(|lidar| lidar.lacks_slices(app.view.read().decay_s)) {
        None => create_notice(
            "wait",
            "No longer held",
            format!("The history has no frame of this lidar from {time}."),
        ),
        Some(true) => create_notice(
            "wait",
            "Partial map",
            format!("Older points of the map at {time} are no longer held."),
        ),
        Some(false) => None,
    }
}

#[component]
pub fn Notices() -> impl IntoView {
    let (app, scene) = (use_app(), use_scene());
    let state = Memo::new(move |_| get_data_notice(app));
    let graphics = Memo::new(move |_| get_graphics_notice(scene));
    let history = Memo::new(move |_| get_history_notice(app));
    let restart = Memo::new(move |_| {
        let time = format_time_of_day(app.restarted_unix_ms.get()?);
        create_notice(
            "wait",
            "lidarscope restarted",
            format!("The counts and the timeline start again from {time}."),
        )
    });
    let unhealthy = Memo::new(move |_| {
        let lines = describe_unhealthy_lidars(&app.sensors.read());
        // A single lidar's own notice says the same.
        let is_needed = app.lidar_ids.read().len() > 1 || state.read().is_none();
        create_notice("bad", "Unhealthy", lines.join("\n"))
            .filter(|_| is_needed && app.is_current() && !lines.is_empty())
    });
    let gap = Memo::new(move |_| {
        let gap = app.gap.get()?;
        let (missed, id) = (format_count(gap.count, "sample"), gap.sensor_id?);
        create_notice(
            "gap",
            "Sequence gap",
            format!("This page missed {missed} of {id}: {} to {}.", gap.first.sequence, gap.last.sequence),
        )
    });
    let subsampling = Memo::new(move |_| {
        let stride = scene.frame_summary.read().stride;
        (stride > 1).then(|| {
            create_notice(
                "wait",
                "Subsampled",
                format!("1 point in {stride} is drawn while the camera moves."),
            )
        })?
    });
    let render_notice = |id: &'static str, notice: Memo<Option<Notice>>| {
        move || {
            let Notice { severity, title, text } = notice.get()?;
            Some(
                view! { <p class=format!("card notice {severity}") data-testid=id><b>{title}</b>" "<span>{text}</span></p> },
            )
        }
    };
    view! {
        <div class="notices" role="status">
            {render_notice("graphics", graphics)} {render_notice("notice", state)} {render_notice("restart", restart)}
            {render_notice("history", history)} {render_notice("unhealthy", unhealthy)} {render_notice("gap", gap)} {render_notice("thinned", subsampling)}
        </div>
    }
}
