//! Brings a copy of the ledger into line with the rows that the table holds.

use std::collections::BTreeSet;

use crate::day::table_day;
use crate::facts::{Arrival, Days, Facts, HiddenColumn, Merges, TableRows};
use crate::ledger::{Day, DayStatus, File, FileDay, Header, Ledger, LoadStatus};
use crate::policy::Policy;

pub struct Records {
    pub ledger: Ledger,
    /// Without `late`.
    pub rows: TableRows,
    /// Rows of a plain table that arrived after a later run had found them missing.
    pub late: Vec<Arrival>,
    /// Whether the last run's last INSERT had no answer.
    pub was_cut_off: bool,
    /// Whether the table has none of the rows that were loaded.
    pub is_emptied: bool,
    /// Whether the day columns change, and the ledger had a stated day or knew more than the rows show.
    pub loses_knowledge: bool,
}

impl Records {
    pub fn reconcile(facts: &Facts, policy: &Policy) -> Self {
        let mut records = Self {
            ledger: facts.ledger.clone(),
            rows: facts.rows.clone(),
            late: Vec::new(),
            was_cut_off: false,
            is_emptied: false,
            loses_knowledge: false,
        };
        let Some(header) = &facts.ledger.header else { return records };
        records.settle_loads(facts);
        if header.days != facts.rows.columns {
            records.regroup(header);
        } else if records.has_no_loaded_rows(policy) {
            records.start_over();
        } else if facts.is_copy {
            records.forget_days_that_were_not_copied();
        }
        records.forget_days_that_files_never_had(facts);
        records
    }

    /// Notes what makes a day from now on.
    pub fn use_days(&mut self, facts: &Facts, days: &Days) {
        let is_new = self.ledger.header.is_none();
        let header = self.ledger.header.get_or_insert_with(|| Header::new(days));
        header.days = days.columns.clone();
        header.is_day_stated = days.is_stated;
        header.runs.extend(facts.rows.runs());
        let has_earlier_rows = facts.table.has_format_1_records && !facts.rows.days.is_empty();
        header.follows_format_1 = (is_new || header.follows_format_1) && has_earlier_rows;
    }

    /// Finds what arrived of the loads that had no answer.
    fn settle_loads(&mut self, facts: &Facts) {
        for id in facts.ledger.open_loads() {
            let arrivals = facts.arrivals.iter().filter(|arrival| arrival.load == id);
            let load = &facts.ledger.loads[&id];
            let LoadStatus::CutOff(known) = &load.status else {
                self.was_cut_off = true;
                // With no hidden column it stays pending, unless writing its rows again does no harm.
                if facts.table.hidden_column == HiddenColumn::Present || facts.table.merges == Merges::Replace
                {
                    let reached: BTreeSet<String> =
                        arrivals.map(|arrival| arrival.partition.clone()).collect();
                    self.ledger.loads.edit(&id).status = if reached.len() < load.partitions {
                        LoadStatus::CutOff(reached)
                    } else {
                        LoadStatus::Done
                    };
                }
                continue;
            };
            for arrival in arrivals.filter(|arrival| !known.contains(&arrival.partition)) {
                if facts.table.merges == Merges::Keep {
                    self.set_aside(arrival);
                } else {
                    self.suspect(arrival);
                }
            }
        }
    }

    fn set_aside(&mut self, arrival: &Arrival) {
        if let Some(day) = self.rows.days.get_mut(&arrival.day) {
            day.by_run.entry(arrival.load.run()).and_modify(|rows| *rows = rows.saturating_sub(arrival.rows));
            day.by_run.retain(|_, rows| *rows > 0);
        }
        self.late.push(arrival.clone());
    }

    /// Merged rows cannot be taken out again.
    fn suspect(&mut self, arrival: &Arrival) {
        if let LoadStatus::CutOff(known) = &mut self.ledger.loads.edit(&arrival.load).status {
            known.insert(arrival.partition.clone());
        }
        let day = self.ledger.days.edit(&arrival.day);
        if day.status == DayStatus::Tracked {
            day.status = DayStatus::Suspect;
        }
    }

