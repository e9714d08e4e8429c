//! The Scan tab: the plots, the comparison with the cloud, and the scan settings.

use leptos::prelude::*;
use leptos::slice;
use lidarscope_core::comparison::BeamPoints;
use lidarscope_core::scan::{AngleStep, Rejected, Scan, ScanFrame, ScanLayout, ScanSettings};

use super::scan_form::ScanForm;
use crate::model::format::{format_compact, format_count, format_metres};
use crate::model::scan_plot::compute_max_range_m;
use crate::ui::app::use_app;
use crate::ui::plots::polar::PolarPlot;
use crate::ui::plots::ranges::RangePlot;
use crate::ui::scan_analysis::{ScanAnalysis, use_scan_analysis};
use crate::ui::widgets::{Checkbox, Collapsible, Figure, bind};

/// The maximum number of angles in a list of beams.
const MAX_LISTED_BEAMS: usize = 8;

#[component]
pub fn Panel() -> impl IntoView {
    let (view, analysis) = (use_app().view, use_scan_analysis());
    let max_range_m = Memo::new(move |previous_m: Option<&f64>| {
        compute_max_range_m(&analysis.scan.get().unwrap_or_default(), previous_m.copied())
    });
    let empty_reason = Memo::new(move |_| {
        analysis.sample.get().zip(analysis.scan.get()).and_then(|(sample, scan)| {
            let revolution = &sample.lidar()?.revolution;
            explain_empty_scan(
                &scan,
                revolution.slices().map(|slice| slice.cloud.len() as u64 + slice.cloud.misses).sum(),
            )
        })
    });
    let uses_all_heights =
        move || analysis.layout.read().as_ref().is_some_and(ScanLayout::may_include_ground);
    let coarse_rays_warning = Memo::new(move |_| {
        // A recorded scan is not binned, so the step does not apply to it.
        let (sample, settings) = (analysis.sample.get()?, analysis.settings.get());
        let is_binned = sample.lidar()?.revolution.get_recorded_scan(&settings).is_none();
        analysis
            .layout
            .get()
            .filter(|_| is_binned)?
            .format_coarse_rays_warning(analysis.scan.get()?.scan_time)
    });
    let use_auto_step = move |_| {
        analysis.set_scan_settings(ScanSettings {
            angle_step: Some(AngleStep::Auto),
            ..analysis.settings.get_untracked()
        })
    };
    let is_b_enabled = bind(
        move || view.read().scan_b_settings.is_some(),
        move |is_on: bool| {
            let settings = is_on
                .then(|| analysis.last_settings_b.get_value().unwrap_or_else(|| analysis.settings.get()));
            analysis
                .last_settings_b
                .set_value(std::mem::replace(&mut view.write().scan_b_settings, settings));
        },
    );
    let settings_b = bind(
        move || view.read().scan_b_settings.unwrap_or_default(),
        move |settings| {
            if analysis.validate_settings(&settings) {
                view.write().scan_b_settings = Some(settings);
            }
        },
    );
    view! {
        <PolarPlot max_range_m />
        <p class="caption" data-testid="beam">{move || describe_beam(analysis).or_else(|| describe_scan(analysis))}</p>
        {move || empty_reason.get().map(|text| view! { <p class="warning" data-testid="empty-scan">{text}</p> })}
        <Show when=uses_all_heights>
            <p class="warning">"This scan uses all heights: the lidar has one channel, or none that is level or looks up."</p>
        </Show>
        <Show when=move || coarse_rays_warning.read().is_some()>
            <p class="warning" data-testid="coarse-rays">
                {move || coarse_rays_warning.get()} " "
                <button on:click=use_auto_step>"Match the step to the rays"</button>
            </p>
        </Show>
        <Collapsible title="Compare with the cloud" open=slice!(view.show_comparison)>
            <RangePlot max_range_m />
            <Comparison />
        </Collapsible>
        <Collapsible title="Scan settings">
            <Checkbox label="Show the band, dim rejected points" on=slice!(view.show_height_band) />
            <ScanForm name="Settings for every client" settings=bind(move || analysis.settings.get(), move |settings| analysis.set_scan_settings(settings)) />
            <div class="row">
                <button on:click=move |_| analysis.set_scan_settings(ScanSettings::default())>"Defaults"</button>
                <a class="button" href="api/config.toml" download>"Download as --config"</a>
            </div>
        </Collapsible>
        <Collapsible title="Try other settings (A/B)">
            <Checkbox label="Overlay scan B, on this page only" on=is_b_enabled />
            <Show when=move || view.read().scan_b_settings.is_some()>
                <ScanForm name="Settings of scan B" settings=settings_b />
                <button on:click=move |_| analysis.set_scan_settings(settings_b.0.get())>"Use B for every client"</button>
            </Show>
        </Collapsible>
    }
}

