//! Opens an MCAP file or a ROS bag, reads every item, runs the gap scan, and seeks.
#![no_main]

use std::io::{Seek, Write};

use lidarscope_core::report::ReportBuilder;
use lidarscope_core::sample::Reading;
use lidarscope_formats::replay::{GapScanProgress, Player, ReadOptions, ReplayItem};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file.rewind().unwrap();
    let Ok(mut player) = Player::open_file("run.mcap".as_ref(), file, &ReadOptions::default(), &mut |_| ())
    else {
        return;
    };
    while player.next_time_nanos().is_some() {
        check_items(player.read_next());
    }
    let mut report = ReportBuilder::default();
    while player.advance_gap_scan(&mut report) != GapScanProgress::Done {}
    std::hint::black_box(report.build().to_string());
    for nanos in [player.duration_nanos() / 2, 0, player.duration_nanos()] {
        check_items(player.seek(nanos));
    }
});

fn check_items(items: Vec<ReplayItem>) {
    for item in items {
        if let ReplayItem::Sample(sample) = item
            && let Reading::Lidar(frame) = sample.reading
        {
            lidarscope_fuzz::check_cloud(&frame.revolution.merge_slices());
        }
    }
}
