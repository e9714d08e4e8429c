//! The `angle-step` setting: a number of degrees, or `auto`.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::lidar_geometry::{LidarGeometry, Sweep};

pub(super) const DEFAULT_STEP_DEG: f64 = 1.0;
const MIN_AUTO_STEP_DEG: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AngleStep {
    Degrees(f64),
    /// The finest step at which every beam has a ray.
    Auto,
}

impl AngleStep {
    /// Returns `None` for [`Self::Auto`].
    pub fn to_degrees(self) -> Option<f64> {
        match self {
            Self::Degrees(step_deg) => Some(step_deg),
            Self::Auto => None,
        }
    }

    pub(super) fn resolve_deg(self, geometry: &LidarGeometry) -> f64 {
        self.to_degrees().or_else(|| find_auto_step_deg(geometry)).unwrap_or(DEFAULT_STEP_DEG)
    }
}

/// Returns `None` if the ray spacing is unknown.
fn find_auto_step_deg(geometry: &LidarGeometry) -> Option<f64> {
    let step_deg = match geometry.sweep {
        Sweep::Unknown => return None,
        Sweep::Whole { column_step_deg, .. } => column_step_deg,
        // The spacing varies with a slice's duration, and the beams must not. The step divides the circle evenly.
        Sweep::Sliced { .. } => {
            let steps_deg = (100..=120).filter_map(|span_ms| geometry.ray_step_deg(f64::from(span_ms) / 1e3));
            360.0 / (360.0 / steps_deg.fold(0.0, f64::max)).floor()
        }
    };
    (step_deg > 0.0 && step_deg <= 360.0).then(|| step_deg.max(MIN_AUTO_STEP_DEG))
}

impl FromStr for AngleStep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "auto" => Ok(Self::Auto),
            _ => text
                .parse()
                .map(Self::Degrees)
                .map_err(|_| format!("expected a number or auto, not {text:?}")),
        }
    }
}

impl Serialize for AngleStep {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            _ if !serializer.is_human_readable() => self.to_degrees().serialize(serializer),
            Self::Degrees(step_deg) => serializer.serialize_f64(*step_deg),
            Self::Auto => serializer.serialize_str("auto"),
        }
    }
}

impl<'de> Deserialize<'de> for AngleStep {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(AngleStepVisitor)
        } else {
            Ok(Option::deserialize(deserializer)?.map_or(Self::Auto, Self::Degrees))
        }
    }
}

struct AngleStepVisitor;

impl de::Visitor<'_> for AngleStepVisitor {
    type Value = AngleStep;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a number of degrees or \"auto\"")
    }

    fn visit_f64<E: de::Error>(self, step_deg: f64) -> Result<AngleStep, E> {
        Ok(AngleStep::Degrees(step_deg))
    }

    fn visit_i64<E: de::Error>(self, step_deg: i64) -> Result<AngleStep, E> {
        self.visit_f64(step_deg as f64)
    }

    fn visit_u64<E: de::Error>(self, step_deg: u64) -> Result<AngleStep, E> {
        self.visit_f64(step_deg as f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<AngleStep, E> {
        if text == "auto" {
            Ok(AngleStep::Auto)
        } else {
            Err(E::invalid_value(de::Unexpected::Str(text), &self))
        }
    }
}

#[cfg(feature = "utoipa")]
pub(super) fn build_schema() -> utoipa::openapi::Object {
    use utoipa::openapi::schema::{KnownFormat, ObjectBuilder, SchemaFormat, SchemaType, Type};
    ObjectBuilder::new()
        .schema_type(SchemaType::from_iter([Type::Number, Type::String, Type::Null]))
        .format(Some(SchemaFormat::KnownFormat(KnownFormat::Double)))
        .pattern(Some("^auto$"))
        .description(Some("The angle between beams, or \"auto\" to follow the rays [default: 1]"))
        .build()
}
