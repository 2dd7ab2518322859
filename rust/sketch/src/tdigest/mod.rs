//! T-digest: a distribution as weighted means, the centroids, which are smallest at its ends.
//!
//! Presto and Trino each have their own layout and algorithm. A digest keeps those of the engine that wrote it.

mod answers;
mod live;
mod quicksort;
mod sort;
mod sweep;
mod view;

pub use view::TDigestView;

use crate::digest::Held;
use crate::format::Format;
use crate::kernel::Kernel;
use crate::{Error, MergeRules, Parameters, Result, Sketch};
use live::Live;

const COMPRESSIONS: std::ops::RangeInclusive<f64> = 10.0..=1000.0;
/// The engines keep about 10,000 at the highest compression, and write far fewer.
const MAX_CENTROIDS: usize = 16_384;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Centroid {
    mean: f64,
    weight: f64,
}

/// Whose t-digest it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the names say it")]
#[non_exhaustive]
pub enum Engine {
    Presto,
    Trino,
}

/// A t-digest's layout and compression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TDigestShape {
    engine: Engine,
    compression_bits: u64,
}

impl TDigestShape {
    /// What Presto's `tdigest_agg` builds by default.
    pub const PRESTO: Self = Self::of(Engine::Presto, 100.0);
    /// What Trino's builds.
    pub const TRINO: Self = Self::of(Engine::Trino, 100.0);

    const fn of(engine: Engine, compression: f64) -> Self {
        Self { engine, compression_bits: compression.to_bits() }
    }

    /// Presto's, with a compression up to 1000. As there, one below 10 is raised to 10.
    pub fn presto(compression: f64) -> Result<Self> {
        if compression > 0.0 && compression <= *COMPRESSIONS.end() {
            return Ok(Self::of(Engine::Presto, compression.max(*COMPRESSIONS.start())));
        }
        Err(Error::bad_argument(format_args!(
            "the compression must be above 0 and at most 1000, not {compression}"
        )))
    }

    /// Whose layout it is.
    #[inline]
    pub fn engine(self) -> Engine {
        self.engine
    }

    /// The higher it is, the more centroids are kept.
    #[inline]
    pub fn compression(self) -> f64 {
        f64::from_bits(self.compression_bits)
    }
}

/// A t-digest being built or merged. Ask questions of its bytes, through [`TDigestView`].
#[derive(Clone, Debug, Default)]
pub struct TDigest(Held<Live>);

impl TDigest {
    /// Adds a row as `tdigest_agg` does. `shape` applies only if there is no digest yet.
    #[inline(always)]
    pub fn insert(&mut self, value: f64, weight: f64, shape: TDigestShape) -> Result<()> {
        match &mut self.0 {
            Held::Live(live) => live.insert(value, weight),
            _ => self.change(shape, |live| live.insert(value, weight)),
        }
    }

    /// Adds rows of weight 1. On failure those before the bad one may be in.
    pub fn insert_all(&mut self, values: &[f64], shape: TDigestShape) -> Result<()> {
        let insert = |live: &mut Live| {
            Kernel::best().run(
                #[inline(always)]
                || live.insert_all(values),
            )
        };
        if values.is_empty() { Ok(()) } else { self.change(shape, insert) }
    }

    #[inline(never)]
    fn change(&mut self, shape: TDigestShape, change: impl FnOnce(&mut Live) -> Result<()>) -> Result<()> {
        self.0
            .change(|bytes| bytes.map_or(Ok(Live::empty(shape)), |it| Self::read(it).map(Live::load)), change)
    }
}

impl Format for TDigest {
    fn resembles(bytes: &[u8]) -> bool {
        view::resembles(bytes)
    }

    fn read(bytes: &[u8]) -> Result<TDigestView<'_>> {
        TDigestView::read(bytes)
    }
}

impl Sketch for TDigest {
    const NAME: &'static str = "t-digest";
    const MAX_BYTES: usize = 46 + 16 * MAX_CENTROIDS;
    const COUNTS_REPEATS: bool = true;
    const DEPENDS_ON_ORDER: bool = true;

    type View<'a> = TDigestView<'a>;

    #[inline(always)]
    fn parse(bytes: &[u8]) -> Result<TDigestView<'_>> {
        Self::read_or_explain(bytes)
    }

    fn parameters(view: &TDigestView<'_>) -> Option<Parameters> {
        (!view.is_empty()).then_some(Parameters::Compression(view.shape()))
    }

    fn merge_view(&mut self, other: TDigestView<'_>, _: MergeRules) -> Result<()> {
        let is_first = matches!(self.0, Held::Nothing);
        if other.shape().engine == Engine::Presto && !is_first {
            return self.change(other.shape(), |live| live.absorb_view(other));
        }
        // Trino's cast from varbinary writes the digest again.
        let other = Live::load(other).rewritten();
        if is_first {
            self.0 = Held::Live(other.into());
            return Ok(());
        }
        self.change(other.head.shape, |live| live.absorb(other))
    }

    fn merge(&mut self, other: &Self, _: MergeRules) -> Result<()> {
        match (&self.0, &other.0) {
            (_, Held::Nothing) => Ok(()),
            (Held::Nothing, _) => {
                self.clone_from(other);
                Ok(())
            }
            (_, Held::Stored(bytes)) => {
                let other = Self::read(bytes)?;
                self.change(other.shape(), |live| live.absorb_view(other))
            }
            (_, Held::Live(other)) => self.change(other.head.shape, |live| live.absorb(Live::clone(other))),
        }
    }

    fn merge_state(&mut self, bytes: &[u8], rules: MergeRules) -> Result<()> {
        self.merge(&Self::from_bytes(bytes)?, rules)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if !bytes.is_empty() {
            Self::parse(bytes)?;
        }
        Ok(Self(Held::stored(bytes)))
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        match &self.0 {
            Held::Nothing => {}
            Held::Stored(bytes) => out.extend_from_slice(bytes),
            Held::Live(live) => Live::clone(live).write(out)?,
        }
        Ok(())
    }
}
