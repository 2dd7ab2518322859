//! Runs the stages: one thread makes the next batch while another delivers the last.

use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::batch::{Batch, Batcher};
use crate::clickhouse::{Client, unpatched};
use crate::config::{Import, Input, Mapping, Usage};
use crate::convert::{Converted, Converter, Findings, Rejects};
use crate::deliver::{Delivery, Receipt};
use crate::find::lake::Lake;
use crate::find::{Finding, find};
use crate::plan::{Column, Target};
use crate::read::{self, Hints, Source, Survey};
use crate::remote;
use crate::summary::Summary;
use crate::warnings::Warnings;

const LARGE_BATCH_BYTES: usize = 48 << 20;

/// Loads the rows that the table has not had yet. Warnings and progress also go to standard error.
pub fn import(config: &Import) -> Result<Summary> {
    let (start, warnings) = (Instant::now(), Warnings::default());
    check(config)?;
    let client = Client::connect(&config.server)?;
    let hints = Hints::new(&config.reading)?;
    let (found, lake) = match find(&config.input, client.retry, &bar("Finding", None)?, &warnings)? {
        Finding::Sources(found) => (found, None),
        Finding::Lake(lake) => {
            (vec![remote::lake::fetch(&client, &lake, !config.on_server, &warnings)?], Some(lake))
        }
    };
    let sources = read::sources(found, hints)?;
    let mapping = with_lists_split(&config.mapping, &sources, hints);
    let sketches: Vec<String> = mapping.sketches().cloned().collect();
    let hints = Hints { sketches: &sketches, ..hints };
    let survey = Survey::of(
        &sources,
        hints,
        config.reading.date_format.as_deref(),
        &bar("Scanning", None)?,
        &warnings,
    )?;
    let mut target = Target::settle(&client, config, &mapping, &survey, &warnings)?;
    let job = Job { config, sources: &sources, hints, rows: survey.rows, warnings: &warnings };
    let (rows, findings, receipt) = if config.on_server {
        job.run_on_server(&client, &mut target, lake.as_ref())?
    } else {
        lake.iter().try_for_each(|lake| remote::lake::check_rows(lake, survey.rows))?;
        job.run(&client, &mut target)?
    };
    Ok(Summary::new(
        config,
        &target,
        (sources.len(), rows),
        findings,
        receipt,
        warnings.into_list(),
        start.elapsed(),
    ))
}

fn check(config: &Import) -> Result<()> {
    let Mapping { unpatched, fold, key, sum, .. } = &config.mapping;
    if *unpatched && fold.is_some_and(|fold| fold != unpatched::PRECISION) {
        bail!(Usage("--unpatched holds only precision 12, so it takes only --fold 12".to_owned()));
    }
    ensure!(sum.is_empty() || !key.is_empty(), Usage("--sum needs --key".to_owned()));
    let is_carried = *unpatched || config.rejects.is_some() || matches!(config.input, Input::Query(_));
    ensure!(
        !(config.on_server && (is_carried || !config.reading.columns.is_empty())),
        Usage("--on-server takes no --query, --columns, --rejects or --unpatched".to_owned())
    );
    config.rejects.iter().try_for_each(|path| Rejects::check_path(path, &config.input))
}

/// `a,b` names two sketch columns, unless the source has one of that very name.
fn with_lists_split(mapping: &Mapping, sources: &[Source], hints: Hints<'_>) -> Mapping {
    let is_a_column = |name: &String| {
        let hints = Hints { sketches: std::slice::from_ref(name), ..hints };
        let first = sources
            .iter()
            .find_map(|source| source.chunks(hints).map(|mut chunks| chunks.next()).transpose());
        matches!(first, Some(Ok(Ok(chunk))) if chunk.rows.num_columns() > 1 && read::columns(&chunk.rows).contains_key(&read::name_key(name)))
    };
    let split = |name: &String| match name.contains(',') && !is_a_column(name) {
        true => name.split(',').map(String::from).collect(),
        false => vec![name.clone()],
    };
    let [hll, khll, setdigest] =
        [&mapping.hll, &mapping.khll, &mapping.setdigest].map(|names| names.iter().flat_map(split).collect());
    Mapping { hll, khll, setdigest, ..mapping.clone() }
}

struct Job<'a> {
    config: &'a Import,
    sources: &'a [Source],
    hints: Hints<'a>,
    rows: u64,
    warnings: &'a Warnings,
}

