//! Points in a sensor's frame, with their per-point fields.

mod colour;
mod derived;
mod field;
mod scalar;

use std::collections::{HashMap, HashSet};

use glam::{DMat3, Vec3};
use multiversion::multiversion;

pub use colour::ColourFields;
use derived::DerivedField;
use field::select_values;
pub use field::{Field, rotate_normals, write_padded_rows, write_rows};
pub use scalar::{Scalar, ScalarValue};

use crate::frames::{Sensor, Transform};
use crate::lidar_geometry::Channels;

/// The maximum point count of a frame or a file: twenty times the largest real sweep.
pub const MAX_POINTS: usize = 20_000_000;

/// The maximum number of fields that a reader accepts. PCL's descriptors have up to 1,989 values per point.
pub const MAX_FIELDS: usize = 2048;

/// The fields that can supply [`Cloud::intensity`] and [`Cloud::segmentation`], in order of preference.
pub const INTENSITY_NAMES: &[&str] =
    &["intensity", "intensities", "scalar_intensity", "reflectance", "i", "signal", "reflectivity"];
pub const SEGMENTATION_NAMES: &[&str] = &["segmentation", "label"];

/// Points in the sensor's frame. `intensity` and `segmentation` are empty, or hold one value per point.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cloud {
    pub points_m: Vec<Vec3>,
    pub intensity: Vec<f32>,
    pub segmentation: Vec<i32>,
    /// The source's other fields, each with a unique name and one value per point. They include the originals of
    /// `intensity` and `segmentation` where those had another name or type. Outputs use [`Self::list_fields`].
    pub fields: Vec<Field<'static>>,
    /// The elevations of a simulated lidar's rays. With them, [`Self::list_fields`] derives whichever of `intensity`,
    /// `ring` and `time` the source lacks. The points must still be in the frame in which they were cast.
    pub channels: Option<Channels>,
    /// The number of misses already removed. A scan adds them to `invalid`, so its counts cover every point.
    pub misses: u64,
}

/// Whether a point stands for a ray without a return, which sources encode as zeros or non-finite values.
#[inline(always)]
pub fn is_miss(x: f32, y: f32, z: f32) -> bool {
    !(x.is_finite() & y.is_finite() & z.is_finite()) | ((x == 0.0) & (y == 0.0) & (z == 0.0))
}

impl Cloud {
    pub fn from_points(points_m: Vec<Vec3>) -> Self {
        Self { points_m, ..Self::default() }
    }

    /// Creates a cloud from all of a source's fields but x, y and z, and fills `intensity` and `segmentation` from
    /// them. It omits padding (named `_`, or unnamed) and fields without one value per point, and gives a repeated
    /// name a numeric suffix.
    pub fn from_fields(points_m: Vec<Vec3>, mut fields: Vec<Field<'static>>) -> Self {
        fields.retain(|field| !matches!(&*field.name, "" | "_") && field.len() == points_m.len());
        make_names_unique(&mut fields);
        let intensity = extract_values(&mut fields, INTENSITY_NAMES, |value| value as f32);
        let segmentation = extract_values(&mut fields, SEGMENTATION_NAMES, |value| value as i64 as i32);
        Self { points_m, intensity, segmentation, fields, ..Self::default() }
    }

