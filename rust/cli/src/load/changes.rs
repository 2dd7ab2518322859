//! Compares two lists for each day: the source's files, and those in the ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use super::ledger::{DayStatus, FileDay, Ledger, LoadStatus, run_of};
use super::source::{Listing, Scans, Share};
use crate::find::versions;
use crate::plan::table_day;
use crate::retry::Retry;

/// What has happened to a table day. Each pair is a file and one of its days.
#[derive(Default)]
pub struct Change {
    /// All that this run has for it.
    pub shares: BTreeMap<(String, String), Share>,
    /// Those of them that the table has not had.
    pub new: BTreeSet<(String, String)>,
    /// Recorded shares whose rows now come from other files.
    pub moved: BTreeSet<(String, String)>,
    /// Whether the lists cannot show that the table has the source's rows, or would with the `new` ones.
    pub differs: bool,
    /// Whether a file that was loaded has changed or gone.
    pub has_lost_files: bool,
    /// Days that have left the files and folders that were named.
    pub left: Vec<String>,
    /// Days that were loaded, and come from files that this run does not cover.
    pub elsewhere: Vec<String>,
}

impl Change {
    pub fn rows(&self) -> u64 {
        self.shares.values().map(|share| share.rows).sum()
    }
}

pub struct Lists<'a> {
    pub listing: &'a Listing,
    pub ledger: &'a Ledger,
    /// Of every listed file that is not finished.
    pub scans: &'a Scans,
    pub retry: Retry,
}

type Listed<'a> = BTreeMap<&'a str, Share>;
type Recorded<'a> = BTreeMap<&'a str, FileDay>;

impl Lists<'_> {
    /// By table day.
    pub fn changes(&self) -> Result<BTreeMap<String, Change>> {
        let mut days = BTreeMap::<&str, (Listed<'_>, Recorded<'_>)>::new();
        for (path, file) in self.ledger.files.iter() {
            let is_unopened = self.listing.files.contains_key(path) && !self.scans.contains_key(path);
            for (day, &record) in &file.days {
                let (listed, recorded) = days.entry(day).or_default();
                recorded.insert(path, record);
                if let (true, FileDay::Done(share)) = (is_unopened, record) {
                    listed.insert(path, share);
                }
            }
        }
        for (path, contents) in self.scans {
            contents
                .days
                .iter()
                .for_each(|(day, &share)| _ = days.entry(day).or_default().0.insert(path, share));
        }
        let (mut changes, stuck) = (BTreeMap::<String, Change>::new(), self.files_that_cannot_resume());
        for (day, (listed, recorded)) in days {
            let change = changes.entry(table_day(day).to_owned()).or_default();
            if listed.is_empty() {
                let has_left = recorded.keys().all(|path| self.listing.covers(path));
                if has_left { &mut change.left } else { &mut change.elsewhere }.push(day.to_owned());
            } else {
                self.compare(day, &listed, recorded, &stuck, change)?;
            }
        }
        Ok(changes)
    }

    fn compare(
        &self,
        day: &str,
        listed: &Listed<'_>,
        mut others: Recorded<'_>,
        stuck: &BTreeSet<&str>,
        change: &mut Change,
    ) -> Result<()> {
        let key = |path: &str| (path.to_owned(), day.to_owned());
        let (all_recorded, mut fresh) = (others.keys().copied().collect::<Vec<_>>(), Listed::new());
        for (&path, &share) in listed {
            change.shares.insert(key(path), share);
            match others.get(path) {
                Some(FileDay::Done(known) | FileDay::Left(known)) if *known == share => {}
                Some(FileDay::Pending) if !stuck.contains(path) => _ = change.new.insert(key(path)),
                _ => {
                    fresh.insert(path, share);
                    continue;
                }
            }
            others.remove(path);
        }
        let gone: Recorded<'_> =
            others.iter().map(|(&path, &it)| (path, it)).filter(|it| self.listing.covers(it.0)).collect();
        let is_tracked =
            self.ledger.days.get(table_day(day)).is_none_or(|it| it.status == DayStatus::Tracked);
        if gone.is_empty()
            && (fresh.is_empty() || is_tracked && self.are_additions(day, &fresh, &all_recorded)?)
        {
            change.new.extend(fresh.into_keys().map(key));
            return Ok(());
        }
        let share_of = |record: &FileDay| {
            if let FileDay::Done(it) | FileDay::Left(it) = record { Some(*it) } else { None }
        };
        let total = Some(fresh.values().copied().sum::<Share>());
        if let Some(old) =
            [&gone, &others].into_iter().find(|it| it.values().map(share_of).sum::<Option<Share>>() == total)
        {
            change.moved.extend(old.keys().map(|path| key(path)));
            return Ok(());
        }
        // For `--append`, which must not add a file again under another name.
        for (path, share) in fresh {
            match others.iter().find(|(_, record)| share_of(record) == Some(share)).map(|it| *it.0) {
                Some(old) => _ = (others.remove(old), change.moved.insert(key(old))),
                None => _ = change.new.insert(key(path)),
            }
        }
        change.differs = true;
        change.has_lost_files |= others.keys().any(|path| gone.contains_key(path));
        Ok(())
    }

    /// Whether these files add to a day, rather than restate it.
    fn are_additions(&self, day: &str, fresh: &Listed<'_>, recorded: &[&str]) -> Result<bool> {
        let runs = self.ledger.days.get(table_day(day)).map(|day| &day.runs);
        // The runs that began the day were cut off before they got to this file.
        let was_due = |path: &str| {
            let both = runs.zip(self.ledger.files.get(path));
            both.is_some_and(|(runs, file)| {
                !runs.is_disjoint(&file.runs) && runs.iter().all(|run| *run == 0 || file.runs.contains(run))
            })
        };
        let late: Vec<&str> =
            fresh.keys().copied().filter(|path| !recorded.is_empty() && !was_due(path)).collect();
        for root in late.iter().map(|path| hive_root(path)).collect::<BTreeSet<_>>() {
            let mut siblings: Vec<&str> =
                recorded.iter().copied().filter(|path| hive_root(path) == root).collect();
            if siblings.is_empty() || !late.iter().all(|path| self.listing.files[*path].is_in_hive_folder) {
                return Ok(false);
            }
            siblings.retain(|path| !self.listing.files.contains_key(*path));
            let recorded = siblings.iter().map(|path| Some(self.ledger.files[*path].version.clone()));
            if !recorded.eq(versions(&siblings, self.retry)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Those of which the table may hold a slice that they no longer have, or that it cannot confirm.
    fn files_that_cannot_resume(&self) -> BTreeSet<&str> {
        let mut stuck = BTreeSet::new();
        for (id, load) in
            self.ledger.loads.iter().filter(|it| it.1.status != LoadStatus::CutOff(BTreeSet::new()))
        {
            for (path, slice) in &load.slices {
                let is_of_file = self.ledger.files.get(path).is_some_and(|it| it.runs.contains(&run_of(id)));
                let has_slice = self.scans.get(path).is_some_and(|it| it.slices.contains(slice));
                stuck.extend(
                    (is_of_file && (load.status == LoadStatus::Pending || !has_slice))
                        .then_some(path.as_str()),
                );
            }
        }
        stuck
    }
}

/// The folder that has a file's `name=value` folders.
fn hive_root(path: &str) -> Option<&Path> {
    let is_partition =
        |folder: &&Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'='));
    Path::new(path).ancestors().skip(1).skip_while(|it| !is_partition(it)).find(|it| !is_partition(it))
}
