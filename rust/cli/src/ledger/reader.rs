//! Reads a ledger with no lock, and keeps the outcome of the last `sync` in it.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use presto_sketch_loader::ledger::{Header, Ledger, Row};

use super::inherit;
use super::store::Store;
use crate::clickhouse::table::{Table, TableName};
use crate::clickhouse::{Client, Refusal};
use crate::destination::{Destination, Unsuitable};
use crate::retry::Transient;

pub const OUTCOME: &str = "outcome";

pub struct Reader {
    store: Store,
    identity: String,
}

impl Reader {
    /// `None` if the table is missing, or has no ledger.
    pub fn find(client: &Client, name: &TableName) -> Result<Option<Self>> {
        let Some(table) = Table::describe(client, name)? else { return Ok(None) };
        let table = match Destination::of(client, name, table) {
            Err(error) if error.is::<Unsuitable>() => return Ok(None),
            table => table?,
        };
        let Some(store) = Store::open(&table, false)? else { return Ok(None) };
        Ok(Some(Self { store, identity: inherit::identity(&table)? }))
    }

    pub fn ledger(&self) -> Result<Ledger> {
        self.store.ledger(&self.identity)
    }

    /// When it was written, in UTC, and its JSON.
    pub fn last_outcome(&self) -> Result<Option<(String, String)>> {
        let Store { client, name, .. } = &self.store;
        let sql =
            format!("SELECT toString(written, 'UTC'), facts FROM {name} FINAL WHERE kind = '{OUTCOME}'");
        Ok(client.rows(&sql)?.pop())
    }
}

/// For those that can do without it. `None` also if this user or this server cannot read the ledger.
pub fn header_if_known(client: &Client, table: &TableName) -> Result<Option<Header>> {
    let header = |Reader { store, identity }| store.header(&identity);
    match Reader::find(client, table).and_then(|reader| reader.map_or(Ok(None), header)) {
        Err(error) if Refusal::is_access_denied(&error) || Transient::has_moved(&error) => Ok(None),
        header => header,
    }
}

/// It does nothing for a table with no ledger. No rule depends on an outcome, so it takes no lock.
pub fn save_outcome(client: &Client, table: &TableName, facts: &str) -> Result<()> {
    // A reader asks every shard, and the outcome may be that one is down.
    let store = match Store::find(client, Store::name_beside(table))? {
        None => Reader::find(client, table)?.map(|reader| reader.store),
        store => store,
    };
    let Some(store) = store else { return Ok(()) };
    let row = Row { kind: OUTCOME.to_owned(), name: String::new(), facts: facts.to_owned() };
    store.write(&[row], SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis().try_into()?)
}
