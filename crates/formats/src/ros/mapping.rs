//! The mapping from samples to ROS topics, shared by recordings, ROS 1 and Foxglove.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use glam::DVec3;
use lidarscope_core::description::SensorDescription;
use lidarscope_core::frames::{Body, Transform, World};
use lidarscope_core::lidar::LidarFrame;
use lidarscope_core::revolution::Slice;
use lidarscope_core::sample::{Reading, Sample};
use lidarscope_core::scan::ScanFrame;

use super::definition::Spec;
use super::encoding::Encoding;
use super::msg::{self, Seq, Time};
use super::wire::Covariance;
use super::wire::Message;

/// A message for a topic. It is built and serialised only when [`Self::encode`] is called.
#[derive(Clone)]
pub struct TopicMessage {
    pub topic: String,
    pub spec: &'static Spec,
    /// Whether later subscribers also receive the message.
    pub latched: bool,
    /// A latched topic retains the latest message for each key. The key of a transform is its child frame.
    pub latch_key: String,
    encode: Arc<dyn Fn(Encoding) -> Vec<u8> + Send + Sync>,
}

impl TopicMessage {
    pub fn new<M: Message>(topic: impl Into<String>, build: impl Fn() -> M + Send + Sync + 'static) -> Self {
        let encode = Arc::new(move |encoding| build().encode(encoding));
        Self { topic: topic.into(), spec: M::SPEC, latched: false, latch_key: String::new(), encode }
    }

    pub fn encode(&self, encoding: Encoding) -> Vec<u8> {
        (self.encode)(encoding)
    }
}

/// The cloud messages that a lidar frame produces in addition to its scan.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum CloudTopics {
    /// No clouds. A recording stores each slice once, through [`Mapping::map_slice`], instead of with every
    /// revolution that contains it.
    Omitted,
    /// The revolution as PointCloud2.
    #[default]
    Revolution,
    /// The revolution as PointCloud2 and as PointCloud, and the scan projected to points.
    All,
}

/// The frame from which transforms are published, in REP 105's chain of `map`, `odom`, `base_link` and the
/// sensor.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum TfRoot {
    Disabled,
    BaseLink,
    Odom,
    #[default]
    Map,
}

#[derive(Debug, Default)]
pub struct Mapping {
    cloud_topics: CloudTopics,
    tf_root: TfRoot,
    frame_names: HashMap<String, String>,
    /// The parent frame and the pose in it, by child frame.
    static_transforms: BTreeMap<String, (String, msg::Transform)>,
    /// The child frame and stamp of recent transforms. tf2 warns about a second transform with the same pair.
    recent_poses: VecDeque<(String, Time)>,
    /// By sensor id.
    sequence_epochs: HashMap<Arc<str>, u32>,
}

impl Mapping {
    const MAX_RECENT_POSES: usize = 256;

    pub fn new(cloud_topics: CloudTopics, tf_root: TfRoot, frame_names: HashMap<String, String>) -> Self {
        Self { cloud_topics, tf_root, frame_names, ..Self::default() }
    }

