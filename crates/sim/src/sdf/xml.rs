//! An XML tree that records each element's file and line for error messages.
//!
//! Gazebo's parser is lenient, and real files depend on that: undeclared namespace prefixes, `--` in comments
//! and blank lines before the declaration are all accepted here too.

use std::ops::Range;
use std::sync::Arc;

use glam::DVec3;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::error::{Result, SdfError};

pub const MAX_DEPTH: usize = 100;

/// An element's name is truncated to this length in error messages.
const MAX_ERROR_NAME_CHARS: usize = 200;

/// Far beyond any real stiffness or distance, and small enough that products stay finite.
const MAX_MAGNITUDE: f64 = 1e40;

#[derive(Clone, Debug)]
pub struct Element {
    pub tag: String,
    pub attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
    pub file: Arc<str>,
    pub line: usize,
    pub bytes: Range<usize>,
}

pub fn parse(text: &str, file: &str) -> Result<Element> {
    let file: Arc<str> = file.into();
    let line_starts: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset + 1).collect();
    let line_at = |offset: usize| 1 + line_starts.partition_point(|&start| start <= offset);
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<Element> = Vec::new();
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event();
        let make_xml_error = |offset: usize, cause: String| SdfError::Invalid {
            file: file.to_string(),
            line: line_at(offset),
            element: open.last().map_or("xml", |element| &element.tag).to_owned(),
            cause: format!("malformed XML: {cause}"),
        };
        let fragment = match event
            .map_err(|error| make_xml_error(reader.error_position() as usize, get_root_cause(&error)))?
        {
            Event::Start(_) if open.len() == MAX_DEPTH => {
                return Err(make_xml_error(start, format!("elements nest more than {MAX_DEPTH} deep")));
            }
            Event::Start(tag) => {
                let attributes =
                    parse_attributes(&tag).map_err(|error| make_xml_error(start, get_root_cause(&error)))?;
                open.push(Element {
                    tag: tag.name().0.to_owned(),
                    attributes,
                    text: String::new(),
                    children: Vec::new(),
                    file: file.clone(),
                    line: line_at(start),
                    bytes: start..start,
                });
                continue;
            }
            Event::End(_) => {
                let mut element = open.pop().expect("the reader refuses an end tag that has no start");
                element.bytes.end = reader.buffer_position() as usize;
                match open.last_mut() {
                    Some(parent) => parent.children.push(element),
                    None => return Ok(element),
                }
                continue;
            }
            Event::Eof => {
                return Err(match open.last() {
                    Some(element) => {
                        element.make_error("malformed XML: the file ends before this element is closed")
                    }
                    None => make_xml_error(start, "the file contains no element".into()),
                });
            }
            Event::Text(text) => text.to_string(),
            Event::CData(text) => text.to_string(),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", &*name);
                quick_xml::escape::unescape(&reference).map_or(reference.clone(), |text| text.into_owned())
            }
            _ => continue,
        };
        if let Some(element) = open.last_mut() {
            element.text.push_str(&fragment);
        }
    }
}

/// Returns the innermost error's message, because quick-xml's outer message has only the error kind.
fn get_root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), get_root_cause)
}

fn parse_attributes(tag: &BytesStart) -> quick_xml::Result<Vec<(String, String)>> {
    let read = |attribute: quick_xml::events::attributes::Attribute| {
        Ok((attribute.key.0.to_owned(), attribute.normalized_value(XmlVersion::Explicit1_0)?.into_owned()))
    };
    tag.attributes().map(|attribute| read(attribute?)).collect()
}

impl Element {
    pub fn make_error(&self, cause: impl Into<String>) -> SdfError {
        let element = match self.attribute("name") {
            Some(name) => format!("{} name=\"{name:.MAX_ERROR_NAME_CHARS$}\"", self.tag),
            None => self.tag.clone(),
        };
        SdfError::Invalid { file: self.file.to_string(), line: self.line, element, cause: cause.into() }
    }

