//! One run, from the lock to the last record. After a failure that may pass, it starts over as a new run would.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail};
use serde::de::IgnoredAny;

use super::append::append;
use super::changes::{Change, Lists};
use super::destination::{Destination, RUN_SHIFT, Unsuitable};
use super::ledger::{Day, DayStatus, FileDay};
use super::prepare::prepare;
use super::receipt::Receipt;
use super::restate::{delete, restate};
use super::rules::{Action, Planner, Steps, wanted};
use super::session::{Session, new_run};
use super::source::{Listing, Reader, Scans, Wanted};
use super::stage::{self, Extent};
use super::unite::unite;
use super::views::Views;
use crate::clickhouse::table::{Table, TableName};
use crate::clickhouse::{Client, Refusal, literals};
use crate::config::Rules;
use crate::plan::DayColumns;
use crate::warnings::Warnings;

pub const NO_STATED_DAY: &str = "nothing was written: --replace needs to know which columns make a day. Name them with \
    --replace-by, or give --replace-by '' if the whole table is one day";

pub fn states_a_day(rules: &Rules, listing: &Listing, days: &DayColumns) -> bool {
    let has_folders = listing.files.values().any(|file| file.is_in_hive_folder);
    rules.replace_by.is_some() || has_folders && days.in_table().next().is_some()
}

/// Opens a source's files when they are needed.
pub trait Files {
    /// `earlier` is what made a day in the table's earlier imports.
    fn open(&mut self, paths: &BTreeSet<String>, earlier: Option<&DayColumns>) -> Result<()>;

    /// `None` before any is open.
    fn reader(&self) -> Option<&dyn Reader>;
}

pub struct Loader<'a> {
    pub client: &'a Client,
    pub name: &'a TableName,
    pub listing: &'a Listing,
    pub rules: &'a Rules,
    pub is_dry_run: bool,
    pub warnings: &'a Warnings,
}

