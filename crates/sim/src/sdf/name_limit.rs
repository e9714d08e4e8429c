//! Bounds the memory of scoped names. Each one repeats the names of its enclosing models, so a long name with many
//! descendants expands to far more than the size of its file.

use super::error::Result;
use super::xml::Element;

const MAX_SCOPED_NAME_BYTES: usize = 64 << 20;

/// Checks the total length of the scoped names in `world`, whose includes have been expanded.
pub fn check_scoped_names(world: &Element) -> Result<()> {
    add_scoped_names(world, 0, &mut 0)
}

fn add_scoped_names(parent: &Element, prefix_bytes: usize, total_bytes: &mut usize) -> Result<()> {
    for child in &parent.children {
        let name_bytes = prefix_bytes + child.name().len();
        *total_bytes += name_bytes;
        if *total_bytes > MAX_SCOPED_NAME_BYTES {
            let limit_mb = MAX_SCOPED_NAME_BYTES >> 20;
            return Err(child.make_error(format!(
                "scoped names add up to more than the limit of {limit_mb} MB; this one has {name_bytes} bytes"
            )));
        }
        if matches!(child.tag.as_str(), "model" | "link") {
            add_scoped_names(child, name_bytes + "::".len(), total_bytes)?;
        }
    }
    Ok(())
}
