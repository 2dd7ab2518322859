//! KHyperLogLog: the K smallest hashes of x, each with a HyperLogLog of the y values seen beside it.

mod analysis;
mod pool;
mod view;

pub use view::KhllView;

use crate::format::Format;
use crate::hll::{Form, common_precision, entry};
use crate::minhash::{self, Table};
use crate::{Error, ErrorKind, HllView, MergeRules, Parameters, Precision, Result, Sketch, SwitchPoint};
use pool::Pool;

/// How many keys a KHyperLogLog keeps, and how fine its inner sketches are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KhllShape {
    k: u32,
    precision: Precision,
}

impl KhllShape {
    /// The largest K.
    pub const MAX_K: u64 = minhash::MAX_KEYS as u64;

    /// K from 2 to [`MAX_K`](Self::MAX_K), and a power of two from 16 to 65,536 buckets.
    pub fn new(k: u64, buckets: u64) -> Result<Self> {
        let cause = match Precision::from_buckets(buckets) {
            _ if !(2..=Self::MAX_K).contains(&k) => {
                format!("K must be between 2 and {}, not {k}", Self::MAX_K)
            }
            None => format!("buckets must be a power of two between 16 and 65536, not {buckets}"),
            Some(precision) => return Ok(Self { k: k as u32, precision }),
        };
        Err(Error::bad_argument(cause))
    }

    /// The number of keys kept.
    #[inline]
    pub fn k(self) -> usize {
        self.k as usize
    }

    /// The precision of the inner sketches.
    pub fn precision(self) -> Precision {
        self.precision
    }
}

/// What `khyperloglog_agg` builds: K = 4096 and 256 buckets.
impl Default for KhllShape {
    fn default() -> Self {
        Self::new(4096, 256).expect("within the limits")
    }
}

/// A KHyperLogLog being built or merged. Ask questions of its bytes, through [`KhllView`].
///
/// The smallest K among the inputs wins.
#[derive(Clone, Debug, Default)]
pub struct Khll(Option<Table<Pool>>);

impl Khll {
    /// No sketch.
    pub const fn new() -> Self {
        Self(None)
    }

    /// Adds a row, given the hash of x. Most rows of a large input are ruled out before y is hashed.
    /// `shape` applies only if there is no sketch yet.
    #[inline]
    pub fn insert(&mut self, x_hash: u64, y_hash: impl FnOnce() -> u64, shape: KhllShape) {
        if x_hash as i64 <= self.threshold() {
            self.insert_kept(x_hash as i64, y_hash(), shape);
        }
    }

    /// A row whose hash of x, as a signed number, is above this cannot change the sketch. It never rises.
    #[inline]
    #[doc(hidden)]
    pub fn threshold(&self) -> i64 {
        self.0.as_ref().map_or(i64::MAX, Table::threshold)
    }

    #[inline(never)]
    fn insert_kept(&mut self, key: i64, y_hash: u64, shape: KhllShape) {
        let table = self.0.get_or_insert_with(|| Table::of_shape(shape));
        let entries = [entry::from_hash(y_hash)];
        let sketch = HllView { precision: table.values.precision, form: Form::Sparse(&entries) };
        table.under(SwitchPoint::Insert).absorb(std::iter::once((key, sketch)));
    }

    /// Gives the table the shape that it has after merging with a sketch of shape `other`.
    fn reshape(&mut self, other: KhllShape, other_is_empty: bool) -> Result<&mut Table<Pool>> {
        let table = self.0.get_or_insert_with(|| Table::of_shape(other));
        let ours = table.shape();
        table.values.precision =
            common_precision((ours.precision, table.is_empty()), (other.precision, other_is_empty))
                .ok_or_else(|| mismatch(ours, other))?;
        table.limit_to(other.k());
        Ok(table)
    }

    /// Fails if a merge with sketches of `shape` would fail, or would cut them down to a smaller K.
    pub fn check_fits(&self, shape: KhllShape) -> Result<()> {
        match &self.0 {
            Some(own)
                if own.k() < shape.k() || own.values.precision != shape.precision && !own.is_empty() =>
            {
                Err(misfit(own.shape(), shape))
            }
            _ => Ok(()),
        }
    }
}

impl Format for Khll {
    /// A dense HyperLogLog of version 1 starts alike, but no engine has written one for years.
    fn resembles(bytes: &[u8]) -> bool {
        bytes.first() == Some(&1)
    }

    fn read(bytes: &[u8]) -> Result<KhllView<'_>> {
        KhllView::read(bytes)
    }
}

impl Sketch for Khll {
    const NAME: &'static str = "KHyperLogLog";
    const MAX_BYTES: usize = KhllView::MAX_BYTES;

    type View<'a> = KhllView<'a>;

    #[inline(always)]
    fn parse(bytes: &[u8]) -> Result<KhllView<'_>> {
        Self::read_or_explain(bytes)
    }

    fn parameters(view: &KhllView<'_>) -> Option<Parameters> {
        (!view.is_empty()).then_some(Parameters::Precision(view.shape().precision))
    }

    fn merge_view(&mut self, other: KhllView<'_>, rules: MergeRules) -> Result<()> {
        self.reshape(other.shape(), other.is_empty())?.under(rules.switch_point).absorb(other.entries());
        Ok(())
    }

    fn merge(&mut self, other: &Self, rules: MergeRules) -> Result<()> {
        if let Some(other) = other.0.as_ref().map(Table::settled) {
            let entries = other.keys().iter().copied().zip(other.sketches());
            self.reshape(other.shape(), other.is_empty())?.under(rules.switch_point).absorb(entries);
        }
        Ok(())
    }

    /// `merge_khll` merges its first sketch in twice, which turns an oversized inner sketch dense.
    fn merge_element(&mut self, bytes: &[u8]) -> Result<()> {
        if self.0.is_none() {
            self.merge_bytes(bytes, MergeRules::UNION)?;
        }
        self.merge_bytes(bytes, MergeRules::UNION)
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        let Some(table) = self.0.as_ref().map(Table::settled) else { return Ok(()) };
        view::write(table.shape(), table.keys(), table.sketches(), out)
    }
}

impl Table<Pool> {
    fn of_shape(shape: KhllShape) -> Self {
        Self::new(shape.k(), Pool::new(shape.precision))
    }

    fn shape(&self) -> KhllShape {
        KhllShape { k: self.k() as u32, precision: self.values.precision }
    }

    /// The table, ready for keys that arrive under `switch_point`.
    #[inline]
    fn under(&mut self, switch_point: SwitchPoint) -> &mut Self {
        if switch_point != self.values.switch_point {
            self.settle();
            self.values.switch_point = switch_point;
        }
        self
    }

    /// The inner sketch of each sorted key.
    fn sketches(&self) -> impl Iterator<Item = HllView<'_>> {
        self.slots().iter().map(|slot| self.values.view(slot))
    }
}

#[cold]
fn misfit(own: KhllShape, wanted: KhllShape) -> Error {
    let [own, wanted] =
        [own, wanted].map(|it| format!("K = {} and {} buckets", it.k, it.precision.buckets()));
    let cause = format_args!(
        "a KHyperLogLog with {own} cannot be stored with {wanted}; it needs the same buckets, and no smaller K"
    );
    Error::new(ErrorKind::PrecisionMismatch, cause)
}

#[cold]
fn mismatch(a: KhllShape, b: KhllShape) -> Error {
    let cause = format_args!(
        "cannot merge KHyperLogLogs with inner sketches of {} and {}; build both with the same buckets",
        a.precision, b.precision
    );
    Error::new(ErrorKind::PrecisionMismatch, cause)
}
