//! Selects the notice that explains missing or stale data. Only the selected lidar's own source is considered.

use lidarscope_core::health::HealthReason;
use lidarscope_core::info::{ConnectionState, SensorInfo, SourceInfo, SourceKind};

use crate::model::format::format_fixed;
use crate::model::sources::{find_source, list_source_warnings, prefix_source_id};

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    /// A CSS class: `wait`, `bad` or `gap`.
    pub severity: &'static str,
    pub title: &'static str,
    pub text: String,
}

pub fn create_notice(severity: &'static str, title: &'static str, text: impl Into<String>) -> Option<Notice> {
    Some(Notice { severity, title, text: text.into() })
}

/// Reports the connection of the source of `selected_lidar`. Without a lidar, reports the first source that has a
/// connection problem, or else that there is no lidar.
pub fn get_source_notice(sources: &[SourceInfo], selected_lidar: Option<&SensorInfo>) -> Option<Notice> {
    if sources.is_empty() {
        return create_notice("wait", "Connecting", "");
    }
    match selected_lidar {
        Some(lidar) => get_connection_notice(sources, find_source(sources, lidar)?),
        None => sources
            .iter()
            .find_map(|source| get_connection_notice(sources, source))
            .or_else(|| create_notice("wait", "No lidar", list_source_warnings(sources).join("\n"))),
    }
}

fn get_connection_notice(sources: &[SourceInfo], source: &SourceInfo) -> Option<Notice> {
    let problem = format!("{}: {}", source.name, source.problem.as_deref().unwrap_or("no response yet"));
    let problem = prefix_source_id(sources, source, &problem);
    match source.link {
        ConnectionState::Waiting if source.kind == SourceKind::Files => {
            create_notice("wait", "Opening", &source.name)
        }
        ConnectionState::Waiting => create_notice("wait", "Waiting for the simulator", problem),
        ConnectionState::Reconnecting => create_notice("bad", "Reconnecting to the simulator", problem),
        _ if source.problem.is_some() => create_notice("bad", "Source error", problem),
        ConnectionState::Connected | ConnectionState::Paused => None,
    }
}

/// Reports the state of `lidar` at the server's time `now_unix_ms`.
pub fn get_lidar_notice(lidar: &SensorInfo, now_unix_ms: f64) -> Option<Notice> {
    if !(lidar.enabled && lidar.running) {
        let title = if lidar.enabled { "Sensor stopped" } else { "Sensor disabled" };
        return create_notice("wait", title, "Its controls are in the Sensors tab.");
    } else if let Some(cause) = &lidar.cause {
        return create_notice("bad", "Sensor error", cause);
    }
    let Some(arrived_unix_ms) = lidar.arrived_unix_ms else {
        return create_notice("wait", "Waiting for the first sample", &lidar.id);
    };
    if lidar.health.reasons.contains(&HealthReason::Silent) {
        let text =
            format!("The last sample is {} s old.", format_fixed((now_unix_ms - arrived_unix_ms) / 1e3, 0));
        return create_notice("wait", "Stale data", text);
    }
    // A lidar with a narrow field of view often has empty slices, so only an empty revolution is reported.
    if lidar.header.valid && lidar.points == 0 && lidar.lidar.as_ref()?.coverage >= 1.0 {
        let text = "The samples are valid, but nothing is within the lidar's range and field of view.";
        return create_notice("wait", "No points", text);
    }
    None
}

#[cfg(test)]
mod tests {
    use lidarscope_core::health::Health;
    use lidarscope_core::info::LidarInfo;

    use super::*;
    use crate::model::test_data::{build_lidar, build_source};

    /// Builds a connected source `a`, a disconnected source `b` and an upload.
    fn build_sources() -> [SourceInfo; 3] {
        let disconnected = SourceInfo {
            link: ConnectionState::Reconnecting,
            problem: Some("connection refused".to_owned()),
            ..build_source("b", SourceKind::Live)
        };
        [build_source("a", SourceKind::Live), disconnected, build_source("upload", SourceKind::Files)]
    }

    fn get_title(lidar: &SensorInfo) -> Option<&'static str> {
        get_lidar_notice(lidar, 60e3).map(|notice| notice.title)
    }

    #[test]
    fn a_disconnected_source_is_reported_only_for_its_own_lidar() {
        let notices =
            ["a", "b", "upload"].map(|id| get_source_notice(&build_sources(), Some(&build_lidar(id))));
        let expected = create_notice("bad", "Reconnecting to the simulator", "b: host-b: connection refused");
        assert_eq!(notices, [None, expected, None]);
    }

    #[test]
    fn without_a_lidar_a_connection_problem_takes_precedence() {
        let sources = build_sources();
        let titles = [0, 1, 2].map(|count| get_source_notice(&sources[..count], None).unwrap().title);
        assert_eq!(titles, ["Connecting", "No lidar", "Reconnecting to the simulator"]);
    }

    #[test]
    fn a_silent_lidar_has_stale_data() {
        let lidar = SensorInfo { health: Health::from_reasons([HealthReason::Silent]), ..build_lidar("a") };
        assert_eq!(
            get_lidar_notice(&lidar, 7000.0),
            create_notice("wait", "Stale data", "The last sample is 7 s old.")
        );
        assert_eq!(get_lidar_notice(&build_lidar("a"), 7000.0), None);
    }

    #[test]
    fn a_stopped_or_unsampled_lidar_is_not_stale() {
        assert_eq!(get_title(&SensorInfo { running: false, ..build_lidar("a") }), Some("Sensor stopped"));
        assert_eq!(
            get_title(&SensorInfo { arrived_unix_ms: None, ..build_lidar("a") }),
            Some("Waiting for the first sample")
        );
    }

    #[test]
    fn an_empty_cloud_is_reported_only_for_a_full_revolution() {
        for (coverage, expected) in [(0.5, None), (1.0, Some("No points"))] {
            let info = LidarInfo {
                geometry: Default::default(),
                scan: Default::default(),
                coverage,
                points_received: 0,
                rays_expected: None,
            };
            assert_eq!(get_title(&SensorInfo { points: 0, lidar: Some(info), ..build_lidar("a") }), expected);
        }
    }
}
