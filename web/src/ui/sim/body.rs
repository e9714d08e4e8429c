//! Shows a body's pose and velocity, and edits its surface parameters, which restarts the simulation.

use glam::{DVec3, EulerRot};
use gloo_net::http::Method;
use leptos::prelude::*;
use leptos::task::spawn_local;
use lidarscope_core::api::simulator::{CollisionInfo, ModelState, PickRay};
use serde_json::Value;

use super::context::{STATUS_POLL_PERIOD, Simulator};
use crate::model::format::format_vector;
use crate::model::json::{build_patch, to_json_number};
use crate::ui::api::{self, parse_body, poll, to_body};
use crate::ui::scene::context::use_scene;
use crate::ui::widgets::{Checkbox, Collapsible, Figure, NumberField, Select, bind};

/// The labels and keys of the surface parameters that the lab worlds demonstrate.
const MAIN_PARAMETERS: [(&str, &str); 5] = [
    ("mu", "mu"),
    ("mu2", "mu2"),
    ("Torsional coefficient", "torsional_coefficient"),
    ("Patch radius, m", "patch_radius"),
    ("Collide bitmask", "collide_bitmask"),
];
const OTHER_PARAMETERS: [(&str, &str); 10] = [
    ("slip1", "slip1"),
    ("slip2", "slip2"),
    ("Surface radius, m", "surface_radius"),
    ("Torsional slip", "torsional_slip"),
    ("Restitution", "restitution_coefficient"),
    ("Bounce threshold, m/s", "bounce_threshold"),
    ("kp", "kp"),
    ("kd", "kd"),
    ("max_vel", "max_vel"),
    ("min_depth", "min_depth"),
];

fn get_roll_pitch_yaw_deg(state: ModelState) -> DVec3 {
    let (yaw, pitch, roll) = state.orientation.to_euler(EulerRot::ZYX);
    DVec3::new(roll, pitch, yaw).map(f64::to_degrees)
}

#[component]
pub fn BodySection() -> impl IntoView {
    let (simulator, scene): (Simulator, _) = (expect_context(), use_scene());
    let (selected, body) = (simulator.selected_body, RwSignal::new(None::<CollisionInfo>));
    let bodies = simulator.create_memo(|status| status.bodies.clone());
    // Uses `try_` accessors, because the panel may be unmounted before the response arrives.
    let apply_response = move |response: Option<Value>| {
        let collision = response.and_then(parse_body::<CollisionInfo>);
        if collision
            .as_ref()
            .is_some_and(|collision| selected.try_get_untracked() == Some(Some(collision.collision)))
        {
            body.try_set(collision);
        }
    };
    Effect::watch(
        move || scene.click_ray.get(),
        move |ray, _, _| {
            let Some(ray) = ray else { return };
            let ray = PickRay { origin: ray.origin_m.into(), direction: ray.direction.into() };
            spawn_local(async move {
                let picked = simulator.send_request(Method::POST, "/pick", to_body(&ray)).await;
                selected.try_set(picked.and_then(parse_body::<CollisionInfo>).map(|picked| picked.collision));
            });
        },
        false,
    );
    Effect::new(move || match selected.get().filter(|_| simulator.is_available.get()) {
        Some(index) => poll(STATUS_POLL_PERIOD, move || async move {
            apply_response(
                api::send_request(Method::GET, &format!("api/sim/collisions/{index}"), None).await.ok(),
            );
        }),
        None => body.set(None),
    });

    let set = move |key: &'static str, value: Value| {
        let Some(index) = selected.get_untracked() else { return };
        spawn_local(async move {
            apply_response(
                simulator
                    .send_request(
                        Method::PATCH,
                        &format!("/collisions/{index}"),
                        Some(build_patch(key, value).into()),
                    )
                    .await,
            )
        });
    };
    let surface = Memo::new(move |_| body.read().as_ref().map_or_default(|body| body.surface.clone()));
    let field = move |(label, key): (&'static str, &'static str)| {
        let change =
            move |number: Option<f64>| number.into_iter().for_each(|number| set(key, to_json_number(number)));
        view! { <NumberField label placeholder="" value=bind(move || surface.read()[key].as_f64(), change) /> }
    };
    let figure = move |read: fn(ModelState) -> DVec3| {
        move || body.read().as_ref().map(|body| format_vector(read(body.state)))
    };
    let names = Signal::derive(move || {
        Vec::from_iter(["None".to_owned()].into_iter().chain(bodies.get().into_iter().map(|body| body.name)))
    });
    let selected_index = bind(
        move || {
            bodies
                .read()
                .iter()
                .position(|body| Some(body.collision) == selected.get())
                .map_or(0, |index| index + 1)
        },
        move |index: usize| {
            selected.set(index.checked_sub(1).and_then(|index| Some(bodies.read().get(index)?.collision)))
        },
    );

    view! {
        <Show when=move || !bodies.read().is_empty()><Select label="Body" options=names selected=selected_index /></Show>
        <Show when=move || body.read().is_some() fallback=|| view! { <p class="note">"Click anything in the scene for its pose and surface."</p> }>
            <section class="sensor stack" aria-label="Body values">
                <div class="row spread">
                    <h2 data-testid="body-name">{move || body.read().as_ref().map(|body| body.name.replace("::", " › "))}</h2>
                    <button on:click=move |_| selected.set(None)>"Close"</button>
                </div>
                <dl class="table">
                    <Figure label="Position, m" id="body-position" value=figure(|state| state.position) />
                    <Figure label="Roll, pitch, yaw, °" id="body-angles" value=figure(get_roll_pitch_yaw_deg) />
                    <Figure label="Velocity, m/s" id="body-velocity" value=figure(|state| state.linear_velocity) />
                    <Figure label="Spin, rad/s" id="body-spin" value=figure(|state| state.angular_velocity) />
                </dl>
                <div class="fields">{MAIN_PARAMETERS.map(field)}</div>
                <p class="note">"A change restarts the simulation."</p>
                <Collapsible title="More surface parameters">
                    <div class="fields">{OTHER_PARAMETERS.map(field)}</div>
                    <Checkbox
                        label="Use the patch radius"
                        on=bind(move || surface.read()["use_patch_radius"] == true, move |is_on: bool| set("use_patch_radius", is_on.into()))
                    />
                </Collapsible>
            </section>
        </Show>
    }
}
