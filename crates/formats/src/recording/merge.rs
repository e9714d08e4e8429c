//! Joins the files of a recording, without those that repeat another.

use std::collections::HashMap;

use super::reader::Recording;
use super::topic::{MessageLocation, Topic};
use crate::ros::Encoding;

fn get_topic_key(topic: &Topic) -> (String, String, Option<Encoding>) {
    (topic.name.clone(), topic.type_name.clone(), topic.encoding)
}

impl Recording {
    /// Returns `None` without `parts`. A part whose messages are all in another is skipped: converting or
    /// decompressing a bag leaves such a copy beside it.
    pub(crate) fn merge(mut parts: Vec<Self>) -> Option<Self> {
        let mut warnings = Vec::new();
        for index in (0..parts.len()).rev() {
            let mut part = parts.remove(index);
            match parts.iter_mut().position(|other| other.contains(&mut part)) {
                Some(other_index) => warnings.push(format!(
                    "{}: the file is skipped, because {} has the same messages",
                    part.parts[0].name, parts[other_index].parts[0].name
                )),
                None => parts.insert(index, part),
            }
        }
        let mut merged = parts.into_iter().reduce(Self::append)?;
        merged.warnings.extend(warnings.into_iter().rev());
        Some(merged)
    }

    /// Compares all log times of the supported topics of `other`, and the data of their first and last messages.
    fn contains(&mut self, other: &mut Self) -> bool {
        let (Some([start, end]), Some([other_start, other_end])) = (self.span_nanos, other.span_nanos) else {
            return false;
        };
        if other_start < start || other_end > end {
            return false;
        }
        let topic_indices = self.index_topics();
        let mut supported = Vec::from_iter(0..other.topics.len());
        supported.retain(|&other_topic| !other.topics[other_topic].entries.is_empty());
        let contains_topic = |&other_topic: &usize| {
            let Some(&topic) = topic_indices.get(&get_topic_key(&other.topics[other_topic])) else {
                return false;
            };
            let other_entries = &other.topics[other_topic].entries;
            let (first_nanos, count) = (other_entries[0].log_nanos, other_entries.len());
            let offset = self.topics[topic].entries.partition_point(|entry| entry.log_nanos < first_nanos);
            let times_nanos = self.topics[topic].log_times_nanos().skip(offset).take(count);
            times_nanos.eq(other.topics[other_topic].log_times_nanos())
                && [0, count - 1].into_iter().all(|index| {
                    let data = self.read_data(topic, offset + index);
                    data.is_some() && data == other.read_data(other_topic, index)
                })
        };
        !supported.is_empty() && supported.iter().all(contains_topic)
    }

    fn read_data(&mut self, topic_index: usize, index: usize) -> Option<Vec<u8>> {
        let data = self.decode(topic_index, index, None, |bytes, _| Ok(bytes.to_vec()));
        // Each part has its own cache until they are merged.
        self.cache.clear();
        data.ok()
    }

    fn index_topics(&self) -> HashMap<(String, String, Option<Encoding>), usize> {
        self.topics.iter().map(get_topic_key).zip(0..).collect()
    }

    fn append(mut self, other: Self) -> Self {
        let (first_part, first_chunk) = (self.parts.len() as u32, self.chunks.len() as u32);
        let topic_indices = self.index_topics();
        for mut topic in other.topics {
            for entry in &mut topic.entries {
                match &mut entry.location {
                    MessageLocation::InChunk { chunk_index, .. } => *chunk_index += first_chunk,
                    MessageLocation::Unchunked { part_index, .. } => *part_index += first_part,
                }
            }
            match topic_indices.get(&get_topic_key(&topic)) {
                Some(&topic_index) => {
                    let existing = &mut self.topics[topic_index];
                    existing.append_messages(topic.message_count, topic.entries);
                    existing.entries.sort_unstable();
                }
                None => self.topics.push(topic),
            }
        }
        let spans_nanos = self.span_nanos.into_iter().chain(other.span_nanos);
        self.span_nanos = spans_nanos.reduce(|[start, end], other| [start.min(other[0]), end.max(other[1])]);
        self.parts.extend(other.parts);
        self.chunks
            .extend(other.chunks.into_iter().map(|(part_index, chunk)| (part_index + first_part, chunk)));
        self.warnings.extend(other.warnings);
        self
    }
}
