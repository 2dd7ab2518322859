//! Compares a table with its source, and writes nothing.
//!
//! It shares with an import the listing and the reading of the source, and the choice of types, so it cannot see their
//! faults. From the ledger it takes only the day's columns. It makes no state: the table's sketches are read back as
//! Presto's bytes.
//!
//! Both sides become [records](record::Record), which are sorted on disk and then totalled by day and key. A table that
//! keeps its rows as they are is totalled by the server, and only its days that differ are read again by key.

mod mend;
mod numbers;
mod query;
mod record;
mod report;
mod sides;
mod sorted;
mod total;
mod unions;

use anyhow::{Context, Result, ensure};
use presto_sketch_loader::facts::Days;
use presto_sketch_loader::range::DayRange;

use crate::clickhouse::table::{Table, TableName};
use crate::clickhouse::{Client, Refusal};
use crate::destination::{Destination, Unsuitable};
use crate::opened::Opener;
use crate::plan::{Change, Choice};
use crate::warnings::Warnings;
use query::{Grain, Query};
pub use report::Report;
use sides::Sides;

/// How many of the days that differ are read again, to name their keys.
const DAYS_WITH_KEYS: usize = 20;

/// `earlier` is the day that the table's imports have stated.
pub fn compare(
    opener: &Opener<'_, '_>,
    earlier: Option<&Days>,
    range: Option<&DayRange>,
    only_source_days: bool,
) -> Result<Report> {
    let Opener { client, config, name, table, warnings, .. } = *opener;
    let table = table.context("the table is gone")?;
    let (mut opened, lake) = opener.survey_all(earlier)?;
    if let Some(column) = opened.target.plan.stored().find(|it| it.change.is_some()) {
        let what = if column.change == Some(Change::Add) { "has no" } else { "lacks fields of" };
        anyhow::bail!(
            "{name} {what} column {}; leave it out with --skip, or import with --add-columns",
            column.name
        );
    }
    let query = Query::new(&opened.target.plan, name, table)?;
    let choice = Choice::of_plan(range, &opened.target.plan)?;
    let sides =
        Sides::new(client, &caught_up(client, name, table, warnings)?, &mut opened, lake, &query, &choice)?;

    let grain = if query.unites { Grain::Row } else { Grain::Day };
    let (days, rejected) = client.retry.run(|| sides.compare(grain, &choice.condition, only_source_days))?;
    ensure!(range.is_none() || !days.is_empty(), "neither the source nor the table has any of these --days");
    let mut report = Report::new(name, days, rejected);
    if grain == Grain::Day && !report.differences.is_empty() {
        let names = report.differences.iter().take(DAYS_WITH_KEYS).map(|it| it.day.as_str());
        let condition = format!("{} AND {}", choice.condition, query.days.condition(names));
        report.take_keys(client.retry.run(|| sides.compare(Grain::Row, &condition, false))?.0);
    }
    drop(sides);
    report.mend = mend::steps(config, &opened.target.plan, &query, &report.differences);
    Ok(report)
}

/// A client whose replicas have all that was written so far. One that lags would show differences that are not there.
fn caught_up(client: &Client, name: &TableName, table: &Table, warnings: &Warnings) -> Result<Client> {
    if !table.storage().engine.is_replicated() {
        return Ok(client.clone());
    }
    let client = client.on_one_server()?;
    match Destination::of(&client, name, table.clone()).and_then(|it| it.catch_up_everywhere()) {
        Err(error) if error.is::<Unsuitable>() || Refusal::is_access_denied(&error) => {
            warnings.add(format!(
                "cannot wait for the replicas, so the newest rows may be reported missing: {error:#}"
            ));
        }
        outcome => outcome?,
    }
    Ok(client)
}
