//! The six rules, as statements about lists of rows. Nothing here reads the ledger.

use std::collections::{BTreeMap, BTreeSet};

use presto_sketch_loader::day::DayColumn;

use crate::state::{Command, Named, Row, State, day_name};
use crate::world::Outcome;

pub struct Broken {
    pub rule: u8,
    pub how: String,
}

pub type Checked = Result<(), Broken>;

pub fn require(holds: bool, rule: u8, how: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(Broken { rule, how: how() }) }
}

/// What has happened that the lists do not show.
#[derive(Clone, Default)]
pub struct Past {
    /// Whether a command has said that `dt` is the day.
    pub is_day_stated: bool,
    /// The rows that someone deleted from the table, and that are still out.
    pub deleted: BTreeSet<Row>,
    /// Those of them that no run has since had the right to forget.
    pub must_stay_out: BTreeSet<Row>,
    pub has_dropped_country: bool,
    /// The rows that late INSERTs have brought.
    pub late_rows: BTreeSet<Row>,
    /// The days of forced runs that were cut off. Their `--force` holds for the run that finishes them.
    pub forced_days: BTreeSet<u32>,
    /// The files that a run has loaded, or has found to be loaded.
    pub imported: BTreeSet<String>,
}

/// Histories give `--days` only where `dt` is the day.
pub fn is_in_range(command: &Command, day: u32) -> bool {
    let columns = [DayColumn { name: "dt".into(), column: "dt".into(), is_time: false, is_in_table: true }];
    command.policy.days.as_ref().is_none_or(|range| range.contains(&columns, &day_name(day)).unwrap())
}

pub fn by_day(rows: impl IntoIterator<Item = Row>) -> BTreeMap<u32, Vec<Row>> {
    let mut days = BTreeMap::<_, Vec<_>>::new();
    rows.into_iter().for_each(|row| days.entry(row.day).or_default().push(row));
    days
}

pub struct Run<'a> {
    pub command: &'a Command,
    pub outcome: &'a Outcome,
    pub after: &'a State,
    pub past: &'a Past,
}

