//! Interprets one column header: the coordinate that it names, its unit, and its field name.

use std::f64::consts::PI;

use lidarscope_core::cloud::{INTENSITY_NAMES, SEGMENTATION_NAMES};

/// Words that do not change which coordinate a header names, as in `x_val` and ParaView's `Points:0`.
const FILLER_WORDS: &[&str] = &["point", "points", "coord", "coordinate", "val", "value", "xyz", "lidar"];
const POSITION_WORDS: &[&str] = &["pos", "position"];

/// Words that show a column to be no coordinate.
const ATTRIBUTE_WORDS: &[&str] = &[
    "quality",
    "confidence",
    "strength",
    "rssi",
    "amplitude",
    "flag",
    "flags",
    "valid",
    "status",
    "t",
    "time",
    "timestamp",
    "stamp",
    "id",
    "index",
    "idx",
    "unnamed",
    "seq",
    "scan",
    "frame",
    "sample",
    "beam",
    "ring",
    "class",
    "cluster",
    "r",
    "g",
    "b",
    "red",
    "green",
    "blue",
    "rgb",
    "rgba",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Coordinate {
    X,
    Y,
    Z,
    Angle,
    /// An angle beside `Angle` and `Range`, and a height beside `X` and `Y`.
    Elevation,
    Range,
}

/// How directly a header names its coordinate. Among several columns for one coordinate, the first rank is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Exact,
    WithUnit,
    Synonym,
    /// `pos_x` may be the vehicle's position.
    Position,
    /// `X1` is the first return in Ouster's tables.
    Numbered,
}

pub(super) struct ColumnHeader<'a> {
    pub text: &'a str,
    /// The lower-case words, without units and filler words.
    words: Vec<String>,
    pub coordinate: Option<(Coordinate, Rank)>,
    pub metres_per_unit: Option<f64>,
    pub radians_per_unit: Option<f64>,
}

impl<'a> ColumnHeader<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut words = split_words(text);
        let metres_per_unit = words.iter().find_map(|word| parse_metres_per_unit(word));
        let radians_per_unit = words.iter().find_map(|word| parse_radians_per_unit(word));
        let mut rank = Rank::Exact;
        words.retain(|word| {
            let word_rank = match word.as_str() {
                word if is_unit(word) => Rank::WithUnit,
                word if FILLER_WORDS.contains(&word) => Rank::Synonym,
                word if POSITION_WORDS.contains(&word) => Rank::Position,
                _ => Rank::Exact,
            };
            rank = rank.max(word_rank);
            word_rank == Rank::Exact
        });
        let coordinate = find_coordinate(&words.join("_"), rank >= Rank::Synonym)
            .map(|(coordinate, name_rank)| (coordinate, name_rank.max(rank)));
        Self { text, words, coordinate, metres_per_unit, radians_per_unit }
    }

    /// Whether the column is known to be something other than a coordinate that was not recognised.
    pub fn is_known(&self) -> bool {
        let is_attribute = |word: &String| {
            [ATTRIBUTE_WORDS, INTENSITY_NAMES, SEGMENTATION_NAMES].iter().any(|list| list.contains(&&**word))
        };
        self.text.is_empty() || self.coordinate.is_some() || self.words.iter().any(is_attribute)
    }

    /// The header itself if it is an identifier, or else its words: `RANGE (mm)` becomes `range_mm`.
    pub fn to_field_name(&self) -> String {
        let name = self.words.join("_");
        match self.text {
            _ if INTENSITY_NAMES.contains(&&*name) || SEGMENTATION_NAMES.contains(&&*name) => name,
            text if text.chars().all(|character| character.is_alphanumeric() || character == '_') => {
                text.to_owned()
            }
            text => split_words(text).join("_"),
        }
    }
}

/// A bare digit names an axis only if it `has_prefix`, as in `Points:0`.
fn find_coordinate(name: &str, has_prefix: bool) -> Option<(Coordinate, Rank)> {
    Some(match (name, has_prefix) {
        ("x", _) => (Coordinate::X, Rank::Exact),
        ("y", _) => (Coordinate::Y, Rank::Exact),
        ("z", _) => (Coordinate::Z, Rank::Exact),
        ("angle", _) => (Coordinate::Angle, Rank::Exact),
        ("elevation", _) => (Coordinate::Elevation, Rank::Exact),
        ("range", _) => (Coordinate::Range, Rank::Exact),
        ("0", true) | ("easting", _) => (Coordinate::X, Rank::Synonym),
        ("1", true) | ("northing", _) => (Coordinate::Y, Rank::Synonym),
        ("2", true) | ("height", _) => (Coordinate::Z, Rank::Synonym),
        // "Angule" is the spelling of Slamtec's frame grabber.
        ("angles" | "angule" | "azimuth" | "theta", _) => (Coordinate::Angle, Rank::Synonym),
        ("vertical_angle", _) => (Coordinate::Elevation, Rank::Synonym),
        ("ranges" | "distance" | "distances" | "dist" | "radius" | "rho", _) => {
            (Coordinate::Range, Rank::Synonym)
        }
        ("x1", _) => (Coordinate::X, Rank::Numbered),
        ("y1", _) => (Coordinate::Y, Rank::Numbered),
        ("z1", _) => (Coordinate::Z, Rank::Numbered),
        _ => return None,
    })
}

pub(super) fn split_words(header: &str) -> Vec<String> {
    (header.replace('°', " deg ").split(|character: char| !character.is_alphanumeric()))
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

pub(super) fn is_unit(word: &str) -> bool {
    parse_metres_per_unit(word).or(parse_radians_per_unit(word)).is_some()
}

fn parse_metres_per_unit(unit: &str) -> Option<f64> {
    match unit {
        "m" | "metres" | "meters" => Some(1.0),
        "cm" => Some(0.01),
        "mm" => Some(0.001),
        "km" => Some(1000.0),
        "ft" | "feet" => Some(0.3048),
        _ => None,
    }
}

fn parse_radians_per_unit(unit: &str) -> Option<f64> {
    match unit {
        "rad" | "radian" | "radians" => Some(1.0),
        "deg" | "degree" | "degrees" => Some(PI / 180.0),
        _ => None,
    }
}
