//! Resolves collisions between names, such as sensor ids and topics.

/// Returns the first of `name`, `name{separator}2`, `name{separator}3`, ... for which `is_taken` is false.
pub fn make_unique(name: &str, separator: char, is_taken: impl Fn(&str) -> bool) -> String {
    let (mut candidate, mut suffix) = (name.to_owned(), 1_u64);
    while is_taken(&candidate) {
        suffix += 1;
        candidate = format!("{name}{separator}{suffix}");
    }
    candidate
}

/// Maps `Drone1.Lidar1` to `/Drone1/Lidar1`. ROS allows only letters, digits and `_` in a
/// segment, with a letter first.
pub fn to_ros_namespace(id: &str) -> String {
    let escape = |character: char| match character {
        _ if character.is_ascii_alphanumeric() => character.to_string(),
        _ if character.is_ascii() => "_".to_owned(),
        // Encode the code point, so that non-ASCII names stay distinct.
        _ => format!("u{:x}", u32::from(character)),
    };
    let segment = |name: &str| {
        let name: String = name.chars().map(escape).collect();
        if name.starts_with(|first: char| first.is_ascii_alphabetic()) {
            format!("/{name}")
        } else {
            format!("/n{name}")
        }
    };
    id.split('.').map(segment).collect()
}
