//! Assesses the gap before each stamp of one sensor.

use super::counted_gaps::CountedGaps;
use super::period::{PeriodEstimator, PeriodModel};
use super::polling::PollHistory;
use super::span::{Interval, IntervalHistory, SampleTimes, restore_order};
use super::sweeps::SweepPattern;
use crate::dropped::{DropCause, DroppedByCause};
use crate::timeline::Event;

/// The classification of a reply by its time stamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StampStatus {
    /// The stamp is 0: the sensor has not sampled yet.
    Unstamped,
    Repeat,
    New(NewStamp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NewStamp {
    /// The number of lost instants that this stamp has revealed.
    pub dropped: u64,
    /// The time since the previous stamp, or `None` after a discontinuity or a clock event.
    pub gap_nanos: Option<u64>,
    /// The duration that this sample covers.
    pub span_nanos: u64,
    pub clock_event: Option<ClockEvent>,
}

/// A step in the stamps, or one outlier stamp. It is no loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClockEvent {
    Backward,
    Forward,
}

impl ClockEvent {
    /// The timeline's event and its cause.
    pub fn to_event(self) -> (Event, &'static str) {
        match self {
            Self::Backward => (Event::Reset, "the source's clock went backwards"),
            Self::Forward => {
                (Event::Fault, "the source's clock jumped forwards: the arrival times show no such gap")
            }
        }
    }
}

/// A change of settings since the previous sample, which may have discarded the sample in progress.
#[derive(Clone, Copy, Debug)]
struct SettingsChange {
    old_period_nanos: f64,
    /// The number of old periods that the change can cost.
    allowance: u64,
}

#[derive(Clone, Debug)]
pub struct GapDetector {
    pub dropped_by_cause: DroppedByCause,
    pub repeats: u64,
    last: Option<SampleTimes>,
    /// The sample before `last`, if `last` was a clock event and may turn out to be an outlier stamp.
    before_step: Option<SampleTimes>,
    has_discontinuity: bool,
    settings_change: Option<SettingsChange>,
    period: PeriodEstimator,
    history: IntervalHistory,
    polls: PollHistory,
    counted_gaps: CountedGaps,
    sweeps: SweepPattern,
    /// The fraction of a period that rounding has left over from the gaps of an uneven sensor.
    remainder: f64,
}

impl GapDetector {
    /// `configured_period_nanos` applies to a measured `period_model` while no reply shows the real period.
    pub fn new(period_model: PeriodModel, configured_period_nanos: Option<u64>) -> Self {
        Self {
            dropped_by_cause: DroppedByCause::default(),
            repeats: 0,
            last: None,
            before_step: None,
            has_discontinuity: true,
            settings_change: None,
            period: PeriodEstimator::new(period_model, configured_period_nanos),
            history: IntervalHistory::default(),
            polls: PollHistory::default(),
            counted_gaps: CountedGaps::default(),
            sweeps: SweepPattern::default(),
            remainder: 0.0,
        }
    }

    /// Excludes the next gap from drop counting, because a pause, a stop or a disconnection caused it.
    pub fn mark_discontinuity(&mut self) {
        self.has_discontinuity = true;
    }

    /// Applies new settings. They may cost one sample, which is no loss, but a longer gap around them is counted.
    pub fn reconfigure(&mut self, period_model: PeriodModel, configured_period_nanos: Option<u64>) {
        let old_period_nanos =
            self.settings_change.map(|change| change.old_period_nanos).or(self.period.get_period_nanos());
        let is_irregular =
            |model| matches!(model, PeriodModel::Uneven { .. } | PeriodModel::Stretched { .. });
        let extra_count = u64::from(is_irregular(self.period.model) || is_irregular(period_model));
        if (period_model, configured_period_nanos) != (self.period.model, self.period.configured_nanos) {
            self.period = PeriodEstimator::new(period_model, configured_period_nanos);
            (self.counted_gaps, self.sweeps) = Default::default();
        }
        self.settings_change = old_period_nanos.zip(self.period.get_period_nanos()).map(|(old, new)| {
            let allowance = ((new / old).round() as u64).max(1).saturating_add(extra_count);
            SettingsChange { old_period_nanos: old, allowance }
        });
        self.has_discontinuity |= self.settings_change.is_none();
    }

