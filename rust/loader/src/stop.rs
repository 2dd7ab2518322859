//! Why a run stops, and what would clear that.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::policy::Policy;
use crate::words::{counted, first_few, number};

#[derive(Clone, Debug)]
pub struct Stop {
    pub causes: BTreeSet<Cause>,
    /// Empty if it is about the whole run.
    pub days: Vec<StoppedDay>,
    pub remedies: Vec<Remedy>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct StoppedDay {
    pub day: String,
    pub rows_going: u64,
    pub rows_coming: u64,
}

/// A run that clears a stop: the same one, with these changes.
#[derive(Clone, Debug)]
pub struct Remedy {
    /// Such as "To keep both".
    pub purpose: String,
    /// Statements to run first.
    pub sql: Vec<String>,
    pub policy: Policy,
    /// To be named as well.
    pub paths: BTreeSet<String>,
    pub is_into_new_table: bool,
}

impl Remedy {
    pub fn new(purpose: impl Into<String>, policy: Policy) -> Self {
        Self {
            purpose: purpose.into(),
            sql: Vec::new(),
            policy,
            paths: BTreeSet::new(),
            is_into_new_table: false,
        }
    }
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum Cause {
    NoLedger { reason: String },
    HiddenRows,
    EngineDropsRows,
    LackingGrant { grant: String, need: String },
    TableLacksColumns { lack: String },
    OtherDayColumns { before: Vec<String> },
    NoRows,
    DayIsNoDate { day: String },

    SourceChanged,
    OtherRows,
    ReplaceCutOff,
    LateInsert,
    NoStatedDay,
    PartOfDay,
    KeyLacksDay { other_day: String },
    NoHiddenColumn,
    UnmarkedRows,
    UnrecordedRows,
    RowsDeleted,
    DeletedWhileCutOff,
    OthersMerged,
    RowsRejected,
    Views { views: Vec<String> },
    LargeLoss,
    MostDays,
    FileLacksColumns { columns: BTreeSet<String> },
    FoldersStateNothing,
    EarlierLedger,
    TableDiffers,

    IncompleteDays,
    UnreadFiles { paths: BTreeSet<String> },
}

impl Cause {
    pub fn needs_force(&self) -> bool {
        matches!(
            self,
            Self::UnmarkedRows
                | Self::UnrecordedRows
                | Self::RowsDeleted
                | Self::DeletedWhileCutOff
                | Self::OthersMerged
                | Self::RowsRejected
                | Self::Views { .. }
                | Self::LargeLoss
                | Self::MostDays
                | Self::FileLacksColumns { .. }
        )
    }

    /// Whether it is about what an earlier run left, and so does not keep this one from its own work.
    pub fn is_leftover(&self) -> bool {
        matches!(self, Self::IncompleteDays | Self::UnreadFiles { .. })
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::NoLedger { reason } => return write!(f, "The table cannot have a ledger: {reason}."),
            Self::HiddenRows => {
                "The table has rows that this user cannot see, as with a row policy. They would be loaded again."
            }
            Self::EngineDropsRows => {
                "The table's engine keeps one row for each key, and drops the other sketches."
            }
            Self::LackingGrant { grant, need } => {
                return write!(f, "The table {need}, and this user lacks the grant {grant}.");
            }
            Self::TableLacksColumns { lack } => return write!(f, "The table {lack}."),
            Self::OtherDayColumns { before } => {
                return write!(
                    f,
                    "Earlier imports told days apart by '{}'. With other columns the ledger forgets its files, and \
                     which days were deleted or are incomplete.",
                    before.join(",")
                );
            }
            Self::NoRows => "The source has no rows. Mend it, or take the table out of the file.",
            Self::DayIsNoDate { day } => {
                return write!(
                    f,
                    "The source has rows of {day}, which is no date such as 2024-03-01. Mend them, or give the table a \
                     query that leaves them out or computes their day."
                );
            }
            Self::TableDiffers => {
                "These days were loaded, and the table now has other values than the source."
            }
            Self::SourceChanged => "These days have changed in the source.",
            Self::OtherRows => "The table has other rows for these days.",
            Self::ReplaceCutOff => "A --replace of these days was cut off.",
            Self::LateInsert => {
                "An INSERT of a run that was cut off arrived late, and was merged into these days."
            }
            Self::NoStatedDay => {
                "Only a stated day is replaced, and neither --replace-by nor a Hive folder says which columns make one."
            }
            Self::PartOfDay => {
                "These days came from another source, so this one may hold only a part of them."
            }
            Self::KeyLacksDay { other_day } => {
                return write!(
                    f,
                    "The roll-up's key lacks a day column, so replacing these rows would also remove {other_day}."
                );
            }
            Self::NoHiddenColumn => "The table cannot have the hidden column, so it only takes new days.",
            Self::UnmarkedRows => "These days have rows with no load id, which may be another writer's.",
            Self::UnrecordedRows => "These days have more rows than the ledger has a record of.",
            Self::RowsDeleted => {
                "Rows were removed from these days since they were loaded, and would come back."
            }
            Self::DeletedWhileCutOff => {
                "An INSERT into these days was cut off, and a DELETE has run since. If that removed the INSERT's rows, \
                 they would come back, so repeat it afterwards."
            }
            Self::OthersMerged => "Others have merged rows into these days, and those rows would be lost.",
            Self::RowsRejected => "Some of the new rows were rejected.",
            Self::Views { views } => {
                let views = views.join(", ");
                return write!(f, "The materialized views {views} would keep the old rows of these days.");
            }
            Self::LargeLoss => "These days would lose more than half of their rows.",
            Self::MostDays => "More than half of the days would be removed.",
            Self::FileLacksColumns { columns } => {
                return write!(
                    f,
                    "New rows of these days lack the column {}, and would get NULL or a default there. If it was \
                     renamed, rename it in the table and in the flags too. If it was dropped, drop it there too.",
                    first_few(columns, ", ")
                );
            }
            Self::FoldersStateNothing => {
                "A new folder has rows for these days. The table keeps no column of the folders, so those rows may \
                 repeat the loaded ones."
            }
            Self::EarlierLedger => {
                "The table lacks these days. Release 0.1.0 filled it, and its ledger does not say whether they were \
                 loaded and then deleted."
            }
            Self::IncompleteDays => {
                "These days are incomplete, since a run was cut off. A run whose source holds them finishes them."
            }
            Self::UnreadFiles { paths } => {
                return write!(
                    f,
                    "A run was cut off before it had loaded all of {}.",
                    first_few(paths, ", ")
                );
            }
        };
        f.write_str(text)
    }
}

impl fmt::Display for StoppedDay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { day, rows_going, rows_coming } = self;
        write!(f, "{day}: {} would go, and {} would come", counted(*rows_going, "row"), number(*rows_coming))
    }
}
