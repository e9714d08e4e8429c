//! The error of decoding a message or a packed cloud.

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("malformed message: {0}")]
    Message(#[from] postcard::Error),
    #[error("malformed points: {0}")]
    Points(&'static str),
}
