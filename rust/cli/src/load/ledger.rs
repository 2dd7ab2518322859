//! What has been loaded into one table: its files, its days, and the loads of files that are not finished.
//!
//! These types, as JSON, are ledger format 2.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::destination::RUN_SHIFT;
use super::source::{Contents, Listing, Share};
use super::store::Store;
use crate::clickhouse::literal;
use crate::plan::{DayColumns, table_day};

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct Header {
    pub days: DayColumns,
    /// Whether `--replace-by` or Hive's folders named those columns. A guessed day is never replaced.
    #[serde(default)]
    pub is_day_stated: bool,
    /// Every run that has written to the table, by which a copy or a restored table finds this ledger.
    pub runs: BTreeSet<u64>,
    /// Whether `--rebuild-views` has begun and not ended.
    pub has_stale_views: bool,
    /// Whether the table had rows from the time of ledger format 1.
    pub follows_format_1: bool,
}

#[derive(Default, Deserialize, Serialize)]
pub struct File {
    pub version: String,
    pub flags: u64,
    /// Whether `days` is all that this version holds, so that it need not be opened.
    pub is_finished: bool,
    pub days: BTreeMap<String, FileDay>,
    /// The runs that set out to load it, until one gets to its end.
    pub runs: BTreeSet<u64>,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FileDay {
    /// Some of its rows may have arrived.
    Pending,
    Done(Share),
    /// Done, but the file no longer holds the day.
    Left(Share),
}

/// A table day.
#[derive(Default, Deserialize, Serialize)]
pub struct Day {
    /// The runs whose rows it should hold. Run 0 is there if rows with no load id count as loaded.
    pub runs: BTreeSet<u64>,
    /// How many rows they wrote.
    pub rows: u64,
    pub status: DayStatus,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DayStatus {
    #[default]
    Tracked,
    /// It has rows that no file accounts for, so a new file may repeat them.
    Untracked,
    /// It may hold rows twice.
    Suspect,
    /// Its rows were about to be removed.
    Replacing,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Load {
    pub shard: u32,
    /// How many it was sent to.
    pub partitions: usize,
    /// Each with its file.
    pub slices: BTreeSet<(String, String)>,
    pub status: LoadStatus,
}

#[derive(Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LoadStatus {
    #[default]
    Pending,
    Done,
    /// Its answer never came, and the next run found it in only these partitions. Rows in any other came late.
    CutOff(BTreeSet<String>),
}

/// From the name of a load's record, which is its id.
pub fn run_of(load: &str) -> u64 {
    load.parse().map_or(0, |id: u64| id >> RUN_SHIFT)
}

/// Records by name, which know what has changed since they were saved.
#[derive(Default)]
pub struct Records<T> {
    all: BTreeMap<String, T>,
    changed: BTreeSet<String>,
}

impl<T> Deref for Records<T> {
    type Target = BTreeMap<String, T>;

    fn deref(&self) -> &Self::Target {
        &self.all
    }
}

impl<T: Default + Serialize + DeserializeOwned> Records<T> {
    /// Adds it if it is missing.
    pub fn edit(&mut self, name: &str) -> &mut T {
        self.changed.insert(name.to_owned());
        self.all.entry(name.to_owned()).or_default()
    }

    pub fn retain(&mut self, keep: impl Fn(&str, &T) -> bool) {
        self.all.retain(|name, record| {
            let is_kept = keep(name, record);
            self.changed.extend((!is_kept).then(|| name.clone()));
            is_kept
        });
    }

    fn read(store: &Store, kind: &str, owner: &str) -> Result<Self> {
        let records = store.read(kind, &format!("startsWith(name, {})", literal(&format!("{owner} "))))?;
        let all =
            records.into_iter().map(|(name, record)| (name[owner.len() + 1..].to_owned(), record)).collect();
        Ok(Self { all, changed: BTreeSet::new() })
    }

    fn replace_with(&mut self, other: Self) {
        self.changed.extend(self.all.keys().chain(other.all.keys()).cloned());
        self.all = other.all;
    }

