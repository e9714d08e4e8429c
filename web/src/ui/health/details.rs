//! The details beside the timeline: the selected lidar's rates and the vehicle's motion.

use leptos::prelude::*;
use lidarscope_core::info::{SensorInfo, SensorKind};

use crate::model::format::format_fixed;
use crate::model::motion_curve::MotionCurve;
use crate::ui::app::use_app;
use crate::ui::widgets::Figure;

#[component]
pub fn Details() -> impl IntoView {
    let app = use_app();
    let read_lidar =
        move |read: fn(&SensorInfo) -> Option<String>| move || read(app.selected.read().as_ref()?);
    let rate = read_lidar(|sensor| {
        let configured = sensor.configured_rate_hz.map(|rate_hz| format!(" of {}", format_fixed(rate_hz, 1)));
        Some(format!(
            "{}{} Hz",
            format_fixed(sensor.speed.map_or(f64::NAN, |_| sensor.rate_hz), 1),
            configured.unwrap_or_default()
        ))
    });
    let rays = read_lidar(|sensor| {
        let lidar = sensor.lidar.as_ref()?;
        Some(format!(
            "{}{}",
            lidar.points_received,
            lidar.rays_expected.map_or_default(|rays| format!(" of {rays}"))
        ))
    });
    let age = move || {
        let now_ms = app.pause.read().is_none().then(|| app.now_unix_ms.get())?;
        app.read_stats(|stats| {
            format!(
                "{} ms",
                format_fixed(
                    (stats.received_unix_ms.max(now_ms - 250.0) - stats.position.unix_ms).max(0.0),
                    0
                )
            )
        })
    };
    view! {
        <div class="details">
            <dl class="figures">
                <Figure label="Rate" id="rate" tooltip="Measured against configured, per simulated second" value=rate />
                <Figure
                    label="Simulation speed" id="speed" tooltip="Against the wall clock"
                    value=read_lidar(|sensor| Some(format_fixed(sensor.speed?, 2) + "×"))
                />
                <Figure label="Sample age" id="age" tooltip="Since the server received it" value=age />
                <Figure label="Points of rays" id="rays" explanation="Hits in the latest sample, of the rays cast" value=rays />
                <Figure
                    label="Coverage" id="coverage" explanation="The share of a full rotation in this cloud"
                    value=read_lidar(|sensor| Some(format_fixed(sensor.lidar.as_ref()?.coverage * 100.0, 0) + "%"))
                />
                <Figure
                    label="Repeats" id="repeats" explanation="Polls that found no new sample; not a loss"
                    value=read_lidar(|sensor| Some(sensor.repeats.to_string()))
                />
            </dl>
            <div class="row motion">
                <MotionPlot kind=SensorKind::Odometry name="Speed" unit="m/s" />
                <MotionPlot kind=SensorKind::Imu name="Acceleration" unit="m/s²" />
            </div>
        </div>
    }
}

/// A lidar with no vehicle matches every sensor of its source.
fn is_on_same_vehicle(lidar: &SensorInfo, sensor: &SensorInfo) -> bool {
    sensor.source == lidar.source && (lidar.vehicle.is_none() || sensor.vehicle == lidar.vehicle)
}

#[component]
fn MotionPlot(kind: SensorKind, name: &'static str, unit: &'static str) -> impl IntoView {
    let app = use_app();
    let id = Memo::new(move |_| {
        let lidar = app.selected.get();
        let sensors = app.sensors.read();
        let is_match = |sensor: &&SensorInfo| {
            sensor.kind == kind && lidar.as_ref().is_none_or(|lidar| is_on_same_vehicle(lidar, sensor))
        };
        sensors.iter().find(is_match).map(|sensor| sensor.id.clone())
    });
    let curve = Memo::new(move |_| {
        let (now_ms, store) = (app.now_unix_ms.get(), app.store.read_value());
        let Some(stats) = id.get().and_then(|id| store.displayed().sensor_stats.get(&id)) else {
            return MotionCurve::default();
        };
        MotionCurve::new(&stats.motion, now_ms)
    });
    let latest = move || format!("{} {unit}", format_fixed(curve.read().latest.unwrap_or(f64::NAN), 2));
    view! {
        <figure data-testid=name.to_lowercase() + "-plot">
            <figcaption>{name}" "<b>{latest}</b></figcaption>
            <svg
                viewBox="0 -15 1000 230" preserveAspectRatio="none" role="img"
                aria-label=move || format!("{name} over 30 s, from 0 to {} {unit}; dots mark invalid samples", curve.read().max_value)
            >
                <path class="line" d=move || curve.read().line.clone() />
                <path class="invalid" d=move || curve.read().invalid.clone() />
            </svg>
        </figure>
    }
}
