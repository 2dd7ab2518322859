//! The last stage: gives the loader its facts about ClickHouse and the source, and carries out its steps.
//!
//! The rules are in the crate `presto-sketch-loader`. Nothing here decides anything.

mod commands;
mod compare;
mod count;
mod describe;
mod mutation;
mod queries;
mod unite;

use anyhow::{Context, Result};

use crate::clickhouse::Client;
use crate::clickhouse::table::TableName;
use crate::config::Import;
use crate::destination::{Destination, Stage};
use crate::find::Finding;
use crate::ledger::Hold;
use crate::opened::Opened;
use crate::warnings::Warnings;

/// What one run works on.
pub struct World<'a> {
    /// It keeps to one server.
    client: Client,
    /// For statements that run beside one another.
    any_server: &'a Client,
    config: &'a Import,
    name: &'a TableName,
    warnings: &'a Warnings,
    /// It outlasts the run, since a stream can be read only once.
    finding: &'a mut Option<Finding>,
    pub opened: Option<Opened<'a>>,
    /// `None` while it is missing.
    table: Option<Destination>,
    /// It is dropped before the lock is given up.
    stage: Option<Stage>,
    /// `None` if the table has no ledger.
    hold: Option<Hold>,
}

impl<'a> World<'a> {
    pub fn new(
        any_server: &'a Client,
        config: &'a Import,
        name: &'a TableName,
        finding: &'a mut Option<Finding>,
        warnings: &'a Warnings,
    ) -> Result<Self> {
        let client = any_server.on_one_server()?;
        Ok(Self {
            client,
            any_server,
            config,
            name,
            warnings,
            finding,
            opened: None,
            table: None,
            stage: None,
            hold: None,
        })
    }

    pub fn table(&self) -> Result<&Destination> {
        self.table.as_ref().context("the table is gone")
    }

    fn opened(&self) -> Result<&Opened<'a>> {
        self.opened.as_ref().context("no file is open")
    }

    /// Must pass just before each write.
    fn check_lock(&self) -> Result<()> {
        self.hold.as_ref().map_or(Ok(()), Hold::check)
    }
}
