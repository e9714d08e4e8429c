use std::path::{Path, PathBuf};

use lidarscope_core::api::files::LayoutPreview;
use lidarscope_core::cloud::MAX_POINTS;

/// An error in reading or writing data.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Mcap(#[from] mcap::McapError),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error("the cloud has {claimed} points; the limit is {MAX_POINTS}")]
    TooManyPoints { claimed: u64 },
    #[error("{subject} is {claimed} bytes long; the limit is {limit}")]
    TooLarge { subject: &'static str, claimed: u64, limit: u64 },
    #[error("unexpected end of data: {required} bytes are required and {remaining} remain")]
    UnexpectedEnd { required: u64, remaining: u64 },
    #[error("no field named {missing}; the fields are: {found}")]
    MissingField { missing: &'static str, found: String },
    #[error("{}", crate::cloud::format_preview(.0))]
    UnknownLayout(Box<LayoutPreview>),
    #[error("{0}")]
    Invalid(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Creates an [`Error::Invalid`] from format arguments.
macro_rules! invalid {
    ($($text:tt)*) => { $crate::error::Error::Invalid(format!($($text)*)) };
}
pub(crate) use invalid;

/// An [`Error`] with the path of its file.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    pub path: PathBuf,
    pub cause: Error,
}

impl Error {
    pub fn in_file(self, path: &Path) -> FileError {
        FileError { path: path.to_owned(), cause: self }
    }
}
