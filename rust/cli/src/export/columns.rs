//! How each column is asked for, and what is made of the answer.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use arrow::array::{ArrayRef, AsArray, BinaryArray, BinaryBuilder, BooleanArray};
use arrow::compute::{CastOptions, cast_with_options, nullif};
use arrow::datatypes::DataType;
use presto_sketches::{MergeRules, Origin, SketchView};

use super::states::State;
use super::strings::{Holds, Strings};
use super::types::widened;
use crate::clickhouse::table::TableColumn;
use crate::clickhouse::types::{ColumnType, type_name};
use crate::clickhouse::{identifier, literal};
use crate::nested;

pub struct Column {
    /// In lower case, as Hive has it.
    pub name: String,
    pub data_type: DataType,
    pub expression: String,
    leaves: Vec<Holds>,
}

impl Column {
    pub fn new(strings: &Strings<'_>, column: &TableColumn) -> Result<Self> {
        let own = ColumnType::parse(&column.type_name);
        let (widened, leaves) = (widened(&own)?, strings.of(column, &own)?);
        let mut holds = leaves.iter();
        let data_type = nested::map_type(&widened, &mut |leaf| match holds.next() {
            Some(Holds::Sketches | Holds::Bytes) => DataType::Binary,
            _ => leaf.clone(),
        });
        let mut value = identifier(&column.name);
        if own.leaves().iter().any(|(_, leaf)| asked_for(leaf, "").is_some()) {
            value =
                own.change_leaves(&value, &|leaf, it| asked_for(leaf, it).unwrap_or_else(|| it.to_owned()));
        }
        let expression = format!("CAST({value}, {})", literal(&type_name(&data_type, true)));
        Ok(Self { name: column.name.to_lowercase(), data_type, expression, leaves })
    }

    pub fn holds_sketches(&self) -> bool {
        self.data_type == DataType::Binary && !matches!(self.leaves[..], [Holds::Bytes])
    }

    /// Every sketch is validated, and no sketch is NULL.
    pub fn convert(&self, cells: &ArrayRef) -> Result<ArrayRef> {
        let mut leaves = self.leaves.iter();
        let cells = nested::map(cells, |_, values, _| match leaves.next() {
            Some(Holds::Sketches | Holds::States(State::Sketch)) => checked(values),
            Some(Holds::States(State::Exact(of))) => each(values, |state| Ok(of.read(state)?.1.to_bytes())),
            Some(Holds::States(State::Collected)) => each(values, united)
                .map_err(|error| anyhow!("{error:#}; if it holds no sketches, leave it out with --skip")),
            _ => Ok(values.clone()),
        })?;
        Ok(cast_with_options(&cells, &self.data_type, &CastOptions { safe: false, ..Default::default() })?)
    }
}

/// SQL for a single value that a cast alone would not give rightly.
fn asked_for(of: &ColumnType, value: &str) -> Option<String> {
    if let Some(state) = State::of(of) {
        return Some(state.sql(of, value));
    }
    // Nanoseconds become text, which would otherwise be in the column's zone.
    let in_utc = of.name.split("DateTime64(").enumerate().map(|(index, part)| match part.split_once(')') {
        Some((arguments, rest)) if index > 0 => format!("{}, 'UTC'){rest}", &arguments[..1]),
        _ => part.to_owned(),
    });
    let in_utc = in_utc.collect::<Vec<_>>().join("DateTime64(");
    (in_utc != of.name).then(|| format!("CAST({value}, {})", literal(&in_utc)))
}

fn bytes(cells: &ArrayRef) -> Result<&BinaryArray> {
    cells.as_binary_opt().context("the server sent no bytes")
}

fn each(states: &ArrayRef, sketch_of: impl Fn(&[u8]) -> Result<Vec<u8>>) -> Result<ArrayRef> {
    let mut sketches = BinaryBuilder::new();
    for state in bytes(states)? {
        sketches.append_option(state.map(&sketch_of).transpose()?.filter(|it| !it.is_empty()));
    }
    Ok(Arc::new(sketches.finish()))
}

/// A state that collects sketches is their number, and then each with its length.
fn united(mut state: &[u8]) -> Result<Vec<u8>> {
    let (mut union, mut bytes) = (None, Vec::new());
    for _ in 0..leb128::read::unsigned(&mut state)? {
        let length = leb128::read::unsigned(&mut state)? as usize;
        let sketch = state.split_off(..length).context("a state is cut short")?;
        // The column's type does not tell the kind.
        if union.is_none() && !sketch.is_empty() {
            union = Some(SketchView::parse(sketch)?.kind().union());
        }
        if let Some(union) = &mut union {
            union.add(sketch, Origin::State(MergeRules::UNION))?;
        }
    }
    if let Some(union) = union {
        union.finish(&mut bytes)?;
    }
    Ok(bytes)
}

fn checked(cells: &ArrayRef) -> Result<ArrayRef> {
    let bytes = bytes(cells)?;
    let sketches = || bytes.iter().map(Option::unwrap_or_default);
    sketches().filter(|it| !it.is_empty()).try_for_each(|bytes| SketchView::parse(bytes).map(drop))?;
    Ok(nullif(cells, &sketches().map(|it| Some(it.is_empty())).collect::<BooleanArray>())?)
}
