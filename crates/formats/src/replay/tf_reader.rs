//! Places the frames of a third-party recording, reading only the transforms around each one.

use std::collections::{BTreeMap, HashSet};
use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::Range;

use glam::{DQuat, DVec3};
use lidarscope_core::frames::{Sensor, Transform, World};
use lidarscope_core::health::HealthReason;

use crate::recording::{Recording, TopicContent};
use crate::ros::msg;
use crate::ros::tf::{FrameTransform, LookupQuality, TfTree, strip_leading_slash};

/// Transforms are read up to this long before and after a frame. The next value is tried while any is missing, since
/// reading decompresses the clouds between them too.
const WINDOWS_NANOS: [u64; 5] =
    [1_000_000_000, 2_000_000_000, 4_000_000_000, 8_000_000_000, MAX_WINDOW_NANOS];
const MAX_WINDOW_NANOS: u64 = 16_000_000_000;

/// A localiser may publish the parent of `odom` rarely, so a root with any other name than these is searched for a
/// parent, once in each stretch of `ROOT_SEARCH_INTERVAL_NANOS`.
const WORLD_FRAMES: [&str; 5] = ["map", "world", "earth", "world_enu", NED_FRAME];
const ROOT_SEARCH_INTERVAL_NANOS: u64 = 60_000_000_000;

/// The root of AirSim's ROS wrapper: x north, y east, z down.
const NED_FRAME: &str = "world_ned";
pub(super) const ENU_FROM_NED: DQuat = DQuat::from_xyzw(FRAC_1_SQRT_2, FRAC_1_SQRT_2, 0.0, 0.0);

/// Static transforms hold for the rest of the recording, so this many messages of each topic are read at the start. A
/// topic with more is republishing them.
const INITIAL_STATIC_MESSAGES: usize = 100;

/// Exceeds the depth of any robot's tree, so only a cycle reaches it.
const MAX_DEPTH: usize = 100;

pub(super) struct TfReader {
    /// Keyed by the namespace of the TF topics, with a trailing slash. Robots in different namespaces reuse frame names.
    trees: BTreeMap<String, TfTree>,
    /// The log times whose transforms are all in `trees`.
    loaded_nanos: Range<u64>,
    searched_roots: HashSet<(String, u64)>,
}

pub(super) struct Placement {
    pub world_from_sensor: Transform<World, Sensor>,
    /// Whether the tree has AirSim's z-down axes, and so the sensor's frame has y right and z down.
    pub is_z_down: bool,
    /// Whether any transform contributes to the pose.
    pub has_transform: bool,
    pub problem: Option<PlacementProblem>,
}

pub(super) struct PlacementProblem {
    pub reason: HealthReason,
    pub warning: String,
}

struct Chain {
    root: String,
    root_from_frame: FrameTransform,
    quality: LookupQuality,
    uses_log_time: bool,
}

fn get_namespace(topic: &str) -> String {
    let absolute = format!("/{}", topic.trim_start_matches('/'));
    absolute[..=absolute.rfind('/').unwrap_or_default()].to_owned()
}

impl TfReader {
    pub fn new(recording: &mut Recording) -> Self {
        let trees = list_tf_topics(recording)
            .into_iter()
            .map(|topic| (get_namespace(&recording.topics[topic].name), TfTree::default()));
        let mut reader = Self { trees: trees.collect(), loaded_nanos: 0..0, searched_roots: HashSet::new() };
        for topic in recording.find_topics(TopicContent::StaticTf).collect::<Vec<_>>() {
            reader.read_messages(recording, topic, 0..INITIAL_STATIC_MESSAGES);
        }
        reader
    }

    /// Returns the pose of a message of `topic` that has this frame, stamp and log time.
    pub fn resolve_frame_pose(
        &mut self,
        recording: &mut Recording,
        topic: &str,
        frame: &str,
        stamp_nanos: u64,
        log_nanos: u64,
    ) -> Placement {
        let (frame, namespace) = (strip_leading_slash(frame), get_namespace(topic));
        let mut windows_nanos = WINDOWS_NANOS.into_iter();
        let chain = loop {
            let is_exhausted = windows_nanos
                .next()
                .map(|window_nanos| self.load_window(recording, log_nanos, window_nanos))
                .is_none();
            let chain = self.follow_chain(&namespace, frame, stamp_nanos, log_nanos);
            let search_key = (chain.root.clone(), log_nanos / ROOT_SEARCH_INTERVAL_NANOS);
            let is_root_known = WORLD_FRAMES.contains(&chain.root.rsplit('/').next().unwrap_or_default())
                || self.searched_roots.contains(&search_key);
            if is_exhausted {
                self.searched_roots.insert(search_key);
            }
            if is_exhausted || is_root_known && chain.quality == LookupQuality::Exact {
                break chain;
            }
        };
        let is_z_down = chain.root == NED_FRAME;
        let world_from_root =
            Transform::new(DVec3::ZERO, if is_z_down { ENU_FROM_NED } else { DQuat::IDENTITY });
        Placement {
            world_from_sensor: world_from_root * chain.root_from_frame,
            is_z_down,
            has_transform: chain.root != frame,
            problem: self
                .describe_problem(&namespace, frame, &chain)
                .map(|(reason, text)| PlacementProblem { reason, warning: format!("{topic}: {text}") }),
        }
    }

