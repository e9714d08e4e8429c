//! `lidarscope export`: writes a recording's lidar as a data set or a map.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use lidarscope_formats::cloud::ExportFormat;
use lidarscope_formats::dataset::{self, Destination, Input, PoseFormat, Selection, SequenceFormat};

use super::progress::{open_with_progress, show_progress};
use crate::sources::replay::FileOptions;
use crate::terminal::{print_diagnostic, print_line};

#[derive(clap::Args, Debug)]
pub struct ExportArgs {
    /// A recording, a cloud file, or a directory of either
    file: PathBuf,
    /// The directory to write to, which is created if necessary
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
    /// The format of the clouds
    #[arg(long, default_value = "pcd")]
    format: FormatOption,
    /// The format of poses.txt [default: kitti with --format kitti, else tum]
    #[arg(long, value_name = "FORMAT", conflicts_with = "map")]
    poses: Option<PosesOption>,
    /// The lidar, if there are several
    #[arg(long, value_name = "ID")]
    sensor: Option<String>,
    /// Start this long after the start of the recording, such as 12.5 or 2min
    #[arg(long, value_name = "SECONDS", value_parser = parse_position_nanos)]
    start: Option<u64>,
    /// End this long after the start of the recording
    #[arg(long, value_name = "SECONDS", value_parser = parse_position_nanos)]
    end: Option<u64>,
    /// Write one cloud in the world frame instead, with the newest point of each voxel
    #[arg(long)]
    map: bool,
    /// The map's voxel size in metres
    #[arg(long, value_name = "M", default_value_t = 0.1, requires = "map", value_parser = parse_voxel_size_m)]
    voxel: f64,
    /// Replace the files of an earlier export
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    file_options: FileOptions,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
enum FormatOption {
    /// velodyne/000000.bin, with x, y, z and intensity
    Kitti,
    Pcd,
    Ply,
    /// An array of x, y, z and any intensity
    Npy,
    /// A structured NumPy array with every field
    #[value(name = "records.npy")]
    NpyRecords,
    Las,
    /// A ROS 1 bag, which also has the scans, TF, odometry and the IMU
    Bag,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
enum PosesOption {
    /// time x y z qx qy qz qw
    Tum,
    /// A 3 by 4 matrix, row by row
    Kitti,
}

fn parse_position_nanos(text: &str) -> anyhow::Result<u64> {
    let position = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => humantime::parse_duration(text)?,
    };
    Ok(position.as_nanos().try_into()?)
}

fn parse_voxel_size_m(text: &str) -> anyhow::Result<f64> {
    text.parse()
        .ok()
        .filter(|size_m| (0.001..=1000.0).contains(size_m))
        .context("it must be from 0.001 to 1000")
}

pub fn run(args: &ExportArgs) -> anyhow::Result<()> {
    let format = match args.format {
        FormatOption::Kitti => SequenceFormat::Kitti,
        FormatOption::Pcd => SequenceFormat::Clouds(ExportFormat::Pcd),
        FormatOption::Ply => SequenceFormat::Clouds(ExportFormat::Ply),
        FormatOption::Npy => SequenceFormat::Clouds(ExportFormat::Npy),
        FormatOption::NpyRecords => SequenceFormat::Clouds(ExportFormat::NpyRecords),
        FormatOption::Las => SequenceFormat::Clouds(ExportFormat::Las),
        FormatOption::Bag => SequenceFormat::Bag,
    };
    let map_format = match (args.map, format) {
        (false, _) => None,
        (true, SequenceFormat::Clouds(format)) => Some(format),
        (true, _) => bail!("--map needs --format pcd, ply, npy, records.npy or las"),
    };
    let pose_format = match (args.poses, format) {
        (Some(PosesOption::Kitti), _) | (None, SequenceFormat::Kitti) => PoseFormat::Kitti,
        _ => PoseFormat::Tum,
    };
    let (start_nanos, end_nanos) = (args.start.unwrap_or(0), args.end.unwrap_or(u64::MAX));
    ensure!(start_nanos <= end_nanos, "--start must not be after --end");

    let destination = Destination {
        directory: args.output.clone(),
        overwrite: args.overwrite,
        input_path: args.file.clone(),
    };
    let summary = {
        let input = Input {
            player: open_with_progress(std::slice::from_ref(&args.file), &args.file_options)?,
            selection: Selection { sensor_id: args.sensor.clone(), start_nanos, end_nanos },
            on_progress: &mut show_progress("Exporting"),
            on_warning: &mut |warning| print_diagnostic(format_args!("warning: {warning}")),
        };
        let result = match map_format {
            Some(format) => dataset::export_map(input, &destination, format, args.voxel)
                .map(|point_count| format!("points in the map: {point_count}")),
            None => dataset::export_sequence(input, &destination, format, pose_format).map(|summary| match (
                summary.revolution_count,
                summary.omitted_count,
            ) {
                (count, 0) => format!("revolutions: {count}"),
                (count, omitted_count) => {
                    format!("revolutions: {count}; samples omitted as empty or incomplete: {omitted_count}")
                }
            }),
        };
        result.with_context(|| format!("cannot export {}", args.file.display()))?
    };
    Ok(print_line(format_args!("exported to {}; {summary}", args.output.display()))?)
}
