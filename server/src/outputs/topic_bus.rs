//! Topics and their subscribers. Publishing never blocks, and a subscriber that lags loses its oldest messages.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use lidarscope_formats::ros::mapping::TopicMessage;
use lidarscope_formats::ros::{Encoding, Message, Spec, msg};
use lidarscope_hub::{Dequeued, Queue, QueueItem, QueuePolicy};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::task::run_blocking;

const MAX_MESSAGE_AGE: Duration = Duration::from_secs(1);

/// A message that is serialised when its first subscriber is ready for it, and then shared.
struct SharedMessage {
    message: TopicMessage,
    encoding: Encoding,
    /// The size of the points of a cloud message. 0 for other messages.
    cloud_bytes: usize,
    bytes: OnceLock<Bytes>,
}

pub struct QueuedMessage {
    pub subscription_id: u32,
    /// Since the bus was created.
    queued_ms: f64,
    shared: Arc<SharedMessage>,
}

impl QueuedMessage {
    pub async fn encode(self) -> Bytes {
        let shared = self.shared;
        let is_expensive = shared.cloud_bytes > 0 && shared.bytes.get().is_none();
        let encode =
            move || shared.bytes.get_or_init(|| shared.message.encode(shared.encoding).into()).clone();
        if is_expensive { run_blocking(encode).await } else { encode() }
    }
}

impl QueueItem for QueuedMessage {
    type Key = u32;

    fn get_key(&self) -> u32 {
        self.subscription_id
    }

    fn get_size_bytes(&self) -> usize {
        self.shared.cloud_bytes
    }

    fn get_unix_ms(&self) -> f64 {
        self.queued_ms
    }
}

/// The pending messages of one connection.
pub struct SubscriberQueue(Queue<QueuedMessage>);

impl SubscriberQueue {
    pub async fn receive(&self) -> QueuedMessage {
        loop {
            if let Some(Dequeued::Item(message)) = self.0.try_pop() {
                return message;
            }
            self.0.wait_for_push().await;
        }
    }
}

struct Topic {
    spec: &'static Spec,
    /// The messages for a late subscriber, by latch key.
    latched: BTreeMap<String, Arc<SharedMessage>>,
    /// Each queue has the id of its subscription.
    subscribers: Vec<(u32, Weak<SubscriberQueue>)>,
}

#[derive(Clone)]
pub struct TopicInfo {
    pub name: String,
    pub spec: &'static Spec,
    pub is_latched: bool,
}

pub struct TopicBus {
    encoding: Encoding,
    queue_policy: QueuePolicy,
    loss_counter: Arc<AtomicU64>,
    created_at: Instant,
    topics: Mutex<BTreeMap<String, Topic>>,
    /// In order of creation. Topics are never removed.
    topic_list: watch::Sender<Vec<TopicInfo>>,
}

impl TopicBus {
    /// Each subscription keeps its newest message, and a backlog of up to `max_backlog_bytes`.
    pub fn new(encoding: Encoding, max_backlog_bytes: usize, loss_counter: Arc<AtomicU64>) -> Self {
        Self {
            encoding,
            queue_policy: QueuePolicy::Latest { max_age: MAX_MESSAGE_AGE, max_bytes: max_backlog_bytes },
            loss_counter,
            created_at: Instant::now(),
            topics: Mutex::default(),
            topic_list: watch::Sender::default(),
        }
    }

    pub fn watch_topics(&self) -> watch::Receiver<Vec<TopicInfo>> {
        self.topic_list.subscribe()
    }

    pub fn find_topic(&self, name: &str) -> Option<TopicInfo> {
        self.topic_list.borrow().iter().find(|topic| topic.name == name).cloned()
    }

