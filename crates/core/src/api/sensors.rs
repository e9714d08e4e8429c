//! Bodies of `/api/sensors`. The sensor list itself is [`crate::info::SensorInfo`].

use serde::{Deserialize, Serialize};

use super::MergePatch;
use crate::header::Header;
use crate::scan::Scan;

/// A missing key keeps its value. Within `scan` and `thresholds`, `null` restores a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema), schema(as = Change))]
#[serde(deny_unknown_fields)]
pub struct SensorChange {
    pub enabled: Option<bool>,
    pub frame_id: Option<String>,
    #[cfg_attr(feature = "utoipa", schema(value_type = Option<crate::scan::ScanSettings>))]
    pub scan: Option<MergePatch>,
    #[cfg_attr(feature = "utoipa", schema(value_type = Option<crate::motion::Thresholds>))]
    pub thresholds: Option<MergePatch>,
    /// Keys of settings.json. Only the built-in simulator's lidars can be changed.
    #[cfg_attr(feature = "utoipa", schema(value_type = Option<Object>))]
    pub lidar: Option<MergePatch>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct LatestScan {
    pub header: Header,
    /// The cause of an `error` status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    #[serde(flatten)]
    pub scan: Scan,
}
