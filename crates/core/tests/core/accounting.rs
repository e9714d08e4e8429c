//! Headers, the timeline, and the counts of dropped, missed and repeated samples.

mod polled_gaps;
mod topic_gaps;

use lidarscope_core::dropped::DroppedByCause;
use lidarscope_core::header::{Header, SequenceTracker, Status};
use lidarscope_core::sample::{Reading, Sample};
use lidarscope_core::timeline::{self, Event, Kind, Timeline};

use crate::MS;

#[test]
fn before_any_sample_the_sequence_is_0_and_the_status_is_error() {
    let header = Header::unsampled("Drone1.Lidar1", None);
    assert_eq!((header.sequence, header.status, header.valid), (0, Status::Error, false));
}

#[test]
fn an_empty_frame_id_is_the_sensor_id() {
    let frame_ids =
        [None, Some(""), Some("laser")].map(|frame_id| Header::unsampled("front", frame_id).frame_id);
    assert_eq!(frame_ids, ["front", "front", "laser"].map(Into::into));
}

#[test]
fn the_sequence_counts_every_sample_from_1_and_valid_follows_the_status() {
    use Status::{Disabled, Error, InvalidDeltaTime, TeleportDetected, Valid, WarmingUp};
    let mut header = Header::unsampled("imu", None);
    for (sequence, status) in
        (1..).zip([WarmingUp, Valid, InvalidDeltaTime, TeleportDetected, Disabled, Error])
    {
        header = header.next(1500 * MS, status);
        assert_eq!((header.sequence, header.valid, header.timestamp_seconds), (sequence, sequence == 2, 1.5));
        assert_eq!(serde_json::to_value(&header).unwrap()["status"], status.name());
    }
}

#[test]
fn nanoseconds_are_exact_in_json() {
    let header = Header::unsampled("lidar", None).next(u64::MAX - 1, Status::Valid);
    let json = serde_json::to_value(&header).unwrap();
    assert_eq!(json["timestamp_nanos"], "18446744073709551614");
    assert_eq!(serde_json::from_value::<Header>(json).unwrap(), header);
}

#[test]
fn sequences_more_than_1_apart_mean_missed_samples() {
    let mut sequence_tracker = SequenceTracker::default();
    let gaps = [5, 6, 6, 10].map(|sequence| sequence_tracker.observe(0, sequence));
    assert_eq!(gaps, [None, None, None, Some(7..=9)]);
    assert_eq!((sequence_tracker.received, sequence_tracker.missed), (3, 3));
    assert_eq!(sequence_tracker.observe(1, 500), None, "a seek misses nothing");
}

#[test]
fn the_timeline_groups_samples_records_drops_and_events_and_escapes_csv_formulas() {
    let (mut timeline, mut header) = (Timeline::default(), Header::unsampled("=cmd()", None));
    let mut record = |timeline: &mut Timeline, status, dropped| {
        header = header.next(MS, status);
        let (header, arrived_unix_ms) = (header.clone(), header.sequence as f64);
        let sample: Sample = Sample {
            header,
            cause: None,
            dropped,
            dropped_by_cause: Default::default(),
            repeats: 0,
            sequence_epoch: 0,
            is_duplicate: false,
            arrived_unix_ms,
            reading: Reading::None,
        };
        timeline.record_sample(&sample);
    };
    for (status, dropped) in
        [(Status::WarmingUp, 0), (Status::Valid, 0), (Status::Valid, 0), (Status::Valid, 4)]
    {
        record(&mut timeline, status, dropped);
    }
    let revision = timeline.revision();
    timeline.record_event(None, Event::Paused, "", 4.5);
    record(&mut timeline, Status::Valid, 4);

    let entries: Vec<_> = timeline
        .changed_since(0)
        .map(|entry| (entry.kind, entry.first.sequence, entry.last.sequence, entry.count))
        .collect();
    let (warming_up, valid) = (Kind::Samples(Status::WarmingUp), Kind::Samples(Status::Valid));
    let paused = Kind::Event(Event::Paused);
    assert_eq!(
        entries,
        [
            (warming_up, 1, 1, 1),
            (valid, 2, 3, 2),
            (Kind::Dropped, 3, 4, 4),
            (valid, 4, 4, 1),
            (paused, 0, 0, 1),
            (valid, 5, 5, 1)
        ]
    );
    assert_eq!(timeline.changed_since(revision).count(), 2);
    let csv = String::from_utf8(timeline::to_csv(timeline.changed_since(0)).unwrap()).unwrap();
    assert!(csv.lines().nth(1).unwrap().starts_with("'=cmd(),warming_up,1,"), "{csv}");
}

