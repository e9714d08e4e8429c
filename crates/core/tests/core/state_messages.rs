//! What a state message carries: the changes of the sensor list, and pages of the timeline.

use std::collections::BTreeMap;

use lidarscope_core::dropped::{DropCause, DroppedByCause};
use lidarscope_core::header::{Header, Status};
use lidarscope_core::info::{SensorInfo, SensorKind};
use lidarscope_core::sample::{Reading, Sample};
use lidarscope_core::timeline::{Entry, MAX_ENTRIES, Timeline};
use lidarscope_core::wire::SensorChanges;

fn make_sensor(id: &str, dropped: u64) -> SensorInfo {
    SensorInfo {
        id: id.to_owned(),
        source: "source".to_owned(),
        kind: SensorKind::Lidar,
        vehicle: None,
        name: id.to_owned(),
        running: true,
        enabled: true,
        header: Header::unsampled(id, None),
        cause: None,
        health: Default::default(),
        arrived_unix_ms: None,
        dropped,
        dropped_by_cause: DroppedByCause::from_cause(DropCause::Source, dropped),
        repeats: 0,
        rate_hz: 10.0,
        configured_rate_hz: None,
        speed: None,
        points: 0,
        warnings: Vec::new(),
        lidar: None,
        thresholds: None,
    }
}

#[test]
fn sensor_changes_reproduce_additions_removals_updates_and_order() {
    let lists =
        [&[("a", 0), ("b", 0)][..], &[("a", 0), ("b", 1)], &[("c", 0), ("b", 1), ("a", 2)], &[("b", 1)], &[]];
    let (mut received, mut sent) = (vec![make_sensor("of an earlier connection", 0)], None);
    for list in lists {
        let sensors = Vec::from_iter(list.iter().map(|&(id, dropped)| make_sensor(id, dropped)));
        SensorChanges::between(sent.as_deref(), &sensors).apply(&mut received);
        assert_eq!(received, sensors);
        sent = Some(sensors);
    }
}

#[test]
fn sensor_changes_omit_unchanged_sensors() {
    let [previous, current] =
        [0, 1].map(|dropped| [make_sensor("constant", 0), make_sensor("varying", dropped)]);
    let text = serde_json::to_string(&SensorChanges::between(Some(&previous), &current)).unwrap();
    assert!(text.contains("varying") && !text.contains("constant"), "{text}");
}

const SAMPLE_COUNT: u64 = 30_000;

/// Records sample number `sequence` of two sensors. `lossy` drops three instants between any two of its samples.
fn record_samples(timeline: &mut Timeline, sequence: u64) {
    for (id, dropped) in [("lossy", 3 * (sequence - 1)), ("healthy", 0)] {
        timeline.record_sample::<()>(&Sample {
            header: Header { sequence, status: Status::Valid, ..Header::unsampled(id, None) },
            cause: None,
            dropped,
            dropped_by_cause: DroppedByCause::from_cause(DropCause::Source, dropped),
            repeats: 0,
            sequence_epoch: 0,
            is_duplicate: false,
            arrived_unix_ms: sequence as f64,
            reading: Reading::None,
        });
    }
}

fn assert_totals<'a>(entries: impl Iterator<Item = &'a Entry>) {
    let mut totals = BTreeMap::new();
    for entry in entries {
        *totals.entry((entry.sensor_id.as_deref().unwrap(), entry.kind.name())).or_insert(0) += entry.count;
    }
    let expected = [
        (("healthy", "valid"), SAMPLE_COUNT),
        (("lossy", "dropped"), 3 * (SAMPLE_COUNT - 1)),
        (("lossy", "valid"), SAMPLE_COUNT),
    ];
    assert_eq!(totals, expected.into());
}

#[test]
fn timeline_past_its_limit_is_summarised_and_keeps_its_totals() {
    let mut timeline = Timeline::default();
    (1..=SAMPLE_COUNT).for_each(|sequence| record_samples(&mut timeline, sequence));
    assert_totals(timeline.changed_since(0));
    assert!(timeline.changed_since(0).count() <= MAX_ENTRIES);
    let first = timeline.changed_since(0).filter(|entry| entry.is_summary).map(|entry| entry.first.sequence);
    assert_eq!(first.min(), Some(1));
}

#[test]
fn paging_reader_has_the_same_totals_whether_it_keeps_up_or_lags() {
    for samples_per_page in [10, 500, SAMPLE_COUNT] {
        let (mut timeline, mut entries, mut revision) = (Timeline::default(), BTreeMap::new(), 0);
        let mut read_page = |timeline: &Timeline| {
            entries.extend(timeline.next_page(&mut revision).into_iter().map(|entry| (entry.id, entry)));
            entries = entries.split_off(&timeline.first_id());
            revision < timeline.revision()
        };
        for sequence in 1..=SAMPLE_COUNT {
            record_samples(&mut timeline, sequence);
            if sequence % samples_per_page == 0 {
                read_page(&timeline);
            }
        }
        while read_page(&timeline) {}
        assert_totals(entries.values());
    }
}
