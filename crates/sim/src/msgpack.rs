//! MessagePack encoding in each dialect.

use lidarscope_airsim::Dialect;
use serde::Serialize;

/// Encodes structs as arrays for Colosseum and as maps for the other dialects.
pub fn encode(value: &impl Serialize, dialect: Dialect) -> Vec<u8> {
    let bytes =
        if dialect == Dialect::Colosseum { rmp_serde::to_vec(value) } else { rmp_serde::to_vec_named(value) };
    bytes.expect("encoding to a Vec cannot fail")
}