    /// A topic's first message creates it and fixes its type; a remapped message of another type is ignored.
    /// `sample_bytes` is the size of the sample that `message` was mapped from, if any.
    pub fn publish(&self, message: TopicMessage, sample_bytes: usize) {
        let is_cloud = [msg::PointCloud2::SPEC.name, msg::PointCloud::SPEC.name].contains(&message.spec.name);
        let shared = Arc::new(SharedMessage {
            message,
            encoding: self.encoding,
            cloud_bytes: if is_cloud { sample_bytes } else { 0 },
            bytes: OnceLock::new(),
        });
        let TopicMessage { topic: name, spec, latched, latch_key, .. } = &shared.message;
        let mut topics = self.topics.lock();
        let topic = topics.entry(name.clone()).or_insert_with(|| {
            self.topic_list
                .send_modify(|list| list.push(TopicInfo { name: name.clone(), spec, is_latched: *latched }));
            Topic { spec, latched: BTreeMap::new(), subscribers: Vec::new() }
        });
        if topic.spec.name == spec.name {
            topic.subscribers.retain(|(id, queue)| {
                queue.upgrade().map(|queue| self.enqueue(&queue, *id, &shared)).is_some()
            });
            topic.latched.extend(latched.then(|| (latch_key.clone(), Arc::clone(&shared))));
        }
    }

    fn enqueue(&self, queue: &SubscriberQueue, subscription_id: u32, shared: &Arc<SharedMessage>) {
        let queued_ms = self.created_at.elapsed().as_secs_f64() * 1e3;
        queue.0.push(QueuedMessage { subscription_id, queued_ms, shared: Arc::clone(shared) });
    }

    /// Counts a message that was dequeued, but could not be sent.
    pub fn count_lost_message(&self) {
        self.loss_counter.fetch_add(1, Ordering::Relaxed);
    }

    pub fn create_queue(&self) -> Arc<SubscriberQueue> {
        Arc::new(SubscriberQueue(Queue::new(self.queue_policy, Arc::clone(&self.loss_counter))))
    }

    /// The subscription ends when `queue` is dropped. On a latched topic it starts with the retained messages.
    pub fn subscribe(&self, name: &str, queue: &Arc<SubscriberQueue>, subscription_id: u32) {
        if let Some(topic) = self.topics.lock().get_mut(name) {
            topic.latched.values().for_each(|shared| self.enqueue(queue, subscription_id, shared));
            topic.subscribers.retain(|(_, queue)| queue.strong_count() > 0);
            topic.subscribers.push((subscription_id, Arc::downgrade(queue)));
        }
    }

    pub fn unsubscribe(&self, queue: &Arc<SubscriberQueue>, subscription_id: u32) {
        for topic in self.topics.lock().values_mut() {
            topic
                .subscribers
                .retain(|(id, other)| (*id, other.as_ptr()) != (subscription_id, Arc::as_ptr(queue)));
        }
        queue.0.pop_lane(|id| *id == subscription_id, usize::MAX);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;

    use super::*;

    #[tokio::test]
    async fn only_delivered_messages_are_serialised_and_the_others_are_counted() {
        static BUILD_COUNT: AtomicU32 = AtomicU32::new(0);
        let loss_counter = Arc::default();
        let bus = TopicBus::new(Encoding::Ros1, 1000, Arc::clone(&loss_counter));
        let publish_cloud = |width| {
            let build = move || {
                BUILD_COUNT.fetch_add(1, Ordering::Relaxed);
                msg::PointCloud2 { width, ..Default::default() }
            };
            bus.publish(TopicMessage::new("/points", build), 2000);
        };
        publish_cloud(1);
        let queues = [bus.create_queue(), bus.create_queue()];
        queues.iter().for_each(|queue| bus.subscribe("/points", queue, 0));
        (2..=9).for_each(publish_cloud);
        assert_eq!((BUILD_COUNT.load(Ordering::Relaxed), loss_counter.load(Ordering::Relaxed)), (0, 2 * 7));

        for queue in queues {
            let bytes = queue.receive().await.encode().await;
            assert_eq!(msg::PointCloud2::decode(&bytes, Encoding::Ros1).unwrap().width, 9);
            assert!(queue.0.try_pop().is_none());
        }
        assert_eq!(BUILD_COUNT.load(Ordering::Relaxed), 1);
    }
}
