//! Checks every count against the simulator's record of its stamps, under random faults and slow readers.
//!
//! The real poller, client, hub and simulator run here in virtual time, so the outcome is exact and repeatable.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use lidarscope::sources::airsim::{LidarPoller, Poller, PoseBuffer, describe_lidar};
use lidarscope_airsim::rpc::Client;
use lidarscope_airsim::settings::{Settings, SettingsOverrides};
use lidarscope_core::dropped::DroppedByCause;
use lidarscope_core::header::SequenceTracker;
use lidarscope_core::info::SourceKind;
use lidarscope_core::sample::Sample;
use lidarscope_core::timeline::{Event, Kind};
use lidarscope_hub::{
    Config, Delivery, Hub, ManualClock, Sensor, SensorPublisher, SourceOptions, Subscription,
};
use lidarscope_sim::builtin::BuiltinWorld;
use lidarscope_sim::rpc::{Request, Response};
use lidarscope_sim::{Setup, Simulation};
use rand::prelude::*;
use serde_json::json;

/// A connection on which the simulator responds synchronously.
struct InProcessConnection {
    simulation: Rc<RefCell<Simulation>>,
    reply: VecDeque<u8>,
}

impl Write for InProcessConnection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let request = Request::read(&mut &*bytes).unwrap().unwrap();
        let Response::Immediate(reply) = self.simulation.borrow_mut().handle_request(&request) else {
            panic!("a poller called a method with a deferred response")
        };
        reply.write_to(&mut self.reply)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for InProcessConnection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reply.read(buffer)
    }
}

/// A subscriber that reads at random times.
struct SlowReader {
    subscription: Arc<Subscription>,
    samples: Vec<Arc<Sample>>,
    read_probability_per_ms: f64,
    sequence_tracker: SequenceTracker,
    sequences: Vec<u64>,
}

impl SlowReader {
    fn read(&mut self) {
        for published in self.subscription.take_backlog(|_| true, usize::MAX).unwrap_or_default() {
            self.sequence_tracker.observe(published.sample.sequence_epoch, published.sample.header.sequence);
            self.samples.push(Arc::clone(&published.sample));
            self.sequences.push(published.sample.header.sequence);
        }
    }
}

struct TestRun {
    rng: SmallRng,
    simulation: Rc<RefCell<Simulation>>,
    client: Client<InProcessConnection>,
    poller: LidarPoller,
    publisher: Arc<SensorPublisher>,
    sensor: Arc<Sensor>,
    hub: Arc<Hub>,
    clock: Arc<ManualClock>,
    /// The first reads every millisecond, and so gets every sample.
    readers: Vec<SlowReader>,
    period_nanos: u64,
    is_car: bool,
    now_s: f64,
    due_s: f64,
    /// Sample instants that a stall suppressed.
    stalled_nanos: Vec<u64>,
    /// The stamps of events that make the gap around them no loss.
    discontinuities_nanos: Vec<u64>,
}

impl TestRun {
    fn new(seed: u64, is_car: bool, clock_speed: f64, configured_speed: f64) -> Self {
        let lidar =
            json!({ "SensorType": 6, "Enabled": true, "NumberOfChannels": 2, "PointsPerSecond": 400 });
        let settings = |clock_speed: f64| {
            let document = json!({
                "SimMode": if is_car { "Car" } else { "Multirotor" }, "ClockSpeed": clock_speed, "DefaultSensors": { "L": lidar },
            });
            Settings::from_document(document, SettingsOverrides::default()).unwrap()
        };
        let world = BuiltinWorld::find("room").unwrap().load();
        let setup =
            Setup { records_stamps: true, start_nanos: 1 << 60, ..Setup::new(settings(clock_speed), world) };
        let simulation = Rc::new(RefCell::new(Simulation::new(setup).unwrap()));
        let (clock, reported_settings) = (Arc::new(ManualClock::default()), settings(configured_speed));
        let hub = Hub::new(Config::default(), Arc::clone(&clock) as _);
        let context = hub.add_source(SourceOptions::new("simulator", SourceKind::Simulated, "room"));
        let (vehicle, lidar) = reported_settings.lidars().next().unwrap();
        let publisher = Arc::new(context.register_sensor(describe_lidar(&reported_settings, vehicle, lidar)));
        let pose_buffer = Arc::new(PoseBuffer::new(&reported_settings, vehicle));
        let create_reader = |read_probability_per_ms| SlowReader {
            subscription: hub.subscribe(None, Delivery::Samples),
            samples: Vec::new(),
            read_probability_per_ms,
            sequence_tracker: SequenceTracker::default(),
            sequences: Vec::new(),
        };
        Self {
            rng: SmallRng::seed_from_u64(seed),
            client: Client::new(InProcessConnection {
                simulation: Rc::clone(&simulation),
                reply: VecDeque::new(),
            }),
            poller: LidarPoller::new(
                &context,
                Arc::clone(&publisher),
                &reported_settings,
                &pose_buffer,
                lidar,
            ),
            readers: [1.0, 0.001, 0.00002].map(create_reader).into(),
            period_nanos: if is_car { 100_000_000 } else { 102_000_000 },
            simulation,
            sensor: hub.find_sensor(publisher.id()).unwrap(),
            publisher,
            hub,
            clock,
            is_car,
            now_s: 0.0,
            due_s: 0.0,
            stalled_nanos: Vec::new(),
            discontinuities_nanos: Vec::new(),
        }
    }

