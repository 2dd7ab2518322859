//! What has been loaded into one table: its files, its days, and the loads of files that are not finished.
//!
//! These types, as JSON, are ledger format 3. It is stored data: every later release must read it.

mod format_2;
mod records;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::day::{DayColumn, table_day};
use crate::facts::Days;
use crate::ids::{LoadId, RunId};
use crate::source::{Listing, Share};
use records::Changes;
pub use records::{Records, Row};

const FORMAT: u32 = 3;
/// The name of a file that stands for loaded rows whose own files are not known. No source covers it.
pub const UNKNOWN_FILES: &str = "earlier imports";

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Header {
    format: u32,
    pub days: Vec<DayColumn>,
    pub is_day_stated: bool,
    /// Every run that has written to the table, by which a copy or a restored table finds this ledger.
    pub runs: BTreeSet<RunId>,
    /// Whether a day that the table lacks may have been loaded under ledger format 1, and then removed.
    pub follows_format_1: bool,
    /// Each set of columns that a loaded file has had.
    pub column_sets: Vec<BTreeSet<String>>,
    /// Which of them the last new day had.
    pub last_columns: Option<usize>,
    /// For `sync`: the date before which no day is fetched again.
    settled: Option<String>,
}

impl Header {
    pub fn new(days: &Days) -> Self {
        Self {
            format: FORMAT,
            days: days.columns.clone(),
            is_day_stated: days.is_stated,
            runs: BTreeSet::new(),
            follows_format_1: false,
            column_sets: Vec::new(),
            last_columns: None,
            settled: None,
        }
    }

    pub fn day(&self) -> Days {
        Days { columns: self.days.clone(), is_stated: self.is_day_stated }
    }

    pub fn settled(&self) -> Option<NaiveDate> {
        self.settled.as_ref()?.parse().ok()
    }

    pub fn settle(&mut self, date: Option<NaiveDate>) {
        self.settled = date.map(|date| date.to_string());
    }

    /// Its place in `column_sets`, to which it is added if it is new.
    pub fn column_set(&mut self, columns: &BTreeSet<String>) -> usize {
        self.column_sets.iter().position(|set| set == columns).unwrap_or_else(|| {
            self.column_sets.push(columns.clone());
            self.column_sets.len() - 1
        })
    }
}

/// What the header has in every format since 2.
#[derive(Deserialize)]
pub struct Owner {
    format: Option<u32>,
    pub runs: BTreeSet<RunId>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct File {
    pub version: String,
    pub flags: u64,
    /// Whether the table has had all that this version holds, so that it need not be opened.
    pub is_finished: bool,
    pub days: BTreeMap<String, FileDay>,
    /// The runs that set out to load it, until none of its days is pending.
    pub runs: BTreeSet<RunId>,
    /// Whether it was being loaded with no scan, and so may hold days that are not in `days`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_unknown_days: bool,
}

impl File {
    pub fn is_pending(&self) -> bool {
        self.has_unknown_days || self.days.values().any(|day| *day == FileDay::Pending)
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FileDay {
    /// Some of its rows may have arrived.
    Pending,
    Done(Share),
    /// Done, but the file no longer holds the day.
    Left(Share),
}

impl FileDay {
    pub fn share(self) -> Option<Share> {
        match self {
            Self::Pending => None,
            Self::Done(share) | Self::Left(share) => Some(share),
        }
    }
}

/// A table day.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Day {
    /// The runs whose rows it should hold.
    pub runs: BTreeSet<RunId>,
    /// How many rows it was given, by the shares that are done.
    pub rows: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub status: DayStatus,
    /// While it is being replaced: the files whose rows it may have been given.
    #[serde(skip_serializing_if = "is_default")]
    pub incoming: BTreeSet<String>,
    /// While it is being replaced: whether the table had rows that were to stay.
    #[serde(skip_serializing_if = "is_default")]
    pub spares_rows: bool,
    /// Whether its unmarked rows count as loaded.
    #[serde(skip_serializing_if = "is_default")]
    pub is_adopted: bool,
    /// How many rows more than `rows` it is known to have had.
    #[serde(skip_serializing_if = "is_default")]
    pub extra: u64,
    /// How many rows other writers had in it, when a run last wrote to it.
    #[serde(skip_serializing_if = "is_default")]
    pub others: u64,
    /// How many of its rows had been removed, when a run last set out to add some.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: u64,
    /// Whether `sync` has said that it keeps this day, which the source has lost.
    #[serde(skip_serializing_if = "is_default")]
    pub is_named_as_kept: bool,
    /// Which of the header's `column_sets` its last file had.
    pub columns: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DayStatus {
    #[default]
    Tracked,
    /// A late INSERT was merged into it, so it may hold rows twice.
    Suspect,
    /// Its rows were about to be removed.
    Replacing,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Load {
    pub shard: u32,
    /// How many it was sent to.
    pub partitions: usize,
    /// Each after its file.
    pub slices: BTreeSet<(String, String)>,
    pub status: LoadStatus,
    /// The table's `last_delete` when its run began.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_delete: u64,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LoadStatus {
    #[default]
    Pending,
    Done,
    /// Its answer never came, and the next run found it in only these partitions. Rows in any other came late.
    CutOff(BTreeSet<String>),
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Default)]
pub struct Ledger {
    /// `None` if nothing is known of the table.
    pub header: Option<Header>,
    saved_header: Option<Header>,
    pub files: Records<String, File>,
    pub days: Records<String, Day>,
    pub loads: Records<LoadId, Load>,
}

/// Changes to a ledger, which are saved together or not at all.
#[derive(Clone, Debug, Default)]
pub struct Edits {
    pub header: Option<Header>,
    pub files: Changes<String, File>,
    pub days: Changes<String, Day>,
    pub loads: Changes<LoadId, Load>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.header.is_none() && self.files.is_empty() && self.days.is_empty() && self.loads.is_empty()
    }

    pub fn rows(&self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        if let Some(header) = &self.header {
            rows.push(Row {
                kind: "table".into(),
                name: String::new(),
                facts: serde_json::to_string(header)?,
            });
        }
        rows.extend(records::rows("file", &self.files)?);
        rows.extend(records::rows("day", &self.days)?);
        rows.extend(records::rows("load", &self.loads)?);
        Ok(rows)
    }
}

impl Ledger {
    /// A ledger of format 2 is converted, and is saved in the present format with its next edits.
    pub fn from_rows(rows: &[Row]) -> Result<Self> {
        let mut ledger = Self {
            files: Records::from_rows("file", rows)?,
            loads: Records::from_rows("load", rows)?,
            ..Self::default()
        };
        let Some(header) = rows.iter().find(|row| row.kind == "table") else { return Ok(ledger) };
        let owner: Owner = serde_json::from_str(&header.facts).context("it has a malformed table row")?;
        let Some(format) = owner.format else { return format_2::convert(ledger, header, rows) };
        ensure!(format <= FORMAT, "a newer presto-sketch wrote it, in format {format}; upgrade this one");
        ledger.header = serde_json::from_str(&header.facts).context("it has a malformed table row")?;
        ledger.saved_header = ledger.header.clone();
        ledger.days = Records::from_rows("day", rows)?;
        Ok(ledger)
    }

