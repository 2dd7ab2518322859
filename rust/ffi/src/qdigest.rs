//! Q-digest entry points.

use presto_sketches::{Accuracy, MergeRules, Parameters, QDigest, QValue, Sketch};
use presto_sketches_functions::Function;
use presto_sketches_functions::argument::Types;
use presto_sketches_functions::block::Number;

use crate::batch::psk_batch;
use crate::column::psk_column;
use crate::exports::{Options, export, state};
use crate::state::insert_weighted;
use crate::status::Outcome;

/// How a q-digest is built. A merge keeps the first accuracy, adds the weights, and depends on the order.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct psk_qdigest_options {
    /// Below 1, or 0 for the default of 0.01.
    pub accuracy: f64,
    /// Whether the aggregate takes values.
    pub building: bool,
}

impl psk_qdigest_options {
    fn own_accuracy(self) -> Outcome<Option<Accuracy>> {
        Ok((self.accuracy != 0.0).then(|| Accuracy::new(self.accuracy)).transpose()?)
    }
}

impl Options for psk_qdigest_options {
    type Sketch = QDigest;

    fn of(function: &Function, parameters: &[f64]) -> Outcome<Self> {
        let accuracy = parameters.first().map(|&accuracy| Accuracy::new(accuracy)).transpose()?;
        Ok(Self { accuracy: accuracy.map_or(0.0, Accuracy::get), building: function.is_building() })
    }

    fn rules(self) -> Outcome<MergeRules> {
        Ok(MergeRules::UNION)
    }

    fn parameters(self) -> Outcome<Option<Parameters>> {
        Ok(self.own_accuracy()?.map(Parameters::Accuracy))
    }
}

state!(qdigest: QDigest, at most 285_212_717 bytes);

export! {
    /// Adds each row as `qdigest_agg` does: integers as bigint, and floats as double or real. `weights` may be null.
    fn psk_qdigest_insert_batch(
        batch: *const psk_batch,
        options: psk_qdigest_options,
        values: *const psk_column,
        weights: *const psk_column,
    ) {
        let accuracy = options.own_accuracy()?.unwrap_or(Accuracy::DEFAULT);
        insert_weighted(batch, (values, Types::OF_QDIGEST), weights, |state: &mut psk_qdigest, values, row, weight| {
            let value = match values.number(row) {
                Number::Integer(value) => QValue::bigint(value)?,
                Number::Float(value) if values.family() == Types::FLOAT32 => QValue::Real(value as f32),
                Number::Float(value) => QValue::Double(value),
            };
            state.0.insert(value, weight, accuracy)
        })
    }
}
