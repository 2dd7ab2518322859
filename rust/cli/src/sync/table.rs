//! One table's `sync`: one run of the loader, or one for each window of days.

use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, bail};
use chrono::{DateTime, Days, NaiveDate, Utc};
use presto_sketch_loader::day::day_name;
use presto_sketch_loader::range::{Condition, DayRange, Values};
use presto_sketch_loader::receipt::Receipt;
use presto_sketch_loader::sync::{self, Follower, Loaded, Month, Schedule, Unattended, Window};

use super::outcome::{Outcome, Verdict};
use crate::advice::{Stop, flag_with_value};
use crate::clickhouse::table::{Table, TableName};
use crate::clickhouse::{Client, identifier};
use crate::config::{Import, Input, Policy, Query, Sync, SyncedTable, Usage};
use crate::find::{presto, presto_sql};
use crate::import::{self, Tries};
use crate::ledger::header_if_known;
use crate::names::same_name;
use crate::warnings::Warnings;

struct Syncer<'a> {
    client: &'a Client,
    synced: &'a SyncedTable,
    name: TableName,
    is_dry_run: bool,
    warnings: &'a Warnings,
    outcome: &'a mut Outcome,
    /// Whether the last window had no end. Any later one covers its days again.
    has_reached_end: bool,
}

pub fn sync(client: &Client, config: &Sync, synced: &SyncedTable) -> Outcome {
    let start = Instant::now();
    let table = &synced.import.table;
    let warnings = Warnings::about(&table.name);
    let mut outcome = Outcome { table: table.name.clone(), dry_run: config.is_dry_run, ..Outcome::default() };
    let name = match TableName::resolve(client, table.database.as_deref(), &table.name) {
        Ok(name) => name,
        Err(error) => return Outcome::of_error(&table.name, &error),
    };
    let is_dry_run = config.is_dry_run;
    let mut syncer = Syncer {
        client,
        synced,
        name: name.clone(),
        is_dry_run,
        warnings: &warnings,
        outcome: &mut outcome,
        has_reached_end: false,
    };
    match syncer.run(config) {
        Err(error) => outcome.fail(&error),
        Ok(()) if !outcome.stops.is_empty() => outcome.status = Verdict::NeedsPerson,
        // A dry run leaves the table as old as it was.
        Ok(()) if is_dry_run => {}
        Ok(()) => {
            outcome.error = staleness(synced, outcome.newest_day.as_deref());
            outcome.status = if outcome.error.is_some() { Verdict::Stale } else { Verdict::Equal };
        }
    }
    outcome.warnings = warnings.into_list();
    outcome.seconds = start.elapsed().as_secs_f64();
    if !is_dry_run && let Err(error) = keep_for_status(client, &name, &outcome) {
        eprintln!("warning: {}: `status` will not show this run: {error:#}", outcome.table);
    }
    outcome
}

pub fn today() -> NaiveDate {
    DateTime::<Utc>::from(SystemTime::now()).date_naive()
}

/// Why the table counts as stale, if it does.
pub fn staleness(synced: &SyncedTable, newest_day: Option<&str>) -> Option<String> {
    let due = today().checked_sub_days(Days::new(synced.fresh?.into()))?.to_string();
    match newest_day {
        Some(newest) if *newest >= *due => None,
        newest => {
            Some(format!("its newest day is {}, and it should have {due} by now", newest.unwrap_or("none")))
        }
    }
}

pub fn newest_day(
    client: &Client,
    name: &TableName,
    table: &Table,
    day: Option<&str>,
) -> Result<Option<String>> {
    let Some(column) =
        table.columns.iter().find(|column| day.is_some_and(|day| same_name(&column.name, day)))
    else {
        return Ok(None);
    };
    let sql = format!("SELECT toString(max({})) FROM {name} HAVING count() > 0", identifier(&column.name));
    Ok(client.value::<Option<String>>(&sql)?.flatten())
}

/// The lists of days can be long, and `status` does not show them.
fn keep_for_status(client: &Client, name: &TableName, outcome: &Outcome) -> Result<()> {
    let Outcome { status, rows_added, rows_deleted, stops, error, warnings, .. } = outcome.clone();
    let kept = Outcome { status, rows_added, rows_deleted, stops, error, warnings, ..Outcome::default() };
    // A server that could not be reached a moment ago has been waited for enough.
    let mut client = client.clone();
    client.retry.0 = Some(0);
    crate::ledger::save_outcome(&client, name, &serde_json::to_string(&kept)?)
}

