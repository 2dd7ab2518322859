//! Turns verdicts into steps. The ledger says what is about to be written before any of it is.

use std::collections::{BTreeMap, BTreeSet};

use super::rules::{Ruling, Verdict};
use super::standing::Unmarked;
use super::{Situation, unattended};
use crate::day::{day_name, day_of_folders, table_day};
use crate::facts::{Merges, Purpose};
use crate::ledger::{Day, DayStatus, File, FileDay, Ledger};
use crate::plan::{Addition, Forecast, Plan, Step, Swap};
use crate::source::{Contents, ShareName, Wanted};
use crate::words::first_few;

struct Planner<'a> {
    situation: &'a Situation<'a>,
    rulings: &'a [Ruling<'a>],
    /// As it will be after the steps so far.
    ledger: Ledger,
    /// The table days whose shares cannot be recorded as done yet.
    unsettled: BTreeSet<&'a str>,
    /// The shares to add.
    due: BTreeSet<&'a ShareName>,
    steps: Vec<Step>,
}

/// With `is_unscanned` there are no rulings, and every open file is loaded whole.
pub(super) fn plan(mut situation: Situation<'_>, rulings: &[Ruling<'_>], is_unscanned: bool) -> Plan {
    let forecast = forecast(&situation, rulings);
    let warnings = warnings(&situation, rulings);
    let ledger = situation.records.ledger.clone();
    let late = std::mem::take(&mut situation.records.late);
    let Situation { facts, policy, .. } = situation;

    let ddl = facts.table.ddl.iter().chain(facts.schema.iter().flat_map(|schema| &schema.ddl));
    let is_possible = ddl.filter(|ddl| ddl.purpose != Purpose::HiddenColumn || situation.marks_rows());
    let mut planner = Planner {
        situation: &situation,
        rulings,
        ledger,
        unsettled: BTreeSet::new(),
        due: BTreeSet::new(),
        steps: is_possible.cloned().map(Step::Ddl).collect(),
    };
    let swaps = planner.swaps();
    planner.settle_days();
    planner.record_kept_days();
    planner.record_files();
    let wanted =
        if is_unscanned { planner.record_unscanned_files() } else { Wanted::shares(planner.due.clone()) };
    let addition = planner.addition(wanted);
    let writes_rows = !swaps.is_empty() || !addition.wanted.is_empty();
    if let Some(header) = &mut planner.ledger.header {
        header.follows_format_1 &= !policy.append;
        if writes_rows {
            header.runs.insert(facts.run);
        }
    }
    planner.record();

    if !late.is_empty() {
        planner.steps.push(Step::RemoveLate(late));
    }
    if !swaps.is_empty() {
        planner.replace(swaps);
    }
    if !addition.wanted.is_empty() {
        planner.steps.push(Step::Add(addition));
    }
    let gets_rows = is_unscanned || forecast.rows_coming > 0;
    if gets_rows && facts.schema.as_ref().is_some_and(|schema| schema.can_unite) {
        planner.steps.push(Step::Unite);
    }
    Plan { steps: planner.steps, stops: Vec::new(), forecast, warnings }
}

impl Ruling<'_> {
    /// What is done, given that a day which stops is left as it is.
    fn action(&self) -> Verdict {
        if self.objections.is_empty() { self.verdict } else { Verdict::Leave }
    }
}

impl<'a> Planner<'a> {
    fn record(&mut self) {
        let edits = self.ledger.take_edits();
        if !edits.is_empty() {
            self.steps.push(Step::Record(edits));
        }
    }

