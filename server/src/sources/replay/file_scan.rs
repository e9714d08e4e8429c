//! The report of a whole file, which the replay thread builds while it is idle.

use std::collections::BTreeMap;

use lidarscope_core::api::files::{PlaybackIncident, PlaybackIncidents};
use lidarscope_core::report::{Incident, Report, ReportBuilder};

/// More marks than this cannot be told apart on a seek bar. Those with the most lost samples are kept.
const MAX_MARKS: usize = 1000;

#[derive(Clone, Default)]
pub struct FileScan {
    pub builder: ReportBuilder,
    pub is_complete: bool,
    /// The hub's id of each lidar, by its id in the file.
    pub lidar_ids: BTreeMap<String, String>,
}

impl FileScan {
    pub fn build_report(&self) -> Report {
        Report { complete: self.is_complete, ..self.builder.build() }
    }

    /// Returns the incidents of all lidars in order of time, and the intervals of the lidar `sensor_id`.
    pub fn list_incidents(&self, sensor_id: &str) -> PlaybackIncidents {
        let (report, start_s) = (self.builder.build(), self.builder.get_start_ms().unwrap_or_default() / 1e3);
        let lidars =
            report.sensors.iter().filter_map(|sensor| Some((self.lidar_ids.get(&sensor.id)?, sensor)));
        let mut incidents = Vec::from_iter(
            lidars.flat_map(|(id, lidar)| lidar.incidents.iter().map(move |incident| (id, incident))),
        );
        incidents.sort_by_key(|(_, incident)| {
            std::cmp::Reverse(incident.dropped.saturating_add(incident.invalid + incident.empty))
        });
        incidents.truncate(MAX_MARKS);
        incidents.sort_by(|(_, a), (_, b)| a.start_seconds.total_cmp(&b.start_seconds));
        let to_mark = |(id, incident): (&String, &Incident)| PlaybackIncident {
            position_seconds: (start_s + incident.start_seconds).max(0.0),
            duration_seconds: incident.duration_seconds,
            description: format!(
                "{id}: {} dropped in {:.1} s. {}",
                incident.dropped, incident.duration_seconds, incident.cause
            ),
        };
        let recorded_id =
            self.lidar_ids.iter().find(|(_, id)| *id == sensor_id).map(|(recorded_id, _)| recorded_id);
        PlaybackIncidents {
            incidents: incidents.into_iter().map(to_mark).collect(),
            intervals_start_seconds: start_s,
            intervals: recorded_id
                .and_then(|id| self.builder.get_interval_series(id))
                .cloned()
                .unwrap_or_default(),
        }
    }
}
