//! The modal dialog that asks for the token.

use leptos::prelude::*;
use leptos::task::spawn_local;
use leptos::{ev, html};
use web_sys::Url;

use super::tickets::{Login, Prompt};

#[component]
pub fn TokenDialog(login: Login) -> impl IntoView {
    let (prompt, dialog) = (Memo::new(move |_| login.prompt.get()), NodeRef::<html::Dialog>::new());
    let update_dialog = move || match (prompt.get(), dialog.get()) {
        (Some(_), Some(dialog)) => drop(dialog.show_modal()),
        (None, Some(dialog)) => dialog.close(),
        (_, None) => {}
    };
    Effect::new(update_dialog);
    // Before the first connection there is no data behind the dialog, so the backdrop is opaque.
    let class = move || {
        if prompt.get().is_some() && login.was_accepted.get_value() { "login" } else { "login opaque" }
    };
    // Escape closes any dialog. This one reopens, because the page cannot continue without a token.
    view! {
        <dialog node_ref=dialog class=class aria-label="Login" on:close=move |_| untrack(update_dialog)>
            {move || prompt.get().map(|prompt| view! { <TokenForm login prompt /> })}
        </dialog>
    }
}

#[component]
fn TokenForm(login: Login, prompt: Prompt) -> impl IntoView {
    let (title, explanation) = match prompt {
        Prompt::Missing => ("Token required", "This dashboard requires a token."),
        Prompt::Rejected => {
            ("Token required", "The token in the address or saved in this browser is not valid.")
        }
        Prompt::Revoked => (
            "The token has stopped working",
            "The server now requires a different token. A generated token changes at each start.",
        ),
    };
    let (input, error) = (NodeRef::<html::Input>::new(), RwSignal::new(String::new()));
    input.on_load(|input| drop(input.focus()));
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let token = parse_token(&input.get_untracked().map_or_default(|input| input.value()));
        error.set(String::new());
        spawn_local(async move {
            let message = match login.exchange_token(Some(&token)).await {
                Ok(Some(_)) => return,
                Ok(None) => "The server rejected this token.".to_owned(),
                Err(message) => message,
            };
            // The form is unmounted if another tab has logged in during the request.
            error.try_set(message);
        });
    };
    view! {
        <form class="stack" on:submit=submit>
            <h1><img src="icon.svg" alt="" />{title}</h1>
            <p>{explanation}</p>
            <label class="field">
                <span>"Token, or the URL that lidarscope printed"</span>
                <input node_ref=input type="password" autocomplete="current-password" required />
            </label>
            <p class="problem" role="status">{error}</p>
            <button class="primary">"Connect"</button>
        </form>
    }
}

/// Returns the `token` parameter if `text` is a URL that has one, and otherwise `text` without outer whitespace.
fn parse_token(text: &str) -> String {
    Url::new(text)
        .ok()
        .and_then(|url| url.search_params().get("token"))
        .unwrap_or_else(|| text.trim().to_owned())
}
