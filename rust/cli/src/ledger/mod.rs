//! The ledger's table in ClickHouse, and one run's hold on it.

mod inherit;
mod lock;
mod reader;
mod store;

use std::cell::Cell;
use std::collections::BTreeSet;

use anyhow::{Context, Result};
use presto_sketch_loader::ids::RunId;
use presto_sketch_loader::ledger::{Edits, Ledger, LoadStatus};
use presto_sketch_loader::observe::Inherited;

use crate::destination::{Destination, drop_leftover_stages, query_id};
use crate::warnings::Warnings;
use lock::Lock;
pub use reader::{Reader, header_if_known, save_outcome};
use store::Store;

pub struct Hold {
    /// A dry run has none for a table that was never loaded.
    store: Option<Store>,
    /// A dry run has none.
    lock: Option<Lock>,
    identity: String,
    /// That of the ledger's last write.
    step: Cell<u64>,
    pub has_format_1_records: bool,
}

impl Hold {
    /// Waits for any other run to end, and for what a killed one has left running.
    pub fn take(table: &Destination, is_dry_run: bool, warnings: &Warnings) -> Result<(Self, Ledger)> {
        // A user who may not read the table must not be left with a ledger.
        table.on_shards::<(u32, u8)>(&format!("SELECT 1 FROM {} LIMIT 0", table.storage))?;
        let mut hold = Self {
            identity: inherit::identity(table)?,
            store: Store::open(table, !is_dry_run)?,
            lock: None,
            step: Cell::new(0),
            has_format_1_records: false,
        };
        let mut ledger = Ledger::default();
        if let Some(store) = &hold.store {
            if is_dry_run {
                store.catch_up()?;
            } else {
                hold.lock = Some(Lock::take(store)?);
                drop_leftover_stages(table, warnings)?;
            }
            ledger = store.ledger(&hold.identity)?;
            let overview = store.overview()?;
            // A killed run's last write may still be on its way, and must not outrank ours.
            hold.step.set(overview.last_step + 1);
            hold.has_format_1_records = overview.has_format_1_records;
        }
        for (id, _) in ledger.loads.iter().filter(|(_, load)| load.status == LoadStatus::Pending) {
            table.client.with_query_id(query_id(*id)).value::<u8>("SELECT 1")?;
        }
        table.catch_up()?;
        Ok((hold, ledger))
    }

    /// The latest ledger of another name or table that knows all these runs.
    pub fn find_ledger(&self, table: &Destination, runs: &BTreeSet<RunId>) -> Result<Option<Inherited>> {
        inherit::find(table, &self.identity, runs)
    }

    /// Must pass just before each write.
    pub fn check(&self) -> Result<()> {
        self.lock.as_ref().context("a dry run must not write")?.check()
    }

    pub fn save(&self, edits: &Edits) -> Result<()> {
        self.check()?;
        self.step.set(self.step.get() + 1);
        self.store.as_ref().context("the table has no ledger")?.save(&self.identity, edits, self.step.get())
    }
}
