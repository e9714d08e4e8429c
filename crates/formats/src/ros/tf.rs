//! The transforms of one TF namespace: the parent of each frame, and its pose in that parent over time.

use std::collections::{BTreeMap, HashMap};

use glam::{DQuat, DVec3};
use lidarscope_core::frames::{Sensor, Transform};

use super::msg::{self, TransformStamped};

/// A transform between two frames whose names are known only at run time.
pub type FrameTransform = Transform<Sensor, Sensor>;

/// Stamps of one clock differ from their log times by latency only, which is far less than this.
const MAX_LATENCY_NANOS: u64 = 30_000_000_000;

#[derive(Default)]
pub struct TfTree {
    by_child: HashMap<String, Edge>,
}

#[derive(Default)]
struct Edge {
    /// Keyed by log time, because a static transform holds from its arrival, whatever its stamp.
    static_entries: BTreeMap<u64, Entry>,
    /// Keyed by stamp.
    dynamic_entries: BTreeMap<u64, Entry>,
    /// It is never discarded, so it serves a frame whose transform was published only once.
    first_dynamic_entry: Option<Entry>,
}

#[derive(Clone, PartialEq)]
struct Entry {
    parent: String,
    parent_from_child: FrameTransform,
    log_nanos: u64,
}

pub struct EdgeLookup<'a> {
    pub parent: &'a str,
    pub parent_from_child: FrameTransform,
    pub quality: LookupQuality,
    /// The stamp was on another clock than the transforms, so the log time was used.
    pub uses_log_time: bool,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LookupQuality {
    /// The transform is static, or was interpolated between two entries.
    Exact,
    /// The time lies before or after all entries, so the nearest one was used.
    Nearest,
    /// The edge is dynamic, but has no current entry.
    Outdated,
}

impl TfTree {
    pub fn insert(&mut self, stamped: &TransformStamped, log_nanos: u64, is_static: bool) {
        let msg::Transform { translation, rotation } = &stamped.transform;
        let translation_m = DVec3::new(translation.x, translation.y, translation.z);
        let rotation = DQuat::from_xyzw(rotation.x, rotation.y, rotation.z, rotation.w).normalize();
        if !translation_m.is_finite() || !rotation.is_finite() {
            return;
        }
        let parent = strip_leading_slash(&stamped.header.frame_id).to_owned();
        let entry =
            Entry { parent, parent_from_child: FrameTransform::new(translation_m, rotation), log_nanos };
        let edge = self.by_child.entry(strip_leading_slash(&stamped.child_frame_id).to_owned()).or_default();
        if is_static {
            // Some bridges republish their static transforms with every frame.
            let previous = edge.static_entries.range(..=log_nanos).next_back();
            if previous.is_none_or(|(_, previous)| Entry { log_nanos, ..previous.clone() } != entry) {
                edge.static_entries.insert(log_nanos, entry);
            }
        } else {
            edge.first_dynamic_entry.get_or_insert_with(|| entry.clone());
            let stamp_nanos = Some(stamped.header.stamp.nanos).filter(|nanos| *nanos > 0);
            edge.dynamic_entries.insert(stamp_nanos.unwrap_or(log_nanos), entry);
        }
    }

    /// Discards the dynamic transforms that were logged before `log_nanos`.
    pub fn discard_before(&mut self, log_nanos: u64) {
        self.by_child
            .values_mut()
            .for_each(|edge| edge.dynamic_entries.retain(|_, entry| entry.log_nanos >= log_nanos));
    }

    /// Whether `frame` is the parent or the child of any transform.
    pub fn contains_frame(&self, frame: &str) -> bool {
        let entries = self
            .by_child
            .values()
            .flat_map(|edge| edge.static_entries.values().chain(&edge.first_dynamic_entry));
        self.by_child.contains_key(frame) || entries.into_iter().any(|entry| entry.parent == frame)
    }

    /// Returns the pose of `child` in its parent for a message with these times, or `None` if it has no parent.
    pub fn lookup_edge(&self, child: &str, stamp_nanos: u64, log_nanos: u64) -> Option<EdgeLookup<'_>> {
        let edge = self.by_child.get(child)?;
        let static_entry = || {
            let entries = &edge.static_entries;
            entries.range(..=log_nanos).next_back().or(entries.first_key_value()).map(|(_, entry)| entry)
        };
        edge.lookup_dynamic(stamp_nanos, log_nanos)
            .or_else(|| static_entry().map(|entry| entry.to_lookup(LookupQuality::Exact)))
            .or_else(|| {
                edge.first_dynamic_entry.as_ref().map(|entry| entry.to_lookup(LookupQuality::Outdated))
            })
    }
}

impl Edge {
    fn lookup_dynamic(&self, stamp_nanos: u64, log_nanos: u64) -> Option<EdgeLookup<'_>> {
        let entries = &self.dynamic_entries;
        let (before, after) =
            (entries.range(..=stamp_nanos).next_back(), entries.range(stamp_nanos..).next());
        let (&nearest_nanos, nearest) =
            before.into_iter().chain(after).min_by_key(|(nanos, _)| nanos.abs_diff(stamp_nanos))?;
        // The stamp that a transform logged together with the message would have.
        let edge_clock_nanos = (u128::from(nearest_nanos) + u128::from(log_nanos))
            .saturating_sub(nearest.log_nanos.into()) as u64;
        if nearest_nanos.abs_diff(stamp_nanos).min(edge_clock_nanos.abs_diff(stamp_nanos)) > MAX_LATENCY_NANOS
        {
            return Some(EdgeLookup { uses_log_time: true, ..self.interpolate(edge_clock_nanos)? });
        }
        self.interpolate(stamp_nanos)
    }

    fn interpolate(&self, stamp_nanos: u64) -> Option<EdgeLookup<'_>> {
        let entries = &self.dynamic_entries;
        match (entries.range(..=stamp_nanos).next_back(), entries.range(stamp_nanos..).next()) {
            (Some((start, before)), Some((end, after))) if start < end && before.parent == after.parent => {
                let fraction = (stamp_nanos - start) as f64 / (end - start) as f64;
                let (from, to) = (before.parent_from_child, after.parent_from_child);
                let parent_from_child = FrameTransform::new(
                    from.translation_m.lerp(to.translation_m, fraction),
                    from.rotation.slerp(to.rotation, fraction),
                );
                Some(EdgeLookup { parent_from_child, ..before.to_lookup(LookupQuality::Exact) })
            }
            (Some((_, before)), Some(_)) => Some(before.to_lookup(LookupQuality::Exact)),
            (before, after) => before.or(after).map(|(_, entry)| entry.to_lookup(LookupQuality::Nearest)),
        }
    }
}

impl Entry {
    fn to_lookup(&self, quality: LookupQuality) -> EdgeLookup<'_> {
        EdgeLookup {
            parent: &self.parent,
            parent_from_child: self.parent_from_child,
            quality,
            uses_log_time: false,
        }
    }
}

/// The original tf wrote `/base_link` for tf2's `base_link`, and old bags contain both forms.
pub fn strip_leading_slash(frame: &str) -> &str {
    frame.trim_start_matches('/')
}
