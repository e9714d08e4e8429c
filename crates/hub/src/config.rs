//! The initial settings of sensors. The serialised form is the `sensors` table of the config file.

use std::collections::BTreeMap;

use lidarscope_core::motion::Thresholds;
use lidarscope_core::scan::ScanSettings;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SensorConfig {
    pub id: Option<String>,
    pub frame_id: Option<String>,
    pub enabled: Option<bool>,
    pub scan: Option<ScanSettings>,
    pub thresholds: Option<Thresholds>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Config {
    /// Keyed by sensor name, which includes the source's prefix.
    #[serde(default)]
    pub sensors: BTreeMap<String, SensorConfig>,
    /// The default for each scan setting that a sensor's table omits.
    #[serde(skip)]
    pub scan: ScanSettings,
    /// The default for a sensor whose table has no thresholds.
    #[serde(skip)]
    pub thresholds: Thresholds,
}

impl Config {
    /// Returns the table of the sensor `name`, with the defaults applied.
    pub(crate) fn resolve_sensor(&self, name: &str) -> SensorConfig {
        let table = self.sensors.get(name).cloned().unwrap_or_default();
        SensorConfig {
            id: table.id.filter(|id| !id.is_empty()),
            scan: Some(table.scan.unwrap_or_default().or(self.scan)),
            thresholds: table.thresholds.or(Some(self.thresholds)),
            ..table
        }
    }
}
