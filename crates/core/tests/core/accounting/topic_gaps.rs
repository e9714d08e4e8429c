//! The gap detector on the messages of a topic, against streams whose losses are known.

use lidarscope_core::dropped::DroppedByCause;
use lidarscope_core::gap_detector::{GapAssessment, MessageHeader, SampleTimes, TopicGapDetector};
use rand::prelude::*;

use crate::MS;

const START_NANOS: u64 = 1 << 60;
const FRAME_IDS: [&str; 4] = ["front", "rear", "left", "right"];

fn assess_messages(messages: impl IntoIterator<Item = MessageHeader<'static>>) -> Vec<GapAssessment> {
    let (mut detector, mut assessments) = (TopicGapDetector::new(64), Vec::new());
    for message in messages {
        detector.push_message(Some(message));
        assessments.extend(std::iter::from_fn(|| detector.pop_assessment()));
    }
    assessments.extend(std::iter::from_fn(|| detector.flush_assessment()));
    assert!(
        assessments.is_sorted_by_key(|assessment| assessment.dropped_by_cause.get_total()),
        "a count decreased"
    );
    assessments
}

fn count_dropped(messages: impl IntoIterator<Item = MessageHeader<'static>>) -> DroppedByCause {
    assess_messages(messages).last().unwrap().dropped_by_cause
}

fn make_message(stamp_ms: u64, arrival_ms: u64, sequence: Option<u32>) -> MessageHeader<'static> {
    let [stamp_nanos, arrival_nanos] = [stamp_ms, arrival_ms].map(|ms| START_NANOS + ms * MS);
    MessageHeader { frame_id: "", sequence, times: SampleTimes { stamp_nanos, arrival_nanos } }
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    SingleLoss,
    BurstLoss,
    SustainedLoss,
    SwappedPair,
    /// Arrivals are held back, and then come at once.
    Backlog,
    /// The same, for a sensor that is stamped on arrival.
    StampedBurst,
    ClockStep,
    OutlierStamp,
}

/// Draws the messages of one sensor, in order of arrival, and returns them with the number that was lost.
fn draw_stream(
    rng: &mut SmallRng,
    period_nanos: f64,
    jitter: f64,
    frame_id: &'static str,
) -> (Vec<MessageHeader<'static>>, u64) {
    use Fault::*;
    const LENGTH: usize = 400;
    let phase = rng.random_range(0.0..1.0);
    // The stamp and the arrival time of each instant, in periods.
    let mut instants: Vec<Option<[f64; 2]>> = (0..LENGTH)
        .map(|index| index as f64 + phase + jitter * rng.random_range(-1.0..1.0))
        .map(|stamp| Some([stamp, stamp + 0.5]))
        .collect();
    if rng.random_bool(0.3) {
        instants[1..rng.random_range(2..6)].fill(None);
    }
    let mut index = rng.random_range(25..60);
    while index < LENGTH - 100 {
        let faults = [
            SingleLoss,
            BurstLoss,
            SustainedLoss,
            SwappedPair,
            Backlog,
            StampedBurst,
            ClockStep,
            OutlierStamp,
        ];
        let step = f64::from(rng.random_range(20..5000) * [-1, 1].choose(rng).unwrap()) + rng.random::<f64>();
        let rest = &mut instants[index..];
        match faults.choose(rng).unwrap() {
            SingleLoss => rest[0] = None,
            BurstLoss => rest[..rng.random_range(2..12)].fill(None),
            SustainedLoss => {
                let length = rng.random_range(10..80);
                rest[..length].iter_mut().step_by(2).for_each(|instant| *instant = None);
                index += length;
            }
            SwappedPair => rest[0].as_mut().unwrap()[1] = rest[1].unwrap()[1] + 0.01,
            fault @ (Backlog | StampedBurst) => {
                let length = rng.random_range(2..6);
                let end = rest[length - 1].unwrap();
                for (instant, offset) in rest[..length].iter_mut().flatten().zip(0..) {
                    let [stamp, arrival] = end.map(|time| time + 0.001 * f64::from(offset));
                    *instant = [if matches!(fault, Backlog) { instant[0] } else { stamp }, arrival];
                }
            }
            ClockStep => rest.iter_mut().flatten().for_each(|instant| instant[0] += step),
            OutlierStamp => rest[0].as_mut().unwrap()[0] += step,
        }
        index += rng.random_range(25..60);
    }
    let to_nanos = |periods: f64| START_NANOS.strict_add_signed((periods * period_nanos) as i64);
    let mut messages: Vec<MessageHeader> = (instants.iter().zip(0..))
        .filter_map(|(instant, sequence)| {
            let [stamp_nanos, arrival_nanos] = (*instant)?.map(to_nanos);
            Some(MessageHeader {
                frame_id,
                sequence: Some(sequence),
                times: SampleTimes { stamp_nanos, arrival_nanos },
            })
        })
        .collect();
    messages.sort_by_key(|message| message.times.arrival_nanos);
    let lost_count = (LENGTH - messages.len()) as u64;
    (messages, lost_count)
}

