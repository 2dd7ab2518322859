//! Bytes of a KHyperLogLog or a SetDigest, whichever they are.

use crate::format::Format;
use crate::{Error, KhllView, Result, SetDigest, SetDigestView};

/// Either kind that Presto's `jaccard_index` and `intersection_cardinality` take. The default is an empty one.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names say it")]
#[non_exhaustive]
pub enum MinHashView<'a> {
    Khll(KhllView<'a>),
    SetDigest(SetDigestView<'a>),
}

impl<'a> MinHashView<'a> {
    /// Validates the bytes. An error is that of the kind which they most resemble.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if SetDigest::resembles(bytes) {
            SetDigestView::parse(bytes).map(Self::SetDigest)
        } else {
            KhllView::parse(bytes).map(Self::Khll)
        }
    }

    /// Presto's `jaccard_index`, for two of one kind. An empty sketch goes with either kind.
    pub fn jaccard_index(&self, other: &Self) -> Result<f64> {
        match (self, other) {
            (Self::Khll(a), Self::Khll(b)) => Ok(a.jaccard_index(b)),
            (Self::SetDigest(a), Self::SetDigest(b)) => Ok(a.jaccard_index(b)),
            _ => self.of_unequal_kinds(other, f64::NAN),
        }
    }

    /// Presto's `intersection_cardinality`, for two of one kind. An empty sketch goes with either kind.
    pub fn intersection_cardinality(&self, other: &Self) -> Result<i64> {
        match (self, other) {
            (Self::Khll(a), Self::Khll(b)) => a.intersection_cardinality(b),
            (Self::SetDigest(a), Self::SetDigest(b)) => a.intersection_cardinality(b),
            _ => self.of_unequal_kinds(other, 0),
        }
    }

    fn of_unequal_kinds<T>(&self, other: &Self, if_empty: T) -> Result<T> {
        let is_empty = |view: &Self| match view {
            Self::Khll(view) => view.is_empty(),
            Self::SetDigest(view) => view.is_empty(),
        };
        if is_empty(self) || is_empty(other) {
            return Ok(if_empty);
        }
        Err(Error::bad_argument("cannot compare a KHyperLogLog with a SetDigest"))
    }
}

impl Default for MinHashView<'_> {
    fn default() -> Self {
        Self::Khll(KhllView::default())
    }
}