    fn swaps(&self) -> BTreeMap<String, Swap> {
        let is_merged = self.situation.facts.table.merges != Merges::Keep;
        let swap = |Ruling { case, .. }: &Ruling<'_>| {
            let takes_unmarked = is_merged || case.standing.unmarked.may_be_ours();
            (case.day.clone(), Swap { rows: case.change.rows(), takes_unmarked })
        };
        self.rulings
            .iter()
            .filter(|it| matches!(it.action(), Verdict::Replace | Verdict::Delete))
            .map(swap)
            .collect()
    }

    /// Edits the records of the days that need no row removed.
    fn settle_days(&mut self) {
        let situation = self.situation;
        let mut forgotten = BTreeSet::new();
        let mut moved = BTreeSet::new();
        for ruling in self.rulings {
            let case = ruling.case;
            match ruling.action() {
                Verdict::Leave | Verdict::Replace | Verdict::Delete => _ = self.unsettled.insert(&case.day),
                Verdict::Add | Verdict::Append => {
                    moved
                        .extend(case.change.moved.iter().map(|name| (name.path.as_str(), name.day.as_str())));
                    self.due.extend(&case.change.new);
                }
                Verdict::AddAgain => self.due.extend(case.change.shares.keys()),
                Verdict::Forget | Verdict::Accept(_) => {}
            }
            if matches!(ruling.action(), Verdict::Forget | Verdict::Accept(_) | Verdict::AddAgain) {
                self.ledger.days.remove(&case.day);
                forgotten.insert(case.day.as_str());
            }
        }
        self.ledger
            .forget_shares(|path, day, _| forgotten.contains(table_day(day)) || moved.contains(&(path, day)));

        for ruling in self.rulings {
            let case = ruling.case;
            let rows = situation.records.rows.of(&case.day);
            match ruling.action() {
                Verdict::Accept(merged) => self.accept(ruling, merged),
                Verdict::Append => self.excuse(ruling),
                _ => {}
            }
            let gets_rows = case.change.shares.keys().any(|name| self.due.contains(name));
            if gets_rows && case.standing.unmarked == Unmarked::Others {
                self.ledger.days.edit(&case.day).others = rows.unmarked;
            }
            if gets_rows
                && self.ledger.days.get(&case.day).is_some_and(|it| it.missing != case.standing.missing)
            {
                self.ledger.days.edit(&case.day).missing = case.standing.missing;
            }
        }
    }

    fn record_kept_days(&mut self) {
        let policy = self.situation.policy;
        for Ruling { case, .. } in
            self.rulings.iter().filter(|it| it.case.is_in_range && it.objections.is_empty())
        {
            let Some(day) = self.ledger.days.get(&case.day) else { continue };
            // A day that is back in the source is named again when it next goes.
            let is_named =
                unattended::keeps_day(policy, case) || day.is_named_as_kept && case.change.shares.is_empty();
            if day.is_named_as_kept != is_named {
                self.ledger.days.edit(&case.day).is_named_as_kept = is_named;
            }
        }
    }

    fn accept(&mut self, Ruling { case, .. }: &Ruling<'_>, merged: u64) {
        let standing = &case.standing;
        let is_adopted = standing.unmarked.may_be_ours();
        // Merges may lessen the count of unmarked rows, but not below that of the merged rows.
        let rows = if is_adopted { merged } else { standing.held };
        let day = Day {
            runs: self.situation.records.rows.of(&case.day).runs(),
            rows,
            is_adopted,
            extra: standing.held.saturating_sub(rows),
            columns: case.change.paths().last().and_then(|path| self.column_set(path)),
            ..Day::default()
        };
        self.ledger.days.set(&case.day, day);
    }

    /// Records the rows that were in doubt as another writer's, so that the next run does not stop at them.
    fn excuse(&mut self, Ruling { case, .. }: &Ruling<'_>) {
        if !case.standing.is_in_doubt() {
            return;
        }
        let rows = self.situation.records.rows.of(&case.day);
        let day = self.ledger.days.edit(&case.day);
        let can_tell_them = self.situation.marks_rows() && !day.is_adopted;
        let counted = rows.marked() + if can_tell_them { 0 } else { rows.unmarked };
        day.others = if can_tell_them { rows.unmarked } else { 0 };
        day.extra = counted.saturating_sub(day.rows);
        if case.standing.has_excess {
            self.ledger.add_unknown_files(&case.day, counted);
        }
    }

    fn column_set(&mut self, path: &str) -> Option<usize> {
        let columns = self.situation.facts.schema.as_ref()?.columns.get(path)?;
        Some(self.ledger.header.as_mut()?.column_set(columns))
    }

    /// Brings the record of each file that was scanned up to date, as far as its days are settled.
    fn record_files(&mut self) {
        let situation = self.situation;
        let facts = situation.facts;
        for (path, contents) in &facts.scans {
            let is_as_recorded = self.ledger.is_finished(&facts.listing, path);
            if !is_as_recorded || contents.days.keys().any(|day| self.is_due(path, day)) {
                self.record_file(path, contents);
            }
        }
        let is_over = |path: &String, file: &File| file.has_unknown_days && !situation.awaits(path);
        let over = self.ledger.files.iter().filter(|(path, file)| is_over(path, file));
        for path in over.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            self.ledger.files.edit(&path).has_unknown_days = false;
            self.ledger.tidy(&path);
        }
    }

    fn is_due(&self, path: &str, day: &str) -> bool {
        self.due.contains(&ShareName { path: path.to_owned(), day: day.to_owned() })
    }

    fn record_file(&mut self, path: &String, contents: &Contents) {
        let facts = self.situation.facts;
        let mut file = self.ledger.files.get(path).cloned().unwrap_or_default();
        let was_finished = self.situation.records.ledger.is_finished(&facts.listing, path);
        // While an earlier version has days pending, the record says which version that was.
        if !file.days.iter().any(|(day, record)| *record == FileDay::Pending && !self.is_due(path, day)) {
            file.version = facts.listing.files[path].version.clone();
            file.flags = facts.listing.flags;
        }
        for (day, record) in &mut file.days {
            if let (FileDay::Done(share), false) = (*record, contents.days.contains_key(day)) {
                *record = FileDay::Left(share);
            }
        }
        let mut is_whole = true;
        for (day, &share) in &contents.days {
            if self.is_due(path, day) {
                file.days.insert(day.clone(), FileDay::Pending);
                file.runs.insert(facts.run);
            } else if self.unsettled.contains(table_day(day)) {
                let record = file.days.get(day);
                is_whole &= record == Some(&FileDay::Done(share)) || was_finished && record.is_some();
            } else {
                file.days.insert(day.clone(), FileDay::Done(share));
            }
        }
        // One with bad rows is read again, to name them.
        file.is_finished = is_whole && !file.is_pending() && contents.rejected == 0;
        self.ledger.files.set(path, file);
        self.ledger.tidy(path);
    }

    /// Their folders tell the days of some.
    fn record_unscanned_files(&mut self) -> Wanted {
        let Situation { facts, days, .. } = self.situation;
        for (path, listed) in &facts.listing.files {
            let day = day_of_folders(&days.columns, &listed.folders);
            let file = File {
                version: listed.version.clone(),
                flags: facts.listing.flags,
                is_finished: false,
                has_unknown_days: day.is_none(),
                days: day.into_iter().map(|day| (day, FileDay::Pending)).collect(),
                runs: [facts.run].into(),
            };
            self.ledger.files.set(path, file);
        }
        Wanted::whole_files(facts.listing.files.keys())
    }

    fn addition(&mut self, wanted: Wanted) -> Addition {
        let facts = self.situation.facts;
        let columns: BTreeMap<String, usize> =
            wanted.0.keys().filter_map(|path| Some((path.clone(), self.column_set(path)?))).collect();

        let new_days = self.rulings.iter().filter(|ruling| ruling.action() == Verdict::AddAgain);
        let last_path = match self.rulings {
            [] => wanted.0.keys().next_back(),
            _ => new_days.flat_map(|ruling| ruling.case.change.paths()).last(),
        };
        if let (Some(header), Some(path)) = (&mut self.ledger.header, last_path) {
            header.last_columns = columns.get(path).copied();
        }

        let left: BTreeSet<&str> = self
            .rulings
            .iter()
            .filter(|it| it.action() == Verdict::Leave)
            .map(|it| it.case.day.as_str())
            .collect();
        let is_unfinished = |path: &&String| {
            let Some((contents, file)) = facts.scans.get(*path).zip(self.ledger.files.get(*path)) else {
                return false;
            };
            let is_pending_elsewhere =
                file.days.iter().any(|(day, record)| *record == FileDay::Pending && !wanted.has(path, day));
            let is_passed_over = contents.days.iter().any(|(day, share)| {
                left.contains(table_day(day)) && file.days.get(day) != Some(&FileDay::Done(*share))
            });
            is_pending_elsewhere || is_passed_over
        };
        let unfinished = wanted.0.keys().filter(is_unfinished).cloned().collect();
        Addition { wanted, unfinished, columns, is_marked: self.situation.marks_rows() }
    }

    fn replace(&mut self, swaps: BTreeMap<String, Swap>) {
        let Situation { facts, records, .. } = self.situation;
        let rulings: Vec<&Ruling<'_>> =
            self.rulings.iter().filter(|it| swaps.contains_key(&it.case.day)).collect();
        self.steps
            .push(Step::Stage(Wanted::shares(rulings.iter().flat_map(|it| it.case.change.shares.keys()))));

        let spares_rows = self.rulings.iter().any(|Ruling { case, .. }| {
            let is_uncounted = facts.rows.window.is_some() && !case.is_in_range;
            let rows = if is_uncounted { case.standing.recorded } else { case.standing.held };
            rows > 0 && !swaps.contains_key(&case.day)
        });
        for Ruling { case, .. } in &rulings {
            let day = self.ledger.days.edit(&case.day);
            day.status = DayStatus::Replacing;
            day.incoming.extend(case.change.paths().cloned());
            day.spares_rows = spares_rows;
            day.is_adopted |= case.standing.unmarked.may_be_ours();
            if case.standing.unmarked == Unmarked::Others {
                day.others = records.rows.of(&case.day).unmarked;
            }
            // So that the day is not taken for a blank one, whose rows could be added with no more ado.
            if day.rows == 0 {
                day.rows = case.standing.held;
            }
        }
        self.record();

        self.ledger.forget_shares(|_, day, _| swaps.contains_key(table_day(day)));
        for Ruling { case, verdict, .. } in rulings {
            self.unsettled.remove(case.day.as_str());
            if *verdict == Verdict::Delete {
                self.ledger.days.remove(&case.day);
                continue;
            }
            let columns = case.change.paths().last().and_then(|path| self.column_set(path));
            let day = Day { runs: [facts.run].into(), rows: case.change.rows(), columns, ..Day::default() };
            self.ledger.days.set(&case.day, day);
        }
        self.steps.push(Step::Swap(swaps));
        self.record_files();
        self.record();
    }
}

