//! The queue between a producer that must not wait and a consumer that may lag. It counts every item it discards.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

/// Added to each item's size, so that the byte budget also bounds the number of small items.
const ITEM_OVERHEAD_BYTES: usize = 1024;

/// Under [`QueuePolicy::Latest`], this bounds a lane even if its newest item depends on all the others.
const MAX_LANE_LENGTH: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QueuePolicy {
    /// Keeps items in order up to `max_bytes`, then rejects new ones and marks their position.
    Lossless { max_bytes: usize },
    /// Keeps the newest item of each lane, and the items before it up to `max_age` and `max_bytes`.
    Latest { max_age: Duration, max_bytes: usize },
}

pub trait QueueItem {
    /// Under [`QueuePolicy::Latest`], each key has a lane with a budget of its own.
    type Key: Clone + Ord;

    fn get_key(&self) -> Self::Key;

    fn get_size_bytes(&self) -> usize;

    fn get_unix_ms(&self) -> f64;

    /// Whether this item makes `older` obsolete. Removing an obsolete item is not a loss.
    fn supersedes(&self, _older: &Self) -> bool {
        false
    }

    /// Whether this item is unusable without `older`, which is then kept beyond the budget.
    fn depends_on(&self, _older: &Self) -> bool {
        false
    }

    /// A lossless queue accepts such an item up to twice its budget.
    fn has_priority(&self) -> bool {
        false
    }
}

#[derive(Debug, PartialEq)]
pub enum Dequeued<T> {
    Item(T),
    /// A lossless queue rejected this many items at this position.
    Overflow(u64),
}

struct Lane<T> {
    /// Each entry has its insertion index. Never empty while the lane is in the map.
    entries: VecDeque<(u64, Dequeued<T>)>,
    size_bytes: usize,
}

struct State<T: QueueItem> {
    /// A lossless queue has the one lane `None`.
    lanes: BTreeMap<Option<T::Key>, Lane<T>>,
    next_index: u64,
    lost_count: u64,
    is_closed: bool,
}

pub struct Queue<T: QueueItem> {
    policy: QueuePolicy,
    state: Mutex<State<T>>,
    /// Shared by all queues of one kind of output.
    total_lost_count: Arc<AtomicU64>,
    thread_waker: Condvar,
    task_waker: Notify,
}

impl<T: QueueItem> Queue<T> {
    pub fn new(policy: QueuePolicy, total_lost_count: Arc<AtomicU64>) -> Self {
        let state =
            Mutex::new(State { lanes: BTreeMap::new(), next_index: 0, lost_count: 0, is_closed: false });
        Self { policy, state, total_lost_count, thread_waker: Condvar::new(), task_waker: Notify::new() }
    }

    /// Has no effect on a closed queue.
    pub fn push(&self, item: T) {
        self.push_without_waking(item);
        self.thread_waker.notify_one();
        self.task_waker.notify_one();
    }

    /// The consumer finds the item when something else wakes it.
    pub fn push_without_waking(&self, item: T) {
        let state = &mut *self.state.lock();
        if state.is_closed {
            return;
        }
        let key = matches!(self.policy, QueuePolicy::Latest { .. }).then(|| item.get_key());
        let lane = state.lanes.entry(key).or_insert_with(|| Lane { entries: VecDeque::new(), size_bytes: 0 });
        let lost_count = match self.policy {
            QueuePolicy::Lossless { max_bytes } => lane.push_or_reject(state.next_index, item, max_bytes),
            QueuePolicy::Latest { max_age, max_bytes } => {
                lane.push_and_evict(state.next_index, item, max_age, max_bytes)
            }
        };
        state.next_index += 1;
        if lost_count > 0 {
            state.lost_count += lost_count;
            self.total_lost_count.fetch_add(lost_count, Ordering::Relaxed);
        }
    }

    /// Removes the oldest entry.
    pub fn try_pop(&self) -> Option<Dequeued<T>> {
        self.state.lock().pop_oldest()
    }

    /// Blocks until there is an entry. Returns `None` at `deadline`, and when the queue is closed and empty.
    pub fn pop_until(&self, deadline: Instant) -> Option<Dequeued<T>> {
        let mut state = self.state.lock();
        let is_idle = |state: &mut State<T>| state.lanes.is_empty() && !state.is_closed;
        self.thread_waker.wait_while_until(&mut state, is_idle, deadline);
        state.pop_oldest()
    }

