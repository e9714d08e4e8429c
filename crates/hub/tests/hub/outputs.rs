use std::sync::mpsc;

use lidarscope_core::scan::{AngleStep, ScanSettings};
use lidarscope_core::timeline::{Event, Kind};
use lidarscope_hub::{Delivery, Item, Output, OutputOptions, QueuePolicy, SourceOptions};

use crate::support::{
    StalledOutput, UNBOUNDED, create_hub, format_items, make_source_options, publish_slice, register_lidar,
};

#[test]
fn event_passes_a_full_queue_and_rejected_samples_are_counted() {
    let (hub, _) = create_hub();
    let output = StalledOutput::start(&hub, QueuePolicy::Lossless { max_bytes: 200_000 });
    let lidar = register_lidar(&hub.add_source(make_source_options("live")), "lidar");
    (1..=5).for_each(|index| drop(publish_slice(&lidar, index)));
    lidar.record_event(Event::Reset, "");
    assert_eq!(format_items(&output.collect_items()), ["lidar 1", "lidar 2", "overflow 3", "Reset"]);
    assert_eq!(hub.list_lost_counts(), [("test", 3)]);
}

#[test]
fn queued_sample_keeps_the_description_under_which_it_was_taken() {
    let (hub, _) = create_hub();
    let output = StalledOutput::start(&hub, UNBOUNDED);
    let lidar = register_lidar(&hub.add_source(make_source_options("live")), "lidar");
    publish_slice(&lidar, 1);
    let settings = ScanSettings { angle_step: Some(AngleStep::Degrees(10.0)), ..ScanSettings::default() };
    hub.find_sensor("lidar").unwrap().set_scan_settings(settings).unwrap();
    publish_slice(&lidar, 2);

    let get_layout = |item| {
        let Item::Sample(published) = item else { panic!("expected a sample, not {item:?}") };
        (published.sensor.scan.angle_step, published.sample.lidar().unwrap().scan.ranges.len())
    };
    let layouts = Vec::from_iter(output.collect_items().into_iter().map(get_layout));
    assert_eq!(layouts, [(None, 360), (Some(AngleStep::Degrees(10.0)), 36)]);
}

#[test]
fn stop_writes_the_queued_samples_of_a_removed_sensor_and_source() {
    let (hub, _) = create_hub();
    let output = StalledOutput::start(&hub, UNBOUNDED);
    let lidar = register_lidar(&hub.add_source(make_source_options("live")), "lidar");
    (1..=3).for_each(|index| drop(publish_slice(&lidar, index)));
    drop(lidar);
    hub.remove_source("live");
    assert_eq!(format_items(&output.collect_items()), ["lidar 1", "lidar 2", "lidar 3", "removed lidar"]);
}

#[test]
fn output_gets_no_sample_or_event_of_an_auxiliary_source() {
    let (hub, _) = create_hub();
    let output = StalledOutput::start(&hub, UNBOUNDED);
    let lidar = register_lidar(&hub.add_source(make_source_options("live")), "lidar");
    let file = hub.add_source(SourceOptions { is_auxiliary: true, ..make_source_options("file") });
    let cloud = register_lidar(&file, "cloud");
    publish_slice(&cloud, 1);
    cloud.record_event(Event::Reset, "");
    publish_slice(&lidar, 1);
    assert_eq!(format_items(&output.collect_items()), ["lidar 1"]);
}

#[test]
fn lagging_subscription_keeps_one_second_and_counts_the_rest() {
    let (hub, clock) = create_hub();
    let subscription = hub.subscribe(None, Delivery::Samples);
    let lidar = register_lidar(&hub.add_source(make_source_options("live")), "lidar");
    for index in 1..=10 {
        clock.advance_ms(400.0);
        publish_slice(&lidar, index);
    }
    let backlog = subscription.take_backlog(|_| true, usize::MAX).unwrap();
    assert_eq!(Vec::from_iter(backlog.iter().map(|published| published.sample.header.sequence)), [8, 9, 10]);
    assert_eq!(hub.list_lost_counts(), [("ws", 7)]);
}

/// Panics at sequence 1, fails at sequence 2, and sends every other sequence.
struct FaultyOutput(mpsc::Sender<u64>);

impl Output for FaultyOutput {
    fn get_options(&self) -> OutputOptions {
        OutputOptions::new("faulty", UNBOUNDED)
    }

    fn write(&mut self, item: Item) -> anyhow::Result<()> {
        let Item::Sample(published) = item else { return Ok(()) };
        match published.sample.header.sequence {
            1 => panic!("injected panic"),
            2 => anyhow::bail!("injected error"),
            sequence => Ok(self.0.send(sequence)?),
        }
    }

    fn close(&mut self) -> anyhow::Result<()> {
        anyhow::bail!("injected close error")
    }
}

#[test]
fn output_continues_after_a_panic_and_an_error_and_both_are_on_the_timeline() {
    let ((hub, _), (sender, receiver)) = (create_hub(), mpsc::channel());
    let handle = hub.start_output(FaultyOutput(sender)).unwrap();
    let lidar = register_lidar(&hub.add_source(make_source_options("live")), "lidar");
    (1..=4).for_each(|index| drop(publish_slice(&lidar, index)));
    assert_eq!(handle.stop().unwrap_err().to_string(), "injected close error");
    assert_eq!(Vec::from_iter(receiver), [3, 4]);

    let timeline = hub.lock_timeline();
    let faults = timeline.changed_since(0).filter(|entry| entry.kind == Kind::Event(Event::Fault));
    assert_eq!(
        Vec::from_iter(faults.map(|entry| entry.cause.as_str())),
        ["faulty: internal error in lidarscope: injected panic", "faulty: injected error"]
    );
}