fn forecast(situation: &Situation<'_>, rulings: &[Ruling<'_>]) -> Forecast {
    let is_merged = situation.facts.table.merges != Merges::Keep;
    let mut forecast = Forecast::default();
    for ruling in rulings.iter().filter(|ruling| ruling.case.is_in_range && ruling.objections.is_empty()) {
        let super::Case { day, standing, change, .. } = ruling.case;
        forecast.rows += change.rows();
        match ruling.verdict {
            Verdict::Add | Verdict::Append => {
                let new: u64 = change.new.iter().map(|name| change.shares[name].rows).sum();
                let arrived =
                    if standing.is_pending { standing.held.saturating_sub(standing.recorded) } else { 0 };
                forecast.rows_coming += new.saturating_sub(arrived);
                forecast.rows_kept_out += standing.missing.min(change.rows() - new);
                forecast.days_added.extend(change.new.iter().map(|name| name.day.clone()));
            }
            Verdict::AddAgain => {
                forecast.rows_coming += change.rows();
                forecast.days_added.extend(change.shares.keys().map(|name| name.day.clone()));
            }
            Verdict::Replace | Verdict::Delete => {
                let rows = situation.records.rows.of(day);
                let going = if is_merged { rows.marked() + rows.unmarked } else { standing.held };
                forecast.rows_going.insert(day.clone(), going);
                forecast.rows_coming += change.rows();
                let is_deleted = ruling.verdict == Verdict::Delete;
                let days = if is_deleted { &mut forecast.days_deleted } else { &mut forecast.days_replaced };
                days.insert(day.clone());
            }
            Verdict::Leave => forecast.rows_kept_out += change.rows(),
            Verdict::Forget | Verdict::Accept(_) => {}
        }
    }
    for arrival in &situation.records.late {
        *forecast.rows_going.entry(arrival.day.clone()).or_default() += arrival.rows;
    }
    forecast
}

