//! Parses a settings.json and derives each lidar's period, geometry and scan layout.
#![no_main]

use lidarscope_airsim::settings::{Settings, SettingsOverrides};
use lidarscope_core::cloud::Cloud;
use lidarscope_core::scan::{ScanLayout, ScanSettings};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(settings) = Settings::parse(bytes, SettingsOverrides::default()) else { return };
    for (_, lidar) in settings.lidars() {
        let _ = (lidar.period_model(), lidar.column_cap());
        let period_s = lidar.rate_hz().recip();
        assert!(period_s.is_finite() && period_s > 0.0, "the period is {period_s} s");
        if let Ok(layout) = ScanLayout::new(&ScanSettings::default(), &lidar.geometry()) {
            layout.warnings(period_s);
            layout.bin(&Cloud::from_points(vec![[1.0, 2.0, 0.0].into()]), 1.0, period_s);
        }
    }
});
