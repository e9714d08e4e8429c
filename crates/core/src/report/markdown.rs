//! Formats a report for a ticket.

use std::fmt::{self, Display, Formatter};

use super::{Incident, Report, SensorReport, format_minutes};
use crate::dropped::DroppedByCause;

/// Writes Markdown.
impl Display for Report {
    fn fmt(&self, output: &mut Formatter) -> fmt::Result {
        let dropped = self.sensors.iter().fold(0_u64, |sum, sensor| sum.saturating_add(sensor.dropped));
        let incident_count: u64 =
            self.sensors.iter().map(|sensor| sensor.incidents.len() as u64 + sensor.omitted_incidents).sum();
        writeln!(output, "# Loss report\n")?;
        let duration = format_minutes(self.duration_seconds);
        writeln!(output, "Duration: {duration}. Dropped samples: {dropped}. Incidents: {incident_count}.")?;
        if !self.complete {
            writeln!(output, "\nThe file is still being read, so this covers only its start.")?;
        }
        writeln!(
            output,
            "\n| Sensor | Samples | Dropped | At the source | In transport | Rate, Hz | Interval p50, ms | p99 | Max |"
        )?;
        writeln!(output, "| --- |{}", " ---: |".repeat(8))?;
        self.sensors.iter().try_for_each(|sensor| write_summary_row(output, sensor))?;
        let affected = self.sensors.iter().filter(|sensor| !sensor.incidents.is_empty());
        affected.into_iter().try_for_each(|sensor| write_incidents(output, sensor))
    }
}

fn write_summary_row(output: &mut Formatter, sensor: &SensorReport) -> fmt::Result {
    let SensorReport { id, samples, dropped, dropped_by_cause, rate_hz, interval_ms, .. } = sensor;
    let DroppedByCause { source, transport, .. } = dropped_by_cause;
    let rate = rate_hz.map_or("unknown".to_owned(), |rate_hz| format!("{rate_hz:.2}"));
    let intervals =
        interval_ms.map_or(["unknown"; 3].join(" | "), |ms| format!("{} | {} | {}", ms.p50, ms.p99, ms.max));
    writeln!(
        output,
        "| {} | {samples} | {dropped} | {source} | {transport} | {rate} | {intervals} |",
        escape_text(id)
    )
}

fn write_incidents(output: &mut Formatter, sensor: &SensorReport) -> fmt::Result {
    writeln!(output, "\n## {}\n", escape_text(&sensor.id))?;
    writeln!(output, "| Start | Duration, s | Dropped | Invalid | Empty | Likely cause |")?;
    writeln!(output, "|{} --- |", " ---: |".repeat(5))?;
    for Incident { start_seconds, duration_seconds, dropped, invalid, empty, cause, .. } in &sensor.incidents
    {
        let (start, cause) = (format_minutes(*start_seconds), escape_text(cause));
        writeln!(
            output,
            "| {start:0>7} | {duration_seconds:.1} | {dropped} | {invalid} | {empty} | {cause} |"
        )?;
    }
    match sensor.omitted_incidents {
        0 => Ok(()),
        count => writeln!(output, "\n{count} further incidents before the last one are not listed."),
    }
}

/// Keeps `text` from becoming markup or a mention, and from ending its table cell.
fn escape_text(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if "\\`*_[]<>|~&#@!$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}
