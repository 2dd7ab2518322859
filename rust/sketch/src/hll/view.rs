//! A borrowed HyperLogLog, so that one routine serves both column bytes and live sketches.

use std::borrow::Cow;

use super::dense::{self, Packed};
use super::entry::{self, Entry};
use super::{estimator, sparse};
use crate::cursor::Cursor;
use crate::kernel::{Kernel, portable};
use crate::{Error, Precision, Result, Sketch, SwitchPoint};

/// A valid HyperLogLog, borrowed from Presto's bytes or from an [`Hll`](super::Hll).
#[derive(Clone, Copy, Debug)]
pub struct HllView<'a> {
    pub(crate) precision: Precision,
    pub(crate) form: Form<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Form<'a> {
    Sparse(&'a [Entry]),
    /// At least two entries, in any order and with repeats. The sketch is dense if the prefixes pass the switch point.
    Unsettled(&'a [Entry], SwitchPoint),
    Packed(Packed<'a>),
    Registers(&'a [u8]),
}

impl<'a> HllView<'a> {
    /// Validates sparse v2, dense v2 or dense v1 bytes, without copying them.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        super::Hll::parse(bytes)
    }

    /// As [`parse`](Self::parse), with the reader's bare error.
    #[inline(always)]
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self> {
        let view = Self::split(bytes)?;
        match &view.form {
            Form::Sparse(entries) => sparse::validate(entries)?,
            Form::Packed(packed) => packed.validate()?,
            Form::Unsettled(..) | Form::Registers(_) => {}
        }
        Ok(view)
    }

    /// For bytes that [`read`](Self::read) has accepted before.
    #[inline(always)]
    pub(crate) fn reopen(bytes: &'a [u8]) -> Self {
        Self::split(bytes).expect("these bytes were validated")
    }

    #[inline(always)]
    fn split(bytes: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes);
        let tag = cursor.u8("the tag")?;
        match tag {
            sparse::TAG | dense::TAG_V1 | dense::TAG_V2 => {}
            0 => return Err(Error::malformed(0, "tag 0 (sparse v1, which Presto no longer reads)")),
            _ => return Err(Error::malformed(0, format_args!("unknown tag {}", { tag }))),
        }
        let bits = cursor.u8("the precision")?;
        let Some(precision) = Precision::new(bits) else {
            return Err(Error::malformed(1, format_args!("precision {} is outside 4 to 16", { bits })));
        };
        let form = match tag {
            sparse::TAG => Form::Sparse(sparse::read(&mut cursor)?),
            _ => Form::Packed(Packed::read(&mut cursor, tag, precision)?),
        };
        cursor.finish()?;
        Ok(Self { precision, form })
    }

    /// The precision in the header.
    #[inline]
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Whether the sketch lists hashes, rather than holding a register per bucket.
    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.entries_in_any_order().is_some()
    }

    /// Sorted, with one for each prefix. `None` for a dense sketch.
    #[inline]
    pub(crate) fn entries(&self) -> Option<Cow<'a, [Entry]>> {
        match self.form {
            Form::Sparse(entries) => Some(entries.into()),
            Form::Unsettled(entries, switch_point) => {
                let mut bytes = entries.as_flattened().to_vec();
                let is_sparse = sparse::settle(&mut bytes, 0) <= self.precision.sparse_limit(switch_point);
                is_sparse.then(|| bytes.as_chunks().0.to_vec().into())
            }
            Form::Packed(_) | Form::Registers(_) => None,
        }
    }

    /// As [`entries`](Self::entries), but sorted only if nothing else tells whether the sketch is sparse.
    #[inline]
    pub(crate) fn entries_in_any_order(&self) -> Option<Cow<'a, [Entry]>> {
        match self.form {
            Form::Unsettled(entries, switch_point)
                if entries.len() <= self.precision.sparse_limit(switch_point) =>
            {
                Some(entries.into())
            }
            _ => self.entries(),
        }
    }

    /// Whether this is a sparse sketch of nothing, which merges with any precision.
    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(self.form, Form::Sparse([]))
    }

    /// Presto's `cardinality`.
    #[inline(always)]
    pub fn cardinality(&self) -> u64 {
        if let Form::Sparse(entries) = self.form { estimator::sparse(entries.len()) } else { self.estimate() }
    }

    fn estimate(&self) -> u64 {
        let quick = match self.form {
            Form::Packed(packed) => estimator::by_zeros(self.precision, packed.zeros()),
            _ => self.entries().map(|entries| estimator::sparse(entries.len())),
        };
        quick.unwrap_or_else(|| self.with_registers(|it| estimator::dense(self.precision, it)))
    }

    /// The lowest and highest true counts that are within `standard_deviations` (0 to 10) of the estimate.
    pub fn bounds(&self, standard_deviations: f64) -> Result<(u64, u64)> {
        if !(0.0..=10.0).contains(&standard_deviations) {
            let cause =
                format_args!("standard_deviations must be between 0 and 10, not {standard_deviations}");
            return Err(Error::bad_argument(cause));
        }
        Ok(match self.entries() {
            Some(entries) => estimator::sparse_bounds(entries.len(), standard_deviations),
            None => estimator::dense_bounds(self.precision, self.cardinality(), standard_deviations),
        })
    }

    /// One byte per bucket: the longest run of zeros seen there plus one, or 0 if the bucket is unused.
    pub fn registers(&self) -> Cow<'a, [u8]> {
        if let Form::Registers(registers) = self.form {
            return Cow::Borrowed(registers);
        }
        let mut registers = vec![0; self.precision.buckets()];
        self.merge_into(&mut registers);
        Cow::Owned(registers)
    }

    /// For a coarse sketch an allocation would cost more than the rest of its work.
    #[inline(always)]
    fn with_registers<R>(&self, work: impl FnOnce(&[u8]) -> R) -> R {
        match [0; 256].get_mut(..self.precision.buckets()) {
            Some(registers) if !matches!(self.form, Form::Registers(_)) => {
                self.merge_into(registers);
                work(registers)
            }
            _ => work(&self.registers()),
        }
    }

    /// For each entry of a sparse sketch, in no order, the smallest hash that gives it. `None` for a dense sketch.
    pub fn hashes(&self) -> Option<impl ExactSizeIterator<Item = u64> + use<'a>> {
        self.entries().map(|entries| (0..entries.len()).map(move |index| entry::to_hash(entries[index])))
    }

    /// Appends Presto's bytes.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        match self.form {
            Form::Sparse(entries) => sparse::write(self.precision, entries, out),
            Form::Unsettled(entries, switch_point) => {
                let start = out.len();
                if sparse::write_unsettled(self.precision, entries, out)
                    > self.precision.sparse_limit(switch_point)
                {
                    out.truncate(start);
                    self.write_dense(out);
                }
            }
            _ => self.write_dense(out),
        }
    }

    /// Appends the bytes of Presto's `CAST(hll AS P4HyperLogLog)`.
    pub fn write_dense(&self, out: &mut Vec<u8>) {
        self.with_registers(|registers| dense::write(self.precision, registers, out));
    }

    /// Raises `registers` to this sketch's. They may be coarser; for a sparse sketch, finer too.
    #[inline(always)]
    pub(crate) fn merge_into(&self, registers: &mut [u8]) {
        match self.form {
            Form::Sparse(entries @ [_]) => portable::merge_entries(registers, entries, 0),
            Form::Sparse(entries) | Form::Unsettled(entries, _) => {
                Kernel::best().merge_entries(registers, entries, 0)
            }
            _ if registers.len() < self.precision.buckets() => dense::fold_into(registers, &self.registers()),
            Form::Packed(packed) => packed.merge_into(registers),
            Form::Registers(other) => Kernel::best().merge_registers(registers, other),
        }
    }
}

/// An empty sketch of the default precision.
impl Default for HllView<'_> {
    fn default() -> Self {
        Self { precision: Precision::DEFAULT, form: Form::Sparse(&[]) }
    }
}