    pub fn has_seen(&self, stamp_nanos: u64) -> bool {
        self.last.is_some_and(|last| last.stamp_nanos == stamp_nanos)
    }

    /// Whether a stamp of 0 would show a reset: a Cosys lidar then reports 0 again, as it does after new settings.
    pub fn is_running(&self) -> bool {
        !self.has_discontinuity && self.settings_change.is_none()
    }

    /// The estimated period. `None` until the first gap, unless it is nominal or configured.
    pub fn period_nanos(&self) -> Option<u64> {
        self.period.get_period_nanos().map(|nanos| nanos.round() as u64)
    }

    /// Observes a reply of a polled sensor. Pass every reply: repeats show that a missing sample did not exist.
    pub fn observe_reply(&mut self, times: SampleTimes) -> StampStatus {
        self.polls.record_reply(times.arrival_nanos);
        if times.stamp_nanos == 0 {
            self.has_discontinuity |= self.is_running();
            self.polls.has_seen_repeat = true;
            return StampStatus::Unstamped;
        }
        if self.has_seen(times.stamp_nanos) {
            self.repeats += 1;
            self.polls.has_seen_repeat = true;
            return StampStatus::Repeat;
        }
        let new_stamp = self.advance(times, |detector, last, received_count| {
            detector.assess_polled_gap(Interval::between(last, times), received_count)
        });
        self.polls.finish_gap();
        self.period.update_estimate(std::iter::empty());
        StampStatus::New(self.add_recount(new_stamp))
    }

    /// Observes the message `upcoming[0]`, with the help of those that follow it, whose stamps it may reorder.
    pub(super) fn observe_message(&mut self, upcoming: &mut [SampleTimes]) -> NewStamp {
        self.period.update_estimate(
            upcoming.windows(2).filter_map(|pair| pair[1].stamp_nanos.checked_sub(pair[0].stamp_nanos)),
        );
        let last_stamp_nanos =
            [self.last, self.before_step].iter().flatten().map(|times| times.stamp_nanos).min();
        let period_nanos = self.period.get_period_nanos().unwrap_or(0.0);
        let is_in_order = restore_order(last_stamp_nanos.unwrap_or(0), upcoming, period_nanos);
        let new_stamp = self.advance(upcoming[0], |detector, last, received_count| {
            is_in_order.then(|| detector.assess_message_gap(last, upcoming, received_count)).flatten()
        });
        self.add_recount(new_stamp)
    }

    /// Makes `times` the last sample. `assess_gap` gets the sample that it follows and the number of samples
    /// received since that one, and returns the losses, or `None` for a clock step.
    fn advance(
        &mut self,
        times: SampleTimes,
        assess_gap: impl FnOnce(&mut Self, SampleTimes, u64) -> Option<DroppedByCause>,
    ) -> NewStamp {
        let mut new_stamp = NewStamp { dropped: 0, gap_nanos: None, span_nanos: 0, clock_event: None };
        let has_discontinuity = std::mem::replace(&mut self.has_discontinuity, false);
        let before_step = self.before_step.take();
        if let Some(last) = self.last.replace(times) {
            let before_outlier = before_step.filter(|before| {
                before.stamp_nanos < times.stamp_nanos
                    && !(before.stamp_nanos..=times.stamp_nanos).contains(&last.stamp_nanos)
            });
            let (previous, received_count) = before_outlier.map_or((last, 1), |before| (before, 2));
            match times.stamp_nanos.checked_sub(previous.stamp_nanos) {
                None => new_stamp.clock_event = Some(ClockEvent::Backward),
                Some(_) if has_discontinuity => {}
                Some(gap_nanos) => match assess_gap(self, previous, received_count) {
                    None => new_stamp.clock_event = Some(ClockEvent::Forward),
                    Some(dropped) => {
                        self.dropped_by_cause += dropped;
                        new_stamp.dropped = dropped.get_total();
                        new_stamp.gap_nanos = before_outlier.is_none().then_some(gap_nanos);
                    }
                },
            }
            self.before_step = new_stamp.clock_event.filter(|_| !has_discontinuity).map(|_| previous);
        }
        let is_whole = self.settings_change.take().is_none() && new_stamp.dropped == 0;
        new_stamp.span_nanos = new_stamp.gap_nanos.filter(|_| is_whole).or(self.period_nanos()).unwrap_or(0);
        new_stamp
    }

