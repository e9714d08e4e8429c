//! Sorts points by ring, so that each point is close to its predecessor.

use bytemuck::Zeroable;
use glam::Vec3;
use multiversion::multiversion;

use crate::scan::bin::cast_small_to_u32;

/// The number of elevation buckets. Near the horizon each spans about 0.06 degrees, which is half the ring
/// spacing of the densest lidars.
const BUCKET_COUNT: usize = 2048;
const PROBE_COUNT: usize = 64;

/// Unused elements between buckets. Without them, buckets of one power-of-two size would all map to the same
/// few cache sets.
const BUCKET_PADDING: usize = 17;

/// The ring of each point. Sources rarely provide it, so the elevation bucket is used instead.
pub struct Rings {
    buckets: Vec<u16>,
    counts: [u32; BUCKET_COUNT],
}

impl Rings {
    /// Returns `None` if the points are already sorted by ring.
    pub fn from_points(points_m: &[Vec3]) -> Option<Self> {
        // An odd stride avoids aliasing with a power-of-two ring count.
        let probes = points_m.windows(2).step_by((points_m.len() / PROBE_COUNT) | 1);
        let same_ring_count = probes
            .clone()
            .filter(|pair| compute_bucket(pair[0]).abs_diff(compute_bucket(pair[1])) <= 1)
            .count();
        if same_ring_count * 4 >= probes.count() * 3 {
            return None;
        }
        let (buckets, mut counts) = (compute_buckets(points_m), [0; BUCKET_COUNT]);
        for &bucket in &buckets {
            counts[usize::from(bucket) % BUCKET_COUNT] += 1;
        }
        Some(Self { buckets, counts })
    }

    /// Sorts one value per point by ring. Empty `values` give an empty result.
    pub fn sort_values<T: Copy + Zeroable>(&self, values: &[T]) -> Vec<T> {
        if values.is_empty() {
            return Vec::new();
        }
        let mut padded_len = 0;
        let mut ends = self.counts.map(|count| {
            let start = padded_len;
            padded_len += if count == 0 { 0 } else { count as usize + BUCKET_PADDING };
            start
        });
        let mut sorted = bytemuck::zeroed_vec(padded_len);
        for (&bucket, &value) in self.buckets.iter().zip(values) {
            let end = &mut ends[usize::from(bucket) % BUCKET_COUNT];
            sorted[*end] = value;
            *end += 1;
        }
        let mut len = 0;
        for (&end, count) in ends.iter().zip(self.counts).filter(|(_, count)| *count > 0) {
            sorted.copy_within(end - count as usize..end, len);
            len += count as usize;
        }
        sorted.truncate(len);
        sorted
    }
}

#[multiversion(targets = "simd")]
fn compute_buckets(points_m: &[Vec3]) -> Vec<u16> {
    let mut buckets = vec![0; points_m.len()];
    for (slot, &point_m) in buckets.iter_mut().zip(points_m) {
        *slot = compute_bucket(point_m);
    }
    buckets
}

#[inline(always)]
fn compute_bucket(point_m: Vec3) -> u16 {
    let sine = point_m.z / point_m.length();
    cast_small_to_u32((sine + 1.0) * (BUCKET_COUNT / 2 - 1) as f32) as u16
}
