//! A form with a field for each scan setting.

use leptos::prelude::*;
use lidarscope_core::scan::{Align, AngleStep, Distance, Reduce, ScanFrame, ScanSettings};

use crate::model::format::format_compact;
use crate::model::view::Labelled;
use crate::ui::scan_analysis::use_scan_analysis;
use crate::ui::widgets::{Binding, Checkbox, EnumSelect, NumberField, bind};

impl Labelled for Reduce {
    const LABELS: &'static [(Self, &'static str)] =
        &[(Self::Min, "Nearest"), (Self::Mean, "Mean"), (Self::Max, "Farthest")];
}

impl Labelled for Distance {
    const LABELS: &'static [(Self, &'static str)] = &[(Self::Planar, "Planar"), (Self::Spatial, "3D")];
}

impl Labelled for Align {
    const LABELS: &'static [(Self, &'static str)] = &[(Self::Center, "Centre"), (Self::Start, "Start")];
}

impl Labelled for Option<ScanFrame> {
    const LABELS: &'static [(Self, &'static str)] = &[
        (None, "Default"),
        (Some(ScanFrame::Level), "Level"),
        (Some(ScanFrame::Sensor), "Sensor"),
        (Some(ScanFrame::BaseLink), "Vehicle"),
    ];
}

type Field<T> = fn(&mut ScanSettings) -> &mut Option<T>;

fn bind_optional<T: Copy + Send + Sync>(
    (settings, set): Binding<ScanSettings>,
    field: Field<T>,
) -> Binding<Option<T>> {
    let change = move |value| {
        let mut changed = settings.get_untracked();
        *field(&mut changed) = value;
        set.set(changed);
    };
    bind(move || *field(&mut settings.get()), change)
}

fn bind_with_default<T: Labelled + Default>(settings: Binding<ScanSettings>, field: Field<T>) -> Binding<T> {
    let (value, set) = bind_optional(settings, field);
    bind(move || value.get().unwrap_or_default(), move |value| set.set(Some(value)))
}

#[component]
pub fn ScanForm(name: &'static str, settings: Binding<ScanSettings>) -> impl IntoView {
    let analysis = use_scan_analysis();
    let geometry = Memo::new(move |_| analysis.get_geometry());
    let number = move |field: Field<f64>| bind_optional(settings, field);
    let first_deg = Signal::derive(move || format_compact(geometry.get().field_of_view.start_deg));
    let last_deg = Signal::derive(move || {
        geometry.with(|geometry| {
            format_compact(geometry.field_of_view.start_deg + geometry.field_of_view.span_deg)
        })
    });
    let range_m =
        Signal::derive(move || geometry.get().range_m.map_or("no limit".to_owned(), format_compact));
    let height = Signal::derive(move || {
        let has_height_limit =
            settings.0.with(|settings| settings.height_min.or(settings.height_max).is_some());
        if has_height_limit { "no limit" } else { "level slice" }.to_owned()
    });
    let (step, set_step) = bind_optional(settings, |s| &mut s.angle_step);
    let step_deg = bind(
        move || step.get()?.to_degrees(),
        move |step_deg: Option<f64>| set_step.set(step_deg.map(AngleStep::Degrees)),
    );
    let is_step_auto = bind(
        move || step.get() == Some(AngleStep::Auto),
        move |is_on: bool| set_step.set(is_on.then_some(AngleStep::Auto)),
    );
    let default_step = Signal::derive(move || if is_step_auto.0.get() { "auto" } else { "1" }.to_owned());
    view! {
        <div class="fields" role="group" aria-label=name>
            <NumberField label="Height min, m" placeholder=height value=number(|s| &mut s.height_min) />
            <NumberField label="Height max, m" placeholder=height value=number(|s| &mut s.height_max) />
            <NumberField label="Angle min, °" placeholder=first_deg value=number(|s| &mut s.angle_min) />
            <NumberField label="Angle max, °" placeholder=last_deg value=number(|s| &mut s.angle_max) />
            <NumberField label="Range min, m" placeholder="0" value=number(|s| &mut s.range_min) />
            <NumberField label="Range max, m" placeholder=range_m value=number(|s| &mut s.range_max) />
            <NumberField label="Angle step, °" placeholder=default_step value=step_deg />
            <NumberField label="Empty beam, m" placeholder="inf or NaN" value=number(|s| &mut s.empty) />
            <EnumSelect label="Beam takes" value=bind_with_default(settings, |s| &mut s.reduce) />
            <EnumSelect label="Distance" value=bind_with_default(settings, |s| &mut s.distance) />
            <EnumSelect label="Beam in its bin" value=bind_with_default(settings, |s| &mut s.align) />
            <NumberField label="Slice bottom, m" placeholder="-0.25" value=number(|s| &mut s.slice_bottom) />
            <EnumSelect label="Scan frame" value=bind_optional(settings, |s| &mut s.scan_frame) />
            <Checkbox label="Step follows the rays" on=is_step_auto />
        </div>
    }
}
