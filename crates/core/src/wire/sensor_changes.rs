//! The difference between two sensor lists, so that a state message repeats no unchanged sensor.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::info::SensorInfo;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SensorChanges {
    /// The ids of all sensors in order, or `None` if they are unchanged.
    ids: Option<Vec<String>>,
    /// The sensors that are new or have changed.
    changed: Vec<SensorInfo>,
}

impl SensorChanges {
    /// `previous` is `None` for the first message of a connection, which replaces whatever list the client has.
    pub fn between(previous: Option<&[SensorInfo]>, current: &[SensorInfo]) -> Self {
        let get_id = |sensor: &SensorInfo| sensor.id.clone();
        let previous_by_id: HashMap<_, _> =
            previous.into_iter().flatten().map(|sensor| (&sensor.id, sensor)).collect();
        let has_same_ids =
            previous.is_some_and(|previous| previous.iter().map(get_id).eq(current.iter().map(get_id)));
        Self {
            ids: (!has_same_ids).then(|| current.iter().map(get_id).collect()),
            changed: current
                .iter()
                .filter(|sensor| previous_by_id.get(&sensor.id) != Some(sensor))
                .cloned()
                .collect(),
        }
    }

    /// Converts `sensors` from the previous list to the current one.
    pub fn apply(self, sensors: &mut Vec<SensorInfo>) {
        let ids = self.ids.unwrap_or_else(|| sensors.iter().map(|sensor| sensor.id.clone()).collect());
        let mut by_id: HashMap<_, _> =
            sensors.drain(..).chain(self.changed).map(|sensor| (sensor.id.clone(), sensor)).collect();
        sensors.extend(ids.iter().filter_map(|id| by_id.remove(id)));
    }
}
