//! Single-use credentials for requests to which a browser cannot add a header: WebSocket handshakes and downloads.
//!
//! A ticket is sent in the URL. By the time that it is in a log or in the download history, it is no longer valid.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::{Extension, Json};
use parking_lot::Mutex;
use serde::Serialize;
use subtle::ConstantTimeEq;

use super::error::ApiError;

const TICKET_LIFETIME: Duration = Duration::from_secs(30);

/// Issuing a ticket beyond this count evicts the oldest.
const MAX_UNUSED_TICKETS: usize = 1024;

/// The unused tickets with their expiry times, oldest first.
#[derive(Default)]
pub struct TicketStore(Mutex<VecDeque<(String, Instant)>>);

impl TicketStore {
    fn issue_ticket(&self, now: Instant) -> anyhow::Result<String> {
        let (ticket, mut unused) = (generate_secret()?, self.0.lock());
        if unused.len() == MAX_UNUSED_TICKETS {
            unused.pop_front();
        }
        unused.push_back((ticket.clone(), now + TICKET_LIFETIME));
        Ok(ticket)
    }

    /// Invalidates `offered`, and returns whether it was valid at `now`.
    pub fn redeem_ticket(&self, offered: &str, now: Instant) -> bool {
        let mut unused = self.0.lock();
        let index = unused.iter().position(|(ticket, _)| ticket.as_bytes().ct_eq(offered.as_bytes()).into());
        index.and_then(|index| unused.remove(index)).is_some_and(|(_, expiry)| now < expiry)
    }
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct IssuedTicket {
    ticket: String,
}

/// Issues a ticket. As `?ticket=...`, it replaces the token in one GET request within 30 seconds.
#[utoipa::path(post, path = "/api/tickets", responses((status = OK, body = IssuedTicket)))]
pub async fn create_ticket(
    Extension(tickets): Extension<Arc<TicketStore>>,
) -> Result<Json<IssuedTicket>, ApiError> {
    Ok(Json(IssuedTicket { ticket: tickets.issue_ticket(Instant::now()).map_err(ApiError::internal)? }))
}

/// Returns 128 random bits as hexadecimal digits.
pub fn generate_secret() -> anyhow::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("cannot generate a secret: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_expires_after_30_seconds() {
        let (store, now) = (TicketStore::default(), Instant::now());
        let results = [29, 30].map(|age_s| {
            store.redeem_ticket(&store.issue_ticket(now).unwrap(), now + Duration::from_secs(age_s))
        });
        assert_eq!(results, [true, false]);
    }

    #[test]
    fn a_ticket_beyond_the_limit_evicts_only_the_oldest() {
        let (store, now) = (TicketStore::default(), Instant::now());
        let tickets = Vec::from_iter((0..=MAX_UNUSED_TICKETS).map(|_| store.issue_ticket(now).unwrap()));
        assert!(!store.redeem_ticket(&tickets[0], now));
        assert!(tickets[1..].iter().all(|ticket| store.redeem_ticket(ticket, now)));
    }
}
