//! glTF and GLB. Only buffers are loaded: the library's own importer would decode every texture too.

use std::path::Path;

use base64::Engine;
use glam::{DMat4, Mat4};
use gltf::buffer::Source;
use gltf::mesh::Mode;
use percent_encoding::percent_decode_str;

use super::triangles::{MAX_TRIANGLES, Triangles};
use crate::sdf::file::read_bytes;

struct SceneWalker<'a> {
    buffers: Vec<Vec<u8>>,
    submesh: Option<&'a str>,
    triangles: Triangles,
}

pub fn load(bytes: &[u8], path: &Path, submesh: Option<&str>) -> Result<Triangles, String> {
    let gltf::Gltf { document, mut blob } =
        gltf::Gltf::from_slice(bytes).map_err(|error| error.to_string())?;
    if let Some(accessor) = document.accessors().find(|accessor| accessor.count() == 0) {
        return Err(format!("accessor {} is empty", accessor.index()));
    }
    let buffer = |buffer: gltf::Buffer| match buffer.source() {
        Source::Bin => blob.take().ok_or_else(|| "the binary chunk is missing".to_owned()),
        Source::Uri(uri) => match uri.split_once(";base64,") {
            Some((_, data)) => {
                base64::prelude::BASE64_STANDARD.decode(data).map_err(|error| error.to_string())
            }
            None => read_bytes(&path.with_file_name(&*percent_decode_str(uri).decode_utf8_lossy()))
                .map_err(|error| format!("{uri}: {error}")),
        },
    };
    let buffers = document.buffers().map(buffer).collect::<Result<_, _>>()?;
    let mut walker = SceneWalker { buffers, submesh, triangles: Triangles::default() };
    for node in document.default_scene().or(document.scenes().next()).ok_or("no scene")?.nodes() {
        walker.add_node(&node, DMat4::IDENTITY, submesh.is_none(), 0)?;
    }
    Ok(walker.triangles)
}

impl SceneWalker<'_> {
    fn add_node(
        &mut self,
        node: &gltf::Node,
        file_from_parent: DMat4,
        is_selected: bool,
        depth: usize,
    ) -> Result<(), String> {
        self.triangles.visit_node(depth)?;
        let is_selected =
            is_selected || [node.name(), node.mesh().and_then(|mesh| mesh.name())].contains(&self.submesh);
        let file_from_node =
            file_from_parent * Mat4::from_cols_array_2d(&node.transform().matrix()).as_dmat4();
        for primitive in node.mesh().filter(|_| is_selected).iter().flat_map(gltf::Mesh::primitives) {
            let reader = primitive.reader(|buffer| self.buffers.get(buffer.index()).map(Vec::as_slice));
            let limit = 3 * MAX_TRIANGLES + 3;
            let vertices: Vec<_> =
                reader.read_positions().ok_or("a buffer is too short")?.take(limit).collect();
            let indices: Vec<u32> = match primitive.indices() {
                Some(_) => {
                    reader.read_indices().ok_or("a buffer is too short")?.into_u32().take(limit).collect()
                }
                None => (0..vertices.len() as u32).collect(),
            };
            let faces: Vec<[u32; 3]> = match primitive.mode() {
                Mode::Triangles => indices.as_chunks().0.to_vec(),
                Mode::TriangleStrip => indices.array_windows().copied().collect(),
                Mode::TriangleFan => {
                    indices.array_windows().skip(1).map(|&[b, c]| [indices[0], b, c]).collect()
                }
                _ => continue,
            };
            self.triangles.append_instance(&vertices, &faces, &file_from_node)?;
        }
        node.children().try_for_each(|child| self.add_node(&child, file_from_node, is_selected, depth + 1))
    }
}
