//! Runs an import, and starts it over after a failure that may pass.

use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use presto_sketch_loader::apply::Disturbed;
use presto_sketch_loader::range::WrongDays;
use presto_sketch_loader::receipt::Receipt;

use crate::clickhouse::Client;
use crate::clickhouse::table::TableName;
use crate::config::{Import, Input, Mapping, Usage};
use crate::convert::{Findings, Rejects};
use crate::find::Finding;
use crate::load::World;
use crate::names::same_name;
use crate::plan::Plan;
use crate::read::Hints;
use crate::retry::{Cause, Transient};
use crate::summary::Summary;
use crate::warnings::Warnings;

/// Brings the table into line with its source, unless the summary has stops. Warnings and progress also go to standard
/// error.
pub fn import(config: &Import) -> Result<Summary> {
    let start = Instant::now();
    let warnings = Warnings::default();
    check(config)?;
    check_policy(config)?;
    let client = Client::connect(&config.server)?;
    client.check_whole_answers(&[])?;
    let name = TableName::resolve(&client, config.table.database.as_deref(), &config.table.name)?;

    let mut receipt = Receipt::default();
    let mut finding = None;
    let mut seen = None;
    let outcome = client.retry.run_in_steps(|| {
        let outcome = try_once(&client, config, &name, &mut finding, &mut receipt, &warnings);
        (outcome.map(|it| seen = it), receipt.rows_added)
    });
    outcome.map_err(|error| match receipt.has_written {
        true => anyhow!("{error:#}\nRunning the same command again is safe: no row is added twice."),
        false => error,
    })?;

    receipt.warnings.drain(..).for_each(|warning| warnings.add(warning));
    let sources = match &finding {
        Some(Finding::Sources(found, _)) => found.len(),
        _ => 1,
    };
    Ok(Summary::new(config, &name, sources, seen, receipt, warnings.into_list(), start.elapsed()))
}

/// Returns the table's sketch columns, and what was seen of their sketches.
fn try_once(
    client: &Client,
    config: &Import,
    name: &TableName,
    finding: &mut Option<Finding>,
    receipt: &mut Receipt,
    warnings: &Warnings,
) -> Result<Option<(Plan, Findings)>> {
    let mut world = World::new(client.on_one_server()?, config, name, finding, warnings);
    presto_sketch_loader::run(&mut world, &config.policy, receipt).map_err(|error| {
        if let Some(WrongDays(message)) = error.downcast_ref() {
            Usage(message.clone()).into()
        } else if let Some(Disturbed(message)) = error.downcast_ref() {
            Transient(Cause::Broken, message.clone()).into()
        } else {
            error
        }
    })?;
    if let Some(opened) = world.opened.take() {
        return Ok(Some((opened.target.plan, opened.findings.into_inner())));
    }
    let Ok(table) = world.table() else { return Ok(None) };
    let is_a_column = |name: &String| table.table.columns.iter().any(|column| same_name(&column.name, name));
    let mapping = config.mapping.with_lists_split(is_a_column);
    Ok(Some((Plan::of_sketches(&mapping, &table.table, client.functions()?)?, Findings::default())))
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
