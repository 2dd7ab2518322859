//! The third stage: from a chunk of source rows to checked rows in the table's types.

mod extremes;
mod rejects;
mod scalars;
mod sketches;
#[cfg(test)]
mod tests;
pub mod times;
pub mod values;

use anyhow::{Context, Result, bail};
use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use presto_sketches::Parameters;

use crate::clickhouse::types::ColumnType;
use crate::names::name_key;
use crate::nested;
use crate::plan::{Column, Kind, Plan, Role, TO_EMPTY};
use crate::read::{self, Chunk, Source};
use crate::warnings::Warnings;
pub use extremes::Nan;
pub use rejects::{Rejects, finish_writing};
pub use scalars::{Fault, TO_ROUND};
pub use sketches::Tally;
use sketches::{Encoder, Facts};

/// The same rows before and after.
pub struct Converted {
    pub source: RecordBatch,
    pub rows: RecordBatch,
    /// False for a row that was set aside.
    pub is_good: BooleanArray,
}

pub struct Converter<'a> {
    plan: &'a Plan,
    /// Per column, with the years that this server holds.
    types: Vec<ColumnType>,
    /// Without it the first bad row is an error.
    rejects: Option<Rejects>,
    /// One per column; only the sketch columns' are used.
    tallies: Vec<Tally>,
    /// Per column, its first parameters and where they were seen.
    parameters: Vec<Option<(Parameters, String)>>,
    warnings: &'a Warnings,
}

/// What one pass over the sources has seen.
#[derive(Clone, Default)]
pub struct Findings {
    pub tallies: Vec<Tally>,
    /// Per column, the first.
    pub parameters: Vec<Option<Parameters>>,
    pub rejected: u64,
}

impl<'a> Converter<'a> {
    /// `stored` gives the parameters of the states that each column holds already.
    pub fn new(
        plan: &'a Plan,
        stored: &[Option<Parameters>],
        rejects: Option<Rejects>,
        warnings: &'a Warnings,
    ) -> Self {
        let parameters =
            stored.iter().map(|parameters| parameters.map(|it| (it, "the table".to_owned()))).collect();
        let on_server =
            |column: &Column| ColumnType::on_server(&column.column_type.name, plan.functions.abilities);
        let types = plan.columns.iter().map(on_server).collect();
        Self {
            plan,
            types,
            rejects,
            tallies: vec![Tally::default(); plan.columns.len()],
            parameters,
            warnings,
        }
    }

    /// How many rows have been set aside so far.
    pub fn rejected(&self) -> u64 {
        self.rejects.as_ref().map_or(0, |rejects| rejects.count)
    }

    pub fn finish(self) -> Findings {
        Findings {
            rejected: self.rejected(),
            tallies: self.tallies,
            parameters: self
                .parameters
                .into_iter()
                .map(|first| first.map(|(parameters, _)| parameters))
                .collect(),
        }
    }

    pub fn convert(&mut self, source: &Source, chunk: Chunk) -> Result<Converted> {
        let (count, columns) = (chunk.positions.len(), read::columns(&chunk.rows));
        let is_hive =
            chunk.rows.schema_ref().fields().iter().any(|field| field.metadata().contains_key(read::HIVE));
        let (mut arrays, mut facts, mut causes) = (Vec::new(), Vec::new(), vec![None; count]);
        let mut never_null = Vec::new();
        for (index, column) in self.plan.columns.iter().enumerate() {
            let cells = columns.get(&name_key(&column.source_name)).copied().cloned();
            let cells = cells.unwrap_or_else(|| new_null_array(&read::TEXT, count));
            let (to, mut faults) = (&self.types[index], Vec::new());
            let array: Result<ArrayRef> = match column.role {
                Role::Value(_) => {
                    if is_hive && column.column_type.is_string() && holds_hive_items(&cells) {
                        self.warnings.add(format!(
                            "column {} holds Hive's arrays, maps or structs, which a String keeps as raw text; to \
                             split them, first create the table with their type",
                            column.source_name
                        ));
                    }
                    let values = values::convert(&cells, to, &column.spelling, is_hive, &mut faults);
                    match Nan::in_column(column).filter(|_| !self.plan.functions.abilities.skips_nan) {
                        Some(nan) => values.and_then(|values| nan.apply(values, &mut faults)),
                        None => values,
                    }
                }
                Role::Sketch { .. } => {
                    let mut found = Vec::new();
                    let array = sketches_of(column, to, &cells, is_hive, &mut faults, &mut found);
                    found.sort_by_key(|(row, _)| *row);
                    facts.push((index, found.into_iter().peekable()));
                    array
                }
            };
            let array = array.with_context(|| format!("{}, column {}", source.name, column.source_name))?;
            if to.is_nested() && !self.plan.null_as_empty {
                never_null.push((&column.source_name, array.clone()));
            }
            arrays.push((&column.name, array, true));
            for Fault { row, cause } in faults {
                causes[row].get_or_insert_with(|| format!("column {}: {cause}", column.source_name));
            }
        }

        for (row, cause) in causes.iter().enumerate() {
            let place = || source.place(chunk.positions[row]);
            match (cause, &mut self.rejects) {
                (Some(cause), Some(rejects)) => rejects.add(&chunk.rows, row, &place(), cause)?,
                (Some(cause), None) => {
                    bail!("{}, {cause}\nTo set bad rows aside and go on, add --rejects FILE.", place())
                }
                // A NULL array is no bad row: --rejects must not set a sound one aside.
                (None, _) => {
                    if let Some((name, _)) =
                        never_null.iter().find(|it| nested::has_null_container(&it.1, row))
                    {
                        bail!("{}, column {name}: it is or holds a NULL.\n{TO_EMPTY}.", place());
                    }
                }
            }
            for (index, all) in &mut facts {
                while let Some((_, facts)) = all.next_if(|it| it.0 == row) {
                    if cause.is_none() {
                        facts
                            .and_then(|it| it.own.parameters)
                            .map_or(Ok(()), |it| self.compare(*index, it, place))?;
                        self.tallies[*index].add(facts, 1);
                    }
                }
            }
        }
        let is_good = causes.iter().map(Option::is_none).collect::<Vec<_>>().into();
        Ok(Converted { source: chunk.rows, rows: RecordBatch::try_from_iter_with_nullable(arrays)?, is_good })
    }

