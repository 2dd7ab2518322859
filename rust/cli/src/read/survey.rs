//! The columns and size of all the sources together. Text is read to its end, so no late value breaks a type.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use arrow::array::AsArray;
use arrow::datatypes::{DataType, Schema};
use indexmap::IndexMap;
use indicatif::ProgressBar;

use super::text::{BYTES, LOCAL, NOT_UTF8, NUMBER, QUOTED};
use super::{Chunk, Hints, Source, SourceColumn, in_turn, limits};
use crate::cell;
use crate::clickhouse::types::{list_of, map_of};
use crate::names::{name_key, same_name};
use crate::warnings::Warnings;

pub struct Survey {
    /// By `name_key`.
    columns: IndexMap<String, SourceColumn>,
    pub rows: u64,
    /// By each source's origin.
    pub rows_of: HashMap<String, u64>,
    /// Likewise, the `name_key` of each column that it has.
    pub columns_of: HashMap<String, BTreeSet<String>>,
}

impl Survey {
    pub fn of(
        sources: &[Source],
        hints: Hints<'_>,
        progress: &ProgressBar,
        warnings: &Warnings,
    ) -> Result<Self> {
        let mut survey =
            Self { columns: IndexMap::new(), rows: 0, rows_of: HashMap::new(), columns_of: HashMap::new() };
        let mut lacking = Vec::new();
        for source in in_turn(sources) {
            for (name, value) in &source.partitions {
                let column = survey.column(name, source, hints)?;
                (column.is_partition, column.sources) = (true, column.sources + 1);
                column.nullable |= value.is_none();
                column.guess.add(value.as_deref().unwrap_or_default().as_bytes(), || source.name.clone());
            }
            let reader = source.open(hints)?;
            if let Some((schema, rows)) = reader.declared {
                check_names(&source.name, &schema)?;
                lacking.extend(
                    absent_sketches(&schema, hints).map(|name| {
                        format!("{} has no column {name}, so its rows get NULL there", source.name)
                    }),
                );
                for field in schema.fields() {
                    survey.column(field.name(), source, hints)?.declare(&source.name, field);
                }
                survey.count(source, rows);
                continue;
            }
            let mut schema = None;
            for chunk in reader.chunks {
                let chunk = chunk?;
                schema = Some(chunk.rows.schema());
                survey.add_text(source, &chunk, hints)?;
                progress.set_position(survey.rows);
            }
            lacking.extend(
                schema
                    .iter()
                    .flat_map(|schema| absent_sketches(schema, hints))
                    .map(|name| format!("no row of {} has a field {name}", source.name)),
            );
        }
        ensure!(survey.columns().any(|column| !column.is_partition), "the sources hold no rows");
        for column in survey.columns.values_mut() {
            column.nullable |= column.sources < sources.len();
            column.finish();
        }
        if let Some(sketch) = hints.sketches.iter().find(|sketch| survey.find(sketch).is_none()) {
            let names: Vec<&str> = survey.columns().map(|column| column.name.as_str()).collect();
            let input = if let [only] = sources { &only.name } else { "the input" };
            let remedy = if survey.find("_col0").is_some() { ". Name them with --columns" } else { "" };
            bail!("{input} has no column {sketch}; its columns are {}{remedy}", names.join(", "));
        }
        // No error, since a table gains columns over the years, and JSON writers may leave out a NULL.
        lacking
            .into_iter()
            .for_each(|warning| warnings.add_one_of("files that lack a sketch column", warning));
        Ok(survey)
    }

    pub fn columns(&self) -> impl Iterator<Item = &SourceColumn> {
        self.columns.values()
    }

    pub fn find(&self, name: &str) -> Option<&SourceColumn> {
        self.columns.get(&name_key(name))
    }

    fn count(&mut self, source: &Source, rows: u64) {
        self.rows += rows;
        *self.rows_of.entry(source.origin.clone()).or_default() += rows;
    }

