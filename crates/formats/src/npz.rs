//! Encodes one lidar sample as a NumPy `.npz` archive.

use std::collections::HashSet;
use std::io::{self, Write};

use glam::DMat4;
use lidarscope_core::cloud::ScalarValue;
use lidarscope_core::frames::Transform;
use lidarscope_core::names::make_unique;
use lidarscope_core::revolution::Revolution;
use lidarscope_core::sample::Sample;
use lidarscope_core::scan::Scan;

use crate::cloud::{encode_npy_header, format_npy_type};

/// `revolution` and `scan` are those of `sample`. A field whose name another array has gets the suffix `_2`.
pub fn encode_frame_npz<L>(sample: &Sample<L>, revolution: &Revolution, scan: &Scan) -> io::Result<Vec<u8>> {
    let cloud = revolution.merge_slices();
    let mut npz = NpzWriter { zip: rawzip::ZipArchiveWriter::new(Vec::new()), names: HashSet::new() };
    npz.add_array::<f32>("points", &[cloud.len(), 3], bytemuck::cast_slice(&cloud.points_m))?;
    npz.add_array("pose", &[4, 4], &to_row_major(&revolution.newest.world_from_sensor))?;
    npz.add_array("sequence", &[], &[sample.header.sequence])?;
    npz.add_array("timestamp_nanos", &[], &[sample.header.timestamp_nanos])?;
    npz.add_array("dropped", &[], &[sample.dropped])?;
    npz.add_text("sensor_id", &sample.header.sensor_id)?;

    let beam_count = scan.ranges.len();
    npz.add_array("ranges", &[beam_count], &scan.ranges)?;
    npz.add_array("angles", &[beam_count], &Vec::from_fn(beam_count, |beam| scan.beam_angle_rad(beam)))?;
    npz.add_array("range_limits", &[2], &[scan.range_min, scan.range_max])?;
    npz.add_array("scan_intensities", &[scan.intensities.len()], &scan.intensities)?;
    npz.add_array("scan_pose", &[4, 4], &to_row_major(&scan.sensor_from_scan))?;
    npz.add_array("coverage", &[], &[scan.coverage])?;

    for field in cloud.list_fields() {
        npz.add_entry(&field.name, &format_npy_type(field.scalar), &[field.len()], &field.bytes)?;
    }
    npz.zip.finish().map_err(io::Error::other)
}

/// Returns the homogeneous matrix of `transform`, row by row.
pub(crate) fn to_row_major<To, From>(transform: &Transform<To, From>) -> [f64; 16] {
    DMat4::from_rotation_translation(transform.rotation, transform.translation_m).transpose().to_cols_array()
}

struct NpzWriter {
    zip: rawzip::ZipArchiveWriter<Vec<u8>>,
    names: HashSet<String>,
}

impl NpzWriter {
    fn add_array<T: ScalarValue>(&mut self, name: &str, shape: &[usize], values: &[T]) -> io::Result<()> {
        self.add_entry(name, &format_npy_type(T::SCALAR), shape, bytemuck::cast_slice(values))
    }

    fn add_text(&mut self, name: &str, text: &str) -> io::Result<()> {
        let code_points = Vec::from_iter(text.chars().map(u32::from));
        self.add_entry(name, &format!("'<U{}'", code_points.len()), &[], bytemuck::cast_slice(&code_points))
    }

    fn add_entry(&mut self, name: &str, data_type: &str, shape: &[usize], data: &[u8]) -> io::Result<()> {
        // The name becomes a file name in the archive. NumPy would take `points.npy` for the array `points`.
        let name = name.replace(|character: char| character.is_control() || "/\\:.".contains(character), "_");
        let name = make_unique(&name, '_', |name| self.names.contains(name));
        let file_name = format!("{name}.npy");
        self.names.insert(name);
        let (mut entry, config) = self.zip.new_file(file_name.as_str()).start().map_err(io::Error::other)?;
        let mut writer = config.wrap(&mut entry);
        writer.write_all(&encode_npy_header(data_type, shape))?;
        writer.write_all(data)?;
        let (_, descriptor) = writer.finish().map_err(io::Error::other)?;
        entry.finish(descriptor).map(drop).map_err(io::Error::other)
    }
}
