//! The segmentation id of a Cosys actor's name. Recordings store these ids, so the mapping must not change.

/// An f32 represents every integer of this many bits, and ROS's PointCloud and the shaders store ids as f32.
const ID_BITS: u32 = 24;

/// All suffixes of up to this many digits have distinct offsets below `1 << ID_BITS`.
const MAX_SUFFIX_DIGITS: usize = 7;

/// Returns the hash of `label` without its numeric suffix, plus an offset that is unique to the suffix. Unreal
/// numbers the instances of an actor, so most names differ only in the suffix, and those never share an id.
pub fn hash_label(label: &[u8]) -> i32 {
    let digit_count =
        label.iter().rev().take(MAX_SUFFIX_DIGITS).take_while(|byte| byte.is_ascii_digit()).count();
    let (stem, suffix) = label.split_at(label.len() - digit_count);
    // Bijective base 10 distinguishes "", "0" and "00".
    let offset = suffix.iter().fold(0, |offset, digit| 10 * offset + u64::from(digit - b'0') + 1);
    (hash_murmur64a(stem).wrapping_add(offset) % (1 << ID_BITS)) as i32
}

/// Austin Appleby's MurmurHash64A, little-endian and with a seed of 0.
fn hash_murmur64a(bytes: &[u8]) -> u64 {
    const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;
    let multiply = |value: u64| value.wrapping_mul(MULTIPLIER);
    let xor_shift = |value: u64| value ^ (value >> 47);
    let (words, tail) = bytes.as_chunks();
    let mut hash = words.iter().fold(multiply(bytes.len() as u64), |hash, &word| {
        multiply(hash ^ multiply(xor_shift(multiply(u64::from_le_bytes(word)))))
    });
    if !tail.is_empty() {
        hash = multiply(hash ^ tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
    }
    xor_shift(multiply(xor_shift(hash)))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn ids_are_fixed() {
        let labels = ["Wall", "out_of_range", "StaticMeshActor_", "StaticMeshActor_42"];
        assert_eq!(
            labels.map(|label| hash_label(label.as_bytes())),
            [10_137_558, 63_571, 7_246_140, 7_246_193]
        );
    }

    #[test]
    fn the_actors_of_a_large_level_have_distinct_ids_that_are_exact_as_f32() {
        let instances = (0..20_000).map(|index| format!("StaticMeshActor_{index}"));
        let props = ["Cube", "Cone_", "SM_Tree_", "SM_Wall_", "BP_Door_C_", "Landscape_", "Car"]
            .into_iter()
            .flat_map(|stem| (0..300).map(move |index| format!("{stem}{index}")));
        let edge_cases = ["", "7", "Cube", "Cube00", "Cube007", "Cube9999999", "Cube99999999999999999999999"];
        let mut ids = HashSet::new();
        for label in instances.chain(props).chain(edge_cases.map(String::from)) {
            let id = hash_label(label.as_bytes());
            assert!(ids.insert(id), "{label} shares the id {id}");
            assert!(id >= 0 && id as f32 as i32 == id, "{label} has the id {id}");
        }
    }
}
