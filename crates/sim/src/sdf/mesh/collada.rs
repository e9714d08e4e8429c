//! COLLADA. `mesh-loader` reads the geometries but keeps only one instance of each, so the scene graph is
//! traversed here.

use std::collections::HashMap;

use glam::{DMat4, DVec3};

use super::triangles::Triangles;
use crate::sdf::error::SdfError;
use crate::sdf::xml::{self, Element};

struct SceneWalker<'a> {
    geometries: HashMap<String, mesh_loader::Mesh>,
    nodes: HashMap<&'a str, &'a Element>,
    submesh: Option<&'a str>,
    triangles: Triangles,
}

pub fn load(bytes: &[u8], submesh: Option<&str>) -> Result<Triangles, String> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let root = xml::parse(&text, "COLLADA").map_err(|error| error.to_string())?;
    // Exporters write empty meshes and splines, and `mesh-loader` rejects the whole file for one of them.
    let geometries = root.find_all("library_geometries").flat_map(|library| library.find_all("geometry"));
    let geometries = Vec::from_iter(geometries.filter(|geometry| has_faces(geometry)));
    geometries.iter().copied().try_for_each(check_indices)?;
    let library: String = geometries.iter().map(|geometry| &text[geometry.bytes.clone()]).collect();
    let geometry_document =
        format!("<COLLADA version=\"1.4.1\"><library_geometries>{library}</library_geometries></COLLADA>");
    let scene = mesh_loader::collada::from_str(&geometry_document).map_err(|error| error.to_string())?;

    let geometries = scene.meshes.into_iter().map(|mesh| (mesh.name.clone(), mesh)).collect();
    let mut walker =
        SceneWalker { geometries, nodes: HashMap::new(), submesh, triangles: Triangles::default() };
    walker.index_nodes(&root);
    let scene = root
        .find("scene/instance_visual_scene")
        .and_then(|instance| walker.nodes.get(get_target_id(instance)).copied());
    let scene = scene.or(root.find("library_visual_scenes/visual_scene")).ok_or("no visual scene")?;
    let unit_m = match root.find("asset/unit").and_then(|unit| unit.attribute("meter")) {
        Some(text) => text.parse().map_err(|_| format!("the unit '{text}' is not a number"))?,
        None => 1.0,
    };
    walker.add_node(scene, DMat4::from_scale(DVec3::splat(unit_m)), submesh.is_none(), 0)?;
    Ok(walker.triangles)
}

fn has_faces(geometry: &Element) -> bool {
    let has_indices = |element: &Element| element.tag == "p" && !element.trimmed_text().is_empty();
    geometry.find("mesh").is_some_and(|mesh| mesh.any(&has_indices))
}

/// Checks the bounds of face indices, which `mesh-loader` does not.
fn check_indices(geometry: &Element) -> Result<(), String> {
    let Some(mesh) = geometry.find("mesh") else { return Ok(()) };
    let number =
        |element: &Element, name| element.attribute(name).and_then(|text| text.parse::<usize>().ok());
    let length = |input: &Element| {
        let listed =
            if input.attribute("semantic") == Some("VERTEX") { mesh.find("vertices/input")? } else { input };
        let source = mesh.find_all("source").find(|source| {
            source.attribute("id") == listed.attribute("source").and_then(|id| id.strip_prefix('#'))
        })?;
        number(source.find("technique_common/accessor")?, "count")
    };
    for faces in &mesh.children {
        let inputs: Vec<_> =
            faces.find_all("input").filter_map(|input| number(input, "offset").zip(length(input))).collect();
        let Some(last_offset) = faces.find_all("input").filter_map(|input| number(input, "offset")).max()
        else {
            continue;
        };
        for (token, offset) in
            faces.find_all("p").flat_map(|list| list.text.split_whitespace()).zip((0..=last_offset).cycle())
        {
            let is_out_of_bounds = |length| token.parse().is_ok_and(|index: usize| index >= length);
            if inputs.iter().any(|&(own_offset, length)| own_offset == offset && is_out_of_bounds(length)) {
                return Err(format!("line {}: a face uses item {token}, which does not exist", faces.line));
            }
        }
    }
    Ok(())
}

fn get_target_id(instance: &Element) -> &str {
    instance.attribute("url").unwrap_or_default().trim_start_matches('#')
}

impl<'a> SceneWalker<'a> {
    fn index_nodes(&mut self, element: &'a Element) {
        if let ("node" | "visual_scene", Some(id)) = (element.tag.as_str(), element.attribute("id")) {
            self.nodes.insert(id, element);
        }
        element.children.iter().for_each(|child| self.index_nodes(child));
    }

    fn add_node(
        &mut self,
        node: &Element,
        file_from_parent: DMat4,
        is_selected: bool,
        depth: usize,
    ) -> Result<(), String> {
        self.triangles.visit_node(depth)?;
        let is_selected =
            is_selected || [node.attribute("name"), node.attribute("id")].contains(&self.submesh);
        let file_from_node = file_from_parent * read_transform(node).map_err(|error| error.to_string())?;
        for child in &node.children {
            let inner = match child.tag.as_str() {
                "node" => Some(child),
                "instance_node" => self.nodes.get(get_target_id(child)).copied(),
                "instance_geometry" if is_selected || self.submesh == Some(get_target_id(child)) => {
                    if let Some(mesh) = self.geometries.get(get_target_id(child)) {
                        self.triangles.append_instance(&mesh.vertices, &mesh.faces, &file_from_node)?;
                    }
                    None
                }
                _ => None,
            };
            if let Some(inner) = inner {
                self.add_node(inner, file_from_node, is_selected, depth + 1)?;
            }
        }
        Ok(())
    }
}

fn read_transform(node: &Element) -> Result<DMat4, SdfError> {
    node.children.iter().try_fold(DMat4::IDENTITY, |outer, child| {
        let step = match child.tag.as_str() {
            "matrix" => DMat4::from_cols_array(&child.parse_numbers()?).transpose(),
            "translate" => DMat4::from_translation(child.parse_numbers()?.into()),
            "scale" => DMat4::from_scale(child.parse_numbers()?.into()),
            "rotate" => {
                let [x, y, z, degrees] = child.parse_numbers()?;
                let axis = DVec3::new(x, y, z).try_normalize();
                axis.map_or(DMat4::IDENTITY, |axis| DMat4::from_axis_angle(axis, degrees.to_radians()))
            }
            _ => DMat4::IDENTITY,
        };
        Ok(outer * step)
    })
}