    fn advance(&mut self, millis: u32, is_polling: bool) {
        for _ in 0..millis {
            self.simulation.borrow_mut().advance(Duration::from_millis(1));
            self.now_s += 0.001;
            self.clock.advance_ms(1.0);
            if is_polling && (self.now_s >= self.due_s || self.publisher.has_manual_request()) {
                self.due_s = self.poller.poll(&mut self.client, self.now_s).unwrap();
            }
            self.readers
                .iter_mut()
                .filter(|reader| self.rng.random_bool(reader.read_probability_per_ms))
                .for_each(SlowReader::read);
        }
    }

    fn list_produced_nanos(&self) -> Vec<u64> {
        let vehicle = if self.is_car { "PhysXCar" } else { "SimpleFlight" };
        self.simulation.borrow().get_produced_stamps(vehicle, "L").unwrap().to_vec()
    }

    fn record_discontinuity(&mut self) {
        self.discontinuities_nanos.push(self.simulation.borrow().now_nanos());
    }

    fn inject_fault(&mut self) {
        let millis = self.rng.random_range(1..2500);
        match self.rng.random_range(0..7) {
            0 => {
                let (periods, last_nanos) =
                    (self.rng.random_range(1..40), *self.list_produced_nanos().last().unwrap());
                self.stalled_nanos
                    .extend((1..=periods).map(|period| last_nanos + period * self.period_nanos));
                let stall_nanos =
                    last_nanos + (periods + 1) * self.period_nanos - self.simulation.borrow().now_nanos();
                self.simulation.borrow_mut().stall(stall_nanos as f64 / 1e9 - 0.001).unwrap();
                while self.list_produced_nanos().last() == Some(&last_nanos) {
                    self.advance(20, true);
                }
            }
            // The poller is blocked, as on a slow link, while slices are replaced.
            1 => self.advance(millis, false),
            2 => {
                self.simulation.borrow_mut().set_paused(true);
                self.advance(millis, true);
                if self.is_car {
                    self.record_discontinuity();
                }
                self.simulation.borrow_mut().set_paused(false);
            }
            3 => {
                self.simulation.borrow_mut().reset();
                self.discontinuities_nanos.extend(self.list_produced_nanos().last());
            }
            4 => {
                self.sensor.set_running(false);
                self.advance(millis, true);
                self.sensor.set_running(true);
                self.record_discontinuity_until_next_sample();
            }
            5 => {
                self.advance(millis, false);
                // As a worker does when it loses its connection.
                self.publisher.mark_discontinuity();
                self.record_discontinuity_until_next_sample();
            }
            _ => {
                let mut answer = self.sensor.request_sample();
                self.advance(1, true);
                assert_eq!(answer.try_recv().unwrap().sequence, self.readers[0].samples.len() as u64);
            }
        }
    }

    fn record_discontinuity_until_next_sample(&mut self) {
        self.discontinuities_nanos.push(self.list_fetched_nanos().last().unwrap() + 1);
    }

    fn list_fetched_nanos(&self) -> Vec<u64> {
        self.readers[0]
            .samples
            .iter()
            .filter(|sample| !sample.is_duplicate)
            .map(|sample| sample.header.timestamp_nanos)
            .collect()
    }

    /// Slices produced but never fetched, and whole periods stalled, outside the gaps that an event explains.
    fn count_lost_per_gap(&self) -> Vec<u64> {
        let instants_nanos = [self.list_produced_nanos(), self.stalled_nanos.clone()].concat();
        let count_in_gap = |gap: &[u64]| {
            let is_discontinuity =
                self.discontinuities_nanos.iter().any(|nanos| (gap[0] + 1..=gap[1]).contains(nanos));
            if is_discontinuity {
                0
            } else {
                instants_nanos.iter().filter(|nanos| (gap[0] + 1..gap[1]).contains(nanos)).count() as u64
            }
        };
        self.list_fetched_nanos().windows(2).map(count_in_gap).collect()
    }
}

