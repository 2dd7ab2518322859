//! KHyperLogLog entry points.

use presto_sketches::{Khll, KhllShape, MergeRules, Sketch};
use presto_sketches_functions::Function;

use crate::batch::{Batch, for_each_run, psk_batch};
use crate::column::{Column, psk_column};
use crate::exports::{Options, export, state};
use crate::status::Outcome;
use crate::types::Hashing;

/// How a KHyperLogLog is built or merged. All zeros give Presto's `merge`, and its defaults for building.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct psk_khll_options {
    /// For building: how many keys to keep. If this and `buckets` are both 0, they are 4096 and 256.
    pub k: u64,
    /// For building: the buckets of each inner sketch.
    pub buckets: u64,
    /// Merges join partial builds, so inner sketches turn dense where inserting does.
    pub building: bool,
}

impl psk_khll_options {
    fn own_shape(self) -> Outcome<Option<KhllShape>> {
        Ok(if (self.k, self.buckets) == (0, 0) { None } else { Some(KhllShape::new(self.k, self.buckets)?) })
    }
}

impl Options for psk_khll_options {
    type Sketch = Khll;

    fn of(function: &Function, parameters: &[f64]) -> Outcome<Self> {
        let building = function.is_building();
        let [k, buckets] = *parameters else { return Ok(Self { k: 0, buckets: 0, building }) };
        let (k, buckets) = (k as u64, buckets as u64);
        KhllShape::new(k, buckets)?;
        Ok(Self { k, buckets, building })
    }

    fn rules(self) -> Outcome<MergeRules> {
        Ok(MergeRules::of(self.building))
    }

    /// A larger K does the others no harm, and is written whole.
    fn write_as(self, sketch: &Khll, out: &mut Vec<u8>) -> Outcome {
        self.own_shape()?.map_or(Ok(()), |shape| sketch.check_fits(shape))?;
        Ok(sketch.write(out)?)
    }
}

state!(khll: Khll, at most 1_073_741_824 bytes);

fn insert(mut batch: Batch<'_, psk_khll>, x: &Column<'_>, y: &Column<'_>, shape: KhllShape) {
    for_each_run(x, batch.rows.clone(), |first, hashes| {
        let threshold = batch.only_state().map_or(i64::MAX, |state| state.0.threshold());
        let candidates = (first..).zip(&*hashes).filter(|&(_, &hash)| hash as i64 <= threshold);
        for (row, &hash) in candidates.filter(|&(row, _)| !x.is_null(row) && !y.is_null(row)) {
            if let Some(state) = batch.state(row) {
                state.0.insert(hash, || y.khll_value_hash(row), shape);
            }
        }
    });
}

export! {
    /// Hashes each row as Presto's `khyperloglog_agg(x, y)` does, and inserts it. `y` holds integers or strings.
    fn psk_khll_insert_batch(
        batch: *const psk_batch,
        options: psk_khll_options,
        x: *const psk_column,
        y: *const psk_column,
    ) {
        let batch = Batch::new(batch)?;
        let x = Column::new(x, batch.rows.end)?.hashed_as(Hashing::ApproxSet)?;
        let y = Column::new(y, batch.rows.end)?.of_khll_values()?;
        insert(batch, &x, &y, options.own_shape()?.unwrap_or_default());
        Ok(())
    }
}
