//! The gap detector on the replies of a polled sensor.

use std::assert_matches;

use lidarscope_core::dropped::DroppedByCause;
use lidarscope_core::gap_detector::{ClockEvent, GapDetector, PeriodModel, SampleTimes, StampStatus};

use crate::MS;

fn observe_reply(detector: &mut GapDetector, stamp_ms: u64, arrival_ms: u64) -> StampStatus {
    detector.observe_reply(SampleTimes { stamp_nanos: stamp_ms * MS, arrival_nanos: arrival_ms * MS })
}

/// Polls every 10 ms, and when each sample appears.
fn poll_in_time(detector: &mut GapDetector, stamps_ms: impl IntoIterator<Item = u64>) {
    let stamps_ms = Vec::from_iter(stamps_ms);
    for (index, &stamp_ms) in stamps_ms.iter().enumerate() {
        for arrival_ms in (stamp_ms..*stamps_ms.get(index + 1).unwrap_or(&(stamp_ms + 20))).step_by(10) {
            observe_reply(detector, stamp_ms, arrival_ms);
        }
    }
}

/// Returns the count, all of which must be attributed to the source.
fn count_dropped(period_model: PeriodModel, stamps_ms: impl IntoIterator<Item = u64>) -> u64 {
    let mut detector = GapDetector::new(period_model, Some(100 * MS));
    poll_in_time(&mut detector, stamps_ms);
    assert_eq!(detector.dropped_by_cause.get_total(), detector.dropped_by_cause.source);
    detector.dropped_by_cause.source
}

#[test]
fn repeats_are_discarded_and_skipped_instants_are_dropped() {
    let mut detector = GapDetector::new(PeriodModel::AIRSIM, None);
    let statuses =
        [0, 1000, 1000, 1102, 1408].map(|stamp_ms| observe_reply(&mut detector, stamp_ms, stamp_ms));
    assert_eq!(statuses[0], StampStatus::Unstamped);
    assert_eq!(statuses.iter().filter(|status| matches!(status, StampStatus::New(_))).count(), 3);
    assert_eq!((detector.repeats, detector.dropped_by_cause.get_total()), (1, 2));
}

#[test]
fn a_car_drops_no_sample_at_15_fps_and_every_second_sample_at_5_fps() {
    assert_eq!(count_dropped(PeriodModel::AIRSIM, (1..=50).map(|sample| sample * 133)), 0);
    assert_eq!(count_dropped(PeriodModel::AIRSIM, (1..=50).map(|sample| sample * 200)), 49);
}

#[test]
fn a_long_gap_is_counted_in_the_measured_period() {
    assert_eq!(count_dropped(PeriodModel::AIRSIM, [1, 2, 3, 4, 105].map(|sample| sample * 102)), 100);
}

#[test]
fn slow_cosys_sweeps_are_not_drops() {
    assert_eq!(count_dropped(PeriodModel::Measured, [1000, 1700, 2300, 3000, 3600, 4300, 5000]), 0);
    assert_eq!(count_dropped(PeriodModel::Measured, [1000, 1700, 2300, 3000, 4300]), 1);
}

#[test]
fn a_lasting_loss_is_counted_whether_it_comes_before_or_after_the_period_is_known() {
    let uneven = PeriodModel::Uneven { long_gap_nanos: 200 * MS, every: 2 };
    for (period_model, first_skipped) in
        [(PeriodModel::Measured, 2), (PeriodModel::Measured, 41), (uneven, 41)]
    {
        let is_skipped =
            |sweep: &u64| (first_skipped..first_skipped + 66).step_by(2).any(|other| other == *sweep);
        let stamps_ms = (1..200).filter(|sweep| !is_skipped(sweep)).map(|sweep| sweep * 102);
        assert_eq!(count_dropped(period_model, stamps_ms), 33, "{period_model:?} from sweep {first_skipped}");
    }
}

#[test]
fn uneven_sweep_durations_are_not_drops_unless_the_period_has_been_constant() {
    for percent in [105_u64, 110, 125, 144, 164, 190, 250] {
        let long_gap_nanos = percent.div_ceil(100) * 100 * MS;
        let period_model =
            PeriodModel::Uneven { long_gap_nanos, every: 100_u32.div_ceil(percent as u32 % 100) };
        let stamps_ms = (1..300_u64).map(|sweep| (sweep * percent).div_ceil(100) * 102);
        assert_eq!(count_dropped(period_model, stamps_ms), 0, "{percent}% of an update");
    }
    let period_model = PeriodModel::Uneven { long_gap_nanos: 200 * MS, every: 3 };
    assert_eq!(count_dropped(period_model, (1..30).filter(|&sweep| sweep != 20).map(|sweep| sweep * 102)), 1);
}