#[test]
fn the_count_is_exact_on_random_streams_with_and_without_sequence_numbers() {
    let mut failures = Vec::new();
    for seed in 0..120 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (mut messages, mut lost_count) = (Vec::new(), 0);
        let period_nanos = rng.random_range(5e6..1e9);
        for (frame_id, first_sequence) in
            FRAME_IDS.into_iter().zip([u32::MAX - 50, 5000, 90_000]).take(1 + seed as usize % 6 / 2)
        {
            let jitter = *[0.0, 0.05, 0.1, 0.2].choose(rng).unwrap();
            let (mut stream, count) = draw_stream(rng, period_nanos, jitter, frame_id);
            stream.iter_mut().for_each(|message| {
                message.sequence = message.sequence.map(|n| n.wrapping_add(first_sequence))
            });
            messages.extend(stream);
            lost_count += count;
        }
        messages.sort_by_key(|message| message.times.arrival_nanos);
        let numbered = count_dropped(messages.iter().copied());
        let unnumbered =
            count_dropped(messages.iter().map(|&message| MessageHeader { sequence: None, ..message }));
        let expected = [(lost_count, 0), (0, lost_count)].map(|(transport, unknown)| DroppedByCause {
            source: 0,
            transport,
            unknown,
        });
        if [numbered, unnumbered] != expected {
            failures.push(format!("seed {seed}: lost {lost_count}, counted {numbered:?} and {unnumbered:?}"));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn the_count_is_exact_for_sensors_that_share_a_frame_id() {
    for seed in 0..200 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let max_phase_ms = *[1, 10, 100].choose(rng).unwrap();
        let phases_ms =
            Vec::from_iter((0..rng.random_range(2..=4)).map(|_| rng.random_range(0..max_phase_ms)));
        let mut stamps_ms =
            Vec::from_iter((0..120).flat_map(|cycle| phases_ms.iter().map(move |ms| cycle * 100 + ms)));
        stamps_ms.sort_unstable();
        let lost_count = rng.random_range(0..4);
        for index in (1..=lost_count).rev() {
            stamps_ms.remove(index * 50 + rng.random_range(0..20));
        }
        let counted = count_dropped(stamps_ms.iter().map(|&ms| make_message(ms, ms, None)));
        assert_eq!(counted.unknown, lost_count as u64, "seed {seed}, phases {phases_ms:?}");
    }
}

#[test]
fn a_loss_from_the_start_or_of_every_other_message_at_random_is_counted() {
    let halved =
        (0..200).step_by(2).chain(200..300).map(|index| make_message(index * 100, index * 100, None));
    assert_eq!(count_dropped(halved).unknown, 100);
    let rng = &mut SmallRng::seed_from_u64(0);
    let indices = Vec::from_iter((0..=500).filter(|index| index % 500 == 0 || rng.random_bool(0.5)));
    let counted = count_dropped(indices.iter().map(|index| make_message(index * 100, index * 100, None)));
    assert_eq!(counted.unknown, 501 - indices.len() as u64);
}

#[test]
fn the_loss_of_every_nth_message_is_counted() {
    for cycle_length in 4..=12 {
        let indices = (0..=30 * cycle_length).filter(|index| index % cycle_length != 2);
        let counted = count_dropped(indices.map(|index| make_message(index * 100, index * 100, None)));
        assert_eq!(counted.unknown, 30, "one message in {cycle_length}");
    }
}

#[test]
fn an_extra_message_at_the_start_is_no_loss() {
    let stamps_ms = [0, 1].into_iter().chain((1..30).map(|index| index * 100));
    assert_eq!(count_dropped(stamps_ms.map(|ms| make_message(ms, ms, None))).get_total(), 0);
}

#[test]
fn sequence_numbers_tell_the_source_from_the_transport_unless_they_are_constant() {
    let indices = || (0..20).chain(23..40).chain(45..60);
    let count = |get_sequence: fn(u32) -> u32| {
        count_dropped(indices().map(|index| {
            make_message(u64::from(index) * 100, u64::from(index) * 100, Some(get_sequence(index)))
        }))
    };
    assert_eq!(
        count(|index| if index < 45 { index } else { index - 5 }),
        DroppedByCause { source: 5, transport: 3, unknown: 0 }
    );
    assert_eq!(count(|_| 0), DroppedByCause { source: 0, transport: 0, unknown: 8 });
    assert_eq!(count(|index| index % 45).get_total(), 3, "a restart of the publisher is no loss");
}

#[test]
fn one_publisher_numbers_the_messages_of_all_its_frames() {
    let messages = (0..40).filter(|&index| index != 21).map(|index: u32| MessageHeader {
        frame_id: FRAME_IDS[index as usize % 4],
        ..make_message(u64::from(index) * 25, u64::from(index) * 25, Some(index))
    });
    assert_eq!(count_dropped(messages), DroppedByCause { transport: 1, ..Default::default() });
}

#[test]
fn a_sensor_that_is_stamped_on_arrival_over_a_congested_link_has_few_false_drops() {
    const MESSAGE_COUNT: u64 = 5000;
    for seed in 0..4 {
        let (rng, mut arrival_nanos) = (&mut SmallRng::seed_from_u64(seed), START_NANOS);
        let messages = (0..MESSAGE_COUNT).map(|index| {
            // The link sends a queued message within 5 ms, often at once, and sometimes stalls.
            let service_nanos = if rng.random_bool(0.3) { MS / 10 } else { rng.random_range(2 * MS..5 * MS) };
            let stall_nanos = if rng.random_bool(0.1) { rng.random_range(0..25 * MS) } else { 0 };
            arrival_nanos = (arrival_nanos + service_nanos + stall_nanos).max(START_NANOS + index * 5 * MS);
            let times = SampleTimes { stamp_nanos: arrival_nanos, arrival_nanos };
            MessageHeader { frame_id: "", sequence: None, times }
        });
        let dropped = count_dropped(messages).get_total();
        assert!(dropped < MESSAGE_COUNT / 30, "seed {seed}: {dropped} dropped");
    }
}
