//! Gathers facts. It changes neither the table nor its ledger.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::day::{self, DayColumn};
use crate::facts::{Arrival, Candidates, Comparison, Days, Facts, Request, Schema, TableFacts, TableRows};
use crate::ids::{LoadId, RunId};
use crate::ledger::Ledger;
use crate::policy::Policy;
use crate::source::{Listing, Scans};
use crate::sync::Window;

/// What a run may ask of the server and the source.
pub trait Queries {
    /// Waits until no other run writes to the table, and keeps later ones waiting. Then reads the table and its ledger.
    ///
    /// A dry run takes no lock, and neither does a run whose table is missing or can have no ledger.
    fn lock(&mut self) -> Result<Locked>;

    /// The latest ledger of another name or table that knows all these runs.
    fn find_ledger(&self, runs: &BTreeSet<RunId>) -> Result<Option<Inherited>>;

    fn count(&self, columns: &[DayColumn], window: Option<Window>) -> Result<TableRows>;

    fn arrivals(&self, columns: &[DayColumn], loads: &[LoadId]) -> Result<Vec<Arrival>>;

    fn list(&mut self) -> Result<Listing>;

    /// Closes any other files.
    fn open(&mut self, paths: &BTreeSet<String>, earlier: Option<&Days>) -> Result<Schema>;

    /// Validates every row of the open files.
    fn scan(&self) -> Result<Scans>;

    fn versions(&self, paths: &BTreeSet<String>) -> Result<BTreeMap<String, Option<String>>>;

    /// Gives an answer for each day, in any order of rows and after merging.
    fn compare(&self, candidates: &Candidates, rows: &TableRows) -> Result<BTreeMap<String, Comparison>>;
}

pub struct Locked {
    pub run: RunId,
    pub table: TableFacts,
    pub ledger: Ledger,
}

pub struct Inherited {
    pub ledger: Ledger,
    /// Whether its own table still exists.
    pub is_copy: bool,
}

pub fn observe(world: &mut impl Queries, policy: &Policy) -> Result<Facts> {
    let Locked { run, table, ledger } = world.lock()?;
    // A list from before the lock could be older than what the run that we waited for has loaded.
    let listing = world.list()?;
    let mut facts = Facts {
        run,
        table,
        ledger,
        is_copy: false,
        rows: TableRows::default(),
        arrivals: Vec::new(),
        listing,
        schema: None,
        scans: Scans::new(),
        versions: BTreeMap::new(),
        comparisons: BTreeMap::new(),
    };
    let window = policy.unattended.as_ref().and_then(|it| it.settling).map(|settling| settling.window);
    if window.is_some() && facts.ledger.header.as_ref().is_some_and(|header| header.settled().is_some()) {
        count_by_recorded_days(world, &mut facts, window)?;
        // Loaded rows show that the table is the ledger's and was not emptied, so the settled days do not matter.
        let runs = facts.rows.runs();
        if !runs.is_empty() && facts.ledger.header.as_ref().is_some_and(|it| it.runs.is_superset(&runs)) {
            return Ok(facts);
        }
    }
    count_by_recorded_days(world, &mut facts, None)?;

    let runs = facts.rows.runs();
    let knows_every_run = facts.ledger.header.as_ref().is_some_and(|header| header.runs.is_superset(&runs));
    if !facts.rows.days.is_empty()
        && !knows_every_run
        && let Some(Inherited { ledger, is_copy }) = world.find_ledger(&runs)?
    {
        facts.ledger.replace_with(ledger);
        facts.is_copy = is_copy;
        count_by_recorded_days(world, &mut facts, None)?;
    }
    Ok(facts)
}

pub fn answer(world: &mut impl Queries, facts: &mut Facts, request: Request) -> Result<()> {
    match request {
        Request::Open { paths, earlier } => {
            facts.schema = Some(world.open(&paths, earlier.as_ref())?);
            facts.scans.clear();
        }
        Request::Scan => facts.scans = world.scan()?,
        Request::Count(columns) => count(world, facts, columns, None)?,
        Request::Versions(paths) => facts.versions.extend(world.versions(&paths)?),
        Request::Compare(candidates) => facts.comparisons.extend(world.compare(&candidates, &facts.rows)?),
    }
    Ok(())
}

/// If one of those columns was renamed or dropped, the table is counted as one day.
fn count_by_recorded_days(world: &impl Queries, facts: &mut Facts, window: Option<Window>) -> Result<()> {
    let recorded = facts.ledger.header.as_ref().map(|header| header.days.clone()).unwrap_or_default();
    let is_there = |column: &DayColumn| facts.table.columns.contains(&column.column.to_lowercase());
    let columns = if day::in_table(&recorded).all(is_there) { recorded } else { Vec::new() };
    let window = window.filter(|_| day::in_table(&columns).count() == 1);
    count(world, facts, columns, window)
}

fn count(
    world: &impl Queries,
    facts: &mut Facts,
    columns: Vec<DayColumn>,
    window: Option<Window>,
) -> Result<()> {
    if !facts.table.exists || facts.table.why_no_ledger.is_some() {
        facts.rows = TableRows { columns, ..TableRows::default() };
        return Ok(());
    }
    facts.rows = world.count(&columns, window)?;
    let loads = facts.ledger.open_loads();
    facts.arrivals = if loads.is_empty() { Vec::new() } else { world.arrivals(&columns, &loads)? };
    Ok(())
}
