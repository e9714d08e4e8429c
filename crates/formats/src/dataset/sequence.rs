//! Exports whole revolutions, as numbered files or as a ROS 1 bag, with their times and poses.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use lidarscope_core::cloud::{Cloud, Field, write_rows};
use lidarscope_core::description::SensorDescription;
use lidarscope_core::info::SensorKind;
use lidarscope_core::names::to_ros_namespace;
use lidarscope_core::sample::Sample;

use super::output_directory::{Destination, OutputDirectory};
use super::revolution_filter::RevolutionFilter;
use super::selection::Input;
use super::trajectory::{POSES_NAME, PoseFormat, TIMES_NAME, TrajectoryWriter};
use crate::cloud::{self, ExportFormat};
use crate::error::{Result, invalid};
use crate::recording::BagWriter;
use crate::replay::UnbinnedFrame;
use crate::ros::StampConverter;
use crate::ros::mapping::{CloudTopics, Mapping, TfRoot};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SequenceFormat {
    /// Four float32 for each point: x, y, z and the intensity.
    Kitti,
    Clouds(ExportFormat),
    Bag,
}

pub struct SequenceSummary {
    pub revolution_count: u64,
    /// The lidar's samples that are empty, or part of an incomplete revolution.
    pub omitted_count: u64,
}

pub fn export_sequence(
    mut input: Input,
    destination: &Destination,
    format: SequenceFormat,
    pose_format: PoseFormat,
) -> Result<SequenceSummary> {
    let entry_name = match format {
        SequenceFormat::Kitti => "velodyne",
        SequenceFormat::Clouds(_) => "clouds",
        SequenceFormat::Bag => "lidar.bag",
    };
    let output = OutputDirectory::create(destination, &[entry_name, TIMES_NAME, POSES_NAME])?;
    let entry_path = output.get_staging_path().join(entry_name);
    let mut bag = match format {
        SequenceFormat::Bag => Some(SampleBag::create(&entry_path)?),
        _ => fs::create_dir(&entry_path).map(|()| None)?,
    };
    let mut trajectory = TrajectoryWriter::create(output.get_staging_path(), pose_format)?;
    let (mut filter, mut revolution_count) = (RevolutionFilter::default(), 0);
    input.visit_samples(|sensor, sample| {
        if let Some(UnbinnedFrame { revolution, .. }) = sample.lidar() {
            if !filter.accept_sample(sample, sensor.geometry.sweep) {
                return Ok(());
            }
            let write_file = |extension, bytes| {
                fs::write(entry_path.join(format!("{revolution_count:06}.{extension}")), bytes)
            };
            match format {
                SequenceFormat::Kitti => write_file("bin", encode_kitti(&revolution.merge_slices()))?,
                SequenceFormat::Clouds(format) => write_file(
                    format.get_extension(),
                    cloud::write(&revolution.merge_slices(), None, format),
                )?,
                SequenceFormat::Bag => {}
            }
            trajectory.write_pose(&revolution.newest)?;
            revolution_count += 1;
        }
        bag.as_mut().map_or(Ok(()), |bag| bag.write_sample(sensor, sample, revolution_count))
    })?;
    let omitted_count = filter.get_omitted_count();
    if revolution_count == 0 {
        return Err(invalid!("the {omitted_count} samples hold no whole revolution with points"));
    }
    trajectory.finish()?;
    bag.map(|bag| bag.writer.finish()).transpose()?;
    output.commit()?;
    Ok(SequenceSummary { revolution_count, omitted_count })
}

fn encode_kitti(cloud: &Cloud) -> Vec<u8> {
    let mut intensities = cloud.intensity.clone();
    intensities.resize(cloud.len(), 0.0);
    write_rows(&cloud.points_m, &[Field::from_slice("intensity", &intensities)])
}

/// Writes the topics of each sample at its own stamp, so that the bag plays in simulation time.
struct SampleBag {
    writer: BagWriter<BufWriter<File>>,
    mapping: Mapping,
    stamp_converter: StampConverter,
}

impl SampleBag {
    fn create(path: &Path) -> Result<Self> {
        Ok(Self {
            writer: BagWriter::new(BufWriter::new(File::create_new(path)?))?,
            mapping: Mapping::new(CloudTopics::Revolution, TfRoot::Map, HashMap::new()),
            stamp_converter: StampConverter::default(),
        })
    }

    fn write_sample(
        &mut self,
        sensor: &SensorDescription,
        sample: &Sample<UnbinnedFrame>,
        revolution_count: u64,
    ) -> Result<()> {
        // A sample that failed before the first reply has stamp 0, which must not determine the stamp offset.
        if sample.header.timestamp_nanos == 0 {
            return Ok(());
        }
        let frame = sample.lidar().map(|frame| frame.bin(sensor.scan, sensor.geometry)).transpose();
        let frame = frame.map_err(|error| invalid!("the scan of {} cannot be binned: {error}", sensor.id))?;
        let mut sample = sample.map_lidar(|_| frame.expect("a sample with lidar data has been binned"));
        if sensor.kind == SensorKind::Lidar {
            // With several samples in a revolution, the samples' own `seq` would look like losses.
            sample.header.sequence = revolution_count;
        }
        // A replayed description has no namespace of its own. Odometry and the IMU use their vehicle's.
        let vehicle = sensor.vehicle.as_deref().filter(|_| sensor.kind != SensorKind::Lidar);
        let sensor = &SensorDescription {
            topic_namespace: to_ros_namespace(vehicle.unwrap_or(&sensor.id)),
            ..sensor.clone()
        };
        let stamp = self.stamp_converter.convert(sample.header.timestamp_nanos);
        for message in self.mapping.map_sample(sensor, &sample, stamp) {
            self.writer.write_message(&message, stamp)?;
        }
        Ok(())
    }
}
