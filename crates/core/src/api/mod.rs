//! Request and response bodies of the HTTP API, declared once for the server and the page.
//!
//! Field names are JSON keys and doc comments are OpenAPI descriptions, so both are public.

pub mod files;
pub mod sensors;
pub mod simulator;

use serde::{Deserialize, Serialize};

/// A JSON merge patch (RFC 7396): a missing key keeps its value, and `null` restores its default.
pub type MergePatch = serde_json::Map<String, serde_json::Value>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct ErrorBody {
    pub error: String,
    /// Present if an uploaded cloud was refused because its layout is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layout: Option<Box<files::LayoutPreview>>,
}