    /// Returns every field but x, y and z, with its own name and type: `intensity`, `segmentation`, the others in
    /// the source's order, then the derived ones, which are computed on each call.
    pub fn list_fields<'a>(&'a self) -> Vec<Field<'a>> {
        let mut others = self.list_further_fields();
        let converted = [
            Field::from_slice("intensity", &self.intensity),
            Field::from_slice("segmentation", &self.segmentation),
        ];
        let prefer_original = |converted: Field<'a>| {
            others
                .iter()
                .position(|field| field.name == converted.name)
                .map_or(converted, |index| others.remove(index))
        };
        let mut fields =
            Vec::from_iter(converted.into_iter().filter(|field| !field.is_empty()).map(prefer_original));
        fields.extend(others);
        fields
    }

    /// Returns the names of `fields` and of the derived fields, without computing any.
    pub fn list_further_names(&self) -> impl Iterator<Item = &str> {
        self.fields
            .iter()
            .map(|field| &*field.name)
            .chain(self.list_derived().map(|(field, _)| field.get_name()))
    }

    /// Returns the field that [`Self::list_further_names`] calls `name`, and computes no other.
    pub fn find_field(&self, name: &str) -> Option<Field<'_>> {
        self.fields.iter().find(|field| field.name == name).map(Field::to_borrowed).or_else(|| {
            let (field, channels) = self.list_derived().find(|(field, _)| field.get_name() == name)?;
            Some(field.compute(&self.points_m, channels))
        })
    }

    fn list_further_fields(&self) -> Vec<Field<'_>> {
        let derived = self.list_derived().map(|(field, channels)| field.compute(&self.points_m, channels));
        self.fields.iter().map(Field::to_borrowed).chain(derived).collect()
    }

    fn list_derived(&self) -> impl Iterator<Item = (DerivedField, Channels)> {
        let is_missing = |derived: &DerivedField| {
            (self.intensity.is_empty() || !matches!(derived, DerivedField::Intensity))
                && self.fields.iter().all(|field| field.name != derived.get_name())
        };
        DerivedField::ALL.into_iter().filter(is_missing).filter_map(|field| Some((field, self.channels?)))
    }

    /// Reverses the derivation for a cloud that was read from what [`Self::list_fields`] gave, so that it equals the
    /// original. `has_intensity` is whether the original had intensities of its own.
    pub fn with_derived_fields(mut self, channels: Channels, has_intensity: bool) -> Self {
        self.fields.retain(|field| DerivedField::ALL.iter().all(|derived| field.name != derived.get_name()));
        let intensity = if has_intensity { self.intensity } else { Vec::new() };
        Self { intensity, channels: Some(channels), ..self }
    }

    pub fn len(&self) -> usize {
        self.points_m.len()
    }

    pub fn is_empty(&self) -> bool {
        self.points_m.is_empty()
    }

    pub fn size_bytes(&self) -> usize {
        size_of_val(&*self.points_m)
            + size_of_val(&*self.intensity)
            + size_of_val(&*self.segmentation)
            + self.fields.iter().map(|field| field.name.len() + field.bytes.len()).sum::<usize>()
    }

    /// Copies the points at `indices`, in that order, with every field.
    pub fn select(&self, indices: &[u32]) -> Self {
        Self {
            points_m: select_values(&self.points_m, indices),
            intensity: select_values(&self.intensity, indices),
            segmentation: select_values(&self.segmentation, indices),
            fields: self.fields.iter().map(|field| field.select(indices)).collect(),
            ..*self
        }
    }

    /// Removes the misses and adds their number to `misses`.
    pub fn without_misses(mut self) -> Self {
        let misses = count_misses(&self.points_m);
        if misses > 0 {
            if !self.fields.is_empty() {
                let hits = self.points_m.iter().zip(0..).filter(|(p, _)| !is_miss(p.x, p.y, p.z));
                let indices = Vec::from_iter(hits.map(|(_, index)| index));
                self.fields.iter_mut().for_each(|field| *field = field.select(&indices));
            }
            retain_hits(&mut self.intensity, &self.points_m);
            retain_hits(&mut self.segmentation, &self.points_m);
            self.points_m.retain(|p| !is_miss(p.x, p.y, p.z));
            self.misses += misses as u64;
        }
        self
    }

    /// Appends the points of `other`, transformed by `self_from_other`.
    ///
    /// A field is kept only if every point has it, with the same type. Derived fields are computed and stored.
    pub fn append(&mut self, other: &Cloud, self_from_other: &Transform<Sensor, Sensor>) {
        if self.channels.is_some() {
            self.fields = self.list_further_fields().into_iter().map(Field::into_owned).collect();
        }
        self.append_with_fields(other, other.list_further_fields(), self_from_other);
    }

    /// Like [`Self::append`], but without derived fields, which a scan and a map have no use for.
    pub fn append_measured(&mut self, other: &Cloud, self_from_other: &Transform<Sensor, Sensor>) {
        self.append_with_fields(
            other,
            other.fields.iter().map(Field::to_borrowed).collect(),
            self_from_other,
        );
    }

    fn append_with_fields(
        &mut self,
        other: &Cloud,
        mut appended: Vec<Field>,
        self_from_other: &Transform<Sensor, Sensor>,
    ) {
        self.channels = None;
        rotate_normals(&mut appended, DMat3::from_quat(self_from_other.rotation));
        if self.is_empty() {
            self.fields = appended.into_iter().map(Field::into_owned).collect();
        } else if !other.is_empty() {
            let by_name: HashMap<&str, &Field> = appended.iter().map(|field| (&*field.name, field)).collect();
            self.fields.retain_mut(|field| {
                let matching = by_name.get(&*field.name).filter(|other| other.scalar == field.scalar);
                matching.inspect(|other| field.bytes.to_mut().extend_from_slice(&other.bytes)).is_some()
            });
        }
        let point_count = self.len() + other.len();
        extend_attribute(&mut self.intensity, &other.intensity, point_count);
        extend_attribute(&mut self.segmentation, &other.segmentation, point_count);
        self.misses += other.misses;
        if *self_from_other == Transform::IDENTITY {
            self.points_m.extend_from_slice(&other.points_m);
        } else {
            let rotation = DMat3::from_quat(self_from_other.rotation).as_mat3();
            let translation_m = self_from_other.translation_m.as_vec3();
            self.points_m.extend(other.points_m.iter().map(|&p| rotation * p + translation_m));
        }
    }
}

