//! Builds JSON objects and merge patches.

use lidarscope_core::api::MergePatch;
use serde::Serialize;
use serde_json::{Map, Value};

/// Returns the fields of a struct. A `None` field is `null`, which restores its default in a merge patch.
pub fn to_json_object(settings: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(settings) {
        Ok(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}

pub fn build_patch(key: &str, value: Value) -> MergePatch {
    let mut patch = MergePatch::new();
    patch.insert(key.to_owned(), value);
    patch
}

/// Converts a whole `number` to a JSON integer, because the server parses counts and bitmasks as integers.
pub fn to_json_number(number: f64) -> Value {
    if number as i64 as f64 == number { (number as i64).into() } else { number.into() }
}

#[cfg(test)]
mod tests {
    use lidarscope_core::scan::ScanSettings;

    use super::*;

    #[test]
    fn whole_numbers_are_written_as_integers() {
        assert_eq!([4.0, -90.0, 0.5].map(|number| to_json_number(number).to_string()), ["4", "-90", "0.5"]);
    }

    #[test]
    fn an_unset_scan_setting_is_sent_as_null() {
        let patch = to_json_object(&ScanSettings { range_max: Some(2.5), ..ScanSettings::default() });
        assert_eq!((patch.get("range_max"), patch.get("range_min")), (Some(&2.5.into()), Some(&Value::Null)));
    }
}
