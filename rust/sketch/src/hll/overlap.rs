//! How two HyperLogLogs overlap, which Presto cannot say.

use super::entry::{self, Entry};
use super::{HllView, estimator, joint};
use crate::Precision;

/// The three parts of two sets. Unless a sketch was folded, `both` and its own part add up to Presto's count of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overlap {
    /// The values in both. It is never above the count of either.
    pub both: u64,
    /// The values in the first, and not in the second.
    pub only_first: u64,
    /// The values in the second, and not in the first.
    pub only_second: u64,
}

impl Overlap {
    /// The share of the union that is in both. NaN for two empty sets.
    pub fn jaccard_index(&self) -> f64 {
        match u128::from(self.both) + u128::from(self.only_first) + u128::from(self.only_second) {
            0 => f64::NAN,
            union => self.both as f64 / union as f64,
        }
    }
}

impl HllView<'_> {
    /// Two sparse sketches are compared entry by entry. Otherwise the registers give the most likely share of the
    /// smaller set that is in the larger. Entries suit any precision, and of two dense sketches the finer is folded.
    pub fn overlap(&self, other: &HllView<'_>) -> Overlap {
        let parts = |both, [first, second]: [u64; 2]| Overlap {
            both,
            only_first: first - both,
            only_second: second - both,
        };
        let dense = || [self, other].into_iter().filter(|view| !view.is_sparse());
        let Some(precision) = dense().map(|view| view.precision).min() else {
            let [ours, theirs] = [self, other].map(|view| view.entries().unwrap_or_default());
            let both = estimator::sparse(shared(&ours, &theirs));
            return parts(both, [self.cardinality(), other.cardinality()]);
        };
        let [a, b] = [self, other].map(|view| Side::of(view, precision));
        // One order for either order of the arguments, so that not even a rounding depends on it.
        let (smaller, larger) = if a <= b { (&a, &b) } else { (&b, &a) };
        let share = joint::contained_share(&smaller.registers, &larger.registers);
        let mut overlap =
            parts(((share * smaller.count as f64).round() as u64).min(smaller.count), [a.count, b.count]);
        // Folding can raise a count a little.
        for folded in dense().filter(|view| view.precision > precision) {
            overlap.both = overlap.both.min(folded.cardinality());
        }
        overlap
    }
}

#[derive(PartialEq, PartialOrd)]
struct Side {
    count: u64,
    registers: Vec<u8>,
}

impl Side {
    fn of(view: &HllView<'_>, precision: Precision) -> Self {
        let mut registers = vec![0; precision.buckets()];
        view.merge_into(&mut registers);
        let count =
            if view.is_sparse() { view.cardinality() } else { estimator::dense(precision, &registers) };
        Self { count, registers }
    }
}

/// By prefix alone, as a union joins them.
fn shared(a: &[Entry], b: &[Entry]) -> usize {
    let (mut in_a, mut in_b, mut count) = (0, 0, 0);
    while in_a < a.len() && in_b < b.len() {
        let (ours, theirs) = (entry::prefix(a[in_a]), entry::prefix(b[in_b]));
        count += usize::from(ours == theirs);
        in_a += usize::from(ours <= theirs);
        in_b += usize::from(ours >= theirs);
    }
    count
}