    pub fn replace_with(&mut self, other: Self) {
        self.header = other.header;
        self.files.replace_with(other.files);
        self.days.replace_with(other.days);
        self.loads.replace_with(other.loads);
    }

    /// What has changed since the last call.
    pub fn take_edits(&mut self) -> Edits {
        let is_resumable = |load: &Load| {
            load.slices.iter().any(|(path, _)| self.files.get(path).is_some_and(|file| !file.runs.is_empty()))
        };
        // Rows of a load that was cut off may arrive at any time.
        self.loads.retain(|_, load| matches!(load.status, LoadStatus::CutOff(_)) || is_resumable(load));
        let header = self.header.clone().filter(|_| self.header != self.saved_header);
        self.saved_header = self.header.clone();
        Edits {
            header,
            files: self.files.take_changes(),
            days: self.days.take_changes(),
            loads: self.loads.take_changes(),
        }
    }

    pub fn apply(&mut self, edits: &Edits) {
        if edits.header.is_some() {
            self.header = edits.header.clone();
        }
        self.files.apply(&edits.files);
        self.days.apply(&edits.days);
        self.loads.apply(&edits.loads);
    }

    pub fn is_finished(&self, listing: &Listing, path: &str) -> bool {
        let is_same =
            |file: &File| file.version == listing.files[path].version && file.flags == listing.flags;
        self.files.get(path).is_some_and(|file| file.is_finished && is_same(file))
    }

    /// The loads whose rows may or may not be in the table.
    pub fn open_loads(&self) -> Vec<LoadId> {
        self.loads.iter().filter(|(_, load)| load.status != LoadStatus::Done).map(|(id, _)| *id).collect()
    }

    /// For each table day, the files that a run has set out to load into it, and has not finished.
    pub fn pending_days(&self) -> BTreeMap<&str, BTreeSet<&String>> {
        let mut pending = BTreeMap::<_, BTreeSet<_>>::new();
        for (path, file) in self.files.iter() {
            for (day, _) in file.days.iter().filter(|(_, record)| **record == FileDay::Pending) {
                pending.entry(table_day(day)).or_default().insert(path);
            }
        }
        pending
    }

    /// The table days that a run has begun to write, and has not finished.
    pub fn incomplete_days(&self) -> impl Iterator<Item = &str> {
        let unsure = self.days.iter().filter(|(_, day)| day.status != DayStatus::Tracked);
        self.pending_days().into_keys().chain(unsure.map(|(name, _)| name.as_str()))
    }

    /// Takes days out of files' records, so that such a file is opened when it is next named.
    pub fn forget_shares(&mut self, is_forgotten: impl Fn(&str, &str, FileDay) -> bool) {
        let is_touched =
            |path: &str, file: &File| file.days.iter().any(|(day, it)| is_forgotten(path, day, *it));
        let touched = self.files.iter().filter(|(path, file)| is_touched(path, file));
        for path in touched.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let file = self.files.edit(&path);
            file.days.retain(|day, record| !is_forgotten(&path, day, *record));
            file.is_finished = false;
            self.tidy(&path);
        }
    }

    /// Drops what a file's record no longer needs.
    pub fn tidy(&mut self, path: &String) {
        let Some(file) = self.files.get(path).filter(|file| !file.is_pending()) else { return };
        if file.days.is_empty() && !file.is_finished {
            self.files.remove(path);
        } else if !file.runs.is_empty() {
            self.files.edit(path).runs.clear();
        }
    }

    /// Records that a day has rows whose files are not known.
    pub fn add_unknown_files(&mut self, day: &str, rows: u64) {
        let file = self.files.edit(&UNKNOWN_FILES.to_owned());
        file.days.insert(day.to_owned(), FileDay::Done(Share { rows, digest: 0 }));
    }
}