fn warnings(situation: &Situation<'_>, rulings: &[Ruling<'_>]) -> Vec<String> {
    let Situation { facts, policy, records, .. } = situation;
    let mut warnings = Vec::new();
    let mut name_days = |text: &str, days: BTreeSet<&String>| {
        if !days.is_empty() {
            warnings.push(format!("{text}: {}", first_few(days.into_iter().map(|day| day_name(day)), ", ")));
        }
    };
    let with = |verdicts: &'static [Verdict]| {
        rulings.iter().filter(move |it| {
            it.case.is_in_range && it.objections.is_empty() && verdicts.contains(&it.verdict)
        })
    };
    let short = with(&[Verdict::Add, Verdict::Append, Verdict::Leave])
        .filter(|ruling| ruling.case.standing.missing > 0 && !ruling.case.change.shares.is_empty());
    name_days(
        "rows that were loaded have since been removed, and stay out unless you name their days with --days and add \
         --replace --force",
        short.map(|ruling| &ruling.case.day).collect(),
    );
    let kept = with(&[Verdict::Leave, Verdict::Add, Verdict::Append]).filter(|it| it.case.standing.held > 0);
    let kept =
        kept.filter(|it| policy.unattended.is_none() || unattended::names_kept_day(situation, it.case));
    name_days(
        match policy.unattended {
            None => "the table keeps days that have left the source, unless you add --replace --delete",
            Some(_) => "the table keeps days that are older than any that the source has",
        },
        kept.flat_map(|ruling| &ruling.case.change.left).collect(),
    );
    name_days(
        "an INSERT of a run that was cut off arrived late, and its rows are taken out",
        records.late.iter().map(|arrival| &arrival.day).collect(),
    );

    let has_rows = |ruling: &Ruling<'_>| !ruling.case.change.shares.is_empty();
    if policy.days.is_some() && rulings.iter().any(has_rows) && !rulings.iter().any(|it| it.case.is_in_range)
    {
        warnings.push("none of the source's days is in --days".to_owned());
    }
    let views = facts.table.views.join(", ");
    if !views.is_empty() && with(&[Verdict::Replace, Verdict::Delete]).next().is_some() {
        warnings.push(format!("these materialized views are left stale: {views}"));
    }
    if !views.is_empty() && (records.was_cut_off || !records.late.is_empty()) {
        warnings.push(format!(
            "an INSERT was cut off. ClickHouse does not write a table and its materialized views as one, so these may \
             lack its rows or have them twice: {views}"
        ));
    }
    warnings
}
