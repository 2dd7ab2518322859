//! What a kind of sketch is. Code that works for every kind is written against this trait.

use std::fmt;

use crate::format::Sealed;
use crate::{Accuracy, Error, ErrorKind, Precision, Result, SwitchPoint, TDigestShape};

/// A sketch being built or merged.
///
/// The default is *no sketch*, Presto's NULL, whose bytes are empty and which leaves any union unchanged. A merge that
/// fails changes nothing. Only this crate implements the trait.
pub trait Sketch: Sealed + Clone + Default + 'static {
    /// As messages have it.
    const NAME: &'static str;
    /// No sketch of this kind is longer.
    const MAX_BYTES: usize;
    /// Whether an input that is merged twice shows in the result.
    const COUNTS_REPEATS: bool = false;
    /// Whether the result depends on the order and the grouping of the inputs.
    const DEPENDS_ON_ORDER: bool = false;

    /// Validated bytes, which answer questions. The default is a sketch of nothing.
    type View<'a>: Copy + fmt::Debug + Default;

    /// Validates Presto's bytes, without copying them. An error says what else they are, if that is known.
    fn parse(bytes: &[u8]) -> Result<Self::View<'_>>;

    /// `None` for a sketch of nothing, which merges with any.
    fn parameters(view: &Self::View<'_>) -> Option<Parameters>;

    /// Merges in a sketch that is already validated.
    fn merge_view(&mut self, other: Self::View<'_>, rules: MergeRules) -> Result<()>;

    /// Merges in another accumulator.
    fn merge(&mut self, other: &Self, rules: MergeRules) -> Result<()>;

    /// Appends Presto's bytes. On failure `out` is as it was.
    fn write(&self, out: &mut Vec<u8>) -> Result<()>;

    /// Validates Presto's bytes and merges them in, with no sketch in between. No bytes are skipped.
    #[inline]
    fn merge_bytes(&mut self, bytes: &[u8], rules: MergeRules) -> Result<()> {
        if bytes.is_empty() { Ok(()) } else { self.merge_view(Self::parse(bytes)?, rules) }
    }

    /// As [`merge_bytes`](Self::merge_bytes), for an element of the array that Presto's `merge_hll` and the like take.
    #[inline]
    fn merge_element(&mut self, bytes: &[u8]) -> Result<()> {
        self.merge_bytes(bytes, MergeRules::UNION)
    }

    /// Merges in what [`from_bytes`](Self::from_bytes) would load.
    fn merge_state(&mut self, bytes: &[u8], rules: MergeRules) -> Result<()> {
        self.merge_bytes(bytes, rules)
    }

    /// Loads Presto's bytes. No bytes are no sketch.
    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut sketch = Self::default();
        sketch.merge_state(bytes, MergeRules::UNION)?;
        Ok(sketch)
    }

    /// Presto's bytes.
    fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(&mut bytes)?;
        Ok(bytes)
    }
}

/// How sketches are merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MergeRules {
    /// When a HyperLogLog turns dense, be it the result or within it.
    pub switch_point: SwitchPoint,
    /// For HyperLogLogs, the precision of the result. Finer inputs are folded down to it, and coarser ones are refused.
    /// With `None`, the inputs must all have one precision.
    pub fold_to: Option<Precision>,
}

impl MergeRules {
    /// Presto's `merge`.
    pub const UNION: Self = Self { switch_point: SwitchPoint::Merge, fold_to: None };
    /// Joins partial builds into what `approx_set` builds from one stream.
    pub const BUILD: Self = Self { switch_point: SwitchPoint::Insert, fold_to: None };

    /// [`BUILD`](Self::BUILD) or [`UNION`](Self::UNION).
    #[inline]
    pub const fn of(is_building: bool) -> Self {
        if is_building { Self::BUILD } else { Self::UNION }
    }
}

/// What the sketches of one union should have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Parameters {
    /// Of a HyperLogLog, or of those within a sketch.
    Precision(Precision),
    /// Of a t-digest.
    Compression(TDigestShape),
    /// Of a q-digest.
    Accuracy(Accuracy),
}

impl Parameters {
    /// Fails unless the bytes are a sketch with these parameters, a sketch of nothing, or no sketch.
    pub fn check<S: Sketch>(self, bytes: &[u8]) -> Result<()> {
        let own = if bytes.is_empty() { None } else { S::parameters(&S::parse(bytes)?) };
        own.filter(|&own| own != self).map_or(Ok(()), |own| {
            let cause = format_args!("a {} of {own} cannot be stored with {self}", S::NAME);
            Err(Error::new(ErrorKind::PrecisionMismatch, cause))
        })
    }

    /// `None` for a kind that holds no HyperLogLog.
    pub fn precision(self) -> Option<Precision> {
        if let Self::Precision(precision) = self { Some(precision) } else { None }
    }
}

impl fmt::Display for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Precision(precision) => precision.fmt(f),
            Self::Compression(shape) => {
                write!(f, "compression {} in {:?}'s layout", shape.compression(), shape.engine())
            }
            Self::Accuracy(accuracy) => write!(f, "accuracy {}", accuracy.get()),
        }
    }
}
