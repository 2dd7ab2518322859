//! Validates a column of sketches, and writes it as the table stores it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{Array, ArrayRef, BinaryBuilder};
use presto_sketches::{Hll, HllView, MergeRules, Parameters, Precision, Sketch, SketchView};
use presto_sketches_official::collection::Collection;
use presto_sketches_official::state::StateType;

use super::scalars::Fault;
use crate::cell;
use crate::plan::{Kind, Storage};
use crate::read;
use crate::sketch_facts::SketchFacts;

/// What is known of one valid sketch, as it is stored.
#[derive(Clone, Copy)]
pub struct Facts {
    pub own: SketchFacts,
    folded: bool,
}

#[derive(Clone, Default)]
pub struct Tally {
    /// By the kind's forms.
    pub forms: [u64; 2],
    pub null: u64,
    pub folded: u64,
    pub parameters: BTreeMap<Parameters, u64>,
    /// The smallest.
    pub key_limit: Option<usize>,
}

impl Tally {
    pub fn add(&mut self, sketch: Option<Facts>, count: u64) {
        let Some(Facts { own, folded }) = sketch else { return self.null += count };
        self.forms[own.form] += count;
        self.folded += count * u64::from(folded);
        self.key_limit = self.key_limit.into_iter().chain(own.key_limit).min();
        if let Some(parameters) = own.parameters {
            *self.parameters.entry(parameters).or_default() += count;
        }
    }
}

pub struct Encoder {
    pub kind: Kind,
    pub storage: Storage,
    pub fold: Option<Precision>,
    pub nullable: bool,
    /// The column's type, if it holds the states of an official server.
    pub state_type: Option<StateType>,
}

impl Encoder {
    /// The column to send and the facts of each row. A bad row is added to `faults`, and is NULL in both.
    pub fn encode(
        &self,
        cells: &dyn Array,
        faults: &mut Vec<Fault>,
    ) -> Result<(ArrayRef, Vec<Option<Facts>>)> {
        let (from_text, cells) = (*cells.data_type() == read::TEXT, read::as_bytes(cells)?);
        let offsets = cells.value_offsets();
        let mut column =
            BinaryBuilder::with_capacity(cells.len(), (offsets[cells.len()] - offsets[0]) as usize);
        let (mut all_facts, mut state) = (Vec::with_capacity(cells.len()), Vec::new());
        for (row, cell) in cells.iter().enumerate() {
            let facts = cell::decode(cell.unwrap_or_default(), from_text).and_then(|bytes| {
                let (bytes, facts) = self.check(bytes)?;
                match self.store(&bytes, &mut state)? {
                    [] if self.nullable => column.append_null(),
                    stored => column.append_value(stored),
                }
                Ok(facts)
            });
            all_facts.push(facts.unwrap_or_else(|error| {
                faults.push(Fault { row, cause: format!("{error:#}") });
                column.append_null();
                None
            }));
        }
        Ok((Arc::new(column.finish()), all_facts))
    }

    fn check<'a>(&self, bytes: Cow<'a, [u8]>) -> Result<(Cow<'a, [u8]>, Option<Facts>)> {
        if bytes.is_empty() {
            return Ok((bytes, None));
        }
        let view = self.kind.parse(&bytes)?;
        let (view, target) = match (view, self.fold) {
            (SketchView::Hll(view), Some(target)) if view.precision() != target => (view, target),
            _ => {
                let facts = Facts { own: SketchFacts::of(view), folded: false };
                return Ok((bytes, Some(facts)));
            }
        };
        let own = view.precision();
        ensure!(
            own >= target || view.is_empty(),
            "{own} is coarser than {target}, and folding only goes down"
        );
        let mut folded = Hll::new();
        folded.merge_view(view, MergeRules { fold_to: self.fold, ..MergeRules::UNION })?;
        let facts =
            folded.view().map(|view| Facts { own: SketchFacts::of(SketchView::Hll(view)), folded: true });
        Ok((folded.to_bytes().into(), facts))
    }

    fn store<'a>(&self, bytes: &'a [u8], state: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        state.clear();
        match self.storage {
            Storage::Bytes | Storage::Simple => return Ok(bytes),
            Storage::State => {
                leb128::write::unsigned(state, bytes.len() as u64)?;
                state.extend_from_slice(bytes);
            }
            Storage::Collected(_) => Collection::write(bytes, state)?,
            // Whether the column is of this precision is settled before any row is sent.
            Storage::Exact => {
                let sketch = (!bytes.is_empty()).then(|| HllView::parse(bytes)).transpose()?;
                self.state_type.context("the column holds no states")?.write(sketch, state)?;
            }
        }
        Ok(state)
    }
}