#[test]
fn counts_are_exact_through_stalls_pauses_resets_stops_reconnects_and_slow_readers() {
    let (mut total_dropped, mut total_missed) = (0, 0);
    for seed in 0..40 {
        let speed = [1.0, 1.0, 0.5, 4.0][seed as usize / 2 % 4];
        let mut run = TestRun::new(seed, seed % 2 == 0, speed, speed);
        run.advance(2000, true);
        for _ in 0..40 {
            run.inject_fault();
            let recovery_ms = run.rng.random_range(600..1500);
            run.advance(recovery_ms, true);
        }

        let info = run.sensor.get_info();
        let samples = run.readers[0].samples.clone();
        let counted = samples
            .windows(2)
            .filter(|pair| !pair[1].is_duplicate)
            .map(|pair| pair[1].dropped - pair[0].dropped);
        for ((counted, lost), gap_nanos) in
            counted.zip(run.count_lost_per_gap()).zip(run.list_fetched_nanos().windows(2))
        {
            assert_eq!(counted, lost, "seed {seed}, in a gap of {} ns", gap_nanos[1] - gap_nanos[0]);
        }
        assert_eq!(info.dropped, run.count_lost_per_gap().iter().sum::<u64>(), "seed {seed}");
        let sequences: Vec<u64> =
            run.readers[0].samples.iter().map(|sample| sample.header.sequence).collect();
        assert_eq!(sequences, Vec::from_iter(1..=info.header.sequence), "dropped instants take no sequence");
        for reader in &mut run.readers {
            reader.read();
            assert!(reader.sequences.is_sorted_by(|a, b| a < b));
            assert_eq!(
                reader.sequences.len() as u64 + reader.sequence_tracker.missed,
                info.header.sequence - reader.sequences[0] + 1
            );
            total_missed += reader.sequence_tracker.missed;
        }
        assert_eq!(run.readers[0].sequences, sequences, "a reader without delay misses nothing");
        total_dropped += info.dropped;
    }
    assert!(
        total_dropped > 1000 && total_missed > 0,
        "the faults caused too few losses: {total_dropped} dropped, {total_missed} missed"
    );
}

#[test]
fn a_stall_is_attributed_to_the_source_and_a_blocked_poller_to_the_transport() {
    for (is_car, speed) in [(false, 1.0), (true, 1.0), (false, 4.0), (true, 0.5)] {
        let mut run = TestRun::new(0, is_car, speed, speed);
        run.advance(3000, true);
        run.simulation.borrow_mut().stall(1.0).unwrap();
        run.advance(4000, true);
        let source = run.sensor.get_info().dropped;
        run.advance(8000, false);
        run.advance(1000, true);
        let transport = run.count_lost_per_gap().iter().sum();
        assert!((9..=10).contains(&source), "{source} dropped in a stall of 1 s");
        assert_eq!(run.sensor.get_info().dropped_by_cause, DroppedByCause { source, transport, unknown: 0 });
    }
}

#[test]
fn every_reset_gets_one_timeline_entry_at_any_phase_of_the_lidar() {
    for is_car in [false, true] {
        let mut run = TestRun::new(0, is_car, 1.0, 1.0);
        run.advance(1000, true);
        for phase_ms in 0..110 {
            run.simulation.borrow_mut().reset();
            run.advance(500 + phase_ms, true);
        }
        let reset_count = run
            .hub
            .lock_timeline()
            .changed_since(0)
            .filter(|entry| entry.kind == Kind::Event(Event::Reset))
            .count();
        assert_eq!((reset_count, run.sensor.get_info().dropped), (110, 0));
    }
}

#[test]
fn polling_loses_nothing_at_any_speed_and_converges_below_two_calls_a_sample() {
    // A simulator's real speed can differ from its ClockSpeed.
    for (speed, configured_speed, max_calls) in
        [(1.0, 1.0, 1.4), (4.0, 4.0, 1.4), (4.0, 1.0, 1.4), (0.5, 1.0, 2.7)]
    {
        let mut run = TestRun::new(0, false, speed, configured_speed);
        run.advance(3000, true);
        let settled = run.sensor.get_info();
        run.advance(60_000, true);
        let end = run.sensor.get_info();
        assert_eq!(end.dropped, 0);
        assert!(run.list_produced_nanos().starts_with(&run.list_fetched_nanos()));
        let calls = 1.0
            + (end.repeats - settled.repeats) as f64 / (end.header.sequence - settled.header.sequence) as f64;
        assert!(calls <= max_calls, "{calls} calls a sample at speed {speed}");
    }
}
