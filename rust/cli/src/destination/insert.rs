//! A load: one INSERT into one shard, with an id of its own. Each partition takes its rows whole or not at all.

use anyhow::{Result, ensure};
use presto_sketch_loader::ids::LoadId;

use super::Destination;
use crate::clickhouse::{Client, Request, identifiers};
use crate::plan::{LoadColumn, Plan};

/// What keeps the rows in one block.
const ONE_BLOCK: [(&str, &str); 4] = [
    ("max_insert_threads", "1"),
    ("max_insert_block_size", "100000000"),
    ("min_insert_block_size_rows", "100000000"),
    ("min_insert_block_size_bytes", "4294967296"),
];

pub struct Insert<'a> {
    pub to: &'a Destination,
    pub id: LoadId,
    pub shard: u32,
    pub rows: u64,
}

/// A server goes on with an INSERT whose client has gone, and runs only one query with an id at a time.
pub fn query_id(load: LoadId) -> String {
    format!("presto-sketch-{load}")
}

impl Insert<'_> {
    /// Tries once. `rest` gives the plan's stored columns and then the hidden one, from `data` or else by a query.
    pub fn run(&self, client: &Client, plan: &Plan, rest: &str, data: Option<&[u8]>) -> Result<()> {
        let Destination { address, column, shards, table, is_stage, .. } = self.to;
        let (id, shard) = (query_id(self.id), self.shard.to_string());
        let mut names = identifiers(plan.stored().map(|column| &column.name));
        // Without a token, a table might drop the block for looking like an earlier one.
        let mut settings = client
            .if_allowed(&[("insert_deduplication_token", &id), ("max_partitions_per_insert_block", "0")]);
        // An asynchronous INSERT refuses the hidden column. From 26.11, one with a SELECT can be asynchronous too.
        settings.push(("async_insert", "0"));
        match data {
            // One record batch is one block, whatever the settings say.
            Some(_) => settings.push(("input_format_null_as_default", "1")),
            None if !is_stage => settings.extend(ONE_BLOCK),
            None => {}
        }
        if column.is_some() {
            names = format!("{names}, {}", LoadColumn::NAME);
            settings.push(("insert_allow_materialized_columns", "1"));
        }
        if shards.is_some() || table.engine.distribution().is_some() {
            settings.extend([("distributed_foreground_insert", "1"), ("skip_unavailable_shards", "0")]);
        }
        settings.extend(shards.as_ref().map(|_| ("insert_shard_id", shard.as_str())));
        let sql = format!("INSERT INTO {address} ({names}) {rest}");
        // The count includes the rows of materialized views.
        let written = client.with_query_id(id.clone()).insert(&Request { sql: &sql, settings, data })?;
        let (written, rows) = (written.unwrap_or(self.rows), self.rows);
        ensure!(
            written >= rows,
            "an INSERT of {rows} rows seemed to succeed, but the server wrote {written}"
        );
        Ok(())
    }
}
