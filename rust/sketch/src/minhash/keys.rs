//! Keys in Presto's bytes, and how two lists of them compare.

use std::cmp::Ordering;

use crate::{Error, Result};

/// Hashes, ascending as signed numbers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Keys<'a>(&'a [[u8; 8]]);

impl<'a> Keys<'a> {
    /// `start` is their offset in the sketch.
    pub fn validate(keys: &'a [[u8; 8]], start: usize) -> Result<Self> {
        let keys = Self(keys);
        match keys.iter().zip(keys.iter().skip(1)).position(|(before, after)| before >= after) {
            Some(index) => {
                Err(Error::malformed(start + 8 * (index + 1), "a key is repeated or out of order"))
            }
            None => Ok(keys),
        }
    }

    pub fn len(self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = i64> + ExactSizeIterator + use<'a> {
        self.0.iter().map(|&key| i64::from_le_bytes(key))
    }

    /// Each key of either, ascending, with `Less` if only `self` has it, `Greater` if only `other`, else `Equal`.
    pub fn union(self, other: Self) -> impl Iterator<Item = (i64, Ordering)> {
        let (mut a, mut b) = (self.iter().peekable(), other.iter().peekable());
        std::iter::from_fn(move || {
            let side = match (a.peek(), b.peek()) {
                (Some(ours), Some(theirs)) => ours.cmp(theirs),
                (Some(_), None) => Ordering::Less,
                (None, _) => Ordering::Greater,
            };
            Some((a.next_if(|_| side.is_le()).or(b.next_if(|_| side.is_ge()))?, side))
        })
    }

    /// The number of keys in both.
    pub fn shared(self, other: Self) -> usize {
        self.shared_among(other, usize::MAX)
    }

    fn shared_among(self, other: Self, smallest: usize) -> usize {
        self.union(other).take(smallest).filter(|&(_, side)| side.is_eq()).count()
    }

    /// Presto's `jaccard_index`, which samples the union even where both sets are whole.
    pub fn jaccard_index(self, other: Self) -> f64 {
        let sample = self.len().min(other.len());
        ratio(self.shared_among(other, sample), sample)
    }

    /// Presto's estimate of the intersection of two sets whose union has `union` values.
    pub fn share_of_union(self, other: Self, union: i64) -> i64 {
        let scaled = self.jaccard_index(other) * union as f64;
        // Java's rounding: halves go up, and NaN is 0.
        (if scaled - scaled.floor() >= 0.5 { scaled.ceil() } else { scaled.floor() }) as i64
    }
}

/// With nothing to divide by, the positive NaN: x86 would make a negative one, which prints as `-nan`.
pub fn ratio(part: usize, whole: usize) -> f64 {
    if whole == 0 { f64::NAN } else { part as f64 / whole as f64 }
}