fn describe_scan(analysis: ScanAnalysis) -> Option<String> {
    let scan = analysis.scan.get()?;
    let count = |predicate: fn(&f32) -> bool| scan.ranges.iter().filter(|range_m| predicate(range_m)).count();
    let frame = match scan.frame {
        ScanFrame::Level => "level",
        ScanFrame::Sensor => "sensor's",
        ScanFrame::BaseLink => "vehicle's",
    };
    Some(format!(
        "{} beams: {} with a range, {} free, {} unmeasured, in the {frame} frame. Hover over one to see its points.",
        scan.ranges.len(),
        count(|range_m| range_m.is_finite()),
        count(|range_m| range_m.is_infinite()),
        count(|range_m| range_m.is_nan()),
    ))
}

fn describe_beam(analysis: ScanAnalysis) -> Option<String> {
    let (beam, scan) = (analysis.hovered_beam.get()?, analysis.scan.get()?);
    let range = match *scan.ranges.get(beam)? {
        range_m if range_m.is_nan() => "unmeasured".to_owned(),
        f32::INFINITY => "free".to_owned(),
        range_m => format_metres(range_m),
    };
    let points = match analysis.comparison.get().and_then(|comparison| comparison.beams.get(beam).copied()) {
        // The exact points have been requested.
        None => String::new(),
        Some(None) => "No points.".to_owned(),
        Some(Some(BeamPoints { count, nearest_m, mean_m, farthest_m, .. })) => {
            let [nearest, mean, farthest] = [nearest_m, mean_m, farthest_m].map(format_metres);
            format!(
                "{}: nearest {nearest}, mean {mean}, farthest {farthest}.",
                format_count(count.into(), "point")
            )
        }
    };
    Some(format!(
        "Beam {beam} at {}°: {range}. {points}",
        format_compact(scan.beam_angle_rad(beam).to_degrees())
    ))
}

fn explain_empty_scan(scan: &Scan, points: u64) -> Option<String> {
    let Rejected { invalid, height, range, angle } = scan.rejected;
    let reasons = [
        (height, "are outside the heights"),
        (range, "are outside the range limits"),
        (angle, "are outside the angles"),
        (invalid, "are misses"),
    ];
    let reasons: Vec<String> = reasons
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, reason)| format!("{count} {reason}"))
        .collect();
    (points > 0 && scan.rejected.total() >= points)
        .then(|| format!("The scan is empty. Of {points} points, {}.", reasons.join(", ")))
}

#[component]
fn Comparison() -> impl IntoView {
    let analysis = use_scan_analysis();
    let gap =
        move |fraction: f32| move || analysis.comparison.get()?.gap_quantile_m(fraction).map(format_metres);
    let rejected =
        move |read: fn(&Rejected) -> u64| move || Some(read(&analysis.scan.get()?.rejected).to_string());
    let phantoms = move || {
        let (comparison, scan) = (analysis.comparison.get()?, analysis.scan.get()?);
        let listed = comparison.phantoms.iter().take(MAX_LISTED_BEAMS);
        let angles: Vec<String> =
            listed.map(|&beam| format_compact(scan.beam_angle_rad(beam).to_degrees()) + "°").collect();
        let more = if comparison.phantoms.len() > MAX_LISTED_BEAMS { ", …" } else { "" };
        Some(if angles.is_empty() {
            "none".to_owned()
        } else {
            format!("{}: {}{more}", comparison.phantoms.len(), angles.join(", "))
        })
    };
    let sequence = move || analysis.sample.get().map(|sample| sample.header.sequence);
    view! {
        <h3 data-testid="comparison" data-sequence=sequence>"Distance from a beam's endpoint to its closest point"</h3>
        <dl class="figures">
            <Figure label="Median" id="gap-median" value=gap(0.5) />
            <Figure label="95th percentile" id="gap-95" value=gap(0.95) />
            <Figure label="Worst" id="gap-worst" value=gap(1.0) />
        </dl>
        <dl class="figures">
            <Figure label="Beams where there is no point (yellow)" id="phantoms" value=phantoms />
        </dl>
        <h3>"Rejected points"</h3>
        <dl class="figures">
            <Figure label="Height" id="rejected-height" value=rejected(|rejected| rejected.height) />
            <Figure label="Range" id="rejected-range" value=rejected(|rejected| rejected.range) />
            <Figure label="Angle" id="rejected-angle" value=rejected(|rejected| rejected.angle) />
            <Figure label="Misses" id="rejected-invalid" value=rejected(|rejected| rejected.invalid) />
        </dl>
    }
}
