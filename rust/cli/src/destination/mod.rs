//! The table as loading sees it: where its rows go, and SQL for what can be asked of them.

mod insert;
pub mod replica;
mod stage;

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use presto_sketch_loader::facts::Arrival;
use presto_sketch_loader::ids::{RUN_SHIFT, RunId};
use serde::de::DeserializeOwned;

use crate::clickhouse::engine::{Distribution, Engine};
use crate::clickhouse::table::{Table, TableName};
use crate::clickhouse::{Client, Servers, literal, with_macros};
use crate::plan::LoadColumn;
pub use insert::{Insert, query_id};
pub use stage::{Extent, NEEDS_KEEPER, Stage, drop_leftover_stages};

/// Every question about a shard must go to the replica that was seen to have caught up.
const SAME_REPLICAS: &str = "skip_unavailable_shards = 0, load_balancing = 'in_order'";

#[derive(Clone)]
pub struct Destination {
    pub client: Client,
    pub name: TableName,
    pub table: Table,
    /// What an INSERT names.
    pub address: String,
    /// The table that has the parts, on each shard.
    pub storage: TableName,
    pub shards: Option<Shards>,
    /// The hidden column, if `storage` has it.
    pub column: Option<LoadColumn>,
    /// Nobody reads a stage, so an INSERT into one need not be atomic.
    pub is_stage: bool,
}

#[derive(Clone)]
pub struct Shards {
    pub cluster: String,
    /// `None` if any shard will do for a row.
    pub key: Option<String>,
    /// Each shard's number, as many times as its weight.
    pub slots: Vec<u32>,
}

/// Why a table cannot have a ledger.
#[derive(Debug)]
pub struct Unsuitable(String);

impl fmt::Display for Unsuitable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unsuitable {}

impl Destination {
    /// Takes any table as a whole, and leaves it to route the rows.
    pub fn whole(client: &Client, name: &TableName, table: Table) -> Self {
        let (address, column) = (name.to_string(), table.columns.iter().find_map(LoadColumn::of));
        Self {
            client: client.clone(),
            name: name.clone(),
            storage: name.clone(),
            table,
            address,
            shards: None,
            column,
            is_stage: false,
        }
    }

    pub fn of(client: &Client, name: &TableName, table: Table) -> Result<Self> {
        let engine = &table.storage().engine;
        if let Some(Distribution { table, .. }) = engine.distribution() {
            bail!(Unsuitable(format!("this user cannot see its shards' table {table}")));
        }
        ensure!(engine.is_merge_tree(), Unsuitable(format!("{} is no MergeTree engine", engine.name)));
        Ok(Self {
            storage: table.shard.as_ref().map_or(name, |(name, _)| name).clone(),
            shards: table.engine.distribution().map(|it| Shards::of(client, it, engine)).transpose()?,
            column: table.storage().columns.iter().find_map(LoadColumn::of),
            ..Self::whole(client, name, table)
        })
    }

    /// As it is now, on the same shards.
    pub fn described_again(&self) -> Result<Self> {
        let table = Table::describe(&self.client, &self.name)?.context("the table is gone")?;
        Ok(Self { column: table.storage().columns.iter().find_map(LoadColumn::of), table, ..self.clone() })
    }

    /// Runs a query on each shard. A row of the result starts with the shard's number, which is 1 with no shards.
    pub fn on_shards<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>> {
        self.client.rows(&match &self.shards {
            None => format!("SELECT 1, * FROM ({sql})"),
            Some(it) => format!(
                "SELECT _shard_num, * FROM cluster({}, view({sql})) SETTINGS {SAME_REPLICAS}",
                literal(&it.cluster)
            ),
        })
    }

    /// What makes DDL reach each shard, or `None` if nothing can.
    pub fn on_cluster(&self) -> Result<Option<String>> {
        let (client, database) = (&self.client, &self.storage.database);
        Ok(match &self.shards {
            Some(_) if database.is_empty() || !client.has_keeper()? => None,
            Some(it) if !client.is_replicated_database(database)? => {
                Some(Servers { client, cluster: Some(&it.cluster) }.on_cluster())
            }
            _ => Some(String::new()),
        })
    }

    /// Whether every shard's table has it.
    pub fn has_constraint(&self, name: &str) -> Result<bool> {
        let sql = format!(
            r"SELECT position(replaceRegexpAll(create_table_query, '`|\\\\(.)', '\\1'), {}) > 0 FROM system.tables WHERE {}",
            literal(&format!("CONSTRAINT {name} CHECK")),
            self.storage.is_it()
        );
        Ok(self.on_shards::<(u32, u8)>(&sql)?.iter().all(|it| it.1 == 1))
    }

    /// Waits until the replicas that we ask have all that the others were given.
    pub fn catch_up(&self) -> Result<()> {
        let count = |sql: &str| Ok(self.on_shards::<(u32, String)>(sql)?.len());
        replica::wait(&self.client, self.table.storage(), &self.storage, count)
    }

