//! Finds the ledger of a table that was renamed, restored or copied, by its identity or the load ids in its rows.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::destination::Destination;
use super::ledger::{Header, Ledger};
use super::store::{PREFIX, Store};
use crate::clickhouse::table::TableName;
use crate::clickhouse::{Refusal, literal};

/// Each table's identity, which RENAME keeps. Replicas that were created one by one have UUIDs of their own.
fn identities(table: &Destination) -> &'static str {
    match table.table.storage().is_replicated() {
        true => "hex(sipHash128(zookeeper_path)) AS identity FROM system.replicas",
        false => {
            "hex(if(empty(uuid), sipHash128(database, name), sipHash128(uuid))) AS identity FROM system.tables"
        }
    }
}

/// Of a Distributed table, that of its first shard's table.
pub fn identity(table: &Destination) -> Result<String> {
    let sql = format!("SELECT {} WHERE {}", identities(table), table.storage.is_it());
    Ok(table.on_shards::<(u32, String)>(&sql)?.into_iter().min().context("the table is gone")?.1)
}

/// The latest ledger that knows all these runs, and whether it belongs to another table that still exists.
pub fn find(table: &Destination, identity: &str, runs: &BTreeSet<u64>) -> Result<Option<(Ledger, bool)>> {
    let sql = format!("SELECT database, name FROM system.tables WHERE startsWith(name, '{PREFIX}')");
    let mut found = Vec::new();
    for (database, name) in table.client.rows(&sql)? {
        let Some(store) = Store::find(&table.client, TableName { database, table: name })? else { continue };
        let headers = match store.read::<Header>("table", "1") {
            // It is another user's, or has just been dropped.
            Err(error) if error.is::<Refusal>() => continue,
            headers => headers?,
        };
        for (owner, header) in headers {
            if header.runs.is_superset(runs) && (owner == identity || !runs.is_empty()) {
                let sql = format!("SELECT {} WHERE identity = {}", identities(table), literal(&owner));
                let is_copy = owner != identity && !table.on_shards::<(u32, String)>(&sql)?.is_empty();
                found.push((
                    (owner == identity, !is_copy, store.name == Store::name_beside(table), header.runs.len()),
                    store.clone(),
                    owner,
                ));
            }
        }
    }
    let Some(((_, is_own, ..), store, owner)) = found.into_iter().max_by_key(|it| it.0) else {
        return Ok(None);
    };
    store.catch_up()?;
    Ok(Some((Ledger::read(&store, &owner)?, !is_own)))
}
