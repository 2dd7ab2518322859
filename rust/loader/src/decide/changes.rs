//! Compares two lists for each day: the source's files, and those in the ledger.

use std::collections::{BTreeMap, BTreeSet};

use super::{Early, Situation, is_in_range};
use crate::day::table_day;
use crate::facts::Request;
use crate::ids::RunId;
use crate::ledger::{FileDay, LoadStatus, UNKNOWN_FILES};
use crate::source::{Share, ShareName, hive_root};

/// What has happened to a table day in the source.
#[derive(Default)]
pub struct Change {
    /// All that this run has for it.
    pub shares: BTreeMap<ShareName, Share>,
    /// Those of them that the table has not had.
    pub new: BTreeSet<ShareName>,
    /// Whether an earlier run had not set out to load some of `new`.
    pub has_unforeseen: bool,
    /// Recorded shares whose rows now come from other files.
    pub moved: BTreeSet<ShareName>,
    /// Whether the lists cannot show that the table has the source's rows, or would with the new ones.
    pub differs: bool,
    /// Whether a file that was loaded has changed or gone.
    pub has_lost_files: bool,
    /// Every file that the ledger has for it.
    pub recorded: BTreeSet<String>,
    /// Those of them that were not named, and whose rows this source is not known to have.
    pub uncovered: BTreeSet<String>,
    /// Those of them that are pending, and that this run cannot go on with.
    pub unfinished: BTreeSet<String>,
    /// Days that were loaded, and that the source is known to lack.
    pub left: Vec<String>,
    /// Days that were loaded from files that were not named.
    pub elsewhere: Vec<String>,
}

impl Change {
    pub fn rows(&self) -> u64 {
        self.shares.values().map(|share| share.rows).sum()
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.shares.keys().map(|name| &name.path)
    }
}

/// The two lists of one day, by path.
#[derive(Default)]
struct Lists<'a> {
    listed: BTreeMap<&'a str, Share>,
    recorded: BTreeMap<&'a str, FileDay>,
}

struct Comparer<'a> {
    situation: &'a Situation<'a>,
    /// For each file, the runs that sent a slice that it no longer has, or that the table cannot confirm.
    stuck: BTreeMap<&'a str, BTreeSet<RunId>>,
    /// The files whose present version is needed, and not known.
    unknown_versions: BTreeSet<String>,
}

pub(super) fn by_table_day(situation: &Situation<'_>) -> Result<BTreeMap<String, Change>, Early> {
    let Situation { facts, policy, days, records } = situation;
    let mut comparer =
        Comparer { situation, stuck: stuck_files(situation), unknown_versions: BTreeSet::new() };
    let mut changes = BTreeMap::<String, Change>::new();
    for (day, lists) in lists_by_day(situation) {
        let change = changes.entry(table_day(day).to_owned()).or_default();
        change.recorded.extend(lists.recorded.keys().map(|path| path.to_string()));
        let is_complete = policy.days.is_some() && is_in_range(policy, days, table_day(day))?;
        if !lists.listed.is_empty() {
            comparer.compare(day, lists, is_complete && policy.replace, change);
            continue;
        }
        let uncovered = lists.recorded.keys().filter(|path| !facts.listing.covers(path));
        let uncovered: Vec<String> = uncovered.map(|path| path.to_string()).collect();
        let days = if is_complete || uncovered.is_empty() { &mut change.left } else { &mut change.elsewhere };
        days.push(day.to_owned());
        change.uncovered.extend(uncovered);
        change.unfinished.extend(pending(&lists.recorded));
    }
    // Rule 2: a replace that was cut off may have put in the rows of files that are not recorded yet.
    for (name, day) in records.ledger.days.iter() {
        for path in day.incoming.iter().filter(|path| !facts.listing.covers(path)) {
            changes.entry(name.clone()).or_default().uncovered.insert(path.clone());
        }
    }
    if comparer.unknown_versions.is_empty() {
        Ok(changes)
    } else {
        Err(Early::Ask(Request::Versions(comparer.unknown_versions)))
    }
}

fn lists_by_day<'a>(Situation { facts, records, .. }: &'a Situation<'_>) -> BTreeMap<&'a str, Lists<'a>> {
    let ledger = &records.ledger;
    let mut days = BTreeMap::<&str, Lists<'_>>::new();
    // A finished file is taken as it was recorded, even if it is open: another route gives its rows other digests.
    let is_finished =
        |path: &str| facts.listing.files.contains_key(path) && ledger.is_finished(&facts.listing, path);
    for (path, file) in ledger.files.iter() {
        let is_finished = is_finished(path);
        for (day, &record) in &file.days {
            let lists = days.entry(day).or_default();
            lists.recorded.insert(path, record);
            if let (true, FileDay::Done(share)) = (is_finished, record) {
                lists.listed.insert(path, share);
            }
        }
    }
    for (path, contents) in facts.scans.iter().filter(|(path, _)| !is_finished(path)) {
        for (day, &share) in &contents.days {
            days.entry(day).or_default().listed.insert(path, share);
        }
    }
    days
}

