//! Compares the batches that the server calls known with what the table holds.
//!
//! A MergeTree records a token just before it commits the rows, so a crash between the two loses a batch. Batches go
//! one at a time, so that can only be the last of a run of known ones.

use anyhow::{Context, Result};

use super::batches::Batch;
use super::delivery::{Delivery, Receipt, SETTINGS};
use super::plan::{Column, Role};
use crate::clickhouse::{Request, identifier};

pub struct Audit<'a> {
    delivery: &'a Delivery<'a>,
    /// Rows in the table.
    stored: u64,
    /// Rows in the batches so far, and those of them that this run has added.
    offered: u64,
    added: u64,
    /// Rows that the table seems to hold in another form.
    changed: u64,
}

impl<'a> Audit<'a> {
    pub fn run(delivery: &'a Delivery<'a>, batches: impl Iterator<Item = Batch>) -> Result<Receipt> {
        let mut audit = Self { delivery, stored: 0, offered: 0, added: 0, changed: 0 };
        audit.recount()?;
        let mut doubted = None;
        for batch in batches {
            delivery.insert(&batch)?;
            let added = audit.recount()?.min(batch.rows);
            (audit.offered, audit.added) = (audit.offered + batch.rows, audit.added + added);
            if let Some(last_known) = doubted.take().filter(|_| added > 0) {
                audit.restore(&last_known)?;
            }
            doubted = (added < batch.rows).then_some(batch);
        }
        doubted.iter().try_for_each(|last_known| audit.restore(last_known))?;
        Ok(audit.receipt())
    }

    fn receipt(&self) -> Receipt {
        let Self { stored, offered, added, changed, .. } = *self;
        let (table, known) = (self.delivery.table, offered.saturating_sub(added));
        let finding = if known > 0 && stored < offered {
            Some(format!(
                "holds only {stored} rows, fewer than these {offered}: some were deleted or rejected"
            ))
        } else {
            (changed > 0).then(|| format!("holds {changed} or more of them in another form"))
        };
        let doubt = finding.map(|finding| {
            format!(
                "{table} remembers these rows from an earlier run, but {finding}. They were not added again; \
                 to load them afresh, import into a new or truncated table"
            )
        });
        Receipt { already_there: Some(known.min(stored.saturating_sub(added))), doubt }
    }

    /// Returns by how many rows the table has grown.
    fn recount(&mut self) -> Result<u64> {
        let sql = format!("SELECT count() FROM {} SETTINGS skip_unavailable_shards = 0", self.delivery.table);
        let before = std::mem::replace(&mut self.stored, self.delivery.client.value(&sql)?.unwrap_or(0));
        Ok(self.stored.saturating_sub(before))
    }

    /// Inserts those rows of the batch that the table has lost. It is safe to repeat.
    fn restore(&mut self, batch: &Batch) -> Result<()> {
        let count = |condition: &str| -> Result<u64> {
            let sql = format!("SELECT count() FROM _batch WHERE {condition} FORMAT TSV");
            Ok(self.ask(&sql, batch)?.trim().parse()?)
        };
        let is_absent = self.table_lacks(|_| true);
        let absent = count(&is_absent)?;
        if absent == 0 {
            return Ok(());
        }
        // After an UPDATE, or with another --fold or --date-format, a stored row differs but is not lost. Then the
        // table is not short of rows, and has either the row's sketches or its other values.
        let is_sketch = |column: &Column| matches!(column.role, Role::Sketch { .. });
        let is_unknown = [self.table_lacks(is_sketch), self.table_lacks(|column| !is_sketch(column))];
        if self.stored + absent > self.offered && count(&is_unknown.join(" AND "))? == 0 {
            self.changed += absent;
            return Ok(());
        }
        let (table, names) = (self.delivery.table, self.delivery.names());
        self.ask(
            &format!("INSERT INTO {table} ({names}) SELECT {names} FROM _batch WHERE {is_absent}"),
            batch,
        )?;
        self.added += self.recount()?;
        Ok(())
    }

    /// SQL that is true for a row of `_batch` if no row of the table equals it in the chosen columns.
    fn table_lacks(&self, chosen: impl Fn(&Column) -> bool) -> String {
        let columns = self.delivery.plan.columns.iter().filter(|column| chosen(column));
        let values = columns.map(|column| match identifier(&column.name) {
            name if column.holds_states() => format!(", CAST({name}, 'String')"),
            name => format!(", {name}"),
        });
        let hash = format!("sipHash128(tuple(materialize(0){}))", values.collect::<String>());
        let table = self.delivery.table;
        format!(
            "{hash} NOT IN (SELECT {hash} FROM {table} WHERE {hash} GLOBAL IN (SELECT {hash} FROM _batch))"
        )
    }

    /// Runs a statement with the batch as the external table `_batch`.
    fn ask(&self, sql: &str, batch: &Batch) -> Result<String> {
        let definition =
            |column: &Column| format!("{} {}", identifier(&column.name), column.column_type.name);
        let structure = self.delivery.plan.columns.iter().map(definition).collect::<Vec<_>>().join(", ");
        // An external table comes as a form. The token, a hash of the batch, cannot be in it.
        let boundary = &batch.token;
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"_batch\"; filename=\"_\"\r\n\r\n"
        );
        let form = [head.as_bytes(), &batch.stream, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        let content_type = format!("multipart/form-data; boundary={boundary}");
        let mut settings = SETTINGS.to_vec();
        settings.extend([("insert_deduplicate", "0"), ("parallel_distributed_insert_select", "0")]);
        settings.extend([("_batch_format", "ArrowStream"), ("_batch_structure", &structure)]);
        let request =
            Request { sql, settings, data: Some(&form), content_type: Some(&content_type), only_once: false };
        self.delivery.client.send(&request).context("cannot check that an earlier run's last batch arrived")
    }
}
