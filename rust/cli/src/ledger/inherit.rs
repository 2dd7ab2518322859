//! Finds the ledger of a table that was renamed, restored or copied, by its identity or the load ids in its rows.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use presto_sketch_loader::ids::RunId;
use presto_sketch_loader::ledger::Owner;
use presto_sketch_loader::observe::Inherited;

use super::store::{PREFIX, Store};
use crate::clickhouse::table::TableName;
use crate::clickhouse::{Refusal, literal};
use crate::destination::Destination;

/// Of two ledgers that know a table's runs, the greater is the better. The fields are in the order of their weight.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
struct Fit {
    has_its_identity: bool,
    /// Whether no other table that still exists owns it.
    is_free: bool,
    is_beside_it: bool,
    runs: usize,
}

/// Each table's identity, which RENAME keeps. Replicas that were created one by one have UUIDs of their own.
fn identities(table: &Destination) -> &'static str {
    match table.table.storage().engine.keeper_path().is_some() {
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

/// The latest ledger that knows all these runs.
pub fn find(table: &Destination, identity: &str, runs: &BTreeSet<RunId>) -> Result<Option<Inherited>> {
    let sql = format!("SELECT database, name FROM system.tables WHERE startsWith(name, '{PREFIX}')");
    let mut found = Vec::new();
    for (database, name) in table.client.rows(&sql)? {
        let Some(store) = Store::find(&table.client, TableName { database, table: name })? else { continue };
        let headers = match store.read::<Owner>("table", "1") {
            // It is another user's, or has just been dropped.
            Err(error) if error.is::<Refusal>() => continue,
            headers => headers?,
        };
        for (owner, header) in headers {
            if header.runs.is_superset(runs) && (owner == identity || !runs.is_empty()) {
                let sql = format!("SELECT {} WHERE identity = {}", identities(table), literal(&owner));
                let is_copy = owner != identity && !table.on_shards::<(u32, String)>(&sql)?.is_empty();
                let fit = Fit {
                    has_its_identity: owner == identity,
                    is_free: !is_copy,
                    is_beside_it: store.name == Store::name_beside(&table.name),
                    runs: header.runs.len(),
                };
                found.push((fit, store.clone(), owner));
            }
        }
    }
    let Some((fit, store, owner)) = found.into_iter().max_by(|a, b| a.0.cmp(&b.0)) else { return Ok(None) };
    store.catch_up()?;
    Ok(Some(Inherited { ledger: store.ledger(&owner)?, is_copy: !fit.is_free }))
}
