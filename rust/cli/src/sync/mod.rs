//! `presto-sketch sync`: keeps many tables equal to their sources, and says which need a person.

mod outcome;
mod status;
mod table;

use anyhow::{Result, ensure};

use crate::clickhouse::Client;
use crate::config::{Sync, SyncedTable, Usage};
use crate::import::connect;
pub use outcome::{Outcome, Verdict};
pub use status::{Standing, status};

/// Hands on each table's outcome as it comes. A table that fails holds back no other.
pub fn sync(config: &Sync, mut report: impl FnMut(&Outcome) -> Result<()>) -> Result<Verdict> {
    let tables = chosen(config)?;
    let mut client: Option<Result<Client>> = None;
    let mut verdicts = Vec::new();
    for synced in tables {
        // All share a server. One that cannot be reached is not waited for again.
        let outcome = match client.get_or_insert_with(|| connect(&synced.import.server)) {
            Ok(client) => table::sync(client, config, synced),
            Err(error) => Outcome::of_error(&synced.import.table.name, error),
        };
        report(&outcome)?;
        verdicts.push(outcome.status);
    }
    Ok(verdicts.into_iter().filter(|verdict| *verdict != Verdict::Equal).min().unwrap_or(Verdict::Equal))
}

fn chosen(Sync { tables, only, .. }: &Sync) -> Result<Vec<&SyncedTable>> {
    let is_named = |table: &SyncedTable, name: &String| table.import.table.name == *name;
    for name in only {
        ensure!(
            tables.iter().any(|table| is_named(table, name)),
            Usage(format!("the file has no table {name}"))
        );
    }
    Ok(tables
        .iter()
        .filter(|table| only.is_empty() || only.iter().any(|name| is_named(table, name)))
        .collect())
}