    /// Takes one sketch of a column for `count` like it, which the server has read.
    pub fn count_as(&mut self, index: usize, sketch: &dyn Array, count: u64, place: &str) -> Result<()> {
        let (column, mut faults) = (&self.plan.columns[index], Vec::new());
        let Role::Sketch { kind, storage, fold, .. } = column.role else { return Ok(()) };
        let facts = Encoder { kind, storage, fold, nullable: true, state_type: column.state_type() }
            .encode(sketch, &mut faults)?
            .1[0];
        faults
            .iter()
            .try_for_each(|fault| bail!("{place}, column {}: {}", column.source_name, fault.cause))?;
        if let Some(parameters) = facts.and_then(|facts| facts.own.parameters) {
            self.compare(index, parameters, || place.to_owned())?;
        }
        self.tallies[index].add(facts, count);
        Ok(())
    }

    /// Mixed parameters make a union fail. In a column of states that would stop the table's own merges.
    fn compare(&mut self, index: usize, own: Parameters, place: impl Fn() -> String) -> Result<()> {
        let column = &self.plan.columns[index];
        let (first, first_place) = self.parameters[index].get_or_insert_with(|| (own, place()));
        if own == *first || self.tallies[index].parameters.contains_key(&own) {
            return Ok(());
        }
        let lower = own.min(*first).precision();
        let remedy = match lower.filter(|_| matches!(column.role, Role::Sketch { kind: Kind::Hll, .. })) {
            None => "keep them in separate columns".to_owned(),
            Some(lower) if !column.is_united() => format!(
                "query with {}, or import into a new table with --fold {}",
                match lower.max_standard_error() {
                    error if self.plan.functions.is_patched => format!("prestoHLLUnion({error})(…)"),
                    error => format!("prestoHLLUnionWith(…, {error})"),
                },
                lower.bits()
            ),
            _ if first_place == "the table" && own < *first => "import into a new table".to_owned(),
            Some(lower) => format!("add --fold {}", lower.bits()),
        };
        let message = format!(
            "column {} has mixed {}, which cannot be merged: {first} in {first_place}, and {own} in {}; {remedy}",
            column.source_name,
            if lower.is_some() { "precisions" } else { "parameters" },
            place()
        );
        if column.is_united() {
            bail!(message);
        }
        self.warnings.add(message);
        Ok(())
    }
}

/// Validates the sketches of a column, wherever they are in it. `found` gets the row of each, and its facts.
fn sketches_of(
    column: &Column,
    to: &ColumnType,
    cells: &ArrayRef,
    is_hive: bool,
    faults: &mut Vec<Fault>,
    found: &mut Vec<(usize, Option<Facts>)>,
) -> Result<ArrayRef> {
    let Role::Sketch { kind, storage, fold, .. } = &column.role else { bail!("no sketches") };
    let encoder = Encoder {
        kind: *kind,
        storage: *storage,
        fold: *fold,
        nullable: to.nullable,
        state_type: column.state_type(),
    };
    if !to.is_nested() {
        let (array, facts) = encoder.encode(cells, faults)?;
        found.extend(facts.into_iter().enumerate());
        return Ok(array);
    }
    let (is_text, leaves) = (*cells.data_type() == read::TEXT, to.leaves());
    let encoded = nested::map(&values::structured(cells, to, is_hive, faults)?, |leaf, values, rows| {
        let Some(&(_, its_kind)) = column.fields.iter().find(|it| it.0 == leaf.path && !leaf.is_key) else {
            return Ok(values.clone());
        };
        let nullable = leaves.iter().any(|(path, it)| path.as_ref() == Some(&leaf.path) && it.nullable);
        let values =
            if is_text { cast(&cast(values, &DataType::Binary)?, &read::TEXT)? } else { values.clone() };
        let mut inner = Vec::new();
        let (array, facts) = Encoder { kind: its_kind, nullable, ..encoder }.encode(&values, &mut inner)?;
        faults.extend(inner.into_iter().filter_map(|it| Some(Fault { row: rows[it.row]?, ..it })));
        // The summary has one kind for each column.
        found.extend(
            rows.iter()
                .zip(facts)
                .filter_map(|(row, facts)| Some(((*row)?, facts)))
                .filter(|_| its_kind == *kind),
        );
        Ok(array)
    })?;
    values::convert(&encoded, to, &column.spelling, false, faults)
}

fn holds_hive_items(cells: &ArrayRef) -> bool {
    cells.as_binary::<i64>().value_data().iter().any(|byte| matches!(byte, 2 | 3))
}