    /// Unmarked rows in a loaded day may be ours, with their ids lost, unless `--append` says that they are not.
    fn has_no_loaded_rows(&self, policy: &Policy) -> bool {
        let may_have_some = |(name, day): (&String, &Day)| {
            let has_unmarked = self.rows.of(name).unmarked > 0;
            let is_between_versions = day.status == DayStatus::Replacing && !day.spares_rows;
            is_between_versions || has_unmarked && (day.is_adopted || !policy.append)
        };
        self.rows.runs().is_empty() && !self.ledger.days.iter().any(may_have_some)
    }

    /// What a run set out to load or to replace is still to be done.
    fn start_over(&mut self) {
        self.is_emptied = true;
        self.ledger.days.retain(|_, day| day.status == DayStatus::Replacing);
        let replacing: BTreeSet<String> = self.ledger.days.keys().cloned().collect();
        self.ledger.forget_shares(|_, day, record| {
            record != FileDay::Pending && !replacing.contains(table_day(day))
        });
        self.ledger.files.retain(|_, file| file.is_pending() || !file.days.is_empty());
        if let Some(header) = &mut self.ledger.header {
            header.last_columns = None;
        }
        self.unsettle();
    }

    /// `sync` then goes through the whole history again.
    fn unsettle(&mut self) {
        if let Some(header) = &mut self.ledger.header {
            header.settle(None);
        }
    }

    fn forget_days_that_were_not_copied(&mut self) {
        let is_short = |name: &String, day: &Day| {
            let rows = self.rows.of(name);
            rows.of_runs(&day.runs) + if day.is_adopted { rows.unmarked } else { 0 } < day.rows
        };
        let short = self.ledger.days.iter().filter(|(name, day)| is_short(name, day));
        let short: BTreeSet<String> = short.map(|(name, _)| name.clone()).collect();
        self.ledger.days.retain(|name, _| !short.contains(name));
        self.ledger.forget_shares(|_, day, _| short.contains(table_day(day)));
        self.unsettle();
    }

    /// A first load takes a file's day from its folders, before it has seen whether the file has any rows.
    fn forget_days_that_files_never_had(&mut self, facts: &Facts) {
        self.ledger.forget_shares(|path, day, record| {
            let is_as_begun = |file: &File| {
                file.version == facts.listing.files[path].version && file.flags == facts.listing.flags
            };
            record == FileDay::Pending
                && facts.scans.get(path).is_some_and(|contents| !contents.days.contains_key(day))
                && facts.ledger.files.get(path).is_some_and(is_as_begun)
        });
    }

    /// With other day columns, what the ledger says of days and files is void.
    fn regroup(&mut self, header: &Header) {
        let old_days = || self.ledger.days.values();
        let recorded: u64 = old_days().map(|day| day.rows).sum();
        let has_adopted = old_days().any(|day| day.is_adopted);
        let marked: u64 = self.rows.days.values().map(|day| day.marked()).sum();
        let unmarked: u64 = self.rows.days.values().map(|day| day.unmarked).sum();
        let is_short = marked + if has_adopted { unmarked } else { 0 } < recorded;
        let is_incomplete = old_days().any(|day| day.status != DayStatus::Tracked)
            || self.ledger.files.values().any(|file| file.is_pending());
        let has_rows = !self.rows.days.is_empty();
        self.loses_knowledge = is_incomplete || has_rows && (header.is_day_stated || is_short);

        self.ledger.days.retain(|_, _| false);
        self.ledger.files.retain(|_, _| false);
        self.unsettle();
        // Otherwise the rows are left with no record, and so are in doubt.
        if marked == recorded && !has_adopted && !is_incomplete {
            for (name, day) in self.rows.days.iter().filter(|(_, day)| day.marked() > 0) {
                self.ledger.days.set(name, Day { runs: day.runs(), rows: day.marked(), ..Day::default() });
                self.ledger.add_unknown_files(name, day.marked());
            }
        }
    }
}
