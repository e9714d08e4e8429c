//! Summarises and ranks the health that the server reports for each sensor.

use std::cmp::Reverse;

use lidarscope_core::header::Header;
use lidarscope_core::health::HealthReason;
use lidarscope_core::info::{SensorInfo, SensorKind};

use crate::model::format::format_count;

/// The number of unhealthy lidars that are named over the scene.
const MAX_NAMED_LIDARS: usize = 3;

/// Among equally unhealthy sensors, those that have dropped the most come first. Healthy ones keep their order.
pub fn list_worst_first(sensors: &[SensorInfo]) -> Vec<&SensorInfo> {
    let mut ranked = Vec::from_iter(sensors);
    ranked.sort_by_key(|sensor| {
        let reason = sensor.health.reasons.first();
        (
            Reverse(sensor.health.level),
            sensor.kind != SensorKind::Lidar,
            reason.copied(),
            reason.map(|_| Reverse(sensor.dropped)),
        )
    });
    ranked
}

/// Returns a CSS class and the page header's text, or `None` without sensors.
pub fn summarise_health(sensors: &[SensorInfo]) -> Option<(&'static str, String)> {
    let count =
        |predicate: fn(&SensorInfo) -> bool| sensors.iter().filter(|sensor| predicate(sensor)).count() as u64;
    let lidars = format_count(count(|sensor| sensor.kind == SensorKind::Lidar), "lidar");
    let unhealthy_count = count(|sensor| !sensor.health.is_ok());
    match count(|sensor| sensor.kind == SensorKind::Lidar && !sensor.health.is_ok()) {
        _ if sensors.is_empty() => None,
        0 if unhealthy_count == 0 => Some(("good", format!("{lidars} healthy"))),
        0 => Some(("wait", format!("{} unhealthy", format_count(unhealthy_count, "motion sensor")))),
        count => Some(("bad", format!("{count} of {lidars} unhealthy"))),
    }
}

/// Returns a line for each of the worst lidars. A lost connection is left to the notice about the source.
pub fn describe_unhealthy_lidars(sensors: &[SensorInfo]) -> Vec<String> {
    let lidars = list_worst_first(sensors).into_iter().filter(|sensor| sensor.kind == SensorKind::Lidar);
    let mut lines = Vec::from_iter(lidars.filter_map(|lidar| {
        let reason = lidar.health.reasons.first().filter(|reason| **reason != HealthReason::Disconnected)?;
        Some(format!("{} {}", lidar.id, reason.describe()))
    }));
    if lines.len() > MAX_NAMED_LIDARS {
        let further_count = lines.drain(MAX_NAMED_LIDARS..).count();
        lines.push(format!("and {further_count} more"));
    }
    lines
}

/// Returns the state that makes the status of the sensor's last sample outdated, if there is one.
pub fn find_inactive_state(sensor: &SensorInfo) -> Option<&'static str> {
    match sensor.health.reasons.first() {
        _ if !sensor.enabled => Some("disabled"),
        _ if !sensor.running => Some("stopped"),
        Some(reason @ (HealthReason::Disconnected | HealthReason::Silent)) => Some(reason.name()),
        _ => None,
    }
}

/// Returns what to show as the status of `sensor`, whose last sample has `header`. `is_current` is false while the
/// server is not responding.
pub fn describe_status(sensor: &SensorInfo, header: &Header, is_current: bool) -> &'static str {
    match find_inactive_state(sensor) {
        _ if !is_current => "unknown",
        Some(state) => state,
        None if header.sequence == 0 => "no sample",
        None => header.status.name(),
    }
}

/// Returns a CSS class and the text of the loss indicator. A loss at the source outranks the page's own.
pub fn summarise_losses(dropped: u64, gap_count: u64) -> (&'static str, String) {
    let (drops, gaps) =
        (format!("{} dropped", format_count(dropped, "sample")), format_count(gap_count, "sequence gap"));
    match (dropped, gap_count) {
        (0, 0) => ("good", "No drops, no sequence gaps".to_owned()),
        (0, _) => ("gap", gaps),
        (_, 0) => ("lost", drops),
        _ => ("lost", format!("{drops} · {gaps}")),
    }
}

#[cfg(test)]
mod tests {
    use lidarscope_core::health::Health;

    use super::*;
    use crate::model::test_data::build_lidar;

    fn build_lidars(reasons: &[Option<HealthReason>]) -> Vec<SensorInfo> {
        let build = |(index, reason): (usize, &Option<HealthReason>)| SensorInfo {
            health: Health::from_reasons(*reason),
            ..build_lidar(&index.to_string())
        };
        reasons.iter().enumerate().map(build).collect()
    }

    #[test]
    fn errors_precede_warnings_and_only_unhealthy_lidars_are_named() {
        let lidars =
            build_lidars(&[None, Some(HealthReason::Dropping), None, Some(HealthReason::EmptyCloud)]);
        assert_eq!(summarise_health(&lidars), Some(("bad", "2 of 4 lidars unhealthy".to_owned())));
        assert_eq!(
            describe_unhealthy_lidars(&lidars),
            ["3.Lidar1 has no points", "1.Lidar1 is dropping samples"]
        );
        assert_eq!(summarise_health(&lidars[..1]), Some(("good", "1 lidar healthy".to_owned())));
    }

    #[test]
    fn a_long_list_of_unhealthy_lidars_is_cut() {
        let lines = describe_unhealthy_lidars(&build_lidars(&[Some(HealthReason::Silent); 500]));
        assert_eq!((lines.len(), lines[3].as_str()), (4, "and 497 more"));
    }

    #[test]
    fn the_loss_indicator_is_green_only_without_any_loss() {
        assert_eq!(summarise_losses(41, 0), ("lost", "41 samples dropped".to_owned()));
        assert_eq!(summarise_losses(1, 2), ("lost", "1 sample dropped · 2 sequence gaps".to_owned()));
        assert_eq!([summarise_losses(0, 1).0, summarise_losses(0, 0).0], ["gap", "good"]);
    }
}
