//! Labelled controls, built on native elements for keyboard and screen reader support.

use leptos::html;
use leptos::prelude::*;

use crate::model::format::{NO_VALUE, format_compact};
use crate::model::view::Labelled;
use crate::ui::app::use_app;

/// A signal and its setter, as returned by `slice!`.
pub type Binding<T> = (Signal<T>, SignalSetter<T>);

pub fn bind<T: Send + Sync + 'static>(
    get: impl Fn() -> T + Send + Sync + 'static,
    set: impl Fn(T) + Send + Sync + 'static,
) -> Binding<T> {
    (Signal::derive(get), SignalSetter::map(set))
}

/// Returns a getter for a control's value that also reruns after a rejected change, which reverts the control.
pub fn revert_on_rejection<T>(
    get: impl Fn() -> T + Send + Sync + 'static,
) -> impl Fn() -> T + Send + Sync + 'static {
    let change_rejected = use_app().change_rejected;
    move || {
        change_rejected.track();
        get()
    }
}

#[component]
pub fn Checkbox(label: &'static str, on: Binding<bool>) -> impl IntoView {
    let (is_on, set) = on;
    view! {
        <label class="toggle">
            <input type="checkbox" prop:checked=revert_on_rejection(move || is_on.get()) on:change:target=move |event| set.set(event.target().checked()) />
            {label}
        </label>
    }
}

/// A button with a pressed state.
#[component]
pub fn ToggleButton(label: &'static str, title: &'static str, on: Binding<bool>) -> impl IntoView {
    let (is_on, set) = on;
    view! {
        <button title=title aria-pressed=move || is_on.get().to_string() on:click=move |_| set.set(!is_on.get())>
            {label}
        </button>
    }
}

/// A drop-down list of `options`, bound to the selected index.
#[component]
pub fn Select(label: &'static str, options: Signal<Vec<String>>, selected: Binding<usize>) -> impl IntoView {
    let (selected, select) = selected;
    let selected = Signal::derive(revert_on_rejection(move || selected.get()));
    let option = move |(index, text): (usize, String)| {
        view! { <option prop:selected=move || selected.get() == index>{text}</option> }
    };
    view! {
        <label class="field">
            <span>{label}</span>
            <select aria-label=label on:change:target=move |event| select.set(event.target().selected_index() as usize)>
                {move || options.get().into_iter().enumerate().map(option).collect_view()}
            </select>
        </label>
    }
}

#[component]
pub fn EnumSelect<T: Labelled>(label: &'static str, value: Binding<T>) -> impl IntoView {
    let (value, set) = value;
    let options = Signal::stored(T::LABELS.iter().map(|(_, label)| (*label).to_owned()).collect());
    let index = move || T::LABELS.iter().position(|(variant, _)| *variant == value.get()).unwrap_or(0);
    view! { <Select label options selected=bind(index, move |index| set.set(T::LABELS[index].0)) /> }
}

#[component]
pub fn Slider(
    label: &'static str,
    unit: &'static str,
    limits: [f64; 2],
    step: f64,
    value: Binding<f64>,
    /// The values of the positions, which are then indices.
    #[prop(optional)]
    stops: &'static [f64],
) -> impl IntoView {
    let (value, set) = value;
    let position = move || {
        if stops.is_empty() { value.get() } else { stops.partition_point(|stop| *stop < value.get()) as f64 }
    };
    let select = move |position: f64| set.set(stops.get(position as usize).copied().unwrap_or(position));
    let text = move || format!("{}{unit}", format_compact(value.get()));
    view! {
        <label class="field slider">
            <span>{label}</span>
            <input
                type="range" aria-label=label min=limits[0] max=limits[1] step=step prop:value=position aria-valuetext=text
                on:input:target=move |event| select(event.target().value_as_number())
            />
            <span class="value">{text}</span>
        </label>
    }
}

