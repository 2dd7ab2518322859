//! The columns and size of all the sources together. Text is read to its end, so no late value breaks a type.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field, Schema};
use indexmap::IndexMap;
use indicatif::ProgressBar;

use super::guess::Guess;
use super::parquet::UNREADABLE;
use super::text::{BYTES, NOT_UTF8, QUOTED};
use super::{Hints, Source, in_turn, name_key, same_name};
use crate::warnings::Warnings;

pub struct Survey {
    /// By `name_key`.
    columns: IndexMap<String, SourceColumn>,
    pub rows: u64,
    /// By each source's origin.
    pub rows_of: HashMap<String, u64>,
}

pub struct SourceColumn {
    pub name: String,
    pub is_partition: bool,
    pub nullable: bool,
    declared: Option<DataType>,
    guess: Guess,
    /// Why it cannot be imported, which does not matter if it is left out.
    fault: Option<String>,
    /// How many sources have it.
    sources: usize,
}

impl SourceColumn {
    pub fn data_type(&self) -> DataType {
        match &self.declared {
            // Another source has it as text, with perhaps more digits.
            Some(DataType::Float32) if self.guess.has_values() && !self.is_partition => DataType::Float64,
            Some(declared) => declared.clone(),
            None => self.guess.data_type(),
        }
    }

    /// Refuses values that would be misread, and warns of those that may be. `is_new` if the table takes our type.
    pub fn check(&self, is_new: bool, is_numeric: bool, warnings: &Warnings) -> Result<()> {
        let name = &self.name;
        self.fault.iter().try_for_each(|fault| bail!("column {name}, {fault}"))?;
        if let Some((doubt, is_likely)) = self.guess.thousands().filter(|_| is_numeric) {
            let message = format!(
                "column {name}, {doubt} may have a thousands separator; save the numbers without one"
            );
            ensure!(
                !(is_likely && is_new),
                "{message}. If it is a fraction, first create the table with a float there"
            );
            warnings.add(message);
        }
        if let Some(odd) = self.guess.odd_one().filter(|_| is_new && self.declared.is_none()) {
            warnings.add(format!(
                "column {name}, {odd} is unlike the values before it, so the column is a String"
            ));
        }
        Ok(())
    }

    /// The spelling of the column's dates, if it is text with one.
    pub fn date_format(&self) -> Result<Option<&str>> {
        self.guess.date_format().or_else(|doubt| bail!("column {}, {doubt}", self.name))
    }
}

impl Survey {
    pub fn of(
        sources: &[Source],
        hints: Hints<'_>,
        date_format: Option<&str>,
        progress: &ProgressBar,
        warnings: &Warnings,
    ) -> Result<Self> {
        let mut survey = Self { columns: IndexMap::new(), rows: 0, rows_of: HashMap::new() };
        let mut lacking = Vec::new();
        for source in in_turn(sources) {
            for (name, value) in &source.partitions {
                let column = survey.column(name, date_format);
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
                schema.fields().iter().for_each(|field| survey.declare(source, field, date_format));
                survey.count(source, rows);
                continue;
            }
            let mut schema = None;
            for chunk in reader.chunks {
                let chunk = chunk?;
                schema = Some(chunk.rows.schema());
                for (field, cells) in chunk.rows.schema_ref().fields().iter().zip(chunk.rows.columns()) {
                    let column = survey.column(field.name(), date_format);
                    column.nullable |= !source.partitions.iter().any(|(name, _)| name == field.name());
                    if field.metadata().contains_key(QUOTED) {
                        column.guess.rule_out_numbers();
                    }
                    let is_text = !hints.is_sketch(field.name()) && !field.metadata().contains_key(BYTES);
                    for (cell, &position) in cells.as_binary::<i64>().iter().zip(&chunk.positions) {
                        let (cell, place) = (cell.unwrap_or_default(), || source.place(position));
                        column.guess.add(cell, place);
                        if is_text && column.fault.is_none() {
                            column.fault =
                                encoding_fault(cell, hints).map(|fault| format!("{}: {fault}", place()));
                        }
                    }
                }
                survey.count(source, chunk.positions.len() as u64);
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
        survey.columns.values_mut().for_each(|column| column.nullable |= column.sources < sources.len());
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

    fn column(&mut self, name: &str, date_format: Option<&str>) -> &mut SourceColumn {
        self.columns.entry(name_key(name)).or_insert_with(|| SourceColumn {
            name: name.to_owned(),
            is_partition: false,
            nullable: false,
            declared: None,
            guess: Guess::new(date_format),
            fault: None,
            sources: 0,
        })
    }

    /// Hive lets a column's type widen over the years, so the widest wins. Each value is checked against it later.
    fn declare(&mut self, source: &Source, field: &Field, date_format: Option<&str>) {
        let column = self.column(field.name(), date_format);
        let width = |data_type: &DataType| match data_type {
            DataType::Null => (0, None),
            number if number.is_numeric() => (1 + u8::from(!number.is_integer()), number.primitive_width()),
            _ => (3, None),
        };
        let (old, new) = (column.declared.take().unwrap_or(DataType::Null), field.data_type().clone());
        column.declared = Some(match (&old, &new) {
            (DataType::Float32, integer) | (integer, DataType::Float32) if integer.is_integer() => {
                DataType::Float64
            }
            (DataType::Timestamp(coarse, _), DataType::Timestamp(fine, _)) if coarse < fine => new,
            (DataType::Date32, DataType::Timestamp(..)) => new,
            _ if width(&old) < width(&new) => new,
            _ => old,
        });
        if let Some(name) = field.metadata().get(UNREADABLE) {
            let remedy = "leave it out with --skip, or export it as text";
            column.fault.get_or_insert(format!("{}: its type {name} cannot be read; {remedy}", source.name));
        }
        column.nullable |= field.is_nullable();
        column.sources += 1;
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