impl Loader<'_> {
    /// One try, for a table that exists. `receipt` has what earlier tries did.
    pub fn run(&self, files: &mut dyn Files, receipt: &mut Receipt) -> Result<()> {
        let clean_up = |table: &Destination| stage::drop_leftovers(table, self.warnings);
        let mut session = match Session::open(self.client, self.name, self.is_dry_run, clean_up) {
            Err(error) if error.is::<Unsuitable>() || Refusal::is_for_want_of_rights(&error) => {
                return self.run_untracked(files, &error, receipt);
            }
            session => session?,
        };
        // An INSERT of an earlier try may have arrived with no answer.
        let is_ours = |day: &Day, run| receipt.runs.contains(&run) && day.runs.contains(&run);
        let arrived =
            session.ledger.days.iter().map(|(name, day)| session.state.rows(name, |run| is_ours(day, run)));
        receipt.added = receipt.added.max(arrived.sum());
        receipt.runs.insert(session.run);

        let (listing, retry) = (self.listing, self.client.retry);
        let mut paths = self.open_unfinished(&mut session, files)?;
        let is_stated = states_a_day(self.rules, listing, &session.days());
        session.header().is_day_stated |= is_stated;
        if self.rules.replace && !session.header().is_day_stated {
            bail!(NO_STATED_DAY);
        }
        let is_first = session.ledger.days.is_empty() && !self.is_dry_run;
        if let Some(reader) = files.reader().filter(|it| is_first && it.may_skip_scan()) {
            let all = paths.into_iter().map(|path| (path, None)).collect();
            self.begin(&mut session, true, receipt)?;
            let found = self.add(&mut session, Some(reader), &all, &Scans::new(), receipt)?;
            receipt.add_all(&found);
            unite(&session, reader.plan(), &receipt.runs, self.warnings);
            return Ok(());
        }
        let (scans, mut changes) = loop {
            let scans = files.reader().map(|it| it.scan(&paths)).transpose()?.unwrap_or_default();
            let changes = Lists { listing, ledger: &session.ledger, scans: &scans, retry }.changes()?;
            let needed =
                Planner { session: &session, rules: self.rules, scans: &scans }.files_needed(&changes);
            if needed.is_subset(&paths) {
                break (scans, changes);
            }
            paths.extend(needed);
            files.open(&paths, Some(&session.days()))?;
        };
        if session.header().follows_format_1 && !self.rules.force {
            keep_out_removed_days(&mut session, &scans, &mut changes)?;
        }
        let extent = if self.is_dry_run { Extent::Session } else { Extent::Server };
        let planner = Planner { session: &session, rules: self.rules, scans: &scans };
        let (steps, foreign) = planner.decide(changes, files.reader(), extent)?;
        session.ledger.forget_days(|day| foreign.contains(day));

        let replaces = steps.values().any(|(action, _)| matches!(action, Action::Restate | Action::Delete));
        let rebuilds = self.rules.rebuild_views
            && (replaces || !session.late.is_empty() || session.header().has_stale_views);
        let views = rebuilds.then(|| Views::of(&session.table)).transpose()?;
        receipt.add_steps(&session, &steps, self.is_dry_run, self.warnings);
        let names = session.table.table.all_views();
        if !names.is_empty() && !rebuilds && (replaces || session.header().has_stale_views) {
            self.warnings.add(format!("these materialized views are left stale: {names}"));
        }
        if self.is_dry_run {
            return Ok(());
        }
        session.header().has_stale_views |= rebuilds;
        let writes_rows = replaces || steps.values().any(|(_, change)| !change.new.is_empty());
        self.begin(&mut session, writes_rows, receipt)?;
        let to_add = self.settle_days(&mut session, files.reader(), &steps, receipt)?;
        self.add(&mut session, files.reader(), &to_add, &scans, receipt)?;
        views.iter().try_for_each(|views| views.rebuild(&session.table))?;
        session.header().has_stale_views &= !rebuilds;
        session.save()?;
        if let Some(reader) = files.reader().filter(|_| receipt.added > 0) {
            unite(&session, reader.plan(), &receipt.runs, self.warnings);
        }
        Ok(())
    }

    fn open_unfinished(&self, session: &mut Session, files: &mut dyn Files) -> Result<BTreeSet<String>> {
        let by = self.rules.replace_by.as_ref();
        let has_same_days = session.day_columns().is_some_and(|days| by.is_none_or(|names| days.are(names)));
        let all = || self.listing.files.keys().cloned();
        let paths: BTreeSet<String> =
            all().filter(|path| !(has_same_days && session.ledger.is_finished(self.listing, path))).collect();
        if paths.is_empty() {
            return Ok(paths);
        }
        files.open(&paths, session.day_columns())?;
        if !session.use_day_columns(&files.reader().context("no file is open")?.plan().days)? {
            return Ok(paths);
        }
        let paths = all().collect();
        files.open(&paths, session.day_columns()).map(|()| paths)
    }

    /// The first writes of a run that does not stop.
    fn begin(&self, session: &mut Session, writes_rows: bool, receipt: &mut Receipt) -> Result<()> {
        prepare(&mut session.table, self.rules.append, self.warnings)?;
        receipt.has_written = true;
        let run = session.run;
        session.header().runs.extend(writes_rows.then_some(run));
        let views = session.table.table.all_views();
        if !views.is_empty() && (session.was_cut_off || !session.late.is_empty()) {
            self.warnings.add(format!(
                "an INSERT was cut off. ClickHouse does not write a table and its materialized views as one, so these \
                 may lack its rows or have them twice: {views}"
            ));
        }
        delete(session, session.late.iter().map(|it| &it.partition_id), &session.is_late())
    }

    /// Restates, removes and adopts days. Returns what is left to add.
    fn settle_days(
        &self,
        session: &mut Session,
        reader: Option<&dyn Reader>,
        steps: &Steps,
        receipt: &mut Receipt,
    ) -> Result<Wanted> {
        let with =
            |wanted: &'static [Action]| steps.iter().filter(move |(_, (action, _))| wanted.contains(action));
        let days: BTreeSet<String> =
            with(&[Action::Restate, Action::Delete]).map(|it| it.0.clone()).collect();
        if !days.is_empty() {
            let rows = wanted(with(&[Action::Restate]).flat_map(|(_, (_, change))| change.shares.keys()));
            receipt.partitions_replaced += restate(session, &days, reader, &rows)?;
        }
        let mut records = Vec::new();
        for (day, (action, change)) in steps {
            let (runs, rows) = match *action {
                Action::Restate => (session.own_runs(), change.rows()),
                Action::Adopt(rows) => (
                    session
                        .state
                        .runs_of([day])
                        .into_iter()
                        .chain(session.is_adopted(day).then_some(0))
                        .collect(),
                    rows,
                ),
                Action::Add | Action::Delete => continue,
            };
            receipt.added += if *action == Action::Restate { rows } else { 0 };
            records.push((day, Day { runs, rows, status: DayStatus::Tracked }));
        }
        let ledger = &mut session.ledger;
        ledger.forget_days(|day| steps.get(day).is_some_and(|(action, _)| *action != Action::Add));
        let moved: BTreeSet<(&str, &str)> =
            steps.values().flat_map(|it| &it.1.moved).map(|(file, day)| (&**file, &**day)).collect();
        ledger.forget_shares(|file, day| moved.contains(&(file, day)));
        records.into_iter().for_each(|(day, record)| *ledger.days.edit(day) = record);
        Ok(wanted(with(&[Action::Add]).flat_map(|(_, (_, change))| &change.new)))
    }

    /// Records every scanned file, and adds the wanted rows.
    fn add(
        &self,
        session: &mut Session,
        reader: Option<&dyn Reader>,
        wanted: &Wanted,
        scans: &Scans,
        receipt: &mut Receipt,
    ) -> Result<Scans> {
        for (path, contents) in scans.iter().filter(|(path, _)| !wanted.contains_key(*path)) {
            session.ledger.finish_file(self.listing, path, contents);
        }
        for (path, days) in wanted {
            let file = session.ledger.begin_file(self.listing, path);
            file.runs.insert(session.run);
            for (day, &share) in scans.get(path).into_iter().flat_map(|it| &it.days) {
                let is_due = days.as_ref().is_some_and(|it| it.contains(day));
                file.days.insert(day.clone(), if is_due { FileDay::Pending } else { FileDay::Done(share) });
            }
        }
        let found = reader
            .filter(|_| !wanted.is_empty())
            .map(|it| append(session, self.listing, it, wanted, scans, &mut receipt.added));
        let found = found.transpose()?;
        session.save().map(|()| found.unwrap_or_default())
    }

    fn run_untracked(
        &self,
        files: &mut dyn Files,
        cause: &anyhow::Error,
        receipt: &mut Receipt,
    ) -> Result<()> {
        let name = self.name;
        if !self.rules.append {
            bail!(
                "nothing was written: {name} cannot have a ledger: {cause:#}\nIt needs a MergeTree engine, SELECT and \
                 INSERT on the table and on _presto_ledger_{}, and CREATE TABLE for that. To load with no ledger, so \
                 that a second run adds the rows again, add --append.",
                name.table
            );
        }
        self.warnings
            .add(format!("{name} has no ledger, so a second run would add these rows again: {cause:#}"));
        let paths: BTreeSet<String> = self.listing.files.keys().cloned().collect();
        files.open(&paths, None)?;
        let reader = files.reader().context("no file is open")?;
        receipt.add_all(&reader.scan(&paths)?);
        (receipt.is_untracked, receipt.added) = (true, receipt.rows);
        if !self.is_dry_run {
            let table = Destination::whole(
                self.client,
                name,
                Table::describe(self.client, name)?.context("the table is gone")?,
            );
            let (all, mut ids) =
                (paths.into_iter().map(|path| (path, None)).collect(), new_run() << RUN_SHIFT..);
            // Starting over could add rows twice.
            stage::fill(&table, reader, &all, || ids.next().context("no id"))
                .map_err(|error| anyhow!("{error:#}"))?;
        }
        Ok(())
    }
}

