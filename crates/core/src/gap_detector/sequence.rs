//! Counts the gaps in the sequence numbers of a topic, which each of its publishers assigns independently.

/// The largest step that a later message with a lower number shows to be a reordering, and not another publisher.
const MAX_REORDER_STEP: u32 = 8;

/// A publisher is forgotten after this many messages of others.
const MAX_IDLE_COUNT: u64 = 64;

#[derive(Clone, Copy, Debug)]
struct Publisher {
    last_sequence: u32,
    last_message_index: u64,
    /// One bit for each sensor whose messages the publisher has sent.
    sensor_mask: u64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct SequenceCounter {
    publishers: Vec<Publisher>,
    message_count: u64,
}

/// The distance from `earlier` to `later`, modulo the wrap. `None` unless it is positive.
fn get_step(earlier: u32, later: u32) -> Option<u32> {
    Some(later.wrapping_sub(earlier)).filter(|step| step.cast_signed() > 0)
}

impl SequenceCounter {
    pub fn has_one_publisher(&self) -> bool {
        self.publishers.len() == 1
    }

    /// Returns the count of numbers skipped before `upcoming[0]`, or `None` if it continues no known publisher, as
    /// after a restart. The numbers of messages that arrived out of order are swapped in `upcoming`.
    /// `sensor_index` is below 64.
    pub fn observe(&mut self, upcoming: &mut [u32], sensor_index: usize) -> Option<u64> {
        self.message_count += 1;
        let last_message_index = self.message_count;
        self.publishers
            .retain(|publisher| last_message_index - publisher.last_message_index <= MAX_IDLE_COUNT);
        let (first, sensor_bit) = (upcoming[0], 1 << sensor_index);
        let nearest = (self.publishers.iter().zip(0..))
            .filter_map(|(publisher, index)| Some((get_step(publisher.last_sequence, first)?, index)))
            .filter(|&(step, index): &(u32, usize)| {
                step <= MAX_REORDER_STEP || self.publishers[index].sensor_mask & sensor_bit != 0
            })
            .min();
        let continued = nearest.and_then(|(step, index)| {
            let last_sequence = self.publishers[index].last_sequence;
            let lower = (upcoming.iter().zip(0..).take(if step == 1 { 0 } else { MAX_IDLE_COUNT as usize }))
                .filter_map(|(&sequence, position)| Some((get_step(last_sequence, sequence)?, position)))
                .min()
                .filter(|&(lower_step, _)| lower_step < step);
            match lower {
                None => Some((step, index)),
                Some((lower_step, position)) if step - lower_step <= MAX_REORDER_STEP => {
                    upcoming.swap(0, position);
                    Some((lower_step, index))
                }
                Some(_) => None,
            }
        });
        let sensor_mask = sensor_bit | continued.map_or(0, |(_, index)| self.publishers[index].sensor_mask);
        let publisher = Publisher { last_sequence: upcoming[0], last_message_index, sensor_mask };
        match continued {
            Some((_, index)) => self.publishers[index] = publisher,
            None => self.publishers.push(publisher),
        }
        continued.map(|(step, _)| u64::from(step) - 1)
    }
}
