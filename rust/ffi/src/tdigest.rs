//! T-digest entry points.

use presto_sketches::{MergeRules, Parameters, Sketch, TDigest, TDigestShape};
use presto_sketches_functions::Function;
use presto_sketches_functions::argument::Types;

use crate::batch::{Batch, psk_batch};
use crate::column::{Column, psk_column};
use crate::exports::{Options, export, state};
use crate::pointer::shared;
use crate::state::insert_weighted;
use crate::status::Outcome;

/// How a t-digest is built. A merge takes each digest's own layout, adds the weights, and depends on the order.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct psk_tdigest_options {
    /// For Presto's layout: up to 1000, or 0 for the default of 100.
    pub compression: f64,
    /// Build as Trino does, in its layout.
    pub trino: bool,
    /// Whether the aggregate takes values.
    pub building: bool,
}

impl psk_tdigest_options {
    fn own_shape(self) -> Outcome<Option<TDigestShape>> {
        Ok((self.compression != 0.0).then(|| TDigestShape::presto(self.compression)).transpose()?)
    }
}

impl Options for psk_tdigest_options {
    type Sketch = TDigest;

    fn of(function: &Function, parameters: &[f64]) -> Outcome<Self> {
        let shape = parameters.first().map(|&compression| TDigestShape::presto(compression)).transpose()?;
        let compression = shape.map_or(0.0, TDigestShape::compression);
        Ok(Self { compression, trino: function.name.starts_with("trino"), building: function.is_building() })
    }

    fn rules(self) -> Outcome<MergeRules> {
        Ok(MergeRules::UNION)
    }

    fn parameters(self) -> Outcome<Option<Parameters>> {
        Ok(self.own_shape()?.map(Parameters::Compression))
    }
}

state!(tdigest: TDigest, at most 262_190 bytes);

export! {
    /// Adds each row of a column of numbers as `tdigest_agg` does. `weights` may be null.
    fn psk_tdigest_insert_batch(
        batch: *const psk_batch,
        options: psk_tdigest_options,
        values: *const psk_column,
        weights: *const psk_column,
    ) {
        let prestos = options.own_shape()?.unwrap_or(TDigestShape::PRESTO);
        let shape = if options.trino { TDigestShape::TRINO } else { prestos };
        let (mut rows, column) = (Batch::<psk_tdigest>::new(batch)?, Column::new(values, shared(batch)?.end)?);
        let (range, is_plain) = (rows.rows.clone(), weights.is_null() && column.nulls.is_none() && !rows.has_filter());
        if let Some(state) = rows.only_state().filter(|_| is_plain && range.len() > 8 && column.family().meets(Types::NUMBER)) {
            return Ok(state.0.insert_all(&column.doubles(range), shape)?);
        }
        insert_weighted(
            batch,
            (values, Types::NUMBER),
            weights,
            #[inline(always)]
            |state: &mut psk_tdigest, values, row, weight| state.0.insert(values.number(row).to_f64(), weight, shape),
        )
    }
}
