//! The result of `lidarscope info`, in both output formats.

use serde_json::Value;

pub struct FileDescription {
    pub kind: &'static str,
    /// The JSON output: an object, to which `kind` and `warnings` are added.
    pub fields: Value,
    /// The text output.
    pub lines: Vec<String>,
    pub warnings: Vec<String>,
}
