//! The history of all samples: consecutive samples of one status, dropped and missed samples, and events.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::dropped::DroppedByCause;
use crate::header::Status;
use crate::sample::Sample;

/// A healthy sensor needs one entry, so this limit covers hours of continuous faults.
pub const MAX_ENTRIES: usize = 20_000;

/// The maximum number of entries in one message. A socket's buffer keeps the size of its largest message, so
/// without paging each viewer would hold a buffer as large as the whole timeline.
pub const PAGE_ENTRIES: usize = 128;

/// A time without samples gets an entry of its own if it exceeds both this duration and this many usual intervals.
const MIN_SILENCE_MS: f64 = 500.0;
const MIN_SILENCE_INTERVALS: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Connected,
    Disconnected,
    Paused,
    Resumed,
    Reset,
    Stopped,
    Started,
    Disabled,
    Enabled,
    /// An error that belongs to no sample.
    Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Samples(Status),
    /// Sample instants for which the server received nothing. They lie between the entry's two sequence
    /// numbers.
    Dropped,
    /// Samples that one reader did not receive. They appear only in that reader's timeline.
    Missed,
    Event(Event),
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Samples(status) => status.name(),
            Self::Dropped => "dropped",
            Self::Missed => "missed",
            Self::Event(Event::Connected) => "connected",
            Self::Event(Event::Disconnected) => "disconnected",
            Self::Event(Event::Paused) => "paused",
            Self::Event(Event::Resumed) => "resumed",
            Self::Event(Event::Reset) => "reset",
            Self::Event(Event::Stopped) => "stopped",
            Self::Event(Event::Started) => "started",
            Self::Event(Event::Disabled) => "switched_off",
            Self::Event(Event::Enabled) => "switched_on",
            Self::Event(Event::Fault) => "fault",
        }
    }
}

/// The position of a sample in its sensor's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SamplePosition {
    pub sequence: u64,
    pub stamp_s: f64,
    pub unix_ms: f64,
}

impl SamplePosition {
    pub fn of<L>(sample: &Sample<L>) -> Self {
        let header = &sample.header;
        Self { sequence: header.sequence, stamp_s: header.timestamp_seconds, unix_ms: sample.arrived_unix_ms }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Unchanged when further samples extend the entry.
    pub id: u64,
    /// `None` for an event of the whole source.
    pub sensor_id: Option<String>,
    pub kind: Kind,
    pub first: SamplePosition,
    pub last: SamplePosition,
    pub count: u64,
    pub cause: String,
    /// Stands for older entries of one sensor and kind. Other entries lie between its `first` and its `last`.
    pub is_summary: bool,
}

impl Entry {
    /// The entry for the `sequences` that a reader missed between the received samples `before` and `after`.
    pub fn missed(
        sensor_id: &str,
        sequences: RangeInclusive<u64>,
        before: SamplePosition,
        after: SamplePosition,
    ) -> Self {
        Self {
            id: 0,
            sensor_id: Some(sensor_id.to_owned()),
            kind: Kind::Missed,
            first: SamplePosition { sequence: *sequences.start(), ..before },
            last: SamplePosition { sequence: *sequences.end(), ..after },
            count: sequences.end() - sequences.start() + 1,
            cause: "this reader was too slow or was disconnected; the server had these samples".to_owned(),
            is_summary: false,
        }
    }
}

/// A timeline event with its cause and wall-clock time.
#[derive(Clone, Debug, PartialEq)]
pub struct LoggedEvent {
    /// `None` for an event of the whole source.
    pub sensor_id: Option<String>,
    pub event: Event,
    pub cause: String,
    pub unix_ms: f64,
}

/// A sensor's state after its latest recorded sample.
#[derive(Clone, Copy, Debug)]
struct Cursor {
    /// The revision of the entry that the next sample may extend.
    open_revision: Option<u64>,
    position: SamplePosition,
    dropped: u64,
    dropped_by_cause: DroppedByCause,
    is_error: bool,
    sequence_epoch: u32,
    /// The longest recent time between two samples. `None` before the second sample.
    usual_interval_ms: Option<f64>,
}

impl Cursor {
    /// The longest time until the next sample that needs no explanation.
    fn get_max_interval_ms(&self) -> f64 {
        self.usual_interval_ms
            .map_or(f64::INFINITY, |usual_ms| MIN_SILENCE_MS.max(MIN_SILENCE_INTERVALS * usual_ms))
    }

