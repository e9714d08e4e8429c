//! Parses a cloud file. The first input byte selects the file extension.
#![no_main]

use std::path::Path;

use lidarscope_formats::cloud::{self, EXTENSIONS, Layout};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&extension_index, contents)) = bytes.split_first() else { return };
    let name = Path::new("cloud").with_extension(EXTENSIONS[usize::from(extension_index) % EXTENSIONS.len()]);
    let Ok(file) = cloud::parse(&name, contents, &Layout::default()) else { return };
    lidarscope_fuzz::check_cloud(&file.cloud);
    assert!(file.cloud.points_m.iter().all(|point_m| point_m.is_finite()));
});
