//! The last 30 seconds of exact lidar frames, for a page that pauses and looks back.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};

use lidarscope_core::sample::Sample;
use lidarscope_core::wire::{FieldRequest, Recalled, WireFrame};
use parking_lot::Mutex;

use crate::dispatcher::Sink;
use crate::published::PublishedSample;

const MAX_AGE_MS: f64 = 30_000.0;

/// Holds the full 30 seconds at 50,000 points a sample.
const MAX_BYTES: usize = 256 << 20;

/// Each snapshot can retain `MAX_BYTES`. A further snapshot empties the oldest, whose page keeps what it shows.
const MAX_SNAPSHOTS: usize = 4;

#[derive(Default)]
pub struct History {
    frames: Mutex<Frames>,
    snapshots: Mutex<VecDeque<Weak<HistorySnapshot>>>,
}

/// The history at the time that a page paused.
pub struct HistorySnapshot(Mutex<Frames>);

#[derive(Clone, Default)]
struct Frames {
    /// Oldest first.
    samples: VecDeque<Arc<Sample>>,
    /// The newest evicted frame of each listed lidar, so that a stopped lidar can still be shown.
    last_evicted: BTreeMap<Arc<str>, Arc<Sample>>,
    /// Of `samples` and `last_evicted` together.
    size_bytes: usize,
}

impl Sink for History {
    fn accept_sample(&self, published: &Arc<PublishedSample>) {
        let newest = &published.sample;
        if newest.lidar().is_none() {
            return;
        }
        let frames = &mut *self.frames.lock();
        frames.size_bytes += newest.size_bytes();
        frames.samples.push_back(Arc::clone(newest));
        while let Some(oldest) = frames.samples.pop_front_if(|oldest| {
            frames.size_bytes > MAX_BYTES || newest.arrived_unix_ms - oldest.arrived_unix_ms > MAX_AGE_MS
        }) {
            let replaced = frames.last_evicted.insert(oldest.header.sensor_id.clone(), oldest);
            frames.size_bytes -= replaced.map_or(0, |sample| sample.size_bytes());
        }
    }

    fn accept_revision(&self, published: &Arc<PublishedSample>) {
        let (frames, revised) = (&mut *self.frames.lock(), &published.sample);
        let mut samples = frames.last_evicted.values_mut().chain(&mut frames.samples);
        if let Some(latest) = samples.rfind(|sample| sample.header.sensor_id == revised.header.sensor_id) {
            frames.size_bytes = frames.size_bytes + revised.size_bytes() - latest.size_bytes();
            *latest = Arc::clone(revised);
        }
    }

    fn remove_sensor(&self, sensor_id: &str) {
        let frames = &mut *self.frames.lock();
        frames.samples.retain(|sample| *sample.header.sensor_id != *sensor_id);
        frames.last_evicted.remove(sensor_id);
        frames.size_bytes = frames.list_samples().map(|sample| sample.size_bytes()).sum();
    }
}

impl Frames {
    /// In order of arrival for each lidar.
    fn list_samples(&self) -> impl DoubleEndedIterator<Item = &Arc<Sample>> {
        self.last_evicted.values().chain(&self.samples)
    }
}

impl History {
    /// Searches the snapshots first, because a paused page must get the scan that it shows, and not a later revision.
    pub(crate) fn find_sample(&self, is_match: impl Fn(&Sample) -> bool) -> Option<Arc<Sample>> {
        let find =
            |frames: &Mutex<Frames>| frames.lock().list_samples().rfind(|sample| is_match(sample)).cloned();
        let snapshots = Vec::from_iter(self.snapshots.lock().iter().rev().filter_map(Weak::upgrade));
        snapshots.iter().find_map(|snapshot| find(&snapshot.0)).or_else(|| find(&self.frames))
    }

    pub fn take_snapshot(&self) -> Arc<HistorySnapshot> {
        let snapshot = Arc::new(HistorySnapshot(Mutex::new(self.frames.lock().clone())));
        let mut snapshots = self.snapshots.lock();
        snapshots.retain(|snapshot| snapshot.strong_count() > 0);
        snapshots.push_back(Arc::downgrade(&snapshot));
        if snapshots.len() > MAX_SNAPSHOTS
            && let Some(oldest) = snapshots.pop_front().and_then(|oldest| oldest.upgrade())
        {
            *oldest.0.lock() = Frames::default();
        }
        snapshot
    }
}

impl HistorySnapshot {
    /// Returns each lidar's last frame at `unix_ms`, if it is still held.
    pub fn recall_frames(&self, unix_ms: f64, field: Option<&FieldRequest>) -> Recalled {
        let frames = self.0.lock().clone();
        let ends = frames.samples.front().zip(frames.samples.back());
        let kept_unix_ms = ends.map(|(oldest, newest)| [oldest.arrived_unix_ms, newest.arrived_unix_ms]);
        let earlier = frames.list_samples().filter(|sample| sample.arrived_unix_ms <= unix_ms);
        let mut latest = BTreeMap::new();
        latest.extend(earlier.map(|sample| (&sample.header.sensor_id, sample)));
        Recalled {
            kept_unix_ms,
            samples: latest
                .values()
                .map(|sample| sample.map_lidar(|frame| WireFrame::exact(frame, field)))
                .collect(),
        }
    }
}
