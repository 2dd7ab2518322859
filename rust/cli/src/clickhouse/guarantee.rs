//! Whether a table keeps each row once when a batch is sent again, and how.

use anyhow::Result;

use super::table::{Table, TableName};
use super::{Client, literal};

/// How many batches a new table remembers.
pub const WINDOW: u64 = 1_000_000;

#[derive(Clone, PartialEq)]
pub enum Guarantee {
    /// The table holds only keys and unions, and a union takes a sketch twice without change.
    Idempotent,
    /// The table remembers each batch's token.
    Tokens {
        /// Rows stay as they were inserted, so the table can be compared with a batch.
        audit: bool,
    },
    /// Why there is none, and the remedy.
    None(String),
}

impl Guarantee {
    /// `plain_columns` are those to be written that hold no aggregate state.
    pub fn of(
        client: &Client,
        name: &TableName,
        table: &Table,
        plain_columns: &[&str],
        batches: u64,
    ) -> Result<Self> {
        let is_key =
            |name: &&str| table.columns.iter().any(|column| column.name == *name && column.in_sorting_key);
        let setting = match table.engine.as_str() {
            "Distributed" => return Self::of_shards(client, table, plain_columns, batches),
            engine if engine.ends_with("AggregatingMergeTree") && plain_columns.iter().all(is_key) => {
                return Ok(Self::Idempotent);
            }
            engine if engine.starts_with("Replicated") || engine.starts_with("Shared") => {
                "replicated_deduplication_window"
            }
            engine if engine.ends_with("MergeTree") => "non_replicated_deduplication_window",
            engine => return Ok(Self::None(format!("the {engine} engine does not remember inserts"))),
        };
        let own = table.definition.rsplit_once(&format!(" {setting} = ")).map(|(_, rest)| rest);
        let window = match own.and_then(|rest| rest.split(',').next()?.trim_matches('\'').parse().ok()) {
            Some(window) => window,
            None => {
                let sql = format!(
                    "SELECT toUInt64(value) FROM system.merge_tree_settings WHERE name = '{setting}'"
                );
                client.value(&sql)?.unwrap_or(0)
            }
        };
        if window < batches {
            return Ok(Self::None(format!(
                "{name} remembers {window} inserts, and this import may take {batches}; to mend that, run \
                 ALTER TABLE {name} MODIFY SETTING {setting} = {}",
                WINDOW.max(batches)
            )));
        }
        Ok(Self::Tokens { audit: table.engine == "MergeTree" && sees_every_row(client, name) })
    }

    fn of_shards(client: &Client, table: &Table, plain: &[&str], batches: u64) -> Result<Self> {
        let Some((shard_name, shard)) = &table.shard else {
            let shard = table.argument(2);
            return Ok(Self::None(format!("its shards' table {shard} is not on this server to be checked")));
        };
        let key = table.argument(3);
        let is_random = ["rand", "generateUUID", "now"].iter().any(|function| {
            key.match_indices(function).any(|(at, _)| {
                let is_word = |c: char| c.is_alphanumeric() || c == '_';
                !key[..at].ends_with(is_word) && key[at..].trim_start_matches(is_word).starts_with('(')
            })
        });
        Ok(match Self::of(client, shard_name, shard, plain, batches)? {
            Self::Tokens { .. } if is_random => Self::None(format!(
                "its sharding key {key} sends a row to another shard each time; shard by a hash of its columns"
            )),
            other => other,
        })
    }
}

/// A row that a policy hides, or that a user deleted, would look lost.
fn sees_every_row(client: &Client, name: &TableName) -> bool {
    let (database, table) = (literal(&name.database), literal(&name.table));
    let stored =
        format!("SELECT total_rows FROM system.tables WHERE database = {database} AND name = {table}");
    // A user who may only insert gets an error here, and no audit.
    matches!(client.value::<u8>(&format!("SELECT count() = ({stored}) FROM {name}")), Ok(Some(1)))
}