fn stuck_files<'a>(
    Situation { facts, records, .. }: &'a Situation<'_>,
) -> BTreeMap<&'a str, BTreeSet<RunId>> {
    let ledger = &records.ledger;
    let never_arrived = LoadStatus::CutOff(BTreeSet::new());
    let mut stuck = BTreeMap::<_, BTreeSet<_>>::new();
    for (id, load) in ledger.loads.iter().filter(|(_, load)| load.status != never_arrived) {
        for (path, slice) in &load.slices {
            let is_of_file = ledger.files.get(path).is_some_and(|file| file.runs.contains(&id.run()));
            let has_slice = facts.scans.get(path).is_some_and(|contents| contents.slices.contains(slice));
            if is_of_file && (load.status == LoadStatus::Pending || !has_slice) {
                stuck.entry(path.as_str()).or_default().insert(id.run());
            }
        }
    }
    stuck
}

fn pending(recorded: &BTreeMap<&str, FileDay>) -> impl Iterator<Item = String> {
    recorded.iter().filter(|(_, record)| **record == FileDay::Pending).map(|(path, _)| path.to_string())
}

impl Comparer<'_> {
    /// With `is_complete`, a recorded file that is not listed counts as gone, wherever it is.
    fn compare(&mut self, day: &str, lists: Lists<'_>, is_complete: bool, change: &mut Change) {
        let listing = &self.situation.facts.listing;
        let name = |path: &str| ShareName { path: path.to_owned(), day: day.to_owned() };
        let all_recorded: Vec<&str> = lists.recorded.keys().copied().collect();

        // Match the files that are in both lists.
        let mut unmatched = lists.recorded;
        let mut fresh = BTreeMap::new();
        for (path, share) in lists.listed {
            change.shares.insert(name(path), share);
            match unmatched.get(path) {
                Some(FileDay::Pending) if self.can_resume(day, path) => _ = change.new.insert(name(path)),
                Some(record) if record.share() == Some(share) => {}
                _ => {
                    fresh.insert(path, share);
                    continue;
                }
            }
            unmatched.remove(path);
        }

        let is_gone = |path: &str| is_complete || listing.covers(path);
        let gone: Vec<&str> = unmatched.keys().copied().filter(|path| is_gone(path)).collect();
        let not_named: Vec<&str> = unmatched.keys().copied().collect();
        let total = Some(fresh.values().copied().sum::<Share>());
        let has_total =
            |paths: &&Vec<&str>| paths.iter().map(|path| unmatched[path].share()).sum::<Option<_>>() == total;
        let unforeseen: Vec<&str> = fresh.keys().copied().filter(|path| !self.was_due(day, path)).collect();

        if gone.is_empty() && self.are_additions(&unforeseen, &all_recorded) {
            change.new.extend(fresh.into_keys().map(name));
            change.has_unforeseen |= !unforeseen.is_empty();
        } else if let Some(old) = [&gone, &not_named].into_iter().find(has_total) {
            change.moved.extend(old.iter().map(|path| name(path)));
        } else {
            change.differs = true;
            // `--append` must not add a file again under another name.
            let mut candidates = unmatched.clone();
            for (path, share) in fresh {
                match candidates.iter().find(|(_, record)| record.share() == Some(share)).map(|(old, _)| *old)
                {
                    Some(old) => {
                        candidates.remove(old);
                        change.moved.insert(name(old));
                    }
                    None => _ = change.new.insert(name(path)),
                }
            }
        }

        unmatched.retain(|path, _| !change.moved.contains(&name(path)));
        change.has_lost_files |= unmatched.keys().any(|path| listing.covers(path));
        change.unfinished.extend(pending(&unmatched));
        change
            .uncovered
            .extend(unmatched.keys().filter(|path| !listing.covers(path)).map(|path| path.to_string()));
    }

    fn can_resume(&self, day: &str, path: &str) -> bool {
        let record = self.situation.records.ledger.days.get(table_day(day));
        record.zip(self.stuck.get(path)).is_none_or(|(record, stuck)| record.runs.is_disjoint(stuck))
    }

    /// Whether the runs that began the day were cut off before they got to this file.
    fn was_due(&self, day: &str, path: &str) -> bool {
        let ledger = &self.situation.records.ledger;
        let (Some(day), Some(file)) = (ledger.days.get(table_day(day)), ledger.files.get(path)) else {
            return false;
        };
        !day.runs.is_empty() && day.runs.is_subset(&file.runs)
    }

    /// Whether these files add to a day, rather than restate it: they are in Hive folders, beside files that are as they
    /// were when they were loaded.
    fn are_additions(&mut self, paths: &[&str], recorded: &[&str]) -> bool {
        let Situation { facts, records, .. } = self.situation;
        if paths.is_empty() || recorded.is_empty() {
            return true;
        }
        if recorded.contains(&UNKNOWN_FILES)
            || paths.iter().any(|path| facts.listing.files[*path].folders.is_empty())
        {
            return false;
        }
        let mut is_as_loaded = |path: &str| match facts.versions.get(path) {
            _ if facts.listing.files.contains_key(path) => true,
            Some(version) => version.as_ref() == Some(&records.ledger.files[path].version),
            None => {
                self.unknown_versions.insert(path.to_owned());
                true
            }
        };
        let roots: BTreeSet<_> = paths.iter().map(|path| hive_root(path)).collect();
        roots.into_iter().all(|root| {
            let siblings: Vec<&str> =
                recorded.iter().copied().filter(|path| hive_root(path) == root).collect();
            !siblings.is_empty() && siblings.into_iter().all(&mut is_as_loaded)
        })
    }
}
