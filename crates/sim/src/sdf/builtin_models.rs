//! The models that are compiled in.

/// Returns the SDF text of a built-in model, the fallback for a `model://NAME` that is not on the search path.
pub fn find_builtin_model(name: &str) -> Option<&'static str> {
    Some(match name {
        "ground_plane" => include_str!("../../worlds/models/ground_plane.sdf"),
        "sun" => include_str!("../../worlds/models/sun.sdf"),
        "lidarscope_bench" => include_str!("../../worlds/models/bench.sdf"),
        "lidarscope_car" => include_str!("../../worlds/models/car.sdf"),
        "lidarscope_flats" => include_str!("../../worlds/models/flats.sdf"),
        "lidarscope_house" => include_str!("../../worlds/models/house.sdf"),
        "lidarscope_lab" => include_str!("../../worlds/models/lab.sdf"),
        "lidarscope_lamp" => include_str!("../../worlds/models/lamp.sdf"),
        "lidarscope_pine" => include_str!("../../worlds/models/pine.sdf"),
        "lidarscope_tree" => include_str!("../../worlds/models/tree.sdf"),
        _ => return None,
    })
}
