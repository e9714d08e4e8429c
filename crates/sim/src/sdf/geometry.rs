//! `<geometry>`: primitives, extruded polylines and mesh files.

use std::collections::HashMap;
use std::path::PathBuf;

use glam::{DVec2, DVec3};

use super::error::Result;
use super::mesh::{self, Triangles};
use super::search_path::SearchPath;
use super::warnings::Warnings;
use super::xml::Element;
use crate::world::Shape;

/// Flat shapes often have a size of 0, which is raised to a micrometre so that rays can hit them.
const MIN_SIZE_M: f64 = 1e-6;

#[derive(PartialEq, Eq, Hash)]
struct MeshKey {
    file: PathBuf,
    submesh: Option<String>,
    centered: bool,
}

pub struct GeometryReader<'a> {
    search: &'a SearchPath,
    /// A cache of unscaled meshes, because a world may instantiate one mesh many times.
    meshes: HashMap<MeshKey, Shape>,
}

impl<'a> GeometryReader<'a> {
    pub fn new(search: &'a SearchPath) -> Self {
        Self { search, meshes: HashMap::new() }
    }

    /// Reads the shape of a collision or a visual.
    pub fn read_shape(&mut self, part: &Element, name: &str, warnings: &mut Warnings) -> Result<Shape> {
        let Some(geometry) = part.find("geometry") else { return Ok(Shape::Empty) };
        let Some(shape) = geometry.children.first() else { return Ok(Shape::Empty) };
        let length = |path, default| Ok(shape.get_non_negative(path, default)?.max(MIN_SIZE_M));
        let lengths = |path| match shape.get_vector(path, DVec3::ONE)? {
            size if size.min_element() < 0.0 => {
                Err(shape.make_error(format!("{path} cannot be negative, but is {size}")))
            }
            size => Ok(size.max(DVec3::splat(MIN_SIZE_M))),
        };
        let half_length = || length("length", 1.0).map(|length_m| length_m / 2.0);
        Ok(match shape.tag.as_str() {
            "box" => Shape::Box { half_m: lengths("size")? / 2.0 },
            "sphere" => Shape::Ellipsoid { radii_m: DVec3::splat(length("radius", 1.0)?) },
            "ellipsoid" => Shape::Ellipsoid { radii_m: lengths("radii")? },
            "cylinder" => Shape::Cylinder { radius_m: length("radius", 1.0)?, half_length_m: half_length()? },
            "cone" => Shape::Cone { radius_m: length("radius", 1.0)?, half_length_m: half_length()? },
            "capsule" => Shape::Capsule { radius_m: length("radius", 0.5)?, half_length_m: half_length()? },
            "plane" => {
                let normal = shape.get_vector("normal", DVec3::Z)?.try_normalize();
                Shape::Plane { normal: normal.ok_or_else(|| shape.make_error("its normal has length 0"))? }
            }
            "polyline" => extrude(geometry)?.into_shape().map_err(|cause| shape.make_error(cause))?,
            "mesh" => self.read_mesh(shape, warnings)?,
            "empty" => Shape::Empty,
            other => {
                warnings.add("shapes not simulated", &format!("{name} ({other})"));
                Shape::Empty
            }
        })
    }

    fn read_mesh(&mut self, element: &Element, warnings: &mut Warnings) -> Result<Shape> {
        let uri = element.find_value("uri").ok_or_else(|| element.make_error("has no <uri>"))?;
        let Some(file) = self.search.find(uri) else {
            warnings.add("meshes not found", uri.trimmed_text());
            return Ok(Shape::Empty);
        };
        let scale = element.get_vector("scale", DVec3::ONE)?;
        let key = MeshKey {
            file,
            submesh: element.find_value("submesh/name").map(|name| name.trimmed_text().to_owned()),
            centered: element.get_bool("submesh/center", false)?,
        };
        let shape = self.meshes.entry(key).or_insert_with_key(|key| {
            let shape = mesh::load(&key.file, key.submesh.as_deref()).and_then(|mut triangles| {
                if key.centered {
                    triangles.center();
                }
                triangles.into_shape()
            });
            shape.unwrap_or_else(|cause| {
                warnings.add("meshes that could not be read", &format!("{} ({cause})", key.file.display()));
                Shape::Empty
            })
        });
        let shape = shape.scaled(scale);
        if shape
            .compute_bounds_m()
            .is_some_and(|(center_m, half_m)| !(center_m.abs() + half_m).as_vec3().is_finite())
        {
            warnings.add("meshes skipped, because a scaled vertex is not finite", uri.trimmed_text());
            return Ok(Shape::Empty);
        }
        Ok(shape)
    }
}

