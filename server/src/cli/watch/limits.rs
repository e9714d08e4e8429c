//! The limits that make `watch` fail.

use anyhow::anyhow;
use lidarscope_core::header::Status;
use lidarscope_core::health::HealthReason;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Limits (with any of these, or --for, an outage, an error sample or a silent lidar fails too)", about = None, long_about = None)]
pub struct Limits {
    /// Fail when a sensor drops more samples than this
    #[arg(long, value_name = "COUNT")]
    pub max_dropped: Option<u64>,
    /// Fail when a lidar gives fewer samples than this in a simulated second
    #[arg(long, value_name = "HZ", value_parser = parse_rate)]
    pub min_rate: Option<f64>,
    /// Fail when a lidar's revolution has fewer points than this
    #[arg(long, value_name = "COUNT")]
    pub min_points: Option<u64>,
    /// Fail on a sample with this status, or on a sensor that is unhealthy for this reason
    #[arg(long, value_name = "STATUS|REASON", value_delimiter = ',', value_parser = parse_condition)]
    pub fail_on: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    Status(Status),
    Reason(HealthReason),
}

impl Limits {
    pub fn is_any_set(&self) -> bool {
        self.max_dropped.is_some()
            || self.min_rate.is_some()
            || self.min_points.is_some()
            || !self.fail_on.is_empty()
    }
}

fn parse_rate(text: &str) -> anyhow::Result<f64> {
    Some(text.parse()?)
        .filter(|rate_hz: &f64| rate_hz.is_finite() && *rate_hz > 0.0)
        .ok_or_else(|| anyhow!("it must be above 0"))
}

fn parse_condition(text: &str) -> anyhow::Result<Condition> {
    let statuses = Status::ALL.into_iter().filter(|status| *status != Status::Valid);
    let conditions = statuses
        .map(|status| (status.name(), Condition::Status(status)))
        .chain(HealthReason::ALL.map(|reason| (reason.name(), Condition::Reason(reason))));
    let found = conditions.clone().find(|(name, _)| *name == text.trim()).map(|(_, condition)| condition);
    found.ok_or_else(|| {
        anyhow!("it must be one of {}", Vec::from_iter(conditions.map(|(name, _)| name)).join(", "))
    })
}
