//! Exchanges the token for single-use tickets. The response also tells whether the token is valid.

use gloo_net::http::Method;
use leptos::prelude::*;

use crate::ui::api::{build_request_with_token, read_response};
use crate::ui::token::{list_tokens, save_token};

const UNAUTHORIZED: u16 = 401;

/// The reason for which the page asks for a token.
#[derive(Clone, Copy, PartialEq)]
pub enum Prompt {
    Missing,
    /// The server has never accepted a token from this page.
    Rejected,
    /// The server accepted this page's token, and no longer does.
    Revoked,
}

#[derive(Clone, Copy, Default)]
pub struct Login {
    pub(super) prompt: RwSignal<Option<Prompt>>,
    pub(super) was_accepted: StoredValue<bool>,
}

impl Login {
    /// Requests a ticket with each known token. If the server rejects them all, opens the dialog and returns `None`.
    pub async fn request_ticket(self) -> Result<Option<String>, String> {
        let tokens = list_tokens();
        for index in 0..tokens.len().max(1) {
            if let Some(ticket) = self.exchange_token(tokens.get(index).map(String::as_str)).await? {
                return Ok(Some(ticket));
            }
        }
        // The rejection is out of date if a token was saved during the request.
        if tokens == list_tokens() {
            self.prompt.set(Some(match (tokens.is_empty(), self.was_accepted.get_value()) {
                (true, _) => Prompt::Missing,
                (false, false) => Prompt::Rejected,
                (false, true) => Prompt::Revoked,
            }));
        }
        Ok(None)
    }

    /// Returns a ticket, saves `token` and closes the dialog. Returns `None` if the server rejects `token`.
    pub(super) async fn exchange_token(self, token: Option<&str>) -> Result<Option<String>, String> {
        let response = build_request_with_token(Method::POST, "api/tickets", token).send().await;
        let response = response.map_err(|error| format!("request to api/tickets failed: {error}"))?;
        if response.status() == UNAUTHORIZED {
            return Ok(None);
        }
        let body = read_response(response).await?;
        let ticket = body["ticket"].as_str().ok_or("the response of api/tickets has no ticket")?;
        token.into_iter().for_each(save_token);
        self.was_accepted.set_value(true);
        self.prompt.set(None);
        Ok(Some(ticket.to_owned()))
    }
}

pub fn append_ticket(path: &str, ticket: &str) -> String {
    format!("{path}{}ticket={ticket}", if path.contains('?') { '&' } else { '?' })
}
