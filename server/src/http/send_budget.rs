//! Bounds the memory of the large messages and downloads that are being sent to clients.
//!
//! Clients that send the same bytes share one reservation. When the budget is full, a reservation that no client is
//! reading is revoked: its memory is freed at once, and its clients are disconnected when they ask for more.

use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;

const MAX_BYTES: usize = 256 << 20;

/// The size of the pieces in which a payload is written, each of which is copied to the connection's buffer.
pub const CHUNK_BYTES: usize = 256 << 10;

/// A reservation from which no chunk was read for this long can be revoked.
const STALL_DURATION: Duration = Duration::from_secs(2);

/// The longest wait for room in the budget.
pub const RESERVE_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub struct BudgetExceeded;

impl std::fmt::Display for BudgetExceeded {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the limit of {} MB of unsent data is reached; try again later", MAX_BYTES >> 20)
    }
}

impl std::error::Error for BudgetExceeded {}

#[derive(Default)]
pub struct SendBudget(Mutex<Vec<Weak<Reservation>>>);

pub struct Reservation {
    pub size_bytes: usize,
    /// The payload and the time of the last read. `None` once revoked.
    state: Mutex<Option<(Bytes, Instant)>>,
}

impl SendBudget {
    /// Waits for room until `deadline`. A payload larger than the budget is admitted when there is no other.
    pub async fn reserve(
        &self,
        payload: Bytes,
        deadline: Instant,
    ) -> Result<Arc<Reservation>, BudgetExceeded> {
        // A single chunk is no larger than the connection's own buffer.
        if payload.len() <= CHUNK_BYTES {
            return Ok(Reservation::new(payload));
        }
        loop {
            if let Some(reservation) = self.try_reserve(&payload) {
                return Ok(reservation);
            } else if Instant::now() >= deadline {
                return Err(BudgetExceeded);
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    fn try_reserve(&self, payload: &Bytes) -> Option<Arc<Reservation>> {
        let mut reservations = self.0.lock();
        let mut active = Vec::new();
        for reservation in reservations.iter().filter_map(Weak::upgrade) {
            let mut state = reservation.state.lock();
            let Some((bytes, read_at)) = state.as_mut() else { continue };
            // Clients of one sample share its allocation. Each request for an export has an allocation of its own.
            if bytes.as_ptr_range() == payload.as_ptr_range() || bytes == payload {
                *read_at = Instant::now();
                return Some(Arc::clone(&reservation));
            }
            active.push((*read_at, Arc::clone(&reservation)));
        }
        // The reservation with the oldest read comes last.
        active.sort_by_key(|(read_at, _)| std::cmp::Reverse(*read_at));
        let mut total_bytes = active.iter().map(|(_, other)| other.size_bytes).sum::<usize>() + payload.len();
        while total_bytes > MAX_BYTES && !active.is_empty() {
            let (_, stalled) = active.pop_if(|(read_at, _)| read_at.elapsed() >= STALL_DURATION)?;
            stalled.state.lock().take();
            total_bytes -= stalled.size_bytes;
        }
        let reservation = Reservation::new(payload.clone());
        *reservations =
            active.iter().map(|(_, other)| other).chain([&reservation]).map(Arc::downgrade).collect();
        Some(reservation)
    }
}

impl Reservation {
    fn new(payload: Bytes) -> Arc<Self> {
        Arc::new(Self { size_bytes: payload.len(), state: Mutex::new(Some((payload, Instant::now()))) })
    }

    /// There is at least one range, even for an empty payload.
    pub fn list_chunk_ranges(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let size_bytes = self.size_bytes;
        (0..size_bytes.max(1))
            .step_by(CHUNK_BYTES)
            .map(move |start| start..size_bytes.min(start + CHUNK_BYTES))
    }

    /// The result keeps the whole payload in memory, so it must be copied or dropped before the next wait.
    pub fn read_chunk(&self, range: Range<usize>) -> Result<Bytes, BudgetExceeded> {
        let mut state = self.state.lock();
        let (payload, read_at) = state.as_mut().ok_or(BudgetExceeded)?;
        *read_at = Instant::now();
        Ok(payload.slice(range))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn full_budget_refuses_while_clients_read_and_revokes_the_one_that_stalls() {
        let (budget, allocate) = (SendBudget::default(), |byte| Bytes::from(vec![byte; MAX_BYTES / 2]));
        let reading = budget.reserve(allocate(0), Instant::now()).await.unwrap();
        let stalled = budget.reserve(allocate(1), Instant::now()).await.unwrap();
        assert!(Arc::ptr_eq(&reading, &budget.reserve(allocate(0), Instant::now()).await.unwrap()));
        assert!(budget.reserve(allocate(2), Instant::now() + STALL_DURATION / 2).await.is_err());

        reading.read_chunk(0..1).unwrap();
        budget.reserve(allocate(2), Instant::now() + RESERVE_TIMEOUT).await.unwrap();
        assert!(reading.read_chunk(1..2).is_ok() && stalled.read_chunk(0..1).is_err());
    }
}
