//! Tests the formats on generated inputs. The end-to-end tests cover independent readers and writers.

mod binary_clouds;
mod cloud_layouts;
mod npy;
mod recordings;
mod ros;
mod stored;
mod text_clouds;

use rand::RngExt;
use rand::rngs::SmallRng;

/// Truncates `bytes`, or overwrites up to three of them.
fn corrupt_bytes(bytes: &[u8], rng: &mut SmallRng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    if rng.random_bool(0.3) {
        bytes.truncate(rng.random_range(1..bytes.len()));
    } else {
        for _ in 0..rng.random_range(1..4) {
            let index = rng.random_range(0..bytes.len());
            bytes[index] = [0, 0xff, b'9', rng.random()][rng.random_range(0..4)];
        }
    }
    bytes
}