impl Run<'_> {
    pub fn check(&self) -> Checked {
        self.check_what_went()?;
        self.check_what_came()?;
        let Outcome { receipt, error, before, writes, .. } = self.outcome;
        if let Some(error) = error {
            return require(error == "crash", 6, || format!("the run failed: {error}"));
        }
        self.check_losses()?;
        let has_stopped =
            receipt.stops.iter().any(|stop| !stop.causes.iter().all(|cause| cause.is_leftover()));
        if has_stopped || self.command.policy.is_dry_run {
            // One that lost the race for a new table has only created it.
            let is_untouched =
                *writes <= 1 && before.stored() == self.after.stored() && before.ledger == self.after.ledger;
            return require(is_untouched, 5, || "a run that stopped has written".to_owned());
        }
        require(self.after.stage.is_none(), 4, || "the staging table is still there".to_owned())?;
        let change = self.after.stored().len() as i64 - before.stored().len() as i64;
        let (came, went) = (receipt.rows_added, receipt.rows_deleted());
        require(came as i64 - went as i64 == change, 3, || {
            format!("{came} came and {went} went, for {change} more")
        })?;
        if receipt.stops.is_empty() { self.check_finished() } else { Ok(()) }
    }

    fn gone(&self) -> impl Iterator<Item = Row> {
        let after: BTreeSet<Row> = self.after.ours().into_iter().collect();
        self.outcome.before.ours().into_iter().filter(move |row| !after.contains(row))
    }

    /// These hold even if the run crashes.
    fn check_what_went(&self) -> Checked {
        let Self { command, outcome, after, past } = self;
        let Command { source, policy } = command;
        let before = &outcome.before;
        let named_days: BTreeSet<u32> = source.rows(after).iter().map(|row| row.day).collect();
        let was_late = |row: &Row| {
            outcome.receipt.warnings.iter().any(|it| it.contains("arrived late"))
                && past.late_rows.contains(row)
        };
        for row in self.gone().filter(|row| !was_late(row)) {
            require(policy.replace && past.is_day_stated, 1, || {
                format!("{row:?} went, with no stated day to replace")
            })?;
            let is_its_day =
                is_in_range(command, row.day) && (named_days.contains(&row.day) || policy.delete);
            require(is_its_day, 4, || format!("{row:?} went, and the run was not about its day"))?;
            if policy.days.is_none() {
                require(!matches!(source, Named::Query { .. }) || self.is_as_before(row.day), 2, || {
                    format!("a query replaced {row:?} with no --days")
                })?;
                let is_unnamed = after.source.iter().any(|(path, file)| {
                    file.rows.contains(&row) && !source.covers(path) && past.imported.contains(path)
                });
                require(!is_unnamed, 2, || format!("{row:?} went, though its file was not named"))?;
            }
        }
        let foreign =
            |state: &State| state.stored().iter().filter(|it| it.is_foreign).map(|it| it.row).collect();
        let (foreign_before, foreign_after): (BTreeSet<Row>, BTreeSet<Row>) =
            (foreign(before), foreign(after));
        for row in foreign_before.difference(&foreign_after) {
            require(is_in_range(command, row.day), 4, || {
                format!("another writer's {row:?} went, outside --days")
            })?;
            require(policy.force || past.forced_days.contains(&row.day), 5, || {
                format!("another writer's {row:?} went with no --force")
            })?;
        }
        Ok(())
    }

    /// Whether the source has all the rows that the table had of a day, and so is shown to be whole.
    fn is_as_before(&self, day: u32) -> bool {
        let named = self.command.source.rows(self.after);
        let mut rows = self.outcome.before.ours().into_iter().filter(|row| row.day == day);
        rows.all(|row| {
            named.contains(&row)
                || self.past.late_rows.contains(&row) && !self.after.source_rows().contains(&row)
        })
    }

    fn check_what_came(&self) -> Checked {
        let Self { command, outcome, after, past } = self;
        let before = &outcome.before;
        let count = |rows: &[Row], row: &Row| {
            rows.partition_point(|it| it <= row) - rows.partition_point(|it| it < row)
        };
        let (old, new) = (before.ours(), after.ours());
        let had_loaded_rows = before.stored().iter().any(|stored| stored.load.is_some());
        let live_days: BTreeSet<u32> =
            before.stored().iter().filter(|it| it.is_foreign).map(|it| it.row.day).collect();
        for row in new.iter().filter(|row| count(&new, row) > count(&old, row)) {
            require(count(&new, row) == 1, 5, || format!("{row:?} was doubled"))?;
            require(is_in_range(command, row.day), 2, || format!("{row:?} came, outside --days"))?;
            if command.policy.force {
                continue;
            }
            require(!(had_loaded_rows && past.must_stay_out.contains(row)), 5, || {
                format!("the deleted {row:?} came back")
            })?;
            let has_country = after.stored().iter().any(|it| it.row == *row && it.has_country);
            let had_country = before.stored().iter().all(|it| it.has_country)
                && had_loaded_rows
                && !past.has_dropped_country
                && past.forced_days.is_empty();
            require(has_country || !had_country, 5, || format!("{row:?} came with no country"))?;
            let was_loaded = old.iter().any(|it| it.day == row.day);
            let is_first_sight = !was_loaded && live_days.contains(&row.day) && !command.policy.append;
            require(!is_first_sight || self.was_begun(), 5, || {
                format!("{row:?} came beside the same day's live rows")
            })?;
        }
        Ok(())
    }

    /// Whether an earlier run may have settled whose the unmarked rows are. The lists cannot tell.
    fn was_begun(&self) -> bool {
        self.outcome.before.ledger.values().any(|facts| facts.contains("\"others\""))
    }

    fn check_losses(&self) -> Checked {
        let Self { command, outcome, after, .. } = self;
        if command.policy.force {
            return Ok(());
        }
        let distinct = |state: &State| by_day(state.ours().into_iter().collect::<BTreeSet<_>>());
        let (old, new) = (distinct(&outcome.before), distinct(after));
        let is_as_recorded =
            !outcome.before.ledger.values().any(|it| it.contains("pending") || it.contains("status"));
        if !is_as_recorded || outcome.receipt.warnings.iter().any(|it| it.contains("arrived late")) {
            return Ok(());
        }
        for (day, rows) in &old {
            let kept = new.get(day).map(Vec::len);
            let is_large = rows.len() >= 20 && kept.is_some_and(|kept| kept * 2 < rows.len());
            require(!is_large, 3, || format!("day {day} went from {} rows to {kept:?}", rows.len()))?;
        }
        let days = || old.keys().filter(|day| is_in_range(command, **day));
        let (gone, all) = (days().filter(|day| !new.contains_key(day)).count(), days().count());
        require(gone * 2 <= all, 3, || format!("{gone} of {all} days went"))
    }

    /// Exit status 0.
    fn check_finished(&self) -> Checked {
        let Self { command, outcome, after, past } = self;
        let is_forced = command.policy.force && command.policy.replace;
        let rows = after.ours();
        require(rows.windows(2).all(|pair| pair[0] != pair[1]), 6, || {
            "exit 0, and a row is there twice".to_owned()
        })?;
        let named = command.source.rows(after);
        for row in named.iter().filter(|row| is_in_range(command, row.day)) {
            let may_stay_out =
                past.deleted.contains(row) && !is_forced && !outcome.before.stored().is_empty();
            let is_there = rows.binary_search(row).is_ok() || may_stay_out;
            // A run with an older listing than its rival's shows in this way too.
            let rule = if self.outcome.before.ours().contains(row) { 5 } else { 6 };
            require(is_there, rule, || format!("exit 0, and the table lacks {row:?}"))?;
        }
        if named == after.source_rows() && past.is_day_stated && !command.policy.append {
            let days: BTreeSet<u32> =
                named.iter().map(|row| row.day).filter(|day| is_in_range(command, *day)).collect();
            let is_stale = |row: &&Row| days.contains(&row.day) && !named.contains(row);
            let stale = rows.iter().find(is_stale).filter(|_| self.covers_every_import());
            require(stale.is_none(), 6, || format!("exit 0, and the table still has {stale:?}"))?;
        }
        Ok(())
    }

    fn covers_every_import(&self) -> bool {
        self.past.imported.iter().all(|path| self.command.source.covers(path))
    }
}
