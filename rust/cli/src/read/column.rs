//! What all the sources together have shown of one column.

use anyhow::{Result, bail};
use arrow::datatypes::{DataType, Field};
use indexmap::IndexMap;

use super::Hints;
use super::guess::Guess;
use super::numbers::Reading;
use super::parquet::{CALLED_TEXT, UNREADABLE};
use super::unify::common;
use crate::clickhouse::types::type_name;

pub struct SourceColumn {
    pub name: String,
    pub is_partition: bool,
    pub nullable: bool,
    /// Whether the sources differ in its type.
    pub varies: bool,
    is_called_text: bool,
    /// With the first source that stated one.
    declared: Option<(DataType, String)>,
    /// Two sources whose types have no common one.
    conflict: Option<String>,
    pub(super) guess: Guess,
    /// The values of files' first rows that have no sketch, with their places. They may be units.
    pub(super) first_cells: IndexMap<Vec<u8>, String>,
    unit: Option<String>,
    /// Whether text stands beside files that state numbers, dates or the like.
    is_also_text: bool,
    /// Why it cannot be imported, which does not matter if it is left out.
    pub(super) fault: Option<String>,
    /// How many sources have it.
    pub(super) sources: usize,
}

impl SourceColumn {
    pub(super) fn new(name: &str, hints: Hints<'_>) -> Self {
        Self {
            name: name.to_owned(),
            is_partition: false,
            nullable: false,
            varies: false,
            is_called_text: false,
            declared: None,
            conflict: None,
            guess: Guess::new(hints.date_format, hints.decimal_mark),
            first_cells: IndexMap::new(),
            unit: None,
            is_also_text: false,
            fault: None,
            sources: 0,
        }
    }

    pub(super) fn declare(&mut self, source: &str, field: &Field) {
        self.widen(source, field.data_type());
        if let Some(name) = field.metadata().get(UNREADABLE) {
            let remedy = "leave it out with --skip, or export it as text";
            self.fault.get_or_insert(format!("{source}: its type {name} cannot be read; {remedy}"));
        }
        self.is_called_text |= field.metadata().contains_key(CALLED_TEXT);
        self.nullable |= field.is_nullable();
        self.sources += 1;
    }

    pub(super) fn widen(&mut self, source: &str, new: &DataType) {
        let (old, first) = self.declared.get_or_insert_with(|| (new.clone(), source.to_owned()));
        self.varies |= old != new;
        match common(old, new) {
            Some(both) => *old = both,
            None => {
                let [old, new] = [&*old, new].map(|it| type_name(it, false));
                self.conflict.get_or_insert(format!("is {old} from {first} on, but {new} in {source}"));
            }
        }
    }

    /// After the last source.
    pub(super) fn finish(&mut self) {
        for (cell, place) in std::mem::take(&mut self.first_cells) {
            let was_typed = self.guess.data_type() != DataType::Binary;
            self.guess.add(&cell, || place.clone());
            if was_typed && self.guess.data_type() == DataType::Binary && !self.guess.are_all_numbers() {
                self.unit = Some(format!("{place}: {}", String::from_utf8_lossy(&cell)));
            }
        }
        // Text beside files that state a type is one more file with a type.
        let has_text = self.guess.has_values() && !self.is_partition;
        let of_text = match (self.declared().filter(|it| has_text && !it.is_nested()), self.guess.data_type())
        {
            (Some(DataType::Decimal128(..)), DataType::Int64 | DataType::Float64) => {
                self.numbers().as_decimal().or(Some(DataType::Float64))
            }
            (declared, guessed) => declared.map(|_| guessed),
        };
        self.varies |= self.declared.is_some() && has_text;
        self.is_also_text =
            of_text.is_some() && !matches!(self.declared(), Some(DataType::Binary | DataType::Utf8));
        of_text.iter().for_each(|it| self.widen("the files of text", it));
    }

    /// The type that a source states, if any does.
    pub fn declared(&self) -> Option<&DataType> {
        self.declared.as_ref().map(|(declared, _)| declared)
    }

    /// Whether every source says that it holds bytes, and not text.
    pub fn is_bytes(&self) -> bool {
        let is_binary = matches!(self.declared(), Some(DataType::Binary | DataType::FixedSizeBinary(_)));
        is_binary && !self.varies && !self.is_called_text
    }

    /// Whether nothing tells its type.
    pub fn is_blank(&self) -> bool {
        self.declared.is_none() && !self.guess.has_values()
    }

    pub fn data_type(&self) -> DataType {
        self.declared().cloned().unwrap_or_else(|| self.guessed(self.is_partition))
    }

    /// A key is a label, such as a version, so only its whole numbers become numbers.
    pub fn guessed(&self, is_key: bool) -> DataType {
        Some(self.guess.data_type())
            .filter(|it| !is_key || it.is_integer() || !it.is_numeric())
            .unwrap_or(DataType::Binary)
    }

    pub fn check(&self) -> Result<()> {
        self.fault.iter().try_for_each(|fault| bail!("column {}, {fault}", self.name))
    }

    /// Fails where the sources leave its type open. Returns why text with numbers or dates in it is a String.
    pub fn check_type(&self) -> Result<Option<String>> {
        let name = &self.name;
        let choose =
            |type_name: &str| format!("--types '{} {type_name}'", crate::clickhouse::bare_if_plain(name));
        if let Some(conflict) = &self.conflict {
            bail!(
                "column {name} {conflict}, and no type holds both; choose one, as with {}",
                choose("String")
            );
        }
        if self.declared.is_some() && !self.is_also_text {
            return Ok(None);
        }
        if let Some(unit) = &self.unit {
            bail!(
                "column {name}, {unit} is unlike the values below it, and its row has no sketch. Delete a row of \
                 units, or keep the column as text with {}",
                choose("String")
            );
        }
        if let (true, Err(doubt)) = (self.guess.are_all_numbers(), self.guess.numbers.decimal_mark()) {
            bail!("column {name}, {doubt}, or keep it as text with {}", choose("String"));
        }
        let is_string = self.is_also_text && self.guess.data_type() == DataType::Binary;
        Ok(self
            .guess
            .surprise()
            .or(is_string.then(|| "the files of text have other values than the rest".to_owned())))
    }

    /// Whether its text has any number.
    pub fn has_numbers(&self) -> bool {
        self.guess.numbers.first.is_some()
    }

    /// What its text has shown, if read as numbers.
    pub fn numbers(&self) -> &Reading {
        self.guess.numbers.reading()
    }

    /// `None` if its numbers can be read as they stand.
    pub fn decimal_mark(&self) -> Result<Option<char>> {
        self.guess.numbers.decimal_mark().or_else(|doubt| bail!("column {}, {doubt}", self.name))
    }

    /// The spelling of the column's dates, if it is text with one.
    pub fn date_format(&self) -> Result<Option<&str>> {
        self.guess.date_format().or_else(|doubt| bail!("column {}, {doubt}", self.name))
    }
}
