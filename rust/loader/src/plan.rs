//! What `decide` gives: the steps to take, and the stops.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use chrono::NaiveDate;

use crate::day::day_name;
use crate::facts::{Arrival, Ddl, Purpose};
use crate::ledger::Edits;
use crate::policy::Policy;
use crate::source::Wanted;
use crate::stop::Stop;
use crate::words::{counted, first_few};

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub stops: Vec<Stop>,
    pub forecast: Forecast,
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn stopped(stops: Vec<Stop>) -> Self {
        Self { stops, ..Self::default() }
    }
}

/// What the steps will come to. It leaves out files that are loaded with no scan.
#[derive(Clone, Default)]
pub struct Forecast {
    /// The source's good rows, in the days that the run takes.
    pub rows: u64,
    /// Those of them that it will write.
    pub rows_coming: u64,
    /// Those that were loaded, have since been deleted, and stay out.
    pub rows_kept_out: u64,
    /// By table day, the rows that it will remove.
    pub rows_going: BTreeMap<String, u64>,
    pub days_added: BTreeSet<String>,
    pub days_replaced: BTreeSet<String>,
    pub days_deleted: BTreeSet<String>,
}

pub enum Step {
    Ddl(Ddl),
    Record(Edits),
    /// Deletes the rows of INSERTs that arrived after a later run had found them missing.
    RemoveLate(Vec<Arrival>),
    /// Fills a staging table, so that all the new rows have been accepted before an old one goes.
    Stage(Wanted),
    /// Puts the staged rows in the place of these table days'.
    Swap(BTreeMap<String, Swap>),
    /// Inserts rows, so that materialized views see them, and records each INSERT before it is sent.
    Add(Addition),
    /// Inserts rows into a table that has no ledger.
    AddUnrecorded(Wanted),
    /// Leaves one sketch for each key that the run has written to.
    Unite,
    Verify(Verification),
}

pub struct Verification {
    /// Whether a day was kept only because the source's oldest day is not known.
    pub needs_oldest: bool,
    pub days: BTreeSet<String>,
    /// What would replace a day that differs.
    pub repair: Policy,
    /// The new settled date, unless an earlier day differs.
    pub settled: Option<NaiveDate>,
}

#[derive(Clone, Copy)]
pub struct Swap {
    /// How many the day has afterwards.
    pub rows: u64,
    /// Whether its unmarked rows go too.
    pub takes_unmarked: bool,
}

pub struct Addition {
    pub wanted: Wanted,
    /// The files that are not finished afterwards, since the run passes over some of their days.
    pub unfinished: BTreeSet<String>,
    /// By path, which of the ledger's sets of columns the file has.
    pub columns: BTreeMap<String, usize>,
    /// Whether the rows get load ids.
    pub is_marked: bool,
}

/// For `--dry-run`.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = |wanted: &Wanted| counted(wanted.0.len() as u64, "source");
        match self {
            Self::Ddl(Ddl { purpose: Purpose::CreateTable, .. }) => write!(f, "create the table"),
            Self::Ddl(ddl) => write!(f, "run {}", ddl.statements.join("; ").replace("\n   ", "")),
            Self::Record(Edits { files, days, .. }) => {
                let [files, days] =
                    [counted(files.len() as u64, "source"), counted(days.len() as u64, "day")];
                write!(f, "record {files} and {days} in the ledger")
            }
            Self::RemoveLate(late) => {
                write!(f, "delete {} of late INSERTs", counted(late.iter().map(|it| it.rows).sum(), "row"))
            }
            Self::Stage(wanted) => write!(f, "fill a staging table from {}", files(wanted)),
            Self::Swap(days) => {
                write!(f, "replace or delete {}", first_few(days.keys().map(|day| day_name(day)), ", "))
            }
            Self::Add(Addition { wanted, .. }) => write!(f, "insert the new rows of {}", files(wanted)),
            Self::AddUnrecorded(wanted) => write!(f, "insert all rows of {}, with no ledger", files(wanted)),
            Self::Verify(Verification { days, .. }) => {
                write!(f, "verify {}", counted(days.len() as u64, "day"))
            }
            Self::Unite => write!(f, "unite the sketches of each key that gets new rows"),
        }
    }
}
