//! The table as delivery sees it: where its rows go, and what it does to them.

use std::fmt;

use anyhow::{Result, bail, ensure};
use serde::de::DeserializeOwned;

use crate::clickhouse::table::{Table, TableName};
use crate::clickhouse::{Client, literal};
use crate::plan::{Column, Plan};

/// Every question about a shard must go to the replica that takes its rows.
pub const SAME_REPLICAS: &str = "skip_unavailable_shards = 0, load_balancing = 'in_order'";

/// A partition of one shard. A table with no shards is shard 1.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Place {
    pub shard: u32,
    pub partition: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nature {
    /// Rows stay as they were inserted.
    Kept,
    /// Rows become one for each key, and are only unions, which take a sketch twice without change.
    Unions,
    /// Rows become one for each key in some other way, such as by sums or SetDigests.
    Merged,
}

#[derive(Clone)]
pub struct Destination<'a> {
    /// What an INSERT or a SELECT names.
    pub address: String,
    pub name: &'a TableName,
    pub table: &'a Table,
    /// The table that has the parts, on each shard.
    pub storage: TableName,
    pub shards: Option<Shards>,
    pub plan: &'a Plan,
    pub nature: Nature,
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

impl<'a> Destination<'a> {
    pub fn of(client: &Client, name: &'a TableName, table: &'a Table, plan: &'a Plan) -> Result<Self> {
        let engine = &table.storage().engine;
        if !engine.ends_with("MergeTree") {
            bail!(Unsuitable(match engine.as_str() {
                "Distributed" => format!("this user cannot see its shards' table {}", table.argument(2)),
                _ => format!("the {engine} engine does not remember inserts"),
            }));
        }
        client.rows::<()>(&format!("SELECT * FROM {name} LIMIT 0"))?;
        Ok(Self {
            address: name.to_string(),
            name,
            table,
            storage: table.shard.as_ref().map_or(name, |(name, _)| name).clone(),
            shards: table.shard.as_ref().map(|_| Shards::of(client, table)).transpose()?,
            plan,
            nature: Nature::of(table.storage(), plan),
        })
    }

    /// Runs a query on each shard. A row of the result starts with the shard's number.
    pub fn on_shards<T: DeserializeOwned>(&self, client: &Client, sql: &str) -> Result<Vec<T>> {
        client.rows(&match &self.shards {
            None => format!("SELECT 1, * FROM ({sql})"),
            Some(Shards { cluster, .. }) => {
                format!(
                    "SELECT _shard_num, * FROM cluster({}, view({sql})) SETTINGS {SAME_REPLICAS}",
                    literal(cluster)
                )
            }
        })
    }

    /// As a Distributed table takes its sharding key.
    pub fn number_of(key: &str) -> String {
        format!("if(byteSize({key}) <= 4, toUInt32({key}), toUInt64({key}))")
    }

    /// The name of a row's partition. It is the partition's id, but `partitionId` gives none for a NULL.
    pub fn partition_of_row(&self) -> String {
        const ID_OF_NULL: &str = "2b16b490a87466b6a6d34fd9027f3c3d";
        let key = &self.table.storage().partition_key;
        let list = key.join(", ");
        match key.len() {
            0 => "'all'".to_owned(),
            1 => format!("ifNull(partitionId({list}), '{ID_OF_NULL}')"),
            _ => name_of_tuple(&format!("toString(tuple({list}))"), &format!("partitionId({list})")),
        }
    }

    /// The same name, in `system.parts`.
    pub fn partition_of_part(&self) -> String {
        match self.table.storage().partition_key.len() {
            0 | 1 => "partition_id".to_owned(),
            _ => name_of_tuple("partition", "partition_id"),
        }
    }

    /// What stands for the columns and precisions that rows are loaded with.
    pub fn form(&self) -> String {
        let fold = |column: &Column| column.fold().map(|precision| precision.bits());
        let columns = self.plan.columns.iter().map(|column| format!("{} {:?}", column.name, fold(column)));
        let mut columns: Vec<String> = columns.collect();
        columns.sort_unstable();
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(columns.join("\n").as_bytes()))
    }
}

fn name_of_tuple(text: &str, id: &str) -> String {
    format!("if({text} LIKE '%NULL%', hex(sipHash128({text})), {id})")
}

impl Nature {
    pub fn of(storage: &Table, plan: &Plan) -> Self {
        let is_key =
            |ours: &Column| storage.columns.iter().any(|it| it.in_sorting_key && it.name == ours.name);
        match storage.engine.trim_start_matches("Replicated").trim_start_matches("Shared") {
            "MergeTree" => Self::Kept,
            "AggregatingMergeTree"
                if plan.columns.iter().all(|it| it.is_united() && !it.adds_up() || is_key(it)) =>
            {
                Self::Unions
            }
            _ => Self::Merged,
        }
    }
}

impl Shards {
    fn of(client: &Client, table: &Table) -> Result<Self> {
        let shards: Vec<(u32, usize, u32)> = client.rows(&format!(
            "SELECT shard_num, any(shard_weight), count() FROM system.clusters \
             WHERE cluster = {} GROUP BY shard_num ORDER BY shard_num",
            with_macros(&table.argument(0))
        ))?;
        if shards.iter().any(|&(.., replicas)| replicas > 1)
            && !table.storage().is_replicated()
            && !table.storage().is_shared()
        {
            bail!(Unsuitable(
                "its shards have replicas that do not replicate, so one may get rows that another lacks"
                    .into()
            ));
        }
        let slots: Vec<u32> = shards.iter().flat_map(|&(shard, weight, _)| [shard].repeat(weight)).collect();
        ensure!(!slots.is_empty(), "the cluster {} has no shard that takes rows", table.argument(0));
        let key = Some(table.argument(3)).filter(|key| !key.is_empty() && !is_random(key));
        Ok(Self { cluster: table.argument(0), key, slots })
    }
}

/// A cluster may be named by a macro, such as `{cluster}`.
fn with_macros(name: &str) -> String {
    let parts = name.split(['{', '}']).enumerate();
    let parts =
        parts.map(
            |(index, part)| {
                if index % 2 == 1 { format!("getMacro({})", literal(part)) } else { literal(part) }
            },
        );
    format!("concat('', {})", parts.collect::<Vec<_>>().join(", "))
}

/// Whether a sharding key sends a row to another shard each time.
pub fn is_random(key: &str) -> bool {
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

    #[test]
    fn clusters() {
        assert_eq!(with_macros("it's_{cluster}"), r"concat('', 'it\'s_', getMacro('cluster'), '')");
    }
}
