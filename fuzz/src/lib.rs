//! Helpers shared by the fuzz targets.

use lidarscope_airsim::settings::{Settings, SettingsOverrides};
use lidarscope_core::cloud::Cloud;

/// Asserts that each attribute is absent or has one value per point, as rendering and export require.
pub fn check_cloud(cloud: &Cloud) {
    for count in [cloud.intensity.len(), cloud.segmentation.len()] {
        assert!(count == 0 || count == cloud.len(), "{count} attributes for {} points", cloud.len());
    }
    for field in cloud.list_fields() {
        assert_eq!(field.bytes.len(), cloud.len() * field.scalar.size(), "the size of `{}`", field.name);
    }
}

/// Settings for a drone with a low-resolution lidar. The seed corpus is generated with the same settings.
pub fn small_settings() -> Settings {
    Settings::parse(include_bytes!("../settings.json"), SettingsOverrides::default())
        .expect("the settings are valid")
}