    fn take_changes(
        &mut self,
        kind: &'static str,
        owner: &str,
    ) -> Result<Vec<(&'static str, String, String)>> {
        let row = |name: String| {
            let facts = self.all.get(&name).map(serde_json::to_string).transpose()?;
            Ok((kind, format!("{owner} {name}"), facts.unwrap_or_default()))
        };
        std::mem::take(&mut self.changed).into_iter().map(row).collect()
    }
}

#[derive(Default)]
pub struct Ledger {
    /// `None` if nothing is known of the table.
    pub header: Option<Header>,
    saved_header: Option<Header>,
    pub files: Records<File>,
    pub days: Records<Day>,
    pub loads: Records<Load>,
}

impl Ledger {
    /// `owner` is a table's identity.
    pub fn read(store: &Store, owner: &str) -> Result<Self> {
        let header =
            store.read::<Header>("table", &format!("name = {}", literal(owner)))?.pop().map(|it| it.1);
        Ok(Self {
            saved_header: header.clone(),
            header,
            files: Records::read(store, "file", owner)?,
            days: Records::read(store, "day", owner)?,
            loads: Records::read(store, "load", owner)?,
        })
    }

    pub fn replace_with(&mut self, other: Self) {
        self.header = other.header;
        self.files.replace_with(other.files);
        self.days.replace_with(other.days);
        self.loads.replace_with(other.loads);
    }

    /// The rows to write, which then count as saved.
    pub fn take_changes(&mut self, owner: &str) -> Result<Vec<(&'static str, String, String)>> {
        let is_of_use = |load: &Load| {
            load.slices.iter().any(|(path, _)| self.files.get(path).is_some_and(|it| !it.runs.is_empty()))
        };
        self.loads.retain(|_, load| matches!(load.status, LoadStatus::CutOff(_)) || is_of_use(load));
        let mut rows = self.files.take_changes("file", owner)?;
        rows.extend(
            self.days.take_changes("day", owner)?.into_iter().chain(self.loads.take_changes("load", owner)?),
        );
        if std::mem::replace(&mut self.saved_header, self.header.clone()) != self.header {
            rows.push(("table", owner.to_owned(), serde_json::to_string(&self.header)?));
        }
        Ok(rows)
    }

    pub fn is_finished(&self, listing: &Listing, path: &str) -> bool {
        let is_same =
            |file: &File| file.version == listing.files[path].version && file.flags == listing.flags;
        self.files.get(path).is_some_and(|file| file.is_finished && is_same(file))
    }

    /// The record of a listed file that has been opened.
    pub fn begin_file(&mut self, listing: &Listing, path: &str) -> &mut File {
        let file = self.files.edit(path);
        (file.version, file.flags, file.is_finished) =
            (listing.files[path].version.clone(), listing.flags, false);
        file
    }

    /// Records that the table has had all that a file holds. One with bad rows is read again, to name them.
    pub fn finish_file(&mut self, listing: &Listing, path: &str, contents: &Contents) {
        let file = self.begin_file(listing, path);
        for day in file.days.values_mut() {
            *day = if let FileDay::Done(share) = *day { FileDay::Left(share) } else { *day };
        }
        file.days.extend(contents.days.iter().map(|(day, share)| (day.clone(), FileDay::Done(*share))));
        (file.is_finished, file.runs) = (contents.rejected == 0, BTreeSet::new());
    }

    /// Takes days out of files' records, so that such a file is opened when it is next named.
    pub fn forget_shares(&mut self, is_forgotten: impl Fn(&str, &str) -> bool) {
        let is_touched =
            |(path, file): &(&String, &File)| file.days.keys().any(|day| is_forgotten(path, day));
        for path in self.files.iter().filter(is_touched).map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let file = self.files.edit(&path);
            file.days.retain(|day, _| !is_forgotten(&path, day));
            file.is_finished = false;
        }
        self.files.retain(|_, file| file.is_finished || !file.days.is_empty() || !file.runs.is_empty());
    }

    pub fn forget_days(&mut self, is_forgotten: impl Fn(&str) -> bool) {
        self.days.retain(|day, _| !is_forgotten(day));
        self.forget_shares(|_, day| is_forgotten(table_day(day)));
    }
}
