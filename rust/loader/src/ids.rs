//! The ids of runs and loads. Tables and ledgers keep them.

use serde::{Deserialize, Serialize};

/// A load's id is its run's, followed by this many bits that number the run's INSERTs.
pub const RUN_SHIFT: u32 = 24;

/// Never 0, which is what the hidden column has in an unmarked row.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub struct RunId(pub u64);

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct LoadId(pub u64);

impl RunId {
    pub const LARGEST: u64 = u64::MAX >> RUN_SHIFT;

    /// `None` for an unmarked row's.
    pub fn from_column(value: u64) -> Option<Self> {
        (value != 0).then_some(Self(value))
    }

    /// `None` once the run has used up its ids.
    pub fn load(self, number: u64) -> Option<LoadId> {
        (number < 1 << RUN_SHIFT).then_some(LoadId(self.0 << RUN_SHIFT | number))
    }
}

impl LoadId {
    pub fn run(self) -> RunId {
        RunId(self.0 >> RUN_SHIFT)
    }
}

impl std::fmt::Display for LoadId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::str::FromStr for LoadId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}
