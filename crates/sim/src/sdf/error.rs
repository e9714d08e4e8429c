//! The errors of loading an SDF file.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum SdfError {
    #[error("{}: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: std::io::Error },
    #[error("{file}, line {line}, <{element}>: {cause}")]
    Invalid { file: String, line: usize, element: String, cause: String },
}

pub type Result<T> = std::result::Result<T, SdfError>;
