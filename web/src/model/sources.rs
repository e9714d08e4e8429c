//! Interprets the list of sources in the state message.

use lidarscope_core::info::{SensorInfo, SourceInfo, SourceKind};

/// Returns the sources of the command line. That excludes an uploaded file, which the server lists after them.
pub fn exclude_upload(sources: &[SourceInfo]) -> &[SourceInfo] {
    match sources {
        [configured @ .., last] if !configured.is_empty() && last.kind == SourceKind::Files => configured,
        _ => sources,
    }
}

pub fn find_source<'a>(sources: &'a [SourceInfo], sensor: &SensorInfo) -> Option<&'a SourceInfo> {
    sources.iter().find(|source| source.id == sensor.source)
}

/// Prefixes `text` with the id of `source` if the command line has several sources.
pub fn prefix_source_id(sources: &[SourceInfo], source: &SourceInfo, text: &str) -> String {
    if exclude_upload(sources).len() > 1 { format!("{}: {text}", source.id) } else { text.to_owned() }
}

/// Returns the warnings of every source but an uploaded file, whose warnings are in the Files tab.
pub fn list_source_warnings(sources: &[SourceInfo]) -> Vec<String> {
    let mut warnings = Vec::new();
    for source in exclude_upload(sources) {
        warnings.extend(source.warnings.iter().map(|warning| prefix_source_id(sources, source, warning)));
    }
    warnings
}

/// Returns the page header's label for `source`.
pub fn format_source_label(sources: &[SourceInfo], source: &SourceInfo) -> String {
    let label = match source.kind {
        SourceKind::Simulated => format!("Simulated · {}", source.name),
        SourceKind::Live => format!("AirSim · {}", source.name),
        SourceKind::Files => source.name.clone(),
    };
    prefix_source_id(sources, source, &label)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::test_data::build_source;

    fn build_sources(entries: &[(&str, SourceKind)]) -> Vec<SourceInfo> {
        let build = |&(id, kind): &(&str, _)| SourceInfo {
            warnings: vec![format!("warning {id}")],
            ..build_source(id, kind)
        };
        entries.iter().map(build).collect()
    }

    fn list_labels(sources: &[SourceInfo]) -> Vec<String> {
        exclude_upload(sources).iter().map(|source| format_source_label(sources, source)).collect()
    }

    #[test]
    fn one_source_has_no_prefix_with_or_without_an_upload() {
        let sources = build_sources(&[("a", SourceKind::Live), ("upload", SourceKind::Files)]);
        for sources in [&sources[..1], &sources] {
            assert_eq!(list_labels(sources), ["AirSim · host-a"]);
            assert_eq!(list_source_warnings(sources), ["warning a"]);
        }
    }

    #[test]
    fn a_file_that_is_the_only_source_is_not_an_upload() {
        let sources = build_sources(&[("a", SourceKind::Files)]);
        assert_eq!(list_labels(&sources), ["host-a"]);
        assert_eq!(list_source_warnings(&sources), ["warning a"]);
    }

    #[test]
    fn several_sources_are_prefixed_by_their_ids() {
        let sources =
            build_sources(&[("a", SourceKind::Live), ("b", SourceKind::Live), ("upload", SourceKind::Files)]);
        assert_eq!(list_labels(&sources), ["a: AirSim · host-a", "b: AirSim · host-b"]);
        assert_eq!(list_source_warnings(&sources), ["a: warning a", "b: warning b"]);
    }
}