    fn assess_polled_gap(&mut self, gap: Interval, received_count: u64) -> Option<DroppedByCause> {
        let has_seen_repeat = self.polls.has_seen_repeat;
        // Unless a repeat shows otherwise, the sensor is taken to have its configured period.
        let has_configured_period = !has_seen_repeat && self.period.configured_nanos.is_some();
        let period_nanos = match self.settings_change {
            Some(change) => Some(change.old_period_nanos),
            None if has_configured_period => self.period.get_period_nanos(),
            None => self.period.get_reliable_period_nanos(),
        };
        let periods = period_nanos.map_or(1.0, |nanos| gap.stamp_nanos / nanos);
        let speed =
            (periods > 1.25 || period_nanos.is_none()).then(|| self.history.estimate_speed(&[])).flatten();
        if (periods > 1.5 || period_nanos.is_none()) && self.polls.is_clock_step(gap, speed) {
            return None;
        }
        let mut dropped = (periods.round() as u64).saturating_sub(received_count);
        if let Some(SettingsChange { allowance, .. }) = self.settings_change {
            dropped = if dropped <= allowance { 0 } else { dropped - (allowance - 1) };
        } else if received_count == 1 {
            let is_measurable = !has_configured_period || periods <= 1.25;
            let model = self.period.model;
            let explained =
                is_measurable.then(|| self.sweeps.explain_gap(model, gap.stamp_nanos, dropped)).flatten();
            if !is_measurable && matches!(model, PeriodModel::Uneven { .. }) {
                // Sweeps vary around their mean period, so only the total of such gaps can be counted.
                dropped = ((periods + self.remainder).round() as u64).saturating_sub(1);
                self.remainder += periods - (dropped as f64 + 1.0);
            }
            if is_measurable {
                self.period.record_gap(gap.stamp_nanos as u64);
            }
            if explained.is_none() && !self.period.is_nominal() {
                let cause = if has_seen_repeat { DropCause::Source } else { DropCause::Transport };
                self.counted_gaps.record(gap.stamp_nanos, dropped, cause);
            }
            dropped = explained.unwrap_or(dropped);
        }
        self.history.record(gap, dropped as f64 + received_count as f64);
        Some(
            period_nanos
                .map(|nanos| self.polls.split_by_cause(dropped, gap, nanos, speed))
                .unwrap_or_default(),
        )
    }

    fn assess_message_gap(
        &mut self,
        last: SampleTimes,
        upcoming: &[SampleTimes],
        received_count: u64,
    ) -> Option<DroppedByCause> {
        let gap = Interval::between(last, upcoming[0]);
        let mut dropped = 0;
        // The whole series is visible, so even a period from very few gaps is the best that there will be.
        if let Some(period_nanos) = self.period.get_period_nanos() {
            let (periods, sensor_count) = (gap.stamp_nanos / period_nanos, self.period.get_sensor_count());
            // Between several sensors, any gap above their mean can hold a loss.
            dropped =
                (if sensor_count > 1 { periods.ceil() } else { periods.round() } as u64).saturating_sub(1);
            if dropped > 0 {
                dropped =
                    dropped.min(self.history.count_uncompensated(last, upcoming, period_nanos, sensor_count));
                dropped = dropped.saturating_sub(received_count - 1);
            }
            if dropped > 0 && self.history.is_clock_step(last, upcoming, dropped as f64 * period_nanos) {
                return None;
            }
        }
        if received_count == 1 {
            self.period.record_gap(gap.stamp_nanos as u64);
            self.counted_gaps.record(gap.stamp_nanos, dropped, DropCause::Unknown);
        }
        self.history.record(gap, dropped as f64 + received_count as f64);
        Some(DroppedByCause::from_cause(DropCause::Unknown, dropped))
    }

    /// Adds the losses that happened before the period was known.
    fn add_recount(&mut self, new_stamp: NewStamp) -> NewStamp {
        let found = self
            .period
            .get_reliable_period_nanos()
            .map(|nanos| self.counted_gaps.recount(nanos))
            .unwrap_or_default();
        self.dropped_by_cause += found;
        NewStamp { dropped: new_stamp.dropped.saturating_add(found.get_total()), ..new_stamp }
    }
}
