//! The Simulator tab: the world, the clock and fault injection.

use gloo_net::http::Method;
use leptos::prelude::*;
use leptos::task::spawn_local;
use lidarscope_core::api::simulator::SimulatorChange;
use serde_json::Value;

use super::body::BodySection;
use super::context::Simulator;
use super::lidar::LidarSection;
use crate::model::format::format_fixed;
use crate::model::json::build_patch;
use crate::ui::api::to_body;
use crate::ui::widgets::{Checkbox, Select, ToggleButton, Warnings, bind};

const LOW_FRAME_RATE_HZ: f64 = 5.0;

const SLOW_LINK_MS: u32 = 300;

#[component]
pub fn Panel() -> impl IntoView {
    let simulator: Simulator = expect_context();
    let (app, status) = (simulator.app, simulator.status);
    let post = move |action: &str| simulator.spawn_request(Method::POST, format!("/{action}"), None);
    let titles =
        simulator.create_memo(|status| Vec::from_iter(status.worlds.iter().map(|world| world.title.clone())));
    let world = simulator
        .create_memo(|status| status.worlds.iter().position(|world| world.name == status.world).unwrap_or(0));
    let select_world = move |index: usize| {
        let Some(name) = status.read_untracked().worlds.get(index).map(|world| world.name.clone()) else {
            return;
        };
        let change = SimulatorChange { world: Some(name), ..Default::default() };
        spawn_local(async move {
            simulator.apply_response(simulator.send_request(Method::PATCH, "", to_body(&change)).await);
            simulator.reset_camera();
        });
    };
    let set_fault = move |key: &str, value: Value| {
        simulator.send_change(SimulatorChange { faults: Some(build_patch(key, value)), ..Default::default() })
    };
    let low_frame_rate = bind(
        move || status.read().faults.frame_rate_hz.is_some(),
        move |is_on: bool| set_fault("frame_rate_hz", is_on.then_some(LOW_FRAME_RATE_HZ).into()),
    );
    let slow_link = bind(
        move || status.read().faults.link_delay_ms > 0,
        move |is_on| set_fault("link_delay_ms", if is_on { SLOW_LINK_MS } else { 0 }.into()),
    );
    let is_paused = simulator.create_memo(|status| status.paused);
    let toggle_pause = move |_| {
        simulator
            .send_change(SimulatorChange { paused: Some(!is_paused.get_untracked()), ..Default::default() })
    };

    view! {
        <div class="fields sim-world">
            <Select label="World" options=titles.into() selected=bind(move || world.get(), select_world) />
            <Checkbox label="Show geometry" on=bind(move || simulator.shows_world.get(), move |is_on| app.view.write().show_world = is_on) />
        </div>
        <div class="row">
            <button on:click=toggle_pause>
                {move || if is_paused.get() { "Resume" } else { "Pause" }}
            </button>
            <button title="Run for one sample, then pause" on:click=move |_| post("step")>"Step"</button>
            <button title="Restart the simulation from its initial state" on:click=move |_| post("reset")>"Reset"</button>
            <span class="note" data-testid="sim-time">{move || format!("{} s", format_fixed(status.read().seconds, 1))}</span>
        </div>
        <Warnings messages=simulator.create_memo(|status| status.warnings.clone()) />
        <BodySection />
        <LidarSection />

        <h2>"Inject faults"</h2>
        <div class="sim-faults">
            <button on:click=move |_| post("stall")>"Stall"</button>
            <span class="note">"for 1 s: Dropped rises by 9 or 10"</span>
            <ToggleButton label="Low frame rate" title="5 frames a second" on=low_frame_rate />
            <span class="note">"every other sample is dropped"</span>
            <ToggleButton label="Slow link" title="Delays every RPC response by 0.3 s" on=slow_link />
            <span class="note">"samples are overwritten before they are read"</span>
            <button on:click=move |_| { app.view.write().show_losses = true; post("teleport") }>"Teleport"</button>
            <span class="note">"odometry and IMU become invalid"</span>
        </div>
        <p class="note">
            "Fly or drive with "<kbd>"W"</kbd>" "<kbd>"A"</kbd>" "<kbd>"S"</kbd>" "<kbd>"D"</kbd>"; Help has the rest. "
            "AirSim scripts can connect to "<span data-testid="sim-rpc">{simulator.create_memo(|status| status.rpc.clone())}</span>"."
        </p>
    }
}
