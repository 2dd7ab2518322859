//! Carries out a plan's steps. Nothing else writes to the table or its ledger.

mod add;
mod swap;
mod verify;

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context, Result};

use crate::day::DayColumn;
use crate::facts::{Arrival, Ddl, Facts, Purpose, TableRows};
use crate::ids::{LoadId, RunId};
use crate::ledger::{Edits, Ledger};
use crate::plan::Step;
use crate::range::DayRange;
use crate::receipt::Receipt;
use crate::source::{Block, Wanted};
use crate::stop::StoppedDay;

/// What a run may do to the server. Each call fails once the run has lost its lock.
pub trait Commands {
    /// Creates the table, and takes its lock. Returns false if another run came first, or there can be no lock.
    fn create_table(&mut self, ddl: &Ddl) -> Result<bool>;

    fn alter(&mut self, ddl: &Ddl) -> Result<()>;

    fn save(&self, edits: &Edits) -> Result<()>;

    /// Hands on at least the wanted rows of the open files, in blocks that write to `place`.
    fn read(
        &self,
        wanted: &Wanted,
        place: Place,
        take: &mut dyn FnMut(Block<'_>) -> Result<()>,
    ) -> Result<()>;

    fn create_stage(&mut self) -> Result<()>;

    fn drop_stage(&mut self);

    /// Counts as `like` was counted, once every replica that matters has what was written.
    fn recount(&self, place: Place, like: &TableRows) -> Result<TableRows>;

    /// Deletes rows, and waits until they are gone.
    fn delete(&self, removal: &Removal) -> Result<()>;

    fn delete_late(&self, late: &[Arrival]) -> Result<()>;

    /// Adds a partition of the stage to the table's.
    fn attach(&self, partition: &str) -> Result<()>;

    /// Puts a partition of the stage in the place of the table's, in one step.
    fn replace(&self, partition: &str) -> Result<()>;

    /// Waits until no restart could bring back the rows that `replace` took from these partitions.
    fn wait_for_old_parts(&self, partitions: &BTreeSet<String>) -> Result<()>;

    /// The rows are in the table already, so a failure is only a warning.
    fn unite(&self, runs: &BTreeSet<RunId>);

    /// Compares these days with the listed source, value by value. Returns the table days that differ.
    fn verify(&self, days: &DayRange) -> Result<Vec<StoppedDay>>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Table,
    Stage,
}

/// The rows that are in one of the partitions and one of the days, and that one of the runs wrote.
#[derive(Clone)]
pub struct Removal {
    pub partitions: BTreeSet<String>,
    pub columns: Vec<DayColumn>,
    pub days: BTreeSet<String>,
    /// Naming them keeps a DELETE that comes late from removing their successor's rows.
    pub runs: BTreeSet<RunId>,
    /// Those of the days whose unmarked rows go too.
    pub with_unmarked: BTreeSet<String>,
}

/// The table is not as the facts said. Observing it again may help.
#[derive(Debug)]
pub struct Disturbed(pub String);

impl fmt::Display for Disturbed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Disturbed {}

pub enum Ending {
    Done,
    /// The facts are out of date, and nothing but the table was created.
    StartOver,
}

/// A run while it writes.
struct Progress<'a> {
    facts: &'a Facts,
    ledger: Ledger,
    receipt: &'a mut Receipt,
    loads: u64,
}

pub fn apply(
    world: &mut impl Commands,
    facts: &Facts,
    steps: &[Step],
    receipt: &mut Receipt,
) -> Result<Ending> {
    let mut progress = Progress { facts, ledger: facts.ledger.clone(), receipt, loads: 0 };
    let mut staged = TableRows::default();
    for step in steps {
        match step {
            Step::Ddl(ddl) if ddl.purpose == Purpose::CreateTable => {
                if !world.create_table(ddl)? {
                    return Ok(Ending::StartOver);
                }
            }
            Step::Ddl(ddl) => world.alter(ddl)?,
            Step::Record(edits) => {
                progress.ledger.apply(edits);
                progress.save(world)?;
            }
            Step::RemoveLate(late) => world.delete_late(late)?,
            Step::Stage(wanted) => staged = swap::stage(world, &mut progress, wanted)?,
            Step::Swap(days) => swap::swap(world, &mut progress, days, &staged)?,
            Step::Add(addition) => add::add(world, &mut progress, addition)?,
            Step::AddUnrecorded(wanted) => {
                // Starting over could add rows twice, so the error loses its type.
                let rows =
                    progress.fill(world, wanted, Place::Table).map_err(|it| anyhow::anyhow!("{it:#}"))?;
                progress.receipt.rows_added = rows;
            }
            Step::Verify(verification) => verify::verify(world, &mut progress, verification)?,
            Step::Unite => world.unite(&progress.receipt.runs),
        }
    }
    Ok(Ending::Done)
}

impl Progress<'_> {
    fn save(&mut self, world: &impl Commands) -> Result<()> {
        self.receipt.has_written = true;
        let edits = self.ledger.take_edits();
        if edits.is_empty() { Ok(()) } else { world.save(&edits) }
    }

    fn next_load(&mut self) -> Result<LoadId> {
        self.loads += 1;
        self.facts
            .run
            .load(self.loads)
            .context("one run cannot make more INSERTs; run the same command again")
    }

    /// Writes the wanted rows, and keeps no record of them. Returns their number.
    fn fill(&mut self, world: &impl Commands, wanted: &Wanted, place: Place) -> Result<u64> {
        let mut rows = 0;
        world.read(wanted, place, &mut |block| {
            for portion in block.portions(|piece| wanted.has(&piece.file, &piece.day)) {
                (block.write)(self.next_load()?, &portion)?;
                rows += portion.rows;
            }
            Ok(())
        })?;
        Ok(rows)
    }
}
