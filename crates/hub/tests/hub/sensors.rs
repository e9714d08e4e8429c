use std::sync::mpsc;
use std::time::Duration;

use lidarscope_core::info::ConnectionState;
use lidarscope_core::timeline::{Event, Kind};
use lidarscope_hub::SourceOptions;

use crate::support::{create_hub, make_source_options, publish_slice, register_lidar};

/// Only a failing test reaches it.
const TIMEOUT: Duration = Duration::from_secs(40);

#[test]
fn sensor_that_is_registered_again_continues_its_sequence() {
    let (hub, _) = create_hub();
    let source = hub.add_source(make_source_options("live"));
    publish_slice(&register_lidar(&source, "lidar"), 1);
    assert!(hub.list_sensors().is_empty());
    let lidar = register_lidar(&source, "lidar");
    publish_slice(&lidar, 50);
    let info = hub.find_sensor("lidar").unwrap().get_info();
    assert_eq!((info.header.sequence, info.dropped), (2, 0));
}

#[test]
fn outage_of_one_source_is_an_event_of_its_own_sensors_only() {
    let (hub, _) = create_hub();
    let sources =
        ["a", "b"].map(|id| hub.add_source(SourceOptions { is_prefixed: true, ..make_source_options(id) }));
    let _lidars = sources.each_ref().map(|source| register_lidar(source, "lidar"));
    sources.iter().for_each(|source| source.set_connection_state(ConnectionState::Connected, None));
    let revision = hub.lock_timeline().revision();
    sources[0].set_connection_state(ConnectionState::Reconnecting, Some("closed".to_owned()));

    let links = Vec::from_iter(hub.list_sources().iter().map(|source| source.link));
    assert_eq!(links, [ConnectionState::Reconnecting, ConnectionState::Connected]);
    let timeline = hub.lock_timeline();
    let entries = timeline.changed_since(revision).map(|entry| (entry.sensor_id.as_deref(), entry.kind));
    assert_eq!(Vec::from_iter(entries), [(Some("a.lidar"), Kind::Event(Event::Disconnected))]);
}

#[test]
fn state_and_timeline_can_be_read_while_a_frame_is_binned() {
    let (hub, _) = create_hub();
    let source = hub.add_source(make_source_options("live"));
    let [origin, replica] = ["origin", "replica"].map(|name| register_lidar(&source, name));
    publish_slice(&origin, 1);
    let sample = hub.find_sensor("origin").unwrap().get_latest().unwrap().sample.map_lidar(Clone::clone);
    let (sender, receiver) = mpsc::channel();
    let mut sensor_count = None;
    replica.forward(sample, |frame, _| {
        std::thread::spawn(move || {
            drop(hub.lock_timeline());
            sender.send(hub.list_sensor_infos().len())
        });
        sensor_count = receiver.recv_timeout(TIMEOUT).ok();
        Ok(frame.clone())
    });
    assert_eq!(sensor_count, Some(2));
}
