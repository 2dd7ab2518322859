//! The last stage: puts batches into the table so that each row arrives once.
//!
//! A ledger beside the table records each piece, which is a segment's rows in one partition of one shard, before it is
//! sent and again once the partition shows a new block. A later run passes over the pieces that the ledger holds. Each
//! run first compares the ledger with the table's parts and mutations, and so learns which partitions were dropped,
//! restored or written to by others. Only there, and for a batch that was in flight, does the table have to confirm a
//! piece, which is then sent whole or not at all.

mod append;
mod carried;
mod census;
mod destination;
mod history;
mod insert;
mod judge;
mod lease;
mod ledger;
mod load;
mod pieces;
mod probe;
mod replace;
mod replica;
mod selected;
mod stage;
mod store;
mod unrecorded;
mod verdict;

use anyhow::{Result, anyhow, bail, ensure};

use crate::batch::Batch;
use crate::clickhouse::table::Table;
use crate::clickhouse::{Client, Refusal};
use crate::plan::Target;
use crate::remote::Selection;
use crate::warnings::Warnings;
use append::Append;
use destination::{Destination, Unsuitable};
use history::Route;
use ledger::Ledger;
use replace::Replacement;
use selected::Selected;

pub struct Delivery<'a> {
    pub client: &'a Client,
    pub target: &'a Target,
    pub replace: bool,
    pub on_server: bool,
    pub warnings: &'a Warnings,
}

/// What became of the batches.
pub struct Receipt {
    /// `None` if the table could not be asked.
    pub counts: Option<Counts>,
    pub partitions_replaced: u64,
    /// False if a row may be missing, doubled or in another form.
    pub is_certain: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub added: u64,
    pub already_there: u64,
    pub removed: u64,
}

impl Receipt {
    fn uncounted(is_certain: bool) -> Self {
        Self { counts: None, partitions_replaced: 0, is_certain }
    }

    fn of(counts: Counts) -> Self {
        Self { counts: Some(counts), ..Self::uncounted(true) }
    }
}

impl Delivery<'_> {
    /// Says what can be known without writing.
    pub fn rehearse(&self) -> Result<Receipt> {
        let Some(table) = &self.target.table else { return Ok(Receipt::uncounted(true)) };
        let destination = self.destination(table).and_then(|it| census::Census::take(self.client, &it));
        Ok(Receipt::uncounted(self.unless_unsuitable(destination)?.is_some()))
    }

    /// `next` gives each batch and then `None`, or an error if no more will come.
    pub fn run(&self, mut next: impl FnMut() -> Result<Option<Batch>>) -> Result<Receipt> {
        // A source whose first rows are bad leaves no table behind.
        let mut first = next()?;
        let table = self.target.create(self.client)?;
        if first.is_none() {
            return Ok(self.nothing());
        }
        let mut batches = std::iter::from_fn(|| first.take().map(Ok).or_else(|| next().transpose()));
        let Some(mut ledger) = self.ledger(&table)? else {
            return unrecorded::send(self.client, self.target, &table, batches)
                .map(|()| Receipt::uncounted(false));
        };
        if self.replace {
            return Replacement::run(&mut ledger, self.warnings, |it| {
                batches.try_for_each(|batch| it.add_batch(&batch?))
            });
        }
        let mut input = Ok(());
        let mut batches = batches.map_while(|batch| batch.map_err(|error| input = Err(error)).ok());
        let receipt = self.append(ledger, |it| batches.try_for_each(|batch| it.add_batch(&batch)))?;
        input.map(|()| receipt)
    }

    pub fn run_on_server(&self, selections: &[Selection]) -> Result<Receipt> {
        let table = self.target.create(self.client)?;
        let ledger = if selections.is_empty() { None } else { self.ledger(&table)? };
        let Some(mut ledger) = ledger else { return Ok(self.nothing()) };
        if !self.replace {
            return self.append(ledger, |it| {
                selections.iter().try_for_each(|selection| it.add(&mut Selected(selection)))
            });
        }
        self.client.retry.run(|| {
            ledger.keep_lease()?;
            Replacement::run(&mut ledger, self.warnings, |it| {
                selections.iter().try_for_each(|all| it.add_selection(all))
            })
        })
    }

    fn nothing(&self) -> Receipt {
        if self.replace {
            self.warnings.add("the source has no good rows, so nothing was replaced".to_owned());
        }
        Receipt::of(Counts::default())
    }

    fn append(
        &self,
        mut ledger: Ledger<'_>,
        add: impl FnOnce(&mut Append<'_, '_>) -> Result<()>,
    ) -> Result<Receipt> {
        let mut append = Append::new(&mut ledger, self.warnings);
        let receipt = add(&mut append).map(|()| append.finish());
        let receipt = receipt.and_then(|receipt| ledger.close().map(|()| receipt));
        receipt.map_err(|error| {
            anyhow!("{error:#}\nRunning the same command again is safe: no row is added twice.")
        })
    }

    fn ledger<'a>(&'a self, table: &'a Table) -> Result<Option<Ledger<'a>>> {
        let route = if self.on_server { Route::Server } else { Route::Importer };
        let ledger =
            self.destination(table).and_then(|destination| Ledger::open(self.client, destination, route));
        let ledger = self.unless_unsuitable(ledger)?;
        ledger.iter().try_for_each(|ledger| stage::clear_leftovers(ledger, self.replace, self.warnings))?;
        Ok(ledger)
    }

    /// The flag that needs a staging table, if one does.
    fn staging_flag(&self) -> Option<&'static str> {
        self.replace.then_some("--replace").or(self.on_server.then_some("--on-server"))
    }

    fn destination<'a>(&'a self, table: &'a Table) -> Result<Destination<'a>> {
        let destination = Destination::of(self.client, &self.target.name, table, &self.target.plan)?;
        let Some(flag) = self.staging_flag() else { return Ok(destination) };
        stage::check(self.client, &destination, flag)?;
        let views = table.all_views();
        if !views.is_empty() {
            let unseen = format!("{flag} does not pass through materialized views, so these");
            ensure!(self.replace, "{unseen} would lack its rows: {views}");
            self.warnings.add(format!("{unseen} keep what the old rows gave them: {views}"));
        }
        Ok(destination)
    }

    /// `None`, with a warning, if this table or this user cannot have a ledger.
    fn unless_unsuitable<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.is::<Unsuitable>() || Refusal::is_for_want_of_rights(&error) => {
                if let Some(flag) = self.staging_flag() {
                    bail!("{flag} cannot be done here: {error:#}");
                }
                self.warnings.add(format!(
                    "this import cannot guarantee each row exactly once, and a second run may add duplicates: {error:#}"
                ));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}
