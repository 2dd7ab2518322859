//! Runs an import, and starts it over after a failure that may pass.

use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};

use crate::clickhouse::Client;
use crate::clickhouse::table::{Table, TableName};
use crate::config::{Import, Input, Mapping, Usage};
use crate::convert::{Findings, Rejects};
use crate::find::find;
use crate::load::{Files, Listing, Loader, NO_STATED_DAY, Reader, Receipt, states_a_day};
use crate::opened::{NeedsColumns, Opener, list};
use crate::plan::Plan;
use crate::progress::bar;
use crate::read::{Hints, same_name};
use crate::summary::Summary;
use crate::warnings::Warnings;

/// Brings the table into line with its source. Warnings and progress also go to standard error.
pub fn import(config: &Import) -> Result<Summary> {
    let (start, warnings) = (Instant::now(), Warnings::default());
    check(config)?;
    let client = Client::connect(&config.server)?;
    client.check_whole_answers(&[])?;
    let finding = find(config, client.retry, &bar("Finding", None)?, &warnings)?;
    let listing = list(config, &finding)?;
    let name = TableName::resolve(&client, config.table.database.as_deref(), &config.table.name)?;
    let mut files = Opener {
        client: client.clone(),
        config,
        name: &name,
        finding: &finding,
        warnings: &warnings,
        opened: None,
    };
    let (mut receipt, mut ddl) = (Receipt::default(), Vec::new());

    let outcome = client.retry.run_in_steps(|| {
        let outcome = client.on_one_server().and_then(|client| {
            files.client = client;
            try_once(&mut files, &listing, &mut receipt, &mut ddl).or_else(|error| {
                let NeedsColumns(statements) = error.downcast()?;
                add_columns(&mut files, statements, &mut receipt, &mut ddl)?;
                if config.dry_run { Ok(()) } else { try_once(&mut files, &listing, &mut receipt, &mut ddl) }
            })
        });
        (outcome, receipt.added)
    });
    outcome.map_err(|error| match receipt.has_written {
        true => anyhow!("{error:#}\nRunning the same command again is safe: no row is added twice."),
        false => error,
    })?;

    let (plan, findings) = match files.opened {
        Some(opened) => (opened.target.plan, opened.findings.into_inner()),
        None => {
            let table = Table::describe(&files.client, &name)?.context("the table is gone")?;
            let mapping = config
                .mapping
                .with_lists_split(|name| table.columns.iter().any(|it| same_name(&it.name, name)));
            (Plan::of_sketches(&mapping, &table, client.functions()?)?, Findings::default())
        }
    };
    Ok(Summary::new(
        config,
        (&name, &plan, &ddl),
        listing.files.len(),
        findings,
        receipt,
        warnings.into_list(),
        start.elapsed(),
    ))
}

/// `ddl` gets the statements that create a missing table.
fn try_once(
    files: &mut Opener<'_>,
    listing: &Listing,
    receipt: &mut Receipt,
    ddl: &mut Vec<String>,
) -> Result<()> {
    let (client, config, name, warnings) = (files.client.clone(), files.config, files.name, files.warnings);
    if Table::describe(&client, name)?.is_none() {
        let paths = listing.files.keys().cloned().collect();
        files.open(&paths, None)?;
        let opened = files.opened.as_mut().context("no file is open")?;
        if opened.has_only_headers() {
            warnings.add(format!("the source has no rows to tell its types by, so {name} was not created"));
            return Ok(());
        }
        let is_stated = states_a_day(&config.rules, listing, &opened.target.plan.days);
        ensure!(is_stated || !config.rules.replace, NO_STATED_DAY);
        opened.try_first_rows()?;
        *ddl = opened.target.ddl();
        if config.dry_run {
            receipt.add_all(&opened.scan(&paths)?);
            receipt.added = receipt.rows;
            return Ok(());
        }
        opened.target.create(&client)?;
    }
    Loader { client: &client, name, listing, rules: &config.rules, is_dry_run: config.dry_run, warnings }
        .run(files, receipt)
}

fn add_columns(
    files: &mut Opener<'_>,
    statements: Vec<String>,
    receipt: &mut Receipt,
    ddl: &mut Vec<String>,
) -> Result<()> {
    if files.config.dry_run {
        files.opened.iter().for_each(|opened| receipt.add_all(&opened.scans()));
        (receipt.added, *ddl) = (receipt.rows, statements);
        files.warnings.add(
            "days can be compared only once the table has these columns, so all rows count as new".to_owned(),
        );
        return Ok(());
    }
    for sql in statements {
        // A tuple's new field has the server rewrite its column.
        files.client.for_long_statements(&[]).execute(&sql).context("cannot add the columns")?;
        files.warnings.add(format!("ran {}", sql.replace("\n   ", "")));
    }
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
