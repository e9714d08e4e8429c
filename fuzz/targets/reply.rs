//! Decodes the input as the reply to each of the client's calls.
#![no_main]

use std::io::{self, Read, Write};
use std::sync::LazyLock;

use lidarscope_airsim::rpc::{Client, StateCall};
use lidarscope_airsim::settings::{DataFrame, LidarSettings, Settings};

static SETTINGS: LazyLock<Settings> = LazyLock::new(lidarscope_fuzz::small_settings);

/// Returns the reply in chunks, as a socket does, so that values span buffer boundaries.
struct MockStream<'a> {
    reply: &'a [u8],
    chunk_size: u64,
}

impl Read for MockStream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reply.by_ref().take(self.chunk_size).read(buffer)
    }
}

impl Write for MockStream<'_> {
    fn write(&mut self, request: &[u8]) -> io::Result<usize> {
        Ok(request.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(|reply: &[u8]| {
    let client = |chunk_size| Client::new(MockStream { reply, chunk_size });
    let _ = client(u64::MAX).get_server_version();
    let _ = client(u64::MAX).get_settings_text();
    let _ = client(u64::MAX).list_vehicles();
    let _ = client(u64::MAX).is_paused();
    let _ = client(u64::MAX).get_vehicle_pose("");
    let _ = client(u64::MAX).get_vehicle_state(StateCall::Multirotor, "");
    let _ = client(u64::MAX).get_vehicle_state(StateCall::Car, "");
    let _ = client(u64::MAX).get_ground_truth("");
    let _ = client(u64::MAX).get_imu_data("", "");

    let (_, lidar) = SETTINGS.lidars().next().unwrap();
    let [unchunked, chunked] =
        [u64::MAX, 7].map(|chunk_size| client(chunk_size).get_lidar_data(lidar, "").ok());
    // Compared as text, in which NaN equals itself.
    assert_eq!(format!("{unchunked:?}"), format!("{chunked:?}"));
    let Some(data) = unchunked else { return };
    let gpu = LidarSettings { is_gpu: true, data_frame: DataFrame::SensorLocal, ..lidar.clone() };
    for cloud in [lidar, &gpu].into_iter().flat_map(|lidar| data.clone().into_cloud(lidar)) {
        lidarscope_fuzz::check_cloud(&cloud);
    }
});