/// Extrudes all polylines of `geometry` into one solid. An outline inside another is a hole.
fn extrude(geometry: &Element) -> Result<Triangles> {
    let mut rings: Vec<Vec<DVec2>> = Vec::new();
    for polyline in geometry.find_all("polyline") {
        let mut ring = polyline
            .find_all("point")
            .map(|point| point.parse_numbers().map(DVec2::from))
            .collect::<Result<Vec<_>>>()?;
        ring.dedup();
        if ring.len() > 1 && ring.first() == ring.last() {
            ring.pop();
        }
        if ring.len() < 3 {
            return Err(
                polyline.make_error(format!("has {} distinct points; an outline needs 3", ring.len()))
            );
        }
        rings.push(ring);
    }
    let height_m = geometry.get_positive("polyline/height", 1.0)?;
    let enclosing = |inner: usize| {
        (0..rings.len()).filter(|&outer| outer != inner && contains(&rings[outer], rings[inner][0])).collect()
    };
    let enclosing: Vec<Vec<usize>> = Vec::from_fn(rings.len(), enclosing);

    let mut solid = Triangles::default();
    for outer in (0..rings.len()).filter(|&ring| enclosing[ring].len().is_multiple_of(2)) {
        let is_hole = |ring: &usize| {
            enclosing[*ring].len() == enclosing[outer].len() + 1 && enclosing[*ring].contains(&outer)
        };
        let (mut points, mut hole_starts, mut sides) = (Vec::new(), Vec::new(), Vec::new());
        for index in std::iter::once(outer).chain((0..rings.len()).filter(is_hole)) {
            let mut ring = rings[index].clone();
            // Orients the ring with the solid on the left of every edge, so that the side faces point outwards.
            if (edges(&ring).map(|(a, b)| a.perp_dot(b)).sum::<f64>() > 0.0) != (index == outer) {
                ring.reverse();
            }
            let (start, count) = (points.len() as u32, ring.len() as u32);
            hole_starts.extend((index != outer).then_some(start));
            sides.extend((0..count).map(|offset| (start + offset, start + (offset + 1) % count)));
            points.append(&mut ring);
        }
        let mut cap: Vec<u32> = Vec::new();
        earcut::Earcut::new().earcut(points.iter().map(|point| point.to_array()), &hole_starts, &mut cap);
        let top = points.len() as u32;
        let caps = cap.as_chunks().0.iter().flat_map(|&[a, b, c]| [[c, b, a], [a + top, b + top, c + top]]);
        let walls = sides.into_iter().flat_map(|(a, b)| [[a, b, b + top], [a, b + top, a + top]]);
        let vertices =
            [0.0, height_m].into_iter().flat_map(|z| points.iter().map(move |point| point.extend(z)));
        solid.append(vertices, caps.chain(walls)).map_err(|cause| geometry.make_error(cause))?;
    }
    Ok(solid)
}

fn edges(ring: &[DVec2]) -> impl Iterator<Item = (DVec2, DVec2)> {
    ring.iter().copied().zip(ring.iter().copied().cycle().skip(1))
}

fn contains(ring: &[DVec2], point: DVec2) -> bool {
    let crosses = |(a, b): &(DVec2, DVec2)| {
        (a.y > point.y) != (b.y > point.y) && point.x < a.x + (point.y - a.y) / (b.y - a.y) * (b.x - a.x)
    };
    edges(ring).filter(crosses).count() % 2 == 1
}
