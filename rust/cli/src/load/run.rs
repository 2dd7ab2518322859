//! One run, from the lock to the last record. After a failure that may pass, it starts over as a new run would.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail};
use serde::de::IgnoredAny;

use super::append::append;
use super::changes::{Change, Lists};
use super::destination::{Destination, RUN_SHIFT, Unsuitable};
use super::ledger::{Day, DayStatus, FileDay};
use super::prepare::prepare;
use super::restate::{delete, restate};
use super::rules::{Action, Judge, Steps, day_name, first_few, wanted};
use super::session::{Session, new_run};
use super::source::{Listing, Reader, Scans, Wanted};
use super::stage::{self, Extent};
use super::views::Views;
use crate::clickhouse::table::{Table, TableName};
use crate::clickhouse::{Client, Refusal, literals};
use crate::config::Rules;
use crate::plan::DayColumns;
use crate::warnings::Warnings;

/// Opens a source's files when they are needed.
pub trait Files {
    /// `earlier` is what made a day in the table's earlier imports.
    fn open(&mut self, paths: &BTreeSet<String>, earlier: Option<&DayColumns>) -> Result<()>;

    /// `None` before any is open.
    fn reader(&self) -> Option<&dyn Reader>;
}

/// What a run did, or for a dry run would do. Days are named for people.
#[derive(Default)]
pub struct Receipt {
    pub rows: u64,
    pub added: u64,
    pub removed: u64,
    pub days_added: BTreeSet<String>,
    pub days_replaced: BTreeSet<String>,
    pub days_deleted: BTreeSet<String>,
    pub partitions_replaced: u64,
    pub is_untracked: bool,
    pub has_written: bool,
    /// One for each try.
    runs: BTreeSet<u64>,
}

pub struct Loader<'a> {
    pub client: &'a Client,
    pub name: &'a TableName,
    pub listing: &'a Listing,
    pub rules: &'a Rules,
    pub is_dry_run: bool,
    pub warnings: &'a Warnings,
}

impl Receipt {
    /// For files that are loaded whole.
    pub fn add_all(&mut self, scans: &Scans) {
        self.rows = scans.values().flat_map(|it| it.days.values()).map(|share| share.rows).sum();
        self.days_added.extend(scans.values().flat_map(|it| it.days.keys()).map(|day| day_name(day)));
    }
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

