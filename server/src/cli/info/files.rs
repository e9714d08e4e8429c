//! Describes a cloud file or a recording.

use std::path::Path;

use lidarscope_core::report::Report;
use lidarscope_formats::cloud::{self, CloudFile, Layout};
use lidarscope_formats::recording::{self, Recording, Topic};
use serde_json::json;

use super::description::FileDescription;
use crate::cli::progress::{open_with_progress, show_progress};
use crate::cli::report::scan_file;

pub fn describe_file(path: &Path, layout: &Layout) -> anyhow::Result<FileDescription> {
    if !recording::is_recording(path) {
        anyhow::ensure!(!path.is_dir(), "{}: this is a directory; name a file in it", path.display());
        return Ok(describe_cloud(cloud::read(path, layout)?));
    }
    let mut description = describe_recording(Recording::open(path, &mut show_progress("Reading"))?);
    // A recording without a lidar cannot be replayed, and its drops stay unknown.
    if let Ok(player) = open_with_progress(&[path.to_owned()], &Default::default()) {
        add_dropped_counts(&mut description, &scan_file(player));
    }
    Ok(description)
}

fn add_dropped_counts(description: &mut FileDescription, report: &Report) {
    description.fields["dropped"] =
        report.sensors.iter().map(|sensor| (sensor.id.clone(), sensor.dropped)).collect();
    let lossy_sensors = report.sensors.iter().filter(|sensor| sensor.dropped > 0);
    let counts = Vec::from_iter(lossy_sensors.map(|sensor| format!("{} of {}", sensor.dropped, sensor.id)));
    description.lines.push(match &counts[..] {
        [] => "no sample was dropped".to_owned(),
        _ => format!("dropped samples: {}; `lidarscope report` says when and why", counts.join(", ")),
    });
}

fn describe_cloud(file: CloudFile) -> FileDescription {
    let (points, misses) = (file.cloud.len(), file.cloud.misses);
    let (centroid_m, bounds_m) = (file.compute_centroid_m(), file.compute_bounds_m());
    let mut lines = vec![
        format!("cloud of {points} points, and {misses} misses (at the origin, or not finite)"),
        format!("fields: {}", file.fields.join(", ")),
    ];
    lines.extend(centroid_m.map(|centroid_m| format!("centroid: {centroid_m:.3}")));
    lines.extend(bounds_m.map(|[min, max]| format!("bounds: {min:.3} to {max:.3}")));
    let fields = json!({
        "points": points,
        "misses": misses,
        "centroid": centroid_m,
        "bounds": bounds_m.map(|[min, max]| json!({ "min": min, "max": max })),
        "fields": file.fields,
    });
    FileDescription { kind: "cloud", fields, lines, warnings: file.warnings }
}

fn describe_recording(recording: Recording) -> FileDescription {
    let seconds = lidarscope_core::seconds_from_nanos(recording.duration_nanos());
    let Recording { topics, warnings, .. } = recording;
    let messages: u64 = topics.iter().map(|topic| topic.message_count).sum();
    let width = topics.iter().map(|topic| topic.name.chars().count().min(60)).max().unwrap_or(0);
    let format_line =
        |topic: &Topic| format!("{:width$}  {:>8}  {}", topic.name, topic.message_count, topic.type_name);
    let summary = format!("recording of {messages} messages over {seconds:.1} s");
    let to_json = |topic: &Topic| json!({ "topic": topic.name, "type": topic.type_name, "messages": topic.message_count });
    FileDescription {
        kind: "recording",
        fields: json!({ "messages": messages, "seconds": seconds, "topics": Vec::from_iter(topics.iter().map(to_json)) }),
        lines: std::iter::once(summary).chain(topics.iter().map(format_line)).collect(),
        warnings,
    }
}
