use std::sync::Arc;

use lidarscope_hub::History;

use crate::support::{create_hub, make_source_options, publish_slice, register_lidar};

fn recall_sequences(history: &History, unix_ms: f64) -> Vec<String> {
    let samples = history.take_snapshot().recall_frames(unix_ms, None).samples;
    samples.iter().map(|sample| format!("{} {}", sample.header.sensor_id, sample.header.sequence)).collect()
}

#[test]
fn history_keeps_the_last_frame_of_a_silent_lidar_until_it_is_removed() {
    let (hub, clock) = create_hub();
    let (history, source) = (hub.retain_history(), hub.add_source(make_source_options("live")));
    let [silent, active] = ["silent", "active"].map(|name| register_lidar(&source, name));
    let [expired_cloud, last_cloud] = [1, 2].map(|index| Arc::downgrade(&publish_slice(&silent, index)));
    clock.advance_ms(31_000.0);
    let recent_cloud = Arc::downgrade(&publish_slice(&active, 1));
    assert_eq!(recall_sequences(&history, 31_000.0), ["active 1", "silent 2"]);
    assert_eq!(expired_cloud.strong_count(), 0);

    drop(silent);
    assert_eq!(recall_sequences(&history, 31_000.0), ["active 1"]);
    drop(active);
    assert_eq!((last_cloud.strong_count(), recent_cloud.strong_count()), (0, 0));
}

#[test]
fn frames_are_released_with_the_last_user_of_the_history() {
    let (hub, _) = create_hub();
    let history = hub.retain_history();
    let lidar = register_lidar(&hub.add_source(make_source_options("live")), "lidar");
    let [older_cloud, _] = [1, 2].map(|index| Arc::downgrade(&publish_slice(&lidar, index)));
    assert_eq!(older_cloud.strong_count(), 1);
    drop(history);
    assert_eq!(older_cloud.strong_count(), 0);
}
