use glam::{DQuat, Vec3};
use lidarscope_core::frames::Transform;
use lidarscope_core::motion::{Imu, Odometry};

use super::*;
use crate::model::test_data::{LIDAR_ID, add_frame, assert_close, build_frame, build_sample};

fn build_store(sequences: impl IntoIterator<Item = u64>) -> Store {
    let mut store = Store::default();
    for sequence in sequences {
        add_frame(&mut store, LIDAR_ID, build_frame(sequence, &[Vec3::X]));
    }
    store
}

fn list_sequences(store: &Store) -> Vec<u64> {
    store.displayed().lidars[LIDAR_ID].slices().map(|slice| slice.sequence).collect()
}

fn build_odometry(sequence: u64, x_m: f64, velocity_m_s: Option<DVec3>) -> Sample<WireFrame> {
    let odometry = Odometry {
        world_from_body: Transform::new(DVec3::X * x_m, DQuat::IDENTITY),
        linear_velocity_m_s: velocity_m_s,
        angular_velocity_rad_s: None,
    };
    build_sample("odometry", sequence, Reading::Odometry(odometry))
}

#[test]
fn without_decay_only_the_current_revolution_remains() {
    let mut store = build_store(1..=4);
    add_frame(&mut store, LIDAR_ID, WireFrame { first_in_revolution: 3, ..build_frame(5, &[Vec3::X]) });
    store.evict_slices(&View::default(), None);
    assert_eq!(list_sequences(&store), [3, 4, 5]);
    assert_eq!(store.live.lidars[LIDAR_ID].frame().revolution.point_count(), 3);
}

#[test]
fn samples_that_are_repeated_for_a_field_add_no_gap() {
    // Samples 3 and 4 are outside the revolution, so they are not repeated.
    let store = build_store([1, 2, 3, 4, 5, 2, 5, 6]);
    assert_eq!((store.missed.len(), store.live.sensor_stats[LIDAR_ID].header.sequence), (0, 6));
}

#[test]
fn slices_older_than_the_decay_time_are_evicted() {
    let mut store = build_store(1..=10);
    store.evict_slices(&View { decay_s: 0.25, ..View::default() }, None);
    assert_eq!(list_sequences(&store), [8, 9, 10]);
}

#[test]
fn lidars_share_the_point_budget_and_small_slices_have_a_minimum_cost() {
    let mut store = build_store(1..=10);
    add_frame(&mut store, "other", build_frame(1, &[]));
    // 4500 points for each lidar hold four slices of the minimum cost, 1000.
    store.evict_slices(&View { decay_s: 600.0, budget_million_points: 0.009, ..View::default() }, None);
    assert_eq!(list_sequences(&store), [7, 8, 9, 10]);
}

#[test]
fn a_new_map_generation_discards_earlier_slices() {
    let mut store = build_store(1..=3);
    add_frame(&mut store, LIDAR_ID, WireFrame { map_generation: 1, ..build_frame(4, &[Vec3::X]) });
    assert_eq!(list_sequences(&store), [4]);
}

#[test]
fn a_sample_without_a_frame_keeps_the_cloud() {
    let mut store = build_store([1]);
    store.add_sample(&build_sample(LIDAR_ID, 2, Reading::None), 0.0).unwrap();
    assert_eq!(list_sequences(&store), [1]);
    assert_eq!(store.live.sensor_stats[LIDAR_ID].header.sequence, 2);
}

#[test]
fn sequence_gaps_become_missed_entries() {
    let store = build_store([1, 2, 6, 7, 9]);
    let gaps = store.missed.iter().map(|gap| (gap.id, gap.first.sequence, gap.last.sequence, gap.count));
    assert_eq!(Vec::from_iter(gaps), [(0, 3, 5, 3), (1, 8, 8, 1)]);
    let stats = &store.live.sensor_stats[LIDAR_ID];
    assert_eq!((stats.gap_count, stats.sequence_tracker.missed), (2, 4));
}

#[test]
fn a_new_sequence_epoch_misses_nothing_and_discards_earlier_slices() {
    let mut store = build_store(1..=2);
    let sample = build_sample(LIDAR_ID, 50, Reading::Lidar(build_frame(50, &[Vec3::X])));
    assert_eq!(store.add_sample(&Sample { sequence_epoch: 1, ..sample }, 0.0).unwrap(), None);
    assert_eq!(list_sequences(&store), [50]);
}

#[test]
fn a_pause_displays_recalled_samples_while_the_live_snapshot_updates() {
    let mut store = build_store(1..=4);
    store.pause();
    add_frame(&mut store, LIDAR_ID, build_frame(5, &[Vec3::X]));
    store.pause();
    assert_eq!(list_sequences(&store), [1, 2, 3, 4]);
    for (sequence, expected) in [(2, vec![1, 2]), (4, vec![1, 2, 3, 4])] {
        let recalled = build_sample(LIDAR_ID, sequence, Reading::Lidar(build_frame(sequence, &[Vec3::Y])));
        store.apply_recalled(&[recalled], sequence as f64 * 100.0).unwrap();
        assert_eq!(list_sequences(&store), expected);
        assert_eq!(store.displayed().sensor_stats[LIDAR_ID].header.sequence, sequence);
    }
    store.paused = None;
    assert_eq!(list_sequences(&store), [1, 2, 3, 4, 5]);
}