    fn describe_problem(
        &self,
        namespace: &str,
        frame: &str,
        chain: &Chain,
    ) -> Option<(HealthReason, String)> {
        if chain.root == frame
            && !self.trees.is_empty()
            && !self.list_trees(namespace).any(|tree| tree.contains_frame(frame))
        {
            Some((
                HealthReason::NoTransform,
                format!(
                    "the frame {frame:?} cannot be placed, because no transform names it; it is drawn at the origin"
                ),
            ))
        } else if chain.quality == LookupQuality::Outdated {
            let window_s = MAX_WINDOW_NANOS / 1_000_000_000;
            Some((
                HealthReason::NoTransform,
                format!(
                    "some frames cannot be placed, because a transform from {frame:?} to {:?} has no value within {window_s} s",
                    chain.root
                ),
            ))
        } else {
            chain.uses_log_time.then(|| {
                let text =
                    "its stamps are on another clock than the transforms, so frames are placed by log time";
                (HealthReason::ClockOffset, text.to_owned())
            })
        }
    }

    /// Returns the trees of the namespaces that contain `namespace`, innermost first. A single tree serves all topics.
    fn list_trees(&self, namespace: &str) -> impl Iterator<Item = &TfTree> {
        let trees = self.trees.iter().rev();
        trees
            .filter(move |(prefix, _)| namespace.starts_with(*prefix) || self.trees.len() == 1)
            .map(|(_, tree)| tree)
    }

    fn follow_chain(&self, namespace: &str, frame: &str, stamp_nanos: u64, log_nanos: u64) -> Chain {
        let (mut root, mut root_from_frame) = (frame, FrameTransform::IDENTITY);
        let (mut quality, mut uses_log_time) = (LookupQuality::Exact, false);
        for _ in 0..MAX_DEPTH {
            let Some(edge) =
                self.list_trees(namespace).find_map(|tree| tree.lookup_edge(root, stamp_nanos, log_nanos))
            else {
                break;
            };
            (root, root_from_frame) = (edge.parent, edge.parent_from_child * root_from_frame);
            (quality, uses_log_time) = (quality.max(edge.quality), uses_log_time || edge.uses_log_time);
        }
        Chain { root: root.to_owned(), root_from_frame, quality, uses_log_time }
    }

    /// Extends `loaded_nanos` to cover `window_nanos` on each side of `log_nanos`.
    fn load_window(&mut self, recording: &mut Recording, log_nanos: u64, window_nanos: u64) {
        // After a seek, entries on both sides of an unread stretch must not be interpolated.
        if !self.loaded_nanos.contains(&log_nanos) || self.loaded_nanos.end - log_nanos > 2 * MAX_WINDOW_NANOS
        {
            self.discard_before(u64::MAX);
            self.loaded_nanos = log_nanos..log_nanos;
        } else if log_nanos - self.loaded_nanos.start > 2 * MAX_WINDOW_NANOS {
            self.discard_before(log_nanos - MAX_WINDOW_NANOS);
        }
        let Range { start, end } = self.loaded_nanos;
        self.loaded_nanos = start.min(log_nanos.saturating_sub(window_nanos))
            ..end.max(log_nanos.saturating_add(window_nanos));
        for unread_nanos in [self.loaded_nanos.start..start, end..self.loaded_nanos.end]
            .into_iter()
            .filter(|range| !range.is_empty())
        {
            for topic in list_tf_topics(recording) {
                let count_before = |nanos: u64| {
                    nanos.checked_sub(1).map_or(0, |nanos| recording.topics[topic].count_until(nanos))
                };
                let indices = count_before(unread_nanos.start)..count_before(unread_nanos.end);
                self.read_messages(recording, topic, indices);
            }
        }
    }

    fn discard_before(&mut self, log_nanos: u64) {
        self.trees.values_mut().for_each(|tree| tree.discard_before(log_nanos));
        self.loaded_nanos.start = log_nanos;
    }

    /// Skips a corrupt message: lookups use the neighbouring transforms, and the frames in the same chunk report the
    /// error.
    fn read_messages(&mut self, recording: &mut Recording, topic: usize, indices: Range<usize>) {
        let tree = self.trees.entry(get_namespace(&recording.topics[topic].name)).or_default();
        let is_static = recording.topics[topic].content == TopicContent::StaticTf;
        for index in indices {
            let Some(log_nanos) = recording.topics[topic].log_nanos(index) else { break };
            let message =
                recording.read_message_prefix::<msg::TFMessage>(topic, index, u64::MAX).unwrap_or_default();
            message.transforms.iter().for_each(|stamped| tree.insert(stamped, log_nanos, is_static));
        }
    }
}

fn list_tf_topics(recording: &Recording) -> Vec<usize> {
    recording.find_topics(TopicContent::Tf).chain(recording.find_topics(TopicContent::StaticTf)).collect()
}