impl Syncer<'_> {
    fn run(&mut self, config: &Sync) -> Result<()> {
        let SyncedTable { import, day, last, .. } = self.synced;
        match (&import.input, day, &config.days) {
            (Input::Query(_), Some(_), None) => {
                sync::follow(self, Schedule { last: *last, today: today() }, config.is_all)?;
            }
            (Input::Query(_), Some(_), Some(days)) => {
                let (window, oldest) = (window_of(days)?, self.oldest()?);
                self.load(window, Unattended { oldest, ..Unattended::default() })?;
            }
            (Input::Query(query), None, _) => {
                self.run_loader(Some(&query.sql), Some(DayRange::All), Unattended::default())?;
            }
            (Input::Paths(_), _, days) => {
                let is_all = config.is_all || days.is_some();
                // The source is complete, so rows that came from other paths do not stay beside its own.
                let days = days.clone().filter(|_| day.is_some()).unwrap_or(DayRange::All);
                self.run_loader(None, Some(days), Unattended { is_all, ..Unattended::default() })?;
            }
        }
        if let Some(table) = Table::describe(self.client, &self.name)? {
            self.outcome.newest_day = newest_day(self.client, &self.name, &table, day.as_deref())?;
        }
        Ok(())
    }

    fn run_loader(
        &mut self,
        sql: Option<&str>,
        days: Option<DayRange>,
        unattended: Unattended,
    ) -> Result<Loaded> {
        let mut import: Import = self.synced.import.clone();
        if let (Input::Query(query), Some(sql)) = (&mut import.input, sql) {
            query.sql = sql.to_owned();
            import.arguments.flags.extend(flag_with_value("--query", sql));
        }
        import.policy = Policy {
            replace: true,
            delete: true,
            replace_by: Some(self.synced.day.iter().cloned().collect()),
            days,
            is_dry_run: self.is_dry_run,
            unattended: Some(unattended),
            ..import.policy
        };
        let mut tries = Tries::default();
        let ran =
            import::check(&import).and_then(|()| tries.run(self.client, &import, &self.name, self.warnings));
        let receipt = tries.receipt;
        let loaded = Loaded::of(&receipt);
        ran?;
        self.add(&import, receipt);
        Ok(loaded)
    }

    fn add(&mut self, import: &Import, receipt: Receipt) {
        let outcome = &mut *self.outcome;
        outcome.rows_added += receipt.rows_added;
        outcome.rows_deleted += receipt.rows_deleted();
        outcome.days_added.extend(receipt.days_added.iter().map(|day| day_name(day)));
        outcome.days_replaced.extend(receipt.days_replaced.iter().map(|day| day_name(day)));
        outcome.days_deleted.extend(receipt.days_deleted.iter().map(|day| day_name(day)));
        outcome.settled = receipt.settled.map(|date| date.to_string()).or(outcome.settled.take());
        if self.is_dry_run {
            outcome.steps.extend(receipt.steps);
        }
        // Each run names every day that is still incomplete.
        outcome.stops.retain(|stop| !stop.is_leftover());
        outcome.stops.extend(receipt.stops.into_iter().map(|stop| Stop::new(import, stop)));
    }

    /// The table's query, and SQL for the date of one of its rows.
    fn source(&self) -> Result<(&Query, String)> {
        let SyncedTable { import: Import { input: Input::Query(query), .. }, day: Some(day), .. } =
            self.synced
        else {
            bail!("only a query with a day has windows");
        };
        Ok((query, format!("CAST({} AS date)", presto_sql::identifier(day))))
    }
}

/// As a subquery. A line end keeps a last comment from swallowing the bracket.
fn subquery(Query { sql, .. }: &Query) -> String {
    let sql = sql.trim().trim_end_matches(';');
    format!("({sql}{})", if sql.contains("--") { "\n" } else { "" })
}

impl Follower for Syncer<'_> {
    fn settled(&mut self) -> Result<Option<NaiveDate>> {
        Ok(header_if_known(self.client, &self.name)?.and_then(|header| header.settled()))
    }

    fn months(&mut self) -> Result<Vec<Month>> {
        let (query, day) = self.source()?;
        let sql = format!(
            "SELECT min({day}), max({day}) FROM {} WHERE {day} IS NOT NULL GROUP BY date_trunc('month', {day}) ORDER BY 1",
            subquery(query)
        );
        let date = |text: &str| {
            text.parse().with_context(|| format!("the source has the day {text}, which is out of range"))
        };
        let months: Vec<(String, String)> = presto::rows(query, &sql, self.client.retry)?;
        months.iter().map(|(first, last)| Ok((date(first)?, date(last)?))).collect()
    }

    fn load(&mut self, window: Window, unattended: Unattended) -> Result<Loaded> {
        if std::mem::replace(&mut self.has_reached_end, window.last.is_none()) {
            self.outcome.stops.clear();
            if self.is_dry_run {
                *self.outcome =
                    Outcome { table: self.outcome.table.clone(), dry_run: true, ..Outcome::default() };
            }
        }
        let (query, day) = self.source()?;
        let first = window.first;
        let is_inside = match window.last {
            None => format!("{day} >= DATE '{first}'"),
            Some(last) => format!("{day} BETWEEN DATE '{first}' AND DATE '{last}'"),
        };
        // A row with no day must be seen, so that it stops the table.
        let sql = format!("SELECT * FROM {} WHERE coalesce({is_inside}, true)", subquery(query));
        self.run_loader(Some(&sql), Some(window.range()), unattended)
    }
}

/// The days that `--days` names, if they are one range of dates.
fn window_of(days: &DayRange) -> Result<Window> {
    let date = |text: &String| text.parse::<NaiveDate>().ok();
    let only = match days {
        DayRange::Items(items) if items.len() == 1 => items[0].first(),
        _ => None,
    };
    let window = only.and_then(|Condition { values, .. }| match values {
        Values::One(only) => Some(Window { first: date(only)?, last: date(only) }),
        Values::Between(Some(first), None) => Some(Window { first: date(first)?, last: None }),
        Values::Between(Some(first), Some(last)) => {
            Some(Window { first: date(first)?, last: Some(date(last)?) })
        }
        _ => None,
    });
    window.context(Usage(
        "sync takes --days FROM..TO, FROM.. or one day, with dates such as 2024-03-01".to_owned(),
    ))
}
