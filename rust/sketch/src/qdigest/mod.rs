//! Q-digest: a distribution as a binary tree of ranges of keys, whose light nodes give their weight to their parents.

mod answers;
mod key;
mod tree;
mod view;

pub use key::{QType, QValue};
pub use view::QDigestView;

use crate::digest::Held;
use crate::format::Format;
use crate::{Error, MergeRules, Parameters, Result, Sketch};
use tree::Tree;

/// The default accuracy needs about 20,000.
const MAX_NODES: usize = 1 << 24;
/// A node that weighs less counts as empty.
const NO_WEIGHT: f64 = 1e-5;

/// The largest error in a rank, as a share of the total weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Accuracy(u64);

impl Accuracy {
    /// What `qdigest_agg` builds by default.
    pub const DEFAULT: Self = Self(0.01f64.to_bits());

    /// Above 0 and below 1.
    pub fn new(accuracy: f64) -> Result<Self> {
        if accuracy > 0.0 && accuracy < 1.0 {
            return Ok(Self(accuracy.to_bits()));
        }
        Err(Error::bad_argument(format_args!("the accuracy must be above 0 and below 1, not {accuracy}")))
    }

    /// As a number.
    #[inline]
    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

/// A q-digest being built or merged. Ask questions of its bytes, through [`QDigestView`].
///
/// As in Presto, a union has the accuracy of its first input.
#[derive(Clone, Debug, Default)]
pub struct QDigest(Held<Tree>);

impl QDigest {
    /// Adds a row as `qdigest_agg` does. `accuracy` applies only if there is no digest yet.
    #[inline]
    pub fn insert(&mut self, value: QValue, weight: f64, accuracy: Accuracy) -> Result<()> {
        self.change(accuracy, |tree| tree.insert(value.key(), weight))
    }

    #[inline(always)]
    fn change(&mut self, accuracy: Accuracy, change: impl FnOnce(&mut Tree) -> Result<()>) -> Result<()> {
        self.0.change(
            |bytes| bytes.map_or(Ok(Tree::empty(accuracy)), |it| Self::read(it).map(Tree::load)),
            change,
        )
    }
}

impl Format for QDigest {
    fn resembles(bytes: &[u8]) -> bool {
        bytes.first() == Some(&0) && bytes.get(9..25) == Some(&[0; 16])
    }

    fn read(bytes: &[u8]) -> Result<QDigestView<'_>> {
        QDigestView::read(bytes)
    }
}

impl Sketch for QDigest {
    const NAME: &'static str = "q-digest";
    const MAX_BYTES: usize = 45 + 17 * MAX_NODES;
    const COUNTS_REPEATS: bool = true;
    const DEPENDS_ON_ORDER: bool = true;

    type View<'a> = QDigestView<'a>;

    #[inline(always)]
    fn parse(bytes: &[u8]) -> Result<QDigestView<'_>> {
        Self::read_or_explain(bytes)
    }

    fn parameters(view: &QDigestView<'_>) -> Option<Parameters> {
        (!view.is_empty()).then_some(Parameters::Accuracy(view.accuracy()))
    }

    fn merge_view(&mut self, other: QDigestView<'_>, _: MergeRules) -> Result<()> {
        self.change(other.accuracy(), |tree| tree.absorb(other))
    }

    fn merge(&mut self, other: &Self, rules: MergeRules) -> Result<()> {
        match (&self.0, &other.0) {
            (Held::Nothing, _) => {
                self.clone_from(other);
                Ok(())
            }
            (_, Held::Stored(bytes)) => self.merge_bytes(bytes, rules),
            _ => self.merge_bytes(&other.to_bytes()?, rules),
        }
    }

    fn merge_state(&mut self, bytes: &[u8], rules: MergeRules) -> Result<()> {
        if !matches!(self.0, Held::Nothing) {
            return self.merge_bytes(bytes, rules);
        } else if !bytes.is_empty() {
            Self::parse(bytes)?;
        }
        self.0 = Held::stored(bytes);
        Ok(())
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        match &self.0 {
            Held::Nothing => {}
            Held::Stored(bytes) => out.extend_from_slice(bytes),
            Held::Live(tree) => Tree::clone(tree).write(out)?,
        }
        Ok(())
    }
}