    /// The usual interval after a further one of `interval_ms`. One silence raises it only a little.
    fn update_usual_interval_ms(&self, interval_ms: f64) -> f64 {
        let decayed_ms = 0.8 * self.usual_interval_ms.unwrap_or(0.0);
        decayed_ms.max(interval_ms.min(self.get_max_interval_ms() / 2.0))
    }
}

/// Entries are keyed by the revision that last changed them, so that readers can request only the changes.
#[derive(Debug, Default)]
pub struct Timeline {
    entries: BTreeMap<u64, Entry>,
    cursors: BTreeMap<Arc<str>, Cursor>,
    revision: u64,
    first_id: u64,
    /// The number of entries after the last summarisation.
    retained_count: usize,
}

impl Timeline {
    pub fn record_sample<L>(&mut self, sample: &Sample<L>) {
        let (sensor_id, position) = (&sample.header.sensor_id, SamplePosition::of(sample));
        let kind = Kind::Samples(sample.header.status);
        let cause = sample.cause.as_deref().unwrap_or(describe_status(sample.header.status));
        let (mut open_revision, mut usual_interval_ms) = (None, None);
        if let Some(cursor) = self
            .cursors
            .get(sensor_id)
            .copied()
            .filter(|cursor| cursor.sequence_epoch == sample.sequence_epoch)
        {
            let interval_ms = position.unix_ms - cursor.position.unix_ms;
            usual_interval_ms = Some(cursor.update_usual_interval_ms(interval_ms));
            match sample.dropped.saturating_sub(cursor.dropped) {
                // An event since the last sample has closed the entry, and explains the silence. So does an error.
                0 if interval_ms > cursor.get_max_interval_ms()
                    && cursor.open_revision.is_some()
                    && !cursor.is_error
                    && sample.header.status != Status::Error =>
                {
                    let cause = describe_silence(cursor.position, position);
                    self.append_entry(
                        Some(sensor_id),
                        Kind::Event(Event::Fault),
                        cursor.position..=position,
                        1,
                        &cause,
                    );
                }
                // A long first interval may be the sensor's period or a silence, so no entry spans it.
                0 if cursor.usual_interval_ms.is_none() && interval_ms > MIN_SILENCE_MS => {}
                0 => open_revision = cursor.open_revision,
                count => {
                    let cause = &sample.dropped_by_cause.describe_since(cursor.dropped_by_cause, count);
                    self.append_entry(
                        Some(sensor_id),
                        Kind::Dropped,
                        cursor.position..=position,
                        count,
                        cause,
                    );
                }
            }
        }
        let is_extendable = |revision: &u64| {
            self.entries.get(revision).is_some_and(|entry| entry.kind == kind && entry.cause == cause)
        };
        match open_revision.filter(is_extendable).and_then(|revision| self.entries.remove(&revision)) {
            Some(entry) => self.insert_entry(Entry { last: position, count: entry.count + 1, ..entry }),
            None => self.append_entry(Some(sensor_id), kind, position..=position, 1, cause),
        }
        let cursor = Cursor {
            open_revision: Some(self.revision),
            position,
            dropped: sample.dropped,
            dropped_by_cause: sample.dropped_by_cause,
            is_error: sample.header.status == Status::Error,
            usual_interval_ms,
            sequence_epoch: sample.sequence_epoch,
        };
        self.cursors.insert(Arc::clone(sensor_id), cursor);
    }

    /// Records an event and closes the open entries of the affected sensors, so that the event's duration is
    /// not drawn as samples.
    pub fn record_event(&mut self, sensor_id: Option<&str>, event: Event, cause: &str, unix_ms: f64) {
        let mut position = SamplePosition { unix_ms, ..SamplePosition::default() };
        for (id, cursor) in &mut self.cursors {
            if sensor_id.is_none_or(|sensor_id| sensor_id == &**id) {
                cursor.open_revision = None;
            }
            if sensor_id == Some(id) {
                position = SamplePosition { unix_ms, ..cursor.position };
            }
        }
        self.append_entry(sensor_id, Kind::Event(event), position..=position, 1, cause);
    }

    /// Removes all entries, as when a replay seeks. Revisions continue to increase.
    pub fn clear(&mut self) {
        *self = Self { revision: self.revision, first_id: self.revision + 1, ..Self::default() };
    }

