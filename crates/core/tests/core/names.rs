use lidarscope_core::names::make_unique;

#[test]
fn a_taken_name_gets_the_lowest_free_suffix() {
    let is_taken = |name: &str| ["lidar", "lidar-2", "lidar-4"].contains(&name);
    assert_eq!(make_unique("imu", '-', is_taken), "imu");
    assert_eq!(make_unique("lidar", '-', is_taken), "lidar-3");
    assert_eq!(make_unique("lidar", '_', is_taken), "lidar_2");
}
