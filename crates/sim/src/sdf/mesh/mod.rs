//! Loads triangles from STL, OBJ, COLLADA and glTF files, in the file's own axes.

mod collada;
mod gltf;
mod triangles;

use std::path::Path;

use glam::DMat4;

use super::file::read_bytes;
pub use triangles::Triangles;

/// Loads the whole file, or only the part named `submesh`.
pub fn load(path: &Path, submesh: Option<&str>) -> Result<Triangles, String> {
    let bytes = read_bytes(path).map_err(|error| error.to_string())?;
    // The libraries panic on some malformed files that the validation here does not cover.
    std::panic::catch_unwind(|| parse(&bytes, path, submesh)).map_err(|_| "the file is malformed")?
}

fn parse(bytes: &[u8], path: &Path, submesh: Option<&str>) -> Result<Triangles, String> {
    let scene = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("dae") => return collada::load(bytes, submesh),
        Some("gltf" | "glb") => return gltf::load(bytes, path, submesh),
        Some("stl") => mesh_loader::stl::from_slice(bytes),
        // Materials do not affect ray casting.
        Some("obj") => mesh_loader::obj::from_slice(bytes, None, |_| Ok([])),
        _ => return Err("not STL, OBJ, COLLADA or glTF".into()),
    };
    let mut triangles = Triangles::default();
    for mesh in scene.map_err(|error| error.to_string())?.meshes {
        if submesh.is_none_or(|name| name == mesh.name) {
            triangles.append_instance(&mesh.vertices, &mesh.faces, &DMat4::IDENTITY)?;
        }
    }
    Ok(triangles)
}
