//! Bytes whose kind is not known beforehand.

use crate::{Error, ErrorKind, HllView, KhllView, Result, SetDigestView};

/// A valid sketch of any kind. No bytes are valid as two kinds.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names say it")]
pub enum SketchView<'a> {
    Hll(HllView<'a>),
    Khll(KhllView<'a>),
    SetDigest(SetDigestView<'a>),
}

impl<'a> SketchView<'a> {
    /// Validates the bytes. An error is that of the kind which they most resemble.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if bytes.first() != Some(&1) {
            return HllView::parse(bytes).map(Self::Hll);
        }
        // Dense v1 starts with 1 too, but no engine has written it for years.
        MinHashView::parse(bytes)
            .map(|view| match view {
                MinHashView::Khll(view) => Self::Khll(view),
                MinHashView::SetDigest(view) => Self::SetDigest(view),
            })
            .or_else(|error| HllView::read(bytes).map(Self::Hll).map_err(|_| error))
    }

    /// `HyperLogLog`, `KHyperLogLog` or `SetDigest`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Hll(_) => "HyperLogLog",
            Self::Khll(_) => "KHyperLogLog",
            Self::SetDigest(_) => "SetDigest",
        }
    }
}

/// Either kind that Presto's `jaccard_index` and `intersection_cardinality` take. The default is an empty one.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names say it")]
pub enum MinHashView<'a> {
    Khll(KhllView<'a>),
    SetDigest(SetDigestView<'a>),
}

impl<'a> MinHashView<'a> {
    /// Validates the bytes. An error is that of the kind which they most resemble.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if SetDigestView::is_likely(bytes) {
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
        Err(Error::new(ErrorKind::BadArgument, "cannot compare a KHyperLogLog with a SetDigest"))
    }
}

impl Default for MinHashView<'_> {
    fn default() -> Self {
        Self::Khll(KhllView::default())
    }
}
