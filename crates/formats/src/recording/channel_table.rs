//! The channels of one file and the locations of their messages, as collected during indexing.

use std::collections::{BTreeMap, HashMap};

use super::limits::{IndexBudget, MAX_CHANNELS};
use super::record::{Channel, MessageType};
use super::topic::{IndexEntry, Topic, TopicContent};
use crate::error::{Result, invalid};

/// The memory of a topic, apart from its names and its entries.
const TOPIC_BYTES: usize = 512;

#[derive(Default)]
pub(super) struct ChannelTable {
    /// The first and the last log time.
    pub span_nanos: Option<[u64; 2]>,
    type_names: HashMap<u16, String>,
    channels: BTreeMap<u32, Channel>,
    messages: BTreeMap<u32, ChannelMessages>,
    /// Incremented by every schema and channel record, which invalidates the cached contents.
    revision: u64,
}

#[derive(Default)]
struct ChannelMessages {
    count: u64,
    /// Empty for a channel of [`TopicContent::Other`], to save memory.
    entries: Vec<IndexEntry>,
    /// `None` while the channel is undefined.
    cached_content: Option<TopicContent>,
    cached_revision: u64,
}

/// The memory that a message takes during replay, or `None` if it gets no entry.
fn get_message_cost_bytes(content: Option<TopicContent>) -> Option<u64> {
    match content {
        Some(TopicContent::Other) => None,
        Some(TopicContent::Tf | TopicContent::StaticTf | TopicContent::Log) => {
            Some(size_of::<IndexEntry>() as u64)
        }
        // A sample also has a frame time and gap counts. An undefined channel may prove to be a sensor's.
        Some(TopicContent::Samples(_)) | None => Some(64),
        // Every description is decoded when the recording is opened.
        Some(TopicContent::Sensors) => Some(1024),
    }
}

fn get_type_name<'a>(channel: &'a Channel, type_names: &'a HashMap<u16, String>) -> &'a str {
    match &channel.message_type {
        MessageType::Named(name) => name,
        MessageType::InSchema(id) => type_names.get(id).map_or("", String::as_str),
    }
}

fn classify_channel(channel: &Channel, type_names: &HashMap<u16, String>) -> TopicContent {
    let classify = |_| TopicContent::classify(&channel.topic, get_type_name(channel, type_names));
    channel.encoding.map_or(TopicContent::Other, classify)
}

fn check_channel_count(count: usize) -> Result<()> {
    if count > MAX_CHANNELS {
        return Err(invalid!("the recording has too many channels: the limit is {MAX_CHANNELS}"));
    }
    Ok(())
}

impl ChannelTable {
    pub fn is_defined(&self, channel_id: u32) -> bool {
        self.channels.contains_key(&channel_id)
    }

    pub fn add_schema(&mut self, id: u16, type_name: String) {
        self.revision += 1;
        self.type_names.insert(id, type_name);
    }

    pub fn add_channel(&mut self, id: u32, channel: Channel) -> Result<()> {
        self.revision += 1;
        self.channels.insert(id, channel);
        check_channel_count(self.channels.len())
    }

    pub fn add_messages(
        &mut self,
        channel_id: u32,
        entries: impl IntoIterator<Item = IndexEntry>,
        budget: &mut IndexBudget,
    ) -> Result<()> {
        let messages = self.messages.entry(channel_id).or_default();
        if messages.cached_revision != self.revision {
            let channel = self.channels.get(&channel_id);
            messages.cached_content = channel.map(|channel| classify_channel(channel, &self.type_names));
            messages.cached_revision = self.revision;
        }
        let cost_bytes = get_message_cost_bytes(messages.cached_content);
        for entry in entries {
            let [first, last] = self.span_nanos.unwrap_or([entry.log_nanos; 2]);
            self.span_nanos = Some([first.min(entry.log_nanos), last.max(entry.log_nanos)]);
            messages.count += 1;
            let Some(cost_bytes) = cost_bytes else { continue };
            budget.charge_memory(cost_bytes)?;
            // Grow by an eighth, because doubling could allocate twice the budget.
            if messages.entries.len() == messages.entries.capacity() {
                messages.entries.reserve_exact(messages.entries.len() / 8 + 4);
            }
            messages.entries.push(entry);
        }
        check_channel_count(self.messages.len())
    }

    /// Returns the topics that have messages. The channels of several publishers of one topic are merged.
    pub fn into_topics(
        self,
        budget: &mut IndexBudget,
        mut add_warning: impl FnMut(String),
    ) -> Result<Vec<Topic>> {
        let mut topics: BTreeMap<(&str, &str), Topic> = BTreeMap::new();
        for (id, ChannelMessages { count, entries, .. }) in self.messages {
            let Some(channel) = self.channels.get(&id) else {
                add_warning(format!("{count} messages are on channel {id}, which the file never defines"));
                continue;
            };
            let (name, type_name) = (channel.topic.as_str(), get_type_name(channel, &self.type_names));
            budget.charge_memory((TOPIC_BYTES + name.len() + type_name.len()) as u64)?;
            let topic = topics.entry((name, type_name)).or_insert_with(|| Topic {
                name: name.to_owned(),
                type_name: type_name.to_owned(),
                message_count: 0,
                content: classify_channel(channel, &self.type_names),
                encoding: channel.encoding,
                entries: Vec::new(),
            });
            topic.append_messages(count, entries);
        }
        let mut topics: Vec<Topic> = topics.into_values().collect();
        topics.iter_mut().for_each(|topic| finalize_topic(topic, &mut add_warning));
        topics.retain(|topic| topic.message_count > 0);
        Ok(topics)
    }
}

/// Makes the message count of a supported topic equal its number of entries, and removes the entries of other
/// topics.
///
/// The two differ if a corrupt file defines a channel's type after some of its messages.
fn finalize_topic(topic: &mut Topic, add_warning: &mut impl FnMut(String)) {
    let entry_count = topic.entries.len() as u64;
    if topic.content == TopicContent::Other {
        topic.entries = Vec::new();
    } else if entry_count < topic.message_count {
        let (skipped_count, name) = (topic.message_count - entry_count, &topic.name);
        add_warning(format!(
            "{skipped_count} messages of {name} come before their type is defined, and are skipped"
        ));
        topic.message_count = entry_count;
    }
    topic.entries.sort_unstable();
}
