//! What the loader may do.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use presto_sketch_loader::apply::{Commands, Place, Removal};
use presto_sketch_loader::facts::{Arrival, Ddl, Purpose, TableRows};
use presto_sketch_loader::ids::RunId;
use presto_sketch_loader::ledger::Edits;
use presto_sketch_loader::range::DayRange;
use presto_sketch_loader::source::{Block, Wanted};
use presto_sketch_loader::stop::StoppedDay;

use super::mutation::Mutation;
use super::{World, count, unite};
use crate::clickhouse::{Refusal, Request, literal, literals};
use crate::destination::{Destination, Extent, NEEDS_KEEPER, Stage};
use crate::opened::Opener;
use crate::plan::{DayColumns, LoadColumn};
use crate::retry::{Cause, Transient};
use crate::verify;

/// A shard that has none of a partition's new rows must lose its old ones all the same.
pub const FROM_EMPTY: (&str, &str) = ("allow_replace_partition_from_empty_source", "1");

impl World<'_> {
    fn destination(&self, place: Place) -> Result<&Destination> {
        match place {
            Place::Table => self.table(),
            Place::Stage => {
                self.stage.as_ref().map(|stage| &stage.table).context("there is no staging table")
            }
        }
    }

    fn hand_over(&self, verb: &str, partition: &str) -> Result<()> {
        let table = self.table()?;
        let sql = format!(
            "ALTER TABLE {}{} {verb} PARTITION ID {} FROM {}",
            table.storage,
            table.on_cluster()?.context(NEEDS_KEEPER)?,
            literal(partition),
            self.destination(Place::Stage)?.storage
        );
        self.check_lock()?;
        let settings = self.client.if_allowed(&[FROM_EMPTY]);
        self.client.execute_once(&Request { sql: &sql, settings, data: None })
    }

    fn delete_where(&self, partitions: &BTreeSet<String>, condition: &str) -> Result<()> {
        self.check_lock()?;
        let table = self.table()?;
        if Mutation::new(table, "DELETE", partitions, condition)?.run()? {
            return Ok(());
        }
        bail!(
            "the server has finished a DELETE, and the old rows are still there. That happens to a table that was \
             restored, until it is loaded again. Run this on each server, and then the same command:\n  \
             DETACH TABLE {0} SYNC;\n  ATTACH TABLE {0};",
            table.storage
        )
    }
}