    /// An empty attribute counts as absent.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        let (_, value) = self.attributes.iter().find(|(key, _)| key == name)?;
        Some(value.trim()).filter(|value| !value.is_empty())
    }

    pub fn set_attribute(&mut self, name: &str, value: &str) {
        self.attributes.retain(|(key, _)| key != name);
        self.attributes.push((name.to_owned(), value.to_owned()));
    }

    pub fn name(&self) -> &str {
        self.attribute("name").unwrap_or(&self.tag)
    }

    pub fn find_all<'a>(&'a self, tag: &'a str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.tag == tag)
    }

    /// The element at a path such as `friction/ode/mu`.
    pub fn find(&self, path: &str) -> Option<&Element> {
        path.split('/').try_fold(self, |parent, tag| parent.children.iter().find(|child| child.tag == tag))
    }

    /// As [`Self::find`], but an element with no text counts as absent.
    pub fn find_value(&self, path: &str) -> Option<&Element> {
        self.find(path).filter(|element| !element.trimmed_text().is_empty())
    }

    pub fn trimmed_text(&self) -> &str {
        self.text.trim()
    }

    /// Returns whether `test` holds for this element or any descendant.
    pub fn any(&self, test: &impl Fn(&Element) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.any(test))
    }

    pub fn count_elements(&self) -> usize {
        1 + self.children.iter().map(Element::count_elements).sum::<usize>()
    }

    /// Returns the total length of the tags, attributes and text of this element and its descendants.
    pub fn count_bytes(&self) -> usize {
        let attribute_bytes: usize = self.attributes.iter().map(|(key, value)| key.len() + value.len()).sum();
        self.tag.len()
            + attribute_bytes
            + self.text.len()
            + self.children.iter().map(Element::count_bytes).sum::<usize>()
    }

    pub fn parse_numbers<const N: usize>(&self) -> Result<[f64; N]> {
        let parse = |token: &str| match token.parse::<f64>() {
            Ok(number) if number.abs() <= MAX_MAGNITUDE => Ok(number),
            Ok(number) if number.is_finite() => {
                Err(self.make_error(format!("{token} exceeds the limit of {MAX_MAGNITUDE:e}")))
            }
            Ok(_) => Err(self.make_error(format!("{token} is not a finite number"))),
            Err(_) if token.contains(',') => Err(self.make_error(format!(
                "'{token}' has a comma; use a decimal point, and spaces between numbers"
            ))),
            Err(_) => Err(self.make_error(format!("'{token}' is not a number"))),
        };
        let numbers = self.text.split_whitespace().map(parse).collect::<Result<Vec<_>>>()?;
        let found = numbers.len();
        numbers.try_into().map_err(|_| self.make_error(format!("expected {N} number(s), found {found}")))
    }

    pub fn get_number(&self, path: &str, default: f64) -> Result<f64> {
        self.find_value(path).map_or(Ok(default), |element| Ok(element.parse_numbers::<1>()?[0]))
    }

    /// As [`Self::get_number`], for a parameter in which `Inf` means unlimited. That gives the largest accepted number.
    pub fn get_unbounded_number(&self, path: &str, default: f64) -> Result<f64> {
        match self.find_value(path).map(|element| element.trimmed_text().parse()) {
            Some(Ok(MAX_MAGNITUDE..)) => Ok(MAX_MAGNITUDE),
            _ => self.get_number(path, default),
        }
    }

    /// Reads a number and validates it with `is_valid`. `rule` follows "must be" in the error message.
    pub fn get_validated_number(
        &self,
        path: &str,
        default: f64,
        rule: &str,
        is_valid: impl Fn(f64) -> bool,
    ) -> Result<f64> {
        match (self.get_number(path, default)?, self.find_value(path)) {
            (number, Some(element)) if !is_valid(number) => {
                Err(element.make_error(format!("must be {rule}, not {number}")))
            }
            (number, _) => Ok(number),
        }
    }

    pub fn get_positive(&self, path: &str, default: f64) -> Result<f64> {
        self.get_validated_number(path, default, "above 0", |number| number > 0.0)
    }

    pub fn get_non_negative(&self, path: &str, default: f64) -> Result<f64> {
        self.get_validated_number(path, default, "0 or more", |number| number >= 0.0)
    }

    pub fn get_vector(&self, path: &str, default: DVec3) -> Result<DVec3> {
        self.find_value(path).map_or(Ok(default), |element| element.parse_numbers().map(DVec3::from_array))
    }

    pub fn get_bool(&self, path: &str, default: bool) -> Result<bool> {
        self.find_value(path).map_or(Ok(default), |element| element.parse_bool(element.trimmed_text()))
    }

    pub fn get_bool_attribute(&self, name: &str) -> Result<bool> {
        self.attribute(name).map_or(Ok(false), |text| self.parse_bool(text))
    }

    fn parse_bool(&self, text: &str) -> Result<bool> {
        match text.to_ascii_lowercase().as_str() {
            "1" | "true" => Ok(true),
            "0" | "false" => Ok(false),
            _ => Err(self.make_error(format!("'{text}' is neither true nor false"))),
        }
    }

    /// Reads a decimal or `0x`-prefixed hexadecimal mask.
    pub fn get_bitmask(&self, path: &str) -> Result<Option<u32>> {
        let parse = |element: &Element| {
            let text = element.trimmed_text().to_ascii_lowercase();
            let mask =
                text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u32::from_str_radix(hex, 16));
            mask.map_err(|_| {
                element.make_error(format!("'{text}' is not a 32-bit mask in decimal or 0x hexadecimal"))
            })
        };
        self.find_value(path).map(parse).transpose()
    }
}
