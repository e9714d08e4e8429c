//! Resolves URIs to local files, never over the network.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::error::Result;
use super::file::{parse_file, parse_minor_version};
use super::xml::Element;

/// The directories searched for `model://NAME`, and for a relative path that is not beside its file.
#[derive(Clone, Debug, Default)]
pub struct SearchPath(pub Vec<PathBuf>);

impl SearchPath {
    /// Returns the directories that Gazebo would search.
    pub fn from_environment() -> Self {
        let variables = [
            "GAZEBO_MODEL_PATH",
            "GAZEBO_RESOURCE_PATH",
            "GZ_SIM_RESOURCE_PATH",
            "IGN_GAZEBO_RESOURCE_PATH",
            "SDF_PATH",
        ];
        let lists = variables.into_iter().filter_map(std::env::var_os);
        let mut directories: Vec<_> =
            lists.flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>()).collect();
        directories.retain(|directory| !directory.is_empty());
        directories.extend(std::env::home_dir().map(|home| home.join(".gazebo").join("models")));
        Self(directories)
    }

    /// Appends the conventional model directories near the world `file`, so that most worlds need no
    /// environment variable.
    pub(super) fn with_nearby_directories(&self, file: &Path) -> Self {
        let directory = file.parent().unwrap_or(Path::new(""));
        let candidates =
            [".", "models", "..", "../models", "../..", "../../models"].map(|step| directory.join(step));
        Self([self.0.as_slice(), &candidates].concat())
    }

    /// Resolves the text of `uri` to an existing file or directory.
    pub(super) fn find(&self, uri: &Element) -> Option<PathBuf> {
        let search = |relative: &str| {
            self.0.iter().map(|directory| directory.join(relative)).find(|path| path.exists())
        };
        let path = match uri.trimmed_text().split_once("://") {
            Some(("model" | "package", relative)) => return search(relative),
            Some(("file", path)) => percent_decode_str(path).decode_utf8_lossy(),
            Some(_) => return None,
            None => uri.trimmed_text().into(),
        };
        let sibling = Path::new(&*uri.file).parent()?.join(&*path);
        if sibling.exists() { Some(sibling) } else { search(&path) }
    }
}

pub fn is_model_directory(path: &Path) -> bool {
    ["model.config", "model.sdf"].iter().any(|name| path.join(name).is_file())
}

/// For a model directory, returns the newest supported file in its `model.config`. A file path is returned unchanged.
pub fn resolve_model_file(path: &Path) -> Result<PathBuf> {
    let config = path.join("model.config");
    if !config.exists() {
        return Ok(if path.is_dir() { path.join("model.sdf") } else { path.to_owned() });
    }
    let config = parse_file(&config)?;
    let minor = |sdf: &&Element| sdf.attribute("version").and_then(parse_minor_version).unwrap_or(0);
    let newest = config.find_all("sdf").max_by_key(|sdf| (minor(sdf) <= 11, minor(sdf)));
    Ok(path.join(newest.map_or("model.sdf", Element::trimmed_text)))
}
