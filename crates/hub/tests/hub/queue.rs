use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use lidarscope_hub::{Dequeued, Queue, QueueItem, QueuePolicy};

const ITEM_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq)]
struct Message {
    key: char,
    unix_ms: u32,
}

impl QueueItem for Message {
    type Key = char;

    fn get_key(&self) -> char {
        self.key
    }

    fn get_size_bytes(&self) -> usize {
        ITEM_BYTES
    }

    fn get_unix_ms(&self) -> f64 {
        self.unix_ms.into()
    }
}

fn push_messages(queue: &Queue<Message>, key: char, times_ms: impl IntoIterator<Item = u32>) {
    times_ms.into_iter().for_each(|unix_ms| queue.push(Message { key, unix_ms }));
}

fn drain_queue(queue: &Queue<Message>) -> Vec<String> {
    let format_entry = |entry| match entry {
        Dequeued::Item(Message { key, unix_ms }) => format!("{key}{unix_ms}"),
        Dequeued::Overflow(count) => format!("overflow {count}"),
    };
    std::iter::from_fn(|| queue.try_pop()).map(format_entry).collect()
}

fn create_latest_queue(max_bytes: usize, counter: &Arc<AtomicU64>) -> Queue<Message> {
    Queue::new(QueuePolicy::Latest { max_age: Duration::from_secs(1), max_bytes }, Arc::clone(counter))
}

#[test]
fn lossless_queue_rejects_new_items_when_full_and_marks_their_position() {
    let queue = Queue::new(QueuePolicy::Lossless { max_bytes: 2 * ITEM_BYTES }, Arc::default());
    push_messages(&queue, 'a', 0..5);
    assert_eq!(queue.try_pop(), Some(Dequeued::Item(Message { key: 'a', unix_ms: 0 })));
    push_messages(&queue, 'b', 5..7);
    assert_eq!(drain_queue(&queue), ["a1", "overflow 3", "b5", "overflow 1"]);
    assert_eq!(queue.get_lost_count(), 4);
}

#[test]
fn latest_queue_evicts_by_bytes_within_each_lane() {
    let queue = create_latest_queue(ITEM_BYTES * 3 / 2, &Arc::default());
    push_messages(&queue, 'b', [0]);
    push_messages(&queue, 'a', 1..6);
    assert_eq!(drain_queue(&queue), ["b0", "a4", "a5"]);
    assert_eq!(queue.get_lost_count(), 3);
}

#[test]
fn latest_queue_evicts_by_age() {
    let queue = create_latest_queue(usize::MAX, &Arc::default());
    push_messages(&queue, 'a', [0, 400, 500, 1500]);
    assert_eq!(drain_queue(&queue), ["a500", "a1500"]);
    assert_eq!(queue.get_lost_count(), 2);
}

#[test]
fn shared_counter_sums_the_losses_of_all_queues_and_outlives_them() {
    let counter = Arc::default();
    for message_count in [3, 5] {
        push_messages(&create_latest_queue(0, &counter), 'a', 0..message_count);
    }
    assert_eq!(counter.load(Ordering::Relaxed), 2 + 4);
}
