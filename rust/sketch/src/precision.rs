//! A HyperLogLog's precision, and the sizes at which it turns dense.

use std::fmt;

use crate::{Error, Result};

/// The number of hash bits that choose a bucket: 4 to 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Precision(u8);

/// Presto turns a sparse sketch dense at slightly different sizes when inserting and when merging,
/// and the two forms estimate differently, so the choice shows in the answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SwitchPoint {
    /// As `approx_set` over one stream of rows.
    Insert,
    /// As `merge` over stored sketches.
    #[default]
    Merge,
}

impl Precision {
    /// 16 buckets.
    pub const MIN: Self = Self(4);
    /// 65,536 buckets.
    pub const MAX: Self = Self(16);
    /// 4,096 buckets, the default of `approx_set`.
    pub const DEFAULT: Self = Self(12);
    /// 2,048 buckets, the default of `approx_distinct`.
    pub const APPROX_DISTINCT: Self = Self(11);

    /// `None` outside 4 to 16.
    #[inline]
    pub const fn new(bits: u8) -> Option<Self> {
        if bits >= Self::MIN.0 && bits <= Self::MAX.0 { Some(Self(bits)) } else { None }
    }

    /// The precision with exactly this many buckets, if there is one.
    pub fn from_buckets(buckets: u64) -> Option<Self> {
        Self::new(buckets.trailing_zeros() as u8).filter(|_| buckets.is_power_of_two())
    }

    /// The precision that Presto picks for `approx_set(x, max_standard_error)`.
    pub fn from_max_standard_error(error: f64) -> Result<Self> {
        let (finest, coarsest) = (0.004_062_5, 0.26);
        if !(finest..=coarsest).contains(&error) {
            let cause =
                format_args!("max_standard_error must be between {finest} and {coarsest}, not {error}");
            return Err(Error::bad_argument(cause));
        }
        let buckets = (1.0816 / (error * error)).ceil() as u32;
        Ok(Self(buckets.next_power_of_two().trailing_zeros() as u8))
    }

    /// A short `max_standard_error` that selects this precision.
    pub fn max_standard_error(self) -> f64 {
        const BY_PRECISION: [f64; 13] = [
            0.26, 0.184, 0.13, 0.092, 0.065, 0.046, 0.0325, 0.023, 0.01625, 0.0115, 0.008125, 0.00575,
            0.0040625,
        ];
        BY_PRECISION[self.rank()]
    }

    /// The precision as a number.
    #[inline]
    pub const fn bits(self) -> u8 {
        self.0
    }

    /// Two to the power of the precision.
    #[inline]
    pub const fn buckets(self) -> usize {
        1 << self.0
    }

    /// The most entries that a sparse sketch holds before it turns dense.
    ///
    /// Presto compares heap sizes, which comes down to the capacity of its entry array exceeding
    /// `buckets / 8 + 4`. Merging sizes that array exactly; inserting grows it from 1 in steps of 10.
    #[inline]
    pub const fn sparse_limit(self, switch_point: SwitchPoint) -> usize {
        let capacity = self.buckets() / 8 + 4;
        match switch_point {
            SwitchPoint::Merge => capacity,
            SwitchPoint::Insert => capacity - (capacity - 1) % 10,
        }
    }

    /// The index into a table with one row per precision.
    pub(crate) const fn rank(self) -> usize {
        (self.0 - Self::MIN.0) as usize
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "precision {} ({} buckets)", self.0, self.buckets())
    }
}
