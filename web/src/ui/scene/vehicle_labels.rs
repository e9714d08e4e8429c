//! Names each vehicle in the scene, when there are several.

use std::collections::BTreeMap;

use leptos::prelude::*;

use super::context::use_scene;
use crate::ui::app::use_app;

/// Beyond this, only the vehicles with an unhealthy lidar and the selected one are labelled.
const MAX_LABELS: usize = 40;

#[component]
pub fn VehicleLabels() -> impl IntoView {
    let (app, scene) = (use_app(), use_scene());
    let labels = Memo::new(move |_| {
        let (panes, sensors, store) = (scene.panes.read(), app.sensors.read(), app.store.read_value());
        let ([pane], mut vehicles) = (&panes[..], BTreeMap::new()) else { return Vec::new() };
        for sensor in sensors.iter().filter(|sensor| pane.lidar_ids.contains(&sensor.id)) {
            let Some((name, lidar)) = sensor.vehicle.as_ref().zip(store.displayed().lidars.get(&sensor.id))
            else {
                continue;
            };
            let position_m = lidar.frame().revolution.newest.world_from_sensor.translation_m;
            vehicles.entry(name).or_insert((position_m, false)).1 |= !sensor.health.is_ok();
        }
        let (count, selected) = (vehicles.len(), app.selected.get().and_then(|lidar| lidar.vehicle));
        vehicles.retain(|name, (_, is_unhealthy)| {
            count > 1 && (count <= MAX_LABELS || *is_unhealthy || selected.as_ref() == Some(*name))
        });
        let labels = vehicles.into_iter().filter_map(|(name, (position_m, is_unhealthy))| {
            let position_px =
                pane.projection.project_to_screen(&pane.projection.clip_from_world, position_m)?;
            Some((name.clone(), is_unhealthy, format!("{:.0}px {:.0}px", position_px.x, position_px.y)))
        });
        labels.take(MAX_LABELS).collect()
    });
    move || {
        let label = |(name, is_unhealthy, offset): (String, bool, String)| {
            view! { <span class="floating vehicle" class:unhealthy=is_unhealthy data-testid="vehicle" style:translate=offset>{name}</span> }
        };
        labels.get().into_iter().map(label).collect_view()
    }
}