        let mut paths = self.open_unfinished(&mut session, files)?;
        let is_first = session.ledger.days.is_empty() && !self.is_dry_run;
        if let Some(reader) = files.reader().filter(|it| is_first && it.may_skip_scan()) {
            let all = paths.into_iter().map(|path| (path, None)).collect();
            self.begin(&mut session, true, receipt)?;
            return self
                .add(&mut session, Some(reader), &all, &Scans::new(), receipt)
                .map(|found| receipt.add_all(&found));
        }
        let (scans, mut changes) = loop {
            let scans = files.reader().map(|it| it.scan(&paths)).transpose()?.unwrap_or_default();
            let changes = Lists {
                listing: self.listing,
                ledger: &session.ledger,
                scans: &scans,
                retry: self.client.retry,
            }
            .changes()?;
            let needed = Judge { session: &session, rules: self.rules, scans: &scans }.files_needed(&changes);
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
        let (steps, foreign) = Judge { session: &session, rules: self.rules, scans: &scans }.decide(
            changes,
            files.reader(),
            extent,
        )?;
        session.ledger.forget_days(|day| foreign.contains(day));

        let replaces = steps.values().any(|(action, _)| matches!(action, Action::Restate | Action::Delete));
        let rebuilds = self.rules.rebuild_views
            && (replaces || !session.late.is_empty() || session.header().has_stale_views);
        let views = rebuilds.then(|| Views::of(&session.table)).transpose()?;
        self.report(&session, &steps, replaces, receipt);
        if self.is_dry_run {
            return Ok(());
        }
        session.header().has_stale_views |= rebuilds;
        self.begin(
            &mut session,
            replaces || steps.values().any(|(_, change)| !change.new.is_empty()),
            receipt,
        )?;
        let to_add = self.settle_days(&mut session, files.reader(), &steps, receipt)?;
        self.add(&mut session, files.reader(), &to_add, &scans, receipt)?;
        views.iter().try_for_each(|views| views.rebuild(&session.table))?;
        session.header().has_stale_views &= !rebuilds;
        session.save()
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
                "an INSERT was cut off. ClickHouse does not write a table and its materialized views as one, so these may \
                 lack its rows or have them twice: {views}"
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
        for (day, (action, change)) in with(&[Action::Restate, Action::Adopt]) {
            let held = session.state.0.get(day).into_iter().flat_map(|it| it.rows.keys().copied());
            let (runs, rows) = match action {
                Action::Restate => (session.own_runs(), change.rows()),
                _ => (held.filter(|&run| run != 0 || session.is_adopted(day)).collect(), session.held(day)),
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
            file.days.extend(scans.get(path).into_iter().flat_map(|it| &it.days).map(|(day, share)| {
                (
                    day.clone(),
                    if days.as_ref().is_some_and(|it| it.contains(day)) {
                        FileDay::Pending
                    } else {
                        FileDay::Done(*share)
                    },
                )
            }));
        }
        let found = reader
            .filter(|_| !wanted.is_empty())
            .map(|it| append(session, self.listing, it, wanted, scans, &mut receipt.added));
        let found = found.transpose()?;
        session.save().map(|()| found.unwrap_or_default())
    }

    fn report(&self, session: &Session, steps: &Steps, replaces: bool, receipt: &mut Receipt) {
        let (mut short, mut left) = (Vec::new(), Vec::new());
        (receipt.rows, receipt.removed) = (0, 0);
        for (day, (action, change)) in steps {
            let new: u64 = change.new.iter().map(|key| change.shares[key].rows).sum();
            receipt.rows += change.rows();
            match action {
                Action::Add => {
                    let missing = session.missing(day).min(change.rows() - new);
                    short.extend((missing > 0).then(|| day_name(day)));
                    left.extend(change.left.iter().map(|day| day_name(day)));
                    receipt.days_added.extend(change.new.iter().map(|(_, day)| day_name(day)));
                    receipt.removed += missing;
                    let arrived = session
                        .held(day)
                        .saturating_sub(session.ledger.days.get(day).map_or(0, |it| it.rows));
                    receipt.added += if self.is_dry_run { new.saturating_sub(arrived) } else { 0 };
                }
                Action::Restate => {
                    receipt.days_replaced.insert(day_name(day));
                    receipt.added += if self.is_dry_run { change.rows() } else { 0 };
                }
                Action::Delete => _ = receipt.days_deleted.insert(day_name(day)),
                Action::Adopt => {}
            }
        }
        let (name, views, late) =
            (self.name, session.table.table.all_views(), session.late.iter().map(|it| day_name(&it.day)));
        let is_stale = !self.rules.rebuild_views
            && (replaces || session.ledger.header.as_ref().is_some_and(|it| it.has_stale_views));
        for (text, items) in [
            (
                format!(
                    "rows that were loaded into {name} have since been removed, and stay out unless you add --replace --force"
                ),
                short,
            ),
            (format!("{name} keeps days that have left the source, unless you add --replace --delete"), left),
            (
                "an INSERT of a run that was cut off arrived late, and its rows are taken out".to_owned(),
                late.collect(),
            ),
            (
                "these materialized views are left stale".to_owned(),
                Vec::from_iter((is_stale && !views.is_empty()).then_some(views)),
            ),
        ] {
            if !items.is_empty() {
                self.warnings.add(format!("{text}: {}", first_few(items.into_iter(), ", ")));
            }
        }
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
                "nothing was written: {name} cannot have a ledger: {cause:#}\nIt needs a MergeTree engine, SELECT and INSERT on \
                 the table and on _presto_ledger_{}, and CREATE TABLE for that. To load with no ledger, so that a second run \
                 adds the rows again, add --append.",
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
