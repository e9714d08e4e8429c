use std::sync::Arc;

use glam::Vec3;
use lidarscope_core::cloud::{Cloud, Field};
use lidarscope_core::frames::Transform;
use lidarscope_core::wire::FieldRequest;
use lidarscope_hub::{Delivery, Encoding, Measurement, Payload};

use crate::support::{create_hub, make_source_options, register_lidar};

#[test]
fn selecting_a_field_resends_the_sample_and_viewers_share_its_encoding() {
    let (hub, _clock) = create_hub();
    let source = hub.add_source(make_source_options("live"));
    let publisher = register_lidar(&source, "lidar");
    let subscription = hub.subscribe(None, Delivery::Revolutions);
    let cloud = Arc::new(Cloud::from_fields(vec![Vec3::X], vec![Field::from_values("ring", [3_u8])]));
    let payload = Payload::Cloud { world_from_sensor: Transform::IDENTITY, cloud };
    publisher.publish(Measurement { stamp_nanos: 1, payload });
    let take_backlog = || subscription.take_backlog(|_| true, usize::MAX);
    assert!(take_backlog().is_some() && take_backlog().is_none());

    let [ring, missing] = ["ring", "noise"].map(|name| FieldRequest::Named(name.to_owned()));
    hub.select_field(&subscription, Some(ring.clone()));
    let published = &take_backlog().unwrap()[0];
    assert_eq!(published.try_encode_with_field(Encoding::Binary, Some(&ring)), None);
    let (with_ring, plain) =
        (published.encode_with_field(Encoding::Binary, Some(&ring)), published.encode(Encoding::Binary));
    assert!(with_ring.len() > plain.len());
    assert_eq!(published.encode_with_field(Encoding::Binary, Some(&ring)).as_ptr(), with_ring.as_ptr());
    assert_eq!(published.encode_with_field(Encoding::Binary, Some(&missing)).as_ptr(), plain.as_ptr());
}
