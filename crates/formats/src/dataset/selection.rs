//! Reads the samples of one lidar and of its vehicle, within a range of time.

use std::collections::BTreeMap;

use lidarscope_core::description::SensorDescription;
use lidarscope_core::frames::Transform;
use lidarscope_core::info::SensorKind;
use lidarscope_core::sample::Sample;
use lidarscope_core::seconds_from_nanos;

use crate::error::{Error, Result, invalid};
use crate::replay::{Player, ReplayItem, UnbinnedFrame};

pub struct Selection {
    /// Required if the input has several lidars.
    pub sensor_id: Option<String>,
    /// Inclusive limits on the player's clock.
    pub start_nanos: u64,
    pub end_nanos: u64,
}

pub struct Input<'a> {
    pub player: Player,
    pub selection: Selection,
    /// Receives the completed fraction.
    pub on_progress: &'a mut dyn FnMut(f64),
    pub on_warning: &'a mut dyn FnMut(&str),
}

type Descriptions = BTreeMap<String, SensorDescription>;

fn list_lidars(sensors: &Descriptions) -> impl Iterator<Item = &SensorDescription> {
    sensors.values().filter(|sensor| sensor.kind == SensorKind::Lidar)
}

impl Input<'_> {
    /// Passes `visit` the samples of the lidar, and those of its vehicle's odometry and IMU, except duplicates.
    pub(super) fn visit_samples(
        &mut self,
        mut visit: impl FnMut(&SensorDescription, &Sample<UnbinnedFrame>) -> Result<()>,
    ) -> Result<()> {
        let (start_nanos, duration_nanos) = (self.selection.start_nanos, self.player.duration_nanos());
        let end_nanos = self.selection.end_nanos.min(duration_nanos);
        if start_nanos > duration_nanos {
            let [start_s, duration_s] = [start_nanos, duration_nanos].map(seconds_from_nanos);
            return Err(invalid!("--start is {start_s} s, but the input ends at {duration_s:.3} s"));
        }
        self.player.warnings.iter().for_each(|warning| (self.on_warning)(warning));
        // A seek also returns the samples before its target.
        let mut items = start_nanos.checked_sub(1).map_or_default(|nanos| self.player.seek(nanos));
        items.retain(|item| matches!(item, ReplayItem::Sensor(_)));
        let (mut sensors, mut has_frame, mut has_pose) = (Descriptions::new(), false, false);
        while let Some(nanos) = self.player.next_time_nanos().filter(|nanos| *nanos <= end_nanos) {
            (self.on_progress)(
                nanos.saturating_sub(start_nanos) as f64 / (end_nanos - start_nanos).max(1) as f64,
            );
            items.extend(self.player.read_next());
            for item in items.drain(..) {
                match item {
                    ReplayItem::Sensor(sensor) => drop(sensors.insert(sensor.id.clone(), *sensor)),
                    ReplayItem::Warning(warning) => (self.on_warning)(&warning),
                    ReplayItem::Sample(sample) if !sample.is_duplicate => {
                        let Some(sensor) = self.find_selected_sensor(&sensors, &sample.header.sensor_id)
                        else {
                            continue;
                        };
                        if let Some(frame) = sample.lidar() {
                            has_frame = true;
                            has_pose |= frame.revolution.newest.world_from_sensor != Transform::IDENTITY;
                        }
                        visit(sensor, &sample)?;
                    }
                    _ => {}
                }
            }
            if self.selection.sensor_id.is_none() && list_lidars(&sensors).count() > 1 {
                return Err(self.explain_selection_error(sensors));
            }
        }
        if !has_frame {
            return Err(self.explain_selection_error(sensors));
        } else if !has_pose {
            (self.on_warning)(
                "the input does not give the lidar's poses, or it never left the origin: every pose is the identity",
            );
        }
        Ok(())
    }

    /// Returns the description of `id` if that is the selected lidar, or a sensor of another kind on its vehicle.
    fn find_selected_sensor<'a>(&self, sensors: &'a Descriptions, id: &str) -> Option<&'a SensorDescription> {
        let lidar = match &self.selection.sensor_id {
            Some(lidar_id) => sensors.get(lidar_id)?,
            None => list_lidars(sensors).next()?,
        };
        let is_selected = |sensor: &&SensorDescription| match sensor.kind {
            SensorKind::Lidar => sensor.id == lidar.id,
            _ => sensor.vehicle == lidar.vehicle,
        };
        sensors.get(id).filter(is_selected)
    }

    fn explain_selection_error(&mut self, mut sensors: Descriptions) -> Error {
        // A recording describes each sensor with its first sample, so only the end has them all.
        for item in self.player.seek(self.player.duration_nanos()) {
            if let ReplayItem::Sensor(sensor) = item {
                sensors.insert(sensor.id.clone(), *sensor);
            }
        }
        let ids = Vec::from_iter(list_lidars(&sensors).map(|lidar| &lidar.id));
        match &self.selection.sensor_id {
            None if ids.len() > 1 => {
                invalid!("there are several lidars, so choose one with --sensor: {ids:?}")
            }
            Some(id) if !ids.contains(&id) => invalid!("there is no lidar {id:?}; the lidars are {ids:?}"),
            _ => invalid!("no lidar frame could be read between --start and --end"),
        }
    }
}
