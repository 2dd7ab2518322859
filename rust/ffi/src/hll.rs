//! HyperLogLog entry points.

use presto_sketches::{Hll, MergeRules, Precision, Sketch};
use presto_sketches_functions::Function;

use crate::batch::psk_batch;
use crate::column::psk_column;
use crate::exports::{Options, export, state};
use crate::pointer::{exclusive, output, shared, slice};
use crate::state::insert_batch;
use crate::status::{Failure, Outcome};
use crate::types::Hashing;

/// How a HyperLogLog is built or merged. All zeros give Presto's `merge`, and its default precision for building.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct psk_hll_options {
    /// 4 to 16: build at this precision, and fold finer sketches down to it. 0: build at 12, and never fold.
    pub precision: u8,
    /// Merges join partial builds, so they turn dense where inserting does.
    pub building: bool,
}

impl psk_hll_options {
    #[inline(always)]
    fn build_precision(self) -> Outcome<Precision> {
        Ok(self.rules()?.fold_to.unwrap_or(Precision::DEFAULT))
    }
}

impl Options for psk_hll_options {
    type Sketch = Hll;

    fn of(function: &Function, parameters: &[f64]) -> Outcome<Self> {
        let building = function.is_building();
        let precision =
            parameters.first().map(|&error| Precision::from_max_standard_error(error)).transpose()?;
        Ok(Self { precision: precision.map_or(0, Precision::bits), building })
    }

    #[inline(always)]
    fn rules(self) -> Outcome<MergeRules> {
        let fold_to = Precision::new(self.precision);
        if fold_to.is_none() && self.precision != 0 {
            return Err(Failure::BadArgument("the precision must be 0, or between 4 and 16"));
        }
        Ok(MergeRules { fold_to, ..MergeRules::of(self.building) })
    }

    fn write_as(self, sketch: &Hll, out: &mut Vec<u8>) -> Outcome {
        match self.rules()?.fold_to {
            Some(precision) => sketch.write_as(precision, out)?,
            None => sketch.write(out),
        }
        Ok(())
    }
}

state!(hll: Hll, at most 262_144 bytes);

export! {
    /// Hashes each row of a column as Presto's `approx_set` does, and inserts it.
    fn psk_hll_insert_batch(batch: *const psk_batch, options: psk_hll_options, values: *const psk_column) {
        insert(batch, values, Hashing::ApproxSet, options.build_precision()?)
    }

    /// Hashes each row of a column as Presto's `approx_distinct` does, and inserts it. With no precision it builds at 11.
    /// Never merge such a state with one of `psk_hll_insert_batch`, or with Presto's sketches: a value would count twice.
    fn psk_approx_distinct_insert_batch(batch: *const psk_batch, options: psk_hll_options, values: *const psk_column) {
        let precision = options.rules()?.fold_to.unwrap_or(Precision::APPROX_DISTINCT);
        insert(batch, values, Hashing::ApproxDistinct, precision)
    }

    /// Presto's `cardinality` of a state, with no bytes in between.
    fn psk_hll_state_cardinality(state: *const psk_hll, cardinality: *mut u64) {
        output(cardinality, shared(state)?.0.cardinality())
    }

    /// `psk_hll_deserialize` with no copy. The bytes must stay in place and unchanged until the state is destroyed. A
    /// merge from the state copies what it takes.
    fn psk_hll_deserialize_borrowed(state: *mut psk_hll, bytes: *const u8, length: usize) {
        exclusive(state)?.0 = Hll::from_static(slice(bytes, length)?)?;
        Ok(())
    }

    /// A short `max_standard_error` for which Presto picks `precision`.
    fn psk_hll_max_standard_error(precision: u8, max_standard_error: *mut f64) {
        let known = Precision::new(precision).ok_or(Failure::BadArgument("the precision must be between 4 and 16"))?;
        output(max_standard_error, known.max_standard_error())
    }
}

/// Starts loading the memory that a state points to, for a caller that will soon read it. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_hll_prefetch(state: *const psk_hll) {
    // SAFETY: the header's contract. Fetching cannot panic.
    if let Ok(state) = unsafe { shared(state) } {
        state.0.prefetch();
    }
}

#[inline(always)]
unsafe fn insert(
    batch: *const psk_batch,
    values: *const psk_column,
    hashing: Hashing,
    precision: Precision,
) -> Outcome {
    // SAFETY: the header's contract.
    unsafe {
        insert_batch(
            batch,
            (values, hashing),
            #[inline(always)]
            |state: &psk_hll, hash| state.0.prefetch_insert(hash),
            #[inline(always)]
            |state, hash| state.0.insert(hash, precision),
            #[inline(always)]
            |state, hashes| state.0.insert_all(hashes, precision),
        )
    }
}
