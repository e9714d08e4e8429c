//! Converts view settings to and from the parameters of the URL fragment.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::json::to_json_object;
use crate::model::view::{Camera, View};

/// Parses the settings whose keys `get_parameter` finds. An invalid value keeps its default and does not affect the
/// other keys.
pub fn parse_parameters<T: Default + Serialize + DeserializeOwned>(
    get_parameter: &dyn Fn(&str) -> Option<String>,
) -> T {
    let (mut settings, mut valid_fields) = (T::default(), to_json_object(&T::default()));
    for key in valid_fields.clone().keys() {
        let Some(text) = get_parameter(key) else { continue };
        for value in serde_json::from_str(&text).into_iter().chain([Value::String(text.clone())]) {
            let mut candidate = valid_fields.clone();
            candidate.insert(key.clone(), value);
            if let Ok(valid) = serde_json::from_value(Value::Object(candidate.clone())) {
                (settings, valid_fields) = (valid, candidate);
                break;
            }
        }
    }
    settings
}

/// Returns the key and value of each setting that differs from its default.
pub fn format_parameters(view: &View, camera: &Camera) -> Vec<(String, String)> {
    let mut parameters = Vec::new();
    for (current, default) in [
        (to_json_object(view), to_json_object(&View::default())),
        (to_json_object(camera), to_json_object(&Camera::default())),
    ] {
        for (key, value) in current.iter().filter(|(key, value)| default.get(*key) != Some(value)) {
            parameters.push((key.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
        }
    }
    parameters
}

#[cfg(test)]
mod tests {
    use glam::DVec3;
    use lidarscope_core::scan::ScanSettings;
    use serde_json::Map;

    use super::*;
    use crate::model::view::{CameraMode, ColourBy};

    fn parse<T: Default + Serialize + DeserializeOwned>(pairs: &[(&str, &str)]) -> T {
        parse_parameters(&|key| pairs.iter().find(|pair| pair.0 == key).map(|pair| pair.1.to_owned()))
    }

    #[test]
    fn url_keys_are_the_released_ones() {
        let join_keys = |fields: Map<String, Value>| {
            let mut keys = Vec::from_iter(fields.keys().cloned());
            keys.sort();
            keys.join(" ")
        };
        let expected = "axes b band beside budget cloud colour compare decay field fov frame grid hidden high losses low \
                    opacity overlay palette rays rings scan sensor shading shape size tab theme trail world";
        assert_eq!(join_keys(to_json_object(&View::default())), expected);
        assert_eq!(join_keys(to_json_object(&Camera::default())), "camera distance heading target tilt");
    }

    #[test]
    fn an_invalid_value_does_not_affect_other_keys() {
        let view: View = parse(&[("size", "oops"), ("colour", "x"), ("grid", "false"), ("unknown", "1")]);
        assert_eq!(view, View { colour_by: ColourBy::X, show_grid: false, ..View::default() });
    }

    #[test]
    fn a_numeric_sensor_id_is_parsed_as_a_string() {
        assert_eq!(parse::<View>(&[("sensor", "42")]).selected_lidar.as_deref(), Some("42"));
    }

    #[test]
    fn only_changed_settings_are_written_and_they_round_trip() {
        assert_eq!(format_parameters(&View::default(), &Camera::default()), []);
        let view = View {
            hidden_lidars: vec!["a.Drone1.Rear".to_owned()],
            scan_b_settings: Some(ScanSettings { range_max: Some(2.5), ..ScanSettings::default() }),
            ..View::default()
        };
        let camera =
            Camera { mode: CameraMode::Top, target_m: DVec3::new(1.0, 2.0, 3.0), ..Camera::default() };
        let parameters = format_parameters(&view, &camera);
        let pairs: Vec<_> = parameters.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        assert_eq!(pairs.len(), 4);
        assert!(pairs.contains(&("camera", "top")) && pairs.contains(&("target", "[1.0,2.0,3.0]")));
        assert_eq!((parse(&pairs), parse(&pairs)), (view, camera));
    }
}