#[test]
fn sweeps_that_casting_time_stretches_are_not_drops_but_a_stall_or_a_lasting_loss_is() {
    let period_model = PeriodModel::Stretched { max_gap_nanos: 280 * MS };
    for casting_ms in 0..40 {
        let stamps_ms = (1..300_u64).map(|sweep| (sweep * 100).div_ceil(100 - casting_ms) * 110);
        assert_eq!(count_dropped(period_model, stamps_ms), 0, "{casting_ms} ms of casting");
    }
    assert_eq!(count_dropped(period_model, (1..40).chain(49..60).map(|sweep| sweep * 102)), 9);
    assert_eq!(count_dropped(period_model, (1..40).chain((41..107).step_by(2)).map(|sweep| sweep * 102)), 33);
}

#[test]
fn a_slow_link_loses_samples_in_transport_at_the_configured_period() {
    let uneven = PeriodModel::Uneven { long_gap_nanos: 200 * MS, every: 2 };
    for (period_model, period_ms, stamp_gap_ms, expected) in
        [(PeriodModel::Measured, 100, 612, 500), (uneven, 160, 600, 275)]
    {
        let mut detector = GapDetector::new(period_model, Some(period_ms * MS));
        for stamp_ms in (1..=101).map(|sample| sample * stamp_gap_ms) {
            observe_reply(&mut detector, stamp_ms, stamp_ms + 600);
        }
        assert_eq!(detector.dropped_by_cause, DroppedByCause { transport: expected, ..Default::default() });
    }
}

#[test]
fn a_hang_loses_every_instant_in_transport_even_if_it_delays_a_finished_reply() {
    for replies_ms in
        [&[(10_000, 10_010)][..], &[(2000, 10_000), (10_000, 10_001)], &[(2100, 10_000), (10_100, 10_001)]]
    {
        let mut detector = GapDetector::new(PeriodModel::AIRSIM, None);
        poll_in_time(&mut detector, (1..=20).map(|sample| sample * 100));
        for &(stamp_ms, arrival_ms) in replies_ms {
            observe_reply(&mut detector, stamp_ms, arrival_ms);
        }
        assert_eq!(detector.dropped_by_cause, DroppedByCause { transport: 79, ..Default::default() });
    }
}

#[test]
fn an_outlier_stamp_or_a_clock_step_is_one_clock_event_and_no_loss() {
    use ClockEvent::{Backward, Forward};
    for (offset_ms, expected) in
        [(-2000, Backward), (-350, Backward), (5000, Forward), (1_000_000_000, Forward)]
    {
        for shifted in [30..31, 30..60] {
            let (mut detector, mut events) = (GapDetector::new(PeriodModel::AIRSIM, None), Vec::new());
            for index in 1..60_u64 {
                let stamp_ms =
                    (index * 100).strict_add_signed(if shifted.contains(&index) { offset_ms } else { 0 });
                let StampStatus::New(new_stamp) = observe_reply(&mut detector, stamp_ms, index * 100) else {
                    panic!()
                };
                events.extend(new_stamp.clock_event);
            }
            assert_eq!(
                (detector.dropped_by_cause.get_total(), events),
                (0, vec![expected]),
                "{offset_ms} ms"
            );
        }
    }
}

#[test]
fn new_settings_drop_nothing_but_do_not_hide_a_stall() {
    for (period_model, period_ms, next_ms, expected) in [
        (PeriodModel::AIRSIM, 100, 4200, 0),
        (PeriodModel::AIRSIM, 100, 5000, 9),
        (PeriodModel::Measured, 700, 4800, 0),
    ] {
        let mut detector = GapDetector::new(PeriodModel::AIRSIM, Some(100 * MS));
        poll_in_time(&mut detector, (1..=40).map(|sweep| sweep * 100));
        detector.reconfigure(period_model, Some(period_ms * MS));
        for arrival_ms in (4020..next_ms).step_by(10) {
            observe_reply(&mut detector, 0, arrival_ms);
        }
        poll_in_time(&mut detector, (0..30).map(|sweep| next_ms + sweep * period_ms));
        assert_eq!(detector.dropped_by_cause, DroppedByCause { source: expected, ..Default::default() });
    }
}

#[test]
fn a_return_to_stamp_0_a_discontinuity_or_a_decreasing_stamp_drops_nothing() {
    let mut detector = GapDetector::new(PeriodModel::AIRSIM, None);
    for (stamp_ms, arrival_ms) in [(1000, 1000), (1100, 1100), (0, 1200), (2200, 2200)] {
        observe_reply(&mut detector, stamp_ms, arrival_ms);
    }
    detector.mark_discontinuity();
    assert_matches!(observe_reply(&mut detector, 9000, 9000), StampStatus::New(new) if new.span_nanos == 100 * MS);
    assert_matches!(observe_reply(&mut detector, 50, 9100), StampStatus::New(new) if new.clock_event == Some(ClockEvent::Backward));
    observe_reply(&mut detector, 150, 9200);
    assert_eq!(detector.dropped_by_cause.get_total(), 0);
}
