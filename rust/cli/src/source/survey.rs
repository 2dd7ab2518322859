//! The columns and size of all the sources together. Text is read to its end, so no late value breaks a type.

use anyhow::{Result, bail, ensure};
use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field};
use indicatif::ProgressBar;

use super::guess::Guess;
use super::text::QUOTED;
use super::{Hints, Source, same_name};

pub struct Survey {
    pub columns: Vec<SourceColumn>,
    pub rows: u64,
    pub warnings: Vec<String>,
}

pub struct SourceColumn {
    pub name: String,
    pub is_partition: bool,
    pub nullable: bool,
    declared: Option<DataType>,
    guess: Guess,
    /// How many sources have it.
    sources: usize,
}

impl SourceColumn {
    pub fn data_type(&self) -> DataType {
        self.declared.clone().unwrap_or_else(|| self.guess.data_type())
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
    ) -> Result<Self> {
        let mut survey = Self { columns: Vec::new(), rows: 0, warnings: Vec::new() };
        for source in sources {
            for (name, value) in &source.partitions {
                let column = survey.column(name, date_format);
                (column.is_partition, column.sources) = (true, column.sources + 1);
                column.nullable |= value.is_none();
                column.guess.add(value.as_deref().unwrap_or_default().as_bytes(), || source.name.clone());
            }
            let reader = source.open(hints)?;
            if let Some((schema, rows)) = reader.declared {
                let names: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
                check_names(&source.name, &names, hints)?;
                schema.fields().iter().for_each(|field| survey.declare(field, date_format));
                survey.rows += rows;
                continue;
            }
            let mut absent = None;
            for chunk in reader.chunks {
                let chunk = chunk?;
                absent = hints.sketches.iter().find(|name| super::column(&chunk.rows, name).is_none());
                for (field, cells) in chunk.rows.schema_ref().fields().iter().zip(chunk.rows.columns()) {
                    let column = survey.column(field.name(), date_format);
                    column.nullable |= !source.partitions.iter().any(|(name, _)| name == field.name());
                    if field.metadata().contains_key(QUOTED) {
                        column.guess.rule_out_numbers();
                    }
                    for (cell, &position) in cells.as_binary::<i64>().iter().zip(&chunk.positions) {
                        column.guess.add(cell.unwrap_or_default(), || source.place(position));
                    }
                }
                survey.rows += chunk.positions.len() as u64;
                progress.set_position(survey.rows);
            }
            // No error, since JSON writers may leave out a NULL.
            survey
                .warnings
                .extend(absent.map(|name| format!("no row of {} has a field {name}", source.name)));
        }
        ensure!(survey.columns.iter().any(|column| !column.is_partition), "the sources hold no rows");
        survey.columns.iter_mut().for_each(|column| column.nullable |= column.sources < sources.len());
        let names: Vec<&str> = survey.columns.iter().map(|column| column.name.as_str()).collect();
        check_names(if let [only] = sources { &only.name } else { "the input" }, &names, hints)?;
        Ok(survey)
    }

    pub fn find(&self, name: &str) -> Option<&SourceColumn> {
        self.columns.iter().find(|column| same_name(&column.name, name))
    }

    fn column(&mut self, name: &str, date_format: Option<&str>) -> &mut SourceColumn {
        let index =
            self.columns.iter().position(|column| same_name(&column.name, name)).unwrap_or_else(|| {
                let (name, guess) = (name.to_owned(), Guess::new(date_format));
                let column = SourceColumn {
                    name,
                    is_partition: false,
                    nullable: false,
                    declared: None,
                    guess,
                    sources: 0,
                };
                self.columns.push(column);
                self.columns.len() - 1
            });
        &mut self.columns[index]
    }

    /// Hive lets a column's type widen over the years, so the widest wins. Each value is checked against it later.
    fn declare(&mut self, field: &Field, date_format: Option<&str>) {
        let column = self.column(field.name(), date_format);
        let width = |data_type: &DataType| match data_type {
            DataType::Null => (0, None),
            number if number.is_numeric() => (1 + u8::from(!number.is_integer()), number.primitive_width()),
            _ => (3, None),
        };
        if column.declared.as_ref().is_none_or(|old| width(old) < width(field.data_type())) {
            column.declared = Some(field.data_type().clone());
        }
        column.nullable |= field.is_nullable();
        column.sources += 1;
    }
}

fn check_names(source: &str, names: &[&str], hints: Hints<'_>) -> Result<()> {
    for sketch in hints.sketches {
        let found = names.iter().any(|name| same_name(name, sketch));
        ensure!(found, "{source} has no column {sketch}; its columns are {}", names.join(", "));
    }
    let mut seen = std::collections::HashSet::new();
    match names.iter().find(|name| !seen.insert(name.to_lowercase())) {
        Some(name) => bail!("{source} has two columns named {name}"),
        None => Ok(()),
    }
}
