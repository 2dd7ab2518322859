//! What the loader may ask.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use presto_sketch_loader::day::DayColumn;
use presto_sketch_loader::facts::{Arrival, Candidates, Comparison, Days, Schema, TableFacts, TableRows};
use presto_sketch_loader::ids::{LoadId, RunId};
use presto_sketch_loader::ledger::Ledger;
use presto_sketch_loader::observe::{Inherited, Locked, Queries};
use presto_sketch_loader::source::{Listing, Scans};
use presto_sketch_loader::sync::Window;

use super::{World, compare, count, describe};
use crate::clickhouse::Refusal;
use crate::clickhouse::table::Table;
use crate::destination::{Destination, Extent, Unsuitable};
use crate::find::{self, Finding, find};
use crate::ledger::Hold;
use crate::opened::{Opener, list};
use crate::progress::bar;

impl World<'_> {
    /// Takes the lock of a table that exists. Returns its ledger, or why it can have none.
    pub(super) fn hold(&mut self, table: Table) -> Result<Result<Ledger, String>> {
        let Self { client, name, config, warnings, .. } = self;
        let held = Destination::of(client, name, table.clone()).and_then(|destination| {
            Ok((Hold::take(&destination, config.policy.is_dry_run, warnings)?, destination))
        });
        match held {
            Ok(((hold, ledger), destination)) => {
                self.hold = Some(hold);
                self.table = Some(destination);
                Ok(Ok(ledger))
            }
            Err(error) if error.is::<Unsuitable>() || Refusal::is_access_denied(&error) => {
                self.table = Some(Destination::whole(client, name, table));
                Ok(Err(format!(
                    "{error:#}\nA ledger needs a MergeTree engine, SELECT and INSERT on the table and on \
                     _presto_ledger_{}, and CREATE TABLE for the ledger",
                    name.table
                )))
            }
            Err(error) => Err(error),
        }
    }
}

impl Queries for World<'_> {
    fn lock(&mut self) -> Result<Locked> {
        self.hold = None;
        let run = RunId(fastrand::u64(1..=RunId::LARGEST));
        let Some(table) = Table::describe(&self.client, self.name)? else {
            return Ok(Locked { run, table: TableFacts::default(), ledger: Ledger::default() });
        };
        let (table, ledger) = match self.hold(table)? {
            Ok(ledger) => {
                // The run that we waited for may have altered it.
                let table = self.table()?.described_again()?;
                let has_format_1_records = self.hold.as_ref().is_some_and(|hold| hold.has_format_1_records);
                let facts = TableFacts { has_format_1_records, ..describe::facts(&table, self.warnings)? };
                self.table = Some(table);
                (facts, ledger)
            }
            Err(reason) => (
                TableFacts { exists: true, why_no_ledger: Some(reason), ..TableFacts::default() },
                Ledger::default(),
            ),
        };
        Ok(Locked { run, table, ledger })
    }

    fn find_ledger(&self, runs: &BTreeSet<RunId>) -> Result<Option<Inherited>> {
        let hold = self.hold.as_ref().context("the table has no ledger")?;
        hold.find_ledger(self.table()?, runs)
    }

    fn count(&self, columns: &[DayColumn], window: Option<Window>) -> Result<TableRows> {
        count::rows(self.table()?, columns, window)
    }

    fn arrivals(&self, columns: &[DayColumn], loads: &[LoadId]) -> Result<Vec<Arrival>> {
        count::arrivals(self.table()?, columns, loads)
    }

    fn list(&mut self) -> Result<Listing> {
        self.opened = None;
        let has_a_stream = |finding: &Finding| match finding {
            Finding::Sources(found, _) => found.iter().any(|it| it.origin.starts_with("stream ")),
            Finding::Lake(_) => false,
        };
        let finding = match self.finding.take().filter(has_a_stream) {
            Some(finding) => finding,
            None => find(self.config, self.client.retry, &bar("Finding", None)?, self.warnings)?,
        };
        list(self.config, self.finding.insert(finding))
    }

    fn open(&mut self, paths: &BTreeSet<String>, earlier: Option<&Days>) -> Result<Schema> {
        let Self { client, config, name, warnings, finding, table, .. } = self;
        let finding = finding.as_ref().context("the source is not listed")?;
        let described = table.as_ref().map(|table| &table.table);
        let opened =
            Opener { client, config, name, table: described, finding, warnings }.open(paths, earlier)?;
        let ddl = describe::ddl_for(&opened, table.as_ref(), self.hold.is_some())?;
        Ok(self.opened.insert(opened).schema(ddl))
    }

    fn scan(&self) -> Result<Scans> {
        self.opened()?.scan()
    }

    fn versions(&self, paths: &BTreeSet<String>) -> Result<BTreeMap<String, Option<String>>> {
        let versions =
            find::versions(&paths.iter().map(String::as_str).collect::<Vec<_>>(), self.client.retry)?;
        Ok(paths.iter().cloned().zip(versions).collect())
    }

    fn compare(&self, candidates: &Candidates, rows: &TableRows) -> Result<BTreeMap<String, Comparison>> {
        let extent = if self.config.policy.is_dry_run { Extent::Session } else { Extent::Server };
        compare::compare(self.table()?, self.opened()?, candidates, rows, extent)
    }
}
