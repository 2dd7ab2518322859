//! `import` and `verify`, which take the same arguments. An import starts over after a failure that may pass.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use presto_sketch_loader::apply::Disturbed;
use presto_sketch_loader::range::WrongDays;
use presto_sketch_loader::receipt::Receipt;

use crate::clickhouse::Client;
use crate::clickhouse::table::{Table, TableName};
use crate::config::{Import, Input, Mapping, Server, Usage, Verify};
use crate::convert::{Findings, Rejects};
use crate::find::{Finding, find};
use crate::ledger::header_if_known;
use crate::load::World;
use crate::names::same_name;
use crate::opened::Opener;
use crate::plan::Plan;
use crate::progress::bar;
use crate::read::Hints;
use crate::retry::{Cause, Transient};
use crate::summary::Summary;
use crate::verify::Report;
use crate::warnings::Warnings;

/// Brings the table into line with its source, unless the summary has stops. Warnings and progress also go to standard
/// error.
pub fn import(config: &Import) -> Result<Summary> {
    let start = Instant::now();
    let warnings = Warnings::default();
    check(config)?;
    check_policy(config)?;
    let client = connect(&config.server)?;
    let name = TableName::resolve(&client, config.table.database.as_deref(), &config.table.name)?;
    let mut tries = Tries::default();
    if let Err(error) = tries.run(&client, config, &name, &warnings) {
        ensure!(
            !tries.receipt.has_written,
            "{error:#}\nRunning the same command again is safe: no row is added twice."
        );
        return Err(error);
    }

    let Tries { receipt, finding, seen, table } = tries;
    let seen = match (seen, table) {
        (None, Some(table)) => {
            let is_a_column =
                |name: &String| table.columns.iter().any(|column| same_name(&column.name, name));
            let mapping = config.mapping.with_lists_split(is_a_column);
            Some((Plan::of_sketches(&mapping, &table, client.functions()?)?, Findings::default()))
        }
        (seen, _) => seen,
    };
    let sources = match &finding {
        Some(Finding::Sources(found, _)) => found.len(),
        _ => 1,
    };
    Ok(Summary::new(config, &name, sources, seen, receipt, warnings.into_list(), start.elapsed()))
}

/// Compares what the table holds with what an import of the source should give.
pub fn verify(Verify { import, source_days }: &Verify) -> Result<Report> {
    let start = Instant::now();
    let warnings = Warnings::default();
    check(import)?;
    let client = connect(&import.server)?;
    let name = TableName::resolve(&client, import.table.database.as_deref(), &import.table.name)?;
    let table = Table::describe(&client, &name)?.with_context(|| format!("there is no table {name}"))?;
    let finding = find(import, client.retry, &bar("Finding", None)?, &warnings)?;
    let header = header_if_known(&client, &name)?;
    let stated_day = header.map(|header| header.day()).filter(|days| days.is_stated);
    let opener = Opener {
        client: &client,
        config: import,
        name: &name,
        table: Some(&table),
        finding: &finding,
        warnings: &warnings,
    };
    let report =
        crate::verify::compare(&opener, stated_day.as_ref(), import.policy.days.as_ref(), *source_days)?;
    Ok(report.finish(warnings.into_list(), start.elapsed()))
}

pub fn connect(server: &Server) -> Result<Client> {
    let client = Client::connect(server)?;
    client.check_whole_answers(&[])?;
    Ok(client)
}

/// What the tries of one import have come to.
#[derive(Default)]
pub struct Tries {
    pub receipt: Receipt,
    finding: Option<Finding>,
    /// The plan of the files that were opened, and what was seen of their sketches.
    seen: Option<(Plan, Findings)>,
    table: Option<Table>,
}

impl Tries {
    pub fn run(
        &mut self,
        client: &Client,
        config: &Import,
        name: &TableName,
        warnings: &Warnings,
    ) -> Result<()> {
        client
            .retry
            .run_in_steps(|| (self.try_once(client, config, name, warnings), self.receipt.rows_added))?;
        for warning in self.receipt.warnings.drain(..) {
            warnings.add(warning);
        }
        Ok(())
    }

    fn try_once(
        &mut self,
        client: &Client,
        config: &Import,
        name: &TableName,
        warnings: &Warnings,
    ) -> Result<()> {
        let mut world = World::new(client, config, name, &mut self.finding, warnings)?;
        if let Err(error) = presto_sketch_loader::run(&mut world, &config.policy, &mut self.receipt) {
            if let Some(WrongDays(message)) = error.downcast_ref() {
                bail!(Usage(message.clone()));
            }
            if let Some(Disturbed(message)) = error.downcast_ref() {
                bail!(Transient(Cause::Broken, message.clone()));
            }
            return Err(error);
        }
        self.seen = world.opened.take().map(|opened| (opened.target.plan, opened.findings.into_inner()));
        self.table = world.table().ok().map(|table| table.table.clone());
        Ok(())
    }
}

fn check_policy(Import { policy, input, .. }: &Import) -> Result<()> {
    ensure!(
        !policy.force || policy.days.is_some(),
        Usage("--force needs the days that it may change: add --days FROM..TO, or --days all".to_owned())
    );
    ensure!(
        !(policy.delete && policy.days.is_none() && matches!(input, Input::Query(_))),
        Usage("--delete with a query needs the days that the query covers: add --days FROM..TO".to_owned())
    );
    Ok(())
}

pub fn check(config: &Import) -> Result<()> {
    let Mapping { key, sum, min, max, .. } = &config.mapping;
    let has_measures = [sum, min, max].iter().any(|names| !names.is_empty());
    ensure!(!has_measures || !key.is_empty(), Usage("--sum, --min and --max need --key".to_owned()));
    let is_read_here = config.rejects.is_some() || matches!(config.input, Input::Query(_));
    ensure!(
        !(config.on_server && (is_read_here || !config.reading.columns.is_empty())),
        Usage("--on-server takes no --query, --columns or --rejects".to_owned())
    );
    Hints::new(&config.reading)?;
    config.rejects.iter().try_for_each(|path| Rejects::check_path(path, &config.input))
}