    fn column(&mut self, name: &str, source: &Source, hints: Hints<'_>) -> Result<&mut SourceColumn> {
        let key = name_key(name);
        let count = self.columns.len() + usize::from(!self.columns.contains_key(&key));
        limits::check_columns(count).with_context(|| source.name.clone())?;
        self.columns_of.entry(source.origin.clone()).or_default().insert(key.clone());
        Ok(self.columns.entry(key).or_insert_with(|| SourceColumn::new(name, hints)))
    }

    fn add_text(
        &mut self,
        source: &Source,
        Chunk { rows, positions }: &Chunk,
        hints: Hints<'_>,
    ) -> Result<()> {
        let columns =
            || rows.schema_ref().fields().iter().zip(rows.columns().iter().map(|it| it.as_binary::<i64>()));
        let may_start_with_units = positions.first().is_some_and(|it| it.row == 1)
            && columns().all(|(field, cells)| {
                !hints.is_sketch(field.name()) || cell::is_null(cells.value(0).trim_ascii())
            });
        for (field, cells) in columns() {
            let (column, is_marked) =
                (self.column(field.name(), source, hints)?, |it| field.metadata().contains_key(it));
            column.nullable |= !source.partitions.iter().any(|(name, _)| name == field.name());
            column.guess.has_json_numbers |= is_marked(NUMBER);
            column.guess.is_quoted |= is_marked(QUOTED);
            column.guess.numbers.may_be_local |= is_marked(LOCAL);
            if hints.is_sketch(field.name()) {
                let shape = cells
                    .iter()
                    .flatten()
                    .find_map(shape_of_sketches)
                    .filter(|_| column.declared().is_none());
                shape.iter().for_each(|shape| column.widen(&source.name, shape));
                continue;
            }
            let is_text = !is_marked(BYTES);
            for (cell, &position) in cells.iter().zip(positions) {
                let (cell, place) = (cell.unwrap_or_default(), || source.place(position));
                if may_start_with_units && position.row == 1 && !column.is_partition {
                    column.first_cells.entry(cell.to_vec()).or_insert_with(place);
                } else {
                    column.guess.add(cell, place);
                }
                if is_text && column.fault.is_none() {
                    column.fault = encoding_fault(cell, hints).map(|fault| format!("{}: {fault}", place()));
                }
            }
        }
        self.count(source, positions.len() as u64);
        Ok(())
    }
}

/// If it is a JSON array or object. No spelling of one sketch starts so.
fn shape_of_sketches(cell: &[u8]) -> Option<DataType> {
    match cell.trim_ascii_start().first()? {
        b'[' => Some(list_of(DataType::Binary)),
        b'{' => Some(map_of(DataType::Utf8, DataType::Binary)),
        _ => None,
    }
}

/// A decoder puts U+FFFD in the place of bytes that are not of its encoding.
fn encoding_fault(cell: &[u8], hints: Hints<'_>) -> Option<String> {
    match (str::from_utf8(cell), hints.encoding) {
        (Err(_), _) => Some(format!("the text is {NOT_UTF8}")),
        (Ok(text), Some(encoding)) if text.contains(char::REPLACEMENT_CHARACTER) => {
            Some(format!("the text is not {}; give another --encoding", encoding.name()))
        }
        _ => None,
    }
}

fn absent_sketches<'a>(schema: &Schema, hints: Hints<'a>) -> impl Iterator<Item = &'a String> {
    hints.sketches.iter().filter(|name| !schema.fields().iter().any(|field| same_name(field.name(), name)))
}

fn check_names(source: &str, schema: &Schema) -> Result<()> {
    let mut seen = HashSet::new();
    match schema.fields().iter().find(|field| !seen.insert(name_key(field.name()))) {
        Some(field) => bail!("{source} has two columns named {}", field.name()),
        None => Ok(()),
    }
}
