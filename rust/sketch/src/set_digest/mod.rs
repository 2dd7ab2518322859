//! SetDigest: a HyperLogLog of a set, and its smallest hashes, each with the number of times that it came.

mod view;

pub use view::SetDigestView;

use crate::format::Format;
use crate::minhash::{Table, Values};
use crate::{Error, ErrorKind, Hll, HllView, MergeRules, Parameters, Precision, Result, Sketch, SwitchPoint};

/// A SetDigest being built or merged. Ask questions of its bytes, through [`SetDigestView`].
///
/// The smallest limit among the inputs wins, and their counts add up.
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
}

impl Format for SetDigest {
    /// Where it has a HyperLogLog's tag, a KHyperLogLog has the low byte of its buckets, a multiple of 16.
    fn resembles(bytes: &[u8]) -> bool {
        matches!(bytes, [1, _, _, _, _, 1..=3, ..])
    }

    fn read(bytes: &[u8]) -> Result<SetDigestView<'_>> {
        SetDigestView::read(bytes)
    }
}

impl Sketch for SetDigest {
    const NAME: &'static str = "SetDigest";
    const MAX_BYTES: usize = 11 << 20;
    const COUNTS_REPEATS: bool = true;

    type View<'a> = SetDigestView<'a>;

    #[inline(always)]
    fn parse(bytes: &[u8]) -> Result<SetDigestView<'_>> {
        Self::read_or_explain(bytes)
    }

    fn parameters(view: &SetDigestView<'_>) -> Option<Parameters> {
        (!view.hll().is_empty()).then_some(Parameters::Precision(view.hll().precision()))
    }

    fn merge_view(&mut self, other: SetDigestView<'_>, rules: MergeRules) -> Result<()> {
        merge_hlls(&mut self.hll, other.hll(), rules.switch_point)?;
        self.table.limit_to(other.limit());
        self.table.absorb(other.hash_counts());
        Ok(())
    }

    fn merge(&mut self, other: &Self, rules: MergeRules) -> Result<()> {
        let Some(hll) = other.hll.view() else { return Ok(()) };
        merge_hlls(&mut self.hll, hll, rules.switch_point)?;
        let other = other.table.settled();
        self.table.limit_to(other.k());
        self.table.absorb(other.keys().iter().copied().zip(other.slots().iter().copied()));
        Ok(())
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        if self.hll.view().is_some() {
            let table = self.table.settled();
            view::write(&self.hll, table.k(), table.keys(), table.slots(), out);
        }
        Ok(())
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
