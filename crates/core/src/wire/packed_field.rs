//! The one further field that a viewer colours its points by.

use serde::{Deserialize, Serialize};

use super::bitpack::{read_deltas, write_deltas};
use super::error::WireError;
use super::ring_sort::Rings;
use crate::cloud::{Cloud, ColourFields, Field, Scalar};
use crate::with_scalar_type;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldRequest {
    /// The colours, whichever fields hold them, as one packed field `rgb`.
    Rgb,
    Named(String),
}

impl FieldRequest {
    fn read_field<'a>(&self, cloud: &'a Cloud) -> Option<Field<'a>> {
        match self {
            Self::Named(name) => cloud.find_field(name),
            Self::Rgb => {
                let colours = ColourFields::find(&cloud.fields)?.to_rgb().into_iter();
                Some(Field::from_values(
                    "rgb",
                    colours.map(|[red, green, blue]| u32::from_be_bytes([0, red, green, blue])),
                ))
            }
        }
    }
}

/// What a viewer can request of a cloud.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AvailableFields {
    /// Without `intensity` and `segmentation`, which every message has, and without a packed colour.
    pub names: Vec<String>,
    pub has_rgb: bool,
}

impl AvailableFields {
    pub fn from_cloud(cloud: &Cloud) -> Self {
        let colours = ColourFields::find(&cloud.fields);
        let is_offered = |name: &&str| {
            !matches!(*name, "intensity" | "segmentation")
                && !matches!(colours, Some(ColourFields::Packed(packed)) if packed.name == *name)
        };
        let names = cloud.list_further_names().filter(is_offered).map(str::to_owned).collect();
        Self { names, has_rgb: colours.is_some() }
    }

    pub fn contains(&self, request: &FieldRequest) -> bool {
        match request {
            FieldRequest::Rgb => self.has_rgb,
            FieldRequest::Named(name) => self.names.contains(name),
        }
    }
}

/// Lossless: the deltas of each value's low 32 bits, and for a 64-bit type those of its high 32 bits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PackedField {
    name: String,
    scalar: Scalar,
    #[serde(with = "serde_bytes")]
    low_words: Vec<u8>,
    #[serde(with = "serde_bytes")]
    high_words: Vec<u8>,
}

impl PackedField {
    /// Returns `None` if `cloud` lacks the field. The values are sorted by `rings`, as the points are.
    pub fn new(cloud: &Cloud, request: &FieldRequest, rings: Option<&Rings>) -> Option<Self> {
        let field = request.read_field(cloud)?;
        let pack_words = |shift: u32| {
            let words = with_scalar_type!(field.scalar, T => {
                let to_word = |value: &[u8; size_of::<T>()]| {
                    let mut bits = [0; 8];
                    bits[..size_of::<T>()].copy_from_slice(value);
                    (u64::from_le_bytes(bits) >> shift) as i32
                };
                Vec::from_iter(field.bytes.as_chunks().0.iter().map(to_word))
            });
            write_deltas(&rings.map(|rings| rings.sort_values(&words)).unwrap_or(words))
        };
        let high_words = if field.scalar.size() > 4 { pack_words(32) } else { Vec::new() };
        Some(Self {
            name: field.name.to_string(),
            scalar: field.scalar,
            low_words: pack_words(0),
            high_words,
        })
    }

    pub fn unpack(&self, count: usize) -> Result<Field<'static>, WireError> {
        let (low_words, high_words) =
            (read_deltas(&self.low_words, count)?, read_deltas(&self.high_words, count)?);
        if low_words.len() != count {
            return Err(WireError::Points("a field has no values"));
        }
        let words =
            Vec::from_fn(count, |index| [low_words[index], high_words.get(index).copied().unwrap_or(0)]);
        Ok(Field::from_rows(self.name.clone(), self.scalar, bytemuck::cast_slice(&words), 8, count))
    }
}
