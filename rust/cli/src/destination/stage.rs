//! A staging table: an empty copy of the table, for rows that are to be compared with its own or to replace them.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::Destination;
use crate::clickhouse::engine::Replication;
use crate::clickhouse::table::TableName;
use crate::clickhouse::{Request, literal};
use crate::plan::LoadColumn;
use crate::warnings::Warnings;

/// Followed by 16 random digits, `_` and the table's name.
const PREFIX: &str = "_presto_stage_";

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// For a dry run.
    Session,
    Server,
    /// So that it can hand its partitions to the table.
    Shards,
}

/// It is dropped with this value, or else by the next import.
pub struct Stage {
    pub table: Destination,
    on_cluster: String,
}

impl Stage {
    pub fn create(of: &Destination, extent: Extent) -> Result<Self> {
        let shards = of.shards.clone().filter(|_| extent == Extent::Shards);
        let (model, on_cluster) = match shards {
            Some(_) => (&of.storage, of.on_cluster()?.context(NEEDS_KEEPER)?),
            None => (&of.name, String::new()),
        };
        let mut name = Self::name(of, model);
        let engine = &of.table.storage().engine;
        // Where any replica may be the one that hands over, the stage is replicated too.
        let place = match &engine.replication {
            Replication::Keeper { path, replica } if !on_cluster.is_empty() => Some(vec![
                literal(&format!("{path}_presto_stage_{:016x}", fastrand::u64(..))),
                literal(replica),
            ]),
            Replication::Keeper { .. } if extent != Extent::Session => {
                of.client.is_replicated_database(&model.database)?.then(Vec::new)
            }
            _ => None,
        };
        if extent == Extent::Session {
            name.database.clear();
        }
        let kind = if extent == Extent::Session { "TEMPORARY TABLE" } else { "TABLE" };
        let definition = engine.definition_of_copy(place.as_deref());
        let sql = format!("CREATE {kind} IF NOT EXISTS {name}{on_cluster} AS {model} ENGINE = {definition}");
        of.client.execute(&sql).context("cannot create a staging table")?;
        let address = shards.as_ref().map_or(name.to_string(), |shards| {
            format!(
                "FUNCTION cluster({}, rand())",
                [&shards.cluster, &name.database, &name.table].map(|it| literal(it)).join(", ")
            )
        });
        let column =
            if shards.is_some() { of.column } else { of.table.columns.iter().find_map(LoadColumn::of) };
        Ok(Self {
            table: Destination { address, storage: name, shards, column, is_stage: true, ..of.clone() },
            on_cluster,
        })
    }

    /// One on this server that is no copy of the table. `definition` is its columns and its engine.
    pub fn of_another_shape(of: &Destination, definition: &str) -> Result<Self> {
        let storage = Self::name(of, &of.name);
        of.client
            .execute(&format!("CREATE TABLE IF NOT EXISTS {storage} {definition}"))
            .context("cannot create a staging table")?;
        Ok(Self { table: Destination { storage, ..of.clone() }, on_cluster: String::new() })
    }

    fn name(of: &Destination, beside: &TableName) -> TableName {
        beside.sibling(format!("{PREFIX}{:016x}_{}", fastrand::u64(..), of.name.table))
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let _ = drop_table(&self.table, &self.table.storage, &self.on_cluster);
    }
}

pub const NEEDS_KEEPER: &str =
    "changing the rows of shards takes ON CLUSTER, which needs Keeper and the name of their database";

/// Drops the staging tables of runs that were cut off, which also waits for a swap that such a run began.
pub fn drop_leftover_stages(of: &Destination, warnings: &Warnings) -> Result<()> {
    let names = |beside: &TableName| {
        let (database, start) = (beside.is_its_database(), PREFIX.len() + 18);
        let is_stage = format!(
            "startsWith(name, '{PREFIX}') AND substring(name, {start}) = {}",
            literal(&of.name.table)
        );
        format!("SELECT name FROM system.tables WHERE {database} AND {is_stage}")
    };
    let drop_all = |beside: &TableName, stages: BTreeSet<String>, on_cluster: &str| {
        for stage in stages.into_iter().map(|stage| beside.sibling(stage)) {
            if let Err(error) = drop_table(of, &stage, on_cluster) {
                warnings.add(format!("cannot drop {stage}, which an import has left behind: {error:#}"));
            }
        }
    };
    if let Some(on_cluster) = of.on_cluster()?.filter(|it| !it.is_empty()) {
        let stages = of.on_shards::<(u32, String)>(&names(&of.storage))?;
        drop_all(&of.storage, stages.into_iter().map(|it| it.1).collect(), &on_cluster);
    }
    drop_all(
        &of.name,
        of.client.rows::<(String,)>(&names(&of.name))?.into_iter().map(|it| it.0).collect(),
        "",
    );
    Ok(())
}

fn drop_table(of: &Destination, name: &TableName, on_cluster: &str) -> Result<()> {
    // Without SYNC its place in Keeper would linger, and a replica that catches up later would wait for its parts.
    let sql = format!("DROP TABLE IF EXISTS {name}{on_cluster} SYNC");
    let settings = of.client.if_allowed(&[("max_table_size_to_drop", "0")]);
    of.client.execute_once(&Request { sql: &sql, settings, data: None })
}
