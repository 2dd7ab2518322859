//! All that `decide` knows, and what else it may ask for.

use std::collections::{BTreeMap, BTreeSet};

use crate::day::DayColumn;
use crate::ids::{LoadId, RunId};
use crate::ledger::Ledger;
use crate::source::{Listing, Scans, Wanted};
use crate::sync::Window;

#[derive(Clone)]
pub struct Facts {
    pub run: RunId,
    pub table: TableFacts,
    pub ledger: Ledger,
    /// Whether the ledger is that of another table, of which this one is a copy.
    pub is_copy: bool,
    pub rows: TableRows,
    /// The rows of the ledger's loads that are not known to be done.
    pub arrivals: Vec<Arrival>,
    pub listing: Listing,
    /// `None` while no file is open.
    pub schema: Option<Schema>,
    pub scans: Scans,
    /// Of files that are not listed. `None` for one that is gone.
    pub versions: BTreeMap<String, Option<String>>,
    /// By table day.
    pub comparisons: BTreeMap<String, Comparison>,
}

pub enum Request {
    /// Fills `schema`. `earlier` is what made a day in the table's earlier imports.
    Open {
        paths: BTreeSet<String>,
        earlier: Option<Days>,
    },
    /// Validates every row of the open files, and fills `scans`.
    Scan,
    /// Reads `rows` and `arrivals` again, by other day columns.
    Count(Vec<DayColumn>),
    Versions(BTreeSet<String>),
    Compare(Candidates),
}

/// The columns that make a day.
#[derive(Clone, Default)]
pub struct Days {
    pub columns: Vec<DayColumn>,
    /// Whether the user or Hive's folders named them. A guessed day is never replaced.
    pub is_stated: bool,
}

#[derive(Clone, Default)]
pub struct TableFacts {
    pub exists: bool,
    pub merges: Merges,
    pub hidden_column: HiddenColumn,
    /// Whether it may hold fewer rows than it was just given, as with a TTL.
    pub may_shrink: bool,
    /// Whether a partition can be swapped for an empty one.
    pub can_swap_for_nothing: bool,
    /// In lower case.
    pub columns: BTreeSet<String>,
    /// Its materialized views.
    pub views: Vec<String>,
    /// What it needs, whatever the source.
    pub ddl: Vec<Ddl>,
    /// Why it cannot have a ledger.
    pub why_no_ledger: Option<String>,
    /// If it has rows that this user cannot see: a statement that would show them.
    pub hides_rows: Option<String>,
    /// Names the latest DELETE that was not an importer's. It is 0 if there is none, or this user cannot see it.
    pub last_delete: u64,
    /// Whether its ledger has records of format 1, which name no days.
    pub has_format_1_records: bool,
}

/// What merges do to rows with equal keys.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Merges {
    #[default]
    Keep,
    Combine,
    /// They keep one, so writing a row twice does no harm.
    Replace,
    /// They drop rows in another way.
    Drop,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum HiddenColumn {
    #[default]
    Present,
    /// `TableFacts::ddl` adds it.
    Missing,
    Impossible,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ddl {
    pub purpose: Purpose,
    /// Each is safe to repeat.
    pub statements: Vec<String>,
    /// The grant that it takes, if this user lacks it.
    pub lacking_grant: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    CreateTable,
    HiddenColumn,
    /// So that the table does not drop an INSERT that equals an earlier one.
    NoDeduplication,
    /// With what the table lacks, in words.
    Columns(String),
    /// With its name. A run can go on without it.
    Constraint(String),
}

/// What the open files have, and what the table needs in order to take them.
#[derive(Clone, Default)]
pub struct Schema {
    pub paths: BTreeSet<String>,
    pub days: Days,
    pub ddl: Vec<Ddl>,
    /// By path, in lower case: those that the table has, or will have.
    pub columns: BTreeMap<String, BTreeSet<String>>,
    /// Of a roll-up, in lower case.
    pub key: BTreeSet<String>,
    /// Whether the files are in Hive folders, none of whose columns the table keeps.
    pub folders_state_nothing: bool,
    /// Whether an empty table may take rows before the last one has been validated.
    pub may_skip_scan: bool,
    /// Whether merges only collect each key's sketches, and the server can be told to unite them.
    pub can_unite: bool,
}

#[derive(Clone, Default)]
pub struct TableRows {
    pub columns: Vec<DayColumn>,
    /// If it is there, only the partitions that have rows in it were counted.
    pub window: Option<Window>,
    /// By table day.
    pub days: BTreeMap<String, DayRows>,
}

/// In a roll-up, these count the rows that were merged.
#[derive(Clone, Default)]
pub struct DayRows {
    pub by_run: BTreeMap<RunId, u64>,
    pub unmarked: u64,
    /// Their ids.
    pub partitions: BTreeSet<String>,
}

impl DayRows {
    pub fn marked(&self) -> u64 {
        self.by_run.values().sum()
    }

    pub fn of_runs(&self, runs: &BTreeSet<RunId>) -> u64 {
        self.by_run.iter().filter(|(run, _)| runs.contains(run)).map(|(_, rows)| rows).sum()
    }

    pub fn runs(&self) -> BTreeSet<RunId> {
        self.by_run.keys().copied().collect()
    }
}

impl TableRows {
    pub fn add(&mut self, day: String, run: Option<RunId>, partition: String, rows: u64) {
        let day = self.days.entry(day).or_default();
        match run {
            Some(run) => *day.by_run.entry(run).or_default() += rows,
            None => day.unmarked += rows,
        }
        day.partitions.insert(partition);
    }

    pub fn of(&self, day: &str) -> &DayRows {
        static NONE: DayRows = DayRows { by_run: BTreeMap::new(), unmarked: 0, partitions: BTreeSet::new() };
        self.days.get(day).unwrap_or(&NONE)
    }

    pub fn runs(&self) -> BTreeSet<RunId> {
        self.days.values().flat_map(|day| day.by_run.keys().copied()).collect()
    }
}

/// A load's rows of one day in one partition.
#[derive(Clone, Debug)]
pub struct Arrival {
    pub load: LoadId,
    pub day: String,
    /// As a piece names it.
    pub partition: String,
    pub partition_id: String,
    pub rows: u64,
}

/// Days whose rows in the table may equal the source's.
pub struct Candidates {
    pub wanted: Wanted,
    pub days: BTreeSet<String>,
    /// Those of the days whose unmarked rows count too.
    pub with_unmarked: BTreeSet<String>,
    /// Rows that do not count.
    pub late: Vec<Arrival>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    /// With how many rows the day has once they are merged.
    Equal(u64),
    Different,
}
