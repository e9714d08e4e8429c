//! Expands `<include>` elements from local files and built-in models.

use std::collections::HashMap;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use super::builtin_models::find_builtin_model;
use super::error::Result;
use super::file::parse_file;
use super::search_path::{SearchPath, resolve_model_file};
use super::warnings::Warnings;
use super::xml::{self, Element};

/// Bounds the memory used by includes that expand exponentially.
const MAX_INCLUDED_ELEMENTS: usize = 2_000_000;
/// Bounds the tags, attributes and text of those elements, each of which may be long.
const MAX_INCLUDED_BYTES: usize = 128 << 20;

pub struct IncludeExpander<'a> {
    search: &'a SearchPath,
    warnings: &'a mut Warnings,
    parsed: HashMap<PathBuf, Element>,
    /// The files being expanded, outermost first.
    chain: Vec<PathBuf>,
    element_count: usize,
    byte_count: usize,
    depth: usize,
}

impl<'a> IncludeExpander<'a> {
    pub fn new(search: &'a SearchPath, warnings: &'a mut Warnings) -> Self {
        Self {
            search,
            warnings,
            parsed: HashMap::new(),
            chain: Vec::new(),
            element_count: 0,
            byte_count: 0,
            depth: 0,
        }
    }

    /// Replaces each `<include>` in a world or a model with the referenced element.
    pub fn expand(&mut self, parent: &mut Element) -> Result<()> {
        self.depth += 1;
        if self.depth > xml::MAX_DEPTH {
            return Err(parent.make_error(format!("models nest more than {} deep", xml::MAX_DEPTH)));
        }
        for child in &mut parent.children {
            match child.tag.as_str() {
                "model" => self.expand(child)?,
                "include" => {
                    if let Some(included) = self.load_included(child)? {
                        *child = included;
                    }
                }
                _ => {}
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn load_included(&mut self, include: &Element) -> Result<Option<Element>> {
        let uri = include.find_value("uri").ok_or_else(|| include.make_error("has no <uri>"))?;
        let Some(key) = self.parse_cached(uri)? else {
            let remote = uri.trimmed_text().starts_with("http");
            let cause = if remote {
                "remote includes skipped, because downloading is not supported"
            } else {
                "includes not found"
            };
            self.warnings.add(cause, uri.trimmed_text());
            return Ok(None);
        };
        if self.chain.contains(&key) {
            let files: Vec<_> =
                self.chain.iter().chain([&key]).map(|file| file.display().to_string()).collect();
            return Err(include.make_error(format!("include cycle: {}", files.join(" -> "))));
        }
        let root = &self.parsed[&key];
        self.element_count += root.count_elements();
        self.byte_count += root.count_bytes();
        if self.element_count > MAX_INCLUDED_ELEMENTS {
            return Err(include.make_error(format!(
                "includes add up to more than the limit of {MAX_INCLUDED_ELEMENTS} elements"
            )));
        } else if self.byte_count > MAX_INCLUDED_BYTES {
            return Err(include.make_error(format!(
                "includes add up to more than the limit of {} MB",
                MAX_INCLUDED_BYTES >> 20
            )));
        }
        let found = ["model", "light", "actor"].iter().find_map(|tag| root.find(tag));
        let mut model = found.ok_or_else(|| root.make_error("is included, but contains no model"))?.clone();
        self.chain.push(key);
        self.expand(&mut model)?;
        self.chain.pop();
        apply_overrides(include, &mut model)?;
        Ok(Some(model))
    }

    /// Parses the file that `uri` refers to, unless it is cached, and returns its key in `parsed`.
    fn parse_cached(&mut self, uri: &Element) -> Result<Option<PathBuf>> {
        let on_disk = self.search.find(uri).map(|path| resolve_model_file(&path)).transpose()?;
        if let Some(file) = on_disk.filter(|file| file.exists()) {
            let key = file.canonicalize().unwrap_or_else(|_| file.clone());
            if !self.parsed.contains_key(&key) {
                self.parsed.insert(key.clone(), parse_file(&file)?);
            }
            return Ok(Some(key));
        }
        // Newer worlds refer to the two standard models by their Gazebo Fuel URL.
        let name = uri.trimmed_text().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let name = percent_decode_str(name).decode_utf8_lossy().to_lowercase().replace(' ', "_");
        let Some(text) = find_builtin_model(&name) else { return Ok(None) };
        let key = PathBuf::from(&name);
        if !self.parsed.contains_key(&key) {
            self.parsed.insert(key.clone(), xml::parse(text, &name)?);
        }
        Ok(Some(key))
    }
}

fn apply_overrides(include: &Element, model: &mut Element) -> Result<()> {
    for child in &include.children {
        match child.tag.as_str() {
            "name" if !child.trimmed_text().is_empty() => model.set_attribute("name", child.trimmed_text()),
            "placement_frame" => model.set_attribute("placement_frame", child.trimmed_text()),
            // Only the first element with a tag is read, so prepending overrides the model's value.
            "pose" | "static" => model.children.insert(0, child.clone()),
            "plugin" => model.children.push(child.clone()),
            _ => {}
        }
    }
    if include.get_bool_attribute("merge")? {
        model.set_attribute("merge", "true");
    }
    Ok(())
}
