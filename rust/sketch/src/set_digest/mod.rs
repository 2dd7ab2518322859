//! SetDigest: a HyperLogLog of a set, and its smallest hashes, each with the number of times that it came.

mod view;

pub use view::SetDigestView;

use crate::minhash::{Table, Values};
use crate::{Error, ErrorKind, Hll, HllView, MergeRules, Precision, Result, SwitchPoint};

/// A SetDigest being built or merged. Ask questions of its bytes, through [`SetDigestView`].
///
/// It starts as *no sketch*, like [`Hll`]. The smallest limit among the inputs wins, the result never depends on their
/// order or grouping, and a failed merge changes nothing. Counts add up, so an input that is merged twice shows.
#[derive(Clone, Debug)]
pub struct SetDigest {
    hll: Hll,
    /// With no sketch, its limit is above all others.
    table: Table<Counts>,
}

impl SetDigest {
    /// How many hashes `make_set_digest` keeps.
    pub const LIMIT: usize = 8192;
    /// The precision of the HyperLogLog that `make_set_digest` builds.
    pub const PRECISION: Precision = Precision::new(11).expect("within the limits");

    /// No sketch.
    pub fn new() -> Self {
        Self { hll: Hll::new(), table: Table::new(usize::MAX, Counts) }
    }

    /// Loads Presto's bytes. No bytes are no sketch.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut digest = Self::new();
        digest.merge_bytes(bytes, SwitchPoint::Merge)?;
        Ok(digest)
    }

    /// Adds a row, given its hash from [`crate::hash`].
    #[inline]
    pub fn insert(&mut self, hash: u64) {
        self.insert_all(&[hash]);
    }

    /// Adds many rows.
    #[inline]
    pub fn insert_all(&mut self, hashes: &[u64]) {
        if !hashes.is_empty() {
            self.table.limit_to(Self::LIMIT);
        }
        self.hll.insert_all(hashes, Self::PRECISION);
        // It only falls, so one from before these rows rules out none too many.
        let threshold = self.table.threshold();
        for key in hashes.iter().map(|&hash| hash as i64).filter(|&key| key <= threshold) {
            self.table.absorb(std::iter::once((key, 1)));
        }
    }

    /// Validates Presto's bytes and merges them in, with no sketch in between. No bytes are skipped.
    pub fn merge_bytes(&mut self, bytes: &[u8], switch_point: SwitchPoint) -> Result<()> {
        if bytes.is_empty() { Ok(()) } else { self.merge_view(SetDigestView::parse(bytes)?, switch_point) }
    }

    /// Merges in a digest that is already validated.
    pub fn merge_view(&mut self, other: SetDigestView<'_>, switch_point: SwitchPoint) -> Result<()> {
        merge_hlls(&mut self.hll, other.hll(), switch_point)?;
        self.table.limit_to(other.limit());
        self.table.absorb(other.hash_counts());
        Ok(())
    }

    /// Merges in another accumulator.
    pub fn merge(&mut self, other: &Self, switch_point: SwitchPoint) -> Result<()> {
        let Some(hll) = other.hll.view() else { return Ok(()) };
        merge_hlls(&mut self.hll, hll, switch_point)?;
        let other = other.table.settled();
        self.table.limit_to(other.k());
        self.table.absorb(other.keys().iter().copied().zip(other.slots().iter().copied()));
        Ok(())
    }

    /// Appends Presto's bytes.
    pub fn write(&self, out: &mut Vec<u8>) {
        if self.hll.view().is_some() {
            let table = self.table.settled();
            view::write(&self.hll, table.k(), table.keys(), table.slots(), out);
        }
    }

    /// Presto's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        bytes
    }
}

impl Default for SetDigest {
    fn default() -> Self {
        Self::new()
    }
}

/// The error has its own words, since no function folds a digest.
#[inline]
fn merge_hlls(ours: &mut Hll, theirs: HllView<'_>, switch_point: SwitchPoint) -> Result<()> {
    ours.merge_view(theirs, MergeRules { switch_point, fold_to: None }).map_err(|_| {
        let (a, b) = (ours.view().unwrap_or(theirs).precision(), theirs.precision());
        let cause = format_args!("cannot merge SetDigests with HyperLogLogs of {a} and {b}");
        Error::new(ErrorKind::PrecisionMismatch, cause)
    })
}

/// Counts are positive and stop at the largest, so they add up alike in any order.
#[derive(Clone, Debug)]
struct Counts;

impl Values for Counts {
    type Slot = i16;
    type Input<'a> = i16;

    #[inline]
    fn adopt(&mut self, count: i16) -> i16 {
        count
    }

    #[inline]
    fn merge(&mut self, slot: &mut i16, count: i16) {
        *slot = slot.saturating_add(count);
    }

    #[inline]
    fn join(&mut self, slot: &mut i16, from: i16) {
        self.merge(slot, from);
    }

    #[inline]
    fn discard(&mut self, _: i16) {}
}
