//! Selects the timeline entries to draw, and the time span to draw them in.

use std::collections::BTreeSet;

use lidarscope_core::timeline::{Entry, Kind};

use crate::model::store::Store;

/// The time axis uses the first of these spans that includes the oldest entry.
const SPANS_S: [f64; 4] = [30.0, 60.0, 120.0, 300.0];

/// The number of buckets on the time axis. Events, or entries of one kind, that start and end in the same buckets are drawn
/// once.
const BUCKET_COUNT: f64 = 400.0;

const FLAG_WIDTH_BUCKETS: f64 = 4.0;

/// Whether the entry is this page's `Missed` entry, and its id. The page and the server assign ids independently.
pub type EntryKey = (bool, u64);

fn get_entry_key(entry: &Entry) -> EntryKey {
    (entry.kind == Kind::Missed, entry.id)
}

pub fn find_entry(store: &Store, (is_missed, id): EntryKey) -> Option<&Entry> {
    if is_missed {
        store.missed.get(id.checked_sub(store.missed.front()?.id)? as usize)
    } else {
        store.entries.get(&id)
    }
}

pub fn compute_span_ms(store: &Store, now_ms: f64) -> f64 {
    let age_ms = store.entries.values().next().map_or(0.0, |oldest| now_ms - oldest.first.unix_ms);
    1e3 * SPANS_S.into_iter().find(|span_s| span_s * 1e3 >= age_ms).unwrap_or(SPANS_S[SPANS_S.len() - 1])
}

fn get_buckets(entry: &Entry, span_ms: f64) -> [u64; 2] {
    [entry.first, entry.last].map(|position| (position.unix_ms / span_ms * BUCKET_COUNT) as u64)
}

/// Returns the entry of `key` and, if it is an event, the other events of `sensor_id` whose flags overlap its own.
pub fn list_coincident_entries<'a>(
    store: &'a Store,
    key: EntryKey,
    sensor_id: &str,
    span_ms: f64,
) -> Vec<&'a Entry> {
    let Some(entry) = find_entry(store, key) else { return Vec::new() };
    let is_coincident = |other: &&Entry| {
        matches!(other.kind, Kind::Event(_))
            && other.sensor_id.as_ref().is_none_or(|id| id == sensor_id)
            && (other.first.unix_ms - entry.first.unix_ms).abs() < FLAG_WIDTH_BUCKETS * span_ms / BUCKET_COUNT
    };
    match entry.kind {
        Kind::Event(_) => store.entries.values().filter(is_coincident).collect(),
        _ => vec![entry],
    }
}

/// Returns the entries of `sensor_id` and the source-wide events in the `span_ms` before `now_ms`.
pub fn list_visible_entries(store: &Store, sensor_id: &str, now_ms: f64, span_ms: f64) -> Vec<EntryKey> {
    let mut seen = BTreeSet::new();
    let get_name =
        |entry: &Entry| if matches!(entry.kind, Kind::Event(_)) { "event" } else { entry.kind.name() };
    store
        .timeline()
        .filter(|entry| !entry.is_summary && entry.sensor_id.as_ref().is_none_or(|id| id == sensor_id))
        .filter(|entry| entry.last.unix_ms > now_ms - span_ms && entry.first.unix_ms <= now_ms)
        .filter(|entry| seen.insert((get_name(entry), get_buckets(entry, span_ms))))
        .map(get_entry_key)
        .collect()
}

#[cfg(test)]
mod tests {
    use lidarscope_core::timeline::SamplePosition;

    use super::*;

    fn build_entry(id: u64, sensor_id: Option<&str>, kind: Kind, unix_ms: f64) -> Entry {
        let position = SamplePosition { unix_ms, ..SamplePosition::default() };
        let sensor_id = sensor_id.map(str::to_owned);
        Entry {
            id,
            sensor_id,
            kind,
            first: position,
            last: position,
            count: 1,
            cause: String::new(),
            is_summary: false,
        }
    }

    #[test]
    fn the_span_grows_with_the_age_of_the_oldest_entry() {
        let mut store = Store::default();
        assert_eq!(compute_span_ms(&store, 1e6), 30e3);
        store.merge_entries(vec![build_entry(1, None, Kind::Dropped, 0.0)], 0);
        assert_eq!([30e3, 31e3, 1e6].map(|now_ms| compute_span_ms(&store, now_ms)), [30e3, 60e3, 300e3]);
    }

    #[test]
    fn a_strip_omits_other_sensors_expired_entries_and_overlapping_entries() {
        let mut store = Store::default();
        let entries = [
            (Some("a"), 5e3),
            (Some("a"), 20e3),
            (Some("a"), 20.01e3),
            (Some("b"), 25e3),
            (None, 30e3),
            (Some("a"), 41e3),
        ];
        let entries = (1..)
            .zip(entries)
            .map(|(id, (sensor_id, unix_ms))| build_entry(id, sensor_id, Kind::Dropped, unix_ms));
        store.merge_entries(entries.collect(), 0);
        store.missed.push_back(build_entry(2, Some("a"), Kind::Missed, 20e3));
        assert_eq!(list_visible_entries(&store, "a", 40e3, 30e3), [(false, 2), (false, 5), (true, 2)]);

        let find_kind = |key| find_entry(&store, key).map(|entry| entry.kind);
        assert_eq!(
            [(false, 2), (true, 2), (true, 1)].map(find_kind),
            [Some(Kind::Dropped), Some(Kind::Missed), None]
        );
    }
}
