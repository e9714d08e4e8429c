//! Decodes and parses the bytes of a settings file.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::error::{MAX_SETTINGS_BYTES, MAX_SETTINGS_DEPTH, SettingsError};

/// Parses UTF-8, or UTF-16 with a byte-order mark, as JSON with the extensions found in tutorials: comments,
/// trailing commas, `NaN`, `True` and `False`. Adds a warning if AirSim's strict parser would reject the text.
pub fn parse(bytes: &[u8], warnings: &mut Vec<String>) -> Result<Value, SettingsError> {
    if bytes.len() > MAX_SETTINGS_BYTES {
        return Err(SettingsError::TooLarge(bytes.len()));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let document: Value = jsonc_parser::parse_to_serde_value(&to_jsonc(&text)?, &Default::default())
        .map_err(|error| SettingsError::Syntax(error.to_string()))?;
    match IgnoredAny::deserialize(&mut serde_json::Deserializer::from_str(&text)) {
        Ok(_) => {}
        // The lenient parser returns null for a text that contains no value.
        Err(error) if document.is_null() => return Err(SettingsError::Syntax(error.to_string())),
        Err(error) => warnings.push(format!(
            "AirSim rejects this file, because it requires strict JSON, without comments, trailing commas or NaN: \
             {error}"
        )),
    }
    Ok(document)
}

/// Translates the tokens that JSONC lacks, checks the nesting depth, and discards the text after the root
/// value, as AirSim does. Strings and line numbers are preserved.
fn to_jsonc(text: &str) -> Result<String, SettingsError> {
    let (mut jsonc, mut rest, mut depth) = (String::with_capacity(text.len()), text, 0);
    while let Some(token) = next_token(&mut rest) {
        jsonc.push_str(match token {
            // AirSim's documentation uses NaN for a value that keeps its default.
            "NaN" => "null",
            "True" => "true",
            "False" => "false",
            _ if token.starts_with('#') => "",
            _ => token,
        });
        match token {
            "{" | "[" if depth == MAX_SETTINGS_DEPTH => return Err(SettingsError::TooDeep),
            "{" | "[" => depth += 1,
            "}" | "]" if depth <= 1 => break,
            "}" | "]" => depth -= 1,
            _ => {}
        }
    }
    Ok(jsonc)
}

/// Removes a string, a comment, a word or a single character from the start of `rest`.
fn next_token<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let len = match *rest.as_bytes() {
        [quote @ (b'"' | b'\''), ..] => {
            let mut is_escaped = false;
            let closing_index = rest.bytes().skip(1).position(|byte| {
                let is_closing = byte == quote && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                is_closing
            });
            closing_index.map(|index| index + 2)
        }
        [b'#', ..] | [b'/', b'/', ..] => rest.find('\n'),
        [b'/', b'*', ..] => rest[2..].find("*/").map(|index| index + 4),
        [first, ..] if first.is_ascii_alphanumeric() => rest.find(|c: char| !c.is_ascii_alphanumeric()),
        _ => Some(rest.chars().next()?.len_utf8()),
    };
    let token;
    (token, *rest) = rest.split_at(len.unwrap_or(rest.len()));
    Some(token)
}