    /// Entries with lower ids have been cleared or summarised.
    pub fn first_id(&self) -> u64 {
        self.first_id
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The entries added or changed after `revision`. Revision 0 returns every entry.
    pub fn changed_since(&self, revision: u64) -> impl Iterator<Item = &Entry> {
        self.entries.range(revision + 1..).map(|(_, entry)| entry)
    }

    /// Returns the next page of changes after `revision`, and advances `revision` past them.
    pub fn next_page(&self, revision: &mut u64) -> Vec<Entry> {
        let mut changes = self.entries.range(*revision + 1..);
        let page = changes.by_ref().take(PAGE_ENTRIES).map(|(_, entry)| entry.clone()).collect();
        *revision = changes.next().map_or(self.revision, |(unsent, _)| unsent - 1);
        page
    }

    fn append_entry(
        &mut self,
        sensor_id: Option<&str>,
        kind: Kind,
        positions: RangeInclusive<SamplePosition>,
        count: u64,
        cause: &str,
    ) {
        if self.entries.len() >= MAX_ENTRIES.max(self.retained_count + MAX_ENTRIES / 4) {
            self.summarise_older_half();
        }
        let (first, last) = positions.into_inner();
        let (sensor_id, cause) = (sensor_id.map(str::to_owned), cause.to_owned());
        self.insert_entry(Entry {
            id: self.revision + 1,
            sensor_id,
            kind,
            first,
            last,
            count,
            cause,
            is_summary: false,
        });
    }

    /// Replaces the least recently changed half of the entries with one for each sensor and kind, which keeps the
    /// totals. Readers learn of the removal through `first_id`.
    fn summarise_older_half(&mut self) {
        self.first_id = self.entries.keys().nth(self.entries.len() / 2).copied().unwrap_or_default();
        let (mut summaries, mut renumbered) = (BTreeMap::<_, Entry>::new(), Vec::new());
        for (revision, entry) in self.entries.extract_if(.., |_, entry| entry.id < self.first_id) {
            if revision >= self.first_id {
                renumbered.push(entry);
                continue;
            }
            let summary =
                summaries.entry((entry.sensor_id.clone(), entry.kind.name())).or_insert_with(|| Entry {
                    count: 0,
                    cause: "a summary of older entries".to_owned(),
                    is_summary: true,
                    ..entry.clone()
                });
            summary.count = summary.count.saturating_add(entry.count);
            summary.first =
                if entry.first.unix_ms < summary.first.unix_ms { entry.first } else { summary.first };
            summary.last = if entry.last.unix_ms >= summary.last.unix_ms { entry.last } else { summary.last };
        }
        for entry in summaries.into_values().chain(renumbered) {
            self.insert_entry(Entry { id: self.revision + 1, ..entry });
        }
        self.retained_count = self.entries.len();
    }

    fn insert_entry(&mut self, entry: Entry) {
        self.revision += 1;
        self.entries.insert(self.revision, entry);
    }
}

fn describe_silence(before: SamplePosition, after: SamplePosition) -> String {
    let (silence_s, advance_s) = ((after.unix_ms - before.unix_ms) / 1e3, after.stamp_s - before.stamp_s);
    let reason = if advance_s < silence_s / 2.0 {
        "the source's clock stood still, or the sample was delayed"
    } else {
        "the stream was interrupted, as between two files or by a restart"
    };
    format!("no sample for {silence_s:.1} s, and none was dropped: {reason}")
}

fn describe_status(status: Status) -> &'static str {
    match status {
        Status::Valid | Status::Error => "",
        Status::WarmingUp => "too few poses received to compute a difference",
        Status::InvalidDeltaTime => "the time since the previous pose is outside the thresholds",
        Status::TeleportDetected => "the vehicle's displacement or rotation exceeds the teleport thresholds",
        Status::Disabled => "a manual sample of a disabled sensor",
    }
}

/// The entries as CSV, in order of time.
pub fn to_csv<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Result<Vec<u8>, csv::Error> {
    let mut entries: Vec<&Entry> = entries.into_iter().collect();
    entries.sort_by(|a, b| a.first.unix_ms.total_cmp(&b.first.unix_ms).then(a.id.cmp(&b.id)));
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record([
        "sensor_id",
        "kind",
        "count",
        "first_sequence",
        "last_sequence",
        "first_timestamp_seconds",
        "last_timestamp_seconds",
        "first_unix_seconds",
        "last_unix_seconds",
        "cause",
    ])?;
    for Entry { sensor_id, kind, first, last, count, cause, .. } in entries {
        writer.write_record([
            escape_spreadsheet_formula(sensor_id.as_deref().unwrap_or_default()),
            kind.name().to_owned(),
            count.to_string(),
            first.sequence.to_string(),
            last.sequence.to_string(),
            format_stamp(first.stamp_s),
            format_stamp(last.stamp_s),
            format!("{:.3}", first.unix_ms / 1e3),
            format!("{:.3}", last.unix_ms / 1e3),
            escape_spreadsheet_formula(cause),
        ])?;
    }
    writer.into_inner().map_err(|error| error.into_error().into())
}

/// Rounds to microseconds, because a float of Unix time has no further exact digits.
fn format_stamp(stamp_s: f64) -> String {
    format!("{stamp_s:.6}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// Prefixes an apostrophe to text that a spreadsheet would otherwise evaluate as a formula.
pub fn escape_spreadsheet_formula(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text.to_owned() }
}