/// An input for an optional number. `placeholder` describes the default.
#[component]
pub fn NumberField(
    label: &'static str,
    #[prop(into)] placeholder: Signal<String>,
    value: Binding<Option<f64>>,
) -> impl IntoView {
    let (value, set) = value;
    // Without the memo, every state message would overwrite the text being typed.
    let text = Memo::new(move |_| value.get().map(|number| number.to_string()).unwrap_or_default());
    view! {
        <label class="field">
            <span>{label}</span>
            <input
                type="number" step="any" placeholder=placeholder prop:value=text
                on:change:target=move |event| {
                    set.set(Some(event.target().value_as_number()).filter(|number| number.is_finite()));
                    event.target().set_value(&text.get_untracked());
                }
            />
        </label>
    }
}

/// A label and its value, for a `<dl>`. `id` is the value's `data-testid`.
#[component]
pub fn Figure(
    label: &'static str,
    id: &'static str,
    #[prop(optional)] tooltip: &'static str,
    /// Displayed below the value.
    #[prop(optional)]
    explanation: Option<&'static str>,
    #[prop(into)] value: Callback<(), Option<String>>,
) -> impl IntoView {
    let text = Memo::new(move |_| value.run(()).unwrap_or_else(|| NO_VALUE.to_owned()));
    view! {
        <div class="figure" title=tooltip>
            <dt>{label}</dt>
            <dd data-testid=id data-value=text>{text}</dd>
            {explanation.map(|text| view! { <dd class="explanation">{text}</dd> })}
        </div>
    }
}

/// A collapsible section, initially collapsed. Its children are mounted only while it is open. Its state is stored
/// in `open`, or else under `title` and `scope`.
#[component]
pub fn Collapsible(
    title: &'static str,
    #[prop(optional)] scope: String,
    #[prop(optional)] open: Option<Binding<bool>>,
    children: ChildrenFn,
) -> impl IntoView {
    let (is_open, set) = open.unwrap_or_else(|| {
        let (sections, key) = (use_app().open_sections, StoredValue::new(scope + title));
        let is_open = Memo::new(move |_| sections.read().contains(&*key.read_value()));
        let set = move |is_open| {
            _ = if is_open {
                sections.write().insert(key.get_value())
            } else {
                sections.write().remove(&*key.read_value())
            }
        };
        (is_open.into(), SignalSetter::map(set))
    });
    view! {
        <section class="fold">
            <h2>
                <button aria-expanded=move || is_open.get().to_string() on:click=move |_| set.set(!is_open.get())>
                    {title}
                </button>
            </h2>
            {move || is_open.get().then(|| view! { <div class="stack">{children()}</div> })}
        </section>
    }
}

/// A modal dialog. Its children are mounted only while it is open.
#[component]
pub fn Dialog(title: &'static str, is_open: RwSignal<bool>, children: ChildrenFn) -> impl IntoView {
    let dialog = NodeRef::<html::Dialog>::new();
    Effect::new(move || match dialog.get() {
        Some(dialog) if is_open.get() => drop(dialog.show_modal()),
        Some(dialog) => dialog.close(),
        None => {}
    });
    // The event is queued, so the dialog may have been reopened before it arrives.
    let handle_close = move |_| {
        if dialog.get_untracked().is_none_or(|dialog| !dialog.open()) {
            is_open.set(false);
        }
    };
    view! {
        <dialog node_ref=dialog aria-label=title on:close=handle_close>
            <div class="stack">
                <div class="row spread">
                    <h2>{title}</h2>
                    <button on:click=move |_| is_open.set(false)>"Close"</button>
                </div>
                {move || is_open.get().then(|| children())}
                <Show when=move || is_open.get()><Toast /></Show>
            </div>
        </dialog>
    }
}

/// The latest error. A dialog covers the page's own, so it has another.
#[component]
pub fn Toast() -> impl IntoView {
    let toast = use_app().toast;
    view! { <div role="alert">{move || toast.get().map(|text| view! { <p class="toast">{text}</p> })}</div> }
}

#[component]
pub fn Warnings(#[prop(into)] messages: Signal<Vec<String>>) -> impl IntoView {
    let messages = Memo::new(move |_| messages.get());
    move || messages.get().into_iter().map(|text| view! { <p class="warning">{text}</p> }).collect_view()
}
