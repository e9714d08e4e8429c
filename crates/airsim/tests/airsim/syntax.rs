//! The lenient syntax of settings files.

use std::assert_matches;

use lidarscope_airsim::settings::{MAX_SETTINGS_DEPTH, Settings, SettingsError, SettingsOverrides};
use serde_json::json;

fn parse_text(text: &str) -> Result<Settings, SettingsError> {
    Settings::parse(text.as_bytes(), SettingsOverrides::default())
}

#[test]
fn nan_and_python_booleans_parse_after_any_white_space() {
    for space in ["", " ", "  ", "\t", "\r\n  ", " /* c */ ", " # c\n"] {
        let text = format!(r#"{{"X":{space}NaN, "A":{space}True, "B": [{space}False,{space}NaN{space}]}}"#);
        let settings = parse_text(&text).unwrap();
        assert_eq!(settings.document, json!({ "X": null, "A": true, "B": [false, null] }), "{text}");
        assert!(settings.warnings[0].contains("requires strict JSON"), "{text}");
    }
}

#[test]
fn strings_are_never_altered() {
    for string in ["a: NaN", ":True", "False", "#1 // x /* y", "}", "\": NaN", "\\", "雷#达"] {
        let quoted = json!(string);
        let text = format!("{{{quoted}: {quoted}, # it's \"open\n\"X\": NaN,}}");
        assert_eq!(parse_text(&text).unwrap().document, json!({ string: string, "X": null }), "{text}");
    }
    assert_eq!(parse_text(r##"{"A": '"#: NaN'}"##).unwrap().document, json!({ "A": "\"#: NaN" }));
}

#[test]
fn text_after_the_root_object_is_ignored_in_a_lenient_file() {
    assert_eq!(parse_text("// {\n{\"A\": 1, /* } */}} \"open").unwrap().document, json!({ "A": 1 }));
}

#[test]
fn incomplete_text_and_unknown_words_are_syntax_errors() {
    for text in ["", "# only", "}", "{\"A\": \"open", "{\"A\": 1 /* open", "{\"A\": NaNa}", "{\"A\": \"\\"] {
        assert_matches!(parse_text(text), Err(SettingsError::Syntax(_)), "{text}");
    }
}

#[test]
fn the_nesting_error_names_its_limit() {
    let nest = |depth| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
    assert!(parse_text(&nest(MAX_SETTINGS_DEPTH)).is_ok());
    for depth in [MAX_SETTINGS_DEPTH + 1, 100_000] {
        let error = parse_text(&nest(depth)).unwrap_err().to_string();
        assert_eq!(error, "the settings nest deeper than the limit of 128 levels");
    }
}
