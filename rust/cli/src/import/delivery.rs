//! Sends batches so that each row is in the table exactly once.

use anyhow::{Context, Result};

use super::batches::Batch;
use super::plan::{Column, Plan};
use crate::clickhouse::guarantee::Guarantee;
use crate::clickhouse::table::TableName;
use crate::clickhouse::{Client, Request, identifier, identifiers};

/// One batch is one block on every shard, and is written before the server answers.
const SETTINGS: [(&str, &str); 8] = [
    ("async_insert", "0"),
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

impl Delivery<'_> {
    /// Creates the table, if there is anything for it. Returns how many rows it had already, if that is known.
    pub fn run(&self, batches: impl Iterator<Item = Batch>) -> Result<Option<u64>> {
        let mut batches = batches.peekable();
        if batches.peek().is_none() {
            return Ok(None);
        }
        self.create()?;
        if *self.guarantee == (Guarantee::Tokens { audit: true }) {
            return self.insert_and_audit(batches).map(Some);
        }
        batches.try_for_each(|batch| self.insert(&batch)).map(|()| None)
    }

    pub fn create(&self) -> Result<()> {
        self.plan.ddl.iter().try_for_each(|ddl| self.client.execute(ddl)).context("cannot create the table")
    }

    /// Batches go one at a time, so a crash can have caught only the last of a run that the server calls known.
    fn insert_and_audit(&self, batches: impl Iterator<Item = Batch>) -> Result<u64> {
        let (mut count, mut already_there, mut doubted) = (self.count()?, 0, None);
        for batch in batches {
            self.insert(&batch)?;
            let before = std::mem::replace(&mut count, self.count()?);
            let added = count.saturating_sub(before).min(batch.rows);
            already_there += batch.rows - added;
            if let Some(last_known) = doubted.take().filter(|_| added > 0) {
                already_there = already_there.saturating_sub(self.restore(&last_known, &mut count)?);
            }
            doubted = (added < batch.rows).then_some(batch);
        }
        let restored = doubted.map_or(Ok(0), |last_known| self.restore(&last_known, &mut count))?;
        Ok(already_there.saturating_sub(restored))
    }

    fn count(&self) -> Result<u64> {
        let sql = format!("SELECT count() FROM {} SETTINGS skip_unavailable_shards = 0", self.table);
        Ok(self.client.value(&sql)?.unwrap_or(0))
    }

    fn insert(&self, batch: &Batch) -> Result<()> {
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

    /// Inserts those rows of the batch that the table lacks, and returns their number. It is safe to repeat.
    fn restore(&self, batch: &Batch, count: &mut u64) -> Result<u64> {
        let each =
            |show: fn(&Column) -> String| self.plan.columns.iter().map(show).collect::<Vec<_>>().join(", ");
        let structure = each(|column| format!("{} {}", identifier(&column.name), column.column_type.name));
        let comparable = each(|column| match identifier(&column.name) {
            name if column.holds_states() => format!("CAST({name}, 'String')"),
            name => name,
        });
        let (table, names, hash) = (self.table, self.names(), format!("sipHash128(tuple({comparable}))"));
        let present =
            format!("SELECT {hash} FROM {table} WHERE {hash} GLOBAL IN (SELECT {hash} FROM _batch)");
        let sql = format!(
            "INSERT INTO {table} ({names}) SELECT {names} FROM _batch WHERE {hash} NOT IN ({present})"
        );

        // The batch is an external table, which comes as a form. Its token, a hash of it, cannot be in it.
        let boundary = &batch.token;
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"_batch\"; filename=\"_\"\r\n\r\n"
        );
        let form = [head.as_bytes(), &batch.stream, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        let content_type = format!("multipart/form-data; boundary={boundary}");
        let mut settings = SETTINGS.to_vec();
        settings.extend([("insert_deduplicate", "0"), ("parallel_distributed_insert_select", "0")]);
        settings.extend([("_batch_format", "ArrowStream"), ("_batch_structure", &structure)]);
        let request = Request {
            sql: &sql,
            settings,
            data: Some(&form),
            content_type: Some(&content_type),
            only_once: false,
        };
        self.client.send(&request).context("cannot check that an earlier run's last batch arrived")?;

        let before = std::mem::replace(count, self.count()?);
        Ok(count.saturating_sub(before))
    }

    fn names(&self) -> String {
        identifiers(self.plan.columns.iter().map(|column| &column.name))
    }
}
