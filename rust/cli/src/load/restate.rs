//! Restates and removes days. New rows wait in a stage, so all have been accepted before an old one goes.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::destination::Destination;
use super::ledger::DayStatus;
use super::session::Session;
use super::source::{Reader, Wanted};
use super::stage::{self, Extent, NEEDS_KEEPER, Stage};
use super::state::TableState;
use crate::clickhouse::{Refusal, Request, Servers, literal, literals, mentions};
use crate::retry::{Cause, Passing};

/// Puts the wanted rows in the place of these table days'. Returns how many partitions that touched.
pub fn restate(
    session: &mut Session,
    days: &BTreeSet<String>,
    reader: Option<&dyn Reader>,
    wanted: &Wanted,
) -> Result<u64> {
    let (table, columns) = (session.table.clone(), session.days());
    let on_cluster = table.on_cluster()?.context(NEEDS_KEEPER)?;
    let stage =
        reader.filter(|_| !wanted.is_empty()).map(|it| fill_stage(session, it, wanted)).transpose()?;
    days.iter().for_each(|day| session.ledger.days.edit(day).status = DayStatus::Replacing);
    session.save()?;

    // A swap would lose a row that another writer adds meanwhile, so it is only for a table that shows no such rows.
    table.catch_up()?;
    let state = TableState::read(&table, &columns)?;
    let has_others = table.column.is_none()
        || state.0.iter().any(|(day, it)| it.rows.contains_key(&0) && !session.is_adopted(day));
    let (old, shared) =
        (state.partitions(days), state.partitions(state.0.keys().filter(|day| !days.contains(*day))));
    let new: BTreeSet<&String> = stage.iter().flat_map(|(_, partitions)| partitions).collect();
    let swapped: BTreeSet<&String> =
        old.iter().copied().filter(|id| !has_others && !shared.contains(id) && new.contains(id)).collect();

    let (day, runs) = (
        columns.of_table_row(),
        days.iter().filter_map(|day| state.0.get(day)).flat_map(|it| it.rows.keys().copied()),
    );
    // Naming the runs keeps a DELETE that comes late from removing their successor's rows.
    let is_old = table.is_of_runs(runs.filter(|&run| run != 0).collect::<BTreeSet<_>>().into_iter());
    let whole =
        if table.table.storage().merges_rows() { "1".to_owned() } else { session.is_in_adopted(days) };
    let condition = format!(
        "{day} IN {} AND ({is_old} OR {whole} AND {})",
        literals(days),
        table.is_of_runs([0].into_iter())
    );
    delete(session, old.difference(&swapped).copied(), &condition)?;

    for (stage, id) in
        stage.iter().flat_map(|(stage, ids)| ids.iter().map(move |id| (&stage.table.storage, id)))
    {
        let verb = if swapped.contains(id) { "REPLACE" } else { "ATTACH" };
        let sql = format!(
            "ALTER TABLE {}{on_cluster} {verb} PARTITION ID {} FROM {stage}",
            table.storage,
            literal(id)
        );
        // A shard that has none of a partition's new rows must lose its old ones all the same.
        let settings = table.client.if_allowed(&[("allow_replace_partition_from_empty_source", "1")]);
        session.check_lock()?;
        table.client.execute_once(&Request { sql: &sql, settings, data: None })?;
    }
    wait_for_old_parts(&table, &swapped)?;
    Ok(old.union(&new).count() as u64)
}

/// Also returns the ids of its partitions.
fn fill_stage(
    session: &mut Session,
    reader: &dyn Reader,
    wanted: &Wanted,
) -> Result<(Stage, BTreeSet<String>)> {
    let stage = Stage::create(&session.table, Extent::Shards)?;
    let Destination { client, storage, shards, table, column, .. } = &stage.table;
    let sent = stage::fill(&stage.table, reader, wanted, || session.next_load())?;
    if let Some(shards) = shards.as_ref().filter(|_| table.storage().is_replicated()) {
        // Any replica may be the one that hands over.
        let on_cluster = Servers { client, cluster: Some(&shards.cluster) }.on_cluster();
        client.execute(&format!("SYSTEM SYNC REPLICA{on_cluster} {storage} LIGHTWEIGHT"))?;
    }
    let state = TableState::read(&stage.table, &session.days())?;
    let held: u64 = state.0.keys().map(|day| state.rows(day, |_| true)).sum();
    let may_shrink = column.is_none()
        || table.storage().family() == "SummingMergeTree"
        || mentions(&table.storage().definition, "TTL");
    ensure!(
        held == sent || held < sent && may_shrink,
        "the staging table holds {held} rows, but was sent {sent}"
    );
    let partitions = state.partitions(state.0.keys()).into_iter().cloned().collect();
    Ok((stage, partitions))
}

/// Removes the rows of some partitions for which `condition` holds, and waits until they are gone.
pub fn delete<'a>(
    session: &Session,
    partitions: impl Iterator<Item = &'a String>,
    condition: &str,
) -> Result<()> {
    let (table, ids) = (&session.table, partitions.collect::<BTreeSet<_>>());
    if ids.is_empty() {
        return Ok(());
    }
    let name = format!("{}{}", table.storage, table.on_cluster()?.context(NEEDS_KEEPER)?);
    let run = |sql: &str| {
        session.check_lock()?;
        // Waiting for every replica would fail if one is stopped.
        let settings = table.client.if_allowed(&[("mutations_sync", "1"), ("lightweight_deletes_sync", "1")]);
        table.client.for_long_statements(&[]).execute_once(&Request { sql, settings, data: None })
    };
    // A mask spares a table with no partitions from being rewritten whole. One with projections refuses it.
    match table
        .table
        .storage()
        .partition_key
        .is_empty()
        .then(|| run(&format!("DELETE FROM {name} WHERE {condition}")))
    {
        Some(outcome) if !outcome.as_ref().is_err_and(|error| error.is::<Refusal>()) => outcome?,
        _ => {
            let commands =
                ids.iter().map(|id| format!("DELETE IN PARTITION ID {} WHERE {condition}", literal(id)));
            run(&format!("ALTER TABLE {name} {}", commands.collect::<Vec<_>>().join(", ")))?;
        }
    }
    let sql = format!(
        "SELECT 1 FROM {} WHERE _partition_id IN {} AND {condition} LIMIT 1",
        table.storage,
        literals(&ids)
    );
    wait_for_none(table, &sql, "the old rows are still there after a DELETE; see system.mutations")
}

/// On 25.8, a table that is not replicated takes its old parts back if the server dies before it has deleted them.
fn wait_for_old_parts(table: &Destination, swapped: &BTreeSet<&String>) -> Result<()> {
    if swapped.is_empty() || table.table.storage().family() != table.table.storage().engine {
        return Ok(());
    }
    let sql = format!(
        "SELECT 1 FROM system.parts WHERE {} AND partition_id IN {} AND rows > 0 AND startsWith(version(), '25.') \
         GROUP BY partition_id HAVING min(min_block_number) < minIf(min_block_number, active)",
        table.storage.is_it(),
        literals(swapped)
    );
    wait_for_none(table, &sql, "a query still reads the old rows")
}

fn wait_for_none(table: &Destination, sql: &str, message: &str) -> Result<()> {
    table.client.retry.run(|| match table.on_shards::<(u32, u8)>(sql)?.is_empty() {
        true => Ok(()),
        false => bail!(Passing(Cause::Busy(None), message.to_owned())),
    })
}
