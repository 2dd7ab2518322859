//! A source and a table, as plain lists of rows.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Days, NaiveDate};
use presto_sketch_loader::apply::Removal;
use presto_sketch_loader::day::DayColumn;
use presto_sketch_loader::ids::LoadId;
use presto_sketch_loader::ledger::{self, Ledger};
use presto_sketch_loader::policy::Policy;
use presto_sketch_loader::sync::Window;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Row {
    pub day: u32,
    /// No two rows of the source have the same.
    pub id: u32,
}

pub fn date(day: u32) -> NaiveDate {
    NaiveDate::from_ymd_opt(2024, 1, 1).unwrap() + Days::new(day.into())
}

pub fn is_in_window(window: Window, day: u32) -> bool {
    date(day) >= window.first && window.last.is_none_or(|last| date(day) <= last)
}

pub fn day_name(day: u32) -> String {
    format!("dt={}", date(day))
}

impl Row {
    /// `installed` is a date too, but has nothing to do with the row's day.
    pub fn day_by(self, columns: &[DayColumn]) -> String {
        match columns.first().map(|column| column.name.as_str()) {
            None => String::new(),
            Some("dt") => day_name(self.day),
            Some(name) => format!("{name}={}", date(self.id % 3)),
        }
    }
}

#[derive(Clone)]
pub struct File {
    pub version: u32,
    pub rows: Vec<Row>,
    /// Files of another format give the same rows other digests.
    pub format: u64,
    /// Whether it has `country`, or calls that column something else.
    pub has_country: bool,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Stored {
    pub row: Row,
    pub load: Option<LoadId>,
    pub is_foreign: bool,
    pub has_country: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Hive,
    /// Files of several days each.
    Flat,
    Lake,
    Query,
}

/// What stays the same through a history.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub layout: Layout,
    /// The source's only DATE column.
    pub guess: &'static str,
    pub is_roll_up: bool,
    pub days_in_a_partition: u32,
    pub shards: u32,
    pub has_view: bool,
}

impl Shape {
    pub fn partition(&self, row: Row) -> String {
        (row.day / self.days_in_a_partition).to_string()
    }
}

/// A write that its run never had an answer to, and that may still arrive.
#[derive(Clone)]
pub enum Late {
    Insert(Vec<Stored>),
    Delete(Removal),
}

#[derive(Clone)]
pub struct State {
    pub shape: Shape,
    /// By path.
    pub source: BTreeMap<String, File>,
    /// `None` while it is missing.
    pub table: Option<Vec<Stored>>,
    pub has_hidden_column: bool,
    pub hides_rows: bool,
    /// Whether the source has a column that the table lacks.
    pub lacks_a_column: bool,
    /// Whether the table still calls that column `country`.
    pub needs_country: bool,
    pub stage: Option<Vec<Stored>>,
    /// The JSON of each record, by its kind and name.
    pub ledger: BTreeMap<(String, String), String>,
    pub late: Vec<Late>,
    pub runs: u64,
}

impl State {
    pub fn new(shape: Shape) -> Self {
        Self {
            shape,
            source: BTreeMap::new(),
            table: None,
            has_hidden_column: false,
            hides_rows: false,
            lacks_a_column: false,
            needs_country: true,
            stage: None,
            ledger: BTreeMap::new(),
            late: Vec::new(),
            runs: 0,
        }
    }

    pub fn read_ledger(&self) -> anyhow::Result<Ledger> {
        let row = |((kind, name), facts): (&(String, String), &String)| ledger::Row {
            kind: kind.clone(),
            name: name.clone(),
            facts: facts.clone(),
        };
        Ledger::from_rows(&self.ledger.iter().map(row).collect::<Vec<_>>())
    }

    pub fn stored(&self) -> &[Stored] {
        self.table.as_deref().unwrap_or_default()
    }

    /// The rows that came from the source, with any repeats.
    pub fn ours(&self) -> Vec<Row> {
        let mut rows: Vec<Row> = self.stored().iter().filter(|it| !it.is_foreign).map(|it| it.row).collect();
        rows.sort();
        rows
    }

    pub fn source_rows(&self) -> BTreeSet<Row> {
        self.source.values().flat_map(|file| &file.rows).copied().collect()
    }

    pub fn delete(&mut self, removal: &Removal, takes_the_partition: bool) {
        let shape = self.shape;
        let goes = |stored: &Stored| {
            let day = stored.row.day_by(&removal.columns);
            let is_old = match stored.load {
                Some(load) => removal.runs.contains(&load.run()),
                None => removal.with_unmarked.contains(&day),
            };
            let is_named = removal.days.contains(&day) && is_old;
            removal.partitions.contains(&shape.partition(stored.row)) && (is_named || takes_the_partition)
        };
        self.table.iter_mut().for_each(|rows| rows.retain(|stored| !goes(stored)));
    }

    pub fn deliver_late_writes(&mut self) {
        for late in std::mem::take(&mut self.late) {
            match late {
                Late::Insert(rows) => self.table.get_or_insert_default().extend(rows),
                Late::Delete(removal) => self.delete(&removal, false),
            }
        }
    }
}

/// One command line.
#[derive(Clone, Debug)]
pub struct Command {
    pub source: Named,
    pub policy: Policy,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Named {
    Paths(BTreeSet<String>),
    Lake,
    /// The query of `sync`.
    Window(Window),
    /// Of the days from `first` on. A window in hours has only some rows of that day.
    Query {
        first: u32,
        cuts_first_day: bool,
    },
}

impl Named {
    pub fn covers(&self, path: &str) -> bool {
        match self {
            Self::Paths(roots) => roots.iter().any(|root| std::path::Path::new(path).starts_with(root)),
            _ => true,
        }
    }

    pub fn takes(&self, row: Row) -> bool {
        match *self {
            Self::Query { first, cuts_first_day } => {
                row.day > first || row.day == first && !(cuts_first_day && row.id.is_multiple_of(2))
            }
            Self::Window(window) => is_in_window(window, row.day),
            _ => true,
        }
    }

    pub fn rows(&self, state: &State) -> BTreeSet<Row> {
        let files = state.source.iter().filter(|(path, _)| self.covers(path));
        files.flat_map(|(_, file)| &file.rows).copied().filter(|row| self.takes(*row)).collect()
    }
}
