//! `presto-sketch status`: how each table stands. It only reads, and does not ask the sources.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use presto_sketch_loader::day::day_name;
use presto_sketch_loader::words::first_few;
use serde::Serialize;

use super::outcome::Outcome;
use super::table::{newest_day, staleness};
use crate::clickhouse::Client;
use crate::clickhouse::table::{Table, TableName};
use crate::config::{Sync, SyncedTable};
use crate::import::connect;
use crate::ledger::Reader;

/// It prints as text, and serializes as the JSON of `--json`.
#[derive(Default, Serialize)]
pub struct Standing {
    table: String,
    exists: bool,
    newest_day: Option<String>,
    /// Why it counts as stale now.
    stale: Option<String>,
    settled: Option<String>,
    /// Those that a run has begun to write, and has not finished.
    incomplete_days: BTreeSet<String>,
    last_run: Option<LastRun>,
}

#[derive(Serialize)]
struct LastRun {
    /// In UTC.
    ended: String,
    #[serde(flatten)]
    outcome: Outcome,
}

/// In the file's order.
pub fn status(config: &Sync) -> Result<Vec<Standing>> {
    let tables = super::chosen(config)?;
    let Some(first) = tables.first() else { return Ok(Vec::new()) };
    let client = connect(&first.import.server)?;
    tables.into_iter().map(|synced| standing(&client, synced)).collect()
}

fn standing(client: &Client, synced: &SyncedTable) -> Result<Standing> {
    let own = &synced.import.table;
    let mut standing = Standing { table: own.name.clone(), ..Standing::default() };
    let name = TableName::resolve(client, own.database.as_deref(), &own.name)?;
    let Some(table) = Table::describe(client, &name)? else { return Ok(standing) };
    standing.exists = true;
    standing.newest_day = newest_day(client, &name, &table, synced.day.as_deref())?;
    standing.stale = staleness(synced, standing.newest_day.as_deref());
    let Some(reader) = Reader::find(client, &name)? else { return Ok(standing) };
    let ledger = reader.ledger()?;
    standing.settled =
        ledger.header.as_ref().and_then(|header| header.settled()).map(|date| date.to_string());
    standing.incomplete_days = ledger.incomplete_days().map(day_name).collect();
    if let Some((ended, facts)) = reader.last_outcome()? {
        standing.last_run = Some(LastRun {
            ended,
            outcome: Outcome { table: own.name.clone(), ..serde_json::from_str(&facts)? },
        });
    }
    Ok(standing)
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.table)?;
        if !self.exists {
            return writeln!(f, "not loaded yet");
        }
        if let Some(day) = &self.newest_day {
            write!(f, "newest day {day}{}; ", if self.stale.is_some() { ", which is stale" } else { "" })?;
        }
        match &self.last_run {
            None => writeln!(f, "no run of sync has ended")?,
            Some(LastRun { ended, outcome }) => {
                writeln!(f, "last run {ended} UTC: {}; {}", outcome.status, outcome.rows())?;
                for line in outcome.failure().iter().flat_map(|failure| failure.lines()) {
                    writeln!(f, "  {line}")?;
                }
            }
        }
        if !self.incomplete_days.is_empty() {
            writeln!(
                f,
                "  A run is writing these days, or was cut off: {}",
                first_few(&self.incomplete_days, ", ")
            )?;
        }
        Ok(())
    }
}
