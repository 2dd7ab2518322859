//! Runs a mutation, says what it waits for, and leaves none behind.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;

use crate::clickhouse::{Refusal, Request, literal, literals};
use crate::destination::{Destination, NEEDS_KEEPER};
use crate::retry::GaveUp;

/// Starts a name that stands in the text of each of our mutations.
const MARK: &str = "presto-sketch-";
/// Most are done by then, and need no more than a look at their rows.
const QUICK: Duration = Duration::from_millis(500);
const WORTH_SAYING: Duration = Duration::from_secs(5);
/// For a server that is running no merge or mutation at all.
const IDLE_LIMIT: Duration = Duration::from_secs(20);
const LIMIT: Duration = Duration::from_secs(3600);

pub struct Mutation<'a> {
    table: &'a Destination,
    on_cluster: String,
    name: String,
    statement: String,
    /// Finds a row that it has still to change.
    remaining: String,
}

impl<'a> Mutation<'a> {
    /// `command` is `DELETE` or `UPDATE …`, and must make `condition` false.
    pub fn new(
        table: &'a Destination,
        command: &str,
        partitions: &BTreeSet<String>,
        condition: &str,
    ) -> Result<Self> {
        let on_cluster = table.on_cluster()?.context(NEEDS_KEEPER)?;
        let name = format!("{MARK}{:016x}", fastrand::u64(..));
        let in_partitions = format!("_partition_id IN {}", literals(partitions));
        let place = match partitions.first() {
            Some(only) if partitions.len() == 1 => format!("IN PARTITION ID {} WHERE", literal(only)),
            _ => format!("WHERE {in_partitions} AND"),
        };
        let storage = &table.storage;
        Ok(Self {
            statement: format!(
                "ALTER TABLE {storage}{on_cluster} {command} {place} {condition} AND NOT ignore('{name}')"
            ),
            remaining: format!("SELECT 1 FROM {storage} WHERE {in_partitions} AND {condition} LIMIT 1"),
            table,
            on_cluster,
            name,
        })
    }

    /// Returns false if the server calls it done, though it has rows left to change.
    pub fn run(&self) -> Result<bool> {
        let client = &self.table.client;
        // A replicated table does not know that the helper is deterministic.
        let settings =
            client.if_allowed(&[("mutations_sync", "0"), ("allow_nondeterministic_mutations", "1")]);
        let outcome = client
            .execute_once(&Request { sql: &self.statement, settings, data: None })
            .and_then(|()| self.wait());
        if outcome.is_err() {
            // One that cannot end holds up the table's others. We have the lock, so any with the mark is ours to kill.
            let (on_cluster, is_it) = (&self.on_cluster, self.table.storage.is_it());
            let sql = format!(
                "KILL MUTATION{on_cluster} WHERE {is_it} AND position(command, '{MARK}') > 0 FORMAT Null"
            );
            if let Err(error) = client.execute(&sql) {
                return outcome.with_context(|| format!("its mutation may still be running ({error:#})"));
            }
        }
        outcome
    }

    fn wait(&self) -> Result<bool> {
        let storage = &self.table.storage;
        let status = format!(
            "SELECT is_done, parts_to_do, latest_fail_reason FROM system.mutations WHERE {} AND position(command, '{}') > 0",
            storage.is_it(),
            self.name
        );
        let start = Instant::now();
        let mut last_seen_busy = start;
        let mut parts_to_do = 0;
        let mut has_said = false;
        loop {
            let shards: Vec<(u32, u8, u64, String)> =
                if start.elapsed() > QUICK { if_allowed(self.table, &status)? } else { None }
                    .unwrap_or_default();
            let remaining = self.table.on_shards::<(u32, u8)>(&self.remaining)?;
            if remaining.is_empty() {
                return Ok(true);
            }
            if let Some((.., reason)) =
                shards.iter().find(|(_, is_done, _, reason)| *is_done == 0 && !reason.is_empty())
            {
                bail!("a mutation of {storage} failed: {reason}");
            }
            if shards
                .iter()
                .any(|(shard, is_done, ..)| *is_done == 1 && remaining.iter().any(|it| it.0 == *shard))
            {
                return Ok(false);
            }
            if start.elapsed() > WORTH_SAYING {
                if !std::mem::replace(&mut has_said, true) {
                    eprintln!("Waiting for a mutation of {storage}; system.mutations shows its progress.");
                }
                let merges = if_allowed::<(u32, u8)>(self.table, "SELECT 1 FROM system.merges LIMIT 1")?;
                // Small parts are done too quickly to be seen there.
                let left = shards.iter().map(|(_, _, parts, _)| parts).sum();
                if std::mem::replace(&mut parts_to_do, left) != left || merges.is_none_or(|it| !it.is_empty())
                {
                    last_seen_busy = Instant::now();
                }
            }
            if last_seen_busy.elapsed() > IDLE_LIMIT {
                bail!(GaveUp(format!(
                    "a mutation of {storage} has not started in {} s, though the server is idle. If its merges are \
                     stopped, run this, and then the same command:\n  SYSTEM START MERGES {storage};",
                    IDLE_LIMIT.as_secs()
                )));
            }
            if start.elapsed() > LIMIT {
                bail!(GaveUp(format!(
                    "a mutation of {storage} has not ended in an hour; see system.mutations"
                )));
            }
            sleep((start.elapsed() / 8).clamp(Duration::from_millis(5), Duration::from_secs(2)));
        }
    }
}

/// Changes with each DELETE that is not ours. A lightweight one is recorded as an update of `_row_exists`.
pub fn last_delete(table: &Destination) -> Result<u64> {
    let sql = format!(
        "SELECT cityHash64(mutation_id) FROM system.mutations WHERE {} AND position(command, '{MARK}') = 0 \
         AND match(command, '^.?(DELETE|UPDATE .?_row_exists)') ORDER BY length(mutation_id) DESC, mutation_id DESC LIMIT 1",
        table.storage.is_it()
    );
    let shards = if_allowed::<(u32, u64)>(table, &sql)?.unwrap_or_default();
    Ok(shards.into_iter().fold(0, |sum, (_, hash)| sum.wrapping_add(hash)))
}

/// `None` if this user may not run the query.
fn if_allowed<T: DeserializeOwned>(table: &Destination, sql: &str) -> Result<Option<Vec<T>>> {
    match table.on_shards(sql) {
        Err(error) if Refusal::is_access_denied(&error) => Ok(None),
        rows => rows.map(Some),
    }
}