#[test]
fn timeline_pages_contain_every_entry_exactly_once() {
    let mut timeline = Timeline::default();
    for index in 0..2 * timeline::PAGE_ENTRIES + 5 {
        timeline.record_event(None, Event::Fault, &index.to_string(), 0.0);
    }
    let mut revision = 0;
    let pages = [(); 4].map(|()| timeline.next_page(&mut revision));
    assert_eq!(pages.each_ref().map(Vec::len), [timeline::PAGE_ENTRIES, timeline::PAGE_ENTRIES, 5, 0]);
    assert!(pages.iter().flatten().eq(timeline.changed_since(0)));
    assert_eq!(revision, timeline.revision());
}

/// Records valid samples, each given by its arrival time in ms and its counts. Their stamps are 100 ms apart.
fn list_entries(samples: impl IntoIterator<Item = (u64, DroppedByCause)>) -> Vec<timeline::Entry> {
    let (mut timeline, mut header) = (Timeline::default(), Header::unsampled("lidar", None));
    for (arrival_ms, dropped_by_cause) in samples {
        header = header.next(header.timestamp_nanos + 100 * MS, Status::Valid);
        timeline.record_sample::<()>(&Sample {
            header: header.clone(),
            cause: None,
            dropped: dropped_by_cause.get_total(),
            dropped_by_cause,
            repeats: 0,
            sequence_epoch: 0,
            is_duplicate: false,
            arrived_unix_ms: arrival_ms as f64,
            reading: Reading::None,
        });
    }
    timeline.changed_since(0).cloned().collect()
}

#[test]
fn time_without_samples_has_an_entry_of_its_own_unless_the_sensor_is_that_slow() {
    let entries = list_entries([0, 100, 200, 3200, 3300, 5300].map(|ms| (ms, DroppedByCause::default())));
    let spans = Vec::from_iter(
        entries.iter().map(|e| (e.kind.name(), e.first.unix_ms as u64, e.last.unix_ms as u64)),
    );
    assert_eq!(
        spans,
        [
            ("valid", 0, 200),
            ("fault", 200, 3200),
            ("valid", 3200, 3300),
            ("fault", 3300, 5300),
            ("valid", 5300, 5300)
        ]
    );
    assert!(entries[1].cause.starts_with("no sample for 3.0 s"), "{}", entries[1].cause);
    let slow_entries = list_entries((0..20).map(|index| (index * 5000, DroppedByCause::default())));
    assert_eq!(Vec::from_iter(slow_entries.iter().map(|entry| entry.kind.name())), ["valid"; 2]);
}

#[test]
fn a_silence_after_the_first_sample_is_not_valid_time() {
    let entries = list_entries([0, 3000, 3100].map(|ms| (ms, DroppedByCause::default())));
    let spans_ms = Vec::from_iter(entries.iter().map(|entry| (entry.first.unix_ms, entry.last.unix_ms)));
    assert_eq!(spans_ms, [(0.0, 0.0), (3000.0, 3100.0)]);
}

#[test]
fn a_dropped_entry_names_the_causes_of_its_own_losses() {
    let [before, after] =
        [(5, 0), (7, 3)].map(|(source, transport)| DroppedByCause { source, transport, unknown: 1 });
    let entries = list_entries([(0, before), (600, after)]);
    assert_eq!(entries[1].cause, "2 never produced by the source, 3 lost in transport");
}
