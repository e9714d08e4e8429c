//! Times the steps of one sample on a `getLidarData` result in a file, and prints them as JSON.
//!
//! `benchmarks/run` calls this between its timings of the peers.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use lidarscope_airsim::rpc::{LidarData, Reader};
use lidarscope_airsim::settings::{Settings, SettingsOverrides};
use lidarscope_core::cloud::Cloud;
use lidarscope_core::lidar_geometry::LidarGeometry;
use lidarscope_core::scan::{AngleStep, Distance, Reduce, ScanLayout, ScanSettings};
use lidarscope_core::wire::PackedCloud;
use serde_json::json;

const TIME_BUDGET: Duration = Duration::from_millis(250);

fn measure_best_s<T>(mut operation: impl FnMut() -> T) -> f64 {
    let (started_at, mut best) = (Instant::now(), Duration::MAX);
    while started_at.elapsed() < TIME_BUDGET {
        let start = Instant::now();
        black_box(operation());
        best = best.min(start.elapsed());
    }
    best.as_secs_f64()
}

/// The scalar baseline: bins each point with libm's `hypot` and `atan2` in f64, as pointcloud_to_laserscan does.
fn bin_scalar(cloud: &Cloud) -> [f32; 361] {
    let mut ranges_m = [f32::INFINITY; 361];
    for point_m in cloud.points_m.iter().map(|point_m| point_m.as_dvec3()) {
        let beam = (point_m.y.atan2(point_m.x).to_degrees() + 180.5) as usize;
        ranges_m[beam] = ranges_m[beam].min(point_m.x.hypot(point_m.y) as f32);
    }
    ranges_m
}

fn main() -> Result<(), Box<dyn Error>> {
    let Some(path) = std::env::args().skip(1).find(|argument| argument != "--bench") else {
        eprintln!("usage: kernels REPLY_FILE (benchmarks/run generates the file)");
        return Ok(());
    };
    let reply = std::fs::read(path)?;
    let document = json!({ "DefaultSensors": { "L": { "SensorType": 6, "Enabled": true, "DataFrame": "SensorLocalFrame" } } });
    let settings = Settings::from_document(document, SettingsOverrides::default())?;
    let decode = || -> Result<Cloud, Box<dyn Error>> {
        Ok(LidarData::read(&mut Reader::new(&reply[..]))?.into_cloud(&settings.vehicles[0].lidars[0])?)
    };
    let cloud = decode()?;

    let all_heights = ScanSettings { height_min: Some(-1e3), ..ScanSettings::default() };
    let mut bin_s = Vec::new();
    for settings in [
        ScanSettings::default(),
        all_heights,
        ScanSettings { reduce: Some(Reduce::Mean), distance: Some(Distance::Spatial), ..all_heights },
        ScanSettings { reduce: Some(Reduce::Max), angle_step: Some(AngleStep::Degrees(0.25)), ..all_heights },
    ] {
        let layout = ScanLayout::new(&settings, &LidarGeometry::default())?;
        bin_s.push(measure_best_s(|| layout.bin(&cloud, 1.0, 0.1)));
    }

    let xyz = Cloud::from_points(cloud.points_m.clone());
    let pack = || postcard::to_stdvec(&PackedCloud::rounded(&xyz, None));
    let timings = json!({
        "decode_s": measure_best_s(decode),
        "bin_s": bin_s,
        "plain_bin_s": measure_best_s(|| bin_scalar(black_box(&cloud))),
        "pack_s": measure_best_s(pack),
        "packed_bytes": pack()?.len(),
    });
    println!("{timings}");
    Ok(())
}