fn make_names_unique(fields: &mut [Field]) {
    let mut used = HashSet::from(["x", "y", "z"].map(str::to_owned));
    let mut last_suffixes = HashMap::new();
    for field in fields {
        let mut name = field.name.to_string();
        while !used.insert(name.clone()) {
            let suffix = last_suffixes.entry(field.name.to_string()).or_insert(1_usize);
            *suffix += 1;
            name = format!("{}_{suffix}", field.name);
        }
        field.name = name.into();
    }
}

/// Converts the field with the first of `names` that occurs. The field is removed if the result is an exact copy:
/// it has the first name and the type `T`.
fn extract_values<T: ScalarValue>(
    fields: &mut Vec<Field>,
    names: &[&'static str],
    convert: impl Fn(f64) -> T,
) -> Vec<T> {
    let exact_index = fields.iter().position(|field| field.name == names[0]);
    let find_index = |name: &&str| fields.iter().position(|field| field.name.eq_ignore_ascii_case(name));
    let Some(index) = exact_index.or_else(|| names.iter().find_map(find_index)) else { return Vec::new() };
    if fields[index].name.eq_ignore_ascii_case(names[0]) {
        fields[index].name = names[0].into();
        if fields[index].scalar == T::SCALAR {
            return bytemuck::pod_collect_to_vec(&fields.remove(index).bytes);
        }
    }
    fields[index].map_values(convert)
}

#[multiversion(targets = "simd")]
fn count_misses(points_m: &[Vec3]) -> u32 {
    points_m.iter().map(|p| u32::from(is_miss(p.x, p.y, p.z))).sum()
}

fn retain_hits<T>(values: &mut Vec<T>, points_m: &[Vec3]) {
    let mut points_m = points_m.iter();
    values.retain(|_| points_m.next().is_some_and(|p| !is_miss(p.x, p.y, p.z)));
}

fn extend_attribute<T: Copy>(values: &mut Vec<T>, appended: &[T], point_count: usize) {
    if values.len() + appended.len() == point_count {
        values.extend_from_slice(appended);
    } else {
        values.clear();
    }
}