impl Commands for World<'_> {
    fn create_table(&mut self, _: &Ddl) -> Result<bool> {
        let table = self.opened()?.target.create(&self.client)?;
        let is_first = self.hold(table)?.is_ok_and(|ledger| ledger.header.is_none());
        Ok(is_first && self.table()?.column.is_some())
    }

    fn alter(&mut self, Ddl { purpose, statements, .. }: &Ddl) -> Result<()> {
        self.check_lock()?;
        // A tuple's new field has the server rewrite its column.
        let client = self.client.for_long_statements(&[]);
        let outcome = statements.iter().try_for_each(|sql| client.execute(sql));
        let storage = &self.table()?.storage;
        let constraint = |name| format!("the constraint {name}, which refuses sketches that could not merge");
        let note = match (purpose, outcome) {
            (Purpose::Constraint(name), Ok(())) => format!("{storage} now has {}", constraint(name)),
            // The import's own sketches are checked in any case.
            (Purpose::Constraint(name), Err(error)) if Refusal::is_access_denied(&error) => {
                format!("{storage} lacks {}. To add it, run: {}", constraint(name), statements.join("; "))
            }
            (_, Err(error)) => return Err(error.context(format!("cannot alter {storage}"))),
            (Purpose::HiddenColumn, _) if self.table()?.column.is_none() => format!(
                "added the hidden column {} to {storage}. Tables that you swap partitions with, and older backups, \
                 lack it",
                LoadColumn::NAME
            ),
            (Purpose::Columns(_), _) => format!("ran {}", statements.join("; ").replace("\n   ", "")),
            _ => return Ok(()),
        };
        self.warnings.add(note);
        if matches!(purpose, Purpose::HiddenColumn | Purpose::Columns(_)) && self.hold.is_some() {
            self.table()?.catch_up_everywhere()?;
            self.table = Some(self.table()?.described_again()?);
        }
        Ok(())
    }

    fn save(&self, edits: &Edits) -> Result<()> {
        self.hold.as_ref().context("the table has no ledger")?.save(edits)
    }

    fn read(
        &self,
        wanted: &Wanted,
        place: Place,
        take: &mut dyn FnMut(Block<'_>) -> Result<()>,
    ) -> Result<()> {
        self.opened()?.read(wanted, self.destination(place)?, take)
    }

    fn create_stage(&mut self) -> Result<()> {
        self.check_lock()?;
        self.stage = Some(Stage::create(self.table()?, Extent::Shards)?);
        Ok(())
    }

    fn drop_stage(&mut self) {
        self.stage = None;
    }

    fn recount(&self, place: Place, like: &TableRows) -> Result<TableRows> {
        let table = self.destination(place)?;
        match place {
            Place::Table => table.catch_up()?,
            // Any replica may be the one that hands over.
            Place::Stage => table.catch_up_everywhere()?,
        }
        count::rows(table, &like.columns, like.window.filter(|_| place == Place::Table))
    }

    fn delete(&self, Removal { partitions, columns, days, runs, with_unmarked }: &Removal) -> Result<()> {
        let table = self.table()?;
        let day = DayColumns(columns.clone()).of_table_row();
        let is_old = format!(
            "{} OR {day} IN {} AND {}",
            table.is_of_runs(runs),
            literals(with_unmarked),
            table.is_unmarked()
        );
        // With AND for `if`, 25.8 splits the condition, and then fails on a part from before the hidden column.
        self.delete_where(partitions, &format!("if({day} IN {}, {is_old}, 0)", literals(days)))
    }

    fn delete_late(&self, late: &[Arrival]) -> Result<()> {
        let partitions = late.iter().map(|arrival| arrival.partition_id.clone()).collect();
        self.delete_where(&partitions, &self.table()?.is_one_of(late))
    }

    fn attach(&self, partition: &str) -> Result<()> {
        self.hand_over("ATTACH", partition)
    }

    fn replace(&self, partition: &str) -> Result<()> {
        self.hand_over("REPLACE", partition)
    }

    /// On 25.8, a table that is not replicated takes its old parts back if the server dies before it has deleted them.
    fn wait_for_old_parts(&self, partitions: &BTreeSet<String>) -> Result<()> {
        let table = self.table()?;
        if partitions.is_empty() || table.table.storage().engine.is_replicated() {
            return Ok(());
        }
        let sql = format!(
            "SELECT 1 FROM system.parts WHERE {} AND partition_id IN {} AND rows > 0 AND startsWith(version(), '25.') \
             GROUP BY partition_id HAVING NOT max(active) OR min(min_block_number) < minIf(min_block_number, active)",
            table.storage.is_it(),
            literals(partitions)
        );
        self.client.retry.run(|| {
            if !table.on_shards::<(u32, u8)>(&sql)?.is_empty() {
                bail!(Transient(Cause::Busy(None), "a query still reads the old rows".to_owned()));
            }
            Ok(())
        })
    }

    fn verify(&self, days: &DayRange) -> Result<Vec<StoppedDay>> {
        let Self { any_server: client, config, name, warnings, .. } = *self;
        let finding = self.finding.as_ref().context("the source is not listed")?;
        let opener = Opener { client, config, name, table: Some(&self.table()?.table), finding, warnings };
        Ok(verify::compare(&opener, None, Some(days), false)?.loaded_days_that_differ())
    }

    fn unite(&self, runs: &BTreeSet<RunId>) {
        let outcome = self
            .table()
            .and_then(|table| unite::unite(table, &self.opened()?.target.plan, runs, &|| self.check_lock()));
        if let Err(error) = outcome {
            let name = self.name;
            self.warnings.add(format!(
                "{name} has all its rows, but still keeps several sketches for a key: {error:#}"
            ));
        }
    }
}
