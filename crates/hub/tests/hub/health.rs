//! Health in virtual time.

use std::sync::Arc;

use glam::Vec3;
use lidarscope_core::cloud::Cloud;
use lidarscope_core::frames::Transform;
use lidarscope_core::gap_detector::PeriodModel;
use lidarscope_core::health::{HealthLevel, HealthReason};
use lidarscope_core::info::{ConnectionState, SensorKind};
use lidarscope_hub::{
    Hub, ManualClock, Measurement, Payload, SensorPublisher, SensorRegistration, SourceContext,
};

use crate::support::{create_hub, make_source_options};

struct Harness {
    hub: Arc<Hub>,
    clock: Arc<ManualClock>,
    source: SourceContext,
    lidar: SensorPublisher,
    stamp_ms: u64,
}

impl Harness {
    /// Starts with a healthy 10 Hz lidar of 100 points.
    fn new() -> Self {
        let (hub, clock) = create_hub();
        let source = hub.add_source(make_source_options("live"));
        source.set_connection_state(ConnectionState::Connected, None);
        let lidar = source.register_sensor(SensorRegistration {
            period_model: PeriodModel::AIRSIM,
            configured_rate_hz: Some(10.0),
            ..SensorRegistration::new("lidar", SensorKind::Lidar)
        });
        let mut harness = Self { hub, clock, source, lidar, stamp_ms: 0 };
        assert_eq!(harness.publish(30, 100, 100), []);
        harness
    }

    /// Returns the reasons after `count` samples.
    fn publish(&mut self, count: u32, interval_ms: u64, point_count: usize) -> Vec<HealthReason> {
        for _ in 0..count {
            self.stamp_ms += interval_ms;
            self.clock.advance_ms(interval_ms as f64);
            let cloud = Arc::new(Cloud::from_points(vec![Vec3::X; point_count]));
            let payload = Payload::Cloud { world_from_sensor: Transform::IDENTITY, cloud };
            self.lidar.publish(Measurement { stamp_nanos: self.stamp_ms * 1_000_000, payload });
        }
        self.wait(0.0)
    }

    fn wait(&self, duration_ms: f64) -> Vec<HealthReason> {
        self.clock.advance_ms(duration_ms);
        self.hub.list_sensor_infos().remove(0).health.reasons
    }
}

#[test]
fn a_stall_is_dropping_for_ten_seconds_and_only_a_lasting_loss_is_a_low_rate() {
    let mut harness = Harness::new();
    assert_eq!(harness.publish(1, 1000, 100), [HealthReason::Dropping]);
    assert_eq!(harness.hub.list_sensor_infos()[0].health.level, HealthLevel::Warning);
    assert_eq!(harness.publish(99, 100, 100), [HealthReason::Dropping]);
    assert_eq!(harness.publish(1, 100, 100), []);
    assert_eq!(harness.publish(20, 200, 100), [HealthReason::Dropping, HealthReason::LowRate]);
}

#[test]
fn a_blind_or_blocked_lidar_is_unhealthy_and_one_empty_cloud_or_a_gradual_fall_is_not() {
    let mut harness = Harness::new();
    assert_eq!(harness.publish(1, 100, 0), []);
    assert_eq!(harness.publish(2, 100, 0), [HealthReason::EmptyCloud]);
    assert_eq!(harness.hub.list_sensor_infos()[0].health.level, HealthLevel::Error);
    assert_eq!(harness.publish(3, 100, 10), [HealthReason::PointCountFell]);
    for point_count in (10..100).rev() {
        assert_eq!(harness.publish(10, 100, point_count), [], "at {point_count} points");
    }
}

#[test]
fn silence_and_an_outage_are_unhealthy_and_a_pause_or_a_stop_is_not() {
    let harness = Harness::new();
    assert_eq!([harness.wait(2000.0), harness.wait(1.0)], [vec![], vec![HealthReason::Silent]]);
    harness.source.set_paused(true);
    assert_eq!(harness.wait(60e3), []);
    harness.source.set_paused(false);
    assert_eq!([harness.wait(2000.0), harness.wait(1.0)], [vec![], vec![HealthReason::Silent]]);
    harness.source.set_connection_state(ConnectionState::Reconnecting, None);
    assert_eq!(harness.wait(0.0), [HealthReason::Disconnected]);
    harness.hub.find_sensor("lidar").unwrap().set_running(false);
    assert_eq!(harness.wait(60e3), []);
}