#[test]
fn merged_entries_replace_by_id_and_expire_below_the_first_id() {
    let position = SamplePosition::default();
    let build_entry = |id, count| Entry { id, count, ..Entry::missed(LIDAR_ID, 1..=1, position, position) };
    let mut store = Store::default();
    store.merge_entries(vec![build_entry(1, 1), build_entry(2, 1)], 0);
    store.merge_entries(vec![build_entry(2, 7), build_entry(3, 1)], 2);
    assert_eq!(Vec::from_iter(store.timeline().map(|entry| (entry.id, entry.count))), [(2, 7), (3, 1)]);
}

#[test]
fn the_trail_skips_short_steps_and_restarts_after_a_teleport() {
    let mut store = Store::default();
    for (sequence, x_m) in [(1, 0.0), (2, 0.05), (3, 0.2)] {
        store.add_sample(&build_odometry(sequence, x_m, None), 0.0).unwrap();
    }
    assert_eq!(list_trail_m(&store), [DVec3::ZERO, DVec3::X * 0.2]);
    let mut teleport = build_odometry(4, 50.0, None);
    teleport.header.status = Status::TeleportDetected;
    store.add_sample(&teleport, 0.0).unwrap();
    assert_eq!(list_trail_m(&store), [DVec3::X * 50.0]);
}

#[test]
fn the_motion_history_holds_thirty_seconds_of_speeds() {
    let mut store = Store::default();
    for (sequence, velocity_m_s) in [(1, None), (2, Some(DVec3::new(3.0, 4.0, 0.0))), (302, None)] {
        store.add_sample(&build_odometry(sequence, 0.0, velocity_m_s), 0.0).unwrap();
    }
    assert_eq!(store.live.sensor_stats["odometry"].motion, [(200.0, Some(5.0)), (30_200.0, None)]);
}

#[test]
fn imu_acceleration_excludes_gravity() {
    // After a roll of 90 degrees, the body's y axis points up.
    let imu = Imu {
        variances: None,
        orientation: Some(DQuat::from_rotation_x(90_f64.to_radians())),
        angular_velocity_rad_s: None,
        linear_acceleration_m_s2: Some(DVec3::new(2.0, 9.80665, 0.0)),
    };
    let mut store = Store::default();
    store.add_sample(&build_sample("imu", 1, Reading::Imu(imu)), 0.0).unwrap();
    assert_close([store.live.sensor_stats["imu"].motion[0].1.unwrap()], [2.0]);

    let imu =
        Imu { orientation: None, linear_acceleration_m_s2: Some(DVec3::new(0.0, 12.80665, 0.0)), ..imu };
    store.add_sample(&build_sample("imu", 2, Reading::Imu(imu)), 0.0).unwrap();
    assert_close([store.live.sensor_stats["imu"].motion[1].1.unwrap()], [3.0]);
}

fn list_trail_m(store: &Store) -> Vec<DVec3> {
    store.displayed().sensor_stats["odometry"].trail.iter().map(|(_, position_m)| *position_m).collect()
}

fn recall(store: &mut Store, view: &View, sequence: u64) {
    let recalled = build_sample(LIDAR_ID, sequence, Reading::Lidar(build_frame(sequence, &[Vec3::X])));
    store.apply_recalled(&[recalled], sequence as f64 * 100.0).unwrap();
    store.evict_slices(view, None);
}

#[test]
fn looking_back_restores_the_map_and_the_trail_of_that_moment() {
    let (mut store, view) = (Store::default(), View { decay_s: 0.25, ..View::default() });
    for sequence in 1..=20 {
        add_frame(&mut store, LIDAR_ID, build_frame(sequence, &[Vec3::X]));
        store.add_sample(&build_odometry(sequence, sequence as f64, None), 0.0).unwrap();
        store.evict_slices(&view, Some(LIDAR_ID));
    }
    store.pause();
    recall(&mut store, &view, 5);
    assert_eq!(
        (list_sequences(&store), list_trail_m(&store).last()),
        (vec![3, 4, 5], Some(&(DVec3::X * 5.0)))
    );
    assert!(!store.displayed().lidars[LIDAR_ID].lacks_slices(view.decay_s));
}

#[test]
fn a_map_that_the_budget_could_not_keep_is_reported_as_partial() {
    let (mut store, view) =
        (build_store(1..=20), View { decay_s: 60.0, budget_million_points: 0.004, ..View::default() });
    store.evict_slices(&view, None);
    store.pause();
    for (sequence, expected, is_partial) in [(17, vec![14, 15, 16, 17], false), (14, vec![13, 14], true)] {
        recall(&mut store, &view, sequence);
        assert_eq!(
            (list_sequences(&store), store.displayed().lidars[LIDAR_ID].lacks_slices(60.0)),
            (expected, is_partial)
        );
    }
}

#[test]
fn a_moment_that_is_no_longer_held_shows_no_other_frame() {
    let mut store = build_store(5..=9);
    store.pause();
    store.apply_recalled(&[], 200.0).unwrap();
    assert!(store.displayed().lidars.is_empty() && store.displayed().sensor_stats.is_empty());
    store.apply_recalled(&[], 900.0).unwrap();
    assert_eq!(list_sequences(&store).last(), Some(&9));
}
