//! Reads the small files that arguments name.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use lidarscope_airsim::Dialect;
use lidarscope_airsim::settings::{MAX_SETTINGS_BYTES, Settings, SettingsOverrides};

/// Refuses a file larger than `max_bytes` without reading the rest of it.
pub fn read_small_file(path: &Path, max_bytes: u64) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= max_bytes, "it is larger than the limit of {} MB", max_bytes >> 20);
    Ok(bytes)
}

/// Returns the parsed settings and the file's bytes.
pub fn read_settings(path: &Path, dialect: Option<Dialect>) -> anyhow::Result<(Settings, Vec<u8>)> {
    let read = || {
        let bytes = read_small_file(path, MAX_SETTINGS_BYTES as u64)?;
        anyhow::Ok((
            Settings::parse(&bytes, SettingsOverrides { dialect, ..SettingsOverrides::default() })?,
            bytes,
        ))
    };
    read().with_context(|| path.display().to_string())
}
