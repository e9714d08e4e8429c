//! The count of dropped samples, split by cause.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Cumulative counts that add up to `dropped`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct DroppedByCause {
    /// Samples that were never produced.
    pub source: u64,
    /// Samples that were produced, but did not arrive.
    pub transport: u64,
    /// Samples for which the data does not show which of the two applies.
    pub unknown: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DropCause {
    Source,
    Transport,
    Unknown,
}

impl DropCause {
    pub const ALL: [Self; 3] = [Self::Source, Self::Transport, Self::Unknown];

    /// The key in `dropped_by_cause`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Transport => "transport",
            Self::Unknown => "unknown",
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Source => "never produced by the source",
            Self::Transport => "lost in transport",
            Self::Unknown => "of unknown cause: never produced, or lost in transport",
        }
    }
}

impl DroppedByCause {
    pub fn from_cause(cause: DropCause, count: u64) -> Self {
        let [source, transport, unknown] = DropCause::ALL.map(|other| if other == cause { count } else { 0 });
        Self { source, transport, unknown }
    }

    pub fn get_count(self, cause: DropCause) -> u64 {
        match cause {
            DropCause::Source => self.source,
            DropCause::Transport => self.transport,
            DropCause::Unknown => self.unknown,
        }
    }

    pub fn get_total(self) -> u64 {
        self.source.saturating_add(self.transport).saturating_add(self.unknown)
    }

    /// Splits the `count` samples dropped since `earlier`. Those that neither of the known causes accounts for are of
    /// unknown cause.
    pub fn split_since(self, earlier: Self, count: u64) -> Self {
        let source = self.source.saturating_sub(earlier.source).min(count);
        let transport = self.transport.saturating_sub(earlier.transport).min(count - source);
        Self { source, transport, unknown: count - source - transport }
    }

    /// Describes the `count` samples dropped since `earlier`, as in `2 never produced by the source`.
    pub fn describe_since(self, earlier: Self, count: u64) -> String {
        let counts = self.split_since(earlier, count);
        let causes = DropCause::ALL.into_iter().filter(|cause| counts.get_count(*cause) > 0);
        let parts = causes.map(|cause| format!("{} {}", counts.get_count(cause), cause.describe()));
        Vec::from_iter(parts).join(", ")
    }
}

impl AddAssign for DroppedByCause {
    /// Saturates so that the total still fits, whatever the stamps of a corrupt file imply.
    fn add_assign(&mut self, other: Self) {
        self.source += other.source.min(u64::MAX - self.get_total());
        self.transport += other.transport.min(u64::MAX - self.get_total());
        self.unknown += other.unknown.min(u64::MAX - self.get_total());
    }
}
