//! Decodes a server message, then unpacks and repacks its clouds.
#![no_main]

use lidarscope_core::sample::Reading;
use lidarscope_core::wire::{PackedCloud, ServerMessage};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let samples = match ServerMessage::decode(bytes) {
        Ok(ServerMessage::Sample(sample)) => vec![*sample],
        Ok(ServerMessage::Recalled(recalled)) => recalled.samples,
        Ok(ServerMessage::State(_)) | Err(_) => return,
    };
    for sample in samples {
        if let Reading::Lidar(frame) = sample.reading
            && let Ok(cloud) = frame.newest.cloud.unpack()
        {
            lidarscope_fuzz::check_cloud(&cloud);
            assert_eq!(PackedCloud::rounded(&cloud, None).unpack().unwrap().len(), cloud.len());
        }
    }
});