    /// Removes up to `max_count` items of the lane that has waited longest among those whose key `is_ready` accepts.
    pub fn pop_lane(&self, is_ready: impl Fn(&T::Key) -> bool, max_count: usize) -> Option<Vec<T>> {
        let mut state = self.state.lock();
        let key = state.find_oldest_lane(is_ready)?;
        let entries = std::iter::from_fn(|| state.pop_from(&key)).take(max_count);
        let items = entries
            .filter_map(|entry| if let Dequeued::Item(item) = entry { Some(item) } else { None })
            .collect();
        if state.lanes.contains_key(&key) {
            self.task_waker.notify_one();
        }
        Some(items)
    }

    /// Returns after the next [`Self::push`], or at once if there has been one since the last call.
    pub async fn wait_for_push(&self) {
        self.task_waker.notified().await;
    }

    pub fn get_lost_count(&self) -> u64 {
        self.state.lock().lost_count
    }

    /// Entries that are already queued can still be removed.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.thread_waker.notify_one();
    }

    pub fn is_closed_and_empty(&self) -> bool {
        let state = self.state.lock();
        state.is_closed && state.lanes.is_empty()
    }
}

impl<T: QueueItem> State<T> {
    fn find_oldest_lane(&self, is_ready: impl Fn(&T::Key) -> bool) -> Option<Option<T::Key>> {
        let ready_lanes = self.lanes.iter().filter(|(key, _)| key.as_ref().is_none_or(&is_ready));
        ready_lanes.min_by_key(|(_, lane)| lane.entries[0].0).map(|(key, _)| key.clone())
    }

    fn pop_oldest(&mut self) -> Option<Dequeued<T>> {
        let key = self.find_oldest_lane(|_| true)?;
        self.pop_from(&key)
    }

    fn pop_from(&mut self, key: &Option<T::Key>) -> Option<Dequeued<T>> {
        let lane = self.lanes.get_mut(key)?;
        let entry = lane.pop_front();
        if lane.entries.is_empty() {
            self.lanes.remove(key);
        }
        entry
    }
}

impl<T: QueueItem> Dequeued<T> {
    fn get_size_bytes(&self) -> usize {
        ITEM_OVERHEAD_BYTES + if let Self::Item(item) = self { item.get_size_bytes() } else { 0 }
    }
}

impl<T: QueueItem> Lane<T> {
    /// Returns the number of items lost.
    fn push_or_reject(&mut self, index: u64, item: T, max_bytes: usize) -> u64 {
        if self.size_bytes < if item.has_priority() { 2 * max_bytes } else { max_bytes } {
            self.push_back(index, Dequeued::Item(item));
            return 0;
        }
        match self.entries.back_mut() {
            Some((_, Dequeued::Overflow(count))) => *count += 1,
            _ => self.push_back(index, Dequeued::Overflow(1)),
        }
        1
    }

    /// Returns the number of items lost.
    fn push_and_evict(&mut self, index: u64, item: T, max_age: Duration, max_bytes: usize) -> u64 {
        while let Some((_, obsolete)) = self
            .entries
            .pop_back_if(|(_, entry)| matches!(entry, Dequeued::Item(older) if item.supersedes(older)))
        {
            self.size_bytes -= obsolete.get_size_bytes();
        }
        let mut lost_count = 0;
        while let Some((_, Dequeued::Item(oldest))) = self.entries.front() {
            let is_expired = item.get_unix_ms() - oldest.get_unix_ms() > max_age.as_secs_f64() * 1e3;
            let is_kept = item.depends_on(oldest) || !is_expired && self.size_bytes <= max_bytes;
            if is_kept && self.entries.len() < MAX_LANE_LENGTH {
                break;
            }
            self.pop_front();
            lost_count += 1;
        }
        self.push_back(index, Dequeued::Item(item));
        lost_count
    }

    fn push_back(&mut self, index: u64, entry: Dequeued<T>) {
        self.size_bytes += entry.get_size_bytes();
        self.entries.push_back((index, entry));
    }

    fn pop_front(&mut self) -> Option<Dequeued<T>> {
        let (_, entry) = self.entries.pop_front()?;
        self.size_bytes -= entry.get_size_bytes();
        Some(entry)
    }
}
