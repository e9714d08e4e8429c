//! One JSON object of a settings file. It records the keys that are queried, in order to warn about the others.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use glam::DVec3;
use serde_json::{Map, Value};

use super::error::SettingsError;
use crate::axes::Placement;

pub struct Section<'a> {
    pub path: String,
    entries: &'a Map<String, Value>,
    queried_keys: RefCell<Vec<&'static str>>,
    warnings: &'a RefCell<Vec<String>>,
}

impl<'a> Section<'a> {
    pub fn root(document: &'a Value, warnings: &'a RefCell<Vec<String>>) -> Result<Self, SettingsError> {
        let entries =
            document.as_object().ok_or_else(|| make_value_error("the root value", document, "an object"))?;
        Ok(Self { path: String::new(), entries, queried_keys: RefCell::default(), warnings })
    }

    /// Returns a view of the same object that appends its warnings to `warnings`.
    pub fn with_warnings<'b>(&'b self, warnings: &'b RefCell<Vec<String>>) -> Section<'b> {
        Section {
            path: self.path.clone(),
            entries: self.entries,
            queried_keys: self.queried_keys.clone(),
            warnings,
        }
    }

    pub fn warn(&self, warning: String) {
        let mut warnings = self.warnings.borrow_mut();
        // Limits the warning count, because every key of a file can produce one.
        if warnings.len() < 100 && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn format_path(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    pub fn has_key(&self, key: &'static str) -> bool {
        self.get(key).is_some()
    }

    pub fn get_child(&self, key: &'static str) -> Result<Option<Self>, SettingsError> {
        self.get(key).map(|value| self.open_child(key, value)).transpose()
    }

    /// Returns the nested objects, sorted bytewise by name.
    pub fn get_children(&self) -> Result<Vec<(&'a str, Self)>, SettingsError> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|(name, _)| *name);
        entries.into_iter().map(|(name, value)| Ok((name.as_str(), self.open_child(name, value)?))).collect()
    }

    pub fn get_string(&self, key: &'static str) -> Result<Option<&'a str>, SettingsError> {
        self.get(key)
            .map(|value| {
                value.as_str().ok_or_else(|| make_value_error(&self.format_path(key), value, "a string"))
            })
            .transpose()
    }

    pub fn get_bool(&self, key: &'static str, default: bool) -> Result<bool, SettingsError> {
        self.get_scalar(key, "true or false", Value::as_bool).map(|flag| flag.unwrap_or(default))
    }

    pub fn get_number(&self, key: &'static str, default: f64) -> Result<f64, SettingsError> {
        self.get_scalar(key, "a number", Value::as_f64).map(|number| number.unwrap_or(default))
    }

    pub fn get_number_in(
        &self,
        key: &'static str,
        default: f64,
        limits: RangeInclusive<f64>,
    ) -> Result<f64, SettingsError> {
        let number = self.get_number(key, default)?;
        let expected = || format!("from {} to {}", limits.start(), limits.end());
        if limits.contains(&number) {
            Ok(number)
        } else {
            Err(make_value_error(&self.format_path(key), &number.into(), &expected()))
        }
    }

    /// Like `get_number_in`, but truncates the value and warns about it, since AirSim truncates silently.
    pub fn get_integer_in(
        &self,
        key: &'static str,
        default: f64,
        limits: RangeInclusive<f64>,
    ) -> Result<f64, SettingsError> {
        let number = self.get_number_in(key, default, limits)?;
        if number.fract() != 0.0 {
            self.warn(format!(
                "{} is an integer in AirSim, so {number} becomes {}",
                self.format_path(key),
                number.trunc()
            ));
        }
        Ok(number.trunc())
    }

    pub fn get_placement(&self, default_z_m: f64) -> Result<Placement, SettingsError> {
        // The bound exceeds any level's size and is finite as f32.
        let number = |key, default| self.get_number_in(key, default, -1e9..=1e9);
        Ok(Placement {
            xyz_m: DVec3::new(number("X", 0.0)?, number("Y", 0.0)?, number("Z", default_z_m)?),
            roll_pitch_yaw_deg: DVec3::new(number("Roll", 0.0)?, number("Pitch", 0.0)?, number("Yaw", 0.0)?),
        })
    }

    /// Warns only about unread keys that resemble a queried key. For objects that have many keys unrelated to lidars.
    pub fn warn_of_misspellings(&self) {
        for key in self.unread_keys() {
            if let Some(candidate) = self.find_similar_key(key) {
                self.warn(format!(
                    "AirSim silently ignores {}; did you mean {candidate}?",
                    self.format_path(key)
                ));
            }
        }
    }

    /// Warns about every unread key that is not in `ignored_keys`. For objects whose keys are all known.
    pub fn warn_of_unread_keys(&self, ignored_keys: &[&'static str]) {
        self.queried_keys.borrow_mut().extend(ignored_keys);
        self.warn_of_misspellings();
        for key in self.unread_keys().filter(|key| self.find_similar_key(key).is_none()) {
            self.warn(format!("this simulator silently ignores {}", self.format_path(key)));
        }
    }

    fn unread_keys(&self) -> impl Iterator<Item = &'a str> {
        self.entries.keys().map(String::as_str).filter(|key| !self.queried_keys.borrow().contains(key))
    }

    fn find_similar_key(&self, key: &str) -> Option<&'static str> {
        let queried_keys = self.queried_keys.borrow();
        let edit_distance =
            |candidate: &str| strsim::osa_distance(&key.to_lowercase(), &candidate.to_lowercase());
        let candidates = queried_keys.iter().filter(|candidate| {
            key.len().abs_diff(candidate.len()) <= 2
                && edit_distance(candidate) <= (candidate.len() / 6).min(2)
        });
        candidates.min_by_key(|candidate| edit_distance(candidate)).copied()
    }

    fn get(&self, key: &'static str) -> Option<&'a Value> {
        self.queried_keys.borrow_mut().push(key);
        self.entries.get(key).filter(|value| !value.is_null())
    }

    fn open_child(&self, key: &str, value: &'a Value) -> Result<Self, SettingsError> {
        let path = self.format_path(key);
        let entries = value.as_object().ok_or_else(|| make_value_error(&path, value, "an object"))?;
        Ok(Self { path, entries, queried_keys: RefCell::default(), warnings: self.warnings })
    }

    /// Also accepts, with a warning, a quoted value such as `"40"` or `"True"`.
    fn get_scalar<T>(
        &self,
        key: &'static str,
        expected: &str,
        read: fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, SettingsError> {
        let Some(value) = self.get(key) else { return Ok(None) };
        if let Some(scalar) = read(value) {
            return Ok(Some(scalar));
        }
        let path = self.format_path(key);
        let unquoted =
            value.as_str().and_then(|text| text.trim().trim_end_matches(',').to_lowercase().parse().ok());
        let scalar =
            unquoted.as_ref().and_then(read).ok_or_else(|| make_value_error(&path, value, expected))?;
        self.warn(format!(
            "AirSim rejects {path}, which is the string {value}; it must be {expected}, without quotes"
        ));
        Ok(Some(scalar))
    }
}

fn make_value_error(path: &str, found: &Value, expected: &str) -> SettingsError {
    let found = found.to_string().chars().take(60).collect();
    SettingsError::Value { path: path.to_owned(), found, expected: expected.to_owned() }
}