    /// Returns the messages for `sample`. Transforms come first, so that a subscriber can transform a cloud
    /// on arrival.
    pub fn map_sample(
        &mut self,
        sensor: &SensorDescription,
        sample: &Sample,
        stamp: Time,
    ) -> Vec<TopicMessage> {
        if sample.is_duplicate {
            return Vec::new();
        }
        // After a seek or a loop the same stamps come again, and subscribers have discarded their transforms.
        let previous_epoch =
            self.sequence_epochs.insert(Arc::clone(&sample.header.sensor_id), sample.sequence_epoch);
        if previous_epoch.is_some_and(|epoch| epoch != sample.sequence_epoch) {
            self.recent_poses.clear();
        }
        let vehicle = sensor.vehicle.as_deref().unwrap_or(&sensor.id);
        let (odom, base_link) =
            (self.resolve_vehicle_frame(vehicle, "odom"), self.resolve_vehicle_frame(vehicle, "base_link"));
        let header = |frame_id: &str| build_header(sample.header.sequence, stamp, frame_id.to_owned());
        match &sample.reading {
            Reading::None => Vec::new(),
            Reading::Lidar(frame) => {
                let header = header(&self.resolve_frame(&sample.header.frame_id));
                let mut messages = self.build_lidar_transforms(sensor, &frame.revolution.newest, &header);
                let scan_frame_id = match frame.scan.frame {
                    ScanFrame::Sensor => header.frame_id.clone(),
                    ScanFrame::BaseLink => base_link,
                    // No other node can publish this frame, so `tf_root` does not apply.
                    ScanFrame::Level => {
                        let (parent, pose) = (header.frame_id.clone(), frame.scan.sensor_from_scan.into());
                        let child = self.resolve_frame(&format!("{parent}_level"));
                        messages.extend(self.build_dynamic_transform(parent, child.clone(), pose, stamp));
                        child
                    }
                };
                messages.extend(self.build_lidar_messages(sensor, frame, header, scan_frame_id));
                messages
            }
            Reading::Odometry(odometry) => {
                let mut messages =
                    self.build_vehicle_transforms(vehicle, odometry.world_from_body, None, stamp);
                if let Some((linear, angular)) =
                    odometry.linear_velocity_m_s.zip(odometry.angular_velocity_rad_s)
                {
                    let (header, pose) = (header(&odom), odometry.world_from_body);
                    let twist = msg::Twist { linear: linear.into(), angular: angular.into() };
                    let build = move || {
                        build_odometry_message(header.clone(), base_link.clone(), pose, twist.clone())
                    };
                    messages
                        .push(TopicMessage::new(build_topic_name(&sensor.topic_namespace, "odom"), build));
                }
                messages
            }
            Reading::Imu(imu) => {
                let rates = imu.angular_velocity_rad_s.zip(imu.linear_acceleration_m_s2);
                let message = rates.map(|(angular_velocity, acceleration)| msg::Imu {
                    header: header(&base_link),
                    orientation: imu.orientation.unwrap_or_default().into(),
                    orientation_covariance: imu
                        .orientation
                        .map_or(Covariance::UNMEASURED, |_| Covariance::default()),
                    angular_velocity: angular_velocity.into(),
                    linear_acceleration: acceleration.into(),
                    angular_velocity_covariance: imu.variances.map_or_default(|variances| {
                        Covariance::from_variance(variances.angular_velocity_rad2_s2)
                    }),
                    linear_acceleration_covariance: imu.variances.map_or_default(|variances| {
                        Covariance::from_variance(variances.linear_acceleration_m2_s4)
                    }),
                });
                Vec::from_iter(message.map(|message| {
                    TopicMessage::new(build_topic_name(&sensor.topic_namespace, "imu"), move || {
                        message.clone()
                    })
                }))
            }
        }
    }

    /// Maps one unmerged slice to a PointCloud2 on the lidar's `points` topic.
    pub fn map_slice(
        &self,
        sensor: &SensorDescription,
        sample: &Sample,
        slice: &Slice,
        stamp: Time,
    ) -> TopicMessage {
        let header = build_header(slice.sequence, stamp, self.resolve_frame(&sample.header.frame_id));
        let cloud = Arc::clone(&slice.cloud);
        let build = move || msg::PointCloud2::new(header.clone(), &cloud);
        TopicMessage::new(build_topic_name(&sensor.topic_namespace, "points"), build)
    }

    fn build_lidar_messages(
        &self,
        sensor: &SensorDescription,
        frame: &LidarFrame,
        header: msg::Header,
        scan_frame_id: String,
    ) -> Vec<TopicMessage> {
        // Separate allocations, so that a queued scan does not keep the cloud in memory.
        let scan = SharedData {
            namespace: &sensor.topic_namespace,
            data: Arc::new((msg::Header { frame_id: scan_frame_id, ..header.clone() }, frame.scan.clone())),
        };
        let revolution = SharedData {
            namespace: &sensor.topic_namespace,
            data: Arc::new((header, frame.revolution.clone())),
        };
        let mut messages = vec![
            scan.build_message("scan", msg::LaserScan::new),
            revolution.build_message("points", |header, revolution| {
                msg::PointCloud2::new(header, &revolution.merge_slices())
            }),
            revolution.build_message("pointcloud", |header, revolution| {
                msg::PointCloud::new(header, &revolution.merge_slices())
            }),
            scan.build_message("scan_points", |header, scan| msg::PointCloud2::new(header, &scan.project())),
        ];
        messages.truncate(match self.cloud_topics {
            CloudTopics::Omitted => 1,
            CloudTopics::Revolution => 2,
            CloudTopics::All => 4,
        });
        messages
    }

    /// Also publishes the vehicle's pose at each lidar stamp, derived from the lidar's pose. Otherwise tf2
    /// would interpolate between odometry samples, and distant points would jitter while the vehicle rotates.
    fn build_lidar_transforms(
        &mut self,
        sensor: &SensorDescription,
        slice: &Slice,
        header: &msg::Header,
    ) -> Vec<TopicMessage> {
        let frame = header.frame_id.clone();
        match sensor.vehicle.as_deref().zip(sensor.body_from_sensor) {
            Some((vehicle, body_from_sensor)) => {
                let world_from_body = slice.world_from_sensor * body_from_sensor.inverse();
                self.build_vehicle_transforms(
                    vehicle,
                    world_from_body,
                    Some((frame, body_from_sensor.into())),
                    header.stamp,
                )
            }
            None if self.tf_root == TfRoot::Map && frame != self.resolve_frame("map") => {
                Vec::from_iter(self.build_dynamic_transform(
                    self.resolve_frame("map"),
                    frame,
                    slice.world_from_sensor.into(),
                    header.stamp,
                ))
            }
            None => Vec::new(),
        }
    }

