//! Finds a cloud's colours among its fields.

use super::field::Field;
use super::scalar::Scalar;

/// PCL's and ROS's convention: the four bytes of one value are blue, green, red and alpha, whatever its type.
const PACKED_NAMES: [&str; 2] = ["rgb", "rgba"];
const CHANNEL_NAMES: [[&str; 3]; 3] =
    [["red", "green", "blue"], ["r", "g", "b"], ["diffuse_red", "diffuse_green", "diffuse_blue"]];

/// The fields that hold the points' colours.
pub enum ColourFields<'a> {
    Packed(&'a Field<'a>),
    Channels([&'a Field<'a>; 3]),
}

impl<'a> ColourFields<'a> {
    pub fn find(fields: &'a [Field<'a>]) -> Option<Self> {
        let find_field = |name: &str| fields.iter().find(|field| field.name.eq_ignore_ascii_case(name));
        let packed = PACKED_NAMES.into_iter().filter_map(find_field).find(|field| field.scalar.size() == 4);
        packed.map(Self::Packed).or_else(|| {
            CHANNEL_NAMES.into_iter().find_map(|[red, green, blue]| {
                Some(Self::Channels([find_field(red)?, find_field(green)?, find_field(blue)?]))
            })
        })
    }

    /// Returns each point's red, green and blue.
    ///
    /// No format states the range of separate channels. It is the smallest of 1 (for floats), 255 and 65535 that
    /// holds every value, since many LAS files have 8-bit colours in their 16-bit fields.
    pub fn to_rgb(&self) -> Vec<[u8; 3]> {
        match self {
            Self::Packed(field) => {
                field.bytes.as_chunks().0.iter().map(|&[blue, green, red, _]| [red, green, blue]).collect()
            }
            Self::Channels(fields) => {
                let [red, green, blue] = fields.map(|field| field.map_values(|value| value as f32));
                let max = red.iter().chain(&green).chain(&blue).copied().fold(0.0, f32::max);
                let scale = match fields[0].scalar {
                    Scalar::F32 | Scalar::F64 if max <= 1.0 => 255.0,
                    _ if max <= 255.0 => 1.0,
                    _ => 255.0 / 65535.0,
                };
                Vec::from_fn(red.len(), |index| {
                    [red[index], green[index], blue[index]].map(|value| (value * scale + 0.5) as u8)
                })
            }
        }
    }
}
