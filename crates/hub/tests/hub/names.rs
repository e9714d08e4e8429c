use std::sync::Arc;

use lidarscope_core::info::{ConnectionState, SensorKind};
use lidarscope_hub::{Config, Hub, ManualClock, SensorConfig, SensorRegistration, SourceOptions};

use crate::support::{create_hub, make_source_options, publish_slice, register_lidar};

fn create_hub_with_ids(assignments: &[(&str, &str)]) -> Arc<Hub> {
    let to_table = |&(name, id): &(&str, &str)| {
        (name.to_owned(), SensorConfig { id: Some(id.to_owned()), ..SensorConfig::default() })
    };
    let config = Config { sensors: assignments.iter().map(to_table).collect(), ..Config::default() };
    Hub::new(config, Arc::new(ManualClock::default()))
}

#[test]
fn equal_names_on_different_vehicles_get_different_ids() {
    let source = create_hub().0.add_source(make_source_options("live"));
    let publishers = ["A.B", "A"].map(|vehicle| {
        let registration = SensorRegistration::new("A.B.C", SensorKind::Lidar);
        source.register_sensor(SensorRegistration { vehicle: Some(vehicle.to_owned()), ..registration })
    });
    assert_eq!(publishers.each_ref().map(|publisher| publisher.id()), ["A.B.C", "A.B.C_2"]);
}

#[test]
fn configured_id_that_is_taken_gets_a_suffix() {
    let source =
        create_hub_with_ids(&[("a", "front"), ("b", "front")]).add_source(make_source_options("live"));
    let publishers = ["a", "b"].map(|name| register_lidar(&source, name));
    assert_eq!(publishers.each_ref().map(|publisher| publisher.id()), ["front", "front_2"]);
}

#[test]
fn ids_with_the_same_ros_name_get_different_topic_namespaces() {
    let (hub, _) = create_hub();
    let source = hub.add_source(make_source_options("live"));
    let publishers = ["Lidar-1", "Lidar_1"].map(|name| register_lidar(&source, name));
    let descriptions =
        publishers.each_ref().map(|lidar| hub.find_sensor(lidar.id()).unwrap().get_description());
    assert_eq!(descriptions.each_ref().map(|sensor| &*sensor.topic_namespace), ["/Lidar_1", "/Lidar_1_2"]);
}

#[test]
fn file_with_the_name_or_id_of_a_live_sensor_is_another_sensor() {
    let hub = create_hub_with_ids(&[("Drone1.Lidar1", "front")]);
    let live_source = hub.add_source(make_source_options("live"));
    let live = register_lidar(&live_source, "Drone1.Lidar1");
    live_source.set_connection_state(ConnectionState::Connected, None);
    (1..=3).for_each(|index| drop(publish_slice(&live, index)));
    for name in ["Drone1.Lidar1", "front"] {
        let source = hub.add_source(SourceOptions { is_auxiliary: true, ..make_source_options("file") });
        let cloud = register_lidar(&source, name);
        publish_slice(&cloud, 1);
        assert_eq!(cloud.id(), format!("file.{name}"));
    }
    hub.remove_source("file");
    let sensors = hub.list_sensor_infos();
    assert_eq!(Vec::from_iter(sensors.iter().map(|info| (&*info.id, info.header.sequence))), [("front", 3)]);
}

#[test]
fn file_that_is_opened_before_a_source_answers_leaves_it_its_names_and_ids() {
    let hub = create_hub_with_ids(&[("Drone1.Lidar1", "front")]);
    let live = hub.add_source(make_source_options("live"));
    let file = hub.add_source(SourceOptions { is_auxiliary: true, ..make_source_options("file") });
    let publishers = [(&file, "Drone1.Lidar1"), (&file, "front"), (&file, "cloud"), (&live, "Drone1.Lidar1")]
        .map(|(source, name)| register_lidar(source, name));
    let ids = publishers.each_ref().map(|publisher| publisher.id());
    assert_eq!(ids, ["file.Drone1.Lidar1", "file.front", "cloud", "front"]);
}