    fn build_vehicle_transforms(
        &mut self,
        vehicle: &str,
        world_from_body: Transform<World, Body>,
        mount: Option<(String, msg::Transform)>,
        stamp: Time,
    ) -> Vec<TopicMessage> {
        let (odom, base_link) =
            (self.resolve_vehicle_frame(vehicle, "odom"), self.resolve_vehicle_frame(vehicle, "base_link"));
        let previous = self.static_transforms.clone();
        if self.tf_root >= TfRoot::Map {
            // Simulated odometry does not drift.
            self.static_transforms.insert(
                odom.clone(),
                (self.resolve_frame("map"), Transform::<World, World>::IDENTITY.into()),
            );
        }
        if let Some((frame, body_from_sensor)) = mount.filter(|_| self.tf_root >= TfRoot::BaseLink) {
            self.static_transforms.insert(frame, (base_link.clone(), body_from_sensor));
        }
        let mut messages =
            Vec::from_iter((self.static_transforms != previous).then(|| self.build_static_transforms(stamp)));
        if self.tf_root >= TfRoot::Odom {
            messages.extend(self.build_dynamic_transform(odom, base_link, world_from_body.into(), stamp));
        }
        messages
    }

    /// All static transforms in one message, because a latched topic retains only its latest message.
    fn build_static_transforms(&self, stamp: Time) -> TopicMessage {
        let stamped = |(child, (parent, transform)): (String, (String, _))| msg::TransformStamped {
            header: build_header(0, stamp, parent),
            child_frame_id: child,
            transform,
        };
        let message =
            msg::TFMessage { transforms: self.static_transforms.clone().into_iter().map(stamped).collect() };
        TopicMessage { latched: true, ..TopicMessage::new("/tf_static", move || message.clone()) }
    }

    fn build_dynamic_transform(
        &mut self,
        parent: String,
        child: String,
        transform: msg::Transform,
        stamp: Time,
    ) -> Option<TopicMessage> {
        let key = (child.clone(), stamp);
        if self.recent_poses.contains(&key) {
            return None;
        }
        self.recent_poses.truncate(Self::MAX_RECENT_POSES - 1);
        self.recent_poses.push_front(key);
        let stamped = msg::TransformStamped {
            header: build_header(0, stamp, parent),
            child_frame_id: child,
            transform,
        };
        Some(TopicMessage {
            latch_key: stamped.child_frame_id.clone(),
            ..TopicMessage::new("/tf", move || msg::TFMessage { transforms: vec![stamped.clone()] })
        })
    }

    fn resolve_vehicle_frame(&self, vehicle: &str, suffix: &str) -> String {
        self.resolve_frame(&format!("{vehicle}/{suffix}"))
    }

    /// Applies the configured renaming, and removes a leading slash, which old recordings have and tf2
    /// rejects.
    fn resolve_frame(&self, name: &str) -> String {
        self.frame_names.get(name).map_or(name, String::as_str).trim_start_matches('/').to_owned()
    }
}

/// One sensor's data, shared by several messages.
struct SharedData<'a, T> {
    namespace: &'a str,
    data: Arc<(msg::Header, T)>,
}

impl<T: Send + Sync + 'static> SharedData<'_, T> {
    fn build_message<M: Message + 'static>(
        &self,
        suffix: &str,
        build: fn(msg::Header, &T) -> M,
    ) -> TopicMessage {
        let data = Arc::clone(&self.data);
        TopicMessage::new(build_topic_name(self.namespace, suffix), move || build(data.0.clone(), &data.1))
    }
}

fn build_topic_name(namespace: &str, suffix: &str) -> String {
    format!("{namespace}/{suffix}")
}

fn build_header(sequence: u64, stamp: Time, frame_id: String) -> msg::Header {
    msg::Header { seq: Seq(Some(sequence as u32)), stamp, frame_id }
}

fn build_odometry_message(
    header: msg::Header,
    child_frame_id: String,
    world_from_body: Transform<World, Body>,
    twist: msg::Twist,
) -> msg::Odometry {
    let DVec3 { x, y, z } = world_from_body.translation_m;
    let pose = msg::Pose { position: msg::Point { x, y, z }, orientation: world_from_body.rotation.into() };
    msg::Odometry {
        header,
        child_frame_id,
        pose: msg::PoseWithCovariance { pose, ..Default::default() },
        twist: msg::TwistWithCovariance { twist, ..Default::default() },
    }
}