impl Job<'_> {
    /// Also returns the number of good rows.
    fn run(&self, client: &Client, target: &mut Target) -> Result<(u64, Findings, Receipt)> {
        let (config, mut findings) = (self.config, Findings::default());
        // States of mixed precisions would stop the table's merges for good, so none is written until all are seen.
        if config.dry_run || !config.mapping.unpatched && target.plan.columns.iter().any(Column::is_united) {
            let rejects = config.rejects.as_ref().map(|_| Rejects::counting());
            findings = self.convert("Checking", target, rejects, |_, _| Ok(()))?;
            target.settle_layouts(client, &findings.precisions)?;
        }
        let delivery = self.delivery(client, target);
        let (findings, receipt) = if config.dry_run {
            (findings, delivery.rehearse()?)
        } else {
            let rejects =
                config.rejects.as_ref().map(|path| Rejects::open(path, self.hints.sketches)).transpose()?;
            self.deliver(&delivery, rejects)?
        };
        Ok((self.rows - findings.rejected, findings, receipt))
    }

    fn run_on_server(
        &self,
        client: &Client,
        target: &mut Target,
        lake: Option<&Lake>,
    ) -> Result<(u64, Findings, Receipt)> {
        let cluster = self.config.table.cluster.as_deref();
        let (selections, findings) =
            remote::select(client, target, self.sources, lake, cluster, self.warnings)?;
        target.settle_layouts(client, &findings.precisions)?;
        let delivery = self.delivery(client, target);
        let receipt =
            if self.config.dry_run { delivery.rehearse()? } else { delivery.run_on_server(&selections)? };
        let rows =
            selections.iter().flat_map(|selection| &selection.segments).map(|it| it.rows.len() as u64).sum();
        Ok((rows, findings, receipt))
    }

    fn delivery<'a>(&'a self, client: &'a Client, target: &'a Target) -> Delivery<'a> {
        Delivery {
            client,
            target,
            replace: self.config.replace,
            on_server: self.config.on_server,
            warnings: self.warnings,
        }
    }

    /// Hands on each converted chunk, and `None` at the end of each source.
    fn convert(
        &self,
        verb: &'static str,
        target: &Target,
        rejects: Option<Rejects>,
        mut consume: impl FnMut(&Source, Option<Converted>) -> Result<()>,
    ) -> Result<Findings> {
        let mut converter = Converter::new(&target.plan, &target.stored_precisions, rejects, self.warnings);
        let progress = bar(verb, Some(self.rows))?;
        for source in read::in_turn(self.sources) {
            for chunk in source.chunks(self.hints)? {
                let converted = converter.convert(source, chunk?)?;
                progress.inc(converted.rows.num_rows() as u64);
                consume(source, Some(converted))?;
            }
            consume(source, None)?;
        }
        let (before, now) = (self.rows, progress.position());
        ensure!(now == before, "the sources changed while they were read: {before} rows, then {now}");
        Ok(converter.finish())
    }

    fn deliver(&self, delivery: &Delivery<'_>, rejects: Option<Rejects>) -> Result<(Findings, Receipt)> {
        let (sender, receiver) = mpsc::sync_channel(0);
        std::thread::scope(|scope| {
            let next = move || loop {
                match receiver.recv().map_err(|_| anyhow!(Stopped))? {
                    Message::Batch(batch) => return Ok(Some(batch)),
                    Message::Pause => {}
                    Message::End => return Ok(None),
                }
            };
            let delivering = scope.spawn(|| delivery.run(next));
            let send = |batch: Batch| {
                let pause = (batch.stream.len() > LARGE_BATCH_BYTES).then_some(Message::Pause);
                let mut messages = [Message::Batch(batch)].into_iter().chain(pause);
                messages.try_for_each(|message| sender.send(message).map_err(|_| anyhow!(Stopped)))
            };
            let mut batcher = Batcher::new(&delivery.target.plan);
            let findings = self.convert("Importing", delivery.target, rejects, |source, converted| {
                let batches = match converted {
                    Some(converted) => batcher.add(&source.origin, converted),
                    None => batcher.end_source(&source.origin),
                };
                batches.with_context(|| source.name.clone())?.into_iter().try_for_each(send)
            });
            let rest = batcher.finish().and_then(|batches| batches.into_iter().try_for_each(send));
            let findings = findings
                .and_then(|findings| rest.map(|()| findings))
                .inspect(|_| drop(sender.send(Message::End)));
            drop(sender);
            match (findings, delivering.join().expect("delivering does not panic")) {
                (Err(error), Err(stopped)) if stopped.is::<Stopped>() => Err(error),
                (findings, receipt) => receipt.and_then(|receipt| Ok((findings?, receipt))),
            }
        })
    }
}

/// A channel that closes before the `End` says that the reading has failed.
enum Message {
    Batch(Batch),
    /// It is taken only once the last batch is delivered, so that two large ones are never in memory.
    Pause,
    End,
}

/// One thread's error when the other has failed.
#[derive(Debug)]
struct Stopped;

impl std::fmt::Display for Stopped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("stopped")
    }
}

/// Drawn only on a terminal.
fn bar(verb: &'static str, rows: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match rows {
        Some(rows) => (ProgressBar::new(rows), "{msg} {wide_bar} {human_pos}/{human_len} rows, {eta} left"),
        None => (ProgressBar::no_length(), "{msg} {spinner} {human_pos} rows"),
    };
    Ok(bar
        .with_style(ProgressStyle::with_template(template)?)
        .with_message(verb)
        .with_finish(ProgressFinish::AndClear))
}
