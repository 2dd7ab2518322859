//! Sends batches so that each row is in the table exactly once.

use anyhow::{Context, Result};

use super::audit::Audit;
use super::batches::Batch;
use super::plan::Plan;
use crate::clickhouse::guarantee::Guarantee;
use crate::clickhouse::table::TableName;
use crate::clickhouse::{Client, Request, identifiers};

/// One batch is one block on every shard, and is written before the server answers.
pub const SETTINGS: [(&str, &str); 9] = [
    ("async_insert", "0"),
    ("deduplicate_blocks_in_dependent_materialized_views", "1"),
    ("distributed_foreground_insert", "1"),
    ("max_insert_threads", "1"),
    ("min_insert_block_size_rows", "1000000"),
    ("min_insert_block_size_bytes", "1073741824"),
    ("max_partitions_per_insert_block", "0"),
    ("input_format_null_as_default", "1"),
    ("skip_unavailable_shards", "0"),
];

pub struct Delivery<'a> {
    pub client: &'a Client,
    pub table: &'a TableName,
    pub plan: &'a Plan,
    pub guarantee: &'a Guarantee,
}

/// What became of the batches.
#[derive(Default)]
pub struct Receipt {
    /// How many of their rows the table had already, if that is known.
    pub already_there: Option<u64>,
    /// Why the table may not hold them all as they were sent.
    pub doubt: Option<String>,
}

impl Delivery<'_> {
    /// Creates the table, if there is anything for it.
    pub fn run(&self, batches: impl Iterator<Item = Batch>) -> Result<Receipt> {
        let mut batches = batches.peekable();
        if batches.peek().is_none() {
            return Ok(Receipt::default());
        }
        self.create()?;
        if *self.guarantee == (Guarantee::Tokens { audit: true }) {
            return Audit::run(self, batches);
        }
        batches.try_for_each(|batch| self.insert(&batch)).map(|()| Receipt::default())
    }

    pub fn create(&self) -> Result<()> {
        self.plan.ddl.iter().try_for_each(|ddl| self.client.execute(ddl)).context("cannot create the table")
    }

    pub fn insert(&self, batch: &Batch) -> Result<()> {
        let sql = format!("INSERT INTO {} ({}) FORMAT ArrowStream", self.table, self.names());
        let mut settings = SETTINGS.to_vec();
        match self.guarantee {
            Guarantee::Idempotent => settings.push(("insert_deduplicate", "0")),
            _ => settings.extend([("insert_deduplicate", "1"), ("insert_deduplication_token", &batch.token)]),
        }
        let only_once = matches!(self.guarantee, Guarantee::None(_));
        let request =
            Request { sql: &sql, settings, data: Some(&batch.stream), only_once, ..Request::default() };
        self.client.send(&request).map(drop)
    }

    pub fn names(&self) -> String {
        identifiers(self.plan.columns.iter().map(|column| &column.name))
    }
}