    /// Likewise for every replica of every shard that is running.
    pub fn catch_up_everywhere(&self) -> Result<()> {
        let Some(cluster) = self.shards.as_ref().map(|it| literal(&it.cluster)) else {
            return self.catch_up();
        };
        replica::wait(&self.client, self.table.storage(), &self.storage, |sql| {
            let sql = format!(
                "SELECT * FROM clusterAllReplicas({cluster}, view({sql})) SETTINGS skip_unavailable_shards = 1"
            );
            Ok(self.client.rows::<(String,)>(&sql)?.len())
        })
    }

    /// Aliases, and what follows FROM, with which a query on a shard reads each row's loads: as `_presto_id`, with its
    /// number of `_presto_rows`.
    pub fn loads(&self) -> (Vec<String>, String) {
        let storage = &self.storage;
        let one_row = |id: &str| vec![format!("{id} AS _presto_id"), "1 AS _presto_rows".to_owned()];
        match self.column {
            None => (one_row("toUInt64(0)"), storage.to_string()),
            Some(LoadColumn::Id) => (one_row("_load"), storage.to_string()),
            Some(LoadColumn::Counts) => {
                (Vec::new(), format!("{storage} ARRAY JOIN _load.1 AS _presto_id, _load.2 AS _presto_rows"))
            }
        }
    }

    /// SQL that is true for a row that one of these runs wrote.
    pub fn is_of_runs(&self, runs: &BTreeSet<RunId>) -> String {
        let runs: Vec<u64> = runs.iter().map(|run| run.0).collect();
        match self.column.filter(|_| !runs.is_empty()) {
            None => "0".to_owned(),
            Some(LoadColumn::Id) => format!("bitShiftRight(_load, {RUN_SHIFT}) IN {runs:?}"),
            Some(LoadColumn::Counts) => {
                format!("arrayExists(_it -> bitShiftRight(_it, {RUN_SHIFT}) IN {runs:?}, _load.1)")
            }
        }
    }

    /// SQL that is true for a row with no load id, or into which such a row was merged.
    pub fn is_unmarked(&self) -> &'static str {
        match self.column {
            None => "1",
            Some(LoadColumn::Id) => "_load = 0",
            Some(LoadColumn::Counts) => "has(_load.1, 0)",
        }
    }

    /// SQL that is true for these rows of a table that merges none.
    pub fn is_one_of(&self, arrivals: &[Arrival]) -> String {
        let pair = |arrival: &Arrival| format!("({}, {})", arrival.load, literal(&arrival.partition));
        let pairs: Vec<String> = arrivals.iter().map(pair).collect::<BTreeSet<_>>().into_iter().collect();
        match pairs.is_empty() {
            true => "0".to_owned(),
            false => format!("(_load, {}) IN [{}]", self.partition_of_row(), pairs.join(", ")),
        }
    }

    /// SQL for a name of a row's partition, which is the same before and after the row is stored.
    pub fn partition_of_row(&self) -> String {
        match &self.table.storage().partition_key[..] {
            [] => "''".to_owned(),
            key => format!("hex(sipHash64(tuple({})))", key.join(", ")),
        }
    }

    /// SQL for the number by which a Distributed table would choose a row's shard, unless any shard will do.
    pub fn sharding_number(&self) -> Option<String> {
        let key = self.shards.as_ref()?.key.as_ref()?;
        Some(format!("if(byteSize({key}) <= 4, toUInt32({key}), toUInt64({key}))"))
    }

    pub fn slots(&self) -> &[u32] {
        self.shards.as_ref().map_or(&[1], |shards| &shards.slots)
    }
}

impl Shards {
    /// `engine` is that of the shards' tables.
    fn of(
        client: &Client,
        Distribution { cluster, sharding_key, .. }: &Distribution,
        engine: &Engine,
    ) -> Result<Self> {
        let shards: Vec<(u32, usize, u32)> = client.rows(&format!(
            "SELECT shard_num, any(shard_weight), count() FROM system.clusters \
             WHERE cluster = {} GROUP BY shard_num ORDER BY shard_num",
            with_macros(cluster)
        ))?;
        if shards.iter().any(|&(.., replicas)| replicas > 1) && !engine.is_replicated() {
            bail!(Unsuitable(
                "its shards have replicas that do not replicate, so one may get rows that another lacks"
                    .into()
            ));
        }
        if engine.keeps_equal_blocks() && client.writes_to_each_replica(cluster)? {
            bail!(
                "the cluster {cluster} would write each row once for each replica; set its internal_replication"
            );
        }
        let slots: Vec<u32> = shards.iter().flat_map(|&(shard, weight, _)| [shard].repeat(weight)).collect();
        ensure!(!slots.is_empty(), "the cluster {cluster} has no shard that takes rows");
        let key = Some(sharding_key.clone()).filter(|key| !key.is_empty() && !is_random(key));
        Ok(Self { cluster: cluster.clone(), key, slots })
    }
}

/// Whether a sharding key sends a row to another shard each time.
fn is_random(key: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    ["rand", "generate", "now", "rowNumber"].iter().any(|function| {
        let is_call =
            |(at, _)| !key[..at].ends_with(is_word) && key[at..].trim_start_matches(is_word).starts_with('(');
        key.match_indices(function).any(is_call)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sharding_keys() {
        assert!(
            is_random("rand()") && is_random("id + rand64() % 2") && is_random("sipHash64(generateUUIDv4())")
        );
        assert!(!is_random("cityHash64(brand)") && !is_random("random_id"));
    }
}
