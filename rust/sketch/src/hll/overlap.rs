//! How two HyperLogLogs overlap, which Presto cannot say.

use super::entry::{self, Entry};
use super::{HllView, estimator, joint};
use crate::kernel::portable;
use crate::share::is_precise_enough;
use crate::{Precision, Result};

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
    fn of(both: u64, [first, second]: [u64; 2]) -> Self {
        Self { both, only_first: first - both, only_second: second - both }
    }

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
    ///
    /// `None` where the registers cannot tell that share to within a quarter.
    pub fn overlap(&self, other: &HllView<'_>) -> Option<Overlap> {
        let Some(pair) = Pair::of(self, other) else {
            let both = estimator::sparse(shared(self, other));
            return Some(Overlap::of(both, [self.cardinality(), other.cardinality()]));
        };
        if !pair.can_tell() {
            return None;
        }
        let mut overlap = Overlap::of(pair.both(pair.share()), pair.counts);
        // Folding can raise a count a little.
        overlap.both = overlap.both.min(pair.unfolded_count);
        Some(overlap)
    }

    /// The lowest and highest numbers of values in both that are within `standard_deviations` (0 to 10) of the most
    /// likely. They are wide, and still hold, where [`overlap`](Self::overlap) has no answer.
    pub fn intersection_bounds(&self, other: &HllView<'_>, standard_deviations: f64) -> Result<(u64, u64)> {
        let most = self.bounds(standard_deviations)?.1.min(other.bounds(standard_deviations)?.1);
        let (lower, upper) = match Pair::of(self, other) {
            Some(pair) => pair.bounds(standard_deviations),
            None => {
                let (lower, upper) = estimator::sparse_bounds(shared(self, other), standard_deviations);
                let pairs = self.cardinality() as f64 * other.cardinality() as f64;
                (lower.saturating_sub(estimator::collisions(pairs, standard_deviations)), upper)
            }
        };
        Ok((lower.min(most), upper.min(most)))
    }
}

/// Two sketches as registers of one precision.
struct Pair {
    precision: Precision,
    smaller: Side,
    larger: Side,
    /// In the order of the arguments.
    counts: [u64; 2],
    /// The lowest count of a sketch before it was folded.
    unfolded_count: u64,
}

impl Pair {
    /// `None` if both are sparse.
    fn of(first: &HllView<'_>, second: &HllView<'_>) -> Option<Self> {
        let dense = || [first, second].into_iter().filter(|view| !view.is_sparse());
        let precision = dense().map(|view| view.precision).min()?;
        let folded = dense().filter(|view| view.precision > precision);
        let unfolded_count = folded.map(HllView::cardinality).min().unwrap_or(u64::MAX);
        let [a, b] = [first, second].map(|view| Side::of(view, precision));
        let counts = [a.count, b.count];
        // One order for either order of the arguments, so that not even a rounding depends on it.
        let (smaller, larger) = if a <= b { (a, b) } else { (b, a) };
        Some(Self { precision, smaller, larger, counts, unfolded_count })
    }

    /// A value of the smaller set that the larger lacks raises one of the larger's registers with the chance `raises`.
    /// Whether it raises or equals that register gives the likelihood `2 raises / (1 - raises)` of Fisher information on
    /// the share. The register's value adds over a fifth more, in simulation, even at the least favourable share.
    ///
    /// The estimate itself has no say, since choosing by it would favour the answers that erred.
    fn can_tell(&self) -> bool {
        let Self { smaller, larger, .. } = self;
        if smaller.count == 0 || smaller.registers == larger.registers {
            return true;
        }
        let buckets = self.precision.buckets() as f64;
        let raises = larger.registers.iter().map(|&it| portable::inverse_power(it)).sum::<f64>() / buckets;
        let of_share = (1.0 - raises) / (2.4 * raises * smaller.count as f64);
        let of_count =
            if smaller.is_sparse { 0.0 } else { estimator::standard_error(self.precision).powi(2) };
        // A small set errs by whole values, so one of them is added to the two standard errors.
        is_precise_enough(((of_share + of_count).sqrt() + 0.5 / smaller.count as f64).powi(2))
    }

    fn share(&self) -> f64 {
        joint::contained_share(&self.smaller.registers, &self.larger.registers)
    }

    fn both(&self, share: f64) -> u64 {
        ((share * self.smaller.count as f64).round() as u64).min(self.smaller.count)
    }

    /// The errors of the share and of the smaller count are nearly independent, so their squares add up.
    fn bounds(&self, deviations: f64) -> (u64, u64) {
        let (share, count) = (self.share(), self.smaller.count);
        let shares = joint::likely_shares(&self.smaller.registers, &self.larger.registers, share, deviations);
        let (fewest, most) = match self.smaller.is_sparse {
            true => estimator::sparse_bounds(count as usize, deviations),
            false => estimator::dense_bounds(self.precision, count, deviations),
        };
        let margin = |other_share: f64, other_count: u64| {
            let of_share = (other_share - share) * count.max(other_count) as f64;
            of_share.hypot(share * other_count.abs_diff(count) as f64).round() as u64
        };
        let both = self.both(share).min(self.unfolded_count);
        (both.saturating_sub(margin(shares[0], fewest)), both.saturating_add(margin(shares[1], most)))
    }
}

#[derive(PartialEq, PartialOrd)]
struct Side {
    count: u64,
    registers: Vec<u8>,
    is_sparse: bool,
}

impl Side {
    fn of(view: &HllView<'_>, precision: Precision) -> Self {
        let (mut registers, is_sparse) = (vec![0; precision.buckets()], view.is_sparse());
        view.merge_into(&mut registers);
        let count = if is_sparse { view.cardinality() } else { estimator::dense(precision, &registers) };
        Self { count, registers, is_sparse }
    }
}

/// The entries in both of two sparse sketches: by prefix alone, as a union joins them.
fn shared(a: &HllView<'_>, b: &HllView<'_>) -> usize {
    let [a, b] = [a, b].map(|view| view.entries().unwrap_or_default());
    let (a, b): (&[Entry], &[Entry]) = (&a, &b);
    let (mut in_a, mut in_b, mut count) = (0, 0, 0);
    while in_a < a.len() && in_b < b.len() {
        let (ours, theirs) = (entry::prefix(a[in_a]), entry::prefix(b[in_b]));
        count += usize::from(ours == theirs);
        in_a += usize::from(ours <= theirs);
        in_b += usize::from(ours >= theirs);
    }
    count
}
