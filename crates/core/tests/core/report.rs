//! Reports of streams whose faults are known.

use lidarscope_core::dropped::{DropCause, DroppedByCause};
use lidarscope_core::header::{Header, Status};
use lidarscope_core::report::{IncidentKind, Report, ReportBuilder, SampleSummary};
use lidarscope_core::sample::{Reading, Sample};
use lidarscope_core::timeline::Event;

use crate::MS;

/// A 10 Hz sensor whose stamp and arrival time are both its instant's index times the period.
struct Stream {
    header: Header,
    dropped_by_cause: DroppedByCause,
}

impl Stream {
    fn new(id: &str) -> Self {
        Self { header: Header::unsampled(id, None), dropped_by_cause: DroppedByCause::default() }
    }

    fn add_instant(
        &mut self,
        builder: &mut ReportBuilder,
        index: u64,
        loss: Option<DropCause>,
        is_empty: bool,
    ) {
        if let Some(cause) = loss {
            return self.dropped_by_cause += DroppedByCause::from_cause(cause, 1);
        }
        self.header = self.header.next(index * 100 * MS, Status::Valid);
        let sample = Sample {
            header: self.header.clone(),
            cause: None,
            dropped: self.dropped_by_cause.get_total(),
            dropped_by_cause: self.dropped_by_cause,
            repeats: 0,
            sequence_epoch: 0,
            is_duplicate: false,
            arrived_unix_ms: 1e12 + index as f64 * 100.0,
            reading: Reading::None,
        };
        builder.add_sample(SampleSummary { sample, is_empty });
    }
}

fn build_report(
    ids: &[&str],
    instant_count: u64,
    get_loss: impl Fn(&str, u64) -> Option<DropCause>,
) -> Report {
    let (mut builder, mut streams) =
        (ReportBuilder::default(), Vec::from_iter(ids.iter().map(|id| Stream::new(id))));
    for index in 0..instant_count {
        for (id, stream) in ids.iter().zip(&mut streams) {
            stream.add_instant(&mut builder, index, get_loss(id, index), false);
        }
    }
    builder.build()
}

fn list_incidents(report: &Report) -> Vec<(f64, f64, u64, IncidentKind)> {
    let incidents = report.sensors[0].incidents.iter();
    incidents.map(|i| (i.start_seconds, i.duration_seconds, i.dropped, i.kind)).collect()
}

#[test]
fn a_stall_a_low_frame_rate_and_a_slow_link_are_three_incidents_with_three_causes() {
    let report = build_report(&["lidar"], 1000, |_, index| match index {
        50..59 => Some(DropCause::Source),
        200..240 if index % 2 == 0 => Some(DropCause::Source),
        700..730 if index % 3 > 0 => Some(DropCause::Transport),
        _ => None,
    });
    let expected = [
        (4.9, 1.0, 9, IncidentKind::Stall),
        (19.9, 4.0, 20, IncidentKind::LowFrameRate),
        (69.9, 3.0, 20, IncidentKind::SlowLink),
    ];
    assert_eq!(list_incidents(&report), expected);
    let sensor = &report.sensors[0];
    let intervals = sensor.interval_ms.unwrap();
    assert_eq!((sensor.samples, sensor.dropped, sensor.rate_hz), (951, 49, Some(9.51)));
    assert_eq!([intervals.p50, intervals.p99, intervals.max], [100.0, 300.0, 1000.0]);
    assert!(report.to_string().contains("| 01:09.9 | 3.0 | 20 | 0 | 0 | A slow link"), "{report}");
}

#[test]
fn faults_form_one_incident_only_if_they_are_less_than_two_seconds_apart() {
    let count_incidents = |second_index: u64| {
        let get_loss = |_: &str, index| [10, second_index].contains(&index).then_some(DropCause::Unknown);
        list_incidents(&build_report(&["lidar"], 100, get_loss)).len()
    };
    assert_eq!([31, 32].map(count_incidents), [1, 2]);
}

#[test]
fn other_sensors_are_evidence() {
    let report = build_report(&["a", "b", "c"], 300, |id, index| {
        matches!((id, index), (_, 50) | ("a", 100) | ("a" | "b", 200)).then_some(DropCause::Source)
    });
    let phrases = ["All 3 sensors were affected at once", "No other sensor", "2 of 3 sensors"];
    assert_eq!(report.sensors[0].incidents.len(), 3);
    for (incident, phrase) in report.sensors[0].incidents.iter().zip(phrases) {
        assert!(incident.cause.contains(phrase), "{}", incident.cause);
    }
}

#[test]
fn a_pause_is_no_incident_and_an_outage_empty_clouds_and_a_final_silence_are() {
    let (mut builder, mut lidar, mut other) =
        (ReportBuilder::default(), Stream::new("lidar"), Stream::new("other"));
    for index in 0..500 {
        match index {
            50 => builder.add_event(Some("lidar"), Event::Paused),
            100 => builder.add_event(Some("lidar"), Event::Resumed),
            150 => builder.add_event(Some("lidar"), Event::Disconnected),
            _ => {}
        }
        if !matches!(index, 50..100 | 150..200 | 400..) {
            lidar.add_instant(&mut builder, index, None, (300..310).contains(&index));
        }
        other.add_instant(&mut builder, index, None, false);
    }
    let report = builder.build();
    let expected = [
        (14.9, 5.1, 0, IncidentKind::Outage),
        (30.0, 0.9, 0, IncidentKind::EmptyClouds),
        (39.9, 10.0, 0, IncidentKind::Silence),
    ];
    assert_eq!(list_incidents(&report), expected);
    assert_eq!((report.sensors[0].rate_hz, report.sensors[0].interval_ms.unwrap().max), (Some(10.0), 100.0));
}

#[test]
fn incidents_past_the_limit_are_counted_and_their_drops_stay_in_the_total() {
    let report = build_report(&["lidar"], 45_001, |_, index| (index % 30 == 29).then_some(DropCause::Source));
    let sensor = &report.sensors[0];
    assert_eq!((sensor.incidents.len(), sensor.omitted_incidents, sensor.dropped), (1001, 499, 1500));
}

#[test]
fn a_sensor_id_stays_text_in_markdown() {
    let text = build_report(&["a|b\n<img>@x"], 2, |_, _| None).to_string();
    assert!(text.contains(r"| a\|b \<img\>\@x | 2 |"), "{text}");
}
