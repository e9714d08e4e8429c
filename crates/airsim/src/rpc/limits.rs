//! Limits on the size and duration of a reply.

use std::time::Duration;

/// Twice the size of the largest GPU lidar reply.
pub const MAX_REPLY_BYTES: u64 = 256 << 20;

/// The maximum nesting depth of a message. AirSim's replies have depth 4.
pub const MAX_NESTING: usize = 32;

/// The timeout of each connection attempt, read and write.
pub const TIMEOUT: Duration = Duration::from_secs(5);
/// The minimum transfer rate of a reply. A reply fails once it is `TIMEOUT` behind this rate, so its total time is
/// at most `TIMEOUT` plus its size divided by the rate, after the first byte.
pub const MIN_REPLY_BYTES_PER_S: u32 = 16 << 10;