/// A day that the table lacks, but whose rows ledger format 1 lists, was loaded and removed.
fn keep_out_removed_days(
    session: &mut Session,
    scans: &Scans,
    changes: &mut BTreeMap<String, Change>,
) -> Result<()> {
    let names_of = |(file, day): &(String, String)| scans[file].format_1_names.get(day);
    let lacking = changes.iter_mut().filter(|(day, _)| !session.ledger.days.contains_key(*day));
    let lacking: Vec<_> = lacking
        .filter(|(_, it)| !it.new.is_empty() && it.new.iter().all(|key| names_of(key).is_some()))
        .collect();
    let Some(store) = session.store.as_ref().filter(|_| !lacking.is_empty()) else { return Ok(()) };
    let names = literals(
        lacking.iter().flat_map(|(_, it)| &it.new).filter_map(names_of).flatten().collect::<BTreeSet<_>>(),
    );
    let pieces = store.read::<IgnoredAny>(
        "piece",
        &format!("left(name, 32) IN {names} AND JSONExtractString(facts, 'state') = 'loaded'"),
    )?;
    let loaded: BTreeSet<String> =
        pieces.into_iter().filter_map(|(name, _)| Some(name.get(..32)?.to_owned())).collect();
    for (day, change) in lacking {
        if change.new.iter().filter_map(names_of).all(|names| names.is_subset(&loaded)) {
            *session.ledger.days.edit(day) =
                Day { runs: [0].into(), rows: change.rows(), status: DayStatus::Tracked };
            change.new.clear();
        }
    }
    Ok(())
}
